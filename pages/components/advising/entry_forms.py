"""A contact log entry, and the buttons that open the entry dialog. Buttons are keyed by student, not by row."""

from typing import Literal

import streamlit as st

from core.outreach.contact_log import EntryHistory, EntryKind
from core.scoring.scored_student import ScoredStudent
from core.workspace.repositories.contact_log import can_amend
from pages.components.common.messages import escape_markdown
from pages.components.common.session import get_session

from .entry_dialog import ACTION_LABELS, open_entry_dialog

_ICONS: dict[EntryKind, str] = {
    "contact": ":material/edit_note:",
    "snooze": ":material/snooze:",
    "disagreement": ":material/swap_vert:",
}


def show_entry_button(
    kind: EntryKind, student: ScoredStudent, type: Literal["primary", "secondary", "tertiary"]
) -> None:
    label, icon = ACTION_LABELS[kind], _ICONS[kind]
    key = f"{kind}-{student.student_key.encode().hex()}"
    st.button(label, key=key, icon=icon, type=type, on_click=open_entry_dialog, args=(kind, student))


def show_entry(history: EntryHistory, student: ScoredStudent | None) -> None:
    """Show an entry and its revisions. `student` is None if they are on no published list, which disables amending."""
    entry = history.entry
    with st.container(horizontal=True, vertical_alignment="center"):
        summary = escape_markdown(entry.summary)
        summary = f"~~{summary}~~ :gray-badge[Struck out]" if entry.is_retracted else summary
        st.markdown(f"**{entry.day:%d %b %Y}** · {summary} · {escape_markdown(history.author)}", width="stretch")
        if student and can_amend(get_session(), history.author_id):
            arguments = (entry.kind, student, history)
            st.button("Amend", key=f"amend-{history.id}", type="tertiary", on_click=open_entry_dialog, args=arguments)
    if entry.full_text:
        st.text(entry.full_text)
    if len(history.revisions) > 1:
        latest = history.revisions[-1]
        label = escape_markdown(f"Amended by {latest.author} on {latest.written_at_utc:%d %b %Y}")
        with st.expander(label, type="compact"):
            for revision in reversed(history.revisions[:-1]):
                description = f"{revision.entry.day:%d %b %Y}, {revision.entry.summary}"
                st.text(f"Before, by {revision.author}: {description}\n{revision.entry.full_text}")
