"""Text on changes in risk, and on the observed outcomes of listed students."""

from collections.abc import Sequence

import pandas as pd

from ...errors import pluralize
from ...scoring.bands import BANDS, Band
from ...scoring.outcome_monitoring import BandOutcome, assess_calibration
from ...scoring.scored_student import ScoredStudent
from ..formatting import format_risk
from ..suppression import HIDDEN, MIN_GROUP_SIZE, can_show_rate, format_count, select_hidden_counts, select_hidden_rates


def format_student_count(count: int) -> str:
    return pluralize(count, "student")


def describe_risk_change(previous: ScoredStudent, current: ScoredStudent) -> str:
    if format_risk(previous.risk) == format_risk(current.risk):
        text = f"Risk is unchanged at {format_risk(current.risk)}"
    else:
        direction = "rose" if current.risk > previous.risk else "fell"
        text = f"Risk {direction} from {format_risk(previous.risk)} to {format_risk(current.risk)}"
    return text + f", and the band went from {previous.band} to {current.band}" * (previous.band != current.band) + "."


def _select_hidden_bands(bands: Sequence[BandOutcome], *, suppress: bool) -> set[Band]:
    if not suppress:
        return set()
    hidden_sizes = select_hidden_counts([band.student_count for band in bands])
    rates = [
        None if hidden else (band.at_risk_count, band.labelled_count)
        for band, hidden in zip(bands, hidden_sizes, strict=True)
    ]
    overall = sum(band.at_risk_count for band in bands), sum(band.labelled_count for band in bands)
    return {band.band for band, hidden in zip(bands, select_hidden_rates(rates, overall), strict=True) if hidden}


def describe_observed_outcomes(bands: Sequence[BandOutcome], verb: str, *, suppress: bool = False) -> str:
    listed_count, known_count = sum(band.student_count for band in bands), sum(band.labelled_count for band in bands)
    listed_text = f"{format_count(listed_count)} students" if suppress else format_student_count(listed_count)
    match assess_calibration(bands):
        case "too early":
            return (
                f"Too early to judge: outcomes are known for {format_count(known_count, suppress=suppress)} of "
                f"{listed_text}, and those who leave are known sooner than those who stay."
            )
        case "too few":
            return f"Not enough to judge: the list had only {listed_text}."
        case "retrain":
            worst_band = max(
                (band for band in bands if band.is_miscalibrated),
                key=lambda band: abs(band.at_risk_count - band.expected_count),
            )
            observed, expected = worst_band.at_risk_count, worst_band.expected_count
            detail = f"it expected about {expected:,.0f} of {worst_band.labelled_count:,}, and {observed:,} {verb}"
            if worst_band.band in _select_hidden_bands(bands, suppress=suppress):
                detail = f"clearly {'more' if observed > expected else 'fewer'} {verb} than it expected"
            return f"Retrain the model with these outcomes: in the {worst_band.band} band {detail}."
    at_risk_count, expected_count = (
        sum(band.at_risk_count for band in bands),
        sum(band.expected_count for band in bands),
    )
    counts = f": it expected about {expected_count:,.0f} of {known_count:,}, and {at_risk_count:,} {verb}"
    if suppress and not can_show_rate(at_risk_count, known_count):
        counts = ""
    return f"The model held up{counts}. Retrain once a year, as each intake's outcomes arrive."


def build_observed_outcomes_table(bands: Sequence[BandOutcome], verb: str, *, suppress: bool = False) -> pd.DataFrame:
    bands = sorted(bands, key=lambda band: BANDS.index(band.band))
    hidden_bands = _select_hidden_bands(bands, suppress=suppress)

    def format_row(band: BandOutcome, is_size_hidden: bool) -> tuple[str, ...]:
        if suppress and is_size_hidden:
            return band.band, HIDDEN, HIDDEN, HIDDEN
        known_text = f"{format_count(band.labelled_count, suppress=suppress)} of {band.student_count:,}"
        if band.labelled_count < MIN_GROUP_SIZE:
            return band.band, known_text, "too few to show", "too few to show"
        actual = (
            HIDDEN if band.band in hidden_bands else _format_count_and_rate(band.at_risk_count, band.labelled_count)
        )
        return band.band, known_text, _format_count_and_rate(band.expected_count, band.labelled_count), actual

    rows = list(map(format_row, bands, select_hidden_counts([band.student_count for band in bands]), strict=True))
    return pd.DataFrame(rows, columns=["Band", "Outcome known", "Expected at the time", f"In fact {verb}"])


def _format_count_and_rate(count: float, total: int) -> str:
    return f"{count:,.0f} ({count / total:.0%})"
