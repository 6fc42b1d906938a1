"""Approximate SHAP values (Saabas's method, from shap) for trees too deep for lookup tables.

Each split on a row's decision path is credited with its change in the expected output. The values are additive, but
biased toward deeper splits. Exact values for the published forest would take nearly half a second per row.
"""

from itertools import pairwise

import numpy as np

from ..predictors.tree_ensemble import TreeEnsemble


def convert_to_shap_model(trees: TreeEnsemble) -> dict[str, object]:
    tree_dicts = []
    for start, end in pairwise([*trees.roots, len(trees.left)]):
        left, right = (np.maximum(side[start:end] - start, -1) for side in (trees.left, trees.right))
        arrays = {"features": trees.feature, "thresholds": trees.threshold}
        arrays |= {"values": trees.value, "node_sample_weight": trees.cover}
        children = {"children_left": left, "children_right": right, "children_default": left}
        tree_dicts.append(children | {name: array[start:end] for name, array in arrays.items()})
    return {"trees": tree_dicts}


class ApproximateTreeShap:
    def __init__(self, trees: TreeEnsemble) -> None:
        import shap

        self._explainer = shap.TreeExplainer(convert_to_shap_model(trees))
        self.expected_value = np.ravel(self._explainer.expected_value)

    def compute_shap_values(self, matrix: np.ndarray) -> np.ndarray:
        """Return an array of shape (rows, encoded features, outputs)."""
        values = self._explainer.shap_values(matrix, approximate=True, check_additivity=False)
        return values.reshape(*matrix.shape, len(self.expected_value))
