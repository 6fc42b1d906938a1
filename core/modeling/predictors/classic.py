"""Fitted learners that are not additive models, as the arrays that a model file stores."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from ..batching import iter_batches
from .additive import require_shape, softmax

_ROW_BATCH_SIZE = 2000


class BasePredictor(Protocol):
    """Has one output for two classes (that of class 1), and otherwise one per class."""

    def predict_margins(self, matrix: np.ndarray) -> np.ndarray: ...

    def validate(self, feature_count: int, output_count: int) -> None:
        """Raise `ValueError` unless the arrays are well-formed and match `feature_count` and `output_count`."""


@dataclass(frozen=True, eq=False)
class KnnPredictor:
    """k-nearest neighbours. `rows` are encoded training rows."""

    rows: np.ndarray
    labels: np.ndarray
    k: int

    @cached_property
    def _classifier(self) -> Any:
        from sklearn.neighbors import KNeighborsClassifier

        return KNeighborsClassifier(self.k, algorithm="brute").fit(self.rows, self.labels)

    def predict_margins(self, matrix: np.ndarray) -> np.ndarray:
        probabilities = self._classifier.predict_proba(matrix.astype(self.rows.dtype))
        return probabilities[:, 1:] if probabilities.shape[1] == 2 else probabilities

    def validate(self, feature_count: int, output_count: int) -> None:
        require_shape(self.rows, self.labels.size, feature_count)
        is_valid = self.labels.dtype.kind == "i" and self.labels.ndim == 1 and 1 <= self.k <= len(self.rows)
        if not is_valid or not np.array_equal(np.unique(self.labels), np.arange(max(2, output_count))):
            raise ValueError(f"k-NN needs integer labels of every class and at least k={self.k} rows")


@dataclass(frozen=True, eq=False)
class NaiveBayesPredictor:
    """Gaussian naive Bayes. Its outputs are probabilities."""

    means: np.ndarray
    variances: np.ndarray
    priors: np.ndarray

    def predict_margins(self, matrix: np.ndarray) -> np.ndarray:
        distances = [
            ((matrix - mean) ** 2 / variance + np.log(variance)).sum(axis=1)
            for mean, variance in zip(self.means, self.variances, strict=True)
        ]
        probabilities = softmax(np.log(self.priors) - np.column_stack(distances) / 2)
        return probabilities[:, 1:] if len(self.priors) == 2 else probabilities

    def validate(self, feature_count: int, output_count: int) -> None:
        require_shape(self.priors, max(2, output_count))
        require_shape(self.means, len(self.priors), feature_count)
        require_shape(self.variances, len(self.priors), feature_count)
        if min(self.priors.min(), self.variances.min()) < 1e-30:
            raise ValueError("naive Bayes variances and priors must be positive")


@dataclass(frozen=True, eq=False)
class RbfSvmPredictor:
    """An SVM with an RBF kernel. Its `support_vectors` are encoded training rows."""

    support_vectors: np.ndarray
    dual_coefficients: np.ndarray
    intercept: np.ndarray
    gamma: float

    def predict_margins(self, matrix: np.ndarray) -> np.ndarray:
        from sklearn.metrics.pairwise import rbf_kernel

        margins = np.empty((len(matrix), len(self.intercept)))
        for rows in iter_batches(len(matrix), _ROW_BATCH_SIZE):
            kernel = rbf_kernel(matrix[rows].astype(float), self.support_vectors, self.gamma)
            margins[rows] = kernel @ self.dual_coefficients
        return margins + self.intercept

    def validate(self, feature_count: int, output_count: int) -> None:
        require_shape(self.support_vectors, self.support_vectors.size // feature_count, feature_count)
        require_shape(self.dual_coefficients, len(self.support_vectors), output_count)
        require_shape(self.intercept, output_count)


@dataclass(frozen=True, eq=False)
class MlpPredictor:
    """A multilayer perceptron with ReLU activations."""

    weights: tuple[np.ndarray, ...]
    biases: tuple[np.ndarray, ...]

    def predict_margins(self, matrix: np.ndarray) -> np.ndarray:
        activations = matrix.astype(float)
        for weights, biases in zip(self.weights[:-1], self.biases, strict=False):
            activations = np.maximum(activations @ weights + biases, 0)
        return activations @ self.weights[-1] + self.biases[-1]

    def validate(self, feature_count: int, output_count: int) -> None:
        sizes = [feature_count, *(biases.size for biases in self.biases[:-1]), output_count]
        for layer, (weights, biases) in enumerate(zip(self.weights, self.biases, strict=True)):
            require_shape(weights, sizes[layer], sizes[layer + 1])
            require_shape(biases, sizes[layer + 1])


def count_stored_rows(predictor: BasePredictor) -> int:
    """Return the number of training rows, real or derived from individual students, that `predictor` stores."""
    if isinstance(predictor, KnnPredictor):
        return len(predictor.rows)
    return len(predictor.support_vectors) if isinstance(predictor, RbfSvmPredictor) else 0
