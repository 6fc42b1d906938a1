"""Selects the changes in a student's record that explain how their risk moved between two lists."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..dataset.keywords import matches_keyword
from ..dataset.layout.schema import ColumnSpec
from .contributions import FeatureChange, find_changes
from .reason_codes import MIN_REASON_CONTRIBUTION
from .reasons.candidates import is_stage
from .reasons.facts import group_by_fact

_ACCUMULATING_MEASURES = ("count", "total", "earned", "active")


def grows_with_time(column: ColumnSpec) -> bool:
    """Return whether `column` changes for every student who merely continues, as the credits so far do."""
    if is_stage(column):
        return True
    if column.scope in ("latest", "previous", "change") or column.relative or column.direction > 0:
        return False
    is_running_total = matches_keyword(column.title, "cumulative") and matches_keyword(column.title, "credits")
    return column.formula in _ACCUMULATING_MEASURES or is_running_total


def explain_risk_change(
    previous_values: Mapping[str, str],
    features: Sequence[ColumnSpec],
    display_values: Sequence[str],
    contribution_changes: np.ndarray,
    risk_change: float,
) -> list[FeatureChange]:
    """Return one change for each fact, those that moved the risk most in the direction of `risk_change` first.

    `contribution_changes` are between two lists of one rolling model. Features that grow with time are omitted, as is
    a longer silence that did not move the risk.
    """
    effects = contribution_changes * (np.sign(risk_change) or 1)

    def is_reported(index: int) -> bool:
        column, value = features[index], display_values[index]
        is_idle = column.formula == "silence" and effects[index] < MIN_REASON_CONTRIBUTION
        return previous_values.get(column.name, value) != value and not (is_idle or grows_with_time(column))

    selected = []
    for indices in sorted(group_by_fact(features), key=lambda indices: -effects[indices].sum()):
        if candidates := list(filter(is_reported, indices)):
            selected.append(max(candidates, key=lambda index: (_is_own_value(features[index]), effects[index])))
    ranks = range(len(selected), 0, -1)
    return find_changes(
        previous_values, [features[index] for index in selected], [display_values[index] for index in selected], ranks
    )


def _is_own_value(column: ColumnSpec) -> bool:
    """A mark is easier to read than its trend or its rank, and does not move with other students' marks."""
    return not column.uses_classmates and column.scope != "change" and column.formula != "trend"
