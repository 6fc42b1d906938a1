"""Undoing corrections, and the list of those that do not fit the files."""

from collections.abc import Callable

import streamlit as st

from core.findings import Message
from core.workflows.datasets.upload_state import UploadState
from core.workspace.database.connection import WorkspaceSession
from pages.components.common.messages import show_notes
from pages.components.common.session import get_session

from .draft_state import change_history


def render_history_buttons(state: UploadState) -> None:
    for label, icon, change, is_available in (
        ("Undo", ":material/undo:", UploadState.undo, bool(state.history.undo_stack)),
        (
            "Discard corrections",
            ":material/restart_alt:",
            UploadState.without_corrections,
            bool(state.history.overrides),
        ),
    ):
        st.button(
            label, icon=icon, type="tertiary", disabled=not is_available, on_click=_revert_corrections, args=(change,)
        )


def show_skipped_corrections(state: UploadState) -> None:
    notes = [
        Message(t"Kept, but not applied: {override.describe()}. {error.message}")
        for override, error in state.skipped.items()
    ]
    show_notes("Corrections that do not fit these files", notes, expanded=True)


def _revert_corrections(change: Callable[[UploadState, WorkspaceSession], UploadState]) -> None:
    change_history("history", lambda state: change(state, get_session()))
