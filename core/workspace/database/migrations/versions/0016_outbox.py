"""The e-mail outbox, and the state of scheduled tasks."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    op.create_table(
        "outbox",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("created_by", sa.Text, nullable=False),
        sa.Column("idempotency_key", sa.Text, nullable=False, unique=True),
        sa.Column("batch", sa.Text, nullable=False),
        sa.Column("alias", sa.Text, sa.ForeignKey("students.alias", ondelete="CASCADE")),
        sa.Column("recipient", sa.Text, nullable=False),
        sa.Column("reply_to", sa.Text, nullable=False),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
        sa.Column("message_id", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("attempt_count", sa.Integer, nullable=False),
        sa.Column("error", sa.Text, nullable=False),
        sa.Column("next_attempt_at", sa.DateTime, nullable=False),
        sa.Column("expires_at", sa.DateTime, nullable=False),
        sa.Column("sent_at", sa.DateTime),
        sqlite_autoincrement=True,
    )
    op.create_index("outbox_by_status", "outbox", ["status", "next_attempt_at"])
    op.create_index("outbox_by_batch", "outbox", ["batch"])
    op.create_index("outbox_by_student", "outbox", ["alias"])
    op.create_table(
        "scheduled_tasks",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("checked_at", sa.DateTime, nullable=False),
        sa.Column("lease_token", sa.Text),
        sa.Column("lease_expires_at", sa.DateTime),
    )
