"""The freshness, the accepted findings and the drift of a risk list, for everyone who reads it."""

import streamlit as st

from core.findings import Severity
from core.workspace.repositories.publications import list_notices
from core.workspace.repositories.refresh.freshness import Freshness, get_freshness
from pages.components.common.messages import escape_markdown, render_for_screen, show_notes
from pages.components.common.session import get_session


def _show_freshness(freshness: Freshness, label: str) -> None:
    date_text = f"The data is from {freshness.as_of:%d %B %Y}"
    if freshness.checked_on:
        date_text += f", and was unchanged on {freshness.checked_on:%d %B %Y}"
    if freshness.missed_on:
        message = f"The refresh due on {freshness.missed_on:%d %B %Y} has not given a new list. {date_text}."
        st.warning(f"**{label}This list is overdue.** {message}", icon=":material/update:")
    else:
        st.caption(f"{label}{date_text}.")


def show_list_notices(list_id: int, *, is_published: bool = True, list_name: str = "") -> None:
    """`list_name` labels the notices, on a page that shows several lists."""
    notices, freshness = list_notices(get_session(), list_id), get_freshness(get_session(), list_id)
    # One element always exists, so that a new list does not remount the elements after it.
    with st.container(gap="xsmall") if notices or freshness else st.empty():
        prefix = "Published despite this finding" if is_published else "This finding blocks publication"
        label = f"{escape_markdown(list_name)}. " if list_name else ""
        if freshness:
            _show_freshness(freshness, label)
        for notice in notices:
            if notice.severity is Severity.BLOCKING:
                st.warning(
                    f"**{label}{prefix}:** {escape_markdown(render_for_screen(notice))}", icon=":material/warning:"
                )
        cautions = [notice for notice in notices if notice.severity is not Severity.BLOCKING]
        show_notes(f"{label}Read this list with care", cautions, expanded=len(cautions) <= 2)
