"""Reads and writes layouts as TOML, and matches a file to a built-in or saved layout."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import tomli_w

from ... import ASSETS
from ...errors import InputError, format_names
from ...ingestion.parsers.normalization import normalize_category, normalize_header
from ...ingestion.readers.dispatch import InputFile
from ...ingestion.table import Table
from .schema import ColumnSpec, Layout

_MIN_HEADER_OVERLAP = 0.8
# Low, because an analyst may name only some of a column's codes.
_MIN_KNOWN_CODE_FRACTION = 0.1


def serialize_layout(layout: Layout) -> str:
    return tomli_w.dumps({"format": layout.format} | layout.model_dump(mode="json", exclude_defaults=True))


def read_layout(upload: InputFile) -> Layout:
    return Layout.from_toml(upload.name, upload.data)


@cache
def load_builtin_layouts() -> dict[str, Layout]:
    return {path.stem: read_layout(InputFile.from_path(path)) for path in sorted(ASSETS.glob("layouts/*.toml"))}


def find_layout(name_or_path: str) -> Layout:
    """Return the layout in a file, or the built-in one of that name. Raises `InputError` if there is neither."""
    if Path(name_or_path).is_file():
        return read_layout(InputFile.from_path(Path(name_or_path)))
    if name_or_path not in load_builtin_layouts():
        raise InputError(
            f"'{name_or_path}' is neither a file nor one of the layouts {format_names(load_builtin_layouts())}."
        )
    return load_builtin_layouts()[name_or_path]


def recognise_layout(table: Table, saved_layouts: Iterable[Layout] = ()) -> Layout | None:
    """Return the layout whose headers and codes match `table` best, or None.

    The first of `saved_layouts` wins a tie.
    """
    scored_layouts = [
        (_compute_match_score(table, layout), layout) for layout in (*saved_layouts, *load_builtin_layouts().values())
    ]
    score, best_layout = max(scored_layouts, key=lambda pair: pair[0])
    return best_layout if score else None


def _compute_match_score(table: Table, layout: Layout) -> float:
    expected_columns = [
        column
        for column in layout.columns
        if column.table is None and column.formula is None and column.role != "outcome"
    ]
    present_columns = [column for column in expected_columns if column.name in table]
    if not present_columns or len(present_columns) < _MIN_HEADER_OVERLAP * len(expected_columns):
        return 0.0
    if not all(has_matching_codes(table, column) for column in present_columns):
        return 0.0
    return len(present_columns) / len(
        {normalize_header(column.name) for column in expected_columns} | set(table.columns)
    )


def has_matching_codes(table: Table, column: ColumnSpec) -> bool:
    """Return whether enough rows have the numeric codes of `column`. If few do, `table` uses another coding scheme."""
    if len(column.codes) <= 2 or not all(code.isdigit() for code in column.codes):
        return True
    known_codes = {normalize_category(code) for code in column.codes}
    text_column = table[column.name]
    has_known_code = text_column.map_values(lambda value: normalize_category(value) in known_codes) == 1
    return bool(has_known_code.sum() >= _MIN_KNOWN_CODE_FRACTION * text_column.is_filled.sum())


def rename_student_id(layout: Layout, new_name: str) -> Layout:
    """Return `layout` with its student id named `new_name`, in the cohort and in the tables that share its header."""
    old_name = layout.ids[0]

    def rename(name: str) -> str:
        return new_name if name == old_name else name

    return layout.copy_with(
        ids=[*map(rename, layout.ids)],
        columns=[column.copy_with(name=rename(column.name)) for column in layout.columns],
        tables=[
            spec.copy_with(
                headers=[*map(rename, spec.headers)],
                keys={rename(header): rename(name) for header, name in spec.keys.items()},
            )
            for spec in layout.tables
        ],
    )
