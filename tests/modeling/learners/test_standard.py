"""Contract test for the standard learners: the converted predictor matches the library's model."""

import catboost
import numpy as np
import pytest
import shap
import xgboost

from core.modeling.ensemble.probability_meta_learner import convert_to_probabilities
from core.modeling.explanation.approximate_tree_shap import ApproximateTreeShap, convert_to_shap_model
from core.modeling.explanation.tree_shap import TreeShap
from core.modeling.learners.base import TrainingMatrix
from core.modeling.learners.standard import STANDARD_LEARNERS

TREE_LEARNERS = [name for name in STANDARD_LEARNERS if name not in ("logistic", "splines")]


def make_training_matrix(class_count):
    rng = np.random.default_rng(class_count)
    matrix = np.column_stack([rng.normal(size=(300, 4)), rng.integers(3, size=(300, 3))]).astype(np.float32)
    signal = matrix[:, 0] + matrix[:, 1] * matrix[:, 4] + rng.normal(size=300)
    labels = np.searchsorted(np.quantile(signal, np.linspace(0, 1, class_count + 1)[1:-1]), signal)
    return TrainingMatrix(matrix, labels, class_count, total_row_count=300, seed=0, source_indices=np.arange(7))


@pytest.fixture(params=[2, 3])
def train_set(request):
    return make_training_matrix(request.param)


@pytest.mark.parametrize("name", STANDARD_LEARNERS)
def test_converted_predictor_matches_library_output(name, train_set):
    fitted = STANDARD_LEARNERS[name].fit(train_set, {})
    additive = fitted.to_predictor()
    additive.trees.validate(train_set.matrix.shape[1], train_set.output_count)
    np.testing.assert_allclose(
        additive.predict_margins(train_set.matrix), fitted.predict_margins(train_set.matrix), atol=1e-5
    )


@pytest.mark.parametrize("name", ["adaboost", "random-forest", "gradient-boosting", "catboost"])
def test_convert_to_probabilities_matches_library(name, train_set):
    fitted = STANDARD_LEARNERS[name].fit(train_set, {})
    actual = convert_to_probabilities(fitted.predict_margins(train_set.matrix), STANDARD_LEARNERS[name].output_type)
    np.testing.assert_allclose(actual, fitted.model.predict_proba(train_set.matrix), atol=1e-6)


@pytest.mark.parametrize("name", TREE_LEARNERS)
def test_tree_shap_matches_shap_tree_explainer(name, train_set):
    trees, rows = STANDARD_LEARNERS[name].fit(train_set, {}).to_predictor().trees, train_set.matrix[:40]
    explainer, reference = TreeShap(trees), shap.TreeExplainer(convert_to_shap_model(trees))
    values = explainer.compute_shap_values(rows)
    np.testing.assert_allclose(values, reference.shap_values(rows).reshape(values.shape), atol=1e-6)
    np.testing.assert_allclose(values.sum(axis=1) + explainer.expected_value, trees.predict(rows), atol=1e-6)


NATIVE_SHAP = {
    "xgboost": lambda model, rows: model.predict(xgboost.DMatrix(rows), pred_contribs=True),
    "lightgbm": lambda model, rows: model.predict(rows, pred_contrib=True),
    "catboost": lambda model, rows: model.get_feature_importance(catboost.Pool(rows), type="ShapValues"),
}


@pytest.mark.parametrize("name", NATIVE_SHAP)
def test_tree_shap_matches_native_booster_shap(name, train_set):
    fitted, rows = STANDARD_LEARNERS[name].fit(train_set, {}), train_set.matrix[:40]
    expected = NATIVE_SHAP[name](fitted.model, rows).reshape(len(rows), train_set.output_count, -1)[:, :, :-1]
    np.testing.assert_allclose(
        TreeShap(fitted.to_predictor().trees).compute_shap_values(rows), expected.swapaxes(1, 2), atol=1e-5
    )


def test_approximate_tree_shap_is_additive_for_deep_forest(train_set):
    trees = STANDARD_LEARNERS["random-forest"].fit(train_set, {"n_estimators": 10}).to_predictor().trees
    explainer = ApproximateTreeShap(trees)
    assert trees.compute_depth() > 8
    np.testing.assert_allclose(
        explainer.compute_shap_values(train_set.matrix).sum(axis=1) + explainer.expected_value,
        trees.predict(train_set.matrix),
        atol=1e-6,
    )
