import numpy as np
import pytest
from factories import THREE_CLASSES, get_small_training

from core.evaluation.comparison.baselines import Baselines


@pytest.mark.parametrize("labels", [[0, 2], [1]])
def test_logistic_baseline_gives_absent_classes_no_probability(labels):
    examples = get_small_training(THREE_CLASSES).plan.build_dataset()
    training = examples.take(np.flatnonzero(np.isin(examples.labels, labels)))
    probabilities = Baselines.fit(training, examples.values).logistic
    assert np.flatnonzero(probabilities.any(axis=0)).tolist() == labels
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
