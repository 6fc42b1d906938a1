import numpy as np
import pytest
from table_factories import get_table_cells, make_table

from core.dataset.layout_resolution.resolution import resolve_layout
from core.ingestion.table import SourceTables

ROWS = "A1,4.00,6.00,70.00,80.00,1758000000\nA2,-,3.00,-,3.00,1758000000\nA3,-,-,9.00,9.00,1758000000\n"


@pytest.mark.parametrize(
    ("header", "expected_header"),
    [
        (
            "ID number,Quiz: One (Real),Quiz: One (Real),Assignment: Part 1: Essay (Real),Course total (Real),"
            "Last downloaded from this course",
            "Quiz total (Real)",
        ),
        (
            "ID,Test\xa0: Un (Brut),Test\xa0: Deux (Brut),Devoir\xa0: Essai (Brut),Total du cours (Brut),Téléchargé",
            "Test total (Brut)",
        ),
        (
            "学号,测验：一 (实得分数),测验：二 (实得分数),作业：论文 (实得分数),课程总分 (实得分数),最后下载",
            "测验 total (实得分数)",
        ),
    ],
)
def test_moodle_grades_sum_activity_types_and_ignore_download_time(header, expected_header):
    table = make_table(f"{header}\n{ROWS}")
    np.testing.assert_array_equal(table[expected_header].numbers, [10, 3, np.nan])
    layout = resolve_layout(SourceTables(table)).layout
    assert layout.get_column(header.split(",")[-1]).role == "ignored"
    assert len(table.columns) == 8


def test_moodle_grades_average_percentages_and_blank_unmarked_letters():
    table = make_table(
        "ID number,Quiz: A (Percentage),Quiz: A (Letter),Quiz: B (Percentage),Course total (Percentage)\n"
        "A1,40.00 %,F,60.00 %,50.00 %\nA2,-,-,30.00 %,30.00 %\n"
    )
    assert list(table["Quiz average (Percentage)"].numbers) == [50, 30]
    assert get_table_cells(table)["Quiz: A (Letter)"] == ["F", ""]


def test_table_with_units_and_long_ids_is_not_converted():
    table = make_table("Fees: paid (EUR),Fees: due (EUR),student\n1,2,2019000001\n3,4,2019000002\n")
    assert list(get_table_cells(table)) == ["Fees: paid (EUR)", "Fees: due (EUR)", "student"]
