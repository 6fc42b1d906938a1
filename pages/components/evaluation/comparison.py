"""The parts of the Method screen that only the published recipes have."""

import streamlit as st

from core.evaluation.comparison.learners import Comparison
from core.model_file.model_card import ModelCard
from core.reports.charts import method
from core.reports.tables.folds import build_holdout_intervals_table
from core.reports.text import comparison as comparison_text
from pages.components.common.messages import escape_markdown
from pages.components.common.widgets import create_chart_columns, show_chart, show_table


def show_comparison(card: ModelCard, comparison: Comparison) -> None:
    for sentence in comparison_text.describe_deeps3vm_ablations(comparison):
        st.markdown(escape_markdown(sentence))
    caption = "On the held-out students, before calibration. Verdicts are by a paired bootstrap of log-loss."
    with st.card("The model beside each learner", caption=caption, height="content"):
        show_table(
            comparison_text.build_learner_comparison_table(comparison), "Measures of the model and of each learner"
        )
        st.caption(
            "Here a student is flagged only if their likeliest outcome is at risk, so recall can be far below the "
            "list's reach. G-mean is the geometric mean of recall and specificity. Lower log-loss is better."
        )
        show_table(build_holdout_intervals_table(card.evaluation), "Each learner's held-out measures, with intervals")
        st.caption("With 95% intervals.")
    if comparison.epochs:
        caption = "The weights kept are those of the marked epoch."
        with st.card("How the network learnt", caption=caption, height="content"):
            for column, metric in zip(create_chart_columns(), ("loss", "accuracy"), strict=True):
                with column:
                    show_chart(
                        method.plot_training_curves(comparison.epochs, metric), f"Training and validation {metric}"
                    )
    with st.card("ROC curves", caption="Nearer the top left is better", height="content"):
        show_chart(method.plot_learner_roc_curves(card, comparison), "ROC curve of each learner")
    with st.expander("McNemar's exact test of each pair, with Holm's correction", icon=":material/functions:"):
        show_table(comparison_text.build_pairwise_tests_table(comparison), "McNemar's test of each pair of learners")
        st.caption("“8 against 3”: only the first was right about 8 students, and only the second about 3.")
    if selection := comparison.selection:
        with st.expander("Which inputs are kept", icon=":material/filter_alt:"):
            st.caption(comparison_text.describe_feature_selection(selection))
            show_table(
                comparison_text.build_feature_selection_table(card, selection),
                "Each input's score, and whether it is kept",
            )
