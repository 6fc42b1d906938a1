"""Which listed student is currently in which course. A course's key is `normalize_name` of its name."""

from collections.abc import Collection

from sqlalchemy import Connection, Select, func, select

from ...database.schema import list_rows, student_courses, students


def build_roster_query(list_ids: Collection[int], course_keys: Collection[str] | None = None) -> Select:
    """Return the query of each (list row, current course) pair on `list_ids`, optionally only in `course_keys`.

    It selects `alias`, `course_key`, `course`, `student_key`, `list_id` and `row`. A caller can add columns of and
    conditions on `list_rows` and `students`, and must check the actor's permissions.
    """
    courses, rows = student_courses.c, list_rows.c
    query = select(*courses["alias", "course_key", "course"], *rows["student_key", "list_id", "row"])
    query = query.join_from(student_courses, students).join(
        list_rows, (rows.student_key == students.c.student_key) & (rows.course_digest == courses.digest)
    )
    query = query.where(rows.list_id.in_(list_ids))
    return query if course_keys is None else query.where(courses.course_key.in_(course_keys))


def select_course_names(connection: Connection, list_ids: Collection[int]) -> list[str]:
    """Return the sorted names of the courses that have a student on `list_ids`. The caller checks permissions."""
    roster = build_roster_query(list_ids).subquery()
    return sorted(connection.scalars(select(func.min(roster.c.course)).group_by(roster.c.course_key)))
