"""Builds a table from raw cells: finds the header, and drops titles, totals and notes around the data."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import EmptyTableError, InputError
from ...findings import Finding, Severity
from ..parsers import dates, numbers
from ..parsers.normalization import MISSING_VALUE_MARKERS, normalize_header, tokenize_name
from ..table import LocaleFormat, Table, build_categorical, build_text_frame
from .truncation import FILE_TRUNCATED

HEAD_ROW_COUNT = 200
_MAX_FOOTER_ROWS = 12
_TOTAL_LABEL = re.compile(
    r"((grand|sub|overall) ?)?(totals?|totale[s]?|totaal|totalt|totaux|sum|summe|suma|somme|soma|gesamt\w*|razem"
    r"|totais|insgesamt|zwischensumme|ogolem|celkem|toplam|average|mean|mittelwert|durchschnitt|moyenne|promedio"
    r"|итого|всего|合计|总计|合計|합계)( (general|geral|of|de|stud\w*|alu[mn]\w*|estud\w*|etud\w*|rows|\d+))*"
)
TABLE_EMPTY = "table-empty"
_NUMERIC = re.compile(r"[-+]?[\d.,/: -]+%?")


@dataclass(frozen=True)
class RawSheet:
    """A header and the columns below it. `default_format` applies if the values do not show a locale format."""

    header: list[str]
    columns: list[pd.Categorical]
    row_numbers: pd.Index
    default_format: LocaleFormat
    notes: tuple[Finding, ...] = ()
    header_width: int | None = None


def encode_text_column(array: pa.ChunkedArray) -> pd.Categorical:
    """Return `array` as a categorical of trimmed text, in which empty cells are missing."""
    if pa.types.is_null(array.type) or len(array) == 0:
        return build_categorical(np.full(len(array), -1), [])
    encoded = array.dictionary_encode().unify_dictionaries().combine_chunks()
    unique_values = encoded.dictionary
    if pa.types.is_floating(unique_values.type):
        texts = [f"{value:.0f}" if value.is_integer() else repr(value) for value in unique_values.to_pylist()]
        unique_values = pa.array(["" if text == "nan" else text for text in texts], pa.string())
    texts = pd.Series(pc.utf8_trim_whitespace(unique_values.cast(pa.string())), dtype="str")
    # Exports write ="007" so that a spreadsheet keeps the leading zeros.
    if texts.str.startswith('="').any():
        texts = texts.str.replace(r'^="([^"]*)"$', r"\1", regex=True)
    codes, is_filled = encoded.indices.fill_null(-1).to_numpy(), (texts != "").to_numpy()
    if pa.array(texts, pa.large_string()).equals(encoded.dictionary.cast(pa.large_string())) and texts.notna().all():
        new_codes = np.where(is_filled, np.cumsum(is_filled) - 1, -1)
        return pd.Categorical.from_codes(np.append(new_codes, -1)[codes], pd.Index(texts[is_filled]))
    return build_categorical(codes, texts.where(is_filled))


def find_header_row(rows: list[list[str]]) -> int:
    """Return the index of the header in `rows`, below any title, notes or group headings."""
    filled_rows = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    counts = [len(cells) for cells in filled_rows]
    median_count = np.median([count for count in counts if count > 1] or [1])
    min_count = max(0.7 * median_count, min(median_count, 2))
    header_index = next((i for i, count in enumerate(counts) if count >= min_count), 0)
    if header_index + 1 < len(rows):
        next_row = filled_rows[header_index + 1]
        is_next_row_wider = counts[header_index] + 1 < len(next_row) == max(counts)
        if is_next_row_wider and len(set(next_row)) == len(next_row) and not any(map(_NUMERIC.fullmatch, next_row)):
            return header_index + 1
    return header_index


def build_table(file_name: str, raw_sheet: RawSheet, user_format: LocaleFormat, *, allow_empty: bool = False) -> Table:
    """Return the data rows of `raw_sheet` under unique headers. Raises `InputError` if it has no header or no data.

    With `allow_empty`, a header alone gives one blank row, which matches no key, and the note `TABLE_EMPTY`.
    """
    header = [" ".join(title.replace("\ufeff", "").split()) for title in raw_sheet.header]
    frame = pd.DataFrame(dict(enumerate(raw_sheet.columns)), index=raw_sheet.row_numbers)
    is_filled = frame.notna()
    _check_row_widths(file_name, is_filled, raw_sheet.header_width)
    frame = frame[[i for i in frame if header[i] or is_filled[i].any()]]
    header = [header[i] for i in frame]
    _check_header(file_name, header)
    is_data_row = is_filled.any(axis=1).to_numpy() & ~_find_repeated_headers(frame, header)
    frame = frame[is_data_row] if not is_data_row.all() else frame
    frame, row_notes = _drop_non_data_rows(file_name, frame)
    if frame.empty and allow_empty and header:
        blank_cells = dict.fromkeys(header, np.array([""], object))
        note = Finding(TABLE_EMPTY, Severity.NOTE, t"{file_name} has no rows below its header.")
        return Table(file_name, build_text_frame(blank_cells, pd.Index([2])), user_format, (note,))
    if frame.empty:
        raise EmptyTableError(f"{file_name} has no rows below its header. Export it again, with its data rows.")
    frame, header_notes = _deduplicate_columns(file_name, frame, header)
    locale_format = _infer_locale_format(Table(file_name, frame), user_format, raw_sheet.default_format)
    # A footer is short without being cut off.
    has_footer = any(note.code == "footer-skipped" for note in row_notes)
    sheet_notes = [note for note in raw_sheet.notes if not (has_footer and note.code == FILE_TRUNCATED)]
    return Table(file_name, frame, locale_format, (*sheet_notes, *row_notes, *header_notes))


def _drop_non_data_rows(file_name: str, frame: pd.DataFrame) -> tuple[pd.DataFrame, list[Finding]]:
    notes = []
    if footer_length := _count_footer_rows(frame):
        message = t"{file_name}: row {frame.index[-footer_length]:,} and any below it were skipped as totals or notes."
        notes.append(Finding("footer-skipped", Severity.NOTE, message))
        frame = frame.iloc[:-footer_length]
    if _has_units_row(frame):
        message = t"{file_name}: row {frame.index[0]:,} was skipped as units or notes on the header."
        notes.append(Finding("units-row-skipped", Severity.NOTE, message))
        frame = frame.iloc[1:]
    if (is_subtotal := _find_subtotal_rows(frame)).any():
        first_row = frame.index[is_subtotal][0]
        message = t"{file_name}: {is_subtotal.sum():,} of the rows were skipped as totals, first row {first_row:,}."
        notes.append(Finding("subtotals-skipped", Severity.NOTE, message))
        frame = frame[~is_subtotal]
    return frame, notes


def _deduplicate_columns(file_name: str, frame: pd.DataFrame, header: list[str]) -> tuple[pd.DataFrame, list[Finding]]:
    """Label the columns with `header`. Under a repeated header, an identical column is dropped and another renamed."""
    notes = []
    columns: dict[str, pd.Categorical] = {}
    columns_by_key: dict[str, pd.Categorical] = {}
    for position, (title, (_, series)) in enumerate(zip(header, frame.items(), strict=True), 1):
        values = _remove_unused_categories(series.array)
        title = unique_title = title or f"Column {position}"
        previous_values = columns_by_key.get(normalize_header(title))
        if previous_values is not None and np.array_equal(previous_values.astype(str), values.astype(str)):
            continue
        occurrence = 1
        while normalize_header(unique_title) in columns_by_key:
            occurrence += 1
            unique_title = f"{title} ({occurrence})"
        if unique_title != title:
            message = t"{file_name} has several columns called '{title}'; column {position} is now '{unique_title}'."
            notes.append(Finding("duplicate-header-renamed", Severity.NOTE, message))
        columns[unique_title] = columns_by_key[normalize_header(unique_title)] = values
    return pd.DataFrame(columns, index=frame.index), notes


def _remove_unused_categories(values: pd.Categorical) -> pd.Categorical:
    """Runs in linear time, whereas pandas' method sorts the codes."""
    is_used = np.bincount(values.codes.astype(np.int64) + 1, minlength=len(values.categories) + 1)[1:] > 0
    if is_used.all():
        # Constructing a categorical validates its categories as Python strings, which is slow for a log's timestamps.
        return values
    return pd.Categorical.from_codes(np.append(np.cumsum(is_used) - 1, -1)[values.codes], values.categories[is_used])


def build_wide_row_error(file_name: str, row_number: int) -> InputError:
    return InputError(
        f"{file_name}, row {row_number:,}: more cells than the header. Put text with separators in quotes."
    )


def _check_row_widths(file_name: str, is_filled: pd.DataFrame, header_width: int | None) -> None:
    """A stray separator shifts every later cell of its row, so it is an error."""
    is_too_wide = is_filled.iloc[:, header_width:].any(axis=1) if header_width else None
    if is_too_wide is not None and is_too_wide.any():
        raise build_wide_row_error(file_name, is_too_wide.idxmax())


def _check_header(file_name: str, header: list[str]) -> None:
    numeric_titles = [title for title in header if _NUMERIC.fullmatch(title)]
    # Columns may be named by week or year, but then the names are unique and the first is not numeric.
    if len(numeric_titles) > len(header) / 2 and (
        len(set(numeric_titles)) < len(numeric_titles) or numeric_titles[0] == header[0]
    ):
        raise InputError(f"{file_name} starts with values, not column names. Add a header row.")


def _find_repeated_headers(frame: pd.DataFrame, header: list[str]) -> np.ndarray:
    """Return a mask of the rows that repeat `header`, as concatenated exports do."""
    is_header = np.full(len(frame), sum(map(bool, header)) > 1)
    for title, (_, series) in zip(header, frame.items(), strict=True):
        if title and is_header.any():
            is_header &= series.isin([title, "\ufeff" + title]).to_numpy()
    return is_header


def _count_footer_rows(frame: pd.DataFrame) -> int:
    row_count = 0
    for row in reversed(frame.tail(min(_MAX_FOOTER_ROWS, max(0, len(frame) - 1))).to_numpy(object).tolist()):
        column_index, first_cell = next((i, cell) for i, cell in enumerate(row) if isinstance(cell, str))
        is_label = (frame.iloc[:, column_index] == first_cell).sum() == 1
        is_only_cell = sum(isinstance(cell, str) for cell in row) == 1 and len(row) > 2
        is_note = is_only_cell and (len(first_cell.split()) > 2 or not first_cell[0].isalnum())
        if not (is_label and (is_note or _TOTAL_LABEL.fullmatch(tokenize_name(first_cell)))):
            break
        row_count += 1
    return row_count


def _has_units_row(frame: pd.DataFrame) -> bool:
    """Return whether the first row has words above numeric columns or is a horizontal rule, and has no data value."""
    columns = frame.head(HEAD_ROW_COUNT).to_numpy(object).T.tolist() if len(frame) > 3 else []
    split_columns = [
        (first_cell, [cell for cell in other_cells if isinstance(cell, str)])
        for first_cell, *other_cells in columns
        if isinstance(first_cell, str)
    ]
    if any(
        first_cell in other_cells or re.search(r"\d", re.sub(r"[(\[].*[)\]]", "", first_cell))
        for first_cell, other_cells in split_columns
    ):
        return False
    unit_labels = [
        first_cell
        for first_cell, other_cells in split_columns
        if len(other_cells) > 2 and all(map(_NUMERIC.fullmatch, other_cells[:10]))
    ]
    is_rule = bool(split_columns) and all(set(first_cell) <= set("-–—=") for first_cell, _ in split_columns)
    return is_rule or any(first_cell.lower() not in MISSING_VALUE_MARKERS for first_cell in unit_labels)


def _find_subtotal_rows(frame: pd.DataFrame) -> np.ndarray:
    """Return a mask of the rows with "Total" in a first column of ids or years.

    In a column of names it could be a name.
    """
    if frame.empty:
        return np.zeros(len(frame), bool)
    first_column = frame.iloc[:, 0].array
    text_values = first_column.categories[first_column.categories.str.match(r"\D{2}\D*[ :][^.]*$|\D+$")]
    totals = (
        [text for text in text_values if _TOTAL_LABEL.fullmatch(tokenize_name(text))]
        if len(text_values) <= HEAD_ROW_COUNT
        else []
    )
    is_total = first_column.isin(totals)
    return is_total & (np.mean(first_column.isin(text_values) & ~is_total) < 0.1)


def _infer_locale_format(table: Table, user_format: LocaleFormat, default_format: LocaleFormat) -> LocaleFormat:
    """Return the format that most columns use, which is the fallback for ambiguous columns."""
    samples = [column.sample().unique_values for column in table.columns.values()]
    texts = [sample for sample in samples if sample.str.contains(r"[0-9][.,/-][0-9]").any()]
    mark_counts = Counter(
        filter(None, (numbers.infer_decimal_mark(numbers.strip_number_formatting(sample)) for sample in texts))
    )
    date_samples = [sample for sample in texts if sample.str.match(r"[0-9]{1,2}[./-] ?[0-9]{1,2}[./-]").any()]
    date_orders = {dates.infer_day_first(dates.factorize_dates(sample)[1]) for sample in date_samples} - {None}
    decimal = user_format.decimal or (mark_counts.most_common(1)[0][0] if mark_counts else default_format.decimal)
    # No country that writes a decimal comma puts the month first.
    date_orders = date_orders or ({True} if decimal == "," else set())
    inferred_order = date_orders.pop() if len(date_orders) == 1 else None
    day_first = inferred_order if user_format.day_first is None else user_format.day_first
    return LocaleFormat(decimal, day_first, default_format.fallback_decimal)
