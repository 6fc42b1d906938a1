"""Meta-learners on the base learners' raw outputs: a weighted sum, or gradient boosting."""

from dataclasses import dataclass

import numpy as np

from ..predictors.additive import AdditiveModel, compute_log_losses, softmax
from ..predictors.conversion import convert_gradient_boosting

# In log-likelihood units. The outputs are highly collinear, so unregularised weights would overfit.
_WEIGHT_VARIANCE_PENALTY = 5.0


@dataclass(frozen=True, eq=False)
class WeightedMetaLearner:
    """A logistic regression with one non-negative weight per base learner, plus class intercepts.

    scikit-learn's supports neither the bounds nor a weight that all classes share.
    """

    weights: np.ndarray
    intercept: np.ndarray

    def predict_margins(self, outputs: np.ndarray) -> np.ndarray:
        """Return the ensemble's margins. `outputs` has shape (learners, rows, outputs)."""
        return np.tensordot(self.weights, outputs, 1) + self.intercept

    @property
    def additive_model(self) -> AdditiveModel:
        """The equivalent model of the base learners' concatenated outputs."""
        output_count = len(self.intercept)
        return AdditiveModel.from_coefficients(np.kron(self.weights[:, None], np.eye(output_count)), self.intercept)


@dataclass(frozen=True, eq=False)
class BoostedMetaLearner:
    """Gradient boosting on the base learners' concatenated outputs. `weights` is each learner's gain importance."""

    additive_model: AdditiveModel
    weights: np.ndarray

    def predict_margins(self, outputs: np.ndarray) -> np.ndarray:
        return self.additive_model.predict_margins(np.hstack(list(outputs)).astype(np.float32))


def fit_boosted_meta_learner(outputs: np.ndarray, labels: np.ndarray) -> BoostedMetaLearner:
    from sklearn.ensemble import GradientBoostingClassifier

    learner_count, row_count, output_count = outputs.shape
    model = GradientBoostingClassifier(
        n_estimators=80, max_depth=2, learning_rate=0.06, min_samples_leaf=min(20, row_count // 10), random_state=0
    ).fit(np.hstack(list(outputs)), labels)
    weights = np.nan_to_num(model.feature_importances_).reshape(learner_count, output_count).sum(axis=1)
    return BoostedMetaLearner(convert_gradient_boosting(model, learner_count * output_count, output_count), weights)


def fit_weighted_meta_learner(outputs: np.ndarray, labels: np.ndarray, scales: np.ndarray) -> WeightedMetaLearner:
    """Return the fitted meta-learner.

    `scales` is each learner's standalone weight; the penalty favours equal fractions of it.
    """
    from scipy.optimize import minimize

    learner_count, row_count, output_count = outputs.shape
    means = outputs.mean(axis=1)
    scaled = (outputs - means[:, None]) * scales[:, None, None]
    one_hot = (labels[:, None] == np.arange(max(2, output_count)))[:, -output_count:]

    def compute_loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        fractions, intercept = parameters[:learner_count], parameters[learner_count:]
        probabilities = softmax(np.tensordot(fractions, scaled, 1) + intercept)
        residuals = probabilities[:, -output_count:] - one_hot
        deviations = fractions - fractions.mean()
        loss = compute_log_losses(probabilities, labels).sum() + _WEIGHT_VARIANCE_PENALTY * deviations @ deviations
        gradient = np.concatenate(
            [np.tensordot(scaled, residuals, 2) + 2 * _WEIGHT_VARIANCE_PENALTY * deviations, residuals.sum(axis=0)]
        )
        return loss / row_count, gradient / row_count

    initial_parameters = np.concatenate([np.full(learner_count, 1 / learner_count), np.zeros(output_count)])
    # The upper bound keeps the weights finite when the classes are separable.
    bounds = [(0.0, 50.0)] * learner_count + [(-50.0, 50.0)] * output_count
    solution = minimize(compute_loss_and_gradient, initial_parameters, jac=True, method="L-BFGS-B", bounds=bounds).x
    weights = solution[:learner_count] * scales
    return WeightedMetaLearner(weights, solution[learner_count:] - weights @ means)
