"""The order of the terms in each records table, and its correction."""

import streamlit as st

from core.dataset.term_calendar.description import CalendarSummary, summarize_calendars
from core.workflows.datasets.draft import CohortDraft
from pages.components.common.messages import escape_markdown
from pages.components.common.session import get_session

from .draft_state import bind_widget, change_history, show_correction_errors


def render_calendar_editor(draft: CohortDraft) -> None:
    if calendars := summarize_calendars(draft.validation.cohort):
        with st.card("Term calendar", caption="Checkpoints count main terms in this order", height="content"):
            for calendar in calendars:
                _render_calendar(calendar)


def _render_calendar(calendar: CalendarSummary) -> None:
    st.markdown(escape_markdown(f"{calendar.file_name}: {calendar.text}"))
    if len(calendar.names) < 2:
        return
    control, order_text = f"term-order-{calendar.table}", ", ".join(calendar.names)

    def submit_order(text: str) -> None:
        change_history(control, lambda state: state.with_term_order(get_session(), calendar.table, text))

    st.text_input(
        "Terms that share a year in this file, earliest first",
        order_text,
        width=420,
        help="Fall, Spring if the year is an academic year. Spring, Fall if it is a calendar year.",
        **bind_widget(control, order_text, submit_order),
    )
    show_correction_errors(control)
