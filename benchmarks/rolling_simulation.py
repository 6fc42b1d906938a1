"""Simulates students with weekly records, for measuring the cost of a rolling model."""

from pathlib import Path

import numpy as np
import pandas as pd

from .rolling_cases import Export, write_export

_WEEK_COUNT, _COURSE_COUNT = 20, 5
RECORDS_PER_STUDENT = _WEEK_COUNT * _COURSE_COUNT
TRAINING_OPTIONS = ("--checkpoint", "every-week", "--outcome", "outcome", "--at-risk", "Fail", "--intake", "cohort")
_PAST_INTAKES, _CURRENT_INTAKE = ("Fall 2021", "Fall 2022", "Fall 2023", "Fall 2024"), "Fall 2025"


def simulate_export(directory: Path, student_count: int, *, is_past: bool) -> Export:
    """Write an export with a record for each student, course and week. Only a past one has outcomes."""
    rng = np.random.default_rng(int(is_past))
    ability, engagement = rng.normal(size=(2, student_count))
    ids = np.char.add("P" if is_past else "C", np.arange(1_000_000, 1_000_000 + student_count).astype(str))
    students = pd.DataFrame(
        {
            "student_id": ids,
            "cohort": rng.choice(_PAST_INTAKES, student_count) if is_past else _CURRENT_INTAKE,
            "entry_score": (70 + 6 * ability + rng.normal(0, 8, student_count)).round().astype(int),
        }
    )
    if is_past:
        students["outcome"] = np.where(ability + engagement + rng.normal(0, 2, student_count) < -1.5, "Fail", "Pass")
    rows, weeks, courses = np.indices((student_count, _WEEK_COUNT, _COURSE_COUNT)).reshape(3, -1)
    records = pd.DataFrame(
        {
            "student_id": pd.Categorical.from_codes(rows, ids),
            "week": weeks + 1,
            "course": pd.Categorical.from_codes(courses, [f"C{101 + index}" for index in range(_COURSE_COUNT)]),
            "clicks": rng.poisson(np.exp(2.5 + 0.4 * engagement[rows])),
            "score": rng.normal(65 + 8 * ability[rows], 15).clip(0, 100).round().astype(int),
        }
    )
    return write_export(directory, {"students": students, "activity": records})
