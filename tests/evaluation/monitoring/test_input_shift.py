from datetime import date
from functools import cache

import numpy as np
import pandas as pd
import pytest
from factories import make_source_tables, train_test_model
from table_factories import make_student_frame

from core import api
from core.dataset.as_of import AsOf
from core.dataset.layout.schema import ColumnSpec, Layout
from core.errors import InputError
from core.evaluation.monitoring.feature_profiles import FeatureProfile
from core.evaluation.monitoring.input_shift import INPUT_SHIFT, detect_input_shift
from core.ingestion.readers.dispatch import InputFile
from core.model_file.archive import serialize_model
from core.workflows.publishing.gate import PublicationBlockedError
from core.workflows.publishing.publish import publish_files

RNG = np.random.default_rng(6)
PROGRAMMES = ["Arts", "Law", "Medicine", "Science"]


def detect_shift(past, current, *, importance=0.6, programmes=PROGRAMMES, **fields):
    """Return the shift of a feature `x`, in a model whose other feature is the programme."""
    past_frame, current_frame = (
        pd.DataFrame({"x": values, "programme": pd.Categorical(np.resize(names, len(values)))})
        for values, names in ((past, PROGRAMMES), (current, programmes))
    )
    columns = [ColumnSpec(name="x", **fields), ColumnSpec(name="programme", kind="category", programme=True)]
    profiles = {name: FeatureProfile.from_series(series) for name, series in past_frame.items()}
    return detect_input_shift(
        Layout(name="test", columns=columns), current_frame, profiles, {"x": importance, "programme": 1 - importance}
    )


TERM_COUNTS, SCORES = RNG.integers(1, 9, 1000).astype(float), RNG.normal(70, 8, 1000)
IS_RARE = RNG.random(1000) < 0.07
SHIFTS = {
    "constant at the minimum": (TERM_COUNTS, np.ones(200)),
    "lowest values": (TERM_COUNTS, np.resize([1.0, 2.0], 200)),
    "highest values": (SCORES, RNG.normal(88, 3, 200)),
    "amount that is never set": (IS_RARE * SCORES, np.zeros(200)),
    "amount that is never filled": (np.where(IS_RARE, SCORES, np.nan), np.full(200, np.nan)),
    "mostly blank": (SCORES, np.where(IS_RARE, SCORES, np.nan)),
    "flag that is never set": (pd.Categorical(np.where(IS_RARE, "Yes", "No")), pd.Categorical(["No"] * 200)),
    "first level only": (pd.Categorical(np.resize(list("abcde"), 1000)), pd.Categorical(["a"] * 200)),
}


@pytest.mark.parametrize("kind", SHIFTS)
def test_detect_input_shift_depends_on_importance(kind):
    past, current = SHIFTS[kind]
    fields = {"kind": "category" if isinstance(past, pd.Categorical) else "number"}
    assert list(detect_shift(past, current, **fields).descriptions) == ["x"]
    assert detect_shift(past, current, importance=0.1, **fields) is None
    assert detect_shift(past, past[:200], **fields) is None


def test_detect_input_shift_accepts_value_shared_by_intake():
    assert detect_shift(RNG.choice([0.3, 1.7, 2.0], 1000), np.full(200, -3.1)) is None
    assert detect_shift(RNG.choice([8000.0, 8500, 9000], 1000), np.full(200, 9250.0)) is None


def test_detect_input_shift_accepts_subgroup_at_end_of_range():
    assert detect_shift(SCORES, RNG.normal(88, 3, 200), programmes=["Medicine"]) is None
    assert detect_shift(SCORES, RNG.normal(55, 3, 25)) is None
    assert detect_shift(TERM_COUNTS, np.ones(200), programmes=["Arts"], known_at="term:1") is None


def test_detect_input_shift_finds_running_total_in_subgroup():
    assert detect_shift(TERM_COUNTS, np.ones(200), programmes=["Arts"])
    assert detect_shift(TERM_COUNTS, np.ones(15))


@cache
def train_model_on_total():
    frame = make_student_frame(600)
    rng = np.random.default_rng(7)
    credits = rng.uniform(*np.where(frame["outcome"] == "Dropout", [[6], [70]], [[40], [140]])).round()
    return train_test_model(frame.assign(total_credits=credits), include=["total_credits"]).model


CURRENT = make_student_frame(150, seed=1).drop(columns="outcome").assign(total_credits=RNG.integers(6, 17, 150))


def test_score_refuses_shifted_input_until_accepted(tmp_path):
    path = tmp_path / "model.staycourse"
    path.write_bytes(serialize_model(train_model_on_total()))
    with pytest.raises(InputError, match=r"'total_credits' is typically.*--exclude.*--accept input-shift"):
        api.score(CURRENT, path)
    with pytest.raises(InputError, match="Unknown finding code 'shift'"):
        api.score(CURRENT, path, accept="shift")
    with pytest.warns(api.ScoringWarning, match="total_credits"):
        assert len(api.score(CURRENT, path, accept=INPUT_SHIFT)) == len(CURRENT)


def test_publish_blocks_shifted_input_until_accepted(session):
    model_files = [InputFile("model.staycourse", serialize_model(train_model_on_total()))]
    arguments = (session, make_source_tables(CURRENT), model_files, AsOf(date.today()))
    with pytest.raises(PublicationBlockedError) as error:
        publish_files(*arguments)
    codes = {finding.code for finding in error.value.blocking}
    with pytest.raises(PublicationBlockedError, match=INPUT_SHIFT):
        publish_files(*arguments, accept=codes - {INPUT_SHIFT})
    assert INPUT_SHIFT in [finding.code for finding in publish_files(*arguments, accept=codes).report.blocking]


def test_score_command_writes_nothing_until_shift_is_accepted(cli, tmp_path):
    model_path, input_path, output_path = (tmp_path / name for name in ("m.staycourse", "current.csv", "scores.csv"))
    model_path.write_bytes(serialize_model(train_model_on_total()))
    CURRENT.to_csv(input_path, index=False)
    arguments = ("score", input_path, "--model", model_path, "--out", output_path)
    result = cli(*arguments)
    assert (result.exit_code, output_path.exists()) == (2, False)
    assert "--accept input-shift" in result.stderr
    cli(*arguments, "--accept", INPUT_SHIFT)
    assert len(pd.read_csv(output_path)) == len(CURRENT)
