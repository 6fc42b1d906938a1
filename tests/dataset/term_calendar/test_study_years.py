import pandas as pd
import pytest
from table_factories import compute_formula_features, make_cohort

from core.errors import UnresolvedQuestionError


def compute_credits(year_header, years, terms, checkpoint, *, has_exits=True, **options):
    """Return the distinct totals at `checkpoint`. Each record's credits are 10 ** (its true term - 1)."""
    periods = [(year, term) for year in years for term in terms]
    records = [
        {"student_id": f"S{student}", year_header: year, "term": term, "gpa": 2 + student / 50, "credits": 10**index}
        for student in range(60)
        for index, (year, term) in enumerate(periods[: len(periods) - has_exits * (student % 2) * (len(terms) - 1)])
    ]
    students = {"student_id": [f"S{student}" for student in range(60)], "campus": "North"}
    cohort = make_cohort(students, records=[pd.DataFrame(records)[::-1]], checkpoint=checkpoint, **options)
    return set(compute_formula_features(cohort)["Credits attempted"])


@pytest.mark.parametrize(
    ("year_header", "years", "terms"),
    [
        ("Study year", (1, 2), (1, 3, 6)),
        ("Year of study", (1, 2), (10, 20)),
        ("Year", (1, 2), ("Autumn", "Spring")),
        ("Year", (1, 2), ("Spring", "Autumn")),
        ("Level", (100, 200), ("Harmattan", "Rain")),
        ("acad_yr", (1920, 2021), (2, 4, 7)),
    ],
)
def test_checkpoint_counts_terms_within_years(year_header, years, terms):
    assert compute_credits(year_header, years, terms, "term:1") == {1}
    assert compute_credits(year_header, years, terms, "term:3") == {111}


def test_term_names_without_evidence_raise_question():
    arguments = ("Year", (1, 2), ("Autumn", "Spring"), "term:1")
    with pytest.raises(UnresolvedQuestionError, match="--term-order"):
        compute_credits(*arguments, has_exits=False)
    assert compute_credits(*arguments, has_exits=False, term_order=["Fall,Spring"]) == {1}
