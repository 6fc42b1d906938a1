"""Piecewise-linear functions of single features: the spline terms of an additive model."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np


@dataclass(frozen=True, eq=False)
class LinearSplineBasis:
    """Each basis function rises linearly from 0 at `low` to 1 at `high`, and is centred on `mean`, its training mean.

    `coefficients` has one column per output.
    """

    feature: np.ndarray
    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray
    coefficients: np.ndarray

    @classmethod
    def create_empty(cls, output_count: int) -> Self:
        return cls(np.zeros(0, np.int32), np.zeros(0), np.zeros(0), np.zeros(0), np.zeros((0, output_count)))

    @classmethod
    def concatenate(cls, bases: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(basis, field.name) for basis in bases]) for field in fields(cls)))

    def scale_output(self, weight: float) -> Self:
        return replace(self, coefficients=self.coefficients * weight)

    def transform(self, matrix: np.ndarray) -> np.ndarray:
        """Return the centred basis values, with shape (rows, basis functions)."""
        return ((matrix.take(self.feature, axis=1) - self.low) / (self.high - self.low)).clip(0, 1) - self.mean

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        return np.einsum("rp,pm->rm", self.transform(matrix), self.coefficients)

    def compute_shap_values(self, matrix: np.ndarray) -> np.ndarray:
        """Return an array of shape (rows, encoded features, outputs).

        A centred univariate term is its own SHAP value.
        """
        values = np.zeros((*matrix.shape, self.coefficients.shape[1]))
        for feature, basis_values, coefficients in zip(
            self.feature, self.transform(matrix).T, self.coefficients, strict=True
        ):
            values[:, feature] += np.outer(basis_values, coefficients)
        return values

    def validate(self, feature_count: int, output_count: int) -> None:
        basis_count, float_arrays = self.feature.size, (self.low, self.high, self.mean)
        is_valid = (
            self.feature.dtype == np.int32
            and all(array.shape == (basis_count,) for array in (self.feature, *float_arrays))
            and self.coefficients.shape == (basis_count, output_count)
            and all(
                array.dtype == np.float64 and (np.abs(array) < 1e30).all()
                for array in (*float_arrays, self.coefficients)
            )
            and ((self.feature >= 0) & (self.feature < feature_count) & (self.high - self.low > 1e-30)).all()
        )
        if not is_valid:
            raise ValueError("the spline arrays have an invalid shape, dtype or value")
