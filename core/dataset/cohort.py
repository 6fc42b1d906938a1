"""The tables of one upload, linked and typed according to a layout."""

import copy
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property, reduce

import numpy as np
import pandas as pd

from ..errors import InputError
from ..findings import Count, Finding, Private, Severity
from ..ingestion.parsers.term_order import TermOrder
from ..ingestion.table import LocaleFormat, SourceTables, Table, TextColumn, concatenate_columns
from ..population import PopulationSize, RowUnit, count_population
from .features.aggregation import RecordAggregator
from .features.derived import compute_derived
from .features.details import FeatureDetail, find_missed_work, find_value_change
from .features.percentile_ranks import compute_percentile_ranks
from .intakes import parse_intakes
from .labels.known_outcomes import find_known_outcomes
from .layout.checkpoint import format_checkpoint
from .layout.schema import ColumnSpec, Layout
from .linkage.joins import factorize_keys
from .linkage.records import Records
from .linkage.sources import link_sources
from .linkage.timeline import StartTimes, compute_group_min
from .snapshots.selection import Timeline, build_timeline, select_snapshots
from .snapshots.state import Snapshots
from .term_calendar.period_columns import compute_period_column
from .term_calendar.record_times import compute_first_terms
from .term_calendar.validation import validate_calendar
from .value_formats import has_term_codes
from .values.checks import collect_value_findings, find_unreadable_records
from .values.reading import find_words, read_categories, read_numbers

_MAX_COURSE_RUN_DAYS = 300


class _SnapshotProperty[Value](cached_property[Value]):
    """A cached property that depends on the snapshots, and that `select_snapshots` therefore does not share."""


@dataclass(frozen=True, eq=False)
class Cohort:
    """`text_columns` maps each layout column that is present in the files to its raw values, one per cohort row.

    Each row is a snapshot: a student at the layout's checkpoint or, if that is rolling, at `as_of`.
    """

    layout: Layout
    file: Table
    text_columns: dict[str, TextColumn]
    records: dict[str, Records]
    findings: list[Finding]
    as_of: date | str | None = field(default=None, kw_only=True)

    def __len__(self) -> int:
        return len(self.file)

    def get_text_columns_by_role(self, role: str) -> list[TextColumn]:
        names = (column.name for column in self.layout.get_columns_by_role(role))
        return [self.text_columns[name] for name in names if name in self.text_columns]

    @cached_property
    def id_columns(self) -> list[TextColumn]:
        """The id columns, student id first. Empty if the student id column is missing."""
        ids = self.layout.ids
        if not ids or ids[0] not in self.text_columns:
            return []
        return [self.text_columns[name] for name in ids if name in self.text_columns]

    @cached_property
    def student_ids(self) -> np.ndarray:
        """The raw student id of each row, or the 1-based row number if there is no id column."""
        return self.id_columns[0].to_strings() if self.id_columns else np.arange(1, len(self) + 1).astype(str)

    @cached_property
    def group_ids(self) -> np.ndarray:
        """An integer for each row, shared by the rows of one student."""
        if self.id_columns:
            keys = factorize_keys(self.id_columns[:1], self.id_columns[:1])[0]
            return pd.factorize(np.where(keys < 0, -1 - np.arange(len(self)), keys))[0]
        # Without ids, up to 5 identical rows are treated as one student who was entered more than once.
        row_hashes = pd.util.hash_pandas_object(self.file.frame.apply(lambda series: series.cat.codes), index=False)
        row_codes = pd.factorize(row_hashes)[0]
        return row_codes if np.bincount(row_codes).max() <= 5 else np.arange(len(self))

    @property
    def student_codes(self) -> np.ndarray | None:
        """`group_ids`, or None if there are no ids to show that two rows are one person's."""
        return self.group_ids if self.id_columns else None

    def count_students(self, rows: np.ndarray) -> int:
        """Return the number of distinct students in `rows`, which are indices or a mask."""
        return len(np.unique(self.group_ids[rows]))

    def count_population(self, rows: np.ndarray | None = None) -> PopulationSize:
        return count_population(len(self), self.student_codes, rows)

    @cached_property
    def row_unit(self) -> RowUnit:
        return self.count_population().unit

    @cached_property
    def is_duplicate(self) -> np.ndarray:
        """Mask of the rows whose composite id also occurs on another row."""
        if not self.id_columns:
            return np.zeros(len(self), bool)
        keys = factorize_keys(self.id_columns, self.id_columns)[0]
        return (np.bincount(keys + 1)[keys + 1] > 1) & (keys >= 0)

    @_SnapshotProperty
    def programmes(self) -> np.ndarray:
        """The programme name of each row, or an empty string if it is unknown."""
        for column in self.layout.columns:
            if column.programme and (
                column.name in self.text_columns or (column.formula and column.table in self.records)
            ):
                values = pd.Categorical(self._compute_unranked_column(column.copy_with(kind="category")))
                return np.array([*map(column.get_value_name, values.categories), ""], object)[values.codes]
        return np.full(len(self), "", object)

    @cached_property
    def term_records(self) -> Records | None:
        return next((records for records in self.records.values() if records.spec.seasons), None)

    @cached_property
    def _intake_terms(self) -> TextColumn | None:
        return next(filter(has_term_codes, self.get_text_columns_by_role("intake")), None)

    @cached_property
    def intakes(self) -> pd.Categorical | None:
        """From the intake column, or else each student's first term in the records."""
        if intake_columns := self.get_text_columns_by_role("intake"):
            return parse_intakes(self.layout.get_columns_by_role("intake")[0], intake_columns[0])
        records = self.term_records
        if records is None or self.start.terms is None:
            return None
        keys, first_indices = np.unique(records.time.terms, return_index=True)
        labels = records.time.take(first_indices[~np.isnan(keys)]).to_strings()
        return pd.Categorical.from_codes(
            pd.Index(keys[: len(labels)]).get_indexer(self.start.terms), labels, ordered=True
        )

    @property
    def intake_term_order(self) -> TermOrder | None:
        """The order in which the labels of `intakes` are written, or None for the default."""
        if intake_columns := self.get_text_columns_by_role("intake"):
            return intake_columns[0].term_order
        return self.term_records.time.term_order if self.term_records else None

    @cached_property
    def start(self) -> StartTimes:
        start = StartTimes()
        if names := self.layout.start:
            if missing := [name for name in names if name not in self.text_columns]:
                raise InputError(f"{self.file.name} has no column '{missing[0]}', which the layout uses as the start.")
            start_column = concatenate_columns([self.text_columns[name] for name in names])
            is_date = self.layout.get_column(names[0]).kind == "date"
            start = StartTimes(dates=start_column.dates) if is_date else StartTimes(terms=start_column.terms)
        if start.terms is None and self.term_records is None and (intake := self._intake_terms):
            start = replace(start, terms=intake.terms)
        if start.terms is None and (term_records := self.term_records):
            start = replace(start, terms=compute_first_terms(term_records, len(self), self._intake_terms))
        dated_records = [records for records in self.records.values() if records.spec.unit == "date"]
        if start.dates is None and dated_records:
            start = replace(start, dates=self._find_first_record_dates(dated_records))
        return start

    def _find_first_record_dates(self, dated_records: list[Records]) -> np.ndarray:
        minima = (compute_group_min(records.cohort_rows, records.time.dates, len(self)) for records in dated_records)
        first_dates: np.ndarray = reduce(np.fmin, minima)
        if np.isnan(first_dates).all():
            records = dated_records[0]
            raise InputError(f"{records.table.name}, column '{records.time.name}', contains no dates. Correct it.")
        if intake_columns := self.get_text_columns_by_role("intake"):
            groups = intake_columns[0].to_categorical().codes.astype(int) + 1
            return compute_group_min(groups, first_dates, groups.max() + 1)[groups]
        if np.nanmax(first_dates) - np.nanmin(first_dates) < _MAX_COURSE_RUN_DAYS:
            # Within one run of a course, a student whose first record is in week 6 still started with the others.
            return np.full(len(self), np.nanmin(first_dates))
        return first_dates

    @cached_property
    def has_left(self) -> np.ndarray:
        """Mask of the students who have a leaving date, before or after the checkpoint."""
        leaving_columns = self.get_text_columns_by_role("left_on")
        return leaving_columns[0].is_filled if leaving_columns else np.zeros(len(self), bool)

    @cached_property
    def has_earlier_outcome(self) -> np.ndarray:
        """Mask of the students whose final outcome is known, other than those of the latest intake."""
        outcome = self.layout.outcome
        if outcome is None or outcome.table or outcome.column not in self.text_columns or self.intakes is None:
            return np.zeros(len(self), bool)
        is_known = find_known_outcomes(outcome, self.text_columns[outcome.column])
        return is_known & (self.intakes.codes < self.intakes.codes.max()) if self.intakes.ordered else is_known

    @property
    def enrolments(self) -> Cohort:
        """The cohort with one row for each row of the file, which `snapshots.file_rows` and `records` index."""
        return self

    @cached_property
    def timeline(self) -> Timeline | None:
        return build_timeline(self)

    @cached_property
    def snapshots(self) -> Snapshots:
        """The as-of time and enrolment status of each row."""
        return select_snapshots(self, self.as_of)

    def select_snapshots(self, snapshots: Snapshots) -> Cohort:
        """Return this cohort at `snapshots`, sharing its parsed records. Rows that they omit are not enrolled."""
        cohort, snapshots = copy.copy(self), snapshots.expand_to_file(len(self))
        for name in vars(self):
            if isinstance(getattr(Cohort, name, None), _SnapshotProperty):
                del vars(cohort)[name]
        as_of_days = snapshots.as_of_days
        aggregators = {name: aggregator.select_as_of(as_of_days) for name, aggregator in self.aggregators.items()}
        vars(cohort).update(snapshots=snapshots, aggregators=aggregators)
        return cohort

    @cached_property
    def start_column(self) -> TextColumn | None:
        """The layout's start columns joined into one, or else the intake column."""
        names = self.layout.start or [column.name for column in self.layout.get_columns_by_role("intake")]
        columns = [self.text_columns[name] for name in names if name in self.text_columns]
        return concatenate_columns(columns) if columns else None

    @cached_property
    def _calendar_findings(self) -> list[Finding]:
        return [
            finding
            for records in self.records.values()
            if records.spec.seasons
            for finding in validate_calendar(records, len(self), self.start.terms, self.start_column)
        ]

    @cached_property
    def aggregators(self) -> dict[str, RecordAggregator]:
        # Raises before any record is used in an order that the records contradict.
        _ = self._calendar_findings
        intakes = np.zeros(len(self), int) if self.intakes is None else self.intakes.codes
        return {
            name: RecordAggregator(
                records, self.layout, self.start, self.text_columns, intakes, self.snapshots.as_of_days
            )
            for name, records in self.records.items()
        }

    def compute_values(self, columns: list[ColumnSpec]) -> pd.DataFrame:
        """Return `columns` with numbers and dates as floats, categories as categoricals, and missing values as NaN."""
        return pd.DataFrame(
            {column.name: self._compute_column(column) for column in columns}, index=pd.RangeIndex(len(self))
        )

    def _compute_column(self, column: ColumnSpec) -> np.ndarray | pd.Categorical:
        values = self._compute_unranked_column(column)
        if column.within_intake:
            return compute_percentile_ranks(np.asarray(values), self._ranking_groups, self.file.name)
        return values

    @_SnapshotProperty
    def _ranking_groups(self) -> np.ndarray:
        """A group id for each combination of intake and course, or -1 for a student who is not enrolled."""
        courses = self.id_columns[1:]
        keys = factorize_keys(courses, courses)[0] + 1 if courses else np.zeros(len(self), int)
        if self.intakes is not None:
            keys = keys * (len(self.intakes.categories) + 1) + self.intakes.codes + 1
        return np.where(self.snapshots.is_enrolled, pd.factorize(keys)[0], -1)

    def _compute_unranked_column(self, column: ColumnSpec, *, exact_dates: bool = False) -> np.ndarray | pd.Categorical:
        if column.is_derived and not column.period:
            operands = [
                np.asarray(self._compute_unranked_column(self.layout.get_column(name), exact_dates=True))
                for name in column.operands
            ]
            values: np.ndarray | pd.Categorical = compute_derived(column, operands)
        else:
            values = self._read_column(column, exact_dates=exact_dates)
        if self.layout.is_rolling and column.known_at not in (None, "start"):
            values = values.copy()
            values[~(self.snapshots.days >= self.layout.convert_to_day(column.known_at))] = np.nan
        return values

    def _read_column(self, column: ColumnSpec, *, exact_dates: bool) -> np.ndarray | pd.Categorical:
        if column.period:
            return compute_period_column(column, self.layout, self.file, self.text_columns)
        if column.formula and column.table:
            return self.aggregators[column.table].compute_feature(column)
        text_column = self.text_columns[column.name]
        if column.kind == "date" and not exact_dates:
            # A date that is only screened for leakage must not raise an error about an ambiguous day and month order.
            text_column = replace(text_column, locale_format=LocaleFormat(day_first=True))
        if column.kind == "date":
            return text_column.dates
        if column.kind == "number":
            return read_numbers(text_column, column.real_range)
        return read_categories(text_column, column, self.layout.grades)

    def count_missing(self, column: ColumnSpec) -> int:
        text_column = self.text_columns[column.name]
        is_typed = column.kind in ("number", "date") or column.role == "outcome"
        return int((~text_column.is_filled if is_typed else text_column.codes < 0).sum())

    def find_feature_detail(self, column: ColumnSpec, rows: np.ndarray) -> FeatureDetail | None:
        """Return the missed work or the two values behind `column` for `rows`, or None if it has neither."""
        return find_missed_work(self, column, rows) or find_value_change(self, column, rows)

    def find_unparsable(self, column: ColumnSpec) -> np.ndarray:
        """Return the mask of the rows of a numeric `column` whose cell or records hold text that is read as missing."""
        if column.kind != "number" or column.name not in self.text_columns:
            return find_unreadable_records(self, column)
        return find_words(self.text_columns[column.name])

    def collect_findings(self) -> list[Finding]:
        """Return the findings from reading and linking the files."""
        findings = [*self.findings, *self._calendar_findings, *collect_value_findings(self)]
        if self.is_duplicate.any():
            example = Private(t", first {self.id_columns[0].format_first_cell(self.is_duplicate)}")
            findings.append(
                Finding(
                    "duplicate-ids",
                    Severity.WARNING,
                    t"{Count(self.is_duplicate.sum())} rows share their id with another row{example}.",
                )
            )
        for name, aggregator in self.aggregators.items():
            table_name = self.records[name].table.name
            if aggregator.undated_count:
                findings.append(
                    Finding(
                        "undated-records",
                        Severity.WARNING,
                        t"{Count(aggregator.undated_count)} of the rows of {table_name} cannot be placed in time, and "
                        t"went unused.",
                    )
                )
            if aggregator.is_truncated.any() and not self.layout.is_rolling:
                findings.append(
                    Finding(
                        "records-end-early",
                        Severity.WARNING,
                        t"For {Count(aggregator.is_truncated.sum())} of the {self.row_unit}s, {table_name} ends before "
                        t"{format_checkpoint(self.layout.checkpoint)}; their inputs from it are blank.",
                    )
                )
        return findings


def build_cohort(sources: SourceTables, layout: Layout, as_of: date | str | None = None) -> Cohort:
    """Return the cohort that `layout` describes in `sources`. Columns and tables that the files lack are omitted.

    `as_of` is a date or a checkpoint, and applies to a rolling layout only. It defaults to the latest time in the
    records. Raises `InputError` if a table cannot be linked to the cohort.
    """
    return Cohort(*link_sources(sources, layout), as_of=as_of)
