"""Chronological ordering of intakes, and detection of those whose outcomes are not final."""

import numpy as np
import pandas as pd

from ..ingestion.parsers.dates import format_iso_date
from ..ingestion.parsers.term_order import parse_ordered_term_keys
from ..ingestion.parsers.terms import parse_sequence_numbers
from ..ingestion.table import TextColumn
from .layout.schema import ColumnSpec

_MAX_START_DATES = 24
_MIN_INTAKE_SIZE = 30
_MIN_UNLABELLED_EXCESS = 0.10
_MIN_ODDS_RATIO = 2.0
_MIN_Z_SCORE = 3.0


def parse_intakes(column: ColumnSpec, text_column: TextColumn) -> pd.Categorical:
    """Return the intake of each row, as an ordered categorical if the values imply an order.

    More than `_MAX_START_DATES` distinct dates are grouped by quarter.
    """
    if column.kind == "date":
        codes, days = pd.factorize(text_column.dates)
        labels = [format_iso_date(day) for day in days]
        if len(labels) > _MAX_START_DATES:
            labels = [f"{label[:4]} Q{(int(label[5:7]) + 2) // 3}" for label in labels]
        return pd.Categorical(np.array([*labels, None])[codes], sorted(set(labels)), ordered=True)
    intakes = text_column.take(np.where(text_column.is_filled, np.arange(len(text_column.codes)), -1)).to_categorical()
    labels = intakes.categories.tolist()
    keys = parse_ordered_term_keys(labels, text_column.term_order)
    if np.isnan(keys).any():
        keys = parse_sequence_numbers(labels) or keys
    if np.isnan(keys).any():
        return intakes
    return intakes.reorder_categories([label for _, label in sorted(zip(keys, labels, strict=True))], ordered=True)


def find_immature_intakes(intakes: pd.Categorical, is_labelled: np.ndarray, is_at_risk: np.ndarray) -> dict[str, str]:
    """Return the trailing intakes whose outcomes all look incomplete compared with earlier ones, with reasons."""
    if not intakes.ordered:
        return {}
    sizes, labelled_counts, at_risk_counts = (
        np.bincount(intakes.codes + 1, weights, len(intakes.categories) + 1)[1:].astype(float)
        for weights in (None, is_labelled, is_at_risk)
    )
    candidates = np.flatnonzero((sizes >= _MIN_INTAKE_SIZE) & (labelled_counts > 0)).tolist()
    # At least half of the intakes must remain as the baseline: if most differ, the institution has changed.
    for split_index in range((len(candidates) + 1) // 2, len(candidates)):
        baseline = candidates[:split_index]
        baseline_unlabelled_rate = np.median(1 - labelled_counts[baseline] / sizes[baseline])
        rates = (at_risk_counts[baseline] + 0.5) / (labelled_counts[baseline] + 1)
        reasons = {
            i: _describe_anomaly(
                sizes[i],
                labelled_counts[i],
                at_risk_counts[i],
                baseline_unlabelled_rate,
                rates,
                labelled_counts[baseline],
            )
            for i in candidates[split_index:]
        }
        if all(reasons.values()):
            trailing = range(candidates[split_index], len(sizes))
            return {
                intakes.categories[i]: reasons.get(i) or "it follows such an intake"
                for i in trailing
                if labelled_counts[i]
            }
    return {}


def _describe_anomaly(
    size: float,
    labelled_count: float,
    at_risk_count: float,
    baseline_unlabelled_rate: float,
    baseline_rates: np.ndarray,
    baseline_sizes: np.ndarray,
) -> str:
    unlabelled_rate = 1 - labelled_count / size
    standard_error = np.sqrt(max(baseline_unlabelled_rate * (1 - baseline_unlabelled_rate), 0.01) / size)
    if unlabelled_rate > baseline_unlabelled_rate + max(_MIN_UNLABELLED_EXCESS, _MIN_Z_SCORE * standard_error):
        return f"{unlabelled_rate:.0%} of its outcomes are open, against {baseline_unlabelled_rate:.0%} before"
    rate = (at_risk_count + 0.5) / (labelled_count + 1)
    for nearest, sign in ((baseline_rates.argmin(), -1), (baseline_rates.argmax(), 1)):
        bound = baseline_rates[nearest]
        odds_ratio = rate / (1 - rate) / (bound / (1 - bound))
        pooled = (rate * labelled_count + bound * baseline_sizes[nearest]) / (labelled_count + baseline_sizes[nearest])
        z_score = (rate - bound) / np.sqrt(pooled * (1 - pooled) * (1 / labelled_count + 1 / baseline_sizes[nearest]))
        if odds_ratio**sign > _MIN_ODDS_RATIO and sign * z_score > _MIN_Z_SCORE:
            baseline_range = f"{baseline_rates.min():.0%} to {baseline_rates.max():.0%}"
            return f"{at_risk_count / labelled_count:.0%} of it is at risk, against {baseline_range} before"
    return ""
