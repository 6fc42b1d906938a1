"""Corrects the grade scale of a cohort under review."""

import math
from typing import Any

from ...dataset.layout.schema import Grade
from ...dataset.layout_resolution.grade_override import GradeOverride
from ...dataset.values.grade_sources import list_grade_usage
from ...errors import InputError
from .draft import CohortDraft


def correct_grade(draft: CohortDraft, code: str, field: str, value: Any) -> CohortDraft:
    """Return `draft` with the `field` ("result" or "points") of the grade `code` set to `value`.

    Points without a result imply one. Raises `InputError` if the points are not finite.
    """
    current = next((usage.grade for usage in list_grade_usage(draft.validation.cohort) if usage.code == code), None)
    if field == "points" and value is not None and not math.isfinite(value):
        raise InputError(f"The points of a grade must be a finite number; got {value}.")
    if value == (getattr(current, field) if current else None):
        return draft
    grade = current or Grade(result="pass" if field == "points" and value > 0 else "fail")
    return draft.with_overrides(GradeOverride(code, grade.copy_with(**{field: value, "confirmed": True})))
