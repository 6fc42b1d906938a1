import numpy as np
import pandas as pd

from core.ingestion.table import build_categorical


def test_build_categorical_merges_repeated_values_and_keeps_missing_cells():
    expected = pd.Categorical.from_codes([1, -1, 0, 0, -1], pd.Index(["b", "a"], dtype="str"))
    actual = build_categorical(np.array([1, -1, 0, 2, 3]), ["b", "a", "b", None])
    pd.testing.assert_extension_array_equal(actual, expected)
