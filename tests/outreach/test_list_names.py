import pytest

from core.errors import InputError
from core.outreach.list_names import resolve_list_name


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("bio101", "BIO 101"),
        (" Bio\u00a0 101\n", "BIO 101"),
        ("BIO\u200b101", "BIO 101"),
        ("MAIN", "Main"),
        (" BIO   102 ", "BIO 102"),
    ],
)
def test_resolve_list_name_ignores_case_and_whitespace(text, expected):
    assert resolve_list_name(text, ["BIO 101"]) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [(" ", "blank"), ("\u200b", "blank"), ("x" * 61, "got 61"), ("a\0", "control"), ("\udc80", "control")],
)
def test_resolve_list_name_rejects_invalid_names(text, message):
    with pytest.raises(InputError, match=message):
        resolve_list_name(text, [])
