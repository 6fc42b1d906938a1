"""Saved sources, refresh plans, their runs and their candidate models."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"


def _create_entity_table(name: str, *columns: sa.Column[Any]) -> None:
    op.create_table(
        name,
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("created_by", sa.Text, nullable=False),
        *columns,
        sqlite_autoincrement=True,
    )


def upgrade() -> None:
    _create_entity_table(
        "saved_sources",
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("connection_name", sa.Text, nullable=False),
        sa.Column("query_text", sa.Text, nullable=False),
    )
    _create_entity_table(
        "refresh_plans",
        sa.Column("list_name", sa.Text, nullable=False),
        sa.Column("model_id", sa.Integer, sa.ForeignKey("models.id", ondelete="SET NULL")),
        sa.Column("cohort_source_id", sa.Integer, sa.ForeignKey("saved_sources.id"), nullable=False),
        sa.Column("join_source_ids", sa.JSON, nullable=False),
        sa.Column("record_source_ids", sa.JSON, nullable=False),
        sa.Column("time_of_day", sa.Text),
        sa.Column("weekday", sa.Integer),
        sa.Column("scheduled_at", sa.DateTime, nullable=False),
    )
    _create_entity_table(
        "refresh_runs",
        sa.Column("plan_id", sa.Integer, sa.ForeignKey("refresh_plans.id", ondelete="CASCADE"), nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("host", sa.Text, nullable=False),
        sa.Column("pid", sa.Integer, nullable=False),
        sa.Column("process_started", sa.Float, nullable=False),
        sa.Column("findings", sa.JSON, nullable=False),
        sa.Column("list_id", sa.Integer),
        sa.Column("resolution", sa.Text),
        sa.Column("resolved_by", sa.Text),
    )
    op.create_index("refresh_runs_by_plan", "refresh_runs", ["plan_id"])
    op.create_index("refresh_runs_by_list", "refresh_runs", ["list_id"])
    _create_entity_table(
        "model_candidates",
        sa.Column("run_id", sa.Integer, sa.ForeignKey("refresh_runs.id", ondelete="CASCADE"), nullable=False),
        sa.Column("baseline_model_id", sa.Integer, nullable=False),
        sa.Column("outcome_count", sa.Integer, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("model_id", sa.Integer, sa.ForeignKey("models.id", ondelete="SET NULL")),
        sa.Column("comparison", sa.JSON),
        sa.Column("error", sa.JSON),
    )
