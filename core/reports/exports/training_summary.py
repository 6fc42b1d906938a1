"""The output of `train --json`. Scheduled jobs read these keys, so they must be stable."""

from typing import Any

from ...evaluation.comparison.learners import Comparison
from ...evaluation.results import EvaluationReport, ModelResult
from ...model_file.model_card import ModelCard
from ..text.fairness import describe_disparities


def build_training_summary(card: ModelCard) -> dict[str, Any]:
    evaluation, calibration = card.evaluation, card.evaluation.calibration
    auc_with_leaks = evaluation.auc_with_leaks
    return {
        "recipe": card.recipe.name,
        "checkpoint": card.layout.checkpoint,
        "split": evaluation.split,
        "test_intakes": evaluation.test_intakes,
        "rows": {"train": evaluation.train_rows, "test": evaluation.test_rows, "open": evaluation.unlabelled_rows},
        "students": {"train": card.train_size.student_count, "test": card.test_size.student_count},
        "classes": card.classes,
        "at_risk": card.at_risk,
        "inputs": card.feature_names,
        "left_out": card.excluded_columns,
        "test": _summarize_result(evaluation.stack)
        | {name: estimate.value for name, estimate in evaluation.classification.overall.items()}
        | {"mce": calibration.mce, "ece": calibration.ece, "at_risk": evaluation.test_at_risk}
        | {"contacted": evaluation.top_k, "enough_to_judge": evaluation.has_enough_samples}
        | {"auc_with_leaks": auc_with_leaks and auc_with_leaks.value},
        "baselines": _summarize_grade_sorting(evaluation)
        | {
            "logistic_regression": _summarize_result(evaluation.logistic),
            "one_column_rule": _summarize_result(evaluation.one_column) | {"column": evaluation.rule_column},
        },
        "guesses": {name: rate.estimate.value for name, rate in evaluation.dummy_baselines if rate},
        "learners": {learner.name: learner.weight or 0.0 for learner in evaluation.learners},
        "fairness_gaps": describe_disparities(card),
        "calibrated": evaluation.calibration_decision.is_accepted,
        "exact_reasons": card.has_exact_shap,
        "student_rows": card.student_row_count,
        "comparison": evaluation.comparison and _summarize_comparison(evaluation.comparison),
        "bands": card.bands.model_dump(),
    } | _summarize_rolling(evaluation)


def _summarize_grade_sorting(evaluation: EvaluationReport) -> dict[str, Any]:
    if (result := evaluation.grade_sorting) is None:
        return {}
    return {"grade_sorting": _summarize_result(result) | {"column": evaluation.grade_column}}


def _summarize_rolling(evaluation: EvaluationReport) -> dict[str, Any]:
    if (rolling := evaluation.rolling) is None:
        return {}
    backtest = (*(evaluation.analyses.time_backtest or ()), *rolling.by_time)
    return {
        "snapshots": {"train": rolling.train_snapshots, "test": rolling.test_snapshots},
        "by_stage": [segment.model_dump() for segment in rolling.by_stage],
        "by_time": [segment.model_dump() for segment in backtest],
    }


def _summarize_result(result: ModelResult) -> dict[str, Any]:
    estimates = dict(result.scores)
    return (
        {name: estimate and estimate.value for name, estimate in estimates.items()}
        | {"intervals": {name: estimate and [estimate.low, estimate.high] for name, estimate in estimates.items()}}
        | {"reached": result.true_positives_at_k}
        | ({"stack_is": result.verdict} if result.verdict else {})
    )


def _summarize_comparison(comparison: Comparison) -> dict[str, Any]:
    summaries = {}
    for learner in comparison.learners:
        pair = comparison.find_pairwise_test(learner.name)
        summaries[learner.name] = (
            learner.holdout_metrics.model_dump()
            | {"specificity": learner.specificity, "g_mean": learner.g_mean}
            | ({"model_is": pair.verdict, "mcnemar_p": pair.mcnemar_p} if pair else {})
        )
    return summaries
