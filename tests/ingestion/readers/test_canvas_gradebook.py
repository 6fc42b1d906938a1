import numpy as np
import pandas as pd
import pytest
from table_factories import get_table_cells, make_cohort, make_table

from core.errors import InputError

CANVAS = """Student,ID,SIS User ID,Section,Essay (501),Quiz (502),Survey (503),Exam (504),Final Points,Current Score
,,,,Manual Posting,,,,,
    Points Possible,,,,20.00,10.00,0.00,50.00,(read only),(read only)
"Ames, Ada",11,007,A,15.00,10.00,,,25,83.3
"Bell, Bo",12,008,A,,EX,,,0,
"Cruz, Cy",13,009,B,0.00,5.00,,,5,16.7
"Student, Test",99,,A,20.00,10.00,,,30,100
"""


@pytest.mark.parametrize("text", [CANVAS, CANVAS.replace("Points Possible", "Puntos posibles")])
def test_canvas_gradebook_gives_percentages_and_missed_assignments(text):
    table = make_table(text)
    assert get_table_cells(table)["SIS User ID"] == ["007", "008", "009"]
    np.testing.assert_array_equal(table["Essay (%)"].numbers, [75, np.nan, 0])
    # Bo is excused from the quiz, and the exam is not due yet.
    assert list(table["Assignments missed"].numbers) == [0, 0, 1]
    assert list(table["Assignments unmarked"].numbers) == [0, 1, 0]
    assert "Survey (%)" not in table


def test_canvas_gradebook_joins_on_matching_id_column():
    gradebook = pd.DataFrame([line.split(",") for line in CANVAS.replace(", ", " ").replace('"', "").splitlines()])
    cohort = make_cohort({"ID": ["009", "007"]}, joins=[gradebook[1:].set_axis(gradebook.iloc[0], axis=1)])
    assert list(cohort.text_columns["Quiz (%)"].numbers) == [50, 100]


def test_table_with_bracketed_years_is_not_converted():
    assert list(get_table_cells(make_table("ID,GPA (2020)\n1,3.5\n2,2.5\n"))) == ["ID", "GPA (2020)"]


def test_canvas_gradebook_handles_split_names_letters_periods_and_unassigned_work():
    cells = get_table_cells(
        make_table(
            """LastName,FirstName,ID,Section,Essay (501),Lab (502),Current Score (Fall 2020)
    Points Possible,,,,20.00,10.00,(read only)
Ames,Ada,11,A,B+,5.00,80
Bell,Bo,12,A,A,N/A,95
Cruz,Cy,13,B,,N/A,
Diaz,Di,14,B,EX,,
Student,Test,99,A,A,10.00,100
"""
        )
    )
    assert cells["Student"] == ["Ada Ames", "Bo Bell", "Cy Cruz", "Di Diaz"]
    assert cells["Essay (grade)"] == ["B+", "A", "", ""]
    assert cells["Current Score"] == ["80", "95", "", ""]
    assert cells["Assignments missed"] == ["0", "0", "0", "0"]
    assert cells["Assignments unmarked"] == ["0", "0", "1", "1"]


@pytest.mark.parametrize("label", ["Points Possible", "Mögliche Punkte"])
@pytest.mark.parametrize("order", [(0, 3, 4, 2, 5, 1), (0, 3, 4, 5, 2), (0, 2, 3, 0, 1, 2, 4, 5)])
def test_canvas_points_row_is_dropped_at_any_index(label, order):
    lines = CANVAS.replace("Points Possible", label).splitlines()
    table = make_table("\n".join(lines[index] for index in order))
    np.testing.assert_array_equal(table["Essay (%)"].numbers, [75, np.nan, 0])


@pytest.mark.parametrize(
    "text",
    [
        "Student,ID,Survey (5)\nPoints Possible,,0.00\nAda,1,1\nBo,2,0\n",
        "Student,SIS User ID,Quiz (5)\nPuntos posibles,,10\nAda,1,1\nBo,2,0\n",
        "Student,Quiz,Essay\nPoints Possible,10,20\nAda,1,1\nBo,2,0\n",
        f"Student,SIS User ID,SIS Login ID,Quiz (5)\nPunkte,,,10\nAda,1,a,1\nBo,2,b,0\nTestperson,,{'0f' * 20},3\n",
    ],
    ids=["no points", "no ID column", "no ids", "localized test student"],
)
def test_canvas_gradebook_keeps_only_students(text):
    assert get_table_cells(make_table(text))["Student"] == ["Ada", "Bo"]


def test_concatenated_canvas_gradebooks_use_their_own_points():
    text = "Student,ID,Quiz (5)\nPoints Possible,,10\nAda,1,5\nStudent,ID,Quiz (9)\nPoints Possible,,20\nBo,2,5\n"
    assert list(make_table(text)["Quiz (%)"].numbers) == [50, 25]
    with pytest.raises(InputError, match="row 4: another gradebook"):
        make_table(text.replace("Quiz (9)", "Essay (9)"))


def test_canvas_gradebook_keeps_grades_similar_titles_and_zero_point_work():
    table = make_table(
        """Student,ID,HW 1.12 (1),HW 11.2 (2),Lab (3),Lab (4),Bonus (5),A Final Score,Unposted Final Score,Final Grade
Points Possible,,10,10,10,10,0,(read only),(read only),(read only)
Ada,1,1,2,3,4,0,35,25,F
"""
    )
    expected = {"HW 1.12 (%)": 10, "HW 11.2 (%)": 20, "Lab (%)": 30, "Lab #2 (%)": 40, "Lab (4) (%)": 40}
    expected |= {"Bonus (points)": 0, "Assignments missed": 0, "Unposted Final Score": 25}
    assert {header: table[header].numbers[0] for header in expected} == expected
    assert get_table_cells(table)["Final Grade"] == ["F"]
    assert "A Final Score" not in table
