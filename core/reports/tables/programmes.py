"""Mean risk and reason themes by programme."""

import pandas as pd

from ...scoring.reasons.themes import REASON_THEME_LABELS
from ..suppression import can_show_rate, select_named_groups

_MAX_PROGRAMMES = 25


def summarize_programmes(group_counts: pd.DataFrame, *, suppress: bool = False) -> pd.DataFrame:
    """Return `students`, mean `risk` and, for each theme, the share who are High or Medium with such a reason.

    Rows are in descending order of risk. Small programmes are pooled, and the table is empty if the cohort names none.
    With `suppress`, a share that would reveal a small count is NaN.
    """
    sizes = group_counts.groupby("programme")["students"].sum().sort_values(ascending=False, kind="stable")
    named_programmes = select_named_groups(sizes, _MAX_PROGRAMMES)
    if not any(named_programmes):
        return pd.DataFrame(columns=["students", "risk"])
    flagged_counts = group_counts["students"].where(group_counts["band"] != "Low", 0)
    themes = {
        label: flagged_counts * group_counts["themes"].str.contains(theme)
        for theme, label in REASON_THEME_LABELS.items()
    }
    sums = group_counts[["students", "risk"]].assign(
        **{label: counts for label, counts in themes.items() if counts.any()}
    )
    sums = sums.groupby(
        group_counts["programme"].where(group_counts["programme"].isin(named_programmes), "All others")
    ).sum()
    sums = sums.rename(index={"": "Not recorded"})
    for label in sums.columns.drop(["students", "risk"]) if suppress else ():
        sums[label] = sums[label].where([*map(can_show_rate, sums[label], sums["students"], strict=True)])
    return sums.div(sums["students"], axis=0).assign(students=sums["students"]).sort_values("risk", ascending=False)
