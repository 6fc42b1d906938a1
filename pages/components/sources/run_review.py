"""A plan's runs: those that wait for a decision, and the history."""

import pandas as pd
import streamlit as st

from core.findings import Finding, Severity
from core.workflows.publishing.gate import evaluate_gate
from core.workflows.publishing.preview import preview_publication
from core.workflows.refresh.descriptions import describe_run
from core.workflows.refresh.review import accept_run, dismiss_run, get_data_date
from core.workspace.repositories.refresh.runs import RefreshRun
from core.workspace.repositories.refresh.schedule import convert_to_local_time
from pages.components.common.finding_acceptance import select_accepted_codes
from pages.components.common.messages import (
    display_errors,
    escape_markdown,
    render_for_screen,
    rerun_with_confirmation,
    show_error,
    show_notes,
)
from pages.components.common.session import get_session
from pages.components.common.widgets import show_table


def format_run(run: RefreshRun) -> str:
    return f"{convert_to_local_time(run.started_at):%d %B %Y, %H:%M}: {describe_run(run)}"


def show_run_review(run: RefreshRun) -> None:
    with st.container(border=True):
        st.markdown(f"**{escape_markdown(format_run(run))}**")
        details, buttons = st.container(), st.container(horizontal=True, vertical_alignment="center")
        with details, display_errors():
            if run.list_id is None:
                for finding in run.findings:
                    show_error(finding)
            else:
                blocking, accepted_codes = _review_blocked_list(run, run.list_id)
                is_blocked = any(finding.code not in accepted_codes for finding in blocking)
                if buttons.button("Publish to advisors", f"accept-run-{run.id}", type="primary", disabled=is_blocked):
                    accept_run(get_session(), run.id, accepted_codes)
                    rerun_with_confirmation(f"List {run.list_id} is published. Advisors see it now.")
        if buttons.button("Dismiss and delete the list" if run.list_id else "Dismiss", f"dismiss-run-{run.id}"):
            dismiss_run(get_session(), run.id)
            rerun_with_confirmation("The run is dismissed.")


def _review_blocked_list(run: RefreshRun, list_id: int) -> tuple[list[Finding], set[str]]:
    """The gate is evaluated again, since the current list may have changed after the run."""
    with st.spinner("Reviewing"):
        preview = preview_publication(get_session(), list_id, run.list_name)
        report = evaluate_gate(get_session(), preview, get_data_date(run))
    st.text(f"List {list_id}: {preview.headline} {preview.change_summary}")
    accepted_codes = select_accepted_codes(preview, report.blocking)
    show_notes("Drift and notes on the data", report.warnings)
    return report.blocking, accepted_codes


def show_run_history(runs: list[RefreshRun]) -> None:
    rows = [
        (
            f"{convert_to_local_time(run.started_at):%Y-%m-%d %H:%M}",
            run.started_by,
            describe_run(run),
            " ".join(render_for_screen(finding) for finding in run.findings if finding.severity is Severity.BLOCKING),
        )
        for run in runs
    ]
    with st.expander("Latest runs", icon=":material/history:"):
        show_table(pd.DataFrame(rows, columns=["Started", "By", "Result", "Blocking findings"]), "Runs, newest first")
