"""Campaigns and their members, and experiments with an immutable assignment and their results."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def _build_columns(column_type: Any, names: str, *, nullable: bool = False, **options: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, column_type, nullable=nullable, **options) for name in names.split()]


def _build_key_column(name: str, target: str, column_type: Any = sa.Integer) -> sa.Column[Any]:
    return sa.Column(name, column_type, sa.ForeignKey(target, ondelete="CASCADE"), primary_key=True)


def _create_rejecting_trigger(event: str, table: str, condition: str = "TRUE") -> None:
    name, message = f"{table}_refuse_{event.lower()}", "Refused: The assignment of an experiment cannot be changed."
    prefix = f"CREATE TRIGGER {name} BEFORE {event} ON {table} FOR EACH {'STATEMENT' if event == 'TRUNCATE' else 'ROW'}"
    if op.get_bind().dialect.name == "sqlite":
        op.execute(f"{prefix} WHEN {condition} BEGIN SELECT RAISE(ABORT, '{message}'); END")
    else:
        row = "OLD" if event == "DELETE" else "NEW"
        body = f"BEGIN IF {condition} THEN RAISE EXCEPTION '{message}'; END IF; RETURN {row}; END"
        op.execute(f"CREATE OR REPLACE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ {body} $$")
        op.execute(f"{prefix} EXECUTE FUNCTION {name}()")


def upgrade() -> None:
    _create_tables()
    _create_triggers()


def _create_tables() -> None:
    op.create_table(
        "campaigns",
        *_build_columns(sa.Integer, "id", primary_key=True),
        *_build_columns(sa.DateTime, "created_at"),
        *_build_columns(sa.Text, "created_by"),
        *_build_columns(sa.Integer, "author_id", nullable=True),
        *_build_columns(sa.Text, "token", unique=True),
        *_build_columns(sa.Text, "name subject body booking_url list_name"),
        *_build_columns(sa.Date, "started_on"),
        *_build_columns(sa.Boolean, "simulated"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "campaign_members",
        _build_key_column("campaign_id", "campaigns.id"),
        _build_key_column("alias", "students.alias", sa.Text),
        *_build_columns(sa.Text, "arm other_ids"),
        *_build_columns(sa.Float, "risk"),
        *_build_columns(sa.Integer, "stratum stage"),
    )
    op.create_index("campaign_members_by_student", "campaign_members", ["alias"])
    op.create_table(
        "experiments",
        _build_key_column("campaign_id", "campaigns.id"),
        *_build_columns(sa.Integer, "seed treatment_count control_count"),
        *_build_columns(sa.Float, "detectable_effect", nullable=True),
        *_build_columns(sa.Date, "reserved_until"),
        *_build_columns(sa.JSON, "outcome"),
        *_build_columns(sa.Text, "outcome_verb"),
    )
    op.create_table(
        "experiment_results",
        _build_key_column("campaign_id", "experiments.campaign_id"),
        _build_key_column("cohort_id", "cohorts.id"),
        *_build_columns(sa.Text, "status"),
        *_build_columns(sa.Integer, "treatment_known control_known"),
        *_build_columns(sa.Integer, "treatment_at_risk control_at_risk", nullable=True),
        *_build_columns(sa.Float, "difference low high", nullable=True),
    )


def _create_triggers() -> None:
    """A cascade runs after its parent row is gone, which is how erasure passes the trigger on deletion."""
    has_experiment = "EXISTS (SELECT 1 FROM experiments WHERE campaign_id = {})".format
    has_campaign = "EXISTS (SELECT 1 FROM campaigns WHERE id = OLD.campaign_id)"
    has_student = "EXISTS (SELECT 1 FROM students WHERE alias = OLD.alias)"
    _create_rejecting_trigger("INSERT", "campaign_members", has_experiment("NEW.campaign_id"))
    _create_rejecting_trigger("UPDATE", "campaign_members")
    _create_rejecting_trigger(
        "DELETE", "campaign_members", f"{has_experiment('OLD.campaign_id')} AND {has_campaign} AND {has_student}"
    )
    _create_rejecting_trigger("UPDATE", "experiments")
    _create_rejecting_trigger("DELETE", "experiments", has_campaign)
    _create_rejecting_trigger("DELETE", "campaigns", f"NOT OLD.simulated AND {has_experiment('OLD.id')}")
    _create_rejecting_trigger("UPDATE", "campaigns", "NEW.simulated <> OLD.simulated")
    if op.get_bind().dialect.name != "sqlite":
        for table in ("campaign_members", "experiments"):
            _create_rejecting_trigger("TRUNCATE", table)
