"""Small-cell suppression, for readers who may not see individuals.

A count of 1 to 9 people is hidden, and so is a rate with under 10 on either side. Wherever a total is shown, further
cells are hidden until subtraction reveals no such count (complementary suppression).
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..findings import MIN_GROUP_SIZE

HIDDEN = "hidden"
SMALL_COUNT = f"under {MIN_GROUP_SIZE}"
SUPPRESSION_NOTE = f"Counts under {MIN_GROUP_SIZE} are hidden, and so are figures that would reveal one."


def is_small(count: float) -> bool:
    """Return whether `count` people are too few to report. Zero identifies nobody."""
    return 0 < count < MIN_GROUP_SIZE


def can_show_rate(count: float, total: float) -> bool:
    """Return whether `count` of `total` can be shown. None or all of a group would describe each member."""
    return min(count, total - count) >= MIN_GROUP_SIZE


def format_count(count: float, *, suppress: bool = True) -> str:
    """Format a count that no shown total includes."""
    return SMALL_COUNT if suppress and round(count) < MIN_GROUP_SIZE else f"{count:,.0f}"


def format_partition(counts: Sequence[int], *, suppress: bool = True) -> list[str]:
    """Format `counts`, whose sum is shown."""
    return [
        f"{count:,}" if not (suppress and is_hidden) else SMALL_COUNT if is_small(count) else HIDDEN
        for count, is_hidden in zip(counts, select_hidden_counts(counts), strict=True)
    ]


def select_hidden_counts(counts: Sequence[int]) -> np.ndarray:
    """Return a mask of the `counts` to hide, given that their sum is shown."""
    values = np.array(counts, int)
    hidden = (values > 0) & (values < MIN_GROUP_SIZE)
    _hide_complements(values, hidden)
    return hidden


def select_hidden_cells(table: np.ndarray, hidden_columns: np.ndarray) -> np.ndarray:
    """Return a mask of the cells to hide in a `table` of at most three columns whose margins are shown.

    `hidden_columns` masks the columns whose totals are hidden. A row with every member in one cell is hidden whole.
    """
    hidden = ((table > 0) & (table < MIN_GROUP_SIZE)) | hidden_columns | ((table > 0).sum(axis=1) == 1)[:, None]
    while True:
        hidden_count = hidden.sum()
        for counts, mask in zip((*table, *table.T), (*hidden, *hidden.T), strict=True):
            _hide_complements(counts, mask)
        if hidden.sum() == hidden_count:
            return hidden


def select_hidden_confusion_cells(matrix: np.ndarray) -> np.ndarray:
    """Return a mask of the cells to hide in a confusion `matrix` of any size whose margins are shown."""
    hidden = select_hidden_cells(matrix, select_hidden_counts(matrix.sum(axis=0)))
    # With over three columns, the margins can determine a cell that links two hidden blocks. A rectangle has none.
    return np.outer(hidden.any(axis=1), hidden.any(axis=0))


def _hide_complements(counts: np.ndarray, hidden: np.ndarray) -> None:
    """Extend `hidden` in place, smallest positive count first, until it is neither one cell nor a small sum."""
    for index in np.lexsort((counts, counts == 0)):
        if hidden.sum() != 1 and not is_small(counts[hidden].sum()):
            return
        hidden[index] = True


def select_hidden_rates(rates: Sequence[tuple[int, int] | None], overall: tuple[int, int] | None) -> list[bool]:
    """Return which of `rates`, each (count, total) or None if absent, to hide.

    `overall` is the shown rate of the whole population, which may include people in none of `rates`.
    """
    visible_rates = {index: rate for index, rate in enumerate(rates) if rate and can_show_rate(*rate)}
    while visible_rates and overall:
        count, total = np.subtract(overall, np.sum(list(visible_rates.values()), axis=0))
        if total <= 0 or can_show_rate(count, total):
            break
        del visible_rates[min(visible_rates, key=lambda index: visible_rates[index][1])]
    return [index not in visible_rates for index in range(len(rates))]


def select_named_groups(sizes: pd.Series, max_groups: int) -> pd.Index:
    """Return the first `max_groups` groups that can be shown by name. The rest, pooled, are not a small group."""
    ascending = sizes.sort_index().sort_values(kind="stable")
    is_pooled = (ascending < MIN_GROUP_SIZE) | ascending.cumsum().shift(fill_value=0).map(is_small).astype(bool)
    return sizes.index.drop(ascending.index[is_pooled])[:max_groups]
