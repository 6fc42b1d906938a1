"""The evaluation report that is stored with a model. It holds aggregates only, and no row-level data."""

from typing import Literal, Self

from pydantic import Field, model_validator

from ..modeling.ensemble.calibration import CalibrationDecision
from ..modeling.learners.base import Hyperparameters
from ..modeling.metrics import ClassificationMetrics
from ..serialization import FrozenModel
from .analyses.results import Analyses
from .calibration_curve import CalibrationReport
from .comparison.learners import Comparison, DummyBaselines
from .fairness.audit import FairnessReport
from .rolling.results import RollingReport
from .statistics.estimates import Estimate, MetricEstimates, RecallAtKCurve, ThresholdCounts, Verdict
from .univariate import UnivariateAnalysis

ConfusionMatrix = tuple[tuple[int, ...], ...]


class ModelResult(FrozenModel):
    """The stack or a baseline. `true_positives_at_k` is counted among its `EvaluationReport.top_k` highest risks.

    `verdict` compares the stack with this baseline: by AUC for sorting by grade, and otherwise by log-loss. `gain`
    is the paired difference behind it, positive if the stack is better. Model formats 1 and 2 lack it.
    """

    name: str
    scores: MetricEstimates
    threshold_counts: ThresholdCounts = Field(alias="curves")
    recall_at_k: RecallAtKCurve = Field(alias="reach")
    true_positives_at_k: int = Field(alias="reached")
    verdict: Verdict | None = None
    gain: Estimate | None = Field(default=None, exclude_if=lambda value: value is None)


class LearnerResult(FrozenModel):
    name: str
    hyperparameters: Hyperparameters = Field(alias="settings")
    weight: float | None
    cv_metrics: ClassificationMetrics = Field(alias="cross_validated")
    holdout_metrics: ClassificationMetrics = Field(alias="held_out")
    scores: MetricEstimates
    fold_metrics: tuple[ClassificationMetrics, ...] = Field(default=(), exclude_if=lambda value: not value)


class TopKResult(FrozenModel):
    """Metrics before calibration. K is selected by cross-validation alone.

    `selection_score` is set if the recipe selects by a score that `cv_metrics` does not determine.
    """

    k: int
    is_selected: bool = Field(alias="chosen")
    cv_metrics: ClassificationMetrics = Field(alias="cross_validated")
    holdout_metrics: ClassificationMetrics = Field(alias="held_out")
    confusion: ConfusionMatrix
    fold_metrics: tuple[ClassificationMetrics, ...] = Field(default=(), exclude_if=lambda value: not value)
    selection_score: float | None = Field(default=None, exclude_if=lambda value: value is None)


class ClassificationReport(FrozenModel):
    """Metrics for the most probable class. `by_class` has an estimate for each class, in class order."""

    confusion: ConfusionMatrix
    overall: dict[str, Estimate]
    by_class: dict[str, tuple[Estimate, ...]]


class SplitInfo(FrozenModel):
    """How the test set was selected. "other-cohort" is the external validation of a fitted model.

    "later-time" holds out the terms `test_times`, so a student can have earlier snapshots in the training set.
    `labelled_rows` and `labelled_students` are the size of a rolling model's refit, which is not the sum of the sets.
    """

    split: Literal["later-intake", "later-time", "random", "other-cohort"]
    test_intakes: tuple[str, ...]
    test_times: tuple[str, ...] = Field(default=(), exclude_if=lambda value: not value)
    train_rows: int
    unlabelled_rows: int = Field(alias="open_rows")
    train_students: int | None = Field(default=None, exclude_if=lambda value: value is None)
    labelled_rows: int | None = Field(default=None, exclude_if=lambda value: value is None)
    labelled_students: int | None = Field(default=None, exclude_if=lambda value: value is None)


class EvaluationReport(SplitInfo):
    """`counts_by_percent` has the counts at or above each whole percentage of risk, from 0 to 100.

    `learners` is sorted from best to worst in cross-validation. It and `by_k` are empty for "other-cohort".
    Every count is of rows, except `train_students` and `test_students`, which model formats 1 and 2 lack. For a rolling
    model, rows are enrolments: outside `rolling`, the figures are of a `HoldoutSample`, ranked within each as-of time.
    """

    test_rows: int
    test_students: int | None = Field(default=None, exclude_if=lambda value: value is None)
    test_at_risk: int
    has_enough_samples: bool = Field(alias="enough_to_judge")
    top_k: int = Field(alias="contacted")
    stack: ModelResult
    logistic: ModelResult
    one_column: ModelResult
    rule_column: str
    grade_sorting: ModelResult | None = Field(default=None, exclude_if=lambda value: value is None)
    grade_column: str | None = Field(default=None, exclude_if=lambda value: value is None)
    rolling: RollingReport | None = Field(default=None, exclude_if=lambda value: value is None)
    counts_by_percent: ThresholdCounts = Field(alias="flagged")
    classification: ClassificationReport
    uncalibrated: CalibrationReport
    calibrated: CalibrationReport | None
    calibration_decision: CalibrationDecision = Field(alias="gate")
    importance: dict[str, float]
    class_importance: dict[str, tuple[float, ...]]
    univariate: UnivariateAnalysis = Field(alias="patterns")
    fairness: FairnessReport
    dummy_baselines: DummyBaselines = Field(alias="guesses")
    learners: tuple[LearnerResult, ...] = ()
    by_k: tuple[TopKResult, ...] = ()
    comparison: Comparison | None = None
    auc_with_leaks: Estimate | None = None
    analyses: Analyses = Field(default=Analyses(), alias="studies")

    @model_validator(mode="after")
    def _validate_grade_baseline(self) -> Self:
        if (self.grade_sorting is None) != (not self.grade_column):
            raise ValueError("`grade_sorting` and `grade_column` must be given together")
        return self

    @property
    def baselines(self) -> tuple[ModelResult, ...]:
        return tuple(filter(None, (self.grade_sorting, self.logistic, self.one_column)))

    @property
    def fold_metrics(self) -> dict[str, tuple[ClassificationMetrics, ...]]:
        """Each fold's metrics for the model, and then for each learner. Empty if the folds cannot be paired.

        Model formats 1 and 2 have them only with a `comparison`.
        """
        if self.comparison:
            metrics = {learner.name: learner.fold_metrics for learner in self.comparison.learners}
        else:
            stack = next((stack for stack in self.by_k if stack.is_selected and stack.k > 1), None)
            metrics = {"The stack": stack.fold_metrics} if stack else {}
            metrics |= {learner.name: learner.fold_metrics for learner in self.learners}
        fold_counts = set(map(len, metrics.values()))
        return metrics if len(fold_counts) == 1 and min(fold_counts) > 1 else {}

    @property
    def supports_analyses(self) -> bool:
        """Analyses refit the model, so they need its training set."""
        return self.split != "other-cohort"

    @property
    def model_results(self) -> tuple[ModelResult, ...]:
        return self.stack, *self.baselines

    @property
    def calibration(self) -> CalibrationReport:
        """The calibration report of the probabilities that the model outputs."""
        return self.calibrated if self.calibrated and self.calibration_decision.is_accepted else self.uncalibrated
