"""Adds to a rolling model's card what the scoring guards and the publication gate compare a list with."""

import pandas as pd

from ...dataset.snapshots.expansion import ExpandedCohort
from ...evaluation.monitoring.risk_profiles import build_risk_profiles
from ...evaluation.monitoring.stage_profiles import build_stage_profiles
from ...model_file.model_card import ModelCard
from ...modeling.ensemble.predictor import Predictor
from ..datasets.validation import TrainingPlan


def add_stage_profiles(card: ModelCard, plan: TrainingPlan, values: pd.DataFrame, predictor: Predictor) -> ModelCard:
    """Return `card` with its features and holdout risks profiled by stage, or unchanged for a fixed checkpoint.

    `predictor` is the refitted one, which also scores the lists.
    """
    cohort, rows, test_rows = plan.cohort, plan.labels.labelled_rows, plan.split.test
    if not isinstance(cohort, ExpandedCohort):
        return card
    holdout_risks = predictor.predict(values.iloc[test_rows])[:, card.is_at_risk].sum(axis=1)
    return card.copy_with(
        stage_profiles=build_stage_profiles(cohort, rows, values, predictor.encoder, card.profiles),
        risk_profiles=build_risk_profiles(
            holdout_risks, cohort.snapshots.stages[test_rows], cohort.programmes[test_rows], cohort.group_ids[test_rows]
        ),
    )
