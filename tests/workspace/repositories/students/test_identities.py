import json

import numpy as np
import pandas as pd
import pytest
import workspace_factories
from database_dump import dump_database
from factories import (
    append_unlabelled,
    get_published_training,
    get_small_training,
    make_cohort_frame,
    make_source_tables,
)
from sqlalchemy import null, select, text, update
from workspace.outreach_factories import STUDENT_TABLE_NAMES, make_probation_records, store_outreach
from workspace.student_factories import (
    LAYOUT,
    SHARED_EMAIL,
    make_linked_sources,
    make_moodle_log,
    make_people,
    read_file_rows,
    read_stored_text,
    store_cohort,
)

from core.dataset.cohort import build_cohort
from core.dataset.labels.labelling import build_labels
from core.dataset.layout.schema import ColumnSpec, Layout, TableSpec
from core.errors import InputError
from core.findings import Cell, Finding, Message, Severity
from core.ingestion.readers.dispatch import InputFile
from core.model_file.archive import serialize_model
from core.workflows.administration.data_subject_requests import list_erasure_warnings
from core.workflows.advising.student_profile import export_printable_record, load_student_profile
from core.workflows.datasets.draft import CohortDraft
from core.workflows.publishing.as_of import AsOf
from core.workflows.publishing.publish import publish_files
from core.workflows.scoring.pipeline import score_cohort
from core.workspace.database import schema
from core.workspace.database.connection import upgrade_schema
from core.workspace.permissions import Permission
from core.workspace.repositories.audit_log import read_audit_log
from core.workspace.repositories.cohorts import delete_cohort, get_cohort, list_cohorts, load_sources, update_cohort
from core.workspace.repositories.jobs import add_job, get_job, update_running_job
from core.workspace.repositories.models import (
    add_model,
    list_models,
    load_card,
    load_model,
    read_model_file,
    update_card,
)
from core.workspace.repositories.publications import get_current_publication
from core.workspace.repositories.risk_lists.writer import add_list
from core.workspace.repositories.students.erasure import erase_student, export_student, find_student, find_student_keys

PEOPLE = make_people()


def get_identifiers(session, identifier):
    return {item.value for item in find_student(session, identifier).identity.identifiers}


def count_exported_rows(session, identifier):
    return sum(len(file["rows"]) for file in json.loads(export_student(session, identifier))["files"])


def correct_layout(session, cohort_id, layout):
    update_cohort(
        session, cohort_id, "Cohort", layout, build_labels(build_cohort(load_sources(session, cohort_id), layout))
    )


def quote_in_product_text(session, person):
    """Quote the student wherever the product stores text that it wrote."""
    plain_text = (
        f"First '{person.student_id}' in row 3, of {person['name']} <{person.email}>, user '{person.moodle_id}'."
    )
    finding = Finding("example", Severity.WARNING, t"Rare: {Cell('Left, says ' + person['name'])}.")
    for message in (plain_text, Message(t"First {Cell(person.student_id)}, of {Cell(person['name'])}.")):
        update_running_job(session, add_job(session, "Scoring", {"kind": "score"}), status="failed", message=message)
    with (session.workspace.home / "jobs.log").open("a", encoding="utf-8") as log:
        log.write(f"KeyError: {person.student_id}\n{plain_text}\n")
    with session.transaction(Permission.EDIT_DATA) as connection:
        warnings = connection.scalar(select(schema.risk_lists.c.warnings))
        connection.execute(update(schema.risk_lists).values(warnings=[*warnings, plain_text, finding.to_json()]))
        for *key, metadata in connection.execute(select(*schema.file_parts.c["cohort_id", "file", "about"])).all():
            is_part = (schema.file_parts.c.cohort_id == key[0]) & (schema.file_parts.c.file == key[1])
            metadata["notes"].append(f"Skipped {person.student_id}.csv, which is empty.")
            connection.execute(update(schema.file_parts).where(is_part).values(about=metadata))
        for cohort_id, layout in connection.execute(select(*schema.cohorts.c["id", "layout"])).all():
            layout["columns"][-1]["codes"][f"Left, says {person['name']}"] = "Left"
            connection.execute(update(schema.cohorts).where(schema.cohorts.c.id == cohort_id).values(layout=layout))
    update_card(session, list_models(session)[0].id, lambda card: card.copy_with(warnings=[*card.warnings, plain_text]))


@pytest.mark.parametrize("seed", range(2))
def test_erasure_removes_every_identifier_and_changes_no_other_student(session, seed):
    rng = np.random.default_rng(seed)
    people = make_people(int(rng.integers(12, 30)))
    people.loc[:1, ["email", "moodle_id"]] = [SHARED_EMAIL, "555000111"]
    frame = (
        workspace_factories.make_current_frame().iloc[: len(people)].assign(**people[["student_id", "name", "email"]])
    )
    workspace_factories.publish_frame(session, frame, records=[make_probation_records(people["student_id"])])
    store_outreach(session)
    # The second cohort's log also has the students who are missing from its own file.
    for members in (people, people[(rng.random(len(people)) < 0.6) | (people.index < 2)]):
        logged_ids = [*people["moodle_id"], *rng.choice(people["moodle_id"], 40), "444000222"]
        store_cohort(session, make_linked_sources(members, rng.permutation(logged_ids)))
    indices = [len(people) - 1, *rng.choice(range(2, len(people) - 1), 2, replace=False)]
    for index, column in zip(indices, rng.permutation(["student_id", "email", "moodle_id"]), strict=True):
        person = people.loc[index]
        terms = [person[name].lower() for name in ("student_id", "name", "email", "moodle_id")]
        quote_in_product_text(session, person)
        rows_before, tables_before = read_file_rows(session), dump_database(session)
        expected_rows = [row for row in rows_before if not {str(cell).lower() for cell in row} & set(terms)]
        expected_list = [
            student for student in workspace_factories.list_students(session) if student.student_id != person.student_id
        ]
        aliases = {row[0] for row in tables_before["students"] if row[2] == person["name"]}
        stored_text = read_stored_text(session)
        assert all(term in stored_text for term in terms)
        assert count_exported_rows(session, person[column]) == len(rows_before) - len(expected_rows)

        report = erase_student(session, person[column])

        assert report.summaries[person[column]].row_count == len(rows_before) - len(expected_rows)
        stored_text, tables_after = read_stored_text(session), dump_database(session)
        # SQLite holds JSON with escapes, so the name's ASCII part is checked too.
        assert [term for term in (*terms, terms[1][-10:]) if term in stored_text] == []
        assert read_file_rows(session) == expected_rows and workspace_factories.list_students(session) == expected_list
        for name in ("students", *STUDENT_TABLE_NAMES):
            expected_table = [row for row in tables_before[name] if aliases.isdisjoint(map(str, row))]
            assert expected_table != tables_before[name], f"store_outreach must give each student a row in {name}."
            assert tables_after[name] == expected_table, name
        assert len(tables_after["alert_publications"]) == len(tables_before["alert_publications"]) - 1
        assert set(map(repr, tables_after["list_details"])) < set(map(repr, tables_before["list_details"]))
        assert report.residues == [] and load_model(session, list_models(session)[0].id)


def test_inferred_layout_links_email_join_and_moodle_log(session):
    housing = pd.DataFrame({"email": PEOPLE["email"], "hall": np.resize(["North", "South"], len(PEOPLE))})
    sources = make_source_tables(PEOPLE, joins=[housing], records=[make_moodle_log([*PEOPLE["moodle_id"]] * 3)])
    CohortDraft.from_upload(sources).save(session, "Inferred")
    for identifier in ("q002X", "person002@example.org", "987654002"):
        summary = find_student(session, identifier)
        assert (summary.identity.name, summary.row_count) == (PEOPLE["name"][2], 5)


def test_shared_keys_select_no_rows_until_every_holder_is_erased(session):
    people = PEOPLE.copy()
    people.loc[:1, ["email", "moodle_id"]] = [SHARED_EMAIL, "555000111"]
    store_cohort(session, make_linked_sources(people))
    with pytest.raises(InputError, match="belongs to 2 students"):
        erase_student(session, "Q005x", SHARED_EMAIL)
    assert find_student(session, "Q005x") and find_student(session, "SOLO") is None
    assert count_exported_rows(session, "Q000x") == 1
    assert SHARED_EMAIL in list_erasure_warnings(erase_student(session, "Q000x"))[0]
    assert count_exported_rows(session, "Q001x") == 6
    erase_student(session, "Q001x")
    assert SHARED_EMAIL not in read_stored_text(session) and "555000111" not in read_stored_text(session)


def test_numeric_lms_id_is_never_taken_for_a_student_id(session):
    people = PEOPLE.assign(student_id=[str(100 + index) for index in range(12)])
    people["moodle_id"] = people["student_id"].to_numpy()[::-1]
    store_cohort(session, make_linked_sources(people))
    assert erase_student(session, "100").summaries["100"].identity.name == people["name"][0]
    with pytest.raises(InputError, match="give moodleid=100"):
        erase_student(session, "100")
    summary = find_student(session, "Moodle_ID=100")
    assert (summary.identity.name, summary.row_count) == (people["name"][11], 4)


def test_cohort_keyed_on_email_or_without_ids_has_the_same_students(session):
    store_cohort(session, make_linked_sources(PEOPLE))
    columns = [LAYOUT.get_column("name"), LAYOUT.get_column("email")]
    renamed = PEOPLE[["name", "email"]].replace({PEOPLE["name"][4]: "Another Person"})
    store_cohort(session, make_source_tables(renamed), Layout(name="No ids", columns=columns))
    store_cohort(
        session, make_source_tables(PEOPLE[["name", "email"]]), Layout(name="By email", ids=["email"], columns=columns)
    )
    assert count_exported_rows(session, "Q003x") == count_exported_rows(session, PEOPLE["email"][3]) == 6
    assert count_exported_rows(session, "Q004x") == 4
    erase_student(session, "Q003x")
    assert "person003" not in read_stored_text(session)


def test_records_keyed_on_name_or_through_a_schedule_are_found(session):
    visits = pd.DataFrame({"User full name": PEOPLE["name"], "day": 1})
    bookings = pd.DataFrame({"booking": range(500, 512), "student_id": PEOPLE["student_id"]})
    marks = pd.DataFrame({"booking": range(500, 512), "week": 2})
    records = {"use": "records", "time": ["day"]}
    specs = [
        TableSpec(name="visits", headers=list(visits), keys={"User full name": "name"}, **records),
        TableSpec(name="bookings", use="schedule", headers=list(bookings), keys={"booking": "booking"}),
        TableSpec(name="marks", headers=list(marks), keys={"student_id": "student_id"}, **records).copy_with(
            time=["week"], schedule="bookings"
        ),
    ]
    layout = LAYOUT.copy_with(tables=specs, columns=LAYOUT.columns[:4])
    store_cohort(session, make_source_tables(PEOPLE, joins=[bookings], records=[visits, marks]), layout)
    assert count_exported_rows(session, "Q003x") == count_exported_rows(session, PEOPLE["name"][3]) == 4


def test_unmatched_rows_are_found_by_their_own_key(session):
    store_cohort(session, make_linked_sources(PEOPLE, [*PEOPLE["moodle_id"], "444000222", "444000222"]))
    assert count_exported_rows(session, "444000222") == 2
    assert erase_student(session, "444000222").summaries["444000222"].row_count == 2
    assert "444000222" not in read_stored_text(session)


def test_delete_cohort_keeps_only_the_students_who_still_have_data(session):
    first_id = store_cohort(session, make_linked_sources(PEOPLE))
    renamed_layout = Layout.model_validate_json(LAYOUT.model_dump_json().replace('"moodle_id"', '"lms"'))
    renamed_layout = renamed_layout.replace_column("lms", of=["moodle_id"]).copy_with(
        tables=[LAYOUT.tables[0], *renamed_layout.tables[1:]]
    )
    second_id = store_cohort(session, make_linked_sources(PEOPLE[:8], PEOPLE["moodle_id"][:9]), renamed_layout)
    export_student(session, "Q010x")
    delete_cohort(session, first_id)
    assert find_student(session, "Q008x").row_count == 1 and "987654008" in get_identifiers(session, "Q008x")
    assert find_student(session, "Q009x") is None
    assert find_student(session, "Q010x").identity.name == "" and get_identifiers(session, "Q010x") == set()
    delete_cohort(session, second_id)
    assert "surname" not in str(dump_database(session)).lower() and len(dump_database(session)["students"]) == 1


def test_layout_correction_replaces_identifiers_and_keeps_aliases(session):
    layout = LAYOUT.copy_with(tables=[], columns=LAYOUT.columns[:4])
    without_email = layout.replace_column("email", role="ignored")
    cohort_id = store_cohort(session, make_source_tables(PEOPLE), without_email)
    expected_students = dump_database(session)["students"]
    assert get_identifiers(session, "Q001x") == {"q001x"}
    correct_layout(session, cohort_id, layout)
    store_cohort(session, make_source_tables(PEOPLE[:2]), layout)
    assert get_identifiers(session, "Q005x") == {"q005x", "person005@example.org"}
    correct_layout(session, cohort_id, without_email)
    assert get_identifiers(session, "Q005x") == {"q005x"}
    assert get_identifiers(session, "Q001x") == {"q001x", "person001@example.org"}
    assert dump_database(session)["students"] == expected_students


def test_erasure_reaches_lists_scored_before_the_id_column_was_corrected(session):
    frame = workspace_factories.make_current_frame()[:12].assign(name=PEOPLE["name"], registry_id=PEOPLE["student_id"])
    workspace_factories.publish_frame(session, frame)
    workspace_factories.log_contact(
        session, workspace_factories.list_students(session, search="surname003")[0], "A private note"
    )
    layout = get_cohort(session, 1).layout.replace_column("student_id", role="ignored")
    columns = [column for column in layout.columns if column.name != "registry_id"]
    columns.append(ColumnSpec(name="registry_id", role="id"))
    correct_layout(session, 1, layout.copy_with(ids=["registry_id"], columns=columns))
    assert b"A private note" in export_student(session, "Q003x")
    erase_student(session, "Q003x")
    assert len(workspace_factories.list_students(session)) == 11
    assert "surname003" not in read_stored_text(session) and "a private note" not in read_stored_text(session)


def test_erasure_keeps_text_that_other_rows_match(session):
    people = PEOPLE.assign(student_id=[str(index) for index in range(12)])
    people.loc[0, "course"] = people["name"][7]
    layout = LAYOUT.replace_column("course", codes={people["name"][7]: "Named after its teacher"})
    cohort_id = store_cohort(session, make_linked_sources(people), layout)
    job_id = add_job(session, "Scoring", {"kind": "score"})
    update_running_job(session, job_id, status="failed", message="7 rows repeat, first '7' in row 7, then '17'.")
    erase_student(session, "7")
    assert str(get_job(session, job_id).message) == "7 rows repeat, first an erased student in row 7, then '17'."
    assert get_cohort(session, cohort_id).layout == layout


def test_migration_backfills_students_from_cohorts_and_lists(session):
    workspace_factories.publish_frame(session, workspace_factories.make_current_frame()[:12])
    workspace_factories.log_contact(session, workspace_factories.list_students(session)[0], "Before the migration")
    store_cohort(session, make_linked_sources(PEOPLE))

    def read_identities():
        rows = dump_database(session)
        keys = {alias: key for alias, key, _ in rows["students"]}
        names = ("students", "student_identifiers", "cohort_students")
        return [sorted((keys[alias], *values) for alias, *values in rows[name]) for name in names]

    expected, expected_entries = read_identities(), dump_database(session)["entries"]
    with session.transaction(Permission.EDIT_DATA) as connection:
        # Revision 0003 holds each file as Parquet, with its line numbers in a column without a name.
        for cohort in list_cohorts(session):
            for file_index, table in enumerate(load_sources(session, cohort.id).tables):
                cells = table.frame.astype("str").rename_axis("").reset_index().to_parquet(index=False)
                is_part = (schema.file_parts.c.cohort_id == cohort.id) & (schema.file_parts.c.file == file_index)
                connection.execute(update(schema.file_parts).where(is_part).values(cells=cells, segment_keys=null()))
        for statement in (
            "DROP TABLE student_identifiers",
            "DROP TABLE cohort_students",
            "DELETE FROM students WHERE alias NOT IN (SELECT alias FROM entries)",
            "ALTER TABLE students DROP COLUMN name",
            "ALTER TABLE students RENAME TO aliases",
            "ALTER TABLE models DROP COLUMN withdrawn_at",
            "UPDATE alembic_version SET version_num = '0003'",
        ):
            connection.execute(text(statement))
        upgrade_schema(connection, "0004")
    assert read_identities() == expected and dump_database(session)["entries"] == expected_entries
    assert find_student(session, "moodle_id=987654002").identity.name == PEOPLE["name"][2]


def test_erasure_withdraws_models_that_may_keep_the_students_row(session):
    training = get_published_training("classic-stack")
    file, current = (
        InputFile("knn.staycourse", serialize_model(training.model)),
        make_cohort_frame(4, seed=3).assign(outcome=""),
    )
    add_model(session, "Plain", get_small_training().model)
    publish_files(session, make_source_tables(current), [file], AsOf(workspace_factories.get_past_date(1)))
    model_id, list_id = list_models(session)[0].id, get_current_publication(session).list_id
    past = append_unlabelled(make_cohort_frame(800))
    past_id = CohortDraft.from_upload(make_source_tables(past)).save(session, "Past")
    holdout_list = score_cohort(make_source_tables(current), training.model)
    add_list(session, model_id, past_id, holdout_list, np.full(len(current), "Left"))
    assert find_student(session, "nobody") is None
    assert erase_student(session, current["student_id"][0]).summaries[current["student_id"][0]].affected_models == []
    expected_list = workspace_factories.list_students(session)
    assert not load_student_profile(session, list_id, expected_list[0].row).is_model_withdrawn

    report = erase_student(session, past["student_id"][0])

    assert "Withdrew 1 model that kept students' rows: '2. knn'" in list_erasure_warnings(report)[0]
    assert [bool(model.withdrawn_at) for model in list_models(session)] == [True, False]
    assert [row[-2] for row in dump_database(session)["models"]] == [read_model_file(session, 1), b""]
    assert not any(file.data[-4000:-3900] in path.read_bytes() for path in session.workspace.home.iterdir())
    assert workspace_factories.list_students(session) == expected_list and export_printable_record(
        session, list_id, expected_list[0].row
    )
    assert load_student_profile(session, list_id, expected_list[0].row).is_model_withdrawn
    assert update_card(session, model_id, lambda card: card.copy_with(outcome_verb="go")) == load_card(
        session, model_id
    )
    for action in (
        lambda: load_model(session, model_id),
        lambda: read_model_file(session, model_id),
        lambda: add_model(session, "Loaded again", training.model),
        lambda: publish_files(
            session, make_source_tables(current[1:]), [file], AsOf(workspace_factories.get_past_date(0))
        ),
    ):
        with pytest.raises(InputError, match="model is withdrawn"):
            action()


def test_erasure_withdraws_a_loaded_model_that_keeps_rows(session):
    store_cohort(session, make_linked_sources(PEOPLE))
    add_model(session, "Plain", get_small_training().model)
    add_model(session, "Neighbours", get_published_training("classic-stack").model)
    assert [model.name for model in find_student(session, "Q001x").affected_models] == ["Neighbours"]


def test_erase_command_erases_the_known_ids_after_a_restore(session, cli, tmp_path):
    store_cohort(session, make_linked_sources(PEOPLE))
    add_job(session, "Running during the backup", {"kind": "score"})
    assert cli("backup", "--out", tmp_path / "backup.zip").exit_code == 0
    assert cli("restore", tmp_path / "backup.zip", "--replace").exit_code == 0
    result = cli("erase", "Q001x", PEOPLE["email"][1], PEOPLE["email"][2])
    assert (result.exit_code, result.stdout.count("from 4 rows")) == (0, 2)
    assert str(session.workspace.home / "replaced") in result.stderr
    result = cli("erase", "Q001x", "Q003x")
    assert (
        result.exit_code == 2 and "Nothing is held under 'Q001x'" in result.stderr and "Erased Q003x" in result.stdout
    )
    assert len(dump_database(session)["students"]) == 9


def test_audit_log_is_filtered_by_any_identifier(session):
    store_cohort(session, make_linked_sources(PEOPLE))
    for student_id in ("Q001x", "Q002x"):
        export_student(session, student_id)
    for identifier in ("Q001x", PEOPLE["email"][1].upper(), PEOPLE["moodle_id"][1]):
        assert list(read_audit_log(session, student_keys=find_student_keys(session, identifier))["student"]) == [
            "q001x"
        ]
    assert read_audit_log(session, student_keys=find_student_keys(session, "nobody")).empty
