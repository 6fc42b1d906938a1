"""Validates scoring data against a model.

Data that would be scored incorrectly is an error; milder drift is a warning.
"""

from collections.abc import Iterable, Mapping
from string.templatelib import Template

import numpy as np
import pandas as pd

from ...dataset.cohort import Cohort
from ...dataset.concealment import is_digest, match_key
from ...dataset.layout.checkpoint import EVERY_WEEK, format_checkpoint
from ...dataset.layout.schema import ColumnSpec
from ...dataset.leakage.running_totals import has_running_total_name
from ...dataset.snapshots.description import format_as_of_time
from ...errors import InputError, format_names
from ...findings import Cell, Cells, Count, Finding, Hint, Message, Severity, join_messages
from ..statistics.binning import format_number, is_year_or_code
from .expected_changes import find_rows_with_work_due, follows_schedule, is_naturally_empty, is_renamed_each_term
from .feature_profiles import FeatureProfile, compute_bin_frequencies, compute_nonzero_quantiles
from .input_shift import detect_input_shift

# Fewer rows than this may differ from the training set by chance, and get per-student notes instead.
_MIN_VALIDATION_ROWS = 10
_MIN_DRIFT_ROWS = 100
_SIGNIFICANCE_LEVEL = 1e-3
_MAX_SCALE_RATIO = 2.0
_DRIFT_THRESHOLD = 0.25
# One semester out of two is below this fraction, and seven out of eight are above it.
_MIN_RECORD_DAYS_FRACTION = 0.75
# Without a schedule, a shorter period without records may be a holiday.
_MAX_IDLE_DAYS = 28


def require_columns(cohort: Cohort, required_columns: list[ColumnSpec]) -> None:
    """Raise `InputError` if `cohort` lacks a required column or table."""
    file_name = cohort.file.name
    missing = [
        column for column in required_columns if column.formula is None and column.name not in cohort.text_columns
    ]
    missing += [
        column for column in required_columns if column.formula and column.table and column.table not in cohort.records
    ]
    if missing_names := [column.name for column in missing if column.table is None]:
        is_dated = any(column.known_at not in (None, "start") for column in missing)
        alternative = t", or, if they are not known yet, train a model for an earlier checkpoint{Hint('--checkpoint')}"
        raise InputError(
            t"{file_name} lacks columns that the model needs: {format_names(missing_names, 12)}. Export it with "
            t"them{alternative if is_dated else ''}."
        )
    if missing and missing[0].table:
        spec = cohort.layout.get_table(missing[0].table)
        raise InputError(
            t"The model needs '{missing[0].name}' from the table '{spec.name}', which has the columns "
            t"{format_names(spec.headers, 12)}. Give that file too{Hint(f'--{spec.use}')}."
        )


def require_records_cover(cohort: Cohort, rows: np.ndarray) -> None:
    """Raise `InputError` if, for most of `rows`, a table's records end before the checkpoint or the as-of time."""
    for table, aggregator in cohort.aggregators.items():
        is_truncated = aggregator.is_truncated[rows] & find_rows_with_work_due(cohort, table, rows)
        if cohort.layout.checkpoint == EVERY_WEEK and aggregator.has_work_due(0) is None:
            is_truncated &= cohort.snapshots.days[rows] > np.fmax(aggregator.intake_last_days[rows], 0) + _MAX_IDLE_DAYS
        if is_truncated.sum() <= len(rows) / 2:
            continue
        table_name = cohort.records[table].table.name
        if cohort.layout.is_rolling:
            raise InputError(
                t"{table_name} ends before the as-of time, {format_as_of_time(cohort)}. Choose an earlier one"
                t"{Hint('--as-of')}, or a later export."
            )
        raise InputError(
            f"{table_name} ends before {format_checkpoint(cohort.layout.checkpoint)}, the model's checkpoint. Use a "
            "model for an earlier checkpoint, or a later export."
        )


def require_record_days(cohort: Cohort, rows: np.ndarray, record_days: Mapping[str, float]) -> None:
    """Raise `InputError` if the records of `rows` are much shorter than `record_days`.

    A model that was trained on complete histories would predict that every student with a short one leaves.
    """
    for table, days in record_days.items():
        covered_days = cohort.aggregators[table].intake_last_days[rows]
        if (is_too_short := covered_days < _MIN_RECORD_DAYS_FRACTION * days).any():
            raise InputError(
                t"For {Count(is_too_short.sum())} of the {cohort.row_unit}s, "
                t"{cohort.records[table].table.name} ends by day "
                t"{covered_days[is_too_short].max():,.0f} of their studies. The model has no checkpoint and was "
                t"trained on records that run to day {days:,.0f}, so it would predict that these students leave. "
                t"Train it again with a checkpoint, such as the end of term 1{Hint('--checkpoint term:1')}."
            )


def validate_features(
    cohort: Cohort,
    values: pd.DataFrame,
    rows: np.ndarray,
    profiles: Mapping[str, FeatureProfile],
    importance: Mapping[str, float],
) -> list[Finding]:
    """Return a blocking finding if important features have shifted, and a warning for each other that has drifted.

    Raises one `InputError` for all incompatible features.
    """
    values = values.iloc[rows]
    shift = detect_input_shift(cohort.layout, values, profiles, importance)
    errors, warnings = [], [shift.to_finding()] if shift else []
    for name, profile in profiles.items():
        column, series = cohort.layout.get_column(name), values[name]
        is_shifted = shift is not None and name in shift.descriptions
        # A running total is small for new students without being in other units, so exporting again would not help.
        if is_shifted and _is_partial_total(name, series, profile):
            continue
        if not column.is_derived and (error := _describe_incompatibility(cohort, column, series, profile)):
            errors.append(t"'{name}' {error}")
        elif is_shifted or len(series) < _MIN_DRIFT_ROWS or follows_schedule(cohort, column):
            continue
        elif drift := _describe_drift(column, series, profile):
            warnings.append(Finding("input-drift", Severity.WARNING, t"'{name}' differs from past students: {drift}."))
    if errors:
        overflow_text = f"; and {len(errors) - 4} more" if len(errors) > 4 else ""
        raise InputError(
            t"{cohort.file.name} does not fit this model: {join_messages('; ', errors[:4])}{overflow_text}. "
            t"Export it in the training file's format, or train a model on this format."
        )
    return warnings


def _is_partial_total(name: str, series: pd.Series, profile: FeatureProfile) -> bool:
    quantiles = profile.nonzero_quantiles
    return bool(quantiles and has_running_total_name(name, np.array(quantiles)) and series.median() < quantiles[1])


def _describe_incompatibility(
    cohort: Cohort, column: ColumnSpec, series: pd.Series, profile: FeatureProfile
) -> Template | None:
    if len(series) < _MIN_VALIDATION_ROWS:
        return None
    unreadable = cohort.find_unparsable(column)
    if column.formula is None and unreadable[series.index].sum() > max(series.count(), len(series) / 10):
        return (
            t"held numbers, and now holds text such as {cohort.text_columns[column.name].format_first_cell(unreadable)}"
        )
    # A column that was nearly always missing in training may be missing for a whole cohort.
    if series.isna().all() and profile.missing_rate ** len(series) < _SIGNIFICANCE_LEVEL and profile.missing_rate < 0.9:
        is_expected = is_naturally_empty(cohort, column, series.index.to_numpy())
        return None if is_expected else t"is empty, and was not in training"
    if column.within_intake or is_renamed_each_term(cohort, column):
        return None
    unseen = profile.find_unseen(series)
    if column.formula is None and unseen.mean() > 0.5 and (unseen_values := series[unseen]).nunique() >= 2:
        examples = [
            value if isinstance(value, str) else f"{value:g}" for value in unseen_values.value_counts().index[:3]
        ]
        return t"uses other codes ({unseen.mean():.0%} of rows hold values never seen, such as {Cells(examples)})"
    if column.formula is None and (replacement := _describe_replaced_code(series, unseen, profile)):
        return t"uses other codes ({replacement})"
    if column.matching_values and not series.any() and profile.zero_rate ** series.count() < _SIGNIFICANCE_LEVEL:
        return t"is 0 for everyone, as '{column.operands[-1]}' no longer holds {_quote_keys(column.matching_values)}"
    # A feature with both signs, such as a trend, can shift but has no measurable scale.
    if (
        column.kind == "number"
        and not follows_schedule(cohort, column)
        and profile.nonzero_quantiles
        and profile.nonzero_quantiles[0] * profile.nonzero_quantiles[2] > 0
    ):
        numbers = series.dropna().to_numpy()
        # A value that a whole intake shares, such as that year's GDP, changes every year.
        if (actual := compute_nonzero_quantiles(numbers)) and len(np.unique(numbers[numbers != 0])) >= 3:
            expected = profile.nonzero_quantiles
            is_disjoint = actual[0] > expected[2] or actual[2] < expected[0]
            medians = sorted((abs(actual[1]), abs(expected[1])))
            if (
                is_disjoint
                and medians[1] >= _MAX_SCALE_RATIO * medians[0]
                and np.count_nonzero(numbers) >= _MIN_VALIDATION_ROWS / 2
            ):
                return t"is on another scale (typically {actual[1]:g}, and {expected[1]:g} in training)"
    return None


def _describe_replaced_code(series: pd.Series, unseen: np.ndarray, profile: FeatureProfile) -> Template | None:
    """Detect a recoded binary category, such as 0/1 to 1/2 or Yes/No to Sí/No, in which only one value is unseen."""
    if not isinstance(series.dtype, pd.CategoricalDtype) or len(profile.known_values or ()) != 2 or not unseen.any():
        return None
    actual_keys = {match_key(value, profile.known_values or ()) for value in series.dropna().unique()}
    for code, frequency in zip(profile.known_values or (), profile.frequencies, strict=False):
        if code not in actual_keys and (1 - frequency) ** series.count() < _SIGNIFICANCE_LEVEL:
            return t"{_quote_keys([code])} is gone, and {Cell(series[unseen].iloc[0])} is new"
    return None


def _quote_keys(keys: Iterable[str]) -> Message:
    return Cells(readable) if (readable := [key for key in keys if not is_digest(key)]) else Message(t"a rare code")


def _describe_drift(column: ColumnSpec, series: pd.Series, profile: FeatureProfile) -> str | None:
    """Describe the drift if the missing rate or the population stability index exceeds `_DRIFT_THRESHOLD`."""
    missing_rate = series.isna().mean()
    if abs(missing_rate - profile.missing_rate) > _DRIFT_THRESHOLD:
        return f"{missing_rate:.0%} is blank, against {profile.missing_rate:.0%}"
    non_missing = series.dropna()
    if len(non_missing) < _MIN_DRIFT_ROWS or not profile.frequencies:
        return None
    if isinstance(series.dtype, pd.CategoricalDtype):
        expected = np.array(profile.frequencies[:10])
        keys = (profile.known_values or ())[:10]
        frequencies = non_missing.value_counts(normalize=True).rename(lambda value: match_key(value, keys))
        actual = frequencies.reindex(keys, fill_value=0).to_numpy()
        expected, actual = np.append(expected, 1 - expected.sum()), np.append(actual, 1 - actual.sum())
        unseen_rate = profile.find_unseen(series).mean()
        description = "its values come in other proportions" + (
            f", and {unseen_rate:.0%} are new" if unseen_rate >= 0.01 else ""
        )
    else:
        expected, actual = (
            np.array(profile.frequencies),
            compute_bin_frequencies(non_missing.to_numpy(), np.array(profile.edges)),
        )
        has_separators = not is_year_or_code(column, profile.value_range or ())
        median, training_median = (
            format_number(value, has_separators=has_separators)
            for value in (non_missing.median(), float(profile.typical_value or 0))
        )
        description = "it is spread differently" + (
            f", with a median of {median} against {training_median}" if median != training_median else ""
        )
    expected, actual = expected.clip(0.005), actual.clip(0.005)
    return description if ((actual - expected) * np.log(actual / expected)).sum() > _DRIFT_THRESHOLD else None
