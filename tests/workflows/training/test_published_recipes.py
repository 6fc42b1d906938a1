"""Tests the four published recipes through the training pipeline."""

import io
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from factories import (
    THREE_CLASSES,
    TWO_CLASSES,
    append_unlabelled,
    get_published_training,
    make_cohort_frame,
    make_fast_recipe,
    make_input_file,
    make_source_tables,
    make_term_histories,
    train_test_model,
)

from core.errors import InputError
from core.ingestion.readers.dispatch import InputFile
from core.model_file.archive import read_model, serialize_model
from core.modeling.learners import neural
from core.modeling.learners.base import TrainingMatrix
from core.modeling.learners.registry import LEARNER_REGISTRY
from core.modeling.training import stacking
from core.modeling.training.augmentation import augment_training_matrix
from core.modeling.training.recipes import get_recipe
from core.reports.html.model_reports import render_report
from core.reports.text import comparison
from core.reports.text import evaluation as evaluation_text
from core.reports.text.forecast import build_forecast
from core.workflows.scoring.pipeline import score_cohort
from core.workflows.training.analyses import run_analyses
from core.workflows.training.external_validation import validate_externally

CASES = [
    ("course", TWO_CLASSES),
    ("classic-stack", TWO_CLASSES),
    ("classic-stack", THREE_CLASSES),
    ("deeps3vm", TWO_CLASSES),
    ("bilstm", TWO_CLASSES),
]


@pytest.fixture(params=CASES, ids=lambda case: f"{case[0]}-{len(case[1])}")
def training(request):
    if request.param[0] in ("deeps3vm", "bilstm"):
        request.getfixturevalue("deep_learning")
    return get_published_training(*request.param)


def test_recipe_beats_chance_and_round_trips_through_model_file(training):
    card = training.model.card
    assert card.evaluation.stack.scores.auc.low > 0.55
    loaded = read_model(InputFile("model.staycourse", serialize_model(training.model)))
    assert loaded.card == card
    batch_probabilities = training.model.predictor.predict(training.values)
    np.testing.assert_array_equal(loaded.predictor.predict(training.values), batch_probabilities)
    np.testing.assert_allclose(loaded.predictor.predict(training.values.iloc[[5]]), batch_probabilities[[5]], atol=1e-6)


def test_recipe_report_matches_predictor_and_contributions_are_additive(training):
    explanation, report = training.score_holdout().explanation, training.model.card.evaluation
    classes = training.plan.labels.outcomes.codes[training.plan.split.test]
    loss = -np.log(explanation.probabilities[np.arange(len(classes)), classes]).mean()
    assert loss == pytest.approx(report.stack.scores.log_loss.value, abs=1e-4)
    np.testing.assert_allclose(
        explanation.contributions.sum(axis=1), explanation.risk - explanation.baseline_risk, atol=1e-5
    )
    assert any(word in max(report.importance, key=report.importance.get) for word in ("gpa", "Grade"))


def test_model_card_lists_every_learner(training):
    card, page = training.model.card, render_report("card", training.model.card, "model").decode()
    for learner in (*card.recipe.learners, *card.recipe.comparison_learners):
        assert LEARNER_REGISTRY[learner].label in page
    assert ("Exact SHAP" in page) == training.model.predictor.has_exact_shap
    assert ("rows of students" in page) == (training.model.predictor.stored_row_count > 0)


def test_course_selects_by_cross_validation_and_tests_every_pair():
    report = get_published_training("course", TWO_CLASSES).model.card.evaluation
    losses = [learner.cv_metrics.log_loss for learner in report.learners]
    assert (
        losses == sorted(losses) and [learner.weight is not None for learner in report.learners] == [True] + [False] * 5
    )
    assert len(report.comparison.pairs) == 15
    (tp, fn), (fp, tn) = report.by_k[0].confusion
    expected = np.sqrt(tp / (tp + fn) * tn / (tn + fp))
    assert report.comparison.learners[0].g_mean == pytest.approx(expected)
    assert report.dummy_baselines.majority.count == fp + tn


def test_within_intake_ranks_are_scale_invariant():
    past = make_cohort_frame(300).assign(intake=np.repeat([2021, 2022, 2023], 100))
    recipe = make_fast_recipe("course", learners=["logistic"])
    unranked, ranked = (
        train_test_model(past, recipe=recipe.copy_with(within_intake=is_ranked)).model for is_ranked in (False, True)
    )
    current = make_cohort_frame(60, seed=3).drop(columns="outcome")
    rescaled = make_source_tables(current.assign(gpa=current["gpa"] * 25 + 3))
    with pytest.raises(InputError, match="another scale"):
        score_cohort(rescaled, unranked)
    risk_list = score_cohort(rescaled, ranked)
    np.testing.assert_array_equal(
        risk_list.explanation.risk, score_cohort(make_source_tables(current), ranked).explanation.risk
    )
    assert risk_list.reasons[current["gpa"].argmin()][0].startswith(
        ranked.card.layout.get_column("gpa").title + ": 0.8 "
    )
    with pytest.raises(InputError, match="whole class"):
        score_cohort(make_source_tables(current.head(3)), ranked)


def test_classic_stack_reports_stored_rows_and_supports_validation_and_analyses():
    training = get_published_training("classic-stack", TWO_CLASSES)
    card = training.model.card
    assert card.student_row_count == 2 * 560 and "1,120 rows" in evaluation_text.format_student_rows_warning(card)
    assert card.evaluation.comparison.selection.scores["gpa"] > 0.7
    assert (
        validate_externally(
            make_source_tables(make_cohort_frame(200, seed=5)), training.model
        ).model.card.evaluation.stack.scores.auc.value
        > 0.7
    )
    ablations = dict(run_analyses(make_source_tables(append_unlabelled(make_cohort_frame(800))), card, ["ablations"]))[
        "ablations"
    ]
    assert ablations[0].scores == card.evaluation.stack.scores


def test_bilstm_beats_same_band_baseline(deep_learning):
    cohort, terms = make_term_histories()
    training = get_published_training("bilstm", TWO_CLASSES)
    card, report = training.model.card, training.model.card.evaluation
    assert training.model.predictor.base_predictors[0].architecture.step_count == 2
    assert (report.test_intakes, report.unlabelled_rows) == (("Fall 2020",), 225)
    holdout = terms[terms["student_id"].isin(cohort["student_id"][training.plan.split.test])]
    bands = np.digitize(holdout["term_gpa"], [2, 2.5, 3]).reshape(-1, 3)
    assert report.dummy_baselines.same_band.count == (bands[:, 1] == bands[:, 2]).sum()
    assert report.stack.scores.accuracy.low > report.dummy_baselines.same_band.estimate.value
    assert report.comparison.epochs[-1].loss < report.comparison.epochs[0].loss
    risk_list = score_cohort(
        make_source_tables(cohort, records=[terms]), training.model, training.plan.labels.unlabelled
    )
    rising = risk_list.explanation.probabilities[risk_list.values["Grade trend"].argmax()]
    assert build_forecast(card, rising).headline.startswith("Their GPA in term 3 is most likely 3 or more")
    assert build_forecast(get_published_training("course", TWO_CLASSES).model.card, [0.5, 0.5]) is None


def test_deeps3vm_reports_component_gains_and_single_step_warning(deep_learning):
    training = get_published_training("deeps3vm", TWO_CLASSES)
    learner_comparison = training.model.card.evaluation.comparison
    assert [sentence.split()[0] for sentence in comparison.describe_deeps3vm_ablations(learner_comparison)] == [
        "Learning",
        "Adding",
    ]
    assert len({learner.holdout_metrics.log_loss for learner in learner_comparison.learners}) == 8
    assert any("single step" in str(warning) for warning in training.warnings)


def test_holdout_rows_are_not_fitted_and_synthetic_rows_are_not_evaluated(deep_learning, monkeypatch):
    # Each student has a unique GPA and two rows: one labelled and one unlabelled.
    labelled = make_cohort_frame(200).assign(gpa=lambda frame: frame["gpa"] + np.arange(200) * 1e-5, course="A")
    cohort = pd.concat([labelled, labelled.assign(outcome="", course="B")], ignore_index=True)
    datasets, fits, build_matrix = [], [], stacking.build_training_matrix

    def record_dataset(dataset, *arguments, **keywords):
        datasets.append(dataset)
        return build_matrix(dataset, *arguments, **keywords)

    def record_fit(training_matrix, hyperparameters):
        fitted, batch_sizes = LEARNER_REGISTRY["logistic"].fit(training_matrix, {}), []
        fits.append((training_matrix, batch_sizes))
        return replace(
            fitted, decision_function=lambda rows: batch_sizes.append(len(rows)) or fitted.decision_function(rows)
        )

    monkeypatch.setattr(stacking, "build_training_matrix", record_dataset)
    monkeypatch.setitem(LEARNER_REGISTRY, "deeps3vm", replace(LEARNER_REGISTRY["deeps3vm"], fit=record_fit))
    training = train_test_model(cohort, recipe=make_fast_recipe("deeps3vm", rivals=[]), ids=["student_id", "course"])
    holdout = set(training.plan.cohort.group_ids[training.plan.split.test])
    *before_refit, refit = datasets
    for dataset in before_refit:
        assert set(dataset.unlabelled.group_ids) == set(dataset.group_ids) and not holdout & set(dataset.group_ids)
    assert len(refit) == len(refit.unlabelled) == 200
    assert all(len(training_matrix.labels) > 1.5 * len(training_matrix.group_ids) for training_matrix, _ in fits)
    assert sum(sum(batch_sizes) for _, batch_sizes in fits) == 200


@pytest.mark.parametrize("name", ["bilstm", "deeps3vm"])
def test_augmentation_excludes_validation_rows(name, deep_learning):
    matrix = np.random.default_rng(0).normal(size=(140, 3)).astype(np.float32)
    training_matrix = TrainingMatrix(
        matrix, (np.arange(140) < 40).astype(int), 2, 140, 0, np.arange(matrix.shape[1]), group_ids=np.arange(140) // 2
    )
    augmented_matrix = augment_training_matrix(training_matrix, get_recipe(name))
    validation_mask = augmented_matrix.validation_mask[:140]
    assert (
        validation_mask.sum() == augmented_matrix.validation_mask.sum() == 20
        and (validation_mask[::2] == validation_mask[1::2]).all()
    )
    np.testing.assert_array_equal(augmented_matrix.drop_synthetic_rows().matrix, matrix)
    perturbed_matrix = augment_training_matrix(
        replace(training_matrix, matrix=matrix + 100 * validation_mask[:, None].astype(np.float32)), get_recipe(name)
    )
    assert len(augmented_matrix.matrix) >= 260
    np.testing.assert_array_equal(perturbed_matrix.matrix[140:], augmented_matrix.matrix[140:])


@pytest.mark.parametrize(
    ("name", "cohort", "expected_message"),
    [
        ("bilstm", make_cohort_frame(100).drop(columns="outcome"), "needs records with a term and a grade"),
        ("deeps3vm", make_cohort_frame(200), "20 students whose outcome is still open, and there are 0"),
        ("classic-stack", make_cohort_frame(60), "at least 20 training students with each outcome, and 'Left' has 14"),
        ("course", make_cohort_frame(6500), "at most 5,000"),
    ],
    ids=["no records", "no open outcomes", "a tiny class", "no single course"],
)
def test_recipe_rejects_unmet_requirements(name, cohort, expected_message, deep_learning):
    with pytest.raises(InputError, match=expected_message):
        train_test_model(cohort, recipe=get_recipe(name))


def test_missing_keras_fails_only_neural_recipes_with_install_hint(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(neural, "find_spec", lambda name: None)
    (file := tmp_path / "class.csv").write_bytes(make_input_file(make_cohort_frame(120)).data)
    for name in ("bilstm", "deeps3vm"):
        result = cli("train", file, "--recipe", name, "--out", tmp_path / "model")
        assert result.exit_code == 2 and "pip install '.[deep]'" in result.stderr
    summary = cli("train", file, "--recipe", "classic-stack", "--out", tmp_path / "model", "--json").json
    assert "The stack" in summary["comparison"] and not summary["exact_reasons"]
    assert any("rows of students' inputs" in warning for warning in summary["warnings"])


@pytest.mark.parametrize(
    ("member", "corrupt"),
    [
        ("0/steps.npy", lambda array: array + 99),
        ("0/weights0.npy", lambda array: array[1:]),
        ("0/weights1.npy", lambda array: array * np.nan),
        ("0/svm.npy", lambda array: array[1:]),
        ("meta/slopes.npy", lambda array: np.tile(array, 2)),
    ],
)
def test_read_model_rejects_corrupt_network(member, corrupt, deep_learning):
    with (
        zipfile.ZipFile(
            io.BytesIO(serialize_model(get_published_training("deeps3vm", TWO_CLASSES).model))
        ) as original_archive,
        zipfile.ZipFile(archive_buffer := io.BytesIO(), "w") as corrupt_archive,
    ):
        np.save(array_buffer := io.BytesIO(), corrupt(np.load(io.BytesIO(original_archive.read(member)))))
        for name in original_archive.namelist():
            corrupt_archive.writestr(name, array_buffer.getvalue() if name == member else original_archive.read(name))
    with pytest.raises(InputError, match="damaged"):
        read_model(InputFile("model.staycourse", archive_buffer.getvalue()))


def test_published_sizes_sets_network_hyperparameters(deep_learning):
    assert get_recipe("bilstm", published_sizes=True).settings["bilstm"] == {
        "epochs": 200,
        "patience": 15,
        "width": 512,
    }
    with pytest.raises(InputError, match="one size"):
        get_recipe("course", published_sizes=True)


def test_deeps3vm_fits_daily_activity_sequence_with_three_classes(deep_learning):
    cohort, rng = append_unlabelled(make_cohort_frame(300, THREE_CLASSES), 60), np.random.default_rng(0)
    clicks = pd.DataFrame(
        {"student_id": student, "day": day, "clicks": rng.poisson(4 if outcome == "Left" and day > 14 else 6)}
        for student, outcome in zip(cohort["student_id"], cohort["outcome"], strict=True)
        for day in range(1, 60, 3)
    )
    recipe = make_fast_recipe("deeps3vm", rivals=[], vary=None)
    training = train_test_model(cohort, records=[clicks], recipe=recipe, checkpoint="day:28", at_risk=["Left"])
    importance = training.model.card.evaluation.importance
    assert training.model.predictor.base_predictors[0].architecture.step_count == 2 and not training.notes
    assert importance["Activity in all, days 15 to 28"] > importance["Activity in the last 14 days"] == 0
    assert training.model.card.evaluation.stack.scores.auc.value > 0.85
    empty_list = score_cohort(make_source_tables(cohort, records=[clicks]), training.model, np.zeros(len(cohort), bool))
    assert empty_list.explanation.probabilities.shape == (0, 3)
