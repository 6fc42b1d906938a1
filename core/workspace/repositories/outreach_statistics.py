"""Aggregate counts of how many High students have been reached, and how soon."""

from dataclasses import dataclass
from datetime import timedelta
from statistics import median_low

from sqlalchemy import func, select

from ...findings import MIN_GROUP_SIZE
from ..database.connection import WorkspaceSession
from ..database.query_cache import get_or_compute
from ..database.schema import entries, list_rows, publications, students
from ..permissions import Permission
from .contact_log import IS_ACTIVE_ENTRY, IS_CONTACT, IS_SUCCESSFUL_CONTACT
from .publications import list_active_publications, list_current_publications
from .storage.history import build_history_subquery

# Contacts from an earlier half-year do not describe the outreach to the current High students.
HISTORY_WINDOW = timedelta(days=182)


@dataclass(frozen=True)
class OutreachStatistics:
    """Counts of the current High students, since each was first listed High.

    `attempted_count` includes those reached.
    """

    high_count: int
    attempted_count: int
    reached_count: int
    reached_within_week_count: int
    median_days: int | None
    disagreement_count: int


def compute_outreach_statistics(session: WorkspaceSession, list_name: str | None = None) -> OutreachStatistics | None:
    """Return the counts for the current list of `list_name` or, by default, for those who are High on any current list.

    Returns None if there is none, or if so few students are High that counts would reveal their entries.
    """
    row, entry = list_rows.c, entries.c
    is_high = (row.band == "High") & row.leads
    with session.transaction(Permission.VIEW_AGGREGATES) as connection:
        current = [item for item in list_current_publications(session) if list_name in (None, item.list_name)]
        if not current:
            return None
        recent = [
            publication
            for latest in current
            for publication in list_active_publications(session, latest.list_name)
            if publication.as_of >= latest.as_of - HISTORY_WINDOW
        ]
        current_high_keys = select(row.student_key).where(row.list_id.in_([item.list_id for item in current]), is_high)
        history = build_history_subquery(
            [publication.list_id for publication in recent],
            lambda table: (table.c.band == "High") & table.c.student_key.in_(current_high_keys.correlate(None)),
        )
        first_high_query = select(history.c.student_key, func.min(publications.c.as_of).label("day"))
        first_high_query = first_high_query.join(publications, publications.c.list_id == history.c.list_id)
        first_high_query = first_high_query.where(publications.c.id.in_([publication.id for publication in recent]))
        first_high_query = first_high_query.group_by(history.c.student_key)
        first_high = first_high_query.subquery()
        query = select(
            func.min(first_high.c.day),
            func.min(entry.day).filter(IS_SUCCESSFUL_CONTACT),
            func.count().filter(IS_CONTACT),
            func.count().filter(entry.kind == "disagreement", entry.band != "High"),
        )
        query = query.select_from(first_high).outerjoin(students, students.c.student_key == first_high.c.student_key)
        query = query.outerjoin(
            entries, (entry.alias == students.c.alias) & (entry.day >= first_high.c.day) & IS_ACTIVE_ENTRY
        )
        query = query.group_by(first_high.c.student_key)
        # Entries are append-only, so the last token identifies the state of the log.
        cache_key = (
            "outreach",
            tuple(publication.id for publication in recent),
            connection.scalar(select(entry.token).order_by(entry.id.desc()).limit(1)),
        )
        list_ids = [publication.list_id for publication in recent]
        high_rows = get_or_compute(
            session, Permission.VIEW_AGGREGATES, list_ids, cache_key, lambda _: connection.execute(query).all()
        )
    if 0 < len(high_rows) < MIN_GROUP_SIZE and session.actor.is_limited_to_caseload(Permission.ADVISE):
        return None
    delays = [(reached_on - listed_on).days for listed_on, reached_on, *_ in high_rows if reached_on]
    return OutreachStatistics(
        high_count=len(high_rows),
        attempted_count=sum(high_row[2] > 0 for high_row in high_rows),
        reached_count=len(delays),
        reached_within_week_count=sum(delay <= 7 for delay in delays),
        median_days=median_low(delays) if delays else None,
        disagreement_count=sum(high_row[3] > 0 for high_row in high_rows),
    )
