"""The page that exports or erases one student's data, for administrators."""

from functools import partial

import streamlit as st

from core.errors import pluralize
from core.workflows.administration.data_subject_requests import (
    describe_shared_identifiers,
    export_student,
    format_model_names,
    list_erasure_warnings,
    run_erasure,
)
from core.workspace.repositories.students.erasure import (
    NOT_FOUND_MESSAGE,
    ErasureReport,
    StudentSummary,
    find_student,
)
from pages.components.common.downloads import show_export_popover
from pages.components.common.messages import escape_markdown
from pages.components.common.session import get_session


def show_erasure_report(report: ErasureReport) -> None:
    row_count = sum(summary.row_count for summary in report.summaries.values())
    message = f"Erased, with their places on every list and their log. Rows removed from files: {row_count:,}."
    if not report.summaries:
        st.info(NOT_FOUND_MESSAGE)
    elif report.residues:
        st.info(message)
    else:
        st.success(message, icon=":material/check_circle:")
    for warning in list_erasure_warnings(report):
        st.warning(escape_markdown(warning), icon=":material/warning:")


def show_student_summary(summary: StudentSummary, identifier: str) -> None:
    identity = summary.identity
    title = f"{identity.name} ({identifier})" if identity.name else f"Student {identifier}"
    st.header(escape_markdown(title), anchor=False)
    aliases = ", ".join(dict.fromkeys(item.value for item in identity.identifiers if item.value != identifier.lower()))
    st.text(f"In {pluralize(summary.row_count, 'row')} of files." + (f" Also known as {aliases}." if aliases else ""))
    if shared_warning := describe_shared_identifiers(summary):
        st.warning(escape_markdown(shared_warning), icon=":material/warning:")


def show_export_controls(summary: StudentSummary, identifier: str) -> None:
    st.markdown("Their rows of every file, their place on every list, every version of their log, and who has looked.")
    files = {"Export everything": (partial(export_student, get_session(), identifier), "student-data.json")}
    show_export_popover(escape_markdown(f"One JSON file about {summary.identity.name or identifier}."), files)


def show_erasure_controls(summary: StudentSummary, identifier: str, erasure_count: int) -> None:
    st.markdown(
        "They leave every file, list and log, and the audit log no longer says who its lines were about. "
        "Backups and exports made earlier still hold them, and a later upload that has them brings them back."
    )
    if summary.affected_models:
        message = (
            "These models keep students' rows and may have this one's, so erasing withdraws them from use: "
            f"{format_model_names(summary.affected_models)}. Published lists stay, without what-if."
        )
        st.warning(escape_markdown(message))
    # The keys tie the confirmation to the student shown, whoever `identifier` resolves to later.
    confirmation_key = f"{erasure_count}-{summary.identity.student_keys[0]}"
    is_confirmed = st.checkbox("I understand that this cannot be undone", key=f"confirm-{confirmation_key}")
    if st.button("Erase for good", f"erase-{confirmation_key}", type="primary", disabled=not is_confirmed):
        with st.spinner("Erasing"):
            report = run_erasure(get_session(), [identifier])
            st.session_state.update(erasure_report=report, erasure_count=erasure_count + 1)
        st.rerun()


def render_page() -> None:
    st.title("Export or erase a student", anchor=False)
    with st.container():
        if report := st.session_state.pop("erasure_report", None):
            show_erasure_report(report)
    erasure_count = st.session_state.setdefault("erasure_count", 0)
    identifier = st.text_input(
        "Student id, e-mail address or LMS id",
        placeholder="As it is in the files",
        width=320,
        key=f"id-{erasure_count}",
    ).strip()
    if not identifier:
        st.info("Type any of a student's identifiers and press Enter.")
        return
    with st.spinner("Searching"):
        summary = find_student(get_session(), identifier)
    if summary is None:
        st.info(NOT_FOUND_MESSAGE)
        return
    show_student_summary(summary, identifier)
    export_column, erase_column = st.columns(2)
    with export_column, st.card("Export", icon=":material/download:"):
        show_export_controls(summary, identifier)
    with erase_column, st.card("Erase", icon=":material/person_remove:"):
        show_erasure_controls(summary, identifier, erasure_count)


render_page()
