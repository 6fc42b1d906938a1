"""Serializes the items of every student's record at once, in chunks that a later list can share."""

import json
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .student_record import TermSummary

# New items change only a student's last chunk. A smaller size stores less again, in more rows.
_CHUNK_SIZE = 16
_DECIMALS = 2
# Bounds the intermediate text, which is several times the size of the result.
_CHUNKS_PER_BATCH = 5000


@dataclass(frozen=True, eq=False)
class RecordChunks:
    """`contents` has JSON arrays of items, in order within each cohort row, and `rows` the row of each."""

    rows: list[int]
    contents: list[str]


@dataclass(frozen=True, eq=False)
class ListRecords:
    """`sections` has the terms, course results and work. `current_courses` has sorted names by cohort row."""

    sections: tuple[RecordChunks, RecordChunks, RecordChunks]
    current_courses: dict[int, list[str]]
    term_summary: TermSummary | None


def build_chunks(frame: pd.DataFrame | None, field_names: tuple[str, ...]) -> RecordChunks:
    """Return the fields `field_names` of `frame`, grouped by its `row`. Missing text is "", a missing number null."""
    if frame is None or frame.empty:
        return RecordChunks([], [])
    order = np.argsort(frame["row"].to_numpy(), kind="stable")
    rows = frame["row"].to_numpy()[order]
    offsets = _compute_chunk_offsets(rows)
    fields = [_encode_values(frame[name]) for name in field_names]
    contents: list[str] = []
    for start in range(0, len(offsets) - 1, _CHUNKS_PER_BATCH):
        batch_offsets = offsets[start : start + _CHUNKS_PER_BATCH + 1]
        indices = order[batch_offsets[0] : batch_offsets[-1]]
        columns = [texts.take(codes[indices]) for codes, texts in fields]
        items = pc.binary_join_element_wise(*columns, pa.scalar(",", pa.large_string()))
        item_lists = pa.LargeListArray.from_arrays(batch_offsets - batch_offsets[0], items)
        chunks = pc.binary_join(item_lists, pa.scalar("],[", pa.large_string()))
        contents += [f"[[{chunk}]]" for chunk in chunks.to_pylist()]
    return RecordChunks(rows[offsets[:-1]].tolist(), contents)


def _compute_chunk_offsets(sorted_rows: np.ndarray) -> np.ndarray:
    """Return the index of each chunk's first item, followed by the item count."""
    boundaries = [0, *(np.flatnonzero(sorted_rows[1:] != sorted_rows[:-1]) + 1).tolist(), len(sorted_rows)]
    offsets = [offset for start, end in pairwise(boundaries) for offset in range(start, end, _CHUNK_SIZE)]
    return np.array([*offsets, len(sorted_rows)], np.int64)


def _encode_values(values: pd.Series) -> tuple[np.ndarray, pa.Array]:
    """Return each value's code, and the JSON text of each code."""
    if pd.api.types.is_numeric_dtype(values):
        codes, numbers = pd.factorize(values.where(np.isfinite(values)).round(_DECIMALS))
        texts = [*(repr(float(number)).removesuffix(".0") for number in numbers), "null"]
    else:
        codes, unique_texts = pd.factorize(values)
        texts = [json.dumps(text, ensure_ascii=False) for text in (*unique_texts, "")]
    codes[codes < 0] = len(texts) - 1
    return codes.astype(np.min_scalar_type(len(texts))), pa.array(texts, pa.large_string())
