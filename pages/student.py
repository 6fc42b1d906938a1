"""One student's page: risk, reasons, recommended actions, academic record and timeline."""

from functools import partial

import streamlit as st

from core.reports.charts.student import plot_waterfall
from core.reports.formatting import format_risk
from core.reports.text.advising import describe_risk_change
from core.workflows.advising.student_profile import StudentProfile, export_printable_record, load_student_profile
from core.workspace.permissions import Permission
from core.workspace.repositories.risk_lists.reader import ListStatus
from pages.components.advising.academic_record import show_academic_record
from pages.components.advising.courses import show_course_warnings, show_courses
from pages.components.advising.entry_forms import show_entry_button
from pages.components.advising.forecast import show_forecast
from pages.components.advising.timeline import show_timeline
from pages.components.advising.what_if import show_what_if
from pages.components.common.downloads import show_download_button
from pages.components.common.messages import escape_markdown, show_confirmation
from pages.components.common.selectors import show_simulated_badge
from pages.components.common.session import get_session
from pages.components.common.widgets import format_band_badge, show_chart

MAX_CHANGES = 5
MAX_ID_DIGITS = 9


def parse_query_parameters() -> tuple[int, int] | None:
    """Return the list id and row index in the URL, or None if either is missing or malformed."""
    values = [st.query_params.get(name, "") for name in ("list", "row")]
    if not all(value.isdecimal() and len(value) <= MAX_ID_DIGITS for value in values):
        return None
    list_id, row_index = map(int, values)
    return list_id, row_index


def show_header(profile: StudentProfile, list_id: int, row_index: int) -> None:
    student = profile.student
    st.title(escape_markdown(f"{student.title}: {student.band} risk, {format_risk(student.risk)}"), anchor=False)
    details = (student.subtitle, profile.stage_text, student.contact, student.advisor and f"Advisor: {student.advisor}")
    band_text = f"{format_band_badge(student.band)} {escape_markdown(profile.band_outcomes_text)}"
    st.markdown(f"{escape_markdown(' · '.join(filter(None, details)))}  \n{band_text}")
    with st.container(horizontal=True):
        if profile.log is not None:
            show_entry_button("contact", student, "primary")
            show_entry_button("snooze", student, "secondary")
            show_entry_button("disagreement", student, "secondary")
        export = partial(export_printable_record, get_session(), list_id, row_index)
        show_download_button("Printable record", export, "advising-record.html")


def show_standings(profile: StudentProfile) -> None:
    if len(profile.view.standings) < 2:
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        for standing in profile.view.standings:
            point = standing.point
            is_shown = point.list_id == profile.view.detail.stored_list.id
            label = f"{escape_markdown(standing.list_name)}: {format_band_badge(point.band)} {format_risk(point.risk)}"
            label += "" if standing.is_current else f", last listed {point.as_of:%d %b %Y}"
            if is_shown:
                st.markdown(f"**{label}** (shown here)")
            else:
                parameters = {"list": str(point.list_id), "row": str(point.row)}
                st.page_link("pages/student.py", label=label, icon=":material/list:", query_params=parameters)


def show_notices(profile: StudentProfile) -> None:
    student = profile.student
    if student.outcome is not None:
        message = f"A past student, scored by a model that had not seen them. Their outcome: {student.outcome}."
        st.info(escape_markdown(message))
    elif not profile.view.history:
        st.info("This list is not published, so advisors do not see it and nothing can be logged from it.")
    if profile.view.detail.stored_list.status is ListStatus.ENDED:
        st.info(f"This list has ended. This is their last record on it, of {profile.as_of:%d %B %Y}.")
    elif profile.is_delisted:
        st.info(f"They are not on the current list. This is their last record, of {profile.as_of:%d %B %Y}.")
    if student.notes:
        st.warning(escape_markdown(student.notes), icon=":material/info:")
    if course_advice := profile.view.detail.courses:
        show_course_warnings(course_advice)


def show_reasons_card(profile: StudentProfile) -> None:
    with st.card("Why", icon=":material/help:", caption="Patterns in past students, not causes", height="content"):
        reasons = [f"{rank}. {reason}" for rank, reason in enumerate(profile.student.reasons, 1)]
        st.text("\n".join(reasons) or "Nothing in their record stands out.")
        if profile.strengths:
            st.markdown("**Strengths**")
            st.text("\n".join(f"• {contribution.description}" for contribution in profile.strengths))
        if other_rows := profile.view.other_rows:
            st.markdown("**Their other rows on this list**")
            st.text("\n".join(f"• {row.subtitle}: {row.band}, {format_risk(row.risk)}" for row in other_rows))


def show_changes_card(profile: StudentProfile) -> None:
    view = profile.view
    if not view.previous:
        return
    caption = f"Since the list of {view.history[-2].as_of:%d %B %Y}"
    if as_of_time := view.previous.stored_list.as_of_time:
        caption += escape_markdown(f", as of {as_of_time}")
    with st.card("What changed", icon=":material/difference:", caption=caption, height="content"):
        st.markdown(
            describe_risk_change(view.previous.student, profile.student)
            + " The two lists come from different models, which may explain some of it." * profile.model_has_changed
        )
        lines = [
            f"• {change.label}: from {change.previous} to {change.current}" for change in profile.changes[:MAX_CHANGES]
        ]
        st.text("\n".join(lines) or profile.no_changes_text)


def show_intervention_card(profile: StudentProfile) -> None:
    student = profile.student
    support_level = profile.playbook.bands[student.band]
    title = escape_markdown(f"What to do: {support_level.name.lower()}")
    with st.card(title, caption=escape_markdown(support_level.timing), icon=":material/handshake:", height="content"):
        for intervention in profile.playbook.get_interventions(student.band, student.themes):
            with st.container(gap=None):
                st.markdown(f"**{escape_markdown(intervention.action)}**")
                st.caption(escape_markdown(f"{intervention.kind} · Refer to {intervention.office}"))


def show_message_card(profile: StudentProfile) -> None:
    with st.card("A message to send", icon=":material/mail:", height="content"):
        st.code(profile.email.body, language=None, wrap_lines=True)
        st.link_button("Open in mail", profile.email.mailto, icon=":material/outgoing_mail:")


def show_summary(profile: StudentProfile) -> None:
    show_forecast(profile.card, profile.view.detail.probabilities, profile.view.detail.checkpoint)
    record = profile.view.record
    record_column, actions_column = st.columns(2)
    with record_column:
        show_reasons_card(profile)
        show_academic_record(record)
        show_changes_card(profile)
    with actions_column:
        show_intervention_card(profile)
    with record_column if record.is_empty else actions_column:
        show_timeline(profile)
    with actions_column:
        show_message_card(profile)


def show_contributions(profile: StudentProfile) -> None:
    figure = plot_waterfall(profile.contributions, profile.view.detail.stored_list.typical_risk, profile.student.risk)
    show_chart(figure, "How each input moves this student's risk from the typical student's")
    st.caption(
        "These are patterns in past students, not causes. Background sums what nobody can act on."
        + " The sizes are approximate." * (not profile.card.has_exact_shap)
    )


def render_page() -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        if get_session().actor.has_permission(Permission.ADVISE):
            st.page_link("pages/week.py", label="This week", icon=":material/arrow_back:")
        st.page_link("pages/students.py", label="All students", icon=":material/groups:")
        badge_container = st.container()
    parameters = parse_query_parameters()
    if parameters is None:
        st.info("Choose a student from a list.")
        return
    list_id, row_index = parameters
    profile = load_student_profile(get_session(), list_id, row_index)
    if profile.is_simulated:
        with badge_container:
            show_simulated_badge()
    show_header(profile, list_id, row_index)
    show_confirmation()
    with st.container():
        show_standings(profile)
        show_notices(profile)

    course_advice, band = profile.view.detail.courses, profile.student.band
    if course_advice and not course_advice.is_informative(band):
        course_advice = None
    tabs = st.tabs(["Summary", "Every reason", "What if", *["Next courses"] * bool(course_advice)])
    with tabs[0]:
        show_summary(profile)
    with tabs[1]:
        show_contributions(profile)
    with tabs[2]:
        show_what_if(profile)
    if course_advice:
        with tabs[3]:
            show_courses(course_advice, band, profile.student.student_key)


render_page()
