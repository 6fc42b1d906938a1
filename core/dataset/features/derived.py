"""The arithmetic of derived columns."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..concealment import ValueSet
from ..layout.schema import ColumnSpec

_MIN_DIVISOR = 1e-9


def compute_derived(column: ColumnSpec, operands: Sequence[np.ndarray | float | str | None]) -> np.ndarray:
    """Apply `column.formula` elementwise to `operands`. A missing operand or a zero divisor gives NaN."""
    if column.formula == "flags":
        pairs = zip(operands, column.matching_values, strict=True)
        return np.array([_compute_flag(np.asarray(operand, object), value) for operand, value in pairs]).sum(axis=0)
    values = np.array(operands, float)
    if column.formula == "ratio":
        return values[0] / np.where(np.abs(values[1]) < _MIN_DIVISOR, np.nan, values[1])
    if column.formula == "difference":
        return values[0] - values[1]
    return values.prod(axis=0) if column.formula == "product" else values.sum(axis=0)


def _compute_flag(categories: np.ndarray, flagged_value: str) -> np.ndarray:
    """Return 1 where `categories` has `flagged_value`, 0 where it has another value, and NaN where it is missing."""
    codes, unique_values = pd.factorize(categories.ravel())
    flagged_values = ValueSet([flagged_value])
    flags = np.array([*(value in flagged_values for value in unique_values), np.nan], float)
    return flags[codes].reshape(categories.shape)
