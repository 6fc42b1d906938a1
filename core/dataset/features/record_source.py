"""The parsed columns of one records table, which every as-of time shares."""

import re
from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from ...ingestion.parsers.term_order import estimate_ordered_start_days
from ...ingestion.table import TextColumn, build_categorical
from ..layout.schema import ColumnSpec, Layout
from ..linkage.records import Records
from ..linkage.timeline import StartTimes, compute_days_since_start
from ..values.reading import read_categories
from ..values.record_values import RecordValues, read_record_values

_CLASSIFICATION_CODE = re.compile(r"([0-9]{1,2})(?:[.,][0-9]{1,4}|[0-9]{4}(?:\.0)?)?")


class RecordSource:
    """Parses each column of `records` once. Unless noted, an array has an item for each linked record."""

    def __init__(
        self,
        records: Records,
        layout: Layout,
        start: StartTimes,
        text_columns: Mapping[str, TextColumn],
        intakes: np.ndarray,
    ) -> None:
        self.records, self.layout, self.start, self.text_columns = records, layout, start, text_columns
        self.intakes, self.row_count = intakes, len(intakes)
        self.days = self.convert_to_days(records.time, records.cohort_rows)
        self._values: dict[tuple[str, tuple[float, float] | None], RecordValues] = {}
        self._categories: dict[object, pd.Categorical] = {}
        self._due_days: dict[str, np.ndarray] = {}
        self._weights: dict[str, np.ndarray] = {}
        self._counted_masks: dict[object, tuple[np.ndarray, np.ndarray]] = {}
        self._pass_masks: dict[object, tuple[np.ndarray, np.ndarray]] = {}
        self._item_codes: dict[object, np.ndarray] = {}

    def convert_to_days(self, text_column: TextColumn, cohort_rows: np.ndarray) -> np.ndarray:
        spec = self.records.spec
        return compute_days_since_start(
            text_column, spec.unit, self.start, cohort_rows, spec.seasons, self.layout.terms_per_year
        )

    def read_values(self, column: ColumnSpec, operand_index: int = -1) -> RecordValues:
        """Return the values of one operand of `column`. Raises `InputError` if the records lack it."""
        key = column.operands[operand_index], column.real_range
        if key not in self._values:
            self._values[key] = read_record_values(self.records, self.layout, *key)
        return self._values[key]

    def read_categories(self, column: ColumnSpec) -> pd.Categorical:
        """Return the operand of `column` with sorted categories, as families if `column.by_family`."""
        key = column.operands[0], column.letter_grades, column.yes_no_values, column.by_family
        if key not in self._categories:
            values = read_categories(self.records.get_column(column.operands[0]), column, self.layout.grades)
            values = convert_to_families(values) if column.by_family else values
            self._categories[key] = values.reorder_categories(sorted(values.categories))
        return self._categories[key]

    def read_due_days(self, header: str) -> np.ndarray:
        if header not in self._due_days:
            self._due_days[header] = self.convert_to_days(self.records.get_column(header), self.records.cohort_rows)
        return self._due_days[header]

    def read_weights(self, header: str) -> np.ndarray:
        if header not in self._weights:
            self._weights[header] = parse_weights(self.records.get_column(header))
        return self._weights[header]

    def find_counted(self, column: ColumnSpec) -> tuple[np.ndarray, np.ndarray]:
        """Return the masks of the records that `column` counts, and of those for which that is unknown."""
        key = column.name, column.formula, *_get_match_rule(column)
        if key not in self._counted_masks:
            self._counted_masks[key] = self.read_values(column).find_counted(column)
        return self._counted_masks[key]

    def find_passes(self, column: ColumnSpec) -> tuple[np.ndarray, np.ndarray]:
        """Return the masks of the records that earn credits under `column`, and of those with an undecided result."""
        key = _get_match_rule(column)
        if key not in self._pass_masks:
            results = self.read_values(column)
            is_undecided = (results.is_unknown | ~results.text_column.is_filled) & ~results.find_matches(column)
            self._pass_masks[key] = results.find_passes(column), is_undecided
        return self._pass_masks[key]

    @cached_property
    def is_short_session(self) -> np.ndarray:
        seasons = self.records.spec.seasons
        if not seasons:
            return np.zeros(len(self.days), bool)
        return ~np.isin(self.records.time.terms % 100, seasons)

    @cached_property
    def start_half_years(self) -> np.ndarray:
        """For each cohort row, 1 for a start from January to June and 2 for a later one. NaN if that is unknown."""
        days = self.start.dates
        if days is None:
            names = [column.name for column in self.layout.get_columns_by_role("intake")]
            if not names or (intake := self.text_columns.get(names[0])) is None:
                return np.full(self.row_count, np.nan)
            days = intake.expand_to_rows(estimate_ordered_start_days(intake.unique_values.tolist(), intake.term_order))
        return pd.to_datetime(days, unit="D", errors="coerce").month.to_numpy(float) // 7 + 1

    def read_class_columns(self, column: ColumnSpec) -> list[pd.Categorical]:
        """Return the columns in `column.within`. With `column.by_family`, the last one is reduced to its families."""
        values = [self.records.get_column(header).to_categorical() for header in column.within]
        return [*values[:-1], convert_to_families(values[-1])] if values and column.by_family else values

    def get_item_codes(self, column: ColumnSpec) -> np.ndarray:
        """Return a code that the records of one assessment, or of one course or programme in one term, share."""
        key = column.within, column.by_family
        if key not in self._item_codes:
            spec = self.records.spec
            parts = [values.codes for values in self.read_class_columns(column)]
            if spec.seasons:
                parts.append(self.records.time.terms)
            elif spec.unit == "term" or not parts:
                parts.append(np.ceil(self.days / 7))
            self._item_codes[key] = combine_codes(*parts)
        return self._item_codes[key]


def _get_match_rule(column: ColumnSpec) -> tuple[object, ...]:
    return column.operands, column.real_range, column.threshold, column.matching_values, column.matching_range


def parse_weights(text_column: TextColumn) -> np.ndarray:
    """Return each row's weight. A blank, unreadable or negative weight is 1, so that its record still counts."""
    return np.where(text_column.numbers >= 0, text_column.numbers, 1.0)


def convert_to_families(values: pd.Categorical) -> pd.Categorical:
    """Return the two-digit series of classification codes, such as "09" for 09.0401 or 90401. Other text is kept."""
    matches = ((value, _CLASSIFICATION_CODE.fullmatch(value)) for value in values.categories)
    return build_categorical(values.codes, [match[1].zfill(2) if match else value for value, match in matches])


def combine_codes(*parts: np.ndarray) -> np.ndarray:
    """Return a code from 0 for each distinct combination of the items of `parts`. NaN is a value like any other."""
    codes = pd.factorize(parts[0], use_na_sentinel=False)[0]
    for part in parts[1:]:
        part_codes, levels = pd.factorize(part, use_na_sentinel=False)
        if len(levels) > 1:
            codes = pd.factorize(codes * len(levels) + part_codes)[0]
    return codes
