"""The checkboxes with which a person accepts a list's blocking findings."""

import streamlit as st

from core.findings import Finding
from core.workflows.publishing.preview import PublicationPreview

from .messages import escape_markdown, render_for_screen


def select_accepted_codes(preview: PublicationPreview, findings: list[Finding]) -> set[str]:
    """Show each blocking finding with a checkbox, and return the codes whose findings are all accepted."""
    unaccepted_codes = set()
    for finding in dict.fromkeys(findings):
        # Keyed by the text, so that an acceptance does not carry over to a finding that has changed.
        key = f"accept-{preview.stored_list.id}-{preview.previous_list_id}-{hash(finding)}"
        with st.container(border=True, gap="xsmall"):
            st.error(escape_markdown(render_for_screen(finding)), icon=":material/block:")
            if not st.checkbox(f"Accept `{finding.code}` and publish despite it", key=key):
                unaccepted_codes.add(finding.code)
    return {finding.code for finding in findings} - unaccepted_codes
