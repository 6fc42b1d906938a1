"""The evidence charts, tables and sentences agree with each other."""

import numpy as np
import pandas as pd
import pytest
from factories import THREE_CLASSES, get_small_training

from core.dataset.layout.schema import ColumnSpec
from core.evaluation.analyses.results import RfeCoefficient, RfeResult
from core.evaluation.calibration_curve import build_calibration_report
from core.evaluation.predictions import ShapSample
from core.evaluation.statistics.bootstrap import BootstrapEvaluator
from core.evaluation.statistics.estimates import Proportion
from core.evaluation.univariate import BinRate
from core.reports.calibration_bins import merge_small_bins, select_bins
from core.reports.charts import dependence, shap
from core.reports.class_labels import format_class_labels
from core.reports.html.model_reports import render_report
from core.reports.tables import aggregates
from core.reports.tables import evaluation as evaluation_tables
from core.reports.text.capacity import CapacityScenario
from core.reports.text.evaluation import describe_rfe
from core.scoring.band_rule import BandRule


@pytest.fixture
def card():
    return get_small_training(THREE_CLASSES).model.card


def make_plot_data(card, column, values, shap_values, rate_names=()):
    """Return the plot data of a model whose only feature is `column`."""
    rates = {column.name: [BinRate(value=name, at_risk=Proportion(count=5, total=20)) for name in rate_names]}
    evaluation = card.evaluation.model_copy(update={"univariate": card.evaluation.univariate.copy_with(rates=rates)})
    layout = card.layout.copy_with(columns=[*card.layout.columns, column])
    card = type(card).model_construct(
        **dict(card) | {"layout": layout, "feature_names": (column.name,), "evaluation": evaluation}
    )
    texts = np.array([[str(value)] for value in values], object)
    sample = ShapSample(pd.DataFrame({column.name: values}), np.zeros(0), texts, np.zeros(0))
    return shap.ShapPlotData(card, sample, np.array(shap_values, float)[:, None], "risk")


def test_dependence_and_rates_share_rows_in_grade_order(card):
    column = ColumnSpec(name="grade", kind="category", letter_grades=True)
    values = pd.Categorical(["B", "F", "A", None, "W", "I"])
    plot_data = make_plot_data(card, column, values, [0, 4, -2, 1, 9, 1], ["B", "C", "D", "F", "A", "All rarer values"])
    scatter = dependence.plot_dependence(plot_data, "grade")
    bars = dependence.plot_rates_by_value(plot_data.card, "grade", plot_data)
    labels = list(scatter.layout.yaxis.ticktext)
    assert labels == [*"ABCDFW", "All rarer values", "Not recorded"]
    assert [label.rpartition(" (")[0] for label in bars.layout.yaxis.ticktext] == labels
    assert [labels[round(y)] for y in scatter.data[0].y] == [*"BFA", "Not recorded", "W", "All rarer values"]


def test_dependence_draws_missing_numbers_on_own_axis(card):
    plot_data = make_plot_data(card, ColumnSpec(name="mark"), [1.0, np.nan, 3.0], [1, 7, 2])
    recorded, missing = dependence.plot_dependence(plot_data, "mark").data
    assert (recorded.y, missing.y, missing.xaxis) == ((1, 2), (7,), "x2")


@pytest.mark.parametrize(
    ("column", "values"),
    [
        (ColumnSpec(name="debt", kind="category", codes={"1": "Yes", "2": "No"}), pd.Categorical([*"22221"])),
        (ColumnSpec(name="debt"), [0.0, 0, 0, 0, 1]),
    ],
)
def test_beeswarm_colours_yes_no_feature(card, column, values):
    grey, coloured = shap.plot_beeswarm(make_plot_data(card, column, values, [0, 0, 0, 0, 5])).data
    assert not grey.x and list(coloured.marker.color) == [0, 0, 0, 0, 100]


def test_risk_bins_of_two_at_risk_classes(card):
    rng, at_risk = np.random.default_rng(0), np.array([True, True, False])
    probabilities = rng.dirichlet([1, 1, 2], 900)
    labels = (rng.random((900, 1)) > probabilities.cumsum(axis=1)).sum(axis=1)
    evaluator = BootstrapEvaluator(labels, at_risk, np.arange(900), 0)
    report = build_calibration_report(probabilities, evaluator, list(card.classes), at_risk)
    card = card.copy_with(at_risk=card.classes[:2])
    stored, mirrored = (select_bins(card, item, suppress=False) for item in (report, report.copy_with(risk_bins=())))
    assert [item.positive_count for item in stored] == [item.positive_count for item in mirrored]
    merged = merge_small_bins(stored)
    assert 3 < len(merged) < len(stored) and sum(item.positive_count for item in merged) == (labels < 2).sum()
    assert min(min(item.positive_count, item.student_count - item.positive_count) for item in merged) >= 10


def test_worst_gap_is_that_of_the_diagram(card):
    table = evaluation_tables.build_calibration_table(card, card.classes[0]).set_index("Measure").iloc[:, 0]
    gaps = [abs(item.observed.value - item.predicted) for item in card.evaluation.uncalibrated.bins[card.classes[0]]]
    assert table["Worst gap in the diagram"] == f"{max(gaps):.3f}" and "MCE, mean of classes" in table


def test_confusion_matrix_at_unrounded_threshold_matches_high_band():
    training = get_small_training(THREE_CLASSES)
    card, risk = training.model.card, training.score_holdout().explanation.risk
    bands = card.bands.copy_with(high_threshold=np.sort(risk)[-20])
    card = card.copy_with(bands=bands.count_outcomes(risk, np.isin(training.holdout_outcomes, card.at_risk)))
    assert card.bands.high_percent in aggregates.list_thresholds(card)
    assert aggregates.compute_threshold_confusion(card, card.bands.high_percent)[:, 0].sum() == 20


def test_verdicts_follow_paired_gains_and_mean_auc_is_labelled(card):
    table = evaluation_tables.build_baselines_table(card)
    for baseline, gain_text in zip(card.evaluation.baselines, table["Gain"], strict=True):
        assert (baseline.gain.low > 0) == (baseline.verdict == "better") and f"{baseline.gain.high:+z.3f}" in gain_text
    columns = evaluation_tables.build_learners_table(card, on_holdout=True).columns
    assert "Mean AUC" in columns and "AUC" not in columns


def test_forecast_uses_risks_of_the_list_and_weekly_capacity(card):
    scenario = CapacityScenario(card, 200, 50)
    headline = scenario.format_forecast((np.array([0, 100, 200]), np.array([0, 80.0, 90.0])))
    assert headline == "Contacting 50 of 200 students should reach 40 of the 90 expected to be at risk"
    assert scenario.describe_workload(10).endswith("5 advisors.")


def test_brief_follows_band_rule_and_weekly_capacity(card):
    rule = BandRule(by="percent", high=12, medium=20)
    document = render_report("brief", card, "Model", rule=rule, weekly_capacity=35).decode()
    assert "Top 12%" in document and "At 35 contacts a week" in document


def test_coded_classes_say_which_is_at_risk(card):
    coded = card.model_copy(update={"classes": ("0", "1"), "at_risk": ("0",)})
    assert format_class_labels(coded) == {"0": "At risk (0)", "1": "Not at risk (1)"}
    assert tuple(format_class_labels(card).values()) == card.classes


@pytest.mark.parametrize(("candidate_count", "expected"), [(1, "dropped none"), (None, "dropped none"), (9, "1 of 9")])
def test_rfe_text_says_whether_features_were_dropped(candidate_count, expected):
    ranking = [RfeCoefficient(input="gpa", label="GPA", value=-1, selected_fold_count=5)]
    assert expected in describe_rfe(RfeResult(fold_count=5, ranking=ranking, candidate_count=candidate_count))
