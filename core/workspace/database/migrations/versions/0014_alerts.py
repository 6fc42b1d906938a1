"""Alerts, the publications that raised each, and the facts of a list from which they are raised."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.add_column("list_details", sa.Column("alert_facts", sa.JSON(none_as_null=True)))
    op.create_table(
        "alerts",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("created_by", sa.Text, nullable=False),
        sa.Column("alias", sa.Text, sa.ForeignKey("students.alias", ondelete="CASCADE"), nullable=False),
        *(
            sa.Column(name, sa.Text, nullable=False)
            for name in ("kind", "key", "course", "summary", "note", "raised_by")
        ),
        sa.Column("raised_on", sa.Date, nullable=False),
        sa.Column("last_entry_id", sa.Integer, nullable=False),
        sa.Column("author_id", sa.Integer),
        sqlite_autoincrement=True,
    )
    op.create_index("alerts_by_student", "alerts", ["alias", "key"], unique=True)
    op.create_index("alerts_by_author", "alerts", ["author_id"])
    op.create_table(
        "alert_publications",
        sa.Column("alert_id", sa.Integer, sa.ForeignKey("alerts.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("publication_id", sa.Integer, sa.ForeignKey("publications.id", ondelete="CASCADE"), primary_key=True),
    )
