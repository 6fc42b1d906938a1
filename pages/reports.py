"""The Reports page: preview and download of the leadership brief and the model card."""

import streamlit as st

from core.reports.html.model_reports import ReportKind, render_overview_brief, render_report
from core.workflows.overview.current_lists import load_overview
from core.workspace.repositories.playbooks import load_band_policy, load_queue_settings
from pages.components.common.downloads import show_download_button
from pages.components.common.selectors import require_model
from pages.components.common.session import get_session

REPORTS: dict[ReportKind, tuple[str, str]] = {
    "brief": ("Leadership brief", "Until a list is published, it covers the model alone."),
    "card": ("Model card", "For a reviewer: the data, the columns left out, the evidence, fairness and limits."),
}
_KIND_KEY = "report-kind"


def render_page() -> None:
    kind: ReportKind = st.session_state.get(_KIND_KEY, "brief")
    title, description = REPORTS[kind]
    stem = title.lower().replace(" ", "-")
    # One element always exists, so that the model selector does not remount the elements after it.
    with st.container():
        # The brief is passed on, so it hides small counts whoever prints it.
        if kind == "brief" and (overview := load_overview(get_session(), suppress=True)):
            document, file_name = render_overview_brief(overview), f"{stem}.html"
            description = "Overview's five answers for the current lists."
        else:
            model, card = require_model("Reports")
            rule, queue_settings = load_band_policy(get_session(), model.id).rule, load_queue_settings(get_session())
            document = render_report(kind, card, model.name, rule=rule, weekly_capacity=queue_settings.capacity)
            file_name = f"{stem}-{model.id}.html"
    st.title("Reports to pass on", anchor=False)
    st.caption("Each is one file that opens offline and prints well. Neither holds a student's data.")
    with st.container(horizontal=True, vertical_alignment="center"):
        st.segmented_control(
            "Report",
            list(REPORTS),
            default="brief",
            format_func=lambda kind: REPORTS[kind][0],
            required=True,
            label_visibility="collapsed",
            key=_KIND_KEY,
        )
        st.caption(description, width="stretch")
        show_download_button(f"Download the {title.lower()}", lambda: document, file_name, type="primary")
    st.iframe(document.decode(), height=560, alt=title)


render_page()
