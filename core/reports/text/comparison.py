"""Text and tables that compare a published method with its paper's other learners and with dummy baselines."""

import pandas as pd

from ...evaluation.comparison.learners import Comparison
from ...model_file.model_card import ModelCard
from ...modeling.learners.registry import LEARNER_REGISTRY
from ...modeling.training.feature_selection import MAX_CORRELATION, MIN_IMPORTANCE, FeatureSelectionResult
from ..formatting import format_p_value, format_proportion, format_signed_estimate

_DEEPS3VM_ABLATIONS = {"deeps3vm-known": "Learning from open students", "deeps3vm-real": "Adding made-up students"}
_EFFECT_PHRASES = {
    "better": "helped",
    "no different": "made no clear difference",
    "worse": "did harm",
    "not enough to judge": "cannot be judged",
}
# A verdict describes the model, so it is inverted in a learner's row.
_INVERTED_VERDICTS = {"better": "worse", "worse": "better"}


def describe_dummy_baselines(card: ModelCard) -> str:
    evaluation, baselines = card.evaluation, card.evaluation.dummy_baselines
    same_band = (
        f", and “same band as last term” for {format_proportion(baselines.same_band)}" if baselines.same_band else ""
    )
    return (
        f"Its likeliest outcome is right for {format_proportion(evaluation.stack.scores.accuracy)} of "
        f"{card.row_unit}s. "
        f"Always guessing the commonest is right for {format_proportion(baselines.majority)}{same_band}."
    )


def describe_deeps3vm_ablations(comparison: Comparison) -> list[str]:
    """Return a sentence on the holdout gain from each of DeepS3VM's two components; none for other models."""
    if comparison.learners[0].name != LEARNER_REGISTRY["deeps3vm"].label:
        return []
    return [
        f"{component} {_EFFECT_PHRASES[pair.verdict]}: "
        f"a gain in log-loss of {format_signed_estimate(pair.log_loss_gain)}."
        for learner_name, component in _DEEPS3VM_ABLATIONS.items()
        if (pair := comparison.find_pairwise_test(LEARNER_REGISTRY[learner_name].label))
    ]


def build_learner_comparison_table(comparison: Comparison) -> pd.DataFrame:
    rows = []
    for learner in comparison.learners:
        pair = comparison.find_pairwise_test(learner.name)
        metrics = {
            "Accuracy": learner.holdout_metrics.accuracy,
            "Recall": learner.recall,
            "Specificity": learner.specificity,
        }
        metrics |= {"G-mean": learner.g_mean, "Log-loss": learner.holdout_metrics.log_loss}
        rows.append(
            {
                "Learner": learner.name,
                "Beside the model": _INVERTED_VERDICTS.get(pair.verdict, pair.verdict) if pair else "is the model",
                "The model's gain in log-loss": format_signed_estimate(pair.log_loss_gain) if pair else "",
            }
            | {name: f"{value:.3f}" for name, value in metrics.items()}
        )
    return pd.DataFrame(rows)


def build_pairwise_tests_table(comparison: Comparison) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "First": comparison.learners[pair.first_index].name,
            "Second": comparison.learners[pair.second_index].name,
            "Only one right": " against ".join(map(str, pair.discordant_counts)),
            "McNemar p": format_p_value(pair.mcnemar_p),
            "The first's gain in log-loss": format_signed_estimate(pair.log_loss_gain),
        }
        for pair in comparison.pairs
    )


def describe_feature_selection(selection: FeatureSelectionResult) -> str:
    summary = f"{len(selection.scores) - len(selection.dropped)} of {len(selection.scores)} inputs are kept"
    if selection.lvq_accuracy is None:
        return f"{summary}. One is dropped if its correlation with an earlier one is over {MAX_CORRELATION}."
    before, after = selection.lvq_accuracy
    bagging_text = ", and that bagged trees use more than a permuted copy" * bool(selection.bagging_scores)
    return (
        f"{summary}: those whose own AUC is over {MIN_IMPORTANCE}{bagging_text}. "
        f"On the training folds, LVQ's balanced accuracy is {before:.3f} with all of them, "
        f"and {after:.3f} with these."
    )


def build_feature_selection_table(card: ModelCard, selection: FeatureSelectionResult) -> pd.DataFrame:
    score_header = "Importance" if selection.lvq_accuracy else "Correlation with an earlier input"
    return pd.DataFrame(
        {
            "Input": card.layout.get_column(name).title,
            score_header: f"{score:.3f}",
        }
        | (
            {"Bagged trees' importance over a permuted copy": f"{selection.bagging_scores[name]:+z.3f}"}
            if name in selection.bagging_scores
            else {}
        )
        | {"Kept": "No" if name in selection.dropped else "Yes"}
        for name, score in sorted(selection.scores.items(), key=lambda item: -item[1])
    )
