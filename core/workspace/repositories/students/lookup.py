"""Resolves any identifier to one student, and finds their rows. Export and erasure share it, so they agree."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from string import digits

import numpy as np
import pandas as pd
from sqlalchemy import ColumnElement, Connection, Row, exists, func, or_, select

from ....dataset.layout.schema import Layout
from ....errors import InputError
from ....ingestion.parsers.normalization import compact_header, normalize_search_text
from ....ingestion.table import SourceTables, Table
from ...database.schema import cohort_students, cohorts, list_rows, risk_lists, student_identifiers, students
from ..storage.uploads import select_sources
from .identities import match_unclaimed_keys, select_layouts
from .keys import build_lookup_keys, extract_student_id, get_row_key_prefix, is_row_key, is_simulated_key
from .ownership import EMAIL_KIND, NO_OWNER, RowOwnership, get_table_kind

_HOLDERS_QUERY = select(*student_identifiers.c["kind", "value", "is_primary"], students).join_from(
    student_identifiers, students
)


@dataclass(frozen=True, order=True)
class Identifier:
    kind: str
    value: str


@dataclass(frozen=True)
class StudentIdentity:
    """One person. They have several `student_keys` if cohorts key them differently, by id in one and e-mail in another.

    `shared_identifiers` are also another student's, so they select no row. `unregistered` is a search term that no
    student holds, which can still key rows that match nobody; an empty `kind` stands for any column.
    """

    student_keys: tuple[str, ...]
    name: str = ""
    identifiers: tuple[Identifier, ...] = ()
    shared_identifiers: tuple[Identifier, ...] = ()
    unregistered: Identifier | None = None


@dataclass(frozen=True, eq=False)
class CohortRows:
    """A student's rows of one cohort: a boolean mask for each of `sources.tables`.

    `former_keys` are their keys on the cohort's lists that were scored before its id column was corrected.
    """

    cohort_id: int
    layout: Layout
    sources: SourceTables
    masks: list[np.ndarray]
    names: set[str]
    former_keys: set[str]


def resolve_identifier(connection: Connection, text: str) -> StudentIdentity:
    """Return the student whose first id, e-mail address or other key is `text`, or `COLUMN=VALUE`.

    A first id takes precedence. Raises InputError if `text` could mean more than one student.
    """
    lookup_keys = build_lookup_keys(text)
    query = select(students.c.student_key).where(students.c.student_key.in_(lookup_keys))
    if known_keys := sorted(connection.scalars(query)):
        return load_identity(connection, known_keys)
    term = Identifier("", extract_student_id(lookup_keys[0]))
    holders = _select_holders(connection, [term.value])
    if not holders and "=" in text:
        column, _, value = text.partition("=")
        term = Identifier(compact_header(column.strip()), extract_student_id(build_lookup_keys(value)[0]))
        kinds = (term.kind, get_table_kind(column), EMAIL_KIND)
        holders = [row for row in _select_holders(connection, [term.value]) if row.kind in kinds]
    # A mistyped or already erased first id must not select whoever has that number as their LMS id.
    if not term.kind and term.value.isdigit() and _has_numeric_ids(connection):
        if holders:
            kind = next(row.kind for row in holders if ":" not in row.kind)
            raise InputError(
                f"No student has the id {term.value}, but one has it in another column. "
                f"To select that student, give {kind}={term.value}."
            )
        return StudentIdentity(tuple(lookup_keys))
    if not holders:
        return StudentIdentity(tuple(lookup_keys), unregistered=term)
    holder_keys = sorted({row.student_key for row in holders})
    identity = load_identity(
        connection, [key for key in holder_keys if extract_student_id(key) == extract_student_id(holder_keys[0])]
    )
    if not set(holder_keys) <= set(identity.student_keys):
        raise InputError(f"'{text.strip()}' belongs to {len(holder_keys):,} students. Give the student's id instead.")
    return identity


def _select_holders(connection: Connection, values: Sequence[str]) -> Sequence[Row]:
    return connection.execute(_HOLDERS_QUERY.where(student_identifiers.c.value.in_(values)).order_by("kind")).all()


def _has_numeric_ids(connection: Connection) -> bool:
    is_numeric = student_identifiers.c.is_primary & func.substr(student_identifiers.c.value, 1, 1).in_(list(digits))
    return bool(connection.scalar(select(exists().where(is_numeric))))


def load_identity(connection: Connection, student_keys: Sequence[str]) -> StudentIdentity:
    """Return the person with `student_keys`, including the keys that other cohorts give them."""
    keys = list(student_keys)
    while True:
        identifier_rows = connection.execute(_HOLDERS_QUERY.where(students.c.student_key.in_(keys))).all()
        holders: dict[Identifier, list[Row]] = {Identifier(row.kind, row.value): [] for row in identifier_rows}
        for row in _select_holders(connection, sorted({identifier.value for identifier in holders})):
            if is_simulated_key(row.student_key) in map(is_simulated_key, keys):
                holders.get(Identifier(row.kind, row.value), []).append(row)
        shared_holders = {
            identifier: rows for identifier, rows in holders.items() if any(row.student_key not in keys for row in rows)
        }
        linked_keys = {
            row.student_key for rows in shared_holders.values() if _is_one_person(connection, rows) for row in rows
        }
        if not linked_keys:
            break
        keys += sorted(linked_keys - set(keys))
    query = select(*students.c["student_key", "name"]).where(students.c.student_key.in_(keys))
    names: dict[str, str] = dict(connection.execute(query).all())
    name = next(filter(None, map(names.get, keys)), "")
    return StudentIdentity(
        tuple(keys), name, tuple(sorted(holders.keys() - shared_holders)), tuple(sorted(shared_holders))
    )


def _is_one_person(connection: Connection, holders: list[Row]) -> bool:
    """Whether the holders of one value are a student and the same student in cohorts that lack their first id."""
    if sum(not (row.is_primary or is_row_key(row.student_key)) for row in holders) > 1:
        return False
    name_words = [set(re.findall(r"\w+", normalize_search_text(row.name))) for row in holders]
    if not all(left <= right or right <= left for left, right in combinations(name_words, 2)):
        return False
    # Two systems' numbers can coincide under one header, so a number links nobody without their names.
    if holders[0].value.isdigit() and not all(name_words):
        return False
    query = select(cohort_students.c.cohort_id).where(cohort_students.c.alias.in_([row.alias for row in holders]))
    return not connection.execute(query.group_by(cohort_students.c.cohort_id).having(func.count() > 1)).first()


def iterate_cohort_rows(connection: Connection, identity: StudentIdentity) -> Iterator[CohortRows]:
    """Yield each cohort that holds a row of the student, oldest first. One cohort is in memory at a time."""
    for cohort_id, layout in select_layouts(connection).items():
        sources = select_sources(connection, cohort_id)
        ownership = RowOwnership(sources, layout, cohort_id)
        masks = [_mask_rows(table, ownership, identity) for table in sources.tables]
        if any(mask.any() for mask in masks):
            former_keys = _find_former_keys(connection, cohort_id, ownership, sources.cohort, masks[0])
            yield CohortRows(cohort_id, layout, sources, masks, set(ownership.names[masks[0]]), former_keys)


def _mask_rows(table: Table, ownership: RowOwnership, identity: StudentIdentity) -> np.ndarray:
    owners = ownership.get_owners(table)
    mask = pd.Series(owners, dtype=object).isin(identity.student_keys).to_numpy(copy=True)
    if (owners == NO_OWNER).any():
        pairs = [(identifier.kind, identifier.value) for identifier in identity.identifiers]
        identifiers, term = pd.DataFrame(pairs, columns=["kind", "value"], dtype=object), identity.unregistered
        for keys in ownership.find_unclaimed_keys(table, owners):
            mask[match_unclaimed_keys(keys, identifiers)["row_index"].to_numpy(int)] = True
            if (
                term
                and keys.is_identifier
                and term.kind in ("", compact_header(keys.column), compact_header(keys.header))
            ):
                mask[keys.values.index[keys.values == term.value]] = True
    return mask


def _find_former_keys(
    connection: Connection, cohort_id: int, ownership: RowOwnership, cohort_table: Table, mask: np.ndarray
) -> set[str]:
    is_stale = (cohorts.c.id == cohort_id) & (risk_lists.c.layout_version != cohorts.c.layout_version)
    list_ids = connection.scalars(select(risk_lists.c.id).join(cohorts).where(is_stale)).all() if mask.any() else []
    lines = cohort_table.frame.index
    row_keys = {f"{get_row_key_prefix(cohort_id)}{line}" for line in lines[mask].difference(lines[~mask])}
    former_keys = set()
    for list_id in list_ids:
        listed_keys = set(connection.scalars(select(list_rows.c.student_key).where(list_rows.c.list_id == list_id)))
        former_keys |= listed_keys & (row_keys | ownership.find_keys_like(listed_keys, mask))
    return former_keys


class StoredKeys:
    """The keys under which a student is on risk lists and in the logs."""

    def __init__(self, identity: StudentIdentity) -> None:
        self.student_keys = list(identity.student_keys)
        self._former_key_conditions: list[ColumnElement[bool]] = []

    def add_former_keys(self, connection: Connection, rows: CohortRows) -> None:
        """A former key that is a current student's in some cohort counts only on this cohort's stale lists."""
        for key in sorted(rows.former_keys - set(self.student_keys)):
            membership = select(cohort_students.c.alias).join(students).where(students.c.student_key == key)
            if connection.scalar(membership.limit(1)) is None:
                self.student_keys.append(key)
            else:
                stale_list_ids = select(risk_lists.c.id).join(cohorts).where(cohorts.c.id == rows.cohort_id)
                stale_list_ids = stale_list_ids.where(
                    risk_lists.c.layout_version != cohorts.c.layout_version
                ).correlate(None)
                self._former_key_conditions.append(
                    (list_rows.c.student_key == key) & list_rows.c.list_id.in_(stale_list_ids)
                )

    def build_list_condition(self) -> ColumnElement[bool]:
        """Return the condition that selects the student's rows of `list_rows`."""
        return or_(list_rows.c.student_key.in_(self.student_keys), *self._former_key_conditions)
