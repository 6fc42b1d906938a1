"""An instructor's rosters and alerts. It shows no risk, and nothing is in order of risk."""

import math
from collections.abc import Sequence

import streamlit as st

from core.errors import pluralize
from core.outreach.alerts import Alert, AlertStatus, InstructorReason
from core.reports.text.advising import format_student_count
from core.workflows.advising.alerts import raise_alert
from core.workspace.permissions import Permission
from core.workspace.repositories.alerts.instructors import Roster, RosterStudent, list_courses, load_roster
from pages.components.common.messages import display_errors, escape_markdown, rerun_with_confirmation, show_confirmation
from pages.components.common.selectors import show_simulated_badge
from pages.components.common.session import get_session

PAGE_SIZE = 20


def format_student(student: RosterStudent) -> str:
    student_id = escape_markdown(student.student_id)
    return f"**{escape_markdown(student.name)}** :gray[{student_id}]" if student.name else f"**{student_id}**"


def format_status(alert: Alert) -> str:
    if alert.status is AlertStatus.CLOSED:
        return f":green-badge[:material/check: Taken up on {alert.closed_on:%d %b %Y}]"
    return ":orange-badge[:material/schedule: Alert sent]"


def select_page[Item](items: Sequence[Item], key: str) -> Sequence[Item]:
    page_count = math.ceil(len(items) / PAGE_SIZE)
    page_number = st.pagination(page_count, key=f"{key}-{page_count}") if page_count > 1 else 1
    return items[(page_number - 1) * PAGE_SIZE : page_number * PAGE_SIZE]


def show_alert_form(course: str, student: RosterStudent) -> None:
    """The keys depend on stored data only, so a new server session can save a form that was filled in earlier."""
    form_key = ascii((course, student.student_key, len(student.alerts))).encode().hex()
    status = f" {format_status(student.alerts[-1])}" if student.alerts else ""
    with (
        st.container(key=f"student-{form_key}"),
        st.expander(format_student(student) + status),
        st.form(f"alert-{form_key}", border=False, enter_to_submit=False),
    ):
        reason = st.pills("Reason", list(InstructorReason), key=f"reason-{form_key}")
        hint = "The advisor reads this, and the student can ask to."
        note = st.text_area("Note", height=80, key=f"note-{form_key}", placeholder=hint)
        if st.form_submit_button("Send alert", key=f"send-{form_key}", type="primary", icon=":material/notifications:"):
            with display_errors():
                raise_alert(get_session(), course, student.student_key, reason, note)
                rerun_with_confirmation(f"Alert sent about {student.name or student.student_id}.")


def show_roster(course: str, roster: Roster) -> None:
    if not roster.students:
        st.info(
            "No student on the current lists takes this course. An administrator can check its name under People, "
            "against the name in the records."
        )
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        search_text = st.text_input("Search", placeholder="Name or id", key=f"roster-search-{course}", width=280)
        matches = [student for student in roster.students if student.matches(search_text)]
        page = select_page(matches, f"roster-page-{course}-{search_text}")
    if not matches:
        st.info("Nobody on this roster matches the search.")
    with st.container(gap="xxsmall"):
        for student in page:
            show_alert_form(course, student)


def show_own_alerts(course: str, alerts: Sequence[tuple[RosterStudent, Alert]]) -> None:
    if not alerts:
        st.info("You have raised no alert in this course. Choose a student on the roster to raise one.")
    for student, alert in select_page(alerts, f"alerts-page-{course}"):
        with st.container(border=True, gap="xxsmall"):
            summary = f"{escape_markdown(alert.summary)}, {alert.raised_on:%d %b %Y}"
            st.markdown(f"{format_student(student)} · {summary} {format_status(alert)}")
            if alert.note:
                st.text(alert.note)


def render_page() -> None:
    st.title("My courses", anchor=False)
    courses = list_courses(get_session())
    if not courses:
        st.info(
            "No published list names its students' courses. Publish one with course records, or a course column."
            if get_session().actor.has_permission(Permission.TEACH_ALL)
            else "No course is assigned to you. An administrator can add your courses under People."
        )
        return
    course = st.selectbox("Course", courses, key="course", persist_state="session", width=280)
    roster = load_roster(get_session(), course)
    alerts = roster.list_alerts()
    closed_count = sum(alert.status is AlertStatus.CLOSED for _, alert in alerts)
    if roster.is_simulated:
        show_simulated_badge()
    st.markdown(
        f"**{format_student_count(len(roster.students))}.** Choose one to send an alert to their advisor."
        + f" Taken up: {closed_count:,} of your {pluralize(len(alerts), 'alert')}." * bool(alerts)
    )
    show_confirmation()
    roster_tab, alerts_tab = st.tabs(("Roster", "Your alerts"))
    with roster_tab:
        show_roster(course, roster)
    with alerts_tab:
        show_own_alerts(course, alerts)


render_page()
