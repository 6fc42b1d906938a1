"""The Fairness page: error rates by protected group."""

import streamlit as st

from core.model_file.model_card import ModelCard
from core.reports import suppression
from core.reports.charts.fairness import plot_group_rates
from core.reports.text import evaluation as evaluation_text
from core.reports.text import fairness as fairness_text
from core.workspace.permissions import Permission
from pages.components.common.messages import escape_markdown, show_notes
from pages.components.common.selectors import require_model
from pages.components.common.session import get_session
from pages.components.common.widgets import create_chart_columns, show_chart, show_table
from pages.components.evaluation.analysis_prompts import require_sufficient_holdout, show_analysis_prompt

MAX_VISIBLE_DISPARITIES = 4


def show_group_rates(model_id: int, card: ModelCard, *, suppress: bool) -> None:
    breakdowns = fairness_text.list_breakdowns(card, suppress=suppress)
    indices = range(len(breakdowns))
    breakdown = breakdowns[
        st.selectbox(
            "Protected column" if suppress else "Protected column, or a pair",
            indices,
            fairness_text.find_default_breakdown(card, breakdowns),
            format_func=lambda index: fairness_text.format_breakdown_title(card, breakdowns[index]),
            key=f"breakdown-{model_id}",
            width=480,
        )
    ]
    if any(group.student_count for group in breakdown.groups):
        show_chart(
            plot_group_rates(card, breakdown, suppress=suppress),
            "Each group's share flagged, missed, falsely flagged, and calibration",
        )
    show_table(fairness_text.build_groups_table(card, breakdown, suppress=suppress), "Each group's rates")
    if suppress:
        st.caption(suppression.SUPPRESSION_NOTE)
    st.caption("Groups can differ in the share flagged because they differ in risk, so that alone is not marked.")


def render_page() -> None:
    model, card = require_model("Fairness")
    suppress = not get_session().actor.has_permission(Permission.VIEW_STUDENTS)
    require_sufficient_holdout(card, evaluation_text.format_headline(card, suppress=suppress))
    fairness = card.evaluation.fairness
    st.title(escape_markdown(fairness_text.format_headline(card)), anchor=False)
    if not fairness.group_metrics:
        st.info(
            "Add columns such as sex, age or nationality with the role “protected”, and train again. They do not score."
        )
        return
    st.caption(
        escape_markdown(
            f"Among {evaluation_text.describe_holdout(card)}, with the top {card.evaluation.top_k:,} flagged. "
            f"{fairness_text.METHOD_NOTE}"
        )
    )
    sentences = fairness_text.describe_disparities(card, suppress=suppress)
    for sentence in sentences[:MAX_VISIBLE_DISPARITIES]:
        st.warning(escape_markdown(sentence), icon=":material/flag:")
    show_notes("More gaps", sentences[MAX_VISIBLE_DISPARITIES:])

    with st.card("Group by group", caption="With 95% intervals. The dashed line is everyone.", height="content"):
        show_group_rates(model.id, card, suppress=suppress)

    proxies_column, ablation_column = create_chart_columns()
    with proxies_column, st.card("Inputs that stand in for a protected column", height="content"):
        if fairness.proxy_features:
            show_table(fairness_text.build_proxy_features_table(card), "Inputs that go with a protected column")
            st.caption("Through these, the model can tell groups apart even with the protected column left out.")
        else:
            st.text("No input goes strongly with any protected column.")
    with ablation_column, st.card("What leaving them out costs", height="content"):
        if ablation_text := fairness_text.describe_protected_ablation(card):
            st.text(ablation_text)
        else:
            show_analysis_prompt([model], "ablations")
    # The summaries are ratios of the hidden rates.
    if suppress:
        return
    parity_expander = st.expander("Fairlearn's summaries", icon=":material/functions:", on_change="rerun", key="parity")
    if parity_expander.open:
        with parity_expander:
            show_table(fairness_text.build_parity_table(card), "Demographic parity ratio and equalised odds difference")
            st.caption("Over the groups that are large enough to judge. A ratio of 1 and a difference of 0 mean alike.")


render_page()
