"""A fitted network as stored in a model file: its architecture and its Keras weights."""

from dataclasses import dataclass

import numpy as np

from ....serialization import FrozenModel
from ...batching import iter_batches
from ...predictors.additive import require_shape, softmax
from .architectures import Architecture, get_runner

_ROW_BATCH_SIZE = 8192


class EpochMetrics(FrozenModel):
    """Loss and accuracy on the training rows and on the early-stopping validation rows."""

    loss: float
    accuracy: float
    validation_loss: float
    validation_accuracy: float


def build_sequences(matrix: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Return an array of shape (rows, time steps, features). `steps` holds column indices, with -1 for zero padding."""
    return np.pad(matrix.astype(np.float32), ((0, 0), (0, 1)))[:, steps]


@dataclass(frozen=True, eq=False)
class NetworkPredictor:
    """With `svm`, the network's probabilities are averaged with those of a linear model of its last hidden state.

    `svm` has one row of coefficients per hidden unit, followed by the intercepts.
    """

    architecture: Architecture
    steps: np.ndarray
    weights: tuple[np.ndarray, ...]
    svm: np.ndarray | None = None

    def predict_margins_and_states(self, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        runner = get_runner(self.architecture)
        batches = iter_batches(len(matrix), _ROW_BATCH_SIZE)
        outputs = [runner.predict(self.weights, [build_sequences(matrix[rows], self.steps)]) for rows in batches]
        margins, states = (np.concatenate(arrays, dtype=float) for arrays in zip(*outputs, strict=True))
        return margins, states

    def predict_margins(self, matrix: np.ndarray) -> np.ndarray:
        margins, states = self.predict_margins_and_states(matrix)
        if self.svm is None:
            return margins
        mean = (softmax(margins) + softmax(np.einsum("rs,sm->rm", states, self.svm[:-1]) + self.svm[-1])) / 2
        log_probabilities = np.log(mean.clip(1e-15))
        return log_probabilities[:, 1:] - log_probabilities[:, :1] if margins.shape[1] == 1 else log_probabilities

    def validate(self, feature_count: int, output_count: int) -> None:
        architecture, steps = self.architecture, self.steps
        if steps.shape != (architecture.step_count, architecture.feature_count) or steps.dtype.kind != "i":
            raise ValueError(f"the network's steps, {steps.dtype} {steps.shape}, do not match its architecture")
        if steps.min() < -1 or steps.max() >= feature_count or architecture.output_count != output_count:
            raise ValueError(f"the network does not match {feature_count} features and {output_count} outputs")
        shapes = get_runner(architecture).weight_shapes
        if len(shapes) != len(self.weights):
            raise ValueError(f"the network needs {len(shapes)} weight arrays; got {len(self.weights)}")
        for weight, shape in zip(self.weights, shapes, strict=True):
            require_shape(weight, *shape, dtype=np.float32)
        if self.svm is not None:
            require_shape(self.svm, shapes[-2][0] + 1, output_count)
        if not np.isfinite(self.predict_margins(np.zeros((1, feature_count), np.float32))).all():
            raise ValueError("the network's output is not finite")
