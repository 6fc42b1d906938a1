"""A layout whose time was never checked, as 0.2.0 saved it, is tested on the training data."""

from dataclasses import replace

import pytest
from calendar_factories import CalendarFormat, generate_records
from factories import make_source_tables
from table_factories import compute_formula_features, make_cohort

from core.dataset.cohort import build_cohort
from core.dataset.layout.schema import ColumnSpec, Layout, TableSpec
from core.dataset.layout_resolution.options import LayoutOptions
from core.dataset.layout_resolution.resolution import LayoutResolver, resolve_layout
from core.workflows.datasets.stored_cohorts import resolve_training_layout

SEASONS = CalendarFormat((("Fall", 0), ("Spring", 0)), intake="term")


def make_unchecked_layout(records, **time_fields):
    keys = {"student_id": "student_id"}
    return Layout(
        name="saved",
        ids=["student_id"],
        checkpoint="term:1",
        tables=[TableSpec(name="terms", use="records", headers=list(records), keys=keys, unit="term", **time_fields)],
        columns=[
            ColumnSpec(name="student_id", kind="text", role="id"),
            ColumnSpec(name="cohort", kind="category", role="intake"),
            ColumnSpec(name="Credits", table="terms", formula="total", operands=["credits"]),
        ],
    )


@pytest.mark.parametrize(
    ("calendar", "time_fields"),
    [
        (CalendarFormat((("1", 0), ("3", 0), ("6", 0))), {"time": ["term"]}),
        (SEASONS, {"time": ["year", "term"], "seasons": [2, 9]}),
    ],
)
def test_saved_time_is_corrected_for_training_only(calendar, time_fields):
    students, records = generate_records(calendar)
    sources, layout = make_source_tables(students, records=[records]), make_unchecked_layout(records, **time_fields)
    resolved = resolve_layout(sources, LayoutOptions(layout=layout))
    assert set(compute_formula_features(build_cohort(sources, resolved.layout))["Credits"]) == {1}
    assert "layout-time-corrected" in {note.code for note in resolved.notes}
    assert resolve_layout(sources, LayoutOptions(layout=resolved.layout)).layout == resolved.layout
    scoring_spec = LayoutResolver(sources, LayoutOptions(layout=layout), is_scoring=True).resolve().layout.tables[0]
    assert (scoring_spec.time, scoring_spec.term_order) == (layout.tables[0].time, ())


def test_saved_time_that_fits_is_unchanged():
    students, records = generate_records(CalendarFormat((("Fall", 0), ("Spring", 1))))
    layout = make_unchecked_layout(records, time=["year", "term"], seasons=[2, 9])
    assert make_cohort(students, records=[records], layout=layout).layout.tables == layout.tables


def test_saved_answer_is_not_asked_again():
    students, records = generate_records(replace(SEASONS, intake="year"), exit_rate=0, skip_rate=0)
    layout = make_cohort(students, records=[records], term_order=["Spring,Fall"]).layout
    assert make_cohort(students, records=[records], layout=layout).layout.tables == layout.tables


def test_saved_year_columns_are_dated_unless_confirmed():
    students = generate_records(replace(SEASONS, intake="year"))[0]
    grants = {f"{year} Grant": (students.index + 1) * (students["cohort"] <= str(year)) for year in range(2016, 2021)}
    columns = [ColumnSpec(name=name, confirmed=name == "2016 Grant") for name in grants]
    layout = Layout(name="saved", columns=[ColumnSpec(name="cohort", kind="category", role="intake"), *columns])
    layout = make_cohort(students.assign(**grants), layout=layout).layout
    assert [layout.get_column(name).role for name in grants] == ["input", *["ignored"] * 4]
    assert layout.get_column("Grant, year 2").known_at == "term:4"


def test_stored_cohort_is_trained_with_corrected_time():
    students, records = generate_records(SEASONS)
    layout = make_unchecked_layout(records, time=["year", "term"], seasons=[2, 9])
    layout = resolve_training_layout(make_source_tables(students, records=[records]), layout)
    assert layout.tables[0].term_order == ("Fall", "Spring")
