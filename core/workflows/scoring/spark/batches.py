"""Reads the input into text batches of consecutive rows, independently of how the input is partitioned."""

import math
import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark import RDD, StorageLevel
from pyspark.sql import DataFrame, SparkSession

from ....errors import InputError
from ....findings import Hint, Message
from ....ingestion import limits
from ....ingestion.readers.directory import TableMetadata, list_part_files, read_part, renumber_rows
from ....ingestion.readers.dispatch import InputFile, ReadOptions, read_table
from ....ingestion.readers.header_detection import encode_text_column
from ....ingestion.table import LocaleFormat, Table
from ...sources.query_files import is_query_file, read_query_file
from .data_sources import DataSource

BATCH_ROWS = 50_000
_NON_SCALAR_TYPES = ("array", "map", "struct", "binary", "variant")


@dataclass(frozen=True)
class Batches:
    """Partition k of `tables` contains one pair: k, and the `batch_size` rows that start at `k * batch_size`.

    `input_paths` are the local input files, which no output may overwrite.
    """

    input_paths: list[Path]
    metadata: TableMetadata
    batch_size: int
    tables: RDD[tuple[int, Table]]

    @property
    def batch_count(self) -> int:
        return math.ceil(self.metadata.row_count / self.batch_size)


def read_batches(spark: SparkSession, source: Path | DataSource, options: ReadOptions) -> Batches:
    if isinstance(source, Path):
        raw_chunks, input_paths = _read_files(spark, source, options), [source]
    else:
        frame = spark.read.format(source.format).options(**source.get_read_options(options.encoding)).load(source.path)
        raw_chunks = _read_data_source(frame, source, options)
        input_paths = [Path.from_uri(uri) for uri in frame.inputFiles() if uri.startswith("file:")]
    chunks = raw_chunks.persist(StorageLevel.DISK_ONLY)
    chunk_metadata = chunks.mapPartitions(
        lambda items: [[item if isinstance(item, Message) else TableMetadata.from_table(item) for item in items]]
    )
    part_metadata, row_offsets = [], [0]
    for partition in chunk_metadata.collect():
        for item in partition:
            if isinstance(item, Message):
                raise InputError(item)
            part_metadata.append(item)
        row_offsets.append(
            row_offsets[-1] + sum(part.row_count for part in part_metadata[len(part_metadata) - len(partition) :])
        )
    metadata = TableMetadata.from_parts(source.name, part_metadata)
    batch_size = min(BATCH_ROWS, math.ceil(metadata.row_count / spark.sparkContext.defaultParallelism))
    is_single_file = isinstance(source, Path) and not source.is_dir()

    def split_into_batches(partition: int, tables: Iterable[Table]) -> Iterator[tuple[int, tuple[int, Table]]]:
        offset = row_offsets[partition]
        for table in tables:
            table = table if is_single_file else renumber_rows(table, offset)
            row_indices = np.arange(len(table))
            for rows in np.split(row_indices, range(batch_size - offset % batch_size, len(table), batch_size)):
                yield int(offset + rows[0]) // batch_size, (offset, select_rows(table, rows))
            offset += len(table)

    tables = (
        chunks.mapPartitionsWithIndex(split_into_batches)
        .groupByKey(math.ceil(metadata.row_count / batch_size), lambda batch: batch)
        .mapValues(lambda pairs: metadata.build_table([table for _, table in sorted(pairs, key=lambda pair: pair[0])]))
    )
    return Batches(input_paths, metadata, batch_size, tables.persist(StorageLevel.DISK_ONLY))


def select_rows(table: Table, rows: np.ndarray, names: Iterable[str] | None = None) -> Table:
    """Return `rows` of the columns `names` (default: all), without unused categories."""
    columns = {}
    for text_column in table.columns.values() if names is None else map(table.__getitem__, names):
        codes, used_codes = pd.factorize(np.where(text_column.codes[rows] < 0, np.nan, text_column.codes[rows]))
        columns[text_column.name] = pd.Categorical.from_codes(
            codes, pd.Index(text_column.unique_values.iloc[used_codes.astype(int)])
        )
    return replace(table, frame=pd.DataFrame(columns, index=table.frame.index[rows]))


def _read_files(spark: SparkSession, source: Path, options: ReadOptions) -> RDD:
    """Use the local reader for each file: Spark's CSV reader does not handle title rows, totals or code pages."""
    if is_query_file(source):
        # The driver runs the query, so that executors need no credentials and a retried task does not repeat it.
        return spark.sparkContext.parallelize([read_query_file(source, options, limits.MAX_RECORD_ROWS)], 1)
    source = source.absolute()
    directory = source if source.is_dir() else None
    paths = list_part_files(directory) if directory else [source]
    return spark.sparkContext.parallelize(paths, max(1, len(paths))).flatMap(partial(_read_file, directory, options))


def _read_file(directory: Path | None, options: ReadOptions, path: Path) -> Iterator[Table | Message]:
    try:
        if directory:
            table = read_part(directory, path, options, limits.MAX_RECORD_ROWS)
        else:
            table = read_table(InputFile.from_path(path), options, limits.MAX_RECORD_ROWS)
    except InputError as error:
        # Spark would retry a raised error, and the fastest task would determine which error is reported.
        yield error.message
        return
    if table:
        for offset in range(0, len(table), BATCH_ROWS):
            yield select_rows(table, np.arange(offset, min(offset + BATCH_ROWS, len(table))))


def _read_data_source(frame: DataFrame, source: DataSource, options: ReadOptions) -> RDD:
    frame = frame.drop(*(name for name, dtype in frame.dtypes if dtype.startswith(_NON_SCALAR_TYPES)))
    limits.check_shape(source.name, 0, len(frame.columns), limits.MAX_RECORD_ROWS)
    headers = [" ".join(name.split()) for name in frame.columns]
    locale_format = LocaleFormat(options.locale_format.decimal, options.locale_format.day_first, fallback_decimal=".")

    def serialize_tables(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in filter(len, batches):
            columns = {
                name: encode_text_column(pa.chunked_array([array])) for name, array in zip(headers, batch, strict=True)
            }
            # Spark replaces undecodable bytes with U+FFFD.
            if source.is_csv and any(column.categories.str.contains("\ufffd").any() for column in columns.values()):
                raise InputError(
                    t"{source.name} is not in the expected encoding. Specify it{Hint('--encoding cp1252')}."
                )
            yield pa.record_batch({"table": [pickle.dumps(Table(source.name, pd.DataFrame(columns), locale_format))]})

    # Name the columns by index, because Spark parses a dot in a name as a struct field access.
    indexed_frame = frame.toDF(*map(str, range(len(headers))))
    return indexed_frame.mapInArrow(serialize_tables, "table binary").rdd.map(lambda row: pickle.loads(row.table))
