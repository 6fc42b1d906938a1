"""The input and the result of the leak checks that compare several columns."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..layout.schema import ColumnSpec

_MAX_SAMPLE_ROWS = 20_000
_MAX_SAMPLE_CELLS = 8_000_000


@dataclass(frozen=True, eq=False)
class AuditSample:
    """A random sample of the training rows. `values` has each of `columns` at the cohort indices `rows`."""

    rows: np.ndarray
    outcomes: pd.Categorical
    is_at_risk: np.ndarray
    columns: list[ColumnSpec]
    values: dict[str, pd.Series]


@dataclass(frozen=True)
class Suspicion:
    """Columns that may leak the outcome. `reason` is stored in the model, so it quotes no cell value but a class.

    If `is_conclusive`, the columns are excluded. Otherwise the user is asked the question `code`.
    """

    code: str
    names: list[str]
    reason: str
    is_conclusive: bool = field(kw_only=True)


def sample_rows(rows: np.ndarray, column_count: int) -> np.ndarray:
    """Return a seeded sample of `rows` in random order, small enough to hold `column_count` columns in memory."""
    return np.random.default_rng(0).permutation(rows)[: min(_MAX_SAMPLE_ROWS, _MAX_SAMPLE_CELLS // column_count)]


def compute_exceedance_probability(left: np.ndarray, right: np.ndarray) -> float:
    """Return the probability that a value of `left` exceeds one of `right`: the AUC, with NaN ignored.

    Returns 0.5 if either has no value.
    """
    left, right = left[~np.isnan(left)], np.sort(right[~np.isnan(right)])
    if not len(left) or not len(right):
        return 0.5
    return float((np.searchsorted(right, left, "left") + np.searchsorted(right, left, "right")).mean() / 2 / len(right))
