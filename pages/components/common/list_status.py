"""Labels that say whether advisors have a list, and whether it is out of date."""

import streamlit as st

from core.outreach.list_names import DEFAULT_LIST_NAME
from core.workspace.repositories.risk_lists.reader import ListStatus, StoredList

_BADGES = {
    ListStatus.CURRENT: ":green-badge[Advisors have this list]",
    ListStatus.REPLACED: ":gray-badge[Replaced]",
    ListStatus.ENDED: ":gray-badge[Ended]",
    ListStatus.WITHDRAWN: ":gray-badge[Withdrawn]",
    ListStatus.UNPUBLISHED: ":gray-badge[Not published]",
    ListStatus.HOLDOUT: "",
}
_EXPLANATIONS = {
    ListStatus.REPLACED: "a later list replaced it",
    ListStatus.ENDED: "it has ended",
    ListStatus.WITHDRAWN: "it was withdrawn",
    ListStatus.UNPUBLISHED: "it is not published",
    ListStatus.HOLDOUT: "it is a look back at past students",
}
STALE_BADGE = ":orange-badge[Out of date]"


def format_name_suffix(list_name: str | None) -> str:
    """Return the name in parentheses, to follow a list's number, or nothing for the default name."""
    return "" if list_name in (None, DEFAULT_LIST_NAME) else f" ({list_name})"


def format_list_title(risk_list: StoredList) -> str:
    """Return the list's label in a picker."""
    if risk_list.is_holdout:
        return f"Look back: {risk_list.cohort_name}"
    status = risk_list.status.name.lower() + ", out of date" * risk_list.is_stale
    return f"List {risk_list.id}{format_name_suffix(risk_list.list_name)}, {status}: {risk_list.cohort_name}"


def format_status_badges(risk_list: StoredList) -> str:
    """Return the list's badges as Markdown."""
    return f"{_BADGES[risk_list.status]} {STALE_BADGE * risk_list.is_stale}".strip()


def warn_if_not_current(risk_list: StoredList) -> None:
    """Show why advisors do not have this list, unless they do."""
    if explanation := _EXPLANATIONS.get(risk_list.status):
        st.warning(f"Advisors do not have this list: {explanation}.", icon=":material/visibility_off:")


def warn_if_stale(risk_list: StoredList) -> None:
    """Show that the list is out of date, if it is. A stale holdout list means that its model is."""
    if not risk_list.is_stale:
        return
    if risk_list.is_holdout:
        message = (
            f"The layout of cohort {risk_list.cohort_id} was changed after model {risk_list.model_id} was measured "
            "on it. The model and its figures follow the earlier layout: train again to apply the change."
        )
    else:
        current_note = ", which advisors have," * (risk_list.status is ListStatus.CURRENT)
        message = (
            f"List {risk_list.id}{current_note} is out of date: the layout of cohort {risk_list.cohort_id} "
            "was changed after it was scored. Score and publish the cohort again."
        )
    st.warning(message, icon=":material/update:")
