"""Validates an upload, and plans the training on it."""

from dataclasses import dataclass, replace

import numpy as np

from ...dataset.cohort import Cohort, build_cohort
from ...dataset.labels.labelling import Labels, build_labels, require_trainable
from ...dataset.labels.training_snapshots import expand_cohort
from ...dataset.layout.rolling import apply_default_checkpoint
from ...dataset.layout.schema import ColumnSpec, Layout
from ...dataset.leakage.feature_screening import FeatureScreening, screen_features
from ...dataset.snapshots.description import format_as_of_time
from ...dataset.values.checks import require_known_grades
from ...errors import InputError, UnresolvedQuestionError
from ...findings import Finding, Severity
from ...ingestion.table import SourceTables
from ...modeling.splits import Split, split_holdout, subsample_rows
from ...modeling.training.training_data import LabelledDataset
from .layout_selection import is_past_cohort

# The model that is tested needs fewer rows than the refitted one. Its figures are then slightly pessimistic.
_MAX_HOLDOUT_FIT_SNAPSHOTS = 50_000


@dataclass(frozen=True, eq=False)
class TrainingPlan:
    """The holdout split and the feature selection, fixed before any learner is fitted.

    For a rolling checkpoint, the rows of `cohort` and `labels` are snapshots, and `cohort.enrolments` has the file's.
    """

    cohort: Cohort
    labels: Labels
    split: Split
    screening: FeatureScreening
    uses_unlabelled: bool = False

    @property
    def warnings(self) -> list[Finding]:
        return [*self.cohort.collect_findings(), *self.labels.findings, *self.split.findings, *self.screening.warnings]

    @property
    def model_warnings(self) -> list[Finding]:
        """The warnings about the model rather than the files, which belong on its card."""
        return [*self.labels.findings, *self.split.findings, *self.screening.warnings]

    def build_dataset(self, columns: list[ColumnSpec] | None = None) -> LabelledDataset:
        """Return every row of the cohort, with `columns` or by default the screened features."""
        columns, labels = columns or self.screening.features, self.labels
        at_risk = np.isin(labels.classes, labels.at_risk)
        dataset = LabelledDataset(
            self.cohort.compute_values(columns),
            columns,
            labels.outcomes.codes.astype(int),
            at_risk,
            self.cohort.group_ids,
        )
        return (
            replace(dataset, unlabelled=dataset.take(np.flatnonzero(labels.unlabelled)))
            if self.uses_unlabelled
            else dataset
        )


def plan_training(
    cohort: Cohort,
    labels: Labels,
    seed: int,
    *,
    uses_unlabelled: bool = False,
    test_share: float | None = None,
    ask_questions: bool = True,
) -> TrainingPlan:
    """Return the split and the features screened on its training rows.

    Raises `InputError` if training is impossible and, with `ask_questions`, for a suspected leak.
    """
    cohort, labels = expand_cohort(cohort, labels, seed)
    require_trainable(cohort, labels)
    labelled_file_rows = np.unique(cohort.snapshots.file_rows[labels.labelled_rows])
    require_known_grades(cohort.enrolments, cohort.layout.get_columns_by_role("input"), labelled_file_rows)
    split = split_holdout(cohort, labels, seed, test_share)
    screening = screen_features(cohort, labels, split.train, ask_questions=ask_questions)
    if cohort.layout.is_rolling:
        train = subsample_rows(split.train, labels.outcomes.codes, _MAX_HOLDOUT_FIT_SNAPSHOTS, seed)
        split = replace(split, train=train)
    return TrainingPlan(cohort, labels, split, screening, uses_unlabelled)


@dataclass(frozen=True, eq=False)
class ValidationResult:
    """`training_error` explains why `plan` is None. A cohort that cannot be trained on may still be scored.

    `question` is set if an answer would resolve that error, and the cohort is not one of current students.
    """

    cohort: Cohort
    labels: Labels | None
    plan: TrainingPlan | None
    training_error: Finding | None
    question: UnresolvedQuestionError | None = None

    @property
    def warnings(self) -> list[Finding]:
        if self.plan:
            return self.plan.warnings
        return [*self.cohort.collect_findings(), *(self.labels.findings if self.labels else [])]

    def get_effective_role(self, column: ColumnSpec) -> str:
        """Return the role of `column`, or "leak" if screening excluded it as one."""
        return "leak" if self.plan and column in self.plan.screening.leaks else column.role

    @property
    def exclusion_reasons(self) -> dict[str, str] | None:
        return self.plan.screening.exclusion_reasons if self.plan else None

    @property
    def headline(self) -> str:
        summary = f"{self.cohort.file.name} has {self.cohort.count_population()}"
        if self.labels is None:
            return summary
        unit_text = " enrolments" * (self.cohort.row_unit == "enrolment")
        labelled_count, unlabelled_count = len(self.labels.labelled_rows), self.labels.unlabelled.sum()
        as_of_time = format_as_of_time(self.cohort) if unlabelled_count else ""
        time_text = f" as of {as_of_time}" if as_of_time else ""
        return f"{summary}: {labelled_count:,}{unit_text} to learn from and {unlabelled_count:,} to list{time_text}"


def validate_cohort(sources: SourceTables, layout: Layout) -> ValidationResult:
    """Return the cohort with its training plan or the reason for having none. Raises `InputError` for invalid files."""
    cohort, labels = build_cohort(sources, apply_default_checkpoint(layout)), None
    # Parsed here, so that an ambiguous number is raised as a file error rather than reported as `training_error`.
    cohort.compute_values(
        [column for column in layout.get_columns_by_role("input") if column.kind == "number" and not column.formula]
    )
    try:
        labels = build_labels(cohort)
        return ValidationResult(cohort, labels, plan_training(cohort, labels, seed=0), None)
    except InputError as error:
        training_error = Finding("not-trainable", Severity.BLOCKING, error.message)
        # Without labels, it is not even known who is to be scored.
        is_relevant = labels is None or is_past_cohort(len(labels.labelled_rows), int(labels.unlabelled.sum()))
        question = error.detach() if is_relevant and isinstance(error, UnresolvedQuestionError) else None
        return ValidationResult(cohort, labels, None, training_error, question)
