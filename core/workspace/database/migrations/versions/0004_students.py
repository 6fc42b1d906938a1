"""Students with their names, identifiers and cohorts, in place of aliases; and withdrawn models."""

import uuid
from collections.abc import Iterator
from importlib import import_module
from typing import Any

import sqlalchemy as sa
from alembic import context, op

revision = "0004"
down_revision = "0003"

_COHORTS = sa.table("cohorts", sa.column("id"), sa.column("layout", sa.JSON))
_FILE_PARTS = sa.table(
    "file_parts", *map(sa.column, ("cohort_id", "file", "part", "cells")), sa.column("about", sa.JSON)
)
_LIST_ROWS = sa.table("list_rows", *map(sa.column, ("list_id", "student_key", "name")))


def upgrade() -> None:
    op.add_column("models", sa.Column("withdrawn_at", sa.DateTime))
    op.rename_table("aliases", "students")
    op.add_column("students", sa.Column("name", sa.Text, nullable=False, server_default=""))
    op.create_table(
        "student_identifiers",
        sa.Column("alias", sa.Text, sa.ForeignKey("students.alias", ondelete="CASCADE"), primary_key=True),
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("value", sa.Text, primary_key=True),
        sa.Column("is_primary", sa.Boolean, nullable=False),
        sa.Column("cohort_id", sa.Integer, sa.ForeignKey("cohorts.id", ondelete="SET NULL")),
    )
    op.create_index("student_identifiers_by_value", "student_identifiers", ["value"])
    op.create_table(
        "cohort_students",
        sa.Column("alias", sa.Text, sa.ForeignKey("students.alias", ondelete="CASCADE"), primary_key=True),
        sa.Column("cohort_id", sa.Integer, sa.ForeignKey("cohorts.id", ondelete="CASCADE"), primary_key=True),
    )
    _backfill_students(op.get_bind())


def _import_core_module(name: str) -> Any:
    """Alembic loads this file outside its package, so it cannot use a relative import."""
    return import_module(name, context.config.attributes["package"])


def _create_table_clause(name: str, text_columns: str, *other_columns: str) -> sa.TableClause:
    text_type = _import_core_module(".column_types").StorableText
    return sa.table(
        name, *(sa.column(column, text_type) for column in text_columns.split()), *map(sa.column, other_columns)
    )


def _iterate_ownerships(connection: sa.Connection) -> Iterator[tuple[int, Any]]:
    """The imported modules read stored layouts and parts of every version, and use no table definition."""
    deserialize_sources = _import_core_module("..cohort_parts").deserialize_sources
    layout_class = _import_core_module("...dataset.layout.schema").Layout
    ownership_class = _import_core_module("..repositories.students.ownership").RowOwnership
    for cohort_id, stored_layout in connection.execute(sa.select(_COHORTS).order_by(_COHORTS.c.id)).all():
        parts = sa.select(_FILE_PARTS).where(_FILE_PARTS.c.cohort_id == cohort_id).order_by("file", "part")
        sources = deserialize_sources(connection.execute(parts).all())
        yield cohort_id, ownership_class(sources, layout_class.model_validate(stored_layout), cohort_id)


def _backfill_students(connection: sa.Connection) -> None:
    students = _create_table_clause("students", "alias student_key name")
    members = _create_table_clause("cohort_students", "alias", "cohort_id")
    identifiers = _create_table_clause("student_identifiers", "alias kind value", "is_primary", "cohort_id")
    aliases: dict[str, str] = dict(connection.execute(sa.select(*students.c["student_key", "alias"])).all())
    names: dict[str, str] = {}
    seen_identifiers: set[tuple[str, str, str]] = set()

    def insert_rows(table: sa.TableClause, rows: list[dict[str, Any]]) -> None:
        if rows:
            connection.execute(sa.insert(table), rows)

    def add_students(named_keys: dict[str, str]) -> None:
        new_aliases = {key: uuid.uuid4().hex for key in named_keys if key not in aliases}
        insert_rows(students, [{"alias": alias, "student_key": key, "name": ""} for key, alias in new_aliases.items()])
        aliases.update(new_aliases)
        names.update({key: name for key, name in named_keys.items() if name})

    # A list can name students by a column that its cohort's layout has since replaced.
    names_query = sa.select(*_LIST_ROWS.c["student_key", "name"]).where(~_LIST_ROWS.c.student_key.startswith("row:"))
    names_query = names_query.group_by("student_key", "name").order_by(sa.func.max(_LIST_ROWS.c.list_id))
    add_students(dict(connection.execute(names_query).all()))
    for cohort_id, ownership in _iterate_ownerships(connection):
        add_students(cohort_names := ownership.get_students())
        insert_rows(members, [{"alias": aliases[key], "cohort_id": cohort_id} for key in cohort_names])
        rows = []
        for key, kind, value, is_primary in ownership.get_identifiers().to_numpy(object).tolist():
            if (key, kind, value) not in seen_identifiers:
                seen_identifiers.add((key, kind, value))
                identifier = {"kind": kind, "value": value, "is_primary": is_primary}
                rows.append({"alias": aliases[key], "cohort_id": cohort_id} | identifier)
        insert_rows(identifiers, rows)
    if names:
        statement = sa.update(students).where(students.c.alias == sa.bindparam("named_alias"))
        connection.execute(statement, [{"named_alias": aliases[key], "name": name} for key, name in names.items()])
