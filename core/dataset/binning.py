"""Quantile bins for a numeric column."""

from typing import Literal

import numpy as np


def compute_bin_edges(
    values: np.ndarray, bin_count: int, method: Literal["lower", "rank"], *, include_extremes: bool = False
) -> np.ndarray:
    """Return the distinct quantiles of `values` at multiples of 1 / `bin_count`, ascending. NaN is ignored.

    Each edge is one of the n values: for quantile q, that at sorted index floor(q * (n - 1)) with method "lower",
    and floor(q * n) with "rank". `include_extremes` adds the minimum and the maximum.
    """
    sorted_values = np.sort(values[~np.isnan(values)])
    if not len(sorted_values):
        return sorted_values
    if method == "lower":
        indices = (np.linspace(0, 1, bin_count + 1)[1:-1] * (len(sorted_values) - 1)).astype(int)
    else:
        indices = np.arange(1, bin_count) * len(sorted_values) // bin_count
    return np.unique(sorted_values[np.r_[0, indices, -1] if include_extremes else indices])
