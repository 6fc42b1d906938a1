"""The training set before and after SMOTE, projected onto its first two principal components."""

import numpy as np

from ...modeling.learners.base import TrainingMatrix
from ...modeling.training.training_data import apply_smote
from .results import SmoteProjection

# Rows are counted on a grid, so that the report holds no individual's coordinates.
_GRID_SIZE = 36


def project_smote(training_matrix: TrainingMatrix) -> SmoteProjection:
    from sklearn.decomposition import PCA

    def pad_to_two_columns(matrix: np.ndarray) -> np.ndarray:
        return np.pad(matrix, ((0, 0), (0, max(0, 2 - matrix.shape[1]))))

    pca = PCA(2, random_state=training_matrix.seed).fit(pad_to_two_columns(training_matrix.matrix))
    low, high = np.quantile(pca.transform(pad_to_two_columns(training_matrix.matrix)), [0.002, 0.998], axis=0)

    def count_by_grid_cell(dataset: TrainingMatrix) -> list[list[list[int]]]:
        coordinates = (
            ((pca.transform(pad_to_two_columns(dataset.matrix)) - low) / (high - low).clip(1e-9) * _GRID_SIZE)
            .clip(0, _GRID_SIZE - 1)
            .astype(int)
        )
        by_class = (
            np.unique(coordinates[dataset.labels == i], axis=0, return_counts=True) for i in range(dataset.class_count)
        )
        return [np.column_stack(histogram).tolist() for histogram in by_class]

    return SmoteProjection(
        explained_variance_ratio=pca.explained_variance_ratio_.tolist(),
        before=count_by_grid_cell(training_matrix),
        after=count_by_grid_cell(apply_smote(training_matrix)),
    )
