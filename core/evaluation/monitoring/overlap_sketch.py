"""Detects overlap with a model's training set without storing its rows.

Each distinct training row adds 1 or -1 to a counter, both selected by its hash. Many rows share a counter, so no
individual row is recoverable, but a batch of training rows correlates with the counters far more than new rows do.
"""

from typing import Self

import numpy as np
from pydantic import Field

from ...serialization import FrozenModel

_ROWS_PER_COUNTER = 8
_MAX_COUNTERS = 4096
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_MAX_OVERLAP_FRACTION = 0.1
_MAX_DUPLICATE_RATE = 0.5


def _hash_rows(matrix: np.ndarray) -> np.ndarray:
    hashes = np.zeros(len(matrix), np.uint64)
    for column in np.asfortranarray(matrix).view(np.uint32).T:
        hashes = (hashes ^ column) * _HASH_MULTIPLIER
        hashes ^= hashes >> np.uint64(32)
    return hashes


def _accumulate_counters(hashes: np.ndarray, size: int) -> np.ndarray:
    return np.bincount((hashes % np.uint64(size)).astype(int), np.where(hashes >> np.uint64(63), 1, -1), size)


def compute_duplicate_rate(matrix: np.ndarray) -> float:
    """Return the fraction of the rows of `matrix` that equal another."""
    return float(1 - (np.unique(_hash_rows(matrix), return_counts=True)[1] == 1).sum() / len(matrix))


class CountSketch(FrozenModel):
    """`duplicate_rate` is the fraction of training rows that equal another: about how often a new row does."""

    counters: tuple[int, ...] = Field(min_length=1)
    duplicate_rate: float = Field(alias="alike")

    @classmethod
    def from_matrix(cls, matrix: np.ndarray) -> Self:
        hashes, counts = np.unique(_hash_rows(matrix), return_counts=True)
        size = min(_MAX_COUNTERS, max(1, len(hashes) // _ROWS_PER_COUNTER))
        return cls(
            counters=_accumulate_counters(hashes, size).tolist(), duplicate_rate=1 - (counts == 1).sum() / len(matrix)
        )

    @property
    def is_discriminating(self) -> bool:
        """Whether `has_overlap` can tell training rows from new ones."""
        return self.duplicate_rate <= _MAX_DUPLICATE_RATE

    def has_overlap(self, matrix: np.ndarray, duplicate_rate: float | None = None) -> bool:
        """Return whether `matrix` overlaps the training set.

        Always False if most training rows are duplicates, as new rows then match too. `duplicate_rate` replaces
        the overall rate for rows of one stage.
        """
        duplicate_rate = self.duplicate_rate if duplicate_rate is None else duplicate_rate
        if duplicate_rate > _MAX_DUPLICATE_RATE:
            return False
        hashes, counters = np.unique(_hash_rows(matrix)), np.array(self.counters)
        estimated_overlap = _accumulate_counters(hashes, len(counters)) @ counters
        noise = np.sqrt(len(hashes) * np.mean(counters**2))
        return bool(
            estimated_overlap > max(3 * noise, _MAX_OVERLAP_FRACTION * len(hashes)) + duplicate_rate * len(hashes)
        )
