"""Selects the columns that reach a model, and records why the others do not. Uses training rows only."""

from dataclasses import dataclass, field, replace
from itertools import filterfalse

import numpy as np
import pandas as pd

from ...errors import Answer, InputError, UnresolvedQuestionError, format_names
from ...findings import Count, Finding, Hint, Private, Severity
from ..cohort import Cohort
from ..labels.labelling import Labels
from ..layout.checkpoint import format_checkpoint
from ..layout.schema import ColumnSpec, Layout
from ..snapshots.exits import find_graduation_column
from ..snapshots.expansion import ExpandedCohort
from .audit_sample import AuditSample, Suspicion, sample_rows
from .detection import MIN_LEAK_SKILL, MIN_STRONG_SKILL, binarize_outcomes, compute_brier_skill, detect_missingness_leak
from .indicators import detect_indicator_leaks
from .outcome_components import detect_outcome_components
from .running_totals import RunningTotalDetector
from .snapshot_samples import select_enrolment_sample, select_snapshot_sample

_MIN_GRADUATE_FRACTION = 0.99
_EXCLUSION_REASON_BY_ROLE = {
    "id": "identifies the student",
    "name": "the student's name",
    "contact": "contact details",
    "advisor": "the student's advisor",
    "intake": "the intake, which decides who is held out",
    "left_on": "says when the student left, which would leak the outcome",
    "protected": "protected, so not used to score",
    "leak": "marked as a leak: known only with or after the outcome",
    "ignored": "ignored in the layout",
}


@dataclass(frozen=True)
class FeatureScreening:
    """`exclusion_reasons` is stored in the model as plain text, so it may name a class but no other cell value."""

    features: list[ColumnSpec] = field(default_factory=list)
    leaks: list[ColumnSpec] = field(default_factory=list)
    exclusion_reasons: dict[str, str] = field(default_factory=dict)
    warnings: list[Finding] = field(default_factory=list)


def screen_features(
    cohort: Cohort, labels: Labels, train_rows: np.ndarray, *, ask_questions: bool = True
) -> FeatureScreening:
    """Return the features, the leaks and the reason for each exclusion.

    Raises `UnresolvedQuestionError` for a suspected leak, which is kept if `ask_questions` is false, and `InputError`
    if no feature remains.
    """
    layout, result = cohort.layout, FeatureScreening()
    blocked_names: set[str] = set()
    audits = [(layout.columns, (cohort, labels, train_rows))]
    if isinstance(cohort, ExpandedCohort):
        constant_columns = tuple(filter(_is_constant_over_time, layout.columns))
        changing_columns = tuple(filterfalse(_is_constant_over_time, layout.columns))
        audits = [
            (constant_columns, select_enrolment_sample(cohort, labels, train_rows)),
            (changing_columns, select_snapshot_sample(cohort, labels, train_rows)),
        ]
    strong_names = []
    for columns, (audited_cohort, audited_labels, rows) in audits:
        sample, names = _screen_columns(audited_cohort, audited_labels, rows, columns, result, blocked_names)
        _screen_jointly(audited_cohort, audited_labels, sample, result, ask_questions=ask_questions)
        blocked_names |= {column.name for column in result.leaks}
        strong_names += names
    names = layout.column_names
    result.features.sort(key=lambda column: names.index(column.name))
    if all(column.formula == "stage" for column in result.features):
        leak_text = f" Left out as leaks: {format_names(column.name for column in result.leaks)}." * bool(result.leaks)
        raise InputError(
            t"No column of {cohort.file.name} is left to predict from.{leak_text} Mark some as "
            t"inputs{Hint('--include')}."
        )
    if strong_names := [name for name in strong_names if name not in result.exclusion_reasons]:
        result.warnings.append(
            Finding(
                "strong-predictors",
                Severity.NOTE,
                t"Strong predictors, kept: {format_names(strong_names, 12)}. Check that they are known when you would "
                t"act.",
            )
        )
    result.warnings.extend(
        _collect_timing_warnings(cohort.layout, result.features)
        + _collect_feature_warnings(cohort.enrolments, result.features)
    )
    return result


def _is_constant_over_time(column: ColumnSpec) -> bool:
    return column.formula is None and column.known_at in (None, "start") and not column.within_intake


def _screen_jointly(
    cohort: Cohort, labels: Labels, sample: AuditSample, result: FeatureScreening, *, ask_questions: bool
) -> None:
    suspicions = detect_indicator_leaks(sample)
    # Totals up to a snapshot grow with the stage, and near the end of a course they add up to its mark.
    is_cumulative = isinstance(cohort, ExpandedCohort)
    if not is_cumulative:
        suspicions += RunningTotalDetector(cohort, sample, labels.unlabelled).detect_totals()
    for suspicion in suspicions:
        if suspicion.is_conclusive:
            _apply_suspicion(result, cohort.layout, suspicion)
    if not is_cumulative:
        remaining_columns = [column for column in sample.columns if column.name not in result.exclusion_reasons]
        suspicions += detect_outcome_components(cohort, replace(sample, columns=remaining_columns))
    for suspicion in suspicions:
        if ask_questions and not suspicion.is_conclusive:
            _apply_suspicion(result, cohort.layout, suspicion)


def _screen_columns(
    cohort: Cohort,
    labels: Labels,
    train_rows: np.ndarray,
    columns: tuple[ColumnSpec, ...],
    result: FeatureScreening,
    blocked_names: set[str],
) -> tuple[AuditSample, list[str]]:
    """Test each of `columns` alone, and add it to `result`. Return a sample of the features, and the strong ones."""
    layout = cohort.layout
    outcomes = labels.outcomes[train_rows]
    targets = [outcomes, binarize_outcomes(outcomes, labels.at_risk)] if len(labels.at_risk) > 1 else [outcomes]
    rows = sample_rows(train_rows, len(layout.columns))
    sample = AuditSample(rows, labels.outcomes[rows], labels.outcomes[rows].isin(labels.at_risk), [], {})
    strong_names = []
    for column in columns:
        if column.role == "outcome":
            continue
        reason = _get_layout_exclusion_reason(column, layout, blocked_names)
        if not reason and _is_degree_column(cohort, column):
            reason = "from the degree table, so known only once a student has graduated"
        if reason:
            # An ignored or intake column may still be an operand of a derived one; any other would leak through it.
            if column.role not in ("ignored", "intake") or _is_late(column, layout):
                blocked_names.add(column.name)
            result.exclusion_reasons[column.name] = reason
            continue
        if column.formula == "stage":
            result.features.append(column)
            continue
        all_values = cohort.compute_values([column])[column.name]
        values = all_values.iloc[train_rows]
        skill, leaked_class = max(compute_brier_skill(values, target) for target in targets)
        # Having no submissions by the checkpoint is a legitimate signal, so aggregates are not tested on the binary
        # target.
        missingness_leaks = (
            detect_missingness_leak(values, target) for target in (targets[:1] if column.formula else targets)
        )
        leak = next(filter(None, missingness_leaks), None) or (
            f"its values almost determine '{leaked_class}' (skill {skill:.2f})" if skill >= MIN_LEAK_SKILL else None
        )
        if leak and not column.confirmed:
            blocked_names.add(column.name)
            _record_leak(result, column, leak)
        elif reason := _get_value_exclusion_reason(column, values):
            result.exclusion_reasons[column.name] = reason
        else:
            result.features.append(column)
            if leak:
                _record_confirmation(result, [column.name], leak)
                continue
            sample.columns.append(column)
            sample.values[column.name] = all_values.iloc[rows]
            if skill >= MIN_STRONG_SKILL and not column.confirmed:
                strong_names.append(column.name)
    return sample, strong_names


def _apply_suspicion(result: FeatureScreening, layout: Layout, suspicion: Suspicion) -> None:
    """Exclude the unconfirmed columns of `suspicion` and those derived from them, or raise its question."""
    columns = [column for column in result.features if column.name in suspicion.names]
    unconfirmed_columns = [column for column in columns if not column.confirmed]
    # The evidence of an inconclusive suspicion is about all of its columns together.
    if not columns or (not suspicion.is_conclusive and len(columns) < len(suspicion.names)):
        return
    if not unconfirmed_columns:
        _record_confirmation(result, [column.name for column in columns], suspicion.reason)
        return
    if not suspicion.is_conclusive:
        raise _build_question(suspicion, [column.name for column in unconfirmed_columns])
    for leak in unconfirmed_columns:
        _record_leak(result, leak, suspicion.reason)
        for column in [column for column in result.features if leak in layout.get_lineage(column)]:
            result.features.remove(column)
            result.exclusion_reasons.setdefault(column.name, f"derived from '{leak.name}', which is left out")


def _build_question(suspicion: Suspicion, names: list[str]) -> UnresolvedQuestionError:
    if len(names) == 1:
        return UnresolvedQuestionError(
            suspicion.code,
            t"'{names[0]}' may leak the outcome: {suspicion.reason}. If it was recorded after the time at which you "
            t"would act, leave it out{Hint('--exclude')}. If it was known by then, confirm it{Hint('--include')}.",
            [
                Answer("Leave it out: it was recorded later", {"exclude": names}),
                Answer("Use it: it was known by then", {"include": names}),
            ],
        )
    return UnresolvedQuestionError(
        suspicion.code,
        t"Inputs may leak the outcome: {suspicion.reason}. Leave out those that were recorded after the time at which "
        t"you would act{Hint('--exclude')}. If all were known by then, confirm them{Hint('--include')}.",
        [
            Answer("Leave out those that were recorded later", value_option="exclude", choices=names, is_multiple=True),
            Answer("Use them all: they were known by then", {"include": names}),
        ],
    )


def _record_leak(result: FeatureScreening, column: ColumnSpec, reason: str) -> None:
    result.leaks.append(column)
    result.exclusion_reasons[column.name] = f"a leak: {reason}"
    result.warnings.append(
        Finding(
            "leak-excluded",
            Severity.WARNING,
            t"'{column.name}' is left out as a leak: {reason}. If it really is known at the checkpoint, confirm "
            t"it{Hint('--include')}.",
        )
    )


def _record_confirmation(result: FeatureScreening, names: list[str], reason: str) -> None:
    verb = "is" if len(names) == 1 else "are"
    message = t"{format_names(names)} {verb} used as confirmed, though {reason}."
    result.warnings.append(Finding("leak-confirmed", Severity.WARNING, message))


def _is_degree_column(cohort: Cohort, column: ColumnSpec) -> bool:
    """Return whether `column` is joined with the time of graduation, and filled for graduates only."""
    graduation = find_graduation_column(cohort.layout)
    if graduation is None or graduation.table is None or column.table != graduation.table:
        return False
    is_filled, has_graduated = (cohort.text_columns[spec.name].is_filled for spec in (column, graduation))
    return bool(is_filled.any() and has_graduated[is_filled].mean() >= _MIN_GRADUATE_FRACTION)


def _is_late(column: ColumnSpec, layout: Layout) -> bool:
    return column.known_at is not None and layout.convert_to_day(column.known_at) > layout.convert_to_day(
        layout.checkpoint
    )


def _get_layout_exclusion_reason(column: ColumnSpec, layout: Layout, blocked_names: set[str]) -> str | None:
    if column.role != "input":
        return _EXCLUSION_REASON_BY_ROLE[column.role]
    if _is_late(column, layout):
        return f"known at {format_checkpoint(column.known_at)}, after the checkpoint"
    for source in layout.get_lineage(column)[1:]:
        if source.name in blocked_names or source.role == "outcome":
            return f"derived from '{source.name}', which is left out"
    return "free text" if column.kind == "text" else None


def _get_value_exclusion_reason(column: ColumnSpec, values: pd.Series) -> str | None:
    if column.kind == "date":
        return "a calendar date, which will not recur; derive a difference of two dates instead"
    if values.isna().all():
        return "blank for every training student"
    return "the same for every training student" if values.nunique(dropna=False) < 2 else None


def _collect_timing_warnings(layout: Layout, features: list[ColumnSpec]) -> list[Finding]:
    unconfirmed_columns = [column for column in features if column.formula is None and not column.confirmed]
    if layout.checkpoint is not None:
        undated_names = [column.name for column in unconfirmed_columns if column.known_at is None]
        warning = Finding(
            "undated-inputs",
            Severity.WARNING,
            t"Used, but not dated: {format_names(undated_names, 40)}. Confirm that they are known at "
            t"{'the start' if layout.is_rolling else format_checkpoint(layout.checkpoint)}.",
        )
        return [warning] if undated_names else []
    warnings = []
    if late_names := [
        column.name
        for column in unconfirmed_columns
        if column.known_at and layout.convert_to_day(column.known_at) > layout.convert_to_day("term:1")
    ]:
        warnings.append(
            Finding(
                "late-inputs",
                Severity.WARNING,
                t"These look later than the first term, when some students have already left: "
                t"{format_names(late_names, 20)}. To predict earlier, set a checkpoint{Hint('--checkpoint term:1')}.",
            )
        )
    return warnings


def _collect_feature_warnings(cohort: Cohort, features: list[ColumnSpec]) -> list[Finding]:
    warnings = []
    for column in features:
        if column.formula is None and (is_unparsable := cohort.find_unparsable(column)).any():
            example = Private(t", first {cohort.text_columns[column.name].format_first_cell(is_unparsable)}")
            warnings.append(
                Finding(
                    "unreadable-numbers",
                    Severity.WARNING,
                    t"'{column.name}': {Count(is_unparsable.sum())} of the cells held no number and stayed "
                    t"blank{example}.",
                )
            )
    if sensitive_names := [column.name for column in features if column.sensitive]:
        warnings.append(
            Finding(
                "protected-inputs",
                Severity.WARNING,
                t"Protected columns are used to score, as background: {format_names(sensitive_names, 20)}.",
            )
        )
    return warnings
