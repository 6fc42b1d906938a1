import os

import pytest

from core.errors import InputError
from core.modeling.learners.neural import load_keras

pytestmark = pytest.mark.usefixtures("deep_learning")


@pytest.mark.parametrize("backend", [None, "torch"])
def test_load_keras_preserves_environment(monkeypatch, backend):
    monkeypatch.delenv("KERAS_BACKEND", raising=False)
    if backend:
        monkeypatch.setenv("KERAS_BACKEND", backend)
    assert load_keras().config.backend() == "jax"
    assert os.environ.get("KERAS_BACKEND") == backend


def test_load_keras_rejects_another_imported_backend(monkeypatch):
    monkeypatch.setattr(load_keras().config, "backend", lambda: "torch")
    with pytest.raises(InputError, match="imported Keras with 'torch'"):
        load_keras()
