"""Collects the specifications of the features of one records table."""

from typing import Any

import numpy as np

from ...ingestion.table import Table
from ..features.classmates import MIN_CLASS_SIZE
from ..features.record_source import combine_codes
from ..keywords import matches_keyword
from ..layout.schema import ColumnSpec, Measure, TableSpec, Theme

GRADES_FACT, CREDITS_FACT = "grades", "credits"


class FeatureSpecBuilder:
    def __init__(self, spec: TableSpec) -> None:
        self.spec = spec
        self.columns: dict[str, ColumnSpec] = {}

    def add(self, name: str, formula: Measure, theme: Theme, *operands: str, **fields: Any) -> None:
        self._append(
            ColumnSpec(name=name, table=self.spec.name, formula=formula, operands=operands, theme=theme, **fields)
        )

    def add_variant(self, name: str, column: ColumnSpec, **changes: Any) -> None:
        """Add a copy of `column` with `changes`."""
        self._append(column.copy_with(**{"name": name, "label": "", "programme": False} | changes))

    def add_credit_ratio(self, name: str, earned_name: str, attempted_name: str) -> None:
        operands = earned_name, attempted_name
        self._append(
            ColumnSpec(name=name, formula="ratio", operands=operands, theme="academic", fact=CREDITS_FACT, direction=-1)
        )

    def _append(self, column: ColumnSpec) -> None:
        if column.name in self.columns:
            column = column.copy_with(name=f"{column.name} ({column.operands[-1]})")
        self.columns[column.name] = column

    def update(self, column: ColumnSpec, **changes: Any) -> None:
        self.columns[column.name] = column.copy_with(**changes)

    def list_columns(self, *formulas: Measure) -> list[ColumnSpec]:
        return [column for column in self.columns.values() if column.formula in formulas]


def has_large_classes(table: Table, headers: list[str]) -> bool:
    """Return whether most rows of `table` share their values of `headers` with enough others to compare them."""
    keys = combine_codes(*(table[header].codes for header in headers))
    return bool(len(keys)) and bool(np.median(np.bincount(keys)[keys]) >= 2 * MIN_CLASS_SIZE)


def find_course_headers(table: Table, spec: TableSpec) -> list[str]:
    """Return the headers that identify a record's course: a subject and a number, or else a code or name."""
    headers = [column.name for column in table.columns.values() if column.name not in (*spec.time, *spec.keys)]
    subject, number = (
        next((header for header in headers if matches_keyword(header, group)), None)
        for group in ("subject", "course_number")
    )
    if subject and number:
        return [subject, number]
    candidates = [
        header
        for header in headers
        if matches_keyword(header, "course")
        and not matches_keyword(header, "quantity", "grade", "credits", "period", "date", "type")
    ]
    return sorted(candidates, key=lambda header: -len(table[header].unique_values))[:1]
