"""Target encoding of high-cardinality categories, such as the school: each level's shift in a class's log-odds.

One-hot encoding would be slow, and uninformative for rare levels.
"""

import numpy as np

_FOLD_COUNT = 10
# In log-odds. Effects with a lower standard deviation only add noise.
_MIN_EFFECT_STD = 0.2


def fit_target_encoding(levels: np.ndarray, is_in_class: np.ndarray, level_count: int, min_count: int) -> np.ndarray:
    """Return each level's effect, shrunk by the estimated between-level variance (empirical Bayes).

    A level of -1 is missing. A level with fewer than `min_count` rows has effect 0.
    """
    is_observed = levels >= 0
    rate = is_in_class[is_observed].mean() if is_observed.any() else 0.0
    counts = np.bincount(levels[is_observed], minlength=level_count)
    residual_sums = np.bincount(levels[is_observed], is_in_class[is_observed] - rate, level_count)
    within_variance, is_present = rate * (1 - rate), counts > 0
    sum_of_squares = (residual_sums[is_present] ** 2 / counts[is_present]).sum()
    excess_sum_of_squares = sum_of_squares - (is_present.sum() - 1) * within_variance
    if is_present.sum() < 2 or excess_sum_of_squares <= 0:
        return np.zeros(level_count)
    between_variance = excess_sum_of_squares / (counts.sum() - counts @ counts / counts.sum())
    return np.where(
        counts >= min_count, residual_sums / (counts + within_variance / between_variance) / within_variance, 0.0
    )


def exceeds_min_spread(effects: np.ndarray, levels: np.ndarray) -> bool:
    return bool(np.append(effects, 0.0)[levels].std() >= _MIN_EFFECT_STD)


def cross_fit_target_encoding(
    levels: np.ndarray, is_in_class: np.ndarray, group_ids: np.ndarray, min_count: int, seed: int
) -> np.ndarray:
    """Return each row's effect, estimated without its group's rows, so that the encoding does not leak the label."""
    # `assign_folds` is stratified, so a row's label would determine which rows its effect is estimated from.
    group_indices = np.unique(group_ids, return_inverse=True)[1]
    folds = np.random.default_rng(seed).permutation(group_indices.max() + 1)[group_indices] % _FOLD_COUNT
    encoded = np.empty(len(levels))
    for fold in range(_FOLD_COUNT):
        validation_mask = folds == fold
        effects = fit_target_encoding(
            levels[~validation_mask], is_in_class[~validation_mask], levels.max() + 1, min_count
        )
        encoded[validation_mask] = np.append(effects, 0.0)[levels[validation_mask]]
    return encoded
