"""Estimates, from the holdout set, of how many at-risk students a given outreach capacity reaches."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...errors import pluralize
from ...evaluation.comparison.custom_rule import RuleEvaluation
from ...evaluation.statistics.estimates import Estimate, RecallAtKCurve, estimate_proportion
from ...findings import MIN_GROUP_SIZE
from ...model_file.model_card import ModelCard
from ...scoring.bands import Capacity
from ..formatting import VERDICT_PHRASES, format_proportion
from ..suppression import HIDDEN, can_show_rate, format_count, is_small

TOP_PERCENTS = (5, 10, 20, 30, 50)


@dataclass(frozen=True)
class CapacityScenario:
    """Contacting the top `contact_count` of `student_count` rows that are like the holdout set's."""

    card: ModelCard
    student_count: int
    contact_count: int

    @classmethod
    def from_card(cls, card: ModelCard, student_count: int | None = None) -> CapacityScenario:
        """Return the scenario of contacting the fraction used in evaluation."""
        evaluation = card.evaluation
        student_count = student_count or card.test_size.student_count or evaluation.test_rows
        return cls(card, student_count, max(1, round(evaluation.top_k * student_count / evaluation.test_rows)))

    def rescale(self, student_count: int) -> CapacityScenario:
        """Return the scenario of contacting the same fraction of `student_count`."""
        contact_count = max(1, round(self.contact_count * student_count / self.student_count))
        return CapacityScenario(self.card, student_count, contact_count)

    @property
    def at_risk_count(self) -> float:
        return self.student_count * self.card.evaluation.test_at_risk / self.card.evaluation.test_rows

    def estimate_recall(self, curve: RecallAtKCurve) -> Estimate:
        return curve.interpolate(self.contact_count / self.student_count * self.card.evaluation.test_rows)

    def format_headline(self, *, suppress: bool = False) -> str:
        """Return what the contacts would have reached among past students."""
        reached_count = self.estimate_recall(self.card.evaluation.stack.recall_at_k).value * self.at_risk_count
        return (
            f"Contacting {self.contact_count:,} of {self.student_count:,} {self.card.row_unit}s reaches "
            f"{self._format_reached(reached_count, suppress=suppress)} of the {self.at_risk_count:,.0f} who "
            f"{self.card.outcome_verb}"
        )

    def format_forecast(self, cumulative_risks: tuple[np.ndarray, np.ndarray], *, suppress: bool = False) -> str:
        """Return what the contacts should reach on a current list, from `read_cumulative_risks` of that list."""
        counts, risk_sums = cumulative_risks
        reached, total = (
            format_count(count, suppress=suppress)
            for count in (float(np.interp(self.contact_count, counts, risk_sums)), risk_sums[-1])
        )
        contacted, listed = (format_count(count, suppress=suppress) for count in (self.contact_count, counts[-1]))
        return (
            f"Contacting {contacted} of {listed} students should reach {reached} of the {total} expected to be at risk"
        )

    def describe_workload(self, weekly_capacity: int) -> str:
        """Return the number of advisors that the contacts take, at the playbook's `weekly_capacity` each."""
        advisor_count = -(-self.contact_count // weekly_capacity)
        return f"At {weekly_capacity} contacts each, that is a week's work for {pluralize(advisor_count, 'advisor')}."

    def _format_reached(self, count: float, *, suppress: bool) -> str:
        """`suppress` also hides a count that leaves a small number of missed students or of false alarms."""
        remainders = (self.at_risk_count - count, self.contact_count - count)
        if suppress and round(count) >= MIN_GROUP_SIZE and any(is_small(round(value)) for value in remainders):
            return f"over {(round(count) - MIN_GROUP_SIZE) // MIN_GROUP_SIZE * MIN_GROUP_SIZE:,}"
        return format_count(count, suppress=suppress)

    def compare_methods(
        self, rule: RuleEvaluation | None = None, *, suppress: bool = False
    ) -> list[tuple[str, str, str]]:
        """Return each method's name, the number of at-risk students that it reaches, and a note on the uncertainty."""
        evaluation = self.card.evaluation
        curves = {result.name: result.recall_at_k for result in evaluation.model_results} | (
            {"Your rule": rule.recall_at_k} if rule else {}
        )
        rows = []
        for name, curve in curves.items():
            value, low, high = (
                min(self.contact_count, self.at_risk_count * recall) for _, recall in self.estimate_recall(curve)
            )
            text = self._format_reached(value, suppress=suppress)
            interval = " to ".join(format_count(bound, suppress=suppress) for bound in (low, high))
            rows.append((name, text, f"reached; likely {interval}" if text == f"{value:,.0f}" else "reached"))
        return [
            *rows,
            (
                "Picking at random",
                format_count(self.at_risk_count * self.contact_count / self.student_count, suppress=suppress),
                "reached, on average",
            ),
        ]

    def to_capacity(self) -> Capacity:
        """Return a capacity in which the contacted students are High, and the same number after them Medium."""
        return Capacity(
            high=self.contact_count,
            medium=min(self.contact_count, self.student_count - self.contact_count),
            list_size=self.student_count,
        )


def describe_rule_comparison(card: ModelCard, rule: RuleEvaluation) -> str:
    return (
        f"“{rule.description}” flags {rule.flagged_count:,} past {card.row_unit}s, "
        f"of whom {rule.true_positives:,} {card.outcome_verb}. "
        f"Of the model's top {rule.flagged_count:,}, {rule.model_true_positives:,} did: "
        f"{VERDICT_PHRASES.get(rule.verdict, 'too few to set against')} your rule."
    )


def evaluate_top_percent(card: ModelCard, percent: int) -> tuple[int, int, Estimate]:
    """Return the number of holdout students in the top `percent`, how many were at risk, and the recall."""
    evaluation = card.evaluation
    contact_count = max(1, round(percent * evaluation.test_rows / 100))
    recall = evaluation.stack.recall_at_k.interpolate(contact_count)
    return contact_count, min(contact_count, round(recall.value * evaluation.test_at_risk)), recall


def build_top_percent_table(card: ModelCard, *, suppress: bool = False) -> pd.DataFrame:
    """Return a row for each of `TOP_PERCENTS`.

    The rows are cumulative, so `suppress` hides one whose difference from the previous one shown, or from the whole
    holdout set, would reveal a small count.
    """
    evaluation, rows = card.evaluation, []
    shown_count = shown_at_risk = 0
    for percent in TOP_PERCENTS:
        contact_count, at_risk_count, recall = evaluate_top_percent(card, percent)
        precision = estimate_proportion(at_risk_count, contact_count)
        cells = [f"{at_risk_count:,}", format_proportion(precision), format_proportion(recall)]
        can_show = can_show_rate(at_risk_count - shown_at_risk, contact_count - shown_count) and can_show_rate(
            evaluation.test_at_risk - at_risk_count, evaluation.test_rows - contact_count
        )
        if can_show:
            shown_count, shown_at_risk = contact_count, at_risk_count
        elif suppress:
            cells = [HIDDEN] * len(cells)
        rows.append((f"Top {percent}%", format_count(contact_count, suppress=suppress), *cells))
    return pd.DataFrame(
        rows,
        columns=[
            "Top of the list",
            f"{card.row_unit.capitalize()}s",
            card.outcome_verb.capitalize(),
            "Share of them",
            f"Share of all who {card.outcome_verb}",
        ],
    )
