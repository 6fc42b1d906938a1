"""The digests that identify a model as it was before each erasure that rewrote it."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("models", sa.Column("former_digests", sa.JSON))
