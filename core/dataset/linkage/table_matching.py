"""Matches files to a layout's tables, and decides which files with the same headers are parts of one table."""

from collections.abc import Sequence
from pathlib import PurePath

import numpy as np

from ...errors import InputError, format_names
from ...findings import Finding, Hint, Severity
from ...ingestion.parsers.normalization import normalize_header, tokenize_name
from ...ingestion.table import Table, concatenate_tables
from ..layout.schema import Layout, TableSpec
from ..term_calendar.period_columns import get_family_key, split_period_header
from .joins import factorize_keys

_MIN_HEADER_OVERLAP = 0.5
# Parts of one table share few keys. Exports of two quizzes share most.
_MIN_SHARED_KEY_FRACTION = 0.5


def group_by_headers(tables: Sequence[Table]) -> list[list[Table]]:
    """Return `tables` in groups that have the same headers."""
    groups: dict[frozenset[str], list[Table]] = {}
    for table in tables:
        groups.setdefault(frozenset(table.columns), []).append(table)
    return list(groups.values())


def concatenate_parts(tables: Sequence[Table]) -> Table:
    """Return `tables`, which have the same headers, as one. A file that is given twice would double every count."""
    parts = [
        table for i, table in enumerate(tables) if not any(table.frame.equals(other.frame) for other in tables[:i])
    ]
    return concatenate_tables(parts) if len(parts) > 1 else parts[0]


def match_tables(specs: Sequence[TableSpec], tables: Sequence[Table]) -> dict[str, Table]:
    """Return the table for each spec name, with its parts concatenated."""
    return {name: concatenate_parts(parts) for name, parts in match_table_parts(specs, tables).items()}


def match_table_parts(
    specs: Sequence[TableSpec], tables: Sequence[Table], *, omits_surplus: bool = False
) -> dict[str, list[Table]]:
    """Return the files for each spec name, matched greedily by header overlap.

    Files that are more joins than `specs` has for their headers are omitted with `omits_surplus`. Otherwise they are
    parts of the first join, whose conflicting rows are then rejected.
    """
    spec_groups, table_groups = _group_specs(specs), group_by_headers(tables)
    candidates = sorted(
        (-overlap, -sum(name in group[0] for name in spec_group[0].headers), spec_index, group_index)
        for spec_index, spec_group in enumerate(spec_groups)
        for group_index, group in enumerate(table_groups)
        if (overlap := _compute_header_overlap(spec_group[0], group[0]))
    )
    matches: dict[int, int] = {}
    for *_, spec_index, group_index in candidates:
        if spec_index not in matches and group_index not in matches.values():
            matches[spec_index] = group_index
    parts_by_name: dict[str, list[Table]] = {}
    for spec_index, group_index in matches.items():
        spec_group = spec_groups[spec_index]
        assigned_parts, surplus = _assign_joins(spec_group, split_joins(spec_group[0], table_groups[group_index]))
        if not omits_surplus:
            next(iter(assigned_parts.values())).extend(surplus)
        parts_by_name |= assigned_parts
    return parts_by_name


def split_joins(spec: TableSpec, tables: Sequence[Table]) -> list[list[Table]]:
    """Return `tables`, which have the same headers, as the parts of each table that they form under `spec`.

    Files that give the same keys different values, as the exports of two quizzes do, are separate joins.
    """
    if len(tables) == 1 or spec.use != "join" or spec.time or not all(key in tables[0] for key in spec.keys):
        return [list(tables)]
    parts_by_join: list[list[Table]] = []
    for table in tables:
        compatible_joins = [
            parts for parts in parts_by_join if not any(_are_separate_joins(spec, table, part) for part in parts)
        ]
        if compatible_joins:
            tokens = _tokenize_file_name(table.name)
            max(compatible_joins, key=lambda parts: len(tokens & _tokenize_file_name(parts[0].name))).append(table)
        else:
            parts_by_join.append([table])
    return parts_by_join


def get_file_stem(file_name: str) -> str:
    """Return `file_name` without its directory and extensions, or the name of its sheet."""
    name, _, sheet = PurePath(file_name.partition(" + ")[0]).name.partition("#")
    return (sheet or name).split(".")[0] or "table"


def report_join_order(specs: Sequence[TableSpec], tables: dict[str, Table]) -> list[Finding]:
    """Return a note for each file that was matched to one of several joins with the same headers by another name."""
    return [
        Finding(
            "join-matched",
            Severity.NOTE,
            t"{tables[spec.name].name} was read as '{spec.name}', one of {len(group)} joins with the same headers. "
            t"They are matched by file name, or else in the order given.",
        )
        for group in _group_specs(specs)
        for spec in group
        if len(group) > 1 and spec.name in tables and get_file_stem(tables[spec.name].name) != spec.name
    ]


def require_schedules(layout: Layout, tables: dict[str, Table]) -> None:
    """Raise `InputError` if `tables` has records without the schedule that `layout` gives them."""
    for spec in layout.tables:
        if spec.name in tables and spec.schedule and spec.schedule not in tables:
            raise InputError(
                t"{tables[spec.name].name} needs its schedule, '{spec.schedule}', which has the columns "
                t"{format_names(layout.get_table(spec.schedule).headers, 12)}. Add that file as a table to "
                t"join{Hint('--join')}."
            )


def _group_specs(specs: Sequence[TableSpec]) -> list[list[TableSpec]]:
    groups: dict[frozenset[str] | str, list[TableSpec]] = {}
    for spec in specs:
        key = frozenset(map(normalize_header, spec.headers)) if spec.use == "join" else spec.name
        groups.setdefault(key, []).append(spec)
    return list(groups.values())


def _compute_header_overlap(spec: TableSpec, table: Table) -> float:
    """Return the Jaccard index of the headers, or 0 if `table` does not fit `spec`."""
    expected = set(map(_get_header_key, spec.headers))
    actual = {_get_header_key(text_column.name) for text_column in table.columns.values()}
    shared_headers = {_get_header_key(name) for name in spec.headers if name in table} | (expected & actual)
    overlap = len(shared_headers) / (len(expected) + len(actual) - len(shared_headers))
    has_more_than_keys = bool(shared_headers - set(map(_get_header_key, spec.keys)))
    return overlap if shared_headers == expected or (overlap >= _MIN_HEADER_OVERLAP and has_more_than_keys) else 0


def _get_header_key(header: str) -> str:
    """Return one key for a series such as "2019 Grant" and "2020 Grant", whose years change between exports."""
    parts = split_period_header(header)
    return get_family_key(parts[0]) if parts else normalize_header(header)


def _are_separate_joins(spec: TableSpec, first: Table, second: Table) -> bool:
    first_keys, second_keys = factorize_keys(*([table[key] for key in spec.keys] for table in (first, second)))
    shared_keys, first_rows, second_rows = np.intersect1d(first_keys, second_keys, return_indices=True)
    first_rows, second_rows = first_rows[shared_keys >= 0], second_rows[shared_keys >= 0]
    if len(first_rows) <= _MIN_SHARED_KEY_FRACTION * min(len(first), len(second)):
        return False
    key_headers = set(map(normalize_header, spec.keys))
    return any(
        (column.take(first_rows).to_strings() != second.columns[header].take(second_rows).to_strings()).any()
        for header, column in first.columns.items()
        if header not in key_headers
    )


def _assign_joins(specs: list[TableSpec], joins: list[list[Table]]) -> tuple[dict[str, list[Table]], list[Table]]:
    """Return the parts for each spec name, matched by file name and otherwise in order, and the files left over."""
    spec_tokens = [set(tokenize_name(spec.name).split()) for spec in specs]
    file_tokens = [_tokenize_file_name(parts[0].name) for parts in joins]
    # Only the tokens that distinguish one name from the others on its side count, as 1 and 2 do in quiz1 and quiz2.
    for token_sets in (spec_tokens, file_tokens):
        common_tokens = set.intersection(*token_sets) if len(token_sets) > 1 else set()
        token_sets[:] = [tokens - common_tokens for tokens in token_sets]
    candidates = sorted(
        (
            get_file_stem(parts[0].name) != spec.name,
            -len(spec_tokens[spec_index] & file_tokens[join_index]),
            spec_index,
            join_index,
        )
        for spec_index, spec in enumerate(specs)
        for join_index, parts in enumerate(joins)
    )
    matches: dict[int, int] = {}
    for *_, spec_index, join_index in candidates:
        if spec_index not in matches and join_index not in matches.values():
            matches[spec_index] = join_index
    surplus = [table for index, parts in enumerate(joins) if index not in matches.values() for table in parts]
    return {specs[spec_index].name: joins[join_index] for spec_index, join_index in matches.items()}, surplus


def _tokenize_file_name(file_name: str) -> set[str]:
    return set(tokenize_name(get_file_stem(file_name)).split())
