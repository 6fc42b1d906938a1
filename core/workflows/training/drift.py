"""Moves a refitted model's level of risk toward that of the latest year with outcomes."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...modeling.ensemble.predictor import Predictor, supports_exact_shap
from ..datasets.validation import TrainingPlan

# About half of a year's residual recurs in the next year, in each of MIDFIELD's three institutions up to 2006.
_RESIDUAL_AUTOCORRELATION = 0.5
# The prior variance of a year's residual in log-odds, which shrinks the estimate from a small year.
_RESIDUAL_VARIANCE = 0.1**2


def adjust_for_drift(predictor: Predictor, plan: TrainingPlan, values: pd.DataFrame) -> Predictor:
    """Return `predictor` with its intercept shifted, or unchanged unless it is additive, binary and tested by time.

    `values` has the features of every row of `plan.cohort`.
    """
    base, cohort, labels = predictor.base_predictors[0], plan.cohort, plan.labels
    is_supported = plan.split.kind == "later-time" and len(labels.classes) == 2 and predictor.has_exact_shap
    if not (is_supported and supports_exact_shap(base)):
        return predictor
    times = cohort.snapshots.times[labels.labelled_rows]
    rows = labels.labelled_rows[times > times.max() - cohort.layout.terms_per_year]
    shift = estimate_shift(predictor.predict(values.iloc[rows])[:, 1], labels.outcomes.codes[rows])
    slope = predictor.calibrator.slope if predictor.calibrator else 1.0
    return replace(predictor, base_predictors=(replace(base, intercept=base.intercept + shift / slope),))


def estimate_shift(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """Return the expected error of next year's log-odds, from one Newton step on this year's `probabilities`."""
    information = (probabilities * (1 - probabilities)).sum() + 1 / _RESIDUAL_VARIANCE
    return _RESIDUAL_AUTOCORRELATION * float((labels - probabilities).sum() / information)
