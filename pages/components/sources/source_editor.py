"""The saved queries: their previews for analysts, and their editor for administrators."""

import streamlit as st

from core.errors import format_names, pluralize
from core.ingestion.table import Table
from core.reports.tables.layout import build_preview_table
from core.workflows.refresh.configuration import delete_source, save_source
from core.workflows.refresh.reading import PREVIEW_ROW_COUNT, preview_query, preview_source
from core.workflows.sources.connections import CONNECTION_VARIABLE_PREFIX, list_connection_names
from core.workspace.permissions import Permission
from core.workspace.repositories.refresh.plans import RefreshPlan
from core.workspace.repositories.refresh.sources import Source
from pages.components.common.messages import display_errors, escape_markdown, rerun_with_confirmation
from pages.components.common.session import get_session
from pages.components.common.widgets import show_delete_button

_FORM_VERSION_KEY = "new-source-version"


def show_sources(sources: dict[int, Source], plans: list[RefreshPlan]) -> None:
    is_administrator, connection_names = (
        get_session().actor.has_permission(Permission.ADMINISTER),
        list_connection_names(),
    )
    if not connection_names:
        st.info(
            f"No database connection is configured. Set `{CONNECTION_VARIABLE_PREFIX}SIS` to the SQLAlchemy URL of a "
            "read-only account, and restart the server."
        )
    for source_id, source in sources.items():
        title = escape_markdown(f"{source.name} (connection {source.connection_name})")
        with st.expander(title, icon=":material/database:", key=f"source-{source_id}"):
            if is_administrator:
                _show_source_form(source, connection_names, f"source-form-{source_id}-{hash(source)}")
                _show_delete_control(source_id, plans)
            else:
                _show_saved_query(source_id, source)
    if is_administrator and connection_names:
        key = f"new-source-{st.session_state.get(_FORM_VERSION_KEY, 0)}"
        with st.expander("Add a source", expanded=not sources, icon=":material/add:", key=key):
            _show_source_form(Source("", connection_names[0], ""), connection_names, f"form-{key}")
    elif connection_names and not sources:
        st.info("There is no source yet. An administrator saves the queries here.")


def _show_delete_control(source_id: int, plans: list[RefreshPlan]) -> None:
    if list_names := [plan.list_name for plan in plans if source_id in plan.settings.source_ids]:
        text = f"The refresh of {format_names(list_names)} reads this source, so it cannot be deleted."
        st.caption(escape_markdown(text))
        return
    consequence = "The query is deleted. Cohorts and lists that were read with it are kept."
    show_delete_button(f"source-{source_id}", consequence, lambda: delete_source(get_session(), source_id))


def _show_saved_query(source_id: int, source: Source) -> None:
    st.code(source.query_text, "sql", wrap_lines=True)
    if st.button("Preview", key=f"preview-{source_id}", icon=":material/table:"):
        with display_errors(), st.spinner("Running the query"):
            _show_preview(preview_source(get_session(), source_id))


def _show_source_form(source: Source, connection_names: list[str], key: str) -> None:
    options = list(dict.fromkeys([*connection_names, source.connection_name]))
    with st.form(key, border=False, enter_to_submit=False):
        left, right = st.columns(2)
        name = left.text_input("Name", source.name, placeholder="students")
        connection_name = right.selectbox("Connection", options, options.index(source.connection_name))
        query_text = st.text_area("Query", source.query_text, height=160, placeholder="SELECT * FROM sis.students")
        with st.container(horizontal=True):
            is_saved = st.form_submit_button("Save source", type="primary", icon=":material/save:")
            is_previewed = st.form_submit_button("Preview", icon=":material/table:")
    edited_source = Source(name.strip(), connection_name, query_text, source.id)
    with st.container(), display_errors():
        if is_previewed:
            with st.spinner("Running the query"):
                _show_preview(preview_query(get_session(), edited_source))
        if is_saved:
            save_source(get_session(), edited_source)
            st.session_state[_FORM_VERSION_KEY] = st.session_state.get(_FORM_VERSION_KEY, 0) + (source.id is None)
            rerun_with_confirmation(f"Saved the source {edited_source.name}.")


def _show_preview(table: Table) -> None:
    rows_text = f"The first {len(table)} rows" if len(table) == PREVIEW_ROW_COUNT else pluralize(len(table), "row")
    st.caption(f"{rows_text}, with {pluralize(len(table.columns), 'column')}. This view is in the audit log.")
    st.dataframe(build_preview_table(table), placeholder="", height=250, alt="The first rows of the query's result")
