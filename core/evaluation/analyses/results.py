"""Results of the optional analyses. Each needs further fits, so it runs after training and is added to the report."""

from typing import Literal

from pydantic import Field

from ...serialization import FrozenModel
from ..rolling.results import Segment
from ..statistics.estimates import Estimate, MetricEstimates, Verdict

AnalysisName = Literal["rfe", "smote_map", "ablations", "backtest", "resampled"]
# "resampled" is only used to compare models, so it runs on request.
DEFAULT_ANALYSES: tuple[AnalysisName, ...] = ("rfe", "smote_map", "ablations", "backtest")


class RfeCoefficient(FrozenModel):
    """`selected_fold_count` is the number of folds whose own RFE also selected the feature.

    `class_values` has each class's coefficient in a multiclass RFE. `value` is then the at-risk classes' mean less the
    other classes' mean.
    """

    input: str
    label: str
    value: float
    selected_fold_count: int = Field(alias="kept_in")
    class_values: tuple[float, ...] = Field(default=(), exclude_if=lambda value: not value)


class RfeResult(FrozenModel):
    """`candidate_count` is the number of features before elimination. Model formats 1 and 2 lack it."""

    fold_count: int = Field(alias="folds")
    ranking: tuple[RfeCoefficient, ...]
    candidate_count: int | None = Field(default=None, exclude_if=lambda value: value is None)

    @property
    def has_dropped_features(self) -> bool:
        if self.candidate_count is None:
            # With nothing to drop, every fold selects every feature.
            return any(feature.selected_fold_count < self.fold_count for feature in self.ranking)
        return self.candidate_count > len(self.ranking)


class SmoteProjection(FrozenModel):
    """A 2-D histogram of the training rows over the first two principal components: (x, y, count) for each class."""

    explained_variance_ratio: tuple[float, float] = Field(alias="explained")
    before: tuple[tuple[tuple[int, int, int], ...], ...]
    after: tuple[tuple[tuple[int, int, int], ...], ...]


class Ablation(FrozenModel):
    """The model with one `component` toggled. `verdict` compares the changed model with the original."""

    component: Literal["nothing", "smote", "calibration", "stacking", "protected"] = Field(alias="part")
    name: str
    scores: MetricEstimates
    mce: float
    true_positives_at_k: int = Field(alias="reached")
    auc_gain: Estimate | None
    verdict: Verdict
    log_loss_gain: Estimate | None = Field(default=None, exclude_if=lambda value: value is None)


class BacktestStep(FrozenModel):
    """`aucs`, of the stack, logistic regression and the one-column rule, is None if the intake is too small."""

    intake: str
    train_rows: int
    test_rows: int
    at_risk_count: int = Field(alias="at_risk")
    expected_at_risk_count: float = Field(alias="expected")
    aucs: tuple[Estimate, Estimate, Estimate] | None
    grade_auc: Estimate | None = Field(default=None, exclude_if=lambda value: value is None)


class RepeatedSplitLosses(FrozenModel):
    """Log-loss on repeated splits of the training set. Models with an equal `digest` had the same splits."""

    digest: int
    test_train_ratio: float = Field(alias="test_to_train")
    losses: tuple[float, ...]


class Analyses(FrozenModel):
    """One field for each `AnalysisName`, which is None until that analysis has run.

    The backtest of a rolling model is over as-of times, and is stored in `time_backtest`.
    """

    rfe: RfeResult | None = None
    smote_map: SmoteProjection | None = None
    ablations: tuple[Ablation, ...] | None = None
    backtest: tuple[BacktestStep, ...] | None = None
    time_backtest: tuple[Segment, ...] | None = Field(default=None, exclude_if=lambda value: value is None)
    resampled: RepeatedSplitLosses | None = None
