"""The file uploaders, the list of the draft's files, and the reading options."""

from functools import partial
from typing import Any

import streamlit as st

from core import ASSETS
from core.dataset.layout.storage import load_builtin_layouts
from core.ingestion.parsers.numbers import DecimalMark
from core.ingestion.readers.dispatch import InputFile
from core.workflows.datasets.draft_files import DraftFile, FileUse
from core.workflows.datasets.upload_state import UploadState
from pages.components.common.downloads import show_download_button
from pages.components.common.messages import escape_markdown
from pages.components.common.session import get_session

from .draft_state import bind_widget, get_upload_session, get_widget_key
from .source_picker import render_source_picker

_DECIMAL_MARKS: dict[str, DecimalMark | None] = {
    "As the values show": None,
    "Point: 1,234.5": ".",
    "Comma: 1.234,5": ",",
}
_DATE_ORDERS = {"As the values show": None, "Day first": True, "Month first": False}
_USE_LABELS: dict[FileUse, str] = {"cohort": "Cohort", "records": "Records", "join": "Joined", "layout": "Layout"}


def render_file_pickers() -> UploadState:
    """Render the file controls, and return the upload's state, read again if a file or an option has changed."""
    upload_session = get_upload_session()
    left, right = st.columns(2)
    with left:
        _render_uploader("cohort", "The cohort: a row for each student (CSV, TSV, Excel or Parquet)")
        with st.container(key="held-files", gap="xsmall"):
            for use in _USE_LABELS:
                for file in upload_session.files.get_files(use):
                    _render_file_row(file)
        show_download_button(
            "Download a template", (ASSETS / "template.csv").read_bytes, "template.csv", type="tertiary"
        )
    with right.container():
        render_source_picker()
    with right.expander("Further tables", icon=":material/table:"):
        _render_uploader("records", "Records: terms, grades, submissions, a Moodle log", multiple=True)
        _render_uploader("join", "Tables to join: registrations, degrees, Canvas or Moodle grades", multiple=True)
    with right.expander("Reading options", icon=":material/tune:"):
        _render_reading_options()
        _render_uploader("layout", "Or a saved layout (TOML)")
    with st.container():
        if upload_session.files is not upload_session.state.files:
            with st.spinner("Reading and checking"):
                upload_session.state = upload_session.state.with_files(get_session(), upload_session.files)
                upload_session.grid_version += 1
    return upload_session.state


def _render_uploader(use: FileUse, label: str, *, multiple: bool = False) -> None:
    """Copy the widget's additions and removals to the draft, which keeps its files when the page is left.

    The widget is not reset after an upload, because that would discard another one in progress.
    """
    upload_session = get_upload_session()
    key = get_widget_key(f"{use}-{upload_session.widget_versions[use]}")
    if key not in st.session_state:
        upload_session.uploader_file_ids[use] = set()

    def sync_files() -> None:
        value, previous_ids = st.session_state[key], upload_session.uploader_file_ids[use]
        uploads = {file.file_id: file for file in filter(None, value if multiple else [value])}
        for file_id in previous_ids - uploads.keys():
            upload_session.files = upload_session.files.remove_file(file_id)
        for file_id, file in uploads.items():
            if file_id not in previous_ids:
                content = InputFile(file.name, file.getvalue())
                upload_session.files = upload_session.files.add_file(use, content, file_id)
        upload_session.uploader_file_ids[use] = set(uploads)

    st.file_uploader(label, accept_multiple_files=multiple, key=key, on_change=sync_files)


def _render_file_row(file: DraftFile) -> None:
    upload_session, name = get_upload_session(), escape_markdown(file.content.name)

    def set_sheet(sheet: str) -> None:
        upload_session.files = upload_session.files.set_sheet(file.id, sheet)

    def remove_file() -> None:
        upload_session.files = upload_session.files.remove_file(file.id)
        # A widget's files cannot be removed one by one from here, so it is emptied. The draft keeps the others.
        upload_session.widget_versions[file.use] += 1

    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f":gray-badge[{_USE_LABELS[file.use]}] {name}", width="stretch")
        if file.is_workbook and file.use != "cohort":
            binding = bind_widget(f"sheet-{file.id}", file.sheet, set_sheet)
            st.text_input(
                f"Sheet of {name}", file.sheet, placeholder="Sheet", label_visibility="collapsed", width=130, **binding
            )
        st.button("Remove", key=f"remove-{file.id}", type="tertiary", icon=":material/close:", on_click=remove_file)


def _render_reading_options() -> None:
    left, right = st.columns(2)
    left.text_input("Sheet", placeholder="The one with the data", **_bind_text("sheet"))
    right.text_input("Code page", placeholder="Such as cp1250 or gbk", **_bind_text("encoding"))
    left.selectbox("Decimal mark", **_bind_choice("decimal", _DECIMAL_MARKS))
    right.selectbox("Dates", **_bind_choice("day_first", _DATE_ORDERS))
    left.text_input("Student id column", placeholder="Guessed", **_bind_text("student_id"))
    layouts = {"Recognised": None} | {name: name for name in load_builtin_layouts()}
    right.selectbox("Layout", **_bind_choice("layout_name", layouts))


def _bind_text(option: str) -> dict[str, Any]:
    value = getattr(get_upload_session().files, option)
    return {"value": value} | bind_widget(option, value, partial(_set_option, option))


def _bind_choice(option: str, values_by_label: dict[str, Any]) -> dict[str, Any]:
    labels = list(values_by_label)
    index = list(values_by_label.values()).index(getattr(get_upload_session().files, option))
    binding = bind_widget(option, labels[index], lambda label: _set_option(option, values_by_label[label]))
    return {"options": labels, "index": index} | binding


def _set_option(option: str, value: Any) -> None:
    upload_session = get_upload_session()
    upload_session.files = upload_session.files.set_options(**{option: value})
