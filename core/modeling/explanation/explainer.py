"""SHAP values of the deployed ensemble's margins, and their conversion to probability contributions.

They are exact for an ensemble that is one additive model. With a logistic meta-learner they are approximate: each base
learner's values are propagated through it by the same conversion. For any other model they are sampled directly on the
probabilities.
"""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from ..batching import MAX_BATCH_ELEMENTS, iter_batches
from ..ensemble.predictor import Predictor
from ..predictors.additive import AdditiveModel
from ..predictors.tree_ensemble import TreeEnsemble
from .approximate_tree_shap import ApproximateTreeShap
from .permutation_shap import compute_permutation_shap
from .tree_shap import TreeShap

_INTEGRATION_STEPS = 8
_MIN_MARGIN_DELTA = 1e-6
_MAX_FAST_DEPTH, _MAX_FAST_NODES = 6, 300_000


@dataclass(frozen=True, eq=False)
class Explanation:
    """`contributions` has one column per feature, and each row sums to that row's `risk` minus `baseline_risk`.

    `class_contributions` maps a sample of row indices to contributions to each class's probability, with shape
    (features, classes).
    """

    probabilities: np.ndarray
    risk: np.ndarray
    baseline_risk: float
    contributions: np.ndarray
    class_contributions: dict[int, np.ndarray] = field(default_factory=dict)


def _build_tree_explainer(trees: TreeEnsemble, *, exact: bool) -> TreeShap | ApproximateTreeShap:
    is_exact = exact or trees.is_within_limits(_MAX_FAST_DEPTH, _MAX_FAST_NODES)
    return TreeShap(trees) if is_exact else ApproximateTreeShap(trees)


class Explainer:
    """Attributes `predictor`'s risk to `feature_names`. `at_risk` is a mask of the classes whose sum is the risk."""

    def __init__(self, predictor: Predictor, feature_names: list[str], at_risk: np.ndarray) -> None:
        self._predictor, self._at_risk = predictor, at_risk
        self._tree_explainers = [
            (base, _build_tree_explainer(base.trees, exact=predictor.has_exact_shap))
            for base in predictor.base_predictors
            if isinstance(base, AdditiveModel) and not predictor.additive_meta_learner
        ]
        self._membership = np.array(
            [[encoded.source_column == name for name in feature_names] for encoded in predictor.encoder.features], float
        )
        if predictor.additive_meta_learner:
            self.baseline_margins = predictor.predict_margins(predictor.reference[None].astype(np.float32))[0]
        else:
            self.baseline_margins = np.concatenate(
                [
                    explainer.expected_value + predictor.reference @ base.coefficients + base.intercept
                    for base, explainer in self._tree_explainers
                ]
            )

    def compute_shap_values(self, matrix: np.ndarray) -> np.ndarray:
        """Return an array of shape (rows, encoded features, outputs), relative to `baseline_margins`."""
        centred = (matrix - self._predictor.reference)[:, :, None]
        values = [
            explainer.compute_shap_values(matrix)
            + centred * base.coefficients
            + base.splines.compute_shap_values(matrix)
            for base, explainer in self._tree_explainers
        ]
        return np.concatenate(values, axis=2)

    def explain(self, matrix: np.ndarray, per_class_rows: Collection[int] | np.ndarray = ()) -> Explanation:
        """Return predictions and contributions for `matrix`, with per-class contributions for `per_class_rows`."""
        margins = self._predictor.predict_margins(matrix)
        contributions = np.empty((len(matrix), self._membership.shape[1]))
        class_contributions: dict[int, np.ndarray] = {}
        for rows in iter_batches(len(matrix), MAX_BATCH_ELEMENTS // (matrix.shape[1] * margins.shape[1])):
            batch_values = self._compute_class_contributions(matrix[rows], margins[rows])
            contributions[rows] = batch_values[:, :, self._at_risk].sum(axis=2)
            class_contributions |= {
                row: batch_values[row - rows.start].copy() for row in per_class_rows if rows.start <= row < rows.stop
            }
        probabilities = self._predictor.compute_probabilities(margins)
        baseline_risk = self._predictor.compute_probabilities(self.baseline_margins[None])[0, self._at_risk].sum()
        risk = probabilities[:, self._at_risk].sum(axis=1)
        return Explanation(probabilities, risk, float(baseline_risk), contributions, class_contributions)

    def _compute_class_contributions(self, matrix: np.ndarray, margins: np.ndarray) -> np.ndarray:
        """Return an array of shape (rows, features, classes)."""
        predictor = self._predictor
        if predictor.additive_meta_learner:
            return compute_permutation_shap(
                lambda rows: predictor.compute_probabilities(predictor.predict_margins(rows)),
                matrix,
                predictor.reference,
                self._membership,
            )
        return self._membership.T @ self.compute_shap_values(matrix) @ self._compute_mean_gradients(margins)

    def _compute_mean_gradients(self, margins: np.ndarray) -> np.ndarray:
        """Return the link function's mean gradient from the baseline to each row, with shape (rows, margins, classes).

        The path is integrated in small steps, one margin at a time, so the differences sum exactly under any link.
        """
        deltas = margins - self.baseline_margins
        deltas[np.abs(deltas) < _MIN_MARGIN_DELTA] = _MIN_MARGIN_DELTA
        position = np.tile(self.baseline_margins, (len(margins), 1))
        probabilities = self._predictor.compute_probabilities(position)
        differences = np.zeros((*deltas.shape, probabilities.shape[1]))
        for step in range(_INTEGRATION_STEPS):
            # Alternating the direction removes the bias from class order.
            for index in range(deltas.shape[1])[:: -1 if step % 2 else 1]:
                position[:, index] += deltas[:, index] / _INTEGRATION_STEPS
                probabilities, previous = self._predictor.compute_probabilities(position), probabilities
                differences[:, index] += probabilities - previous
        return differences / deltas[:, :, None]
