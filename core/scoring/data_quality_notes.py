"""Per-student notes on missing, unparsable and out-of-range feature values."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ..dataset.cohort import Cohort
from ..dataset.layout.schema import ColumnSpec
from ..evaluation.monitoring.feature_profiles import FeatureProfile
from .reason_codes import format_title
from .reasons.candidates import is_change

# A blank is unusual in a column that fewer training rows than this lacked.
_MAX_UNUSUAL_MISSING_RATE = 0.1


def _is_variant(column: ColumnSpec) -> bool:
    """Return whether `column` restates records that a plainer feature covers, and so would repeat its note."""
    is_restated = column.formula in ("minimum", "pace", "backlog", "missed_share") or column.scope == "latest"
    return is_restated or is_change(column) or column.relative is not None or column.by_family


def build_quality_notes(cohort: Cohort, values: pd.DataFrame, profiles: Mapping[str, FeatureProfile]) -> np.ndarray:
    """Return one note for each row of `cohort`, empty if the row has no issue."""
    issues: dict[str, list[tuple[str, np.ndarray]]] = {}
    for name, profile in profiles.items():
        column, feature_values = cohort.layout.get_column(name), values[name]
        if column.is_derived or column.formula == "stage" or _is_variant(column):
            continue
        is_unparsable = cohort.find_unparsable(column)
        title = "a background detail" if column.sensitive else format_title(column)
        is_missing = feature_values.isna().to_numpy() & ~is_unparsable
        if cohort.layout.is_rolling and column.known_at:
            is_missing &= cohort.snapshots.days >= cohort.layout.convert_to_day(column.known_at)
        for heading, mask in (
            ("Not recorded", is_missing & (profile.missing_rate < _MAX_UNUSUAL_MISSING_RATE)),
            (
                "Unknown code or word in the records" if column.formula else "Not a number, so treated as blank",
                is_unparsable,
            ),
            ("Not seen in past students", profile.find_unseen(feature_values) & (column.kind == "category")),
            ("Outside the range of past students", profile.find_out_of_range(feature_values)),
        ):
            if mask.any():
                issues.setdefault(heading, []).append((title, mask))
    notes = np.full(len(cohort), "", object)
    for heading, columns in issues.items():
        titles = np.full(len(cohort), "", object)
        for title, mask in columns:
            titles[mask] += f"{title}; "
        has_issue = titles != ""
        notes[has_issue] += [f"{heading}: {text[:-2]}. " for text in titles[has_issue]]
    notes[cohort.is_duplicate] += "This id is on more than one row. "
    return np.array([note.strip() for note in notes], object)
