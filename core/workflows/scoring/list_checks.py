"""The checks on a scored cohort as a whole, which both engines run and the publication gate reads."""

import numpy as np
import pandas as pd

from ...dataset.cohort import Cohort
from ...dataset.snapshots.exits import find_graduation_column
from ...dataset.snapshots.state import EnrolmentStatus
from ...evaluation.monitoring.class_profiles import check_classes
from ...evaluation.monitoring.id_integrity import check_ids
from ...evaluation.monitoring.record_coverage import (
    check_record_coverage,
    check_term_coverage,
    check_unrecorded_students,
)
from ...evaluation.monitoring.stage_profiles import match_duplicate_rate, match_profiles
from ...findings import Finding, Hint, Severity
from ...model_file.model_card import Model

_MAX_OVERLAP_ROWS = 20_000
_MAX_ABSENT_FRACTION = 0.1


def check_scored_rows(cohort: Cohort, rows: np.ndarray, values: pd.DataFrame, model: Model) -> list[Finding]:
    """Return findings on the ids, missing records or classmates, and overlap with training. Raises as `check_ids`."""
    card, stages = model.card, cohort.snapshots.stages[rows]
    findings = check_ids(cohort, card.id_profile) + _check_degree_table(cohort)
    findings += check_record_coverage(cohort, values, rows, match_profiles(card.profiles, card.stage_profiles, stages))
    findings += check_term_coverage(cohort, card.stage_profiles)
    findings += check_unrecorded_students(cohort, card.unrecorded_rate)
    findings += check_classes(cohort, rows, card.class_profiles)
    sample = np.random.default_rng(0).permutation(rows)[:_MAX_OVERLAP_ROWS]
    duplicate_rate = match_duplicate_rate(card.stage_profiles, stages)
    if len(sample) and card.sketch.has_overlap(model.predictor.encoder.transform(values.iloc[sample]), duplicate_rate):
        text = (
            t"The model was trained on students in {cohort.file.name}. It has seen their outcomes, so their risks "
            t"look more accurate than those of new students will be."
        )
        findings.append(Finding("training-students", Severity.WARNING, text))
    return findings


def _check_degree_table(cohort: Cohort) -> list[Finding]:
    """A file of current students needs no degrees, but one with former students may have this term's graduates too."""
    column = find_graduation_column(cohort.layout) if cohort.layout.is_rolling else None
    if column is None or (cohort.snapshots.statuses == EnrolmentStatus.ABSENT).mean() <= _MAX_ABSENT_FRACTION:
        return []
    if column.name in cohort.text_columns and cohort.text_columns[column.name].is_filled.any():
        return []
    text = (
        t"{cohort.file.name} has former students but no degrees, so anyone who graduated in the as-of term is "
        t"listed. Add the degree table{Hint('--join')}."
    )
    return [Finding("degrees-missing", Severity.WARNING, text)]
