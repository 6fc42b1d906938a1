"""A scored cohort: each student's risk, band, reasons and themes."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..dataset.cohort import Cohort
from ..dataset.layout.display_names import DisplayNames
from ..dataset.layout.schema import ColumnSpec
from ..evaluation.monitoring.feature_profiles import FeatureProfile
from ..findings import Finding
from ..modeling.explanation.explainer import Explanation
from .alerts.facts import AlertFact
from .bands import Bands
from .courses.recommendations import CourseAdvice
from .data_quality_notes import build_quality_notes
from .reason_codes import format_feature_values
from .reasons.candidates import ReasonContext
from .reasons.selection import build_reasons
from .reasons.themes import ReasonTheme
from .records.chunks import ListRecords


@dataclass(frozen=True, eq=False)
class RiskList:
    """`rows` has the scored students' row indices in `cohort`. Every other array is aligned with it.

    `values` has the features in order, followed by any other columns that they are derived from.
    """

    cohort: Cohort
    rows: np.ndarray
    explanation: Explanation
    band_rule: Bands
    bands: np.ndarray
    reasons: list[list[str]]
    themes: list[tuple[ReasonTheme, ...]]
    values: pd.DataFrame
    display_values: np.ndarray
    notes: np.ndarray
    warnings: list[Finding]
    courses: list[CourseAdvice | None] | None = None
    alert_facts: list[list[AlertFact]] | None = None
    display_names: DisplayNames = field(default_factory=dict)
    records: ListRecords | None = None


def build_risk_list(
    cohort: Cohort,
    rows: np.ndarray,
    values: pd.DataFrame,
    explanation: Explanation,
    *,
    features: list[ColumnSpec],
    profiles: Mapping[str, FeatureProfile],
    bands: Bands,
    warnings: list[Finding],
    correlations: Mapping[str, float] | None = None,
) -> RiskList:
    """Return the risk list of `rows`. `values` covers the whole cohort; `explanation` covers only `rows`.

    `correlations` has features' correlations with the risk, which stand in for a profile without a `reference`.
    """
    display_values = format_feature_values(values.iloc[rows], features, profiles)
    context = ReasonContext(cohort.layout, features, profiles, correlations or {}, values.iloc[rows])
    reasons = build_reasons(context, explanation.contributions, cohort, rows)
    return RiskList(
        cohort=cohort,
        rows=rows,
        explanation=explanation,
        band_rule=bands,
        bands=bands.assign(explanation.risk),
        reasons=reasons.texts,
        themes=reasons.themes,
        values=values[list(dict.fromkeys([*(column.name for column in features), *profiles]))].iloc[rows],
        display_values=display_values,
        notes=build_quality_notes(cohort, values, profiles)[rows],
        warnings=warnings,
    )
