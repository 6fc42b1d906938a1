"""Sign-outs, the issue time of each account's address, and the account that wrote each entry."""

from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


@contextmanager
def _disable_trigger(table: str, trigger: str) -> Iterator[None]:
    connection = op.get_bind()
    if connection.dialect.name == "sqlite":
        query = sa.text("SELECT sql FROM sqlite_master WHERE type = 'trigger' AND name = :name")
        definition = connection.execute(query, {"name": trigger}).scalar_one()
        op.execute(f"DROP TRIGGER {trigger}")
        yield
        connection.exec_driver_sql(definition)
    else:
        op.execute(f"ALTER TABLE {table} DISABLE TRIGGER {trigger}")
        yield
        op.execute(f"ALTER TABLE {table} ENABLE TRIGGER {trigger}")


def upgrade() -> None:
    op.create_table(
        "sign_outs",
        sa.Column("session_digest", sa.Text, primary_key=True),
        sa.Column("expires_at", sa.DateTime, nullable=False),
    )
    op.add_column("accounts", sa.Column("email_issued_at", sa.Float))
    op.add_column("entries", sa.Column("author_id", sa.Integer))
    op.drop_index("entries_by_author", "entries")
    # An entry older than the account was written by a previous holder of the address.
    with _disable_trigger("entries", "entries_refuse_update"):
        op.execute(
            "UPDATE entries SET author_id = (SELECT accounts.id FROM accounts "
            "WHERE accounts.email = entries.created_by AND accounts.created_at <= entries.created_at)"
        )
    op.create_index("entries_by_author", "entries", ["author_id"])
