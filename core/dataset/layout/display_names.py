"""Labels and code names that were corrected on a current cohort, and replace the model's own on its risk lists."""

from collections.abc import Mapping
from typing import TypedDict

from ...ingestion.parsers.normalization import normalize_category
from ..features.percentile_ranks import PERCENTILE_SUFFIX
from ..layout_inference.columns import format_label
from .schema import ColumnSpec, Layout
from .storage import load_builtin_layouts


class ColumnNames(TypedDict):
    label: str
    codes: dict[str, str]


type DisplayNames = Mapping[str, ColumnNames]


def find_display_names(model_layout: Layout, cohort_layout: Layout) -> DisplayNames:
    """Return the names of each of the model's columns that `cohort_layout` corrects.

    A label or code name from inference or a built-in layout is not a correction, so the model's is kept.
    """
    display_names = {}
    for column in model_layout.columns:
        names = ColumnNames(label=_select_label(column, cohort_layout), codes=_merge_codes(column, cohort_layout))
        if (names["label"], names["codes"]) != (column.label, column.codes):
            display_names[column.name] = names
    return display_names


def apply_display_names(layout: Layout, display_names: DisplayNames) -> Layout:
    columns = (
        column.copy_with(**display_names[column.name]) if column.name in display_names else column
        for column in layout.columns
    )
    return layout.copy_with(columns=list(columns))


def _select_label(column: ColumnSpec, cohort_layout: Layout) -> str:
    source, suffix = cohort_layout.find_column(column.name), ""
    if source is None and column.span:
        # A step of a sequence is named after its measure: "Courses taken, term 1".
        measure, separator, step = column.name.rpartition(", ")
        source, suffix = cohort_layout.find_column(measure), separator + step
    # A column of the same name can be calculated otherwise, as with another pass mark, which its label may state.
    if source is None or _get_definition(source) != _get_definition(column):
        return column.label
    if source.within_intake:
        is_percentile_label = column.within_intake and source.label.endswith(PERCENTILE_SUFFIX) and not suffix
        return source.label if is_percentile_label else column.label
    if source.label in ("", format_label(source.name), *(builtin.label for builtin in _find_builtin_columns(source))):
        return column.label
    return source.label + suffix + (PERCENTILE_SUFFIX if column.label.endswith(PERCENTILE_SUFFIX) else "")


def _get_definition(column: ColumnSpec) -> tuple[object, ...] | None:
    return (column.formula, column.operands, column.threshold, column.matching_range) if column.formula else None


def _merge_codes(column: ColumnSpec, cohort_layout: Layout) -> dict[str, str]:
    source = cohort_layout.find_column(column.name)
    if source is None:
        return column.codes
    defaults = {pair for builtin in _find_builtin_columns(source) for pair in builtin.codes.items()}
    corrected = {code: name for code, name in source.codes.items() if (code, name) not in defaults}
    corrected_keys = set(map(normalize_category, corrected))
    return {
        code: name for code, name in column.codes.items() if normalize_category(code) not in corrected_keys
    } | corrected


def _find_builtin_columns(column: ColumnSpec) -> list[ColumnSpec]:
    return [builtin for layout in load_builtin_layouts().values() if (builtin := layout.find_column(column.name))]
