"""A list's as-of time, and each listed student's own checkpoint."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("risk_lists", sa.Column("as_of_time", sa.Text, nullable=False, server_default=""))
    op.add_column("list_rows", sa.Column("checkpoint", sa.Text, nullable=False, server_default=""))
