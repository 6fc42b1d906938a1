import pytest

from core.dataset.layout.schema import ColumnSpec
from core.workspace.repositories.students.keys import normalize_programme


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("240199", "Liberal Arts and Sciences (240199)"),
        ("90401", "Communication and Journalism (90401)"),
        ("14.09", "Engineering (14.09)"),
        ("1409", "Engineering (1409)"),
        ("14", "Engineering (14)"),
        ("770101", "770101"),
        ("Undeclared", "Undeclared"),
    ],
)
def test_get_value_name_names_cip_family_and_keeps_programme_key(code, expected):
    assert ColumnSpec(name="cip6", kind="category").get_value_name(code) == expected
    assert normalize_programme(expected) == code.lower()


def test_get_value_name_keeps_analyst_names_and_other_classifications():
    assert ColumnSpec(name="cip6", codes={"140901": "Computing"}).get_value_name("140901") == "Computing"
    assert ColumnSpec(name="asced_code").get_value_name("140901") == "140901"
    assert normalize_programme("Law (140901)") == "law (140901)"
