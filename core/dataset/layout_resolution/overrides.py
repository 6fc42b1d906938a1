"""The corrections that an analyst can make to a layout in the dashboard.

To add a kind of correction, subclass `Override`: name the `slots` that it sets, and implement `apply`.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from ...errors import InputError, format_names, pluralize
from ...ingestion.parsers.normalization import normalize_category, normalize_header
from ..layout.schema import Arithmetic, ColumnSpec, Layout, Outcome, Role, Theme
from ..layout_inference.outcome import infer_outcome
from .edits import EXCLUSIVE_ROLES, assign_role, set_outcome
from .options import LayoutOptions, resolve_outcome
from .override_stack import Override, Slot, Stage, TextColumns, get_column_slot


def _require_column(layout: Layout, name: str) -> ColumnSpec:
    column = layout.find_column(name)
    if column is None:
        raise InputError(f"These files have no column '{name}'.")
    return column


@dataclass(frozen=True)
class RoleOverride(Override):
    column: str
    role: Role

    @property
    def slots(self) -> set[Hashable]:
        return {get_column_slot(self.column, "role"), *({self.role} & EXCLUSIVE_ROLES)}

    @property
    def superseded_slots(self) -> set[Hashable]:
        return self.slots | ({Slot.DERIVED_OUTCOME} if self.role == "outcome" else set())

    def describe(self) -> str:
        return f"the role of '{self.column}'"

    def apply(self, layout: Layout, text_columns: TextColumns) -> Layout:
        column = _require_column(layout, self.column)
        if self.role != "outcome":
            return assign_role(layout, column.name, self.role)
        outcome = layout.outcome
        if outcome is None or outcome.table or layout.get_column(outcome.column) is not column:
            outcome = resolve_outcome(layout, LayoutOptions(outcome=column.name), text_columns)
        return set_outcome(layout, outcome)

    def apply_before_linking(self, layout: Layout) -> Layout:
        # Linked tables are joined on ids and e-mail addresses.
        column = layout.find_column(self.column)
        if column is None or column.formula or self.role in EXCLUSIVE_ROLES or column.role in EXCLUSIVE_ROLES:
            return layout
        is_join_key = {column.role, self.role} & {"id", "contact"}
        return assign_role(layout, column.name, self.role) if is_join_key else layout


@dataclass(frozen=True)
class KindOverride(Override):
    stage = Stage.KINDS

    column: str
    kind: str

    @property
    def slots(self) -> set[Hashable]:
        return {get_column_slot(self.column, "kind")}

    def describe(self) -> str:
        return f"the kind of '{self.column}'"

    def apply(self, layout: Layout, text_columns: TextColumns) -> Layout:
        return layout.replace_column(_require_column(layout, self.column).name, kind=self.kind)


@dataclass(frozen=True)
class FieldOverride(Override):
    """Sets any field of a `Column` that no other override covers."""

    column: str
    field: str
    value: Any

    @property
    def _selects_programme(self) -> bool:
        return self.field == "programme" and bool(self.value)

    @property
    def slots(self) -> set[Hashable]:
        return {get_column_slot(self.column, self.field), *(["programme"] if self._selects_programme else [])}

    def describe(self) -> str:
        return f"the “{self.field.replace('_', ' ')}” setting of '{self.column}'"

    def apply(self, layout: Layout, text_columns: TextColumns) -> Layout:
        column = _require_column(layout, self.column)
        if self._selects_programme:
            layout = layout.copy_with(columns=[other.copy_with(programme=False) for other in layout.columns])
        return layout.replace_column(column.name, **{self.field: self.value})


@dataclass(frozen=True)
class CodeNameOverride(Override):
    """An empty `name` removes the code's name."""

    column: str
    code: str
    name: str

    @property
    def slots(self) -> set[Hashable]:
        return {(get_column_slot(self.column, "codes"), normalize_category(self.code))}

    def describe(self) -> str:
        return f"the name of a code of '{self.column}'"

    def apply(self, layout: Layout, text_columns: TextColumns) -> Layout:
        column = _require_column(layout, self.column)
        codes = {
            code: name
            for code, name in column.codes.items()
            if normalize_category(code) != normalize_category(self.code)
        }
        is_named = self.name not in ("", self.code)
        return layout.replace_column(column.name, codes=codes | {self.code: self.name} if is_named else codes)


@dataclass(frozen=True)
class DerivedColumnOverride(Override):
    stage = Stage.DERIVED_COLUMNS

    name: str
    formula: Arithmetic
    operands: tuple[str, ...]
    theme: Theme

    @property
    def slots(self) -> set[Hashable]:
        return {get_column_slot(self.name, "formula")}

    def describe(self) -> str:
        return f"the derived input '{self.name}'"

    def apply(self, layout: Layout, text_columns: TextColumns) -> Layout:
        if not normalize_header(self.name):
            raise InputError("Type a name for the new input.")
        if layout.find_column(self.name):
            raise InputError(f"There is already a column '{self.name}'. Choose another name.")
        is_binary = self.formula in ("ratio", "difference")
        if len(self.operands) < 2 or (is_binary and len(self.operands) > 2):
            expected = "exactly two columns" if is_binary else "two or more columns"
            raise InputError(f"A {self.formula} takes {expected}; you chose {len(self.operands)}.")
        operands = [_require_column(layout, name) for name in self.operands]
        if invalid := [column.name for column in operands if column.kind not in ("number", "date")]:
            raise InputError(f"'{self.name}' is built from {format_names(invalid)}, which must be a number or a date.")
        column = ColumnSpec(
            name=self.name, formula=self.formula, operands=[part.name for part in operands], theme=self.theme
        )
        return layout.copy_with(columns=[*layout.columns, column])


@dataclass(frozen=True)
class CheckpointOverride(Override):
    checkpoint: str | None

    @property
    def slots(self) -> set[Hashable]:
        return {Slot.CHECKPOINT}

    def describe(self) -> str:
        return "the checkpoint"

    def apply(self, layout: Layout, text_columns: TextColumns) -> Layout:
        return layout.copy_with(checkpoint=self.checkpoint)


@dataclass(frozen=True)
class StartOverride(Override):
    columns: tuple[str, ...]

    @property
    def slots(self) -> set[Hashable]:
        return {Slot.START}

    def describe(self) -> str:
        return "the column that checkpoints count from"

    def apply(self, layout: Layout, text_columns: TextColumns) -> Layout:
        return layout.copy_with(start=[_require_column(layout, name).name for name in self.columns])


@dataclass(frozen=True)
class TaskOverride(Override):
    task: str

    @property
    def slots(self) -> set[Hashable]:
        return {"outcome"}

    @property
    def superseded_slots(self) -> set[Hashable]:
        return {"outcome", Slot.DERIVED_OUTCOME}

    def describe(self) -> str:
        return f"the task '{self.task}'"

    def apply(self, layout: Layout, text_columns: TextColumns) -> Layout:
        outcome = next((task for task in layout.tasks if task.task == self.task), None)
        if outcome is None:
            raise InputError(f"The layout '{layout.name}' has no task '{self.task}'.")
        return set_outcome(layout, outcome)


class DerivedOutcomeOverride(Override):
    """Does not supersede the choice of an outcome column, which must become a leak and not an input again."""

    @property
    def slots(self) -> set[Hashable]:
        return {Slot.DERIVED_OUTCOME}


@dataclass(frozen=True)
class PersistenceOverride(DerivedOutcomeOverride):
    years: int

    def describe(self) -> str:
        return f"the outcome “enrolled after {pluralize(self.years, 'year')}”"

    def apply(self, layout: Layout, text_columns: TextColumns) -> Layout:
        rule = layout.outcome.persistence if layout.outcome else None
        if rule and rule.years == self.years:
            return layout
        options = LayoutOptions(
            enrolled_after=self.years,
            graduated_on=rule.graduated_on if rule else None,
            institution=rule.institution if rule else None,
        )
        return set_outcome(layout, resolve_outcome(layout, options, text_columns))


@dataclass(frozen=True)
class ForecastOverride(DerivedOutcomeOverride):
    def describe(self) -> str:
        return "the forecast of next term's GPA"

    def apply(self, layout: Layout, text_columns: TextColumns) -> Layout:
        if layout.outcome and layout.outcome.next_term:
            return layout
        return set_outcome(layout, resolve_outcome(layout, LayoutOptions(next_term_gpa=True), text_columns))


@dataclass(frozen=True)
class NoDerivedOutcomeOverride(DerivedOutcomeOverride):
    """Switches off the derived outcome of a saved layout, in which the outcome column is stored as a leak."""

    def describe(self) -> str:
        return "the removal of the derived outcome"

    def apply(self, layout: Layout, text_columns: TextColumns) -> Layout:
        if layout.outcome is None or not layout.outcome.table:
            return layout
        candidates = [column.copy_with(role="input") for column in layout.get_columns_by_role("leak")]
        return set_outcome(layout, infer_outcome(candidates, text_columns))


@dataclass(frozen=True)
class OutcomeValuesOverride(Override):
    """The at-risk values, open values and cut points of the outcome `column`. Any other outcome is left as it is."""

    stage = Stage.OUTCOME_VALUES

    column: str
    at_risk: tuple[str, ...]
    open: tuple[str, ...]
    cuts: tuple[float, ...]

    @classmethod
    def from_outcome(cls, outcome: Outcome) -> OutcomeValuesOverride:
        return cls(outcome.column, outcome.at_risk, outcome.open_values, outcome.cuts)

    @property
    def slots(self) -> set[Hashable]:
        return {get_column_slot(self.column, "outcome values")}

    def describe(self) -> str:
        return f"the at-risk values of '{self.column}'"

    def apply(self, layout: Layout, text_columns: TextColumns) -> Layout:
        outcome = layout.outcome
        if outcome is None or normalize_header(outcome.column) != normalize_header(self.column):
            return layout
        # An outcome's task and verb describe its values, so they hold only while the values are the same.
        equivalent = next(filter(self._matches, (outcome, *layout.tasks)), None)
        corrected = outcome.copy_with(at_risk=self.at_risk, open_values=self.open, cuts=self.cuts, task="", verb="")
        return layout.copy_with(outcome=equivalent or corrected)

    def _matches(self, outcome: Outcome) -> bool:
        pairs = ((outcome.at_risk, self.at_risk), (outcome.open_values, self.open))
        has_same_values = all(
            set(map(normalize_category, left)) == set(map(normalize_category, right)) for left, right in pairs
        )
        return (
            has_same_values
            and outcome.cuts == self.cuts
            and normalize_header(outcome.column) == normalize_header(self.column)
        )
