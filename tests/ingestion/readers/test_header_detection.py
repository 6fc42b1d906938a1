import pytest
from table_factories import get_table_cells, make_table

HEADER = "id,campus,gpa,credits\n"
ROWS = "1,North,3.5,10\n2,South,2.5,20\n3,North,1.5,30\n4,South,2.0,15\n"


@pytest.mark.parametrize(
    "text",
    [
        "Retention report\nPrinted, 3 May 2024\n\n" + HEADER + ROWS,
        "Student,,Results,\n" + HEADER + ROWS,
        HEADER + ",,points,ECTS\n" + ROWS,
        HEADER + "--,------,---,-------\n" + ROWS,
        HEADER + ROWS.replace("\n", "\n\n,,,\n"),
        HEADER + ROWS + "Total,,9.5,75\n",
        HEADER + ROWS + "Gesamt:,,9.5,75\n\nPrinted by the registry,,,\n",
        HEADER + ROWS + "(4 rows)\n",
        HEADER + ROWS.replace("3,N", "Subtotal,,6,30\n3,N") + "Subtotal,,3.5,45\n",
        HEADER + ROWS.replace("3,N", HEADER + "3,N"),
        "```csv\n" + HEADER + ROWS + "```\n",
    ],
)
def test_build_table_drops_non_data_rows(text):
    assert get_table_cells(make_table(text)) == get_table_cells(make_table(HEADER + ROWS))


def test_build_table_reports_skipped_totals():
    assert "row 6" in str(make_table(HEADER + ROWS + "Total,,9.5,75\n").notes[0])


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "9,East,absent,?\n" + ROWS,
        HEADER + ROWS + "5,,,\n",
        "name,gpa\nAda,1\nSoma,2\nLee,3\nMean,4\nKim,2\n",
    ],
)
def test_build_table_keeps_unusual_data_rows(text):
    assert len(make_table(text)) == 5


def test_build_table_preserves_row_numbers():
    assert list(make_table("Title\n\n" + HEADER + "\n" + ROWS)["id"].row_numbers) == [5, 6, 7, 8]


def test_column_lookup_ignores_case_spacing_and_punctuation():
    table = make_table('" Student  ID ","GPA (term 1)",年龄\n1,2,3\n')
    assert [table[name].name for name in ("student_id", "gpa term-1", "年龄")] == ["Student ID", "GPA (term 1)", "年龄"]


def test_build_table_renames_duplicate_headers_and_drops_identical_columns():
    table = make_table("id,grade,Grade,id,\n1,A,B,1,x\n2,C,D,2,y\n")
    assert list(get_table_cells(table)) == ["id", "grade", "Grade (2)", "Column 5"]


def test_locale_format_of_one_column_applies_to_others():
    table = make_table("gpa;fee;born;start\n3,5;1.200;25/03/2001;01/09/2020\n2,25;2.500;01/02/2000;01/09/2021\n")
    assert list(table["fee"].numbers) == [1200, 2500]
    assert table["start"].dates[0] == make_table("d\n2020-09-01\n")["d"].dates[0]


def test_decimal_comma_implies_day_first():
    assert make_table("gpa;start\n3,5;01/09/2020\n").locale_format.day_first
    assert make_table("gpa,start\n3.5,01/09/2020\n").locale_format.day_first is None
