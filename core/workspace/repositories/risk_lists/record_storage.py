"""Content-addressed storage of students' records. The callers check the actor's permissions."""

import hashlib
import json
import uuid
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from sqlalchemy import Connection, Table, bindparam, delete, select

from ....scoring.records.chunks import ListRecords
from ....scoring.records.student_record import (
    CourseResult,
    StudentRecord,
    TermMeans,
    TermResult,
    TermSummary,
    WorkItem,
)
from ...database.bulk_insert import encode_columns, insert_columns
from ...database.dialects import refresh_statistics
from ...database.schema import list_details, list_rows, record_chunks, risk_lists, student_courses, students
from ..students.identities import select_in_batches
from ..students.keys import normalize_name
from .course_rosters import build_roster_query

_BATCH_SIZE = 20_000
# The column that refers to the rows of each table.
_REFERENCES = {record_chunks: list_details.c.record_digests, student_courses: list_rows.c.course_digest}


@dataclass(frozen=True)
class RecordDigests:
    """The values of `list_rows.course_digest` and of `list_details.record_digests`, by cohort row."""

    courses: dict[int, int]
    chunks: dict[int, list[list[int]]]


@dataclass(frozen=True, eq=False)
class PendingRecords:
    """The records of the students in `aliases`. `new_rows` are those not stored yet, as columns for each table.

    The others stay stored as long as no list of `list_versions` changes.
    """

    aliases: dict[str, str]
    digests: RecordDigests
    new_rows: dict[Table, dict[str, list[Any]]]
    list_versions: dict[int, str]


def select_list_versions(connection: Connection) -> dict[int, str]:
    """Return each list's cache version by id."""
    return dict(connection.execute(select(*risk_lists.c["id", "edition"])).all())


def prepare_records(connection: Connection, records: ListRecords, keys_by_row: dict[int, str]) -> PendingRecords:
    """Return the part of `insert_records` that needs no write lock: all of it, for students who are registered."""
    aliases = _select_aliases(connection, _get_record_keys(records, keys_by_row))
    stored_digests = {table: set(connection.scalars(select(table.c.digest))) for table in _REFERENCES}
    return _encode_records(connection, records, keys_by_row, aliases, stored_digests)


def insert_records(
    connection: Connection, records: ListRecords, keys_by_row: dict[int, str], pending: PendingRecords | None = None
) -> RecordDigests:
    """Store the chunks and course sets that no earlier list has stored, and return the digests of all of them.

    `pending` is from `prepare_records`, and is ignored if the workspace has changed under it.
    """
    aliases, parts = _get_or_create_aliases(connection, _get_record_keys(records, keys_by_row)), []
    if (
        pending
        and pending.aliases.items() <= aliases.items()
        and pending.list_versions.items() <= select_list_versions(connection).items()
    ):
        parts.append(pending)
        aliases = {key: alias for key, alias in aliases.items() if key not in pending.aliases}
    if aliases:
        parts.append(_encode_records(connection, records, keys_by_row, aliases, {}))
    digests = RecordDigests({}, {})
    for part in parts:
        digests.courses.update(part.digests.courses)
        digests.chunks.update(part.digests.chunks)
        for table, columns in part.new_rows.items():
            insert_columns(connection, table, columns, ignore_duplicates=True)
    refresh_statistics(connection, record_chunks, student_courses)
    return digests


def _get_record_keys(records: ListRecords, keys_by_row: dict[int, str]) -> set[str]:
    rows = set(chain(records.current_courses, *(section.rows for section in records.sections)))
    return {keys_by_row[row] for row in rows}


def _encode_records(
    connection: Connection,
    records: ListRecords,
    keys_by_row: dict[int, str],
    aliases: dict[str, str],
    stored_digests: dict[Table, set[int]],
) -> PendingRecords:
    digests, chunk_rows, course_rows = RecordDigests({}, {}), [], []
    aliases_by_row = {row: aliases[key] for row, key in keys_by_row.items() if key in aliases}
    stored_chunks, stored_courses = (stored_digests.get(table, set()) for table in (record_chunks, student_courses))
    for section_index, section in enumerate(records.sections):
        for row, content in zip(section.rows, section.contents, strict=True):
            if alias := aliases_by_row.get(row):
                digest = _compute_digest(alias, content)
                digests.chunks.setdefault(row, [[], [], []])[section_index].append(digest)
                if digest not in stored_chunks:
                    chunk_rows.append((alias, digest, content))
    for row, courses in records.current_courses.items():
        if alias := aliases_by_row.get(row):
            digests.courses[row] = digest = _compute_digest(alias, json.dumps(courses))
            if digest not in stored_courses:
                course_rows += [(alias, digest, normalize_name(course), course) for course in courses]

    def encode_rows(table: Table, rows: Sequence[tuple[Any, ...]]) -> dict[str, list[Any]]:
        # In key order, so that each page of the index is written once.
        columns = dict(zip(table.c.keys(), zip(*sorted(rows), strict=True), strict=False))
        return encode_columns(connection.dialect, table, columns)

    new_rows = {record_chunks: encode_rows(record_chunks, chunk_rows)}
    new_rows[student_courses] = encode_rows(student_courses, course_rows)
    return PendingRecords(aliases, digests, new_rows, select_list_versions(connection))


def _compute_digest(alias: str, content: str) -> int:
    """The alias makes a digest one student's alone, and reveals nothing of `content` once they are erased."""
    return int.from_bytes(hashlib.blake2b((alias + content).encode(), digest_size=8).digest(), signed=True)


def _select_aliases(connection: Connection, student_keys: set[str]) -> dict[str, str]:
    query, key = select(*students.c["student_key", "alias"]), students.c.student_key
    return {row.student_key: row.alias for row in select_in_batches(connection, query, key, sorted(student_keys))}


def _get_or_create_aliases(connection: Connection, student_keys: set[str]) -> dict[str, str]:
    """A student without an id has no row in `students` until something is stored about them."""
    aliases = _select_aliases(connection, student_keys)
    new_keys = student_keys - aliases.keys()
    columns = {"student_key": new_keys, "alias": [uuid.uuid4().hex for _ in new_keys]}
    insert_columns(connection, students, encode_columns(connection.dialect, students, columns), ignore_duplicates=True)
    return aliases | _select_aliases(connection, new_keys)


def find_unreferenced_records(
    connection: Connection, list_id: int | None = None, ignored_rows: Collection[int] = ()
) -> dict[Table, dict[int, str]]:
    """Return each table's aliases by digest, of the records that no row refers to but `ignored_rows` of `list_id`."""
    records = {}
    for table, column in _REFERENCES.items():
        unreferenced: dict[int, str] = dict(connection.execute(select(*table.c["digest", "alias"])).all())
        query = select(column.table.c.list_id, column.table.c.row, column).where(column.is_not(None))
        rows = connection.execute(query.execution_options(yield_per=_BATCH_SIZE)) if unreferenced else ()
        for row_list_id, row, value in rows:
            if row_list_id != list_id or row not in ignored_rows:
                for digest in chain.from_iterable(value) if isinstance(value, list) else (value,):
                    unreferenced.pop(digest, None)
        records[table] = unreferenced
    return records


def delete_records(connection: Connection, records: dict[Table, dict[int, str]]) -> None:
    """Delete the result of `find_unreferenced_records`."""
    for table, aliases in records.items():
        if aliases:
            statement = delete(table).where(table.c.alias == bindparam("owner"), table.c.digest == bindparam("key"))
            connection.execute(statement, [{"owner": alias, "key": digest} for digest, alias in aliases.items()])


def delete_unreferenced_records(connection: Connection) -> None:
    """Delete the chunks and course sets that no list refers to. Call it after deleting lists or their rows."""
    delete_records(connection, find_unreferenced_records(connection))


def select_record(connection: Connection, list_id: int, row: int) -> StudentRecord:
    """Return the record of the student on `row`, with the courses and work of their other rows on the list."""
    rows, details = list_rows.c, list_details.c
    student_key, programme = connection.execute(
        select(*rows["student_key", "programme"]).where(rows.list_id == list_id, rows.row == row)
    ).one()
    query = select(details.record_digests).where(rows.student_key == student_key, rows.list_id == list_id)
    query = query.join_from(list_rows, list_details, (details.list_id == rows.list_id) & (details.row == rows.row))
    row_digests = [*filter(None, connection.scalars(query.order_by(rows.row != row, rows.row)))] or [[[], [], []]]
    term_digests, result_digests, _ = row_digests[0]
    # Records that are keyed by student alone are linked to each of the student's rows.
    distinct_work = dict.fromkeys(tuple(work) for _, _, work in row_digests)
    work_digests = [*chain.from_iterable(distinct_work)]
    chunk_query = select(*record_chunks.c["digest", "content"]).join(students)
    chunk_query = chunk_query.where(
        students.c.student_key == student_key, record_chunks.c.digest.in_(term_digests + result_digests + work_digests)
    )
    contents: dict[int, str] = dict(connection.execute(chunk_query).all())

    def read_items(digests: Iterable[int]) -> list[list[Any]]:
        return [item for digest in digests for item in json.loads(contents.get(digest, "[]"))]

    roster = connection.execute(build_roster_query([list_id]).where(students.c.student_key == student_key))
    current_courses = sorted({enrolment.course for enrolment in roster})
    stored_summary = connection.scalar(select(risk_lists.c.term_summary).where(risk_lists.c.id == list_id))
    summary = TermSummary(*stored_summary or ("", "", {}))
    return StudentRecord(
        [TermResult(*item) for item in read_items(term_digests)],
        [CourseResult(*item) for item in read_items(result_digests)],
        [WorkItem(*item) for item in read_items(work_digests)],
        current_courses,
        {int(number): TermMeans(*means) for number, means in summary.means.get(programme, {}).items()},
        summary.grade_label,
        summary.credit_label,
    )
