"""Converts each library's fitted model to an `AdditiveModel`, so that scoring does not need the library."""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from .additive import AdditiveModel
from .tree_ensemble import TreeEnsemble

# SHAP divides by a node's cover, and CatBoost has leaves without training rows.
_MIN_COVER = 1e-12


def _expand_to_outputs(values: np.ndarray, output_index: int, output_count: int) -> np.ndarray:
    return np.outer(values, np.arange(output_count) == output_index)


def convert_xgboost(booster: Any, feature_count: int, output_count: int) -> AdditiveModel:
    model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
    trees = []
    for tree, output_index in zip(model["trees"], model["tree_info"], strict=True):
        # Holds the threshold of a split and the value of a leaf. XGBoost goes left on "less than".
        conditions = np.array(tree["split_conditions"], np.float32)
        trees.append(
            TreeEnsemble.from_tree(
                tree["left_children"],
                tree["right_children"],
                tree["split_indices"],
                np.nextafter(conditions, np.float32(-np.inf)),
                _expand_to_outputs(conditions, output_index, output_count),
                np.maximum(tree["sum_hessian"], _MIN_COVER),
            )
        )
    zero_row = np.zeros((1, feature_count), np.float32)
    return _build_additive_model(
        trees, zero_row, booster.inplace_predict(zero_row, predict_type="margin"), output_count
    )


def _build_additive_model(
    trees: list[TreeEnsemble], row: np.ndarray, expected_output: np.ndarray, output_count: int
) -> AdditiveModel:
    """Derive the intercept from the library's output for `row`, since each library stores it differently."""
    ensemble = TreeEnsemble.concatenate(trees, output_count)
    return AdditiveModel.from_trees([ensemble], row.shape[1], np.ravel(expected_output) - ensemble.predict(row)[0])


def convert_lightgbm(booster: Any, feature_count: int, output_count: int) -> AdditiveModel:
    trees = []
    for tree_index, tree in enumerate(booster.dump_model()["tree_info"]):
        nodes, left = [tree["tree_structure"]], []
        for node in nodes:
            left.append(len(nodes) if "left_child" in node else -1)
            nodes += [node["left_child"], node["right_child"]] if "left_child" in node else []
        trees.append(
            TreeEnsemble.from_tree(
                np.array(left),
                np.array([child + (child > 0) for child in left]),
                np.array([node.get("split_feature", -1) for node in nodes]),
                np.array([node.get("threshold", 0.0) for node in nodes]),
                _expand_to_outputs(
                    np.array([node.get("leaf_value", 0.0) for node in nodes]), tree_index % output_count, output_count
                ),
                np.array([node.get("internal_count") or node.get("leaf_count") or _MIN_COVER for node in nodes]),
            )
        )
    return AdditiveModel.from_trees(trees, feature_count, np.zeros(output_count))


def convert_catboost(model: Any, feature_count: int, output_count: int) -> AdditiveModel:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "trees.json"
        model.save_model(str(path), format="json")
        model_json = json.loads(path.read_text())
    scale, bias = model_json["scale_and_bias"]
    trees = []
    for tree in model_json["oblivious_trees"]:
        # All nodes of a level share one split, and the root's split is listed last.
        splits = (tree["splits"] or [])[::-1]
        inner_count = 2 ** len(splits) - 1
        repeats = [*(2 ** np.arange(len(splits))), inner_count + 1]
        covers = [np.maximum(tree["leaf_weights"], _MIN_COVER)]
        while len(covers[0]) > 1:
            covers.insert(0, covers[0].reshape(-1, 2).sum(axis=1))
        nodes = np.arange(2 * inner_count + 1)
        trees.append(
            TreeEnsemble.from_tree(
                np.where(nodes < inner_count, 2 * nodes + 1, -1),
                np.where(nodes < inner_count, 2 * nodes + 2, -1),
                np.repeat([*(split["float_feature_index"] for split in splits), -1], repeats),
                np.repeat(np.array([*(split["border"] for split in splits), 0], np.float32), repeats),
                np.vstack(
                    [np.zeros((inner_count, output_count)), scale * np.reshape(tree["leaf_values"], (-1, output_count))]
                ),
                np.concatenate(covers),
            )
        )
    return AdditiveModel.from_trees(trees, feature_count, np.array(bias, float))


def _convert_sklearn_tree(estimator: Any, value: np.ndarray) -> TreeEnsemble:
    tree = estimator.tree_
    return TreeEnsemble.from_tree(
        tree.children_left, tree.children_right, tree.feature, tree.threshold, value, tree.weighted_n_node_samples
    )


def convert_gradient_boosting(model: Any, feature_count: int, output_count: int) -> AdditiveModel:
    trees = [
        _convert_sklearn_tree(
            tree, _expand_to_outputs(model.learning_rate * tree.tree_.value[:, 0, 0], output_index, output_count)
        )
        for stage in model.estimators_
        for output_index, tree in enumerate(stage)
    ]
    zero_row = np.zeros((1, feature_count), np.float32)
    return _build_additive_model(trees, zero_row, model.decision_function(zero_row), output_count)


def convert_random_forest(model: Any, feature_count: int, output_count: int) -> AdditiveModel:
    """Return a model whose outputs are the forest's probabilities."""
    tree_weight = 1 / len(model.estimators_)
    trees = [
        _convert_sklearn_tree(tree, tree_weight * tree.tree_.value[:, 0, -output_count:]) for tree in model.estimators_
    ]
    return AdditiveModel.from_trees(trees, feature_count, np.zeros(output_count))


def convert_decision_tree(model: Any, feature_count: int, output_count: int) -> AdditiveModel:
    tree = _convert_sklearn_tree(model, model.tree_.value[:, 0, -output_count:])
    return AdditiveModel.from_trees([tree], feature_count, np.zeros(output_count))


def convert_adaboost(model: Any, feature_count: int, output_count: int) -> AdditiveModel:
    """Return a model in which each tree votes for one class and against the others, as in SAMME."""
    class_count, trees = model.n_classes_, []
    for tree, weight in zip(model.estimators_, model.estimator_weights_ / model.estimator_weights_.sum(), strict=False):
        is_predicted = tree.tree_.value[:, 0].argmax(axis=1)[:, None] == np.arange(class_count)
        votes = weight * np.where(is_predicted, 1, -1 / (class_count - 1))
        trees.append(_convert_sklearn_tree(tree, votes if output_count > 1 else votes[:, 1:] - votes[:, :1]))
    return AdditiveModel.from_trees(trees, feature_count, np.zeros(output_count))
