import pandas as pd
import pytest
from factories import make_source_tables
from table_factories import compute_formula_features, make_cohort

from core.dataset.cohort import build_cohort
from core.dataset.layout_resolution.resolution import resolve_layout
from core.errors import InputError
from core.findings import render_messages
from core.workspace.repositories.students.ownership import RowOwnership

STUDENTS = {"student_id": ["007", "7", "008"], "gpa": [3.5, 2.5, 1.5]}


def get_raw_values(cohort, name):
    return list(cohort.text_columns[name].to_strings())


def test_join_matches_raw_ids_and_reports_unmatched_on_both_sides():
    cohort = make_cohort(STUDENTS, joins=[{"Student ID": ["7", "007", "9"], "loan": [10, 20, 30]}])
    assert get_raw_values(cohort, "loan") == ["20", "10", ""]
    assert render_messages(cohort.collect_findings()) == [
        "1 of 3 students have nothing in joined0.csv (rows 4).",
        "1 of 3 rows of joined0.csv match no student, and were not used.",
    ]


def test_join_infers_key_from_values():
    cohort = make_cohort(STUDENTS, joins=[{"loan": [7, 8], "learner": ["008", "007"]}])
    assert get_raw_values(cohort, "loan") == ["8", "", "7"]


def test_join_matches_email_key():
    emails = ["a@x.edu", "b@x.edu", "c@x.edu"]
    cohort = make_cohort(STUDENTS | {"email": emails}, joins=[{"login": ["C@x.edu", "a@x.edu"], "visits": [4, 9]}])
    assert get_raw_values(cohort, "visits") == ["9", "", "4"]


def test_join_matches_composite_key():
    enrolments = {"student_id": ["S1", "S1", "S2"], "module": ["Art", "Law", "Art"]}
    fees = {"module": ["Law", "Art", "Art"], "student_id": ["S1", "S2", "S1"], "fee": [10, 20, 30]}
    assert get_raw_values(make_cohort(enrolments, joins=[fees]), "fee") == ["30", "10", "20"]


def test_join_supports_many_to_one_key():
    cohort = make_cohort(
        STUDENTS | {"major": ["Art", "Law", "Art"]}, joins=[{"major": ["Law", "Art"], "size": [80, 40]}]
    )
    assert get_raw_values(cohort, "size") == ["40", "80", "40"]


def test_join_preserves_row_count():
    assert len(make_cohort(STUDENTS, joins=[{"student_id": ["7", "7"], "loan": [10, 10]}])) == 3
    with pytest.raises(InputError, match=r"differing rows for one 'student_id': '7' in row 3.*--records"):
        make_cohort(STUDENTS, joins=[{"student_id": ["7", "7"], "loan": [10, 20]}])


@pytest.mark.parametrize("graduation_times", [["Fall 2023", "Spring 2021"], ["2023-12-15", "2021-05-20"]])
def test_join_selects_earliest_degree_and_marks_it_as_leak(graduation_times):
    cohort = make_cohort(
        STUDENTS, joins=[{"student_id": "7", "graduated_on": graduation_times, "award": ["MSc", "BSc"]}]
    )
    assert get_raw_values(cohort, "award") == ["", "BSc", ""]
    assert cohort.layout.get_column("award").role == "leak"
    assert cohort.layout.tables[0].time == ("graduated_on",)


@pytest.mark.parametrize(("time", "expected"), [((), "BSc"), (("applied",), "MSc")], ids=["0.2.0", "explicit"])
def test_join_selects_earliest_row_by_layout_time(time, expected):
    degrees = {"graduated_on": ["Fall 2023", "Spring 2021"], "applied": ["2017-01-20", "2018-01-20"]}
    sources = make_source_tables(
        pd.DataFrame(STUDENTS), joins=[pd.DataFrame({"student_id": "7", "award": ["MSc", "BSc"]} | degrees)]
    )
    layout = resolve_layout(sources).layout
    cohort = build_cohort(sources, layout.copy_with(tables=[layout.tables[0].copy_with(time=time)]))
    assert get_raw_values(cohort, "award") == ["", expected, ""]


@pytest.mark.parametrize(
    ("cohort", "table", "expected"),
    [
        (STUDENTS, {"student_id": ["8", "9"], "loan": 1}, "007 is not 7"),
        (STUDENTS, {"room": ["A", "B"], "seats": [20, 30]}, "shares no key"),
        ({"gpa": [3.5, 2.5]}, {"student_id": ["8", "9"], "loan": 1}, "no id column"),
    ],
)
def test_join_rejects_table_without_matches(cohort, table, expected):
    with pytest.raises(InputError, match=expected):
        make_cohort(cohort, joins=[table])


def test_records_with_same_headers_are_concatenated_and_deduplicated():
    fall, spring = ({"student_id": ["007", "7"], "term": term, "credits": 5} for term in ("Fall 2020", "Spring 2021"))
    assert list(compute_formula_features(make_cohort(STUDENTS, records=[fall, spring, fall]))["Credits attempted"]) == [
        10,
        10,
        0,
    ]


@pytest.mark.parametrize(
    ("cohort_ids", "table_ids"),
    [
        (["70442", "20648", "1234567"], ["1234567", "0070442", "0020648"]),
        (["0070442", "0020648", "1234567"], ["1234567", "70442.0", "20648"]),
        (["070442", "020648", "123456"], ["00123456", "00070442", "00020648"]),
    ],
)
def test_join_and_row_ownership_ignore_uniform_zero_padding(cohort_ids, table_ids):
    students = pd.DataFrame({"student_id": cohort_ids, "campus": "North"})
    aid = pd.DataFrame({"ref": table_ids, "campus": "North", "loan": [3, 1, 2]})
    sources = make_source_tables(students, joins=[aid])
    layout = resolve_layout(sources).layout
    assert get_raw_values(build_cohort(sources, layout), "loan") == ["1", "2", "3"]
    ownership = RowOwnership(sources, layout, 1)
    assert list(ownership.get_owners(sources.joins[0])) == list(ownership.student_keys[[2, 0, 1]])


def test_join_with_unmatched_ids_names_id_column_and_not_shared_category():
    aid = {"ID": ["X1", "X2"], "campus": "North", "loan": [1, 2]}
    with pytest.raises(InputError, match="holds the ids in 'student_id'"):
        make_cohort(STUDENTS | {"campus": "North"}, joins=[aid])
