"""Simulated Moodle and Canvas Data 2 databases, with the platforms' own types for the columns that the queries read."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
import sqlalchemy as sa
from source_databases import begin_transaction, execute_statements

DAY_SECONDS = 86_400
COURSE_DAYS = 56
CLASS_SIZE = 60
# The last course is running.
COURSE_AGES_IN_DAYS = (500, 380, 260, 140, 30)
DUE_DAYS = (6, 13, 20, 27, 34, 41)

# A column without a type is a bigint.
MOODLE_TABLES = {
    "course": "shortname varchar(255); startdate; enddate",
    "user": "idnumber varchar(255); firstname varchar(100); lastname varchar(100); email varchar(100); "
    "deleted smallint DEFAULT 0",
    "enrol": "courseid",
    "user_enrolments": "enrolid; userid; status bigint DEFAULT 0; timeend bigint DEFAULT 0; timemodified",
    "context": "contextlevel; instanceid",
    "role": "archetype varchar(30)",
    "role_assignments": "roleid; contextid; userid",
    "modules": "name varchar(20)",
    "course_modules": "module; instance; visible smallint DEFAULT 1; deletioninprogress smallint DEFAULT 0; "
    "availability text",
    "groups_members": "groupid; userid",
    "assign": "name varchar(255); course; duedate; nosubmissions smallint DEFAULT 0",
    "assign_submission": "assignment; userid; groupid bigint DEFAULT 0; status varchar(10); timemodified",
    "assign_user_flags": "assignment; userid; extensionduedate",
    "assign_overrides": "assignid; groupid; userid; sortorder; duedate",
    "grade_items": "courseid; itemname varchar(255); itemtype varchar(30); itemmodule varchar(30); iteminstance; "
    "gradetype smallint DEFAULT 1; grademin decimal(10,5) DEFAULT 0; grademax decimal(10,5) DEFAULT 100; "
    "gradepass decimal(10,5) DEFAULT 0",
    "grade_grades": "itemid; userid; finalgrade decimal(10,5); rawgrademin decimal(10,5) DEFAULT 0; "
    "rawgrademax decimal(10,5) DEFAULT 100; excluded bigint DEFAULT 0; timemodified",
    "logstore_standard_log": "userid; courseid; timecreated; origin varchar(10) DEFAULT 'web'; realuserid",
}
CANVAS_ENUMS = {
    "courses__workflow_state": "created claimed available completed deleted",
    "enrollments__workflow_state": "active invited creation_pending deleted rejected completed inactive",
    "enrollments__type": "StudentEnrollment TeacherEnrollment StudentViewEnrollment",
    "pseudonyms__workflow_state": "active deleted suspended",
    "scores__workflow_state": "active deleted",
    "communication_channels__workflow_state": "active unconfirmed retired",
    "assignments__workflow_state": "published unpublished deleted",
    "assignments__submission_types": "online_upload online_quiz on_paper external_tool none",
    "submissions__workflow_state": "submitted unsubmitted graded pending_review deleted",
    "submissions__late_policy_status": "late missing extended none",
}
CANVAS_TABLES = {
    "enrollment_terms": "start_at timestamp; end_at timestamp",
    "courses": "course_code varchar(255); enrollment_term_id; start_at timestamp; conclude_at timestamp; "
    "workflow_state ENUM DEFAULT 'available'",
    "users": "name varchar(255)",
    "pseudonyms": "user_id; sis_user_id varchar(255); workflow_state ENUM DEFAULT 'active'",
    "communication_channels": "user_id; path varchar(255); position integer; path_type varchar(255) DEFAULT 'email'; "
    "workflow_state ENUM DEFAULT 'active'",
    "enrollments": "user_id; course_id; type ENUM DEFAULT 'StudentEnrollment'; workflow_state ENUM DEFAULT 'active'; "
    "completed_at timestamp; updated_at timestamp",
    "scores": "enrollment_id; course_score boolean DEFAULT true; current_score float8; final_score float8; "
    "override_score float8; updated_at timestamp; workflow_state ENUM DEFAULT 'active'",
    "assignments": "title varchar(255); due_at timestamp; points_possible float8 DEFAULT 20; "
    "workflow_state ENUM DEFAULT 'published'; "
    "submission_types ENUM[] DEFAULT '{online_upload}'; only_visible_to_overrides boolean DEFAULT false; "
    "omit_from_final_grade boolean DEFAULT false",
    "submissions": "user_id; course_id; assignment_id; workflow_state ENUM DEFAULT 'unsubmitted'; score float8; "
    "submitted_at timestamp; graded_at timestamp; cached_due_date timestamp; excused boolean; "
    "late_policy_status ENUM; cached_quiz_lti boolean DEFAULT false",
}


class Site:
    """Collects rows, and writes them to new tables."""

    def __init__(self):
        self.rows_by_table = defaultdict(list)
        self.now = datetime.now(UTC).replace(microsecond=0)

    def add_row(self, table_name, **values):
        """Return the id of the new row."""
        rows = self.rows_by_table[table_name]
        rows.append({"id": len(rows) + 1, **values})
        return len(rows)

    def _write_tables(self, url, prefix, definitions):
        with begin_transaction(url) as connection:
            for name, definition in definitions.items():
                columns = [column if " " in column else f"{column} bigint" for column in definition.split("; ")]
                columns = [column.replace("ENUM", f"{prefix}{name}__{column.split()[0]}") for column in columns]
                connection.exec_driver_sql(f"CREATE TABLE {prefix}{name} (id bigint PRIMARY KEY, {', '.join(columns)})")
                rows_by_keys = defaultdict(list)
                for row in self.rows_by_table[name]:
                    rows_by_keys[tuple(row)].append(row)
                for keys, rows in rows_by_keys.items():
                    statement = f"INSERT INTO {prefix}{name} ({', '.join(keys)}) VALUES (:{', :'.join(keys)})"
                    connection.execute(sa.text(statement), rows)


class MoodleSite(Site):
    """A course's id is also that of its context and its enrolment method."""

    def __init__(self):
        super().__init__()
        self.start_times, self.total_items, self.grade_items = {}, {}, {}
        self.roles = {name: self.add_row("role", archetype=name) for name in ("editingteacher", "student")}
        self.add_row("modules", name="assign")
        for age in (1000, 0):
            self.add_row("logstore_standard_log", userid=0, timecreated=int(self.now.timestamp()) - age * DAY_SECONDS)

    def get_time(self, course, day):
        return self.start_times[course] + day * DAY_SECONDS + 3600

    def add_course(self, age_in_days):
        start = int(self.now.timestamp()) - age_in_days * DAY_SECONDS
        name = f"BIO-{len(self.start_times) + 1}"
        course = self.add_row("course", shortname=name, startdate=start, enddate=start + COURSE_DAYS * DAY_SECONDS)
        self.start_times[course] = start
        self.add_row("context", contextlevel=50, instanceid=course)
        self.add_row("enrol", courseid=course)
        self.total_items[course] = self.add_row("grade_items", courseid=course, itemtype="course")
        return course

    def add_student(self, course, student_id, *, leaving_day=None, final_percent=None, role="student"):
        user = self.add_row(
            "user",
            idnumber=student_id,
            firstname="Sam",
            lastname=f"Lee{student_id}",
            email=f"s{student_id}@example.edu",
        )
        status, modified_time = int(leaving_day is not None), self.get_time(course, leaving_day or -5)
        self.add_row("user_enrolments", enrolid=course, userid=user, status=status, timemodified=modified_time)
        if role:
            self.add_row("role_assignments", roleid=self.roles[role], contextid=course, userid=user)
        self.add_row("grade_grades", itemid=self.total_items[course], userid=user, finalgrade=final_percent)
        return user

    def add_assignment(self, course, due_day, *, is_online=True, **module_values):
        due_time = 0 if due_day is None else self.get_time(course, due_day)
        name = f"Essay {len(self.grade_items) + 1}"
        assignment = self.add_row(
            "assign", name=name, course=course, duedate=due_time, nosubmissions=int(not is_online)
        )
        self.add_row("course_modules", module=1, instance=assignment, **module_values)
        self.grade_items[assignment] = self.add_row(
            "grade_items",
            courseid=course,
            itemname=name,
            itemtype="mod",
            itemmodule="assign",
            iteminstance=assignment,
            grademax=20,
        )
        return assignment

    def add_submission(self, course, user, assignment, day=None, percent=None, *, status="submitted"):
        if day is not None:
            time = self.get_time(course, day)
            self.add_row("assign_submission", assignment=assignment, userid=user, status=status, timemodified=time)
        if percent is not None:
            item, time = self.grade_items[assignment], self.get_time(course, day + 2)
            self.add_row("grade_grades", itemid=item, userid=user, finalgrade=percent / 5, timemodified=time)

    def add_activity(self, course, user, day, **values):
        time = self.get_time(course, day)
        self.add_row("logstore_standard_log", userid=user, courseid=course, timecreated=time, **values)

    def write(self, url):
        self._write_tables(url, "mdl_", MOODLE_TABLES)
        execute_statements(
            url,
            "CREATE INDEX log_user ON mdl_logstore_standard_log (userid)",
            "CREATE UNIQUE INDEX grade_user_item ON mdl_grade_grades (userid, itemid)",
        )


class CanvasSite(Site):
    def __init__(self):
        super().__init__()
        self.start_times, self.due_times = {}, {}

    def get_time(self, course, day):
        return None if day is None else self.start_times[course] + timedelta(days=day, hours=1)

    def add_course(self, age_in_days):
        start = self.now.replace(tzinfo=None) - timedelta(days=age_in_days)
        term = self.add_row("enrollment_terms", start_at=start, end_at=start + timedelta(days=COURSE_DAYS))
        course = self.add_row("courses", course_code="BIO", enrollment_term_id=term)
        self.start_times[course] = start
        return course

    def add_student(self, course, student_id, *, leaving_day=None, final_percent=None, state="deleted", **values):
        user = self.add_row("users", name=f"Sam Lee{student_id}")
        self.add_row("pseudonyms", user_id=user, sis_user_id=student_id or None)
        self.add_row("communication_channels", user_id=user, path=f"s{student_id}@example.edu", position=1)
        values |= {"workflow_state": state} if leaving_day else {}
        updated_at = self.get_time(course, leaving_day or -5)
        enrolment = self.add_row("enrollments", user_id=user, course_id=course, updated_at=updated_at, **values)
        self.add_row("scores", enrollment_id=enrolment, current_score=final_percent, final_score=final_percent or 0)
        return user

    def add_assignment(self, course, due_day, **values):
        title = f"Essay {len(self.due_times) + 1}"
        assignment = self.add_row("assignments", title=title, due_at=self.get_time(course, due_day), **values)
        self.due_times[assignment] = self.get_time(course, due_day)
        return assignment

    def add_submission(self, course, user, assignment, day=None, percent=None, **values):
        defaults = {"cached_due_date": self.due_times[assignment], "submitted_at": self.get_time(course, day)}
        if percent is not None:
            defaults |= {"score": percent / 5, "graded_at": self.get_time(course, day + 2), "workflow_state": "graded"}
        self.add_row("submissions", user_id=user, course_id=course, assignment_id=assignment, **defaults | values)

    def add_activity(self, course, user, day):
        """The Canvas queries read no activity."""

    def write(self, url):
        enum_statements = [
            f"CREATE TYPE canvas.{name} AS ENUM {tuple(values.split())}" for name, values in CANVAS_ENUMS.items()
        ]
        execute_statements(url, "DROP SCHEMA IF EXISTS canvas CASCADE", "CREATE SCHEMA canvas", *enum_statements)
        self._write_tables(url, "canvas.", CANVAS_TABLES)


@dataclass(frozen=True)
class CurrentStudent:
    student_id: str
    diligence: float
    has_left: bool


def simulate_courses(site, seed=0):
    """Add a class for each of `COURSE_AGES_IN_DAYS` to `site`, and return the students of the running one."""
    rng, students = np.random.default_rng(seed), []
    for age in COURSE_AGES_IN_DAYS:
        course, students = site.add_course(age), []
        assignments = {site.add_assignment(course, due_day): due_day for due_day in DUE_DAYS}
        for index in range(CLASS_SIZE):
            student_id, diligence = f"{course:03}{index:03}", rng.uniform(0.2, 1)
            exit_day = int(rng.integers(10, 45)) if rng.random() > diligence + 0.3 else COURSE_DAYS
            leaving_day = exit_day if exit_day < min(age, COURSE_DAYS) else None
            final_percent = round(float(np.clip(rng.normal(25 + 60 * diligence, 12), 0, 100)))
            user = site.add_student(course, student_id, leaving_day=leaving_day, final_percent=final_percent)
            last_day = min(age, exit_day)
            for assignment, due_day in assignments.items():
                day = due_day + int(rng.integers(-3, 2))
                percent = round(float(np.clip(rng.normal(30 + 55 * diligence, 15), 0, 100)))
                is_submitted = day + 2 < last_day and rng.random() < diligence + 0.2
                site.add_submission(course, user, assignment, *((day, percent) if is_submitted else ()))
            for day in np.flatnonzero(rng.random(last_day) < diligence / 3).tolist():
                site.add_activity(course, user, day)
            students.append(CurrentStudent(student_id, diligence, leaving_day is not None))
    return students
