"""The model and risk list selectors, and the empty states shown when there is nothing to select."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from core.model_file.model_card import ModelCard
from core.workflows.administration.storage import restore_list
from core.workspace.permissions import Permission
from core.workspace.repositories.models import StoredModel, list_models, load_card
from core.workspace.repositories.publications import Publication, list_current_publications
from core.workspace.repositories.risk_lists.reader import (
    ListStatus,
    StoredList,
    get_holdout_list,
    get_list,
    list_risk_lists,
)

from .list_status import format_list_title, warn_if_stale
from .session import get_session

_COMPACT_SELECTBOX_OPTIONS: dict[str, Any] = {"persist_state": "session", "label_visibility": "collapsed", "width": 310}


def _can_edit_data() -> bool:
    return get_session().actor.has_permission(Permission.EDIT_DATA)


def show_simulated_badge() -> None:
    st.badge("Simulated university: none of these students is real", icon=":material/science:", color="violet")


def select_publication(publications: Sequence[Publication]) -> Publication | None:
    """Show a selector of the current `publications`, and return the selected one, or None unless there are several."""
    if len(publications) < 2:
        return None
    by_name = {publication.list_name: publication for publication in publications}
    key = f"current-list-among-{sorted(by_name)}"
    return by_name[st.selectbox("Current list", list(by_name), key=key, persist_state="session", width=310)]


def select_model(*, prefer_current: bool = False, publication: Publication | None = None) -> StoredModel | None:
    """Show the model selector and return the selected model, or None if there is none.

    The selection resets when a model is published or, for an analyst, added. With `prefer_current`, it defaults to the
    latest current publication's model, and with `publication`, to that one's.
    """
    models = {model.id: model for model in list_models(get_session())}
    if not models:
        return None
    default_id = next(iter(models))
    prefer_current = prefer_current or publication is not None or not _can_edit_data()
    publication = publication or max(list_current_publications(get_session()), key=lambda item: item.id, default=None)
    if publication and (prefer_current or publication.created_at > models[default_id].created_at):
        default_id = get_list(get_session(), publication.list_id).model_id
    # Not in the sidebar, where a long menu would push it out of view. The list selector is added later in this run.
    toolbar = st.container(horizontal=True, vertical_alignment="center")
    selected_id = toolbar.selectbox(
        "Model",
        list(models),
        list(models).index(default_id),
        format_func=lambda model_id: f"Model {model_id}. {models[model_id].name}",
        key=f"model-{default_id}-among-{list(models)}",
        **_COMPACT_SELECTBOX_OPTIONS,
    )
    st.session_state["list_selector_placeholder"] = toolbar.empty()
    if models[selected_id].simulated:
        with toolbar:
            show_simulated_badge()
    if _can_edit_data() and (holdout_list := get_holdout_list(get_session(), selected_id)):
        warn_if_stale(holdout_list)
    return models[selected_id]


def require_model(
    page_title: str, *, prefer_current: bool = False, publication: Publication | None = None
) -> tuple[StoredModel, ModelCard]:
    """Return the selected model and its card. If there is no model, show an empty state and stop the script."""
    model = select_model(prefer_current=prefer_current, publication=publication)
    if model is None:
        st.title(page_title)
        if _can_edit_data():
            st.info("There is no model yet. Train or load one, or try the demo from the overview.")
            st.page_link("pages/train.py", label="Train or load", icon=":material/model_training:")
        else:
            st.info("There is no model yet. This screen fills once an analyst has trained one.")
        st.stop()
    return model, load_card(get_session(), model.id)


def select_list(
    model: StoredModel, *, prefer_current: bool = False, publication: Publication | None = None
) -> StoredList | None:
    """Show the list selector and return the selected list, or None if `model` has none.

    Defaults to `publication`'s list, or else to the newest or, with `prefer_current` or for leadership, a current one.
    """
    lists = {risk_list.id: risk_list for risk_list in list_risk_lists(get_session()) if risk_list.model_id == model.id}
    if not lists:
        return None
    prefer_current = prefer_current or not _can_edit_data()
    default_list = min(
        lists.values(),
        key=lambda risk_list: (prefer_current and risk_list.status is not ListStatus.CURRENT, risk_list.is_holdout),
    )
    if publication:
        default_list = lists.get(publication.list_id, default_list)
    titles = {list_id: format_list_title(risk_list) for list_id, risk_list in lists.items()}
    selected_id = st.session_state["list_selector_placeholder"].selectbox(
        "Risk list",
        list(lists),
        list(lists).index(default_list.id),
        format_func=titles.__getitem__,
        # The statuses are in the key, so that publishing or withdrawing resets the selection.
        key=f"list-{default_list.id}-among-{[(risk_list.id, risk_list.status.name) for risk_list in lists.values()]}",
        **_COMPACT_SELECTBOX_OPTIONS,
    )
    selected_list = lists[selected_id]
    if selected_list.status in (ListStatus.REPLACED, ListStatus.WITHDRAWN):
        with st.spinner("Opening the list"):
            restore_list(get_session(), selected_id)
    if selected_list.simulated and not model.simulated:
        show_simulated_badge()
    if not selected_list.is_holdout:
        warn_if_stale(selected_list)
    return selected_list


def show_publish_prompt(page_title: str) -> None:
    """Show the empty state of a page that needs a published list."""
    st.title(page_title, anchor=False)
    if _can_edit_data():
        st.info("No list is published yet. Score your current students and publish them, or try the demo.")
        st.page_link("pages/publish.py", label="Publish", icon=":material/campaign:")
    else:
        st.info("No list is published yet. Your students appear here once an analyst has published one.")


def show_scoring_prompt() -> None:
    if not _can_edit_data():
        st.info("This model has no risk list yet. An analyst can score the current students with it.")
        return
    st.info("This model has no risk list yet. Score a cohort of current students with it.")
    st.page_link("pages/cohorts.py", label="Cohorts and risk lists", icon=":material/folder_open:")
