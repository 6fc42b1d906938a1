"""A rolling model's results by stage and by as-of time, as sentences."""

from ...errors import pluralize
from ...evaluation.rolling.results import SegmentMetrics
from ...model_file.model_card import ModelCard
from ..tables.segments import format_segment_name, list_backtest_segments
from .evaluation import describe_grade_sorting

STAGE_NOTE = "Students are ranked against others at the same as-of time. A student can count at several stages."


def _list_judged_stages(card: ModelCard) -> list[tuple[str, SegmentMetrics]]:
    stages = card.evaluation.rolling.by_stage if card.evaluation.rolling else ()
    return [(stage.name.lower(), stage.metrics) for stage in stages if stage.metrics]


def describe_stage_ranking(card: ModelCard) -> str:
    if not (stages := _list_judged_stages(card)):
        return "No stage has enough students to judge."
    stages.sort(key=lambda stage: stage[1].auc.value)
    lowest, highest = (f"{metrics.auc.value:.2f} in {name}" for name, metrics in (stages[0], stages[-1]))
    text = f"AUC is {lowest}." if len(stages) == 1 else f"AUC ranges from {lowest} to {highest}."
    if not card.evaluation.grade_sorting:
        return text
    verdicts = [metrics.verdict for _, metrics in stages]
    worse_text = f", and worse at {verdicts.count('worse')}" * ("worse" in verdicts)
    return (
        f"{text} It is better than {describe_grade_sorting(card)} at {verdicts.count('better')} of the "
        f"{pluralize(len(stages), 'stage')} with enough students{worse_text}."
    )


def describe_stage_calibration(card: ModelCard) -> str:
    if not (stages := _list_judged_stages(card)):
        return "No stage has enough students to judge."
    name, metrics = max(stages, key=lambda stage: abs(stage[1].mean_risk - stage[1].observed_rate.value))
    return (
        f"The largest gap is in {name}: mean risk was {metrics.mean_risk:.0%}, and "
        f"{metrics.observed_rate.value:.0%} {card.outcome_verb}."
    )


def describe_backtest(card: ModelCard) -> str:
    """Return which model was tested at which as-of times, or why none could be."""
    evaluation, segments = card.evaluation, list_backtest_segments(card)
    if not segments:
        subject = "No held-out" if evaluation.analyses.time_backtest is None else "No"
        return f"{subject} as-of time is later than the end of enough training outcomes, as a backtest requires."
    text = "Each as-of time is tested with a model whose training outcomes had all ended by then."
    if not (earlier_segments := evaluation.analyses.time_backtest):
        return text
    return (
        f"{text} Up to “{format_segment_name(earlier_segments[-1])}”, that is a quick refit: LightGBM alone, on a "
        "sample and without calibration."
    )
