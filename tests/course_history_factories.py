"""A seeded university with course records, in which MATH 101 is the hardest course."""

from functools import cache

import numpy as np
import pandas as pd
from factories import make_source_tables
from snapshot_factories import TERMS, get_term_indices, resolve_term_export

from core.ingestion.readers.dispatch import InputFile
from core.model_file.archive import serialize_model
from core.modeling.training.recipes import get_recipe
from core.workflows.training.pipeline import train_model

HARDEST_COURSE = "MATH 101"
RARE_PROGRAMME = "Harp"
_SUBJECTS = {"MATH": -0.5, "CHEM": -0.2, "ENGL": 0.3}
_TERMS_TO_GRADUATE = 6


@cache
def make_course_history(student_count=1200):
    """Return students, degrees and course records. Nobody stops out, and 4 students are in `RARE_PROGRAMME`."""
    rng = np.random.default_rng(0)
    ids, ability = np.array([f"S{number:05}" for number in range(student_count)]), rng.normal(size=student_count)
    first_terms = 2 * (np.arange(student_count) * 8 // student_count)
    programmes = rng.choice(["Business", "Engineering", "Nursing", "Psychology"], student_count)
    programmes[-4:] = RARE_PROGRAMME
    students = pd.DataFrame(
        {
            "student_id": ids,
            "programme": programmes,
            "sex": rng.choice(["Female", "Male"], student_count),
            "entry_score": np.round(70 + 8 * ability + rng.normal(0, 8, student_count)),
        }
    )
    is_enrolled, parts = np.ones(student_count, bool), []
    for stage in range(_TERMS_TO_GRADUATE):
        is_enrolled &= first_terms + stage < len(TERMS)
        terms, failed_counts = np.take(TERMS, first_terms + stage, mode="clip"), np.zeros(student_count)
        for subject, offset in _SUBJECTS.items():
            points = 2.2 + offset + 0.15 * stage + 0.7 * ability + rng.normal(0, 0.9, student_count)
            grades = np.take(list("FFCBA"), points.round().astype(int), mode="clip")
            grades[rng.random(student_count) < 0.03] = "W"
            failed_counts += np.isin(grades, ["F", "W"])
            columns = {"student_id": ids, "term": terms, "course": f"{subject} {101 + stage}", "grade": grades}
            parts.append(pd.DataFrame(columns).assign(credits=5)[is_enrolled])
        if stage < _TERMS_TO_GRADUATE - 1:
            is_enrolled &= rng.logistic(size=student_count) > failed_counts - 3.2
    return students, pd.DataFrame({"student_id": ids, "graduation_term": terms})[is_enrolled], pd.concat(parts)


def cut_course_history(term, student_count=1200, *, is_current_only=False):
    """Return the three tables as exported after `term`."""
    students, degrees, records = make_course_history(student_count)
    records = records[get_term_indices(records["term"]) <= TERMS.index(term)]
    degrees = degrees[get_term_indices(degrees["graduation_term"]) <= TERMS.index(term)]
    ids = records["student_id"][records["term"] == term] if is_current_only else records["student_id"]
    return tuple(frame[frame["student_id"].isin(ids)] for frame in (students, degrees, records))


def make_history_sources(term, student_count=1200, **options):
    students, degrees, records = cut_course_history(term, student_count, **options)
    return make_source_tables(students, joins=[degrees], records=[records])


@cache
def train_history_model(student_count=1200):
    return train_model(*resolve_term_export(*cut_course_history("Fall 2020", student_count)), get_recipe("default"))


def get_history_model_file(student_count=1200):
    return InputFile("model.staycourse", serialize_model(train_history_model(student_count).model))
