"""Maintains the `students` table: each student's name, identifiers and cohorts, independent of any risk list."""

import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import batched
from typing import Any

import pandas as pd
from sqlalchemy import ColumnElement, Connection, Row, Select, and_, bindparam, delete, exists, insert, select, update

from ....dataset.layout.schema import Layout
from ....ingestion.parsers.normalization import compact_header
from ....ingestion.table import SourceTables
from ...database.bulk_insert import insert_columns
from ...database.dialects import refresh_statistics
from ...database.schema import (
    audit_log,
    cohort_students,
    cohorts,
    list_rows,
    metadata,
    risk_history,
    risk_lists,
    student_identifiers,
    students,
)
from ..storage.uploads import select_sources
from .keys import PENDING_COHORT_ID, assign_row_keys
from .ownership import EMAIL_KIND, RowOwnership, UnclaimedKeys, get_table_kind

_BATCH_SIZE = 5000
_IDENTIFIER_COLUMNS = ["alias", "kind", "value", "is_primary"]


def select_in_batches(
    connection: Connection, query: Select, column: ColumnElement[str], values: Iterable[str]
) -> Iterator[Row]:
    """Yield the rows of `query` whose `column` is in `values`, which may exceed the limit on bound parameters."""
    for batch in batched(values, _BATCH_SIZE, strict=False):
        yield from connection.execute(query.where(column.in_(batch))).all()


def select_layouts(connection: Connection) -> dict[int, Layout]:
    """Return the layout of every cohort that has not expired, by cohort id, oldest first."""
    query = select(*cohorts.c["id", "layout"]).where(cohorts.c.expired_at.is_(None))
    rows = connection.execute(query.order_by(cohorts.c.id))
    return {cohort_id: Layout.model_validate(layout) for cohort_id, layout in rows}


@dataclass(frozen=True, eq=False)
class CohortStudents:
    """Each student's name by key, and each identifier's key, kind, value and `is_primary`, for PENDING_COHORT_ID."""

    names: dict[str, str]
    identifiers: list[list[Any]]

    @classmethod
    def from_sources(cls, sources: SourceTables, layout: Layout) -> CohortStudents:
        ownership = RowOwnership(sources, layout, PENDING_COHORT_ID)
        return cls(ownership.get_students(), ownership.get_identifiers().to_numpy(object).tolist())


def register_students(connection: Connection, cohort_id: int, members: CohortStudents) -> None:
    """Record a cohort's students. A known student keeps their alias, and takes the name in their newest cohort."""
    keys = dict(zip(members.names, assign_row_keys(members.names, cohort_id), strict=True))
    aliases = _upsert_students(connection, cohort_id, {keys[key]: name for key, name in members.names.items()})
    _insert_members(connection, cohort_id, aliases.values())
    query = select(*student_identifiers.c["alias", "kind", "value"])
    existing_rows = set(map(tuple, select_in_batches(connection, query, student_identifiers.c.alias, aliases.values())))
    rows = ((aliases[keys[key]], *values) for key, *values in members.identifiers)
    if new_rows := [dict(zip(_IDENTIFIER_COLUMNS, row, strict=True)) for row in rows if row[:3] not in existing_rows]:
        connection.execute(insert(student_identifiers).values(cohort_id=cohort_id), new_rows)
        refresh_statistics(connection, students, student_identifiers, cohort_students)


def reregister_students(connection: Connection, cohort_id: int, sources: SourceTables, layout: Layout) -> None:
    """After a layout is corrected, replace what the previous layout said about the cohort's students."""
    is_from_cohort = student_identifiers.c.cohort_id == cohort_id
    query = select(*student_identifiers.c["alias", "kind", "value"]).where(is_from_cohort)
    previous_rows = set(connection.execute(query))
    connection.execute(delete(student_identifiers).where(is_from_cohort))
    connection.execute(delete(cohort_students).where(cohort_students.c.cohort_id == cohort_id))
    register_students(connection, cohort_id, CohortStudents.from_sources(sources, layout))
    # An identifier is stored once, so another cohort may also be a source of one that was just dropped.
    affected_aliases = {row.alias for row in previous_rows - set(connection.execute(query))}
    other_cohorts_query = select(cohort_students.c.cohort_id).where(cohort_students.c.cohort_id != cohort_id).distinct()
    other_ids = {
        row[0] for row in select_in_batches(connection, other_cohorts_query, cohort_students.c.alias, affected_aliases)
    }
    for other_id, other_layout in select_layouts(connection).items():
        if other_id in other_ids:
            members = CohortStudents.from_sources(select_sources(connection, other_id), other_layout)
            register_students(connection, other_id, members)
    prune_students(connection)


def _upsert_students(connection: Connection, cohort_id: int, names: dict[str, str]) -> dict[str, str]:
    """Return the alias of each student key in `names`."""
    is_superseded = exists().where(cohort_students.c.alias == students.c.alias, cohort_students.c.cohort_id > cohort_id)
    query = select(*students.c["student_key", "alias", "name"], is_superseded)
    aliases, renamed_rows = {}, []
    for key, alias, name, has_newer_cohort in select_in_batches(connection, query, students.c.student_key, names):
        aliases[key] = alias
        if names.get(key, "") not in ("", name) and not (name and has_newer_cohort):
            renamed_rows.append({"renamed_alias": alias, "name": names[key]})
    if renamed_rows:
        connection.execute(update(students).where(students.c.alias == bindparam("renamed_alias")), renamed_rows)
    new_aliases = {key: uuid.uuid4().hex for key in names if key not in aliases}
    if new_aliases:
        rows = [{"alias": alias, "student_key": key, "name": names[key]} for key, alias in new_aliases.items()]
        connection.execute(insert(students), rows)
    return aliases | new_aliases


def _insert_members(connection: Connection, cohort_id: int, aliases: Iterable[str]) -> None:
    columns = {"alias": sorted(set(aliases))}
    insert_columns(connection, cohort_students, columns, ignore_duplicates=True, cohort_id=cohort_id)


def match_unclaimed_keys(keys: UnclaimedKeys, identifiers: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `identifiers` (`kind`, `value`) that explain `keys`, each with the table's `row_index`."""
    values = keys.values[keys.values.isin(identifiers["value"])]
    matches = pd.DataFrame({"row_index": values.index, "value": values.to_numpy()}, dtype=object).merge(identifiers)
    return matches[matches["kind"].isin([EMAIL_KIND, compact_header(keys.column), get_table_kind(keys.header)])]


def prune_students(connection: Connection) -> None:
    """Delete the students about whom nothing is stored. One who is only in the audit log keeps just their key."""
    _add_members_by_unclaimed_keys(connection)
    is_unreferenced = _build_unreferenced_condition()
    unreferenced = select(students.c.alias).where(is_unreferenced)
    connection.execute(delete(student_identifiers).where(student_identifiers.c.alias.in_(unreferenced)))
    connection.execute(delete(students).where(is_unreferenced, ~exists().where(audit_log.c.alias == students.c.alias)))
    connection.execute(update(students).where(is_unreferenced, students.c.name != "").values(name=""))


def _build_unreferenced_condition() -> ColumnElement[bool]:
    """Any table with a foreign key to `students` keeps them, so a new one needs no change here."""
    tables = (table for table in metadata.sorted_tables if table is not student_identifiers)
    references = [key.parent for table in tables for key in table.foreign_keys if key.references(students)]
    return and_(*(~exists().where(column == students.c.alias) for column in references), ~build_listed_condition())


def build_listed_condition() -> ColumnElement[bool]:
    """Return the condition on `students` that they have a row on any list, archived or not."""
    history, key = risk_history.c, students.c.student_key
    is_archived = exists().where(history.list_id.in_(select(risk_lists.c.id)), history.student_key == key)
    return exists().where(list_rows.c.student_key == key) | is_archived


def _add_members_by_unclaimed_keys(connection: Connection) -> None:
    """A student whose only remaining rows match nobody in their cohort must keep the identifiers that find them."""
    query = select(*student_identifiers.c["alias", "kind", "value"]).join(students)
    rows = connection.execute(query.where(_build_unreferenced_condition())).all()
    identifiers = pd.DataFrame(rows, columns=["alias", "kind", "value"], dtype=object)
    layouts = select_layouts(connection) if rows else {}
    for cohort_id, layout in layouts.items():
        if all(set(layout.ids[:1]) & set(spec.keys.values()) for spec in layout.tables if spec.use != "schedule"):
            continue
        sources = select_sources(connection, cohort_id)
        ownership = RowOwnership(sources, layout, cohort_id)
        for table in sources.tables[1:]:
            for keys in ownership.find_unclaimed_keys(table, ownership.get_owners(table)):
                matches = match_unclaimed_keys(keys, identifiers)
                _insert_members(connection, cohort_id, matches["alias"])
