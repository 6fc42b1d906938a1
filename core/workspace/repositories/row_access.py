"""Row-level access control. Every read of a student by an advisor is filtered by one of these conditions.

A list that names advisors has its own caseloads. One that names none inherits them from the other current lists.
"""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, FromClause, Row, Select, false, func, select, union_all

from ...errors import InputError
from ...ingestion.parsers.normalization import MISSING_VALUE_MARKERS
from ...outreach.list_names import DEFAULT_LIST_NAME
from ...outreach.weekly_queue import get_urgency_key
from ..database.connection import WorkspaceSession
from ..database.schema import assignments, list_rows, publications, risk_lists
from ..permissions import Permission, PermissionDeniedError
from .students.keys import normalize_name

IS_ACTIVE_PUBLICATION = publications.c.withdrawn_at.is_(None)
IS_OPEN_PUBLICATION = IS_ACTIVE_PUBLICATION & publications.c.ended_at.is_(None)
_LATEST_REAL_ID = select(func.coalesce(func.max(publications.c.id), 0)).where(
    IS_ACTIVE_PUBLICATION, ~publications.c.simulated
)
# The latest of each name. A real publication supersedes every simulated one, whatever its name.
IS_CURRENT_PUBLICATION = publications.c.id.in_(
    select(func.max(publications.c.id))
    .where(
        IS_OPEN_PUBLICATION,
        ~publications.c.simulated | (publications.c.id > _LATEST_REAL_ID.correlate(None).scalar_subquery()),
    )
    .group_by(publications.c.list_name)
    .correlate(None)
)
# The same message whether or not the student exists, so that guessing URLs reveals nothing.
STUDENT_DENIED_MESSAGE = "That student is not on a list that you can see."


@dataclass(frozen=True)
class CaseloadFilter:
    """Selects an account's caseload, one value of the advisor column, or unassigned students.

    The default selects all.
    """

    account_id: int | None = None
    advisor: str = ""
    unassigned: bool = False


ALL_CASELOADS = CaseloadFilter()


def select_current_list_ids(connection: Connection) -> dict[str, int]:
    """Return the id of each current list, by list name."""
    return dict(connection.execute(select(*publications.c["list_name", "list_id"]).where(IS_CURRENT_PUBLICATION)).all())


def select_list_name(connection: Connection, list_id: int) -> str | None:
    """Return the name that a list is published under, or None if it is unpublished or withdrawn."""
    return connection.scalar(
        select(publications.c.list_name).where(IS_ACTIVE_PUBLICATION, publications.c.list_id == list_id)
    )


def require_unarchived_list(connection: Connection, list_id: int) -> None:
    """Raise InputError if some of the list's rows are archived, so that a query of `list_rows` would miss them."""
    if connection.scalar(select(risk_lists.c.archived_row_count).where(risk_lists.c.id == list_id)):
        raise InputError(f"List {list_id} has been replaced and archived. Reload the page.")


def _has_advisors(connection: Connection, list_id: int) -> bool:
    key = list_rows.c.advisor_key
    # MAX reads one entry of the index on both databases, whereas PostgreSQL may scan the table for EXISTS.
    query = select(func.max(key)).where(list_rows.c.list_id == list_id, key > "", key.not_in(MISSING_VALUE_MARKERS))
    return connection.scalar(query) is not None


def _select_source_ids(connection: Connection, list_id: int, peer_ids: Collection[int]) -> list[int]:
    """Return the ids of the lists whose rows assign the students of `list_id` to caseloads."""
    other_ids = sorted(set(peer_ids) - {list_id})
    return [list_id, *other_ids] if other_ids and not _has_advisors(connection, list_id) else [list_id]


def _select_assigned_keys(kind: str) -> Select:
    return select(assignments.c.key).where(assignments.c.kind == kind)


def _build_account_condition(
    connection: Connection, rows: FromClause, account_id: int | None, source_ids: list[int]
) -> ColumnElement[bool]:
    """A programme assignment covers only the students whose advisor has no account, on any of `source_ids`."""
    advisors, programmes = (
        connection.scalars(_select_assigned_keys(kind).where(assignments.c.account_id == account_id)).all()
        for kind in ("advisor", "programme")
    )
    # Each alternative names the lists, so that SQLite uses an index for each.
    is_listed = rows.c.list_id.in_(source_ids)
    is_assigned_advisor = is_listed & rows.c.advisor_key.in_(advisors)
    if not programmes:
        return is_assigned_advisor
    is_covered = rows.c.programme_key.in_(programmes) & rows.c.advisor_key.not_in(_select_assigned_keys("advisor"))
    if len(source_ids) > 1:
        others = list_rows.alias()
        assigned_row_count = select(func.count()).where(
            others.c.student_key == rows.c.student_key,
            others.c.list_id.in_(source_ids),
            # The concatenation disables the advisor index, which would be scanned for each student.
            (others.c.advisor_key + "").in_(_select_assigned_keys("advisor")),
        )
        # With EXISTS, PostgreSQL hashes every row of the lists in place of looking up each student.
        is_covered &= assigned_row_count.correlate(rows).scalar_subquery() == 0
    return is_assigned_advisor | (is_listed & is_covered)


def _select_account_keys(connection: Connection, account_id: int | None, source_ids: list[int]) -> Select:
    rows = list_rows.alias()
    return select(rows.c.student_key).where(_build_account_condition(connection, rows, account_id, source_ids))


def _build_caseload_condition(
    connection: Connection, source_ids: list[int], caseload_filter: CaseloadFilter
) -> ColumnElement[bool]:
    """A student with several rows belongs to the advisor of each."""
    key, rows = list_rows.c.student_key, list_rows.alias()
    listed_keys = select(rows.c.student_key).where(rows.c.list_id.in_(source_ids))
    if caseload_filter.unassigned:
        advisors, programmes = map(_select_assigned_keys, ("advisor", "programme"))
        assigned_keys = listed_keys.where(rows.c.advisor_key.in_(advisors) | rows.c.programme_key.in_(programmes))
        # With NOT IN, PostgreSQL rescans the list for each student once it exceeds work_mem.
        return ~assigned_keys.where(rows.c.student_key == key).correlate_except(rows).exists()
    if caseload_filter.advisor:
        return key.in_(listed_keys.where(rows.c.advisor_key == normalize_name(caseload_filter.advisor)))
    return key.in_(_select_account_keys(connection, caseload_filter.account_id, source_ids))


def build_actor_condition(
    session: WorkspaceSession, connection: Connection, key: ColumnElement[str]
) -> ColumnElement[bool]:
    """Return the condition that `key` is in the actor's caseload on any current list."""
    list_ids, account_id = select_current_list_ids(connection).values(), session.actor.account_id
    if not list_ids or account_id is None:
        return false()
    sources = {tuple(sorted(_select_source_ids(connection, list_id, list_ids))) for list_id in list_ids}
    return key.in_(union_all(*(_select_account_keys(connection, account_id, [*ids]) for ids in sorted(sources))))


def build_visible_rows_condition(
    session: WorkspaceSession,
    connection: Connection,
    list_id: int,
    caseload_filter: CaseloadFilter = ALL_CASELOADS,
    *,
    permission: Permission = Permission.VIEW_STUDENTS,
    list_name: str | None = None,
) -> ColumnElement[bool]:
    """Return the condition for a list's rows in the scope of `permission`.

    For an advisor, those are the students of a published list who are in their caseload on the current list of its
    name. `caseload_filter` applies as if the list were the current one of `list_name`, which defaults to its own.
    Raises as `require_unarchived_list`.
    """
    require_unarchived_list(connection, list_id)
    condition = list_rows.c.list_id == list_id
    is_limited = session.actor.is_limited_to_caseload(permission)
    if not is_limited and caseload_filter == ALL_CASELOADS:
        return condition
    current_ids, published_name = select_current_list_ids(connection), select_list_name(connection, list_id)
    if caseload_filter != ALL_CASELOADS:
        peer_ids = current_ids | {list_name or published_name or DEFAULT_LIST_NAME: list_id}
        source_ids = _select_source_ids(connection, list_id, peer_ids.values())
        condition &= _build_caseload_condition(connection, source_ids, caseload_filter)
    if not is_limited:
        return condition
    if published_name is None or published_name not in current_ids or session.actor.account_id is None:
        return false()
    source_ids = _select_source_ids(connection, current_ids[published_name], current_ids.values())
    return condition & _build_caseload_condition(connection, source_ids, CaseloadFilter(session.actor.account_id))


def select_latest_rows(
    session: WorkspaceSession, connection: Connection, student_key: str, permission: Permission = Permission.ADVISE
) -> list[Row]:
    """Return a student's last published row under each list name, if in the scope of `permission`.

    Each has `list_id`, `row`, `risk`, `band`, `publication_id`, `list_name`, `as_of` and `is_current`. Those on current
    lists come first, the most urgent first, and then the others, newest first. Only a current list grants access,
    except that a student who is on none stays in their last advisor's caseload.
    """
    query = select(
        *list_rows.c["list_id", "row", "risk", "band"],
        publications.c.id.label("publication_id"),
        *publications.c["list_name", "as_of"],
        IS_CURRENT_PUBLICATION.label("is_current"),
    ).join_from(list_rows, publications, publications.c.list_id == list_rows.c.list_id)
    query = query.where(IS_ACTIVE_PUBLICATION, list_rows.c.student_key == student_key, list_rows.c.leads)
    rows_by_name = {row.list_name: row for row in connection.execute(query.order_by(publications.c.id))}
    latest_rows = sorted(rows_by_name.values(), key=lambda row: -row.publication_id)
    current_rows = sorted(
        (row for row in latest_rows if row.is_current), key=lambda row: get_urgency_key(row.risk, row.band)
    )
    latest_rows = current_rows + [row for row in latest_rows if not row.is_current]
    if not session.actor.is_limited_to_caseload(permission):
        return latest_rows
    granting_ids = [row.list_id for row in current_rows or latest_rows]
    if not current_rows and len(granting_ids) > 1:
        granting_ids = [list_id for list_id in granting_ids if _has_advisors(connection, list_id)][:1] or granting_ids

    def is_in_caseload(row: Row) -> bool:
        source_ids = _select_source_ids(connection, row.list_id, granting_ids)
        keys = _select_account_keys(connection, session.actor.account_id, source_ids)
        return connection.scalar(keys.where(keys.selected_columns.student_key == student_key)) is not None

    visible_rows = list(filter(is_in_caseload, latest_rows))
    return visible_rows if any(row.list_id in granting_ids for row in visible_rows) else []


def find_latest_published_row(session: WorkspaceSession, connection: Connection, student_key: str) -> Row | None:
    """Return the first of `select_latest_rows`, or None if the actor does not advise the student."""
    return next(iter(select_latest_rows(session, connection, student_key)), None)


def require_published_row(session: WorkspaceSession, connection: Connection, student_key: str) -> Row:
    """Return the first of `select_latest_rows`. Raises PermissionDeniedError if the actor does not advise them."""
    if published_row := find_latest_published_row(session, connection, student_key):
        return published_row
    raise PermissionDeniedError(STUDENT_DENIED_MESSAGE)


def is_advisee(session: WorkspaceSession, student_key: str) -> bool:
    """Return whether the actor may read and write this student's contact log."""
    with session.transaction(session.actor.student_permission) as connection:
        return (
            session.actor.has_permission(Permission.ADVISE)
            and find_latest_published_row(session, connection, student_key) is not None
        )
