"""A source database with a table of students, and a plan that refreshes the default list from it."""

from datetime import timedelta

import sqlalchemy as sa
from factories import get_simulated_training
from source_databases import begin_transaction

from core.workflows.refresh.configuration import save_plan, save_source
from core.workflows.refresh.pipeline import refresh_list
from core.workspace.database.schema import publications, refresh_plans, refresh_runs
from core.workspace.permissions import Permission
from core.workspace.repositories.models import add_model
from core.workspace.repositories.refresh.plans import PlanSettings, list_plans
from core.workspace.repositories.refresh.sources import Source

CONNECTION_VARIABLE = "STAYCOURSE_CONNECTION_SIS"
STUDENTS_QUERY = "SELECT * FROM students"


def configure_sqlite_source(tmp_path, monkeypatch):
    url = f"sqlite:///{tmp_path / 'sis.db'}"
    monkeypatch.setenv(CONNECTION_VARIABLE, url)
    return url


def write_table(url, frame, name="students"):
    with begin_transaction(url) as connection:
        frame.to_sql(name, connection, index=False, if_exists="replace")


def create_plan(session, schedule=None, model=None, model_id=None, **settings):
    model_id = model_id or add_model(session, "Retention", model or get_simulated_training().model)
    source_id = save_source(session, Source("students", "sis", STUDENTS_QUERY))
    save_plan(session, "Main", PlanSettings(model_id, source_id, schedule=schedule, **settings))
    return list_plans(session)[0]


def run_plan(session, **options):
    return refresh_list(session, list_plans(session)[0].id, **options).run


def advance_refresh_time(session, days):
    """Move every stored time of the plans, their runs and the publications `days` into the past."""
    columns = (refresh_plans.c.scheduled_at, refresh_runs.c.created_at, *publications.c["created_at", "as_of"])
    with session.transaction(Permission.EDIT_DATA) as connection:
        for column in columns:
            for row_id, value in connection.execute(sa.select(column.table.c.id, column)).all():
                statement = sa.update(column.table).where(column.table.c.id == row_id)
                connection.execute(statement.values({column: value - timedelta(days)}))
