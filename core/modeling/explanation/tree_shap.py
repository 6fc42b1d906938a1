"""Exact path-dependent SHAP values of shallow trees, by table lookup.

A leaf's contribution depends only on the outcomes of the splits on its path. It is precomputed for every bit pattern of
outcomes, and leaves with the same splits share a table. The values equal those of `shap.TreeExplainer`, which traverses
every tree for every row.
"""

from dataclasses import dataclass

import numpy as np

from ..batching import iter_batches
from ..predictors.tree_ensemble import TreeEnsemble

_LEAF_BATCH_SIZE = 512
_ROW_BATCH_SIZE = 512


@dataclass(frozen=True, eq=False)
class _LookupTables:
    """Tables for paths of one length. `values` has shape (tables, steps, patterns); step j is bit j of a pattern."""

    split_indices: np.ndarray
    output_indices: np.ndarray
    values: np.ndarray


class TreeShap:
    def __init__(self, trees: TreeEnsemble) -> None:
        self._output_count = trees.value.shape[1]
        # A split is a (feature, threshold) pair, encoded as a complex number so that it sorts lexicographically.
        unique_splits, split_indices = np.unique(trees.feature + 1j * trees.threshold, return_inverse=True)
        self._features, self._thresholds = unique_splits.real.astype(int), unique_splits.imag
        self.expected_value = np.zeros(self._output_count)
        self._tables: list[_LookupTables] = []
        paths = trees.roots[:, None]
        while len(paths):
            is_leaf = trees.left[paths[:, -1]] < 0
            leaf_paths, inner_paths = paths[is_leaf], paths[~is_leaf]
            leaf_values = trees.value[leaf_paths[:, -1]]
            self.expected_value += (trees.cover[leaf_paths[:, -1]] / trees.cover[leaf_paths[:, 0]]) @ leaf_values
            if paths.shape[1] > 1 and leaf_values.any():
                self._tables.append(_build_tables(trees, leaf_paths, split_indices[leaf_paths[:, :-1]]))
            paths = np.vstack(
                [np.column_stack([inner_paths, side[inner_paths[:, -1]]]) for side in (trees.left, trees.right)]
            )
        self._build_lookup_index()

    def _build_lookup_index(self) -> None:
        """Group every (table, step) by the feature and output that it contributes to."""
        tables, targets, starts = [np.zeros(0, int)], [np.zeros(0, int)], [np.zeros(0, int)]
        table_offset = value_offset = 0
        for group in self._tables:
            table_count, step_count, pattern_count = group.values.shape
            tables.append(table_offset + np.repeat(np.arange(table_count), step_count))
            targets.append(
                (self._features[group.split_indices] * self._output_count + group.output_indices[:, None]).ravel()
            )
            starts.append(value_offset + pattern_count * np.arange(table_count * step_count))
            table_offset, value_offset = table_offset + table_count, value_offset + group.values.size
        self._values = np.concatenate([np.zeros(0), *(group.values.ravel() for group in self._tables)])
        table, target, start = map(np.concatenate, (tables, targets, starts))
        self._lookups = [(t, table[target == t], start[target == t, None]) for t in np.unique(target)]

    def compute_shap_values(self, matrix: np.ndarray) -> np.ndarray:
        """Return an array of shape (rows, encoded features, outputs), relative to `expected_value`."""
        values = np.zeros((matrix.shape[1] * self._output_count, len(matrix)))
        for rows in iter_batches(len(matrix) if self._tables else 0, _ROW_BATCH_SIZE):
            columns = np.ascontiguousarray(matrix[rows].T)
            goes_right = (columns[self._features] > self._thresholds[:, None]).view(np.uint8)
            patterns = np.vstack([_pack_patterns(goes_right, group.split_indices) for group in self._tables])
            for target, tables, starts in self._lookups:
                values[target, rows] = self._values.take(starts + patterns[tables]).sum(axis=0)
        return values.T.reshape(*matrix.shape, self._output_count)


def _pack_patterns(goes_right: np.ndarray, split_indices: np.ndarray) -> np.ndarray:
    patterns = np.zeros((len(split_indices), goes_right.shape[1]), np.uint8)
    for step, step_splits in enumerate(split_indices.T):
        patterns += goes_right[step_splits] * np.uint8(1 << step)
    return patterns


def _build_tables(trees: TreeEnsemble, paths: np.ndarray, split_indices: np.ndarray) -> _LookupTables:
    leaf_values = trees.value[paths[:, -1]]
    leaf, output = np.nonzero(leaf_values)
    keys = np.column_stack([split_indices[leaf], output])
    order = np.lexsort(keys.T)
    leaf, output, keys = leaf[order], output[order], keys[order]
    is_table_start = np.append(True, (keys[1:] != keys[:-1]).any(axis=1))
    batches = iter_batches(len(paths), _LEAF_BATCH_SIZE)
    weights = np.concatenate([_compute_shapley_weights(trees, paths[batch]) for batch in batches])
    values = np.add.reduceat(weights[leaf] * leaf_values[leaf, output][:, None, None], np.flatnonzero(is_table_start))
    return _LookupTables(keys[is_table_start, :-1], output[is_table_start], values)


def _compute_shapley_weights(trees: TreeEnsemble, paths: np.ndarray) -> np.ndarray:
    """Return the fraction of a leaf's value attributed to each step's feature, with shape (leaves, steps, patterns).

    Let z be the fraction of training data that passes a feature's splits (`zero_fraction`), and o indicate whether this
    row passes. The Shapley value is (o - z) times the integral, over t from 0 to 1, of the other features' product of
    z + t (o - z). The integrand is a polynomial, so Gauss-Legendre quadrature is exact.
    """
    parents, children = paths[:, :-1], paths[:, 1:]
    step_count = parents.shape[1]
    bits = 1 << np.arange(step_count)
    features = trees.feature[parents]
    same_feature = features[:, :, None] == features[:, None, :]
    # A feature that is split twice is one player: its first step represents both, and the second is a null player.
    same_feature &= (same_feature.argmax(axis=2) == np.arange(step_count))[:, :, None]
    fractions = trees.cover[children] / trees.cover[parents]
    zero_fraction = np.where(same_feature, fractions[:, None, :], 1.0).prod(axis=2)[:, :, None].clip(1e-30)
    mismatch_bits = ((trees.right[parents] == children) @ bits)[:, None] ^ np.arange(2**step_count)
    difference = ((mismatch_bits[:, None, :] & (same_feature @ bits)[:, :, None]) == 0) - zero_fraction
    nodes, weights = np.polynomial.legendre.leggauss((step_count + 1) // 2)
    integral = np.zeros_like(difference)
    for t, weight in zip((nodes + 1) / 2, weights / 2, strict=True):
        factors = zero_fraction + t * difference
        integral += weight * factors.prod(axis=1, keepdims=True) / factors
    return difference * integral
