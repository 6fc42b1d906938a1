"""Console output of the commands. Rich markup is disabled, so that user data is printed literally."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from rich.table import Table

from ..dataset.layout.checkpoint import format_checkpoint
from ..errors import pluralize
from ..findings import Finding, render_messages
from ..model_file.model_card import ModelCard
from ..modeling.training import stacking
from ..population import PopulationSize
from ..reports.exports.training_summary import build_training_summary
from ..reports.formatting import format_estimate
from ..reports.tables.grade_scale import RESULT_LABELS
from ..reports.text import comparison, fairness, segments
from ..reports.text import evaluation as evaluation_text
from ..workflows.scoring.pipeline import ScoringSummary

_stdout = Console(markup=False, emoji=False, highlight=False)
_stderr = Console(markup=False, emoji=False, highlight=False, stderr=True)


def _strip_control_characters(text: object) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(text))


def _print_line(text: str, console: Console = _stdout) -> None:
    console.print(_strip_control_characters(text), soft_wrap=True)


def _print_table(headers: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    table = Table(*headers, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(_strip_control_characters, row))
    _stdout.print(table)


def _print_warnings(warnings: Iterable[Finding | str]) -> None:
    for warning in warnings:
        _print_line(f"Note: {warning}", _stderr)


@contextmanager
def show_progress() -> Iterator[stacking.ProgressCallback]:
    columns = BarColumn(), TextColumn("{task.description}")
    with Progress(*columns, console=_stderr, transient=True, disable=not _stderr.is_terminal) as bar:
        task = bar.add_task("", total=1)
        yield lambda fraction, step: bar.update(task, completed=fraction, description=step)


def _format_grade_row(row: Mapping[str, Any]) -> tuple[str, ...]:
    points = "" if row["points"] is None else f"{row['points']:g}"
    return row["code"], RESULT_LABELS.get(row["result"], "Not recognised"), points, f"{row['cells']:,}"


def print_check_summary(summary: dict[str, Any], *, as_json: bool) -> None:
    if as_json:
        print(json.dumps(summary))
        return
    size = PopulationSize(summary["rows"], summary["students"])
    _print_line(f"{size}. Layout: {summary['layout'] or 'guessed'}.")
    _print_table(("Column", "Kind", "Role", "Blank"), (column.values() for column in summary["columns"]))
    if summary["built"]:
        _print_line(f"Built from these: {'; '.join(summary['built'])}.")
    if summary["grades"]:
        _print_table(("Grade", "Result", "Points", "Times given"), map(_format_grade_row, summary["grades"]))
    for calendar in summary["calendars"]:
        _print_line(f"Terms in {calendar['file']}: {calendar['terms']}. Change the order with --term-order.")
    if summary["classes"]:
        counts = [
            f"{name} {count:,}{' (at risk)' * (name in summary['at_risk'])}"
            for name, count in summary["classes"].items()
        ]
        unit_text = ", in enrolments" * (size.unit == "enrolment")
        _print_line(f"Outcome '{summary['outcome']}'{unit_text}: {', '.join(counts)}, open {summary['open']:,}.")
    question_text = summary["question"] and summary["question"]["message"]
    _print_warnings(warning for warning in summary["warnings"] if warning != question_text)


def print_training_summary(
    cards: Mapping[Path, ModelCard], warnings: Mapping[Path, list[Finding]], seconds: float, *, as_json: bool
) -> None:
    if as_json:
        summaries = [
            build_training_summary(card) | {"model": str(path), "warnings": render_messages(warnings[path])}
            for path, card in cards.items()
        ]
        print(json.dumps((summaries[0] if len(cards) == 1 else {"series": summaries}) | {"seconds": round(seconds, 2)}))
        return
    _print_warnings(dict.fromkeys(warning for model_warnings in warnings.values() for warning in model_warnings))
    for path, card in cards.items():
        evaluation = card.evaluation
        checkpoint = card.layout.checkpoint
        preposition = "" if card.layout.is_rolling else "at "
        checkpoint_text = f" Predicting {preposition}{format_checkpoint(checkpoint)}." if checkpoint else ""
        holdout_text = evaluation_text.describe_holdout(card)
        _print_line(f"{evaluation_text.format_headline(card)} Tested on {holdout_text}.{checkpoint_text}")
        if evaluation.has_enough_samples:
            rows = []
            for result in evaluation.model_results:
                estimates = map(format_estimate, (result.scores.auc, result.scores.log_loss))
                rows.append((result.name, result.true_positives_at_k, *estimates))
            _print_table(("", "Reaches", "AUC (95%)", "Log-loss (95%)"), rows)
        _print_line(evaluation_text.describe_baseline_comparison(card))
        if evaluation.rolling and evaluation.has_enough_samples:
            _print_line(f"{segments.describe_stage_ranking(card)} {segments.describe_stage_calibration(card)}")
        if learner_comparison := evaluation.comparison:
            learner_table = comparison.build_learner_comparison_table(learner_comparison)
            learner_table = learner_table.drop(columns=["Recall", "Specificity"])
            _print_table(learner_table.columns, learner_table.to_numpy())
            for sentence in comparison.describe_deeps3vm_ablations(learner_comparison):
                _print_line(sentence)
        if learner_comparison or evaluation.dummy_baselines.same_band:
            _print_line(comparison.describe_dummy_baselines(card))
        if not card.has_exact_shap:
            _print_line("Its reasons are approximate.")
        if evaluation.fairness.disparities:
            _print_line(f"{fairness.format_headline(card)}. The report names them.")
        if evaluation.auc_with_leaks:
            _print_line(evaluation_text.describe_leakage_effect(card))
        features_text = pluralize(len(card.feature_names), "input")
        excluded_text = pluralize(len(card.excluded_columns), "column")
        _print_line(
            f"Saved {path}, with {features_text} and {excluded_text} left out. It learnt from {card.labelled_size}."
        )


def print_scoring_summary(summary: ScoringSummary, destination: object, executor_count: int = 0) -> None:
    _print_warnings(summary.warnings)
    counts = ", ".join(f"{count:,} {band}" for band, count in summary.band_counts.items())
    executors_text = f" on {pluralize(executor_count, 'Spark executor')}" if executor_count else ""
    scored_count = sum(summary.band_counts.values())
    time_text = f" as of {summary.as_of_time}" if summary.as_of_time else ""
    _print_line(f"Scored {scored_count:,} of {summary.size}{time_text}{executors_text}: {counts}. Saved {destination}.")
