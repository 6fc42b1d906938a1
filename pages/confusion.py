"""The Confusion matrices page: who is flagged at a risk threshold, and each class's predictions."""

import streamlit as st

from core.reports.charts import performance as performance_charts
from core.reports.suppression import SUPPRESSION_NOTE
from core.reports.tables import evaluation as evaluation_tables
from core.reports.tables.aggregates import list_thresholds
from core.reports.text import comparison
from core.reports.text import evaluation as evaluation_text
from core.scoring.bands import format_threshold
from core.workspace.permissions import Permission
from pages.components.common.messages import escape_markdown
from pages.components.common.selectors import require_model
from pages.components.common.session import get_session
from pages.components.common.widgets import show_chart, show_table
from pages.components.evaluation.analysis_prompts import require_sufficient_holdout

UNIT_LABELS = {False: "Counts", True: "Rates"}


def render_page() -> None:
    model, card = require_model("Confusion matrices")
    suppress = not get_session().actor.has_permission(Permission.VIEW_STUDENTS)
    require_sufficient_holdout(card, evaluation_text.format_headline(card, suppress=suppress))
    heading = st.container()
    with st.card("Confusion matrix at a threshold", caption="It starts at the model's own cut-off for High"):
        controls_column, matrix_column = st.columns(2, gap="large")
        threshold = controls_column.select_slider(
            "Flag from this risk",
            list_thresholds(card),
            card.bands.high_percent,
            format_func=format_threshold,
            key=f"from-{model.id}",
        )
        as_rates = controls_column.segmented_control(
            "Show", list(UNIT_LABELS), default=False, format_func=UNIT_LABELS.__getitem__, required=True
        )
        with matrix_column:
            show_chart(
                performance_charts.plot_threshold_confusion_matrix(
                    card, threshold, as_rates=as_rates, suppress=suppress
                ),
                "Confusion matrix at the chosen threshold",
            )
    heading.title(escape_markdown(evaluation_text.describe_threshold(card, threshold, suppress=suppress)), anchor=False)
    heading.caption(escape_markdown(f"Tested on {evaluation_text.describe_holdout(card)}."))
    caption = "Each student counted under their likeliest outcome, with 95% intervals"
    with st.card("Confusion matrix of every class", caption=caption, height="content"):
        st.text(comparison.describe_dummy_baselines(card))
        confusion = card.evaluation.classification.confusion
        show_chart(
            performance_charts.plot_class_confusion_matrix(card, confusion, as_rates=as_rates, suppress=suppress),
            "Confusion matrix of every class",
        )
        show_table(
            evaluation_tables.build_class_table(card, suppress=suppress), "Precision, recall and F1 of each class"
        )
        show_table(evaluation_tables.build_overall_table(card), "Accuracy, balanced accuracy and MCC")
    if suppress:
        st.caption(SUPPRESSION_NOTE)


render_page()
