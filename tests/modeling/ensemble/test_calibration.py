import numpy as np
import pytest
from sklearn.calibration import calibration_curve
from sklearn.isotonic import IsotonicRegression

from core.modeling.ensemble.calibration import Calibrator, compute_calibration_errors, fit_calibrator
from core.modeling.predictors.additive import softmax


def make_overconfident_predictions(class_count):
    rng = np.random.default_rng(0)
    margins = rng.normal(size=(4000, 1 if class_count == 2 else class_count))
    labels = (softmax(margins).cumsum(axis=1) < rng.random((4000, 1))).sum(axis=1)
    return softmax(3 * margins), labels


@pytest.mark.parametrize("class_count", [2, 3])
def test_mce_matches_sklearn_calibration_curve(class_count):
    probabilities, labels = make_overconfident_predictions(class_count)
    max_errors = [
        np.abs(np.subtract(*calibration_curve(labels == i, column, n_bins=10))).max()
        for i, column in enumerate(probabilities.T)
    ]
    assert compute_calibration_errors(probabilities, labels)[0] == pytest.approx(np.mean(max_errors))


@pytest.mark.parametrize("class_count", [2, 3])
def test_fit_calibrator_accepts_improvement_without_creating_ties(class_count):
    probabilities, labels = make_overconfident_predictions(class_count)
    calibrator, decision = fit_calibrator(probabilities, labels, np.arange(4000) % 5, mce_only=False)
    assert decision.is_accepted and decision.mce[1] < decision.mce[0] / 1.5
    assert len(np.unique(calibrator.transform(probabilities)[:, 0])) == 4000


def test_calibrator_rejects_decreasing_curve():
    with pytest.raises(ValueError, match="non-decreasing"):
        Calibrator(method="isotonic", curves=[[(0, 0.5), (1, 0.2)]])


def test_calibrator_matches_sklearn_isotonic_regression():
    rng = np.random.default_rng(0)
    raw = rng.dirichlet([2, 2, 2], 500).round(2)
    labels = (raw + rng.normal(0, 0.3, raw.shape)).argmax(axis=1)
    grid = np.linspace(0, 1, 301)
    for i, curve in enumerate(Calibrator.fit(raw, labels).curves):
        reference = IsotonicRegression(out_of_bounds="clip").fit(raw[:, i], labels == i)
        np.testing.assert_allclose(np.interp(grid, *np.array(curve).T), reference.predict(grid), atol=1e-9)
