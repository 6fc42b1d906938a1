"""Groups the features that state one fact, and pairs the credits earned with the credits attempted."""

from collections.abc import Sequence

from ...dataset.keywords import matches_keyword, remove_keywords
from ...dataset.layout.schema import ColumnSpec

_TRENDS_AND_LEVELS = ("mean", "latest", "trend", "minimum")


def find_credit_pairs(columns: Sequence[ColumnSpec]) -> dict[str, str]:
    """Map the name of each count of credits or courses earned to that of the count attempted, which bounds it."""
    counts = [
        column
        for column in columns
        if column.kind == "number" and not (column.is_derived and not column.period)
        if column.scope != "change" and not column.relative and not column.within_intake
    ]
    earned_columns = [
        column
        for column in counts
        if column.formula == "earned"
        or (matches_keyword(column.title, "earned") and not matches_keyword(column.title, "negation"))
    ]

    def get_subject(column: ColumnSpec) -> tuple[object, ...]:
        text = column.name if column.formula else column.title
        return remove_keywords(text, "earned", "attempted"), column.table, column.scope, column.span

    attempted_names = {
        get_subject(column): column.name
        for column in counts
        if matches_keyword(column.title, "attempted") and column not in earned_columns
    }
    return {column.name: name for column in earned_columns if (name := attempted_names.get(get_subject(column)))}


def group_by_fact(features: Sequence[ColumnSpec], columns: Sequence[ColumnSpec] = ()) -> list[list[int]]:
    """Return the indices in `features` for each fact. Background features are in none.

    Features state one fact if they have the same `fact`, if one is derived from the other, if they aggregate the same
    column of the records, or if they are credits earned and attempted. `columns` has the operands that are no features.
    """
    known_columns = {column.name: column for column in (*columns, *features)}
    pairs = find_credit_pairs(list(known_columns.values()))

    def list_keys(column: ColumnSpec) -> list[tuple[object, ...]]:
        keys: list[tuple[object, ...]] = [("column", column.name), ("column", pairs.get(column.name, column.name))]
        if column.fact:
            return [*keys, ("fact", column.fact)]
        if column.is_derived:
            operands = (known_columns.get(name) for name in column.operands)
            # A date such as the start of term is an operand of unrelated features.
            return keys + [key for item in operands if item and item.kind == "number" for key in list_keys(item)]
        if column.formula in (*_TRENDS_AND_LEVELS, "total", "recent"):
            keys.append(("records", column.table, column.operands))
        elif column.formula in ("count", "active", "silence"):
            keys.append(("records", column.table))
        elif column.formula:
            keys.append(("records", column.table, column.operands, column.formula, column.matching_values))
        return keys

    groups: list[tuple[set[tuple[object, ...]], list[int]]] = []
    for index, column in enumerate(features):
        if column.is_background:
            continue
        keys, indices = set(list_keys(column)), [index]
        for group in [group for group in groups if group[0] & keys]:
            groups.remove(group)
            keys, indices = keys | group[0], indices + group[1]
        groups.append((keys, indices))
    return sorted(sorted(indices) for _, indices in groups)
