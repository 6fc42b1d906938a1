"""A list whose course records raise alerts, though the model does not read them, and an instructor."""

import pandas as pd
from workspace_factories import SPECIAL_CHARACTERS, make_current_frame, publish_frame

from core.workspace.repositories.accounts import Account, save_account

IVY = "ivy@example.edu"
OWN_COURSE, OTHER_COURSE = "BIO 101", "ART 101"


def make_roster_frame():
    """Return 60 students. The first two, and the one of Ana's in row 2, have a low risk."""
    frame = make_current_frame().iloc[:60].copy()
    frame.loc[:2, ["term1_gpa", "term1_credits_earned", "term1_credits_attempted"]] = [3.9, 15, 15]
    frame.loc[:2, ["fees_overdue", "term1_attendance", "work_hours"]] = [0, 98, 0]
    frame.loc[7, "name"] = f"Anapupil {SPECIAL_CHARACTERS}"
    return frame


def make_course_records(frame, probation_rows=()):
    """The first 30 students of `frame` take `OWN_COURSE`, and all take `OTHER_COURSE`."""
    rows = [
        (student_id, "Fall 2026", "Probation" if row in probation_rows else "Good", course, 3, "ABC"[row % 3])
        for row, student_id in frame["student_id"].items()
        for course in (OTHER_COURSE, OWN_COURSE)[: 1 + (row < 30)]
    ]
    return pd.DataFrame(rows, columns=["student_id", "term", "standing", "course", "credits", "grade"])


def publish_courses(session, probation_rows=(), age_days=0, frame=None):
    frame = make_roster_frame() if frame is None else frame
    return publish_frame(session, frame, age_days, [make_course_records(frame, probation_rows)])


def create_instructor(session):
    save_account(session, Account(IVY, "Ivy Instructor", ["instructor"], courses=[OWN_COURSE.lower()]))
