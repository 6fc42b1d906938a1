"""Contract and behaviour tests of the estimators implemented for the published recipes."""

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from core.modeling.learners.base import TrainingMatrix
from core.modeling.learners.lvq import LVQ1
from core.modeling.learners.neural.classifiers import DeepS3VM, SequenceClassifier
from core.modeling.learners.neural.vae import VariationalAutoencoder
from core.modeling.learners.registry import LEARNER_REGISTRY
from core.modeling.learners.s3vm import S3VM
from core.modeling.predictors.additive import softmax
from core.modeling.training.augmentation import augment_training_matrix
from core.modeling.training.feature_selection import select_features
from core.modeling.training.recipes import get_recipe


def find_failed_checks(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 35
    return {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"}


@pytest.mark.parametrize("estimator", [LVQ1(n_steps=300), S3VM()], ids=repr)
def test_estimator_passes_sklearn_checks(estimator):
    assert find_failed_checks(estimator) == {}


@pytest.mark.parametrize(
    "estimator",
    [SequenceClassifier("rnn", width=16, epochs=15), DeepS3VM(width=16, epochs=4), VariationalAutoencoder(epochs=1)],
    ids=lambda estimator: type(estimator).__name__,
)
def test_network_passes_sklearn_checks(estimator, deep_learning):
    assert find_failed_checks(estimator) == {}


def make_elongated_clusters():
    """Return a few labelled rows that suggest an oblique boundary, and two long clusters on either side of x = 0."""
    rng = np.random.default_rng(0)
    cluster_labels = np.repeat([0, 1], 150)
    rows = np.column_stack([rng.normal(4 * cluster_labels - 2, 0.3), rng.uniform(-6, 6, 300)])
    return np.array([[-2, -1.5], [-2.2, -2], [2, 1.5], [2.2, 2]]), np.array([0, 0, 1, 1]), rows, cluster_labels


def test_s3vm_finds_low_density_boundary_that_svm_misses():
    labelled, labels, rows, cluster_labels = make_elongated_clusters()
    supervised, semi_supervised = SVC(kernel="linear").fit(labelled, labels), S3VM().fit(labelled, labels, rows)
    assert supervised.score(rows, cluster_labels) < 0.8
    assert semi_supervised.score(rows, cluster_labels) == 1
    in_margin = [np.mean(np.abs(model.decision_function(rows)) < 0.5) for model in (supervised, semi_supervised)]
    assert in_margin[0] > 0.2 and in_margin[1] == 0


def test_s3vm_preserves_class_balance():
    labelled, _, rows, _ = make_elongated_clusters()
    assert np.mean(S3VM().fit(labelled, [0, 0, 0, 1], rows).pseudo_labels_ > 0) == 0.25


def test_s3vm_matches_svc_without_unlabelled_rows():
    rows, labels = make_blobs(200, centers=2, cluster_std=3, random_state=0)
    model, reference = S3VM().fit(rows, labels), SVC(kernel="linear").fit(rows, labels)
    np.testing.assert_allclose(model.coef_, reference.coef_, atol=0.03)
    np.testing.assert_allclose(model.intercept_, reference.intercept_, atol=0.08)


def test_lvq_separates_classes_with_equal_centroids():
    rows, corners = make_blobs(400, centers=[[0, 0], [4, 4], [0, 4], [4, 0]], cluster_std=0.8, random_state=0)
    scores = [
        LVQ1(n_steps=steps, random_state=0).fit(rows, corners // 2).score(rows, corners // 2) for steps in (0, 2000)
    ]
    assert scores[1] > 0.96 and scores[1] > scores[0]


def test_select_features_drops_noise_or_correlated_columns():
    rng = np.random.default_rng(0)
    labels = np.arange(400) % 2
    informative = rng.normal(-labels)
    matrix = np.column_stack([informative, np.arange(400) // 2 % 5, 1 - 3 * informative])
    assert select_features(matrix, labels, "lvq")[1].tolist() == [True, False, True]
    assert select_features(matrix, labels, "uncorrelated")[1].tolist() == [True, True, False]


def test_bilstm_learns_order_dependent_rule(deep_learning):
    terms = np.random.default_rng(0).normal(size=(900, 2))
    # The label is the change in grade. Each sequence occurs in both orders, so only the order is informative.
    rows = np.vstack([terms[:700], terms[:700, ::-1]])
    steps, validation_mask = np.array([[0], [1]]), np.arange(1400) % 700 < 100
    labels = np.digitize(rows[:, 1] - rows[:, 0], [-1, 0, 1])
    network = SequenceClassifier("bilstm", steps, width=16, epochs=40, random_state=0).fit(
        rows, labels, validation_mask
    )
    test_rows = terms[700:]
    has_increased = test_rows[:, 1] > test_rows[:, 0]
    assert np.mean((network.predict(test_rows) >= 2) == has_increased) > 0.9
    assert np.mean((network.predict(test_rows[:, ::-1]) >= 2) == has_increased) < 0.1


def test_network_stops_early_and_restores_best_weights(deep_learning):
    rng = np.random.default_rng(0)
    rows, labels, validation_mask = rng.normal(size=(160, 30)), np.arange(160) % 2, np.arange(160) < 60
    network = SequenceClassifier("rnn", width=16, patience=4, random_state=0).fit(rows, labels, validation_mask)
    losses = [epoch.validation_loss for epoch in network.history_]
    assert len(losses) == np.argmin(losses) + 5
    probabilities = network.predict_proba(rows[validation_mask])[np.arange(60), labels[validation_mask]]
    assert -np.log(probabilities).mean() == pytest.approx(min(losses))


def test_deeps3vm_averages_rnn_and_semi_supervised_svm(deep_learning):
    rows, labels = make_blobs(500, centers=2, cluster_std=2, random_state=0)
    supervised, semi_supervised = (
        DeepS3VM(width=16, epochs=8, random_state=0).fit(rows[:200], labels[:200], unlabelled=unlabelled)
        for unlabelled in (None, rows[200:])
    )
    margins, states = semi_supervised.network_.predict_margins_and_states(rows)
    np.testing.assert_array_equal(margins, supervised.network_.predict_margins_and_states(rows)[0])
    svm = softmax(states @ semi_supervised.network_.svm[:-1] + semi_supervised.network_.svm[-1])
    np.testing.assert_allclose(semi_supervised.predict_proba(rows), (softmax(margins) + svm) / 2, atol=1e-9)
    assert np.abs(semi_supervised.predict_proba(rows) - supervised.predict_proba(rows)).max() > 0.01


def test_vae_samples_match_class_distributions(deep_learning):
    rng = np.random.default_rng(0)
    labels = np.arange(400) % 2
    marks = rng.normal(40 + 25 * labels, 8)
    rows = np.column_stack([marks, marks + rng.normal(0, 4, 400), rng.random(400) < 0.3])
    synthetic = VariationalAutoencoder(random_state=0).fit(rows, labels).sample(rows, labels)
    assert np.mean(np.isin(synthetic[:, 0], marks)) < 0.05 and set(synthetic[:, 2]) == {0, 1}
    for label in (0, 1):
        np.testing.assert_allclose(
            synthetic[labels == label].mean(axis=0), rows[labels == label].mean(axis=0), rtol=0.08, atol=0.1
        )
    assert np.corrcoef(synthetic[:, :2].T)[0, 1] > 0.5


def test_deeps3vm_pseudo_labels_keep_class_balance_before_smote(deep_learning, monkeypatch):
    rng, labels = np.random.default_rng(0), (np.arange(300) < 39).astype(int)
    matrix = rng.normal(labels[:, None], size=(300, 3)).astype(np.float32)
    real_set = TrainingMatrix(matrix, labels, 2, 300, 0, np.arange(3), group_ids=np.arange(300), unlabelled=matrix)
    train_set = augment_training_matrix(real_set, get_recipe("deeps3vm", smote=True).copy_with(augmentation=None))
    fitted_svms, fit_svm = [], S3VM.fit
    monkeypatch.setattr(S3VM, "fit", lambda *arguments: fitted_svms.append(fit_svm(*arguments)))
    LEARNER_REGISTRY["deeps3vm"].fit(train_set, {"epochs": 1})
    assert train_set.labels.mean() > 0.45
    assert (fitted_svms[0].pseudo_labels_ > 0).mean() == pytest.approx(0.13, abs=0.01)
