"""Positions of records in time: on the institution's calendar, and in each student's career."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ...ingestion.table import TextColumn
from ..layout.schema import Layout
from ..linkage.records import Records
from ..linkage.timeline import (
    StartTimes,
    compute_career_index,
    compute_group_min,
    compute_term_index,
    parse_ordinals,
)


@dataclass(frozen=True, eq=False)
class TermIndices:
    """An item for each record. A short term has the indices of the next main term, and an undated record NaN.

    `career` is 1 in the student's first term. `calendar` rises by 1 with each main term, and is equal for records of
    the same term; it is None if the terms have no year.
    """

    career: np.ndarray
    calendar: np.ndarray | None
    is_main: np.ndarray


def compute_term_indices(records: Records, start: StartTimes, terms_per_year: int) -> TermIndices:
    """Return the indices of `records`, which are timed by term. `start` is the cohort's."""
    seasons = records.spec.seasons
    if not seasons or start.terms is None:
        career = parse_ordinals(records.time, terms_per_year)
        return TermIndices(career, None, ~np.isnan(career))
    keys = records.time.terms
    return TermIndices(
        compute_career_index(keys, start.terms[records.cohort_rows], seasons),
        compute_term_index(keys, seasons),
        np.isin(keys % 100, seasons),
    )


def apply_term_order(layout: Layout, text_columns: Mapping[str, TextColumn]) -> dict[str, TextColumn]:
    """Return `text_columns`, with a table's term order on each of its `ordered_columns`."""
    orders = {name: spec.get_term_order() for spec in layout.tables for name in spec.ordered_columns}
    return {
        name: replace(column, term_order=orders[name]) if name in orders else column
        for name, column in text_columns.items()
    }


def compute_first_terms(records: Records, row_count: int, intake: TextColumn | None) -> np.ndarray:
    """Return the key of each student's first term in `records`.

    If that is a year or more after their `intake` began, the earlier records are missing, and the intake's is returned.
    """
    first_keys = compute_group_min(records.cohort_rows, records.time.terms, row_count)
    if records.spec.intake_start is None or intake is None:
        return first_keys
    year_count, position = records.spec.intake_start
    intake_keys = 100 * (intake.terms // 100 + year_count) + position
    return np.where(first_keys >= intake_keys + 100, intake_keys, first_keys)
