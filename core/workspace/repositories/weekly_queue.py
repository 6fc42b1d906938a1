"""Builds a caseload's weekly queue from the current lists and the contact log."""

import heapq
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from itertools import filterfalse, islice

from sqlalchemy import ColumnElement, Connection, select, true, union_all

from ...outreach.alerts import Alert
from ...outreach.contact_log import EntryHistory
from ...outreach.playbook import Intervention, Playbook
from ...outreach.weekly_queue import (
    OpenAlerts,
    QueueCandidate,
    QueueItem,
    RiskScore,
    build_queue,
    get_queue_reason,
    get_urgency_key,
)
from ...scoring.scored_student import ScoredStudent
from ..database.connection import WorkspaceSession
from ..database.query_cache import get_or_compute
from ..database.schema import alerts, assignments, list_rows, students
from ..permissions import Permission
from .accounts import get_weekly_capacity
from .alerts.reader import IS_FROM_INSTRUCTOR, build_open_condition, select_alerts, select_open_alerts
from .audit_log import write_audit_event_once
from .contact_log import select_active_entries
from .publications import Publication, list_active_publications, list_current_publications
from .risk_lists.reader import STUDENT_COLUMNS, parse_student_rows
from .row_access import (
    ALL_CASELOADS,
    CaseloadFilter,
    build_actor_condition,
    build_visible_rows_condition,
    select_current_list_ids,
)


@dataclass(frozen=True)
class QueueRow:
    """`publication` is the list on which the student is most urgent. `alerts` are the open ones, oldest first."""

    student: ScoredStudent
    item: QueueItem
    reason: str
    publication: Publication
    alerts: list[Alert]

    def select_intervention(self, playbook: Playbook) -> Intervention:
        """Return the next action: for the newest alert, at the Medium level or above, or else for the top reason."""
        band = self.item.band
        if self.alerts and not self.item.score.is_dismissed:
            return playbook.get_interventions("Medium" if band == "Low" else band, [self.alerts[-1].theme])[0]
        return playbook.get_interventions(band, self.student.themes)[0]


@dataclass(frozen=True)
class WeeklyQueue:
    """`contacted_count` students were contacted since Monday, `waiting_count` would come next, and `deferred_count` are
    temporarily out of the queue. `publications` are the current ones with a student in the caseload, or else all.
    """

    publications: list[Publication]
    caseload_size: int
    capacity: int
    rows: list[QueueRow]
    contacted_count: int
    waiting_count: int
    deferred_count: int

    def compute_extra_capacity(self, added_count: int) -> int:
        """Return the `extra_capacity` that adds `added_count` rows, also when the week is already over capacity."""
        return self.contacted_count + len(self.rows) + added_count - self.capacity


@dataclass(frozen=True)
class _Caseload:
    """`scores` has each student's most urgent score, by key.

    `flagged_keys` is the ordered set of High and Medium students, most urgent first.
    """

    scores: dict[str, RiskScore]
    flagged_keys: dict[str, None]
    list_names: set[str]


def _select_caseload(conditions: Mapping[str, ColumnElement[bool]], connection: Connection) -> _Caseload:
    scores: dict[str, RiskScore] = {}
    list_names = set()
    for list_name, condition in conditions.items():
        query = select(*list_rows.c["student_key", "risk", "band", "lead_theme"]).where(condition)
        rows = connection.execute(query).all()
        if rows:
            list_names.add(list_name)
        for key, risk, band, theme in rows:
            if key not in scores or get_urgency_key(risk, band) < get_urgency_key(scores[key].risk, scores[key].band):
                scores[key] = RiskScore(risk, band, list_name, theme == "dismissal")
    flagged = sorted(
        (get_urgency_key(risk, band, is_dismissed), key)
        for key, (risk, band, _, is_dismissed) in scores.items()
        if band != "Low"
    )
    return _Caseload(scores, dict.fromkeys(key for _, key in flagged), list_names)


def build_weekly_queue(
    session: WorkspaceSession,
    playbook: Playbook,
    today: date,
    caseload_filter: CaseloadFilter = ALL_CASELOADS,
    extra_capacity: int = 0,
) -> WeeklyQueue | None:
    """Return one queue for all current lists, or None if there is none. An advisor gets only their own caseload."""
    with session.transaction(Permission.ADVISE) as connection:
        publications = list_current_publications(session)
        if not publications:
            return None
        caseload, is_in_caseload = _load_caseload(session, connection, publications, caseload_filter)
        entries_by_key: dict[str, list[EntryHistory]] = {}
        for history in select_active_entries(connection, is_in_caseload):
            entries_by_key.setdefault(history.student_key, []).append(history)
        is_limited = session.actor.is_limited_to_caseload(Permission.ADVISE)
        account_id = session.actor.account_id if is_limited else caseload_filter.account_id
        capacity = get_weekly_capacity(session, account_id) or playbook.queue_settings.capacity
        scores, open_alerts = caseload.scores, select_open_alerts(connection, is_in_caseload)
        keys, skipped_count = _select_candidate_keys(caseload, entries_by_key, open_alerts, capacity + extra_capacity)
        candidates = [
            QueueCandidate(key, scores[key], entries_by_key.get(key, ()), open_alerts.get(key)) for key in keys
        ]
        plan = build_queue(candidates, playbook.queue_settings, capacity, today, extra_capacity)
        publications = [item for item in publications if item.list_name in caseload.list_names] or publications
        rows_by_key: dict[str, QueueRow] = {}
        for publication in publications:
            if items := [item for item in plan.items if item.score.list_name == publication.list_name]:
                rows_by_key |= _select_queue_rows(session, connection, publication, items, playbook)
    for publication in publications:
        write_audit_event_once(session, "viewed", f"This week, on list {publication.list_id}")
    return WeeklyQueue(
        publications,
        len(scores),
        capacity,
        [rows_by_key[item.student_key] for item in plan.items],
        plan.contacted_count,
        plan.waiting_count + skipped_count,
        plan.deferred_count,
    )


def _select_candidate_keys(
    caseload: _Caseload, logged_keys: Collection[str], open_alerts: Mapping[str, OpenAlerts], limit: int
) -> tuple[set[str], int]:
    """Return the students who can enter the queue, and the number of others who are waiting.

    Of the students without entries, only the `limit` most urgent ones with an alert and by risk can enter it.
    """
    scores, flagged_keys = caseload.scores, caseload.flagged_keys.keys()
    alert_keys = [key for key in open_alerts if key in scores]
    keys = {key for key in logged_keys if key in scores}
    keys.update(key for key in alert_keys if open_alerts[key].has_instructor_alert)

    def get_sort_key(key: str) -> tuple[tuple[int, bool, float], str]:
        risk, band, _, is_dismissed = scores[key]
        return get_urgency_key(risk, band, is_dismissed), key

    keys.update(heapq.nsmallest(limit, filterfalse(keys.__contains__, alert_keys), get_sort_key))
    keys.update(list(islice(filterfalse(keys.__contains__, flagged_keys), limit)))
    skipped_low_count = sum(key not in keys and key not in flagged_keys for key in alert_keys)
    return keys, len(flagged_keys) - len(flagged_keys & keys) + skipped_low_count


def _load_caseload(
    session: WorkspaceSession,
    connection: Connection,
    publications: Sequence[Publication],
    caseload_filter: CaseloadFilter,
) -> tuple[_Caseload, ColumnElement[bool]]:
    """Return the caseload, and a condition on `students` that includes its students and only visible ones."""
    conditions = {
        publication.list_name: list_rows.c.leads
        & build_visible_rows_condition(
            session, connection, publication.list_id, caseload_filter, permission=Permission.ADVISE
        )
        for publication in publications
    }
    select_caseload, key = partial(_select_caseload, conditions), students.c.student_key
    if session.actor.is_limited_to_caseload(Permission.ADVISE):
        return select_caseload(connection), build_actor_condition(session, connection, key)
    if caseload_filter != ALL_CASELOADS:
        listed_keys = union_all(*map(select(list_rows.c.student_key).where, conditions.values()))
        return select_caseload(connection), key.in_(listed_keys)
    list_ids = [publication.list_id for publication in publications]
    return get_or_compute(session, Permission.VIEW_STUDENTS, list_ids, ("week", *conditions), select_caseload), true()


def _select_queue_rows(
    session: WorkspaceSession,
    connection: Connection,
    publication: Publication,
    items: Sequence[QueueItem],
    playbook: Playbook,
) -> dict[str, QueueRow]:
    """Return the rows of `items` by student key. A change is measured from the previous list of the same name."""
    columns, list_id = list_rows.c, publication.list_id
    is_queued = columns.student_key.in_([item.student_key for item in items]) & columns.leads
    rows = connection.execute(select(*STUDENT_COLUMNS).where(is_queued, columns.list_id == list_id))
    students_by_key = {student.student_key: student for student in parse_student_rows(session, list_id, rows.all())}
    previous_scores: dict[str, RiskScore] | None = None
    for previous in list_active_publications(session, publication.list_name)[1:2]:
        query = select(*columns["student_key", "risk", "band"]).where(is_queued, columns.list_id == previous.list_id)
        previous_scores = {
            key: RiskScore(risk, band, publication.list_name) for key, risk, band in connection.execute(query)
        }
    open_alerts: list[Alert] = []
    if alert_keys := [item.student_key for item in items if item.alerts]:
        is_alerted = students.c.student_key.in_(alert_keys)
        open_alerts = select_alerts(connection, is_alerted & build_open_condition(connection))
    return {
        item.student_key: QueueRow(
            students_by_key[item.student_key],
            item,
            get_queue_reason(item, previous_scores, playbook.queue_settings),
            publication,
            [alert for alert in open_alerts if alert.student_key == item.student_key],
        )
        for item in items
    }


def count_unassigned_high(session: WorkspaceSession, *list_ids: int) -> int:
    """Return the number of students who are High on one of `list_ids` and in nobody's caseload on that list."""

    def count_students(connection: Connection) -> int:
        query = select(list_rows.c.student_key).where(list_rows.c.leads, list_rows.c.band == "High")
        keys: set[str] = set()
        for list_id in list_ids:
            is_unassigned = build_visible_rows_condition(session, connection, list_id, CaseloadFilter(unassigned=True))
            keys.update(connection.scalars(query.where(is_unassigned)))
        return len(keys)

    with session.transaction(Permission.VIEW_STUDENTS) as connection:
        cache_key = ("unassigned High", list_ids, frozenset(connection.execute(select(*assignments.c["kind", "key"]))))
        source_ids = [*list_ids, *select_current_list_ids(connection).values()]
        return get_or_compute(session, Permission.VIEW_STUDENTS, source_ids, cache_key, count_students)


def count_unassigned_alerted(session: WorkspaceSession, *list_ids: int) -> int:
    """Return the number of students on `list_ids` who have an instructor's open alert and are in nobody's caseload."""
    with session.transaction(Permission.ADVISE_ALL) as connection:
        alerted_keys = select(students.c.student_key).join(alerts)
        alerted_keys = alerted_keys.where(IS_FROM_INSTRUCTOR, build_open_condition(connection))
        query, keys = select(list_rows.c.student_key).where(list_rows.c.student_key.in_(alerted_keys)), set[str]()
        for list_id in list_ids:
            is_unassigned = build_visible_rows_condition(session, connection, list_id, CaseloadFilter(unassigned=True))
            keys.update(connection.scalars(query.where(is_unassigned)))
        return len(keys)
