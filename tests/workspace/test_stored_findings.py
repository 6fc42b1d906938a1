import io
import json
import zipfile
from dataclasses import replace

import pandas as pd
import pytest
import workspace_factories
from factories import get_simulated_training, make_source_tables
from sqlalchemy import select, update

from core.findings import Cell, Hint, Message, render_messages
from core.workflows.datasets.draft import CohortDraft
from core.workspace.database.schema import models, risk_lists
from core.workspace.permissions import Permission
from core.workspace.repositories.cohorts import list_cohorts, load_sources
from core.workspace.repositories.jobs import add_job, get_job, update_running_job
from core.workspace.repositories.models import add_model, load_card, read_model_file
from core.workspace.repositories.risk_lists.reader import get_list
from core.workspace.repositories.students.erasure import erase_student

pytestmark = pytest.mark.usefixtures("database")

STUDENT_ID, NAME = "X7734q", "Zebedee Unique"
PLAIN_WARNING = f"Fewer than 10 students have the outcome 'Left, says {NAME}'; they are not trained on."


@pytest.fixture
def list_id(session):
    frame = workspace_factories.make_current_frame()
    frame.loc[0, ["student_id", "name"]] = [STUDENT_ID, NAME]
    return workspace_factories.publish_frame(session, pd.concat([frame.iloc[:1], frame])).list_id


def test_list_keeps_findings_and_erasure_keeps_their_codes(session, list_id):
    (warning,) = get_list(session, list_id).warnings
    assert (warning.code, str(warning.redact())) == ("duplicate-ids", "under 10 rows share their id with another row.")
    erase_student(session, STUDENT_ID)
    (erased,) = get_list(session, list_id).warnings
    assert (erased.code, str(erased)) == (warning.code, str(warning).replace(f"'{STUDENT_ID}'", "an erased student"))


def test_job_keeps_marked_parameters_and_erasure_removes_the_cell(session, list_id):
    job_id = add_job(session, "Scoring", {"kind": "score"})
    message = Message(t"Two rows have {Cell(STUDENT_ID)}. Name another id{Hint('--id')}.")
    update_running_job(session, job_id, status="failed", message=message)
    assert get_job(session, job_id).message.render(hints=False) == f"Two rows have '{STUDENT_ID}'. Name another id."
    erase_student(session, STUDENT_ID)
    assert str(get_job(session, job_id).message) == "Two rows have an erased student. Name another id (--id)."


def test_stored_file_keeps_its_readers_findings(session):
    frame = workspace_factories.make_current_frame()
    sources = make_source_tables(pd.concat([frame, pd.DataFrame({"student_id": ["Total"]})]))
    CohortDraft.from_upload(sources).save(session, "With a footer")
    notes = load_sources(session, list_cohorts(session)[0].id).cohort.notes
    assert notes == sources.cohort.notes and [note.code for note in notes] == ["footer-skipped"]


def test_plain_string_warnings_reach_analysts_only_and_are_erased(session, list_id):
    workspace_factories.create_accounts(session)
    model_id = get_list(session, list_id).model_id
    with session.transaction(Permission.EDIT_DATA) as connection:
        card = connection.scalar(select(models.c.card))
        connection.execute(update(models).values(card=card | {"warnings": [PLAIN_WARNING]}))
        connection.execute(update(risk_lists).values(warnings=[PLAIN_WARNING]))

    def read_warnings(email):
        reader = workspace_factories.sign_in_as(session, email)
        return render_messages([*load_card(reader, model_id).warnings, *get_list(reader, list_id).warnings])

    assert read_warnings(workspace_factories.ANALYST) == [PLAIN_WARNING] * 2
    assert read_warnings(workspace_factories.DEAN) == []
    erase_student(session, STUDENT_ID)
    assert read_warnings(workspace_factories.ANALYST) == [PLAIN_WARNING.replace(NAME, "an erased student")] * 2
    assert read_warnings(workspace_factories.DEAN) == []


def test_erasure_removes_a_name_from_an_unconcealed_encoder(session, list_id):
    model, code = get_simulated_training().model, f"disability grant for {NAME.lower()}"
    name = next(column.name for column in model.card.feature_columns if column.kind == "category")
    card = model.card.copy_with(layout=model.card.layout.replace_column(name, protected_codes=[code]))
    predictor = replace(
        model.predictor, encoder=model.predictor.encoder.copy_with(code_replacements={name: {code: ""}})
    )
    model_id = add_model(session, "Format 2", replace(model, card=card, predictor=predictor))
    erase_student(session, STUDENT_ID)
    with zipfile.ZipFile(io.BytesIO(read_model_file(session, model_id))) as archive:
        contents = archive.read("model.json").decode()
    assert "zebedee" not in contents.lower() and len(json.loads(contents)["encoder"]["stand_ins"][name]) == 1
