"""The storage page, for administrators: how long uploads are kept."""

import pandas as pd
import streamlit as st

from core.errors import pluralize
from core.workflows.administration.storage import set_retention_days
from core.workspace.repositories.storage.retention import (
    MAX_RETENTION_DAYS,
    MIN_RETENTION_DAYS,
    get_storage_status,
    list_expiring_uploads,
)
from pages.components.common.messages import display_errors, rerun_with_confirmation, show_confirmation
from pages.components.common.session import get_session

SUGGESTED_DAYS = 365


def select_retention_days(saved_days: int | None) -> int | None:
    options = ["Forever", "For a number of days"]
    if st.radio("Keep uploads", options, int(saved_days is not None), horizontal=True) == options[0]:
        return None
    return st.number_input("Days", MIN_RETENTION_DAYS, MAX_RETENTION_DAYS, saved_days or SUGGESTED_DAYS, width=160)


def render_page() -> None:
    status = get_storage_status(get_session())
    period = "forever" if status.retention_days is None else f"for {status.retention_days:,} days"
    st.title(f"Uploads are kept {period}", anchor=False)
    show_confirmation()
    with st.container(horizontal=True):
        st.metric("Uploads stored", f"{status.upload_count:,}")
        st.metric("Their size", f"{status.upload_bytes / 1e6:,.1f} MB")
        st.metric("Deleted after the period", f"{status.expired_count:,}")
    retention_days = select_retention_days(status.retention_days)
    st.caption(
        "Only the uploaded files are deleted. Risk lists, risk history and the logs stay, as do the files behind the "
        "last two lists of each name, a model's test, or an out-of-date list."
    )
    uploads = list_expiring_uploads(get_session(), retention_days)
    label = f"Save and delete {pluralize(len(uploads), 'upload')}" if uploads else "Save"
    if uploads:
        st.warning("These uploads are older than that. Deleting them cannot be undone.", icon=":material/warning:")
        rows = [(f"{upload.cohort_id}. {upload.name}", f"{upload.created_at:%d %B %Y}") for upload in uploads]
        table = pd.DataFrame(rows, columns=["Cohort", "Uploaded"])
        st.dataframe(table, hide_index=True, alt="Uploads to delete, oldest first")
    is_unchanged = retention_days == status.retention_days and not uploads
    # The key changes with the uploads, so that a click never deletes one that was not shown.
    key = f"save-retention-{[upload.cohort_id for upload in uploads]}"
    if st.button(label, key=key, type="primary", disabled=is_unchanged):
        with display_errors():
            with st.spinner("Saving"):
                deleted_count = set_retention_days(get_session(), retention_days)
            rerun_with_confirmation("Saved." + f" Deleted {pluralize(deleted_count, 'upload')}." * bool(deleted_count))


render_page()
