"""Copies an analyst's corrections of ids, names, contacts, advisors, labels and grades to the next export's layout."""

from dataclasses import dataclass

from ...ingestion.table import Table
from ..layout_inference.columns import infer_column
from ..layout_resolution.edits import assign_role
from ..values.grade_scale import set_grades
from .display_names import apply_display_names, find_display_names
from .schema import ColumnSpec, Layout, Role

PERSONAL_ROLES = ("id", "name", "contact", "advisor")


@dataclass(frozen=True)
class CorrectedLayout:
    """`changed_columns` differ from the model's layout. With any `missing_columns`, no role or id was copied."""

    layout: Layout
    changed_columns: tuple[str, ...] = ()
    missing_columns: tuple[str, ...] = ()


def copy_corrections(layout: Layout, file: Table, previous: Layout, baseline: Layout) -> CorrectedLayout:
    """Return `layout`, which describes `file`, with the corrections in `previous`.

    A correction is a difference from `baseline`, the layout of the model that scored `previous`. Anything else comes
    from `layout`, so that a newer model's choices apply.
    """
    roles = {
        column.name: _get_personal_role(column)
        for column in previous.columns
        if column.table is None and column.formula is None and _is_role_corrected(column, baseline, file)
    }
    has_corrected_ids = previous.ids != tuple(
        previous.get_column(name).name for name in baseline.ids if previous.find_column(name)
    )
    required = [name for name, role in roles.items() if role != "ignored"] + list(previous.ids * has_corrected_ids)
    missing_columns = tuple(dict.fromkeys(name for name in required if layout.find_column(name) is None))
    result = layout
    if not missing_columns:
        for name, role in roles.items():
            if (column := result.find_column(name)) and _get_personal_role(column) != role:
                result = assign_role(result, name, role)
        if has_corrected_ids:
            result = result.copy_with(ids=[result.get_column(name).name for name in previous.ids])
    renamed = find_display_names(baseline, previous)
    display_names = {name: names for name, names in find_display_names(result, previous).items() if name in renamed}
    result = apply_display_names(result, display_names)
    corrected_grades = {
        code: grade for code, grade in previous.grades.items() if grade.confirmed and grade != baseline.grades.get(code)
    }
    result = set_grades(result, corrected_grades)
    changed_ids = result.ids if result.ids != layout.ids else ()
    changed_columns = (
        new.name for new in result.columns if new != layout.find_column(new.name) or new.name in changed_ids
    )
    return CorrectedLayout(result, tuple(changed_columns), missing_columns)


def _get_personal_role(column: ColumnSpec) -> Role:
    return column.role if column.role in PERSONAL_ROLES else "ignored"


def _is_role_corrected(column: ColumnSpec, baseline: Layout, file: Table) -> bool:
    default = baseline.find_column(column.name)
    if default is None and column.name in file:
        default = infer_column(file[column.name], file)
    return _get_personal_role(column) != (_get_personal_role(default) if default else "ignored")
