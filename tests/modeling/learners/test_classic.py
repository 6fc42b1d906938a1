import numpy as np
import pytest

from core.model_file.learner_serialization import LearnerManifest, deserialize_learner, serialize_learner
from core.modeling.explanation.permutation_shap import EVALUATION_BUDGET, compute_permutation_shap, sample_coalitions
from core.modeling.learners.base import TrainingMatrix
from core.modeling.learners.registry import LEARNER_REGISTRY
from core.modeling.predictors.additive import softmax


def make_training_matrix(class_count):
    matrix = np.random.default_rng(0).normal(size=(150, 4)).astype(np.float32)
    return TrainingMatrix(
        matrix,
        np.digitize(matrix[:, 0] + matrix[:, 1] ** 2, [0.5, 1.5][: class_count - 1]),
        class_count,
        150,
        0,
        np.arange(4),
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("tree", {}),
        ("naive-bayes", {}),
        ("svm", {"kernel": "linear"}),
        ("svm", {"kernel": "rbf"}),
        ("mlp", {"max_iter": 5}),
        ("knn", {"k": 7}),
    ],
)
def test_deserialized_learner_matches_library_output(name, settings, class_count):
    from sklearn.neighbors import KNeighborsClassifier

    train_set, test_matrix = (
        make_training_matrix(class_count),
        np.random.default_rng(1).normal(size=(40, 4)).astype(np.float32),
    )
    fitted = LEARNER_REGISTRY[name].fit(train_set, settings)
    entry, arrays = serialize_learner(fitted.to_predictor())
    predictor = deserialize_learner(LearnerManifest.model_validate_json(entry.model_dump_json()), arrays.__getitem__)
    predictor.validate(4, train_set.output_count)
    if name == "mlp":
        np.testing.assert_allclose(
            softmax(predictor.predict_margins(test_matrix)), fitted.model.predict_proba(test_matrix), atol=1e-6
        )
    elif name == "knn":
        expected = KNeighborsClassifier(7).fit(train_set.matrix, train_set.labels).predict_proba(test_matrix)
        np.testing.assert_allclose(predictor.predict_margins(test_matrix), expected[:, -train_set.output_count :])
    else:
        np.testing.assert_allclose(
            predictor.predict_margins(test_matrix), fitted.predict_margins(test_matrix), atol=1e-5
        )
    for member, array in arrays.items():
        with pytest.raises(ValueError):
            deserialize_learner(
                entry, (arrays | {member: np.append(array, [0, *array.ravel()]).astype(array.dtype)}).__getitem__
            ).validate(4, train_set.output_count)


def test_knn_ties_are_independent_of_batch():
    rng = np.random.default_rng(0)
    matrix = rng.integers(2, size=(3000, 3)).astype(np.float32)
    predictor = (
        LEARNER_REGISTRY["knn"]
        .fit(TrainingMatrix(matrix, rng.integers(2, size=3000), 2, 3000, 0, np.arange(matrix.shape[1])), {})
        .to_predictor()
    )
    np.testing.assert_array_equal(
        predictor.predict_margins(matrix)[:8], np.vstack([predictor.predict_margins(row[None]) for row in matrix[:8]])
    )


def test_permutation_shap_is_exact_for_pairwise_interactions():
    rows = np.random.default_rng(0).normal(size=(5, 5))
    # The last feature has two encoded columns, and the third has none.
    membership = np.eye(5)[[0, 1, 3, 4, 4]]

    def predict(matrix):
        return (2 * matrix[:, 0] + matrix[:, 0] * matrix[:, 1] + matrix[:, 3] * matrix[:, 4])[:, None]

    interaction, zeros = rows[:, 0] * rows[:, 1] / 2, np.zeros(5)
    expected = np.column_stack([2 * rows[:, 0] + interaction, interaction, zeros, zeros, rows[:, 3] * rows[:, 4]])
    np.testing.assert_allclose(
        compute_permutation_shap(predict, rows, zeros, membership)[:, :, 0], expected, atol=1e-12
    )


@pytest.mark.parametrize("feature_count", [1, 30, 100])
def test_sample_coalitions_respects_evaluation_budget(feature_count):
    coalitions, weights = sample_coalitions(feature_count)
    assert len(coalitions) <= max(EVALUATION_BUDGET, 2 * feature_count + 1)
    np.testing.assert_allclose(weights @ coalitions, np.eye(feature_count), atol=1e-12)
