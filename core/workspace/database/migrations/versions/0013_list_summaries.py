"""The aggregates of each risk list that the overview reads."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.add_column("risk_lists", sa.Column("summary", sa.JSON))
