"""A model's evaluation results as sentences, for the pages and the command line."""

from functools import partial

from ...dataset.layout.checkpoint import EVERY_TERM
from ...evaluation.analyses.results import RfeResult
from ...findings import Count
from ...model_file.model_card import ModelCard
from ...scoring.bands import format_threshold
from ..formatting import VERDICT_PHRASES, format_estimate
from ..suppression import format_count, select_hidden_confusion_cells
from ..tables.aggregates import compute_feature_importance, compute_threshold_confusion


def describe_holdout(card: ModelCard) -> str:
    time_unit = "term" if card.layout.checkpoint == EVERY_TERM else "week"
    return _describe_test_set(card) + f", each in one {time_unit} drawn at random" * bool(card.evaluation.rolling)


def _describe_test_set(card: ModelCard) -> str:
    evaluation = card.evaluation
    subject = f"{Count(evaluation.test_rows).redact()} past {card.row_unit}s"
    if card.row_unit == "enrolment" and evaluation.test_students:
        subject += f" ({Count(evaluation.test_students).redact()} students)"
    if times := evaluation.test_times:
        terms = f"term {times[0]}" if len(times) == 1 else f"terms {times[0]} to {times[-1]}"
        return f"{subject} in {terms}, later than any in training"
    if evaluation.split == "other-cohort" and not evaluation.test_intakes:
        return f"{subject} of another cohort"
    if not evaluation.test_intakes:
        return f"{subject}, chosen at random and kept out of training"
    first, last = evaluation.test_intakes[0], evaluation.test_intakes[-1]
    intakes = f"intake {first}" if first == last else f"intakes {first} to {last}"
    return f"{subject} of {intakes}, kept out of training"


def format_headline(card: ModelCard, *, suppress: bool = False) -> str:
    evaluation, format_number = card.evaluation, partial(format_count, suppress=suppress)
    if not evaluation.has_enough_samples:
        if suppress:
            return f"Not enough to judge: too few of the students tested {card.outcome_verb}, or too few did not."
        return (
            "Not enough to judge: "
            f"{evaluation.test_at_risk} of the {evaluation.test_rows} {card.row_unit}s tested {card.outcome_verb}."
        )
    return (
        f"Contacting the top {format_number(evaluation.top_k)} of {evaluation.test_rows:,} {card.row_unit}s reaches "
        f"{format_number(evaluation.stack.true_positives_at_k)} of the {evaluation.test_at_risk:,} who "
        f"{card.outcome_verb}."
    )


def estimate_random_reach(card: ModelCard) -> int:
    evaluation = card.evaluation
    return round(evaluation.top_k * evaluation.test_at_risk / evaluation.test_rows)


def describe_single_feature_rule(card: ModelCard) -> str:
    return f"a rule on “{card.layout.get_column(card.evaluation.rule_column).title}” alone"


def describe_grade_sorting(card: ModelCard) -> str:
    name = card.evaluation.grade_column
    return f"sorting by “{card.layout.get_column(name).title}”" if name else ""


def describe_baseline_comparison(card: ModelCard) -> str:
    evaluation = card.evaluation
    if not evaluation.has_enough_samples:
        return "There are too few held-out students to say whether it beats a simpler method."
    log_loss_text = (
        f"{VERDICT_PHRASES[str(evaluation.logistic.verdict)]} plain logistic regression, and "
        f"{VERDICT_PHRASES[str(evaluation.one_column.verdict)]} {describe_single_feature_rule(card)}."
    )
    if not evaluation.grade_sorting:
        return f"By log-loss it is {log_loss_text}"
    auc_text = f"{VERDICT_PHRASES[str(evaluation.grade_sorting.verdict)]} {describe_grade_sorting(card)}"
    return f"By AUC it is {auc_text}, by log-loss {log_loss_text}"


def describe_class_means(card: ModelCard) -> str:
    """Return a note on which measures in the learners' tables are means over the classes."""
    if len(card.classes) == 2:
        return "Precision, recall and F1 are of the at-risk class."
    return (
        "Precision, recall, F1 and mean AUC are means over the classes. The AUC on other screens, "
        f"{format_estimate(card.evaluation.stack.scores.auc)}, sets those who {card.outcome_verb} against the rest."
    )


def describe_rfe(rfe: RfeResult) -> str:
    if not rfe.has_dropped_features:
        summary = f"the coefficients of logistic regression. With only {len(rfe.ranking)} features, RFE dropped none"
    else:
        total = f" of {rfe.candidate_count}" if rfe.candidate_count else ""
        summary = (
            f"the {len(rfe.ranking)}{total} features that logistic regression keeps longest as the weakest are "
            f"dropped, and in how many of {rfe.fold_count} folds"
        )
    return f"A second opinion: {summary}. Between features that overlap, a sign can flip."


def format_calibration_headline(card: ModelCard, *, suppress: bool = False) -> str:
    evaluation = card.evaluation
    if not evaluation.has_enough_samples:
        return format_headline(card, suppress=suppress)
    expected = sum(
        calibration_bin.student_count * calibration_bin.predicted
        for name in card.at_risk
        for calibration_bin in evaluation.calibration.bins[name]
    )
    return (
        f"Its risks add up to {expected:,.0f} of {evaluation.test_rows:,} {card.row_unit}s. "
        f"In fact {evaluation.test_at_risk:,} {card.outcome_verb}."
    )


def describe_calibration_decision(card: ModelCard) -> str:
    decision = card.evaluation.calibration_decision
    measure = "the worst gap" if len(card.classes) == 2 else "the mean of the classes' worst gaps"
    return (
        f"{decision.method.capitalize()} calibration was {'kept' if decision.is_accepted else 'tried and not kept'}. "
        f"On training students, it took {measure} (MCE) from {decision.mce[0]:.3f} to {decision.mce[1]:.3f} "
        f"and log-loss from {decision.log_loss[0]:.4f} to {decision.log_loss[1]:.4f}. "
        f"It is kept only if {'MCE falls' if decision.mce_only else 'both fall'}."
    )


def describe_leakage_effect(card: ModelCard) -> str:
    evaluation = card.evaluation
    return (
        "With the leaks put back, "
        f"one learner alone would show an AUC of {format_estimate(evaluation.auc_with_leaks)}, "
        f"against this model's {format_estimate(evaluation.stack.scores.auc)}. The difference would not hold in use."
    )


def describe_threshold(card: ModelCard, threshold: float, *, suppress: bool) -> str:
    """Return a sentence on who is flagged at `threshold` percent. `suppress` hides what the confusion matrix hides."""
    confusion = compute_threshold_confusion(card, threshold)
    if suppress and select_hidden_confusion_cells(confusion).any():
        return f"At a risk of {format_threshold(threshold)} or more, the counts are hidden. Try another threshold."
    true_positives, false_positives = confusion[:, 0]
    return (
        f"At a risk of {format_threshold(threshold)} or more, {true_positives + false_positives:,} {card.row_unit}s "
        f"are flagged: {true_positives:,} of the {card.evaluation.test_at_risk:,} who {card.outcome_verb}, "
        f"and {false_positives:,} others."
    )


def format_importance_headline(card: ModelCard) -> str:
    label, points = compute_feature_importance(card).iloc[0][["label", "points"]]
    return f"“{label}” matters most: it moves a student's risk by {points:.1f} points on average."


def describe_shap_exactness(card: ModelCard) -> str:
    return "Exact" if card.has_exact_shap else "Approximate"


def format_student_rows_warning(card: ModelCard) -> str:
    """Return the warning to show wherever a model leaves the workspace, or "" if it contains no student rows."""
    if not card.student_row_count:
        return ""
    return (
        f"This model's file holds {card.student_row_count:,} rows of students' inputs, without names or ids. "
        "Share it only with people who may see student records."
    )
