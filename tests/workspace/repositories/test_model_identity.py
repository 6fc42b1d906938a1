"""A scheduled publication reuses the stored model, whatever has rewritten its file."""

from dataclasses import replace
from datetime import date

import pytest
import workspace_factories
from database_dump import dump_database
from factories import get_simulated_dataset, get_simulated_training, make_source_tables
from generate_format_fixtures import FIXTURES_DIRECTORY

from core.ingestion.readers.dispatch import InputFile
from core.model_file.archive import read_model, serialize_model
from core.model_file.identity import compute_model_digest
from core.scoring.bands import Capacity
from core.workflows.publishing.as_of import AsOf
from core.workflows.publishing.publish import publish_files
from core.workflows.training.analyses import add_analysis_result, run_analyses
from core.workspace.repositories.models import (
    add_model,
    find_model_id,
    list_models,
    load_card,
    read_model_file,
    update_card,
)
from core.workspace.repositories.risk_lists.capacity import set_capacity
from core.workspace.repositories.students.erasure import erase_student

CAPACITY = Capacity(high=7, medium=7, list_size=300)


def publish_with_file(session, data, first_row):
    sources = make_source_tables(workspace_factories.make_current_frame().iloc[first_row:])
    return publish_files(session, sources, [InputFile("model", data)], AsOf(date.today())).publication


def test_capacity_and_analyses_do_not_change_model_identity(session):
    model = get_simulated_training().model
    add_model(session, "Stored", model)
    downloads = [read_model_file(session, 1)]
    set_capacity(session, 1, CAPACITY.copy_with(high=20))
    downloads.append(read_model_file(session, 1))
    ((study, result),) = run_analyses(make_source_tables(get_simulated_dataset().past), model.card, ["smote_map"])
    update_card(session, 1, lambda card: add_analysis_result(card, study, result))
    downloads.append(read_model_file(session, 1))
    set_capacity(session, 1, CAPACITY)

    assert len(set(downloads)) == 3
    assert [publish_with_file(session, data, index).band_counts["High"] for index, data in enumerate(downloads)] == [
        7
    ] * 3
    assert len(list_models(session)) == 1 and load_card(session, 1).capacity == CAPACITY


@pytest.mark.parametrize("version", sorted(path.name for path in FIXTURES_DIRECTORY.glob("[0-9]*")))
def test_model_stored_by_earlier_release_is_reused(session, cli, version):
    directory = FIXTURES_DIRECTORY / version
    assert cli("restore", directory / "backup.zip").exit_code == 0
    old_model = read_model(InputFile.from_path(directory / "model.staycourse"))
    assert find_model_id(session, read_model(InputFile("downloaded", serialize_model(old_model)))) == 1

    # This rewrites the stored file in the present format.
    set_capacity(session, 1, Capacity(high=7, medium=7, list_size=60))
    files = (directory / "current.csv.gz", "--records", directory / "records.csv.gz")
    result = cli("publish", *files, "--model", directory / "model.staycourse", "--json").json
    assert result["bands"]["High"] == 7 and len(list_models(session)) == 1


def test_other_parameters_or_layout_make_another_model(session):
    model = get_simulated_training().model
    add_model(session, "Stored", model)
    first_part, *other_parts = model.predictor.base_predictors
    shifted_parts = (replace(first_part, intercept=first_part.intercept + 1e-9), *other_parts)
    other_layout = model.card.layout.replace_column("advisor", role="ignored")
    assert (
        find_model_id(session, replace(model, predictor=replace(model.predictor, base_predictors=shifted_parts)))
        is None
    )
    assert find_model_id(session, replace(model, card=model.card.copy_with(layout=other_layout))) is None
    assert find_model_id(session, replace(model, card=model.card.copy_with(warnings=()))) == 1


def test_copy_with_capacity_is_preferred_among_duplicates(session):
    model = get_simulated_training().model
    for name in ("First", "Second", "Third"):
        add_model(session, name, model)
    assert find_model_id(session, model) == 3
    set_capacity(session, 2, CAPACITY)
    assert publish_with_file(session, serialize_model(model), 0).band_counts["High"] == 7
    set_capacity(session, 2, None)
    assert find_model_id(session, model) == 2


def test_erasure_does_not_change_model_identity(session):
    model, students = get_simulated_training().model, workspace_factories.make_current_frame()[:2]
    codes = {f"code{index}": f"Thesis of {name}" for index, name in enumerate(students["name"])}
    model = replace(model, card=model.card.copy_with(layout=model.card.layout.replace_column("programme", codes=codes)))
    downloads = [serialize_model(model)]
    publish_with_file(session, downloads[0], 0)
    set_capacity(session, 1, CAPACITY)
    for student_id in students["student_id"]:
        erase_student(session, student_id)
        downloads.append(read_model_file(session, 1))

    for first_row, data in enumerate(downloads, 2):
        assert publish_with_file(session, data, first_row).band_counts["High"] == 7
    assert len(list_models(session)) == 1
    add_model(session, "Loaded again", model)
    assert not any(name in str(dump_database(session)) for name in students["name"])


def test_model_digest_is_stable_across_releases():
    model = read_model(InputFile.from_path(FIXTURES_DIRECTORY / "0.2.0" / "model.staycourse"))
    rewritten = read_model(InputFile("rewritten", serialize_model(model)))
    assert {compute_model_digest(model)[:16], compute_model_digest(rewritten)[:16]} == {"cc137c62ded4c8e0"}
