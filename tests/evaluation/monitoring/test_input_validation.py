from dataclasses import replace
from functools import cache
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from factories import make_source_tables, train_test_model
from table_factories import make_student_frame

from core.errors import InputError
from core.workflows.scoring.pipeline import score_cohort


def make_cohort(seed, size=300):
    rng = np.random.default_rng(seed)
    return make_student_frame(size, seed).assign(
        major=rng.choice([11, 12, 13, 14], size),
        scholarship=rng.choice([0, 1], size),
        rooms=rng.integers(1, 5, size),
        cost=rng.uniform(1000, 20_000, size).round(),
        gdp=rng.choice([0.3, 1.7], size),
    )


def make_course_records(frame, terms=("Fall 2020", "Spring 2021")):
    results = np.where(frame["gpa"] < 2.6, "Failed", "Passed")
    return pd.concat(
        pd.DataFrame({"student_id": frame["student_id"], "term": term, "result": results}) for term in terms
    )


SCORING_FRAME = make_cohort(1).drop(columns="outcome")


@cache
def train_base_model():
    return train_test_model(make_cohort(0)).model


@cache
def train_records_model():
    return train_test_model(make_cohort(0), records=[make_course_records(make_cohort(0))], checkpoint="term:2").model


def score_frame(frame):
    return score_cohort(make_source_tables(frame), train_base_model())


def test_score_ignores_column_order_case_spacing_and_extra_columns():
    reformatted = SCORING_FRAME.assign(
        campus=" " + SCORING_FRAME["campus"].str.upper(), major=SCORING_FRAME["major"].astype(float), remarks="ok"
    )
    reformatted = reformatted.iloc[:, ::-1].rename(columns=lambda name: f" {name.replace('_', ' ').title()}")
    np.testing.assert_array_equal(
        score_frame(reformatted).explanation.risk, score_frame(SCORING_FRAME).explanation.risk
    )
    assert score_frame(reformatted).warnings == []


@pytest.mark.parametrize(
    ("frame", "expected_message"),
    [
        (SCORING_FRAME.drop(columns="gpa"), "lacks columns that the model needs: 'gpa'"),
        (SCORING_FRAME.assign(gpa=""), "'gpa' is empty"),
        (SCORING_FRAME.assign(gpa=25 * SCORING_FRAME["gpa"]), "'gpa' is on another scale"),
        (SCORING_FRAME.assign(cost=SCORING_FRAME["cost"] / 1000), "'cost' is on another scale"),
        (
            SCORING_FRAME.assign(gpa=np.where(SCORING_FRAME["gpa"] > 3, "A", "C")),
            "'gpa' held numbers, and now holds text",
        ),
        (SCORING_FRAME.assign(major=SCORING_FRAME["major"] - 10), "'major' uses other codes"),
        (SCORING_FRAME.assign(rooms=SCORING_FRAME["rooms"] + 4), "'rooms' uses other codes"),
        (SCORING_FRAME.assign(campus=SCORING_FRAME["campus"].str[0]), "'campus' uses other codes"),
        (
            SCORING_FRAME.assign(scholarship=SCORING_FRAME["scholarship"] + 1),
            r"'scholarship' uses other codes \('0' is gone, and '2' is new",
        ),
    ],
)
def test_score_rejects_incompatible_features(frame, expected_message):
    with pytest.raises(InputError, match=expected_message):
        score_frame(frame)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("gpa", SCORING_FRAME["gpa"] - 0.5),
        ("gpa", SCORING_FRAME["gpa"].where(SCORING_FRAME.index % 2 == 0)),
        ("cost", 4.5 * SCORING_FRAME["cost"]),
        ("gdp", -4.1),
        ("major", SCORING_FRAME["major"].replace(11, 15)),
        ("campus", "North"),
        ("scholarship", 0),
    ],
)
def test_score_warns_about_drift_by_column(name, values):
    risk_list = score_frame(SCORING_FRAME.assign(**{name: values}))
    assert len(risk_list.rows) == len(SCORING_FRAME)
    assert [str(warning).split(" differs")[0] for warning in risk_list.warnings] == [f"'{name}'"]


def test_score_adds_data_quality_note_per_row():
    frame = SCORING_FRAME.head(6).assign(
        student_id=["A", "B", "C", "D", "E", "E"],
        gpa=["2.8", "", "2.8x", "40", "2.8", "2.8"],
        campus=["Moon", *["North"] * 5],
        cost=9000,
    )
    risk_list = score_frame(frame)
    assert list(risk_list.notes) == [
        "Not seen in past students: Campus.",
        "Not recorded: GPA.",
        "Not a number, so treated as blank: GPA.",
        "Outside the range of past students: GPA.",
        *["This id is on more than one row."] * 2,
    ]
    assert "2 rows share their id" in str(risk_list.warnings[0])


def test_score_single_row_matches_batch():
    assert score_frame(SCORING_FRAME.head(1)).explanation.risk[0] == pytest.approx(
        score_frame(SCORING_FRAME).explanation.risk[0]
    )


@pytest.mark.parametrize(
    ("records", "expected_message"),
    [
        ([], r"Give that file too \(--records\)"),
        ([make_course_records(SCORING_FRAME, ["Fall 2023"])], "ends before the end of term 2"),
        (
            [make_course_records(SCORING_FRAME).replace({"Failed": "KO", "Passed": "OK"})],
            "'result': the grade scale lacks 'OK', 'KO'",
        ),
    ],
)
def test_score_rejects_incompatible_records(records, expected_message):
    with pytest.raises(InputError, match=expected_message):
        score_cohort(make_source_tables(SCORING_FRAME, records=records), train_records_model())


def test_score_accepts_records_from_later_year():
    risk_list = score_cohort(
        make_source_tables(SCORING_FRAME, records=[make_course_records(SCORING_FRAME, ["Fall 2023", "Spring 2024"])]),
        train_records_model(),
    )
    assert (len(risk_list.rows), risk_list.warnings) == (len(SCORING_FRAME), [])


TERMS = ("Fall 2020", "Spring 2021", "Fall 2021", "Spring 2022", "Fall 2022", "Spring 2023", "Fall 2023", "Spring 2024")


@cache
def train_model_without_checkpoint():
    past = make_cohort(0)
    records = pd.concat([make_course_records(past, TERMS[:2]), make_course_records(past[past["gpa"] > 2.5], TERMS[2:])])
    # Only 0.1.0 and 0.2.0 trained on records without a checkpoint.
    with (
        patch("core.dataset.layout_resolution.resolution.apply_default_checkpoint", lambda layout: layout),
        patch("core.workflows.training.recipe_requirements.apply_default_checkpoint", lambda layout: layout),
    ):
        model = train_test_model(past, records=[records]).model
    assert model.card.layout.checkpoint is None
    return replace(model, card=model.card.copy_with(record_days={model.card.layout.tables[0].name: 1399}))


@pytest.mark.parametrize(("terms", "day"), [(1, "122"), (2, "304"), (5, "852")])
def test_model_without_checkpoint_rejects_short_records(terms, day):
    with pytest.raises(InputError, match=rf"For 300 .* by day {day} .* run to day 1,399.*--checkpoint"):
        score_cohort(
            make_source_tables(SCORING_FRAME, records=[make_course_records(SCORING_FRAME, TERMS[:terms])]),
            train_model_without_checkpoint(),
        )


@pytest.mark.parametrize("terms", [7, 8])
def test_model_without_checkpoint_accepts_full_length_records(terms):
    records = pd.concat(
        [make_course_records(SCORING_FRAME, TERMS[:1]), make_course_records(SCORING_FRAME.head(200), TERMS[1:terms])]
    )
    assert len(
        score_cohort(make_source_tables(SCORING_FRAME, records=[records]), train_model_without_checkpoint()).rows
    ) == len(SCORING_FRAME)
