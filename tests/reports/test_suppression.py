import numpy as np
import pandas as pd
import pytest
from factories import get_simulated_training, make_cohort_frame, train_test_model
from hypothesis import given
from hypothesis import strategies as st

from core.dataset.layout.schema import ColumnSpec
from core.evaluation.fairness.audit import audit_fairness
from core.evaluation.statistics.binning import BinnedColumn
from core.reports.charts.performance import plot_class_confusion_matrix, plot_threshold_confusion_matrix
from core.reports.suppression import (
    format_partition,
    select_hidden_cells,
    select_hidden_confusion_cells,
    select_hidden_counts,
    select_hidden_rates,
)
from core.reports.tables import aggregates, programmes
from core.reports.tables.evaluation import build_class_table
from core.reports.text.advising import build_observed_outcomes_table, describe_observed_outcomes
from core.reports.text.evaluation import describe_threshold
from core.reports.text.fairness import suppress_fairness
from core.reports.text.outreach import summarize_outreach
from core.scoring.bands import BANDS
from core.scoring.outcome_monitoring import BandOutcome

COUNTS = st.sampled_from([0, 1, 2, 5, 9, 10, 12, 30, 80])


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ([20, 0, 1500], ["20", "0", "1,500"]),
        ([3, 40, 200], ["under 10", "hidden", "200"]),
        ([3, 4, 200], ["under 10", "under 10", "hidden"]),
        ([6, 7, 200], ["under 10", "under 10", "200"]),
    ],
)
def test_format_partition_hides_complement(counts, expected):
    assert format_partition(counts) == expected
    assert format_partition(counts, suppress=False) == [f"{count:,}" for count in counts]


@given(st.lists(st.tuples(COUNTS, COUNTS, COUNTS).filter(lambda row: sum(row) >= 10), min_size=1, max_size=6))
def test_margins_determine_no_small_cell(rows):
    table = np.array(rows)
    hidden_columns = select_hidden_counts(table.sum(axis=0))
    hidden = select_hidden_cells(table, hidden_columns)
    cells = np.eye(table.size).reshape(*table.shape, -1)
    equations = np.vstack([cells[~hidden], cells.sum(axis=1), cells.sum(axis=0)[~hidden_columns]])
    rank = np.linalg.matrix_rank(equations)
    for cell in cells[(table > 0) & (table < 10)]:
        assert np.linalg.matrix_rank(np.vstack([equations, cell])) > rank


def test_large_cells_are_not_hidden():
    table = np.array([[3, 20, 100], [12, 30, 100], [40, 50, 100]])
    assert select_hidden_cells(table, np.zeros(3, bool)).astype(int).tolist() == [[1, 1, 0], [1, 1, 0], [0, 0, 0]]


def test_rate_is_hidden_when_total_reveals_unlisted_group():
    rates = [(30, 100), (50, 300)]
    assert select_hidden_rates(rates, (80, 400)) == [False, False]
    assert select_hidden_rates(rates, (81, 401)) == [True, False]


def test_both_programme_views_pool_a_single_student_with_the_next_group():
    rows = [("Law", "Low", 50, 5.0), ("Art", "Low", 20, 2.0), ("Harp", "High", 1, 0.9)]
    group_counts = pd.DataFrame(rows, columns=["programme", "band", "students", "risk"]).assign(themes="finance")
    expected = {"Law": 50, "All others": 21}
    assert aggregates.count_by_programme(group_counts, suppress=True).sum(axis=1).to_dict() == expected
    summary = programmes.summarize_programmes(group_counts, suppress=True)
    assert summary["students"].to_dict() == expected
    assert summary.drop(columns=["students", "risk"]).isna().to_numpy().tolist() == [[True], [True]]


def test_band_outcome_is_not_revealed_by_the_total():
    bands = get_simulated_training().model.card.bands
    counts = dict(zip(BANDS, [(100, 60), (200, 40), (700, 4)], strict=True))
    records = {
        band: bands.outcome_counts[band].copy_with(student_count=size, at_risk_count=left)
        for band, (size, left) in counts.items()
    }
    assert [*aggregates.format_band_outcomes(bands.copy_with(outcome_counts=records)).values()] == [
        "hidden",
        "40 (20%)",
        "under 10",
    ]


def test_group_sizes_count_people_not_rows():
    student_codes = np.r_[np.zeros(40, int), np.arange(1, 401)]
    values = pd.Series(["Only one"] * 40 + ["A"] * 150 + ["B"] * 250, dtype="category")
    groups = BinnedColumn.from_series(ColumnSpec(name="faith", kind="category"), values, 4, student_codes)
    assert "Only one" not in groups.names
    rng = np.random.default_rng(0)
    (breakdown,) = audit_fairness({"faith": groups}, {}, rng.random(440), rng.random(440) < 0.4, 100).group_metrics
    assert [(group.name, group.student_count) for group in breakdown.groups] == [("B", 250)]


def test_training_reports_no_value_held_by_one_student_with_many_rows():
    frame = make_cohort_frame(400).assign(
        intake=np.repeat([2021, 2022, 2023, 2024], 100), campus=["North", "South"] * 200
    )
    repeated_rows = frame.iloc[[-1] * 12].assign(campus="Island", module=[f"M{index}" for index in range(12)])
    frame = pd.concat([frame.iloc[:-1].assign(module="M0"), repeated_rows], ignore_index=True)
    evaluation = train_test_model(frame, ids=["student_id", "module"]).model.card.evaluation
    assert evaluation.test_rows == 111
    assert {rate.value for rate in evaluation.univariate.rates["campus"]} == {"North"}


def test_fairness_hides_group_whose_rates_reveal_a_smaller_one():
    rng = np.random.default_rng(0)
    groups = BinnedColumn(["Women", "Men", "Other"], np.repeat([0, 1, 2], [603, 400, 2]))
    fairness = audit_fairness({"sex": groups}, {}, rng.random(1005), rng.random(1005) < 0.4, 300)
    women, men = suppress_fairness(fairness).group_metrics[0].groups
    assert women == fairness.group_metrics[0].groups[0].copy_with(student_count=600)
    assert (men.selection_rate, men.false_negative_rate, men.false_positive_rate, men.calibration) == (None,) * 4


def test_outreach_hides_small_counts_and_their_share():
    counts = {
        "high_count": 40,
        "attempted_count": 15,
        "reached_count": 1,
        "reached_within_week_count": 1,
        "median_days": 3,
        "disagreement_count": 2,
    }
    summary = summarize_outreach(**counts, suppress=True)
    assert (summary.reached_of_total, summary.no_reply_count, summary.unattempted_count) == (
        "under 10 of 40",
        "hidden",
        "25",
    )
    assert {summary.reached_rate, summary.median_days, summary.reached_within_week_count} == {"hidden"}
    assert summarize_outreach(**counts, suppress=False).reached_of_total == "1 of 40"


def test_observed_outcomes_hide_small_count_and_complement():
    bands = [
        BandOutcome("High", 40, 40, 2, 25),
        BandOutcome("Medium", 90, 90, 30, 28),
        BandOutcome("Low", 400, 400, 21, 20),
    ]
    assert build_observed_outcomes_table(bands, "left", suppress=True)["In fact left"].tolist() == [
        "hidden",
        "hidden",
        "21 (5%)",
    ]
    assert "clearly fewer left" in describe_observed_outcomes(bands, "left", suppress=True)
    assert "and 2 left" in describe_observed_outcomes(bands, "left")


def test_confusion_matrix_hides_small_cell_that_links_two_hidden_blocks():
    matrix = np.array([[6, 6, 50, 50], [6, 6, 3, 50], [50, 50, 6, 6], [50, 50, 6, 6]])
    hidden = select_hidden_confusion_cells(matrix)
    cells = np.eye(16).reshape(4, 4, -1)
    equations = np.vstack([cells[~hidden], cells.sum(axis=0), cells.sum(axis=1)])
    assert np.linalg.matrix_rank(np.vstack([equations, cells[1, 2]])) > np.linalg.matrix_rank(equations)


@pytest.mark.parametrize("as_rates", [False, True])
def test_threshold_confusion_matrix_and_text_hide_small_counts(as_rates):
    card = get_simulated_training().model.card
    matrices = [aggregates.compute_threshold_confusion(card, threshold) for threshold in range(101)]
    small_threshold = next(threshold for threshold, matrix in enumerate(matrices) if 0 < matrix.min() < 10)
    (heatmap,) = plot_threshold_confusion_matrix(card, small_threshold, as_rates=as_rates, suppress=True).data
    assert set(np.ravel(heatmap.text)) == {"hidden"} and not np.any(heatmap.z)
    assert "students are flagged" not in describe_threshold(card, small_threshold, suppress=True)

    large_threshold = next(threshold for threshold, matrix in enumerate(matrices) if matrix.min() >= 10)
    for threshold, suppress in ((small_threshold, False), (large_threshold, True)):
        (heatmap,) = plot_threshold_confusion_matrix(card, threshold, as_rates=as_rates, suppress=suppress).data
        assert "hidden" not in np.ravel(heatmap.text)
        assert f"{matrices[threshold][0, 0]} of the" in describe_threshold(card, threshold, suppress=suppress)


def test_class_confusion_matrix_and_table_hide_small_counts():
    card, confusion = get_simulated_training().model.card, ((40, 3), (20, 200))
    classification = card.evaluation.classification.copy_with(confusion=confusion)
    card = card.copy_with(evaluation=card.evaluation.copy_with(classification=classification))
    for suppress, expected in ((True, ["hidden"] * 4), (False, ["40", "3", "20", "200"])):
        (heatmap,) = plot_class_confusion_matrix(card, confusion, as_rates=False, suppress=suppress).data
        assert np.ravel(heatmap.text).tolist() == expected
        assert (build_class_table(card, suppress=suppress)["Recall"] == "hidden").tolist() == [suppress] * 2
