"""Row-level holdout predictions and SHAP values, as loaded from the workspace."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import pandas as pd

from ..findings import MIN_GROUP_SIZE


@dataclass(frozen=True, eq=False)
class Predictions:
    student_ids: np.ndarray
    other_ids: np.ndarray
    outcomes: np.ndarray
    probabilities: np.ndarray


@dataclass(frozen=True, eq=False)
class ShapSample:
    """`class_contributions` is students × features × classes. `values` and `display_values` are students × features."""

    values: pd.DataFrame
    class_contributions: np.ndarray
    display_values: np.ndarray
    programmes: np.ndarray

    def __len__(self) -> int:
        return len(self.display_values)

    @property
    def reportable_programmes(self) -> list[str]:
        names, counts = np.unique(self.programmes, return_counts=True)
        return [name for name in names[counts >= MIN_GROUP_SIZE].tolist() if name]

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.values.iloc[rows], *(getattr(self, field.name)[rows] for field in fields(self)[1:]))
