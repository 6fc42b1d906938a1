"""Reads a directory of part files, as Spark and data warehouses write it, or of one export for each term."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from ...errors import EmptyTableError, InputError, format_names
from ...findings import Finding, Hint
from .. import limits
from ..table import LocaleFormat, Table, build_categorical, concatenate_tables
from .dispatch import InputFile, ReadOptions, read_table

_NULL_PARTITION_VALUE = "__HIVE_DEFAULT_PARTITION__"
# Spark's markers, hidden files, Excel's lock files and Windows Explorer's own files.
_SKIPPED_FILE_PREFIXES = ("_", ".", "~$", "Thumbs.db", "desktop.ini")


@dataclass(frozen=True)
class TableMetadata:
    """A table without its cells. `headers` is keyed by `normalize_header`."""

    name: str
    row_count: int
    headers: dict[str, str]
    locale_format: LocaleFormat
    notes: tuple[Finding, ...]

    @classmethod
    def from_table(cls, table: Table) -> Self:
        headers = {key: text_column.name for key, text_column in table.columns.items()}
        return cls(table.name, len(table), headers, table.locale_format, table.notes)

    @classmethod
    def from_parts(cls, name: str, parts: Sequence[Self]) -> Self:
        """Return the merged metadata of `parts`. Raises `InputError` if there are none or their columns differ."""
        if not parts:
            raise EmptyTableError(f"{name} holds no rows. Export it again, with a header row and data rows.")
        first = parts[0]
        for part in parts:
            if keys := sorted(first.headers.keys() ^ part.headers.keys()):
                mismatched_headers = map((first.headers | part.headers).get, keys)
                raise InputError(
                    f"{first.name} and {part.name} differ in the columns {format_names(mismatched_headers)}. "
                    "Keep only the parts of one table in the directory."
                )
        settings = ({getattr(part.locale_format, key.name) for part in parts} - {None} for key in fields(LocaleFormat))
        # If the parts disagree, the format is inferred separately for each column.
        locale_format = LocaleFormat(*(values.pop() if len(values) == 1 else None for values in settings))
        notes = tuple(dict.fromkeys(note for part in parts for note in part.notes))
        return cls(name, sum(part.row_count for part in parts), first.headers, locale_format, notes)

    def build_table(self, tables: Sequence[Table]) -> Table:
        """Return `tables` concatenated in order, with this name, locale format and notes."""
        return replace(
            concatenate_tables(list(tables)), name=self.name, locale_format=self.locale_format, notes=self.notes
        )


def list_part_files(directory: Path) -> list[Path]:
    """Return the files at any depth, sorted. As in Spark, names that start with _ or . are skipped."""

    def raise_input_error(error: OSError) -> None:
        raise InputError(f"{error.filename} cannot be opened: {error.strerror}. Check the path.")

    paths = []
    for parent, subdirectories, file_names in os.walk(directory, onerror=raise_input_error, followlinks=True):
        subdirectories[:] = [name for name in subdirectories if not name.startswith(("_", "."))]
        paths += [Path(parent, name) for name in file_names if not name.startswith(_SKIPPED_FILE_PREFIXES)]
    return sorted(paths)


def read_part(directory: Path, path: Path, options: ReadOptions, max_rows: int) -> Table | None:
    """Return the table in `path`, or None if it has no rows.

    A partition directory such as `intake=2026` adds a column.
    """
    relative_path = path.relative_to(directory)
    try:
        table = read_table(
            replace(InputFile.from_path(path), name=str(directory.name / relative_path)), options, max_rows
        )
    except EmptyTableError:
        return None
    partition_columns = {}
    for header, separator, value in (name.partition("=") for name in relative_path.parent.parts):
        if separator and _unescape_partition_name(header) not in table:
            code = -1 if value in ("", _NULL_PARTITION_VALUE) else 0
            partition_columns[_unescape_partition_name(header)] = build_categorical(
                np.full(len(table), code), [_unescape_partition_name(value)][: code + 1]
            )
    return replace(table, frame=table.frame.assign(**partition_columns))


def _unescape_partition_name(name: str) -> str:
    """Spark percent-encodes the characters that are invalid in a file name."""
    return re.sub("%([0-9A-F]{2})", lambda match: chr(int(match[1], 16)), name).strip()


def renumber_rows(table: Table, offset: int) -> Table:
    """Return `table` with its rows numbered from `offset` + 1, so that row numbers span the whole directory."""
    return replace(table, frame=table.frame.set_axis(pd.RangeIndex(offset + 1, offset + len(table) + 1)))


def read_directory(directory: Path, options: ReadOptions) -> Table:
    """Return all part files as one table. Raises `InputError` if one is unreadable or they exceed the row limit."""
    tables: list[Table] = []
    for path in list_part_files(directory):
        tables += filter(None, [read_part(directory, path, options, limits.MAX_COHORT_ROWS)])
        if sum(map(len, tables)) > limits.MAX_COHORT_ROWS:
            raise InputError(
                t"{directory.name} has over {limits.MAX_COHORT_ROWS:,} rows, which is the local engine's limit. "
                t"Use fewer intakes, or score it with Spark{Hint('--engine spark')}."
            )
    metadata = TableMetadata.from_parts(directory.name, [*map(TableMetadata.from_table, tables)])
    return renumber_rows(metadata.build_table(tables), 0)


def read_join_directory(directory: Path, options: ReadOptions) -> list[Table]:
    """Return a table for each file, since only their keys show whether they are one join or several.

    Raises `InputError` if one is unreadable or none has rows.
    """
    return _read_distinct_parts(directory, options, limits.MAX_COHORT_ROWS)


def read_records_directory(directory: Path, options: ReadOptions) -> Table:
    """Return all files as one table. Raises `InputError` if one is unreadable or has other columns than the rest."""
    tables = _read_distinct_parts(directory, options, limits.MAX_RECORD_ROWS)
    metadata = TableMetadata.from_parts(directory.name, [*map(TableMetadata.from_table, tables)])
    return renumber_rows(metadata.build_table(tables), 0)


def _read_distinct_parts(directory: Path, options: ReadOptions, max_rows: int) -> list[Table]:
    tables: list[Table] = []
    for path in list_part_files(directory):
        table = read_part(directory, path, replace(options, sheet=None), max_rows)
        # A copy of a file would double every count.
        if table is not None and not any(table.frame.equals(other.frame) for other in tables):
            tables.append(table)
            limits.check_shape(directory.name, sum(map(len, tables)), 0, max_rows)
    if not tables:
        raise EmptyTableError(f"{directory.name} holds no rows. Export it again, with a header row and data rows.")
    return tables
