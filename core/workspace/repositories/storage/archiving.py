"""Moves the rows of superseded lists into compressed archives, and leaves each student's risk in `risk_history`."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sqlalchemy import JSON, Connection, Row, Table, Text, cast, delete, func, insert, select, update

from ...database.bulk_insert import insert_columns
from ...database.connection import WorkspaceSession
from ...database.dialects import refresh_statistics
from ...database.query_cache import invalidate_cache
from ...database.schema import (
    cohorts,
    list_archives,
    list_details,
    list_rows,
    publications,
    record_chunks,
    risk_history,
    risk_lists,
    student_courses,
)
from ...permissions import Permission
from ..risk_lists.record_storage import delete_records, find_unreferenced_records, select_list_versions
from ..row_access import IS_ACTIVE_PUBLICATION
from .list_archives import COURSES_KIND, UNARCHIVED_ROWS_PER_STUDENT, Section
from .segments import EncodedTable, are_shared_rows_intact, encode_table, insert_segments

_BATCH_SIZE = 10_000
_STUDENT_NAMES = (
    *("student_key", "student_id", "other_ids", "name", "contact", "search"),
    *("advisor", "advisor_key", "programme", "programme_key"),
)
_UNARCHIVED_NAMES = ("list_id", "row", "course_digest", "record_digests")


@dataclass(frozen=True, eq=False)
class _PendingArchive:
    """`rows` are the list's rows to delete, and `unreferenced_records` the stored records that only they refer to."""

    rows: list[int]
    history: dict[str, list[Any]]
    sections: dict[Section, EncodedTable]
    unreferenced_records: dict[Table, dict[int, str]]


def archive_next_list(session: WorkspaceSession) -> bool:
    """Archive the oldest list that later publications have superseded. Return False if none was archived.

    The archive is built without the write lock, and discarded if any list changes in the meantime.
    """
    with session.transaction(Permission.VIEW_STUDENTS) as connection:
        session.actor.require_permission(Permission.EDIT_DATA)
        if (candidate := _find_next_list(connection)) is None:
            return False
        list_id, versions = candidate[0], select_list_versions(connection)
        archive = _build_archive(connection, *candidate)
    with session.transaction(Permission.EDIT_DATA) as connection:
        is_unchanged = (candidate, versions) == (_find_next_list(connection), select_list_versions(connection))
        if not (is_unchanged and are_shared_rows_intact(connection, archive.sections.values())):
            return False
        _store_archive(connection, list_id, archive)
    return True


def _find_next_list(connection: Connection) -> tuple[int, list[int]] | None:
    """Return a list to archive and the later lists of its name. Erasure needs a stale list's keys, so it is skipped."""
    is_pending = risk_lists.c.archived_row_count.is_(None) & (risk_lists.c.layout_version == cohorts.c.layout_version)
    columns = publications.c
    query = select(columns.list_id, columns.list_name, columns.simulated, is_pending).where(IS_ACTIVE_PUBLICATION)
    query = query.join_from(publications, risk_lists, risk_lists.c.id == publications.c.list_id).join(cohorts)
    later_ids: dict[tuple[str, bool], list[int]] = {}
    candidate = None
    for list_id, list_name, simulated, is_list_pending in connection.execute(query.order_by(publications.c.id.desc())):
        list_ids = later_ids.setdefault((list_name, simulated), [])
        if is_list_pending and len(list_ids) >= UNARCHIVED_ROWS_PER_STUDENT:
            candidate = list_id, list_ids.copy()
        list_ids.append(list_id)
    return candidate


def _select_superseded_rows(connection: Connection, list_id: int, later_ids: list[int]) -> list[Row]:
    """Return the rows and details, with JSON as text, of the students who are on enough of `later_ids`."""
    rows, details, later = list_rows.c, list_details.c, list_rows.alias()
    later_count = select(func.count()).where(
        later.c.student_key == rows.student_key, later.c.list_id.in_(later_ids), later.c.leads
    )
    # Access control and sign-in look up whether a list names an advisor, so one student of each stays.
    first_keys = select(func.min(rows.student_key)).where(rows.list_id == list_id).group_by(rows.advisor_key)
    retained_keys = set(connection.scalars(first_keys))
    columns = [*rows, *(column for column in details if not column.primary_key)]
    query = select(*(cast(item, Text).label(item.name) if isinstance(item.type, JSON) else item for item in columns))
    query = query.join_from(list_rows, list_details, (details.list_id == rows.list_id) & (details.row == rows.row))
    query = query.where(rows.list_id == list_id, later_count.scalar_subquery() >= UNARCHIVED_ROWS_PER_STUDENT)
    return [row for row in connection.execute(query.order_by(rows.row)) if row.student_key not in retained_keys]


def _build_archive(connection: Connection, list_id: int, later_ids: list[int]) -> _PendingArchive:
    if not (rows := _select_superseded_rows(connection, list_id, later_ids)):
        return _PendingArchive([], {}, {}, {})
    columns: dict[str, Sequence[Any]] = dict(zip(rows[0]._fields, zip(*rows, strict=True), strict=True))
    del rows
    score_names = [name for name in columns if name not in (*_STUDENT_NAMES, *_UNARCHIVED_NAMES)]

    def encode_section(section: Section, table: pa.Table, numbers: Sequence[int]) -> EncodedTable:
        query = select(list_archives.c.segment_keys).where(list_archives.c.section == section)
        distance = func.abs(list_archives.c.list_id - list_id)
        earlier_keys = [] if section is Section.SCORES else connection.scalars(query.order_by(distance)).all()
        return encode_table(connection, list_archives, table, np.array(numbers, np.int64), earlier_keys)

    sections = {
        section: encode_section(
            section, pa.table({name: _format_cells(columns[name]) for name in names}), columns["row"]
        )
        for section, names in ((Section.STUDENTS, _STUDENT_NAMES), (Section.SCORES, score_names))
    }
    sections[Section.RECORDS] = encode_section(Section.RECORDS, *_select_records(connection, columns))
    order = sorted(np.flatnonzero(columns["leads"]).tolist(), key=columns["student_key"].__getitem__)
    history_names = [column.name for column in risk_history.c if column.name != "list_id"]
    return _PendingArchive(
        list(columns["row"]),
        {name: [columns[name][index] for index in order] for name in history_names},
        sections,
        find_unreferenced_records(connection, list_id, set(columns["row"])),
    )


def _format_cells(values: Sequence[Any]) -> pa.Array:
    return pa.array([None if value is None else str(value) for value in values], pa.large_string())


def _select_records(connection: Connection, columns: dict[str, Sequence[Any]]) -> tuple[pa.Table, list[int]]:
    """Return the RECORDS section of the rows in `columns`, and the list row of each of its rows."""
    courses: dict[int, list[str]] = {}
    for digest, course in connection.execute(select(*student_courses.c["digest", "course"])):
        courses.setdefault(digest, []).append(course)
    # In Arrow, since the text of every student's record would take twice the memory as Python objects.
    digests, contents = [*courses], [_format_cells([json.dumps(sorted(names)) for names in courses.values()])]
    chunk_query = select(*record_chunks.c["digest", "content"]).execution_options(yield_per=_BATCH_SIZE)
    for batch in connection.execute(chunk_query).partitions():
        digests += [digest for digest, _ in batch]
        contents.append(pa.array([content for _, content in batch], pa.large_string()))
    items = pd.DataFrame(_iterate_record_items(columns), columns=["row", "student_key", "kind", "digest"])
    indices = pd.Series(np.arange(len(digests)), np.array(digests, np.int64))
    indices = indices[~indices.index.duplicated()].loc[items["digest"].to_numpy(np.int64)]
    table = {name: _format_cells(items[name].tolist()) for name in ("student_key", "kind")}
    # Concatenated first, because unifying the batches' dictionaries hashes every distinct value once for each batch.
    contents = [pa.concat_arrays(contents)]
    encoded_contents = contents.pop().dictionary_encode()
    return pa.table(table | {"content": encoded_contents.take(indices.to_numpy())}), items["row"].tolist()


def _iterate_record_items(columns: dict[str, Sequence[Any]]) -> Iterator[tuple[int, str, str, int]]:
    names = ("row", "student_key", "course_digest", "record_digests")
    for row, key, course_digest, record_digests in zip(*(columns[name] for name in names), strict=True):
        sections = enumerate(json.loads(record_digests or "null") or ())
        course_digests = [] if course_digest is None else [course_digest]
        for kind, digests in chain(sections, [(COURSES_KIND, course_digests)]):
            yield from ((row, key, str(kind), digest) for digest in digests)


def _store_archive(connection: Connection, list_id: int, archive: _PendingArchive) -> None:
    is_list = risk_lists.c.id == list_id
    connection.execute(update(risk_lists).where(is_list).values(archived_row_count=len(archive.rows)))
    if not archive.rows:
        return
    insert_segments(connection, archive.sections.values())
    rows = [{"section": section.value, **table.values} for section, table in archive.sections.items()]
    connection.execute(insert(list_archives).values(list_id=list_id), rows)
    insert_columns(connection, risk_history, archive.history, list_id=list_id)
    for table in (list_rows, list_details):
        for batch in batched(archive.rows, _BATCH_SIZE, strict=False):
            connection.execute(delete(table).where(table.c.list_id == list_id, table.c.row.in_(batch)))
    delete_records(connection, archive.unreferenced_records)
    invalidate_cache(connection, is_list)
    refresh_statistics(connection, risk_history)
