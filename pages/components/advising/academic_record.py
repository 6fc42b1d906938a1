"""The cards of a student's terms, courses and coursework."""

import pandas as pd
import streamlit as st

from core.findings import MIN_GROUP_SIZE
from core.reports.charts.student import plot_terms
from core.reports.tables.student_record import (
    build_course_table,
    build_term_table,
    build_work_table,
    describe_latest_term,
    describe_work,
)
from core.scoring.records.student_record import StudentRecord
from pages.components.common.messages import escape_markdown
from pages.components.common.widgets import show_chart, show_table

_MAX_WORK_ROWS = 8


def show_academic_record(record: StudentRecord) -> None:
    """Show a card for each part of `record` that has data."""
    if record.terms:
        _show_terms_card(record)
    if record.course_results or (record.current_courses and not record.work):
        _show_courses_card(record)
    if record.work:
        _show_work_card(record)


def _show_text_table(table: pd.DataFrame, alt: str) -> None:
    """Unlike a data frame, this table wraps on a phone. Its cells are Markdown."""
    st.table(table.map(escape_markdown), border="horizontal", hide_index=True, alt=alt)


def _show_terms_card(record: StudentRecord) -> None:
    with st.card("Terms", icon=":material/school:", height="content"):
        st.text(describe_latest_term(record))
        if len(record.terms) > 1 and (figure := plot_terms(record)):
            show_chart(figure, "Their grades and credits in each term, beside their programme's")
        with st.expander("Each term", type="compact"):
            _show_text_table(build_term_table(record), "Their results in each term")
            st.caption(
                "The programme's figures are the averages of its students on this list, in the same term of their "
                f"studies. A term with fewer than {MIN_GROUP_SIZE} has none."
            )


def _show_courses_card(record: StudentRecord) -> None:
    results = record.course_results
    latest_results = [result for result in results if result.term == results[-1].term]
    with st.card("Courses", icon=":material/menu_book:", height="content"):
        if not {result.course for result in latest_results}.issuperset(record.current_courses):
            st.text(f"Now taking {', '.join(record.current_courses)}.")
        if latest_results:
            st.caption(escape_markdown(results[-1].term))
            _show_text_table(build_course_table(latest_results, include_term=False), "Their latest term's courses")
        if len(results) > len(latest_results):
            with st.expander("Earlier courses", type="compact"):
                earlier_results = [result for result in reversed(results) if result.term != results[-1].term]
                show_table(build_course_table(earlier_results, include_term=True), "Their earlier courses")


def _show_work_card(record: StudentRecord) -> None:
    items = record.work[::-1]
    has_several_courses = len({*record.current_courses, *(item.course for item in items)} - {""}) > 1
    caption = escape_markdown(f"Now taking {', '.join(record.current_courses)}") if record.current_courses else None
    with st.card("Coursework", icon=":material/assignment:", caption=caption, height="content"):
        st.text(describe_work(record))
        shown_items = items
        if len(items) > _MAX_WORK_ROWS:
            missed_items = record.missed_work[::-1]
            shown_items = [*missed_items, *(item for item in items if item not in missed_items)][:_MAX_WORK_ROWS]
        _show_text_table(build_work_table(shown_items, include_course=has_several_courses), "Their latest work")
        if len(items) > _MAX_WORK_ROWS:
            with st.expander(f"All {len(items):,}", type="compact"):
                show_table(build_work_table(items, include_course=has_several_courses), "All of their work")
