"""The baseline that institutions already use: sorting students by GPA or mark."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...dataset.keywords import matches_keyword
from ...dataset.layout.checkpoint import compute_checkpoint_day
from ...dataset.layout.schema import ColumnSpec
from ...modeling.preprocessing.encoder import convert_to_numbers
from ...modeling.splits import subsample_rows
from ...modeling.training.training_data import LabelledDataset

# The fit has three parameters.
_MAX_FIT_ROWS = 20_000


def select_grade_column(columns: Sequence[ColumnSpec]) -> ColumnSpec | None:
    """Return the feature that is closest to a cumulative GPA or the mark so far, or None. No values are read."""
    return max(filter(_is_grade, reversed(columns)), key=_get_priority, default=None)


def format_baseline_name(column: ColumnSpec) -> str:
    """Return a name without the column's own title, so that it is short and has no user's text."""
    header = _get_header(column)
    noun = "GPA" if "gpa" in f"{header} {column.title}".lower() else "mark"
    return f"Sorting by {'entry ' * matches_keyword(header, 'known_at_start')}{noun}"


def _get_header(column: ColumnSpec) -> str:
    return column.operands[0] if column.table and column.operands else f"{column.name} {column.label}"


def _is_grade(column: ColumnSpec) -> bool:
    header = _get_header(column)
    if column.is_background or matches_keyword(header, "theme_engagement", "theme_finance"):
        return False
    if column.formula in (None, "period"):
        return column.letter_grades or (
            column.kind == "number" and column.theme == "academic" and matches_keyword(header, "grade")
        )
    if column.relative or column.span or column.scope not in (None, "main") or column.kind != "number":
        return False
    is_average = column.formula == "mean" or (column.formula == "latest" and matches_keyword(header, "cumulative"))
    return is_average and (column.fact == "grades" or matches_keyword(header, "grade"))


def _get_priority(column: ColumnSpec) -> tuple[float, ...]:
    header = _get_header(column)
    return (
        not matches_keyword(header, "known_at_start"),
        matches_keyword(header, "cumulative"),
        column.formula == "mean",
        matches_keyword(header, "average"),
        compute_checkpoint_day(column.known_at or "start", terms_per_year=2),
    )


def predict_from_grade(train: LabelledDataset, test: pd.DataFrame, name: str) -> np.ndarray:
    """Return class probabilities for `test` whose risk is monotonic in the column `name`, and so sorts by it.

    `train` decides only the direction, the scale, and the rank of a student without a grade.
    """
    from sklearn.linear_model import LogisticRegression

    rows = subsample_rows(np.arange(len(train)), train.labels, _MAX_FIT_ROWS, seed=0)
    grades, is_at_risk = convert_to_numbers(train.values[name])[rows], train.is_at_risk[rows]
    known_grades = grades[~np.isnan(grades)]
    mean, scale = (known_grades.mean(), known_grades.std() or 1) if len(known_grades) else (0, 1)

    def encode_grades(values: np.ndarray) -> np.ndarray:
        return np.column_stack([np.nan_to_num((values - mean) / scale), np.isnan(values)])

    risk = np.full(len(test), is_at_risk.mean())
    if is_at_risk.any() and not is_at_risk.all():
        model = LogisticRegression().fit(encode_grades(grades), is_at_risk)
        risk = model.predict_proba(encode_grades(convert_to_numbers(test[name])))[:, 1]
    counts, at_risk = np.bincount(train.labels, minlength=len(train.at_risk)) + 1, train.at_risk
    shares = counts / np.where(at_risk, counts[at_risk].sum(), counts[~at_risk].sum())
    return np.where(at_risk, risk[:, None], 1 - risk[:, None]) * shares
