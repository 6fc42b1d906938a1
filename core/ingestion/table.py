"""Tables of unparsed text. Columns are dictionary-encoded, so each unique value is stored and parsed once."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import union_categoricals

from ..errors import Answer, InputError, UnresolvedQuestionError
from ..findings import Cell, Finding, Hint, Message, Private
from .parsers import dates, numbers
from .parsers.normalization import MISSING_VALUE_MARKERS, compact_header, normalize_category, normalize_header
from .parsers.numbers import DecimalMark
from .parsers.term_order import TermOrder, parse_ordered_term_keys

# Enough unique values to infer a column's format, and few enough to be fast.
_SAMPLE_SIZE = 300
_MAX_LISTED_TABLES = 4
_MISSING_VALUE_ARRAY = pa.array(sorted(MISSING_VALUE_MARKERS), pa.large_string())


@dataclass(frozen=True)
class LocaleFormat:
    """A file's decimal mark and date order. None means unknown.

    `fallback_decimal` is the usual mark of the file's format, and applies if nothing else sets `decimal`.
    """

    decimal: DecimalMark | None = None
    day_first: bool | None = None
    fallback_decimal: DecimalMark | None = None


def build_categorical(codes: np.ndarray, values: Sequence[str] | pd.Series) -> pd.Categorical:
    """Return a categorical from `codes`, which index `values`; -1 is missing. `values` may repeat or be None."""
    unique_codes, unique_values = pd.factorize(pd.Series(values, dtype="str"))
    return pd.Categorical.from_codes(np.append(unique_codes, -1)[codes], unique_values)


def build_text_frame(cells_by_header: Mapping[str, np.ndarray], index: pd.Index) -> pd.DataFrame:
    """Return a frame for a `Table` from arrays of text, in which "" is an empty cell."""
    rows = np.arange(len(index))
    columns = {
        header: build_categorical(rows, pd.Series(cells).where(cells != ""))
        for header, cells in cells_by_header.items()
    }
    return pd.DataFrame(columns, index=index)


@dataclass(frozen=True, eq=False)
class TextColumn:
    """A column of text. `codes` holds each row's index in `unique_values`, or -1 for an empty cell."""

    name: str
    file_name: str
    codes: np.ndarray
    unique_values: pd.Series
    row_numbers: np.ndarray
    locale_format: LocaleFormat
    term_order: TermOrder | None = field(default=None, kw_only=True)

    def take(self, rows: np.ndarray) -> Self:
        """Return the column at the indices `rows`. Index -1 gives an empty cell."""
        return replace(self, codes=np.where(rows < 0, -1, self.codes[rows]), row_numbers=self.row_numbers[rows])

    def sample(self) -> Self:
        """Return a column of evenly spaced unique values, one in each row, without missing-value markers."""
        return self._sample

    @cached_property
    def _sample(self) -> Self:
        values = self.unique_values.iloc[:: max(1, len(self.unique_values) // _SAMPLE_SIZE)].tolist()
        values = [value for value in values if value.lower() not in MISSING_VALUE_MARKERS]
        rows = np.arange(len(values))
        return replace(self, codes=rows, unique_values=pd.Series(values, dtype="str"), row_numbers=rows)

    def expand_to_rows(
        self, values: Sequence[object] | np.ndarray | pd.Series, fill_value: object = np.nan
    ) -> np.ndarray:
        """Return `values`, which has one item for each unique value, for each row. Empty cells get `fill_value`."""
        return np.append(np.asarray(values), np.asarray(fill_value))[self.codes]

    def map_values(self, function: Callable[[str], float]) -> np.ndarray:
        """Return the result of `function` for each row, calling it once for each unique value. Empty cells get NaN."""
        return self.expand_to_rows(np.array([function(value) for value in self.unique_values.tolist()], dtype=float))

    @cached_property
    def value_counts(self) -> np.ndarray:
        return np.bincount(self.codes + 1, minlength=len(self.unique_values) + 1)[1:]

    @cached_property
    def is_filled(self) -> np.ndarray:
        """A mask of the rows that are neither empty nor a missing-value marker."""
        lower_case_values = pc.utf8_lower(pa.array(self.unique_values, pa.large_string()))
        return self.expand_to_rows(
            ~pc.is_in(lower_case_values, _MISSING_VALUE_ARRAY).to_numpy(zero_copy_only=False), False
        )

    def to_strings(self) -> np.ndarray:
        return self.expand_to_rows(self.unique_values.to_numpy(object), "")

    def format_first_cell(self, mask: np.ndarray) -> Message:
        """Return the first cell that `mask` selects, for a message: "'12o' in row 7"."""
        row = int(np.argmax(mask))
        return Private(
            t"{Cell(self.unique_values.iloc[self.codes[row]])} in row {self.row_numbers[row]:,}",
            redacted="a hidden value",
        )

    def to_categorical(self) -> pd.Categorical:
        """Return the values, with each `normalize_category` key in its most frequent spelling."""
        return self._categorical.copy()

    @cached_property
    def _categorical(self) -> pd.Categorical:
        values = self.unique_values.tolist()
        keys = [normalize_category(value) for value in values]
        spelling_by_key: dict[str, str] = {}
        for i in sorted(range(len(values)), key=lambda i: (-self.value_counts[i], values[i])):
            spelling_by_key.setdefault(keys[i], values[i])
        return build_categorical(self.codes, [spelling_by_key[key] for key in keys]).remove_unused_categories()

    @cached_property
    def numbers(self) -> np.ndarray:
        texts = numbers.strip_number_formatting(self.unique_values)
        mark = numbers.infer_decimal_mark(texts) if texts.str.contains(",", regex=False).any() else None
        if mark is None and len(ambiguous := numbers.find_ambiguous_numbers(texts)):
            mark = (
                numbers.infer_decimal_mark(texts)
                or self.locale_format.decimal
                or self.locale_format.fallback_decimal
                or self._guess_decimal_mark(texts, ambiguous)
            )
        return self.expand_to_rows(numbers.parse_numbers(texts, mark or "."))

    def _guess_decimal_mark(self, texts: pd.Series, ambiguous: pd.Series) -> DecimalMark:
        has_point = "." in ambiguous.iloc[0]
        # 950 in a column with 1,200 implies integers, since decimals would not always have three digits.
        if texts.str.fullmatch(r"[0-9]{3}").any():
            return "," if has_point else "."
        if has_point:
            return "."
        example = self.format_first_cell(self.codes == ambiguous.index[0])
        raise UnresolvedQuestionError(
            "ambiguous-decimal-mark",
            t"{self.file_name}, column '{self.name}': the comma in {example} could mark decimals or thousands. "
            t"Set the file's decimal mark{Hint('--decimal')}.",
            [Answer("Decimals: 1,250 is 1.25", {"decimal": ","}), Answer("Thousands: 1,250 is 1250", {"decimal": "."})],
        )

    @cached_property
    def dates(self) -> np.ndarray:
        date_codes, date_texts = dates.factorize_dates(self.unique_values)
        day_first = dates.infer_day_first(date_texts)
        if day_first is None:
            day_first = self.locale_format.day_first
        if day_first is None and len(ambiguous := dates.find_ambiguous_dates(date_texts)):
            example = self.format_first_cell(self.expand_to_rows(date_codes == ambiguous.index[0], False))
            raise UnresolvedQuestionError(
                "ambiguous-date-order",
                t"{self.file_name}, column '{self.name}': {example} could be day first or month first. "
                t"Set the date order{Hint('--day-first or --month-first')}.",
                [
                    Answer("Day first: 01/02 is 1 February", {"day_first": True}),
                    Answer("Month first: 01/02 is 2 January", {"day_first": False}),
                ],
            )
        return self.expand_to_rows(dates.parse_dates(date_texts, day_first=bool(day_first))[date_codes])

    @cached_property
    def terms(self) -> np.ndarray:
        return self.expand_to_rows(parse_ordered_term_keys(self.unique_values.tolist(), self.term_order))


def concatenate_columns(columns: Sequence[TextColumn]) -> TextColumn:
    """Return `columns` joined row by row with spaces, as in "2017-18 FALL". A row is empty if any part is."""
    result, *other_columns = columns
    for other in other_columns:
        is_empty = (result.codes < 0) | (other.codes < 0)
        codes, pairs = pd.factorize(
            np.where(is_empty, np.nan, result.codes * float(len(other.unique_values)) + other.codes)
        )
        left, right = np.divmod(pairs.astype(np.int64), max(1, len(other.unique_values)))
        texts = (
            result.unique_values.iloc[left].reset_index(drop=True) + " " + other.unique_values.iloc[right].to_numpy()
        )
        result = replace(result, codes=codes, unique_values=texts)
    return result


@dataclass(frozen=True, eq=False)
class Table:
    """`frame` holds categorical text, with NaN for empty cells, and is indexed by row number in the file."""

    name: str
    frame: pd.DataFrame
    locale_format: LocaleFormat = field(default_factory=LocaleFormat)
    notes: tuple[Finding, ...] = ()

    def __len__(self) -> int:
        return len(self.frame)

    @cached_property
    def columns(self) -> dict[str, TextColumn]:
        """The columns in file order, keyed by `normalize_header`."""
        row_numbers = self.frame.index.to_numpy()
        return {
            normalize_header(name): TextColumn(
                name,
                self.name,
                series.cat.codes.to_numpy(np.int32),
                pd.Series(series.cat.categories, dtype="str"),
                row_numbers,
                self.locale_format,
            )
            for name, series in self.frame.items()
        }

    def get(self, name: str) -> TextColumn | None:
        return self.columns.get(normalize_header(name)) or self._find_renumbered_column(name)

    def _find_renumbered_column(self, name: str) -> TextColumn | None:
        """0.2.0 took "HW 11.2" for a repetition of "HW 1.12", so its layouts call that column "HW 11.2 (2)"."""
        match = re.fullmatch(r"(.+) \((\d)\)", name)
        column = self.columns.get(normalize_header(match[1])) if match else None
        if match is None or column is None:
            return None
        key = compact_header(column.name)
        similar_columns = [other for other in self.columns.values() if compact_header(other.name) == key]
        return column if 1 < int(match[2]) == similar_columns.index(column) + 1 else None

    def has_note(self, code: str) -> bool:
        return any(note.code == code for note in self.notes)

    def __getitem__(self, name: str) -> TextColumn:
        column = self.get(name)
        if column is None:
            raise InputError(f"{self.name} has no column '{name}'. Export it with that column.")
        return column

    def __contains__(self, name: str) -> bool:
        return self.get(name) is not None


@dataclass(frozen=True)
class SourceTables:
    """The tables of one upload."""

    cohort: Table
    joins: tuple[Table, ...] = ()
    records: tuple[Table, ...] = ()

    @property
    def tables(self) -> tuple[Table, ...]:
        return (self.cohort, *self.joins, *self.records)


def concatenate_tables(tables: list[Table]) -> Table:
    """Return the rows of `tables` in order, with the columns of the first. Raises `InputError` if another lacks one."""
    first = tables[0]
    columns = {name: union_categoricals([table.frame[table[name].name] for table in tables]) for name in first.frame}
    frame = pd.DataFrame(columns, index=np.concatenate([table.frame.index for table in tables]))
    names = [table.name for table in tables]
    if len(names) > _MAX_LISTED_TABLES:
        names = [names[0], f"{len(names) - 1:,} more files"]
    return replace(first, name=" + ".join(names), frame=frame)
