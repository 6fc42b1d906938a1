import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from core.modeling.learners.logistic import fit_logistic_regression
from core.modeling.learners.spline_regression import fit_spline_regression
from core.modeling.predictors.additive import compute_log_losses, softmax


def sample_labels(logits, rng):
    return (softmax(logits).cumsum(axis=1) < rng.random((len(logits), 1))).sum(axis=1)


@pytest.mark.parametrize("output_count", [1, 3])
@pytest.mark.parametrize("variance", [0.01, 1.0])
def test_uniform_penalty_matches_sklearn_logistic_regression(output_count, variance):
    rng = np.random.default_rng(output_count)
    matrix = np.column_stack([rng.normal(size=(600, 5)), rng.random((600, 5)) < 0.1]).astype(np.float32)
    labels = sample_labels(matrix @ rng.normal(size=(10, output_count)) - 1, rng)
    result = fit_logistic_regression(matrix, labels, output_count, np.full(10, variance))
    reference = LogisticRegression(C=variance, tol=1e-9, max_iter=5000).fit(matrix.astype(float), labels)
    np.testing.assert_allclose(
        softmax(matrix @ result.coefficients + result.intercept), reference.predict_proba(matrix), atol=3e-3
    )


def test_spline_regression_fits_nonlinearity_and_shrinks_noise_features():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(6000, 12)).astype(np.float32)
    true_margins = 2 * np.abs(matrix[:, :1]) - 2
    labels = sample_labels(true_margins, rng)
    model = fit_spline_regression(matrix[:1000], labels[:1000], 1, np.arange(12))
    loss, bayes_loss = (
        compute_log_losses(softmax(margins[1000:]), labels[1000:]).mean()
        for margins in (model.predict_margins(matrix), true_margins)
    )
    assert loss < 1.04 * bayes_loss < 0.65
    effects = (model.splines.compute_shap_values(matrix) + matrix[:, :, None] * model.coefficients).std(axis=0).ravel()
    assert effects[0] > 5 * effects[1:].max()


def test_spline_shap_values_are_additive_and_centred():
    rng = np.random.default_rng(1)
    balance = np.where(rng.random(500) < 0.85, 0, rng.gamma(2, size=500))
    matrix = np.column_stack([balance, rng.normal(size=500), rng.random(500) < 0.5]).astype(np.float32)
    model = fit_spline_regression(matrix, sample_labels(matrix, rng), 3, np.arange(3))
    model.validate(3, 3)
    values = model.splines.compute_shap_values(matrix)
    assert np.bincount(model.splines.feature, minlength=3).tolist() == [2, 4, 0]
    np.testing.assert_allclose(values.sum(axis=1), model.splines.predict(matrix), atol=1e-12)
    np.testing.assert_allclose(values.mean(axis=0), 0, atol=1e-6)
