import json
import pickle
from dataclasses import replace
from datetime import date, timedelta

import pytest
from alert_factories import (
    IVY,
    OTHER_COURSE,
    OWN_COURSE,
    create_instructor,
    make_course_records,
    make_roster_frame,
    publish_courses,
)
from factories import get_simulated_training, make_source_tables
from sqlalchemy import update
from workspace_factories import ANA, BEN, create_accounts, get_weekly_queue, list_students, log_contact, sign_in_as

from core.errors import InputError
from core.outreach.alerts import AlertRule, AlertRules
from core.outreach.playbook import get_default_playbook
from core.workflows.scoring.pipeline import score_to_table
from core.workspace.backups import restore_backup, write_backup
from core.workspace.database.schema import get_utc_now, publications
from core.workspace.permissions import Permission, PermissionDeniedError
from core.workspace.repositories.alerts.instructors import list_courses, load_roster, raise_alert
from core.workspace.repositories.alerts.reader import AlertCounts, count_alerts, count_open_alerts, list_student_alerts
from core.workspace.repositories.contact_log import list_student_entries, log_entry
from core.workspace.repositories.playbooks import save_playbook
from core.workspace.repositories.publications import get_current_publication, withdraw_publication
from core.workspace.repositories.students.erasure import erase_student, export_student
from core.workspace.repositories.weekly_queue import count_unassigned_alerted


def get_student(session, row):
    return list_students(session, search=f"n{row:03}")[0]


def list_statuses(session, row):
    return [alert.status for alert in list_student_alerts(session, get_student(session, row).student_key)]


def get_queued_alerts(session):
    rows = get_weekly_queue(session).rows
    return {row.student.name[-4:]: [alert.title for alert in row.alerts] for row in rows if row.alerts}


def test_rule_alert_is_queued_once_until_a_later_contact(session):
    create_accounts(session)
    publish_courses(session, [0], age_days=7)
    ana, student = sign_in_as(session, ANA), get_student(session, 0)
    assert student.band == "Low"
    assert get_queued_alerts(ana) == {"n000": ["Newly on probation"]}
    (row,) = (row for row in get_weekly_queue(ana).rows if row.alerts)
    assert row.select_intervention(get_default_playbook()).action == "Go over the conditions for good standing"
    assert (count_open_alerts(ana), count_open_alerts(sign_in_as(session, BEN))) == (1, 0)
    log_contact(ana, student, age_days=8)
    assert list_statuses(ana, 0) == ["open"]
    log_contact(ana, student)
    publish_courses(session, [0, 1])
    assert get_queued_alerts(session) == {"n001": ["Newly on probation"]}
    assert list_statuses(ana, 0) == ["closed"]
    assert count_alerts(session, simulated=True) == AlertCounts(2, 1, 2, 1)
    contact = list_student_entries(ana, student.student_key)[-1]
    log_entry(ana, student.student_key, replace(contact.entry, is_retracted=True), "token", contact.id)
    assert list_statuses(ana, 0) == ["open"]


def test_withdrawal_retracts_alerts_without_another_publication(session):
    first = publish_courses(session, [0], age_days=7)
    second = publish_courses(session, [0, 1], age_days=6)
    withdraw_publication(session, second.id)
    assert (list_statuses(session, 0), list_statuses(session, 1)) == (["open"], [])
    publish_courses(session, [1, 2])
    assert set(get_queued_alerts(session)) == {"n000", "n001", "n002"}
    with session.transaction(Permission.EDIT_DATA) as connection:
        connection.execute(update(publications).values(created_at=get_utc_now() - timedelta(31)))
    assert [list_statuses(session, row) for row in range(3)] == [["expired"], ["open"], ["open"]]
    withdraw_publication(session, first.id)
    assert count_alerts(session, simulated=True).raised_count == count_open_alerts(session) == 2


def test_playbook_rules_apply_to_score_and_publication(session):
    frame, model, playbook = make_roster_frame(), get_simulated_training().model, get_default_playbook()
    sources = make_source_tables(frame, records=[make_course_records(frame, [1])])
    assert score_to_table(sources, model, playbook)[0]["alerts"][:3].tolist() == ["", "Newly on probation", ""]
    playbook = playbook.copy_with(alert_rules=AlertRules(probation=AlertRule(enabled=False)))
    assert set(score_to_table(sources, model, playbook)[0]["alerts"]) == {""}
    save_playbook(session, playbook)
    publish_courses(session, [1])
    assert count_open_alerts(session) == 0


def test_instructor_alert_reaches_only_the_students_advisor(session, tmp_path):
    create_accounts(session)
    create_instructor(session)
    publish_courses(session)
    ivy, ana, ben = (sign_in_as(session, email) for email in (IVY, ANA, BEN))
    student, key = get_student(session, 0), get_student(session, 0).student_key
    roster = load_roster(ivy, *list_courses(ivy))
    assert [item.name for item in roster.students if "=" not in item.name] == sorted(
        make_roster_frame()["name"][:30].drop(7)
    )
    assert list_courses(session) == [OTHER_COURSE, OWN_COURSE]
    with pytest.raises(PermissionDeniedError):
        load_roster(ivy, OTHER_COURSE)
    for course, student_key in ((OTHER_COURSE, key), (OWN_COURSE, get_student(session, 40).student_key)):
        with pytest.raises(PermissionDeniedError):
            raise_alert(ivy, course, student_key, "Low marks", "")
    for reason, note in ((None, "Note"), ("Other concern", " "), ("Low marks", "x" * 2001)):
        with pytest.raises(InputError):
            raise_alert(ivy, OWN_COURSE, key, reason, note)

    log_contact(ana, student, "An earlier note")
    for _ in range(2):
        raise_alert(ivy, OWN_COURSE, key, "Not attending", "Absent since week 3\0")
    contact = list_student_entries(ana, key)[0]
    log_entry(ana, key, replace(contact.entry, note="An amended note"), "token", contact.id)
    assert get_queued_alerts(ana) == {"n000": [f"Not attending ({OWN_COURSE}, from Ivy Instructor)"]}
    assert get_queued_alerts(ben) == {}
    log_contact(ana, student, "A private note")
    roster = load_roster(ivy, OWN_COURSE)
    assert [(alert.note, alert.closed_on) for _, alert in roster.list_alerts()] == [
        ("Absent since week 3", date.today())
    ]
    assert b"A private note" not in pickle.dumps(roster)
    assert load_roster(session, OWN_COURSE).list_alerts() == []

    raise_alert(ivy, OWN_COURSE, get_student(session, 1).student_key, "Low marks", f"Ask {student.name}")
    list_id = get_current_publication(session).list_id
    assert count_unassigned_alerted(session, list_id) == 0
    raise_alert(session, OWN_COURSE, get_student(session, 4).student_key, "Low marks", "")
    assert count_unassigned_alerted(session, list_id) == 1
    with (tmp_path / "backup.zip").open("wb") as file:
        write_backup(session, file)
    restore_backup(session, tmp_path / "backup.zip", replace=True)
    (exported_alert,) = json.loads(export_student(session, student.student_id))["alerts"]
    assert (exported_alert["note"], exported_alert["status"]) == ("Absent since week 3", "closed")
    erase_student(session, student.student_id)
    assert [alert.note for _, alert in load_roster(ivy, OWN_COURSE).list_alerts()] == ["Ask an erased student"]
