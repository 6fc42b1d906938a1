"""StayCourse's logic, independent of the dashboard. docs/architecture.md describes the packages."""

from importlib.resources import files
from pathlib import Path
from typing import cast

ROOT = Path(__file__).resolve().parent.parent
ASSETS = ROOT / "assets"


def read_asset(name: str) -> str:
    """Return the text of a file in assets/, also where the package is imported from a zip, as on Spark's executors."""
    # `files` returns a pathlib.Path or a zipfile.Path, and each has `parent`.
    return (cast(Path, files(__name__)).parent / "assets" / name).read_text(encoding="utf-8")
