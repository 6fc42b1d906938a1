"""Writes the executors' tables to one file or to a Spark data source."""

import codecs
import pickle
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark import RDD, StorageLevel
from pyspark.sql import SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from ....reports.exports.writers import escape_formulas, export_table
from .data_sources import DataSource

_BOM = codecs.BOM_UTF8


def write_file(tables: RDD[pd.DataFrame], file: IO[bytes], suffix: str) -> None:
    """Write the same file as the local engine. Only the xlsx format needs all rows in the driver's memory."""
    if suffix.lower() == ".csv":
        _write_csv(tables, file)
    elif suffix.lower() == ".parquet":
        arrow_tables = map(_to_arrow, tables.toLocalIterator(prefetchPartitions=True))
        with pq.ParquetWriter(file, (first := next(arrow_tables)).schema) as writer:
            for table in chain([first], arrow_tables):
                writer.write_table(table)
    else:
        file.write(export_table(pd.concat(tables.toLocalIterator(), ignore_index=True), suffix))


def _write_csv(tables: RDD[pd.DataFrame], file: IO[bytes]) -> None:
    def encode_table(table: pd.DataFrame) -> tuple[bool, bytes, bytes]:
        header, text = export_table(table[:0], ".csv").removeprefix(_BOM), export_table(table, ".csv")
        return text.startswith(_BOM), header, text.removeprefix(_BOM).removeprefix(header)

    texts = tables.map(encode_table).persist(StorageLevel.DISK_ONLY)
    bom_flags, headers = zip(*texts.map(lambda text: text[:2]).collect(), strict=True)
    file.write(_BOM * any(bom_flags) + headers[0])
    file.writelines(rows for *_, rows in texts.toLocalIterator(prefetchPartitions=True))


def _to_arrow(table: pd.DataFrame) -> pa.Table:
    return pa.Table.from_pandas(table, preserve_index=False)


def write_data_source(spark: SparkSession, tables: RDD[pd.DataFrame], target: DataSource) -> None:
    if target.is_csv:
        tables = tables.map(escape_formulas)
    inferred_schema = tables.map(lambda table: _to_arrow(table).schema).first()
    schema = pa.schema(
        (field.name, field.type if field.type == pa.float64() else pa.string()) for field in inferred_schema
    )

    def deserialize_tables(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for payload in batch["table"].to_pylist():
                yield from _to_arrow(pickle.loads(payload)).cast(schema).to_batches()

    serialized = spark.createDataFrame(tables.map(lambda table: (pickle.dumps(table),)), "table binary")
    writer = serialized.mapInArrow(deserialize_tables, from_arrow_schema(schema)).write
    writer.format(target.format).options(**target.write_options).save(
        target.path, mode="append" if target.append else "error"
    )
