"""The layers of each network. A model file names an architecture and cannot define its own layers."""

from functools import lru_cache
from typing import Any, Literal

from pydantic import Field

from ....serialization import FrozenModel
from . import load_keras
from .jax_runner import BUILD_LOCK, ZERO_INITIALIZER, JaxRunner

NetworkType = Literal["bilstm", "rnn", "cnn"]
MAX_TIME_STEPS = 24
_DROPOUT_RATE = 0.2


class Architecture(FrozenModel):
    """The input shape is (`step_count`, `feature_count`).

    `width` is the first layer's unit count. One output means a sigmoid.
    """

    network_type: NetworkType = Field(alias="layers")
    step_count: int = Field(ge=1, le=MAX_TIME_STEPS, alias="steps")
    feature_count: int = Field(ge=1, le=8192, alias="features")
    width: int = Field(ge=2, le=1024)
    output_count: int = Field(ge=1, le=64, alias="margins")


def get_runner(architecture: Architecture) -> JaxRunner:
    """Return the cached runner for `architecture`. Its outputs are the margins and the last hidden state."""
    with BUILD_LOCK:
        return _build_runner(architecture)


@lru_cache(maxsize=8)
def _build_runner(architecture: Architecture) -> JaxRunner:
    keras = load_keras()
    state = sequence = keras.Input((architecture.step_count, architecture.feature_count))
    builders = {"bilstm": _build_bilstm_layers, "rnn": _build_rnn_layers, "cnn": _build_cnn_layers}
    for layer in builders[architecture.network_type](keras.layers, architecture.width):
        state = layer(state)
    margins = keras.layers.Dense(architecture.output_count, **ZERO_INITIALIZER)(state)

    def compute_loss(outputs: Any, labels: Any) -> Any:
        if architecture.output_count == 1:
            return keras.ops.binary_crossentropy(labels.astype("float32"), outputs[0][:, 0], from_logits=True)
        return keras.ops.sparse_categorical_crossentropy(labels, outputs[0], from_logits=True)

    return JaxRunner(keras.Model([sequence], [margins, state]), compute_loss)


def _build_bilstm_layers(layers: Any, width: int) -> list[Any]:
    initializers = ZERO_INITIALIZER | {"recurrent_initializer": "zeros"}
    return [
        layers.Bidirectional(layers.LSTM(width, return_sequences=True, **initializers)),
        layers.Bidirectional(layers.GRU(width // 2, return_sequences=True, **initializers)),
        layers.Bidirectional(layers.LSTM(width // 2, **initializers)),
        layers.Dense(64, "relu", **ZERO_INITIALIZER),
        layers.Dropout(_DROPOUT_RATE, seed=0),
        layers.Dense(32, "relu", **ZERO_INITIALIZER),
        # The default momentum, 0.99, needs more steps to converge than a small cohort provides.
        layers.BatchNormalization(momentum=0.9),
        layers.Dropout(_DROPOUT_RATE, seed=0),
        layers.Dense(16, "relu", **ZERO_INITIALIZER),
        layers.Dense(8, "relu", **ZERO_INITIALIZER),
    ]


def _build_rnn_layers(layers: Any, width: int) -> list[Any]:
    initializers = ZERO_INITIALIZER | {"recurrent_initializer": "zeros"}
    return [
        layers.SimpleRNN(width, "relu", return_sequences=return_sequences, **initializers)
        for return_sequences in (True, True, False)
    ]


def _build_cnn_layers(layers: Any, width: int) -> list[Any]:
    """Return layers that convolve over a row's flattened features."""
    return [
        layers.Reshape((-1, 1)),
        layers.Conv1D(width // 2, 3, strides=2, padding="same", activation="relu", **ZERO_INITIALIZER),
        layers.MaxPooling1D(2),
        layers.Flatten(),
        layers.Dense(width, "relu", **ZERO_INITIALIZER),
    ]
