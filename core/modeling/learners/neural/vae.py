"""A class-conditional variational autoencoder that generates synthetic training rows."""

from functools import lru_cache, partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from . import load_keras
from .jax_runner import BUILD_LOCK, ZERO_INITIALIZER, JaxRunner, compute_padded_width, sample_batches

_LATENT_SIZE, _HIDDEN_SIZE = 12, 64
# Standard deviation of the Gaussian reconstruction likelihood, for columns scaled to [0, 1].
_RECONSTRUCTION_STD = 0.15


@lru_cache(maxsize=4)
def _build_runner(feature_count: int, class_count: int) -> JaxRunner:
    keras = load_keras()
    dense, ops = partial(keras.layers.Dense, **ZERO_INITIALIZER), keras.ops
    row, label, noise = (keras.Input((size,)) for size in (feature_count, class_count, _LATENT_SIZE))
    hidden = dense(_HIDDEN_SIZE, "relu")(ops.concatenate([row, label], axis=1))
    mean, log_variance = dense(_LATENT_SIZE)(hidden), dense(_LATENT_SIZE)(hidden)
    latent = mean + ops.exp(log_variance / 2) * noise
    reconstruction = dense(feature_count)(dense(_HIDDEN_SIZE, "relu")(ops.concatenate([latent, label], axis=1)))

    def compute_negative_elbo(outputs: Any, rows: Any) -> Any:
        reconstruction, mean, log_variance = outputs
        divergence = (mean**2 + ops.exp(log_variance) - 1 - log_variance).sum(axis=1) / 2
        return ((reconstruction - rows) ** 2).sum(axis=1) / (2 * _RECONSTRUCTION_STD**2) + divergence

    return JaxRunner(keras.Model([row, label, noise], [reconstruction, mean, log_variance]), compute_negative_elbo)


class VariationalAutoencoder(BaseEstimator):
    """Conditioned on the class. `sample` draws one synthetic row from the latent neighbourhood of each row of `X`."""

    def __init__(self, epochs: int = 60, random_state: int | None = None) -> None:
        self.epochs = epochs
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64)
        self.classes_ = np.unique(y)
        self.data_min_, self.data_range_ = X.min(axis=0), np.ptp(X, axis=0)
        self.is_binary_ = np.array([len(np.unique(column)) <= 2 for column in X.T])
        rng = np.random.default_rng(self.random_state)
        runner, rows, labels = self._prepare_inputs(X, y)
        state = runner.initialize_state(rng)
        for _ in range(self.epochs):
            for batch in sample_batches(len(X), rng, min_batches=16, max_batches=40):
                noise = rng.standard_normal((len(batch), _LATENT_SIZE), np.float32)
                state, _ = runner.train_on_batch(state, [rows[batch], labels[batch], noise], rows[batch])
        self.weights_ = runner.get_weights(state)
        self.residual_std_ = (self._reconstruct_rows(X, y, rng) - rows[:, : X.shape[1]]).std(axis=0)
        return self

    def sample(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return one synthetic row per row of `X`, of the same class.

        Values stay in range, and binary columns stay binary.
        """
        check_is_fitted(self)
        rng = np.random.default_rng(self.random_state)
        reconstruction = self._reconstruct_rows(validate_data(self, X, dtype=np.float64, reset=False), y, rng)
        # Without the residual noise, synthetic rows would have less variance than real rows.
        continuous = (reconstruction + self.residual_std_ * rng.normal(size=reconstruction.shape)).clip(0, 1)
        return self.data_min_ + self.data_range_ * np.where(self.is_binary_, reconstruction > 0.5, continuous)

    def _prepare_inputs(self, X: np.ndarray, y: np.ndarray) -> tuple[JaxRunner, np.ndarray, np.ndarray]:
        rows = np.zeros((len(X), compute_padded_width(X.shape[1])), np.float32)
        rows[:, : X.shape[1]] = (X - self.data_min_) / np.where(self.data_range_ > 0, self.data_range_, 1)
        labels = np.eye(compute_padded_width(len(self.classes_)), dtype=np.float32)[np.searchsorted(self.classes_, y)]
        with BUILD_LOCK:
            return _build_runner(rows.shape[1], labels.shape[1]), rows, labels

    def _reconstruct_rows(self, X: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        runner, rows, labels = self._prepare_inputs(X, y)
        noise = rng.standard_normal((len(X), _LATENT_SIZE), np.float32)
        return runner.predict(self.weights_, [rows, labels, noise])[0][:, : X.shape[1]]
