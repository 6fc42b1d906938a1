"""Builds the evaluation report from the holdout set, which is used once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..dataset.cohort import Cohort
from ..dataset.labels.next_term_gpa import compute_gpa_bands
from ..dataset.layout.schema import ColumnSpec
from ..modeling.ensemble.calibration import CalibrationDecision, Calibrator
from ..modeling.explanation.explainer import Explanation
from ..modeling.learners.registry import LEARNER_REGISTRY
from ..modeling.metrics import (
    ClassificationMetrics,
    compute_class_metrics,
    compute_confusion_matrix,
    compute_fold_metrics,
    compute_summary_metrics,
)
from ..modeling.training.stacking import FittedStack
from ..modeling.training.training_data import LabelledDataset
from .calibration_curve import build_calibration_report
from .comparison.baselines import Baselines
from .comparison.grade_sorting import format_baseline_name, select_grade_column
from .comparison.learners import evaluate_dummy_baselines
from .fairness.audit import audit_fairness
from .results import ClassificationReport, EvaluationReport, LearnerResult, ModelResult, SplitInfo, TopKResult
from .rolling.results import RollingReport
from .rolling.sampling import HoldoutSample
from .rolling.segments import SnapshotPredictions, select_backtest_times
from .statistics.binning import BinnedColumn
from .statistics.bootstrap import BootstrapEvaluator, estimate_from_resamples
from .univariate import UnivariateAnalysis

# The training at-risk rate is used if it is higher: any method would fill a shorter list with at-risk students.
_MIN_TOP_K_FRACTION = 0.2
_FEATURE_BIN_COUNT = 8
_PROTECTED_BIN_COUNT = 4
# Enough holdout rows to rank the features by mean SHAP value, and few enough to plot individually.
_SHAP_SAMPLE_SIZE = 1000


@dataclass(frozen=True, eq=False)
class HoldoutData:
    """`test`, `uncalibrated` and `baselines` cover `sample.test_rows`, and `evaluator` covers `sample.rows`.

    `explanation` covers `sample_shap_rows` of the latter. `train_rows` is None if the model was trained on another
    cohort. `majority_class` is the most frequent class in the baselines' training set.
    """

    cohort: Cohort
    sample: HoldoutSample
    train_rows: np.ndarray | None
    test: LabelledDataset
    class_names: Sequence[str]
    evaluator: BootstrapEvaluator
    uncalibrated: np.ndarray
    calibrator: Calibrator | None
    calibration_decision: CalibrationDecision
    baselines: Baselines
    explanation: Explanation
    base_rate: float
    majority_class: int

    @cached_property
    def calibrated(self) -> np.ndarray | None:
        return self.calibrator.transform(self.uncalibrated) if self.calibrator else None

    @property
    def probabilities(self) -> np.ndarray:
        """The model's output for `sample.test_rows`."""
        is_calibrated = self.calibration_decision.is_accepted
        return self.calibrated if self.calibrated is not None and is_calibrated else self.uncalibrated


def sample_shap_rows(row_count: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(row_count)[:_SHAP_SAMPLE_SIZE])


def list_protected_columns(cohort: Cohort) -> list[ColumnSpec]:
    """Return the cohort's protected columns, including those that are used as features."""
    return [
        column
        for column in cohort.layout.columns
        if (column.role == "protected" or column.sensitive) and column.name in cohort.text_columns
    ]


def evaluate_holdout(holdout: HoldoutData, split_info: SplitInfo) -> EvaluationReport:
    evaluator, sample, class_names = holdout.evaluator, holdout.sample, list(holdout.class_names)
    test, probabilities = holdout.test.take(sample.indices), holdout.probabilities[sample.indices]
    calibrated = None if holdout.calibrated is None else holdout.calibrated[sample.indices]
    model_result, risk = evaluator.evaluate(probabilities), evaluator.compute_risk(probabilities)
    k = max(1, round(max(_MIN_TOP_K_FRACTION, holdout.base_rate) * len(test)))

    def evaluate_model(name: str, test_probabilities: np.ndarray, *, is_ranking: bool = False) -> ModelResult:
        is_stack = test_probabilities is holdout.probabilities
        ranks = sample.rank_risk(evaluator.compute_risk(test_probabilities))
        result = model_result if is_stack else evaluator.evaluate(test_probabilities[sample.indices])
        gains = model_result.aucs - result.aucs if is_ranking else result.losses - model_result.losses
        return ModelResult(
            name=name,
            scores=result.scores,
            threshold_counts=evaluator.compute_threshold_counts(ranks),
            recall_at_k=evaluator.compute_recall_curve(ranks, k),
            true_positives_at_k=evaluator.count_true_positives_at_k(ranks, k),
            verdict=None if is_stack else evaluator.classify_gain(gains),
            gain=estimate_from_resamples(gains) if evaluator.has_enough_samples and not is_stack else None,
        )

    grade_column, grade_sorting = select_grade_column(test.columns), None
    if grade_column and holdout.baselines.grade is not None:
        grade_sorting = evaluate_model(format_baseline_name(grade_column), holdout.baselines.grade, is_ranking=True)
    ranks = sample.rank_risk(evaluator.compute_risk(holdout.probabilities))
    importance = dict(zip(test.values, np.abs(holdout.explanation.contributions).mean(axis=0), strict=True))
    class_importance = np.abs(list(holdout.explanation.class_contributions.values())).mean(axis=0)
    binned_features = _bin_columns(test.columns, test.values, _FEATURE_BIN_COUNT, test.group_ids)
    protected = list_protected_columns(holdout.cohort)
    protected_groups = _bin_columns(
        protected, holdout.cohort.compute_values(protected).iloc[sample.rows], _PROTECTED_BIN_COUNT, test.group_ids
    )
    return EvaluationReport(
        **dict(split_info),
        test_rows=len(test),
        test_students=holdout.cohort.count_population(sample.rows).student_count,
        test_at_risk=int(evaluator.is_at_risk.sum()),
        has_enough_samples=evaluator.has_enough_samples,
        top_k=k,
        stack=evaluate_model("This model", holdout.probabilities),
        logistic=evaluate_model("Plain logistic regression", holdout.baselines.logistic),
        one_column=evaluate_model("One-column rule", holdout.baselines.rule),
        rule_column=holdout.baselines.rule_column,
        grade_sorting=grade_sorting,
        grade_column=grade_column.name if grade_column else None,
        rolling=_build_rolling_report(holdout) if holdout.cohort.layout.is_rolling else None,
        counts_by_percent=evaluator.count_at_thresholds(risk, np.arange(101) / 100),
        classification=_build_classification_report(evaluator.compute_confusion_matrices(probabilities), test.at_risk),
        uncalibrated=build_calibration_report(
            holdout.uncalibrated[sample.indices], evaluator, class_names, test.at_risk
        ),
        calibrated=None
        if calibrated is None
        else build_calibration_report(calibrated, evaluator, class_names, test.at_risk),
        calibration_decision=holdout.calibration_decision,
        importance=importance,
        class_importance=dict(zip(test.values, class_importance.tolist(), strict=True)),
        univariate=UnivariateAnalysis.from_holdout(test, binned_features, importance),
        fairness=audit_fairness(protected_groups, binned_features, risk, evaluator.is_at_risk, k, ranks),
        dummy_baselines=evaluate_dummy_baselines(holdout.majority_class, test.labels, _get_latest_bands(holdout)),
    )


def _build_rolling_report(holdout: HoldoutData) -> RollingReport:
    cohort, test_rows, compute_risk = holdout.cohort, holdout.sample.test_rows, holdout.evaluator.compute_risk
    grade_risk = None if holdout.baselines.grade is None else compute_risk(holdout.baselines.grade)
    predictions = SnapshotPredictions(
        cohort, test_rows, holdout.test.is_at_risk, compute_risk(holdout.probabilities), grade_risk
    )
    train_rows = holdout.train_rows
    times = np.zeros(0, int) if train_rows is None else select_backtest_times(cohort, train_rows, test_rows)
    return RollingReport(
        train_snapshots=None if train_rows is None else len(train_rows),
        test_snapshots=len(test_rows),
        by_stage=predictions.evaluate_stages(),
        by_time=predictions.evaluate_times(times),
    )


def _get_latest_bands(holdout: HoldoutData) -> np.ndarray | None:
    outcome = holdout.cohort.layout.outcome
    if outcome is None or outcome.next_term is None:
        return None
    latest = compute_gpa_bands(outcome, holdout.cohort).latest_term[holdout.sample.rows]
    # A band that is too rare to be a class counts as an incorrect prediction.
    rare_bands = latest.categories.difference(holdout.class_names)
    return latest.set_categories([*holdout.class_names, *rare_bands]).codes


def _bin_columns(
    columns: list[ColumnSpec], values: pd.DataFrame, bin_count: int, group_ids: np.ndarray
) -> dict[str, BinnedColumn]:
    return {
        column.name: BinnedColumn.from_series(column, values[column.name], bin_count, group_ids) for column in columns
    }


def _build_classification_report(confusions: np.ndarray, at_risk: np.ndarray) -> ClassificationReport:
    return ClassificationReport(
        confusion=confusions[0].tolist(),
        overall={
            name: estimate_from_resamples(values)
            for name, values in compute_summary_metrics(confusions, at_risk).items()
        },
        by_class={
            name: [*map(estimate_from_resamples, values.T)]
            for name, values in compute_class_metrics(confusions).items()
        },
    )


def evaluate_learners(
    stack: FittedStack, outputs: np.ndarray, test: LabelledDataset, evaluator: BootstrapEvaluator
) -> list[LearnerResult]:
    weights = dict(enumerate(stack.ensembles_by_k[stack.k].meta_learner.weights))
    return [
        LearnerResult(
            name=LEARNER_REGISTRY[member.name].label,
            hyperparameters=member.hyperparameters,
            weight=weights.get(index),
            cv_metrics=member.metrics,
            holdout_metrics=ClassificationMetrics.from_predictions(
                member.predict_proba(output), test.labels, test.at_risk, evaluator.times
            ),
            scores=evaluator.evaluate(member.predict_proba(output)).scores,
            fold_metrics=_evaluate_folds(stack, member.predict_proba(member.margins)),
        )
        for index, (member, output) in enumerate(zip(stack.cv_results, outputs, strict=True))
    ]


def evaluate_top_k_ensembles(
    stack: FittedStack, outputs: np.ndarray, test: LabelledDataset, times: np.ndarray | None
) -> list[TopKResult]:
    return [
        TopKResult(
            k=k,
            is_selected=k == stack.k,
            cv_metrics=ensemble.metrics,
            holdout_metrics=ClassificationMetrics.from_predictions(
                stack.compute_uncalibrated_probabilities(outputs, k), test.labels, test.at_risk, times
            ),
            confusion=compute_confusion_matrix(
                test.labels, stack.compute_uncalibrated_probabilities(outputs, k)
            ).tolist(),
            fold_metrics=_evaluate_folds(stack, ensemble.out_of_fold_probabilities) if k == stack.k else (),
            selection_score=ensemble.selection_score
            if stack.recipe.selection_metric == "minority and stability"
            else None,
        )
        for k, ensemble in stack.ensembles_by_k.items()
    ]


def _evaluate_folds(stack: FittedStack, probabilities: np.ndarray) -> list[ClassificationMetrics]:
    return compute_fold_metrics(probabilities, stack.dataset.labels, stack.dataset.at_risk, stack.folds)
