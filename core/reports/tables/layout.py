"""A cohort and its layout as tables for the analyst to review."""

from collections.abc import Mapping

import pandas as pd

from ...dataset.cohort import Cohort
from ...dataset.layout.schema import ColumnSpec
from ...ingestion.table import Table, TextColumn

_PREVIEW_ROWS = 50
_MAX_CODES = 500


def build_preview_table(table: Table) -> pd.DataFrame:
    return table.frame.head(_PREVIEW_ROWS).astype("str").rename_axis("Row")


def build_columns_table(cohort: Cohort, excluded_columns: Mapping[str, str] | None) -> pd.DataFrame:
    """Return a row for each layout column. `excluded_columns` is None if the cohort cannot be trained on."""

    def format_status(column: ColumnSpec) -> str:
        if excluded_columns is None or column.role == "outcome":
            return ""
        return f"No: {excluded_columns[column.name]}" if column.name in excluded_columns else "Yes"

    trailing_fields = ("label", "theme", "known_at", "confirmed", "programme", "changeable")
    rows = (
        {"name": column.name, "role": column.role, "kind": column.kind, "status": format_status(column)}
        | {"blank": cohort.count_missing(column) if column.name in cohort.text_columns else None}
        | {field: getattr(column, field) for field in trailing_fields}
        for column in cohort.layout.columns
    )
    return pd.DataFrame(rows).astype({"known_at": "str"})


def build_codes_table(column: ColumnSpec, text_column: TextColumn) -> pd.DataFrame:
    counts = text_column.to_categorical().value_counts().nlargest(_MAX_CODES)
    codes = counts.index.tolist()
    return pd.DataFrame({"Code": codes, "Name": [*map(column.get_value_name, codes)], "Rows": counts.to_numpy()})
