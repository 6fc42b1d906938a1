"""The upload under review in this session, and the binding of widgets to it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import streamlit as st

from core.errors import InputError
from core.workflows.datasets.draft import CohortDraft
from core.workflows.datasets.draft_files import DraftFiles, FileUse
from core.workflows.datasets.upload_state import UploadState
from pages.components.common.messages import show_error


@dataclass
class UploadSession:
    """`files` is ahead of `state.files` from a widget's callback until the page has read them.

    `errors` has the errors of each control. A new `grid_version` discards the edits that grids hold in the browser.
    """

    id: int
    state: UploadState
    files: DraftFiles
    errors: dict[str, list[InputError]] = field(default_factory=dict)
    widget_versions: Counter[str] = field(default_factory=Counter)
    grid_version: int = 0
    uploader_file_ids: dict[FileUse, set[str]] = field(default_factory=dict)


def get_upload_session() -> UploadSession:
    if "upload" not in st.session_state:
        open_upload(UploadState())
    upload_session: UploadSession = st.session_state["upload"]
    return upload_session


def open_upload(state: UploadState) -> None:
    """Reset the session to `state`, which is a stored cohort's or empty."""
    session_id = st.session_state["upload"].id + 1 if "upload" in st.session_state else 0
    st.session_state["upload"] = UploadSession(session_id, state, state.files)


def get_widget_key(control: str) -> str:
    return f"upload-{get_upload_session().id}-{control}"


def bind_widget(control: str, value: Any, on_change: Callable[[Any], None]) -> dict[str, Any]:
    """Return the key and callback of a widget whose default is `value`.

    The key changes only if the widget holds another value, so it keeps the focus through its own changes. Assigning
    to its state instead would race with a change that the browser is sending.
    """
    versions = get_upload_session().widget_versions
    if st.session_state.get(get_widget_key(f"{control}-{versions[control]}"), value) != value:
        versions[control] += 1
    key = get_widget_key(f"{control}-{versions[control]}")
    return {"key": key, "on_change": lambda: on_change(st.session_state[key])}


def bind_correction(control: str, value: Any, change: Callable[[CohortDraft, Any], CohortDraft]) -> dict[str, Any]:
    """Return the key and callback of a widget whose default is `value`, and whose changes correct the draft."""
    return bind_widget(
        control, value, lambda new_value: apply_corrections(control, lambda draft: change(draft, new_value))
    )


def apply_corrections(control: str, *changes: Callable[[CohortDraft], CohortDraft]) -> None:
    """Apply each valid change, and keep the errors of the others for `show_correction_errors(control)`."""
    upload_session, errors = get_upload_session(), []
    for change in changes:
        try:
            upload_session.state = upload_session.state.with_correction(change)
        except InputError as error:
            errors.append(error.detach())
    upload_session.errors[control] = errors


def change_history(control: str, change: Callable[[UploadState], UploadState]) -> None:
    """Apply an answer or an undo, or keep its error for `show_correction_errors(control)`."""
    upload_session = get_upload_session()
    try:
        upload_session.state = change(upload_session.state)
    except InputError as error:
        upload_session.errors[control] = [error.detach()]
    upload_session.grid_version += 1


def show_correction_errors(*controls: str, keep: bool = False) -> None:
    """Show why the latest changes in `controls` were rejected: once, or with `keep`, until their next change."""
    errors = get_upload_session().errors
    # The container is always drawn, so that the elements after it keep their position and are not remounted.
    with st.container():
        for control in controls:
            for error in errors.get(control, ()) if keep else errors.pop(control, ()):
                show_error(error.message)
