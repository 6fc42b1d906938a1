"""A rolling cohort with many snapshots of each student, for training."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from ...findings import Finding
from ...population import PopulationSize, RowUnit
from ..cohort import Cohort
from ..features.aggregation import RecordAggregator
from ..features.percentile_ranks import find_ranked_rows
from ..layout.schema import ColumnSpec
from ..linkage.timeline import StartTimes
from .selection import Timeline
from .state import Snapshots, concatenate_snapshots

type ColumnValues = np.ndarray | pd.Categorical


@dataclass(frozen=True, eq=False, kw_only=True)
class ExpandedCohort(Cohort):
    """A cohort whose rows are snapshots of the rows of `base`. `records` and `aggregators` are those of `base`.

    Features are computed in `passes`. A pass has everyone who was enrolled at one as-of time, as a risk list does,
    so a student's classmates are the same whichever snapshots are rows. `indices` are the rows' indices into the
    concatenated passes.
    """

    base: Cohort
    passes: Sequence[Snapshots]
    indices: np.ndarray
    row_snapshots: Snapshots
    _values: dict[str, ColumnValues] = field(default_factory=dict)

    @classmethod
    def from_passes(cls, base: Cohort, passes: Sequence[Snapshots], indices: np.ndarray) -> Self:
        snapshots = concatenate_snapshots(passes).take(indices)
        return cls(
            base.layout,
            replace(base.file, frame=base.file.frame.iloc[snapshots.file_rows]),
            {name: column.take(snapshots.file_rows) for name, column in base.text_columns.items()},
            base.records,
            base.findings,
            base=base,
            passes=passes,
            indices=indices,
            row_snapshots=snapshots,
        )

    def take(self, rows: np.ndarray) -> Self:
        """Return the cohort of the snapshots at the indices `rows`, with the features computed so far."""
        subset = self.from_passes(self.base, self.passes, self.indices[rows])
        subset._values.update({key: values[rows] for key, values in self._values.items()})
        return subset

    @cached_property
    def enrolments(self) -> Cohort:
        """The file's rows, each at its last snapshot, so that checks of the records see all that features read."""
        history = concatenate_snapshots(self.passes)
        order = np.argsort(-history.days, kind="stable")
        return self.base.select_snapshots(
            history.take(order[np.unique(history.file_rows[order], return_index=True)[1]])
        )

    @cached_property
    def snapshots(self) -> Snapshots:
        return self.row_snapshots

    @cached_property
    def pass_indices(self) -> np.ndarray:
        """Each row's index in `passes`."""
        return np.searchsorted(np.cumsum([len(snapshots) for snapshots in self.passes]), self.indices, side="right")

    @cached_property
    def timeline(self) -> Timeline | None:
        return self.base.timeline

    @cached_property
    def aggregators(self) -> dict[str, RecordAggregator]:
        return self.base.aggregators

    @cached_property
    def student_ids(self) -> np.ndarray:
        return self.base.student_ids[self.snapshots.file_rows]

    @cached_property
    def group_ids(self) -> np.ndarray:
        return self.base.group_ids[self.snapshots.file_rows]

    @cached_property
    def is_duplicate(self) -> np.ndarray:
        return self.base.is_duplicate[self.snapshots.file_rows]

    @cached_property
    def row_unit(self) -> RowUnit:
        return self.base.row_unit

    @cached_property
    def intakes(self) -> pd.Categorical | None:
        return None if self.base.intakes is None else self.base.intakes[self.snapshots.file_rows]

    @cached_property
    def start(self) -> StartTimes:
        terms, dates, rows = self.base.start.terms, self.base.start.dates, self.snapshots.file_rows
        return StartTimes(None if terms is None else terms[rows], None if dates is None else dates[rows])

    def count_population(self, rows: np.ndarray | None = None) -> PopulationSize:
        """Return the enrolments and students that the snapshots `rows` belong to."""
        file_rows = self.snapshots.file_rows
        return self.base.count_population(np.unique(file_rows if rows is None else file_rows[rows]))

    def find_unparsable(self, column: ColumnSpec) -> np.ndarray:
        return self.enrolments.find_unparsable(column)[self.snapshots.file_rows]

    def collect_findings(self) -> list[Finding]:
        return self.enrolments.collect_findings()

    def _compute_column(self, column: ColumnSpec) -> ColumnValues:
        return self._get_pass_values(column) if column.within_intake else self._compute_unranked_column(column)

    def _read_column(self, column: ColumnSpec, *, exact_dates: bool) -> ColumnValues:
        if column.formula:
            return self._get_pass_values(column.copy_with(within_intake=False))
        return self.base._read_column(column, exact_dates=exact_dates)[self.snapshots.file_rows]

    def _get_pass_values(self, column: ColumnSpec) -> ColumnValues:
        key = column.model_dump_json()
        if key not in self._values:
            # The layout's other features share each pass's filtered records.
            columns = {
                other.model_dump_json(): other
                for other in self.layout.get_columns_by_role("input")
                if other.within_intake or (other.formula and other.table in self.records)
            }
            self._run_passes(
                {name: spec for name, spec in (columns | {key: column}).items() if name not in self._values}
            )
        return self._values[key]

    def _run_passes(self, columns: dict[str, ColumnSpec]) -> None:
        pass_indices = self.pass_indices
        parts: dict[str, list[ColumnValues]] = {key: [] for key in columns}
        for pass_index in np.unique(pass_indices).tolist() or [0]:
            cohort = self.base.select_snapshots(self.passes[pass_index])
            file_rows = self.snapshots.file_rows[pass_indices == pass_index]
            for key, column in columns.items():
                if column.within_intake and not find_ranked_rows(cohort._ranking_groups).any():
                    parts[key].append(np.full(len(file_rows), np.nan))
                else:
                    parts[key].append(cohort._compute_column(column)[file_rows])
        positions = np.argsort(np.argsort(pass_indices, kind="stable"))
        for key in columns:
            self._values[key] = _concatenate_values(parts.pop(key))[positions]


def _concatenate_values(parts: list[ColumnValues]) -> ColumnValues:
    if not isinstance(parts[0], pd.Categorical):
        return np.concatenate(parts)
    # An empty list of categories has no string dtype.
    return union_categoricals(
        [part.rename_categories(part.categories.astype("str")) for part in map(pd.Categorical, parts)],
        sort_categories=True,
    )
