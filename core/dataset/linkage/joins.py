"""Matches rows across tables by key."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InputError, format_names
from ...findings import Count, Finding, Hint, Private, Severity
from ...ingestion.table import Table, TextColumn
from ...population import RowUnit


def normalize_join_keys(text_column: TextColumn) -> pd.Series:
    """Return the distinct keys in lower case, without the ".0" that some exports add. 007 stays different from 7."""
    return text_column.unique_values.str.lower().str.replace(r"^([0-9]+)\.0$", r"\1", regex=True)


def count_shared_keys(keys: pd.Series, reference_keys: pd.Series) -> int:
    """Return how many of `keys` are in `reference_keys`. pandas' `isin` converts each to a Python object first."""
    return int(pc.sum(pc.is_in(pa.array(keys), pa.array(reference_keys)), min_count=0).as_py())


def align_zero_padding(text_column: TextColumn, reference: TextColumn) -> TextColumn:
    """Return `text_column` with its integer keys padded as those of `reference` are, if more of them then match.

    It is unchanged unless each column pads to one width or not at all, since otherwise 007 and 7 may be two students.
    """
    if not any(column.unique_values.str.startswith("0").any() for column in (text_column, reference)):
        return text_column
    keys, reference_keys = normalize_join_keys(text_column), normalize_join_keys(reference)
    width, reference_width = _find_padded_width(keys), _find_padded_width(reference_keys)
    if width is None or reference_width is None or width == reference_width:
        return text_column
    stripped_keys = keys.str.replace(r"^0+([0-9])", r"\1", regex=True)
    padded_keys = stripped_keys.str.pad(reference_width, fillchar="0").where(keys.str.fullmatch("[0-9]+"), keys)
    match_count, padded_match_count = (count_shared_keys(values, reference_keys) for values in (keys, padded_keys))
    return replace(text_column, unique_values=padded_keys) if padded_match_count > match_count else text_column


def _find_padded_width(keys: pd.Series) -> int | None:
    """Return the width to which the integers in `keys` are zero-padded, 0 if none is, or None if it varies."""
    integers = keys[keys.str.fullmatch("[0-9]+")]
    lengths = integers.str.len()
    padded_lengths = lengths[integers.str.startswith("0") & (lengths > 1)]
    if padded_lengths.empty:
        return 0
    return int(lengths.min()) if padded_lengths.max() == lengths.min() else None


def factorize_keys(left: Sequence[TextColumn], right: Sequence[TextColumn]) -> tuple[np.ndarray, np.ndarray]:
    """Return integer codes for the composite keys of `left` and `right`, shared by both; -1 if a part is missing."""
    left_count = len(left[0].codes)
    keys = np.zeros(left_count + len(right[0].codes), np.int64)
    for i, (left_column, right_column) in enumerate(zip(left, right, strict=True)):
        aligned_column = right_column if right_column is left_column else align_zero_padding(right_column, left_column)
        codes, uniques = pd.factorize(
            pd.concat([normalize_join_keys(left_column), normalize_join_keys(aligned_column)])
        )
        split_index = len(left_column.unique_values)
        column_codes = np.concatenate(
            [left_column.expand_to_rows(codes[:split_index], -1), right_column.expand_to_rows(codes[split_index:], -1)]
        )
        is_missing = (keys < 0) | (column_codes < 0)
        keys = pd.factorize(keys * len(uniques) + column_codes)[0] if i else column_codes.astype(np.int64)
        keys[is_missing] = -1
    return keys[:left_count], keys[left_count:]


def find_first_matches(query_keys: np.ndarray, table_keys: np.ndarray) -> np.ndarray:
    """Return the first index in `table_keys` of each of `query_keys`, or -1."""
    rows = np.full(max(query_keys.max(initial=0), table_keys.max(initial=0)) + 2, -1)
    rows[table_keys[::-1]] = np.arange(len(table_keys))[::-1]
    rows[-1] = -1
    return rows[query_keys]


def find_all_matches(cohort_codes: np.ndarray, record_codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the cohort rows and record rows of all pairs that share a key."""
    if np.bincount(cohort_codes + 1)[1:].max(initial=0) <= 1:
        cohort_rows = find_first_matches(record_codes, cohort_codes)
        matched = np.flatnonzero(cohort_rows >= 0)
        return cohort_rows[matched], matched
    left, right = (pd.DataFrame({"key": keys}).query("key >= 0").reset_index() for keys in (cohort_codes, record_codes))
    pairs = left.merge(right, on="key")
    return pairs["index_x"].to_numpy(), pairs["index_y"].to_numpy()


def find_unique_matches(
    query_columns: Sequence[TextColumn], table: Table, keys: Sequence[str], earliest_by: np.ndarray | None = None
) -> np.ndarray:
    """Return the row of `table` for each key in `query_columns`, or -1. `earliest_by` selects among duplicates.

    Without it, raises `InputError` if rows with the same key differ.
    """
    query_codes, table_codes = factorize_keys(query_columns, [table[key] for key in keys])
    if earliest_by is not None:
        order = np.argsort(earliest_by, kind="stable")
        rows = find_first_matches(query_codes, table_codes[order])
        return np.where(rows < 0, -1, order[rows])
    is_conflict = (table_codes >= 0) & pd.Series(table_codes).duplicated().to_numpy()
    if is_conflict.any() and (is_conflict := is_conflict & ~table.frame.duplicated().to_numpy()).any():
        raise InputError(
            t"{table.name} has differing rows for one {format_names(keys)}: "
            t"{table[keys[0]].format_first_cell(is_conflict)}. Keep one row for each, or give it as "
            t"records{Hint('--records')}."
        )
    return find_first_matches(query_codes, table_codes)


def report_unmatched(
    table: Table, id_column: TextColumn, is_matched: np.ndarray, unused_count: int, unit: RowUnit
) -> list[Finding]:
    """Return findings about unmatched students and rows. Raises `InputError` if no student is matched."""
    if not is_matched.any():
        raise InputError(
            f"No row of {table.name} matches a student in '{id_column.name}'. "
            "Check that the ids are written the same way: where leading zeros vary within a file, 007 is not 7."
        )
    findings = []
    if not is_matched.all():
        rows = format_names(id_column.row_numbers[~is_matched], 5).replace("'", "")
        findings.append(
            Finding(
                "unmatched-students",
                Severity.WARNING,
                t"{Count((~is_matched).sum())} of {Count(len(is_matched))} {unit}s have nothing in "
                t"{table.name}{Private(t' (rows {rows})')}.",
            )
        )
    if unused_count:
        findings.append(
            Finding(
                "unmatched-rows",
                Severity.WARNING,
                t"{Count(unused_count)} of {Count(len(table))} rows of {table.name} match no student, and were not "
                t"used.",
            )
        )
    return findings
