"""The fairness audit in sentences and tables."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from ...errors import pluralize
from ...evaluation.fairness.audit import Disparity, FairnessReport, GroupMetrics, GroupResult
from ...evaluation.fairness.parity import compute_parity
from ...evaluation.fairness.verdict import POSSIBLE_GAP_ALPHA, FairnessLevel, judge_fairness
from ...evaluation.statistics.estimates import Estimate, Proportion
from ...findings import Count
from ...model_file.model_card import ModelCard
from ..formatting import format_proportion, format_signed_estimate
from ..suppression import HIDDEN, is_small, select_hidden_rates

METHOD_NOTE = (
    "A gap is marked if it is large: 10 points in a rate, or 5 in calibration. It is clear (⚑) if it stays significant "
    "after Bonferroni's correction for every group compared, and possible (⚐) if it is significant only on its own, at "
    f"p under {POSSIBLE_GAP_ALPHA}. Chance alone can give a possible gap, and a small group's real one can go unmarked."
)
_HEADLINES = {
    FairnessLevel.NOT_CHECKED: "Fairness is not checked: the cohort has no protected columns",
    FairnessLevel.TOO_FEW: "Not enough to judge: too few held-out students in each group",
    FairnessLevel.NO_GAP: "No group is served clearly worse than other students",
}


def suppress_fairness(fairness: FairnessReport) -> FairnessReport:
    """Return a copy with group sizes rounded to tens, and None for each metric that would reveal a small count."""
    breakdowns = [
        breakdown.copy_with(groups=_suppress_groups(breakdown.groups, fairness.overall))
        for breakdown in fairness.group_metrics
    ]
    return fairness.copy_with(
        overall=_suppress_groups([fairness.overall], fairness.overall)[0], group_metrics=breakdowns
    )


def _suppress_groups(groups: Sequence[GroupResult], overall: GroupResult) -> list[GroupResult]:
    def get_counts(group: GroupResult, metric: str) -> tuple[int, int] | None:
        rate = getattr(group, metric)
        return rate and (rate.count, rate.total)

    hidden = {
        metric: select_hidden_rates([get_counts(group, metric) for group in groups], get_counts(overall, metric))
        for metric in ("selection_rate", "false_negative_rate", "false_positive_rate")
    }
    has_small_remainder = is_small((overall.student_count or 0) - sum(group.student_count or 0 for group in groups))
    suppressed = []
    for index, group in enumerate(groups):
        changes: dict[str, Any] = {metric: None for metric, mask in hidden.items() if mask[index]}
        # `selection_rate` minus one of its two components reveals the other.
        if hidden["false_negative_rate"][index] != hidden["false_positive_rate"][index]:
            changes["selection_rate"] = None
        if has_small_remainder and hidden["selection_rate"][index]:
            changes = dict.fromkeys([*hidden, "calibration"])
        suppressed.append(
            group.copy_with(student_count=group.student_count and round(group.student_count, -1), **changes)
        )
    return suppressed


def format_breakdown_title(card: ModelCard, breakdown: GroupMetrics) -> str:
    return " and ".join(card.layout.get_column(name).title for name in breakdown.columns)


def format_headline(card: ModelCard) -> str:
    """Return the fairness verdict for every screen and report. It can quote a column's title and a group's name."""
    verdict = judge_fairness(card.evaluation.fairness)
    if verdict.level is FairnessLevel.CLEAR_GAP:
        return f"The list serves {pluralize(verdict.clear_group_count, 'group')} clearly worse than other students"
    if verdict.level is FairnessLevel.POSSIBLE_GAP:
        largest = verdict.gaps[0]
        label = f"{format_breakdown_title(card, largest.breakdown)}, {largest.group.name}"
        other_count = len({(gap.breakdown.columns, gap.group.name) for gap in verdict.gaps}) - 1
        others = f" and {pluralize(other_count, 'other group')}" * bool(other_count)
        return f"The list may serve “{label}”{others} worse than other students"
    return _HEADLINES[verdict.level]


def describe_disparity(card: ModelCard, breakdown: GroupMetrics, group: GroupResult, disparity: Disparity) -> str:
    label = f"{format_breakdown_title(card, breakdown)}, {group.name}"
    value, rest_text = disparity.group_value, f"against {disparity.rest_value:.0%} among other students"
    if disparity.metric == "missed":
        if group.false_negative_rate is None:
            return f"{label}: more are missed than among other students."
        return f"{label}: the list misses {value:.0%} of those who {card.outcome_verb}, {rest_text}."
    if disparity.metric == "false_alarms":
        if group.false_positive_rate is None:
            return f"{label}: more false alarms than among other students."
        return f"{label}: {value:.0%} of those who were fine are flagged, {rest_text}."
    direction = "understated" if value > disparity.rest_value else "overstated"
    points = 100 * abs(value - disparity.rest_value)
    return f"{label}: their risk is {direction} by {points:.0f} points, compared with other students'."


def describe_disparities(card: ModelCard, *, suppress: bool = False) -> list[str]:
    """Return a sentence for each gap of the verdict, in its order."""
    overall, sentences = card.evaluation.fairness.overall, []
    for gap in judge_fairness(card.evaluation.fairness).gaps:
        groups = gap.breakdown.groups
        group = _suppress_groups(groups, overall)[groups.index(gap.group)] if suppress else gap.group
        qualifier = "" if gap.is_clear else " This gap is possible, not clear: check it on the next intake."
        sentences.append(describe_disparity(card, gap.breakdown, group, gap.disparity) + qualifier)
    return sentences


def find_default_breakdown(card: ModelCard, breakdowns: Sequence[GroupMetrics]) -> int:
    """Return the index in `breakdowns` of the verdict's first gap or, without one, of the widest range of misses."""
    for gap in judge_fairness(card.evaluation.fairness).gaps:
        if gap.breakdown in breakdowns:
            return breakdowns.index(gap.breakdown)

    def compute_miss_range(index: int) -> float:
        rates = [rate.count / rate.total for group in breakdowns[index].groups if (rate := group.false_negative_rate)]
        return max(rates) - min(rates) if rates and len(breakdowns[index].columns) == 1 else 0

    return max(range(len(breakdowns)), key=compute_miss_range)


def build_groups_table(card: ModelCard, breakdown: GroupMetrics, *, suppress: bool = False) -> pd.DataFrame:
    """Return a row for each group of `breakdown`, then an overall row."""
    overall = card.evaluation.fairness.overall
    marked_groups = [gap.group for gap in judge_fairness(card.evaluation.fairness).gaps if gap.breakdown == breakdown]
    groups = visible_groups = [*breakdown.groups, overall]
    if suppress:
        visible_groups = [*_suppress_groups(breakdown.groups, overall), *_suppress_groups([overall], overall)]

    def format_rate(rate: Proportion | None, visible_rate: Proportion | None) -> str:
        return HIDDEN if rate and not visible_rate else format_proportion(rate)

    def format_gap(gap: Estimate | None, visible_gap: Estimate | None) -> str:
        return HIDDEN if gap and not visible_gap else format_signed_estimate(gap, 1, 100)

    return pd.DataFrame(
        {
            "Group": ("⚑ " if group.disparities else "⚐ " * (group in marked_groups)) + group.name,
            f"{card.row_unit.capitalize()}s": "about " * suppress + f"{visible_group.student_count:,}"
            if group.student_count
            else "under 30",
            "Flagged": format_rate(group.selection_rate, visible_group.selection_rate),
            "Missed": format_rate(group.false_negative_rate, visible_group.false_negative_rate),
            "False alarms": format_rate(group.false_positive_rate, visible_group.false_positive_rate),
            "Actual minus predicted, points": format_gap(group.calibration, visible_group.calibration),
        }
        for group, visible_group in zip(groups, visible_groups, strict=True)
    )


def list_breakdowns(card: ModelCard, *, suppress: bool) -> list[GroupMetrics]:
    """Return the breakdowns to show. `suppress` omits pairs, whose cells could be subtracted from a column's."""
    return [
        breakdown for breakdown in card.evaluation.fairness.group_metrics if not suppress or len(breakdown.columns) == 1
    ]


def build_proxy_features_table(card: ModelCard) -> pd.DataFrame:
    rows = [
        (
            card.layout.get_column(proxy.input).title,
            card.layout.get_column(proxy.protected).title,
            f"{proxy.association:.2f}",
        )
        for proxy in card.evaluation.fairness.proxy_features
    ]
    return pd.DataFrame(rows, columns=["Input", "Goes with", "Strength (0 to 1)"])


def build_parity_table(card: ModelCard) -> pd.DataFrame:
    rows = [
        (
            format_breakdown_title(card, breakdown),
            f"{metrics.demographic_parity_ratio:.2f}",
            f"{metrics.equalized_odds_difference:.2f}",
        )
        for breakdown in card.evaluation.fairness.group_metrics
        if len(breakdown.columns) == 1 and (metrics := compute_parity(breakdown))
    ]
    return pd.DataFrame(rows, columns=["Protected column", "Demographic parity ratio", "Equalised odds difference"])


def describe_protected_ablation(card: ModelCard) -> str | None:
    """Return how the model changes with the protected columns, or None if the ablations have not been run."""
    ablations = {ablation.component: ablation for ablation in card.evaluation.analyses.ablations or ()}
    if not ablations:
        return None
    if "protected" not in ablations:
        return "No protected column could be used to score, so leaving them out costs nothing."
    baseline, variant = ablations["nothing"], ablations["protected"]
    if variant.verdict == "not enough to judge":
        return "There are too few held-out students to say what the protected columns are worth."
    contact_count, variant_reached, baseline_reached = (
        Count(count).redact()
        for count in (card.evaluation.top_k, variant.true_positives_at_k, baseline.true_positives_at_k)
    )
    return (
        f"{variant.name}, the model would be {variant.verdict}: "
        f"its AUC would change by {format_signed_estimate(variant.auc_gain)}, and its "
        f"top {contact_count} would reach {variant_reached} instead of {baseline_reached}."
    )
