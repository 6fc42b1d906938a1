"""Percentile ranks within an intake, for courses whose point scales change from year to year."""

import numpy as np
import pandas as pd

from ...errors import InputError
from ..layout.schema import Layout

MIN_RANKING_GROUP_SIZE = 10
PERCENTILE_SUFFIX = ", percentile in class"


def enable_percentile_ranks(layout: Layout) -> Layout:
    """Return `layout` with its numeric features, other than background ones, ranked within each intake.

    No numeric column stays changeable, because a rank cannot be computed for a single student.
    """
    columns = []
    for column in layout.columns:
        if column.kind == "number":
            column = column.copy_with(changeable=False)
            if column.role == "input" and not column.is_background and not column.within_intake:
                column = column.copy_with(within_intake=True, label=column.title + PERCENTILE_SUFFIX)
        columns.append(column)
    return layout.copy_with(columns=columns)


def find_ranked_rows(group_ids: np.ndarray) -> np.ndarray:
    return (group_ids >= 0) & (np.bincount(group_ids + 1)[group_ids + 1] >= MIN_RANKING_GROUP_SIZE)


def compute_percentile_ranks(values: np.ndarray, group_ids: np.ndarray, file_name: str) -> np.ndarray:
    """Return ranks from 0 to 100 within each group; NaN for a negative group id or a group that is too small.

    Raises `InputError` if no group has `MIN_RANKING_GROUP_SIZE` rows.
    """
    is_ranked = find_ranked_rows(group_ids)
    if not is_ranked.any():
        raise InputError(
            f"This model compares each student with their own intake, and none in {file_name} has "
            f"{MIN_RANKING_GROUP_SIZE} "
            "students. Give the whole class."
        )
    groups = pd.Series(np.where(is_ranked, values, np.nan)).groupby(group_ids)
    return (100 * (groups.rank() - 0.5) / groups.transform("count")).round(1).to_numpy()
