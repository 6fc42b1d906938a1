"""The classic learners that only the published recipes use."""

from typing import Any

import numpy as np

from ..predictors import conversion
from ..predictors.additive import AdditiveModel
from ..predictors.classic import KnnPredictor, MlpPredictor, NaiveBayesPredictor, RbfSvmPredictor
from .base import FittedLearner, Hyperparameters, Learner, TrainingMatrix, wrap_model, wrap_predictor

# Explaining a row takes about a hundred neighbour searches, so the stored row count bounds scoring time.
MAX_KNN_ROWS = 5000
_TIE_BREAK_NOISE = 1e-4


def _fit_knn(train_set: TrainingMatrix, overrides: Hyperparameters) -> FittedLearner:
    rng = np.random.default_rng(train_set.seed)
    shuffled = rng.permutation(len(train_set.labels))
    first_of_each_class = np.unique(train_set.labels[shuffled], return_index=True)[1]
    sampled = np.arange(len(shuffled))[: MAX_KNN_ROWS - len(first_of_each_class)]
    rows = shuffled[np.union1d(sampled, first_of_each_class)]
    # Without noise, ties between equidistant rows would depend on the other rows in the query batch.
    matrix = train_set.matrix[rows] + rng.normal(0, _TIE_BREAK_NOISE, (len(rows), train_set.matrix.shape[1]))
    k = min(int(overrides.get("k", 5)), len(rows))
    return wrap_predictor(train_set, KnnPredictor(matrix, train_set.labels[rows].astype(np.int32), k))


def _fit_decision_tree(train_set: TrainingMatrix, overrides: Hyperparameters) -> FittedLearner:
    from sklearn.tree import DecisionTreeClassifier

    settings = {"max_depth": 4, "min_samples_leaf": 5} | overrides
    model = DecisionTreeClassifier(**settings, random_state=train_set.seed).fit(train_set.matrix, train_set.labels)
    return wrap_model(train_set, model, model.predict_proba, conversion.convert_decision_tree)


def _fit_naive_bayes(train_set: TrainingMatrix, overrides: Hyperparameters) -> FittedLearner:
    from sklearn.naive_bayes import GaussianNB

    # With scikit-learn's default variance floor, one rare value would determine the predicted class.
    model = GaussianNB(**{"var_smoothing": 0.05} | overrides).fit(train_set.matrix.astype(float), train_set.labels)
    predictor = NaiveBayesPredictor(model.theta_, model.var_, model.class_prior_)
    return wrap_model(train_set, model, model.predict_proba, lambda *_: predictor)


def _fit_svm(train_set: TrainingMatrix, overrides: Hyperparameters) -> FittedLearner:
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.svm import SVC

    svc = SVC(**overrides, gamma=1 / float(train_set.matrix.var(axis=0).sum()))
    model = OneVsRestClassifier(svc).fit(train_set.matrix, train_set.labels)

    def convert_svm(model: Any, feature_count: int, output_count: int) -> AdditiveModel | RbfSvmPredictor:
        intercept = np.concatenate([estimator.intercept_ for estimator in model.estimators_])
        if svc.kernel == "linear":
            return AdditiveModel.from_coefficients(
                np.vstack([estimator.coef_ for estimator in model.estimators_]).T, intercept
            )
        weights = np.zeros((len(train_set.matrix), output_count))
        for index, estimator in enumerate(model.estimators_):
            weights[estimator.support_, index] = estimator.dual_coef_[0]
        # Shuffled, so that the stored order does not reveal the source file's row order.
        support = np.random.default_rng(train_set.seed).permutation(np.flatnonzero(weights.any(axis=1)))
        return RbfSvmPredictor(train_set.matrix[support].astype(float), weights[support], intercept, svc.gamma)

    return wrap_model(train_set, model, model.decision_function, convert_svm)


def _fit_mlp(train_set: TrainingMatrix, overrides: Hyperparameters) -> FittedLearner:
    from sklearn.neural_network import MLPClassifier

    # A batch size of 10 suits one course. It grows with the cohort, so that the batch count stays near 20.
    defaults = {"max_iter": 50, "batch_size": min(len(train_set.labels), max(10, len(train_set.labels) // 20))}
    model = MLPClassifier((32, 16), **defaults | overrides, random_state=train_set.seed)
    model.fit(train_set.matrix.astype(float), train_set.labels)
    predictor = MlpPredictor(tuple(model.coefs_), tuple(model.intercepts_))
    return wrap_model(train_set, model, predictor.predict_margins, lambda *_: predictor)


def _fit_histogram_boosting(train_set: TrainingMatrix, overrides: Hyperparameters) -> FittedLearner:
    from sklearn.ensemble import HistGradientBoostingClassifier
    from threadpoolctl import threadpool_limits

    defaults = {
        "max_iter": train_set.estimator_count // 2,
        "max_leaf_nodes": 12,
        "max_bins": 63,
        "l2_regularization": 5,
    }
    model = HistGradientBoostingClassifier(**overrides or defaults, early_stopping=False, random_state=train_set.seed)
    # OpenMP's thread limit is per thread, so the limit set by `create_thread_pool` does not apply here.
    with threadpool_limits(1, "openmp"):
        return wrap_model(train_set, model.fit(train_set.matrix, train_set.labels), model.decision_function, None)


CLASSIC_LEARNERS = {
    "mlp": Learner("Neural network", _fit_mlp),
    "histogram-boosting": Learner("Histogram gradient boosting", _fit_histogram_boosting),
    "svm": Learner("SVM", _fit_svm),
    "knn": Learner("k-NN", _fit_knn, "probabilities"),
    "tree": Learner("Decision tree", _fit_decision_tree, "probabilities"),
    "naive-bayes": Learner("Naive Bayes", _fit_naive_bayes, "probabilities"),
}
