"""Cross-validation results and their significance tests, as display tables."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ...evaluation.comparison.fold_tests import estimate_fold_mean, run_fold_tests, run_friedman_test
from ...evaluation.results import EvaluationReport
from ...model_file.model_card import ModelCard
from ..formatting import format_estimate, format_p_value

FOLD_METRIC_LABELS = {"accuracy": "Accuracy", "recall": "Recall", "f1": "F1", "auc": "AUC", "log_loss": "Log-loss"}
FOLD_TESTS_NOTE = (
    "Each row is tested against the first, and Cohen's d is the first's mean less the row's. Only the t-test allows "
    "for the overlap between training sets, so the other p-values can be too small."
)


def _get_fold_scores(evaluation: EvaluationReport, metric: str) -> np.ndarray:
    """Return learners × folds. The AUC of a fold with one class is NaN."""
    rows = [[getattr(fold, metric) for fold in folds] for folds in evaluation.fold_metrics.values()]
    return np.array(rows, float)


def list_fold_metrics(evaluation: EvaluationReport, *, suppress: bool = False) -> list[str]:
    """Return the metrics that every fold has. `suppress` omits those from which a small count could be derived."""
    metrics = ["auc", "log_loss"] if suppress else list(FOLD_METRIC_LABELS)
    return [metric for metric in metrics if not np.isnan(_get_fold_scores(evaluation, metric)).any()]


def build_cross_validation_table(evaluation: EvaluationReport, *, suppress: bool = False) -> pd.DataFrame:
    """Return each learner's mean metrics over the folds with their intervals, and its time if that was measured."""
    table = pd.DataFrame({"Learner": list(evaluation.fold_metrics)})
    for metric in (metric for metric in list_fold_metrics(evaluation, suppress=suppress) if metric != "log_loss"):
        estimates = map(estimate_fold_mean, _get_fold_scores(evaluation, metric))
        table[FOLD_METRIC_LABELS[metric]] = [format_estimate(estimate, 2) for estimate in estimates]
    learners = evaluation.comparison.learners if evaluation.comparison else ()
    seconds = {learner.name: f"{learner.cpu_seconds:.3f}" for learner in learners if learner.cpu_seconds is not None}
    if seconds:
        table["CPU seconds a fold"] = [seconds.get(name, "") for name in table["Learner"]]
    return table


def build_holdout_intervals_table(evaluation: EvaluationReport) -> pd.DataFrame:
    """Return each learner's holdout metrics with their bootstrap intervals."""
    return pd.DataFrame(
        {"Learner": learner.name}
        | {
            FOLD_METRIC_LABELS[metric]: format_estimate(getattr(learner.scores, metric), 2)
            for metric in ("accuracy", "auc", "log_loss")
        }
        for learner in evaluation.learners
    )


def build_fold_scores_table(evaluation: EvaluationReport, metric: str = "accuracy") -> pd.DataFrame:
    """Return `metric` with a row for each learner and a column for each fold."""
    scores = _get_fold_scores(evaluation, metric)
    columns = {f"Fold {index}": [f"{score:.3f}" for score in fold] for index, fold in enumerate(scores.T, 1)}
    return pd.DataFrame({"Learner": list(evaluation.fold_metrics)} | columns)


def build_fold_tests_table(evaluation: EvaluationReport, metric: str = "accuracy") -> pd.DataFrame:
    """Return the tests of the model against each learner. Needs `evaluation.fold_metrics`."""
    scores = _get_fold_scores(evaluation, metric)
    return _build_tests_table({"Learner": list(evaluation.fold_metrics)}, scores, metric, 1 / (scores.shape[1] - 1))


def describe_friedman_test(evaluation: EvaluationReport, metric: str = "accuracy") -> str:
    """Return a sentence with the result of Friedman's test over the folds."""
    return _describe_friedman_test(_get_fold_scores(evaluation, metric), "folds")


def summarize_split_tests(cards: Mapping[str, ModelCard]) -> tuple[str, pd.DataFrame] | None:
    """Return Friedman's sentence and the tests' table, or None unless all `cards` were refitted on the same splits."""
    results = [result for card in cards.values() if (result := card.evaluation.analyses.resampled)]
    if len(results) < len(cards) or len({(result.digest, len(result.losses)) for result in results}) != 1:
        return None
    losses = np.array([result.losses for result in results])
    table = _build_tests_table({"Model": list(cards)}, losses, "log_loss", results[0].test_train_ratio)
    # The table of pairs has this test, with Holm's correction over every pair.
    return _describe_friedman_test(losses, "splits"), table.drop(columns="Corrected t-test p")


def _build_tests_table(
    name_column: dict[str, list[str]], scores: np.ndarray, metric: str, test_train_ratio: float
) -> pd.DataFrame:
    tests = run_fold_tests(scores, test_train_ratio)
    columns = {
        f"{FOLD_METRIC_LABELS[metric]}, mean": [f"{row.mean():.3f}" for row in scores],
        "Standard deviation": [f"{row.std(ddof=1):.3f}" for row in scores],
        "Corrected t-test p": ["", *map(format_p_value, tests.t_test_p)],
        "Tukey's HSD p": ["", *map(format_p_value, tests.tukey_p)],
        "Cohen's d": ["", *("undefined" if effect is None else f"{effect:+z.2f}" for effect in tests.cohens_d)],
    }
    return pd.DataFrame(name_column | columns)


def _describe_friedman_test(scores: np.ndarray, sample_noun: str) -> str:
    if (result := run_friedman_test(scores)) is None:
        return "Friedman's test needs at least three to compare."
    statistic, p_value = f"{result[0]:.2f}", format_p_value(result[1])
    return f"Friedman's test over {scores.shape[1]} {sample_noun}: χ² is {statistic}, and p is {p_value}."
