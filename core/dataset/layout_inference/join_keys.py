"""Infers the keys that join a linked table to the cohort."""

from collections.abc import Mapping

from ...errors import InputError, format_names
from ...findings import Hint
from ...ingestion.parsers.normalization import normalize_header
from ...ingestion.table import Table, TextColumn
from ..keywords import matches_keyword
from ..layout.schema import Layout
from ..linkage.joins import align_zero_padding, count_shared_keys, factorize_keys, normalize_join_keys
from ..linkage.table_matching import get_file_stem
from .columns import infer_kind

_MIN_ID_OVERLAP = 0.3


def derive_table_name(table: Table, used_names: list[str]) -> str:
    stem = get_file_stem(table.name)
    return stem if stem not in used_names else f"{stem} {len(used_names) + 1}"


def get_headers(table: Table) -> tuple[str, ...]:
    return tuple(column.name for column in table.columns.values())


def find_student_key(table: Table, layout: Layout, cohort: Mapping[str, TextColumn]) -> tuple[str, str] | None:
    """Return the id column of `table` and the cohort column that it matches by header or else by values, or None.

    A learning platform often identifies students by another id or by e-mail address, so each of those is tried.
    """
    aliases = [
        column.name for column in layout.columns if column.role in ("id", "contact") and column.name not in layout.ids
    ]
    candidates = [cohort[name] for name in (*layout.ids[:1], *aliases) if name in cohort]
    for cohort_ids in candidates:
        if cohort_ids.name in table and _compute_overlap(table[cohort_ids.name], cohort_ids) > 0:
            return table[cohort_ids.name].name, cohort_ids.name
    for cohort_ids in candidates:
        overlaps = {
            column.name: _compute_overlap(column, cohort_ids)
            for column in table.columns.values()
            if _is_id_candidate(column, table)
        }
        if max(overlaps.values(), default=0) >= _MIN_ID_OVERLAP:
            return max(overlaps, key=overlaps.__getitem__), cohort_ids.name
    return next(((table[column.name].name, column.name) for column in candidates if column.name in table), None)


def _compute_overlap(text_column: TextColumn, cohort_ids: TextColumn) -> float:
    keys = normalize_join_keys(align_zero_padding(text_column, cohort_ids))
    shared_count = count_shared_keys(keys, normalize_join_keys(cohort_ids))
    return shared_count / max(1, min(len(cohort_ids.unique_values), len(text_column.unique_values)))


def _is_id_candidate(text_column: TextColumn, table: Table) -> bool:
    """Short numbers match ids by chance, so they also need a matching header."""
    is_first = text_column is next(iter(table.columns.values()))
    has_id_name = matches_keyword(text_column.name, "id") and not matches_keyword(
        text_column.name, "not_a_person", "theme_academic", "item"
    )
    is_short = text_column.sample().unique_values.str.fullmatch(r"[0-9]{1,4}").any()
    return matches_keyword(text_column.name, "student") or (has_id_name and is_first) or not is_short


def infer_join_keys(
    table: Table, layout: Layout, cohort: Mapping[str, TextColumn], schedule: Table | None = None
) -> dict[str, str]:
    """Return the key columns of `table`, mapped to the cohort's. Raises `InputError` if there are none.

    They are the student id and, if that is not unique in the cohort, the other shared category columns.
    """
    if not (ids := layout.ids):
        raise InputError(t"{table.name} cannot be joined: the cohort has no id column. Name it{Hint('--id')}.")
    student_key = find_student_key(table, layout, cohort)
    available_headers = {
        normalize_header(text_column.name): text_column.name
        for source in (schedule, table)
        if source
        for text_column in source.columns.values()
    }
    shared_headers = {
        available_headers[normalize_header(name)]: name
        for name in cohort
        if normalize_header(name) in available_headers and name != ids[0]
    }
    category_keys = {
        header: name for header, name in shared_headers.items() if name in ids or infer_kind(cohort[name]) == "category"
    }
    if student_key is None:
        if not category_keys or _has_unmatched_ids(table, category_keys):
            raise InputError(
                f"{table.name} shares no key with the cohort: none of {format_names(get_headers(table))} holds the ids "
                f"in '{ids[0]}'. Add that column, with the ids written the same way."
            )
        return category_keys
    if cohort[ids[0]].value_counts.max(initial=0) <= 1:
        category_keys = {header: name for header, name in category_keys.items() if name in ids}
    return dict([student_key]) | {header: name for header, name in category_keys.items() if header != student_key[0]}


def _has_unmatched_ids(table: Table, category_keys: Mapping[str, str]) -> bool:
    """Return whether `table` is about students, because it has an id column and `category_keys` are not its key."""
    key_columns = [table[header] for header in category_keys if header in table]
    if not key_columns or not any(matches_keyword(header, "id") for header in get_headers(table)):
        return False
    keys = factorize_keys(key_columns, key_columns)[0]
    return len(set(keys)) < len(table.frame.drop_duplicates())


def find_schedule_key(table: Table, records: Table) -> str | None:
    """Return the unique key of the items in `table`, such as assessments, that `records` refers to, or None."""
    for text_column in table.columns.values():
        if (
            text_column.name in records
            and text_column.value_counts.max(initial=0) == 1
            and (text_column.codes >= 0).all()
        ):
            return text_column.name
    return None
