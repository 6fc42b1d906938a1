"""A course with weighted assessments, and its submissions."""

import numpy as np
import pandas as pd

SCHEDULE = pd.DataFrame(
    {
        "assessment_id": ["A0", "A1", "A2", "A3"],
        "assessment_type": ["Quiz", "Essay", "Essay", "Essay"],
        "due_day": [7, 14, 28, 56],
        "weight": [0, 10, 30, 60],
    }
)


def make_course(class_size=40, years=(2024,), seed=0):
    """Return students and their submissions for `SCHEDULE`. Marks, submissions and the outcome follow `ability`."""
    rng = np.random.default_rng(seed)
    count = class_size * len(years)
    ability = rng.normal(size=count)
    students = pd.DataFrame(
        {
            "student_id": [f"S{seed}{number:04}" for number in range(count)],
            "intake": np.repeat(years, class_size),
            "outcome": np.where(ability + rng.normal(size=count) < -0.5, "Failed", "Passed"),
        }
    )
    parts = [
        pd.DataFrame(
            {
                "student_id": students["student_id"],
                "assessment_id": item.assessment_id,
                "day": item.due_day + rng.integers(-4, 3, count),
                "score": (65 + 12 * ability + rng.normal(0, 6, count)).clip(0, 100).round(),
            }
        )[ability + rng.normal(size=count) > -1.5]
        for item in SCHEDULE.itertuples()
    ]
    return students, pd.concat(parts, ignore_index=True)
