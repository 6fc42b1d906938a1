"""The Performance page: the model's metrics on the holdout set."""

import streamlit as st

from core.model_file.model_card import ModelCard
from core.reports.charts import performance as performance_charts
from core.reports.formatting import format_estimate
from core.reports.tables import evaluation as evaluation_tables
from core.reports.text import evaluation as evaluation_text
from core.reports.text.capacity import CapacityScenario
from core.workspace.permissions import Permission
from core.workspace.repositories.models import list_series
from core.workspace.repositories.risk_lists.reader import get_holdout_list
from pages.components.common.messages import escape_markdown, show_notes
from pages.components.common.selectors import require_model
from pages.components.common.session import get_session
from pages.components.common.widgets import create_chart_columns, show_chart, show_table
from pages.components.evaluation.analysis_prompts import show_validation_prompt
from pages.components.evaluation.methods import show_method_tiles
from pages.components.evaluation.segments import show_stage_ranking


def show_curves_and_metrics(card: ModelCard) -> None:
    roc_column, precision_column = create_chart_columns()
    with roc_column, st.card("ROC curve", caption="Nearer the top left is better"):
        show_chart(performance_charts.plot_roc_curve(card), "ROC curves of the stack and its baselines")
    with precision_column, st.card("Precision and recall", caption="Nearer the top right is better"):
        show_chart(
            performance_charts.plot_precision_recall_curve(card),
            "Precision-recall curves of the stack and its baselines",
        )
    if card.evaluation.learners:
        with st.card("Each learner against the model", caption="With 95% intervals"):
            show_chart(performance_charts.plot_learner_log_losses(card), "Log-loss of each learner and of the stack")
    with st.expander("Statistics, with 95% intervals", icon=":material/functions:"):
        show_table(evaluation_tables.build_metrics_table(card), "Measures of the stack and its baselines")


def render_page() -> None:
    model, card = require_model("Performance")
    evaluation = card.evaluation
    suppress = not get_session().actor.has_permission(Permission.VIEW_STUDENTS)
    st.title(escape_markdown(evaluation_text.format_headline(card, suppress=suppress)), anchor=False)
    st.caption(
        escape_markdown(
            f"Tested on {evaluation_text.describe_holdout(card)}. {evaluation_text.describe_baseline_comparison(card)}"
        )
    )

    if get_holdout_list(get_session(), model.id) is None:
        show_validation_prompt(model, "These figures came with the model.")
    if evaluation.has_enough_samples:
        scenario = CapacityScenario(card, evaluation.test_rows, evaluation.top_k)
        show_method_tiles(scenario.compare_methods(suppress=suppress))
        st.caption(
            f"AUC {format_estimate(evaluation.stack.scores.auc)}, where 0.5 is chance and 1 is perfect. AUC and "
            "log-loss judge every student's risk, so their verdicts can differ from these counts at one list length."
        )
        if evaluation.auc_with_leaks:
            st.info(escape_markdown(evaluation_text.describe_leakage_effect(card)), icon=":material/water_drop:")

        show_stage_ranking(card)
        if model.series:
            with st.card("Early or sure", caption="Later is surer, but leaves fewer students who can still be helped"):
                show_chart(
                    performance_charts.plot_auc_by_checkpoint(
                        [member_card for _, member_card in list_series(get_session(), model)]
                    ),
                    "AUC of the stack and its baselines at each checkpoint",
                )

        show_curves_and_metrics(card)
    else:
        st.info("Add more past intakes and train again. Until then, do not rely on this model's list.")

    if card.excluded_columns:
        with st.expander(f"Columns left out ({len(card.excluded_columns)})", icon=":material/block:"):
            show_table(evaluation_tables.build_excluded_columns_table(card), "Columns left out of the model, and why")
    show_notes("Notes from training", card.warnings)


render_page()
