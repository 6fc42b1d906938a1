import numpy as np
import pytest
from scipy.stats import tukey_hsd

from core.evaluation.comparison.fold_tests import run_fold_tests, run_friedman_test


def test_fold_tests_detect_only_consistent_differences():
    first = np.array([0.70, 0.72, 0.74, 0.76, 0.78])
    scores = np.array([first, first[::-1] + 1e-9, first - [0.10, 0.11, 0.10, 0.09, 0.10]])
    results = run_fold_tests(scores, 1 / 4)
    assert results.t_test_p[0] > 0.9 and results.tukey_p[0] > 0.9
    assert max(results.t_test_p[1], results.tukey_p[1], run_friedman_test(scores)[1]) < 0.05
    assert results.cohens_d == pytest.approx([0, 0.1 / np.sqrt((0.001 + 0.00125) / 2)], abs=1e-6)
    assert results.tukey_p == pytest.approx(tukey_hsd(*scores).pvalue[0, 1:])


def test_fold_tests_accept_identical_scores_and_two_learners():
    scores = np.ones((3, 5))
    results = run_fold_tests(scores, 1 / 4)
    assert (results.t_test_p, results.tukey_p, results.cohens_d) == ([1, 1], [1, 1], [None, None])
    assert run_friedman_test(scores) == (0, 1) and run_friedman_test(scores[:2]) is None
