"""Can I trust it: one sentence that compares a model with today's practice, which is to sort by GPA."""

from collections.abc import Mapping

from ...model_file.model_card import ModelCard
from ..suppression import format_count
from ..text import evaluation as evaluation_text
from ..text import fairness as fairness_text
from .content import NO_VALUE, Panel

_QUESTION = "Can I trust it?"


def build_trust_panel(cards_by_list_name: Mapping[str, ModelCard], *, suppress: bool) -> Panel:
    """Return the panel of the first card. Each of the others adds a sentence, under its list's name."""
    (_, card), *others = cards_by_list_name.items()
    evaluation, value, value_caption = card.evaluation, NO_VALUE, "Not enough to judge"
    if evaluation.has_enough_samples:
        baseline = evaluation.grade_sorting or evaluation.one_column
        value = " vs ".join(
            format_count(result.true_positives_at_k, suppress=suppress) for result in (evaluation.stack, baseline)
        )
        method = baseline.name[0].lower() + baseline.name[1:] if evaluation.grade_sorting else "a one-column rule"
        value_caption = f"at-risk {card.row_unit}s found in a test, against {method}"
    return Panel(
        _QUESTION,
        describe_trust(card, suppress=suppress),
        value,
        value_caption,
        details=[f"{name}. {describe_trust(other, suppress=suppress)}" for name, other in others],
        notes=[f"Tested on {evaluation_text.describe_holdout(card)}.", f"{fairness_text.format_headline(card)}."],
    )


def describe_trust(card: ModelCard, *, suppress: bool) -> str:
    """Return the sentence. Without a grade among the features, the baseline is the best rule on one column."""
    evaluation = card.evaluation
    if not evaluation.has_enough_samples:
        return f"{evaluation_text.format_headline(card, suppress=suppress)} Do not rely on its list yet."
    if (auc := evaluation.stack.scores.auc) and auc.low <= 0.5:
        return "No: it ranks students no better than chance, so do not rely on its list."
    baseline = evaluation.grade_sorting or evaluation.one_column
    method = evaluation_text.describe_grade_sorting(card) or evaluation_text.describe_single_feature_rule(card)
    gain = evaluation.stack.true_positives_at_k - baseline.true_positives_at_k
    # The verdict tests the whole ranking, so it is stated only where the counts beside it agree.
    if baseline.verdict == "better" and gain > 0:
        verdict = "It does better than"
    elif baseline.verdict == "worse" and gain < 0:
        verdict = "It does worse than"
    else:
        verdict = "At the top of the list, it is not clearly different from"
    top_count, found_count, baseline_count = (
        format_count(count, suppress=suppress)
        for count in (evaluation.top_k, evaluation.stack.true_positives_at_k, baseline.true_positives_at_k)
    )
    return (
        f"{verdict} {method}: of {evaluation.test_rows:,} past {card.row_unit}s, its top {top_count} included "
        f"{found_count} of the {evaluation.test_at_risk:,} who {card.outcome_verb}, against {baseline_count}."
    )
