"""The simulated university's exports, as source tables with their layout."""

import numpy as np
import pandas as pd

from ... import ASSETS
from ...dataset.layout.schema import Layout
from ...dataset.layout.storage import read_layout
from ...dataset.layout_resolution.options import LayoutOptions
from ...dataset.layout_resolution.resolution import resolve_layout
from ...ingestion.readers.dispatch import InputFile
from ...ingestion.table import SourceTables, Table, build_categorical
from .calendar import CURRENT_TERM, DemoCalendar
from .curriculum import MAX_TERM_COUNT
from .university import University

# The model sees nothing after the first published list, so every list is a forecast.
FIRST_LIST_TERM = CURRENT_TERM - 3
_FIRST_ROW_NUMBER = 2


def export_training_sample(
    university: University, calendar: DemoCalendar, student_count: int
) -> tuple[SourceTables, Layout]:
    """Return a systematic sample of at most `student_count` students, as exported after `FIRST_LIST_TERM`."""
    rows = np.flatnonzero(university.students["intake"] <= FIRST_LIST_TERM)
    sample = rows[np.linspace(0, len(rows) - 1, min(len(rows), student_count), dtype=int)]
    return _export_tables(university, calendar, sample, FIRST_LIST_TERM)


def export_current_records(university: University, calendar: DemoCalendar) -> tuple[SourceTables, Layout]:
    """Return the recent intakes up to `CURRENT_TERM`, including those who left or graduated."""
    rows = np.flatnonzero(university.students["intake"] >= CURRENT_TERM - MAX_TERM_COUNT)
    return _export_tables(university, calendar, rows, CURRENT_TERM)


def _export_tables(
    university: University, calendar: DemoCalendar, rows: np.ndarray, last_term: int
) -> tuple[SourceTables, Layout]:
    term_names = {term: calendar.format_term(term) for term in range(last_term + 1)}
    start_dates = {term: calendar.get_start_date(term).isoformat() for term in term_names}
    students, ids = university.students.iloc[rows], pd.Index(university.students["student_id"])
    students = students.assign(
        intake=students["intake"].map(term_names),
        start_date=students["intake"].map(start_dates),
        graduation_term=students["graduation_term"].map(term_names),
    )
    tables = {"terms": university.terms, "courses": university.courses}
    if last_term == CURRENT_TERM:
        tables["coursework"] = university.coursework
    record_tables = []
    for name, table in tables.items():
        records = table[table["student"].isin(rows)]
        if "term" in records:
            records = records[records["term"] <= last_term]
            records["term"] = pd.Categorical.from_codes(records["term"], pd.Index(term_names.values()))
        records.insert(0, "student_id", pd.Categorical.from_codes(records.pop("student"), ids))
        record_tables.append(_build_table(name, records))
    sources = SourceTables(_build_table("students", students), records=tuple(record_tables))
    layout = read_layout(InputFile.from_path(ASSETS / "demo_layout.toml"))
    layout = layout.copy_with(
        tables=[table for table in layout.tables if table.name in tables],
        columns=[column for column in layout.columns if column.table in (None, *tables)],
    )
    return sources, resolve_layout(sources, LayoutOptions(layout=layout)).layout


def _build_table(name: str, frame: pd.DataFrame) -> Table:
    """Return the table that reading `frame` from a CSV file gives, without the time that writing one takes."""
    columns = {}
    for header in frame.columns:
        codes, values = pd.factorize(frame[header])
        columns[header] = build_categorical(codes, pd.Series(values).astype("str"))
    return Table(f"{name}.csv", pd.DataFrame(columns, index=np.arange(len(frame)) + _FIRST_ROW_NUMBER))
