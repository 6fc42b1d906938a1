import io
import json
import pickle
import zipfile

import numpy as np
import pytest
from factories import THREE_CLASSES, TWO_CLASSES, get_small_training, make_cohort_frame, train_test_model
from hypothesis import given, settings
from hypothesis import strategies as st

from core.errors import InputError
from core.findings import render_messages
from core.ingestion.readers.dispatch import InputFile
from core.model_file.archive import FORMAT_VERSION, read_model, serialize_model


def get_archive_members(model):
    with zipfile.ZipFile(io.BytesIO(serialize_model(model))) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def read_model_from_members(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return read_model(InputFile("model.staycourse", buffer.getvalue()))


def serialize_array(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


@pytest.mark.parametrize("classes", [TWO_CLASSES, THREE_CLASSES])
@pytest.mark.parametrize("recipe", ["default", "every learner", "hlr-stack"])
def test_model_round_trip_preserves_card_and_predictions(classes, recipe):
    training = get_small_training(classes, recipe)
    loaded_model = read_model_from_members(get_archive_members(training.model))
    assert loaded_model.card == training.model.card
    np.testing.assert_array_equal(
        loaded_model.predictor.predict(training.values), training.model.predictor.predict(training.values)
    )


def test_model_file_contains_no_id_or_unparsed_cell():
    cohort = make_cohort_frame().astype({"gpa": object})
    cohort.loc[1, "student_id"] = cohort.loc[0, "student_id"]
    cohort.loc[2, "gpa"] = "see Ana's note"
    training = train_test_model(cohort)
    warning_text = " ".join(render_messages(training.warnings))
    assert cohort.loc[0, "student_id"] in warning_text and "see Ana's note" in warning_text
    manifest_json = get_archive_members(training.model)["model.json"].decode()
    assert "Ana" not in manifest_json
    assert not any(
        f"{quote}{student_id}{quote}" in manifest_json for student_id in cohort["student_id"] for quote in "'\""
    )


@pytest.mark.parametrize(
    ("data", "cause"),
    [(pickle.dumps({"model": 1}), "pickles"), (b"", "not a StayCourse model"), (b"PK\x03\x04 and no more", "damaged")],
)
def test_read_model_rejects_other_file_types(data, cause):
    with pytest.raises(InputError, match=cause):
        read_model(InputFile("model.staycourse", data))


def test_read_model_rejects_later_format():
    members = get_archive_members(get_small_training().model)
    members["model.json"] = json.dumps(json.loads(members["model.json"]) | {"format": FORMAT_VERSION + 1})
    with pytest.raises(InputError, match="Upgrade"):
        read_model_from_members(members)


@pytest.mark.parametrize(
    ("member", "corrupt_array"),
    [
        ("0/left.npy", lambda array: np.where(array > 0, 0, array).astype(np.int32)),
        ("0/feature.npy", lambda array: np.where(array >= 0, 9999, array).astype(np.int32)),
        ("0/value.npy", lambda array: array * np.nan),
        ("0/cover.npy", lambda array: array * 0),
        ("0/slopes.npy", lambda array: array[1:]),
        ("reference.npy", lambda array: array.astype(object)),
    ],
)
def test_read_model_rejects_invalid_arrays(member, corrupt_array):
    members = get_archive_members(get_small_training().model)
    members[member] = serialize_array(corrupt_array(np.load(io.BytesIO(members[member]))))
    with pytest.raises(InputError, match="damaged"):
        read_model_from_members(members)


@settings(max_examples=60)
@given(st.floats(0, 0.999), st.integers(1, 255))
def test_read_model_rejects_or_ignores_corrupt_byte(position, bit_mask):
    training = get_small_training()
    data = bytearray(serialize_model(training.model))
    data[int(position * len(data))] ^= bit_mask
    try:
        loaded_model = read_model(InputFile("model.staycourse", bytes(data)))
    except InputError:
        return
    assert serialize_model(loaded_model) == serialize_model(training.model)
