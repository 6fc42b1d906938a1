import pytest
from table_factories import compute_formula_features, make_cohort, make_text_column

from core.dataset.layout_inference.columns import infer_kind

CIP_CODES = ["13.1202", "51.3801", "42.0101", "52.0201", "9.0102"]


@pytest.mark.parametrize(
    ("header", "values", "expected"),
    [
        ("Major1", CIP_CODES, "category"),
        ("x7", [*CIP_CODES, "-1.0"], "category"),
        ("x7", ["131202", "513801", "420101", "520201"], "category"),
        ("CIP", ["13.12", "51.38", "42.01"], "category"),
        ("dept_no", ["12", "47", "83"], "category"),
        ("Major GPA", ["3.125", "2.667", "3.501"], "number"),
        ("x7", ["10.8", "13.9", "9.4", "16.2"], "number"),
        ("x7", ["13.1267", "51.3845", "42.0188", "9.4432"], "number"),
        ("x7", ["25000", "31500", "48000"], "number"),
    ],
)
def test_infer_kind_distinguishes_codes_from_amounts(header, values, expected):
    assert infer_kind(make_text_column(values * 5, header)) == expected


@pytest.mark.parametrize("header", ["Major1", "Fach"])
def test_codes_in_records_give_the_latest_value(header):
    students = [f"S{index}" for index in range(20)]
    records = {"student_id": students * 2, "term": ["Fall 2020"] * 20 + ["Spring 2021"] * 20}
    cohort = make_cohort(
        {"student_id": students, "campus": "North"},
        records=[records | {header: CIP_CODES * 4 + [*CIP_CODES[:0:-1], "-1.0"] * 4}],
    )
    assert list(compute_formula_features(cohort)[f"{header}, latest"][:5]) == [*CIP_CODES[:0:-1], CIP_CODES[-1]]
