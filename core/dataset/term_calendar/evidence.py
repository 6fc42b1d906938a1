"""Scores candidate term orders on the records.

In the right order, a student's first record falls in their intake and their main terms are consecutive.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations

import numpy as np
import pandas as pd

from ...ingestion.parsers.term_order import (
    TermOrder,
    get_term_identities,
    list_term_names,
    parse_ordered_term_keys,
    sort_term_names,
)
from ...ingestion.parsers.terms import get_season_month, is_chronological_name, split_term_codes
from ...ingestion.table import TextColumn
from ..linkage.records import Records
from ..linkage.timeline import compute_group_max, compute_group_min, compute_term_index

MIN_STUDENT_COUNT = 10
# Students who skip a term can fit a wrong order better, so a few of them must not decide.
MIN_ADVANTAGE = 0.25
# The advantage that overrules codes which state their order, such as 1, 2, 3.
MIN_OVERRULING_ADVANTAGE = 0.5
_MIN_Z_SCORE = 3.0
_MAX_SAMPLE_SIZE = 3000
_MAX_PERMUTED_NAMES = 5


@dataclass(frozen=True, eq=False)
class Candidate:
    """An order and its fit. `keys` has an item for each distinct code; the other arrays have one for each student.

    `costs` counts missing main terms and a first record outside the intake. `signatures` differ between two
    candidates for a student whose records they number differently.
    """

    names: tuple[str, ...]
    main_names: tuple[str, ...]
    keys: np.ndarray
    costs: np.ndarray
    signatures: np.ndarray

    def count_affected(self, other: Candidate) -> int:
        return int(((self.signatures != other.signatures) | (self.costs != other.costs)).sum())

    def compute_advantage(self, other: Candidate) -> float:
        """Return the net fraction of the affected students who fit this order better, or 0 if chance explains it."""
        wins, losses = int((self.costs < other.costs).sum()), int((self.costs > other.costs).sum())
        is_significant = wins - losses > _MIN_Z_SCORE * math.sqrt(wins + losses)
        return (wins - losses) / self.count_affected(other) if is_significant else 0.0


@dataclass(frozen=True)
class ColumnReading:
    """How a term column of the cohort relates to the records, and the fraction of students for whom that holds."""

    follows_order: bool
    year_offset: int
    match_fraction: float


def _has_term_names(text_column: TextColumn) -> bool:
    return any(code and code.name for code in split_term_codes(text_column.sample().unique_values.tolist()))


class TermEvidence:
    """The distinct terms of a seeded sample of the students in `records`, whose `spec.seasons` must be set."""

    def __init__(self, records: Records, row_count: int, intake: TextColumn | None) -> None:
        time = records.time
        self.codes: list[str] = time.unique_values.tolist()
        self.layout_keys = np.array(parse_ordered_term_keys(self.codes, time.term_order))
        self._is_main = np.isin(self.layout_keys % 100, records.spec.seasons)
        # A whole year, or a name that the calendar does not place, is no evidence.
        self._is_placed = self.layout_keys % 100 > 0
        self.default_names = list_term_names(
            [code for code, is_placed in zip(self.codes, self._is_placed, strict=True) if is_placed]
        )
        is_sampled = np.random.default_rng(0).random(row_count) * row_count < _MAX_SAMPLE_SIZE
        is_used = is_sampled[records.cohort_rows] & time.expand_to_rows(self._is_placed, False)
        pairs = np.unique(records.cohort_rows[is_used].astype(np.int64) * len(self.codes) + time.codes[is_used])
        cohort_rows, self._code_indices = np.divmod(pairs, max(1, len(self.codes)))
        self.cohort_rows, self._students = np.unique(cohort_rows, return_inverse=True)
        self._intake = intake if intake is not None and _has_term_names(intake) else None
        self._term_codes = split_term_codes(self.codes)

    @cached_property
    def main_names(self) -> tuple[str, ...]:
        names = [code.name for code, is_main in zip(self._term_codes, self._is_main, strict=True) if code and is_main]
        identities = get_term_identities([*self.default_names, *names])
        count = len(self.default_names)
        return tuple(
            name for name, term in zip(self.default_names, identities, strict=False) if term in identities[count:]
        )

    @cached_property
    def has_stated_order(self) -> bool:
        """Whether the codes imply their order: numbers, months, or seasons within a year such as 2016-17."""
        has_year_ranges = any(code and code.is_year_range for code in self._term_codes)
        return all(map(is_chronological_name, map(str.lower, self.main_names))) or (
            has_year_ranges and self.has_known_cycle
        )

    @cached_property
    def has_known_cycle(self) -> bool:
        """Whether the names imply which main term follows which, though not necessarily which is first."""
        names = [name.lower() for name in self.main_names]
        return all(len(name) == 1 or is_chronological_name(name) or get_season_month(name) for name in names)

    @property
    def lists_all_orders(self) -> bool:
        """Whether `list_candidates` covers every plausible order."""
        return self.has_known_cycle or len(self.default_names) <= _MAX_PERMUTED_NAMES

    def sort_names(self, order: TermOrder | None) -> tuple[str, ...]:
        """Return the records' term names as `order` arranges them."""
        if order is None:
            return self.default_names
        return sort_term_names(self.default_names, order)

    def list_candidates(self) -> list[Candidate]:
        """Return the plausible orders, the default first."""
        return [self.evaluate_order(names) for names in self._iterate_orders()]

    def _iterate_orders(self) -> Iterator[tuple[str, ...]]:
        names = self.default_names
        if self.has_known_cycle or not self.lists_all_orders:
            yield from (names[index:] + names[:index] for index in range(len(names)))
        else:
            yield from permutations(names)

    def evaluate_order(self, names: tuple[str, ...]) -> Candidate:
        keys = np.where(self._is_placed, parse_ordered_term_keys(self.codes, TermOrder(names)), np.nan)
        seasons = self.get_seasons(keys)
        indices = compute_term_index(keys, seasons)[self._code_indices]
        is_main, student_count = self._is_main[self._code_indices], len(self.cohort_rows)
        first_indices = compute_group_min(self._students, indices, student_count)
        # A short term has the index of the next main term, which its student need not attend.
        last_indices = compute_group_max(self._students, indices - ~is_main, student_count)
        main_counts = np.bincount(self._students, is_main, student_count)
        costs = np.nan_to_num(last_indices - first_indices + 1 - main_counts).clip(0)
        if self._intake is not None:
            reading, is_match = self.match_column(self._intake, names, keys, first_indices)
            costs += ~is_match if reading.match_fraction > 0.5 else 1
        weights = np.random.default_rng(0).integers(1, 2**20, len(self.codes))[self._code_indices]
        career_indices = np.nan_to_num(indices - first_indices[self._students])
        signatures = np.bincount(self._students, weights * career_indices, student_count)
        return Candidate(names, tuple(name for name in names if name in self.main_names), keys, costs, signatures)

    def get_seasons(self, keys: np.ndarray) -> tuple[int, ...]:
        """Return the positions of the main terms in `keys`, which has an item for each code."""
        return tuple(int(position) for position in np.unique(keys[self._is_main & ~np.isnan(keys)] % 100))

    def compute_bounds(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each sampled student's first and last key."""
        student_keys, count = keys[self._code_indices], len(self.cohort_rows)
        return compute_group_min(self._students, student_keys, count), compute_group_max(
            self._students, student_keys, count
        )

    def match_column(
        self,
        column: TextColumn,
        names: tuple[str, ...],
        keys: np.ndarray,
        expected_indices: np.ndarray,
        year_offsets: tuple[int, ...] = (0, -1),
    ) -> tuple[ColumnReading, np.ndarray]:
        """Return the reading in which `column` most often equals `expected_indices`, and the mask of those students.

        A column is written either as the records are, or with calendar years. In the second case, the records'
        years may need one of `year_offsets`: -1 if they name an academic year by its end.
        """
        seasons, values = self.get_seasons(keys), column.unique_values.tolist()
        options = [(True, 0), *((False, year_offset) for year_offset in year_offsets)]
        results = []
        for follows_order, year_offset in options if self._has_same_format(values) else [*options[1:], options[0]]:
            column_keys = column.expand_to_rows(
                parse_ordered_term_keys(values, TermOrder(names) if follows_order else None)
            )[self.cohort_rows]
            column_keys = np.where(np.isin(column_keys % 100, keys % 100), column_keys, np.nan)
            is_match = compute_term_index(column_keys - 100 * year_offset, seasons) == expected_indices
            match_fraction = is_match.sum() / max(1, column.is_filled[self.cohort_rows].sum())
            results.append((ColumnReading(follows_order, year_offset, match_fraction), is_match))
        return max(results, key=lambda result: result[0].match_fraction)

    def _has_same_format(self, values: list[str]) -> bool:
        return bool(pd.Index(values).isin(self.codes).any())
