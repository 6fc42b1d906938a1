"""Reads stored risk lists: their metadata, counts, and pages of students."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime
from enum import Enum, auto
from functools import partial

import pandas as pd
from sqlalchemy import ColumnElement, Connection, Row, and_, case, func, or_, select, true

from ....dataset.layout.display_names import apply_display_names
from ....errors import InputError
from ....findings import Finding
from ....ingestion.parsers.normalization import normalize_search_text
from ....model_file.model_card import ModelCard
from ....scoring.bands import Band, Bands
from ....scoring.reasons.themes import ReasonTheme
from ....scoring.scored_student import ScoredStudent
from ...database.connection import WorkspaceSession
from ...database.query_cache import get_or_compute
from ...database.schema import cohorts, list_rows, models, publications, risk_lists
from ...permissions import Permission
from ..audit_log import write_audit_event_once
from ..row_access import (
    ALL_CASELOADS,
    IS_ACTIVE_PUBLICATION,
    IS_CURRENT_PUBLICATION,
    CaseloadFilter,
    build_visible_rows_condition,
)

STUDENT_COLUMNS = [list_rows.c[field.name] for field in fields(ScoredStudent)]
_APOSTROPHES = "'’‘ʼ`"
_SEARCH_TRANSLATION = str.maketrans("\0,", "  ", _APOSTROPHES + "´")
_IS_PUBLISHED = risk_lists.c.id.in_(select(publications.c.list_id).where(IS_ACTIVE_PUBLICATION))


class ListStatus(Enum):
    """Advisors work from the CURRENT lists only: one for each list name."""

    CURRENT = auto()
    REPLACED = auto()
    ENDED = auto()
    WITHDRAWN = auto()
    UNPUBLISHED = auto()
    HOLDOUT = auto()


_ENDED_LIST_IDS = select(publications.c.list_id).where(
    publications.c.ended_at.is_not(None),
    publications.c.id.in_(
        select(func.max(publications.c.id))
        .where(IS_ACTIVE_PUBLICATION)
        .group_by(publications.c.list_name)
        .correlate(None)
    ),
)
_LIST_NAME = select(publications.c.list_name).where(IS_ACTIVE_PUBLICATION, publications.c.list_id == risk_lists.c.id)
_STATUS_NAME = case(
    (risk_lists.c.is_trial, ListStatus.HOLDOUT.name),
    (risk_lists.c.id.in_(select(publications.c.list_id).where(IS_CURRENT_PUBLICATION)), ListStatus.CURRENT.name),
    (risk_lists.c.id.in_(_ENDED_LIST_IDS), ListStatus.ENDED.name),
    (_IS_PUBLISHED, ListStatus.REPLACED.name),
    (risk_lists.c.id.in_(select(publications.c.list_id)), ListStatus.WITHDRAWN.name),
    else_=ListStatus.UNPUBLISHED.name,
)


@dataclass(frozen=True)
class StoredList:
    """`warnings` can quote a student's id, so they are empty for anyone who may not see every student.

    `is_stale` means that the cohort's layout changed after the list was scored. `list_name` is None unless the list is
    published. `as_of_time` is empty unless its model is rolling.
    """

    id: int
    model_id: int
    cohort_id: int
    created_at: datetime
    is_holdout: bool
    typical_risk: float
    warnings: list[Finding]
    bands: Bands
    cohort_name: str
    simulated: bool
    status: ListStatus
    is_stale: bool
    list_name: str | None
    as_of_time: str

    @property
    def is_published(self) -> bool:
        return self.status in (ListStatus.CURRENT, ListStatus.REPLACED, ListStatus.ENDED)


@dataclass(frozen=True)
class StudentFilter:
    """An empty field matches every student. A student matches a theme if any of their reasons has it.

    A student with no reason counts as "other", as in the counts by theme.
    """

    search: str = ""
    bands: tuple[Band, ...] = ()
    programmes: tuple[str, ...] = ()
    themes: tuple[ReasonTheme, ...] = ()
    caseload_filter: CaseloadFilter = ALL_CASELOADS

    def build_condition(self, session: WorkspaceSession, connection: Connection, list_id: int) -> ColumnElement[bool]:
        columns, conditions = list_rows.c, _build_search_conditions(self.search)
        conditions += [
            column.in_(values)
            for column, values in ((columns.band, self.bands), (columns.programme, self.programmes))
            if values
        ]
        if self.themes:
            matches = [columns.themes.contains(theme) for theme in self.themes]
            conditions.append(or_(columns.lead_theme.in_(self.themes), *matches))
        return and_(build_visible_rows_condition(session, connection, list_id, self.caseload_filter), *conditions)


def _build_search_conditions(search: str) -> list[ColumnElement[bool]]:
    """Return a condition for each word of `search`. Commas separate words, and apostrophes are ignored."""
    # Stored search text keeps its apostrophes, so the query removes them.
    stored_text: ColumnElement[str] = list_rows.c.search
    for apostrophe in _APOSTROPHES:
        stored_text = func.replace(stored_text, apostrophe, "", type_=list_rows.c.search.type)
    words = normalize_search_text(search.translate(_SEARCH_TRANSLATION)).split()
    return [stored_text.contains(word, autoescape=True) for word in words]


def list_risk_lists(session: WorkspaceSession) -> list[StoredList]:
    """Return every list, newest first, with holdout lists last. A current list is newer than those it replaced."""
    return _select_lists(session, Permission.VIEW_AGGREGATES, true())


def get_latest_list(session: WorkspaceSession) -> StoredList | None:
    """Return the newest list that is not a holdout list, published or not. A stale one is returned only if all are."""
    scored_lists = [stored_list for stored_list in list_risk_lists(session) if not stored_list.is_holdout]
    return min(scored_lists, key=lambda stored_list: stored_list.is_stale, default=None)


def get_holdout_list(session: WorkspaceSession, model_id: int) -> StoredList | None:
    """Return the model's holdout list, or None if its cohort is not stored.

    A stale one is returned too: it was scored under the model's own layout, so it still describes that model.
    """
    return next(
        iter(
            _select_lists(
                session, Permission.VIEW_AGGREGATES, risk_lists.c.is_trial & (risk_lists.c.model_id == model_id)
            )
        ),
        None,
    )


def find_reusable_list(session: WorkspaceSession, model_id: int, cohort_id: int) -> StoredList | None:
    """Return this model's newest list of the cohort's unlabelled students that is not stale, or None."""
    condition = (risk_lists.c.model_id == model_id) & (risk_lists.c.cohort_id == cohort_id) & ~risk_lists.c.is_trial
    return next(
        (
            stored_list
            for stored_list in _select_lists(session, Permission.VIEW_AGGREGATES, condition)
            if not stored_list.is_stale
        ),
        None,
    )


def get_list(session: WorkspaceSession, list_id: int) -> StoredList:
    """Return a list. Raises InputError if it is deleted, or is unpublished and the actor lacks VIEW_AGGREGATES."""
    can_view_all = session.actor.has_permission(Permission.VIEW_AGGREGATES)
    condition = and_(risk_lists.c.id == list_id, true() if can_view_all else _IS_PUBLISHED)
    if matches := _select_lists(session, Permission.VIEW_AGGREGATES if can_view_all else Permission.ADVISE, condition):
        return matches[0]
    raise InputError("That list has been withdrawn or deleted.")


def _select_lists(
    session: WorkspaceSession, permission: Permission, condition: ColumnElement[bool]
) -> list[StoredList]:
    list_columns = risk_lists.c["id", "model_id", "cohort_id", "created_at", "typical_risk", "warnings", "bands"]
    query = select(
        *list_columns, cohorts.c.name.label("cohort_name"), cohorts.c.simulated, _STATUS_NAME.label("status")
    )
    is_stale = risk_lists.c.layout_version != cohorts.c.layout_version
    query = query.add_columns(risk_lists.c.is_trial.label("is_holdout"), is_stale.label("is_stale"))
    query = query.add_columns(_LIST_NAME.limit(1).scalar_subquery().label("list_name"), risk_lists.c.as_of_time)
    query = (
        query.join_from(risk_lists, cohorts).where(condition).order_by(risk_lists.c.is_trial, risk_lists.c.id.desc())
    )
    can_view_students = session.actor.has_permission(Permission.VIEW_STUDENTS)
    with session.transaction(permission) as connection:
        stored_lists = [
            replace(
                StoredList(**row._asdict()),
                bands=Bands.model_validate(row.bands),
                status=ListStatus[row.status],
                warnings=[Finding.from_json(warning) for warning in row.warnings] if can_view_students else [],
            )
            for row in connection.execute(query)
        ]
    return _promote_current_lists(stored_lists)


def _promote_current_lists(stored_lists: list[StoredList]) -> list[StoredList]:
    """Return `stored_lists` with each current list ahead of those that it replaced, whichever was scored first."""
    first_indices: dict[str | None, int] = {}
    sort_keys = {}
    for index, stored_list in enumerate(stored_lists):
        first_index = first_indices.setdefault(stored_list.list_name, index)
        sort_keys[stored_list.id] = (first_index, 0) if stored_list.status is ListStatus.CURRENT else (index, 1)
    return sorted(stored_lists, key=lambda stored_list: sort_keys[stored_list.id])


def count_by_group(session: WorkspaceSession, list_id: int) -> pd.DataFrame:
    """Return the number of `students` for each `programme`, `lead_theme` and `band`. Each student counts once."""
    groups = list_rows.c["programme", "lead_theme", "band"]
    query = select(*groups, func.count().label("students")).where(list_rows.c.list_id == list_id, list_rows.c.leads)
    return get_or_compute(
        session, Permission.VIEW_AGGREGATES, [list_id], "tally", partial(pd.read_sql, query.group_by(*groups))
    )


@dataclass(frozen=True)
class VisibleCounts:
    """A summary of the part of a list that the actor may see."""

    student_count: int
    high_count: int
    programmes: list[str]
    row_count: int


def get_visible_counts(session: WorkspaceSession, list_id: int) -> VisibleCounts:
    if session.actor.has_permission(Permission.VIEW_STUDENTS):
        return get_or_compute(
            session, Permission.VIEW_STUDENTS, [list_id], "in view", lambda _: _count_visible_rows(session, list_id)
        )
    return _count_visible_rows(session, list_id)


def _count_visible_rows(session: WorkspaceSession, list_id: int) -> VisibleCounts:
    columns = list_rows.c
    query = select(
        columns.programme,
        func.count().filter(columns.leads),
        func.count().filter(columns.leads, columns.band == "High"),
        func.count(),
    )
    with session.transaction(session.actor.student_permission) as connection:
        rows = connection.execute(
            query.where(build_visible_rows_condition(session, connection, list_id)).group_by(columns.programme)
        ).all()
    programmes = sorted(programme for programme, *_ in rows if programme)
    return VisibleCounts(
        sum(row[1] for row in rows), sum(row[2] for row in rows), programmes, sum(row[3] for row in rows)
    )


def count_students(session: WorkspaceSession, list_id: int, student_filter: StudentFilter) -> int:
    with session.transaction(session.actor.student_permission) as connection:
        query = (
            select(func.count())
            .select_from(list_rows)
            .where(student_filter.build_condition(session, connection, list_id))
        )
        return connection.execute(query).scalar_one()


def find_students(
    session: WorkspaceSession, list_id: int, student_filter: StudentFilter, offset: int = 0, limit: int | None = None
) -> list[ScoredStudent]:
    """Return the visible rows that match `student_filter`, highest risk first."""
    # Adding 0 disables the rank index, which would scan the whole list to find one caseload.
    is_whole_list = (
        session.actor.has_permission(Permission.VIEW_STUDENTS) and student_filter.caseload_filter == ALL_CASELOADS
    )
    query = select(*STUDENT_COLUMNS).order_by(list_rows.c.rank if is_whole_list else list_rows.c.rank + 0)
    with session.transaction(session.actor.student_permission) as connection:
        query = query.where(student_filter.build_condition(session, connection, list_id)).offset(offset).limit(limit)
        students = parse_student_rows(session, list_id, connection.execute(query).all())
    write_audit_event_once(session, "viewed", f"The students on list {list_id}")
    return students


def parse_student_rows(session: WorkspaceSession, list_id: int, rows: Sequence[Row]) -> list[ScoredStudent]:
    """Return the students in `rows` of STUDENT_COLUMNS, without any stored reason that is a protected feature."""
    session.actor.require_permission(session.actor.student_permission)
    if not rows:
        return []
    compute = partial(_select_protected_prefixes, list_id)
    prefixes = get_or_compute(session, session.actor.student_permission, [list_id], _select_protected_prefixes, compute)
    return [
        replace(
            ScoredStudent(*row),
            themes=tuple(row.themes.split()),
            reasons=[reason for reason in row.reasons if not reason.startswith(prefixes)],
        )
        for row in rows
    ]


def _select_protected_prefixes(list_id: int, connection: Connection) -> tuple[str, ...]:
    """A list that an earlier release scored can have reasons that its model's card does not allow."""
    query = (
        select(models.c.card, risk_lists.c.display_names)
        .join_from(risk_lists, models)
        .where(risk_lists.c.id == list_id)
    )
    document, display_names = connection.execute(query).one()
    card = ModelCard.model_validate(document)
    layout = apply_display_names(card.layout, display_names) if display_names else card.layout
    return tuple(f"{layout.get_column(column.name).title}: " for column in card.feature_columns if column.sensitive)
