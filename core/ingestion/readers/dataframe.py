"""Converts a data frame to an `InputFile`, so that it is read by the same rules as a file."""

import io
from datetime import date, datetime, time

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ...errors import EmptyTableError, InputError
from .dispatch import InputFile


def convert_frame_to_file(name: str, frame: pd.DataFrame) -> InputFile:
    """Return `frame` as a Parquet file of text. A named index is included, since it is usually the student id.

    Raises `InputError` if `frame` has no columns, or has duplicate headers or nested values.
    """
    if frame.columns.empty:
        raise EmptyTableError(f"{name} is empty. Pass a data frame with at least one row and one column.")
    levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
    columns = [*((level, frame.index.get_level_values(level)) for level in levels), *frame.items()]
    headers = [" ".join(map(str, label)) if isinstance(label, tuple) else str(label) for label, _ in columns]
    if duplicates := [header for header in headers if headers.count(header) > 1]:
        raise InputError(f"{name} has several columns called '{duplicates[0]}'. Rename or drop one.")
    arrays = []
    for header, (_, values) in zip(headers, columns, strict=True):
        try:
            codes, unique_values = pd.factorize(values)
        except (TypeError, NotImplementedError) as error:
            raise InputError(f"{name} has nested values in '{header}'. Flatten or drop that column.") from error
        texts = pa.array(
            [*map(_format_value, unique_values.to_numpy(object if values.dtype.kind != "f" else None))], pa.string()
        )
        arrays.append(texts.take(pa.array(codes, mask=codes < 0)))
    pq.write_table(pa.table(arrays, headers), buffer := io.BytesIO())
    return InputFile(name, buffer.getvalue())


def _format_value(value: object) -> str:
    """One missing value makes pandas cast integers to floats, but 7.0 must still match the id 7."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return f"{value:.0f}"
    if isinstance(value, datetime) and value.time() == time():
        return date.isoformat(value)
    return str(value)
