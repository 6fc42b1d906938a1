"""Referrals and their replies. An existing contact's "Referred to" stays a label, and reaches no inbox."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"


def _create_student_table(name: str, text_columns: str, *columns: sa.Column) -> None:
    op.create_table(
        name,
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("created_by", sa.Text, nullable=False),
        sa.Column("alias", sa.Text, sa.ForeignKey("students.alias", ondelete="CASCADE"), nullable=False),
        *(sa.Column(column, sa.Text, nullable=False) for column in text_columns.split()),
        *columns,
        sqlite_autoincrement=True,
    )
    op.create_index(f"{name}_by_student", name, ["alias"])


def upgrade() -> None:
    op.add_column("entries", sa.Column("referral_message", sa.Text, nullable=False, server_default=""))
    op.add_column("entries", sa.Column("referral_due_date", sa.Date))
    _create_student_table(
        "referrals",
        "student_id student_name student_contact office office_key message status",
        sa.Column("entry_id", sa.Integer, sa.ForeignKey("entries.id", ondelete="CASCADE"), nullable=False),
        sa.Column("author_id", sa.Integer),
        sa.Column("sent_at", sa.DateTime, nullable=False),
        sa.Column("amended_at", sa.DateTime),
        sa.Column("due_date", sa.Date, nullable=False),
    )
    op.create_index("referrals_by_entry", "referrals", ["entry_id", "office_key"], unique=True)
    op.create_index("referrals_by_office", "referrals", ["office_key", "status"])
    op.create_index("referrals_by_status", "referrals", ["status", "due_date"])
    _create_student_table(
        "referral_replies",
        "status text",
        sa.Column("referral_id", sa.Integer, sa.ForeignKey("referrals.id", ondelete="CASCADE"), nullable=False),
        sa.Column("is_read", sa.Boolean, nullable=False),
    )
    op.create_index("referral_replies_by_referral", "referral_replies", ["referral_id"])
    op.create_index("referral_replies_by_state", "referral_replies", ["is_read", "referral_id"])
