"""Holdout metrics with confidence intervals from a bootstrap that is clustered by student."""

from dataclasses import dataclass

import numpy as np

from ...modeling.metrics import locate_positives
from ...modeling.predictors.additive import compute_log_losses
from .estimates import MIN_EVALUATION_CLASS_SIZE, Estimate, MetricEstimates, RecallAtKCurve, ThresholdCounts, Verdict

_RESAMPLE_COUNT = 400
_THRESHOLD_COUNT = 120
_RECALL_CURVE_STEPS = 200


@dataclass(frozen=True, eq=False)
class BootstrapResult:
    """`losses` and `aucs` have an entry for each resample. Results from one evaluator are paired."""

    scores: MetricEstimates
    losses: np.ndarray
    aucs: np.ndarray


class BootstrapEvaluator:
    """Evaluates predictions on fixed resamples of the holdout set. Resample 0 is the original sample.

    With `times`, an as-of time for each row, AUC compares only rows at the same time.
    """

    def __init__(
        self, labels: np.ndarray, at_risk: np.ndarray, group_ids: np.ndarray, seed: int, times: np.ndarray | None = None
    ) -> None:
        self.classes, self._at_risk_classes, self.times = labels, at_risk, times
        self.is_at_risk = at_risk[labels]
        unique_ids, group_indices = np.unique(group_ids, return_inverse=True)
        rng, group_count = np.random.default_rng(seed), len(unique_ids)
        self._weights = np.ones((_RESAMPLE_COUNT + 1, len(labels)), np.uint8)
        for resample in self._weights[1:]:
            resample[:] = np.bincount(rng.integers(group_count, size=group_count), minlength=group_count)[group_indices]

    @property
    def has_enough_samples(self) -> bool:
        is_at_risk = self.is_at_risk
        if self.times is not None:
            is_at_risk = is_at_risk[
                np.isin(self.times, np.intersect1d(self.times[is_at_risk], self.times[~is_at_risk]))
            ]
        return bool(min(is_at_risk.sum(), (~is_at_risk).sum()) >= MIN_EVALUATION_CLASS_SIZE)

    def compute_risk(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities[:, self._at_risk_classes].sum(axis=1)

    def evaluate(self, probabilities: np.ndarray) -> BootstrapResult:
        risk = self.compute_risk(probabilities)
        is_correct = probabilities.argmax(axis=1) == self.classes
        row_metrics = np.column_stack(
            [is_correct, compute_log_losses(probabilities, self.classes), (risk - self.is_at_risk) ** 2]
        )
        accuracy, losses, brier = self.compute_means(row_metrics)
        aucs = self.compute_aucs(risk)
        auc = None if np.isnan(aucs[0]) else estimate_from_resamples(aucs)
        scores = MetricEstimates(
            accuracy=estimate_from_resamples(accuracy),
            auc=auc,
            log_loss=estimate_from_resamples(losses),
            brier=estimate_from_resamples(brier),
        )
        return BootstrapResult(scores, losses, aucs)

    def compute_means(self, values: np.ndarray) -> np.ndarray:
        """Return the mean of `values`, or of each of its columns, with the resamples on the last axis."""
        # In blocks, so that a large cohort's weights are never all converted to floats at once.
        blocks = np.array_split(self._weights, 20)
        return np.concatenate([(block @ values).T / block.sum(axis=1) for block in blocks], axis=-1)

    def compute_confusion_matrices(self, probabilities: np.ndarray) -> np.ndarray:
        """Return a confusion matrix for each resample."""
        one_hot_predictions = np.eye(probabilities.shape[1], dtype=bool)[probabilities.argmax(axis=1)]
        counts = [
            [self._weights[:, column & (self.classes == i)].sum(axis=1, dtype=int) for column in one_hot_predictions.T]
            for i in range(one_hot_predictions.shape[1])
        ]
        return np.moveaxis(np.array(counts), 2, 0)

    def compute_aucs(self, risk: np.ndarray) -> np.ndarray:
        """Return the AUC of each resample, or NaN if it has no at-risk row and other row to compare."""
        positives, negatives = np.flatnonzero(self.is_at_risk), np.flatnonzero(~self.is_at_risk)
        negatives, (first, below, not_above, end) = locate_positives(risk, positives, negatives, self.times)
        aucs = []
        for block in np.array_split(self._weights, 20):
            cumulative_negatives = np.pad(block.take(negatives, axis=1), ((0, 0), (1, 0))).cumsum(
                axis=1, dtype=np.int32
            )
            positive_weights = block.take(positives, axis=1).astype(float)
            first_sums, below_sums, not_above_sums, end_sums = (
                np.einsum("ij,ij->i", cumulative_negatives.take(indices, axis=1), positive_weights)
                for indices in (first, below, not_above, end)
            )
            concordant_pairs, pair_counts = (below_sums + not_above_sums) / 2 - first_sums, end_sums - first_sums
            aucs.append(concordant_pairs / np.where(pair_counts > 0, pair_counts, np.nan))
        return np.concatenate(aucs)

    def classify_gain(self, gains: np.ndarray) -> Verdict:
        """Return the verdict on `gains`, a paired difference for each resample, such as a baseline's log-loss minus the
        model's.
        """
        if not self.has_enough_samples:
            return "not enough to judge"
        gain = estimate_from_resamples(gains)
        return "better" if gain.low > 0 else "worse" if gain.high < 0 else "no different"

    def count_at_thresholds(self, risk: np.ndarray, thresholds: np.ndarray) -> ThresholdCounts:
        """Return the true and false positives whose `risk` is at least each of `thresholds`."""
        true_positives, false_positives = (
            (mask.sum() - np.searchsorted(np.sort(risk[mask]), thresholds)).tolist()
            for mask in (self.is_at_risk, ~self.is_at_risk)
        )
        return ThresholdCounts(true_positives=true_positives, false_positives=false_positives)

    def compute_threshold_counts(self, risk: np.ndarray) -> ThresholdCounts:
        thresholds = np.unique(np.quantile(risk, np.linspace(0, 1, _THRESHOLD_COUNT), method="lower"))
        return self.count_at_thresholds(risk, np.append(np.inf, thresholds[::-1]))

    def compute_recall_curve(self, risk: np.ndarray, extra_k: int = 0) -> RecallAtKCurve:
        k_values = np.union1d(np.linspace(0, len(risk), _RECALL_CURVE_STEPS + 1).round(), [extra_k])
        recalls = self.compute_recall_at_k(risk, k_values)
        low, high = np.quantile(recalls[1:], [0.025, 0.975], axis=0).round(4).tolist()
        return RecallAtKCurve(k_values=k_values.tolist(), value=recalls[0].round(7).tolist(), low=low, high=high)

    def compute_recall_at_k(self, risk: np.ndarray, k_values: np.ndarray) -> np.ndarray:
        """Return the recall as resamples × `k_values`. Rows that are tied at the threshold count proportionally."""
        order = np.argsort(-risk, kind="stable")
        tie_ends = np.append(0, np.flatnonzero(np.diff(risk[order], append=-np.inf)) + 1)
        at_risk, recalls = self.is_at_risk[order], []
        for block in np.array_split(self._weights, 20):
            weights = block.take(order, axis=1)
            cumulative_rows, cumulative_positives = (
                np.pad(counts, ((0, 0), (1, 0))).cumsum(axis=1, dtype=np.int32).take(tie_ends, axis=1)
                for counts in (weights, weights * at_risk)
            )
            for row_counts, positive_counts in zip(cumulative_rows, cumulative_positives, strict=True):
                recalls.append(
                    np.interp(k_values * row_counts[-1] / len(risk), row_counts, positive_counts)
                    / max(1, positive_counts[-1])
                )
        return np.array(recalls)

    def count_true_positives_at_k(self, risk: np.ndarray, k: int) -> int:
        """Return the at-risk rows among the `k` highest risks.

        Rows that are tied at the threshold count proportionally.
        """
        threshold = np.sort(risk)[-k]
        above, tied = risk > threshold, risk == threshold
        return round(float(self.is_at_risk[above].sum() + (k - above.sum()) * self.is_at_risk[tied].mean()))


def estimate_from_resamples(values: np.ndarray) -> Estimate:
    """Return `values[0]`, the original sample's, with the 95% percentile interval of the rest. NaNs are ignored."""
    low, high = np.quantile(values[1:][~np.isnan(values[1:])], [0.025, 0.975])
    return Estimate(value=values[0], low=low, high=high)
