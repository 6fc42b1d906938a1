"""Publications of risk lists to advisors. Publishing inserts one row, so it is atomic."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import partial
from itertools import takewhile

import pandas as pd
from sqlalchemy import ColumnElement, Connection, func, insert, select, true, update

from ...errors import InputError
from ...findings import Finding, Severity, redact_findings
from ...outreach.list_names import DEFAULT_LIST_NAME
from ...scoring.bands import BANDS, Band
from ..database.connection import WorkspaceSession
from ..database.query_cache import get_or_compute
from ..database.schema import assignments, get_utc_now, list_rows, publications, risk_lists
from ..permissions import Permission
from .audit_log import write_audit_event
from .risk_lists.reader import StoredList, get_list
from .row_access import (
    ALL_CASELOADS,
    IS_ACTIVE_PUBLICATION,
    IS_CURRENT_PUBLICATION,
    IS_OPEN_PUBLICATION,
    CaseloadFilter,
    build_visible_rows_condition,
)
from .simulated_data import delete_simulated_accounts
from .storage.list_archives import restore_latest_lists
from .students.keys import normalize_name

# Besides blocking findings, these change how a list should be read.
_NOTICE_CODES = ("input-drift", "students-held-back", "training-students")


@dataclass(frozen=True)
class Publication:
    """`band_counts` counts students at the time of publication. `has_list` is False once the list is deleted."""

    id: int
    created_at: datetime
    created_by: str
    list_id: int
    as_of: date
    checkpoint: str | None
    simulated: bool
    band_counts: dict[Band, int]
    withdrawn_at: datetime | None
    withdrawn_by: str | None
    fingerprint: str
    has_list: bool
    list_name: str
    ended_at: datetime | None
    ended_by: str | None
    is_current: bool

    @property
    def student_count(self) -> int:
        return sum(self.band_counts.values())


def list_publications(session: WorkspaceSession) -> list[Publication]:
    """Return every publication, including withdrawn ones, newest first."""
    return _select_publications(session, true())


def _select_publications(session: WorkspaceSession, condition: ColumnElement[bool]) -> list[Publication]:
    has_list = publications.c.list_id.in_(select(risk_lists.c.id)).label("has_list")
    columns = (
        column.label("band_counts") if column.name == "in_band" else column
        for column in publications.c
        if column.name != "accepted_findings"
    )
    with session.transaction(session.actor.list_permission) as connection:
        query = select(*columns, has_list, IS_CURRENT_PUBLICATION.label("is_current")).where(condition)
        return [Publication(**row._asdict()) for row in connection.execute(query.order_by(publications.c.id.desc()))]


def list_active_publications(session: WorkspaceSession, list_name: str = DEFAULT_LIST_NAME) -> list[Publication]:
    """Return the publications of `list_name` that are not withdrawn, newest first.

    Simulated and real ones never share a history.
    """
    history = _select_publications(session, IS_ACTIVE_PUBLICATION & (publications.c.list_name == list_name))
    return [publication for publication in history if publication.simulated == history[0].simulated]


def list_current_publications(session: WorkspaceSession) -> list[Publication]:
    """Return the current publication of each list name, the largest list first."""
    current = _select_publications(session, IS_CURRENT_PUBLICATION)
    return sorted(current, key=lambda publication: (-publication.student_count, publication.list_name))


def list_visible_publications(session: WorkspaceSession) -> list[Publication]:
    """Return the current publications that have a student whom the actor may see, or all if none has."""
    with session.transaction(session.actor.student_permission) as connection:
        current = list_current_publications(session)
        if len(current) == 1 or session.actor.has_permission(Permission.VIEW_STUDENTS):
            return current

        def has_visible_rows(publication: Publication) -> bool:
            condition = build_visible_rows_condition(session, connection, publication.list_id)
            return bool(connection.scalar(select(func.count()).select_from(list_rows).where(condition)))

        return list(filter(has_visible_rows, current)) or current


def get_current_publication(session: WorkspaceSession, list_name: str = DEFAULT_LIST_NAME) -> Publication | None:
    """Return the current publication of `list_name`, or None if it has none or has ended."""
    condition = IS_CURRENT_PUBLICATION & (publications.c.list_name == list_name)
    return next(iter(_select_publications(session, condition)), None)


def get_fingerprint(session: WorkspaceSession, list_id: int) -> str:
    """Return the hash of a list's students, values and risks."""
    with session.transaction(Permission.VIEW_AGGREGATES) as connection:
        return connection.execute(select(risk_lists.c.fingerprint).where(risk_lists.c.id == list_id)).scalar_one()


def add_publication(
    session: WorkspaceSession,
    stored_list: StoredList,
    as_of: date,
    checkpoint: str | None,
    accepted_findings: Sequence[Finding] = (),
    list_name: str = DEFAULT_LIST_NAME,
) -> Publication:
    """Insert and return the publication, and audit it and each of `accepted_findings`.

    A real list deletes the simulated accounts, whose advisor names, courses and offices could match its own.
    """
    redacted_findings = redact_findings(accepted_findings)
    columns = list_rows.c
    with session.transaction(Permission.EDIT_DATA) as connection:
        count_query = (
            select(columns.band, func.count())
            .where(columns.list_id == stored_list.id, columns.leads)
            .group_by(columns.band)
        )
        band_counts = dict.fromkeys(BANDS, 0) | dict(connection.execute(count_query).all())
        values = {
            "list_id": stored_list.id,
            "list_name": list_name,
            "as_of": as_of,
            "checkpoint": checkpoint,
            "simulated": stored_list.simulated,
            "accepted_findings": [finding.to_json() for finding in redacted_findings],
        }
        values["fingerprint"] = get_fingerprint(session, stored_list.id)
        if not stored_list.simulated:
            delete_simulated_accounts(connection)
        connection.execute(insert(publications).values(created_by=session.actor.name, in_band=band_counts, **values))
        for finding in redacted_findings:
            detail = f"Finding {finding.code} on list {stored_list.id}: {finding.render(hints=False)}"
            write_audit_event(session, "accepted", detail)
        write_audit_event(
            session,
            "published",
            f"List {stored_list.id}, of cohort {stored_list.cohort_id} by model {stored_list.model_id}",
        )
        return list_publications(session)[0]


def list_notices(session: WorkspaceSession, list_id: int) -> list[Finding]:
    """Return the redacted findings that every reader of a list is shown, blocking ones first. Raises as `get_list`.

    The blocking findings of a published list are those that were accepted.
    """
    accepted_query = select(publications.c.accepted_findings).where(
        publications.c.list_id == list_id, IS_ACTIVE_PUBLICATION
    )
    with session.transaction(session.actor.list_permission) as connection:
        is_published = get_list(session, list_id).is_published
        stored_findings = connection.execute(select(risk_lists.c.warnings).where(risk_lists.c.id == list_id))
        findings = redact_findings(map(Finding.from_json, stored_findings.scalar_one()))
        if is_published:
            blocking = [*map(Finding.from_json, connection.scalar(accepted_query) or ())]
        else:
            blocking = [finding for finding in findings if finding.severity is Severity.BLOCKING]
    return blocking + [finding for finding in findings if finding.code in _NOTICE_CODES and finding not in blocking]


def list_stale_predecessors(session: WorkspaceSession, publication_id: int) -> list[Publication]:
    """Return the publications of stale lists that would become current, in turn, if this one were withdrawn."""
    history = _select_publications(session, IS_OPEN_PUBLICATION & _build_same_name_condition(publication_id))
    if not history or history[0].id != publication_id:
        return []
    return list(takewhile(lambda publication: get_list(session, publication.list_id).is_stale, history[1:]))


def _build_same_name_condition(publication_id: int) -> ColumnElement[bool]:
    list_name = select(publications.c.list_name).where(publications.c.id == publication_id)
    return publications.c.list_name == list_name.correlate(None).scalar_subquery()


def end_publication(session: WorkspaceSession, publication_id: int) -> None:
    """End a list: its name has no current publication until the next one, and its history is kept.

    Raises InputError unless `publication_id` is current.
    """
    with session.transaction(Permission.EDIT_DATA) as connection:
        matches = _select_publications(session, IS_CURRENT_PUBLICATION & (publications.c.id == publication_id))
        if not matches:
            raise InputError("That list is not current: it has been replaced, withdrawn or ended.")
        statement = update(publications).where(IS_OPEN_PUBLICATION, _build_same_name_condition(publication_id))
        connection.execute(statement.values(ended_at=get_utc_now(), ended_by=session.actor.name))
        write_audit_event(session, "ended", f"List {matches[0].list_id}")


def withdraw_publication(session: WorkspaceSession, publication_id: int) -> None:
    """Withdraw a publication, which makes the previous one of its name current. Contact log entries are kept.

    A stale list never becomes current again, so it is withdrawn too. Raises InputError if already withdrawn.
    """
    with session.transaction(Permission.EDIT_DATA) as connection:
        stale_ids = [publication.id for publication in list_stale_predecessors(session, publication_id)]
        statement = update(publications).where(
            publications.c.id.in_([publication_id, *stale_ids]), IS_ACTIVE_PUBLICATION
        )
        statement = statement.values(withdrawn_at=get_utc_now(), withdrawn_by=session.actor.name)
        list_ids = connection.scalars(statement.returning(publications.c.list_id)).all()
        if not list_ids:
            raise InputError("That list has already been withdrawn.")
        name_query = select(publications.c.list_name).where(publications.c.id == publication_id)
        restore_latest_lists(connection, connection.execute(name_query).scalar_one())
        for list_id in sorted(list_ids):
            write_audit_event(session, "withdrew", f"List {list_id}")


def withdraw_before_deletion(
    session: WorkspaceSession, list_condition: ColumnElement[bool], *, include_real: bool = False
) -> None:
    """Withdraw the lists that match `list_condition`: only simulated ones, unless `include_real`.

    A trigger refuses to delete a list that is still published.
    """
    query = select(publications.c.id).where(IS_ACTIVE_PUBLICATION, true() if include_real else publications.c.simulated)
    query = query.where(publications.c.list_id.in_(select(risk_lists.c.id).where(list_condition)))
    with session.transaction(Permission.EDIT_DATA) as connection:
        # Oldest first, because withdrawing the current one can also withdraw earlier ones.
        for publication_id in connection.scalars(query.order_by(publications.c.id)).all():
            withdraw_publication(session, publication_id)


def read_primary_rows(
    session: WorkspaceSession,
    list_id: int,
    caseload_filter: CaseloadFilter = ALL_CASELOADS,
    list_name: str | None = None,
) -> pd.DataFrame:
    """Return each student's `student_key`, `risk`, `band`, `advisor` and `advisor_key`, from their primary row.

    `caseload_filter` applies as if the list were published under `list_name`.
    """
    query = select(*list_rows.c["student_key", "risk", "band", "advisor", "advisor_key"]).where(list_rows.c.leads)
    with session.transaction(Permission.VIEW_STUDENTS) as connection:
        condition = build_visible_rows_condition(session, connection, list_id, caseload_filter, list_name=list_name)
        read_frame = partial(pd.read_sql, query.where(condition))
        if caseload_filter != ALL_CASELOADS:
            return read_frame(connection)
        return get_or_compute(session, Permission.VIEW_STUDENTS, [list_id], "people", read_frame)


@dataclass(frozen=True)
class CaseloadNames:
    """`unmatched` are the values of the advisor column that no account has."""

    advisors: list[str]
    unmatched: list[str]
    programmes: list[str]


def get_caseload_names(session: WorkspaceSession, *list_ids: int) -> CaseloadNames:
    """Return the distinct advisors and programmes on the lists `list_ids`."""
    columns = list_rows.c

    def select_names(connection: Connection) -> list[list[tuple[str, str]]]:
        # One scan in storage order; grouping by each key would take two passes of random access.
        query = select(*columns["advisor", "programme"]).where(columns.list_id.in_(list_ids)).distinct()
        pairs = connection.execute(query).all()
        names = (sorted({pair[side] for pair in pairs}, reverse=True) for side in (0, 1))
        return [
            list({normalize_name(name): name for name in column_names if normalize_name(name)}.items())
            for column_names in names
        ]

    with session.transaction(Permission.VIEW_STUDENTS) as connection:
        advisors, programmes = get_or_compute(
            session, Permission.VIEW_STUDENTS, list_ids, "caseload names", select_names
        )
        assigned_keys = set(connection.scalars(select(assignments.c.key).where(assignments.c.kind == "advisor")))
    unmatched = [pair for pair in advisors if pair[0] not in assigned_keys]
    return CaseloadNames(*([name for _, name in sorted(pairs)] for pairs in (advisors, unmatched, programmes)))
