"""Students' risks on any list, whether or not its rows are archived."""

from collections.abc import Callable, Collection

from sqlalchemy import ColumnElement, Select, Subquery, Table, select, true, union_all

from ...database.schema import list_rows, risk_history


def build_history_subquery(
    list_ids: Collection[int] | Select, build_condition: Callable[[Table], ColumnElement[bool]] = lambda _: true()
) -> Subquery:
    """Return the columns of `risk_history` for each student's primary row on `list_ids`.

    `build_condition` is applied to each of the two tables, so that each uses its own index.
    """
    queries = (
        select(*(table.c[column.name] for column in risk_history.c)).where(
            table.c.list_id.in_(list_ids), is_primary, build_condition(table)
        )
        for table, is_primary in ((list_rows, list_rows.c.leads), (risk_history, true()))
    )
    return union_all(*queries).subquery()
