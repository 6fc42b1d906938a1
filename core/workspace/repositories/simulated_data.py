"""Completes, backdates and deletes simulated data, in a transaction whose permission has been checked.

Every write here is restricted to simulated rows.
"""

from collections.abc import Mapping
from datetime import date, datetime, time, timedelta

from sqlalchemy import Connection, bindparam, delete, exists, func, select, update

from ...dataset.simulation import STUDENT_ADDRESS_SUFFIX
from ...outreach.referrals import DEFAULT_RESPONSE_TIME, Referral
from ...scoring.courses.recommendations import CourseAdvice
from ..database.schema import (
    accounts,
    alerts,
    campaigns,
    cohort_students,
    cohorts,
    entries,
    file_parts,
    get_utc_now,
    list_archives,
    list_details,
    models,
    publications,
    referral_replies,
    referrals,
    risk_lists,
    student_identifiers,
    students,
)
from ..permissions import SIMULATED_ADDRESS_SUFFIX
from .referrals.storage import select_referrals
from .risk_lists.record_storage import delete_unreferenced_records
from .storage.segments import delete_unreferenced_rows
from .students.keys import get_row_key_prefix
from .students.ownership import EMAIL_KIND

_IS_SIMULATED_STUDENT = students.c.student_key.startswith("simulated:")
_SIMULATED_ALIASES = select(students.c.alias).where(_IS_SIMULATED_STUDENT)
_IS_SIMULATED_ACCOUNT = accounts.c.email.endswith(SIMULATED_ADDRESS_SUFFIX)
# A model that has scored real students is part of their history.
_IS_REMOVABLE_MODEL = models.c.simulated & ~models.c.id.in_(
    select(risk_lists.c.model_id).join(cohorts).where(~cohorts.c.simulated)
)
_REPLY_DELAY = timedelta(days=2)


def has_simulated_data(connection: Connection) -> bool:
    """Return whether `delete_simulated_data` has a cohort, model or account to delete."""
    conditions = (cohorts.c.simulated, _IS_REMOVABLE_MODEL, _IS_SIMULATED_ACCOUNT)
    return any(connection.scalar(select(exists().where(condition))) for condition in conditions)


def select_mislabelled_cohort_ids(connection: Connection) -> list[int]:
    """Return the simulated cohorts whose students' addresses are mostly outside the simulations' domain.

    0.2.0 labelled any file with the demo's headers as simulated, so these can hold real students.
    """
    identifiers = student_identifiers.c
    simulated_count = func.count().filter(identifiers.value.endswith(STUDENT_ADDRESS_SUFFIX))
    query = select(cohorts.c.id).join(cohort_students, cohort_students.c.cohort_id == cohorts.c.id)
    query = query.join(student_identifiers, identifiers.alias == cohort_students.c.alias)
    query = query.where(cohorts.c.simulated, identifiers.kind == EMAIL_KIND).group_by(cohorts.c.id)
    return list(connection.scalars(query.having(2 * simulated_count < func.count()).order_by(cohorts.c.id)))


def delete_simulated_data(connection: Connection) -> None:
    """Delete the simulated accounts, campaigns, publications, students, cohorts and models, with what they own."""
    delete_simulated_accounts(connection)
    connection.execute(delete(campaigns).where(campaigns.c.simulated))
    connection.execute(delete(publications).where(publications.c.simulated))
    for cohort_id in connection.scalars(select(cohorts.c.id).where(cohorts.c.simulated)).all():
        connection.execute(delete(cohorts).where(cohorts.c.id == cohort_id))
        connection.execute(delete(students).where(students.c.student_key.startswith(get_row_key_prefix(cohort_id))))
    connection.execute(delete(students).where(_IS_SIMULATED_STUDENT))
    connection.execute(delete(models).where(_IS_REMOVABLE_MODEL))
    delete_unreferenced_records(connection)
    delete_unreferenced_rows(connection, file_parts, list_archives)


def has_simulated_accounts(connection: Connection) -> bool:
    return bool(connection.scalar(select(exists().where(_IS_SIMULATED_ACCOUNT))))


def delete_simulated_accounts(connection: Connection) -> None:
    connection.execute(delete(accounts).where(_IS_SIMULATED_ACCOUNT))


def delete_simulated_publication(connection: Connection, publication_id: int) -> None:
    """Unlike a withdrawal, this leaves no history. Its alerts return when its list is published again."""
    connection.execute(delete(publications).where(publications.c.id == publication_id, publications.c.simulated))


def store_course_advice(connection: Connection, list_id: int, advice: Mapping[int, CourseAdvice | None]) -> None:
    """Set the course advice of a simulated list's rows."""
    is_simulated = connection.scalar(select(cohorts.c.simulated).join(risk_lists).where(risk_lists.c.id == list_id))
    rows = [{"target_row": row, "courses": item.to_list()} for row, item in advice.items() if item]
    if is_simulated and rows:
        is_target = (list_details.c.list_id == list_id) & (list_details.c.row == bindparam("target_row"))
        connection.execute(update(list_details).where(is_target), rows)


def _convert_to_time(day: date) -> datetime:
    return min(datetime.combine(day, time(12)), get_utc_now())


def backdate_publication(connection: Connection, publication_id: int, day: date) -> None:
    """`created_at` decides when its alerts expire, and which uploads can have its outcomes."""
    statement = update(publications).where(publications.c.id == publication_id, publications.c.simulated)
    connection.execute(statement.values(created_at=_convert_to_time(day)))


def backdate_campaign(connection: Connection, campaign_id: int, day: date) -> None:
    statement = update(campaigns).where(campaigns.c.id == campaign_id, campaigns.c.simulated)
    connection.execute(statement.values(created_at=_convert_to_time(day)))


def backdate_instructor_alerts(connection: Connection, account_id: int | None, day: date) -> None:
    is_selected = (alerts.c.author_id == account_id) & alerts.c.author_id.is_not(None)
    statement = update(alerts).where(is_selected, alerts.c.alias.in_(_SIMULATED_ALIASES))
    connection.execute(statement.values(raised_on=day, created_at=_convert_to_time(day)))


def select_last_referral_id(connection: Connection) -> int:
    return connection.scalar(select(func.max(referrals.c.id))) or 0


def select_later_referrals(connection: Connection, previous_id: int) -> list[Referral]:
    """Return the referrals of simulated students whose id is above `previous_id`."""
    return select_referrals(connection, (referrals.c.id > previous_id) & _IS_SIMULATED_STUDENT)


def backdate_referrals(connection: Connection, referral_ids: list[int]) -> None:
    """Date each referral by its contact, and its replies `_REPLY_DELAY` later."""
    query = select(referrals.c.id, entries.c.day).join(entries, entries.c.id == referrals.c.entry_id)
    query = query.where(referrals.c.id.in_(referral_ids), referrals.c.alias.in_(_SIMULATED_ALIASES))
    if not (rows := connection.execute(query).all()):
        return
    connection.execute(
        update(referrals).where(referrals.c.id == bindparam("target_id")),
        [
            {"target_id": referral_id, "sent_at": _convert_to_time(day), "due_date": day + DEFAULT_RESPONSE_TIME}
            for referral_id, day in rows
        ],
    )
    connection.execute(
        update(referral_replies).where(referral_replies.c.referral_id == bindparam("target_id")),
        [{"target_id": referral_id, "created_at": _convert_to_time(day + _REPLY_DELAY)} for referral_id, day in rows],
    )
