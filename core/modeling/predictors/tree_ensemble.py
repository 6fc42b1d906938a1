"""The common form of all tree learners: flat node arrays whose leaf values sum to the margins."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from ..batching import iter_batches

# Exact TreeSHAP stores 2 ** depth patterns per path, and packs a pattern into one byte.
MAX_EXACT_SHAP_DEPTH = 8
MAX_EXACT_SHAP_NODES = 1_000_000
_MAX_DEPTH = 200
_MAX_BATCH_NODES = 200_000


@dataclass(frozen=True, eq=False)
class TreeEnsemble:
    """A row goes left when its feature is at most the threshold. A leaf has -1 for both children.

    Each tree's nodes are contiguous, starting at its root, and children come after their parent. `value` has one column
    per output, and `cover` is the weight of the training data that reached the node.
    """

    roots: np.ndarray
    left: np.ndarray
    right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    value: np.ndarray
    cover: np.ndarray

    @classmethod
    def from_tree(
        cls,
        left: np.ndarray,
        right: np.ndarray,
        feature: np.ndarray,
        threshold: np.ndarray,
        value: np.ndarray,
        cover: np.ndarray,
    ) -> Self:
        left, right = np.asarray(left, np.int32), np.asarray(right, np.int32)
        is_leaf = left < 0
        return cls(
            np.zeros(1, np.int32),
            left,
            right,
            np.where(is_leaf, -1, feature).astype(np.int32),
            np.where(is_leaf, 0.0, threshold).astype(float),
            np.where(is_leaf[:, None], value, 0.0).astype(float),
            np.asarray(cover, float),
        )

    @classmethod
    def concatenate(cls, ensembles: Sequence[Self], output_count: int) -> Self:
        if not ensembles:
            leaf = np.array([-1])
            return cls.from_tree(leaf, leaf, leaf, np.zeros(1), np.zeros((1, output_count)), np.ones(1))
        offsets = np.cumsum([0, *(len(ensemble.left) for ensemble in ensembles[:-1])], dtype=np.int32)
        arrays = {}
        for name in (field.name for field in fields(cls)):
            members = [getattr(ensemble, name) for ensemble in ensembles]
            if name in ("roots", "left", "right"):
                members = [
                    np.where(indices < 0, -1, indices + offset)
                    for indices, offset in zip(members, offsets, strict=True)
                ]
            arrays[name] = np.concatenate(members)
        return cls(**arrays)

    def scale_output(self, weight: float) -> Self:
        return replace(self, value=self.value * weight)

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        # A leaf is its own successor, so all rows can take `depth` steps.
        successors = np.where(self.left < 0, np.arange(len(self.left)), [self.left, self.right]).T.ravel()
        feature, depth = np.maximum(self.feature, 0), self.compute_depth()
        margins = np.empty((len(matrix), self.value.shape[1]))
        for rows in iter_batches(len(matrix), _MAX_BATCH_NODES // len(self.roots)):
            batch = matrix[rows]
            row_starts = np.arange(len(batch))[:, None] * matrix.shape[1]
            nodes = np.broadcast_to(self.roots, (len(batch), len(self.roots)))
            for _ in range(depth):
                nodes = successors[2 * nodes + (batch.ravel()[row_starts + feature[nodes]] > self.threshold[nodes])]
            for output_index, values in enumerate(self.value.T):
                margins[rows, output_index] = values[nodes].sum(axis=1)
        return margins

    def compute_depth(self) -> int:
        nodes = self.roots
        for depth in range(_MAX_DEPTH + 1):
            splits = nodes[self.left[nodes] >= 0]
            if not len(splits):
                return depth
            nodes = np.concatenate([self.left[splits], self.right[splits]])
        raise ValueError(f"a tree exceeds the maximum depth of {_MAX_DEPTH}")

    def is_within_limits(self, max_depth: int = MAX_EXACT_SHAP_DEPTH, max_nodes: int = MAX_EXACT_SHAP_NODES) -> bool:
        return self.compute_depth() <= max_depth and len(self.left) <= max_nodes

    def validate(self, feature_count: int, output_count: int) -> None:
        """Raise `ValueError` unless the arrays form valid trees.

        `predict` does no checks, so call this on loaded data.
        """
        node_count = len(self.left)
        index_arrays = (self.roots, self.left, self.right, self.feature)
        float_arrays = (self.threshold, self.value, self.cover)
        has_valid_shape = (
            all(array.dtype == np.int32 and array.ndim == 1 for array in index_arrays)
            and all(array.dtype == np.float64 and (np.abs(array) < 1e30).all() for array in float_arrays)
            and all(array.shape == (node_count,) for array in (self.right, self.feature, self.threshold, self.cover))
            and self.value.shape == (node_count, output_count)
            and len(self.roots) > 0
        )
        if not has_valid_shape or self.roots[0] != 0 or (np.diff(self.roots, append=node_count) <= 0).any():
            raise ValueError("the tree arrays have an invalid shape, dtype or value")
        sizes = np.diff(self.roots, append=node_count)
        splits = np.flatnonzero(self.left != -1)
        parents, children = np.tile(splits, 2), np.concatenate([self.left[splits], self.right[splits]])
        ends = np.repeat(self.roots + sizes, sizes)
        is_valid = (
            ((children > parents) & (children < ends[parents])).all()
            and np.array_equal(np.sort(np.concatenate([children, self.roots])), np.arange(node_count))
            and (self.right[self.left == -1] == -1).all()
            and (self.feature[self.left == -1] == -1).all()
            and ((self.feature[splits] >= 0) & (self.feature[splits] < feature_count)).all()
            and (self.cover > 0).all()
        )
        if not is_valid:
            raise ValueError("the tree nodes have an invalid child index, feature index or cover")
        self.compute_depth()
