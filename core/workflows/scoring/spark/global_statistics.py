"""Statistics of the full input, computed independently of how the rows are partitioned."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ....dataset.as_of import AsOf, CheckpointProgress, assess_checkpoint_progress
from ....dataset.cohort import build_cohort
from ....dataset.layout.schema import Layout
from ....dataset.linkage.joins import normalize_join_keys
from ....ingestion.parsers.normalization import normalize_header
from ....ingestion.table import SourceTables, Table
from .batches import Batches, select_rows

# A column with more distinct values is represented by a hash sample of this size.
MAX_DISTINCT_VALUES = 20_000


def sample_rows(row_count: int, limit: int) -> np.ndarray:
    """Return a sorted, seeded random sample of row indices. A systematic sample of a sorted export could be biased."""
    return np.sort(np.random.default_rng(0).choice(row_count, min(row_count, limit), replace=False))


def collect_rows(batches: Batches, rows: np.ndarray | None = None, names: Sequence[str] | None = None) -> Table:
    """Return `rows` of the columns `names` on the driver. None selects all rows or columns."""
    batch_size = batches.batch_size
    broadcast_rows = batches.tables.context.broadcast(rows)

    def select_from_batch(batch_index: int, table: Table) -> Table:
        if broadcast_rows.value is None:
            return select_rows(table, np.arange(len(table)), names)
        return select_rows(
            table, broadcast_rows.value[broadcast_rows.value // batch_size == batch_index] % batch_size, names
        )

    return batches.metadata.build_table(batches.tables.map(lambda pair: select_from_batch(*pair)).collect())


def count_values(batches: Batches, names: Sequence[str]) -> dict[str, pd.Series]:
    """Return each column's value counts, which determine its decimal mark, date order and category spellings."""

    def count_batch(table: Table) -> list[pd.Series]:
        return [_sample_by_hash(pd.Series(table[name].value_counts, table[name].unique_values)) for name in names]

    def merge_counts(left: list[pd.Series], right: list[pd.Series]) -> list[pd.Series]:
        return [_sample_by_hash(pd.concat(pair).groupby(level=0).sum()) for pair in zip(left, right, strict=True)]

    return dict(zip(names, batches.tables.values().map(count_batch).treeReduce(merge_counts), strict=True))


def _sample_by_hash(counts: pd.Series) -> pd.Series:
    """Keep the values with the lowest hashes. Such a value is kept in every batch, so its count is exact."""
    if len(counts) <= MAX_DISTINCT_VALUES:
        return counts
    return counts.iloc[np.argsort(pd.util.hash_array(counts.index.to_numpy(object)))[:MAX_DISTINCT_VALUES]]


def find_early_leavers(batches: Batches, layout: Layout) -> np.ndarray:
    """Return a mask of the students who left before the checkpoint.

    The calendar is inferred from all rows' dates, so those columns are collected on the driver.
    """
    left_on_names, intake_names = (
        [column.name for column in layout.get_columns_by_role(role)] for role in ("left_on", "intake")
    )
    names = [
        name
        for name in {*left_on_names, *intake_names, *layout.start}
        if normalize_header(name) in batches.metadata.headers
    ]
    if not set(left_on_names) & set(names):
        return np.zeros(batches.metadata.row_count, bool)
    return ~build_cohort(SourceTables(collect_rows(batches, names=names)), layout).snapshots.is_enrolled


def assess_progress(batches: Batches, layout: Layout, is_enrolled: np.ndarray, as_of: AsOf) -> CheckpointProgress:
    """Return the students who have not reached the checkpoint. Ids are collected only to count such students."""

    def assess_columns(names: Sequence[str]) -> CheckpointProgress:
        present = [name for name in dict.fromkeys(names) if normalize_header(name) in batches.metadata.headers]
        table = collect_rows(batches, names=present or list(batches.metadata.headers)[:1])
        return assess_checkpoint_progress(build_cohort(SourceTables(table), layout), is_enrolled, as_of)

    if layout.checkpoint is None:
        return CheckpointProgress(np.zeros(len(is_enrolled), bool), [])
    time_names = [*layout.start, *(column.name for column in layout.get_columns_by_role("intake"))]
    progress = assess_columns(time_names)
    return assess_columns([*time_names, *layout.ids[:1]]) if progress.is_held_back.any() else progress


def find_duplicate_ids(batches: Batches, ids: Sequence[str], *, omits_first: bool = False) -> np.ndarray:
    """Return a mask of the rows with duplicate ids. Ids are shuffled by hash; only row indices reach the driver.

    With `omits_first`, one row of each id is not in the mask.
    """
    is_duplicate = np.zeros(batches.metadata.row_count, bool)
    batch_size, bucket_count = (
        batches.batch_size,
        min(batches.batch_count, batches.tables.context.defaultParallelism * 8),
    )

    def split_by_bucket(pair: tuple[int, Table]) -> Iterator[tuple[int, pd.DataFrame]]:
        batch_index, table = pair
        columns = {
            name: replace(table[name], unique_values=normalize_join_keys(table[name])).to_strings() for name in ids
        }
        keys = pd.DataFrame(columns, batch_index * batch_size + np.arange(len(table)), dtype="str")
        keys = keys[(keys != "").all(axis=1)]
        for bucket, bucket_keys in keys.groupby(pd.util.hash_pandas_object(keys, index=False) % bucket_count):
            yield int(bucket), bucket_keys

    def find_duplicate_rows(frames: Iterable[pd.DataFrame]) -> np.ndarray:
        keys = pd.concat(list(frames))
        return keys.index[keys.duplicated(keep="first" if omits_first else False)].to_numpy()

    if ids:
        for rows in (
            batches.tables.flatMap(split_by_bucket).groupByKey(bucket_count).values().map(find_duplicate_rows).collect()
        ):
            is_duplicate[rows] = True
    return is_duplicate
