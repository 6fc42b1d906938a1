"""Adds the result of a saved source to the draft."""

import streamlit as st

from core.workflows.datasets.draft_files import FileUse
from core.workflows.refresh.reading import read_source
from core.workspace.repositories.refresh.sources import list_sources
from pages.components.common.messages import display_errors
from pages.components.common.session import get_session

from .draft_state import get_upload_session, get_widget_key

_USES: dict[str, FileUse] = {"The cohort": "cohort", "Records": "records", "A table to join": "join"}


def render_source_picker() -> None:
    if not (sources := list_sources(get_session())):
        return
    with st.expander("Use a saved source", icon=":material/database:"):
        with st.form(get_widget_key("source"), border=False):
            left, right = st.columns(2)
            source_id = left.selectbox("Source", list(sources), format_func=lambda key: sources[key].name)
            use = _USES[right.selectbox("Use it as", list(_USES))]
            is_submitted = st.form_submit_button("Read the source", icon=":material/download:")
        if is_submitted:
            with display_errors(), st.spinner("Running the query"):
                upload_session = get_upload_session()
                table = read_source(get_session(), source_id, use)
                upload_session.files = upload_session.files.add_query_result(use, table)
                if use == "cohort":
                    # The uploader would still show the file that this replaces.
                    upload_session.widget_versions[use] += 1
                st.rerun()
