import numpy as np
import pandas as pd
import pytest
from factories import (
    THREE_CLASSES,
    TWO_CLASSES,
    get_small_training,
    make_cohort_frame,
    make_small_hlr_stack_recipe,
    train_test_model,
)
from sklearn.linear_model import LogisticRegression

from core.dataset.features.hlr_stack_features import add_hlr_stack_features
from core.dataset.layout.schema import ColumnSpec
from core.dataset.layout.storage import load_builtin_layouts
from core.errors import InputError
from core.modeling.ensemble.calibration import CalibrationDecision
from core.modeling.ensemble.probability_meta_learner import LogisticMetaLearner
from core.modeling.predictors.additive import softmax
from core.modeling.preprocessing.encoder import Encoder
from core.modeling.splits import subsample_rows
from core.modeling.training import augmentation
from core.modeling.training.recipes import get_recipe


@pytest.mark.parametrize("classes", [TWO_CLASSES, THREE_CLASSES])
def test_hlr_stack_ranks_six_learners_and_selects_k_by_cross_validation(classes):
    training = get_small_training(classes, "hlr-stack")
    evaluation = training.model.card.evaluation
    assert [len(folds) for folds in evaluation.fold_metrics.values()] == [7] * 7
    assert [result.k for result in evaluation.by_k] == [2, 3, 4, 5, 6]
    best = max(evaluation.by_k, key=lambda result: result.selection_score)
    assert best.is_selected and len(training.model.predictor.base_predictors) == best.k
    depth = next(result.hyperparameters["depth"] for result in evaluation.learners if result.name == "CatBoost")
    assert depth == (4 if classes == TWO_CLASSES else 8)


def test_smote_is_applied_within_each_training_fold(monkeypatch):
    sizes, apply_smote = [], augmentation.apply_smote

    def record_smote_call(train_set):
        balanced = apply_smote(train_set)
        assert len(set(np.bincount(balanced.labels))) == 1
        sizes.append(len(train_set.labels))
        return balanced

    monkeypatch.setattr(augmentation, "apply_smote", record_smote_call)
    evaluation = train_test_model(
        make_cohort_frame(350), recipe=make_small_hlr_stack_recipe().copy_with(learners=["xgboost", "lightgbm"])
    ).model.card.evaluation
    assert sizes == [240] * 7 + [280, 350]
    assert evaluation.test_rows == 70


def test_search_replaces_declared_settings_only_if_score_improves():
    recipes = (
        make_small_hlr_stack_recipe(search=search).copy_with(
            learners=["xgboost", "lightgbm"], selection_metric="classification"
        )
        for search in (False, True)
    )
    declared, searched = (
        {
            result.name: result
            for result in train_test_model(make_cohort_frame(300), recipe=recipe).model.card.evaluation.learners
        }
        for recipe in recipes
    )
    assert any(searched[name].hyperparameters != result.hyperparameters for name, result in declared.items())
    for name, result in declared.items():
        assert searched[name].cv_metrics.balanced_score >= result.cv_metrics.balanced_score


def test_logistic_meta_learner_matches_sklearn():
    rng = np.random.default_rng(0)
    outputs, labels = rng.normal(size=(2, 200, 3)), rng.integers(3, size=200)
    stacked = np.hstack([softmax(margins) for margins in outputs])
    actual = softmax(LogisticMetaLearner.fit(outputs, labels, ["log-odds"] * 2).predict_margins(outputs))
    np.testing.assert_allclose(actual, LogisticRegression().fit(stacked, labels).predict_proba(stacked), atol=1e-9)


def test_quartile_encoding_is_fitted_on_training_rows():
    columns = [ColumnSpec(name="mark"), ColumnSpec(name="mode", kind="category")]
    train_frame = pd.DataFrame({"mark": np.arange(1.0, 22), "mode": pd.Categorical(["Day"] * 15 + ["Night"] * 6)})
    test_frame = pd.DataFrame(
        {"mark": [-50, 6.5, np.nan, 99], "mode": pd.Categorical(["Night", None, "Day", "Online"])}
    )
    matrix = Encoder.fit(train_frame, columns, np.arange(len(train_frame)) % 2, "quartiles").transform(test_frame)
    assert matrix[:, 1:].tolist() == [[1, 0, 0, 0, 0, 1], [0, 1, 0, 0, 1, 0], [0, 1, 0, 0, 1, 0], [0, 0, 0, 1, 0, 0]]


def test_hlr_stack_features_are_derived_from_layout():
    layout = load_builtin_layouts()["uci697-renumbered"]
    added = {column.name: column for column in add_hlr_stack_features(layout).columns[len(layout.columns) :]}
    assert added["Pass rate, over all terms"].operands == (
        "Courses passed, summed over terms",
        "Courses taken, summed over terms",
    )
    assert added["Courses passed, semester 1 × Average grade, semester 1"].formula == "product"
    assert "Courses passed, change since the term before" not in added
    assert add_hlr_stack_features(add_hlr_stack_features(layout)) == add_hlr_stack_features(layout)


@pytest.mark.parametrize(
    ("mce", "loss", "mce_only", "expected"),
    [(0.1, 0.4, False, True), (0.1, 0.6, False, False), (0.1, 0.6, True, True), (0.3, 0.4, True, False)],
)
def test_calibration_decision_applies_criterion(mce, loss, mce_only, expected):
    assert (
        CalibrationDecision(method="sigmoid", mce=(0.2, mce), log_loss=(0.5, loss), mce_only=mce_only).is_accepted
        is expected
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"name": "best"}, "hlr-stack"), ({"more_learners": ["svm"]}, "svm"), ({"search": True}, "search")],
)
def test_get_recipe_rejects_invalid_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        get_recipe(**arguments)


def test_subsample_rows_returns_subset_with_rare_class():
    labels, rows = (np.arange(5000) % 500 == 0).astype(int), np.arange(0, 5000, 2)
    sample = subsample_rows(rows, labels, 100, seed=0)
    assert set(sample) <= set(rows) and 100 <= len(sample) <= 110 and labels[sample].sum() == 10
