"""Learning vector quantization (Kohonen's LVQ1)."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import pairwise_distances_argmin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data


class LVQ1(ClassifierMixin, BaseEstimator):
    """Nearest-prototype classifier with a few prototypes per class.

    Each step moves the prototype nearest to one row toward it if their classes agree, and away from it otherwise.
    Classes are sampled uniformly, so that the majority class does not displace a rare class's prototypes.
    """

    def __init__(
        self, n_prototypes: int = 6, n_steps: int = 2000, learning_rate: float = 0.05, random_state: int | None = None
    ) -> None:
        self.n_prototypes = n_prototypes
        self.n_steps = n_steps
        self.learning_rate = learning_rate
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        rng, class_counts = check_random_state(self.random_state), np.bincount(labels)
        initial_rows = np.concatenate(
            [rng.permutation(np.flatnonzero(labels == i))[: self.n_prototypes] for i in range(len(class_counts))]
        )
        self.prototype_classes_ = labels[initial_rows]
        # Initialised halfway to the class centroid, so that no prototype starts as an outlier inside another class.
        centroids = np.array([X[labels == i].mean(axis=0) for i in range(len(class_counts))])
        self.prototypes_ = (X[initial_rows] + centroids[self.prototype_classes_]) / 2
        sampled_rows = rng.choice(len(X), self.n_steps, p=1 / class_counts[labels] / len(class_counts))
        for row, rate in zip(sampled_rows, np.linspace(self.learning_rate, 0, self.n_steps), strict=True):
            differences = X[row] - self.prototypes_
            nearest = np.einsum("pf,pf->p", differences, differences).argmin()
            direction = 1 if self.prototype_classes_[nearest] == labels[row] else -1
            self.prototypes_[nearest] += differences[nearest] * (direction * rate)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        return self.classes_[self.prototype_classes_[pairwise_distances_argmin(X, self.prototypes_)]]
