"""Editors for the outcome and the checkpoint."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from core.dataset.layout.checkpoint import format_checkpoint
from core.dataset.layout.rolling import list_rolling_checkpoints
from core.dataset.layout.schema import Outcome
from core.dataset.layout_inference.gpa_outcome import find_gpa_source
from core.reports.charts.overview import plot_class_balance
from core.workflows.datasets.draft import CohortDraft
from pages.components.common.messages import escape_markdown
from pages.components.common.widgets import show_chart

from .draft_state import bind_correction, show_correction_errors

_CHECKPOINTS = ("start", "day:30", "day:90", "term:1", "term:2")


def render_outcome_editor(draft: CohortDraft) -> None:
    controls_column, chart_column = st.columns(2, gap="large")
    with controls_column:
        with st.container():
            _render_outcome_controls(draft)
        show_correction_errors("task", "persistence", "forecast", "years", "outcome", "cuts", "at-risk", "open")
        _render_checkpoint_controls(draft)
        show_correction_errors("checkpoint", "start")
    labels = draft.validation.labels
    if labels and len(labels.labelled_rows):
        with chart_column:
            show_chart(plot_class_balance(labels), "How many students have each outcome")


def _render_outcome_controls(draft: CohortDraft) -> None:
    layout, outcome = draft.layout, draft.layout.outcome
    if tasks := {task.task: task for task in layout.tasks}:
        selected_task = next((name for name, task in tasks.items() if task == outcome), None)
        task_binding = bind_correction("task", selected_task, CohortDraft.with_task)
        st.segmented_control(
            "Task", list(tasks), default=selected_task, format_func=escape_markdown, required=True, **task_binding
        )
    rule = outcome.persistence if outcome else None
    if any(spec.seasons for spec in layout.tables):
        st.toggle(
            "Work it out from the term records: not enrolled later, and not graduated",
            rule is not None,
            **bind_correction(
                "persistence",
                rule is not None,
                lambda draft, is_enabled: draft.with_persistence(1 if is_enabled else None),
            ),
        )
    forecast = outcome.next_term if outcome else None
    if find_gpa_source(layout):
        forecast_binding = bind_correction("forecast", forecast is not None, CohortDraft.with_forecast)
        st.toggle("Forecast next term's GPA band from the term records", forecast is not None, **forecast_binding)
    if outcome and forecast:
        _render_band_controls(draft, outcome)
        weighting_text = f", weighted by {forecast.credits}" if forecast.credits else ""
        st.caption(
            escape_markdown(
                f"The GPA is the mean of {forecast.grade}{weighting_text}, in the term after the checkpoint."
            )
        )
        return
    if rule:
        st.number_input(
            "Years after each term" if draft.layout.is_rolling else "Years after starting",
            1,
            10,
            rule.years,
            **bind_correction("years", rule.years, CohortDraft.with_persistence),
        )
        graduation, institution = (name or "no column" for name in (rule.graduated_on, rule.institution))
        st.caption(escape_markdown(f"Graduation comes from {graduation}, and the institution from {institution}."))
        return
    names = list(draft.validation.cohort.text_columns)
    left, right = st.columns(2)
    selected_name = layout.get_column(outcome.column).name if outcome else None
    left.selectbox(
        "Outcome column",
        names,
        names.index(selected_name) if selected_name else None,
        **bind_correction(
            "outcome", selected_name, lambda draft, name: draft.with_outcome_column(name) if name else draft
        ),
    )
    if outcome is None:
        return
    if layout.get_column(outcome.column).kind == "number" or outcome.cuts:
        _render_cuts_input(right, outcome)
    left, right = st.columns(2)
    _render_at_risk_select(left, draft, outcome)
    if not outcome.cuts:
        values = draft.filter_outcome_values(outcome.open_values)
        open_binding = bind_correction(
            "open", values, lambda draft, values: draft.with_outcome_values(open_values=values)
        )
        right.multiselect("Not known yet", draft.outcome_values, values, placeholder="Just blanks", **open_binding)


def _render_band_controls(draft: CohortDraft, outcome: Outcome) -> None:
    left, right = st.columns(2)
    _render_cuts_input(left, outcome)
    _render_at_risk_select(right, draft, outcome)


def _render_cuts_input(container: DeltaGenerator, outcome: Outcome) -> None:
    cuts = " ".join(f"{cut:g}" for cut in outcome.cuts)
    container.text_input(
        "Cut points", cuts, placeholder="Such as 10", **bind_correction("cuts", cuts, CohortDraft.with_cuts)
    )


def _render_at_risk_select(container: DeltaGenerator, draft: CohortDraft, outcome: Outcome) -> None:
    values = draft.filter_outcome_values(outcome.at_risk)
    binding = bind_correction("at-risk", values, lambda draft, values: draft.with_outcome_values(at_risk=values))
    container.multiselect("At risk", draft.outcome_values, values, **binding)


def _render_checkpoint_controls(draft: CohortDraft) -> None:
    layout = draft.layout
    left, right = st.columns(2)
    rolling_options = list_rolling_checkpoints(layout)
    options = list(dict.fromkeys(filter(None, (*rolling_options, *_CHECKPOINTS, layout.checkpoint))))
    # Records without a checkpoint are rolling.
    choices = options if rolling_options and layout.outcome else ["none", *options]
    checkpoint_binding = bind_correction(
        "checkpoint",
        layout.checkpoint or "none",
        lambda draft, text: draft.with_checkpoint(None if text == "none" else text),
    )
    left.selectbox(
        "Checkpoint",
        choices,
        choices.index(layout.checkpoint) if layout.checkpoint else 0,
        format_func=lambda option: (
            "None: use everything"
            if option == "none"
            else format_checkpoint(option).capitalize()
            if option in options
            else option
        ),
        accept_new_options=True,
        help=(
            "The moment of prediction. Nothing later reaches the model. Every term or every week trains one model "
            "for students at any stage. Type any other, such as day:45."
        ),
        **checkpoint_binding,
    )
    if layout.tables or layout.get_columns_by_role("left_on"):
        start_binding = bind_correction("start", list(layout.start), CohortDraft.with_start)
        right.multiselect(
            "Counted from",
            list(draft.validation.cohort.text_columns),
            layout.start,
            placeholder="The first record",
            **start_binding,
        )
