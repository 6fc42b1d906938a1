"""Runs a Keras model statelessly, with weights that the caller holds.

Compilation takes longer than a small fit, so all folds and threads share one compiled model with a fixed batch size.
"""

import math
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import load_keras

TRAIN_BATCH_SIZE = 128
_PREDICT_BATCH_SIZE = 512
# Keras cannot build or trace a model in two threads at once.
BUILD_LOCK = threading.RLock()
# Keras would compile a random initializer for each layer, and `initialize_state` overwrites them all.
ZERO_INITIALIZER = {"kernel_initializer": "zeros"}

Arrays = Sequence[np.ndarray]
State = tuple[list[Any], list[Any], list[Any]]


class JaxRunner:
    """`loss` takes the model's outputs and the targets, and returns the per-row loss."""

    def __init__(self, model: Any, loss: Callable[[Any, Any], Any]) -> None:
        self._model, self._loss = model, loss
        self._variables = [*model.trainable_variables, *model.non_trainable_variables]
        self._initial_values = [np.array(variable.value) for variable in self._variables]
        self._trainable_count = len(model.trainable_variables)
        indices = {id(variable): index for index, variable in enumerate(self._variables)}
        self._weight_indices = [indices[id(weight)] for weight in model.weights]
        self._optimizer = load_keras().optimizers.Adam(global_clipnorm=5.0)
        self._compiled: dict[str, Any] = {}

    @property
    def weight_shapes(self) -> list[tuple[int, ...]]:
        return [self._initial_values[index].shape for index in self._weight_indices]

    def initialize_state(self, rng: np.random.Generator) -> State:
        values = [
            _initialize_variable(variable.name, value, rng)
            for variable, value in zip(self._variables, self._initial_values, strict=True)
        ]
        with BUILD_LOCK:
            if not self._optimizer.built:
                self._optimizer.build(self._model.trainable_variables)
        return (
            values[: self._trainable_count],
            values[self._trainable_count :],
            [variable.value for variable in self._optimizer.variables],
        )

    def get_weights(self, state: State) -> tuple[np.ndarray, ...]:
        """Return the weights in the order of Keras's `get_weights`."""
        values = [*state[0], *state[1]]
        return tuple(np.array(values[index]) for index in self._weight_indices)

    def train_on_batch(self, state: State, inputs: Arrays, targets: np.ndarray) -> tuple[State, np.ndarray]:
        """Run one Adam step on `TRAIN_BATCH_SIZE` rows. Return the new state and the model's first output."""
        return self._call_compiled(self._run_train_step, state, list(inputs), targets)

    def predict(self, weights: Arrays, inputs: Arrays) -> list[np.ndarray]:
        values, row_count = list(self._initial_values), len(inputs[0])
        for index, weight in zip(self._weight_indices, weights, strict=True):
            values[index] = weight
        batch_outputs = []
        for start in range(0, row_count, _PREDICT_BATCH_SIZE):
            rows = np.arange(start, start + _PREDICT_BATCH_SIZE).clip(max=row_count - 1)
            batch_outputs.append(self._call_compiled(self._run_forward_pass, values, [array[rows] for array in inputs]))
        return [np.concatenate(outputs)[:row_count] for outputs in zip(*batch_outputs, strict=True)]

    def _call_compiled(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if function.__name__ not in self._compiled:
            import jax

            with BUILD_LOCK:
                if function.__name__ not in self._compiled:
                    self._compiled[function.__name__] = jax.jit(function).lower(*arguments).compile()
        return self._compiled[function.__name__](*arguments)

    def _run_forward_pass(self, values: list[Any], inputs: list[Any]) -> Any:
        return self._model.stateless_call(
            values[: self._trainable_count], values[self._trainable_count :], inputs, training=False
        )[0]

    def _run_train_step(self, state: State, inputs: list[Any], targets: Any) -> tuple[State, Any]:
        import jax

        def compute_loss(trainable: list[Any]) -> tuple[Any, Any]:
            outputs, non_trainable = self._model.stateless_call(trainable, state[1], inputs, training=True)
            return self._loss(outputs, targets).mean(), (outputs[0], non_trainable)

        gradients, (output, non_trainable) = jax.grad(compute_loss, has_aux=True)(state[0])
        trainable, optimizer_state = self._optimizer.stateless_apply(state[2], gradients, state[0])
        return (trainable, non_trainable, optimizer_state), output


def _initialize_variable(name: str, default: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a value from Keras's default initializer for `name`, drawn from `rng`."""
    if name == "kernel":
        limit = np.sqrt(6 / (sum(default.shape[-2:]) * np.prod(default.shape[:-2])))
        return rng.uniform(-limit, limit, default.shape).astype(default.dtype)
    if name == "recurrent_kernel":
        return np.linalg.qr(rng.normal(size=default.shape[::-1]))[0].T.astype(default.dtype)
    is_dropout_seed = default.dtype.kind in "ui"
    return rng.integers(2**31, size=default.shape).astype(default.dtype) if is_dropout_seed else default


def sample_batches(
    row_count: int, rng: np.random.Generator, min_batches: int = 8, max_batches: int = 100
) -> np.ndarray:
    """Return one epoch's row indices, with shape (batches, `TRAIN_BATCH_SIZE`).

    Rows repeat or are subsampled to fit the limits.
    """
    batch_count = min(max_batches, max(min_batches, math.ceil(row_count / TRAIN_BATCH_SIZE)))
    return np.resize(rng.permutation(row_count), (batch_count, TRAIN_BATCH_SIZE))


def compute_padded_width(feature_count: int) -> int:
    """Round `feature_count` up, so that folds that differ by a few rare categories share one compiled model."""
    return math.ceil(feature_count / 32) * 32
