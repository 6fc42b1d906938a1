"""Workspace test data: staff accounts, their students and a published list."""

import uuid
from datetime import date, timedelta
from functools import cache

import numpy as np
from factories import get_simulated_dataset, get_simulated_training, make_source_tables

from core.ingestion.readers.dispatch import InputFile
from core.model_file.archive import serialize_model
from core.outreach.contact_log import ContactEntry
from core.outreach.playbook import get_default_playbook
from core.workflows.publishing.as_of import AsOf
from core.workflows.publishing.publish import publish_files
from core.workspace.repositories.accounts import Account, save_account
from core.workspace.repositories.contact_log import log_entry
from core.workspace.repositories.publications import get_current_publication
from core.workspace.repositories.risk_lists.reader import StudentFilter, find_students
from core.workspace.repositories.sign_in import Identity, authenticate_user
from core.workspace.repositories.weekly_queue import build_weekly_queue

ANA, BEN, DEAN, ANALYST, ADMIN = (f"{name}@example.edu" for name in ("ana", "ben", "dean", "analyst", "admin"))
STAFF = (
    Account(ANA, "Ana Advisor", ["advisor"], ["Ana A."]),
    Account(BEN, "Ben Advisor", ["advisor"], ["Ben B."]),
    Account(DEAN, "The Dean", ["leadership"]),
    Account(ANALYST, "An Analyst", ["analyst"]),
)
SPECIAL_CHARACTERS = """=1+1 **bold** <img src=x> [a](http://b.example) "q" 'r' :red[x] $y$ `z`"""


def get_past_date(days):
    return date.today() - timedelta(days)


@cache
def get_model_file():
    return InputFile("model.staycourse", serialize_model(get_simulated_training().model))


def make_current_frame():
    """Return 300 students. Each name starts with the advisor's: Ana, Ben, or Cy, who has no account."""
    frame = get_simulated_dataset().current.reset_index(drop=True)
    frame["advisor"] = np.resize(["Ana A.", "Ben B.", "Ana A.", "Ben B.", "Cy C."], len(frame))
    frame["name"] = [f"{advisor.split()[0]}pupil n{row:03}" for row, advisor in enumerate(frame["advisor"])]
    return frame


def set_high_risk_values(frame, rows):
    frame = frame.copy()
    frame.loc[rows, ["term1_gpa", "term1_credits_earned", "fees_overdue", "term1_attendance"]] = [0.6, 3, 2000, 45]
    return frame


def publish_frame(session, frame=None, age_days=0, records=(), **options):
    sources = make_source_tables(make_current_frame() if frame is None else frame, records=records)
    return publish_files(session, sources, [get_model_file()], AsOf(get_past_date(age_days)), **options).publication


def create_accounts(session):
    for account in STAFF:
        save_account(session, account)


def sign_in_as(session, email):
    return session.workspace.create_session(
        authenticate_user(session.workspace, Identity(email, "", "provider", email), [ADMIN])
    )


def list_students(session, **filters):
    return find_students(session, get_current_publication(session).list_id, StudentFilter(**filters))


def get_weekly_queue(session, days_ahead=0, **options):
    return build_weekly_queue(session, get_default_playbook(), get_past_date(-days_ahead), **options)


def log_contact(session, student, note="", result="Reached", age_days=0, **entry_fields):
    entry = ContactEntry("contact", get_past_date(age_days), "Email", result, note=note, **entry_fields)
    log_entry(session, student.student_key, entry, uuid.uuid4().hex)
