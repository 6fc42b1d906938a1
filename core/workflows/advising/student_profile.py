"""Builds one student's profile from stored results."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np

from ...dataset.layout.checkpoint import format_stage
from ...model_file.model_card import ModelCard
from ...outreach.alerts import Alert
from ...outreach.contact_log import EntryHistory
from ...outreach.message_templates import EmailMessage
from ...outreach.playbook import Playbook
from ...outreach.referrals import Referral
from ...outreach.timeline import TimelineEvent, build_timeline
from ...reports.formatting import format_risk
from ...reports.html.student_record import render_student_record
from ...scoring.bands import Band
from ...scoring.changes import explain_risk_change, grows_with_time
from ...scoring.contributions import (
    FeatureChange,
    FeatureContribution,
    find_changes,
    find_protective_features,
    get_stage,
    select_strengths,
    summarize_contributions,
)
from ...scoring.scored_student import ScoredStudent
from ...scoring.what_if import FeatureValue, MutableFeature, apply_changes, find_mutable_features
from ...workspace.database.connection import WorkspaceSession
from ...workspace.repositories.alerts.reader import list_student_alerts
from ...workspace.repositories.audit_log import write_audit_event
from ...workspace.repositories.contact_log import list_student_entries
from ...workspace.repositories.playbooks import load_playbook
from ...workspace.repositories.referrals.advisors import list_student_referrals
from ...workspace.repositories.risk_lists.reader import ListStatus
from ...workspace.repositories.risk_lists.student_detail import (
    ScoreDetail,
    StudentView,
    get_list_model,
    get_list_model_card,
    is_list_model_withdrawn,
    load_student_view,
)
from ...workspace.repositories.row_access import is_advisee


@dataclass(frozen=True, eq=False)
class StudentProfile:
    """`log` is None if logging is not allowed: on an unpublished list, or for a student the actor does not advise."""

    view: StudentView
    card: ModelCard
    playbook: Playbook
    log: list[EntryHistory] | None
    email: EmailMessage
    changes: list[FeatureChange]
    is_model_withdrawn: bool
    alerts: list[Alert]
    referrals: list[Referral]

    @property
    def student(self) -> ScoredStudent:
        return self.view.detail.student

    @property
    def as_of(self) -> date:
        return self.view.history[-1].as_of if self.view.history else self.view.detail.stored_list.created_at.date()

    @property
    def risk_history(self) -> list[tuple[date, float, Band]]:
        return [(point.as_of, point.risk, point.band) for point in self.view.history]

    @property
    def timeline(self) -> list[TimelineEvent]:
        """Newest first. Without `log`, it has the risk alone."""
        return build_timeline(self.risk_history, self.alerts, self.log or (), self.referrals)

    @property
    def is_delisted(self) -> bool:
        """Whether the student has left the list that is shown, or that list has ended."""
        return bool(self.view.history) and self.view.detail.stored_list.status is not ListStatus.CURRENT

    @property
    def stage_text(self) -> str:
        """The student's own term or week, such as "Term 5". Empty without a checkpoint."""
        return format_stage(self.view.detail.checkpoint)

    @property
    def no_changes_text(self) -> str:
        previous = self.view.previous
        if self.card.layout.is_rolling and previous and previous.checkpoint != self.view.detail.checkpoint:
            return "Nothing has changed but the time that has passed."
        return "None of their details has changed."

    @property
    def is_simulated(self) -> bool:
        return self.view.detail.stored_list.simulated or self.card.layout.simulated

    @property
    def model_has_changed(self) -> bool:
        return (
            self.view.previous is not None
            and self.view.previous.stored_list.model_id != self.view.detail.stored_list.model_id
        )

    @property
    def band_outcomes_text(self) -> str:
        return self.view.detail.stored_list.bands.format_outcomes(
            self.student.band, self.card.outcome_verb, self.card.row_unit
        )

    @cached_property
    def contributions(self) -> list[FeatureContribution]:
        return summarize_contributions(
            self.card.feature_columns,
            self.card.profiles,
            self.view.detail.contributions,
            self.view.detail.display_values,
            get_stage(self.card.feature_columns, self.values),
        )

    @property
    def strengths(self) -> list[FeatureContribution]:
        card = self.card
        return select_strengths(
            self.contributions,
            find_protective_features(card.feature_columns, card.profiles, card.evaluation.univariate, self.values),
        )

    @property
    def values(self) -> dict[str, FeatureValue]:
        return dict(zip(self.card.value_names, self.view.detail.raw_values, strict=True))

    @property
    def mutable_features(self) -> list[MutableFeature]:
        """Empty for a holdout list, which was scored by the model before its refit."""
        if self.view.detail.stored_list.is_holdout:
            return []
        sensitive_names = {column.name for column in self.card.feature_columns if column.sensitive}
        values = {name: value for name, value in self.values.items() if name not in sensitive_names}
        return find_mutable_features(self.card.layout, self.card.profiles, values)


def load_student_profile(session: WorkspaceSession, list_id: int, row: int) -> StudentProfile:
    view = load_student_view(session, list_id, row)
    detail, playbook = view.detail, load_playbook(session)
    card = get_list_model_card(session, detail.stored_list.id)
    feature_changes = _find_feature_changes(session, view.previous, detail, card) if view.previous else []
    can_log = bool(view.history) and is_advisee(session, detail.student.student_key)
    return StudentProfile(
        view,
        card,
        playbook,
        list_student_entries(session, detail.student.student_key) if can_log else None,
        playbook.render_email(detail.student, session.actor.full_name),
        feature_changes,
        is_model_withdrawn=is_list_model_withdrawn(session, detail.stored_list.id),
        alerts=list_student_alerts(session, detail.student.student_key) if can_log else [],
        referrals=list_student_referrals(session, detail.student.student_key) if can_log else [],
    )


def _find_feature_changes(
    session: WorkspaceSession, previous: ScoreDetail, detail: ScoreDetail, card: ModelCard
) -> list[FeatureChange]:
    previous_values = _format_previous_values(previous, get_list_model_card(session, previous.stored_list.id), card)
    features = card.feature_columns
    if card.layout.is_rolling and previous.stored_list.model_id == detail.stored_list.model_id:
        contribution_changes = np.subtract(detail.contributions, previous.contributions)
        risk_change = detail.student.risk - previous.student.risk
        return explain_risk_change(previous_values, features, detail.display_values, contribution_changes, risk_change)
    if card.layout.is_rolling:
        for column in filter(grows_with_time, features):
            previous_values.pop(column.name, None)
    return find_changes(previous_values, features, detail.display_values, detail.contributions)


def _format_previous_values(previous: ScoreDetail, previous_card: ModelCard, card: ModelCard) -> dict[str, str]:
    """Codes get their names from `card`, so that a renamed code does not count as a changed value."""
    display_values = dict(zip(previous_card.feature_names, previous.display_values, strict=True))
    for name, value in zip(previous_card.feature_names, previous.raw_values, strict=False):
        if isinstance(value, str) and (column := card.layout.find_column(name)):
            display_values[name] = column.get_value_name(value)
    return display_values


def predict_what_if(session: WorkspaceSession, profile: StudentProfile, changes: Mapping[str, FeatureValue]) -> float:
    """Return the student's risk with `changes` applied to their feature values. Nothing is saved.

    Raises `InputError` if the changed values are an impossible combination.
    """
    model = get_list_model(session, profile.view.detail.stored_list.id)
    probabilities = model.predictor.predict(apply_changes(profile.card.layout, profile.values, changes))
    return float(probabilities[0, profile.card.is_at_risk].sum())


def export_printable_record(session: WorkspaceSession, list_id: int, row: int) -> bytes:
    """Return the student's record as HTML, without sensitive values, and write an audit event."""
    profile = load_student_profile(session, list_id, row)
    student, disclosed, withheld = profile.student, [], []
    for column, value in zip(profile.card.feature_columns, profile.view.detail.display_values, strict=True):
        if column.sensitive or column.protected_codes:
            withheld.append(column.title)
        else:
            disclosed.append((column.title, value))
    write_audit_event(session, "exported", "One student's printable record", student.student_key)
    return render_student_record(
        student=student,
        as_of=profile.as_of,
        is_simulated=profile.is_simulated,
        band_outcomes_text=profile.band_outcomes_text,
        outcome_verb=profile.card.outcome_verb,
        strengths=profile.strengths,
        disclosed=disclosed,
        withheld=withheld,
        interventions=profile.playbook.get_interventions(student.band, student.themes),
        history=profile.view.history,
        log=[history for history in profile.log or () if not history.entry.is_retracted],
        format_risk=format_risk,
    )
