"""Counts of referrals, which name no student."""

from dataclasses import dataclass
from datetime import date, datetime, time

from sqlalchemy import Connection, func, select

from ....findings import MIN_GROUP_SIZE
from ....outreach.referrals import ReferralStatus
from ...database.connection import WorkspaceSession
from ...database.schema import referral_replies, referrals, students
from ...permissions import SIMULATED_ADDRESS_SUFFIX, Permission
from .storage import IS_CURRENT_STUDENT, IS_OPEN_REFERRAL


@dataclass(frozen=True)
class ReferralStatistics:
    """The two student counts are of people, and the others of referrals. `answered_count` have a reply of any status.

    `closed_count` are done, declined or closed by the advisor.
    """

    student_count: int
    referral_count: int
    answered_count: int
    done_count: int
    overdue_count: int
    closed_count: int
    closed_student_count: int


def compute_referral_statistics(session: WorkspaceSession, since: date, today: date) -> ReferralStatistics | None:
    """Return the counts of the referrals sent from `since` on and not withdrawn.

    Returns None if so few students were referred that counts would reveal their referrals.
    """
    query = select(
        func.count(referrals.c.alias.distinct()),
        func.count(),
        func.count().filter(referrals.c.id.in_(select(referral_replies.c.referral_id))),
        func.count().filter(referrals.c.status == ReferralStatus.DONE),
        func.count().filter(IS_OPEN_REFERRAL, referrals.c.due_date < today),
        func.count().filter(~IS_OPEN_REFERRAL),
        func.count(referrals.c.alias.distinct()).filter(~IS_OPEN_REFERRAL),
    ).join_from(referrals, students)
    is_counted = (referrals.c.status != ReferralStatus.WITHDRAWN) & (
        referrals.c.sent_at >= datetime.combine(since, time())
    )
    with session.transaction(Permission.VIEW_AGGREGATES) as connection:
        statistics = ReferralStatistics(*connection.execute(query.where(is_counted, IS_CURRENT_STUDENT)).one())
    if 0 < statistics.student_count < MIN_GROUP_SIZE and session.actor.is_limited_to_caseload(Permission.ADVISE):
        return None
    return statistics


@dataclass(frozen=True)
class NewReferrals:
    """An office's referrals that have no reply since they were sent. `last_sent_at_utc` is that of the newest."""

    count: int
    last_sent_at_utc: datetime


def select_new_referrals(connection: Connection) -> dict[str, NewReferrals]:
    """Return the new referrals of each office that has any, by the key that `assignments` has for it."""
    query = select(referrals.c.office_key, func.count(), func.max(referrals.c.sent_at)).join_from(referrals, students)
    # A simulated advisor's referral must not cause e-mail to a real office.
    query = query.where(~referrals.c.created_by.endswith(SIMULATED_ADDRESS_SUFFIX))
    query = query.where(referrals.c.status == ReferralStatus.NEW, IS_CURRENT_STUDENT).group_by(referrals.c.office_key)
    return {row[0]: NewReferrals(row[1], row[2]) for row in connection.execute(query)}
