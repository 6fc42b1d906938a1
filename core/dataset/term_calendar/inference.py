"""Infers the order of each records table's terms, or asks if the data allows several."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ...errors import InputError, UnresolvedQuestionError, format_names
from ...findings import Hint
from ...ingestion.parsers.term_order import (
    TermOrder,
    get_term_identities,
    includes_terms,
    parse_ordered_term_keys,
    sort_term_names,
)
from ...ingestion.parsers.terms import split_term_codes
from ...ingestion.table import SourceTables
from ..cohort import Cohort, build_cohort
from ..keywords import matches_keyword
from ..layout.schema import Layout, TableSpec
from ..linkage.records import Records
from ..linkage.timeline import compute_term_index
from ..value_formats import has_dates, has_term_codes
from .evidence import MIN_ADVANTAGE, MIN_OVERRULING_ADVANTAGE, MIN_STUDENT_COUNT, Candidate, TermEvidence
from .period_columns import list_period_terms
from .study_years import infer_name_order
from .validation import find_better_order, format_term_order, list_order_answers
from .yearless_dates import set_log_year

_MIN_DATED_RECORDS = 5
_MIN_DAYS_BETWEEN_TERMS = 14
_MAX_TERM_SPREAD_DAYS = 200


def infer_calendars(
    layout: Layout,
    sources: SourceTables,
    saved_layout: Layout | None,
    term_orders: Sequence[str] = (),
    log_year: int | None = None,
    *,
    is_scoring: bool = False,
) -> Layout:
    """Return `layout` with the calendar of each records table that `saved_layout` has no checked one for.

    Each of `term_orders`, such as "Fall,Spring", replaces the calendar of the tables that have those terms.
    With `is_scoring`, `saved_layout` is a model's, so all its calendars count as checked.
    Raises `UnresolvedQuestionError` if an order or a year is undetermined, and `InputError` for an invalid option.
    """
    given_orders = {text: parse_term_order(text) for text in term_orders}
    specs = {spec.name: spec for spec in layout.tables}
    saved_specs = [spec for spec in saved_layout.tables if spec.seasons or spec.term_codes] if saved_layout else []
    saved_names = {spec.name for spec in saved_specs if is_scoring or _is_checked(spec)}
    is_needed = any(
        spec.use == "records" and (spec.seasons or spec.term_codes or spec.unit == "date") for spec in layout.tables
    )
    cohort = build_cohort(sources, layout) if is_needed else None
    table_terms: list[tuple[str, ...]] = []
    known_orders: list[tuple[str, ...]] = []
    # The longest table has the most evidence, and is the default for the others that have the same terms.
    for name, records in sorted(cohort.records.items(), key=lambda item: -len(item[1].rows)) if cohort else ():
        if records.spec.unit == "date":
            specs[name] = set_log_year(specs[name], records.get_column(records.spec.time[0]), log_year)
        if records.spec.term_codes:
            table_terms.append(records.spec.term_codes)
            specs[name] = _order_study_terms(records, list(given_orders.values()), is_saved=name in saved_names)
        if cohort is None or not records.spec.seasons or (name in saved_names and not given_orders):
            continue
        evidence = TermEvidence(records, len(cohort), cohort.start_column)
        if not evidence.main_names:
            continue
        table_terms.append(evidence.main_names)
        if matches := [names for names in given_orders.values() if includes_terms(names, evidence.main_names)]:
            candidate = evidence.evaluate_order(_complete_order(matches[-1], evidence))
        elif name in saved_names or (given_orders and len(cohort.records) == 1):
            continue
        else:
            candidate = _select_order(evidence, records, known_orders)
        known_orders.append(candidate.names)
        is_confirmed = bool(matches) and find_better_order(evidence, candidate) is not None
        # A saved table that passes the test is left as it is, so that its cohort's risk lists stay current.
        if matches or records.spec not in saved_specs or candidate.names != evidence.default_names:
            spec = _apply_order(records, cohort, evidence, candidate)
            specs[name] = spec.copy_with(order_confirmed=is_confirmed, time_checked=True)
    _require_matching_terms(given_orders, [*table_terms, *list_period_terms(layout)])
    return layout.copy_with(tables=list(specs.values()))


def _is_checked(spec: TableSpec) -> bool:
    """0.1.0 and 0.2.0 saved `seasons` in the default order without a test, and none of these keys."""
    return bool(spec.time_checked or spec.term_order or spec.order_confirmed or spec.term_codes)


def _order_study_terms(records: Records, given_orders: list[tuple[str, ...]], *, is_saved: bool) -> TableSpec:
    spec = records.spec
    if matches := [names for names in given_orders if includes_terms(names, spec.term_codes)]:
        return spec.copy_with(term_codes=sort_term_names(spec.term_codes, TermOrder(matches[-1])))
    if is_saved or all(code.isdecimal() for code in spec.term_codes):
        return spec
    years, terms = map(records.get_column, spec.time)
    return spec.copy_with(term_codes=infer_name_order(years, terms, records.cohort_rows, spec.term_codes))


def _require_matching_terms(given_orders: dict[str, tuple[str, ...]], term_sets: list[tuple[str, ...]]) -> None:
    for text, names in given_orders.items():
        if not any(includes_terms(names, main_names) for main_names in term_sets):
            found_text = f"these are {format_names(term_sets[0], 12)}" if term_sets else "no file has terms with a year"
            raise InputError(t"The term order '{text}'{Hint('--term-order')} must list every main term; {found_text}.")


def parse_term_order(text: str) -> tuple[str, ...]:
    """Return the names in `text`, as in "Fall,Spring". Raises `InputError` for a blank, a duplicate or a year."""
    names = tuple(name.strip() for name in text.replace("→", ",").replace(";", ",").split(","))
    identities = get_term_identities(names)
    if len(set(identities)) < len(names) or 0 in identities or any(split_term_codes(list(names))):
        raise InputError(
            t"The term order{Hint('--term-order')} must name each term once, without a year, as in "
            t"'Fall,Spring,Summer'; got '{text}'."
        )
    return names


def _complete_order(names: tuple[str, ...], evidence: TermEvidence) -> tuple[str, ...]:
    """Return `names` in the records' spelling, with each omitted short term at its implied position, or else last."""
    spelling_by_identity = dict(zip(get_term_identities(evidence.default_names), evidence.default_names, strict=True))
    spellings = map(spelling_by_identity.get, get_term_identities(names), names, strict=True)
    return sort_term_names(list(dict.fromkeys([*spellings, *evidence.default_names])), TermOrder(names))


def _select_order(evidence: TermEvidence, records: Records, known_orders: list[tuple[str, ...]]) -> Candidate:
    candidates = evidence.list_candidates()
    if dated_candidates := _filter_by_dates(evidence, records, candidates):
        candidates = dated_candidates
    default = candidates[0]
    has_stated_order = evidence.has_stated_order
    known_names = next((names for names in known_orders if includes_terms(names, evidence.default_names)), None)
    if known_names and not has_stated_order and not dated_candidates:
        default, has_stated_order = evidence.evaluate_order(_complete_order(known_names, evidence)), True
    best = min(candidates, key=lambda candidate: candidate.costs.sum())
    advantage = best.compute_advantage(default)
    if has_stated_order:
        if advantage >= MIN_OVERRULING_ADVANTAGE:
            default = _select_latest_short_terms(best, candidates)
        elif advantage >= MIN_ADVANTAGE and best.main_names != default.main_names:
            raise _create_question(evidence, records, [default, best])
        return default
    if advantage >= MIN_ADVANTAGE or not evidence.has_known_cycle:
        default = _select_latest_short_terms(best, candidates)
    rivals = {
        candidate.main_names: _select_latest_short_terms(candidate, candidates)
        for candidate in candidates
        if candidate.main_names != default.main_names
        and default.count_affected(candidate) >= MIN_STUDENT_COUNT
        and default.compute_advantage(candidate) < MIN_ADVANTAGE
    }
    if rivals or not (evidence.lists_all_orders or dated_candidates):
        raise _create_question(evidence, records, [default, *rivals.values()])
    return default


def _select_latest_short_terms(best: Candidate, candidates: list[Candidate]) -> Candidate:
    """Return the variant of `best` that fits as well and has its short terms last, where they cannot leak."""
    variants = [
        candidate
        for candidate in candidates
        if candidate.main_names == best.main_names and best.compute_advantage(candidate) < MIN_ADVANTAGE
    ]
    return min(variants, key=lambda candidate: sum(map(candidate.names.index, candidate.main_names)))


def _filter_by_dates(evidence: TermEvidence, records: Records, candidates: list[Candidate]) -> list[Candidate]:
    """Return the orders in which a date column of the records ascends, or an empty list if no column does."""
    for column in records.table.columns.values():
        if (
            column.name in records.spec.time
            or not has_dates(column)
            or matches_keyword(column.name, "protected", "intake")
        ):
            continue
        try:
            days = records.get_column(column.name).dates
        except InputError:
            # The order of day and month is ambiguous, and this column is not worth a question.
            continue
        groups = pd.Series(days).groupby(records.time.expand_to_rows(candidates[0].keys))
        medians = groups.median()[groups.count() >= _MIN_DATED_RECORDS]
        spreads = groups.quantile(0.75) - groups.quantile(0.25)
        if len(medians) < 2 or not spreads.median() < _MAX_TERM_SPREAD_DAYS:
            continue
        code_days = medians.reindex(candidates[0].keys).to_numpy()
        names = [code.name.title() if code else "" for code in split_term_codes(evidence.codes)]
        years = np.array([code.year if code else np.nan for code in split_term_codes(evidence.codes)])
        day_by_name = pd.Series(code_days - 365.25 * years).groupby(names).median()
        dated_names = day_by_name.reindex(evidence.default_names).sort_values().index
        consistent = [
            candidate
            for candidate in [*candidates, evidence.evaluate_order(tuple(dated_names))]
            if (
                pd.Series(code_days).groupby(candidate.keys).first().dropna().diff()[1:] >= _MIN_DAYS_BETWEEN_TERMS
            ).all()
        ]
        if consistent:
            return consistent
    return []


def _create_question(evidence: TermEvidence, records: Records, candidates: list[Candidate]) -> UnresolvedQuestionError:
    options = " or ".join(f"'{format_term_order(candidate.names)}'" for candidate in candidates[:2])
    return UnresolvedQuestionError(
        "term-order-ambiguous",
        t"{records.table.name}: the records do not show the order of the terms that share a year in "
        t"{format_names(records.spec.time)}. It could be {options}, depending on whether that is a calendar year or an "
        t"academic year. Give the terms of one year, earliest first{Hint('--term-order')}.",
        list_order_answers([candidate.names for candidate in candidates]),
    )


def _apply_order(records: Records, cohort: Cohort, evidence: TermEvidence, candidate: Candidate) -> TableSpec:
    """Return the table's specification with `candidate`, related to the term columns of the cohort."""
    spec = records.spec.copy_with(term_order=(), year_offset=0, ordered_columns=(), intake_start=None)
    keys = np.array(parse_ordered_term_keys(evidence.codes, None))
    start_column = cohort.start_column and replace(cohort.start_column, term_order=None)
    is_default = candidate.names == evidence.default_names and not np.isnan(keys[~np.isnan(candidate.keys)]).any()
    if is_default:
        keys = np.where(np.isnan(candidate.keys), np.nan, keys)
    else:
        spec = _relate_term_columns(spec.copy_with(term_order=candidate.names), cohort, evidence, candidate)
        keys = candidate.keys + 100 * spec.year_offset
    spec = spec.copy_with(seasons=evidence.get_seasons(keys))
    if start_column is None or not has_term_codes(start_column) or np.nansum(start_column.terms % 100):
        return spec
    first_keys = evidence.compute_bounds(keys)[0]
    return spec.copy_with(intake_start=_find_intake_start(first_keys, start_column.terms[evidence.cohort_rows]))


def _relate_term_columns(spec: TableSpec, cohort: Cohort, evidence: TermEvidence, candidate: Candidate) -> TableSpec:
    """Return `spec` with its `year_offset`, and the cohort's columns that are written in the records' order."""
    names, keys, layout = candidate.names, candidate.keys, cohort.layout
    first_indices, last_indices = (
        compute_term_index(bound, evidence.get_seasons(keys)) for bound in evidence.compute_bounds(keys)
    )
    start_names = layout.start or [column.name for column in layout.get_columns_by_role("intake")]
    ordered_columns, year_offset = list[str](), 0
    start_column = cohort.start_column
    if start_column and np.nansum(replace(start_column, term_order=TermOrder(names)).terms % 100):
        reading = evidence.match_column(start_column, names, keys, first_indices)[0]
        year_offset = reading.year_offset
        ordered_columns += start_names if reading.follows_order else []
    for column in layout.columns:
        text_column = cohort.text_columns.get(column.name)
        if column.role not in ("left_on", "leak", "ignored") or column.name in start_names or text_column is None:
            continue
        if np.nansum(replace(text_column.sample(), term_order=TermOrder(names)).terms % 100):
            expected_indices = first_indices if matches_keyword(column.name, "intake") else last_indices
            reading = evidence.match_column(text_column, names, keys, expected_indices, (year_offset,))[0]
            ordered_columns += [column.name] if reading.follows_order else []
    return spec.copy_with(year_offset=year_offset, ordered_columns=ordered_columns)


def _find_intake_start(first_keys: np.ndarray, intake_keys: np.ndarray) -> tuple[int, int] | None:
    """Return the years from an intake's year to its usual first term, and that term's position in the year.

    The earliest over the intakes is taken, since the records may begin after the older intakes did.
    """
    offsets = pd.Series(first_keys - intake_keys).dropna()
    modes = [
        group.mode().iloc[0]
        for _, group in offsets.groupby(intake_keys[offsets.index])
        if len(group) >= MIN_STUDENT_COUNT
    ]
    modes = [mode for mode in modes if -100 <= mode < 200]
    return divmod(int(min(modes)), 100) if modes else None
