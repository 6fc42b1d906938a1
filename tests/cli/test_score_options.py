"""Directory input, and the options that `score` rejects before Spark starts."""

import pandas as pd
import pytest
from factories import get_small_training, make_cohort_frame

from core.model_file.archive import serialize_model


@pytest.fixture
def run_score(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m").write_bytes(serialize_model(get_small_training().model))
    (tmp_path / "parts").mkdir()
    make_cohort_frame(40, seed=1).to_csv("parts/a.csv", index=False)
    return lambda *arguments: cli("score", "--model", "m", *arguments)


def test_score_partitioned_directory_matches_single_file(run_score, tmp_path):
    frame = make_cohort_frame(60, seed=2).sort_values("faculty").replace({"faculty": {"Arts": "Arts/Music"}})
    frame.to_parquet("split", partition_cols=["faculty"], index=False)
    frame.to_csv("whole.csv", index=False)
    assert (run_score("split", "--out", "a.csv").exit_code, run_score("whole.csv", "--out", "b.csv").exit_code) == (
        0,
        0,
    )
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "b.csv").read_bytes()
    assert len(pd.read_csv("a.csv")) == 60


def test_score_rejects_inconsistent_or_empty_directory(run_score, tmp_path):
    make_cohort_frame(40).drop(columns="gpa").to_csv("parts/b.csv", index=False)
    assert "parts/a.csv and parts/b.csv differ in the columns 'gpa'" in run_score("parts", "--out", "a.csv").stderr
    (tmp_path / "none").mkdir()
    assert "none holds no rows" in run_score("none", "--out", "a.csv").stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("parts --out parts/scores.csv", "is in the input directory"),
        ("parts", "(--out)"),
        ("--out a.csv", "Specify the file or folder"),
        ("parts --out a.csv --master local", "Add --engine spark"),
        ("parts --out a --output-format orc", "Add --engine spark"),
        ("parts --out a.csv --engine spark --input-option a=b", "--input-format"),
        ("parts --out a.csv --engine spark --append", "--output-format"),
        ("parts --out a.csv --engine spark --input-format csv --input-option header", "KEY=VALUE"),
        ("parts --out scores --engine spark", ".csv, .xlsx or .parquet"),
    ],
)
def test_score_rejects_incompatible_options(run_score, arguments, message):
    result = run_score(*arguments.split())
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.parametrize(("has_pyspark", "expected_message"), [(False, ".[spark]"), (True, "Java 17")])
def test_score_reports_missing_spark_dependency(run_score, monkeypatch, tmp_path, has_pyspark, expected_message):
    monkeypatch.setattr("core.workflows.scoring.spark.session.find_spec", lambda _: has_pyspark or None)
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    result = run_score("parts", "--out", "a.csv", "--engine", "spark")
    assert result.exit_code == 2
    assert expected_message in result.stderr
