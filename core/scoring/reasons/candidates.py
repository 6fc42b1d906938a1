"""Decides for which students a feature's value can be a reason, and how well it states its fact."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
import pandas as pd

from ...dataset.concealment import ValueSet
from ...dataset.keywords import matches_keyword
from ...dataset.layout.schema import ASSIGNMENT_MEASURES, ColumnSpec, Layout
from ...evaluation.monitoring.feature_profiles import FeatureProfile
from ...evaluation.monitoring.reference_values import find_sides, get_stages
from .facts import find_credit_pairs
from .themes import find_standing, is_course_load

# Below this share of the credits attempted, the trouble is failed courses and not a light load.
_MIN_EARNED_SHARE = 0.85
# A load this fraction from the typical one is light or heavy: 12 credits against 14 is neither.
_MIN_LOAD_DIFFERENCE = 0.2
# Half a piece of work: less is work that only a few classmates have handed in early.
_MIN_BACKLOG = 0.5
_MAX_EXTREME_PERCENTILE = 20


class Priority(IntEnum):
    """Of the features that state one fact, the reason quotes one with the highest priority."""

    NONE = 0
    INDIRECT = 1
    PLAIN = 2
    SPECIFIC = 3
    # A standing is a reason whatever its contribution, since it decides what an advisor can do.
    PROBATION = 4
    DISMISSAL = 5


@dataclass(frozen=True, eq=False)
class ReasonContext:
    """`values` has one row for each scored student. `correlations` has each feature's with the risk, where known."""

    layout: Layout
    features: list[ColumnSpec]
    profiles: Mapping[str, FeatureProfile]
    correlations: Mapping[str, float]
    values: pd.DataFrame

    @cached_property
    def stages(self) -> np.ndarray:
        return get_stages(self.values, self.features)

    @cached_property
    def columns(self) -> dict[str, ColumnSpec]:
        """The features and their operands by name, without the background ones."""
        columns = {column.name: column for column in self.layout.columns if column.name in self.profiles}
        columns |= {column.name: column for column in self.features}
        return {name: column for name, column in columns.items() if not column.is_background}

    @cached_property
    def credit_pairs(self) -> dict[str, tuple[str, str]]:
        """The names of the credits earned and attempted, by the name of the first and by that of their ratio."""
        pairs = {name: (name, other) for name, other in find_credit_pairs(list(self.columns.values())).items()}
        return pairs | {
            name: pair
            for name, column in self.columns.items()
            for pair in pairs.values()
            if column.formula == "ratio" and column.operands == pair and not column.within_intake
        }

    def is_entry_attribute(self, column: ColumnSpec) -> bool:
        """Return whether `column` states a fact that was settled at entry."""
        return any(
            other.known_at == "start" and not other.changeable and not other.programme
            for other in self.features
            if other is column or (column.fact and other.fact == column.fact)
        )

    def get_numbers(self, name: str) -> np.ndarray:
        return self.values[name].to_numpy(float)

    def find_failed_credits(self, column: ColumnSpec) -> np.ndarray:
        """Return the mask of the students who did not earn many of the credits that `column` is about."""
        if column.name not in self.credit_pairs:
            return np.zeros(len(self.values), bool)
        earned, attempted = map(self.get_numbers, self.credit_pairs[column.name])
        return earned < _MIN_EARNED_SHARE * attempted

    def find_high_grades(self) -> np.ndarray:
        """Return the mask of the students with a grade average clearly above the typical one, and none below it."""
        sides = [
            self.find_sides(column)
            for column in self.features
            if column.kind == "number" and column.theme == "academic" and column.formula in (None, "mean", "latest")
            if column.fact == "grades" or (not column.fact and matches_keyword(column.title, "grade", "average"))
            if not (column.relative or is_change(column) or self.is_entry_attribute(column))
        ]
        matrix = np.array([np.zeros(len(self.values)), *sides])
        return (matrix > 0).any(axis=0) & (matrix >= 0).all(axis=0)

    def find_carried_over(self, column: ColumnSpec, as_of_days: np.ndarray) -> np.ndarray:
        """Return the mask of the students for whom `column` only times submissions that precede their start.

        Such results were carried over from an earlier attempt, so their dates do not show inactivity.
        """
        table_columns = [other for other in self.features if other.table == column.table]
        silence = next((other for other in table_columns if other.formula == "silence" and not other.relative), None)
        has_due_work = any(other.formula in (*ASSIGNMENT_MEASURES, "late") for other in table_columns)
        if column.formula not in ("silence", "active") or silence is None or not has_due_work:
            return np.zeros(len(self.values), bool)
        return self.get_numbers(silence.name) > as_of_days

    def find_sides(self, column: ColumnSpec) -> np.ndarray:
        """Return -1 or 1 for each value that is clearly below or above the typical one, and otherwise 0."""
        return find_sides(self.get_numbers(column.name).round(6), self.profiles[column.name].get_ranges(self.stages))


def is_change(column: ColumnSpec) -> bool:
    return column.scope == "change" or column.formula == "trend"


def is_stage(column: ColumnSpec) -> bool:
    """Return whether `column` only says how long a student has studied."""
    return column.formula == "stage" or matches_keyword(column.title, "stage", "enrolment_duration")


def list_risk_sides(column: ColumnSpec, profile: FeatureProfile, correlation: float | None) -> tuple[int, ...]:
    """Return the sides of the typical value (-1 below, 1 above) on which the number `column` can be a reason."""
    if column.direction:
        return (column.direction,)
    if profile.reference:
        sides = profile.reference.risk_sides
    elif correlation:
        sides = (1 if correlation > 0 else -1,)
    else:
        # A model from an earlier release has correlations for its main features only.
        sides = (-1,) if matches_keyword(column.title, "grade", "average") else (-1, 1)
    is_earned = matches_keyword(column.title, "earned") and not matches_keyword(column.title, "negation")
    is_earned |= column.formula == "earned" or (column.theme == "academic" and column.fact == "credits")
    return tuple(side for side in sides if side < 0 or not is_earned)


def compute_priorities(context: ReasonContext, column: ColumnSpec) -> np.ndarray:
    """Return each student's `Priority` for `column`, which is `NONE` if their value cannot be a reason."""
    profile = context.profiles[column.name]
    # Lateness can be high for work that was on time, and short sessions are optional.
    if is_stage(column) or column.formula == "lateness" or column.scope == "short" or column.kind == "date":
        return np.zeros(len(context.values), np.int8)
    if column.kind == "category":
        series = context.values[column.name]
        risk_levels = profile.risk_levels
        priorities = [_get_category_priority(column, profile, risk_levels, value) for value in series.cat.categories]
        result = np.array([*priorities, Priority.NONE], np.int8)[series.array.codes]
    else:
        result = _compute_number_priorities(context, column)
    if context.is_entry_attribute(column) and context.layout.checkpoint == "every-term":
        # After the first year, a student's own results replace what was known at entry.
        result[context.stages > context.layout.terms_per_year] = Priority.NONE
    return result


def _get_category_priority(
    column: ColumnSpec, profile: FeatureProfile, risk_levels: ValueSet | None, value: str
) -> Priority:
    if standing := find_standing(column, value):
        return Priority.DISMISSAL if standing == "dismissal" else Priority.PROBATION
    is_programme = column.programme or column.by_family
    if not is_programme and isinstance(profile.typical_value, str) and value in ValueSet([profile.typical_value]):
        return Priority.NONE
    if risk_levels is not None and value not in risk_levels:
        return Priority.NONE
    if column.by_family and column.get_value_name(value) == value:
        return Priority.NONE
    return Priority.PLAIN


def _compute_number_priorities(context: ReasonContext, column: ColumnSpec) -> np.ndarray:
    numbers = context.get_numbers(column.name)
    priority: Priority | np.ndarray = Priority.PLAIN
    if column.formula in (*ASSIGNMENT_MEASURES, "late"):
        # Missed or late work is a fact whether or not the typical student has some.
        is_eligible = numbers >= _MIN_BACKLOG if column.formula == "backlog" else numbers > 0
        priority = Priority.SPECIFIC
    elif is_change(column):
        is_eligible, priority = _find_adverse_changes(context, column), Priority.SPECIFIC
    else:
        is_eligible = _find_adverse_values(context, column)
        if column.relative:
            # Slightly under the class is no reason, and a distance from its mean has no scale to judge by.
            is_extreme = np.minimum(numbers, 100 - numbers) <= _MAX_EXTREME_PERCENTILE
            is_eligible &= is_extreme & (column.relative == "percentile") & (column.formula != "minimum")
            priority = Priority.INDIRECT
        elif column.formula in ("minimum", "pace", "active"):
            priority = Priority.INDIRECT
        elif column.name in context.credit_pairs:
            has_failed = context.find_failed_credits(column)
            is_eligible &= has_failed | (column.formula != "ratio")
            is_total = _is_running_total(context, context.columns[context.credit_pairs[column.name][1]])
            priority = np.where(has_failed, Priority.PLAIN if is_total else Priority.SPECIFIC, Priority.INDIRECT)
    return np.where(is_eligible, priority, Priority.NONE).astype(np.int8)


def _is_running_total(context: ReasonContext, column: ColumnSpec) -> bool:
    is_total = column.formula in ("total", "count") and not column.scope
    return (context.layout.is_rolling and is_total) or matches_keyword(column.title, "cumulative")


def _find_adverse_values(context: ReasonContext, column: ColumnSpec) -> np.ndarray:
    profile, sides = context.profiles[column.name], context.find_sides(column)
    is_adverse = np.isin(sides, list_risk_sides(column, profile, context.correlations.get(column.name)))
    is_credit_count = is_course_load(column) or (column.fact == "credits" and not column.is_derived)
    if is_credit_count and not is_change(column):
        medians = profile.get_ranges(context.stages)[:, 1]
        is_adverse &= np.abs(context.get_numbers(column.name) - medians) >= _MIN_LOAD_DIFFERENCE * medians - 1e-9
    # Many credits over several terms, or more than last term, are not a heavy load.
    if is_credit_count and (is_change(column) or _is_running_total(context, column)):
        is_adverse &= sides < 0
    return is_adverse


def _find_adverse_changes(context: ReasonContext, column: ColumnSpec) -> np.ndarray:
    """A small change is no reason, and nor is a fall from an excellent value to a good one."""
    changes = context.get_numbers(column.name)
    is_adverse = _find_adverse_values(context, column) & (np.sign(changes) == context.find_sides(column))
    variants = [
        other
        for other in context.features
        if (other.table, other.operands) == (column.table, column.operands) and not other.relative
    ]
    if column.formula == "trend" and any(other.scope == "change" for other in variants):
        return np.zeros(len(changes), bool)
    levels = [other for other in variants if other.scope == "latest" or other.formula == "latest"]
    for level in (levels or [other for other in variants if other.formula == "mean" and not is_change(other)])[:1]:
        low, _, high = context.profiles[level.name].get_ranges(context.stages).T
        is_adverse &= _find_adverse_values(context, level) & (np.abs(changes) >= high - low)
    return is_adverse
