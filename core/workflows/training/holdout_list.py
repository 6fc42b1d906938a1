"""The risk list of a test set, with at most one row for each enrolment however many snapshots were tested."""

import numpy as np
import pandas as pd

from ...dataset.cohort import Cohort
from ...evaluation.holdout import sample_shap_rows
from ...model_file.model_card import ModelCard
from ...modeling.ensemble.predictor import Predictor
from ...modeling.explanation.explainer import Explainer
from ...scoring.band_policy import compute_student_risks
from ...scoring.risk_list import RiskList, build_risk_list


def build_holdout_list(
    cohort: Cohort, rows: np.ndarray, values: pd.DataFrame, card: ModelCard, predictor: Predictor
) -> RiskList:
    """Return the risk list of `rows`, those of a `HoldoutSample`. The list's own rows index the file."""
    values, snapshots = values.iloc[rows], cohort.snapshots.take(rows)
    explainer = Explainer(predictor, list(card.feature_names), card.is_at_risk)
    explanation = explainer.explain(predictor.encoder.transform(values), sample_shap_rows(len(rows)))
    student_codes = None if cohort.student_codes is None else cohort.student_codes[rows]
    student_risk = compute_student_risks(explanation.risk, student_codes)
    return build_risk_list(
        cohort.enrolments.select_snapshots(snapshots),
        snapshots.file_rows,
        values.set_axis(snapshots.file_rows).reindex(range(len(cohort.enrolments))),
        explanation,
        features=card.feature_columns,
        profiles=card.profiles,
        bands=card.get_band_policy().compute_bands(explanation.risk, student_risk),
        warnings=[],
    )
