"""The bins of a reliability diagram, as each reader may see them."""

from collections.abc import Sequence

from ..evaluation.calibration_curve import CalibrationBin, CalibrationReport
from ..evaluation.statistics.estimates import estimate_proportion
from ..model_file.model_card import ModelCard
from .suppression import can_show_rate


def select_bins(
    card: ModelCard, report: CalibrationReport, outcome: str | None = None, *, suppress: bool
) -> list[CalibrationBin]:
    """Return the bins of the class `outcome`, or of the risk if it is None. `suppress` merges the small ones.

    The risk has none in a model of format 1 or 2 that has several classes on each side.
    """
    bins = _get_risk_bins(card, report) if outcome is None else report.bins[outcome]
    return merge_small_bins(bins) if suppress else list(bins)


def _get_risk_bins(card: ModelCard, report: CalibrationReport) -> Sequence[CalibrationBin]:
    other_classes = [name for name in card.classes if name not in card.at_risk]
    if len(card.at_risk) == 1:
        return report.bins[card.at_risk[0]]
    if report.risk_bins or len(other_classes) > 1:
        return report.risk_bins
    return [
        CalibrationBin(
            student_count=item.student_count,
            predicted=1 - item.predicted,
            observed=estimate_proportion(item.student_count - item.positive_count, item.student_count),
        )
        for item in reversed(report.bins[other_classes[0]])
    ]


def merge_small_bins(bins: Sequence[CalibrationBin]) -> list[CalibrationBin]:
    """Return `bins` with neighbours merged until each one's rate can be shown; empty if even their total cannot."""
    groups: list[list[CalibrationBin]] = []
    pending: list[CalibrationBin] = []
    for calibration_bin in bins:
        pending.append(calibration_bin)
        if can_show_rate(sum(item.positive_count for item in pending), sum(item.student_count for item in pending)):
            groups.append(pending)
            pending = []
    if groups:
        groups[-1] += pending
    return [_combine_bins(group) for group in groups]


def _combine_bins(bins: Sequence[CalibrationBin]) -> CalibrationBin:
    student_count = sum(item.student_count for item in bins)
    return CalibrationBin(
        student_count=student_count,
        predicted=sum(item.predicted * item.student_count for item in bins) / student_count,
        observed=estimate_proportion(sum(item.positive_count for item in bins), student_count),
    )
