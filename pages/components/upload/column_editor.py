"""Editors for column metadata, code names and derived columns."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, get_args

import streamlit as st

from core.dataset.layout.schema import THEME_LABELS, Arithmetic, Kind, Role
from core.errors import InputError
from core.reports.tables.layout import build_codes_table, build_columns_table
from core.workflows.datasets.draft import CohortDraft
from pages.components.common.messages import escape_markdown

from .draft_state import apply_corrections, get_upload_session, get_widget_key, show_correction_errors

_HELP = {
    "role": "Only an input reaches the model. Protected columns are never shown as a reason.",
    "known_at": "start, term:1 or day:30. A column known after the checkpoint is left out.",
    "confirmed": "Tick if it really is known at the checkpoint. It is then kept, even if it looks like a leak.",
}


def bind_grid(
    name: str, row_names: Sequence[str], edit_cell: Callable[[CohortDraft, str, str, Any], CohortDraft]
) -> dict[str, Any]:
    """Show the grid's errors, and return the arguments that make it call `edit_cell(draft, row_name, field, value)`.

    The key is the same from edit to edit, so the grid keeps its scroll position, selection and open cell. The browser
    holds each edit until the data has the same value, so a rejected one is sent again until it is corrected.
    """
    upload_session = get_upload_session()
    control = f"{name}-{upload_session.grid_version}-{hash(tuple(row_names))}"
    key = get_widget_key(control)

    def apply_edit(row_name: str, field: str, value: Any, draft: CohortDraft) -> CohortDraft:
        try:
            return edit_cell(draft, row_name, field, value)
        except InputError as error:
            raise InputError(t"The change to '{row_name}' is not applied. {error.message}") from error

    def apply_edits() -> None:
        rows = st.session_state[key]["edited_rows"].items()
        edits = [(row_names[int(row)], field, value) for row, changes in rows for field, value in changes.items()]
        apply_corrections(control, *(partial(apply_edit, *edit) for edit in edits))

    if key not in st.session_state:
        upload_session.errors.pop(control, None)
    show_correction_errors(control, keep=True)
    return {"key": key, "on_change": apply_edits}


def render_column_editor(draft: CohortDraft) -> None:
    names, config = draft.layout.column_names, st.column_config
    binding = bind_grid(
        "columns", names, lambda draft, name, field, value: draft.with_column_edits({name: {field: value}})
    )
    st.data_editor(
        build_columns_table(draft.validation.cohort, draft.validation.exclusion_reasons),
        hide_index=True,
        disabled=("name", "blank", "status"),
        height=min(460, 40 + 34 * len(names)),
        placeholder="",
        alt="Each column's role, kind, label and theme",
        column_config={
            "name": config.TextColumn("Column", pinned=True, width=220),
            "role": config.SelectboxColumn("Role", options=get_args(Role), required=True, help=_HELP["role"]),
            "kind": config.SelectboxColumn("Kind", options=get_args(Kind), required=True),
            "status": config.TextColumn("In the model", width=190),
            "blank": config.NumberColumn("Blank", format="localized"),
            "label": config.TextColumn("Label", width=170),
            "theme": config.SelectboxColumn("Theme", options=list(THEME_LABELS), required=True),
            "known_at": config.TextColumn("Known at", help=_HELP["known_at"]),
            "confirmed": config.CheckboxColumn("Confirmed", help=_HELP["confirmed"]),
            "programme": config.CheckboxColumn("Programme"),
            "changeable": config.CheckboxColumn("Student can change"),
        },
        **binding,
    )


def render_code_editor(draft: CohortDraft) -> None:
    text_columns = draft.validation.cohort.text_columns
    category_names = [
        column.name for column in draft.layout.columns if column.kind == "category" and column.name in text_columns
    ]
    name = st.selectbox(
        "Column", category_names, index=None, placeholder="Choose a column of codes", key="coded-column"
    )
    if name is None:
        return
    codes = build_codes_table(draft.layout.get_column(name), text_columns[name])
    binding = bind_grid(
        f"codes-{name}", list(codes["Code"]), lambda draft, code, _, value: draft.with_code_names(name, {code: value})
    )
    st.data_editor(codes, hide_index=True, disabled=("Code", "Rows"), alt="A name for each code", **binding)


def render_derived_column_form(draft: CohortDraft) -> None:
    operand_names = [column.name for column in draft.layout.columns if column.kind in ("number", "date")]
    # The keys change when a column is added, so the form is cleared after a success and keeps its values after an
    # error.
    prefix = get_widget_key(f"derived-{len(draft.layout.columns)}")
    keys = [f"{prefix}-{argument}" for argument in ("name", "formula", "operands", "theme")]

    def add_column() -> None:
        apply_corrections("derived", lambda draft: draft.with_derived_column(*(st.session_state[key] for key in keys)))

    with st.form(prefix, border=False):
        with st.container(horizontal=True):
            st.text_input("Name of the new input", placeholder="Such as Pass rate", key=keys[0])
            st.selectbox("It is the", get_args(Arithmetic), width=140, key=keys[1])
            st.multiselect("Of these, in order", operand_names, key=keys[2])
            st.selectbox("Theme", list(THEME_LABELS), format_func=THEME_LABELS.__getitem__, width=200, key=keys[3])
        show_correction_errors("derived")
        st.form_submit_button("Add the input", on_click=add_column)
    if derived_names := [column.name for column in draft.layout.columns if column.is_derived]:
        st.caption(escape_markdown(f"Derived inputs: {', '.join(derived_names)}."))
