"""Cohorts, models, risk lists, jobs, publications, accounts and the logs."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _build_columns(column_type: Any, names: str, *, nullable: bool = False, **options: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, column_type, nullable=nullable, **options) for name in names.split()]


def _build_foreign_key(table: str, name: str, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, sa.Integer, sa.ForeignKey(f"{table}.id", ondelete="CASCADE"), nullable=False, **options)


def _create_entity(name: str, *columns: sa.Column[Any]) -> None:
    key = _build_columns(sa.Integer, "id", primary_key=True)
    audit_columns = _build_columns(sa.DateTime, "created_at") + _build_columns(sa.Text, "created_by")
    op.create_table(name, *key, *audit_columns, *columns, sqlite_autoincrement=True)


def _create_rejecting_trigger(event: str, table: str, message: str, condition: str = "TRUE") -> None:
    name = f"{table}_refuse_{event.lower()}"
    prefix = f"CREATE TRIGGER {name} BEFORE {event} ON {table} FOR EACH {'STATEMENT' if event == 'TRUNCATE' else 'ROW'}"
    if op.get_bind().dialect.name == "sqlite":
        op.execute(f"{prefix} WHEN {condition} BEGIN SELECT RAISE(ABORT, 'Refused: {message}'); END")
    else:
        body = f"BEGIN IF {condition} THEN RAISE EXCEPTION 'Refused: {message}'; END IF; RETURN OLD; END"
        op.execute(f"CREATE OR REPLACE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ {body} $$")
        op.execute(f"{prefix} EXECUTE FUNCTION {name}()")


def upgrade() -> None:
    _create_scoring_tables()
    _create_advising_tables()
    for event in ("UPDATE", "DELETE") if op.get_bind().dialect.name == "sqlite" else ("UPDATE", "DELETE", "TRUNCATE"):
        _create_rejecting_trigger(event, "audit_log", "The audit log can only be added to.")
    _create_rejecting_trigger("UPDATE", "entries", "An entry is amended, never overwritten.")
    _create_rejecting_trigger(
        "DELETE",
        "risk_lists",
        "It has a published list, on which the history of students rests. Withdraw that list first, under Publish.",
        "EXISTS (SELECT 1 FROM publications WHERE list_id = OLD.id AND withdrawn_at IS NULL AND NOT simulated)",
    )


def _create_scoring_tables() -> None:
    _create_entity(
        "cohorts",
        *_build_columns(sa.Text, "name"),
        *_build_columns(sa.Boolean, "simulated"),
        *_build_columns(sa.Integer, "students known open"),
        *_build_columns(sa.JSON, "layout"),
    )
    op.create_table(
        "file_parts",
        _build_foreign_key("cohorts", "cohort_id", primary_key=True),
        *_build_columns(sa.Integer, "file part", primary_key=True),
        *_build_columns(sa.JSON, "about"),
        *_build_columns(sa.LargeBinary, "cells"),
    )
    _create_entity(
        "models",
        *_build_columns(sa.Text, "name"),
        *_build_columns(sa.Boolean, "simulated"),
        *_build_columns(sa.Text, "series", nullable=True),
        *_build_columns(sa.Float, "fit_seconds", nullable=True),
        *_build_columns(sa.JSON, "card"),
        *_build_columns(sa.LargeBinary, "file"),
    )
    _create_entity(
        "risk_lists",
        _build_foreign_key("models", "model_id"),
        _build_foreign_key("cohorts", "cohort_id"),
        *_build_columns(sa.Boolean, "is_trial"),
        *_build_columns(sa.Float, "typical_risk"),
        *_build_columns(sa.JSON, "warnings bands"),
        *_build_columns(sa.Text, "fingerprint edition"),
    )
    op.create_table(
        "list_rows",
        _build_foreign_key("risk_lists", "list_id", primary_key=True),
        *_build_columns(sa.Integer, "row", primary_key=True),
        *_build_columns(sa.Integer, "rank"),
        *_build_columns(sa.Float, "risk"),
        *_build_columns(
            sa.Text, "band lead_theme themes programme search student_id other_ids name contact advisor notes"
        ),
        *_build_columns(sa.Text, "outcome", nullable=True),
        *_build_columns(sa.JSON, "reasons"),
        *_build_columns(sa.Text, "student_key advisor_key programme_key"),
        *_build_columns(sa.Boolean, "leads"),
    )
    op.create_index("list_rows_by_rank", "list_rows", ["list_id", "rank"])
    op.create_index("list_rows_by_student", "list_rows", ["student_key", "list_id", "band", "leads"])
    op.create_index("list_rows_by_advisor", "list_rows", ["list_id", "advisor_key"])
    op.create_index("list_rows_by_programme", "list_rows", ["list_id", "programme_key"])
    op.create_table(
        "list_details",
        _build_foreign_key("risk_lists", "list_id", primary_key=True),
        *_build_columns(sa.Integer, "row", primary_key=True),
        *_build_columns(sa.JSON, "probabilities points shown typed"),
        *_build_columns(sa.JSON, "class_points courses", nullable=True),
    )
    _create_entity(
        "jobs",
        *_build_columns(sa.Text, "title status message"),
        *_build_columns(sa.JSON, "request"),
        *_build_columns(sa.Float, "progress"),
        *_build_columns(sa.Integer, "pid", nullable=True),
        *_build_columns(sa.Float, "process_started", nullable=True),
        *_build_columns(sa.Boolean, "dismissed"),
    )


def _create_advising_tables() -> None:
    _create_entity(
        "publications",
        _build_foreign_key("risk_lists", "list_id"),
        *_build_columns(sa.Date, "as_of"),
        *_build_columns(sa.Boolean, "simulated"),
        *_build_columns(sa.JSON, "in_band"),
        *_build_columns(sa.DateTime, "withdrawn_at", nullable=True),
        *_build_columns(sa.Text, "checkpoint withdrawn_by", nullable=True),
    )
    op.create_table(
        "outcome_counts",
        _build_foreign_key("publications", "publication_id", primary_key=True),
        _build_foreign_key("cohorts", "cohort_id", primary_key=True),
        *_build_columns(sa.Text, "band", primary_key=True),
        *_build_columns(sa.Integer, "listed known at_risk"),
        *_build_columns(sa.Float, "expected"),
    )
    op.create_table(
        "aliases",
        *_build_columns(sa.Text, "alias", primary_key=True),
        *_build_columns(sa.Text, "student_key", unique=True),
    )
    _create_entity(
        "entries",
        sa.Column("alias", sa.Text, sa.ForeignKey("aliases.alias", ondelete="CASCADE"), nullable=False),
        *_build_columns(sa.Integer, "amends", nullable=True),
        *_build_columns(sa.Text, "token", unique=True),
        *_build_columns(sa.Float, "listed_risk"),
        *_build_columns(sa.Text, "listed_band kind how result referral note"),
        *_build_columns(sa.Date, "day"),
        *_build_columns(sa.Date, "until", nullable=True),
        *_build_columns(sa.Text, "band", nullable=True),
        *_build_columns(sa.Boolean, "struck_out"),
    )
    op.create_index("entries_by_student", "entries", ["alias"])
    op.create_index("entries_by_author", "entries", ["created_by"])
    op.create_index("entries_by_first", "entries", ["amends"])
    _create_entity(
        "accounts",
        *_build_columns(sa.Text, "email", unique=True),
        *_build_columns(sa.Text, "name"),
        *_build_columns(sa.JSON, "roles"),
        *_build_columns(sa.Integer, "capacity", nullable=True),
        *_build_columns(sa.JSON, "identity", nullable=True),
    )
    op.create_table(
        "assignments",
        _build_foreign_key("accounts", "account_id", primary_key=True),
        *_build_columns(sa.Text, "kind key", primary_key=True),
        *_build_columns(sa.Text, "value"),
    )
    _create_entity("playbooks", *_build_columns(sa.JSON, "playbook"))
    _create_entity(
        "audit_log", *_build_columns(sa.Text, "action detail"), *_build_columns(sa.Text, "alias", nullable=True)
    )
    op.create_index("audit_log_by_actor", "audit_log", ["created_by", "created_at"])
    op.create_index("audit_log_by_student", "audit_log", ["alias"])
