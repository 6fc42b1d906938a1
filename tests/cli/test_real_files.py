"""The public data sets, from their raw files through the command line."""

import pandas as pd
import pytest

from benchmarks.raw_files import build_arguments


@pytest.fixture
def model_path(tmp_path):
    return tmp_path / "model.staycourse"


@pytest.fixture
def run_score(cli, model_path, tmp_path):
    def run(*files):
        score_result = cli("score", *files, "--model", model_path, "--out", tmp_path / "scores.csv")
        assert score_result.exit_code == 0, score_result.stderr
        return pd.read_csv(tmp_path / "scores.csv", dtype={"student_id": str})

    return run


def get_roles(summary):
    return {column["name"]: column["role"] for column in summary["columns"]}


def test_train_oulad_at_day_30(cli, data_directory, model_path, run_score):
    arguments = build_arguments("OULAD, day 30", data_directory)
    result = cli("train", *arguments, "--out", model_path, "--json").json
    registrations = pd.read_csv(data_directory / "oulad/studentRegistration.csv")
    is_enrolled = ~(registrations["date_unregistration"] <= 30)
    assert result["test_intakes"] == ["2014J"]
    assert result["rows"]["test"] == (is_enrolled & (registrations["code_presentation"] == "2014J")).sum()
    assert {"Missed submissions", "Average score"} <= set(result["inputs"])
    assert {"date_unregistration", "gender", "disability"} <= set(result["left_out"])
    assert 0.69 < result["test"]["auc"] < 0.76
    assert list(run_score(*arguments[:-2])["risk"].notna()) == list(is_enrolled)


def test_check_midfield_matches_first_year_return_rate(cli, data_directory):
    summary = cli("check", *build_arguments("MIDFIELD, term 1", data_directory), "--json").json
    assert (summary["rows"], summary["trainable"]) == (97_555, True)
    assert summary["open"] > 1000
    return_rate = pd.read_csv(data_directory / "midfield/first_year.csv")["returned_fall_year2"].mean()
    assert summary["classes"]["Stayed"] / sum(summary["classes"].values()) == pytest.approx(return_rate, abs=0.04)
    assert {"Credits earned", "Credits attempted", "Grade average"} <= set(summary["built"])
    assert {"term_degree", "degree", "race", "sex"} <= set(summary["left_out"])


def test_train_us_attrition_with_course_records(cli, data_directory, model_path, run_score):
    arguments = build_arguments("US attrition, term 1", data_directory)
    result = cli("train", *arguments, "--out", model_path, "--json").json
    assert result["split"] == "later-intake"
    assert {"Grade average", "Courses failed", "CORE_COURSE_GRADE_1_F"} <= set(result["inputs"])
    assert not [name for name in result["inputs"] if name.endswith("_S") or "SECOND" in name]
    assert 0.6 < result["test"]["auc"] < 0.75
    assert run_score(*arguments[:3])["risk"].between(0, 1).sum() == 3400


def test_train_student_mat_with_cut_at_ten(cli, data_directory, model_path, run_score):
    arguments = build_arguments("student-mat", data_directory)
    result = cli("train", *arguments, "--out", model_path, "--json").json
    assert (result["classes"], result["at_risk"]) == (["below 10", "10 or more"], ["below 10"])
    assert "G2" in result["inputs"]
    assert "G3" not in result["inputs"]
    assert result["test"]["auc"] > 0.9
    assert len(run_score(arguments[0])) == 395


def test_uci_model_keeps_strong_features_and_rejects_recoded_file(cli, data_directory, model_path, tmp_path):
    result = cli("train", data_directory / "uci697/data.csv", "--out", model_path, "--json").json
    assert "Curricular units 2nd sem (approved)" in result["inputs"]
    score_result = cli(
        "score", data_directory / "uci697/dataset.csv", "--model", model_path, "--out", tmp_path / "scores.csv"
    )
    assert (score_result.exit_code, (tmp_path / "scores.csv").exists()) == (2, False)
    # With the two missing columns restored, the file is still rejected for its category codes.
    missing_columns = pd.read_csv(data_directory / "uci697/data.csv", sep=";")[
        ["Admission grade", "Previous qualification (grade)"]
    ]
    pd.read_csv(data_directory / "uci697/dataset.csv").join(missing_columns).to_csv(
        tmp_path / "recoded.csv", index=False
    )
    score_result = cli("score", tmp_path / "recoded.csv", "--model", model_path, "--out", tmp_path / "scores.csv")
    assert (score_result.exit_code, "'Course' uses other codes" in score_result.stderr) == (2, True)


def test_check_detects_leaks_in_third_party_features(cli, data_directory):
    roles = get_roles(cli("check", data_directory / "oulad/whole_course_features.parquet", "--json").json)
    assert (roles["did_unregister"], roles["date_unregistration"]) == ("leak", "left_on")
    assert roles["studied_credits"] == "input"


def test_check_flags_second_term_columns(cli, data_directory):
    summary = cli("check", data_directory / "midfield/first_year.csv", "--at-risk", "0", "--json").json
    assert any("look later" in warning and "'term2_gpa'" in warning for warning in summary["warnings"])


def test_check_recognises_clearinghouse_files(cli, data_directory):
    summary = cli(
        "check", data_directory / "pdp/cohort.csv", "--records", data_directory / "pdp/course.csv", "--json"
    ).json
    assert (summary["layout"], summary["outcome"]) == ("Clearinghouse PDP", "Retention")
    assert get_roles(summary)["Persistence"] == "leak"
    assert "Credits earned" in summary["built"]


def test_check_reads_lms_exports(cli, data_directory, tmp_path):
    gradebook = cli("check", data_directory / "lms/canvas_gradebook.csv", "--json").json
    assert (gradebook["rows"], get_roles(gradebook)["SIS User ID"]) == (4, "id")
    users = pd.read_csv(data_directory / "lms/moodle_log.csv")["Description"].str.extract(r"user with id '(\d+)'")[0]
    users.dropna().drop_duplicates().rename("student_id").to_csv(tmp_path / "class.csv", index=False)
    summary = cli("check", tmp_path / "class.csv", "--records", data_directory / "lms/moodle_log.csv", "--json").json
    assert "Days since last activity" in summary["built"]
    assert not any("cannot be placed in time" in warning for warning in summary["warnings"])
