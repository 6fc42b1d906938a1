"""The Method page: how the ensemble was built, and what each component contributes."""

import streamlit as st

from core.model_file.model_card import ModelCard
from core.reports.charts import method, performance
from core.reports.suppression import SUPPRESSION_NOTE
from core.reports.tables import evaluation as evaluation_tables
from core.reports.text import evaluation as evaluation_text
from core.workspace.permissions import Permission
from core.workspace.repositories.models import StoredModel
from pages.components.common.messages import escape_markdown
from pages.components.common.selectors import require_model
from pages.components.common.session import get_session
from pages.components.common.widgets import create_chart_columns, show_chart, show_table
from pages.components.evaluation.analysis_prompts import require_sufficient_holdout, show_analysis_prompt
from pages.components.evaluation.comparison import show_comparison
from pages.components.evaluation.folds import show_cross_validation, show_fold_tests
from pages.components.evaluation.segments import show_time_backtest


def show_learners(model: StoredModel, card: ModelCard, *, suppress: bool) -> None:
    sample_labels = {True: "Held-out students", False: "Training folds"}
    on_holdout = st.segmented_control(
        "Measured on", list(sample_labels), default=True, format_func=sample_labels.__getitem__, required=True
    )
    st.caption(escape_markdown(evaluation_text.describe_class_means(card)))
    with st.card("Each learner alone", caption="From best to worst on the training folds", height="content"):
        show_table(evaluation_tables.build_learners_table(card, on_holdout=on_holdout), "Measures of each learner")
    if card.recipe.selects_k:
        with st.card(
            "The best K together",
            caption="Before calibration. K is chosen on the training folds.",
            height="content",
        ):
            show_table(evaluation_tables.build_top_k_table(card, on_holdout=on_holdout), "Measures of each Top-K stack")
            scores_column, matrix_column = create_chart_columns()
            with scores_column:
                show_chart(method.plot_score_by_k(card), "Score by K")
            with matrix_column:
                ensembles_by_k = {ensemble.k: ensemble for ensemble in card.evaluation.by_k}
                selected_k = next(k for k, ensemble in ensembles_by_k.items() if ensemble.is_selected)
                k = st.segmented_control(
                    "Held-out students, with K of",
                    list(ensembles_by_k),
                    default=selected_k,
                    required=True,
                    key=f"k-{model.id}",
                )
                show_chart(
                    performance.plot_class_confusion_matrix(
                        card, ensembles_by_k[k].confusion, as_rates=False, suppress=suppress
                    ),
                    "Confusion matrix at this K",
                )
                if suppress:
                    st.caption(SUPPRESSION_NOTE)
    with st.expander("Each learner's settings", icon=":material/tune:"):
        show_table(evaluation_tables.build_hyperparameters_table(card), "Each learner's settings")


def show_ablations(model: StoredModel, card: ModelCard) -> None:
    analyses = card.evaluation.analyses
    if analyses.ablations is None:
        show_analysis_prompt([model], "ablations")
    else:
        st.caption("The model with one part switched, against itself as trained. With 95% intervals.")
        show_table(
            evaluation_tables.build_ablations_table(card),
            "The model with and without SMOTE, calibration and stacking",
        )


def show_backtest(model: StoredModel, card: ModelCard) -> None:
    analyses = card.evaluation.analyses
    if card.layout.is_rolling:
        show_time_backtest(model, card)
    elif analyses.backtest is None:
        show_analysis_prompt([model], "backtest")
    elif not analyses.backtest:
        st.info("A backtest needs several intakes in a clear order. Give the cohort an intake column, and train again.")
    else:
        st.caption("Each intake is predicted by a model trained only on earlier ones. With 95% intervals.")
        show_chart(performance.plot_backtest(card), "AUC on each intake")
        show_table(
            evaluation_tables.build_backtest_table(card),
            "Expected and observed numbers at risk, and AUC, for each intake",
        )


def show_smote_projection(model: StoredModel, card: ModelCard) -> None:
    analyses = card.evaluation.analyses
    if analyses.smote_map is None:
        show_analysis_prompt([model], "smote_map")
    else:
        usage_note = "This model uses it" if card.recipe.smote else "This model does not use it"
        st.caption(
            f"SMOTE evens the classes by making up students between real ones. {usage_note}. Larger dots hold more."
        )
        for column, stage, is_after in zip(create_chart_columns(), ("Before", "After"), (False, True), strict=True):
            with column, st.card(f"{stage} SMOTE"):
                show_chart(
                    method.plot_smote_projection(card, analyses.smote_map, after=is_after),
                    f"Principal components {stage.lower()} SMOTE",
                )


def show_small_holdout_results(card: ModelCard, *, suppress: bool) -> None:
    """One course's class is too small for a verdict, so the intervals and tests are shown without one."""
    evaluation = card.evaluation
    st.title(escape_markdown(evaluation_text.format_headline(card, suppress=suppress)), anchor=False)
    st.info("With so few students, the intervals are wide. Add more past intakes before relying on this model's list.")
    show_cross_validation(evaluation, suppress=suppress)
    if suppress:
        st.caption(SUPPRESSION_NOTE)
    elif evaluation.comparison:
        show_comparison(card, evaluation.comparison)
    show_fold_tests(evaluation, suppress=suppress)


def render_page() -> None:
    model, card = require_model("Method")
    suppress = not get_session().actor.has_permission(Permission.VIEW_STUDENTS)
    evaluation = card.evaluation
    if not evaluation.has_enough_samples and evaluation.comparison and evaluation.fold_metrics:
        show_small_holdout_results(card, suppress=suppress)
        return
    require_sufficient_holdout(card, evaluation_text.format_headline(card, suppress=suppress))
    st.title(escape_markdown(evaluation_text.describe_baseline_comparison(card)), anchor=False)
    st.caption(
        escape_markdown(
            f"By a paired bootstrap over {evaluation_text.describe_holdout(card)}. A difference counts if the 95% "
            f"interval of the gain excludes 0. Recipe: {card.recipe.name}."
        )
    )
    show_table(evaluation_tables.build_baselines_table(card), "The paired difference from each baseline")
    if not evaluation.supports_analyses:
        st.info(
            "This model was tested here, but trained before. Its learners and ablations are with the original model."
        )
        return

    titles = ("Comparison", "Learners") if evaluation.comparison else ("Learners and K",)
    *comparison_tabs, learners_tab, folds_tab, ablations_tab, backtest_tab, smote_tab = st.tabs(
        (*titles, "Folds", "Ablations", "Backtest", "SMOTE"), on_change="rerun", key="view"
    )
    if evaluation.comparison and comparison_tabs[0].open:
        with comparison_tabs[0]:
            show_comparison(card, evaluation.comparison)
    if learners_tab.open:
        with learners_tab:
            show_learners(model, card, suppress=suppress)
    if folds_tab.open:
        with folds_tab:
            if evaluation.fold_metrics:
                show_cross_validation(evaluation, suppress=suppress)
                show_fold_tests(evaluation, suppress=suppress)
            else:
                st.info("This model's file has no results for each fold. Train it again to see them.")
    if ablations_tab.open:
        with ablations_tab:
            show_ablations(model, card)
    if backtest_tab.open:
        with backtest_tab:
            show_backtest(model, card)
    if smote_tab.open:
        with smote_tab:
            show_smote_projection(model, card)


render_page()
