"""Backtests the course recommender on real course records: python -m benchmarks.courses DATA_DIRECTORY

Each of the last terms is predicted from the records before it, for the students who had taken courses by then.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from core.dataset.cohort import build_cohort
from core.dataset.layout_resolution.resolution import resolve_layout
from core.ingestion.readers.dispatch import InputFile, read_sources
from core.scoring.courses.recommender import Recommender
from core.scoring.courses.transcripts import read_transcripts

from .timing import print_header, print_row

CASES = {
    "US attrition": ("us_attrition/Student.xlsx", "us_attrition/course_grades.csv"),
    "MIDFIELD sample": ("midfield/student.csv.gz", "midfield/toy_course.csv"),
}
TEST_FRACTION = 0.25


def evaluate_term(train: pd.DataFrame, test: pd.DataFrame) -> tuple[list[tuple[int, int]], pd.DataFrame]:
    """Return (recommender hits, popularity hits) for each student, and `test` with warnings and predicted grades."""
    test = test[test["student"].isin(train["student"]) & test["passed"].notna()]
    recommender, passes = Recommender(train), train[train["passed"] == 1]
    passed_courses = passes.groupby("student")["course"].agg(set)
    # Popularity among students past their first term is a stronger baseline than among all students.
    popular = (
        passes.loc[passes["term"] > passes["student"].map(train.groupby("student")["term"].min()), "course"]
        .value_counts()
        .index[:100]
    )
    students, hits = list(test["student"].unique()), []
    warned: set[tuple[str, str]] = set()
    for student, advice in zip(students, recommender.recommend_courses(students), strict=True):
        if advice:
            passed = set(test.loc[(test["student"] == student) & (test["passed"] == 1), "course"])
            baseline_courses = [course for course in popular if course not in passed_courses.get(student, ())][:5]
            hits.append(
                (
                    len(passed & {recommendation.course for recommendation in advice.suggested_courses}),
                    len(passed & set(baseline_courses)),
                )
            )
            warned |= {
                (student, recommendation.course)
                for recommendation in advice.recommendations
                if recommendation.has_high_failure_rate
            }
    mean = train["grade"].mean()
    return hits, test.assign(
        warned=[pair in warned for pair in zip(test["student"], test["course"], strict=True)],
        predicted=recommender.predict_grades(test["student"], test["course"]),
        course_mean=test["course"].map(train.groupby("course")["grade"].mean()).fillna(mean),
        student_mean=test["student"].map(train.groupby("student")["grade"].mean()).fillna(mean),
    )


def main(data_directory: str) -> None:
    print_header(
        "Records", "Student-terms", "Of 5 suggested, taken and passed", "Most popular",
        "Grade error (RMSE)", "Course's mean", "Student's mean", "Failed, if warned", "If not",
    )  # fmt: skip
    for name, files in CASES.items():
        cohort, records = (InputFile.from_path(Path(data_directory) / file) for file in files)
        sources = read_sources(cohort, records=[records])
        transcripts = read_transcripts(build_cohort(sources, resolve_layout(sources).layout))
        assert transcripts is not None
        rows = transcripts.rows
        test_terms = np.unique(rows.loc[rows["term"] >= rows["term"].quantile(1 - TEST_FRACTION), "term"])
        terms = [evaluate_term(rows[rows["term"] < term], rows[rows["term"] == term]) for term in test_terms]
        hits, predictions = (
            np.array([pair for term_hits, _ in terms for pair in term_hits]),
            pd.concat(frame for _, frame in terms),
        )
        errors = [
            ((predictions[column] - predictions["grade"]) ** 2).mean() ** 0.5
            for column in ("predicted", "course_mean", "student_mean")
        ]
        failed = [1 - predictions.loc[predictions["warned"] == warned, "passed"] for warned in (True, False)]
        print_row(
            name,
            f"{len(hits):,}",
            *(f"{mean:.2f}" for mean in hits.mean(axis=0)),
            *(f"{error:.3f}" for error in errors),
            *(f"{failures.mean():.0%} of {len(failures):,}" if len(failures) else "none" for failures in failed),
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
