import numpy as np
import pandas as pd
import pytest
from factories import make_source_tables
from table_factories import compute_formula_features, make_cohort

from core.dataset.layout.schema import Grade, Layout
from core.dataset.layout.storage import serialize_layout
from core.dataset.values.grade_scale import parse_grade_definitions
from core.errors import InputError
from core.modeling.preprocessing.encoder import convert_to_numbers
from core.scoring.courses.transcripts import read_transcripts
from core.workflows.datasets.draft import CohortDraft
from core.workflows.datasets.grade_corrections import correct_grade

LETTERS = ["A", "B", "C", "D", "F", "W"]


def make_graded_cohort(grades, other_grades=LETTERS, credits=3, **options):
    """Return a cohort whose first student has `grades` and whose second has `other_grades`."""
    all_grades = [*grades, *other_grades]
    records = {
        "student_id": ["S1"] * len(grades) + ["S2"] * len(other_grades),
        "term": "Fall 2020",
        "course": [f"Course {index}" for index in range(len(all_grades))],
        "credits": credits,
        "grade": all_grades,
    }
    return make_cohort(
        {"student_id": ["S1", "S2"], "campus": "North"}, records=[records], ids=["student_id"], **options
    )


def compute_grade_features(*arguments, **options):
    """Return the first student's average, failures and credits earned."""
    features = compute_formula_features(make_graded_cohort(*arguments, **options)).iloc[0]
    return [features["Grade average"], features.filter(regex="failed|below").iloc[0], features["Credits earned"]]


@pytest.mark.parametrize(
    ("codes", "expected"),
    [
        (["F", "XF", "FN", "WF", "fx", "U", "NC", "U/F"], [1.5, 1, 3]),
        (["P", "S", "CR", "S/P", "Passed"], [3, 0, 6]),
        (["W", "WP", "I", "IP", "AU", "NG"], [3, 0, 3]),
        (["ZZ", "not graded here"], [3, np.nan, np.nan]),
    ],
)
def test_features_follow_the_meaning_of_each_code(codes, expected):
    for code in codes:
        np.testing.assert_array_equal(compute_grade_features([code, "B"]), expected, err_msg=code)


def test_known_failure_is_counted_beside_unknown_code():
    np.testing.assert_array_equal(compute_grade_features(["ZZ", "F", "B"]), [1.5, 1, np.nan])


@pytest.mark.parametrize(
    ("definition", "code", "expected"),
    [
        ("ZZ=F", "zz", [1.5, 1, 3]),
        ("ZZ=fail", "ZZ", [3, 1, 3]),
        ("ZZ=pass:4", "ZZ", [3.5, 0, 6]),
        ("D=fail:1", "D", [2, 1, 3]),
        ("E=pass:0.5", "E", [1.75, 0, 6]),
        ("P=none", "P", [3, 0, 3]),
    ],
)
def test_grade_option_changes_every_feature(definition, code, expected):
    assert compute_grade_features([code, "B"], grade=[definition]) == expected


@pytest.mark.parametrize(
    ("grades", "other_grades", "expected"),
    [
        (["P", "F"], ["P", "P", "W"], [0, 1, 3]),
        (["F", 80], range(30, 100, 5), [80, 1, 3]),
        (["P", 80], range(30, 100, 5), [80, 0, 6]),
        ([-999, 80], range(30, 100, 5), [80, 0, np.nan]),
        ([-1, 14], range(4, 20), [14, 0, np.nan]),
        ([99, 14], range(4, 20), [14, 0, np.nan]),
        (["Reprovado", 14], range(4, 20), [14, 1, 3]),
    ],
)
def test_codes_and_sentinels_on_other_scales(grades, other_grades, expected):
    np.testing.assert_array_equal(compute_grade_features(grades, other_grades), expected)


def test_numeric_code_can_be_defined():
    assert compute_grade_features([0, 14], range(4, 20), grade=["0=withdrawal"]) == [14, 0, 3]


def test_word_in_credits_makes_totals_unknown_and_is_reported():
    cohort = make_graded_cohort(["A", "B"], credits=["TBC", *[3] * 7])
    np.testing.assert_array_equal(compute_formula_features(cohort)["Credits attempted"], [np.nan, 18])
    assert ["'TBC'" in str(item) for item in cohort.collect_findings() if item.code == "unreadable-record-numbers"] == [
        True
    ]


def test_inferred_scale_is_stored_in_the_layout():
    layout = make_graded_cohort(["XF", "P", "ZZ"]).layout
    assert layout.grades["XF"] == Grade(result="fail", points=0)
    assert layout.grades["P"] == Grade(result="pass")
    assert "ZZ" not in layout.grades
    assert Layout.from_toml("layout.toml", serialize_layout(layout).encode()) == layout


def test_transcripts_use_the_scale():
    rows = read_transcripts(make_graded_cohort(["XF", "EX", "ZZ", "I"], grade=["EX=pass"])).rows.sort_index()
    np.testing.assert_array_equal(rows["passed"][:4], [0, 1, np.nan, np.nan])


def test_wide_column_uses_the_scale():
    cohort = make_cohort({"maths_grade": ["A", "B", "C", "XF", "HD", "ZZ"] + ["B"] * 6}, grade=["HD=4.5", "C=none"])
    values = cohort.compute_values([cohort.layout.get_column("maths_grade")])["maths_grade"]
    np.testing.assert_array_equal(convert_to_numbers(values)[:6], [4, 3, np.nan, 0, 4.5, np.nan])
    assert ["'ZZ'" in str(item) for item in cohort.collect_findings() if item.code == "unknown-grades"] == [True]


def test_correct_grade_changes_one_field():
    frame = pd.DataFrame({"maths_grade": ["A", "B", "C", "D", "ZZ"] * 4, "campus": "North"})
    draft = correct_grade(CohortDraft.from_upload(make_source_tables(frame)), "D", "result", "fail")
    draft = correct_grade(draft, "ZZ", "points", 2.5)
    assert draft.layout.grades["D"] == Grade(result="fail", points=1, confirmed=True)
    assert draft.layout.grades["ZZ"] == Grade(result="pass", points=2.5, confirmed=True)


@pytest.mark.parametrize("definition", ["XF", "=fail", "XF=", "XF=great", "XF=good:3", "XF=nan", "N/A=fail"])
def test_parse_grade_definitions_rejects_malformed_text(definition):
    with pytest.raises(InputError, match="--grade"):
        parse_grade_definitions([definition])


def test_code_defined_as_withdrawal_adds_withdrawal_count():
    cohort = make_graded_cohort(["A", "Z", "Z"], ["A", "B", "C", "D", "F"], grade=["Z=withdrawal"])
    assert list(compute_formula_features(cohort)["Courses withdrawn from"]) == [2, 0]
