"""The networks as learners. The default width depends on the training set size."""

from typing import Any

from ..base import SMALL_DATASET_ROWS, FittedLearner, Hyperparameters, Learner, TrainingMatrix, wrap_model


def _build_parameters(train_set: TrainingMatrix, overrides: Hyperparameters) -> dict[str, Any]:
    return {
        "width": 16 if train_set.total_row_count < SMALL_DATASET_ROWS else 32,
        **overrides,
        "random_state": train_set.seed,
    }


def _wrap_network(train_set: TrainingMatrix, model: Any) -> FittedLearner:
    return wrap_model(train_set, model, model.decision_function, lambda *_: model.network_)


def _fit_bilstm(train_set: TrainingMatrix, overrides: Hyperparameters) -> FittedLearner:
    from .classifiers import SequenceClassifier

    model = SequenceClassifier("bilstm", train_set.steps, **_build_parameters(train_set, overrides))
    return _wrap_network(train_set, model.fit(train_set.matrix, train_set.labels, train_set.validation_mask))


def _fit_cnn(train_set: TrainingMatrix, overrides: Hyperparameters) -> FittedLearner:
    from .classifiers import SequenceClassifier

    model = SequenceClassifier("cnn", **_build_parameters(train_set, overrides))
    return _wrap_network(train_set, model.fit(train_set.matrix, train_set.labels, train_set.validation_mask))


def _fit_deeps3vm(train_set: TrainingMatrix, overrides: Hyperparameters) -> FittedLearner:
    from .classifiers import DeepS3VM

    model = DeepS3VM(train_set.steps, **_build_parameters(train_set, overrides))
    real_row_count = len(train_set.drop_synthetic_rows().labels)
    model.fit(train_set.matrix, train_set.labels, train_set.validation_mask, train_set.unlabelled, real_row_count)
    return _wrap_network(train_set, model)


NEURAL_LEARNERS = {
    "bilstm": Learner("Bi-LSTM", _fit_bilstm),
    "deeps3vm": Learner("DeepS3VM", _fit_deeps3vm),
    "deeps3vm-known": Learner(
        "DeepS3VM without open students",
        lambda train_set, overrides: _fit_deeps3vm(train_set, overrides | {"unlabelled_C": 0}),
    ),
    "deeps3vm-real": Learner(
        "DeepS3VM without made-up students",
        lambda train_set, overrides: _fit_deeps3vm(train_set.drop_synthetic_rows(), overrides),
    ),
    "cnn": Learner("1-D CNN", _fit_cnn),
}
