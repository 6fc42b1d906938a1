import datetime
import io

import pytest
import xlsxwriter
from table_factories import get_table_cells, make_table

from core.errors import InputError
from core.ingestion.readers.dispatch import InputFile, read_table

STUDENT_ROWS = [["id", "gpa", "campus"], *([f"{n:03}", n / 10, "North"] for n in range(40))]
GRADE_ROWS = [["id", "term", "course", "grade"], *([f"{n:03}", "Fall 2020", "Art", "A"] for n in range(40))]


def make_workbook(edit_last_sheet=lambda sheet: None, **sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"default_date_format": "dd/mm/yy"}) as workbook:
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for row_index, row in enumerate(rows):
                sheet.write_row(row_index, 0, row)
        edit_last_sheet(sheet)
    return buffer.getvalue()


def test_read_workbook_formats_cells_as_displayed():
    rows = [["Report"], [], ["id", "n", "gpa", "start"], ["007", 12, 0.1 + 0.2, datetime.date(2020, 9, 1)]]
    cells = get_table_cells(make_table(make_workbook(Data=rows)))
    assert cells == {"id": ["007"], "n": ["12"], "gpa": ["0.3"], "start": ["2020-09-01"]}


def test_read_workbook_fills_vertically_merged_cells():
    rows = [["id", "cohort"], ["1"], ["2"], ["3", "2021"]]
    data = make_workbook(lambda sheet: sheet.merge_range("B2:B3", "2020"), Data=rows)
    assert get_table_cells(make_table(data))["cohort"] == ["2020", "2020", "2021"]


def test_read_workbook_skips_notes_sheet():
    table = make_table(make_workbook(Notes=[["Exported in May"]], Students=STUDENT_ROWS))
    assert len(table) == 40
    assert "'Students' was read" in str(table.notes[0])


def test_read_workbook_requires_sheet_name_for_several_data_sheets(tmp_path):
    data = make_workbook(Students=STUDENT_ROWS, Grades=GRADE_ROWS)
    with pytest.raises(InputError, match="several sheets of data: 'Students', 'Grades'"):
        make_table(data)
    with pytest.raises(InputError, match="has no sheet 'Marks'"):
        make_table(data, sheet="Marks")
    assert "campus" in make_table(data, sheet="students")
    (tmp_path / "book.xlsx").write_bytes(data)
    assert "grade" in read_table(InputFile.from_path(tmp_path / "book.xlsx#Grades"))


@pytest.mark.parametrize(
    ("cell", "expected_message"), [("XFD1", "the limit is 2,000"), ("ZZ1000000", "Clear any stray cell")]
)
def test_read_workbook_rejects_distant_cell_before_allocation(cell, expected_message):
    with pytest.raises(InputError, match=expected_message):
        make_table(make_workbook(lambda sheet: sheet.write(cell, "x"), Data=STUDENT_ROWS))
