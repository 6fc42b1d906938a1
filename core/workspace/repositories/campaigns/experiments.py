"""Experiments' results: computed when a cohort is stored, and read as aggregates that name no student."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
from sqlalchemy import ColumnElement, Connection, Row, delete, exists, func, insert, select, true

from ....dataset.layout.schema import Layout
from ....errors import InputError
from ....ingestion.table import SourceTables
from ....outreach.campaigns.estimation import analyze_experiment
from ....outreach.campaigns.lottery import Arm
from ....outreach.campaigns.outcomes import OutcomeDefinition
from ....outreach.campaigns.results import EffectEstimate, ExperimentResult, ExperimentStatus, ExperimentSummary
from ....reports.suppression import can_show_rate
from ...database.connection import WorkspaceSession
from ...database.schema import (
    campaign_members,
    campaigns,
    cohorts,
    experiment_results,
    experiments,
    publications,
    students,
)
from ...permissions import Permission
from ..refresh.runs import UNREVIEWED_COHORT_IDS
from ..row_access import IS_ACTIVE_PUBLICATION
from ..students.keys import build_student_keys, join_secondary_ids, normalize_name

# Simulated campaigns are hidden once a real list is published, as simulated lists are.
IS_SHOWN_CAMPAIGN = ~campaigns.c.simulated | ~exists().where(IS_ACTIVE_PUBLICATION, ~publications.c.simulated)
_IS_REVIEWED_RESULT = experiment_results.c.cohort_id.not_in(UNREVIEWED_COHORT_IDS)
_IS_FINAL_RESULT = (experiment_results.c.status != ExperimentStatus.TOO_EARLY) & _IS_REVIEWED_RESULT


def build_reserved_condition(day: date) -> ColumnElement[bool]:
    """Return the condition on `experiments` that its students are left out of a campaign that starts on `day`."""
    has_result = exists().where(experiment_results.c.campaign_id == experiments.c.campaign_id, _IS_FINAL_RESULT)
    return (experiments.c.reserved_until >= day) & ~has_result


def store_experiment_results(
    connection: Connection, cohort_id: int, layout: Layout, get_sources: Callable[[], SourceTables]
) -> None:
    """Replace the cohort's result for each experiment that began before its upload, and whose outcome it has."""
    connection.execute(delete(experiment_results).where(experiment_results.c.cohort_id == cohort_id))
    uploaded_at = select(cohorts.c.created_at).where(cohorts.c.id == cohort_id).scalar_subquery()
    query = select(*experiments.c["campaign_id", "outcome"]).join(campaigns)
    query = query.where(campaigns.c.created_at <= uploaded_at, campaigns.c.simulated == layout.simulated)
    groups: dict[OutcomeDefinition, list[int]] = {}
    for campaign_id, document in connection.execute(query).all() if layout.ids else ():
        groups.setdefault(OutcomeDefinition.model_validate(document), []).append(campaign_id)
    if not groups:
        return
    sources = get_sources()
    members = _select_members(connection, [campaign_id for ids in groups.values() for campaign_id in ids])
    for definition, campaign_ids in groups.items():
        group = members[members["campaign_id"].isin(campaign_ids)]
        outcomes = _read_member_outcomes(definition, group, sources, layout, cohort_id)
        for campaign_id in campaign_ids:
            mask = (group["campaign_id"] == campaign_id).to_numpy()
            is_treated = (group["arm"] == Arm.TREATMENT).to_numpy()[mask]
            result = analyze_experiment(is_treated, group["risk"].to_numpy(float)[mask], outcomes[mask])
            if result.known_count:
                values = {"campaign_id": campaign_id, "cohort_id": cohort_id} | _serialize_result(result)
                connection.execute(insert(experiment_results).values(values))


def _select_members(connection: Connection, campaign_ids: list[int]) -> pd.DataFrame:
    query = select(students.c.student_key, *campaign_members.c["campaign_id", "arm", "risk", "other_ids", "stage"])
    query = query.join_from(campaign_members, students).where(campaign_members.c.campaign_id.in_(campaign_ids))
    return pd.DataFrame(connection.execute(query).all(), columns=list(query.selected_columns.keys()), dtype=object)


def _read_member_outcomes(
    definition: OutcomeDefinition, members: pd.DataFrame, sources: SourceTables, layout: Layout, cohort_id: int
) -> np.ndarray:
    outcomes = np.full(len(members), np.nan)
    # An upload in which this outcome is unreadable is still valid for its own purpose.
    with suppress(InputError):
        if (cohort := definition.build_cohort(sources, layout)) is None:
            return outcomes
        keys = build_student_keys(cohort, cohort_id, simulated=layout.simulated)
        row_keys = zip(keys, map(normalize_name, join_secondary_ids(cohort)), strict=True)
        row_indices = {key: index for index, key in enumerate(row_keys)}
        member_keys = zip(members["student_key"], map(normalize_name, members["other_ids"]), strict=True)
        rows = np.array([row_indices.get(key, -1) for key in member_keys], int)
        if (is_found := rows >= 0).any():
            stages = members["stage"].to_numpy(int)[is_found]
            outcomes[is_found] = definition.read_outcomes(cohort, rows[is_found], stages)
    return outcomes


def _serialize_result(result: ExperimentResult) -> dict[str, object]:
    return {
        "status": result.status.value,
        "treatment_known": result.treatment_known_count,
        "control_known": result.control_known_count,
        "treatment_at_risk": result.treatment_at_risk_count,
        "control_at_risk": result.control_at_risk_count,
        "difference": result.effect and result.effect.difference,
        "low": result.effect and result.effect.low,
        "high": result.effect and result.effect.high,
    }


def _parse_result(row: Row) -> ExperimentResult:
    result = ExperimentResult(ExperimentStatus(row.status), row.treatment_known, row.control_known)
    if result.status is not ExperimentStatus.ESTIMATED:
        return result
    result = replace(result, effect=EffectEstimate(row.difference, row.low, row.high))
    rates = (row.treatment_at_risk, row.treatment_known), (row.control_at_risk, row.control_known)
    if not all(can_show_rate(*rate) for rate in rates):
        return result
    return replace(result, treatment_at_risk_count=row.treatment_at_risk, control_at_risk_count=row.control_at_risk)


def list_experiments(session: WorkspaceSession) -> list[ExperimentSummary]:
    """Return every experiment, newest first, with small at-risk counts suppressed."""
    with session.transaction(Permission.VIEW_AGGREGATES) as connection:
        return select_experiments(connection, true())


def select_experiments(connection: Connection, condition: ColumnElement[bool]) -> list[ExperimentSummary]:
    """Return the experiments whose campaign matches `condition`, as `list_experiments` does."""
    query = select(experiments, *campaigns.c["name", "list_name", "started_on", "simulated"]).join(campaigns)
    rows = connection.execute(query.where(condition, IS_SHOWN_CAMPAIGN).order_by(campaigns.c.id.desc())).all()
    return [_summarize_experiment(connection, row) for row in rows]


def _select_result(connection: Connection, campaign_id: int) -> Row | None:
    """Return the result from the latest upload with enough outcomes, or else from the one with the most."""
    query = select(experiment_results, cohorts.c.created_at).join(cohorts).where(_IS_REVIEWED_RESULT)
    query = query.where(experiment_results.c.campaign_id == campaign_id).order_by(cohorts.c.id.desc())
    rows = connection.execute(query).all()
    final_rows = (row for row in rows if row.status != ExperimentStatus.TOO_EARLY)
    return next(final_rows, max(rows, key=lambda row: row.treatment_known + row.control_known, default=None))


def _summarize_experiment(connection: Connection, row: Row) -> ExperimentSummary:
    members, others = campaign_members.c, campaign_members.alias()
    is_member, result_row = members.campaign_id == row.campaign_id, _select_result(connection, row.campaign_id)
    count_query = select(members.arm, func.count()).where(is_member).group_by(members.arm)
    counts: dict[str, int] = dict(connection.execute(count_query).all())
    later_ids = select(campaigns.c.id).where(campaigns.c.id > row.campaign_id)
    if result_row and result_row.status != ExperimentStatus.TOO_EARLY:
        later_ids = later_ids.where(campaigns.c.created_at < result_row.created_at)
    is_in_later_campaign = exists().where(
        others.c.alias == members.alias, others.c.campaign_id.in_(later_ids), others.c.arm == Arm.TREATMENT
    )
    overlap_query = select(func.count()).where(is_member, members.arm == Arm.CONTROL, is_in_later_campaign)
    outcome = OutcomeDefinition.model_validate(row.outcome).outcome
    return ExperimentSummary(
        campaign_id=row.campaign_id,
        name=row.name,
        list_name=row.list_name,
        started_on=row.started_on,
        simulated=row.simulated,
        seed=row.seed,
        reserved_until=row.reserved_until,
        outcome_verb=row.outcome_verb,
        outcome_column=None if outcome.table else outcome.column,
        treatment_count=row.treatment_count,
        control_count=row.control_count,
        detectable_effect=row.detectable_effect,
        treatment_erased_count=row.treatment_count - counts.get(Arm.TREATMENT, 0),
        control_erased_count=row.control_count - counts.get(Arm.CONTROL, 0),
        contaminated_count=connection.execute(overlap_query).scalar_one(),
        result=_parse_result(result_row) if result_row else ExperimentResult(),
    )
