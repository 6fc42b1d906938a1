import pandas as pd
import pytest
from factories import make_source_tables
from table_factories import compute_formula_features, make_cohort, make_student_frame, make_table

from core import ASSETS
from core.dataset.layout.storage import (
    find_layout,
    load_builtin_layouts,
    read_layout,
    recognise_layout,
    serialize_layout,
)
from core.dataset.layout_resolution.options import LayoutOptions
from core.dataset.layout_resolution.resolution import resolve_layout
from core.errors import InputError
from core.ingestion.readers.dispatch import InputFile

TOML_PREFIX = 'name = "mine"\n[[columns]]\nname = "gpa"\n[[columns]]\n'


@pytest.mark.parametrize("name", load_builtin_layouts())
def test_builtin_layout_round_trips(name):
    toml_bytes = serialize_layout(find_layout(name)).replace("\n", "\r\n").encode("utf-8-sig")
    assert read_layout(InputFile("saved.toml", toml_bytes)).model_dump() == find_layout(name).model_dump()


def test_inferred_layout_with_records_round_trips():
    records = {"student_id": "A1", "term": "WS 19/20", "ECTS": 5, "Note": [1.3, 5.0, 2.7]}
    layout = make_cohort({"student_id": ["A1"]}, records=[records]).layout
    assert read_layout(InputFile("saved.toml", serialize_layout(layout).encode())).model_dump() == layout.model_dump()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("name = ", "not a valid layout"),
        (TOML_PREFIX + 'name = "x"\nrol = "id"', "columns.1.rol"),
        (TOML_PREFIX + 'name = "GPA"', "listed twice"),
        (TOML_PREFIX + 'name = "x"\nknown_at = "soon"', "not a checkpoint"),
        (TOML_PREFIX + 'name = "x"\nformula = "ratio"\nof = ["gpa"]', "needs two columns"),
        (TOML_PREFIX + 'name = "x"\nformula = "product"\nof = ["gpa", "x"]', "listed before it"),
        (TOML_PREFIX + 'name = "x"\nformula = "count"\ntable = "log"', "unknown table 'log'"),
    ],
)
def test_read_layout_reports_invalid_field(text, expected):
    with pytest.raises(InputError, match=expected):
        read_layout(InputFile("mine.toml", text.encode()))


def test_find_layout_lists_builtin_layouts_for_unknown_name():
    with pytest.raises(InputError, match="'oulad'"):
        find_layout("oulda")


def test_recognise_layout_keeps_saved_corrections():
    saved_layout = make_cohort(make_student_frame(), exclude=["campus"]).layout
    upload = make_student_frame(seed=1).drop(columns="outcome").iloc[:, ::-1].rename(columns=str.upper).assign(loan=5.5)
    resolved = resolve_layout(make_source_tables(upload), saved_layouts=[saved_layout])
    assert resolved.saved_layout_name == saved_layout.name
    assert resolved.layout.get_column("campus").role == "ignored"
    assert "so guessed: 'loan'" in str(resolved.notes[0])


def test_recognise_layout_rejects_different_headers_or_codes():
    frame = pd.DataFrame({"major": [1, 2, 3], "gpa": 2.5})
    saved_layout = make_cohort(frame).layout.replace_column("major", codes={"1": "Art", "2": "Law", "3": "Music"})
    recoded = make_source_tables(frame.assign(major=[71, 72, 73]))
    assert recognise_layout(make_source_tables(frame).cohort, [saved_layout]) is saved_layout
    assert recognise_layout(recoded.cohort, [saved_layout]) is None
    assert recognise_layout(make_table("gpa,loan\n1,2\n"), [saved_layout]) is None
    with pytest.raises(InputError, match="uses other codes than the layout"):
        resolve_layout(recoded, LayoutOptions(layout=saved_layout))


def test_template_roles_are_inferred_correctly():
    layout = make_cohort(pd.read_csv(ASSETS / "template.csv", dtype=str)).layout
    roles = [column.role for column in layout.columns]
    assert roles == ["id", "name", "contact", "advisor", "intake", "input", "protected", *["input"] * 6, "outcome"]
    assert layout.outcome.at_risk == ("Left",)


def test_documented_layout_example_builds_features():
    example = (ASSETS.parent / "docs/layouts.md").read_text(encoding="utf-8").split("```toml")[1].split("```")[0]
    courses = {"sid": "A1", "term": "Fall 2020", "credits": 3, "grade": [55, 70, 80, 90]}
    layout = read_layout(InputFile("ours.toml", example.encode()))
    cohort = make_cohort({"student_id": ["A1"], "status": "W"}, records=[courses], layout=layout)
    assert compute_formula_features(cohort)["Share failed"][0] == 0.25
