import csv
import io

import pandas as pd
from hypothesis import example, given
from hypothesis import strategies as st

from core.reports.exports.writers import export_table
from core.reports.tables.aggregates import count_by_programme

CELL_TEXT = st.text(st.characters(exclude_categories=["Cs", "Cc", "Cn"], include_characters="\n"), min_size=1).filter(
    str.strip
)


@given(st.lists(CELL_TEXT, min_size=1, max_size=5))
@example(["007", "1E5", "=1+1", "{=A1}", "@SUM(A1)", "-2", "+1 555", "http://example.edu", "2026-01-02", 'a "b", c'])
def test_export_xlsx_preserves_ids_and_text(values):
    workbook = io.BytesIO(export_table(pd.DataFrame({"=id": values, "risk": 0.5}), ".xlsx"))
    actual = pd.read_excel(workbook, engine="calamine", dtype=object, keep_default_na=False)
    assert actual.to_dict("list") == {"=id": values, "risk": [0.5] * len(values)}


@given(st.lists(CELL_TEXT, min_size=1, max_size=5))
@example(["007", "=1+1", "@SUM(A1)", "-2", "+1", "\t=1", "a\r=1+1", "José"])
def test_export_csv_preserves_cells_and_escapes_formulas(values):
    text = export_table(pd.DataFrame({"id": values}), ".csv").decode("utf-8-sig")
    actual = [cell for (cell,) in csv.reader(io.StringIO(text, newline=""))][1:]
    assert actual == ["'" * (cell[0] in "=+-@\t\r") + cell for cell in values]


@given(st.lists(st.integers(1, 30), min_size=1, max_size=8))
def test_count_by_programme_pools_small_programmes(sizes):
    group_counts = pd.DataFrame({"programme": [f"P{i}" for i in range(len(sizes))], "band": "High", "students": sizes})
    totals = count_by_programme(group_counts).sum(axis=1)
    assert (totals >= 10).all() and totals.sum() in (0, sum(sizes))
    assert min(sizes) < 10 or len(totals) == len(sizes)


def test_export_continues_text_over_the_excel_cell_limit_in_further_columns():
    values = ["ab" * 40_000, "\N{GRINNING FACE}" * 20_000, "x" * 32_767, "short", None]
    workbook = io.BytesIO(export_table(pd.DataFrame({"note": values, "risk": 0.5}), ".xlsx"))
    table = pd.read_excel(workbook, engine="calamine", dtype=object, keep_default_na=False)
    assert list(table) == ["note", "risk", "note (part 2)", "note (part 3)"]
    chunks = table.drop(columns="risk").to_numpy()
    assert ["".join(row) for row in chunks] == [cell or "" for cell in values]
    assert max(len(chunk.encode("utf-16-le")) // 2 for chunk in chunks.flat) == 32_767
