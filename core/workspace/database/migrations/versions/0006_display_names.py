"""The labels and code names that a risk list shows in place of its model's."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("risk_lists", sa.Column("display_names", sa.JSON))
