"""Large workspaces: a campus of 50,000 after 30 weeks, or one long list."""

from datetime import date, timedelta

import numpy as np
from sqlalchemy import Connection, insert, literal, select

from core.dataset.layout_resolution.resolution import resolve_layout
from core.dataset.simulation import simulate_university
from core.ingestion.readers.dispatch import InputFile, read_sources
from core.jobs.handlers import handle_request
from core.jobs.requests import ScoreRequest, TrainRequest
from core.jobs.runner import cancel_job
from core.model_file.archive import serialize_model
from core.modeling.training.recipes import get_recipe
from core.workflows.datasets.draft import CohortDraft
from core.workflows.job_status import poll_jobs
from core.workflows.publishing.as_of import AsOf
from core.workflows.publishing.publish import publish_files, publish_list
from core.workflows.training.pipeline import train_model
from core.workspace.database.connection import WorkspaceSession
from core.workspace.database.schema import list_rows, risk_lists
from core.workspace.permissions import Permission
from core.workspace.repositories.accounts import Account, save_account
from core.workspace.repositories.jobs import dismiss_finished_jobs
from core.workspace.repositories.models import list_models
from core.workspace.repositories.publications import add_publication
from core.workspace.repositories.risk_lists.reader import get_list, list_risk_lists
from core.workspace.repositories.risk_lists.writer import copy_list
from core.workspace.repositories.simulated_data import backdate_publication

from .campus_outreach import add_outreach

STUDENT_COUNT, LIST_COUNT, CASELOAD_SIZE = 50_000, 30, 300
# A student's page reads `list_details` of the latest two lists only.
_DETAILED_LIST_COUNT = 2


def make_advisor_email(index: int) -> str:
    return f"advisor{index}@example.edu"


def build_campus(session: WorkspaceSession, student_count: int, list_count: int, last_day: date) -> dict[str, bytes]:
    """Publish `list_count` weekly lists up to `last_day`, with course records and outreach.

    The first list is scored and the others copy it. Returns the files of the next list and its model, by name.
    """
    past = read_sources(InputFile("past.csv", simulate_university().to_csv_files()["past.csv"]))
    model = serialize_model(train_model(past, resolve_layout(past).layout, get_recipe()).model)
    dataset = simulate_university(6 * student_count, seed=1)
    current = dataset.current.reset_index(drop=True)
    current["advisor"] = [make_advisor_email(row // CASELOAD_SIZE) for row in range(student_count)]
    records = dataset.records[dataset.records["student_id"].isin(current["student_id"])].to_csv(index=False).encode()
    days = [last_day - timedelta(weeks=weeks) for weeks in reversed(range(list_count))]
    cohort_file = InputFile("current.csv", current.to_csv(index=False).encode())
    sources = read_sources(cohort_file, records=[InputFile("records.csv", records)])
    first = publish_files(session, sources, [InputFile("model", model)], AsOf(days[0])).publication
    with session.transaction(Permission.EDIT_DATA) as connection:
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql("PRAGMA cache_size = -500000")
        for email in current["advisor"].unique():
            save_account(session, Account(email, roles=["advisor"]))
        list_ids = [_copy_list_rows(connection, first.list_id) for _ in days[1:-_DETAILED_LIST_COUNT]]
        list_ids += [copy_list(session, first.list_id) for _ in days[1:][-_DETAILED_LIST_COUNT:]]
        publications = [first] + [
            add_publication(session, get_list(session, list_id), day, first.checkpoint)
            for list_id, day in zip(list_ids, days[1:], strict=True)
        ]
        for publication in publications:
            backdate_publication(connection, publication.id, publication.as_of)
    add_outreach(session, publications)
    current["term1_logins_per_week"] *= np.random.default_rng(0).uniform(0.7, 1.3, student_count)
    return {"current.csv": current.to_csv(index=False).encode(), "records.csv": records, "model": model}


def _copy_list_rows(connection: Connection, list_id: int) -> int:
    """Copy a list without its `list_details`, and return the copy's id."""
    list_values = connection.execute(select(risk_lists).where(risk_lists.c.id == list_id)).one()._asdict()
    del list_values["id"]
    copy_id: int = connection.execute(insert(risk_lists).values(list_values).returning(risk_lists.c.id)).scalar_one()
    columns = [literal(copy_id) if column.name == "list_id" else column for column in list_rows.c]
    rows = select(*columns).where(list_rows.c.list_id == list_id)
    connection.execute(insert(list_rows).from_select(list_rows.c.keys(), rows))
    return copy_id


def cancel_analyses(session: WorkspaceSession) -> None:
    """Cancel the analyses that follow a training job, which would compete for CPU time."""
    for job in poll_jobs(session):
        cancel_job(session, job.id)
    dismiss_finished_jobs(session)


def build_one_list(session: WorkspaceSession, student_count: int) -> None:
    """Train a model on `student_count` simulated students, and publish a list of the same size."""
    past, current = (
        CohortDraft.from_upload(read_sources(InputFile(name, frame.to_csv(index=False).encode()))).save(session, name)
        for name, frame in (
            ("past.csv", simulate_university(student_count).past),
            ("current.csv", simulate_university(6 * student_count, 1).current),
        )
    )
    handle_request(session, TrainRequest(cohort_id=past), lambda *_: None)()
    cancel_analyses(session)
    handle_request(session, ScoreRequest(cohort_id=current, model_id=list_models(session)[0].id), lambda *_: None)()
    publish_list(session, list_risk_lists(session)[0].id, date.today())
