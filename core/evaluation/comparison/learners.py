"""Compares a published method with its paper's comparison learners on the same holdout set."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from ...modeling.learners.neural.learners import NEURAL_LEARNERS
from ...modeling.learners.neural.network import EpochMetrics
from ...modeling.learners.registry import LEARNER_REGISTRY
from ...modeling.metrics import ClassificationMetrics, compute_confusion_matrix, compute_fold_metrics
from ...modeling.training.feature_selection import FeatureSelectionResult, summarize_selection
from ...modeling.training.stacking import FittedStack
from ...modeling.training.training_data import LabelledDataset, build_training_matrix
from ...serialization import FrozenModel
from ..statistics.bootstrap import BootstrapEvaluator
from ..statistics.estimates import Estimate, Proportion, ThresholdCounts, Verdict
from ..statistics.ranking import rank_within_times
from .significance import compute_pairwise_differences


class LearnerComparison(FrozenModel):
    """`recall` and `specificity` are for the most probable class, with the at-risk classes as positive.

    `cpu_seconds` is the mean time to fit and predict one fold. It is None for a stack and for a Keras network, whose
    own threads are not measured.
    """

    name: str
    holdout_metrics: ClassificationMetrics = Field(alias="held_out")
    fold_metrics: tuple[ClassificationMetrics, ...] = Field(alias="by_fold")
    threshold_counts: ThresholdCounts = Field(alias="curves")
    recall: float
    specificity: float
    cpu_seconds: float | None = Field(default=None, exclude_if=lambda value: value is None)

    @property
    def g_mean(self) -> float:
        return (self.recall * self.specificity) ** 0.5


class PairwiseTest(FrozenModel):
    """Indices into `Comparison.learners`. The gain and the verdict are for the first; `mcnemar_p` is Holm-adjusted."""

    first_index: int = Field(alias="first")
    second_index: int = Field(alias="second")
    log_loss_gain: Estimate
    verdict: Verdict
    discordant_counts: tuple[int, int] = Field(alias="only_right")
    mcnemar_p: float


class Comparison(FrozenModel):
    """The first of `learners` is the uncalibrated model. `epochs` is its training history, if it is a network."""

    learners: tuple[LearnerComparison, ...] = Field(min_length=1, alias="entrants")
    pairs: tuple[PairwiseTest, ...]
    epochs: tuple[EpochMetrics, ...]
    selection: FeatureSelectionResult | None

    @model_validator(mode="after")
    def _validate_pair_indices(self) -> Self:
        if not all(0 <= pair.first_index < pair.second_index < len(self.learners) for pair in self.pairs):
            raise ValueError(f"`pairs` must hold ascending indices below the learner count, {len(self.learners)}")
        return self

    def find_pairwise_test(self, name: str) -> PairwiseTest | None:
        """Return the test of the model against the learner `name`, or None."""
        return next(
            (pair for pair in self.pairs if pair.first_index == 0 and self.learners[pair.second_index].name == name),
            None,
        )


class DummyBaselines(FrozenModel):
    """Accuracy of predictions that need no model. `same_band` is only for a forecast of next term's GPA."""

    majority: Proportion
    same_band: Proportion | None = None


def evaluate_dummy_baselines(
    majority_class: int, labels: np.ndarray, latest_bands: np.ndarray | None
) -> DummyBaselines:
    """All arguments are class indices. Where `latest_bands` is -1 (no band yet), `majority_class` is predicted."""

    def compute_accuracy(predictions: np.ndarray | int) -> Proportion:
        return Proportion(count=np.count_nonzero(labels == predictions), total=len(labels))

    same_band = (
        None if latest_bands is None else compute_accuracy(np.where(latest_bands < 0, majority_class, latest_bands))
    )
    return DummyBaselines(majority=compute_accuracy(majority_class), same_band=same_band)


def compare_learners(
    stack: FittedStack, outputs: np.ndarray, test: LabelledDataset, evaluator: BootstrapEvaluator
) -> Comparison:
    """Return the metrics of the stack and of each learner, and their pairwise tests. `outputs` are for `test`."""
    train, recipe = stack.dataset, stack.recipe
    probabilities = (
        {
            "The stack": (
                stack.compute_uncalibrated_probabilities(outputs),
                stack.ensembles_by_k[stack.k].out_of_fold_probabilities,
            )
        }
        if stack.k > 1
        else {}
    )
    for member, output in zip(stack.cv_results, outputs, strict=True):
        probabilities[LEARNER_REGISTRY[member.name].label] = (
            member.predict_proba(output),
            member.predict_proba(member.margins),
        )
    cpu_seconds = {
        LEARNER_REGISTRY[member.name].label: member.cpu_seconds
        for member in stack.cv_results
        if member.name not in NEURAL_LEARNERS
    }
    learners = []
    for name, (holdout_probabilities, out_of_fold) in probabilities.items():
        confusion, at_risk = compute_confusion_matrix(test.labels, holdout_probabilities), test.at_risk
        recall, specificity = (
            confusion[class_mask][:, class_mask].sum() / max(1, confusion[class_mask].sum())
            for class_mask in (at_risk, ~at_risk)
        )
        learners.append(
            LearnerComparison(
                name=name,
                holdout_metrics=ClassificationMetrics.from_predictions(
                    holdout_probabilities, test.labels, at_risk, evaluator.times
                ),
                fold_metrics=compute_fold_metrics(out_of_fold, train.labels, at_risk, stack.folds),
                cpu_seconds=cpu_seconds.get(name),
                threshold_counts=evaluator.compute_threshold_counts(
                    rank_within_times(evaluator.compute_risk(holdout_probabilities), evaluator.times)
                ),
                recall=recall,
                specificity=specificity,
            )
        )
    differences = compute_pairwise_differences(
        evaluator,
        [holdout_probabilities for holdout_probabilities, _ in probabilities.values()],
        [None] * len(probabilities),
    )
    selection = None
    if recipe.feature_selection != "all":
        encoder, training_matrix = build_training_matrix(train, stack.train_set.seed, recipe.encoding)
        selection = summarize_selection(
            encoder, training_matrix.matrix, train.labels, stack.folds, recipe.feature_selection
        )
    return Comparison(
        learners=learners,
        pairs=[
            PairwiseTest(**{name: getattr(difference, name) for name in PairwiseTest.model_fields})
            for difference in differences
        ],
        epochs=getattr(stack.fitted_learners[0].model, "history_", ()),
        selection=selection,
    )
