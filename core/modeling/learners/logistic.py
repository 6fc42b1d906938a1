"""Logistic regression with a separate L2 penalty per column, which scikit-learn does not support.

Spline regression needs the per-column penalty. The `logistic` learner has a uniform penalty, and uses this solver only
for reproducibility: scikit-learn's stops at a slightly different point, which would change the scores for a given seed.
Use scikit-learn's `LogisticRegression` for any other uniform penalty.
"""

from dataclasses import dataclass

import numpy as np

from ..predictors.additive import compute_log_losses, softmax

# Approximate upper bound of one row's Fisher information about the log-odds.
_ROW_INFORMATION = 0.2


@dataclass(frozen=True, eq=False)
class LogisticFit:
    """`effective_dof` is each coefficient's effective degrees of freedom, from 0 (prior only) to 1 (data only)."""

    coefficients: np.ndarray
    intercept: np.ndarray
    effective_dof: np.ndarray


def fit_logistic_regression(
    matrix: np.ndarray,
    labels: np.ndarray,
    output_count: int,
    variances: np.ndarray,
    warm_start: LogisticFit | None = None,
) -> LogisticFit:
    """Return the maximum a posteriori fit. `variances` is each column's prior variance, which scikit-learn calls C."""
    from scipy.optimize import minimize

    one_hot = (labels[:, None] == np.arange(max(2, output_count)))[:, -output_count:]
    means = matrix.mean(axis=0, dtype=float)
    column_variances = (np.einsum("rf,rf->f", matrix, matrix, dtype=float) / len(matrix) - means**2).clip(0)[:, None]
    penalties = 1 / variances[:, None]
    # Preconditioning: L-BFGS converges much faster on centred columns that are scaled to equal curvature.
    scales = (_ROW_INFORMATION * len(matrix) * np.vstack([column_variances, 1]) + np.vstack([penalties, 0])) ** -0.5

    def evaluate_parameters(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        weights = parameters.reshape(-1, output_count) * scales
        coefficients, intercept = weights[:-1], weights[-1] - means @ weights[:-1]
        return coefficients, intercept, softmax(matrix @ coefficients.astype(matrix.dtype) + intercept)

    def compute_loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients, _, probabilities = evaluate_parameters(parameters)
        residuals = probabilities[:, -output_count:] - one_hot
        intercept_gradient = residuals.sum(axis=0)
        gradient = (
            matrix.T @ residuals.astype(matrix.dtype) - np.outer(means, intercept_gradient) + penalties * coefficients
        )
        loss = compute_log_losses(probabilities, labels).sum() + (penalties * coefficients**2).sum() / 2
        return loss, (np.vstack([gradient, intercept_gradient]) * scales).ravel()

    initial_weights = np.zeros(output_count)
    if warm_start:
        initial_weights = np.vstack([warm_start.coefficients, warm_start.intercept + means @ warm_start.coefficients])
    initial = (initial_weights / scales).ravel()
    solution = minimize(compute_loss_and_gradient, initial, jac=True, method="L-BFGS-B", options={"ftol": 1e-6}).x
    coefficients, intercept, probabilities = evaluate_parameters(solution)
    information = column_variances * (probabilities * (1 - probabilities)).sum(axis=0)[-output_count:]
    return LogisticFit(coefficients, intercept, information / (information + penalties))
