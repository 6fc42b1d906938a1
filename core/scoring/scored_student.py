"""One row of a stored risk list."""

from dataclasses import dataclass

from .bands import Band
from .reasons.themes import ReasonTheme


@dataclass(frozen=True)
class ScoredStudent:
    """`student_key` identifies the student across lists. `outcome` is set only on a holdout list."""

    student_key: str
    row: int
    rank: int
    student_id: str
    other_ids: str
    name: str
    contact: str
    advisor: str
    programme: str
    risk: float
    band: Band
    themes: tuple[ReasonTheme, ...]
    reasons: list[str]
    notes: str
    outcome: str | None

    @property
    def title(self) -> str:
        return self.name or f"Student {self.student_id}"

    @property
    def subtitle(self) -> str:
        return " · ".join(filter(None, [self.name and self.student_id, self.other_ids or self.programme]))
