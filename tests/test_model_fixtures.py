"""Each release's model files, in tests/format_fixtures/VERSION/models, load whole and give the same scores."""

import io
import json
import zipfile
from typing import get_args

import numpy as np
import pytest
from fixture_models import compute_scores, read_scoring_inputs
from generate_format_fixtures import FIXTURES_DIRECTORY

from core.evaluation.analyses.results import AnalysisName
from core.findings import Message
from core.ingestion.readers.dispatch import InputFile
from core.model_file.archive import read_model, serialize_model

MODEL_PATHS = sorted(FIXTURES_DIRECTORY.glob("*/models/*.staycourse"))


def read_members(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    return json.loads(members.pop("model.json")), members


def assert_preserved(actual, expected, path="model.json"):
    """`actual` may have more keys than `expected`, and a structured message where `expected` has its text."""
    if isinstance(expected, dict):
        assert expected.keys() <= actual.keys(), path
        for key, value in expected.items():
            assert_preserved(actual[key], value, f"{path}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), path
        for index, value in enumerate(expected):
            assert_preserved(actual[index], value, f"{path}[{index}]")
    else:
        is_message = isinstance(expected, str) and isinstance(actual, dict)
        assert (str(Message.from_json(actual)) if is_message else actual) == expected, path


@pytest.fixture(params=MODEL_PATHS, ids=lambda path: f"{path.parents[1].name}-{path.stem}")
def model_path(request):
    manifest, _ = read_members(request.param.read_bytes())
    if any(part["kind"] == "network" for part in manifest["parts"]):
        request.getfixturevalue("deep_learning")
    return request.param


def test_model_reproduces_recorded_scores(model_path):
    model, expected = (
        read_model(InputFile.from_path(model_path)),
        json.loads(model_path.with_suffix(".json").read_text()),
    )
    actual = compute_scores(read_scoring_inputs(model_path.parent, expected["dataset"]), model)
    assert (actual["student_ids"], actual["bands"]) == (expected["student_ids"], expected["bands"])
    # Networks compute in float32, whose rounding depends on the processor.
    tolerance = 1e-4 if model.card.recipe.has_networks else 1e-9
    for name in ("probabilities", "contributions"):
        np.testing.assert_allclose(actual[name], expected[name], rtol=0, atol=tolerance, err_msg=name)


def test_model_keeps_all_content_when_saved_again(model_path):
    expected_manifest, expected_arrays = read_members(model_path.read_bytes())
    manifest, arrays = read_members(serialize_model(read_model(InputFile.from_path(model_path))))
    assert manifest.pop("format") >= expected_manifest.pop("format")
    assert_preserved(manifest, expected_manifest)
    assert arrays.keys() == expected_arrays.keys()
    for name, data in expected_arrays.items():
        np.testing.assert_array_equal(np.load(io.BytesIO(arrays[name])), np.load(io.BytesIO(data)), name, strict=True)


def test_model_card_renders(model_path, cli, tmp_path):
    result = cli("report", "--model", model_path, "--out", tmp_path / "card.html")
    assert result.exit_code == 0, result.stderr
    assert "</html>" in (tmp_path / "card.html").read_text()


@pytest.mark.parametrize("directory", sorted({path.parent for path in MODEL_PATHS}), ids=lambda path: path.parent.name)
def test_fixtures_cover_every_stored_variant(directory):
    manifests = [read_members(path.read_bytes())[0] for path in directory.glob("*.staycourse")]
    cards, parts = (
        [manifest["card"] for manifest in manifests],
        [part for manifest in manifests for part in manifest["parts"]],
    )
    recipe_names = {"default", "hlr-stack", "classic-stack", "course", "bilstm", "deeps3vm"}
    assert {card["recipe"]["name"] for card in cards} >= recipe_names
    assert {card["recipe"]["combiner"] for card in cards} >= {"margins", "probabilities", "boosting", "best"}
    assert {part["kind"] for part in parts} >= {"additive", "naive-bayes", "neighbours", "kernel", "perceptron"}
    assert len({part["architecture"]["layers"] for part in parts if part["kind"] == "network"}) >= 3
    assert {manifest["calibrator"]["method"] for manifest in manifests if manifest["calibrator"]} >= {
        "sigmoid",
        "isotonic",
    }
    assert any(card["capacity"] for card in cards)
    assert any(card["layout"]["outcome"]["next_term"] for card in cards)
    assert any(all(map(card["evidence"]["studies"].get, get_args(AnalysisName))) for card in cards)
