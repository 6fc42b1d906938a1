"""What every learner is fitted on, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from ..predictors.classic import BasePredictor

Hyperparameter = int | float | str
Hyperparameters = dict[str, Hyperparameter]
OutputType = Literal["log-odds", "probabilities", "votes"]

SMALL_DATASET_ROWS = 1500


class _BoosterSize(NamedTuple):
    """Default booster hyperparameters for a training set of at least `min_rows` rows."""

    min_rows: int
    rounds: int
    xgboost_depth: int
    lightgbm_leaves: int
    catboost_depth: int


_BOOSTER_SIZES = (
    _BoosterSize(0, 50, 2, 6, 5),
    _BoosterSize(700, 100, 3, 6, 5),
    _BoosterSize(2000, 100, 4, 10, 5),
    _BoosterSize(8000, 100, 6, 24, 6),
)


@dataclass(frozen=True)
class TrainingMatrix:
    """The encoded data that a learner is fitted on.

    `total_row_count` is the size of the whole training set, so that folds get the final fit's default hyperparameters.
    `group_ids` has one entry per real row; synthetic rows follow the real ones. `source_indices` identifies each
    column's source column. A `learning_rate_multiplier` of 2 also halves a booster's rounds.
    `is_large_history` marks the snapshots of many students, on which the slowest fits are reduced.

    For networks only: `steps` holds each time step's column indices, `validation_mask` marks the early-stopping rows,
    and `unlabelled` holds the rows without a label.
    """

    matrix: np.ndarray
    labels: np.ndarray
    class_count: int
    total_row_count: int
    seed: int
    source_indices: np.ndarray
    learning_rate_multiplier: int = 1
    is_large_history: bool = False
    group_ids: np.ndarray | None = None
    steps: np.ndarray | None = None
    validation_mask: np.ndarray | None = None
    unlabelled: np.ndarray | None = None

    def drop_synthetic_rows(self) -> Self:
        real_rows = slice(None if self.group_ids is None else len(self.group_ids))
        validation_mask = None if self.validation_mask is None else self.validation_mask[real_rows]
        return replace(
            self, matrix=self.matrix[real_rows], labels=self.labels[real_rows], validation_mask=validation_mask
        )

    @property
    def output_count(self) -> int:
        return 1 if self.class_count == 2 else self.class_count

    @property
    def estimator_count(self) -> int:
        """The default size of scikit-learn's ensembles."""
        return 100 if self.total_row_count < SMALL_DATASET_ROWS else 200

    @property
    def booster_size(self) -> _BoosterSize:
        size = max(size for size in _BOOSTER_SIZES if size.min_rows <= self.total_row_count)
        return size._replace(rounds=size.rounds // self.learning_rate_multiplier)

    def compute_column_fraction(self, default: float) -> float:
        """Return the column subsampling rate: `default`, raised to sample at least four columns."""
        return min(1.0, max(default, 4 / self.matrix.shape[1]))


@dataclass(frozen=True)
class FittedLearner:
    """A library's fitted model. Without a `converter`, it can be evaluated but not deployed."""

    model: Any
    dimensions: tuple[int, int]
    decision_function: Callable[[np.ndarray], np.ndarray]
    converter: Callable[[Any, int, int], BasePredictor] | None

    def predict_margins(self, matrix: np.ndarray) -> np.ndarray:
        """Return the library's raw additive output, with shape (rows, outputs)."""
        return np.asarray(self.decision_function(matrix), float).reshape(len(matrix), -1)[:, -self.dimensions[1] :]

    def to_predictor(self) -> BasePredictor:
        assert self.converter is not None
        return self.converter(self.model, *self.dimensions)


def wrap_model(
    train_set: TrainingMatrix,
    model: Any,
    decision_function: Callable[..., Any],
    converter: Callable[..., BasePredictor] | None,
) -> FittedLearner:
    return FittedLearner(model, (train_set.matrix.shape[1], train_set.output_count), decision_function, converter)


def wrap_predictor(train_set: TrainingMatrix, predictor: BasePredictor) -> FittedLearner:
    return wrap_model(train_set, predictor, predictor.predict_margins, lambda *_: predictor)


@dataclass(frozen=True)
class Learner:
    """`output_type` is the scale of its margins, and `library` the module to import before it is fitted in a thread."""

    label: str
    fit: Callable[[TrainingMatrix, Hyperparameters], FittedLearner]
    output_type: OutputType = "log-odds"
    library: str = "sklearn.ensemble"
