"""Layout versions on cohorts and risk lists, and publications that outlive their lists."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_TRIGGER = "risk_lists_refuse_delete"
_HAS_PUBLICATION = "EXISTS (SELECT 1 FROM publications WHERE list_id = OLD.id AND withdrawn_at IS NULL)"
_TRIGGER_MESSAGE = (
    "Refused: It has a published list, on which the history of students rests. Withdraw that list first, under Publish."
)


def upgrade() -> None:
    for table in ("cohorts", "risk_lists"):
        op.add_column(table, sa.Column("layout_version", sa.Integer, nullable=False, server_default="1"))
    # The audit log is the only record of the layout changes that precede this revision.
    op.execute(
        "UPDATE risk_lists SET layout_version = 0 WHERE created_at < ("
        "SELECT max(created_at) FROM audit_log WHERE action = 'changed' "
        "AND detail = 'The layout of cohort ' || CAST(risk_lists.cohort_id AS TEXT))"
    )
    op.add_column("publications", sa.Column("fingerprint", sa.Text, nullable=False, server_default=""))
    op.execute("UPDATE publications SET fingerprint = (SELECT fingerprint FROM risk_lists WHERE id = list_id)")
    if op.get_bind().dialect.name == "sqlite":
        _detach_publications_in_sqlite()
    else:
        _detach_publications_in_postgresql()


def _detach_publications_in_postgresql() -> None:
    op.drop_constraint("publications_list_id_fkey", "publications")
    body = f"BEGIN IF {_HAS_PUBLICATION} THEN RAISE EXCEPTION '{_TRIGGER_MESSAGE}'; END IF; RETURN OLD; END"
    op.execute(f"CREATE OR REPLACE FUNCTION {_TRIGGER}() RETURNS trigger LANGUAGE plpgsql AS $$ {body} $$")


def _detach_publications_in_sqlite() -> None:
    # Dropping a foreign key recreates the table, which cascades to outcome_counts and resets the id sequence.
    op.execute(f"DROP TRIGGER {_TRIGGER}")
    op.execute("CREATE TABLE saved_counts AS SELECT * FROM outcome_counts")
    op.execute("CREATE TABLE saved_sequence AS SELECT * FROM sqlite_sequence WHERE name = 'publications'")
    with op.batch_alter_table(
        "publications",
        naming_convention={"fk": "%(table_name)s_%(column_0_name)s_fkey"},
        table_kwargs={"sqlite_autoincrement": True},
    ) as batch:
        batch.drop_constraint("publications_list_id_fkey")
    op.execute("INSERT INTO outcome_counts SELECT * FROM saved_counts")
    op.execute("DELETE FROM sqlite_sequence WHERE name = 'publications'")
    op.execute("INSERT INTO sqlite_sequence SELECT * FROM saved_sequence")
    op.drop_table("saved_counts")
    op.drop_table("saved_sequence")
    op.execute(
        f"CREATE TRIGGER {_TRIGGER} BEFORE DELETE ON risk_lists FOR EACH ROW WHEN {_HAS_PUBLICATION} "
        f"BEGIN SELECT RAISE(ABORT, '{_TRIGGER_MESSAGE}'); END"
    )
