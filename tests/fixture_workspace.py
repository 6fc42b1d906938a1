"""Writes a workspace with every kind of stored record, its backup and playbook, and a snapshot of its content."""

import gzip
import hashlib
import json
import tempfile
import uuid
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
from factories import make_source_tables

from core.dataset.cohort import build_cohort
from core.dataset.labels.labelling import build_labels
from core.dataset.layout_resolution.resolution import resolve_layout
from core.dataset.simulation import simulate_university
from core.jobs.requests import AnalysisRequest, DemoRequest, ExternalValidationRequest, ScoreRequest, TrainRequest
from core.jobs.runner import cancel_job
from core.jobs.worker import run_job
from core.modeling.training.recipes import get_recipe
from core.outreach.contact_log import ContactEntry
from core.outreach.playbook import get_default_playbook
from core.scoring.band_rule import BandRule
from core.workflows.advising.student_profile import load_student_profile
from core.workflows.publishing.publish import publish_list
from core.workflows.training.pipeline import train_model
from core.workspace.backups import write_backup
from core.workspace.database.connection import Workspace
from core.workspace.permissions import LOCAL_USER
from core.workspace.repositories.accounts import Account, list_accounts, save_account
from core.workspace.repositories.audit_log import read_audit_log
from core.workspace.repositories.cohorts import add_cohort, list_cohorts, load_sources
from core.workspace.repositories.contact_log import list_entries, log_entry
from core.workspace.repositories.jobs import add_job, list_undismissed_jobs
from core.workspace.repositories.models import add_model
from core.workspace.repositories.outcome_counts import load_band_outcomes
from core.workspace.repositories.playbooks import load_playbook, save_playbook
from core.workspace.repositories.publications import get_current_publication, list_publications, withdraw_publication
from core.workspace.repositories.risk_lists.reader import StudentFilter, find_students, get_latest_list, list_risk_lists
from core.workspace.repositories.risk_lists.writer import add_list
from core.workspace.repositories.sign_in import Identity, authenticate_user
from core.workspace.repositories.students.erasure import erase_student

ADVISOR_IDENTITY = Identity("ana@example.edu", "Ana Advisor", "https://login.example.edu", "subject-of-ana")
ACCOUNTS = (
    Account(ADVISOR_IDENTITY.email, "Ana Advisor", ["advisor"], ["Ana A."], capacity=12),
    Account("ben@example.edu", "Ben Müller", ["advisor", "analyst"], ["Ben B."], ["Nursing"]),
    Account("admin@example.edu", "", ["administrator"]),
    Account("analyst@example.edu", "An Analyst", ["analyst"]),
    Account("dean@example.edu", "The Dean", ["leadership"]),
)


def sign_in(workspace, identity=ADVISOR_IDENTITY):
    return workspace.create_session(authenticate_user(workspace, identity, []))


def _offset_date(day_count):
    return date.today() + timedelta(day_count)


def _make_sources(students, records):
    """The joined table is keyed on e-mail, and omits two students so that the risk list has a warning."""
    visits = students["term1_logins_per_week"].round().astype(int) % 7
    library = pd.DataFrame({"email": students["email"], "library_visits": visits}).iloc[2:]
    return make_source_tables(
        students, joins=[library], records=[records[records["student_id"].isin(students["student_id"])]]
    )


def _infer_layout(sources):
    """Not marked as simulated, so that student keys take the form that real students' have."""
    return resolve_layout(sources).layout.copy_with(simulated=False)


def _store_cohort(session, name, sources):
    layout = _infer_layout(sources)
    return add_cohort(session, name, sources, layout, build_labels(build_cohort(sources, layout)))


def _run_scoring_job(session, cohort_id, model_id):
    request = ScoreRequest(cohort_id=cohort_id, model_id=model_id)
    run_job(session, add_job(session, f"Scoring cohort {cohort_id}", request.model_dump(mode="json")))


def _make_playbook():
    playbook = get_default_playbook()
    return playbook.copy_with(
        themes=playbook.themes | {"finance": playbook.themes["finance"].copy_with(office="Bourses et aides, Café")},
        message_template=playbook.message_template.copy_with(subject="Hello from {office}"),
        queue_settings=playbook.queue_settings.copy_with(
            capacity=15, days_after_contact=21, days_after_no_reply=5, worsened_points=8
        ),
        rule=BandRule(by="percent", high=15, medium=25),
    )


def _log_entries(session):
    """Returns the students with entries. The advisor writes them, and an administrator strikes one out."""
    advisor = sign_in(session.workspace)
    students = find_students(advisor, get_current_publication(session).list_id, StudentFilter())[:7]
    entries = [
        ContactEntry("contact", _offset_date(-13), "Email", "No reply yet"),
        ContactEntry("contact", _offset_date(-12), "Phone", "Reached", "Financial Aid", "Zoë:\n=1+1", _offset_date(3)),
        ContactEntry("contact", _offset_date(-11), "Text", "Declined help", note="Wrong student"),
        ContactEntry("snooze", _offset_date(-2), note="On placement", due_date=_offset_date(30)),
        ContactEntry("disagreement", _offset_date(-9), note="Doing well", band="Low"),
        ContactEntry("contact", _offset_date(-8), "In person", "Meeting booked"),
        ContactEntry("contact", _offset_date(-7), "Video call", "Reached", note="To be erased"),
    ]
    for student, entry in zip(students, entries, strict=True):
        log_entry(advisor, student.student_key, entry, uuid.uuid4().hex)
    entry_ids = {history.student_key: history.id for history in list_entries(session)}
    for author, student, entry in (
        (
            advisor,
            students[1],
            ContactEntry("contact", _offset_date(-12), "Video call", "Meeting booked", note="Amended"),
        ),
        (session, students[2], ContactEntry("contact", _offset_date(-11), "Text", "Declined help", is_retracted=True)),
    ):
        log_entry(author, student.student_key, entry, uuid.uuid4().hex, entry_ids[student.student_key])
    return students


def _populate_workspace(session):
    dataset = simulate_university(360, seed=2)
    for frame in (dataset.past, dataset.current, dataset.records):
        frame["student_id"] = "S" + frame["student_id"]
    past_sources = _make_sources(dataset.past, dataset.records)
    past_id = _store_cohort(session, "Past intakes", past_sources)
    training = train_model(past_sources, _infer_layout(past_sources), get_recipe())
    model_id, holdout = add_model(session, "Retention", training.model, "series", 1.5), training.score_holdout()
    add_list(session, model_id, past_id, holdout, np.asarray(training.plan.labels.outcomes[holdout.rows]))
    for account in ACCOUNTS:
        save_account(session, account)
    for playbook in (get_default_playbook(), _make_playbook()):
        save_playbook(session, playbook)

    def publish_week(students, week):
        students = students.assign(fees_overdue=np.roll(students["fees_overdue"], week))
        cohort_id = _store_cohort(session, f"Week {week}", _make_sources(students, dataset.records))
        _run_scoring_job(session, cohort_id, model_id)
        return publish_list(session, get_latest_list(session).id, _offset_date(7 * (week - 3))).publication

    current = dataset.current.head(40).assign(advisor=np.resize(["Ana A.", "Ben B.", "Ana A.", "Cy C."], 40))
    publish_week(current, 1)
    *_, dropped_student, erased_student = _log_entries(session)
    withdraw_publication(session, publish_week(current, 2).id)
    publish_week(current[current["student_id"] != dropped_student.student_id], 3)

    labelled_students = pd.concat([dataset.past, current.assign(outcome=np.resize(["Left", "Stayed", "Stayed"], 40))])
    labelled_cohort_id = _store_cohort(session, "Outcomes", make_source_tables(labelled_students))
    erase_student(session, erased_student.student_id)
    # Fails, since the cohort has no open outcome.
    _run_scoring_job(session, past_id, model_id)
    for request in (
        TrainRequest(cohort_id=past_id, more_learners=["adaboost"], smote=True, seed=3, checkpoints=["term:1"]),
        ExternalValidationRequest(cohort_id=labelled_cohort_id, model_id=model_id),
        AnalysisRequest(model_ids=[model_id], studies=["rfe", "backtest"]),
        DemoRequest(),
    ):
        cancel_job(session, add_job(session, request.kind, request.model_dump(mode="json")))


def _hash_table(table):
    return hashlib.sha256(table.frame.to_csv(lineterminator="\n").encode()).hexdigest()


def _snapshot_entry(history):
    revisions = [
        [
            revision.author,
            revision.written_at_utc,
            entry.kind,
            entry.day,
            entry.method,
            entry.result,
            entry.referral,
            entry.note,
            entry.due_date,
            entry.band,
            entry.is_retracted,
        ]
        for revision in history.revisions
        for entry in [revision.entry]
    ]
    return [history.id, history.listed_risk, history.listed_band, revisions]


def _snapshot_student(session, list_id, student):
    profile = load_student_profile(session, list_id, student.row)
    detail = profile.view.detail
    return {
        "history": [[point.as_of, point.risk, point.band] for point in profile.view.history],
        "entry_ids": [history.id for history in profile.log],
        "values": [detail.raw_values, detail.display_values, detail.contributions, detail.probabilities],
        "courses": [
            [
                course.course,
                course.expected_grade,
                course.taken_count,
                course.passed_count,
                course.peer_count,
                course.peer_failure_count,
                course.is_planned,
            ]
            for course in (detail.courses.recommendations if detail.courses else ())
        ],
    }


def _snapshot_list(session, risk_list):
    return {
        "metadata": [
            risk_list.id,
            risk_list.model_id,
            risk_list.cohort_id,
            risk_list.is_holdout,
            risk_list.is_published,
        ],
        "bands": [risk_list.typical_risk, risk_list.bands.medium_threshold, risk_list.bands.high_threshold],
        "warnings": risk_list.warnings,
        "students": [
            [
                student.student_id,
                student.name,
                student.contact,
                student.advisor,
                student.programme,
                student.risk,
                student.band,
                student.themes,
                student.reasons,
                student.outcome,
            ]
            for student in find_students(session, risk_list.id, StudentFilter())
        ],
    }


def snapshot_workspace(session):
    """Returns the content as the application reads it, in JSON types. Its shape is independent of attribute names."""
    list_id = get_current_publication(session).list_id
    students = find_students(session, list_id, StudentFilter())
    snapshot = {
        "accounts": [
            [account.email, account.name, account.roles, account.advisors, account.programmes, account.capacity]
            for account in list_accounts(session)
        ],
        "caseload": [
            student.student_id for student in find_students(sign_in(session.workspace), list_id, StudentFilter())
        ],
        "cohorts": [
            [
                cohort.id,
                cohort.name,
                cohort.size.row_count,
                cohort.labelled_count,
                cohort.unlabelled_count,
                [*map(_hash_table, load_sources(session, cohort.id).tables)],
            ]
            for cohort in list_cohorts(session)
        ],
        "entries": [_snapshot_entry(history) for history in list_entries(session)],
        "jobs": [[job.id, job.title, job.status, job.message, job.request] for job in list_undismissed_jobs(session)],
        "lists": [_snapshot_list(session, risk_list) for risk_list in list_risk_lists(session)],
        "outcome_counts": {
            publication_id: sorted(
                [
                    outcome.band,
                    outcome.student_count,
                    outcome.labelled_count,
                    outcome.at_risk_count,
                    outcome.expected_count,
                ]
                for outcome in bands
            )
            for publication_id, bands in load_band_outcomes(session).items()
        },
        "publications": [
            [
                publication.id,
                publication.list_id,
                publication.as_of,
                publication.checkpoint,
                publication.band_counts,
                publication.created_by,
                publication.withdrawn_at,
                publication.withdrawn_by,
            ]
            for publication in list_publications(session)
        ],
        "students": {student.student_id: _snapshot_student(session, list_id, student) for student in students},
        # Last, since the reads above append to it.
        "audit_log": read_audit_log(session).to_numpy()[::-1].tolist(),
    }
    return json.loads(json.dumps(snapshot, default=str))


def write_workspace_fixture(output_directory):
    """Writes workspace.sqlite.gz, backup.zip, playbook.toml and snapshot.json."""
    output_directory.mkdir()
    with tempfile.TemporaryDirectory() as home:
        # With url=None, STAYCOURSE_DATABASE_URL would send the fixture's rows to a real database.
        workspace = Workspace(Path(home), url="")
        session = workspace.create_session(LOCAL_USER)
        _populate_workspace(session)
        (output_directory / "snapshot.json").write_text(json.dumps(snapshot_workspace(session)) + "\n")
        (output_directory / "playbook.toml").write_bytes(load_playbook(session).to_toml())
        with (output_directory / "backup.zip").open("wb") as backup:
            write_backup(session, backup)
        workspace.engine.dispose()
        database = Path(home, "workspace.sqlite").read_bytes()
    (output_directory / "workspace.sqlite.gz").write_bytes(gzip.compress(database))
