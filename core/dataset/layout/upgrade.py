"""Reads the settings that layouts stored by 0.1.0 and 0.2.0 leave implicit."""

from ..keywords import is_graduation_header
from .schema import Layout, TableSpec


def get_join_time(layout: Layout, spec: TableSpec) -> str | None:
    """Return the header by which the earliest of a key's rows in the join `spec` is selected, or None.

    Where `spec.time` is not set, it is the graduation column among those that `layout` lists for the table.
    """
    if spec.time:
        return spec.time[0]
    headers = (
        column.operands[0] if column.operands else column.name for column in layout.columns if column.table == spec.name
    )
    return next(filter(is_graduation_header, (*spec.headers, *headers)), None)
