"""The Method screen's cross-validation results, and the significance tests over the folds."""

import streamlit as st

from core.evaluation.results import EvaluationReport
from core.reports.tables import folds
from pages.components.common.widgets import show_table


def show_cross_validation(evaluation: EvaluationReport, *, suppress: bool) -> None:
    caption = (
        "Means over the training folds, with 95% intervals. The folds also chose the settings, which favours them."
    )
    with st.card("Cross-validation", caption=caption, height="content"):
        show_table(folds.build_cross_validation_table(evaluation, suppress=suppress), "Cross-validated measures")


def show_fold_tests(evaluation: EvaluationReport, *, suppress: bool) -> None:
    metrics = folds.list_fold_metrics(evaluation, suppress=suppress)
    with st.card("Fold by fold", height="content"):
        metric = st.segmented_control(
            "Measure", metrics, default=metrics[0], format_func=folds.FOLD_METRIC_LABELS.__getitem__, required=True
        )
        show_table(folds.build_fold_scores_table(evaluation, metric), "Each learner's score in each fold")
        st.markdown(folds.describe_friedman_test(evaluation, metric))
        show_table(folds.build_fold_tests_table(evaluation, metric), "Tests of the model against each learner")
        st.caption(folds.FOLD_TESTS_NOTE)
