"""Cells of a student's row, shared by This week, Students and the contact log."""

from collections.abc import Sequence

import streamlit as st

from core.outreach.alerts import Alert
from core.outreach.playbook import Intervention, Playbook
from core.scoring.scored_student import ScoredStudent
from pages.components.common.messages import escape_markdown


def show_student_link(list_id: int, student: ScoredStudent) -> None:
    """Link to the student by `list_id` and row index, which are never reused, so no student id enters the browser's
    history.
    """
    st.page_link(
        "pages/student.py",
        label=f":blue[**{escape_markdown(student.title)}**]",
        icon=":material/person:",
        query_params={"list": str(list_id), "row": str(student.row)},
    )
    st.caption(escape_markdown(student.subtitle))


def show_alerts(alerts: Sequence[Alert]) -> None:
    for alert in alerts:
        title = escape_markdown(alert.title)
        st.markdown(f":orange[:material/notifications_active:] **{title}** :small[:gray[{alert.raised_on:%d %b}]]")
        if alert.note:
            st.text(alert.note)


def show_reasons(student: ScoredStudent) -> None:
    st.text("\n".join(student.reasons) or "Nothing in their record stands out.")
    if student.notes:
        st.caption(f":material/info: {escape_markdown(student.notes)}", wrap=False)


def show_next_action(student: ScoredStudent, playbook: Playbook) -> None:
    show_intervention(playbook.get_interventions(student.band, student.themes)[0])


def show_intervention(intervention: Intervention) -> None:
    st.text(intervention.action)
    st.caption(escape_markdown(f"Refer to {intervention.office}"))
