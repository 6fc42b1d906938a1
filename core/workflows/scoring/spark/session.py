"""Starts a Spark session, ships this package to the executors, and converts Spark failures to `InputError`."""

import os
import shutil
import sys
import tempfile
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from .... import ASSETS, ROOT
from ....errors import InputError
from .data_sources import redact_credentials

if TYPE_CHECKING:
    from pyspark import SparkConf
    from pyspark.sql import SparkSession

_LOOPBACK = "127.0.0.1"
_DEFAULT_CONFIG = {
    "spark.ui.enabled": "false",
    "spark.log.level": "ERROR",
    # Keeps the partition value in course=007 a string.
    "spark.sql.sources.partitionColumnTypeInference.enabled": "false",
    # Enables Windows code pages.
    "spark.sql.legacy.javaCharsets": "true",
}


def find_missing_dependency() -> str | None:
    """Return the installation instructions for a missing PySpark or Java, or None."""
    if find_spec("pyspark") is None:
        return "Scoring on Spark needs PySpark. In StayCourse's clone, run: pip install '.[spark]'"
    java_home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=str(Path(java_home, "bin")) if java_home else None):
        return (
            "Scoring on Spark needs Java 17 or later. Install it (apt install openjdk-17-jre-headless), "
            "or set JAVA_HOME to its folder."
        )
    return None


@contextmanager
def open_spark_session(master: str | None = None) -> Iterator[SparkSession]:
    """Yield the active session, or a new one that is stopped on exit. Raises `InputError` if Spark fails."""
    if message := find_missing_dependency():
        raise InputError(message)
    # Spark receives only bytes and Arrow data, so its pandas version check is irrelevant.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    from py4j.protocol import Py4JError
    from pyspark.errors import PySparkException
    from pyspark.sql import SparkSession

    from .failures import describe_failure

    try:
        if active_session := SparkSession.getActiveSession():
            yield active_session
            return
        with (
            tempfile.TemporaryDirectory() as directory,
            SparkSession.builder.config(conf=_build_config(master)).getOrCreate() as spark,
        ):
            spark.sparkContext.addPyFile(_zip_package(Path(directory)))
            yield spark
    except (Py4JError, PySparkException) as error:
        raise InputError(redact_credentials(describe_failure(error))) from error


def _build_config(master: str | None) -> SparkConf:
    """Settings from spark-submit and spark-defaults.conf take precedence over `_DEFAULT_CONFIG`."""
    from pyspark import SparkConf, SparkContext

    if master and master.startswith("local"):
        # A local cluster's master and workers read their address only from this variable.
        os.environ.setdefault("SPARK_LOCAL_IP", _LOOPBACK)
    # This starts the JVM, without which SparkConf does not load spark-defaults.conf.
    configured_master = SparkContext.getSystemProperty("spark.master")
    config = SparkConf()
    if master:
        config.setMaster(master)
    if (master or configured_master or "local").startswith("local"):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        config.setIfMissing("spark.driver.bindAddress", _LOOPBACK).setIfMissing("spark.driver.host", _LOOPBACK)
    if config.get("spark.app.name") in (None, "pyspark-shell"):
        # Spark treats plain Python as its interactive shell, and would write progress bars to a job's log.
        config.setAppName("StayCourse").set("spark.ui.showConsoleProgress", "false")
    for name, value in _DEFAULT_CONFIG.items():
        config.setIfMissing(name, value)
    return config


def _zip_package(directory: Path) -> str:
    """Zip the package under its import name, `core` or `staycourse.core`, so that executors run the same version."""
    is_subpackage = __name__.startswith("staycourse.")
    with zipfile.ZipFile(archive_path := directory / "staycourse-code.zip", "w", strict_timestamps=False) as archive:
        if is_subpackage:
            archive.writestr("staycourse/__init__.py", "")
        for path in (*(ROOT / "core").rglob("*.py"), *ASSETS.glob("*.toml")):
            archive.write(path, "staycourse" * is_subpackage / path.relative_to(ROOT))
    return str(archive_path)
