"""One student: their row on a list, their history, and the model that scored them."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

from sqlalchemy import Connection, select

from ....dataset.layout.display_names import apply_display_names
from ....model_file.model_card import Model, ModelCard
from ....scoring.bands import Band
from ....scoring.courses.recommendations import CourseAdvice
from ....scoring.records.student_record import StudentRecord
from ....scoring.scored_student import ScoredStudent
from ...database.connection import WorkspaceSession
from ...database.query_cache import get_or_compute
from ...database.schema import list_details, list_rows, publications, risk_history, risk_lists
from ...permissions import Permission, PermissionDeniedError
from ..audit_log import write_audit_event_once
from ..models import is_withdrawn, select_card, select_model
from ..row_access import IS_ACTIVE_PUBLICATION, STUDENT_DENIED_MESSAGE, select_latest_rows, select_list_name
from ..storage.history import build_history_subquery
from .reader import STUDENT_COLUMNS, StoredList, get_list, parse_student_rows
from .record_storage import select_record


@dataclass(frozen=True)
class ScoreDetail:
    """A student on one list.

    `contributions` and `display_values` are by feature; `raw_values` follows the card's value names.
    `checkpoint` is the student's own, and is empty on a list that 0.2.0 scored.
    """

    stored_list: StoredList
    student: ScoredStudent
    contributions: list[float]
    display_values: list[str]
    raw_values: list[float | str | None]
    probabilities: list[float]
    courses: CourseAdvice | None
    checkpoint: str


@dataclass(frozen=True)
class RiskHistoryPoint:
    as_of: date
    risk: float
    band: Band
    list_id: int
    row: int


@dataclass(frozen=True)
class ListStanding:
    """A student's last published row under one list name. Unless `is_current`, they left that list or it ended."""

    list_name: str
    is_current: bool
    point: RiskHistoryPoint


@dataclass(frozen=True)
class StudentView:
    """`history` is within the list name of `detail`, oldest first. `standings` has each name that the actor may see.

    Both are empty unless the list of `detail` is published.
    """

    detail: ScoreDetail
    history: list[RiskHistoryPoint]
    previous: ScoreDetail | None
    other_rows: list[ScoredStudent]
    standings: list[ListStanding]
    record: StudentRecord


def load_student_view(session: WorkspaceSession, list_id: int, row: int) -> StudentView:
    """Return the student on `row`, and audit the view. For a published list, it is their last row under its name.

    Raises PermissionDeniedError if the row does not exist or the actor may not see it.
    """
    columns = list_rows.c
    with session.transaction(session.actor.student_permission) as connection:
        key = connection.scalar(select(columns.student_key).where(columns.list_id == list_id, columns.row == row))
        key = key or _select_archived_key(connection, list_id, row)
        is_preview = (
            key
            and session.actor.has_permission(Permission.VIEW_STUDENTS)
            and not get_list(session, list_id).is_published
        )
        history, standings = [], []
        if not is_preview:
            standings = _select_standings(session, connection, key) if key else []
            visible_names = [standing.list_name for standing in standings]
            # A link to a withdrawn list leads to the student's most urgent standing.
            list_name = select_list_name(connection, list_id) or next(iter(visible_names), None)
            if list_name not in visible_names:
                raise PermissionDeniedError(STUDENT_DENIED_MESSAGE)
            history = _select_history(connection, key, list_name)
            list_id, row = history[-1].list_id, history[-1].row
        other_rows_query = select(*STUDENT_COLUMNS).where(
            columns.student_key == key, columns.list_id == list_id, columns.row != row
        )
        view = StudentView(
            _load_score_detail(session, list_id, row),
            history,
            _load_score_detail(session, history[-2].list_id, history[-2].row) if len(history) > 1 else None,
            sorted(
                parse_student_rows(session, list_id, connection.execute(other_rows_query).all()),
                key=lambda student: student.rank,
            ),
            standings,
            select_record(connection, list_id, row),
        )
    write_audit_event_once(session, "viewed", "One student", key)
    return view


def _select_archived_key(connection: Connection, list_id: int, row: int) -> str | None:
    """A link to a published list still leads to its student once the list is archived."""
    if select_list_name(connection, list_id) is None:
        return None
    columns = risk_history.c
    return connection.scalar(select(columns.student_key).where(columns.list_id == list_id, columns.row == row))


def _select_history(connection: Connection, student_key: str | None, list_name: str | None) -> list[RiskHistoryPoint]:
    query = select(*publications.c["list_id", "as_of"]).where(publications.c.list_name == list_name)
    published = connection.execute(query.where(IS_ACTIVE_PUBLICATION).order_by(publications.c.id)).all()
    rows = build_history_subquery(
        [item.list_id for item in published], lambda table: table.c.student_key == student_key
    )
    points = {row.list_id: row for row in connection.execute(select(*rows.c["risk", "band", "list_id", "row"]))}
    return [RiskHistoryPoint(as_of, *points[list_id]) for list_id, as_of in published if list_id in points]


def _select_standings(session: WorkspaceSession, connection: Connection, student_key: str) -> list[ListStanding]:
    return [
        ListStanding(
            row.list_name, row.is_current, RiskHistoryPoint(row.as_of, row.risk, row.band, row.list_id, row.row)
        )
        for row in select_latest_rows(session, connection, student_key, Permission.VIEW_STUDENTS)
    ]


def _load_score_detail(session: WorkspaceSession, list_id: int, row: int) -> ScoreDetail:
    with session.transaction(session.actor.student_permission) as connection:
        student, details = (
            connection.execute(select(*columns).where(table.c.list_id == list_id, table.c.row == row)).one()
            for table, columns in (
                (list_rows, STUDENT_COLUMNS),
                (list_details, list_details.c["points", "shown", "typed", "probabilities", "courses"]),
            )
        )
        checkpoint_query = select(list_rows.c.checkpoint).where(list_rows.c.list_id == list_id, list_rows.c.row == row)
        courses = CourseAdvice.from_list(details.courses) if details.courses else None
        return ScoreDetail(
            get_list(session, list_id),
            parse_student_rows(session, list_id, [student])[0],
            details.points,
            details.shown,
            details.typed,
            details.probabilities,
            courses,
            connection.execute(checkpoint_query).scalar_one(),
        )


def get_list_model_card(session: WorkspaceSession, list_id: int) -> ModelCard:
    """Return the model's card with the list's labels and code names. Its evaluation and capacity may be out of date."""
    card = _load_for_list(session, list_id, select_card)

    def apply_list_names(connection: Connection) -> ModelCard:
        display_names = connection.scalar(select(risk_lists.c.display_names).where(risk_lists.c.id == list_id))
        return card.copy_with(layout=apply_display_names(card.layout, display_names)) if display_names else card

    return get_or_compute(session, session.actor.list_permission, [list_id], get_list_model_card, apply_list_names)


def get_list_model(session: WorkspaceSession, list_id: int) -> Model:
    """Return the list's model. Requires VIEW_STUDENTS or ADVISE: some learners keep their training rows."""
    session.actor.require_permission(session.actor.student_permission)
    return _load_for_list(session, list_id, select_model)


def is_list_model_withdrawn(session: WorkspaceSession, list_id: int) -> bool:
    return _load_for_list(session, list_id, is_withdrawn)


def _load_for_list[Result](
    session: WorkspaceSession, list_id: int, load: Callable[[Connection, int], Result]
) -> Result:
    """An actor who may read the list may use its model, so an advisor gets only the models of published lists."""
    model_id = get_list(session, list_id).model_id
    return get_or_compute(
        session, session.actor.list_permission, [list_id], load, lambda connection: load(connection, model_id)
    )
