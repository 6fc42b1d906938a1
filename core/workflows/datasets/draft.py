"""A cohort under review: an inferred layout with the analyst's overrides on top.

Each `with_*` method returns a new draft, or raises `InputError` and leaves the draft as it was.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePath
from typing import Any, Self

from ...dataset.labels.next_term_gpa import DEFAULT_GPA_CUTS
from ...dataset.labels.outcomes import format_cut_labels
from ...dataset.layout.checkpoint import parse_checkpoint, parse_fixed_checkpoint
from ...dataset.layout.schema import Arithmetic, Layout, Outcome, Theme
from ...dataset.layout.storage import load_builtin_layouts
from ...dataset.layout_inference.outcome import get_outcome_values, infer_at_risk_values
from ...dataset.layout_resolution.options import LayoutOptions
from ...dataset.layout_resolution.override_stack import Override, select_active
from ...dataset.layout_resolution.overrides import (
    CheckpointOverride,
    CodeNameOverride,
    DerivedColumnOverride,
    FieldOverride,
    ForecastOverride,
    KindOverride,
    NoDerivedOutcomeOverride,
    OutcomeValuesOverride,
    PersistenceOverride,
    RoleOverride,
    StartOverride,
    TaskOverride,
)
from ...dataset.layout_resolution.resolution import LayoutResolver, ResolvedLayout
from ...errors import InputError, UnresolvedQuestionError
from ...ingestion import limits
from ...ingestion.parsers.normalization import normalize_category
from ...ingestion.table import SourceTables
from ...workspace.database.connection import WorkspaceSession
from ...workspace.repositories.cohorts import add_cohort, get_cohort, load_sources, update_cohort
from .correction_history import CorrectionHistory, CorrectionQuestionError
from .layout_selection import select_layout
from .validation import ValidationResult, validate_cohort


@dataclass(frozen=True, eq=False)
class CohortDraft:
    """`cohort_id` is set when a stored cohort is being corrected.

    `overrides` is oldest first, and `undo_stack` has its earlier values. `suspended` has the error of each override
    that was made on other files and would make these unreadable.
    """

    name: str
    resolver: LayoutResolver
    cohort_id: int | None = None
    overrides: tuple[Override, ...] = ()
    undo_stack: tuple[tuple[Override, ...], ...] = ()
    suspended: Mapping[Override, InputError] = field(default_factory=dict)

    @classmethod
    def from_upload(
        cls,
        sources: SourceTables,
        options: LayoutOptions | None = None,
        saved_layouts: Sequence[Layout] = (),
        training_layouts: Sequence[Layout] | None = None,
    ) -> Self:
        """`training_layouts` has those of `saved_layouts` that belong to past cohorts, and defaults to all of them."""
        options = options or LayoutOptions()
        base_layout = options.layout or select_layout(
            sources, saved_layouts, saved_layouts if training_layouts is None else training_layouts
        )
        name = PurePath(sources.cohort.name).stem
        if base_layout and base_layout.name in [layout.name for layout in load_builtin_layouts().values()]:
            name = f"{base_layout.name} ({sources.cohort.name})"
        return cls(name, LayoutResolver(sources, replace(options, layout=base_layout)))

    @classmethod
    def from_stored_cohort(cls, session: WorkspaceSession, cohort_id: int) -> Self:
        cohort, sources = get_cohort(session, cohort_id), load_sources(session, cohort_id)
        return cls(
            cohort.name, LayoutResolver(sources, LayoutOptions(layout=cohort.layout), is_reviewed=True), cohort_id
        )

    @cached_property
    def resolved(self) -> ResolvedLayout:
        return self.resolver.resolve([override for override in self.overrides if override not in self.suspended])

    @cached_property
    def validation(self) -> ValidationResult:
        return validate_cohort(self.sources, self.layout)

    @property
    def history(self) -> CorrectionHistory:
        return CorrectionHistory(self.overrides, self.undo_stack)

    @property
    def sources(self) -> SourceTables:
        return self.resolver.sources

    @property
    def layout(self) -> Layout:
        return self.resolved.layout

    @property
    def recognised_layout_name(self) -> str | None:
        return self.resolved.saved_layout_name

    @property
    def skipped(self) -> dict[Override, InputError]:
        """The overrides that do not fit these files, with the reason. They apply again once the files fit."""
        errors = {**self.suspended, **self.resolved.skipped}
        return {override: errors[override] for override in select_active(self.overrides) if override in errors}

    @property
    def is_all_current(self) -> bool:
        """Whether no student is labelled and some are scorable.

        Such a file is for scoring, so it need not be trainable.
        """
        labels = self.validation.labels
        return labels is not None and bool(labels.unlabelled.any()) and not len(labels.labelled_rows)

    @property
    def outcome_values(self) -> list[str]:
        """The values that can be marked at risk or open. Empty for a numeric outcome that still needs cut points."""
        outcome = self.layout.outcome
        if outcome is None or outcome.persistence:
            return []
        values = (
            format_cut_labels(outcome.cuts)
            if outcome.cuts
            else get_outcome_values(self.validation.cohort.text_columns[outcome.column])
        )
        return values if len(values) <= 2 * limits.MAX_OUTCOME_VALUES else []

    def filter_outcome_values(self, values: Iterable[str]) -> list[str]:
        keys = set(map(normalize_category, values))
        return [value for value in self.outcome_values if normalize_category(value) in keys]

    def with_history(self, history: CorrectionHistory) -> Self:
        """Return the draft with `history` in place of its own. `history` may have been made on other files.

        Raises `InputError` only if these files are invalid or raise a question.
        """
        base_draft = replace(self, overrides=(), suspended={}) if self.overrides else self
        draft = replace(base_draft, overrides=history.overrides, undo_stack=history.undo_stack)
        try:
            return draft._validate()
        except UnresolvedQuestionError:
            raise
        except InputError:
            valid_draft = base_draft._validate()
        suspended: dict[Override, InputError] = {}
        for override in history.overrides:
            try:
                valid_draft = replace(valid_draft, overrides=(*valid_draft.overrides, override))._validate()
            except InputError as error:
                suspended[override] = error
        return replace(draft, suspended=suspended)._validate()

    def with_overrides(self, *added: Override, remove: Callable[[Override], bool] = lambda _: False) -> Self:
        """Append `added`, and drop the earlier overrides that match `remove`, as one step for `undo`."""
        history = self.history.append(*added, remove=remove)
        suspended = {override: error for override, error in self.suspended.items() if override not in added}
        draft = replace(self, overrides=history.overrides, undo_stack=history.undo_stack, suspended=suspended)
        try:
            self._require_applied(draft, added)
            return draft._validate()
        except UnresolvedQuestionError as question:
            raise CorrectionQuestionError(question, history) from None

    def _require_applied(self, draft: CohortDraft, added: Sequence[Override]) -> None:
        for override, error in draft.skipped.items():
            if override in added or override not in {**self.suspended, **self.resolved.skipped}:
                raise error
        for override in select_active(added):
            if isinstance(override, RoleOverride) and draft.layout.get_column(override.column).role != override.role:
                raise InputError(f"The outcome is derived from '{override.column}', so it must stay a leak.")

    def undo(self) -> Self:
        """Return the draft as it was before the latest correction."""
        return self.with_history(self.history.undo()) if self.undo_stack else self

    def without_overrides(self) -> Self:
        return self.with_overrides(remove=lambda _: True)

    def with_outcome_column(self, name: str) -> Self:
        return self.with_overrides(RoleOverride(name, "outcome"))

    def with_task(self, name: str) -> Self:
        columns = {task.column for task in self.layout.tasks if task.task == name}
        return self.with_overrides(
            TaskOverride(name),
            remove=lambda override: isinstance(override, OutcomeValuesOverride) and override.column in columns,
        )

    def with_persistence(self, years: int | None) -> Self:
        """With None, the outcome is what it was before persistence was switched on."""
        if years is not None:
            return self.with_overrides(PersistenceOverride(years))
        return self._remove_derived_outcome(PersistenceOverride, lambda outcome: outcome.persistence is not None)

    def with_forecast(self, is_enabled: bool) -> Self:
        if is_enabled:
            return self.with_overrides(ForecastOverride())
        return self._remove_derived_outcome(ForecastOverride, lambda outcome: outcome.next_term is not None)

    def _remove_derived_outcome(self, kind: type[Override], is_of_kind: Callable[[Outcome], bool]) -> Self:
        def is_removed(override: Override) -> bool:
            return isinstance(override, kind)

        draft = self.with_overrides(remove=is_removed)
        if draft.layout.outcome and is_of_kind(draft.layout.outcome):
            return self.with_overrides(NoDerivedOutcomeOverride(), remove=is_removed)
        return draft

    def with_outcome_values(self, **changes: Sequence[str]) -> Self:
        """Set `at_risk` or `open_values`. Marking a value as one unmarks it as the other."""
        outcome = self._require_outcome()
        marked = {normalize_category(value) for values in changes.values() for value in values}
        unmarked = {
            name: [value for value in getattr(outcome, name) if normalize_category(value) not in marked]
            for name in ("at_risk", "open_values")
        }
        return self.with_overrides(OutcomeValuesOverride.from_outcome(outcome.copy_with(**(unmarked | changes))))

    def with_cuts(self, text: str) -> Self:
        """Without cut points in `text`, the outcome's values are what they were before it was cut."""
        outcome = self._require_outcome()
        cuts = _parse_cuts(text) or (DEFAULT_GPA_CUTS if outcome.next_term else ())
        if cuts:
            return self.with_overrides(
                OutcomeValuesOverride(outcome.column, (format_cut_labels(cuts)[0],), outcome.open_values, cuts)
            )

        def is_cut(override: Override) -> bool:
            return (
                isinstance(override, OutcomeValuesOverride)
                and override.column == outcome.column
                and bool(override.cuts)
            )

        draft = self.with_overrides(remove=is_cut)
        if not draft._require_outcome().cuts:
            return draft
        at_risk = infer_at_risk_values(
            outcome.column, get_outcome_values(self.validation.cohort.text_columns[outcome.column])
        )
        return self.with_overrides(
            OutcomeValuesOverride(outcome.column, at_risk, outcome.open_values, ()), remove=is_cut
        )

    def with_checkpoint(self, text: str | None) -> Self:
        """`text` may also be in display form: "the end of term 1"."""
        text = text and text.lower().removeprefix("the ").removeprefix("end of ")
        return self.with_overrides(CheckpointOverride(parse_checkpoint(text) if text else None))

    def with_start(self, names: Sequence[str]) -> Self:
        return self.with_overrides(StartOverride(tuple(names)))

    def with_column_edits(self, edits: Mapping[str, Mapping[str, Any]]) -> Self:
        """`edits` has new field values by column name. Values that the layout already has are no correction."""
        overrides: list[Override] = []
        for name, changes in edits.items():
            column = self.layout.get_column(name)
            if column.is_derived and changes.get("kind", column.kind) != column.kind:
                raise InputError(f"'{column.name}' is calculated from other columns, so its kind cannot be changed.")
            for field_name, raw_value in changes.items():
                value = _parse_field(field_name, raw_value)
                if value != getattr(column, field_name):
                    overrides.append(_create_column_override(column.name, field_name, value))
        return self.with_overrides(*overrides) if overrides else self

    def with_code_names(self, column: str, names: Mapping[str, str | None]) -> Self:
        get_value_name = self.layout.get_column(column).get_value_name
        cleaned = {code: (name or "").strip() or code for code, name in names.items()}
        overrides = [
            CodeNameOverride(column, code, name) for code, name in cleaned.items() if name != get_value_name(code)
        ]
        return self.with_overrides(*overrides) if overrides else self

    def with_derived_column(self, name: str, formula: Arithmetic, operands: Sequence[str], theme: Theme) -> Self:
        if self.layout.find_column(name := name.strip()):
            raise InputError(f"There is already a column '{name}'. Choose another name.")
        return self.with_overrides(DerivedColumnOverride(name, formula, tuple(operands), theme))

    def save(self, session: WorkspaceSession, name: str) -> int:
        """Store the cohort, or its corrected layout, and return its id."""
        labels, name = self.validation.labels, name.strip() or self.name
        if labels is None:
            assert self.validation.training_error is not None
            raise InputError(self.validation.training_error)
        if self.cohort_id is None:
            return add_cohort(session, name, self.sources, self.layout, labels, self.validation.exclusion_reasons)
        update_cohort(session, self.cohort_id, name, self.layout, labels, self.validation.exclusion_reasons)
        return self.cohort_id

    def _validate(self) -> Self:
        _ = self.validation
        return self

    def _require_outcome(self) -> Outcome:
        if self.layout.outcome is None:
            raise InputError("Choose the outcome column first.")
        return self.layout.outcome


def _parse_cuts(text: str) -> tuple[float, ...]:
    error = InputError(f"'{text}' is not a list of numbers. Type, for example: 10, or 10 14.")
    try:
        cuts = tuple(float(part.replace(",", ".")) for part in text.replace(";", " ").replace(", ", " ").split())
    except ValueError:
        raise error from None
    if not all(map(math.isfinite, cuts)):
        raise error
    return cuts


def _parse_field(field_name: str, value: Any) -> Any:
    if field_name == "known_at":
        return parse_fixed_checkpoint(value) if value and value.strip() else None
    if field_name == "label":
        return (value or "").strip()
    return bool(value) if field_name in ("confirmed", "programme", "changeable") else value


def _create_column_override(column: str, field_name: str, value: Any) -> Override:
    if field_name == "role":
        return RoleOverride(column, value)
    return KindOverride(column, value) if field_name == "kind" else FieldOverride(column, field_name, value)
