"""The Capacity page: how many at-risk students a given number of contacts reaches."""

import streamlit as st

from core.errors import InputError
from core.evaluation.comparison.custom_rule import RuleEvaluation
from core.findings import MIN_GROUP_SIZE
from core.model_file.model_card import ModelCard
from core.reports.charts.capacity import plot_recall_at_k
from core.reports.suppression import SUPPRESSION_NOTE
from core.reports.text import evaluation as evaluation_text
from core.reports.text.capacity import CapacityScenario, build_top_percent_table, describe_rule_comparison
from core.scoring.band_policy import BandPolicy, BandSource
from core.workflows.scoring.capacity import set_capacity
from core.workflows.training.model_comparison import compare_with_rule
from core.workspace.permissions import Permission
from core.workspace.repositories.playbooks import load_band_policy, load_queue_settings
from core.workspace.repositories.risk_lists.capacity import read_cumulative_risks
from core.workspace.repositories.risk_lists.reader import StoredList, get_holdout_list
from pages.components.common.messages import escape_markdown, show_error
from pages.components.common.selectors import require_model, select_list
from pages.components.common.session import get_session
from pages.components.common.widgets import show_chart, show_table
from pages.components.evaluation.analysis_prompts import require_sufficient_holdout, show_validation_prompt
from pages.components.evaluation.methods import show_method_tiles


def show_band_policy(
    model_id: int, policy: BandPolicy, risk_list: StoredList | None, scenario: CapacityScenario
) -> None:
    """`scenario` counts the students of `risk_list`."""
    is_open = risk_list and not (risk_list.is_published or risk_list.is_holdout)
    st.text(policy.describe_bands(scenario.student_count, risk_list.bands if risk_list and is_open else None))
    if risk_list and risk_list.is_published:
        st.caption(
            f"That is for the next list. This one is published and keeps its own. {risk_list.bands.format_rules()}"
        )
    if not get_session().actor.has_permission(Permission.EDIT_DATA):
        return
    if policy.source is BandSource.PLAYBOOK_RULE:
        st.caption("To set a capacity here, remove that rule.")
        return
    st.button(
        f"Make the top {scenario.contact_count:,} High",
        on_click=lambda: set_capacity(get_session(), model_id, scenario.to_capacity()),
        help="As many again become Medium. A model that replaces this one keeps the capacity.",
    )
    if policy.source is BandSource.CAPACITY:
        st.button(
            "Set them by risk again", on_click=lambda: set_capacity(get_session(), model_id, None), type="tertiary"
        )


def show_rule_input(model_id: int, card: ModelCard) -> RuleEvaluation | None:
    rule_text = st.text_input("How students are picked today", placeholder="Such as: GPA below 2.0", max_chars=300)
    if not rule_text:
        return None
    try:
        rule = compare_with_rule(get_session(), model_id, rule_text)
    except InputError as error:
        show_error(error)
        return None
    st.text(describe_rule_comparison(card, rule))
    return rule


def render_page() -> None:
    model, card = require_model("Capacity")
    suppress = not get_session().actor.has_permission(Permission.VIEW_STUDENTS)
    require_sufficient_holdout(card, evaluation_text.format_headline(card, suppress=suppress))
    risk_list, policy = select_list(model), load_band_policy(get_session(), model.id)
    cumulative_risks = read_cumulative_risks(get_session(), risk_list.id) if risk_list else None
    default = CapacityScenario.from_card(card, int(cumulative_risks[0][-1]) if cumulative_risks else None)
    student_count, past_count = default.student_count, card.evaluation.test_rows
    is_past = risk_list is None or risk_list.is_holdout
    if high_count := policy.count_high(student_count):
        default = CapacityScenario(card, student_count, high_count)
    elif is_past:
        default = CapacityScenario.from_card(card, past_count)
    default = default.rescale(past_count if is_past else student_count)

    heading = st.container()
    min_count = min(MIN_GROUP_SIZE if suppress else 1, default.contact_count)
    contact_count = st.slider(
        f"{card.row_unit.capitalize() if is_past else 'Student'}s we can contact",
        min_count,
        max(min_count + 1, default.student_count),
        default.contact_count,
        key=f"contact-{model.id}-{default.student_count}",
    )
    scenario = CapacityScenario(card, default.student_count, min(contact_count, default.student_count))
    past = scenario.rescale(past_count)
    workload = scenario.describe_workload(load_queue_settings(get_session()).capacity)
    if cumulative_risks and not is_past:
        headline = scenario.format_forecast(cumulative_risks, suppress=suppress)
        heading.title(headline, anchor=False)
        heading.caption(f"Going by this list's own risks. {workload}")
        st.markdown(
            escape_markdown(f"Among past students, at the same share: {past.format_headline(suppress=suppress)}.")
        )
    else:
        heading.title(escape_markdown(past.format_headline(suppress=suppress)), anchor=False)
        heading.caption(escape_markdown(f"Going by {evaluation_text.describe_holdout(card)}. {workload}"))
    metrics_container = st.container()

    chart_column, controls_column = st.columns((2, 1))
    rule, has_holdout_list = None, get_holdout_list(get_session(), model.id) is not None
    with controls_column:
        if not suppress and has_holdout_list:
            with st.card("Your own rule", height="content"):
                rule = show_rule_input(model.id, card)
        with st.card("Bands", height="content"):
            show_band_policy(model.id, policy, risk_list, scenario.rescale(student_count))
    with chart_column, st.card("More contacts reach more", height="content"):
        show_chart(
            plot_recall_at_k(past, rule, suppress=suppress), "At-risk students reached against students contacted"
        )
    with metrics_container:
        show_method_tiles(past.compare_methods(rule, suppress=suppress))

    with st.card("How the top of the list did among past students", caption="With 95% intervals", height="content"):
        show_table(
            build_top_percent_table(card, suppress=suppress), "How many were at risk in the top shares of the list"
        )
    if suppress:
        st.caption(SUPPRESSION_NOTE)
    if not has_holdout_list:
        show_validation_prompt(model, "To set it against your own rule, it needs students of yours.")


render_page()
