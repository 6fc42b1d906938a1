"""Checks a layout's calendar against the records, in training and again in scoring."""

from collections.abc import Sequence

import numpy as np

from ...errors import Answer, InputError, UnresolvedQuestionError
from ...findings import Finding, Hint, Severity
from ...ingestion.table import TextColumn
from ..linkage.records import Records
from ..linkage.timeline import compute_career_index
from .evidence import MIN_OVERRULING_ADVANTAGE, MIN_STUDENT_COUNT, Candidate, TermEvidence

_MAX_ORDER_ANSWERS = 4
# Credit from before the intake is common, but not for nearly everyone.
_MAX_MISALIGNED_FRACTION = 0.8


def format_term_order(names: Sequence[str]) -> str:
    return ",".join(names)


def list_order_answers(orders: Sequence[Sequence[str]]) -> list[Answer]:
    return [
        *(
            Answer(" → ".join(names), {"term_order": [format_term_order(names)]})
            for names in orders[:_MAX_ORDER_ANSWERS]
        ),
        Answer("Another order, with commas between the terms", value_option="term_order"),
    ]


def find_better_order(evidence: TermEvidence, current: Candidate) -> Candidate | None:
    """Return an order of the main terms that fits the records decisively better than `current`, or None."""
    rivals = [candidate for candidate in evidence.list_candidates() if candidate.main_names != current.main_names]
    best = min(rivals, key=lambda candidate: candidate.costs.sum(), default=None)
    return best if best and best.compute_advantage(current) >= MIN_OVERRULING_ADVANTAGE else None


def validate_calendar(
    records: Records, row_count: int, start_keys: np.ndarray | None, start_column: TextColumn | None
) -> list[Finding]:
    """Return a warning if the records contradict an order that the analyst confirmed.

    Raises `InputError` if they contradict any other order, or are offset from `start_keys`, the students' first terms.
    """
    spec, evidence = records.spec, TermEvidence(records, row_count, start_column)
    if not evidence.main_names:
        return []
    current = evidence.evaluate_order(evidence.sort_names(records.time.term_order))
    if better := find_better_order(evidence, current):
        conflict = (
            t"{records.table.name}: the terms of a year are read in the order '{format_term_order(current.names)}', "
            t"but most students' records fit '{format_term_order(better.names)}'"
        )
        if spec.order_confirmed:
            message = t"{conflict}. If that is the true order, later terms reach the checkpoint."
            return [Finding("term-order-contradicted", Severity.WARNING, message)]
        raise UnresolvedQuestionError(
            "term-order-contradicted",
            t"{conflict}. Export the years as for training, or set the order{Hint('--term-order')} and train again.",
            list_order_answers([better.names, current.names]),
        )
    if start_keys is not None and len(evidence.cohort_rows) >= MIN_STUDENT_COUNT and not spec.order_confirmed:
        _validate_alignment(records, evidence, start_keys[evidence.cohort_rows])
    return []


def _validate_alignment(records: Records, evidence: TermEvidence, start_keys: np.ndarray) -> None:
    seasons = records.spec.seasons
    first_keys = evidence.compute_bounds(evidence.layout_keys)[0]
    offsets = compute_career_index(first_keys, start_keys, seasons) - 1
    for direction, offset in (("before", -len(seasons)), ("after", len(seasons))):
        if np.mean(offsets == offset) > _MAX_MISALIGNED_FRACTION:
            raise InputError(
                t"{records.table.name}: nearly every student's first record is one year {direction} their intake. "
                t"Export every term since the intake, with academic years named as in training, or name the column "
                t"that holds the first term{Hint('--start')}."
            )
