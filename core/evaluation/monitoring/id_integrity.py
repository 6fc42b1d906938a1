"""Detects student ids that a spreadsheet or an export has altered."""

import re
from typing import Self

import numpy as np
import pandas as pd
from pydantic import Field

from ...dataset.cohort import Cohort
from ...dataset.linkage.joins import factorize_keys, normalize_join_keys
from ...errors import InputError
from ...findings import Count, Finding, Private, Severity
from ...ingestion.table import TextColumn
from ...serialization import FrozenModel

IDS_DAMAGED = "ids-damaged"
IDS_LEADING_ZEROS = "ids-leading-zeros"
# Fewer may be distinct students whose ids differ only by leading zeros.
MIN_LEADING_ZERO_MISMATCHES = 3
# A decimal mark or a sign is required, because 1E5234 is a valid hexadecimal id.
_SCIENTIFIC_PATTERN = r"[0-9](?:[.,][0-9]+[eE]\+?|[eE]\+)[0-9]{1,3}"
# Below these fractions of the rows, a shared id is a data entry error, which has its own warning.
_MIN_NAME_CONFLICT_FRACTION = 0.005
_MIN_INDIRECT_CONFLICT_FRACTION = 0.02
_MIN_INDIRECT_CONFLICT_COUNT = 3
# A spreadsheet keeps 15 significant digits.
_MAX_SPREADSHEET_DIGITS = 15
_MIN_ROUNDED_IDS = 10
_SAMPLE_SIZE = 500
_EXPORT_ADVICE = t"Export the file again with the ids as text, and do not save it from a spreadsheet."


class IdProfile(FrozenModel):
    """The format of the training ids. `padded_width` is set if they are digits, padded with zeros to one width."""

    padded_width: int | None = Field(default=None, ge=1)
    is_unique: bool = False

    @classmethod
    def from_cohort(cls, cohort: Cohort) -> Self:
        if not cohort.id_columns:
            return cls()
        ids = normalize_join_keys(cohort.id_columns[0])
        widths = ids.str.len().unique()
        is_padded = len(widths) == 1 and ids.str.isdigit().all() and ids.str.startswith("0").any()
        return cls(
            padded_width=int(widths[0]) if is_padded else None,
            is_unique=bool(cohort.is_duplicate.mean() < _MIN_INDIRECT_CONFLICT_FRACTION),
        )


def check_ids(cohort: Cohort, profile: IdProfile) -> list[Finding]:
    """Return a blocking finding if the student ids are damaged.

    Raises `InputError` if rounded ids would give one student the joined rows or the records of another.
    """
    if not cohort.id_columns:
        return []
    ids = cohort.id_columns[0]
    subject = t"{ids.file_name}, column '{ids.name}'"
    is_scientific = ids.expand_to_rows(ids.unique_values.str.fullmatch(_SCIENTIFIC_PATTERN).to_numpy(bool), False)
    if (is_rounded := is_scientific if is_scientific.any() else _find_rounded_ids(cohort)).any():
        damage = "in scientific notation" if is_scientific.any() else "rounded"
        text = (
            t"{subject}: {Count(is_rounded.sum())} of the ids are {damage}"
            t"{Private(t', such as {ids.format_first_cell(is_rounded)}')}, so they do not identify students. "
            t"{_EXPORT_ADVICE}"
        )
        if cohort.records and (is_rounded & cohort.is_duplicate).any():
            raise InputError(text)
        return [Finding(IDS_DAMAGED, Severity.BLOCKING, text)]
    if (is_merged := _find_merged_rows(cohort, profile)).any():
        text = (
            t"{subject}: {Count(is_merged.sum())} of the rows have the id of a different student"
            t"{Private(t', first {ids.format_first_cell(is_merged)}')}, and would be merged with that student. The ids "
            t"may have been truncated or rounded. {_EXPORT_ADVICE}"
        )
        return [Finding(IDS_DAMAGED, Severity.BLOCKING, text)]
    if _has_lost_leading_zeros(cohort, profile):
        text = t"{subject}: the ids have lost their leading zeros, so they will not match other lists. {_EXPORT_ADVICE}"
        return [Finding(IDS_LEADING_ZEROS, Severity.BLOCKING, text)]
    return []


def _find_rounded_ids(cohort: Cohort) -> np.ndarray:
    """Return a mask of the rows whose id ends in zeros, if all do and they repeat or exceed a spreadsheet's digits."""
    ids = cohort.id_columns[0]
    keys = ids.unique_values
    is_too_long = len(keys) >= _MIN_ROUNDED_IDS and keys.str.fullmatch(rf"[0-9]{{{_MAX_SPREADSHEET_DIGITS}}}0+").all()
    is_merged = keys.str.fullmatch(r"[0-9]{3,}000(?:\.0)?").all() and cohort.is_duplicate.any()
    return ids.is_filled & bool(is_too_long or is_merged)


def _find_merged_rows(cohort: Cohort, profile: IdProfile) -> np.ndarray:
    """Return a mask of the rows that share an id with an earlier row of another person; all False if few do."""
    is_repeat = pd.Series(cohort.group_ids).duplicated().to_numpy()
    if not is_repeat.any():
        return is_repeat
    names, contacts = (cohort.get_text_columns_by_role(role) for role in ("name", "contact"))
    if identity_groups := [columns for columns in (names, contacts) if columns]:
        # A person can change their name or their address, but rarely both.
        is_merged = np.all([_find_conflicts(columns, cohort.group_ids) for columns in identity_groups], axis=0)
        min_count = max(1, _MIN_NAME_CONFLICT_FRACTION * len(cohort))
    else:
        is_merged = cohort.is_duplicate & is_repeat & ~cohort.file.frame.duplicated().to_numpy()
        if not profile.is_unique:
            is_merged &= _find_conflicts(cohort.get_text_columns_by_role("protected"), cohort.group_ids)
        min_count = max(_MIN_INDIRECT_CONFLICT_COUNT, _MIN_INDIRECT_CONFLICT_FRACTION * len(cohort))
    return is_merged & (is_merged.sum() >= min_count)


def _find_conflicts(columns: list[TextColumn], group_ids: np.ndarray) -> np.ndarray:
    """Return a mask of the rows in which any of `columns` differs from its first value in the row's group."""
    has_conflict = np.zeros(len(group_ids), bool)
    for column in columns:
        codes = pd.Series(factorize_keys([column], [column])[0]).where(column.is_filled)
        has_conflict |= (codes.notna() & (codes != codes.groupby(group_ids).transform("first"))).to_numpy()
    return has_conflict


def _has_lost_leading_zeros(cohort: Cohort, profile: IdProfile) -> bool:
    """Compare the ids with the training ids' width or, failing that, with their copies in e-mail addresses."""
    ids = cohort.id_columns[0]
    keys = normalize_join_keys(ids)
    if keys.str.match("0[0-9]").any():
        return False
    if profile.padded_width:
        return bool((keys.str.isdigit() & (keys.str.len() < profile.padded_width)).sum() >= MIN_LEADING_ZERO_MISMATCHES)
    rows = np.flatnonzero(ids.expand_to_rows(keys.str.fullmatch("[0-9]+").to_numpy(bool), False))[:_SAMPLE_SIZE]
    sample = keys.iloc[ids.codes[rows]].tolist()
    # Ids of one width are an institution's own format, even if its addresses pad them.
    if len(set(map(len, sample))) < 2:
        return False
    for contacts in cohort.get_text_columns_by_role("contact"):
        pairs = zip(sample, contacts.take(rows).to_strings(), strict=True)
        padded_count = sum(bool(re.search(rf"(?<![0-9])0+{key}@", address)) for key, address in pairs)
        if padded_count >= MIN_LEADING_ZERO_MISMATCHES:
            return True
    return False
