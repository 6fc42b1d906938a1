"""The prediction time. Terms, weeks and days share one axis: days since the student's start."""

import math
import re
from typing import Annotated

import numpy as np
from pydantic import AfterValidator

from ...errors import InputError

EVERY_TERM, EVERY_WEEK = "every-term", "every-week"
ROLLING_CHECKPOINTS = (EVERY_TERM, EVERY_WEEK)
_CHECKPOINT_PATTERN = re.compile(r"(term|day)\s*[: ]\s*(\d{1,4})")


def _normalize_checkpoint(text: str) -> str:
    text = text.strip().lower()
    if match := _CHECKPOINT_PATTERN.fullmatch(text):
        return f"{match[1]}:{int(match[2])}" if int(match[2]) else "start"
    if text != "start":
        raise ValueError(f"'{text}' is not a checkpoint. Write start, term:1 or day:30.")
    return text


def _normalize_model_checkpoint(text: str) -> str:
    if (rolling_text := "-".join(text.lower().split())) in ROLLING_CHECKPOINTS:
        return rolling_text
    try:
        return _normalize_checkpoint(text)
    except ValueError:
        raise ValueError(
            f"'{text.strip().lower()}' is not a checkpoint. Write start, term:1, day:30, {EVERY_TERM} or {EVERY_WEEK}."
        ) from None


Checkpoint = Annotated[str, AfterValidator(_normalize_checkpoint)]
# A model's checkpoint is one point in time, or rolling.
ModelCheckpoint = Annotated[str, AfterValidator(_normalize_model_checkpoint)]


def parse_fixed_checkpoint(text: str) -> str:
    """Return `text` in canonical form. Raises `InputError` unless it is one point in time."""
    try:
        return _normalize_checkpoint(text)
    except ValueError as error:
        raise InputError(str(error)) from error


def parse_checkpoint(text: str) -> str:
    """Return `text` in canonical form. Raises `InputError` unless it is a fixed or a rolling checkpoint."""
    try:
        return _normalize_model_checkpoint(text)
    except ValueError as error:
        raise InputError(str(error)) from error


def compute_term_end_day[Count: (float, np.ndarray)](term_number: Count, terms_per_year: int) -> Count:
    """Return the day on which a term ends, assuming that teaching takes two thirds of each part of the year."""
    return (term_number - 1 / 3) * 365 / terms_per_year


def compute_checkpoint_day(checkpoint: str | None, terms_per_year: int) -> float:
    """Return `checkpoint` in days since the start, or infinity for None and for a rolling checkpoint."""
    if checkpoint is None or checkpoint in ROLLING_CHECKPOINTS:
        return math.inf
    unit, _, count = checkpoint.partition(":")
    return compute_term_end_day(float(count), terms_per_year) if unit == "term" else float(count or 0)


def convert_to_stage(checkpoint: str) -> int:
    """Return the term number of a student's own `checkpoint`, or its number of completed weeks. Empty text gives 0."""
    unit, _, count = checkpoint.partition(":")
    return int(count or 0) // (1 if unit == "term" else 7)


def format_stage(checkpoint: str) -> str:
    """Return a student's own `checkpoint` as "Term 5" or "Week 5, day 30". Empty text stays empty."""
    unit, _, count = checkpoint.partition(":")
    if unit == "day":
        return f"Week {math.ceil(int(count) / 7)}, day {count}"
    return {"term": f"Term {count}", "start": "At the start"}.get(unit, "")


def format_checkpoint(checkpoint: str | None) -> str:
    if checkpoint is None:
        return "the end of the data"
    if checkpoint in ROLLING_CHECKPOINTS:
        return checkpoint.replace("-", " ")
    unit, _, count = checkpoint.partition(":")
    return {"start": "the start", "term": f"the end of term {count}", "day": f"day {count}"}[unit]
