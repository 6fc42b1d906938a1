"""Decomposes one student's risk into feature contributions, relative to the typical student."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..dataset.layout.schema import ColumnSpec
from ..evaluation.monitoring.feature_profiles import FeatureProfile
from ..evaluation.univariate import UnivariateAnalysis
from .reason_codes import MAX_REASONS, MIN_REASON_CONTRIBUTION, format_reason, format_title, format_typical_values
from .reasons.candidates import is_stage, list_risk_sides
from .reasons.facts import group_by_fact
from .reasons.themes import find_standing

_MAX_CONTRIBUTIONS = 8


@dataclass(frozen=True)
class FeatureContribution:
    """`value`, `typical` and `description` are empty for a contribution that sums several features.

    `fact_total` is the summed contribution of the features that share its `fact_index`.
    """

    label: str
    contribution: float
    value: str = ""
    typical: str = ""
    description: str = ""
    fact_index: int = -1
    fact_total: float = 0.0


def summarize_contributions(
    features: list[ColumnSpec],
    profiles: Mapping[str, FeatureProfile],
    contributions: Sequence[float],
    display_values: Sequence[str],
    stage: int = 0,
) -> list[FeatureContribution]:
    """Return the largest contributions by magnitude, then the sum of the rest, then that of background features."""
    items, background = [], []
    facts = {
        index: (fact_index, sum(contributions[member] for member in indices))
        for fact_index, indices in enumerate(group_by_fact(features))
        for index in indices
    }
    for index, (column, contribution, value) in enumerate(zip(features, contributions, display_values, strict=True)):
        if column.is_background:
            background.append(contribution)
        else:
            typical = format_typical_values(column, profiles[column.name], np.array([stage]))[0]
            description = format_reason(column, value, typical)
            items.append(
                FeatureContribution(format_title(column), contribution, value, typical, description, *facts[index])
            )
    items.sort(key=lambda item: -abs(item.contribution))
    largest = sorted(items[:_MAX_CONTRIBUTIONS], key=lambda item: -item.contribution)
    if remainder := items[_MAX_CONTRIBUTIONS:]:
        largest.append(FeatureContribution("Everything else", sum(item.contribution for item in remainder)))
    return [*largest, FeatureContribution("Background", sum(background))] if background else largest


def find_protective_features(
    features: list[ColumnSpec],
    profiles: Mapping[str, FeatureProfile],
    univariate: UnivariateAnalysis,
    values: Mapping[str, object],
) -> set[str]:
    """Return the labels of the features that may be reported as strengths.

    Correlated features can offset each other, so that zero credits earned appears to lower the risk. A numeric feature
    therefore qualifies only if it is on the side of the typical value where past students did better.
    """
    stage, correlations = get_stage(features, values), univariate.risk_correlations

    def is_protective(column: ColumnSpec) -> bool:
        value, profile = values[column.name], profiles[column.name]
        if value is None or is_stage(column) or column.programme or column.by_family:
            return False
        if isinstance(value, str):
            return not find_standing(column, value) and value not in (profile.risk_levels or ())
        if not (column.direction or profile.reference or column.name in correlations):
            return False
        offset = np.subtract(value, profile.get_ranges(np.array([stage]))[0, 1])
        sides = list_risk_sides(column, profile, correlations.get(column.name))
        return bool(sides) and all(side * offset <= 0 for side in sides)

    return {format_title(column) for column in features if is_protective(column)}


def get_stage(features: Sequence[ColumnSpec], values: Mapping[str, object]) -> int:
    """Return the term or week number in one student's `values`, or 0 if no feature is the stage."""
    stage = next((values[column.name] for column in features if column.formula == "stage"), None)
    return int(stage) if isinstance(stage, float | int) else 0


def select_strengths(
    contributions: Sequence[FeatureContribution], protective_labels: set[str]
) -> list[FeatureContribution]:
    """Return the contributions among `protective_labels` that lower the risk most, one for each fact that lowers it."""
    items_by_fact: dict[int, FeatureContribution] = {}
    for item in sorted(contributions, key=lambda item: item.contribution):
        if item.label in protective_labels and max(item.contribution, item.fact_total) <= -MIN_REASON_CONTRIBUTION:
            items_by_fact.setdefault(item.fact_index, item)
    return list(items_by_fact.values())[:MAX_REASONS]


@dataclass(frozen=True)
class FeatureChange:
    label: str
    previous: str
    current: str


def find_changes(
    previous_values: Mapping[str, str],
    features: list[ColumnSpec],
    display_values: Sequence[str],
    contributions: Sequence[float],
) -> list[FeatureChange]:
    """Return the features whose value differs from `previous_values` (by name), largest contribution first."""
    by_magnitude = sorted(zip(features, display_values, contributions, strict=True), key=lambda item: -abs(item[2]))
    return [
        FeatureChange(format_title(column), previous_values[column.name], value)
        for column, value, _ in by_magnitude
        if not column.is_background and previous_values.get(column.name, value) != value
    ]
