"""Numbers the terms within a year of study, whose codes may have gaps (1, 3, 6) or be names (Autumn, Spring)."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ...errors import Answer, UnresolvedQuestionError, format_names
from ...findings import Hint
from ...ingestion.parsers.normalization import normalize_category
from ...ingestion.parsers.term_order import get_term_identities
from ...ingestion.parsers.terms import get_season_month
from ...ingestion.table import TextColumn, concatenate_columns
from ..linkage.timeline import contains_ordinals, parse_ordinals

_MIN_Z_SCORE = 2.0
# Years of study are also written as levels 100, 200 and so on.
_LEVEL_STEP = 100


def parse_study_years(years: TextColumn) -> np.ndarray:
    numbers = parse_ordinals(years)
    return np.where(numbers % _LEVEL_STEP == 0, numbers / _LEVEL_STEP, numbers)


def list_term_codes(terms: TextColumn) -> tuple[str, ...]:
    """Return the terms in the order that their codes suggest: by number, or else by season."""
    if contains_ordinals(terms):
        numbers = parse_ordinals(terms)
        return tuple(f"{number:g}" for number in np.unique(numbers[~np.isnan(numbers)]))
    names = terms.to_categorical().categories
    return tuple(sorted(names, key=lambda name: (get_season_month(normalize_category(name)) or 0, name)))


def compute_positions(terms: TextColumn, term_codes: Sequence[str]) -> np.ndarray:
    """Return each row's 1-based position in `term_codes`, or NaN for a term that they do not list."""
    if all(code.isdecimal() for code in term_codes):
        positions = pd.Index([float(code) for code in term_codes]).get_indexer(parse_ordinals(terms))
        return np.where(positions < 0, np.nan, positions + 1)
    identities = get_term_identities([*term_codes, *terms.unique_values])
    position_by_identity = {identity: index for index, identity in enumerate(identities[: len(term_codes)], 1)}
    return terms.expand_to_rows([position_by_identity.get(term, math.nan) for term in identities[len(term_codes) :]])


def number_study_terms(years: TextColumn, terms: TextColumn, term_codes: Sequence[str]) -> TextColumn:
    """Return the students' own term numbers: 1 for the first of `term_codes` in year 1."""
    numbers = (parse_study_years(years) - 1) * len(term_codes) + compute_positions(terms, term_codes)
    codes, unique_numbers = pd.factorize(numbers)
    # A term without a position keeps its row, which is then reported as undated.
    values = pd.Series([*(f"{number:g}" for number in unique_numbers), "unknown"], dtype="str")
    return replace(
        concatenate_columns([years, terms]), codes=np.where(codes < 0, len(values) - 1, codes), unique_values=values
    )


def infer_name_order(
    years: TextColumn, terms: TextColumn, students: np.ndarray, term_codes: tuple[str, ...]
) -> tuple[str, ...]:
    """Return the names in `term_codes` in order. Students leave during a year, so its first term has the most.

    Raises `UnresolvedQuestionError` if the two commonest terms have about the same students.
    """
    frame = pd.DataFrame({"student": students, "year": years.codes, "term": compute_positions(terms, term_codes)})
    is_attended = frame.groupby(["student", "year", "term"]).size().unstack(fill_value=0) > 0
    positions = is_attended.sum().sort_values(ascending=False, kind="stable").index
    if len(positions) < 2:
        return term_codes
    has_seasons = all(get_season_month(normalize_category(name)) for name in term_codes)
    orders = []
    for first in positions[:2]:
        index = int(first) - 1
        by_frequency = (term_codes[int(position) - 1] for position in (first, *positions.drop(first)))
        orders.append(term_codes[index:] + term_codes[:index] if has_seasons else tuple(by_frequency))
    differences = is_attended[positions[0]].astype(int) - is_attended[positions[1]]
    if differences.sum() > _MIN_Z_SCORE * math.sqrt(differences.abs().sum()):
        return orders[0]
    raise UnresolvedQuestionError(
        "term-order-ambiguous",
        t"{terms.file_name}, column '{terms.name}': the records do not show which of {format_names(term_codes, 12)} "
        t"is first in a year of study. Give the terms of one year, earliest first{Hint('--term-order')}.",
        [Answer(" → ".join(names), {"term_order": [",".join(names)]}) for names in orders],
    )
