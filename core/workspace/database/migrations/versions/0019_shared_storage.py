"""Rows that uploads share, archived lists, and the retention period of uploads."""

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    op.add_column("cohorts", sa.Column("expired_at", sa.DateTime))
    op.add_column("file_parts", sa.Column("segment_keys", sa.JSON))
    op.add_column("risk_lists", sa.Column("archived_row_count", sa.Integer))
    op.create_table(
        "retention_policies",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("created_by", sa.Text, nullable=False),
        sa.Column("upload_days", sa.Integer),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "row_segments",
        sa.Column("key", sa.Text, primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("owner", "header_digest")),
        *(sa.Column(name, sa.Integer, nullable=False) for name in ("id_count", "row_count")),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "list_archives",
        sa.Column("list_id", sa.Integer, sa.ForeignKey("risk_lists.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("section", sa.Text, primary_key=True),
        sa.Column("segment_keys", sa.JSON, nullable=False),
        sa.Column("cells", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "risk_history",
        sa.Column("list_id", sa.Integer, sa.ForeignKey("risk_lists.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("student_key", sa.Text, primary_key=True),
        sa.Column("row", sa.Integer, nullable=False),
        sa.Column("risk", sa.Float, nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("band", "other_ids", "checkpoint")),
        sqlite_with_rowid=False,
    )
    if op.get_bind().dialect.name == "sqlite":
        _rebuild_memberships()


def _rebuild_memberships() -> None:
    """With a rowid, SQLite stores each row twice: in the table, and in the index of its primary key."""
    op.rename_table("cohort_students", "previous_cohort_students")
    op.create_table(
        "cohort_students",
        sa.Column("alias", sa.Text, sa.ForeignKey("students.alias", ondelete="CASCADE"), primary_key=True),
        sa.Column("cohort_id", sa.Integer, sa.ForeignKey("cohorts.id", ondelete="CASCADE"), primary_key=True),
        sqlite_with_rowid=False,
    )
    op.execute("INSERT INTO cohort_students SELECT alias, cohort_id FROM previous_cohort_students ORDER BY 1, 2")
    op.drop_table("previous_cohort_students")
