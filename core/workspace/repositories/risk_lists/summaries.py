"""The stored summary of a list, and aggregates over several lists in which a student counts once."""

from collections.abc import Sequence
from functools import partial

import pandas as pd
from sqlalchemy import ColumnElement, FromClause, case, func, select, true, update

from ....scoring.bands import BANDS
from ....scoring.summaries.results import ListSummary
from ...database.connection import WorkspaceSession
from ...database.query_cache import get_or_compute
from ...database.schema import list_rows, risk_lists
from ...permissions import Permission


def store_summary(session: WorkspaceSession, list_id: int, summary: ListSummary) -> None:
    with session.transaction(Permission.EDIT_DATA) as connection:
        statement = update(risk_lists).where(risk_lists.c.id == list_id)
        connection.execute(statement.values(summary=summary.model_dump(mode="json")))


def load_summary(session: WorkspaceSession, list_id: int) -> ListSummary | None:
    """Return None if the list is deleted, or was scored by 0.1.0 or 0.2.0."""
    with session.transaction(Permission.VIEW_AGGREGATES) as connection:
        document = connection.scalar(select(risk_lists.c.summary).where(risk_lists.c.id == list_id))
    return ListSummary.model_validate(document) if document else None


def sum_risks(session: WorkspaceSession, list_id: int, excluded_list_ids: Sequence[int] = ()) -> pd.DataFrame:
    """Return the cells of `RiskSums` for the list's students who are on none of `excluded_list_ids`."""
    row, other = list_rows.c, list_rows.alias()
    query = select(
        *row["programme", "checkpoint"],
        func.count().label("students"),
        func.sum(row.risk).label("risk"),
        func.sum(row.risk * (1 - row.risk)).label("variance"),
    ).where(row.list_id == list_id, row.leads)
    if excluded_list_ids:
        query = query.where(_has_no_match(other, other.c.list_id.in_(excluded_list_ids)))
    read_frame = partial(pd.read_sql, query.group_by(*row["programme", "checkpoint"]))
    return get_or_compute(session, Permission.VIEW_AGGREGATES, [list_id, *excluded_list_ids], "risk sums", read_frame)


def count_listed_students(session: WorkspaceSession, list_ids: Sequence[int]) -> pd.DataFrame:
    """Return `students` for each `programme`, `lead_theme` and `band`. A student counts once, in their highest band."""
    row, other = list_rows.c, list_rows.alias()
    own_index, other_index = (
        case({band: index for index, band in enumerate(BANDS)}, value=rows.c.band) for rows in (list_rows, other)
    )
    takes_precedence = (other_index < own_index) | ((other.c.band == row.band) & (other.c.list_id < row.list_id))
    is_counted = _has_no_match(other, other.c.list_id.in_(list_ids) & other.c.leads & takes_precedence)
    groups = row["programme", "lead_theme", "band"]
    query = select(*groups, func.count().label("students")).group_by(*groups)
    query = query.where(row.list_id.in_(list_ids), row.leads, is_counted if len(list_ids) > 1 else true())
    return get_or_compute(session, Permission.VIEW_AGGREGATES, list_ids, "listed students", partial(pd.read_sql, query))


def _has_no_match(other: FromClause, condition: ColumnElement[bool]) -> ColumnElement[bool]:
    matches = select(other.c.list_id).where(other.c.student_key == list_rows.c.student_key, condition)
    return ~matches.correlate(list_rows).exists()
