"""Converts a cohort's tables to and from their stored form."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from sqlalchemy import Row

from ..findings import Finding
from ..ingestion.readers.header_detection import encode_text_column
from ..ingestion.table import LocaleFormat, SourceTables, Table

_LINE_NUMBER_COLUMN = ""

# A file's description, its cells, and the line number of each row.
type StoredFile = tuple[dict[str, Any], pa.Table, np.ndarray]


def describe_files(sources: SourceTables) -> list[dict[str, Any]]:
    """Return the `about` of each of `sources.tables`."""
    uses = ["cohort"] + ["join"] * len(sources.joins) + ["records"] * len(sources.records)
    return [
        {
            "use": use,
            "name": table.name,
            "notes": [note.to_json() for note in table.notes],
            "notation": asdict(table.locale_format),
        }
        for use, table in zip(uses, sources.tables, strict=True)
    ]


def convert_to_arrow(table: Table) -> pa.Table:
    """Return the cells of `table` as dictionary columns, with a null for an empty cell."""
    columns = []
    for _, series in table.frame.items():
        codes, values = series.cat.codes.to_numpy(np.int32), pa.array(series.cat.categories.tolist(), pa.string())
        columns.append(pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), values))
    return pa.table(columns, list(table.frame.columns))


def restore_sources(files: Iterable[StoredFile]) -> SourceTables:
    tables: dict[str, list[Table]] = {"cohort": [], "join": [], "records": []}
    for about, cells, line_numbers in files:
        frame = pd.DataFrame({name: encode_text_column(cells[name]) for name in cells.column_names}, line_numbers)
        notes = tuple(map(Finding.from_json, about["notes"]))
        tables[about["use"]].append(Table(about["name"], frame, LocaleFormat(**about["notation"]), notes))
    return SourceTables(tables["cohort"][0], tuple(tables["join"]), tuple(tables["records"]))


def deserialize_sources(rows: Iterable[Row]) -> SourceTables:
    """Return the tables in `rows`: the Parquet parts that 0.1.0 and 0.2.0 stored, ordered by `file` and `part`."""
    return restore_sources(_iterate_parquet_files(rows))


def _iterate_parquet_files(rows: Iterable[Row]) -> Iterator[StoredFile]:
    for _, group in groupby(rows, lambda row: row.file):
        parts = list(group)
        table = pa.concat_tables(pq.read_table(io.BytesIO(part.cells)) for part in parts)
        yield parts[0].about, table.drop_columns(_LINE_NUMBER_COLUMN), table[_LINE_NUMBER_COLUMN].to_numpy()
