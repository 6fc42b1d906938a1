"""Fills every table that refers to a student, for the erasure tests."""

import pandas as pd
import workspace_factories
from sqlalchemy import select, update

from core.outreach.alerts import InstructorReason
from core.outreach.campaigns.message import CampaignText
from core.outreach.list_names import DEFAULT_LIST_NAME
from core.outreach.referrals import ReferralStatus
from core.workspace.database.dialects import LockMode
from core.workspace.database.schema import metadata, outbox, students
from core.workspace.permissions import Permission
from core.workspace.repositories.alerts.instructors import raise_alert
from core.workspace.repositories.campaigns.writer import CampaignAudience, start_campaign
from core.workspace.repositories.mail.outbox import OutgoingMessage, enqueue_messages
from core.workspace.repositories.referrals.inbox import add_reply, list_inbox
from core.workspace.repositories.risk_lists.reader import StudentFilter

COURSE = "BIO 101"
STUDENT_TABLE_NAMES = [
    table.name for table in metadata.sorted_tables if any(key.references(students) for key in table.foreign_keys)
]


def make_probation_records(student_ids):
    """Return course records that give each student a stored record, a current course and a rule's alert."""
    grades = ["ABC"[index % 3] for index in range(len(student_ids))]
    columns = {"term": "Fall 2026", "standing": "Probation", "course": COURSE, "credits": 3, "grade": grades}
    return pd.DataFrame({"student_id": student_ids, **columns})


def store_outreach(session):
    """Give each listed student an alert, a contact, a referral, a reply, a campaign and an e-mail that name them."""
    listed_students = workspace_factories.list_students(session)
    for student in listed_students:
        text = f"About {student.name}, {student.student_id}"
        raise_alert(session, COURSE, student.student_key, InstructorReason.OTHER, text)
        workspace_factories.log_contact(session, student, text, referral="Registrar", referral_message=text)
        _enqueue_message(session, student, text)
    for referral in list_inbox(session):
        add_reply(session, referral.id, ReferralStatus.DONE, f"Met {referral.student_name}")
    audience = CampaignAudience(DEFAULT_LIST_NAME, StudentFilter())
    text = CampaignText(name="Check-in", body=", ".join(student.name for student in listed_students))
    start_campaign(session, audience, text, "token", treatment_count=len(listed_students) // 2, seed=0)


def _enqueue_message(session, student, text):
    """The outbox refuses simulated students, so the message gets its student after it is stored."""
    message = OutgoingMessage(student.student_key.encode().hex(), "campaign:1", student.contact, "Hello", text)
    alias = select(students.c.alias).where(students.c.student_key == student.student_key).scalar_subquery()
    with session.transaction(Permission.ADVISE, LockMode.LOG) as connection:
        enqueue_messages(session, connection, [message])
        connection.execute(
            update(outbox).where(outbox.c.idempotency_key == message.idempotency_key).values(alias=alias)
        )
