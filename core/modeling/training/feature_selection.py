"""Filter feature selection, computed on training rows only."""

from typing import Literal

import numpy as np
from pydantic import Field

from ...serialization import FrozenModel
from ..metrics import compute_auc
from ..preprocessing.encoder import Encoder

# "lvq" keeps features with univariate predictive power. "uncorrelated" drops those correlated with an earlier one.
# "bagging and lvq" also requires an importance in bagged trees above that of the feature's own permuted copy.
SelectionMethod = Literal["all", "lvq", "bagging and lvq", "uncorrelated"]
MIN_IMPORTANCE = 0.51
MAX_CORRELATION = 0.9
_BAGGED_TREE_COUNT = 25
_MAX_BOOTSTRAP_ROWS = 1000


class FeatureSelectionResult(FrozenModel):
    """`scores` maps each feature to its best encoded column's score: the highest importance or the lowest correlation.

    `lvq_accuracy` is LVQ's cross-validated balanced accuracy with all features and with the selected ones.
    `bagging_scores` has the bagged trees' importance less that of a permuted copy, if the method uses them.
    """

    scores: dict[str, float]
    dropped: tuple[str, ...]
    lvq_accuracy: tuple[float, float] | None = None
    bagging_scores: dict[str, float] = Field(default_factory=dict, exclude_if=lambda value: not value)


def select_features(matrix: np.ndarray, labels: np.ndarray, method: SelectionMethod) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's score and the selection mask. At least one column is selected."""
    if method == "bagging and lvq":
        scores, is_selected = select_features(matrix, labels, "lvq")
        is_important = is_selected & (_compute_bagging_scores(matrix, labels) > 0)
        return scores, is_important if is_important.any() else is_selected
    if method == "lvq":
        positive_classes = np.unique(labels)[int(labels.max() == 1) :]
        scores = np.array(
            [0.5 + max(abs(compute_auc(column, labels == i) - 0.5) for i in positive_classes) for column in matrix.T]
        )
        return scores, (scores > MIN_IMPORTANCE) | (scores == scores.max())
    standardized = (matrix - matrix.mean(axis=0, dtype=float)) / matrix.std(axis=0, dtype=float).clip(1e-9)
    correlations = np.abs(standardized.T @ standardized) / len(matrix)
    scores, is_selected = np.zeros(matrix.shape[1]), np.zeros(matrix.shape[1], bool)
    for i, row in enumerate(correlations):
        scores[i] = row[is_selected].max(initial=0)
        is_selected[i] = scores[i] <= MAX_CORRELATION
    return scores, is_selected


def _compute_bagging_scores(matrix: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return each column's impurity importance in bagged trees, less that of a permuted copy of the column.

    The copy has as many distinct values, which cancels the bias of impurity importance toward such columns.
    """
    from sklearn.ensemble import RandomForestClassifier

    # A forest that considers every column at each split is a bagging ensemble of trees.
    model = RandomForestClassifier(
        _BAGGED_TREE_COUNT,
        max_features=None,
        max_samples=min(len(matrix), _MAX_BOOTSTRAP_ROWS),
        min_samples_leaf=3,
        class_weight="balanced",
        random_state=0,
    )
    permuted = np.random.default_rng(0).permutation(matrix)
    importances, permuted_importances = np.split(
        model.fit(np.hstack([matrix, permuted]), labels).feature_importances_, 2
    )
    return importances - permuted_importances


def summarize_selection(
    encoder: Encoder, matrix: np.ndarray, labels: np.ndarray, folds: np.ndarray, method: SelectionMethod
) -> FeatureSelectionResult:
    """Return the selection result per source column. `encoder` and `matrix` are those before selection."""
    source_columns = [feature.source_column for feature in encoder.features]
    scores, is_selected = select_features(matrix, labels, method)
    masks = {name: np.array(source_columns) == name for name in dict.fromkeys(source_columns)}
    bagging_scores = {}
    if method == "bagging and lvq":
        column_scores = _compute_bagging_scores(matrix, labels)
        bagging_scores = {name: column_scores[mask].max() for name, mask in masks.items()}
    uses_lvq = method != "uncorrelated"
    return FeatureSelectionResult(
        bagging_scores=bagging_scores,
        scores={name: (max if uses_lvq else min)(scores[mask]) for name, mask in masks.items()},
        dropped=[name for name, mask in masks.items() if not is_selected[mask].any()],
        lvq_accuracy=_cross_validate_lvq(matrix, labels, folds, method) if uses_lvq else None,
    )


def _cross_validate_lvq(
    matrix: np.ndarray, labels: np.ndarray, folds: np.ndarray, method: SelectionMethod
) -> list[float]:
    from sklearn.metrics import balanced_accuracy_score

    from ..learners.lvq import LVQ1

    predictions = np.empty((2, len(labels)), int)
    for fold in np.unique(folds):
        validation_mask = folds == fold
        is_selected = select_features(matrix[~validation_mask], labels[~validation_mask], method)[1]
        for predicted, columns in zip(predictions, (matrix, matrix[:, is_selected]), strict=True):
            model = LVQ1(random_state=0).fit(columns[~validation_mask], labels[~validation_mask])
            predicted[validation_mask] = model.predict(columns[validation_mask])
    return [balanced_accuracy_score(labels, predicted) for predicted in predictions]
