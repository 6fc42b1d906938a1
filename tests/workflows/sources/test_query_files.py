import gzip
import io

import pandas as pd
import pytest
from source_databases import begin_transaction

from core import api
from core.dataset.simulation import simulate_university
from core.errors import InputError
from core.ingestion.readers.dispatch import InputFile
from core.workflows.datasets.file_options import FileOptions

QUERY = "-- connection: sis\nSELECT 'Zoë' AS name, 1 AS id;\n"
on_sqlite = pytest.mark.parametrize("source_url", ["sqlite"], indirect=True)


def read_cohort(file):
    return FileOptions([], [], None, None, None, None).read_sources(file).cohort


@pytest.fixture(scope="module")
def university(tmp_path_factory):
    directory = tmp_path_factory.mktemp("university")
    for name, data in simulate_university(500, 0).to_csv_files().items():
        (directory / name).write_bytes(data)
    model = api.train(directory / "past.csv", records=directory / "records.csv", checkpoint="term:1")
    model.save(directory / "model.staycourse")
    return directory


def test_score_from_queries_equals_score_from_csv(source_url, university, tmp_path, cli):
    with begin_transaction(source_url) as connection:
        for name in ("current", "records"):
            frame = pd.read_csv(io.BytesIO((university / f"{name}.csv").read_bytes()))
            frame.to_sql(name + "_rows", connection, index=False)
            (tmp_path / f"{name}.sql").write_text(f"-- connection: sis\nSELECT * FROM {name}_rows")
    model = university / "model.staycourse"
    for directory, suffix in ((university, "csv"), (tmp_path, "sql")):
        arguments = [directory / f"current.{suffix}", "--records", directory / f"records.{suffix}", "--model", model]
        result = cli("score", *arguments, "--out", tmp_path / f"from_{suffix}.csv")
        assert result.exit_code == 0, result.stderr
    expected = pd.read_csv(tmp_path / "from_csv.csv")
    assert expected["risk"].nunique() > 10
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "from_sql.csv"), expected)


@on_sqlite
@pytest.mark.parametrize(
    "data",
    [
        QUERY.encode("utf-8-sig"),
        QUERY.replace("\n", "\r\n").encode("utf-16"),
        QUERY.replace("\n", "\r").encode("cp1252"),
        QUERY.replace("-- connection: sis", "\n--Connection:SIS ").encode(),
    ],
)
def test_query_file_is_read_as_editors_save_it(source_url, tmp_path, data):
    (tmp_path / "q.SQL").write_bytes(data)
    assert read_cohort(tmp_path / "q.SQL")["name"].to_strings().tolist() == ["Zoë"]


@on_sqlite
def test_query_file_can_be_joined(source_url, tmp_path):
    (path := tmp_path / "q.sql").write_text(QUERY, "utf-8")
    joins, _ = FileOptions([path], [], None, None, None, None).read_additional_tables()
    assert [(table.name, len(table)) for table in joins] == [("q.sql", 1)]


@on_sqlite
def test_upload_archive_and_directory_are_never_run(source_url, tmp_path):
    (directory := tmp_path / "parts.sql").mkdir()
    (directory / "q.sql").write_text(QUERY, "utf-8")
    (tmp_path / "q.sql.gz").write_bytes(gzip.compress(QUERY.encode()))
    for file in (InputFile("q.sql", QUERY.encode()), directory, tmp_path / "q.sql.gz"):
        with pytest.raises(InputError, match="never run from an upload"):
            read_cohort(file)


@pytest.mark.parametrize(
    ("first_line", "expected"),
    [("", "names no connection"), ("-- connection: mysql://a:hunter2@127.0.0.1/b", "only letters, digits")],
)
def test_query_file_needs_connection_name(tmp_path, first_line, expected):
    (tmp_path / "q.sql").write_text(f"{first_line}\nSELECT 1")
    with pytest.raises(InputError, match=expected) as error_info:
        api.check(tmp_path / "q.sql")
    assert "hunter2" not in str(error_info.value)
