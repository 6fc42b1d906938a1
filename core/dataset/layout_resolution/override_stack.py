"""The `Override` interface, and the rules by which a history of overrides is applied to an inferred layout."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from enum import Enum, IntEnum, auto
from typing import ClassVar

from pydantic import ValidationError

from ...errors import InputError
from ...ingestion.parsers.normalization import normalize_header
from ...ingestion.table import TextColumn
from ..layout.schema import Layout
from .edits import set_outcome

type TextColumns = Mapping[str, TextColumn]


class Stage(IntEnum):
    """Overrides are applied stage by stage, and within a stage in the order in which they were made."""

    KINDS = auto()
    DERIVED_COLUMNS = auto()
    SETTINGS = auto()
    OUTCOME_VALUES = auto()


class Slot(Enum):
    CHECKPOINT = auto()
    START = auto()
    DERIVED_OUTCOME = auto()


class Override(ABC):
    """One correction. It is inactive while any of its `slots` is among an active later one's `superseded_slots`."""

    stage: ClassVar[Stage] = Stage.SETTINGS

    @property
    @abstractmethod
    def slots(self) -> set[Hashable]: ...

    @property
    def superseded_slots(self) -> set[Hashable]:
        return self.slots

    @abstractmethod
    def describe(self) -> str:
        """Return a noun phrase for messages: "the label of 'gpa'"."""

    @abstractmethod
    def apply(self, layout: Layout, text_columns: TextColumns) -> Layout:
        """Return the corrected layout. Raises `InputError` if the correction does not fit `layout`."""

    def apply_before_linking(self, layout: Layout) -> Layout:
        """Return `layout` with the part of the correction that the inference of linked tables depends on."""
        return layout


def get_column_slot(column: str, field: str) -> Hashable:
    return normalize_header(column), field


def select_active(overrides: Sequence[Override]) -> list[Override]:
    """Return the `overrides` that no later one supersedes, in the order of application."""
    active: list[Override] = []
    used_slots: set[Hashable] = set()
    for override in reversed(overrides):
        if used_slots.isdisjoint(override.slots):
            active.insert(0, override)
            used_slots |= override.superseded_slots
    return sorted(active, key=lambda override: override.stage)


def apply_overrides(
    layout: Layout, overrides: Sequence[Override], text_columns: TextColumns
) -> tuple[Layout, dict[Override, InputError]]:
    """Return the corrected layout, and the error of each override that does not fit and so was skipped."""
    skipped: dict[Override, InputError] = {}
    while True:
        corrected, skipped_count = layout, len(skipped)
        for override in select_active([override for override in overrides if override not in skipped]):
            try:
                corrected = override.apply(corrected, text_columns)
            except InputError as error:
                skipped[override] = error
            except ValidationError as error:
                skipped[override] = _convert_validation_error(override, error)
        # A skipped override supersedes nothing, so earlier ones may have become active.
        if len(skipped) == skipped_count:
            return set_outcome(corrected, corrected.outcome) if overrides else corrected, skipped


def _convert_validation_error(override: Override, error: ValidationError) -> InputError:
    # Only the layout's own validators raise ValueError. Every other message is pydantic's.
    cause = error.errors()[0].get("ctx", {}).get("error")
    if isinstance(cause, ValueError):
        return InputError(f"That conflicts with the layout: {str(cause).rstrip('.')}.")
    return InputError(f"That is not a valid value for {override.describe()}.")
