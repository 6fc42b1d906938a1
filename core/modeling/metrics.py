"""Classification metrics of the most probable class, which the papers report and some recipes select by.

Binary metrics refer to the at-risk class; multiclass metrics are macro-averaged.
"""

from typing import Self

import numpy as np

from ..serialization import FrozenModel
from .predictors.additive import compute_log_losses


def compute_confusion_matrix(labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Return counts with true classes as rows and predicted classes as columns."""
    class_count = probabilities.shape[1]
    counts = np.bincount(labels * class_count + probabilities.argmax(axis=1), minlength=class_count**2)
    return counts.reshape(class_count, class_count)


def compute_class_metrics(confusion: np.ndarray) -> dict[str, np.ndarray]:
    """Return per-class precision, recall and F1 of one confusion matrix or a stack of them.

    A zero denominator gives 0.
    """
    correct, actual, predicted = np.einsum("...ii->...i", confusion), confusion.sum(axis=-1), confusion.sum(axis=-2)
    denominators = {"precision": predicted, "recall": actual, "f1": (actual + predicted) / 2}
    return {name: correct / np.maximum(denominator, 1e-9) for name, denominator in denominators.items()}


def compute_summary_metrics(confusion: np.ndarray, at_risk: np.ndarray) -> dict[str, np.ndarray]:
    """Return the overall metrics of one confusion matrix or a stack of them. `at_risk` is a mask of the classes."""
    class_metrics, confusion = compute_class_metrics(confusion), confusion.astype(float)
    averaged_classes = at_risk if len(at_risk) == 2 else np.ones(len(at_risk), bool)
    actual, predicted = confusion.sum(axis=-1), confusion.sum(axis=-2)
    correct, row_count = np.einsum("...ii", confusion), actual.sum(axis=-1)
    variance_product = (row_count**2 - (actual**2).sum(axis=-1)) * (row_count**2 - (predicted**2).sum(axis=-1))
    return {
        "accuracy": correct / row_count,
        **{name: values[..., averaged_classes].mean(axis=-1) for name, values in class_metrics.items()},
        "balanced_accuracy": class_metrics["recall"].sum(axis=-1) / (actual > 0).sum(axis=-1),
        "mcc": (correct * row_count - (actual * predicted).sum(axis=-1)) / np.sqrt(np.maximum(variance_product, 1e-9)),
    }


def locate_positives(
    scores: np.ndarray, positives: np.ndarray, negatives: np.ndarray, times: np.ndarray | None
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the indices `negatives` sorted by time and score, and four offsets into them for each of `positives`.

    The offsets are where its time starts, where its score starts, where its score ends, and where its time ends.
    """
    time_keys = np.zeros(len(scores), np.int64) if times is None else times.astype(np.int64) * len(scores)
    keys = time_keys + np.unique(scores, return_inverse=True)[1]
    negatives = negatives[np.argsort(keys[negatives])]
    bounds = (time_keys, keys, keys + 1, time_keys + len(scores))
    return negatives, [np.searchsorted(keys[negatives], bound[positives]) for bound in bounds]


def compute_auc(scores: np.ndarray, is_positive: np.ndarray, times: np.ndarray | None = None) -> float:
    """With `times`, only rows at the same as-of time are compared. The AUC is 0.5 if no such pair exists."""
    if times is not None:
        positives, negatives = np.flatnonzero(is_positive), np.flatnonzero(~is_positive)
        first, below, not_above, end = map(np.sum, locate_positives(scores, positives, negatives, times)[1])
        return ((below + not_above) / 2 - first) / (end - first) if end > first else 0.5
    negative_scores = np.sort(scores[~is_positive])
    doubled_u_statistic = sum(
        np.searchsorted(negative_scores, np.sort(scores[is_positive]), side).sum() for side in ("left", "right")
    )
    return doubled_u_statistic / 2 / len(negative_scores) / is_positive.sum()


class ClassificationMetrics(FrozenModel):
    """`auc` is the one-vs-rest macro average, or None if only one class is present."""

    accuracy: float
    precision: float
    recall: float
    f1: float
    auc: float | None
    balanced_accuracy: float
    mcc: float
    log_loss: float

    @classmethod
    def from_predictions(
        cls, probabilities: np.ndarray, labels: np.ndarray, at_risk: np.ndarray, times: np.ndarray | None = None
    ) -> Self:
        present_classes = np.unique(labels)
        aucs = [
            compute_auc(probabilities[:, i], labels == i, times) for i in present_classes if len(present_classes) > 1
        ]
        return cls(
            **compute_summary_metrics(compute_confusion_matrix(labels, probabilities), at_risk),
            auc=np.mean(aucs) if aucs else None,
            log_loss=compute_log_losses(probabilities, labels).mean(),
        )

    @property
    def balanced_score(self) -> float:
        """The mean of the five metrics that the published HLR-STACK reports."""
        return (self.accuracy + self.precision + self.recall + self.f1 + (self.auc or 0.5)) / 5


def compute_fold_metrics(
    probabilities: np.ndarray, labels: np.ndarray, at_risk: np.ndarray, folds: np.ndarray
) -> list[ClassificationMetrics]:
    """Return the metrics of the out-of-fold `probabilities` within each fold."""
    masks = (folds == fold for fold in np.unique(folds))
    return [ClassificationMetrics.from_predictions(probabilities[mask], labels[mask], at_risk) for mask in masks]


def compute_minority_stability_score(
    probabilities: np.ndarray, labels: np.ndarray, at_risk: np.ndarray, folds: np.ndarray
) -> float:
    """Return HLR-STACK's selection score: the mean of the folds' scores, less its standard error.

    A fold's score is the mean of the five metrics of `balanced_score`, and the smallest class's recall and F1.
    """
    minority_class, scores = np.bincount(labels).argmin(), []
    for fold, metrics in zip(
        np.unique(folds), compute_fold_metrics(probabilities, labels, at_risk, folds), strict=True
    ):
        by_class = compute_class_metrics(compute_confusion_matrix(labels[folds == fold], probabilities[folds == fold]))
        scores.append(
            (5 * metrics.balanced_score + by_class["recall"][minority_class] + by_class["f1"][minority_class]) / 7
        )
    return float(np.mean(scores) - np.std(scores, ddof=1) / np.sqrt(len(scores)))
