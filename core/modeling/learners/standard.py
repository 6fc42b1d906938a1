"""The standard learners. Each is single-threaded, so that fits can run in parallel and are reproducible.

By default a learner is shallow, regularised and scaled to the training set size. Its library is imported on first use.
"""

from typing import Any

import numpy as np

from ..predictors import conversion
from ..predictors.additive import AdditiveModel
from ..predictors.tree_ensemble import MAX_EXACT_SHAP_DEPTH
from ..splits import subsample_rows
from .base import FittedLearner, Hyperparameters, Learner, TrainingMatrix, wrap_model, wrap_predictor
from .logistic import fit_logistic_regression
from .spline_regression import fit_spline_regression

# An unpruned forest grows with the cohort. This many leaf values fit in a model file.
_MAX_FOREST_LEAF_VALUES = 3_000_000
# A few hundred coefficients converge with far fewer rows than this.
_MAX_SPLINE_ROWS = 200_000
# Rows × outputs. Splines cannot let an effect depend on the stage, so more snapshots do not help them.
_MAX_SPLINE_SNAPSHOT_OUTPUTS = 25_000


def _fit_xgboost(train_set: TrainingMatrix, overrides: Hyperparameters) -> FittedLearner:
    import xgboost

    defaults: Hyperparameters = {
        "rounds": train_set.booster_size.rounds,
        "max_depth": train_set.booster_size.xgboost_depth,
        "eta": 0.11 * train_set.learning_rate_multiplier,
        "colsample_bytree": train_set.compute_column_fraction(0.4),
        "min_child_weight": 2,
        "lambda": 10,
        "max_bin": 64,
    }
    parameters: dict[str, Any] = dict(overrides or defaults)
    parameters |= {"objective": "binary:logistic", "nthread": 1, "seed": train_set.seed, "verbosity": 0}
    if train_set.output_count > 1:
        parameters |= {"objective": "multi:softprob", "num_class": train_set.class_count}
    data = xgboost.QuantileDMatrix(train_set.matrix, train_set.labels, max_bin=parameters.get("max_bin"), nthread=1)
    booster = xgboost.train(parameters, data, parameters.pop("rounds"))
    return wrap_model(
        train_set,
        booster,
        lambda rows: booster.inplace_predict(rows, predict_type="margin"),
        conversion.convert_xgboost,
    )


def _fit_deep_xgboost(train_set: TrainingMatrix, overrides: Hyperparameters) -> FittedLearner:
    defaults: Hyperparameters = {
        "rounds": train_set.booster_size.rounds * 3 // 2,
        "max_depth": min(train_set.booster_size.xgboost_depth + 2, MAX_EXACT_SHAP_DEPTH),
        "eta": 0.13 * train_set.learning_rate_multiplier,
        "colsample_bytree": train_set.compute_column_fraction(0.6),
        "min_child_weight": 0.5,
        "lambda": 3,
        "max_bin": 64,
        # Exact TreeSHAP takes time and memory per leaf.
        "grow_policy": "lossguide",
        "max_leaves": 40,
    }
    return _fit_xgboost(train_set, overrides or defaults)


def _fit_lightgbm(train_set: TrainingMatrix, overrides: Hyperparameters) -> FittedLearner:
    import lightgbm

    defaults: Hyperparameters = {
        "rounds": train_set.booster_size.rounds,
        "num_leaves": train_set.booster_size.lightgbm_leaves,
        "max_depth": 6,
        "learning_rate": 0.15 * train_set.learning_rate_multiplier,
        "extra_trees": True,
        "lambda_l2": 20,
        "max_bin": 63,
        "min_data_in_leaf": 3,
    }
    parameters: dict[str, Any] = dict(overrides or defaults) | {"objective": "binary", "feature_pre_filter": False}
    parameters |= {
        "num_threads": 1,
        "seed": train_set.seed,
        "deterministic": True,
        "force_row_wise": True,
        "verbose": -1,
    }
    if train_set.output_count > 1:
        parameters |= {"objective": "multiclass", "num_class": train_set.class_count}
    rounds = parameters.pop("rounds")
    data = lightgbm.Dataset(train_set.matrix, train_set.labels, params=parameters)
    booster = lightgbm.train(parameters, data, rounds, keep_training_booster=True).free_dataset()
    return wrap_model(
        train_set,
        booster,
        lambda rows: booster.predict(rows, raw_score=True, num_threads=1),
        conversion.convert_lightgbm,
    )


def _fit_catboost(train_set: TrainingMatrix, overrides: Hyperparameters) -> FittedLearner:
    import catboost

    defaults: Hyperparameters = {
        "iterations": train_set.booster_size.rounds,
        "depth": train_set.booster_size.catboost_depth,
        "learning_rate": 0.15 * train_set.learning_rate_multiplier,
        "rsm": train_set.compute_column_fraction(0.3),
        "border_count": 32,
        "leaf_estimation_iterations": 1,
        "boosting_type": "Plain",
        "bootstrap_type": "No",
    }
    parameters = overrides or defaults
    model = catboost.CatBoostClassifier(
        **parameters,
        metric_period=parameters["iterations"],
        thread_count=1,
        random_seed=train_set.seed,
        allow_writing_files=False,
        logging_level="Silent",
    ).fit(catboost.Pool(np.asfortranarray(train_set.matrix), train_set.labels, thread_count=1))
    return wrap_model(
        train_set, model, lambda rows: model.predict(rows, "RawFormulaVal", thread_count=1), conversion.convert_catboost
    )


def _fit_logistic(train_set: TrainingMatrix, overrides: Hyperparameters) -> FittedLearner:
    """Use the per-column solver for a uniform penalty, because scikit-learn's would change a given seed's scores."""
    variances = np.full(train_set.matrix.shape[1], float(overrides.get("C", 1.0)))
    result = fit_logistic_regression(train_set.matrix, train_set.labels, train_set.output_count, variances)
    return wrap_predictor(train_set, AdditiveModel.from_coefficients(result.coefficients, result.intercept))


def _fit_splines(train_set: TrainingMatrix, overrides: Hyperparameters) -> FittedLearner:
    max_rows = _MAX_SPLINE_ROWS
    if train_set.is_large_history:
        max_rows = _MAX_SPLINE_SNAPSHOT_OUTPUTS // train_set.output_count
    rows = subsample_rows(np.arange(len(train_set.labels)), train_set.labels, max_rows, train_set.seed)
    matrix, labels = train_set.matrix[rows], train_set.labels[rows]
    model = fit_spline_regression(matrix, labels, train_set.output_count, train_set.source_indices)
    return wrap_predictor(train_set, model)


def _fit_gradient_boosting(train_set: TrainingMatrix, overrides: Hyperparameters) -> FittedLearner:
    from sklearn.ensemble import GradientBoostingClassifier

    defaults = {"n_estimators": train_set.estimator_count, "max_depth": 3, "learning_rate": 0.06}
    defaults |= {"max_features": 0.3, "min_samples_leaf": 5}
    model = GradientBoostingClassifier(**overrides or defaults, random_state=train_set.seed)
    model.fit(train_set.matrix, train_set.labels)
    return wrap_model(train_set, model, model.decision_function, conversion.convert_gradient_boosting)


def _fit_random_forest(train_set: TrainingMatrix, overrides: Hyperparameters) -> FittedLearner:
    from sklearn.ensemble import RandomForestClassifier

    # Small trees: exact SHAP for an unpruned forest takes a hundred times as long.
    defaults: Hyperparameters = {"n_estimators": train_set.estimator_count // 2, "max_depth": 8, "max_leaf_nodes": 48}
    defaults |= {"min_samples_leaf": 3, "max_features": 0.2}
    model = RandomForestClassifier(**overrides or defaults, random_state=train_set.seed)
    if model.max_leaf_nodes is None:
        model.set_params(max_leaf_nodes=_MAX_FOREST_LEAF_VALUES // (model.n_estimators * max(3, train_set.class_count)))
    model.fit(train_set.matrix, train_set.labels)
    return wrap_model(train_set, model, model.predict_proba, conversion.convert_random_forest)


def _fit_adaboost(train_set: TrainingMatrix, overrides: Hyperparameters) -> FittedLearner:
    from sklearn.ensemble import AdaBoostClassifier

    model = AdaBoostClassifier(
        **overrides or {"n_estimators": train_set.estimator_count, "learning_rate": 0.5}, random_state=train_set.seed
    )
    model.fit(train_set.matrix, train_set.labels)
    return wrap_model(train_set, model, model.decision_function, conversion.convert_adaboost)


# Slowest first, which balances the load when fits run in parallel.
STANDARD_LEARNERS = {
    "gradient-boosting": Learner("Gradient boosting", _fit_gradient_boosting),
    "adaboost": Learner("AdaBoost", _fit_adaboost, "votes"),
    "random-forest": Learner("Random forest", _fit_random_forest, "probabilities"),
    "deep-xgboost": Learner("Deeper XGBoost", _fit_deep_xgboost, library="xgboost"),
    "catboost": Learner("CatBoost", _fit_catboost, library="catboost"),
    "xgboost": Learner("XGBoost", _fit_xgboost, library="xgboost"),
    "lightgbm": Learner("LightGBM", _fit_lightgbm, library="lightgbm"),
    "splines": Learner("Spline regression", _fit_splines, library="scipy.optimize"),
    "logistic": Learner("Logistic regression", _fit_logistic, library="scipy.optimize"),
}
