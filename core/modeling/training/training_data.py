"""Builds the training matrix from a labelled dataset, and provides the thread pool for fitting."""

import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from ...dataset.layout.schema import ColumnSpec
from ...errors import InputError
from ..learners.base import TrainingMatrix
from ..preprocessing.encoder import Encoder, Encoding
from .feature_selection import SelectionMethod, select_features
from .sequences import build_step_indices

_SMOTE_NEIGHBOURS = 5
_MAX_UNLABELLED_ROWS = 20_000
# A student's snapshots are alike, so together they count as this many rows at most.
_MAX_EFFECTIVE_SNAPSHOTS = 2
# From this effective size on, half the rounds at twice the learning rate have the same loss on snapshots.
_MIN_LARGE_HISTORY_ROWS = 8000


@dataclass(frozen=True, eq=False)
class LabelledDataset:
    """`labels` are class indices, `at_risk` is a mask of the classes, and one student's rows share a `group_ids` value.

    `unlabelled` holds the rows without an outcome, for semi-supervised recipes.
    """

    values: pd.DataFrame
    columns: list[ColumnSpec]
    labels: np.ndarray
    at_risk: np.ndarray
    group_ids: np.ndarray
    unlabelled: LabelledDataset | None = None

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def is_at_risk(self) -> np.ndarray:
        return self.at_risk[self.labels]

    @property
    def has_snapshots(self) -> bool:
        """Whether the rows are those of a rolling checkpoint."""
        return any(column.formula == "stage" for column in self.columns)

    @property
    def effective_row_count(self) -> int:
        """The number of independent rows, to which the learners are sized."""
        if not self.has_snapshots:
            return len(self)
        return int(np.bincount(self.group_ids).clip(max=_MAX_EFFECTIVE_SNAPSHOTS).sum())

    def take(self, rows: np.ndarray) -> Self:
        """Return the subset `rows`. The unlabelled rows of a student with an excluded labelled row are excluded too."""
        unlabelled = self.unlabelled
        if unlabelled is not None:
            excluded_groups = np.delete(self.group_ids, rows)[np.delete(self.labels, rows) >= 0]
            unlabelled = unlabelled.take(np.flatnonzero(~np.isin(unlabelled.group_ids, excluded_groups)))
        return replace(
            self,
            values=self.values.iloc[rows],
            labels=self.labels[rows],
            group_ids=self.group_ids[rows],
            unlabelled=unlabelled,
        )


def build_training_matrix(
    dataset: LabelledDataset,
    seed: int,
    encoding: Encoding = "compact",
    total_row_count: int | None = None,
    selection_method: SelectionMethod = "all",
) -> tuple[Encoder, TrainingMatrix]:
    """Return an encoder fitted on `dataset`, and the encoded rows.

    Raises `InputError` if every encoded column is constant.
    """
    encoder = Encoder.fit(dataset.values, dataset.columns, dataset.labels, encoding)
    matrix = encoder.transform_cross_fitted(dataset.values, dataset.labels, dataset.group_ids, seed)
    if not (matrix != matrix[0]).any():
        raise InputError(
            "Every input is constant or nearly constant, so no model can be trained. Add inputs that vary."
        )
    if selection_method != "all":
        selected = np.flatnonzero(select_features(matrix, dataset.labels, selection_method)[1])
        encoder = encoder.copy_with(features=[encoder.features[i] for i in selected])
        matrix = matrix.take(selected, axis=1)
    unlabelled = None
    if dataset.unlabelled is not None:
        rows = np.random.default_rng(seed).permutation(len(dataset.unlabelled))[:_MAX_UNLABELLED_ROWS]
        unlabelled = encoder.transform(dataset.unlabelled.values.iloc[rows])
    total_row_count = total_row_count or dataset.effective_row_count
    is_large_history = dataset.has_snapshots and total_row_count >= _MIN_LARGE_HISTORY_ROWS
    return encoder, TrainingMatrix(
        matrix,
        dataset.labels,
        len(dataset.at_risk),
        total_row_count,
        seed,
        source_indices=np.unique([feature.source_column for feature in encoder.features], return_inverse=True)[1],
        learning_rate_multiplier=2 if is_large_history else 1,
        is_large_history=is_large_history,
        group_ids=dataset.group_ids,
        steps=build_step_indices(encoder.features, dataset.columns),
        unlabelled=unlabelled,
    )


def apply_smote(train_set: TrainingMatrix) -> TrainingMatrix:
    from imblearn.over_sampling import SMOTE

    neighbour_count = min(_SMOTE_NEIGHBOURS, np.bincount(train_set.labels).min() - 1)
    matrix, labels = SMOTE(k_neighbors=neighbour_count, random_state=train_set.seed).fit_resample(
        train_set.matrix, train_set.labels
    )
    return replace(train_set, matrix=matrix, labels=labels)


@contextmanager
def create_thread_pool() -> Iterator[ThreadPoolExecutor]:
    """Yield a pool with one thread per available core, while native thread pools are limited to one thread."""
    import scipy.special  # noqa: F401  Loads SciPy's own BLAS, which the limit must reach too.
    from joblib import cpu_count
    from threadpoolctl import threadpool_limits

    pool = ThreadPoolExecutor(cpu_count())
    try:
        with threadpool_limits(1), warnings.catch_warnings():
            # A learner that has not converged is evaluated like any other, by its out-of-fold loss.
            warnings.filterwarnings("ignore", ".*converge", module="sklearn")
            yield pool
    finally:
        pool.shutdown(cancel_futures=True)
