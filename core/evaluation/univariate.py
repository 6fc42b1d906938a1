"""At-risk rates and correlations of the most important features in the holdout set, computed without the model."""

from collections.abc import Mapping
from typing import Self

import numpy as np
import pandas as pd
from pydantic import Field

from ..findings import MIN_GROUP_SIZE
from ..modeling.training.training_data import LabelledDataset
from ..serialization import FrozenModel
from .statistics.binning import BinnedColumn
from .statistics.estimates import Proportion

_MAX_RATE_FEATURES = 30
_MAX_CORRELATION_FEATURES = 14
_MAX_CORRELATION_ROWS = 5000


class BinRate(FrozenModel):
    value: str
    at_risk: Proportion


class UnivariateAnalysis(FrozenModel):
    """`correlations` is the Spearman matrix of `correlation_features` and, last, the at-risk label."""

    rates: dict[str, tuple[BinRate, ...]]
    correlation_features: tuple[str, ...] = Field(alias="correlated")
    correlations: tuple[tuple[float | None, ...], ...]

    @property
    def risk_correlations(self) -> dict[str, float]:
        rows = zip(self.correlation_features, self.correlations, strict=False)
        return {name: row[-1] for name, row in rows if row[-1] is not None}

    @classmethod
    def from_holdout(
        cls, test: LabelledDataset, binned_features: Mapping[str, BinnedColumn], importance: Mapping[str, float]
    ) -> Self:
        ranked_features = sorted(importance, key=importance.__getitem__, reverse=True)
        rates = {
            name: [
                BinRate(value=value, at_risk=Proportion(count=at_risk_count, total=row_count))
                for value, row_count, at_risk_count, is_reportable in zip(
                    binned_features[name].names,
                    binned_features[name].sum_by_bin().tolist(),
                    binned_features[name].sum_by_bin(test.is_at_risk),
                    binned_features[name].select_reportable(MIN_GROUP_SIZE),
                    strict=True,
                )
                if is_reportable
            ]
            for name in ranked_features[:_MAX_RATE_FEATURES]
        }
        numeric_features = [name for name in ranked_features if test.values[name].dtype == float][
            :_MAX_CORRELATION_FEATURES
        ]
        numbers = np.column_stack([test.values[numeric_features].to_numpy(float), test.is_at_risk])
        matrix = pd.DataFrame(numbers[:: -(-len(test) // _MAX_CORRELATION_ROWS)]).corr(
            "spearman", min_periods=MIN_GROUP_SIZE
        )
        correlations = [[None if np.isnan(value) else round(value, 3) for value in row] for row in matrix.to_numpy()]
        return cls(rates=rates, correlation_features=numeric_features, correlations=correlations)
