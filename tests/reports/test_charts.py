"""Every chart, table and report, for edge-case cohorts."""

import re

import numpy as np
import pytest
from factories import make_cohort_frame, make_source_tables, train_test_model

from core.evaluation.results import EvaluationReport
from core.reports.charts import dependence, factors, method, performance, shap
from core.reports.charts.capacity import plot_recall_at_k
from core.reports.charts.fairness import plot_group_rates
from core.reports.charts.reliability import plot_reliability_diagram
from core.reports.html.model_reports import render_report
from core.reports.tables import evaluation as evaluation_tables
from core.reports.tables.programmes import summarize_programmes
from core.reports.text import capacity, fairness
from core.workflows.training.analyses import run_default_analyses
from core.workspace.repositories.cohorts import add_cohort
from core.workspace.repositories.models import add_model
from core.workspace.repositories.risk_lists.holdout import aggregate_by_programme, read_shap_sample
from core.workspace.repositories.risk_lists.writer import add_list

RNG = np.random.default_rng(3)
BASE_COHORT = make_cohort_frame(400)
COHORTS = {
    "one category": BASE_COHORT[["fees", "outcome", "student_id"]],
    "fifty students": make_cohort_frame(50),
    "six classes": make_cohort_frame(700, classes=["Left", *"BCDEF"]),
    "blank and rare protected values": BASE_COHORT.assign(
        religion="", nationality=[f"Land {n}" for n in RNG.integers(150, size=400)], date_of_birth="2001-03-25"
    ),
    "a test intake where nobody left": BASE_COHORT.assign(
        intake=np.repeat([2021, 2022, 2023, 2024], [160, 160, 68, 12]),
        outcome=np.where(np.arange(400) % 25 == 0, "Left", "Stayed"),
        programme=RNG.choice(["Law", "Art", ""], 400),
    ),
}


@pytest.mark.parametrize("name", COHORTS)
def test_charts_tables_and_reports_render_without_nan(session, name):
    sources, training = make_source_tables(COHORTS[name]), train_test_model(COHORTS[name], at_risk=["Left"])
    plan, holdout = training.plan, training.score_holdout()
    model = run_default_analyses(sources, training.model)
    card, evaluation = model.card, model.card.evaluation
    assert EvaluationReport.model_validate_json(evaluation.model_dump_json()) == evaluation
    cohort_id = add_cohort(session, name, sources, plan.cohort.layout, plan.labels)
    outcomes = np.asarray(plan.labels.outcomes[holdout.rows])
    list_id = add_list(session, add_model(session, name, model), cohort_id, holdout, outcomes)
    plot_data, scenario = (
        shap.ShapPlotData.from_sample(card, read_shap_sample(session, list_id, card)),
        capacity.CapacityScenario.from_card(card, 3),
    )
    np.testing.assert_allclose(plot_data.shap_values, 100 * holdout.explanation.contributions, atol=1e-3)
    programmes = summarize_programmes(aggregate_by_programme(session, list_id))
    figures = [
        *(plot(plot_data) for plot in (shap.plot_beeswarm, shap.plot_violins, shap.plot_student_heatmap)),
        *(dependence.plot_dependence(plot_data, name) for name in evaluation.univariate.rates),
        *(dependence.plot_rates_by_value(card, name, plot_data) for name in evaluation.univariate.rates),
        *(
            plot(card)
            for plot in (factors.plot_feature_importance, factors.plot_class_importance, factors.plot_correlations)
        ),
        *(plot(card) for plot in (performance.plot_roc_curve, performance.plot_backtest, method.plot_score_by_k)),
        *(plot_group_rates(card, breakdown) for breakdown in evaluation.fairness.group_metrics),
        *([factors.plot_programme_themes(programmes)] if len(programmes) else []),
        factors.plot_rfe_ranking(evaluation.analyses.rfe),
        method.plot_smote_projection(card, evaluation.analyses.smote_map, after=True),
        plot_reliability_diagram(card, "Left"),
        plot_recall_at_k(scenario, None),
    ]
    assert all(figure.data and figure.to_json() for figure in figures)
    table_builders = (
        evaluation_tables.build_class_table,
        evaluation_tables.build_ablations_table,
        capacity.build_top_percent_table,
        fairness.build_parity_table,
    )
    texts = [
        *(build_table(card).to_csv(na_rep="nan") for build_table in table_builders),
        *(render_report(kind, card, name).decode() for kind in ("card", "brief")),
    ]
    assert [match for text in texts for match in re.findall(r".{0,40}\b(?:nan|inf)\b", text, re.IGNORECASE)] == []
    assert ("Not enough to judge this model" in texts[-1]) != evaluation.has_enough_samples
