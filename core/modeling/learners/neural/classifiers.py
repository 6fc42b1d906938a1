"""The networks as scikit-learn classifiers."""

from dataclasses import replace
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ...predictors.additive import compute_log_losses, softmax
from ..s3vm import S3VM
from .architectures import Architecture, NetworkType, get_runner
from .jax_runner import compute_padded_width, sample_batches
from .network import EpochMetrics, NetworkPredictor, build_sequences

_MAX_VALIDATION_ROWS = 4096


class _NetworkClassifier(ClassifierMixin, BaseEstimator):
    network_: NetworkPredictor

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        check_is_fitted(self)
        margins = self.network_.predict_margins(validate_data(self, X, reset=False))
        return margins[:, 0] if margins.shape[1] == 1 else margins

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        margins = self.decision_function(X)
        return softmax(margins.reshape(len(margins), -1))

    def predict(self, X: np.ndarray) -> np.ndarray:
        class_indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[class_indices]

    def _validate_and_split(
        self, X: np.ndarray, y: np.ndarray, validation_mask: np.ndarray | None
    ) -> tuple[np.ndarray, ...]:
        """Return the validated matrix, the encoded labels, the training row indices and the validation row indices."""
        X, y = validate_data(self, X, y)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(f"{type(self).__name__} needs at least 2 classes in `y`; got 1 class.")
        if validation_mask is None:
            return X, labels, np.arange(len(X)), np.arange(len(X))
        return X, labels, np.flatnonzero(~validation_mask), np.flatnonzero(validation_mask)


class SequenceClassifier(_NetworkClassifier):
    """A network that reads each row as a sequence, trained with Adam.

    `steps` lists the column indices of each time step, with -1 for padding. By default a row is one time step. Rows in
    `fit`'s `validation_mask` are excluded from training and used for early stopping: training stops after `patience`
    epochs without improvement, and the best weights are restored. Without a mask, the training rows are used.
    """

    def __init__(
        self,
        network_type: NetworkType = "bilstm",
        steps: np.ndarray | None = None,
        width: int = 32,
        epochs: int = 200,
        patience: int = 15,
        random_state: int | None = None,
    ) -> None:
        self.network_type = network_type
        self.steps = steps
        self.width = width
        self.epochs = epochs
        self.patience = patience
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray, validation_mask: np.ndarray | None = None) -> Self:
        X, labels, train_rows, validation_rows = self._validate_and_split(X, y, validation_mask)
        steps = np.arange(X.shape[1])[None] if self.steps is None else np.asarray(self.steps)
        steps = np.pad(steps, ((0, 0), (0, compute_padded_width(steps.shape[1]) - steps.shape[1])), constant_values=-1)
        class_count = len(self.classes_)
        architecture = Architecture(
            network_type=self.network_type,
            step_count=len(steps),
            feature_count=steps.shape[1],
            width=self.width,
            output_count=1 if class_count == 2 else class_count,
        )
        runner, rng = get_runner(architecture), np.random.default_rng(self.random_state)
        validation_rows = rng.permutation(validation_rows)[:_MAX_VALIDATION_ROWS]
        # SMOTE balances the training classes, so the validation rows are weighted to match.
        validation_counts = np.bincount(labels[validation_rows], minlength=class_count)
        class_weights = np.bincount(labels[train_rows], minlength=class_count) / validation_counts.clip(1)
        state, best_loss, best_epoch = runner.initialize_state(rng), np.inf, 0
        self.history_: list[EpochMetrics] = []
        for epoch in range(self.epochs):
            rows, outputs = train_rows[sample_batches(len(train_rows), rng)], []
            for sequences, targets in zip(
                np.split(build_sequences(X[rows.ravel()], steps), len(rows)), labels[rows], strict=True
            ):
                state, margins = runner.train_on_batch(state, [sequences], targets.astype(np.int32))
                outputs.append(margins)
            network = NetworkPredictor(architecture, steps.astype(np.int32), runner.get_weights(state))
            loss, accuracy = _compute_loss_and_accuracy(
                np.concatenate(outputs), labels[rows.ravel()], np.ones(class_count)
            )
            validation_loss, validation_accuracy = _compute_loss_and_accuracy(
                network.predict_margins(X[validation_rows]), labels[validation_rows], class_weights
            )
            self.history_.append(
                EpochMetrics(
                    loss=loss,
                    accuracy=accuracy,
                    validation_loss=validation_loss,
                    validation_accuracy=validation_accuracy,
                )
            )
            if validation_loss < best_loss:
                self.network_, best_loss, best_epoch = network, validation_loss, epoch
            elif epoch - best_epoch >= self.patience:
                break
        return self


def _compute_loss_and_accuracy(margins: np.ndarray, labels: np.ndarray, class_weights: np.ndarray) -> list[float]:
    probabilities = softmax(margins.astype(float))
    row_metrics = (compute_log_losses(probabilities, labels), probabilities.argmax(axis=1) == labels)
    return np.average(row_metrics, axis=1, weights=class_weights[labels]).tolist()


class DeepS3VM(_NetworkClassifier):
    """Three ReLU recurrent layers and an S3VM on their last hidden state. The two models' probabilities are averaged.

    The S3VM also uses the `unlabelled` rows passed to `fit`, in the class balance of the training rows among the first
    `real_row_count`, which synthetic rows follow. Its Platt scaling is fitted on the rows in `validation_mask`, on
    which neither model is trained. The parameters are those of `SequenceClassifier` and `S3VM`.
    """

    def __init__(
        self,
        steps: np.ndarray | None = None,
        width: int = 32,
        epochs: int = 200,
        patience: int = 15,
        C: float = 0.1,
        unlabelled_C: float = 0.05,
        random_state: int | None = None,
    ) -> None:
        self.steps = steps
        self.width = width
        self.epochs = epochs
        self.patience = patience
        self.C = C
        self.unlabelled_C = unlabelled_C
        self.random_state = random_state

    def fit(
        self,
        X: np.ndarray,
        y: np.ndarray,
        validation_mask: np.ndarray | None = None,
        unlabelled: np.ndarray | None = None,
        real_row_count: int | None = None,
    ) -> Self:
        X, labels, train_rows, validation_rows = self._validate_and_split(X, y, validation_mask)
        rnn = SequenceClassifier("rnn", self.steps, self.width, self.epochs, self.patience, self.random_state)
        network, self.history_ = rnn.fit(X, labels, validation_mask).network_, rnn.history_
        states = network.predict_margins_and_states(X if unlabelled is None else np.vstack([X, unlabelled]))[1]
        # One scale for all units, so that a rarely active unit is not amplified.
        mean, scale = states[train_rows].mean(axis=0), max(states[train_rows].std(axis=0).mean(), 1e-6)
        states = (states - mean) / scale
        real_rows = train_rows[train_rows < (real_row_count or len(X))]
        class_counts = np.bincount(labels[real_rows], minlength=len(self.classes_))
        svm = S3VM(self.C, self.unlabelled_C)
        svm.fit(states[train_rows], labels[train_rows], states[len(X) :], class_counts)
        rows = validation_rows if len(np.unique(labels[validation_rows])) == len(self.classes_) else np.arange(len(X))
        platt = LogisticRegression().fit(states[rows] @ svm.coef_.T + svm.intercept_, labels[rows])
        coefficients = svm.coef_.T @ platt.coef_.T / scale
        intercept = platt.coef_ @ svm.intercept_ + platt.intercept_ - mean @ coefficients
        self.network_ = replace(network, svm=np.vstack([coefficients, intercept]))
        return self
