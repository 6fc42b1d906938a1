"""Which columns a model will use, which are protected and which are left out, with the reason for each."""

from collections import defaultdict
from collections.abc import Mapping
from enum import StrEnum

from ...dataset.layout.checkpoint import format_checkpoint
from ...dataset.layout.schema import ColumnSpec, Layout


class ColumnUsage(StrEnum):
    USED = "Used by the model"
    PROTECTED = "Protected"
    EXCLUDED = "Left out"


def group_columns_by_usage(
    layout: Layout, exclusion_reasons: Mapping[str, str]
) -> dict[ColumnUsage, dict[str, list[str]]]:
    """Return the names of the columns for each usage and reason. Every column of `layout` is listed once."""
    groups: dict[ColumnUsage, dict[str, list[str]]] = {usage: defaultdict(list) for usage in ColumnUsage}
    # Inputs first: a column that the audit excluded needs more attention than an id.
    for column in sorted(layout.columns, key=lambda column: column.role != "input"):
        usage, reason = _classify_column(column, exclusion_reasons)
        groups[usage][reason[:1].upper() + reason[1:]].append(column.name)
    return groups


def _classify_column(column: ColumnSpec, exclusion_reasons: Mapping[str, str]) -> tuple[ColumnUsage, str]:
    if column.role == "protected":
        return ColumnUsage.PROTECTED, "a personal attribute, read only to check fairness"
    if column.role == "outcome":
        return ColumnUsage.EXCLUDED, "the outcome to predict"
    if column.name in exclusion_reasons:
        return ColumnUsage.EXCLUDED, exclusion_reasons[column.name]
    return ColumnUsage.USED, _describe_input(column)


def _describe_input(column: ColumnSpec) -> str:
    if column.sensitive:
        return "protected, but included on request; never shown as a reason"
    if column.protected_codes:
        return "some of its codes are protected; never shown as a reason"
    if column.confirmed:
        return "confirmed as known at the checkpoint"
    if column.formula:
        return f"summarised from the records in '{column.table}'" if column.table else "calculated from other columns"
    return f"known at {format_checkpoint(column.known_at)}" if column.known_at else "not dated, so taken as known"
