"""Seeded exports with a history, by term and by week."""

import numpy as np
import pandas as pd
from factories import make_source_tables

from core.dataset.cohort import build_cohort
from core.dataset.labels.labelling import build_labels
from core.dataset.layout.rolling import add_stage_feature
from core.dataset.layout_resolution.options import LayoutOptions
from core.dataset.layout_resolution.resolution import resolve_layout
from core.workflows.datasets.validation import plan_training

TERMS = [f"{season} {year}" for year in range(2014, 2022) for season in ("Spring", "Fall")][1:]
PRESENTATIONS = ("Fall 2019", "Fall 2020", "Fall 2021")
DUE_DAYS = (10, 24, 38, 52, 66, 80)


def make_term_export(seed=0, student_count=600):
    """Return students, degrees and term records. Students stop out, leave, or graduate after six terms."""
    rng = np.random.default_rng(seed)
    students, degrees, records = [], [], []
    for number in range(student_count):
        student_id, ability, attended_count = f"S{number:05}", rng.normal(), 0
        students.append({"student_id": student_id, "entry_score": round(70 + 8 * ability + rng.normal(0, 8))})
        for term in TERMS[2 * rng.integers(8) :]:
            if attended_count and rng.random() < 0.05:
                continue
            attended_count += 1
            gpa = round(float(np.clip(2.7 + 0.5 * ability + rng.normal(0, 0.4), 0, 4)), 2)
            attempted = int(rng.choice([9, 12, 15]))
            row = {"student_id": student_id, "term": term, "major": rng.choice(["Arts", "Science"], p=[0.9, 0.1])}
            earned = attempted - 3 * (gpa < 2.2)
            records.append(row | {"term_gpa": gpa, "credits_attempted": attempted, "credits_earned": earned})
            if attended_count == 6:
                degrees.append({"student_id": student_id, "graduation_term": term, "final_gpa": gpa})
            if attended_count == 6 or rng.random() < 1 / (1 + np.exp(2 * gpa - 3)):
                break
    return pd.DataFrame(students), pd.DataFrame(degrees), pd.DataFrame(records)


def make_week_export(seed=0, class_size=120, current_day=45):
    """Return students and submissions. The last presentation is at `current_day`, and has no outcomes."""
    rng = np.random.default_rng(seed)
    students, records = [], []
    for number in range(class_size * len(PRESENTATIONS)):
        student_id, presentation, ability = f"S{number:05}", PRESENTATIONS[number // class_size], rng.normal()
        last_day = current_day if presentation == PRESENTATIONS[-1] else np.inf
        left_day = int(rng.integers(1, 80)) if ability + rng.normal() < -1.2 else np.inf
        outcome = "Fail" if left_day < np.inf or ability + rng.normal(0, 0.7) < -0.7 else "Pass"
        students.append(
            {
                "student_id": student_id,
                "cohort": presentation,
                "entry_score": round(70 + 8 * ability + rng.normal(0, 8)),
                "withdrawal_day": str(left_day) if left_day < last_day else "",
                "outcome": outcome if np.isinf(last_day) else "",
            }
        )
        for index, due_day in enumerate(DUE_DAYS):
            day = due_day + int(rng.integers(-4, 8))
            if day <= min(left_day, last_day) and rng.random() < 0.9 + 0.05 * ability:
                score = round(float(np.clip(65 + 12 * ability + rng.normal(0, 10), 0, 100)))
                row = {"student_id": student_id, "assessment": f"Essay {index + 1}", "day_submitted": day}
                records.append(row | {"due_day": due_day, "score": score})
    return pd.DataFrame(students), pd.DataFrame(records)


def resolve_export(students, *, joins=(), records=(), **options):
    sources = make_source_tables(students, joins=joins, records=records)
    return sources, add_stage_feature(resolve_layout(sources, LayoutOptions(**options)).layout)


def resolve_term_export(students, degrees, records, **options):
    return resolve_export(students, joins=[degrees], records=[records], **{"enrolled_after": 1} | options)


def resolve_week_export(students, records, **options):
    return resolve_export(students, records=[records], **{"intake": "cohort", "left_on": "withdrawal_day"} | options)


def plan_export(sources, layout, seed=0):
    cohort = build_cohort(sources, layout)
    return plan_training(cohort, build_labels(cohort), seed)


def get_term_indices(terms):
    return pd.Series(terms).map(TERMS.index).to_numpy()
