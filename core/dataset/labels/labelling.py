"""Splits a cohort into labelled students, who are trained on, and unlabelled ones, who are scored."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ...errors import InputError, format_names
from ...findings import MIN_GROUP_SIZE, Cells, Count, Finding, Hint, Message, Private, Severity
from ...population import PopulationSize, count_population
from ..cohort import Cohort
from ..concealment import count_students
from ..intakes import find_immature_intakes
from ..layout.checkpoint import format_checkpoint
from ..layout.schema import Outcome
from ..linkage.degree_tables import DEGREES_UNMATCHED
from ..snapshots.state import EnrolmentStatus, concatenate_snapshots
from .history import find_rows_with_snapshots, label_history, list_history, mask_outcomes, select_last_outcomes
from .horizons import can_derive_outcomes, derive_outcomes
from .next_term_gpa import compute_gpa_bands
from .outcome_question import build_outcome_question
from .outcomes import MIN_CLASS_SIZE, drop_rare_classes, read_outcome, select_at_risk_classes

MIN_TRAINING_STUDENTS = 50


@dataclass(frozen=True, eq=False)
class Labels:
    """`outcomes` is missing for a student who is not trained on; `unlabelled` masks those who belong on a risk list."""

    outcomes: pd.Categorical
    at_risk: list[str]
    unlabelled: np.ndarray
    findings: list[Finding]
    student_codes: np.ndarray | None = None

    @property
    def classes(self) -> list[str]:
        return list(self.outcomes.categories)

    @cached_property
    def labelled_rows(self) -> np.ndarray:
        return np.flatnonzero(self.outcomes.codes >= 0)

    def count_population(self, rows: np.ndarray | None = None) -> PopulationSize:
        return count_population(len(self.unlabelled), self.student_codes, rows)


def build_labels(cohort: Cohort) -> Labels:
    """Return a label for each row of the file. Without an outcome, every enrolled student is unlabelled.

    With a rolling checkpoint and a horizon, it is that of the row's last snapshot that has one, so a continuing student
    is both labelled and unlabelled. `expand_cohort` labels each snapshot.
    """
    outcome, is_rolling = cohort.layout.outcome, cohort.layout.is_rolling
    is_scorable = ~cohort.has_left & cohort.snapshots.is_enrolled
    outcomes = None if outcome is None else _read_or_derive_outcomes(cohort, outcome)
    if outcome is None or outcomes is None:
        return Labels(pd.Categorical([None] * len(cohort)), [], is_scorable, [], cohort.student_codes)
    findings: list[Finding] = []
    at_risk = select_at_risk_classes(outcome, list(outcomes.categories))
    if outcome.next_term:
        # A term's grades are known for all students at once, unlike attrition.
        is_scorable &= compute_gpa_bands(outcome, cohort).is_pending
    elif cohort.intakes is not None and at_risk and not (is_rolling and outcome.table):
        immature_intakes = find_immature_intakes(cohort.intakes, outcomes.codes >= 0, outcomes.isin(at_risk))
        findings += [_describe_recent_intake(cohort, name, reason) for name, reason in immature_intakes.items()]
        outcomes = mask_outcomes(outcomes, cohort.intakes.isin(list(immature_intakes)))
    is_unlabelled = (outcomes.codes < 0) & is_scorable
    if not is_rolling:
        outcomes = mask_outcomes(outcomes, ~cohort.snapshots.is_enrolled)
        findings += _describe_unenrolled(cohort)
    elif outcome.table:
        history = concatenate_snapshots(list_history(cohort))
        snapshot_outcomes, findings = label_history(cohort, history)
        outcomes = select_last_outcomes(snapshot_outcomes, history.file_rows, len(cohort))
    else:
        outcomes = mask_outcomes(outcomes, ~find_rows_with_snapshots(list_history(cohort), len(cohort)))
    outcomes, rare_class_findings = drop_rare_classes(outcomes, cohort.group_ids)
    return Labels(
        outcomes,
        select_at_risk_classes(outcome, list(outcomes.categories)),
        is_unlabelled,
        findings + rare_class_findings,
        cohort.student_codes,
    )


def _describe_unenrolled(cohort: Cohort) -> list[Finding]:
    checkpoint_text, counts = format_checkpoint(cohort.layout.checkpoint), Counter(cohort.snapshots.statuses.tolist())
    return [
        Finding(
            code,
            Severity.NOTE,
            t"{Count(counts[status])} of the {cohort.row_unit}s {predicate} {checkpoint_text}; they are neither "
            t"trained on nor listed.",
        )
        for status, code, predicate in (
            (EnrolmentStatus.LEFT, "left-before-checkpoint", "had already left at"),
            (EnrolmentStatus.GRADUATED, "graduated-before-checkpoint", "had graduated by"),
            (EnrolmentStatus.ABSENT, "absent-at-checkpoint", "were not enrolled at"),
        )
        if counts[status]
    ]


def _describe_recent_intake(cohort: Cohort, intake: str, reason: str) -> Finding:
    text = Message(t"Intake {intake} is too recent to judge, and is open as a whole: {reason}.")
    if cohort.count_students(np.asarray(cohort.intakes == intake)) < MIN_GROUP_SIZE:
        text = Private(text, redacted="A small intake is too recent to judge, and is open as a whole.")
    return Finding("intake-too-recent", Severity.NOTE, text)


def _read_or_derive_outcomes(cohort: Cohort, outcome: Outcome) -> pd.Categorical | None:
    if outcome.table:
        return derive_outcomes(cohort, cohort.snapshots) if can_derive_outcomes(cohort) else None
    return read_outcome(outcome, cohort.text_columns[outcome.column]) if outcome.column in cohort.text_columns else None


def require_trainable(cohort: Cohort, labels: Labels) -> None:
    """Raise `InputError` unless `labels` has enough students in both at-risk and other classes to train on."""
    outcome, name = cohort.layout.outcome, cohort.file.name
    if outcome is None or (outcome.column not in cohort.text_columns and not outcome.table):
        raise InputError(
            t"No outcome column was found in {name}. Name the column to predict{Hint('--outcome')}; its columns are "
            t"{format_names(cohort.text_columns, 40)}."
        )
    if outcome.persistence and (unmatched := [item for item in cohort.findings if item.code == DEGREES_UNMATCHED]):
        # Every graduate would be labelled as having left.
        raise InputError(unmatched[0])
    counts = count_students(labels.outcomes, cohort.group_ids)
    if (labelled_count := cohort.count_population(labels.labelled_rows).row_count) < MIN_TRAINING_STUDENTS:
        raise InputError(
            f"{name} has a known outcome for {labelled_count:,} of its {cohort.row_unit}s, and training "
            f"needs at least {MIN_TRAINING_STUDENTS}. Add past intakes."
        )
    if len(counts) == 1 and not cohort.snapshots.is_enrolled.all():
        raise InputError(
            t"Everyone who had not left by {format_checkpoint(cohort.layout.checkpoint)} has the outcome "
            t"{Cells(labels.classes)}, so there is nothing to predict. Choose an earlier checkpoint."
        )
    if len(counts) == 1:
        raise InputError(
            t"Every known outcome in '{outcome.column}' is {Cells(labels.classes)}. Training needs both students who "
            t"were at risk and students who were not."
        )
    if not outcome.at_risk:
        raise build_outcome_question(cohort, outcome, labels.classes)
    if len(labels.at_risk) == len(counts):
        raise InputError(f"Every value of '{outcome.column}' is marked at risk. Leave at least one unmarked.")
    if not labels.at_risk or counts.min() < MIN_CLASS_SIZE:
        rare_classes = [counts.idxmin()] if labels.at_risk else outcome.at_risk
        raise InputError(
            t"Fewer than {MIN_CLASS_SIZE} students have the outcome {Cells(rare_classes)}, which is too few to learn "
            t"from. The values in '{outcome.column}' are {Cells(labels.classes, 20)}."
        )
    for table, aggregator in cohort.aggregators.items():
        if not cohort.layout.is_rolling and aggregator.is_truncated[labels.labelled_rows].all():
            raise InputError(
                f"{cohort.records[table].table.name} ends before {format_checkpoint(cohort.layout.checkpoint)}. "
                "Choose an earlier checkpoint, or export more of it."
            )
