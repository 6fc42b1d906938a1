"""Evaluation results as display tables for pages and reports."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ...evaluation.comparison.significance import PairwiseDifference
from ...evaluation.results import LearnerResult
from ...evaluation.statistics.estimates import Estimate, MetricEstimates
from ...model_file.model_card import ModelCard
from ...modeling.learners.registry import LEARNER_REGISTRY
from ...modeling.metrics import ClassificationMetrics
from ..calibration_bins import select_bins
from ..class_labels import format_class_labels
from ..formatting import VERDICT_PHRASES, format_estimate, format_p_value, format_signed_estimate
from ..suppression import HIDDEN, format_partition, select_hidden_confusion_cells

_METRIC_LABELS = {
    "accuracy": "Accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "auc": "AUC",
    "balanced_accuracy": "Balanced accuracy",
    "mcc": "MCC",
    "log_loss": "Log-loss",
    "brier": "Brier score",
}


def _format_estimates(
    estimates: MetricEstimates, names: Sequence[str] = ("auc", "log_loss", "accuracy", "brier")
) -> dict[str, str]:
    return {_METRIC_LABELS[name]: format_estimate(getattr(estimates, name)) for name in names}


def _format_metrics(card: ModelCard, metrics: ClassificationMetrics) -> dict[str, str]:
    """With over two classes, this AUC is not the at-risk AUC of `MetricEstimates`, so it has another label."""
    labels = _METRIC_LABELS | ({"auc": "Mean AUC"} if len(card.classes) > 2 else {})
    return {labels[name]: "" if value is None else f"{value:.3f}" for name, value in metrics}


def _format_gain(gain: Estimate | None, difference: float) -> str:
    """Model formats 1 and 2 store no paired interval, so only the `difference` of the two scores is known."""
    return format_signed_estimate(gain) if gain else f"{difference:+z.3f}"


def build_baselines_table(card: ModelCard) -> pd.DataFrame:
    """Return each baseline's verdict, with the paired difference behind it. Needs a holdout set of sufficient size."""
    evaluation, rows = card.evaluation, []
    for baseline in evaluation.baselines:
        metric, sign = ("auc", 1) if baseline is evaluation.grade_sorting else ("log_loss", -1)
        own, other = (getattr(result.scores, metric).value for result in (evaluation.stack, baseline))
        rows.append(
            {"Baseline": baseline.name, "Measure": _METRIC_LABELS[metric]}
            | {"This model's": f"{own:.3f}", "Baseline's": f"{other:.3f}"}
            | {"Gain": _format_gain(baseline.gain, sign * (own - other)), "Verdict": str(baseline.verdict).capitalize()}
        )
    return pd.DataFrame(rows)


def build_metrics_table(card: ModelCard) -> pd.DataFrame:
    evaluation = card.evaluation
    return pd.DataFrame(
        {"Method": result.name} | _format_estimates(result.scores) for result in evaluation.model_results
    )


def build_class_table(card: ModelCard, *, suppress: bool = False) -> pd.DataFrame:
    """Return each class's size and metrics. `suppress` hides metrics that reveal a hidden confusion matrix cell."""
    report = card.evaluation.classification
    confusion = np.array(report.confusion)
    sizes = confusion.sum(axis=1).tolist()
    hidden = select_hidden_confusion_cells(confusion).diagonal() & suppress
    size_header = f"{card.row_unit.capitalize()}s"
    table = pd.DataFrame(
        {
            "Outcome": list(format_class_labels(card).values()),
            size_header: format_partition(sizes) if suppress else sizes,
        }
    )
    for metric, estimates in report.by_class.items():
        table[_METRIC_LABELS[metric]] = np.where(hidden, HIDDEN, [format_estimate(estimate) for estimate in estimates])
    return table


def build_overall_table(card: ModelCard) -> pd.DataFrame:
    overall = card.evaluation.classification.overall
    names = ("accuracy", "balanced_accuracy", "mcc", *(("f1",) if len(card.classes) > 2 else ()))
    return pd.DataFrame(
        [{_METRIC_LABELS[name].replace("F1", "Mean F1"): format_estimate(overall[name]) for name in names}]
    )


def build_learners_table(card: ModelCard, *, on_holdout: bool) -> pd.DataFrame:
    comparison_labels = {
        LEARNER_REGISTRY[name].label for name in card.recipe.comparison_learners if name in LEARNER_REGISTRY
    }

    def format_weight(learner: LearnerResult) -> str:
        if learner.weight is None:
            return "for comparison" if learner.name in comparison_labels else "not chosen"
        return "chosen" if card.recipe.meta_learner == "best" else f"{learner.weight:.2f}"

    return pd.DataFrame(
        {"Learner": learner.name, "Weight": format_weight(learner)}
        | _format_metrics(card, learner.holdout_metrics if on_holdout else learner.cv_metrics)
        for learner in card.evaluation.learners
    )


def build_hyperparameters_table(card: ModelCard) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Learner": learner.name,
            "Settings": ", ".join(f"{name} = {value}" for name, value in learner.hyperparameters.items())
            or "Sized to the data",
        }
        for learner in card.evaluation.learners
    )


def build_top_k_table(card: ModelCard, *, on_holdout: bool) -> pd.DataFrame:
    learners = card.evaluation.learners
    return pd.DataFrame(
        {
            "K": f"{ensemble.k}{' (chosen)' * ensemble.is_selected}",
            "Adds": " and ".join(learner.name for learner in learners[ensemble.k - 1 if index else 0 : ensemble.k]),
        }
        | _format_metrics(card, ensemble.holdout_metrics if on_holdout else ensemble.cv_metrics)
        for index, ensemble in enumerate(card.evaluation.by_k)
    )


def build_ablations_table(card: ModelCard) -> pd.DataFrame:
    ablations, rows = card.evaluation.analyses.ablations or (), []
    for ablation in ablations:
        difference = ablations[0].scores.log_loss.value - ablation.scores.log_loss.value
        comparison = {
            "Verdict": ablation.verdict.capitalize(),
            "Gain in log-loss": _format_gain(ablation.log_loss_gain, difference),
        }
        rows.append(
            {"Model": ablation.name}
            | (dict.fromkeys(comparison, "") if ablation.component == "nothing" else comparison)
            | _format_estimates(ablation.scores, ("auc", "log_loss", "accuracy"))
            | {"MCE": f"{ablation.mce:.3f}", "Reached": ablation.true_positives_at_k}
        )
    return pd.DataFrame(rows)


def build_backtest_table(card: ModelCard) -> pd.DataFrame:
    grade_sorting = card.evaluation.grade_sorting
    return pd.DataFrame(
        {"Intake": step.intake, "Trained on": step.train_rows, "Tested on": step.test_rows}
        | {"Expected": round(step.expected_at_risk_count), card.outcome_verb.capitalize(): step.at_risk_count}
        | {"AUC": format_estimate(step.aucs and step.aucs[0])}
        | ({grade_sorting.name: format_estimate(step.grade_auc)} if grade_sorting else {})
        | {"Logistic regression": format_estimate(step.aucs and step.aucs[1])}
        for step in card.evaluation.analyses.backtest or ()
    )


def build_calibration_table(card: ModelCard, outcome: str | None = None, *, suppress: bool = False) -> pd.DataFrame:
    """Return the worst gap in the reliability diagram of `outcome`, and the errors of the whole model."""
    evaluation, qualifier = card.evaluation, ", mean of classes" * (len(card.classes) > 2)
    columns = {"Measure": ["Worst gap in the diagram", f"MCE{qualifier}", f"ECE{qualifier}", "Brier score"]}
    for name, report in (("Before", evaluation.uncalibrated), ("After", evaluation.calibrated)):
        if report:
            bins = select_bins(card, report, outcome, suppress=suppress)
            worst_gap = max((abs(item.observed.value - item.predicted) for item in bins), default=None)
            title = name + " (in use)" * (report is evaluation.calibration)
            values = (worst_gap, report.mce, report.ece, report.brier)
            columns[title] = ["" if value is None else f"{value:.3f}" for value in values]
    return pd.DataFrame(columns)


def build_excluded_columns_table(card: ModelCard) -> pd.DataFrame:
    return pd.DataFrame(list(card.excluded_columns.items()), columns=["Column", "Why it is left out"])


def build_models_table(cards: Mapping[str, ModelCard], fit_seconds: Sequence[float | None]) -> pd.DataFrame:
    return pd.DataFrame(
        {"Model": name, "Recipe": card.recipe.name + ", SMOTE" * card.recipe.smote + ", searched" * card.recipe.search}
        | {
            "Fit time": "" if seconds is None else f"{seconds:,.1f} s",
            "Reached": card.evaluation.stack.true_positives_at_k,
        }
        | _format_estimates(card.evaluation.stack.scores, ("auc", "log_loss", "accuracy"))
        for (name, card), seconds in zip(cards.items(), fit_seconds, strict=True)
    )


def describe_difference(difference: PairwiseDifference, model_ids: Sequence[int]) -> str:
    first, second = model_ids[difference.first_index], model_ids[difference.second_index]
    if difference.verdict == "not enough to judge":
        return f"Not enough to judge models {first} and {second}"
    return f"Model {first} is {VERDICT_PHRASES[difference.verdict]} model {second}"


def build_differences_table(differences: Sequence[PairwiseDifference], model_ids: Sequence[int]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Verdict": describe_difference(difference, model_ids),
            "Gain in log-loss": format_signed_estimate(difference.log_loss_gain, 4),
            "Gain in AUC": format_signed_estimate(difference.auc_gain),
            "Only one right": " against ".join(map(str, difference.discordant_counts)),
            "McNemar p": format_p_value(difference.mcnemar_p),
            "Resampled t-test p": format_p_value(difference.resampled_p),
        }
        for difference in differences
    )
