"""Course recommendations and warnings for one student, and a lookup of one course."""

import streamlit as st

from core.scoring.bands import Band
from core.scoring.courses.recommendations import CourseAdvice, CourseRecommendation
from pages.components.common.messages import escape_markdown


def show_course_warnings(advice: CourseAdvice) -> None:
    for recommendation in advice.risky_courses:
        st.warning(
            escape_markdown(f"They plan to take {recommendation.course}. {recommendation.warning}"),
            icon=":material/school:",
        )


@st.fragment
def show_courses(advice: CourseAdvice, band: Band, key: str) -> None:
    suggestions_column, lookup_column = st.columns(2)
    suggestions = advice.select_suggestions(band)
    risk_note = "" if band == "Low" else f" At {band} risk, fewer are shown, the least often failed first."
    caption = f"What similar students took next and passed.{risk_note} Prerequisites are not checked."
    with (
        suggestions_column,
        st.card("Courses to consider", icon=":material/school:", caption=caption, height="content"),
    ):
        for recommendation in suggestions:
            _show_recommendation(advice, recommendation)
        if not suggestions:
            st.text("No course stands out as one that similar students took next and passed.")
    with lookup_column, st.card("Check a course", icon=":material/search:", height="content"):
        recommendations = {recommendation.course: recommendation for recommendation in advice.recommendations}
        course = st.selectbox(
            "A course that they are thinking of",
            sorted(recommendations),
            None,
            key=f"course-{key}",
            placeholder="Choose a course",
        )
        if course is None:
            st.caption("The choice is of courses that they plan, or that similar students took next.")
        else:
            _show_recommendation(advice, recommendations[course])
            (st.warning if recommendations[course].has_high_failure_rate else st.text)(recommendations[course].warning)


def _show_recommendation(advice: CourseAdvice, recommendation: CourseRecommendation) -> None:
    with st.container(gap=None):
        grade = (
            "" if recommendation.expected_grade is None else f" · expected grade {recommendation.expected_grade:.1f}"
        )
        st.markdown(
            f"**{escape_markdown(recommendation.course)}**{grade}" + " :blue-badge[Planned]" * recommendation.is_planned
        )
        st.caption(advice.format_reason(recommendation))
