"""The contact log page, for advisors."""

import math
from functools import partial

import streamlit as st

from core.outreach.contact_log import KIND_LABELS, EntryKind
from core.workflows.administration.audited_exports import export_contact_log
from core.workspace.repositories.contact_log import count_entries, find_entry_students, list_entries
from core.workspace.repositories.publications import list_current_publications
from pages.components.advising.entry_forms import show_entry
from pages.components.advising.student_rows import show_student_link
from pages.components.common.downloads import show_table_export
from pages.components.common.messages import show_confirmation
from pages.components.common.selectors import show_simulated_badge
from pages.components.common.session import get_session

PAGE_SIZE = 15


def show_entries(kinds: list[EntryKind], entry_count: int) -> None:
    rows = st.container(gap="xsmall")
    page_number = st.pagination(math.ceil(entry_count / PAGE_SIZE), key=f"log-page-{kinds}", persist_state="session")
    histories = list_entries(get_session(), kinds, (page_number - 1) * PAGE_SIZE, PAGE_SIZE)
    students_by_key = find_entry_students(get_session(), histories)
    for history in histories:
        student_column, entry_column = rows.container(border=True).columns((1, 3), gap="xsmall")
        student = None
        with student_column.container(gap=None):
            if history.student_key in students_by_key:
                list_id, student = students_by_key[history.student_key]
                show_student_link(list_id, student)
            else:
                st.caption("On no published list. The export has their id.")
        with entry_column.container(gap=None):
            show_entry(history, student)


def render_page() -> None:
    counts = count_entries(get_session())
    if any(publication.simulated for publication in list_current_publications(get_session())):
        show_simulated_badge()
    if not counts.counts_by_kind:
        st.title("Contact log", anchor=False)
        st.info("Nothing is logged yet. Log a contact from This week, or from a student's screen.")
        return
    st.title(f"Contacts logged: {counts.contact_count:,}. Students reached: {counts.reached_count:,}", anchor=False)
    show_confirmation()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        kinds = st.pills(
            "Show",
            list(KIND_LABELS),
            selection_mode="multi",
            format_func=KIND_LABELS.__getitem__,
            key="log-kinds",
            persist_state="session",
        )
        entry_count = sum(count for kind, count in counts.counts_by_kind.items() if not kinds or kind in kinds)
        st.space("stretch")
        description = f"Entries that match: {entry_count:,}. Each version of an amended entry has a row."
        export = partial(export_contact_log, get_session(), kinds=kinds)
        show_table_export(export, "contact-log", description, disabled=not entry_count)
    if entry_count:
        show_entries(kinds, entry_count)
    else:
        st.info("Nothing of that kind is logged. Clear the filter.")


render_page()
