"""An analyst's correction of one entry in the grade scale."""

from collections.abc import Hashable
from dataclasses import dataclass

from ...ingestion.parsers.normalization import normalize_category
from ..layout.schema import Grade, Layout
from ..values.grade_scale import set_grades
from .override_stack import Override, TextColumns


@dataclass(frozen=True)
class GradeOverride(Override):
    code: str
    grade: Grade

    @property
    def slots(self) -> set[Hashable]:
        return {("grade scale", "entry", normalize_category(self.code))}

    def describe(self) -> str:
        return "the meaning of a grade"

    def apply(self, layout: Layout, text_columns: TextColumns) -> Layout:
        return self.apply_before_linking(layout)

    def apply_before_linking(self, layout: Layout) -> Layout:
        return set_grades(layout, {self.code: self.grade})
