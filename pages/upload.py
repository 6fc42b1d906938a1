"""Upload a cohort, and check how it is read."""

import streamlit as st

from core.dataset.layout.storage import serialize_layout
from core.reports.tables.layout import build_preview_table
from core.workflows.datasets.draft import CohortDraft
from core.workflows.datasets.upload_state import UploadState
from pages.components.common.cohort_picker import preselect_cohort
from pages.components.common.column_usage import show_column_usage
from pages.components.common.downloads import show_download_button
from pages.components.common.messages import escape_markdown, show_error, show_notes
from pages.components.common.selectors import show_simulated_badge
from pages.components.common.session import get_session
from pages.components.upload.calendar_editor import render_calendar_editor
from pages.components.upload.column_editor import render_code_editor, render_column_editor, render_derived_column_form
from pages.components.upload.correction_history import render_history_buttons, show_skipped_corrections
from pages.components.upload.draft_state import get_widget_key, open_upload, show_correction_errors
from pages.components.upload.file_pickers import render_file_pickers
from pages.components.upload.grade_editor import render_grade_editor
from pages.components.upload.outcome_editor import render_outcome_editor
from pages.components.upload.question_form import render_question


def render_page() -> None:
    st.title("Upload and check", anchor=False)
    state = render_file_pickers()
    draft = state.draft
    if draft is None:
        _render_empty_state(state)
        return
    # One container for conditional elements, so that the editors below keep their position and are not remounted.
    with st.container():
        _render_summary(draft, state)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        _render_actions(draft)
        render_history_buttons(state)
    show_correction_errors("history")

    with st.card("Outcome", height="content"):
        render_outcome_editor(draft)
    with st.container():
        render_calendar_editor(draft)
    with st.container():
        if (exclusion_reasons := draft.validation.exclusion_reasons) is not None:
            with st.card("What the model will use", caption="Change a role under Columns, below", height="content"):
                show_column_usage(draft.layout, exclusion_reasons)
    columns_tab, preview_tab, grades_tab, codes_tab, derived_tab = st.tabs(
        ("Columns", "Preview", "Grade scale", "Name the codes", "Add a derived input")
    )
    with columns_tab:
        render_column_editor(draft)
    with preview_tab:
        st.dataframe(build_preview_table(draft.sources.cohort), placeholder="", alt="The first rows of the file")
    with grades_tab:
        render_grade_editor(draft)
    with codes_tab:
        render_code_editor(draft)
    with derived_tab:
        render_derived_column_form(draft)


def _render_empty_state(state: UploadState) -> None:
    if state.question:
        render_question(state)
        show_skipped_corrections(state)
    elif state.error:
        show_error(state.error.message)
    else:
        st.info("Upload past students with what became of them. Current ones can be in the same file, with no outcome.")
    if state.history.overrides and not state.question:
        st.caption("Your corrections are kept, and apply again once the files can be read.")
    if state.history.undo_stack:
        with st.container(horizontal=True):
            render_history_buttons(state)


def _render_summary(draft: CohortDraft, state: UploadState) -> None:
    result, stored_draft = draft.validation, state.stored_draft
    if draft.layout.simulated:
        show_simulated_badge()
    st.header(escape_markdown(result.headline), anchor=False)
    st.caption(
        escape_markdown(
            f"Read with the layout “{draft.recognised_layout_name}”."
            if draft.recognised_layout_name
            else "The layout is a guess: look over the columns below."
        )
    )
    if stored_draft and draft.cohort_id is None:
        st.caption(
            escape_markdown(f"These are not the files of “{stored_draft.name}”, so they are saved as a new cohort.")
        )
    render_question(state)
    if draft.is_all_current:
        st.info(
            "No outcome is known, so these are taken as current students. If they are past ones, choose the outcome."
        )
    elif result.training_error and not result.question:
        st.warning(escape_markdown(result.training_error.render(hints=False)), title="It cannot be trained on as it is")
    show_skipped_corrections(state)
    show_notes("Problems and notes", [*draft.resolved.notes, *result.warnings], expanded=True)


def _render_actions(draft: CohortDraft) -> None:
    name_key = get_widget_key(f"name-{draft.name}")
    name = st.text_input("Save as", draft.name, width=280, key=name_key, persist_state="session")
    step = "train" if draft.validation.plan else "publish" if draft.is_all_current else None
    label = f"Save and go on to {step}" if step else "Save as it is"
    if st.button(
        label, type="primary" if step else "secondary", icon=":material/save:", disabled=draft.validation.labels is None
    ):
        with st.spinner("Saving"):
            preselect_cohort(draft.save(get_session(), name))
        open_upload(UploadState())
        st.switch_page(f"pages/{step or 'cohorts'}.py")
    show_download_button("Download the layout", lambda: serialize_layout(draft.layout).encode(), "layout.toml")


render_page()
