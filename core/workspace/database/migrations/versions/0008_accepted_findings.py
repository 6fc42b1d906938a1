"""The blocking findings that were accepted for each publication."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("publications", sa.Column("accepted_findings", sa.JSON))
