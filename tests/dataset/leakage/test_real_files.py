"""Strong legitimate features of real files pass the leak audit, and their subgroups pass the input shift check."""

import pandas as pd
import pytest
from factories import train_test_model
from table_factories import validate_frame

from core import api
from core.evaluation.monitoring.input_shift import detect_input_shift


def read_uci(data_directory):
    return pd.read_csv(data_directory / "uci697/data.csv", sep=";", dtype=str)


@pytest.mark.parametrize("options", [{}, {"open": ["Enrolled"]}, {"at_risk": ["Dropout", "Enrolled"]}])
def test_screening_finds_no_leak_in_uci_without_its_headers(data_directory, options):
    frame = read_uci(data_directory).set_axis([*(f"x{index}" for index in range(36)), "Target"], axis=1)
    assert validate_frame(frame, **options).plan.screening.leaks == []


def test_screening_keeps_earlier_grades_of_student_mat(data_directory):
    summary = api.check(data_directory / "uci_performance/student-mat.csv", cut=10)
    assert summary["trainable"]
    assert not {"G1", "G2"} & set(summary["left_out"])


def test_screening_keeps_oulad_marks(data_directory):
    directory = data_directory / "oulad"
    summary = api.check(
        directory / "studentInfo.csv",
        join=[directory / "studentRegistration.csv", directory / "assessments.csv"],
        records=directory / "studentAssessment.csv",
        checkpoint="day:180",
    )
    assert summary["trainable"]
    assert not {"Average score", "studied_credits"} & set(summary["left_out"])


def find_shifted_groups(training, groups):
    card = training.model.card
    assert training.plan.screening.leaks == []
    return [
        name
        for name, values in training.values.groupby(groups, observed=True)
        if detect_input_shift(card.layout, values, card.profiles, card.evaluation.importance)
    ]


def test_input_shift_accepts_each_uci_programme_and_year(data_directory):
    training = train_test_model(read_uci(data_directory))
    for groups in ("Course", "GDP", training.values.index // 25):
        assert find_shifted_groups(training, groups) == []


def test_input_shift_accepts_each_us_attrition_intake(data_directory):
    frame = pd.read_excel(data_directory / "us_attrition/Student.xlsx", dtype=str, engine="calamine")
    training = train_test_model(frame, outcome="RETURNED_2ND_YR", at_risk=["0"])
    assert "COST_OF_ATTEND" in training.model.card.feature_names
    assert find_shifted_groups(training, training.plan.cohort.intakes) == []
