"""Approximate SHAP values for any model, from shap's permutation explainer with a fixed evaluation budget.

A masked feature takes its baseline value. The explainer's result is linear in the model's outputs, so its weights are
computed once and applied to all rows in batches, with the same permutations.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from ..batching import iter_batches

# Model evaluations per row, unless one forward and reverse permutation needs more.
EVALUATION_BUDGET = 128
_MAX_BATCH_ELEMENTS = 8_000_000


@cache
def sample_coalitions(feature_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the masks, of shape (coalitions, features), and their weights, of shape (features, coalitions)."""
    import shap

    max_evaluations = max(EVALUATION_BUDGET, 2 * feature_count + 1)
    coalition_indices: dict[tuple[bool, ...], int] = {}

    def encode_coalitions(masks: np.ndarray) -> np.ndarray:
        indices = [
            coalition_indices.setdefault(tuple(mask), len(coalition_indices)) for mask in masks.astype(bool).tolist()
        ]
        return (np.array(indices)[:, None] == np.arange(max_evaluations)).astype(float)

    # shap seeds and draws from NumPy's global generator.
    random_state = np.random.get_state()
    try:
        explainer = shap.PermutationExplainer(encode_coalitions, lambda mask, row: (mask[None].astype(float),), seed=0)
        weights = explainer(np.ones((1, feature_count)), max_evals=max_evaluations, silent=True).values[0]
    finally:
        np.random.set_state(random_state)
    return np.array(list(coalition_indices)), weights[:, : len(coalition_indices)]


def compute_permutation_shap(
    predict: Callable[[np.ndarray], np.ndarray], matrix: np.ndarray, baseline: np.ndarray, membership: np.ndarray
) -> np.ndarray:
    """Return an array of shape (rows, features, outputs).

    `membership` has shape (encoded features, features). A feature's encoded columns are masked together.
    """
    used_features = np.flatnonzero(membership.any(axis=0))
    coalitions, weights = sample_coalitions(len(used_features))
    is_unmasked = coalitions @ membership[:, used_features].T > 0
    batch_values = []
    for rows in iter_batches(len(matrix), _MAX_BATCH_ELEMENTS // is_unmasked.size):
        masked = np.where(is_unmasked, matrix[rows, None], baseline.astype(matrix.dtype))
        outputs = predict(masked.reshape(-1, matrix.shape[1]))
        batch_values.append(weights @ outputs.reshape(len(masked), len(coalitions), -1))
    values = np.zeros((len(matrix), membership.shape[1], batch_values[0].shape[2]))
    values[:, used_features] = np.concatenate(batch_values)
    return values
