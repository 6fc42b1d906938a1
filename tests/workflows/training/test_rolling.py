import numpy as np
import pandas as pd
import pytest
from snapshot_factories import (
    TERMS,
    get_term_indices,
    make_term_export,
    make_week_export,
    plan_export,
    resolve_export,
    resolve_term_export,
    resolve_week_export,
)

from core.dataset.features.percentile_ranks import enable_percentile_ranks
from core.errors import InputError
from core.modeling.training.recipes import get_recipe
from core.workflows.training.external_validation import validate_externally
from core.workflows.training.pipeline import train_model
from core.workflows.training.recipe_requirements import extend_layout


@pytest.fixture(scope="module")
def term_export():
    return make_term_export()


def list_codes(plan):
    return [finding.code for finding in plan.warnings]


def test_weekly_model_is_default_and_lists_test_enrolments_at_most_once():
    sources, layout = resolve_week_export(*make_week_export())
    result = train_model(sources, layout.copy_with(checkpoint=None), get_recipe("default"))
    card, plan = result.model.card, result.plan
    assert card.layout.checkpoint == "every-week"
    assert card.layout.get_column("Week of study") in card.feature_columns
    assert card.evaluation.test_intakes == ("Fall 2020",)
    assert card.evaluation.stack.scores.auc.value > 0.7
    assert not set(plan.cohort.student_ids[plan.split.train]) & set(plan.cohort.student_ids[plan.split.test])
    holdout = result.score_holdout()
    listed_ids = list(holdout.cohort.student_ids[holdout.rows])
    assert len(listed_ids) == len(set(listed_ids)) == card.evaluation.test_rows
    assert set(listed_ids) <= set(plan.cohort.student_ids[plan.split.test])
    assert list(holdout.cohort.text_columns["outcome"].to_strings()[holdout.rows]) == list(result.holdout_outcomes)
    np.testing.assert_array_equal(holdout.values["Week of study"], holdout.cohort.snapshots.stages[holdout.rows])


def test_external_validation_tests_terms_after_training(term_export):
    students, degrees, records = term_export
    earlier_degrees = degrees[get_term_indices(degrees["graduation_term"]) <= 10]
    earlier_export = resolve_term_export(students, earlier_degrees, records[get_term_indices(records["term"]) <= 10])
    model = train_model(*earlier_export, get_recipe("default")).model
    assert model.card.evaluation.test_times[-1] == TERMS[8]
    validation = validate_externally(resolve_term_export(*term_export)[0], model)
    cohort, rows = validation.holdout_list.cohort, validation.holdout_list.rows
    assert set(map(cohort.timeline.format_time, cohort.snapshots.times[rows].tolist())) == set(TERMS[9:13])
    assert len(set(rows)) == len(validation.outcomes) < validation.model.card.evaluation.rolling.test_snapshots
    with pytest.raises(InputError, match="was trained on students"):
        validate_externally(earlier_export[0], model)


def test_horizon_counts_from_each_snapshot(term_export):
    _, degrees, records = term_export
    plan = plan_export(*resolve_term_export(*term_export))
    attended = set(zip(records["student_id"], get_term_indices(records["term"]), strict=True))
    graduated = dict(zip(degrees["student_id"], get_term_indices(degrees["graduation_term"]), strict=True))
    expected = {
        (student, TERMS[index]): (student, index + 2) in attended or graduated.get(student, 99) <= index + 2
        for student, index in attended
        if index + 2 < len(TERMS) and graduated.get(student) != index
    }
    cohort, rows = plan.cohort, plan.labels.labelled_rows
    keys = zip(cohort.student_ids[rows], map(cohort.timeline.format_time, cohort.snapshots.times[rows]), strict=True)
    assert dict(zip(keys, plan.labels.outcomes[rows] == "Stayed", strict=True)) == expected


def test_audit_excludes_career_columns_and_keeps_running_totals(term_export):
    students, degrees, records = term_export
    careers = records.groupby("student_id").agg(total=("credits_earned", "sum"), last_term=("term", "last"))
    careers = careers.loc[students["student_id"]]
    has_left = ~careers.index.isin(degrees["student_id"]) & (careers["last_term"] != TERMS[-1]).to_numpy()
    students = students.assign(x1=careers["total"].to_numpy(), x2=np.where(has_left, "Code P", "Code Q"))
    screening = plan_export(*resolve_term_export(students, degrees, records, include=["final_gpa"])).screening
    assert {column.name for column in screening.leaks} == {"x1", "x2"}
    assert "degree table" in screening.exclusion_reasons["final_gpa"]
    assert {"entry_score", "Term of study"} <= {column.name for column in screening.features}
    assert "total" in {column.formula for column in screening.features}


def test_dated_column_is_missing_until_known(term_export):
    sources, layout = resolve_term_export(*term_export)
    plan = plan_export(sources, layout.replace_column("entry_score", known_at="term:3"))
    values = plan.build_dataset().values
    np.testing.assert_array_equal(values["entry_score"].isna(), plan.cohort.snapshots.stages < 3)


def test_stages_that_decide_final_outcome_are_dropped(term_export):
    students, _, records = term_export
    indices = pd.Series(get_term_indices(records["term"]))
    stages = indices - indices.groupby(records["student_id"]).transform("min") + 1
    has_returned = students["student_id"].isin(records["student_id"][stages >= 3])
    students = students.assign(outcome=np.where(has_returned, "Stayed", "Left"))
    plan = plan_export(*resolve_export(students, records=[records]))
    assert set(plan.cohort.snapshots.stages[plan.labels.labelled_rows]) == {1, 2}
    assert "outcome-decided" in list_codes(plan)


def test_weekly_training_warns_without_leaving_dates():
    students, records = make_week_export()
    assert "leaving-dates-missing" not in list_codes(plan_export(*resolve_week_export(students, records)))
    undated = resolve_week_export(students.drop(columns="withdrawal_day"), records, left_on=None)
    assert "leaving-dates-missing" in list_codes(plan_export(*undated))


def test_weekly_snapshots_are_sampled_by_seed():
    export = resolve_week_export(*make_week_export())
    first, same, other = (plan_export(*export, seed).cohort.snapshots.days.tolist() for seed in (0, 0, 1))
    assert first == same != other


def test_next_term_gpa_labels_every_term(term_export):
    students, _, records = term_export
    plan = plan_export(*resolve_export(students, records=[records], next_term_gpa=True, checkpoint="every-term"))
    cohort, rows = plan.cohort, plan.labels.labelled_rows
    next_terms = [cohort.timeline.format_time(time + 1) for time in cohort.snapshots.times[rows].tolist()]
    gpas = records.set_index(["student_id", "term"])["term_gpa"][
        [*zip(cohort.student_ids[rows], next_terms, strict=True)]
    ]
    np.testing.assert_array_equal(plan.labels.outcomes[rows] == "below 2", gpas < 2)
    assert plan.split.kind == "later-time"


def test_within_intake_ranks_compare_one_week():
    sources, layout = resolve_week_export(*make_week_export())
    plan = plan_export(sources, enable_percentile_ranks(layout))
    ranks = plan.build_dataset().values["entry_score"]
    assert ranks.between(0, 100).all() and abs(ranks.mean() - 50) < 3


def test_sequence_recipe_asks_for_fixed_checkpoint(term_export):
    with pytest.raises(InputError, match="needs a fixed checkpoint"):
        extend_layout(get_recipe("bilstm"), resolve_term_export(*term_export)[1])
