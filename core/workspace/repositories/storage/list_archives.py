"""The format of an archived list, and the restoration of its rows to the tables that pages query.

An archive has three sections, each a table of text whose rows are numbered by `list_rows.row`. Those of STUDENTS and
RECORDS rarely change from one list to the next, so archives share them.
"""

import json
from collections.abc import Collection, Sequence
from enum import StrEnum
from typing import Any

import numpy as np
import pyarrow as pa
from sqlalchemy import Boolean, Column, Connection, Float, Integer, delete, func, select, update

from ....scoring.records.chunks import ListRecords, RecordChunks
from ...database.bulk_insert import encode_columns, insert_columns
from ...database.connection import WorkspaceSession
from ...database.dialects import LockMode, refresh_statistics
from ...database.query_cache import invalidate_cache
from ...database.schema import list_archives, list_details, list_rows, publications, risk_history, risk_lists
from ...permissions import Permission
from ...shared_rows import RowReferences
from ..risk_lists.record_storage import insert_records
from ..row_access import IS_ACTIVE_PUBLICATION
from .history import build_history_subquery
from .segments import delete_unreferenced_rows, select_table

# A student's page shows their last row under a list name, and its change from the row before.
UNARCHIVED_ROWS_PER_STUDENT = 2
# The `kind` of a RECORDS row is the index of a section of the record, or this for the current courses.
COURSES_KIND = "courses"


class Section(StrEnum):
    STUDENTS = "students"
    SCORES = "scores"
    RECORDS = "records"


def restore_list(session: WorkspaceSession, list_id: int) -> None:
    """Move a list's archived rows, if any, back to where pages query them. No stored value changes."""
    query = select(risk_lists.c.archived_row_count).where(risk_lists.c.id == list_id)
    with session.transaction(Permission.VIEW_AGGREGATES) as connection:
        is_archived = connection.scalar(query)
    if is_archived:
        with session.transaction(Permission.VIEW_AGGREGATES, LockMode.WRITE) as connection:
            restore_lists(connection, [list_id])


def restore_lists(connection: Connection, list_ids: Collection[int]) -> None:
    """Restore every archived row of `list_ids`. The caller holds the write lock."""
    query = select(risk_lists.c.id).where(risk_lists.c.id.in_(list_ids), risk_lists.c.archived_row_count > 0)
    archived_ids = connection.scalars(query).all()
    for list_id in archived_ids:
        _insert_rows(connection, list_id, _select_references(connection, list_id))
        for table in (list_archives, risk_history):
            connection.execute(delete(table).where(table.c.list_id == list_id))
        connection.execute(update(risk_lists).where(risk_lists.c.id == list_id).values(archived_row_count=None))
    if archived_ids:
        delete_unreferenced_rows(connection, list_archives)
        refresh_statistics(connection, list_rows, list_details)


def restore_latest_lists(connection: Connection, list_name: str) -> None:
    """After a withdrawal, restore the lists of `list_name` that hold one of a student's last rows in their archive."""
    columns = publications.c
    list_ids = select(columns.list_id).where(IS_ACTIVE_PUBLICATION, columns.list_name == list_name).correlate(None)
    if not connection.scalar(select(list_archives.c.list_id).where(list_archives.c.list_id.in_(list_ids)).limit(1)):
        return
    rows = build_history_subquery(list_ids)
    recency = func.row_number().over(partition_by=rows.c.student_key, order_by=columns.id.desc())
    ranked_query = select(*rows.c["list_id", "student_key"], recency.label("recency")).where(IS_ACTIVE_PUBLICATION)
    ranked = ranked_query.join_from(rows, publications, columns.list_id == rows.c.list_id).subquery()
    is_archived = (risk_history.c.list_id == ranked.c.list_id) & (risk_history.c.student_key == ranked.c.student_key)
    query = select(ranked.c.list_id).join(risk_history, is_archived).distinct()
    restore_lists(connection, connection.scalars(query.where(ranked.c.recency <= UNARCHIVED_ROWS_PER_STUDENT)).all())


def select_archived_list_ids(connection: Connection, student_keys: Collection[str]) -> Sequence[int]:
    """Return the ids of the lists whose archives hold a row of `student_keys`."""
    columns = risk_history.c
    query = select(columns.list_id).where(columns.list_id.in_(select(risk_lists.c.id)))
    return connection.scalars(query.where(columns.student_key.in_(student_keys)).distinct()).all()


def restore_student_rows(connection: Connection, list_id: int, student_keys: Collection[str]) -> None:
    """Restore the list's rows of `student_keys`. Their shared copies stay until `delete_unreferenced_rows`."""
    if not (sections := _select_references(connection, list_id)):
        return
    listed = sections[Section.STUDENTS]
    is_student = select_table(connection, listed)["student_key"].to_pandas().isin(student_keys).to_numpy()
    rows = listed.numbers[is_student]
    masks = {section: np.isin(references.numbers, rows) for section, references in sections.items()}
    _insert_rows(connection, list_id, {section: sections[section].filter_rows(masks[section]) for section in sections})
    for section, references in sections.items():
        statement = update(list_archives).where(list_archives.c.list_id == list_id, list_archives.c.section == section)
        connection.execute(statement.values(cells=references.filter_rows(~masks[section]).serialize()))
    history = risk_history.c
    connection.execute(delete(risk_history).where(history.list_id == list_id, history.student_key.in_(student_keys)))
    row_count = len(listed.numbers) - len(rows)
    connection.execute(update(risk_lists).where(risk_lists.c.id == list_id).values(archived_row_count=row_count))
    if not row_count:
        connection.execute(delete(list_archives).where(list_archives.c.list_id == list_id))


def _select_references(connection: Connection, list_id: int) -> dict[Section, RowReferences]:
    archives = connection.execute(select(list_archives).where(list_archives.c.list_id == list_id))
    return {Section(row.section): RowReferences.deserialize(row.segment_keys, row.cells) for row in archives}


def _insert_rows(connection: Connection, list_id: int, sections: dict[Section, RowReferences]) -> None:
    tables = {section: select_table(connection, references) for section, references in sections.items()}
    texts = _convert_to_lists(tables[Section.STUDENTS]) | _convert_to_lists(tables[Section.SCORES])
    rows = sections[Section.STUDENTS].numbers.tolist()
    records = _parse_records(_convert_to_lists(tables[Section.RECORDS]), sections[Section.RECORDS].numbers.tolist())
    digests = insert_records(connection, records, dict(zip(rows, texts["student_key"], strict=True)))
    for table, digest_name, digests_by_row in (
        (list_rows, "course_digest", digests.courses),
        (list_details, "record_digests", digests.chunks),
    ):
        columns = {column.name: _parse_texts(column, texts[column.name]) for column in table.c if column.name in texts}
        columns |= encode_columns(connection.dialect, table, {"row": rows, digest_name: map(digests_by_row.get, rows)})
        insert_columns(connection, table, columns, list_id=list_id)
    invalidate_cache(connection, risk_lists.c.id == list_id)


def _convert_to_lists(table: pa.Table) -> dict[str, list[Any]]:
    return {name: table[name].cast(pa.large_string()).to_pylist() for name in table.column_names}


def _parse_texts(column: Column[Any], texts: list[Any]) -> list[Any]:
    """Return the driver's values for the archived `texts` of `column`. JSON stays text."""
    if isinstance(column.type, Boolean):
        return [text == "True" for text in texts]
    if isinstance(column.type, Integer | Float):
        return [None if text is None else column.type.python_type(text) for text in texts]
    return texts


def _parse_records(columns: dict[str, list[Any]], rows: list[int]) -> ListRecords:
    records = ListRecords((RecordChunks([], []), RecordChunks([], []), RecordChunks([], [])), {}, None)
    for row, kind, content in zip(rows, columns["kind"], columns["content"], strict=True):
        if kind == COURSES_KIND:
            records.current_courses[row] = json.loads(content)
        else:
            records.sections[int(kind)].rows.append(row)
            records.sections[int(kind)].contents.append(content)
    return records
