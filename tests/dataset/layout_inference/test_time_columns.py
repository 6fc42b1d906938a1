import numpy as np
import pytest
from table_factories import make_cohort, make_table

from core.dataset.layout_inference.time_columns import infer_time_columns
from core.dataset.value_formats import find_main_seasons
from core.errors import InputError


@pytest.mark.parametrize(
    ("text", "headers", "unit"),
    [
        ("term,credits\nFall 2019,3\n", ("term",), "term"),
        ("Fachsemester,Semester,ECTS\n1,WS 19/20,5\n", ("Semester",), "term"),
        ("Academic Year,Term,credits\n2019-20,Spring,3\n", ("Academic Year", "Term"), "term"),
        ("year,semester,credits\n2019,1,3\n2020,1,3\n", ("year", "semester"), "term"),
        ("year,semester,credits\n1,2,3\n2,1,3\n", ("year", "semester"), "term"),
        ("year,semester,credits\n1,2,3\n2,3,3\n", ("semester",), "term"),
        ("lukukausi,op\nsyksy 2019,5\n", ("lukukausi",), "term"),
        ("term,date,clicks\nFall 2019,2019-09-20,4\n", ("date",), "date"),
        ("term,exam date,credits\nFall 2019,2020-01-20,4\n", ("term",), "term"),
        ("begin date,end date,grade\n2019-09-01,2019-12-20,A\n", ("end date",), "date"),
        ("due date,submitted at\n2019-09-21,2019-09-20 10:00\n", ("submitted at",), "date"),
        ("timecreated,action\n1568980800,viewed\n", ("timecreated",), "date"),
        ("time spent,week\n30,Week 2\n", ("week",), "week"),
        ("date,sum_click\n-10,4\n", ("date",), "day"),
    ],
)
def test_infer_time_columns_returns_headers_and_unit(text, headers, unit):
    assert infer_time_columns(make_table(text), {}) == (headers, unit)


def test_records_without_time_column_are_rejected():
    with pytest.raises(InputError, match="no time column"):
        make_cohort({"student_id": [1, 2]}, records=[{"student_id": [1, 2], "course": [1101, 1215]}])


def test_find_main_seasons_includes_spring_and_excludes_small_summer():
    assert find_main_seasons(np.repeat([201909.0, 202002, 202006, 202009], [100, 75, 10, 70])) == (2, 9)


def test_yearly_records_are_excluded_before_year_end():
    records = {"student_id": [1, 2], "academic year": "2019-20", "credits": 60}
    cohort = make_cohort({"student_id": [1, 2]}, records=[records], checkpoint="day:150")
    assert cohort.layout.terms_per_year == 1
    assert not cohort.compute_values([cohort.layout.get_column("Credits attempted")]).any(axis=None)
