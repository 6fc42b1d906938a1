"""The ranked student list, for advisors."""

import math
from collections.abc import Sequence
from functools import partial

import streamlit as st

from core.errors import pluralize
from core.outreach.playbook import Playbook
from core.population import PopulationSize
from core.reports.formatting import format_risk
from core.scoring.bands import BANDS
from core.scoring.reasons.themes import REASON_THEME_LABELS
from core.scoring.scored_student import ScoredStudent
from core.workflows.administration.audited_exports import export_risk_list
from core.workspace.permissions import Permission
from core.workspace.repositories.playbooks import load_playbook
from core.workspace.repositories.publications import list_visible_publications
from core.workspace.repositories.risk_lists.reader import (
    StoredList,
    StudentFilter,
    count_students,
    find_students,
    get_list,
    get_visible_counts,
)
from pages.components.advising.campaign_forms import show_start_button
from pages.components.advising.caseload_picker import select_caseload
from pages.components.advising.student_rows import show_next_action, show_reasons, show_student_link
from pages.components.common.downloads import show_table_export
from pages.components.common.list_notices import show_list_notices
from pages.components.common.list_status import warn_if_not_current
from pages.components.common.messages import escape_markdown, show_notes
from pages.components.common.selectors import (
    require_model,
    select_list,
    select_publication,
    show_publish_prompt,
    show_scoring_prompt,
    show_simulated_badge,
)
from pages.components.common.session import get_session
from pages.components.common.widgets import BAND_ICONS, format_band_badge

PAGE_SIZE = 15
COLUMN_LABELS = ("Student", "Risk", "Top reasons", "Next action")
COLUMN_WIDTHS = (4, 2, 8, 5)


def select_risk_list() -> StoredList | None:
    """Return the list to show, or None after showing an empty state. Advisors always get a current list."""
    publications = list_visible_publications(get_session())
    publication = select_publication(publications)
    if get_session().actor.has_permission(Permission.VIEW_STUDENTS):
        model, _ = require_model("Students", prefer_current=True, publication=publication)
        risk_list = select_list(model, prefer_current=True, publication=publication)
        if risk_list is None:
            st.title("Students", anchor=False)
            show_scoring_prompt()
        else:
            warn_if_not_current(risk_list)
        return risk_list
    if not publications:
        show_publish_prompt("Students")
        return None
    risk_list = get_list(get_session(), (publication or publications[0]).list_id)
    if risk_list.simulated:
        show_simulated_badge()
    return risk_list


def show_filters(list_id: int, programme_options: Sequence[str]) -> StudentFilter:
    # Not in the URL, where a name would stay in the browser's history.
    search = st.text_input(
        "Search", placeholder="Name or id", icon=":material/search:", key="search", persist_state="session"
    )
    bands = st.pills(
        "Band",
        BANDS,
        selection_mode="multi",
        format_func=lambda band: f"{BAND_ICONS[band]} {band}",
        key="band",
        persist_state="session",
    )
    programmes = []
    if programme_options:
        programmes = st.multiselect(
            "Programme", programme_options, placeholder="All", key="programme", persist_state="session"
        )
    themes = st.multiselect(
        "Theme",
        list(REASON_THEME_LABELS),
        format_func=REASON_THEME_LABELS.__getitem__,
        placeholder="All",
        key="theme",
        persist_state="session",
    )
    caseload_filter = select_caseload([list_id], "students-caseload")
    return StudentFilter(search, tuple(bands), tuple(programmes), tuple(themes), caseload_filter)


def show_student_row(list_id: int, student: ScoredStudent, playbook: Playbook) -> None:
    student_column, risk_column, reasons_column, action_column = st.columns(COLUMN_WIDTHS, gap="xsmall")
    with student_column.container(gap=None):
        show_student_link(list_id, student)
    with risk_column.container(gap=None):
        st.markdown(f"{format_band_badge(student.band)}  \n**{format_risk(student.risk)}**")
        if student.outcome is not None:
            st.caption(escape_markdown(f"Outcome: {student.outcome}"))
    with reasons_column.container(gap=None):
        show_reasons(student)
    with action_column.container(gap=None):
        show_next_action(student, playbook)


def show_students(list_id: int, student_filter: StudentFilter, match_count: int, playbook: Playbook) -> None:
    rows = st.container(gap="xsmall")
    key = f"page-{list_id}-{hash(student_filter)}"
    page_number = st.pagination(math.ceil(match_count / PAGE_SIZE), key=key, persist_state="session")
    header_columns = rows.container(key="column-headings").columns(COLUMN_WIDTHS, gap="xsmall")
    for label, column in zip(COLUMN_LABELS, header_columns, strict=True):
        column.caption(f"&nbsp;&nbsp;&nbsp;**{label}**")
    for student in find_students(get_session(), list_id, student_filter, (page_number - 1) * PAGE_SIZE, PAGE_SIZE):
        with rows.container(border=True):
            show_student_row(list_id, student, playbook)


def render_page() -> None:
    risk_list = select_risk_list()
    if risk_list is None:
        return
    playbook, counts = load_playbook(get_session()), get_visible_counts(get_session(), risk_list.id)
    if risk_list.is_holdout:
        title = f"Look back: {counts.high_count:,} of {counts.student_count:,} past students would have been High"
    else:
        title = f"{counts.high_count:,} students to contact first, of {counts.student_count:,}"
    st.title(title, anchor=False)
    if not risk_list.is_holdout:
        show_list_notices(risk_list.id, is_published=risk_list.is_published)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        student_filter = show_filters(risk_list.id, counts.programmes)
    match_count = count_students(get_session(), risk_list.id, student_filter)
    with st.container(horizontal=True, vertical_alignment="center"):
        has_enrolments = PopulationSize(counts.row_count, counts.student_count).unit == "enrolment"
        count_text = pluralize(match_count, "enrolment") if has_enrolments else f"{match_count:,}"
        caption = f"{count_text} shown, highest risk first. Reasons are patterns in past students, not causes."
        st.caption(caption, width="stretch")
        show_start_button(risk_list, student_filter, disabled=not match_count)
        stem = f"{'simulated-' * risk_list.simulated}risk-list-{risk_list.id}"
        export = partial(export_risk_list, get_session(), risk_list.id, student_filter, playbook)
        show_table_export(export, stem, f"Rows that match: {match_count:,}.", disabled=not match_count)
    if match_count:
        show_students(risk_list.id, student_filter, match_count, playbook)
        show_notes("Notes on this list", risk_list.warnings)
    elif counts.student_count:
        st.info("No student matches. Clear the search or a filter.")
    else:
        st.info("Nobody on this list is in your caseload. An administrator can assign students under People.")


render_page()
