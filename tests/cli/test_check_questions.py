import json

from factories import make_cohort_frame

FRAME = make_cohort_frame(200)
FRAME["outcome"] = FRAME["outcome"].map({"Left": "Q7", "Stayed": "Z2"})


def test_check_exits_2_until_question_is_answered(cli, tmp_path):
    FRAME.to_csv(path := tmp_path / "past.csv", index=False)
    result = cli("check", path, "--json")
    assert result.exit_code == 2 and "--at-risk" in result.stderr
    assert json.loads(result.stdout)["question"]["code"] == "at-risk-unknown"
    assert cli("check", path, "--json", "--at-risk", "Q7").json["question"] is None


def test_check_asks_current_students_no_training_question(cli, tmp_path):
    current = FRAME.assign(outcome=FRAME["outcome"].where(FRAME.index < 20))
    current.to_csv(path := tmp_path / "current.csv", index=False)
    assert cli("check", path).exit_code == 0
