"""The cohort select box."""

from collections.abc import Sequence

import streamlit as st

from core.workspace.repositories.cohorts import StoredCohort

_PRESELECTION_KEY = "preselected-cohort"


def preselect_cohort(cohort_id: int) -> None:
    """Make `cohort_id` the selection of every cohort picker that lists it, replacing any earlier selection."""
    _, save_count = st.session_state.get(_PRESELECTION_KEY, (None, 0))
    st.session_state[_PRESELECTION_KEY] = (cohort_id, save_count + 1)


def select_cohort(label: str, options: Sequence[StoredCohort], key: str) -> StoredCohort:
    """Show a select box and return the selected cohort. `key` keeps the selection when a cohort is added."""
    cohorts_by_id = {cohort.id: cohort for cohort in options}
    preselected_id, save_count = st.session_state.get(_PRESELECTION_KEY, (None, 0))
    selected_id = st.selectbox(
        label,
        list(cohorts_by_id),
        list(cohorts_by_id).index(preselected_id) if preselected_id in cohorts_by_id else 0,
        format_func=lambda cohort_id: f"{cohort_id}. {cohorts_by_id[cohort_id].name}",
        key=f"{key}-{save_count}",
    )
    return cohorts_by_id[selected_id]
