"""Digests that replace rare cell values in a model, which must still recognise them but may not quote them.

A digest cannot be read, but it confirms a correct guess: it protects free text, not a short code.
"""

import hashlib
from collections.abc import Container, Iterable

import numpy as np
import pandas as pd

from ..findings import MIN_GROUP_SIZE
from ..ingestion.parsers.normalization import normalize_category

_DIGEST_PREFIX = "sha256:"
_DIGEST_LENGTH = 16


def count_students(values: pd.Categorical, group_ids: np.ndarray) -> pd.Series:
    """Return the number of distinct `group_ids` that have each category of `values`."""
    pairs = pd.DataFrame({"value": values, "student": group_ids}).drop_duplicates()
    return pairs["value"].value_counts(sort=False)


def find_common_keys(values: pd.Categorical, group_ids: np.ndarray) -> set[str]:
    """Return the normalized categories of `values` that at least `MIN_GROUP_SIZE` distinct `group_ids` have."""
    counts = count_students(values, group_ids)
    return set(map(normalize_category, counts.index[counts >= MIN_GROUP_SIZE]))


def is_digest(key: str) -> bool:
    return key.startswith(_DIGEST_PREFIX) and len(key) == len(_DIGEST_PREFIX) + _DIGEST_LENGTH


def compute_digest(value: str) -> str:
    """Return the digest of the normalized `value`.

    A digest is returned unchanged, and normalization does not alter one.
    """
    if is_digest(value):
        return value
    return (
        _DIGEST_PREFIX + hashlib.sha256(normalize_category(value).encode(errors="replace")).hexdigest()[:_DIGEST_LENGTH]
    )


def match_key(value: str, keys: Container[str]) -> str:
    """Return the digest of `value` if `keys` contains it in that form, and otherwise the normalized `value`."""
    key = normalize_category(value)
    return digest if key not in keys and (digest := compute_digest(value)) in keys else key


class ValueSet:
    """Values listed in a layout or a model. Membership is by normalized text or by digest."""

    def __init__(self, values: Iterable[str]) -> None:
        self._keys = frozenset(map(normalize_category, values))

    def __contains__(self, value: str) -> bool:
        return match_key(value, self._keys) in self._keys
