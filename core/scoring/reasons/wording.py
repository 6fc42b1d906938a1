"""The text and the theme of the reasons that quote one feature."""

import re
from collections.abc import Sequence

import numpy as np

from ...dataset.cip_codes import split_cip_name
from ...dataset.cohort import Cohort
from ...dataset.features.details import MissedWork
from ...dataset.layout.schema import ColumnSpec
from ...evaluation.monitoring.feature_profiles import FeatureProfile
from ...evaluation.statistics.binning import format_number
from ..reason_codes import format_feature_value, format_reason, format_title
from .candidates import ReasonContext, is_change
from .themes import ReasonTheme, find_standing, select_category_theme, select_number_theme

_CHANGE_WORDS = re.compile(r"^change in |[ ,]+trend$", re.IGNORECASE)
# The decimals of an aggregate of this size are noise.
_MIN_ROUNDED_VALUE = 20


def describe_reasons(
    context: ReasonContext, column: ColumnSpec, indices: np.ndarray, cohort: Cohort, rows: np.ndarray
) -> tuple[list[str], Sequence[ReasonTheme | None]]:
    """Return the texts and themes for the students at `indices` of `context.values`, who are `rows` of `cohort`.

    The theme is None for a reason that calls for no action of its own.
    """
    profile, series = context.profiles[column.name], context.values[column.name].iloc[indices]
    if column.kind == "category":
        descriptions = {value: _describe_category(column, profile, value) for value in series.unique()}
        items = [descriptions[value] for value in series.tolist()]
        return [text for text, _ in items], [theme for _, theme in items]
    details = _describe_details(context, column, indices, cohort, rows)
    value_texts = _format_numbers(column, profile, series.to_numpy(float))
    typical_texts = _format_numbers(column, profile, profile.get_ranges(context.stages[indices])[:, 1])
    texts = [
        detail or format_reason(column, value, typical)
        for detail, value, typical in zip(details, value_texts, typical_texts, strict=True)
    ]
    is_credit_count = column.formula != "ratio" and (column.name in context.credit_pairs or column.fact == "credits")
    themes_by_key = {
        (side, has_failed): select_number_theme(column, side, is_credit_count=is_credit_count and not has_failed)
        for side in (-1, 0, 1)
        for has_failed in (False, True)
    }
    keys = zip(
        context.find_sides(column)[indices].tolist(), context.find_failed_credits(column)[indices].tolist(), strict=True
    )
    return texts, [themes_by_key[key] for key in keys]


def _describe_category(column: ColumnSpec, profile: FeatureProfile, value: str) -> tuple[str, ReasonTheme | None]:
    name = split_cip_name(column.get_value_name(value))[0]
    if column.programme or column.by_family:
        # A programme's record does not show that it is the wrong one for this student.
        return f"{format_title(column)}: {name} (above-average risk)", None
    typical = name if find_standing(column, value) else format_feature_value(column, profile, profile.typical_value)
    return format_reason(column, name, typical), select_category_theme(column, value)


def _round_aggregates(numbers: np.ndarray) -> np.ndarray:
    return np.where(np.abs(numbers) >= _MIN_ROUNDED_VALUE, np.round(numbers), numbers)


def _format_numbers(column: ColumnSpec, profile: FeatureProfile, numbers: np.ndarray) -> np.ndarray:
    if column.formula in ("mean", "latest", "minimum") and column.table:
        numbers = _round_aggregates(numbers)
    distinct, indices = np.unique(numbers, return_inverse=True)
    return np.array([format_feature_value(column, profile, number) for number in distinct.tolist()], object)[indices]


def _describe_details(
    context: ReasonContext, column: ColumnSpec, indices: np.ndarray, cohort: Cohort, rows: np.ndarray
) -> list[str]:
    """Return a sentence that names what is behind each value, or "" where there is none."""
    if column.within_intake:
        return [""] * len(indices)
    if pair := context.credit_pairs.get(column.name):
        title = format_title(context.columns[pair[0]])
        earned_counts, attempted_counts = (context.get_numbers(name)[indices].tolist() for name in pair)
        return [
            f"{title}: {format_number(earned)} of {format_number(attempted)} attempted" if earned < attempted else ""
            for earned, attempted in zip(earned_counts, attempted_counts, strict=True)
        ]
    detail = cohort.find_feature_detail(column, rows)
    if isinstance(detail, MissedWork):
        return _describe_missed_work(detail)
    if detail and is_change(column):
        subject = _CHANGE_WORDS.sub("", format_title(column))
        previous_values, latest_values = (_round_aggregates(item).tolist() for item in (detail.previous, detail.latest))
        return [
            _describe_change(subject[:1].upper() + subject[1:], previous, latest, is_trend=column.formula == "trend")
            for previous, latest in zip(previous_values, latest_values, strict=True)
        ]
    return [""] * len(indices)


def _describe_change(subject: str, previous: float, latest: float, *, is_trend: bool) -> str:
    if np.isnan(previous) or np.isnan(latest):
        return ""
    verb, origin = "fell" if latest < previous else "rose", "an average of " * is_trend + format_number(previous)
    return f"{subject} {verb} from {origin} to {format_number(latest)}"


def _describe_missed_work(work: MissedWork) -> list[str]:
    texts = []
    for name, share, is_due, count in zip(work.names, work.submitted_shares, work.is_due, work.counts, strict=True):
        text = f"Missed {name}" if is_due else f"Has not yet handed in {name}"
        text += "" if np.isnan(share) else f", which {share:.0%} of the class handed in"
        text += f", and {count - 1:.0f} more" if count > 1 else ""
        texts.append(text if name else "")
    return texts
