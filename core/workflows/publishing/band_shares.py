"""Compares the share of a list in each band with that of the model's holdout set."""

import math

import numpy as np

from ...findings import Finding, Private, Severity
from ...scoring.bands import BANDS, Band, Bands, count_by_band

BAND_SHARES_SHIFTED = "band-shares-shifted"
SINGLE_BAND = "single-band"
_MIN_ROW_COUNT = 10
_MIN_SHARE_DIFFERENCE = 0.1
_MIN_ODDS_RATIO = 4
_MIN_Z_SCORE = 3.5
_SINGLE_BAND_SHARE = 0.9
_TOLERATED_ODDS_RATIOS = np.geomspace(1 / 1.5, 1.5, 9)


def check_band_shares(
    risks: np.ndarray, bands: Bands, model_bands: Bands, holdout: tuple[np.ndarray, np.ndarray] | None = None
) -> list[Finding]:
    """Return a blocking finding if the shares of `risks` under `bands` are far from the holdout set's.

    A capacity fixes the shares whatever the risks, so such a list is also checked under `model_bands`. For a
    rolling model, `holdout` has the risks and weights of the holdout students at the list's stages.
    """
    finding = _find_shifted_band(risks, bands, holdout, "")
    if finding is None and bands.capacity:
        finding = _find_shifted_band(risks, model_bands, holdout, " by the model's own cut-offs")
    return [finding] if finding else []


def _find_shifted_band(
    risks: np.ndarray, bands: Bands, holdout: tuple[np.ndarray, np.ndarray] | None, qualifier: str
) -> Finding | None:
    holdout_counts = {band: float(counts.student_count) for band, counts in bands.outcome_counts.items()}
    row_count, holdout_size = len(risks), sum(holdout_counts.values())
    if holdout and not bands.capacity:
        holdout_counts, holdout_size = _count_closest_bands(risks, bands, *holdout), holdout[1].sum()
    if row_count < _MIN_ROW_COUNT or not holdout_size:
        return None
    counts = count_by_band(bands.assign(risks))
    for band in sorted(BANDS, key=lambda band: counts[band] < _SINGLE_BAND_SHARE * row_count):
        share, holdout_share = counts[band] / row_count, holdout_counts[band] / holdout_size
        if not _is_significant(share, row_count, holdout_share, holdout_size):
            continue
        # The shares would reveal counts that leadership's screens suppress.
        figures = Private(t": {share:.0%} of the list, against {holdout_share:.0%} of the students it was tested on")
        advice = t"Check that the files are complete, and that the model is for these students and this point in time."
        if share >= _SINGLE_BAND_SHARE and share > holdout_share:
            text = t"The model puts nearly everyone in {band}{qualifier}{figures}. {advice}"
            return Finding(SINGLE_BAND, Severity.BLOCKING, text)
        low, high = sorted((share, holdout_share))
        if high * (1 - low) >= _MIN_ODDS_RATIO * low * (1 - high):
            direction = "more" if share > holdout_share else "fewer"
            text = t"The model puts far {direction} students in {band} than expected{qualifier}{figures}. {advice}"
            return Finding(BAND_SHARES_SHIFTED, Severity.BLOCKING, text)
    return None


def _count_closest_bands(
    risks: np.ndarray, bands: Bands, holdout_risks: np.ndarray, weights: np.ndarray
) -> dict[Band, float]:
    """Return each band's weight in the holdout set, after the small shift in risk that brings it closest to the list's.

    In the first weeks most risks are near the base rate, which is a cut-off, so a few points move most students.
    """
    assigned = [
        bands.assign(holdout_risks * ratio / (1 + holdout_risks * (ratio - 1))) for ratio in _TOLERATED_ODDS_RATIOS
    ]
    counts = {}
    for band, count in count_by_band(bands.assign(risks)).items():
        totals = [weights[shifted == band].sum() for shifted in assigned]
        counts[band] = float(np.clip(count / max(1, len(risks)) * weights.sum(), min(totals), max(totals)))
    return counts


def _is_significant(share: float, row_count: int, holdout_share: float, holdout_size: float) -> bool:
    """Apply a two-proportion z-test with a continuity correction, so that a small list can differ by chance."""
    pooled_share = (share * row_count + holdout_share * holdout_size) / (row_count + holdout_size)
    inverse_size = 1 / row_count + 1 / holdout_size
    margin = _MIN_Z_SCORE * math.sqrt(pooled_share * (1 - pooled_share) * inverse_size) + inverse_size / 2
    return abs(share - holdout_share) > max(_MIN_SHARE_DIFFERENCE, margin)
