"""Each listed student's current courses, terms and coursework."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("risk_lists", sa.Column("term_summary", sa.JSON))
    op.add_column("list_rows", sa.Column("course_digest", sa.BigInteger))
    op.add_column("list_details", sa.Column("record_digests", sa.JSON))
    op.create_table(
        "student_courses",
        sa.Column("alias", sa.Text, sa.ForeignKey("students.alias", ondelete="CASCADE"), primary_key=True),
        sa.Column("digest", sa.BigInteger, primary_key=True),
        sa.Column("course_key", sa.Text, primary_key=True),
        sa.Column("course", sa.Text, nullable=False),
    )
    op.create_index("student_courses_by_course", "student_courses", ["course_key"])
    op.create_table(
        "record_chunks",
        sa.Column("alias", sa.Text, sa.ForeignKey("students.alias", ondelete="CASCADE"), primary_key=True),
        sa.Column("digest", sa.BigInteger, primary_key=True),
        sa.Column("content", sa.Text, nullable=False),
    )
