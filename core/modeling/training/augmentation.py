"""Synthetic training rows. They are appended to the real rows, and are never derived from validation rows."""

from dataclasses import replace

import numpy as np

from ..learners.base import TrainingMatrix
from ..splits import assign_folds
from .recipes import Recipe
from .training_data import apply_smote

_VALIDATION_FOLD_COUNT = 7
# A large cohort is already diverse, and each extra row slows every learner.
_MAX_SYNTHETIC_ROWS = 5000
# As a fraction of a feature's standard deviation.
_JITTER_SCALE = 0.05


def augment_training_matrix(train_set: TrainingMatrix, recipe: Recipe) -> TrainingMatrix:
    """Return `train_set` with the recipe's synthetic rows. For networks, the validation rows are split off first."""
    if not recipe.has_networks:
        return apply_smote(train_set) if recipe.smote else train_set
    assert train_set.group_ids is not None
    validation_mask = assign_folds(train_set.labels, train_set.group_ids, train_set.seed, _VALIDATION_FOLD_COUNT) == 0
    augmented = replace(train_set, matrix=train_set.matrix[~validation_mask], labels=train_set.labels[~validation_mask])
    augmented = _append_perturbed_rows(augmented, recipe) if recipe.augmentation else augmented
    augmented = apply_smote(augmented) if recipe.smote else augmented
    synthetic_rows = slice((~validation_mask).sum(), None)
    labels = np.concatenate([train_set.labels, augmented.labels[synthetic_rows]])
    return replace(
        train_set,
        matrix=np.vstack([train_set.matrix, augmented.matrix[synthetic_rows]]),
        labels=labels,
        validation_mask=np.pad(validation_mask, (0, len(labels) - len(validation_mask))),
    )


def _append_perturbed_rows(train_set: TrainingMatrix, recipe: Recipe) -> TrainingMatrix:
    rng, matrix = np.random.default_rng(train_set.seed), train_set.matrix
    rows = rng.permutation(len(matrix))[:_MAX_SYNTHETIC_ROWS]
    if recipe.augmentation == "vae":
        from ..learners.neural.vae import VariationalAutoencoder

        autoencoder = VariationalAutoencoder(random_state=train_set.seed).fit(matrix, train_set.labels)
        synthetic = autoencoder.sample(matrix[rows], train_set.labels[rows])
    else:
        is_continuous = np.array([len(np.unique(column)) > 2 for column in matrix.T])
        synthetic = (
            matrix[rows] + rng.normal(size=matrix[rows].shape) * _JITTER_SCALE * matrix.std(axis=0) * is_continuous
        )
    return replace(
        train_set,
        matrix=np.vstack([matrix, synthetic.astype(matrix.dtype)]),
        labels=np.concatenate([train_set.labels, train_set.labels[rows]]),
    )
