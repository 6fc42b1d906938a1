"""Each locale's export, read with no options, is compared with the ground truth that it was generated from."""

from functools import cache

import numpy as np
import pytest
from locale_fixtures import COHORT_FIELDS, CREDITS_PER_COURSE, LOCALE_EXPORTS, generate_ground_truth
from table_factories import make_table

from core.dataset.cohort import build_cohort
from core.dataset.labels.labelling import build_labels
from core.dataset.layout.schema import ColumnSpec, Layout
from core.dataset.layout_resolution.options import LayoutOptions
from core.dataset.layout_resolution.resolution import resolve_layout
from core.ingestion.readers.dispatch import ReadOptions, read_sources
from core.ingestion.table import SourceTables
from core.modeling.training.recipes import get_recipe
from core.workflows.datasets.validation import validate_cohort
from core.workflows.scoring.pipeline import score_cohort
from core.workflows.training.pipeline import train_model

parametrize_locales = pytest.mark.parametrize("country", LOCALE_EXPORTS)


def read_export(country, cohort, records):
    export = LOCALE_EXPORTS[country]
    options = ReadOptions(encoding="cp1251" if export.encoding == "cp1251" else None)
    return read_sources(export.write_file(cohort, "students"), [], [export.write_file(records, "courses")], options)


@cache
def validate_export(country):
    sources = read_export(
        country, LOCALE_EXPORTS[country].make_cohort_frame(), LOCALE_EXPORTS[country].make_record_frame()
    )
    return sources, validate_cohort(sources, resolve_layout(sources, LayoutOptions(checkpoint="term:1")).layout)


@parametrize_locales
def test_resolve_layout_infers_roles_and_kinds(country):
    layout = validate_export(country)[1].cohort.layout
    columns = {field: layout.get_column(LOCALE_EXPORTS[country].get_header(field)) for field in COHORT_FIELDS}
    roles = ["id", "name", "protected", "protected", "intake", "input", "input", "input", "left_on", "outcome"]
    assert {field: column.role for field, column in columns.items()} == dict(zip(COHORT_FIELDS, roles, strict=True))
    assert (columns["programme"].kind, columns["programme"].programme) == ("category", True)
    assert (columns["entry"].kind, columns["later"].known_at) == ("number", "term:2")


@parametrize_locales
def test_validation_labels_outcomes_and_early_leavers(country):
    students, result = generate_ground_truth()[0], validate_export(country)[1]
    assert result.training_error is None
    assert list(result.cohort.student_ids) == list(students["id"])
    assert list(~result.cohort.snapshots.is_enrolled) == list(students["leaves_early"])
    assert list(result.labels.outcomes.isin(result.labels.at_risk)) == list(
        students["leaves"] & ~students["leaves_early"]
    )
    assert list(result.labels.unlabelled) == list(students["year"] == 2022)
    assert set(students["year"][result.plan.split.test]) == {2021}
    assert "after the checkpoint" in result.exclusion_reasons[LOCALE_EXPORTS[country].get_header("later")]


@parametrize_locales
@pytest.mark.parametrize("term_count", [1, 2])
def test_record_features_cover_only_terms_up_to_checkpoint(country, term_count):
    students, courses = generate_ground_truth()
    sources, result = validate_export(country)
    cohort = build_cohort(sources, result.cohort.layout.copy_with(checkpoint=f"term:{term_count}"))
    features = cohort.compute_values([column for column in cohort.layout.columns if column.formula])[
        (students["year"] < 2022) & ~students["leaves_early" if term_count == 1 else "leaves"]
    ]
    visible_courses = courses[courses["term"] < term_count]
    passed = (visible_courses["level"] >= 0.4).groupby(visible_courses["row"])
    np.testing.assert_array_equal(features["Credits attempted"], CREDITS_PER_COURSE * passed.size()[features.index])
    np.testing.assert_array_equal(features["Credits earned"], CREDITS_PER_COURSE * passed.sum()[features.index])
    failed = features.get("Courses failed", features.filter(like="Grades below").sum(axis=1))
    np.testing.assert_array_equal(failed, (passed.size() - passed.sum())[features.index])


@parametrize_locales
def test_retention_outcome_is_derived_from_records(country):
    students, sources = generate_ground_truth()[0], validate_export(country)[0]
    labels = build_labels(
        build_cohort(sources, resolve_layout(sources, LayoutOptions(enrolled_after=1, checkpoint="term:1")).layout)
    )
    assert list(labels.unlabelled) == list(students["year"] == 2022)
    assert list(labels.outcomes == "Left") == list(students["leaves"] & ~students["leaves_early"])


@pytest.mark.parametrize("country", ["German", "Brazilian", "Korean", "Canadian"])
def test_new_intake_scores_identically_in_separate_file(country):
    sources, result = validate_export(country)
    model = train_model(sources, result.cohort.layout, get_recipe()).model
    cohort, records = LOCALE_EXPORTS[country].make_cohort_frame(), LOCALE_EXPORTS[country].make_record_frame()
    new_intake = cohort[result.labels.unlabelled].iloc[:, :-2]
    separate_result = score_cohort(
        read_export(country, new_intake, records[records.iloc[:, 0].isin(new_intake.iloc[:, 0])]), model
    )
    combined_result = score_cohort(sources, model, result.labels.unlabelled)
    np.testing.assert_allclose(separate_result.explanation.risk, combined_result.explanation.risk)


@pytest.mark.parametrize(("decimal", "expected"), [(",", [1.25, 2.5]), (None, [1250, 2500])])
def test_layout_decimal_mark_applies_to_comma_delimited_file(decimal, expected):
    layout = Layout(name="fees", decimal=decimal, columns=[ColumnSpec(name="fee")])
    cohort = build_cohort(SourceTables(make_table('id,fee\nA,"1,250"\nB,"2,500"\n')), layout)
    assert list(cohort.compute_values(list(layout.columns))["fee"]) == expected
