"""Writes this version's stored formats to tests/format_fixtures: PYTHONPATH=tests python -m generate_format_fixtures"""

import gzip
import json
import shutil
import sys
import tempfile
import tomllib
import uuid
from datetime import date
from pathlib import Path

import numpy as np
from fixture_models import write_model_fixtures
from fixture_workspace import write_workspace_fixture
from sqlalchemy import func, select

from core import ROOT
from core.dataset.cohort import build_cohort
from core.dataset.labels.labelling import build_labels
from core.dataset.layout.storage import serialize_layout
from core.dataset.layout_resolution.resolution import resolve_layout
from core.dataset.simulation import simulate_university
from core.ingestion.readers.dispatch import InputFile, read_sources
from core.model_file.archive import serialize_model
from core.modeling.training.recipes import get_recipe
from core.outreach.contact_log import ContactEntry
from core.outreach.playbook import get_default_playbook
from core.reports.exports.writers import export_table
from core.workflows.publishing.publish import publish_list
from core.workflows.scoring.pipeline import score_cohort, score_to_table
from core.workflows.training.pipeline import train_model
from core.workspace.backups import write_backup
from core.workspace.database.connection import Workspace
from core.workspace.database.schema import metadata
from core.workspace.permissions import LOCAL_USER, Permission
from core.workspace.repositories.accounts import Account, save_account
from core.workspace.repositories.cohorts import add_cohort
from core.workspace.repositories.contact_log import log_entry
from core.workspace.repositories.models import add_model
from core.workspace.repositories.playbooks import save_playbook
from core.workspace.repositories.risk_lists.reader import StudentFilter, find_students
from core.workspace.repositories.risk_lists.writer import add_list

FIXTURES_DIRECTORY = ROOT / "tests" / "format_fixtures"
STUDENT_COUNT = 360
CONTACT_NOTE = "Zoë will see Financial Aid on Monday."
ADVISOR_EMAIL = "ana@example.edu"


def count_rows(session):
    with session.transaction(Permission.ADMINISTER) as connection:
        return {
            name: connection.scalar(select(func.count()).select_from(table)) for name, table in metadata.tables.items()
        }


def write_basic_fixtures(session, output_directory):
    """Stores two cohorts, a model with its holdout list, a published list, a contact, an account and a playbook."""
    files = simulate_university(STUDENT_COUNT).to_csv_files()
    past_file, current_file, records = (InputFile(name, data) for name, data in files.items())
    past, current = (read_sources(file, records=[records]) for file in (past_file, current_file))
    past_layout, layout = (resolve_layout(sources).layout for sources in (past, current))
    training = train_model(past, past_layout, get_recipe())
    model, labels, holdout = training.model, training.plan.labels, training.score_holdout()

    past_id = add_cohort(session, "Past intakes", past, past_layout, labels)
    current_id = add_cohort(session, "Current intake", current, layout, build_labels(build_cohort(current, layout)))
    model_id = add_model(session, "Simulated university", model)
    add_list(session, model_id, past_id, holdout, np.asarray(labels.outcomes[holdout.rows]))
    list_id = add_list(session, model_id, current_id, score_cohort(current, model))
    publish_list(session, list_id, date.today())
    top_student = find_students(session, list_id, StudentFilter())[0]
    save_account(session, Account(ADVISOR_EMAIL, "Ana Advisor", ["advisor"], [top_student.advisor]))
    save_playbook(session, get_default_playbook())
    log_entry(
        session,
        top_student.student_key,
        ContactEntry("contact", date.today(), "Email", "Reached", note=CONTACT_NOTE),
        uuid.uuid4().hex,
    )

    for name in ("current.csv", "records.csv"):
        (output_directory / f"{name}.gz").write_bytes(gzip.compress(files[name]))
    (output_directory / "model.staycourse").write_bytes(serialize_model(model))
    (output_directory / "layout.toml").write_bytes(serialize_layout(past_layout).encode())
    (output_directory / "scores.csv").write_bytes(
        export_table(score_to_table(current, model, get_default_playbook())[0], ".csv")
    )
    with (output_directory / "backup.zip").open("wb") as backup:
        write_backup(session, backup)
    (output_directory / "row_counts.json").write_text(json.dumps(count_rows(session), indent=1) + "\n")


def generate_fixtures(output_directory):
    if output_directory.exists():
        sys.exit(
            f"{output_directory} exists, and what a release stored is never replaced. "
            "Raise the version in pyproject.toml."
        )
    with tempfile.TemporaryDirectory() as temporary_directory:
        (staging_directory := Path(temporary_directory, "draft")).mkdir()
        # With url=None, STAYCOURSE_DATABASE_URL would send the fixture's rows to a real database.
        workspace = Workspace(Path(temporary_directory, "home"), url="")
        write_basic_fixtures(workspace.create_session(LOCAL_USER), staging_directory)
        workspace.engine.dispose()
        (staging_directory / "workspace.sqlite.gz").write_bytes(
            gzip.compress((workspace.home / "workspace.sqlite").read_bytes())
        )
        write_workspace_fixture(staging_directory / "workspace")
        write_model_fixtures(staging_directory / "models")
        shutil.copytree(staging_directory, output_directory)
    print(f"Wrote {output_directory}: {sum(path.stat().st_size for path in output_directory.rglob('*.*')) // 1000} kB.")


if __name__ == "__main__":
    generate_fixtures(FIXTURES_DIRECTORY / tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"])
