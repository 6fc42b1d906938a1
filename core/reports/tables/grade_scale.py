"""A cohort's grade scale, as rows for the analyst to review."""

from typing import Any

import pandas as pd

from ...dataset.cohort import Cohort
from ...dataset.values.grade_sources import list_grade_usage
from ...ingestion.parsers.grades import GradeResult

RESULT_LABELS: dict[GradeResult, str] = {
    "pass": "Pass",
    "fail": "Fail",
    "withdrawal": "Withdrawal",
    "none": "No result",
    "unknown": "Unknown",
}
# A column of free text could have a code on every row.
_MAX_CODES = 100


def list_grade_rows(cohort: Cohort) -> list[dict[str, Any]]:
    """Return a row for each grade code in the files. An unrecognised code has the result None."""
    return [
        {
            "code": usage.code,
            "result": usage.grade and usage.grade.result,
            "points": usage.grade and usage.grade.points,
            "cells": usage.cell_count,
        }
        for usage in list_grade_usage(cohort)[:_MAX_CODES]
    ]


def build_grade_table(cohort: Cohort) -> pd.DataFrame:
    """Return `list_grade_rows` in alphabetical order, so that a correction does not move its row."""
    rows = sorted(list_grade_rows(cohort), key=lambda row: row["code"])
    return pd.DataFrame(rows, columns=["code", "result", "points", "cells"]).astype({"result": "str", "points": float})
