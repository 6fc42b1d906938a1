"""Recursive feature elimination: a feature ranking that is independent of the stack."""

import numpy as np

from ...dataset.concealment import find_common_keys
from ...dataset.layout.schema import ColumnSpec
from ...ingestion.parsers.normalization import normalize_category
from ...modeling.preprocessing.encoder import UNBOUNDED, EncodedFeature
from ...modeling.splits import assign_folds
from ...modeling.training.recipes import Recipe
from ...modeling.training.training_data import LabelledDataset, build_training_matrix
from ..statistics.binning import format_range, is_year_or_code
from .results import RfeCoefficient, RfeResult

MAX_SELECTED_FEATURES = 30
_DEFAULT_FOLD_COUNT = 5
_ELIMINATION_STEP = 0.1


def rank_features(train: LabelledDataset, recipe: Recipe, seed: int) -> RfeResult:
    """Return the features that RFE selects with logistic regression. A positive coefficient means higher risk."""
    encoder, training_matrix = build_training_matrix(train, seed, recipe.encoding)
    folds = assign_folds(train.labels, train.group_ids, seed, recipe.fold_count or _DEFAULT_FOLD_COUNT)
    is_multiclass = recipe.multiclass_rfe and 2 < len(np.unique(train.labels)) == len(train.at_risk)
    targets = train.labels if is_multiclass else train.is_at_risk
    fold_selections = [
        _select_coefficients(training_matrix.matrix[folds != fold], targets[folds != fold]) for fold in np.unique(folds)
    ]
    columns = {column.name: column for column in train.columns}
    coefficients = [
        RfeCoefficient(
            input=encoder.features[i].source_column,
            label=_format_feature_label(encoder.features[i], columns[encoder.features[i].source_column], train),
            value=values[train.at_risk].mean() - values[~train.at_risk].mean() if is_multiclass else values[0],
            class_values=values.tolist() if is_multiclass else (),
            selected_fold_count=sum(i in selection for selection in fold_selections),
        )
        for i, values in _select_coefficients(training_matrix.matrix, targets).items()
    ]
    return RfeResult(
        fold_count=len(fold_selections),
        candidate_count=training_matrix.matrix.shape[1],
        ranking=sorted(coefficients, key=lambda item: -np.linalg.norm(item.class_values or [item.value])),
    )


def _select_coefficients(matrix: np.ndarray, targets: np.ndarray) -> dict[int, np.ndarray]:
    """Return the selected columns' coefficients: one for binary `targets`, and otherwise one for each class."""
    from sklearn.feature_selection import RFE
    from sklearn.linear_model import LogisticRegression

    matrix = (matrix - matrix.mean(axis=0)) / matrix.std(axis=0).clip(1e-6)
    model = LogisticRegression(C=0.1, max_iter=1000, tol=1e-3)
    if matrix.shape[1] <= MAX_SELECTED_FEATURES:
        return dict(enumerate(model.fit(matrix, targets).coef_.T))
    selector = RFE(model, n_features_to_select=MAX_SELECTED_FEATURES, step=_ELIMINATION_STEP).fit(matrix, targets)
    return dict(zip(selector.get_support(indices=True), selector.estimator_.coef_.T, strict=True))


def _format_feature_label(feature: EncodedFeature, column: ColumnSpec, train: LabelledDataset) -> str:
    if feature.kind == "level":
        if feature.level not in find_common_keys(train.values[column.name].array, train.group_ids):
            return f"{column.title}: a rare value"
        category = next(
            value for value in train.values[column.name].cat.categories if normalize_category(value) == feature.level
        )
        return f"{column.title}: {column.get_value_name(category)}"
    if feature.kind == "effect":
        return f"{column.title}: values that lean to {'' if train.at_risk[feature.target_class] else 'no '}risk"
    has_separators = not is_year_or_code(
        column, [edge for edge in (feature.low, feature.high) if abs(edge) < UNBOUNDED]
    )
    bounds = format_range(feature.low, feature.high, has_separators=has_separators)
    suffixes = {"value": "", "blank": ": not recorded", "bin": f": {bounds}"}
    return column.title + suffixes[feature.kind]
