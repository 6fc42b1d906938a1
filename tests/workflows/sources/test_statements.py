import pytest

from core.errors import InputError
from core.workflows.sources.statements import extract_statement


@pytest.mark.parametrize(
    ("backend_name", "statement"),
    [
        ("sqlite", "-- it's; a comment\nSELECT 'a;''b', [x;y], \"into\" /* ; */ FROM t"),
        ("postgresql", r"WITH a AS (SELECT $x$;'$x$, E'\';', '\', b::text) SELECT * FROM a"),
        ("mysql", "# it's;\n(SELECT 'a\\';', `into`, 1--1)"),
        ("mssql", "SELECT [update], created_into FROM t"),
    ],
)
def test_extract_statement_removes_only_the_terminator(backend_name, statement):
    assert extract_statement("q.sql", f"{statement} ; -- end\n", backend_name) == statement


@pytest.mark.parametrize(
    ("backend_name", "query_text", "expected"),
    [
        ("sqlite", "-- nothing\n;", "has no query"),
        ("postgresql", "SELECT 1\n; COMMIT; DELETE FROM t", "several statements; the first ends in line 2"),
        ("postgresql", r"SELECT '\'; DELETE FROM t --'", "several statements"),
        ("sqlite", "ATTACH 'other.db' AS other", "not a read-only query"),
        ("mysql", "SELECT 1 INTO OUTFILE 'x'", "not a read-only query"),
        ("mysql", "SELECT 1 /*!50000INTO OUTFILE 'x' */", "not a read-only query"),
        ("mssql", "SELECT 1 DELETE FROM t", "not a read-only query"),
    ],
)
def test_extract_statement_rejects_other_text(backend_name, query_text, expected):
    with pytest.raises(InputError, match=expected):
        extract_statement("q.sql", query_text, backend_name)
