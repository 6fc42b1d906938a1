import numpy as np
import pytest

from core.dataset.binning import compute_bin_edges


@pytest.mark.parametrize("bin_count", [4, 10, 32])
def test_lower_method_matches_numpy(bin_count):
    rng, quantiles = np.random.default_rng(0), np.linspace(0, 1, bin_count + 1)
    for size in range(1, 400):
        values = np.append(rng.normal(size=size), np.nan)
        expected = np.nanquantile(values, quantiles, method="lower")
        assert compute_bin_edges(values, bin_count, "lower").tolist() == np.unique(expected[1:-1]).tolist()
        edges = compute_bin_edges(values, bin_count, "lower", include_extremes=True)
        assert edges.tolist() == np.unique(expected).tolist()


def test_rank_method_merges_tied_edges():
    assert compute_bin_edges(np.arange(8.0)[::-1], 4, "rank").tolist() == [2, 4, 6]
    assert compute_bin_edges(np.array([0, 0, 0, 0, 0, 1, 2, 3, np.nan]), 4, "rank").tolist() == [0, 2]


def test_missing_values_alone_give_no_edges():
    assert compute_bin_edges(np.full(3, np.nan), 4, "rank").tolist() == []
