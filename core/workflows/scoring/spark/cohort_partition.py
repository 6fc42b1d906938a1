"""A subset of a cohort's rows that is parsed exactly as it would be within the full cohort."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from ....dataset.cohort import Cohort
from ....dataset.features.details import FeatureDetail, take_detail
from ....dataset.layout.schema import ColumnSpec
from ....dataset.snapshots.state import Snapshots
from ....ingestion.table import TextColumn
from ....scoring.alerts.facts import AlertFact


@dataclass(frozen=True, eq=False)
class PartitionContext:
    """Per-row data that depends on the full cohort. `row_indices` are 0-based indices into it.

    The driver sets `values`, `unparsable` and `details` only if features come from additional tables or ranks.
    `alert_facts` is then aligned with the partition's scored rows.
    """

    row_indices: np.ndarray
    snapshots: Snapshots
    is_held_back: np.ndarray
    is_duplicate: np.ndarray
    values: pd.DataFrame | None = None
    unparsable: Mapping[str, np.ndarray] | None = None
    details: Mapping[str, FeatureDetail] = field(default_factory=dict)
    alert_facts: list[list[AlertFact]] | None = None


@dataclass(frozen=True, eq=False)
class _GlobalTextColumn(TextColumn):
    """A column whose distinct values include those of other partitions, so that all partitions parse alike."""

    global_counts: np.ndarray

    @classmethod
    def from_column(cls, text_column: TextColumn, counts: pd.Series) -> Self:
        other_values = pd.Series(counts.index.difference(text_column.unique_values), dtype="str")
        unique_values = pd.concat([text_column.unique_values, other_values], ignore_index=True)
        attributes = {item.name: getattr(text_column, item.name) for item in fields(text_column)}
        global_counts = counts.reindex(unique_values, fill_value=0).to_numpy()
        return cls(**attributes | {"unique_values": unique_values}, global_counts=global_counts)

    @cached_property
    def value_counts(self) -> np.ndarray:
        return self.global_counts


@dataclass(frozen=True, eq=False)
class CohortPartition(Cohort):
    context: PartitionContext

    @classmethod
    def from_cohort(cls, cohort: Cohort, context: PartitionContext, value_counts: Mapping[str, pd.Series]) -> Self:
        global_columns = {
            name: _GlobalTextColumn.from_column(cohort.text_columns[name], counts)
            for name, counts in value_counts.items()
        }
        attributes = {item.name: getattr(cohort, item.name) for item in fields(cohort)}
        attributes["text_columns"] = cohort.text_columns | global_columns
        return cls(**attributes, context=context)

    @cached_property
    def student_ids(self) -> np.ndarray:
        return self.id_columns[0].to_strings() if self.id_columns else (self.context.row_indices + 1).astype(str)

    @cached_property
    def snapshots(self) -> Snapshots:
        return replace(self.context.snapshots, file_rows=np.arange(len(self)))

    @cached_property
    def scored_rows(self) -> np.ndarray:
        return np.flatnonzero(self.snapshots.is_enrolled & ~self.context.is_held_back)

    @cached_property
    def is_duplicate(self) -> np.ndarray:
        return self.context.is_duplicate

    def compute_values(self, columns: list[ColumnSpec]) -> pd.DataFrame:
        values = self.context.values
        return super().compute_values(columns) if values is None else values[[column.name for column in columns]]

    def find_feature_detail(self, column: ColumnSpec, rows: np.ndarray) -> FeatureDetail | None:
        detail = self.context.details.get(column.name)
        return take_detail(detail, rows) if detail else None

    def find_unparsable(self, column: ColumnSpec) -> np.ndarray:
        precomputed = self.context.unparsable
        return super().find_unparsable(column) if precomputed is None else precomputed[column.name]
