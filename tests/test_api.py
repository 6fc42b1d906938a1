"""`import staycourse` against the command line, on the same data."""

import numpy as np
import pandas as pd
import pytest
from factories import get_simulated_dataset, make_cohort_frame

import staycourse

pytestmark = pytest.mark.filterwarnings("ignore::staycourse.ScoringWarning")
OPTIONS = {"outcome": "left", "at_risk": True, "id": "student_id", "intake": "started", "category": ["campus"]}
ARGUMENTS = "--outcome left --at-risk True --id student_id --intake started --category campus".split()  # noqa: SIM905


def write_typed_cohort(path, row_count, seed):
    """Write a CSV file and return it as a frame with float, date, categorical and boolean columns."""
    frame, rows = make_cohort_frame(row_count, seed=seed), np.arange(row_count)
    frame["student_id"] = pd.Series(rows + 5000, dtype="Int64").mask(rows == 3)
    frame["campus"] = pd.Series(np.where(frame["gpa"] < 2.3, 10, 20), dtype="Int64").mask(rows % 25 == 0)
    frame["started"] = [f"{2019 + row % 4}-09-01" for row in rows]
    frame["overdue"], frame["left"] = frame.pop("fees") == "Overdue", frame.pop("outcome") == "Left"
    frame.to_csv(path, index=False)
    typed_frame = pd.read_csv(path, parse_dates=["started"], dtype={"faculty": "category", "gpa": "float32"})
    assert [typed_frame[name].dtype.kind for name in ("student_id", "campus", "started", "left")] == [*"ffMb"]
    return typed_frame.set_axis(rows[::-1] // 2)


@pytest.fixture(scope="module")
def model():
    return staycourse.train(make_cohort_frame())


def test_api_matches_cli_and_does_not_mutate_frames(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    past, current = write_typed_cohort("past.csv", 600, 0), write_typed_cohort("current.csv", 150, 1)
    originals = past.copy(), current.copy()

    assert staycourse.check(past, **OPTIONS) == cli("check", "past.csv", *ARGUMENTS, "--json").json
    model = staycourse.train(past, seed=3, **OPTIONS)
    scores = staycourse.score(current, model)

    cli_summary = cli("train", "past.csv", *ARGUMENTS, "--seed", 3, "--out", "theirs", "--json").json
    assert all(model.summary[key] == cli_summary[key] for key in ("test", "left_out", "rows", "bands", "warnings"))
    model.save("ours")
    for model_path in ("ours", "theirs"):
        assert cli("score", "current.csv", "--model", model_path, "--out", "a.parquet").exit_code == 0
        pd.testing.assert_frame_equal(scores, pd.read_parquet("a.parquet").set_axis(current.index), check_exact=True)
    assert staycourse.score("current.csv", staycourse.load("theirs")).equals(scores.reset_index(drop=True))
    pd.testing.assert_frame_equal(past, originals[0])
    pd.testing.assert_frame_equal(current, originals[1])


def test_join_and_records_accept_frames_or_paths(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    past = get_simulated_dataset().past.drop(columns="fees_overdue")
    tables = {
        "past": past,
        "fees": get_simulated_dataset().past[["student_id", "fees_overdue"]],
        "terms": get_simulated_dataset().records,
    }
    for name, frame in tables.items():
        frame.to_csv(f"{name}.csv", index=False)
    table_options = ("--join", "fees.csv", "--records", "terms.csv")
    assert cli("train", "past.csv", *table_options, "--checkpoint", "term:1", "--out", "m").exit_code == 0
    assert cli("score", "past.csv", *table_options, "--model", "m", "--out", "a.parquet").exit_code == 0

    model = staycourse.train(past, join=tables["fees"], records=[tables["terms"]], checkpoint="term:1")

    scores = staycourse.score(past, model, join="fees.csv", records=tables["terms"])
    pd.testing.assert_frame_equal(scores, pd.read_parquet("a.parquet").set_axis(past.index), check_exact=True)


def test_score_preserves_frame_index(model):
    frame = make_cohort_frame(30, seed=1)
    expected = staycourse.score(frame, model)
    by_id = staycourse.score(frame.set_index("student_id"), model)
    assert by_id["student_id"].tolist() == by_id.index.tolist() == frame["student_id"].tolist()
    frame.loc[4] = np.nan
    assert staycourse.score(frame, model).equals(expected.drop(index=4))


def test_score_warns_on_drift(model):
    frame = make_cohort_frame(200, seed=1)
    with pytest.warns(staycourse.ScoringWarning, match="'gpa' differs from past students"):
        staycourse.score(frame.assign(gpa=frame["gpa"] - 0.8), model)


@pytest.mark.parametrize(
    ("call", "expected_message"),
    [
        (lambda frame, model: staycourse.score(frame.drop(columns="gpa"), model), "lacks columns .* 'gpa'"),
        (lambda frame, model: staycourse.score(frame, model, outcome="fees"), "no option 'outcome'"),
        (lambda frame, model: staycourse.score(frame[:0], model), "has no rows"),
        (lambda frame, model: staycourse.score(frame.assign(gpa=[[1]] * 30), model), "nested values in 'gpa'"),
        (lambda frame, model: staycourse.score(frame.to_numpy(), model), "DataFrame or a path"),
        (lambda frame, _: staycourse.check(pd.concat([frame, frame["gpa"]], axis=1)), "several columns called 'gpa'"),
        (lambda frame, _: staycourse.train(frame, outcome="grade"), "no column 'grade'"),
        (lambda frame, _: staycourse.train(frame, checkpoint=["start", "term:1"]), "one checkpoint"),
        (lambda *_: staycourse.load(__file__), "not a StayCourse model"),
    ],
)
def test_invalid_input_raises_input_error(model, call, expected_message):
    with pytest.raises(staycourse.InputError, match=expected_message):
        call(make_cohort_frame(30, seed=1), model)
