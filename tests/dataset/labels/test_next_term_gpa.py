import numpy as np
import pandas as pd
import pytest
from factories import make_source_tables

from core.dataset.cohort import build_cohort
from core.dataset.labels.labelling import build_labels
from core.dataset.labels.next_term_gpa import compute_gpa_bands
from core.dataset.layout_resolution.options import LayoutOptions
from core.dataset.layout_resolution.resolution import resolve_layout
from core.errors import InputError
from core.modeling.preprocessing.encoder import EncodedFeature
from core.modeling.training.sequences import add_sequence_features, build_step_indices

COURSES = [
    # Weighted by credits, A's spring is 3.0. Unweighted it would be 2.0, and the W counts for nothing.
    *(
        ("A", "Fall 2020", 3, "F"),
        ("A", "Spring 2021", 9, "A"),
        ("A", "Spring 2021", 3, "F"),
        ("A", "Spring 2021", 3, "W"),
    ),
    *(("B", "Fall 2020", 3, "B"), ("B", "Fall 2021", 3, "A")),
    *(("C", "Fall 2020", 3, "A"), ("C", "Spring 2021", 3, "D"), ("C", "Fall 2021", 4, "C")),
    *(("D", "Fall 2021", 3, "C"), ("D", "Spring 2022", 3, "")),
]


def make_gpa_cohort(courses=COURSES, **options):
    records = pd.DataFrame(courses, columns=["student_id", "term", "credits", "grade"])
    sources = make_source_tables(pd.DataFrame({"student_id": list("ABCD"), "faculty": "Law"}), records=[records])
    layout = resolve_layout(sources, LayoutOptions(**{"next_term_gpa": True, "ids": ["student_id"]} | options)).layout
    return build_cohort(sources, add_sequence_features(layout))


def test_gpa_bands_use_next_term_and_unlabel_only_pending_students():
    cohort = make_gpa_cohort()
    bands = compute_gpa_bands(cohort.layout.outcome, cohort)
    assert cohort.layout.checkpoint == "term:1"
    assert bands.next_term.codes.tolist() == [3, -1, 0, -1]
    assert list(bands.latest_term) == ["below 2", "3 or more", "3 or more", "2 to under 2.5"]
    assert build_labels(cohort).unlabelled.tolist() == [False, False, False, True]


def test_sequence_step_aggregates_only_its_term():
    cohort = make_gpa_cohort(checkpoint="term:2")
    step_columns = [column for column in cohort.layout.columns if column.span]
    values = cohort.compute_values(step_columns)
    assert {column.span for column in step_columns} == {("start", "term:1"), ("term:1", "term:2")}
    # The second student is absent in term 2, and so has no snapshot.
    np.testing.assert_array_equal(values["Grade average, term 1"], [0, np.nan, 4, 2])
    np.testing.assert_array_equal(values["Grade average, term 2"], [2, np.nan, 1, np.nan])
    np.testing.assert_array_equal(values["Credits attempted, term 2"], [15, np.nan, 3, 3])
    assert add_sequence_features(cohort.layout) == cohort.layout


def test_sequence_steps_keep_measure_index():
    layout = make_gpa_cohort(checkpoint="term:2").layout
    names = ["faculty", "Grade average, term 2", "Grade average, term 1", "Credits attempted, term 2"]
    features = [EncodedFeature(source_column=name, kind="value") for name in names]
    assert build_step_indices(features, layout.columns).tolist() == [[2, -1, 0], [1, 3, 0]]


def test_sequences_omit_excluded_features():
    layout = make_gpa_cohort(checkpoint="term:2", exclude=["Grade average"]).layout
    assert not [column for column in layout.columns if column.span and column.formula == "mean"]


def test_gpa_bands_require_custom_cuts_for_other_scale():
    percentage_courses = [(*row[:3], 40 + 5 * index) for index, row in enumerate(COURSES)]
    with pytest.raises(InputError, match="scale of 4"):
        build_labels(make_gpa_cohort(percentage_courses))
    cohort = make_gpa_cohort(percentage_courses, cut=[60])
    assert compute_gpa_bands(cohort.layout.outcome, cohort).next_term.codes.tolist() == [0, -1, 1, 1]


def test_forecast_requires_records_and_term_checkpoint():
    with pytest.raises(InputError, match="end of a term"):
        build_labels(make_gpa_cohort(checkpoint="day:30"))
    with pytest.raises(InputError, match="--records"):
        resolve_layout(make_source_tables(pd.DataFrame({"gpa": [1.5, 2.5]})), LayoutOptions(next_term_gpa=True))
