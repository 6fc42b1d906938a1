from contextlib import suppress

import pandas as pd
from factories import make_input_file
from hypothesis import given, settings
from hypothesis import strategies as st
from table_factories import compute_formula_features, make_cohort, make_student_frame

from core.dataset.layout.storage import read_layout, serialize_layout
from core.dataset.layout_resolution.options import LayoutOptions
from core.dataset.layout_resolution.resolution import resolve_layout
from core.errors import InputError
from core.ingestion.readers.dispatch import InputFile, read_sources
from core.workflows.datasets.validation import validate_cohort

HEADERS = "cohort|start date|left on|outcome|sex|term|year|week|date|due date|grade|credits|status|graduation term|%|"
VALUE_GROUPS = (
    "Fall 2019|Spring 2020|Fall 2020",
    "2019|2020|201908",
    "2020-09-13|2021-01-20 10:00",
    "01/02/2020|31.12.9999",
    "1|2|3|-4",
    "1,234|0|1e30|12/20",
    "A|B|F|W",
    "Dropout|Graduate",
    "?|",
    "",
)
cell_values = st.sampled_from(VALUE_GROUPS).map(lambda group: group.split("|")) | st.lists(
    st.text(max_size=6), min_size=1
)


@st.composite
def generate_tables(draw):
    """Pairs keyword headers with values that may not match them, which is where inference fails."""
    row_count = draw(st.sampled_from([1, 4, 70]))
    headers = draw(st.lists(st.sampled_from(HEADERS.split("|")) | st.text(max_size=5), min_size=1, max_size=5))
    columns = {header: (draw(cell_values) * row_count)[:row_count] for header in headers}
    return make_input_file(pd.DataFrame({"student_id": [f"S{n}" for n in range(row_count)]} | columns))


@settings(max_examples=150)
@given(
    cohort=generate_tables() | st.binary().map(lambda data: InputFile("cohort.csv", data)),
    joins=st.lists(generate_tables(), max_size=1),
    records=st.lists(generate_tables(), max_size=1),
    checkpoint=st.sampled_from([None, "term:1", "day:30"]),
    enrolled_after=st.sampled_from([None, None, 1]),
)
def test_resolve_layout_returns_layout_or_raises_input_error(cohort, joins, records, checkpoint, enrolled_after):
    with suppress(InputError):
        sources = read_sources(cohort, joins, records)
        layout = resolve_layout(sources, LayoutOptions(checkpoint=checkpoint, enrolled_after=enrolled_after)).layout
        assert all(layout.find_column(text_column.name) for text_column in sources.cohort.columns.values())
        assert (
            read_layout(InputFile("saved.toml", serialize_layout(layout).encode())).column_names == layout.column_names
        )
        result = validate_cohort(sources, layout)
        assert all(result.warnings)
        assert len(compute_formula_features(result.cohort)) == len(sources.cohort)


def test_resolve_layout_infers_intake_and_start_in_either_column_order():
    columns = {"start_date": ["2020-09-13"], "cohort": ["Fall 2020"], "left_on": [""]}
    for frame in (columns, dict(reversed(columns.items()))):
        layout = make_cohort(frame).layout
        assert (layout.get_columns_by_role("intake")[0].name, layout.start) == ("cohort", ("start_date",))


def test_known_at_uses_inferred_terms_per_year():
    records = {"student_id": "A1", "term": ["2020-21 T1", "2020-21 T2", "2020-21 T3"]}
    layout = make_cohort({"student_id": ["A1"], "year1_gpa": 2.5}, records=[records]).layout
    assert layout.get_column("year1_gpa").known_at == "term:3"


def test_single_year_column_is_intake():
    assert make_cohort({"year": [2019, 2020], "gpa": [2.5, 3.5]}).layout.get_column("year").role == "intake"


def test_secondary_id_does_not_replace_missing_student_id():
    frame = make_student_frame().assign(course=["MATH", "ART"] * 200)
    saved_layout = make_cohort(frame, ids=["student_id", "course"]).layout
    assert make_cohort(frame.drop(columns="student_id"), layout=saved_layout).layout.ids == ()
    renamed = frame.rename(columns={"student_id": "student_number"})
    assert make_cohort(renamed, layout=saved_layout).layout.ids == ("student_number", "course")
