"""The `score --engine spark` use case. Importable without PySpark, so that a missing installation is reported."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from ....dataset.as_of import AsOf
from ....model_file.model_card import Model
from ....outreach.playbook import Playbook
from ....reports.exports.writers import validate_export_format
from ...atomic_write import open_output_file, validate_output_path
from ...datasets.file_options import FileOptions
from .data_sources import DataSource
from .session import open_spark_session

if TYPE_CHECKING:
    from .batch_scoring import SparkScoringResult


def score_on_spark(
    file_options: FileOptions,
    source: Path | DataSource,
    target: Path | DataSource,
    model: Model,
    playbook: Playbook,
    master: str | None,
    as_of: AsOf,
    accept: Collection[str] = (),
) -> SparkScoringResult:
    """Score `source` into `target` and return the result. Raises `InputError` on invalid input or a Spark failure."""
    joins, records = file_options.read_additional_tables()
    with open_spark_session(master) as spark:
        from .batch_scoring import score_batches
        from .batches import read_batches
        from .writers import write_data_source, write_file

        batches = read_batches(spark, source, file_options.read_options)
        if isinstance(target, Path):
            validate_output_path(target, input_paths=batches.input_paths)
            validate_export_format(target.suffix, batches.metadata.row_count)
        result = score_batches(batches, model, playbook, as_of, joins, records, accept)
        if isinstance(target, DataSource):
            write_data_source(spark, result.tables, target)
        else:
            with open_output_file(target) as file:
                write_file(result.tables, file, target.suffix)
    return result
