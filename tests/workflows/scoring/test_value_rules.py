import warnings

import numpy as np
import pandas as pd
import pytest

from core import api
from core.errors import InputError, UnresolvedQuestionError

STUDENT_COUNT = 240


@pytest.fixture(scope="module")
def students_and_records():
    rng = np.random.default_rng(0)
    ids = [f"S{index}" for index in range(STUDENT_COUNT)]
    grades = rng.choice(list("ABCDF"), (STUDENT_COUNT, 3))
    students = pd.DataFrame(
        {
            "student_id": ids,
            "entry_score": rng.integers(40, 100, STUDENT_COUNT),
            "pell": rng.choice(["Y", "N"], STUDENT_COUNT),
            "curriculum": rng.choice([1999, 2010, 2017], STUDENT_COUNT),
            "maths_grade": rng.choice(list("ABCF"), STUDENT_COUNT),
        }
    )
    risk = (grades == "F").sum(axis=1) + (students["pell"] == "Y") + (students["maths_grade"] == "F")
    risk += 2 * (students["curriculum"] == 1999) + (70 - students["entry_score"]) // 20
    students["outcome"] = np.where(risk + rng.normal(0, 1.2, STUDENT_COUNT) > 2, "Dropout", "Graduate")
    records = pd.DataFrame(
        {"student_id": np.repeat(ids, 3), "term": "Fall 2020", "credits": 3, "grade": grades.ravel()}
    )
    return students, records


@pytest.fixture(scope="module")
def score(students_and_records):
    students, records = students_and_records
    model = api.train(students, records=records, checkpoint="term:1")

    def score_changes(student_changes=None, record_changes=None, **options):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            table = api.score(
                students.drop(columns="outcome").assign(**student_changes or {}),
                model,
                records=records.assign(**record_changes or {}),
                **options,
            )
        return table, " ".join(str(warning.message) for warning in caught)

    return score_changes


def replace_values(name, replacements):
    return {name: lambda frame: frame[name].replace(replacements)}


def replace_first(name, value):
    return {name: lambda frame: [value, *frame[name][1:]]}


@pytest.mark.parametrize(
    "changes",
    [
        {"record_changes": replace_values("grade", {"F": "XF"})},
        {"record_changes": replace_values("grade", {"F": "ZZ"}), "grade": "ZZ=F"},
        {"record_changes": replace_values("grade", {"B": "P"}), "grade": "P=3"},
        {"student_changes": replace_values("pell", {"Y": "TRUE", "N": "No"})},
    ],
)
def test_equivalent_spellings_give_the_same_risks(score, changes):
    assert list(score(**changes)[0]["risk"]) == list(score()[0]["risk"])


def test_new_failing_code_in_wide_column_counts_as_f(score):
    changes = {
        "maths_grade": lambda frame: frame["maths_grade"].mask((frame["maths_grade"] == "F") & (frame.index < 40), "FN")
    }
    assert list(score(changes)[0]["risk"]) == list(score()[0]["risk"])


@pytest.mark.parametrize("sentinel", [-1, -999, 9999])
def test_sentinel_first_seen_at_scoring_is_missing(score, sentinel):
    table, notes = score(replace_first("entry_score", sentinel))
    pd.testing.assert_frame_equal(table, score(replace_first("entry_score", None))[0])
    assert f"'{sentinel}'" in notes


def test_frequent_unknown_grade_is_asked_about(score, students_and_records):
    students, records = students_and_records
    with pytest.raises(UnresolvedQuestionError, match=r"'ZZ'.*--grade"):
        score(record_changes=replace_values("grade", {"D": "ZZ"}))
    records = records.replace({"grade": {"D": "ZZ"}})
    assert api.check(students, records=records)["question"]["code"] == "unknown-grades"
    summary = api.check(students, records=records, grade="ZZ=pass:1")
    assert summary["trainable"]
    assert {"code": "ZZ", "result": "pass", "points": 1, "cells": (records["grade"] == "ZZ").sum()} in summary["grades"]


def test_rare_unknown_grade_is_named(score):
    table, notes = score(record_changes=replace_first("grade", "ZZ"))
    assert "'ZZ'" in notes
    assert list(table["notes"].str.contains("Unknown code")[:2]) == [True, False]


def test_words_in_place_of_all_credits_are_refused(score):
    with pytest.raises(InputError, match="'TBC'"):
        score(record_changes={"credits": "TBC"})


def test_year_has_no_thousands_separator(score):
    text = score()[0].to_csv()
    assert "Curriculum: 1999" in text
    assert "1,999" not in text


def test_model_file_does_not_quote_a_rare_grade(students_and_records):
    students, records = students_and_records
    records = records.assign(**replace_first("grade", "Withdrew, in hospital"))
    layout = api.train(students, records=records, checkpoint="term:1")._model.card.layout
    assert "hospital" not in layout.model_dump_json()
    assert [grade.result for grade in layout.grades.values()].count("withdrawal") == 1
