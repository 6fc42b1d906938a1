"""Publishes a risk list to advisors: a stored list from the dashboard, or files from a scheduler."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import PurePath
from typing import TYPE_CHECKING

from ...dataset.as_of import AsOf
from ...dataset.cohort import build_cohort
from ...dataset.labels.labelling import build_labels
from ...dataset.layout.corrections import CorrectedLayout, copy_corrections
from ...dataset.layout.schema import Layout
from ...dataset.layout_resolution.edits import set_outcome
from ...dataset.layout_resolution.options import LayoutOptions
from ...dataset.layout_resolution.resolution import LayoutResolver
from ...dataset.values.grade_scale import parse_grade_definitions, set_grades
from ...errors import InputError, format_names
from ...findings import Finding, Hint, Severity
from ...ingestion.readers.dispatch import InputFile
from ...ingestion.table import SourceTables
from ...model_file.archive import read_model
from ...model_file.model_card import Model
from ...outreach.list_names import DEFAULT_LIST_NAME
from ...workspace.database.connection import WorkspaceSession
from ...workspace.permissions import Permission
from ...workspace.repositories.alerts.writer import raise_rule_alerts
from ...workspace.repositories.cohorts import PendingCohort, get_cohort, insert_cohort, prepare_cohort
from ...workspace.repositories.models import find_model_id, load_card, resolve_erased_model
from ...workspace.repositories.playbooks import load_playbook
from ...workspace.repositories.publications import (
    Publication,
    add_publication,
    get_current_publication,
    get_fingerprint,
    list_active_publications,
    list_current_publications,
    list_publications,
)
from ...workspace.repositories.risk_lists.bands import set_bands
from ...workspace.repositories.risk_lists.reader import get_list
from ...workspace.repositories.risk_lists.writer import copy_list
from ..administration.storage import reduce_storage_after_publication
from ..memory import release_unused_memory
from ..training.stored_models import store_model
from .as_of import select_cohort_model, select_latest_model
from .gate import GateReport, evaluate_gate
from .preview import PublicationPreview, get_list_name, preview_publication

if TYPE_CHECKING:
    from ..scoring.risk_lists import PendingRiskList


class AlreadyPublishedError(InputError):
    def __init__(self, publication: Publication) -> None:
        self.publication = publication
        action = "withdrawn" if publication.withdrawn_at else "ended" if publication.ended_at else None
        retraction_text = t", and {action} since. To publish it again, override this check{Hint('--again')}"
        super().__init__(
            t"This data was already published on {publication.as_of:%d %B %Y}, as list "
            t"{publication.list_id}{retraction_text if action else ''}. Nothing was changed."
        )


@dataclass(frozen=True)
class PublishResult:
    """The blocking findings of `report` were accepted. `corrected_columns` have the previous list's corrections."""

    publication: Publication
    preview: PublicationPreview
    report: GateReport
    corrected_columns: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class PendingPublication:
    """Scored tables that are not stored yet. `findings` are about their layout, and are not on the list."""

    sources: SourceTables
    pending_cohort: PendingCohort
    as_of: AsOf
    model_index: int
    model_id: int | None
    pending_list: PendingRiskList
    findings: list[Finding]
    corrected_columns: tuple[str, ...]

    def save(self, session: WorkspaceSession, model_id: int) -> int:
        """Store the cohort and its unpublished list, and return the list's id."""
        name = f"{PurePath(self.sources.cohort.name).stem}, {self.as_of.day}"
        with session.transaction(Permission.EDIT_DATA):
            cohort_id = insert_cohort(session, name, self.pending_cohort)
            return self.pending_list.save(session, model_id, get_cohort(session, cohort_id))


def check_publishable(
    session: WorkspaceSession, preview: PublicationPreview, as_of: date, *, allow_republish: bool = True
) -> None:
    """Raise `AlreadyPublishedError` or `InputError` if the list cannot be published, whatever is accepted.

    `allow_republish` accepts data that was published and then withdrawn, ended or corrected.
    """
    stored_list, current = preview.stored_list, get_current_publication(session, preview.list_name)
    if stored_list.is_stale:
        raise InputError(
            f"List {stored_list.id} is out of date: the layout of cohort {stored_list.cohort_id} changed after "
            "it was scored. Score the cohort again."
        )
    if current and _equals_current_list(session, preview, current):
        raise AlreadyPublishedError(current)
    if not allow_republish:
        _check_not_retracted(session, preview, current)
    if stored_list.is_holdout or not sum(preview.band_counts.values()):
        raise InputError("Only a list of students whose outcome is still open can be published.")
    if as_of > date.today():
        raise InputError(f"{as_of} is in the future. Date a list by the day of its export.")
    if stored_list.simulated and not all(publication.simulated for publication in list_current_publications(session)):
        raise InputError("Advisors are working from a real list, and a simulated one will not replace it.")
    for latest in list_active_publications(session, preview.list_name)[:1]:
        if latest.simulated == stored_list.simulated and as_of < latest.as_of:
            raise InputError(
                f"The {'current' if latest.is_current else 'last'} list is dated {latest.as_of}, later than {as_of}. "
                "Publish lists in date order."
            )


def _equals_current_list(session: WorkspaceSession, preview: PublicationPreview, current: Publication) -> bool:
    current_list = get_list(session, current.list_id)
    # A corrected layout can change the labels and reasons, which the fingerprint does not cover.
    if current_list.is_stale and current_list.cohort_id == preview.stored_list.cohort_id:
        return False
    thresholds = {(bands.high_threshold, bands.medium_threshold) for bands in (current_list.bands, preview.bands)}
    return len(thresholds) == 1 and current.fingerprint == get_fingerprint(session, preview.stored_list.id)


def _check_not_retracted(session: WorkspaceSession, preview: PublicationPreview, current: Publication | None) -> None:
    """A scheduler that sends the same file again must not undo a withdrawal, an ending or a layout correction.

    `copy_corrections` omits corrections that change which students are listed, such as the outcome's.
    """
    # Other course rosters alone do not correct a list, so their suffix is ignored.
    scores_hash = get_fingerprint(session, preview.stored_list.id).partition(":")[0]
    matches = [
        item
        for item in list_publications(session)
        if item.list_name == preview.list_name and item.fingerprint.startswith(scores_hash)
    ]
    if matches and (matches[0].withdrawn_at or matches[0].ended_at):
        raise AlreadyPublishedError(matches[0])
    current_cohort_id = current and get_list(session, current.list_id).cohort_id
    for previous in (get_list(session, match.list_id) for match in matches if not match.withdrawn_at):
        if previous.is_stale and previous.cohort_id == current_cohort_id:
            raise InputError(
                t"This data gives list {previous.id} again, which is out of date: the layout of cohort "
                t"{previous.cohort_id} was corrected, and the model file's layout lacks that correction. Publish from "
                t"the dashboard, or use a model trained with the corrected layout, or override this "
                t"check{Hint('--again')}."
            )


def publish_list(
    session: WorkspaceSession,
    list_id: int,
    as_of: date,
    *,
    allow_republish: bool = True,
    accept: Collection[str] = (),
    list_name: str = DEFAULT_LIST_NAME,
) -> PublishResult:
    """Publish list `list_id` as `list_name`, under the playbook's band rule, if any, and raise its alerts.

    Its bands are frozen. A superseded list is part of students' history, so a copy of it is published. `accept` has the
    codes of the blocking findings to publish despite. Raises `PublicationBlockedError` for any other, `InputError` for
    an unknown code, and otherwise as `check_publishable`.
    """
    with session.transaction(Permission.EDIT_DATA):
        preview = preview_publication(session, list_id, list_name)
        report = evaluate_gate(session, preview, as_of)
        report.validate_codes(accept)
        check_publishable(session, preview, as_of, allow_republish=allow_republish)
        report.require_acceptance(accept)
        if preview.stored_list.is_published:
            preview = preview_publication(session, copy_list(session, list_id), list_name)
        set_bands(session, preview.stored_list.id, preview.bands)
        checkpoint = load_card(session, preview.stored_list.model_id).layout.checkpoint
        publication = add_publication(
            session, preview.stored_list, as_of, checkpoint, report.blocking, preview.list_name
        )
        raise_rule_alerts(session, publication, load_playbook(session).alert_rules)
        return PublishResult(publication, preview, report)


def publish_files(
    session: WorkspaceSession,
    sources: SourceTables,
    model_files: Sequence[InputFile],
    as_of: AsOf,
    *,
    allow_republish: bool = False,
    accept: Collection[str] = (),
    grade_definitions: Sequence[str] = (),
    list_name: str = DEFAULT_LIST_NAME,
) -> PublishResult:
    """Store the cohort, the model and the list, and publish the list, in one transaction.

    Raises `InputError` if no model applies or no student is unlabelled, and otherwise as `publish_list`.
    """
    session.actor.require_permission(Permission.EDIT_DATA)
    list_name = get_list_name(session, list_name)
    models = [resolve_erased_model(session, read_model(file)) for file in model_files]
    pending = prepare_publication(
        session, sources, models, as_of, list_name=list_name, grade_definitions=grade_definitions
    )
    model, model_name = models[pending.model_index], PurePath(model_files[pending.model_index].name).stem
    with session.transaction(Permission.EDIT_DATA):
        # Another process may have stored or deleted the model during scoring.
        list_id = pending.save(session, find_model_id(session, model) or store_model(session, model_name, model))
        result = publish_list(
            session, list_id, as_of.day, allow_republish=allow_republish, accept=accept, list_name=list_name
        )
    report = GateReport(result.report.findings + pending.findings)
    result = replace(result, report=report, corrected_columns=pending.corrected_columns)
    del pending
    release_unused_memory(sources)
    reduce_storage_after_publication(session)
    return result


def prepare_publication(
    session: WorkspaceSession,
    sources: SourceTables,
    models: Sequence[Model],
    as_of: AsOf,
    *,
    list_name: str = DEFAULT_LIST_NAME,
    grade_definitions: Sequence[str] = (),
    model_ids: Sequence[int] = (),
) -> PendingPublication:
    """Score `sources` by the one of `models` that applies, with the corrections of the current list. Nothing is stored.

    `model_ids` are those of `models`, if they are known. Raises `InputError` if no model applies, `sources` do not fit
    it, or no student is unlabelled.
    """
    from ..scoring.risk_lists import create_risk_list

    model_index, scoring_layout = _select_model(sources, [model.card.layout for model in models], as_of)
    corrected = _apply_current_corrections(session, sources, scoring_layout, list_name)
    model, layout = models[model_index], set_grades(corrected.layout, parse_grade_definitions(grade_definitions))
    model_id = model_ids[model_index] if model_ids else find_model_id(session, model)
    release_unused_memory(sources)
    cohort = build_cohort(sources, layout)
    labels = build_labels(cohort)
    pending_list = create_risk_list(session, sources, cohort, labels, model, model_id, as_of)
    del cohort
    release_unused_memory(sources)
    return PendingPublication(
        sources=sources,
        as_of=as_of,
        model_index=model_index,
        model_id=model_id,
        pending_list=pending_list,
        pending_cohort=prepare_cohort(session, sources, layout, labels),
        findings=_check_missing_columns(sources, corrected),
        corrected_columns=corrected.changed_columns,
    )


def _select_model(sources: SourceTables, layouts: Sequence[Layout], as_of: AsOf) -> tuple[int, Layout]:
    """Return the index of the one of `layouts` that applies, and that layout resolved for `sources`."""
    earliest = min(layouts, key=lambda layout: layout.convert_to_day(layout.checkpoint))
    scoring_layout = _resolve_scoring_layout(sources, earliest)
    if any(layout.is_rolling for layout in layouts):
        model_index = select_latest_model(layouts, None)
    else:
        model_index = select_cohort_model(layouts, build_cohort(sources, scoring_layout), as_of)
    if layouts[model_index] is not earliest:
        scoring_layout = _resolve_scoring_layout(sources, layouts[model_index])
    return model_index, scoring_layout


def _apply_current_corrections(
    session: WorkspaceSession, sources: SourceTables, layout: Layout, list_name: str
) -> CorrectedLayout:
    with session.transaction(Permission.VIEW_STUDENTS):
        current = get_current_publication(session, list_name)
        if current is None or current.simulated != layout.simulated:
            return CorrectedLayout(layout)
        stored_list = get_list(session, current.list_id)
        previous = get_cohort(session, stored_list.cohort_id).layout
        baseline = load_card(session, stored_list.model_id).layout
    return copy_corrections(layout, sources.cohort, previous, baseline)


def _check_missing_columns(sources: SourceTables, corrected: CorrectedLayout) -> list[Finding]:
    if not corrected.missing_columns:
        return []
    text = (
        t"{sources.cohort.name} lacks {format_names(corrected.missing_columns)}, which the previous list used, "
        t"so the id, name, contact and advisor columns are those of the model's layout."
    )
    return [Finding("corrected-columns-missing", Severity.WARNING, text)]


def _resolve_scoring_layout(sources: SourceTables, model_layout: Layout) -> Layout:
    """An inferred outcome column is discarded, because no user is present to confirm it."""
    layout = LayoutResolver(sources, LayoutOptions(layout=model_layout), is_scoring=True).resolve().layout
    model_outcome = model_layout.outcome and model_layout.outcome.column
    is_outcome_inferred = layout.outcome and layout.outcome.column != model_outcome
    return set_outcome(layout, None) if is_outcome_inferred else layout
