import numpy as np
import pytest
from factories import make_source_tables
from table_factories import make_cohort, make_student_frame

from core.dataset.layout_resolution.options import LayoutOptions
from core.dataset.layout_resolution.resolution import resolve_layout

ROW_COUNT = 120
BIRTH_YEARS = 2003 - np.random.default_rng(0).geometric(0.2, ROW_COUNT)


def infer_layout(columns, **options):
    frame = {
        name: np.resize(values.split("|") if isinstance(values, str) else values, ROW_COUNT)
        for name, values in columns.items()
    }
    return make_cohort({"student_id": [f"S{n}" for n in range(ROW_COUNT)], **frame}, **options).layout


def list_protected(columns, **options):
    return [column.name for column in infer_layout(columns, **options).get_columns_by_role("protected")]


@pytest.mark.parametrize("header", ["v7", "cc name"])
@pytest.mark.parametrize(
    "values",
    [
        "Nigeria|Germany|United States|Unknown",
        "Deutschland|Türkei|Syrien|Österreich",
        "BRASIL|ANGOLA|CABO VERDE",
        "Россия|Казахстан|Китай",
        "中国|日本|韩国",
        "Korea, Republic of|Viet Nam|Iran (Islamic Republic of)",
        "Nigerian|Brazilian|British|Mexican",
        "colombiana|venezolana|peruana|española",
        "English|Spanish|Mandarin Chinese|Tagalog|Arabic",
        "US|CN|IN|NG",
        "DEU|FRA|TUR",
        "en|es|zh|ar",
        "eng|spa|ger",
        "en-US|pt-BR",
        "White|Black or African American|Two or More Races|Not reported",
        "White - British|Asian - Pakistani|Black - African",
        "Branca|Parda|Preta|Não declarada",
        "White|Black",
        "W|B|H|A",
        "WH|BL|HI|AS",
        "United States|Other",
        "katholisch|evangelisch|konfessionslos",
        "Sikh|Buddhist|None",
        "M|F|U",
        "Mr|Mrs|Miss",
        "Soltero(a)|Casado(a)",
        "S|M|D|W",
        "Dyslexia|ADHD|None",
        "Under 20|20-24|25 and over",
        "Ampla concorrência|Escola pública, pretos e pardos|Pessoa com deficiência",
        "AC|L1|L2|L6",
        "GEN|OBC|SC|ST",
    ],
)
def test_values_protect_column_under_any_header(header, values):
    assert list_protected({header: values}) == [header]


@pytest.mark.parametrize(
    "header",
    ["YoB", "D.O.B.", "iep", "IEPStatus", "hasiep", "ELLflag", "eLL", "Plan504", "STUDENTGENDER", "sexoalumno", "Cota"],
)
def test_abbreviated_or_glued_header_is_protected(header):
    assert list_protected({header: [0, 1]}) == [header]


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("French", [55, 61, 72, 80, 93, 47]),
        ("French", [0, 1]),
        ("Gender Studies", "A|B|C|F"),
        ("Gender Studies", [0, 1]),
        ("Asian History", "Y|N"),
        ("Religion grade", [55, 61, 72, 80, 93, 47]),
        ("ESL 101", [2.5, 3.1, 3.7]),
        ("elective", "French|German|Spanish"),
        ("course", "French|Gender Studies|Disability Law"),
        ("v7", "French|Biology|History|Gender Studies|German"),
        ("study abroad", "France|Spain|Italy"),
        ("v7", "CA|GA|IN|PA|MA"),
        ("v7", "BA|PE|SE|MG"),
        ("v7", "Georgia|Texas|Indiana|Ohio|New Mexico"),
        ("v7", "BA|BS|MA"),
        ("v7", "RM|MI|TO|BA"),
        ("v7", "Online|Other"),
        ("v7", "FR|SO|JR|SR"),
        ("v7", "White|Black|Red|Blue"),
        ("gown colour", "White|Black"),
        ("v7", "S|M|L"),
        ("v7", "M|W|F"),
        ("v7", "L1|L2|L3"),
        ("room", "Single|Double|Triple"),
        ("v7", "North|South|Online"),
        ("quota", [1250, 980, 2100]),
        ("usage", [0, 1]),
        ("pell", [0, 1]),
        ("v7", "0-10|11-20|21 or more"),
        ("entry year", range(1990, 2005)),
        ("HS graduation year", BIRTH_YEARS),
        ("Abiturjahr", BIRTH_YEARS),
        ("year", range(1990, 2005)),
    ],
)
def test_lookalike_is_not_protected(header, values):
    column = infer_layout({header: values}).get_column(header)
    assert column.role != "protected"
    assert not column.protected_codes


@pytest.mark.parametrize("values", ["1|0|-1", "Y|N|U", "1|2|8|9", "True|False|Declined"])
@pytest.mark.parametrize(
    "headers",
    [
        "White|Black|Hispanic|Asian|AmericanIndian|Other",
        "dem_white|dem_black|dem_pacific|dem_multi",
        "WHT|BLK|AIAN|NHPI",
        "cc_Nigeria|cc_India|cc_Brazil",
    ],
)
def test_flag_set_is_protected_with_any_unknown_code(headers, values):
    headers = headers.split("|")
    assert list_protected(dict.fromkeys(["athlete", *headers, "dem_veteran"], values)) == headers


def test_flags_of_colours_and_courses_are_not_protected():
    headers = ["team_white", "team_black", "team_red", "took French", "took German", "took Spanish", "Other"]
    assert list_protected(dict.fromkeys(headers, "0|1")) == []


@pytest.mark.parametrize("values", [BIRTH_YEARS, [f"{year}-03-{1 + year % 28:02}" for year in BIRTH_YEARS]])
def test_birth_years_are_judged_against_intake(values):
    assert list_protected({"v7": values}) == ["v7"]
    assert list_protected({"v7": values, "cohort": [2020, 2021]}) == ["v7"]
    assert list_protected({"v7": values, "cohort": [2001, 2002]}) == []


def test_joined_and_record_columns_are_protected():
    ids = [f"S{n}" for n in range(ROW_COUNT)]
    origin = np.resize(["Kenya", "Peru", "Nepal"], ROW_COUNT)
    records = {"student_id": ids, "term": 1, "credits": 12, "ELLflag": [0, 1] * 60, "fee region": origin}
    layout = infer_layout({"gpa": [2.5, 3.1]}, joins=[{"student_id": ids, "v7": origin}], records=[records])
    assert layout.get_column("v7").role == "protected"
    assert {operand for column in layout.columns for operand in column.operands} == {"credits"}


def test_saved_layout_loses_protected_input_unless_included():
    sources = make_source_tables(make_student_frame(90).assign(v7=["Kenya", "Peru", "Nepal"] * 30))
    layout = resolve_layout(sources).layout.replace_column("v7", role="input").replace_column("v7", sensitive=False)
    resolved = resolve_layout(sources, LayoutOptions(layout=layout))
    assert resolved.layout.get_column("v7").role == "protected"
    assert [note.code for note in resolved.notes] == ["inputs-protected"]
    included = resolve_layout(sources, LayoutOptions(layout=layout, include=["v7"])).layout
    assert resolve_layout(sources, LayoutOptions(layout=included)).layout.get_column("v7").role == "input"


def test_flag_that_excludes_race_flags_is_protected():
    frame = make_student_frame(200)
    flags = {
        header: (frame.index % 4 == index) * 1 for index, header in enumerate(["Black", "Asian", "Hispanic", "Cauc"])
    }
    layout = make_cohort(frame.assign(**flags, commuter=(frame.index % 3 == 0) * 1)).layout
    assert (layout.get_column("Cauc").role, layout.get_column("commuter").role) == ("protected", "input")
