"""Tests the published methods' features, selection rules and splits."""

import numpy as np
import pandas as pd
import pytest
from factories import (
    THREE_CLASSES,
    make_cohort_frame,
    make_fast_recipe,
    make_small_hlr_stack_recipe,
    make_source_tables,
    make_term_histories,
    train_test_model,
)
from table_factories import compute_formula_features

from core.dataset.cohort import build_cohort
from core.dataset.features.hlr_stack_features import add_hlr_stack_features
from core.dataset.layout.storage import load_builtin_layouts
from core.dataset.layout_resolution.options import LayoutOptions
from core.dataset.layout_resolution.resolution import resolve_layout
from core.errors import InputError
from core.evaluation.analyses.rfe import rank_features
from core.ingestion.readers.dispatch import InputFile
from core.model_file.archive import read_model, serialize_model
from core.modeling.metrics import compute_minority_stability_score
from core.modeling.splits import split_randomly
from core.modeling.training.feature_selection import select_features
from core.modeling.training.recipes import get_recipe
from core.modeling.training.stacking import fit_stack
from core.modeling.training.training_data import create_thread_pool
from core.reports.charts.factors import plot_multiclass_rfe_ranking
from core.reports.html.model_reports import render_report
from core.reports.tables import folds
from core.scoring.what_if import apply_changes
from core.workflows.training.analyses import run_analyses
from core.workflows.training.recipe_requirements import extend_layout


def compute_recipe_features(recipe_name, students, records, **options):
    sources = make_source_tables(students, records=[records])
    layout = extend_layout(get_recipe(recipe_name), resolve_layout(sources, LayoutOptions(**options)).layout)
    return compute_formula_features(build_cohort(sources, layout))


def test_hlr_stack_derives_features_from_term_records():
    students, terms = make_term_histories(40)
    terms = terms.rename(columns={"credits": "credits_attempted"}).assign(
        credits_earned=np.where(terms["term"].str.startswith("Spring"), 9, 15)
    )
    features = compute_recipe_features("hlr-stack", students, terms, checkpoint="term:2")
    np.testing.assert_allclose(
        features["Share of credits earned × Grade average"], 0.8 * features["Grade average"], 1e-5
    )
    assert set(features["Credits earned, change since the term before"]) == {-6}


def test_hlr_stack_derives_age_features_only_if_age_is_included():
    layout = load_builtin_layouts()["uci697"]
    excluded, included = (
        add_hlr_stack_features(variant)
        for variant in (layout, layout.replace_column("Age at enrollment", role="input"))
    )
    risk = excluded.get_column("Financial risk indicators")
    expected_flags = {"Debtor": "1", "Tuition fees up to date": "0", "Scholarship holder": "0"}
    assert dict(zip(risk.operands, risk.matching_values, strict=True)) == expected_flags
    assert excluded.get_column("Evening or part-time indicators").matching_values == ("0",)
    assert excluded.get_column("Financial risk indicators × Unemployment plus inflation").is_background
    assert not any("Age at enrollment" in column.operands for column in excluded.columns)
    assert [column.sensitive for column in included.columns if "Age at enrollment" in column.operands] == [True, True]


def test_hlr_stack_counts_financial_flags_ranks_learners_and_runs_multiclass_rfe():
    frame = make_cohort_frame(300, THREE_CLASSES).assign(scholarship=np.tile(["Yes", "No", "No"], 100))
    recipe = make_small_hlr_stack_recipe().copy_with(learners=["xgboost", "lightgbm", "adaboost"], fold_count=3)
    training = train_test_model(frame, recipe=recipe, at_risk=["Left"])
    card = read_model(InputFile("model.staycourse", serialize_model(training.model))).card
    expected = (frame["fees"] == "Overdue").astype(int) + (frame["scholarship"] == "No")
    assert training.values["Financial risk indicators"].tolist() == expected.tolist()
    changed = apply_changes(card.layout, training.values.iloc[0].to_dict(), {"fees": "overdue", "scholarship": "no"})
    assert changed["Financial risk indicators"].item() == 2

    train = training.plan.build_dataset().take(training.plan.split.train)
    with create_thread_pool() as pool:
        stack = fit_stack(train, recipe, 0, pool)
    scores = [
        compute_minority_stability_score(result.predict_proba(result.margins), train.labels, train.at_risk, stack.folds)
        for result in stack.cv_results
    ]
    assert scores == sorted(scores, reverse=True) == [result.selection_score for result in stack.cv_results]

    rfe = rank_features(train, recipe, 0)
    gpa = rfe.ranking[0]
    assert gpa.input == "gpa" and gpa.value < 0 and card.classes[np.argmin(gpa.class_values)] == "Left"
    assert np.shape(plot_multiclass_rfe_ranking(card, rfe).data[0].z) == (len(rfe.ranking), 3)


def test_selection_score_prefers_minority_recall_and_stable_folds():
    labels, fold_indices = (np.arange(200) < 40).astype(int), np.arange(200) % 4

    def compute_score(misclassified_rows):
        predictions = np.where(np.isin(np.arange(200), misclassified_rows), 1 - labels, labels)
        probabilities = np.array([[0.9, 0.1], [0.1, 0.9]])[predictions]
        return compute_minority_stability_score(probabilities, labels, np.array([True, False]), fold_indices)

    # Each set of rows gives the same accuracy: majority errors, minority errors, and minority errors in one fold.
    assert compute_score(range(40, 48)) > compute_score(range(8)) > compute_score(range(0, 32, 4))


def test_course_ignores_non_learning_moodle_events():
    actions = ["viewed the course with id '3'.", "updated the completion state for the course.", "has logged in."]
    log = pd.DataFrame(
        {"Time": f"{13 + day}/09/21, 09:30", "Description": f"The user with id '{user}' {action}"}
        for user, user_actions in ((5, actions), (6, actions[:1] * 2))
        for day, action in enumerate(user_actions)
    )
    log.loc[len(log)] = ["1/12/21, 09:30", f"The user with id '6' {actions[0]}"]
    students = pd.DataFrame({"student_id": ["A1", "A2"], "moodle_id": [5, 6]})
    default, course = (
        compute_recipe_features(name, students, log, checkpoint="day:30") for name in ("default", "course")
    )
    assert (list(default["Activity in all"]), list(course["Activity in all"])) == ([3, 2], [1, 2])
    assert list(course["Days with activity"]) == [1, 2] and not any("purpose" in name for name in default)


def test_bagged_trees_drop_columns_that_lvq_alone_keeps():
    rng, labels = np.random.default_rng(0), np.arange(300) % 2
    matrix = np.column_stack([rng.normal(2 * labels), rng.normal(size=(300, 20))])
    lvq, both = (
        select_features(matrix, labels, method)[1] for method in ("lvq", get_recipe("classic-stack").feature_selection)
    )
    assert both[0] and (both <= lvq).all() and both.sum() < lvq.sum()


@pytest.mark.parametrize("test_share", [0.25, 0.3, 0.33])
def test_split_randomly_gives_each_class_its_share(test_share):
    rows, labels = np.arange(80), (np.arange(80) < 20).astype(int)
    test_rows = split_randomly(rows, labels, rows, 0, test_share)[1]
    np.testing.assert_allclose(np.bincount(labels[test_rows]), [60 * test_share, 20 * test_share], atol=1)


@pytest.mark.parametrize("test_share", [0, 30, float("nan")])
def test_get_recipe_rejects_test_share_out_of_range(test_share):
    with pytest.raises(InputError, match=r"from 0\.1 to 0\.5"):
        get_recipe(test_share=test_share)


def test_test_share_applies_to_analyses_and_small_holdout_has_fold_results():
    frame = make_cohort_frame(200)
    recipe = make_fast_recipe("course", learners=["logistic", "tree", "naive-bayes"], test_share=0.3)
    card = train_test_model(frame, recipe=recipe).model.card
    evaluation = card.evaluation
    assert evaluation.test_rows == 60 and not evaluation.has_enough_samples
    assert (
        dict(run_analyses(make_source_tables(frame), card, ["ablations"]))["ablations"][0].scores
        == evaluation.stack.scores
    )
    assert list(folds.build_cross_validation_table(evaluation)) == [
        "Learner",
        "Accuracy",
        "Recall",
        "F1",
        "AUC",
        "CPU seconds a fold",
    ]
    assert folds.build_fold_tests_table(evaluation).shape == (3, 6)
    assert "Friedman&#39;s test over 3 folds" in render_report("card", card, "model").decode()


def test_test_share_holds_out_whole_intakes():
    frame = make_cohort_frame(200).assign(intake=np.repeat([2020, 2021, 2022, 2023], 50))
    recipe = make_fast_recipe("course", learners=["logistic"], test_share=0.3)
    assert train_test_model(frame, recipe=recipe).plan.split.test_intakes == ("2022", "2023")
