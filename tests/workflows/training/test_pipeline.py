"""Tests the training pipeline for leakage, determinism and correct metrics."""

import numpy as np
import pandas as pd
import pytest
from factories import (
    THREE_CLASSES,
    TWO_CLASSES,
    get_holdout_data,
    get_simulated_dataset,
    get_simulated_training,
    get_small_training,
    make_cohort_frame,
    make_small_hlr_stack_recipe,
    train_test_model,
)
from sklearn import metrics

from core.model_file.archive import serialize_model
from core.modeling.splits import assign_folds
from core.modeling.training.recipes import get_recipe


def test_shuffled_labels_give_chance_auc():
    past = get_simulated_dataset().past
    aucs = []
    for seed in range(8):
        shuffled = past.assign(outcome=np.random.default_rng(seed).permutation(past["outcome"]))
        aucs.append(
            train_test_model(shuffled, recipe=get_recipe(smote=seed == 2)).model.card.evaluation.stack.scores.auc.value
        )
    # One AUC of 300 held-out students has a standard error of 0.045.
    assert np.mean(aucs) == pytest.approx(0.5, abs=3 * 0.045 / len(aucs) ** 0.5)
    assert get_simulated_training().model.card.evaluation.stack.scores.auc.low > 0.65


@pytest.mark.parametrize("recipe", [get_recipe(), make_small_hlr_stack_recipe()], ids=lambda recipe: recipe.name)
def test_holdout_rows_do_not_affect_fit_before_refit(recipe):
    past = make_cohort_frame(500).assign(intake=np.repeat([2020, 2021, 2022, 2023, 2024], 100))
    changed, is_test = past.copy(), past["intake"] == 2024
    changed.loc[is_test, ["gpa", "work_hours"]] *= 1.7
    changed.loc[is_test, "faculty"] = "Medicine"
    changed.loc[is_test, "outcome"] = np.random.default_rng(0).permutation(past.loc[is_test, "outcome"])
    first, second = train_test_model(past, recipe=recipe), train_test_model(changed, recipe=recipe)
    assert first.model.card.evaluation.test_intakes == ("2024",)
    assert (first.holdout_predictor.encoder, first.holdout_predictor.calibrator) == (
        second.holdout_predictor.encoder,
        second.holdout_predictor.calibrator,
    )
    assert first.model.card.evaluation.calibration_decision == second.model.card.evaluation.calibration_decision
    assert first.model.card.bands.high_threshold == second.model.card.bands.high_threshold
    np.testing.assert_array_equal(
        first.holdout_predictor.predict(first.values), second.holdout_predictor.predict(first.values)
    )
    assert not np.allclose(first.model.predictor.predict(first.values), second.model.predictor.predict(first.values))


def test_split_and_folds_are_grouped_by_student():
    repeated_students = pd.concat(
        [make_cohort_frame(300).assign(course="A"), make_cohort_frame(300).assign(course="B")]
    )
    plan = train_test_model(repeated_students, ids=["student_id", "course"]).plan
    group_ids, split = plan.cohort.group_ids, plan.split
    assert not set(group_ids[split.train]) & set(group_ids[split.test])
    folds = assign_folds(plan.labels.outcomes.codes[split.train], group_ids[split.train], seed=0)
    assert pd.Series(folds).groupby(group_ids[split.train]).nunique().max() == 1


def test_holdout_intake_excludes_its_students_earlier_rows_from_training():
    cohort = make_cohort_frame(400).assign(course="A", intake=np.repeat([2021, 2022, 2023, 2024], 100))
    retakes = cohort.iloc[:30].assign(course="B", intake=2024)
    split = train_test_model(pd.concat([cohort, retakes]), ids=["student_id", "course"]).plan.split
    assert split.kind == "later-intake"
    assert (split.train.tolist(), split.test.tolist()) == ([*range(30, 300)], [*range(300, 430)])


def test_model_file_is_determined_by_seed():
    same_seed_file, other_seed_file = (
        serialize_model(train_test_model(make_cohort_frame(), seed=seed, at_risk=["Left"]).model) for seed in (0, 1)
    )
    assert same_seed_file == serialize_model(get_small_training().model) != other_seed_file


@pytest.mark.parametrize("classes", [TWO_CLASSES, THREE_CLASSES])
@pytest.mark.parametrize("recipe", ["default", "hlr-stack"])
def test_evaluation_report_matches_scikit_learn(classes, recipe):
    training = get_small_training(classes, recipe)
    evaluation, (matrix, labels) = training.model.card.evaluation, get_holdout_data(training)
    probabilities = training.holdout_predictor.compute_probabilities(training.holdout_predictor.predict_margins(matrix))
    predictions, risk, is_at_risk = probabilities.argmax(axis=1), probabilities[:, 0], labels == 0
    scores, classification = evaluation.stack.scores, evaluation.classification
    averaging = {"average": "macro"} if classes == THREE_CLASSES else {"pos_label": 0}
    expected = [
        (scores.accuracy, metrics.accuracy_score(labels, predictions)),
        (scores.auc, metrics.roc_auc_score(is_at_risk, risk)),
        (scores.log_loss, metrics.log_loss(labels, probabilities)),
        (scores.brier, metrics.brier_score_loss(is_at_risk, risk)),
        (classification.overall["balanced_accuracy"], metrics.balanced_accuracy_score(labels, predictions)),
        (classification.overall["mcc"], metrics.matthews_corrcoef(labels, predictions)),
        (classification.overall["f1"], metrics.f1_score(labels, predictions, **averaging)),
        (classification.overall["recall"], metrics.recall_score(labels, predictions, **averaging)),
        *zip(
            classification.by_class["precision"],
            metrics.precision_score(labels, predictions, average=None, zero_division=0),
            strict=True,
        ),
    ]
    for estimate, expected_value in expected:
        assert estimate.value == pytest.approx(expected_value, abs=1e-5)
        assert estimate.low <= estimate.value <= estimate.high
    assert np.array_equal(classification.confusion, metrics.confusion_matrix(labels, predictions))
    assert evaluation.counts_by_percent.true_positives[30] == (is_at_risk & (risk >= 0.3)).sum()
    uncalibrated = training.holdout_predictor.compute_uncalibrated_probabilities(
        training.holdout_predictor.predict_margins(matrix)
    )
    auc = metrics.roc_auc_score(
        labels, uncalibrated if classes == THREE_CLASSES else uncalibrated[:, 1], multi_class="ovr"
    )
    assert next(result for result in evaluation.by_k if result.is_selected).holdout_metrics.auc == pytest.approx(
        auc, abs=1e-4
    )


def test_protected_features_are_opt_in_and_never_reason_codes():
    assert "sex" not in get_small_training().model.card.feature_names
    cohort = make_cohort_frame()
    cohort.loc[(cohort["sex"] == "Male") & (cohort.index % 2 == 0), "outcome"] = "Left"
    training = train_test_model(cohort, include_protected=True)
    assert training.model.card.evaluation.importance["sex"] > 0.05
    assert not any("sex" in reason.lower() for reasons in training.score_holdout().reasons for reason in reasons)


def test_small_positive_class_gives_no_verdict():
    cohort = make_cohort_frame(400).assign(outcome=["Left"] * 30 + ["Stayed"] * 370)
    card = train_test_model(cohort).model.card
    assert not card.evaluation.has_enough_samples and not card.evaluation.fairness.has_comparable_groups
    assert {result.verdict for result in card.evaluation.baselines} == {"not enough to judge"}
    assert any("Not enough to judge" in str(warning) for warning in card.warnings)
