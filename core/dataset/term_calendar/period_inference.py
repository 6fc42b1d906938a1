"""Replaces wide columns that are named by year or term with columns relative to each student's intake."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ...errors import UnresolvedQuestionError
from ...findings import Hint
from ...ingestion.parsers.normalization import normalize_header
from ...ingestion.parsers.term_order import TermOrder, includes_terms, list_term_names, parse_ordered_term_keys
from ...ingestion.parsers.terms import is_chronological_name, parse_term_keys, split_term_codes
from ...ingestion.table import TextColumn
from ..keywords import matches_keyword
from ..layout.schema import ColumnSpec, Layout, PeriodSpec
from ..layout_inference.columns import format_label
from .period_columns import (
    compute_first_indices,
    compute_period_indices,
    get_family_key,
    read_intake_keys,
    split_period_header,
)
from .validation import format_term_order, list_order_answers

_MAX_STUDY_YEARS = 10
_ACADEMIC_YEAR_START_MONTH = 7
# The gain in the fill rate of students' first period over the one before, by which an alignment replaces the default.
_MIN_ALIGNMENT_GAIN = 0.1
_COURSE_CODE = re.compile(r"(?<![A-Za-z])([A-Z]{2,4})[ _]?\{\}")
_YEAR_PREFIXES = {"AY", "FY", "CY", "GPA", "CGPA", "ECTS", "CFU", "AID", "PELL", "LOAN", "EFC", "SAP"}

type _Family = dict[str, tuple[ColumnSpec, TextColumn]]


@dataclass(frozen=True, eq=False)
class _Alignment:
    """`numbers` has each column's 1-based period for each student, with a row for each column."""

    period: PeriodSpec
    numbers: np.ndarray
    score: float
    starts_with_intake: bool = False


def date_period_columns(
    layout: Layout,
    text_columns: Mapping[str, TextColumn],
    saved_layout: Layout | None,
    named_columns: Collection[str],
    term_orders: Sequence[tuple[str, ...]] = (),
    *,
    is_scoring: bool = False,
) -> Layout:
    """Return `layout` with each series of inputs such as "2019 Grant" replaced by "Grant, year 1" and so on.

    A series that cannot be replaced gets the latest `known_at` that holds for any student instead: one with no intake,
    a single column, or one of `named_columns`, which options refer to. A column of `saved_layout` is unchanged if
    that layout dates or confirms it, or with `is_scoring`.
    Raises `UnresolvedQuestionError` if neither the values nor `term_orders` give the order of a series' terms.
    """
    layout = _drop_absent_families(layout)
    families: dict[str, _Family] = defaultdict(dict)
    for column in layout.get_columns_by_role("input"):
        is_source = column.name in text_columns and column.kind in ("number", "category")
        if not is_source or not (parts := split_period_header(column.name)):
            continue
        is_saved = saved_layout is not None and saved_layout.find_column(column.name) is not None
        if not is_saved or not (is_scoring or column.confirmed or column.known_at):
            families[get_family_key(parts[0])][parts[1]] = column, text_columns[column.name]
    if not families:
        return layout
    known_families = {get_family_key(column.period.header) for column in layout.columns if column.period}
    operands = [name for column in layout.columns if column.is_derived for name in column.operands]
    named_keys = set(map(normalize_header, [*named_columns, *operands]))
    changes: dict[str, ColumnSpec] = {}
    new_columns: list[ColumnSpec] = []
    for key, family in families.items():
        members = [column for column, _ in family.values()]
        if key in known_families:
            changes |= {column.name: column.copy_with(role="ignored") for column in members}
            continue
        alignment = _align_family(family, layout, text_columns, term_orders)
        if alignment is None:
            continue
        has_intake = bool(layout.get_columns_by_role("intake"))
        is_named = any(normalize_header(column.name) in named_keys for column in members)
        if len(family) > 1 and has_intake and not is_named:
            changes |= {column.name: column.copy_with(role="ignored", programme=False) for column in members}
            new_columns += _create_columns(alignment, members, layout)
            continue
        for column, column_numbers in zip(members, alignment.numbers, strict=True):
            if (latest := np.nanmax(column_numbers)) >= 1:
                changes[column.name] = column.copy_with(known_at=_get_known_at(alignment, int(latest), layout))
    return layout.copy_with(columns=[*(changes.get(column.name, column) for column in layout.columns), *new_columns])


def _drop_absent_families(layout: Layout) -> Layout:
    """Return `layout` without the period columns of a saved layout whose series these files lack."""
    if not any(column.period for column in layout.columns):
        return layout
    keys = {get_family_key(parts[0]) for parts in map(split_period_header, layout.column_names) if parts}
    return layout.copy_with(
        columns=[
            column for column in layout.columns if not column.period or get_family_key(column.period.header) in keys
        ]
    )


def _align_family(
    family: _Family, layout: Layout, text_columns: Mapping[str, TextColumn], term_orders: Sequence[tuple[str, ...]]
) -> _Alignment | None:
    """Return how `family` aligns with the intakes, or None if its headers name no periods of the students' studies."""
    codes, first_column = list(family), next(iter(family.values()))[0]
    pattern = (split_period_header(first_column.name) or ("",))[0]
    keys = np.array(parse_term_keys(codes))
    if np.isnan(keys).any() or (first_column.known_at == "start" and len(family) == 1):
        return None
    years = np.unique(keys // 100)
    has_terms = bool((keys % 100).all())
    is_consecutive = len(years) > 1 and np.diff(years).min() == 1
    course_code = _COURSE_CODE.search(pattern)
    is_course = bool(course_code and course_code[1] not in _YEAR_PREFIXES) or matches_keyword(pattern, "course")
    if is_course and not (has_terms or (is_consecutive and len(years) > 2 and np.diff(years).max() == 1)):
        return None
    has_value = np.array(
        [
            text.is_filled & (text.numbers != 0) if spec.kind == "number" else text.is_filled
            for spec, text in family.values()
        ]
    )
    intake = next((column for column in layout.get_columns_by_role("intake") if column.name in text_columns), None)
    if intake is None and not (len(family) > 1 and (has_terms or is_consecutive)):
        return None
    alignments = []
    for period in _iterate_alignments(pattern, codes, has_terms, intake, text_columns, term_orders):
        indices = compute_period_indices(period, codes)
        if intake is None:
            return _Alignment(period, (indices - indices.min() + 1)[:, None], 0.0)
        intake_keys = read_intake_keys(intake, text_columns[intake.name], period.term_order)
        numbers = indices[:, None] - compute_first_indices(period, intake_keys) + 1
        has_intake_columns = np.isin(intake_keys[~np.isnan(intake_keys)] % 100, period.seasons).all()
        score = _score_alignment(has_value, numbers, has_terms)
        alignments.append(_Alignment(period, numbers, score, bool(has_intake_columns) and period.entry_season is None))
    best = _select_alignment(alignments)
    if not ((best.numbers >= 1) & (best.numbers <= _MAX_STUDY_YEARS * max(1, len(best.period.seasons)))).any():
        return None
    _require_determined_order(best, alignments, codes)
    return best


def _score_alignment(has_value: np.ndarray, numbers: np.ndarray, has_terms: bool) -> float:
    """Return a score that is high if students have values from their first period on, and none before it."""
    weighted_masks = [(1, numbers == 1), (has_terms / 2, numbers == 2), (-1, numbers == 0), (-1, numbers <= 0)]
    score = sum(weight * _compute_fill_rate(has_value, mask) for weight, mask in weighted_masks)
    return score / max(float(has_value.mean(axis=1).max()), 0.01)


def _select_alignment(alignments: list[_Alignment]) -> _Alignment:
    best = alignments[0]
    for alignment in alignments[1:]:
        # Dating columns earlier could leak, so it needs the evidence of an empty column before the first period.
        is_testable = (alignment.numbers == 0).any() or np.nansum(alignment.numbers) > np.nansum(best.numbers)
        if is_testable and alignment.score > best.score + _MIN_ALIGNMENT_GAIN:
            best = alignment
    return best


def _require_determined_order(best: _Alignment, alignments: list[_Alignment], codes: list[str]) -> None:
    """Raise `UnresolvedQuestionError` if the intakes name no term, and the seasons fit another order as well."""
    names = list_term_names(codes)
    has_stated_order = all(is_chronological_name(name.lower()) for name in names) or any(
        code and code.is_year_range for code in split_term_codes(codes)
    )
    rivals = [
        alignment
        for alignment in alignments
        if alignment.score > best.score - _MIN_ALIGNMENT_GAIN
        and alignment.period.term_order != best.period.term_order
        and not np.array_equal(alignment.numbers == 1, best.numbers == 1)
    ]
    if has_stated_order or best.period.entry_season is None or not rivals:
        return
    orders = list(dict.fromkeys(alignment.period.term_order or names for alignment in (best, *rivals)))
    raise UnresolvedQuestionError(
        "term-order-ambiguous",
        t"The columns '{best.period.header.replace('{}', '<term>')}' do not show the order of the terms that share a "
        t"year: it could be '{format_term_order(orders[0])}' or '{format_term_order(orders[1])}'. Give the terms of "
        t"one year, earliest first{Hint('--term-order')}.",
        list_order_answers(orders),
    )


def _compute_fill_rate(has_value: np.ndarray, mask: np.ndarray) -> float:
    return float(has_value[mask].mean()) if mask.any() else 0.0


def _iterate_alignments(
    pattern: str,
    codes: list[str],
    has_terms: bool,
    intake: ColumnSpec | None,
    text_columns: Mapping[str, TextColumn],
    term_orders: Sequence[tuple[str, ...]],
) -> Iterator[PeriodSpec]:
    """Yield the ways in which `codes` may relate to the intakes, the default first."""
    if not has_terms:
        for year_offset in (0, -1, 1):
            for first_month in (_ACADEMIC_YEAR_START_MONTH, 1):
                yield PeriodSpec(header=pattern, index=1, year_offset=year_offset, first_month=first_month)
        return
    names = list_term_names(codes)
    given_orders = [order for order in term_orders if includes_terms(order, names)]
    for term_order in given_orders[-1:] or [(), *(names[index:] + names[:index] for index in range(1, len(names)))]:
        keys = np.array(parse_ordered_term_keys(codes, TermOrder(term_order) if term_order else None))
        seasons = tuple(int(position) for position in np.unique(keys % 100))
        period = PeriodSpec(header=pattern, index=1, seasons=seasons, term_order=term_order)
        positions = read_intake_keys(intake, text_columns[intake.name], term_order) % 100 if intake else np.zeros(1)
        if intake is None or np.isin(positions, seasons).mean() > 0.5:
            yield period
            continue
        # The intake is a year, or is coded otherwise: every student then starts with one of these terms.
        for year_offset in (0, -1, 1):
            for season in sorted(seasons, key=lambda season: (season < keys.min() % 100, season)):
                yield period.copy_with(year_offset=year_offset, entry_season=season)


def _get_known_at(alignment: _Alignment, index: int, layout: Layout) -> str:
    period = alignment.period
    if not period.seasons:
        return f"term:{index * layout.terms_per_year}"
    # With a column for every autumn only, the second is term 3 for an autumn intake, and term 4 for a spring intake.
    step = math.ceil(layout.terms_per_year / len(period.seasons))
    return f"term:{(index - 1) * step + (1 if alignment.starts_with_intake else step)}"


def _create_columns(alignment: _Alignment, members: list[ColumnSpec], layout: Layout) -> Iterator[ColumnSpec]:
    period, numbers = alignment.period, np.unique(alignment.numbers)
    stem = " ".join(re.sub(r"[-/_.,( ]*\{\}[-/_.,) ]*", " ", period.header).split()) or "Value"
    stem = format_label(stem) or stem
    kinds: list[str] = [column.kind for column in members]
    kind = max(("number", "category"), key=kinds.count)
    template = next(column for column in members if column.kind == kind)
    for index in map(int, numbers[(numbers >= 1) & (numbers <= _MAX_STUDY_YEARS * max(1, len(period.seasons)))]):
        name = f"{stem}, {'term' if len(period.seasons) > 1 else 'year'} {index}"
        yield template.copy_with(
            name=f"{name} since intake" if layout.find_column(name) else name,
            label="",
            table=None,
            operands=(),
            formula="period",
            period=period.copy_with(index=index),
            known_at=_get_known_at(alignment, index, layout),
            programme=False,
            protected_codes=sorted({code for column in members for code in column.protected_codes}),
        )
