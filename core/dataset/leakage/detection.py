"""Two tests of whether a single column leaks the outcome. AUC is not such a test: a leak can have an AUC of 0.54."""

import numpy as np
import pandas as pd

from ...ingestion.parsers.normalization import MISSING_VALUE_MARKERS
from ..binning import compute_bin_edges

# On real files, leaks had a Brier skill of 0.95 or more and legitimate features 0.76 at most.
MIN_LEAK_SKILL = 0.85
MIN_STRONG_SKILL = 0.4
_FOLD_COUNT = 5
_BIN_COUNT = 32
_MIN_THRESHOLD_SKILL = 0.95
_MAX_SAMPLE_ROWS = 100_000
_MIN_MASK_ROWS = 50


def binarize_outcomes(outcomes: pd.Categorical, at_risk: list[str]) -> pd.Categorical:
    """Merge `outcomes` into two classes: a column may leak who is at risk without separating the at-risk classes."""
    names = [
        " or ".join(name for name in outcomes.categories if (name in at_risk) == is_at_risk)
        for is_at_risk in (False, True)
    ]
    return pd.Categorical.from_codes(outcomes.isin(at_risk).astype(int), names)


def assign_value_groups(values: pd.Series, bin_count: int = _BIN_COUNT) -> np.ndarray:
    """Return a group id for each row: its category, or its quantile bin if numeric. Missing values are group 0."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.cat.codes.to_numpy(np.int64) + 1
    numbers = values.to_numpy(float)
    edges = np.unique(numbers[~np.isnan(numbers)])
    if len(edges) > bin_count:
        edges = compute_bin_edges(numbers, bin_count, "lower", include_extremes=True)
    # A value on an edge, such as the 0 that all leavers share, is a group of its own.
    groups = np.searchsorted(edges, numbers, "left") + np.searchsorted(edges, numbers, "right") + 1
    return np.where(np.isnan(numbers), 0, groups)


def compute_brier_skill(values: pd.Series, outcomes: pd.Categorical) -> tuple[float, str]:
    """Return the highest one-vs-rest cross-validated Brier skill of the groups of `values`, and its class."""
    order = np.random.default_rng(0).permutation(len(values))[:_MAX_SAMPLE_ROWS]
    values, labels = values.iloc[order], outcomes.codes[order].astype(np.int64)
    class_count = len(outcomes.categories)
    skills = _compute_group_skills(assign_value_groups(values), labels, class_count)
    if values.dtype == float:
        # Bins blur the boundary of a rare class in a sorted file. A threshold is not cross-validated, so it needs a
        # higher skill.
        threshold_skills = _compute_threshold_skills(values.to_numpy(), labels, class_count)
        skills = np.where(threshold_skills >= _MIN_THRESHOLD_SKILL, np.maximum(threshold_skills, skills), skills)
    return float(skills.max()), outcomes.categories[skills.argmax()]


def _compute_threshold_skills(numbers: np.ndarray, labels: np.ndarray, class_count: int) -> np.ndarray:
    """Return the Brier skill of the best single threshold for each class."""
    order = np.argsort(numbers)
    row_count = len(order)
    split_sizes = np.flatnonzero(np.diff(numbers[order]) > 0) + 1
    skills = np.zeros(class_count)
    for label in np.unique(labels):
        cumulative_counts = np.cumsum(labels[order] == label, dtype=float)
        total = cumulative_counts[-1]
        between_variance = (cumulative_counts[split_sizes - 1] * row_count - total * split_sizes) ** 2 / (
            split_sizes * (row_count - split_sizes)
        )
        skills[label] = between_variance.max(initial=0) / max(total * (row_count - total), 1)
    return skills


def _compute_group_skills(groups: np.ndarray, labels: np.ndarray, class_count: int) -> np.ndarray:
    folds = np.arange(len(groups)) % _FOLD_COUNT
    shape = (_FOLD_COUNT, groups.max() + 1, class_count)
    validation_counts = np.bincount(
        np.ravel_multi_index((folds, groups, labels), shape), minlength=np.prod(shape)
    ).reshape(shape)
    train_counts = validation_counts.sum(axis=0) - validation_counts
    prior = validation_counts.sum(axis=(0, 1)) / len(groups)
    predicted = (train_counts + 0.5 * prior) / (train_counts.sum(axis=2, keepdims=True) + 0.5)
    negative_counts = validation_counts.sum(axis=2, keepdims=True) - validation_counts
    brier = (validation_counts * (1 - predicted) ** 2 + negative_counts * predicted**2).sum(axis=(0, 1)) / len(groups)
    return np.where(prior * (1 - prior) > 0, 1 - brier / np.maximum(prior * (1 - prior), 1e-12), 0)


def detect_missingness_leak(values: pd.Series, outcomes: pd.Categorical) -> str | None:
    """Return a description if the missing or the non-missing rows cover a quarter of one class and almost no other."""
    is_missing = values.isna().to_numpy()
    if isinstance(values.dtype, pd.CategoricalDtype):
        # A dash or "N/A" where others have a reason for leaving leaks as much as a missing value.
        is_missing = (
            is_missing
            | values.isin(
                [value for value in values.cat.categories if value.lower() in MISSING_VALUE_MARKERS]
            ).to_numpy()
        )
    totals = np.bincount(outcomes.codes, minlength=len(outcomes.categories))
    for mask, description in ((is_missing, "blank"), (~is_missing, "filled")):
        if mask.sum() < _MIN_MASK_ROWS or mask.all():
            continue
        counts = np.bincount(outcomes.codes[mask], minlength=len(totals))
        majority_class = counts.argmax()
        minority_fraction = 1 - counts[majority_class] / mask.sum()
        if counts[majority_class] >= totals[majority_class] / 4 and minority_fraction <= 0.02 * (
            1 - totals[majority_class] / totals.sum()
        ):
            return f"it is {description} almost only when the outcome is '{outcomes.categories[majority_class]}'"
    return None
