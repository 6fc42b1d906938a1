"""Publications by list name, lists that have ended, and the publication that each contact log entry was based on."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("publications", sa.Column("list_name", sa.Text, nullable=False, server_default="Main"))
    op.add_column("publications", sa.Column("ended_at", sa.DateTime))
    op.add_column("publications", sa.Column("ended_by", sa.Text))
    op.add_column("entries", sa.Column("publication_id", sa.Integer))
