"""Counts an upload's outcomes against the predictions of each earlier publication."""

from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import Connection, delete, insert, select

from ...dataset.cohort import build_cohort
from ...dataset.labels.history import label_history, list_history
from ...dataset.labels.labelling import Labels
from ...dataset.layout.schema import Layout
from ...dataset.snapshots.state import concatenate_snapshots
from ...ingestion.parsers.normalization import normalize_category
from ...ingestion.table import SourceTables
from ...scoring.outcome_monitoring import BandOutcome
from ..database.connection import WorkspaceSession
from ..database.schema import outcome_counts, publications
from ..permissions import Permission
from .refresh.runs import UNREVIEWED_COHORT_IDS
from .risk_lists.reader import get_list
from .risk_lists.student_detail import get_list_model_card
from .row_access import IS_ACTIVE_PUBLICATION
from .storage.history import build_history_subquery
from .students.keys import PENDING_COHORT_ID, build_student_keys, join_secondary_ids, normalize_name

_OUTCOME_KEYS = ["student_key", "other_ids", "checkpoint"]


def store_outcome_counts(connection: Connection, cohort_id: int, counts: list[dict[str, Any]]) -> None:
    """Replace the cohort's counts with the result of `count_outcomes`. The caller checks the actor's permissions."""
    connection.execute(delete(outcome_counts).where(outcome_counts.c.cohort_id == cohort_id))
    # A simulated publication can have been deleted since it was counted.
    publication_ids = set(connection.scalars(select(publications.c.id)))
    if rows := [row for row in counts if row["publication_id"] in publication_ids]:
        connection.execute(insert(outcome_counts).values(cohort_id=cohort_id), rows)


def count_outcomes(
    session: WorkspaceSession, sources: SourceTables, layout: Layout, labels: Labels, uploaded_at: datetime
) -> list[dict[str, Any]]:
    """Return the rows of `outcome_counts`, by publication and band, for a cohort that was uploaded at `uploaded_at`.

    Outcomes that are not classes of a list's model are ignored, as is a list name whose outcome fits the cohort's
    less well than another's: withdrawing from a course is not leaving the university.
    """
    query = select(*publications.c["list_id", "id"])
    query = query.where(IS_ACTIVE_PUBLICATION, publications.c.created_at <= uploaded_at)
    with session.transaction(Permission.VIEW_STUDENTS) as connection:
        publication_ids: dict[int, int] = dict(connection.execute(query).all())
        if not (publication_ids and layout.ids and len(labels.labelled_rows)):
            return []
        outcomes = _build_outcome_frame(sources, layout, labels)
        counts_by_list = {
            list_id: counts
            for list_id in publication_ids
            if (counts := _count_list_outcomes(session, connection, list_id, layout, outcomes))
        }
        list_ids = _select_fitting_lists(session, list(counts_by_list), layout, outcomes["outcome"])
    return [
        row | {"publication_id": publication_ids[list_id]} for list_id in list_ids for row in counts_by_list[list_id]
    ]


def _count_list_outcomes(
    session: WorkspaceSession, connection: Connection, list_id: int, layout: Layout, outcomes: pd.DataFrame
) -> list[dict[str, Any]]:
    """Return the counts of each band, or none if no student of the list is in `outcomes`."""
    query = select(*build_history_subquery([list_id]).c[*_OUTCOME_KEYS, "band", "risk"])
    predictions = pd.DataFrame(connection.execute(query).all(), columns=[*query.selected_columns.keys()], dtype=object)
    predictions["other_ids"] = predictions["other_ids"].map(normalize_name).astype(object)
    card = get_list_model_card(session, list_id)
    if not (_has_horizon(layout) and card.layout.is_rolling):
        predictions["checkpoint"] = _get_horizon_start(card.layout) * _has_horizon(layout)
    matches = predictions.merge(outcomes, on=_OUTCOME_KEYS)
    if matches.empty:
        return []
    evaluable_rows, counts = matches[matches["outcome"].isin(map(normalize_category, card.classes))], []
    for band, size in predictions["band"].value_counts().items():
        band_rows = evaluable_rows[evaluable_rows["band"] == band]
        at_risk_count = int(band_rows["outcome"].isin(map(normalize_category, card.at_risk)).sum())
        totals = {"known": len(band_rows), "at_risk": at_risk_count, "expected": float(band_rows["risk"].sum())}
        counts.append({"band": band, "listed": int(size), **totals})
    return counts


def _select_fitting_lists(
    session: WorkspaceSession, list_ids: list[int], layout: Layout, outcomes: pd.Series
) -> list[int]:
    """Return the `list_ids` of the names whose models best fit `outcomes`: by their values, then by their column."""
    names = {list_id: get_list(session, list_id).list_name for list_id in list_ids}
    fits = {}
    for list_id in list_ids:
        card = get_list_model_card(session, list_id)
        columns = {item.outcome and normalize_category(item.outcome.column) for item in (card.layout, layout)}
        fits[list_id] = (outcomes.isin(map(normalize_category, card.classes)).sum(), len(columns) == 1)
    best_names = {names[list_id] for list_id in list_ids if fits[list_id] == max(fits.values())}
    return [list_id for list_id in list_ids if names[list_id] in best_names]


def _has_horizon(layout: Layout) -> bool:
    return bool(layout.outcome and layout.outcome.table)


def _get_horizon_start(layout: Layout) -> str:
    """Return the checkpoint from which the horizon of a layout with a fixed checkpoint counts."""
    return str(layout.checkpoint) if layout.outcome and layout.outcome.next_term else "term:1"


def _build_outcome_frame(sources: SourceTables, layout: Layout, labels: Labels) -> pd.DataFrame:
    """An outcome with a horizon answers only a prediction that was made at its `checkpoint`. Otherwise that is ""."""
    cohort = build_cohort(sources, layout)
    if _has_horizon(layout) and layout.is_rolling:
        history = concatenate_snapshots(list_history(cohort))
        rows, checkpoints, outcomes = history.file_rows, history.checkpoints, label_history(cohort, history)[0]
    else:
        rows, outcomes = np.arange(len(cohort)), labels.outcomes
        checkpoints = np.full(len(cohort), _get_horizon_start(layout) * _has_horizon(layout))
    columns = {
        "student_key": build_student_keys(cohort, PENDING_COHORT_ID, simulated=layout.simulated)[rows],
        "other_ids": np.array([*map(normalize_name, join_secondary_ids(cohort))], object)[rows],
        "checkpoint": checkpoints,
        "outcome": outcomes.map(normalize_category, na_action="ignore").astype(object),
    }
    return pd.DataFrame(columns, dtype=object)[outcomes.codes >= 0].drop_duplicates(_OUTCOME_KEYS, keep="last")


def load_band_outcomes(session: WorkspaceSession) -> dict[int, list[BandOutcome]]:
    """Return band outcomes by publication id, from the upload with the most known outcomes; the later one on a tie."""
    uploads: dict[int, dict[int, list[BandOutcome]]] = {}
    query = select(outcome_counts).where(outcome_counts.c.cohort_id.not_in(UNREVIEWED_COHORT_IDS))
    with session.transaction(Permission.VIEW_AGGREGATES) as connection:
        for publication_id, cohort_id, *counts in connection.execute(query.order_by(outcome_counts.c.cohort_id.desc())):
            uploads.setdefault(publication_id, {}).setdefault(cohort_id, []).append(BandOutcome(*counts))
    return {
        publication_id: max(outcomes_by_cohort.values(), key=lambda bands: sum(band.labelled_count for band in bands))
        for publication_id, outcomes_by_cohort in uploads.items()
    }
