"""The form in which an administrator chooses a list's sources, model and schedule."""

import calendar
from datetime import datetime, time

import streamlit as st

from core.outreach.list_names import DEFAULT_LIST_NAME
from core.workflows.refresh.configuration import delete_plan, save_plan
from core.workspace.repositories.models import list_models
from core.workspace.repositories.publications import list_current_publications, list_publications
from core.workspace.repositories.refresh.plans import PlanSettings, RefreshPlan
from core.workspace.repositories.refresh.schedule import Schedule
from core.workspace.repositories.refresh.sources import Source
from core.workspace.repositories.risk_lists.reader import get_list
from pages.components.common.messages import display_errors, rerun_with_confirmation, show_error
from pages.components.common.session import get_session
from pages.components.common.widgets import show_delete_button

_UNSCHEDULED = "Only on request"
_WEEKDAYS: dict[str, int | None] = {"Every day": None} | {f"Every {calendar.day_name[day]}": day for day in range(7)}
_DEFAULT_SCHEDULE = Schedule(time(5), weekday=0)


def show_new_plan_form(plans: list[RefreshPlan], sources: dict[int, Source]) -> None:
    planned_names = [plan.list_name for plan in plans]
    names = dict.fromkeys([DEFAULT_LIST_NAME, *(item.list_name for item in list_publications(get_session()))])
    key = f"new-plan-{[plan.id for plan in plans]}"
    with st.expander("Add a refresh", expanded=not plans, icon=":material/add:", key=key):
        initial = PlanSettings(_get_default_model_id(), next(iter(sources)), schedule=_DEFAULT_SCHEDULE)
        _show_plan_form(f"form-{key}", None, [name for name in names if name not in planned_names], initial, sources)


def _get_default_model_id() -> int | None:
    """Return the model of the largest current list, or else the newest."""
    if publications := list_current_publications(get_session()):
        return get_list(get_session(), publications[0].list_id).model_id
    return next((model.id for model in list_models(get_session())), None)


def show_plan_editor(plan: RefreshPlan, sources: dict[int, Source]) -> None:
    with st.expander("Edit the refresh", icon=":material/edit:", key=f"edit-plan-{plan.id}"):
        _show_plan_form(f"plan-form-{plan.id}-{plan.settings}", plan, [plan.list_name], plan.settings, sources)
        consequence = "The list stops refreshing, and this history is deleted. Its lists and sources are kept."
        show_delete_button(f"plan-{plan.id}", consequence, lambda: delete_plan(get_session(), plan.id))


def _show_plan_form(
    key: str, plan: RefreshPlan | None, list_names: list[str], initial: PlanSettings, sources: dict[int, Source]
) -> None:
    models = {
        model.id: f"Model {model.id}. {model.name}" for model in list_models(get_session()) if not model.withdrawn_at
    }
    if not models:
        st.info("A refresh needs a model. Train one on these sources, starting from Upload and check.")
        st.page_link("pages/upload.py", label="Upload and check", icon=":material/upload_file:")
        return
    source_ids, model_ids = list(sources), list(models)

    def get_name(source_id: int) -> str:
        return sources[source_id].name

    with st.form(key, border=False, enter_to_submit=False):
        left, right = st.columns(2)
        list_name = left.selectbox(
            "List name",
            list_names,
            placeholder="Type a new name",
            accept_new_options=True,
            disabled=plan is not None,
            help="Each run replaces the list of this name.",
        )
        model_index = model_ids.index(initial.model_id) if initial.model_id in model_ids else None
        model_id = right.selectbox("Model", model_ids, model_index, format_func=models.__getitem__)
        left, middle, right = st.columns(3)
        cohort_id = left.selectbox("Cohort", source_ids, source_ids.index(initial.cohort_source_id), get_name)
        record_ids = middle.multiselect("Records", source_ids, initial.record_source_ids, get_name)
        join_ids = right.multiselect("Tables to join", source_ids, initial.join_source_ids, get_name)
        schedule = _select_schedule(initial.schedule)
        is_saved = st.form_submit_button("Save refresh", type="primary", icon=":material/save:")
    if is_saved and model_id is None:
        show_error("Choose a model.")
    elif is_saved:
        with display_errors():
            settings = PlanSettings(model_id, cohort_id, tuple(join_ids), tuple(record_ids), schedule)
            save_plan(get_session(), list_name or "", settings, replace_plan=plan is not None)
            rerun_with_confirmation(f"Saved the refresh of {list_name}. Try it with Run now.")


def _select_schedule(initial: Schedule | None) -> Schedule | None:
    left, right = st.columns(2)
    index = list(_WEEKDAYS.values()).index(initial.weekday) if initial else len(_WEEKDAYS)
    label = left.selectbox("Run", [*_WEEKDAYS, _UNSCHEDULED], index)
    time_of_day = right.time_input(
        f"At (server time, {datetime.now().astimezone():%Z})", (initial or _DEFAULT_SCHEDULE).time_of_day, step=60
    )
    return None if label == _UNSCHEDULED else Schedule(time_of_day, _WEEKDAYS[label])
