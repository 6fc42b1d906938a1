"""The audit log page, for administrators."""

from functools import partial
from typing import get_args

import streamlit as st

from core.workflows.administration.audited_exports import export_audit_log
from core.workspace.repositories.audit_log import Action, read_audit_log
from core.workspace.repositories.students.erasure import find_student_keys
from pages.components.common.downloads import show_table_export
from pages.components.common.session import get_session

MAX_ROWS = 1000
COLUMN_LABELS = {"time_utc": "Time (UTC)", "who": "Who", "action": "Action", "what": "What", "student": "Student"}


def render_page() -> None:
    st.title("Audit log", anchor=False)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        actor_name = st.text_input("Who", placeholder="Part of an address")
        actions = tuple(st.multiselect("Action", get_args(Action), placeholder="All"))
        identifier = st.text_input("About the student", placeholder="Id, e-mail address or LMS id").strip()
    student_keys = find_student_keys(get_session(), identifier) if identifier else None
    events = read_audit_log(
        get_session(), actor_name=actor_name, actions=actions, student_keys=student_keys, limit=MAX_ROWS
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(f"The latest {len(events):,} lines that match. None can be changed or removed.", width="stretch")
        export = partial(
            export_audit_log, get_session(), actor_name=actor_name, actions=actions, student_keys=student_keys
        )
        show_table_export(export, "audit-log", "Every line that matches, however old.", disabled=events.empty)
    st.dataframe(events.rename(columns=COLUMN_LABELS), hide_index=True, height=500, alt="Who did what, newest first")


render_page()
