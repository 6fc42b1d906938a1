import pickle
import re
import subprocess
import sys

import pandas as pd
import pytest
from factories import get_small_training, make_cohort_frame
from python_calamine import CalamineWorkbook

from core.ingestion.readers.dispatch import InputFile
from core.model_file.archive import read_model, serialize_model

PNG_BYTES = b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR" + bytes(range(256)) * 4


def read_workbook(path, dtype):
    with CalamineWorkbook.from_path(path) as workbook:
        header, *rows = workbook.get_sheet_by_index(0, load_merged_cells=False).to_python()
    return pd.DataFrame(rows, columns=header).astype(dtype)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_cohort_frame().to_csv("past.csv", index=False)
    (tmp_path / "model").write_bytes(serialize_model(get_small_training().model))
    return tmp_path


def test_demo_files_train_score_and_report_without_workspace(cli, working_directory, home):
    assert cli("demo", "--out", "demo", "--students", 1800).exit_code == 0
    check_summary = cli("check", "demo/past.csv", "--json").json
    assert check_summary["rows"] == 1500 and isinstance(check_summary["warnings"], list)
    assert {"name": "sex", "kind": "category", "role": "protected", "blank": 0} in check_summary["columns"]
    training_summary = cli("train", "demo/past.csv", "--out", "demo.staycourse", "--json").json
    assert (training_summary["recipe"], training_summary["split"]) == ("default", "later-intake")
    assert training_summary["rows"] == {"train": 1200, "test": 300, "open": 0}
    assert {"accuracy", "auc", "log_loss", "mcc"} <= set(training_summary["test"])
    assert list(training_summary["baselines"]) == ["grade_sorting", "logistic_regression", "one_column_rule"]
    assert (
        "term1_gpa" in training_summary["inputs"]
        and "sex" in training_summary["left_out"]
        and training_summary["seconds"] > 0
    )
    ids = pd.read_csv("demo/current.csv", dtype=str)["student_id"].tolist()
    for name, read in (("a.csv", pd.read_csv), ("a.xlsx", read_workbook)):
        assert cli("score", "demo/current.csv", "--model", "demo.staycourse", "--out", name).exit_code == 0
        scores = read(name, dtype={"student_id": str})
        assert list(scores) == [
            "student_id",
            "risk",
            "band",
            "p_Left",
            "p_Stayed",
            "reasons",
            "actions",
            "notes",
            "checkpoint",
            "alerts",
        ]
        assert scores["student_id"].tolist() == ids and scores["risk"].between(0, 1).all()
        assert scores.loc[scores["band"] == "High", "actions"].nunique() > 3
    for options, title in (((), "Model card"), (("--brief",), "Leadership brief")):
        assert cli("report", "--model", "demo.staycourse", "--out", "report.html", *options).exit_code == 0
        assert f"<title>{title}: demo</title>" in (working_directory / "report.html").read_text("utf-8")
    assert not home.exists()


def test_train_studies_option_saves_analyses(cli, working_directory):
    assert "Saved studied" in cli("train", "past.csv", "--out", "studied", "--studies").stdout
    analyses = read_model(InputFile.from_path(working_directory / "studied")).card.evaluation.analyses
    assert analyses.rfe.ranking[0].input == "gpa" and len(analyses.ablations) == 5


def test_score_is_independent_of_other_rows(cli):
    make_cohort_frame().iloc[[7]].to_csv("one.csv", index=False)
    for name in ("past", "one"):
        assert cli("score", f"{name}.csv", "--model", "model", "--out", f"{name}.parquet").exit_code == 0
    assert pd.read_parquet("one.parquet").iloc[0].to_dict() == pd.read_parquet("past.parquet").iloc[7].to_dict()


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (b"", "empty"),
        (PNG_BYTES, "not a table|picture|not text"),
        (make_cohort_frame().head(5), "at least 50"),
        (make_cohort_frame().assign(outcome="Stayed"), "Every known outcome"),
        (make_cohort_frame().drop(columns="outcome"), "--outcome"),
        (make_cohort_frame().replace({"Left": "0", "Stayed": "1"}), "--at-risk"),
    ],
    ids=["empty", "picture", "five rows", "one class", "no outcome", "0 and 1"],
)
def test_train_rejects_invalid_cohort_and_keeps_existing_model(cli, working_directory, content, expected_message):
    (working_directory / "bad.csv").write_bytes(
        content if isinstance(content, bytes) else content.to_csv(index=False).encode()
    )
    original_files = {path: path.read_bytes() for path in working_directory.iterdir()}
    result = cli("train", "bad.csv", "--out", "model", "--json")
    assert (result.exit_code, result.stdout) == (2, "")
    assert re.search(expected_message, result.stderr), result.stderr
    assert {path: path.read_bytes() for path in working_directory.iterdir()} == original_files


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (("score", "past.csv", "--model", "pickled", "--out", "out.csv"), "pickles"),
        (("score", "past.csv", "--model", "halved", "--out", "out.csv"), "damaged"),
        (("score", "lacking.csv", "--model", "model", "--out", "out.csv"), "'gpa'"),
        (("score", "past.csv", "--model", "model", "--out", "past.csv"), "input files"),
        (("score", "past.csv", "--model", "model", "--out", "out.pdf"), ".xlsx"),
        (("score", "absent.csv", "--model", "model", "--out", "out.csv"), "absent.csv"),
        (("report", "--model", "halved", "--out", "out.html"), "damaged"),
        (("report", "--model", "model", "--out", "model"), "input files"),
        (("train", "past.csv", "--out", "absent/model"), "existing directory"),
        (("train", "past.csv", "--out", "out", "--recipe", "best"), "hlr-stack"),
    ],
)
def test_commands_reject_invalid_input_without_writing(cli, working_directory, arguments, expected_message):
    (working_directory / "pickled").write_bytes(pickle.dumps([1]))
    (working_directory / "halved").write_bytes((working_directory / "model").read_bytes()[:20_000])
    make_cohort_frame().drop(columns="gpa").to_csv("lacking.csv", index=False)
    original_files = {path: path.read_bytes() for path in working_directory.iterdir()}
    result = cli(*arguments)
    assert result.exit_code == 2 and expected_message in result.stderr
    assert {path: path.read_bytes() for path in working_directory.iterdir()} == original_files


def test_score_and_report_import_no_training_library(pytestconfig, working_directory):
    script = """
import sys
sys.modules.update(dict.fromkeys(["xgboost", "lightgbm", "catboost", "sklearn", "shap"]))
from core.cli import main
main()
"""
    for command in (
        ("score", working_directory / "past.csv", "--out", working_directory / "a.csv"),
        ("report", "--out", working_directory / "a.html"),
    ):
        subprocess.run(
            [sys.executable, "-c", script, *command, "--model", working_directory / "model"],
            cwd=pytestconfig.rootpath,
            check=True,
        )
        assert command[-1].stat().st_size > 1000


def test_publish_json_has_stable_keys(cli):
    make_cohort_frame(60).drop(columns="outcome").to_csv("current.csv", index=False)
    summary = cli("publish", "current.csv", "--model", "model", "--json").json
    assert set(summary) == {
        *("status", "list", "list_name", "as_of", "checkpoint", "corrected_columns", "bands", "warnings"),
        *("new", "gone", "newly_high", "unassigned_high", "unmatched", "accepted", "as_of_time"),
    }
    assert (summary["new"], summary["gone"], summary["newly_high"]) == (60, 0, summary["bands"]["High"])


def test_score_counts_students_among_enrolments(cli):
    make_cohort_frame(30).iloc[[*range(30), *range(10)]].to_csv("current.csv", index=False)
    assert (
        "of 40 enrolments of 30 students:" in cli("score", "current.csv", "--model", "model", "--out", "out.csv").stdout
    )
