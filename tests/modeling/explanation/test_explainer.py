import numpy as np
import pytest
from factories import THREE_CLASSES, TWO_CLASSES, get_holdout_data, get_small_training

from core.modeling.explanation.explainer import Explainer

pytestmark = [
    pytest.mark.parametrize("classes", [TWO_CLASSES, THREE_CLASSES]),
    pytest.mark.parametrize("recipe", ["default", "every learner", "hlr-stack"]),
]


def make_explainer(training):
    card = training.model.card
    return Explainer(training.holdout_predictor, list(card.feature_names), card.is_at_risk)


def test_shap_values_sum_to_margins(classes, recipe):
    training = get_small_training(classes, recipe)
    explainer, (matrix, _) = make_explainer(training), get_holdout_data(training)
    total = explainer.compute_shap_values(matrix).sum(axis=1) + explainer.baseline_margins
    np.testing.assert_allclose(total, training.holdout_predictor.predict_margins(matrix), atol=1e-5)


def test_contributions_sum_to_risk_and_cancel_across_classes(classes, recipe):
    training = get_small_training(classes, recipe)
    explanation = make_explainer(training).explain(get_holdout_data(training)[0], per_class_rows=[3])
    np.testing.assert_allclose(
        explanation.contributions.sum(axis=1) + explanation.baseline_risk, explanation.risk, atol=1e-5
    )
    np.testing.assert_allclose(explanation.class_contributions[3].sum(axis=1), 0, atol=1e-8)
    np.testing.assert_allclose(explanation.class_contributions[3][:, 0], explanation.contributions[3])


def test_causal_feature_ranks_first_with_correct_sign(classes, recipe):
    training = get_small_training(classes, recipe)
    card, contributions = (
        training.model.card,
        make_explainer(training).explain(get_holdout_data(training)[0]).contributions,
    )
    assert max(card.evaluation.importance, key=card.evaluation.importance.get) == "gpa"
    gpa = training.values["gpa"].iloc[training.plan.split.test]
    assert np.corrcoef(gpa, contributions[:, card.feature_names.index("gpa")])[0, 1] < -0.7
