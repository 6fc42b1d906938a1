"""The undo history of an upload's corrections."""

from collections.abc import Callable
from dataclasses import dataclass

from ...dataset.layout_resolution.override_stack import Override
from ...errors import UnresolvedQuestionError


@dataclass(frozen=True)
class CorrectionHistory:
    """`overrides` is oldest first, and `undo_stack` has its earlier values."""

    overrides: tuple[Override, ...] = ()
    undo_stack: tuple[tuple[Override, ...], ...] = ()

    def append(self, *added: Override, remove: Callable[[Override], bool]) -> CorrectionHistory:
        """Return the history with `added`, and without the overrides that match `remove`, as one step for `undo`."""
        remaining_overrides = (override for override in self.overrides if not remove(override))
        return CorrectionHistory((*remaining_overrides, *added), (*self.undo_stack, self.overrides))

    def undo(self) -> CorrectionHistory:
        return CorrectionHistory(self.undo_stack[-1], self.undo_stack[:-1]) if self.undo_stack else self


class CorrectionQuestionError(UnresolvedQuestionError):
    """A correction raised `question`. `history` includes that correction, which applies once it is answered."""

    def __init__(self, question: UnresolvedQuestionError, history: CorrectionHistory) -> None:
        super().__init__(question.code, question.message, question.answers)
        self.history = history
