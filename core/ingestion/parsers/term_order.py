"""Parses term codes in an institution's own order, such as one in which "2016 Fall" precedes "2016 Spring"."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from .terms import TermCode, estimate_term_start_days, get_season_month, parse_term_keys, split_term_codes

MAX_TERM_NAMES = 12
# Prepended to a bare term name for parsing. No common term number follows it as the second half of a year range.
_REFERENCE_YEAR = 1975


class TermOrder(NamedTuple):
    """`names` are the terms that share one written year, earliest first. `year_offset` is added to that year."""

    names: tuple[str, ...]
    year_offset: int = 0


def _split_names(names: Sequence[str]) -> list[TermCode]:
    return [code for code in split_term_codes([f"{_REFERENCE_YEAR} {name}" for name in names]) if code]


def get_term_identities(names: Sequence[str]) -> list[float | str]:
    """Return a value for each of `names` that is equal for synonyms, such as "Fall" and "FA"."""
    return [code.name if math.isnan(code.key) else code.key % 100 for code in _split_names(names)]


def includes_terms(names: Sequence[str], required_names: Sequence[str]) -> bool:
    """Return whether `names` has each of `required_names` or a synonym of it."""
    identities = get_term_identities([*names, *required_names])
    return set(identities[len(names) :]) <= set(identities[: len(names)])


def list_term_names(codes: list[str]) -> tuple[str, ...]:
    """Return one name for each term in `codes`, in the default order. Names of unknown position come last."""

    def get_sort_key(code: TermCode) -> tuple[float, ...]:
        if not math.isnan(code.key):
            return (code.key - 100 * code.year,)
        month = get_season_month(code.name)
        position = math.inf if month is None else month + 100 * (code.is_year_range and month < 7)
        return (position, *map(float, re.findall(r"\d+", code.name)))

    named_codes = [code for code in split_term_codes(codes) if code and code.name]
    named_codes.sort(key=lambda code: (get_sort_key(code), code.name))
    names = list(dict.fromkeys(code.name for code in named_codes))
    name_by_identity = dict(reversed(list(zip(get_term_identities(names), names, strict=True))))
    return tuple(name.title() for name in names if name in name_by_identity.values())


def _compute_key_offsets(names: Sequence[str], order: TermOrder) -> list[float]:
    """Return each term's key less 100 × its written year, or NaN if `order` implies no position for it."""
    identities = get_term_identities([*order.names, *names])
    listed, requested = identities[: len(order.names)], identities[len(order.names) :]
    positions = [identity for identity in listed if not isinstance(identity, str)]
    if len(positions) == len(listed):
        offsets = [position + 100 * (position < positions[0]) for position in positions]
        # A rotation keeps the default positions, so it also places a term that only a later file has.
        if all(earlier < later for earlier, later in pairwise(offsets)):
            return [math.nan if isinstance(term, str) else term + 100 * (term < positions[0]) for term in requested]
    return [listed.index(term) + 1 if term in listed else math.nan for term in requested]


def sort_term_names(names: Sequence[str], order: TermOrder) -> tuple[str, ...]:
    """Return `names` in `order`. Those for which it implies no position come last."""
    offset_by_name = dict(zip(names, _compute_key_offsets(names, order), strict=True))
    return tuple(sorted(names, key=lambda name: math.inf if math.isnan(offset_by_name[name]) else offset_by_name[name]))


def parse_ordered_term_keys(codes: list[str], order: TermOrder | None) -> list[float]:
    """Return keys like those of `parse_term_keys` that ascend in `order`, or in the default order if it is None."""
    if order is None:
        return parse_term_keys(codes)
    term_codes = split_term_codes(codes)
    names = sorted({code.name for code in term_codes if code and code.name})
    offset_by_name = dict(zip(names, _compute_key_offsets(names, order), strict=True)) | {"": 0}
    return [
        100 * (code.year + order.year_offset) + offset_by_name[code.name] if code else math.nan for code in term_codes
    ]


def estimate_ordered_start_days(codes: list[str], order: TermOrder | None) -> list[float]:
    """Return `estimate_term_start_days` in the year that `order` implies, or NaN if it renumbers the terms."""
    key_pairs = zip(parse_ordered_term_keys(codes, order), parse_term_keys(codes), strict=True)
    year_counts = [(ordered_key - default_key) / 100 for ordered_key, default_key in key_pairs]
    return [
        day + 365 * year_count if year_count.is_integer() else math.nan
        for day, year_count in zip(estimate_term_start_days(codes), year_counts, strict=True)
    ]
