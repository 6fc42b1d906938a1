"""A cohort's counts of people, beside its counts of rows, and the columns that feature screening excluded."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    for name in ("people", "known_people", "open_people"):
        op.add_column("cohorts", sa.Column(name, sa.Integer))
    op.add_column("cohorts", sa.Column("exclusion_reasons", sa.JSON))
    # `cohort_students` also has those who appear only in a further table, so it is exact only for a single file.
    op.execute(
        "UPDATE cohorts SET people = (SELECT NULLIF(COUNT(*), 0) FROM cohort_students WHERE cohort_id = cohorts.id) "
        "WHERE (SELECT COUNT(DISTINCT file) FROM file_parts WHERE cohort_id = cohorts.id) = 1"
    )
