"""Ranks risks within each as-of time, since a risk list never compares students at different times."""

import numpy as np
import pandas as pd


def rank_within_times(risk: np.ndarray, times: np.ndarray | None) -> np.ndarray:
    """Return each risk's percentile among those with the same item of `times`, or `risk` itself without `times`."""
    if times is None:
        return risk
    grouped = pd.Series(risk).groupby(times)
    return ((grouped.rank() - 0.5) / grouped.transform("size")).to_numpy()
