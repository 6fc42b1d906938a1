"""Structured job messages. Earlier ones stay in `message`, as plain text."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("detail", sa.JSON))
