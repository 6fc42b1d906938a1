"""The Factors page: feature importance and SHAP values."""

import streamlit as st

from core.model_file.model_card import ModelCard
from core.reports import suppression
from core.reports.charts import dependence, shap
from core.reports.charts import factors as factor_charts
from core.reports.class_labels import format_class_labels
from core.reports.tables.programmes import summarize_programmes
from core.reports.text import evaluation as evaluation_text
from core.workspace.permissions import Permission
from core.workspace.repositories.models import StoredModel
from core.workspace.repositories.risk_lists.holdout import aggregate_by_programme, read_shap_sample
from core.workspace.repositories.risk_lists.reader import get_holdout_list
from pages.components.common.messages import escape_markdown
from pages.components.common.selectors import require_model, select_list, show_scoring_prompt
from pages.components.common.session import get_session
from pages.components.common.widgets import create_chart_columns, show_chart
from pages.components.evaluation.analysis_prompts import show_analysis_prompt, show_validation_prompt

SHAP_PLOTS = {"Beeswarm": shap.plot_beeswarm, "Violin": shap.plot_violins, "Heatmap": shap.plot_student_heatmap}


def select_shap_data(model: StoredModel, card: ModelCard, *, subsample: bool = True) -> shap.ShapPlotData | None:
    holdout_list = get_holdout_list(get_session(), model.id)
    if not get_session().actor.has_permission(Permission.VIEW_STUDENTS):
        st.info("Charts with a dot for each student are for analysts.")
        return None
    if holdout_list is None:
        show_validation_prompt(model, "A model file does not carry its held-out students, which this chart needs.")
        return None
    sample = read_shap_sample(get_session(), holdout_list.id, card)
    labels = format_class_labels(card)
    outcome = st.selectbox(
        "Effect on", card.classes, index=None, format_func=labels.__getitem__, placeholder="Risk", width=220
    )
    programme_options = sample.reportable_programmes
    programme = (
        st.selectbox("Programme", programme_options, index=None, placeholder="All", width=280)
        if programme_options
        else None
    )
    return shap.ShapPlotData.from_sample(card, sample, outcome, programme, subsample=subsample)


def show_importance(card: ModelCard) -> None:
    features_column, themes_column = create_chart_columns()
    with (
        features_column,
        st.card(
            "By input", caption=f"{evaluation_text.describe_shap_exactness(card)} SHAP values of held-out students"
        ),
    ):
        show_chart(factor_charts.plot_feature_importance(card), "The inputs with the largest average effect on risk")
    with themes_column, st.card("By theme", height="content"):
        show_chart(factor_charts.plot_theme_importance(card), "The summed effect of each theme")
    if len(card.classes) > 2:
        with st.card("By class", caption="Average effect on the chance of each outcome, in points"):
            show_chart(factor_charts.plot_class_importance(card), "The leading inputs' average effect on each class")


def show_shap_summary(model: StoredModel, card: ModelCard) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if plot_data := select_shap_data(model, card):
            plot_name = st.segmented_control("Draw as", list(SHAP_PLOTS), default="Beeswarm", required=True)
    if plot_data:
        show_chart(SHAP_PLOTS[plot_name](plot_data), "Each student's SHAP value for the leading inputs")
        st.caption(
            f"{len(plot_data.sample):,} held-out {card.row_unit}s. In the beeswarm, grey dots are unordered or blank."
        )


def show_feature_detail(model: StoredModel, card: ModelCard, *, suppress: bool) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        feature_name = st.selectbox(
            "Input",
            list(card.evaluation.univariate.rates),
            format_func=lambda name: card.layout.get_column(name).title,
            width=380,
        )
        plot_data = select_shap_data(model, card, subsample=False)
    observed_column, shap_column = create_chart_columns() if plot_data else (st.container(), st.empty())
    with observed_column, st.card("What happened", caption="All held-out students, with 95% intervals"):
        show_chart(
            dependence.plot_rates_by_value(card, feature_name, plot_data, suppress=suppress),
            "The share at risk for each value",
        )
        if suppress:
            st.caption(suppression.SUPPRESSION_NOTE)
    if plot_data:
        with (
            shap_column,
            st.card("What the model makes of it", caption="SHAP dependence: a dot for each student"),
        ):
            show_chart(
                dependence.plot_dependence(plot_data, feature_name), "Each student's value against its SHAP value"
            )


def show_programmes(model: StoredModel, *, suppress: bool) -> None:
    risk_list = select_list(model)
    if risk_list is None:
        show_scoring_prompt()
    elif len(
        programme_summary := summarize_programmes(
            aggregate_by_programme(get_session(), risk_list.id), suppress=suppress
        )
    ):
        st.caption(
            escape_markdown(
                f"{risk_list.cohort_name}. Under each theme: the share who are High or Medium with such a reason."
            )
        )
        show_chart(factor_charts.plot_programme_themes(programme_summary), "Mean risk and themes in each programme")
        if suppress:
            st.caption(suppression.SUPPRESSION_NOTE)
    else:
        st.info(
            f"The cohort names no programme with {suppression.MIN_GROUP_SIZE} or more students. "
            "If it has a programme column, tick “Programme” on it in the layout, and train again."
        )


def show_rfe_ranking(model: StoredModel, card: ModelCard) -> None:
    if rfe := card.evaluation.analyses.rfe:
        st.caption(evaluation_text.describe_rfe(rfe))
        is_multiclass = any(feature.class_values for feature in rfe.ranking)
        figure = (
            factor_charts.plot_multiclass_rfe_ranking(card, rfe)
            if is_multiclass
            else factor_charts.plot_rfe_ranking(rfe)
        )
        show_chart(figure, "Signed coefficients of the features that RFE keeps")
    else:
        show_analysis_prompt([model], "rfe")


def render_page() -> None:
    model, card = require_model("Factors")
    suppress = not get_session().actor.has_permission(Permission.VIEW_STUDENTS)
    st.title(escape_markdown(evaluation_text.format_importance_headline(card)), anchor=False)
    st.caption(
        "These are patterns in past students, not causes. Inputs that carry the same news share the credit for it."
    )

    importance_tab, students_tab, feature_tab, rfe_tab, correlations_tab, programmes_tab = st.tabs(
        ("SHAP importance", "SHAP summary", "SHAP dependence", "RFE ranking", "Correlations", "Programmes"),
        on_change="rerun",
        key="view",
    )
    if importance_tab.open:
        with importance_tab:
            show_importance(card)
    if students_tab.open:
        with students_tab:
            show_shap_summary(model, card)
    if feature_tab.open:
        with feature_tab:
            show_feature_detail(model, card, suppress=suppress)
    if correlations_tab.open:
        with correlations_tab:
            st.caption("Rank correlations among held-out students, for the leading inputs that are numbers.")
            show_chart(factor_charts.plot_correlations(card), "Correlations between the leading inputs and the outcome")
    if programmes_tab.open:
        with programmes_tab:
            show_programmes(model, suppress=suppress)
    if rfe_tab.open:
        with rfe_tab:
            show_rfe_ranking(model, card)


render_page()
