import numpy as np
import pandas as pd
import pytest
from factories import make_cohort_frame, train_test_model

from core.dataset.layout.schema import ColumnSpec
from core.ingestion.readers.dispatch import InputFile
from core.model_file.archive import read_model, serialize_model
from core.modeling.explanation.explainer import Explainer
from core.modeling.training.training_data import LabelledDataset, build_training_matrix

SCHOOL = ColumnSpec(name="school", role="input", kind="category")


def make_school_dataset(effect_std, seed=0, class_count=2, rows_per_student=1):
    """Return a dataset of 200 schools, and each school's shift in the log-odds of the last class."""
    rng = np.random.default_rng(seed)
    shifts, schools = rng.normal(0, effect_std, 200), rng.integers(200, size=4000)
    is_last = rng.random(4000) < 1 / (1 + np.exp(-shifts[schools]))
    labels = np.where(is_last, class_count - 1, rng.integers(class_count - 1, size=4000))
    rows = np.arange(4000).repeat(rows_per_student)
    values = pd.DataFrame({"school": pd.Categorical([f"s{index}" for index in schools[rows]])})
    return LabelledDataset(values, [SCHOOL], labels[rows], np.arange(class_count) == class_count - 1, rows), shifts


@pytest.mark.parametrize("class_count", [2, 3])
def test_target_encoding_correlates_with_true_effects(class_count):
    dataset, shifts = make_school_dataset(1, class_count=class_count)
    feature = build_training_matrix(dataset, 0)[0].features[-1]
    assert feature.target_class == class_count - 1
    assert np.corrcoef([feature.effects.get(f"s{index}", 0) for index in range(200)], shifts)[0, 1] > 0.8


@pytest.mark.parametrize("seed", range(5))
def test_target_encoding_is_skipped_for_uninformative_category(seed):
    assert {feature.kind for feature in build_training_matrix(make_school_dataset(0, seed)[0], 0)[0].features} == {
        "level"
    }


def test_cross_fitted_encoding_does_not_leak_group_label():
    dataset, _ = make_school_dataset(1, rows_per_student=2)
    before = build_training_matrix(dataset, 0)[1].matrix
    dataset.labels[:2] ^= 1
    after = build_training_matrix(dataset, 0)[1].matrix
    assert (before[:2] == after[:2]).all() and (before != after).any()


def test_target_encoding_zeroes_rare_unseen_and_missing_levels_and_replaces_protected():
    dataset, _ = make_school_dataset(1)
    schools = dataset.values["school"].cat.add_categories("rare")
    schools.iloc[np.flatnonzero(dataset.labels)[:4]] = "rare"
    mode = schools.value_counts().index[0]
    dataset.values["school"], dataset.columns[0] = schools, SCHOOL.copy_with(protected_codes=["s7"])
    encoder = build_training_matrix(dataset, 0)[0]
    test_frame = pd.DataFrame({"school": pd.Categorical(["rare", "new", None, "s7", mode.upper()])})
    *zero_effects, protected_effect, mode_effect = encoder.transform(test_frame)[:, 0]
    assert zero_effects == [0, 0, 0] and protected_effect == mode_effect != 0
    assert not {"rare", "s7"} & encoder.features[0].effects.keys()


def test_saved_model_preserves_and_explains_target_encoding():
    frame, rng = make_cohort_frame(1500), np.random.default_rng(0)
    is_high_risk_school = (frame["outcome"] == "Left") ^ (rng.random(1500) < 0.2)
    training = train_test_model(
        frame.assign(school=[f"s{index}" for index in rng.integers(25, size=1500) + 25 * is_high_risk_school])
    )
    model = read_model(InputFile("m.staycourse", serialize_model(training.model)))
    names = list(model.card.feature_names)
    explanation = Explainer(model.predictor, names, model.card.is_at_risk).explain(
        model.predictor.encoder.transform(training.values)
    )
    assert "effect" in {feature.kind for feature in model.predictor.encoder.features}
    np.testing.assert_array_equal(explanation.probabilities, training.model.predictor.predict(training.values))
    np.testing.assert_allclose(
        explanation.contributions.sum(axis=1), explanation.risk - explanation.baseline_risk, atol=1e-6
    )
    assert explanation.contributions[is_high_risk_school, names.index("school")].min() > 0
