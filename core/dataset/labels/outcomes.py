"""Each student's outcome class, which is missing while it is not yet known."""

from itertools import pairwise

import numpy as np
import pandas as pd

from ...errors import InputError
from ...findings import Cells, Finding, Hint, Private, Severity
from ...ingestion import limits
from ...ingestion.parsers.normalization import MISSING_VALUE_MARKERS, normalize_category
from ...ingestion.table import TextColumn
from ..concealment import ValueSet, count_students
from ..layout.schema import Outcome
from ..values.reading import find_sentinel_rows, find_yes_no_labels, relabel_categories

LEFT, STAYED = "Left", "Stayed"
MIN_CLASS_SIZE = 10


def format_cut_labels(cuts: tuple[float, ...]) -> list[str]:
    edges = sorted(set(cuts))
    middle = [f"{low:g} to under {high:g}" for low, high in pairwise(edges)]
    return [f"below {edges[0]:g}", *middle, f"{edges[-1]:g} or more"]


def discretize_values(values: np.ndarray, cuts: tuple[float, ...]) -> pd.Categorical:
    bin_indices = np.searchsorted(sorted(set(cuts)), values, side="right")
    return pd.Categorical.from_codes(np.where(np.isnan(values), -1, bin_indices), format_cut_labels(cuts))


def read_outcome(outcome: Outcome, text_column: TextColumn) -> pd.Categorical:
    """Return the class of each row. Raises `InputError` for too many classes, or for text in a column with cuts."""
    open_values, at_risk = ValueSet(outcome.open_values), ValueSet(outcome.at_risk)
    if outcome.cuts:
        is_known = (text_column.map_values(lambda value: value in open_values) == 0) & ~find_sentinel_rows(text_column)
        numbers = np.where(is_known, text_column.numbers, np.nan)
        is_text = (
            np.isnan(text_column.numbers)
            & text_column.is_filled
            & (text_column.map_values(lambda value: value in open_values) == 0)
        )
        if is_text.any():
            raise InputError(
                t"{text_column.file_name}, column '{text_column.name}': {text_column.format_first_cell(is_text)} is "
                t"not a number, so it cannot be cut into classes. Correct it, or mark that value as "
                t"open{Hint('--open')}."
            )
        return discretize_values(numbers, outcome.cuts)
    # "None" can be a real outcome, as in "degree earned".
    missing_markers = {marker for marker in MISSING_VALUE_MARKERS - {"none"} if marker not in at_risk}
    labels = find_yes_no_labels(text_column, outcome.at_risk)
    values = relabel_categories(
        text_column.to_categorical(),
        {key: label for key, label in labels.items() if key not in open_values and label not in open_values},
    )
    classes = sorted(
        (
            value
            for value in values.categories
            if value not in open_values and normalize_category(value) not in missing_markers
        ),
        key=normalize_category,
    )
    if len(classes) > limits.MAX_OUTCOME_VALUES:
        raise InputError(
            t"The outcome '{text_column.name}' has {len(classes):,} values; the limit is {limits.MAX_OUTCOME_VALUES}. "
            t"If it is a number, give cut points{Hint('--cut')}."
        )
    return values.set_categories(classes)


def select_at_risk_classes(outcome: Outcome, classes: list[str]) -> list[str]:
    at_risk = ValueSet(outcome.at_risk)
    return [name for name in classes if name in at_risk]


def drop_rare_classes(outcomes: pd.Categorical, group_ids: np.ndarray) -> tuple[pd.Categorical, list[Finding]]:
    """Remove classes with fewer than `MIN_CLASS_SIZE` students, which cannot be learned or split over folds.

    They are kept if fewer than two classes would remain.
    """
    counts = count_students(outcomes, group_ids)
    rare_classes = counts.index[(counts < MIN_CLASS_SIZE) & (counts > 0)].tolist()
    if not rare_classes or (counts >= MIN_CLASS_SIZE).sum() < 2:
        return outcomes.remove_unused_categories(), []
    values = Private(t"the outcome {Cells(rare_classes)}", redacted="each of the rarest outcomes")
    finding = Finding(
        "rare-outcomes",
        Severity.WARNING,
        t"Fewer than {MIN_CLASS_SIZE} students have {values}; they are not trained on.",
    )
    return outcomes.remove_categories(rare_classes).remove_unused_categories(), [finding]
