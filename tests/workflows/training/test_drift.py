import numpy as np
import pytest
from snapshot_factories import make_term_export, resolve_term_export

from core.modeling.training.recipes import get_recipe
from core.workflows.training.drift import adjust_for_drift, estimate_shift
from core.workflows.training.pipeline import train_model


@pytest.mark.parametrize(("row_count", "expected_shift"), [(100_000, 0.156), (20, 0.005)])
def test_shift_is_half_of_the_residual_and_shrinks_for_a_small_year(row_count, expected_shift):
    labels = np.arange(row_count) % 4 == 0
    assert estimate_shift(np.full(row_count, 0.2), labels) == pytest.approx(expected_shift, abs=0.001)


def test_adjustment_moves_mean_risk_toward_latest_outcomes_and_keeps_ranking():
    training = train_model(*resolve_term_export(*make_term_export()), get_recipe())
    plan, predictor = training.plan, training.holdout_predictor
    times = plan.cohort.snapshots.times[plan.split.test]
    rows = plan.split.test[times > times.max() - plan.cohort.layout.terms_per_year]
    before, after = (
        model.predict(training.values.iloc[rows])[:, 1]
        for model in (predictor, adjust_for_drift(predictor, plan, training.values))
    )
    residual = plan.labels.outcomes.codes[rows].mean() - before.mean()
    assert 0 < (after.mean() - before.mean()) / residual <= 0.51
    assert (np.diff(after[np.argsort(before)]) >= -1e-12).all()
