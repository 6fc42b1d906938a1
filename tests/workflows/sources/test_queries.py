import gc
import logging
import traceback

import pytest
import sqlalchemy as sa
from ports import find_free_port
from source_databases import execute_statements, run_faulty_proxy

from core.errors import EmptyTableError, InputError
from core.ingestion.table import LocaleFormat
from core.workflows.sources.connections import list_connection_names
from core.workflows.sources.queries import run_query

PASSWORD = "hunter2secret"
DIGITS = "WITH d AS (" + " UNION ALL ".join(f"SELECT {digit} AS n" for digit in range(10)) + ") "
SIXTY_THOUSAND_ROWS = (
    f"{DIGITS} SELECT a.n + 10 * b.n + 100 * c.n + 1000 * e.n + 10000 * f.n AS id, a.n AS digit "
    "FROM d a, d b, d c, d e, d f WHERE f.n < 6"
)
on_servers = pytest.mark.parametrize("source_url", ["postgresql", "mariadb"], indirect=True)


def query(query_text, **options):
    return run_query("sis", query_text, source_name="q.sql", **options)


def get_cells(table):
    return {column.name: column.to_strings().tolist() for column in table.columns.values()}


def test_list_connection_names_skips_blank_variables(monkeypatch):
    for name, value in {"SIS": "sqlite://", "DATA_MART": "sqlite://", "BLANK": " "}.items():
        monkeypatch.setenv(f"STAYCOURSE_CONNECTION_{name}", value)
    assert list_connection_names() == ["data_mart", "sis"]


def test_run_query_keeps_values_intact(source_url):
    execute_statements(
        source_url,
        "CREATE TABLE t (id VARCHAR(9), big BIGINT, gpa DECIMAL(6, 3), ratio DOUBLE PRECISION, day DATE, note TEXT)",
        "INSERT INTO t VALUES ('007', 9007199254740993, 3.125, 7.0, '2026-02-01', 'Zoë 学'), "
        "('7', NULL, NULL, 0.1, NULL, 'None')",
    )
    table = query("SELECT * FROM t ORDER BY id", locale_format=LocaleFormat(decimal=","))
    assert get_cells(table) == {
        "id": ["007", "7"],
        "big": ["9007199254740993", ""],
        "gpa": ["3.125", ""],
        "ratio": ["7", "0.1"],
        "day": ["2026-02-01", ""],
        "note": ["Zoë 学", "None"],
    }
    assert table["gpa"].numbers[0] == 3.125


@pytest.mark.parametrize("source_url", ["postgresql"], indirect=True)
def test_run_query_keeps_postgresql_time_zones_and_precision(source_url, monkeypatch):
    monkeypatch.setenv("STAYCOURSE_CONNECTION_SIS", f"{source_url}%20-cTimeZone=America/New_York%20-cDateStyle=German")
    table = query(
        "SELECT '2026-03-02 03:30+00'::timestamptz AS at, 'infinity'::date AS until, true AS flag, "
        "12345678901234567890.000000001 AS amount"
    )
    assert get_cells(table) == {
        "at": ["2026-03-01 22:30:00-05"],
        "until": ["infinity"],
        "flag": ["True"],
        "amount": ["12345678901234567890.000000001"],
    }


@pytest.mark.parametrize("source_url", ["mariadb"], indirect=True)
def test_run_query_keeps_mariadb_zerofill_and_bits(source_url):
    execute_statements(source_url, "CREATE TABLE t (id INT(5) ZEROFILL, flag BIT(1))", "INSERT INTO t VALUES (42, 1)")
    assert get_cells(query("SELECT * FROM t")) == {"id": ["00042"], "flag": ["1"]}


def test_run_query_keeps_percent_signs_and_colons(source_url):
    table = query("SELECT '5% %s %% %(a)s :name ? {x}' AS label, 7 % 4 AS remainder WHERE 'abc' LIKE 'a%';")
    assert get_cells(table) == {"label": ["5% %s %% %(a)s :name ? {x}"], "remainder": ["3"]}


def test_run_query_applies_row_limit_across_batches(source_url):
    assert sorted(query(SIXTY_THOUSAND_ROWS, max_rows=60_000)["id"].numbers) == list(range(60_000))
    assert len(query(f"{SIXTY_THOUSAND_ROWS} LIMIT 60000", max_rows=20, truncate=True)) == 20
    with pytest.raises(InputError, match="over 100 rows"):
        query(SIXTY_THOUSAND_ROWS, max_rows=100)


def test_run_query_reports_empty_result_and_missing_column(source_url):
    execute_statements(source_url, "CREATE TABLE t (id INT)")
    with pytest.raises(EmptyTableError, match="returned no rows"):
        query("SELECT id FROM t")
    assert query("SELECT id FROM t", allow_empty=True).has_note("table-empty")
    with pytest.raises(InputError, match=r"q\.sql failed on the connection 'sis': .*gpa"):
        query("SELECT gpa FROM t")


def test_run_query_cannot_write(source_url):
    execute_statements(source_url, "CREATE TABLE t (id INT)", "INSERT INTO t VALUES (1)")
    query_text = "WITH a AS (SELECT 1) DELETE FROM t RETURNING id"
    if not source_url.startswith("sqlite"):
        execute_statements(source_url, "CREATE SEQUENCE s")
        query_text = "SELECT nextval('s')" if source_url.startswith("postgresql") else "SELECT nextval(s)"
    with pytest.raises(InputError, match=r"(?i)read.?only (transaction|database)"):
        query(query_text)
    assert get_cells(query("SELECT id FROM t")) == {"id": ["1"]}


def test_run_query_times_out(source_url, monkeypatch):
    monkeypatch.setenv("STAYCOURSE_QUERY_TIMEOUT", "0.5")
    tables = ", ".join(f"d d{index}" for index in range(11))
    with pytest.raises(InputError, match=r"timed out after 0\.5 s"):
        query(f"{DIGITS} SELECT SUM(d0.n + d10.n) FROM {tables}")


@on_servers
@pytest.mark.parametrize(("stall", "expected"), [(False, "lost before the result was complete"), (True, "timed out")])
def test_run_query_rejects_partial_result(source_url, monkeypatch, stall, expected):
    with run_faulty_proxy(source_url, 200_000, stall=stall) as proxy_url:
        monkeypatch.setenv("STAYCOURSE_CONNECTION_SIS", proxy_url)
        with pytest.raises(InputError, match=expected):
            query(SIXTY_THOUSAND_ROWS, timeout_seconds=1 if stall else 60)
    # An error in a driver's finalizer fails the test as a warning.
    gc.collect()


def assert_credentials_hidden(expected, caplog):
    with caplog.at_level(logging.DEBUG), pytest.raises(InputError, match=expected) as error_info:
        query("SELECT 1 AS id")
    assert error_info.value.__context__ is None
    output = "".join(traceback.format_exception(error_info.value)) + caplog.text
    assert not [text for text in (PASSWORD, "127.0.0.1", "reader7") if text in output]


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("postgresql://{account}:{port}/sis", "cannot be opened"),
        ("mysql://{account}:{port}/sis", "cannot be opened"),
        ("mysql://{account}:{port}/sis?unknown=1", "cannot be opened"),
        ("oracle+oracledb://{account}:{port}/sis", "pip install oracledb"),
        ("mssql+pyodbc://{account}:{port}/sis", "pip install pyodbc"),
        ("nosuch://{account}:{port}/sis", "unknown dialect"),
        (f"postgresql://reader7:{PASSWORD}/sis", "not a SQLAlchemy URL"),
        ("{account}", "not a SQLAlchemy URL"),
        ("", "Set STAYCOURSE_CONNECTION_SIS"),
    ],
)
def test_run_query_hides_url_of_unusable_connection(url, expected, monkeypatch, caplog):
    url = url.format(account=f"reader7:{PASSWORD}@127.0.0.1", port=find_free_port())
    monkeypatch.setenv("STAYCOURSE_CONNECTION_SIS", url)
    assert_credentials_hidden(expected, caplog)


@on_servers
def test_run_query_hides_rejected_credentials(source_url, monkeypatch, caplog):
    url = sa.make_url(source_url).set(username="reader7", password=PASSWORD)
    monkeypatch.setenv("STAYCOURSE_CONNECTION_SIS", url.render_as_string(hide_password=False))
    assert_credentials_hidden("cannot be opened", caplog)


def test_run_query_does_not_create_missing_sqlite_file(tmp_path, monkeypatch):
    monkeypatch.setenv("STAYCOURSE_CONNECTION_SIS", f"sqlite:///{tmp_path / 'missing.db'}")
    with pytest.raises(InputError, match="cannot be opened"):
        query("SELECT 1 AS id")
    assert not (tmp_path / "missing.db").exists()
