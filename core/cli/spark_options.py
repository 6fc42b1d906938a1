"""The options of `score --engine spark`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ..errors import InputError
from ..workflows.scoring.spark.data_sources import DataSource
from .layout_options import StringList


def _declare_spark_option(help: str, metavar: str | None, *names: str) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel="Spark", show_default=False)


Master = Annotated[str | None, _declare_spark_option("By default Spark's own setting, or else this machine.", "URL")]
InputFormat = Annotated[str | None, _declare_spark_option("Read through this Spark data source.", "FORMAT")]
OutputFormat = Annotated[str | None, _declare_spark_option("Write through this Spark data source.", "FORMAT")]
SourceOptions = Annotated[StringList, _declare_spark_option("An option of that data source. Repeatable.", "KEY=VALUE")]
Append = Annotated[bool, _declare_spark_option("Add to what the output data source holds.", None, "--append")]


def parse_location(
    direction: str, path: str | None, format: str | None, options: StringList, append: bool = False
) -> Path | DataSource:
    """Return the path or data source that the options describe. `direction` is "input" or "output".

    Raises `InputError` if the options are malformed or need a `format`.
    """
    pairs = [option.partition("=") for option in options or ()]
    if not all(key and separator for key, separator, _ in pairs):
        raise InputError(f"Each --{direction}-option must have the form KEY=VALUE.")
    if format:
        return DataSource(format, path, {key: value for key, _, value in pairs}, append)
    if options or append or "://" in (path or ""):
        subject = f"--{direction}-option" if options else "--append" if append else "A URL"
        raise InputError(f"{subject} requires a Spark data source (--engine spark --{direction}-format parquet).")
    if not path:
        raise InputError(
            "Specify the file or folder to score." if direction == "input" else "Specify the output file (--out)."
        )
    return Path(path)
