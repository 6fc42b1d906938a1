import uuid
from contextlib import closing

import psycopg
import pytest
from sqlalchemy import make_url
from workspace.student_factories import make_linked_sources, make_people, store_cohort

from core.workspace.database.connection import DATABASE_URL_VARIABLE, Workspace
from core.workspace.permissions import LOCAL_USER
from core.workspace.repositories.students.erasure import erase_student, find_student


def test_purge_requires_database_owner(postgresql, home, cli, monkeypatch):
    server_url, name = postgresql().partition("?")[0], f"test_{uuid.uuid4().hex}"
    url = make_url(server_url).set(username=name, database=name).render_as_string()
    monkeypatch.setenv(DATABASE_URL_VARIABLE, url)
    with psycopg.connect(server_url, autocommit=True) as superuser:
        superuser.execute(f"CREATE ROLE {name} LOGIN")
        superuser.execute(f"CREATE DATABASE {name}")
        superuser.execute(f"GRANT CREATE ON DATABASE {name} TO {name}")
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {name}")
        with closing(Workspace(home)) as workspace:
            session = workspace.create_session(LOCAL_USER)
            store_cohort(session, make_linked_sources(make_people()))
            assert not session.purge_deleted_data(full=True)
            result = cli("erase", "Q001x")
            assert result.exit_code == 1 and "does not own the database" in result.stderr
            assert find_student(session, "Q001x") is None
            superuser.execute(f"ALTER DATABASE {name} OWNER TO {name}")
            assert session.purge_deleted_data(full=True)


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_purge_drops_statistics_of_emptied_tables(session):
    def read_statistics():
        query = "SELECT CAST(pg_stats AS text) FROM pg_stats WHERE schemaname = current_schema()"
        with session.workspace.engine.connect() as connection:
            return "".join(connection.exec_driver_sql(query).scalars()).lower()

    people = make_people(2)
    store_cohort(session, make_linked_sources(people))
    assert "q001x" in read_statistics()
    assert erase_student(session, *people["student_id"]).residues == []
    assert "q001x" not in read_statistics()
