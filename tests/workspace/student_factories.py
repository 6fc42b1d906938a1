"""Cohorts whose further tables are keyed on e-mail and LMS ids, and a reader of everything that a workspace stores."""

import io
import zipfile

import numpy as np
import pandas as pd
from database_dump import dump_database
from factories import make_source_tables

from core.dataset.cohort import build_cohort
from core.dataset.labels.labelling import build_labels
from core.dataset.layout.schema import ColumnSpec, Layout, TableSpec
from core.workspace.repositories.cohorts import add_cohort, list_cohorts, load_sources

SHARED_EMAIL = "family@example.org"
LAYOUT = Layout(
    name="Linked",
    ids=["student_id"],
    tables=[
        TableSpec(name="accounts", use="join", headers=["login", "moodle_id"], keys={"login": "email"}),
        TableSpec(name="courses", use="join", headers=["code", "credits"], keys={"code": "course"}),
        TableSpec(
            name="log",
            use="records",
            headers=["Moodle user id", "Time", "Actions"],
            keys={"Moodle user id": "moodle_id"},
            time=["Time"],
            unit="date",
        ),
    ],
    columns=[
        ColumnSpec(name="student_id", kind="text", role="id"),
        ColumnSpec(name="name", kind="text", role="name"),
        ColumnSpec(name="email", kind="text", role="contact"),
        ColumnSpec(name="course", kind="category"),
        ColumnSpec(name="moodle_id", kind="text", role="ignored", table="accounts"),
        ColumnSpec(name="credits", table="courses"),
    ],
)


def make_people(count=12):
    """The last student is alone on their course."""
    return pd.DataFrame(
        {
            "student_id": [f"Q{index:03}x" for index in range(count)],
            "name": [f"Zoë O'Surname{index:03}" for index in range(count)],
            "email": [f"Person{index:03}@example.org" for index in range(count)],
            "course": [*np.resize(["LAW", "ART"], count - 1), "SOLO"],
            "moodle_id": [str(987_654_000 + index) for index in range(count)],
        }
    )


def make_moodle_log(moodle_ids):
    descriptions = [f"The user with id '{moodle_id}' viewed the course with id '3'." for moodle_id in moodle_ids]
    return pd.DataFrame({"Time": "2026-09-20 10:00", "Event name": "Course viewed", "Description": descriptions})


def make_linked_sources(people, logged_ids=None):
    """The log reaches a student only through the accounts table, which is keyed on e-mail."""
    accounts = pd.DataFrame({"login": people["email"].str.upper(), "moodle_id": people["moodle_id"]})
    courses = pd.DataFrame({"code": ["LAW", "ART", "SOLO"], "credits": [10, 20, 30]})
    log = make_moodle_log([*people["moodle_id"]] * 2 if logged_ids is None else logged_ids)
    joins = [accounts.drop_duplicates("login"), courses]
    return make_source_tables(people.drop(columns="moodle_id"), joins=joins, records=[log])


def store_cohort(session, sources, layout=LAYOUT):
    return add_cohort(session, "Cohort", sources, layout, build_labels(build_cohort(sources, layout)))


def read_file_rows(session):
    """Every stored row of every cohort, as (cohort id, file name, line number, cells)."""
    return [
        (cohort.id, table.name, *row)
        for cohort in list_cohorts(session)
        for table in load_sources(session, cohort.id).tables
        for row in table.frame.astype(object).fillna("").itertuples(name=None)
    ]


def decode_value(value):
    if not isinstance(value, bytes) or not value:
        return "" if isinstance(value, float) else repr(value).replace("\\'", "'")
    if value.startswith(b"PAR1"):
        return pd.read_parquet(io.BytesIO(value)).to_csv()
    with zipfile.ZipFile(io.BytesIO(value)) as archive:
        return "".join(archive.read(name).decode(errors="ignore") for name in archive.namelist())


def read_stored_text(session):
    """Every table with its Parquet parts and model files decoded, and the bytes of every file, in lower case."""
    values = [decode_value(value) for rows in dump_database(session).values() for row in rows for value in row]
    files = [path.read_bytes().decode(errors="ignore") for path in session.workspace.home.rglob("*") if path.is_file()]
    return "\n".join(values + files).lower()
