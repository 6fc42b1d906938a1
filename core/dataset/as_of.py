"""The time at which a cohort is scored, and which of its students have reached the checkpoint by then."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date

import numpy as np

from ..errors import InputError
from ..findings import Count, Finding, Hint, Severity
from ..ingestion.parsers.term_order import estimate_ordered_start_days
from ..ingestion.parsers.terms import parse_term_keys
from ..ingestion.table import LocaleFormat
from .cohort import Cohort
from .layout.checkpoint import format_checkpoint, parse_fixed_checkpoint
from .snapshots.term_timeline import TermTimeline

CHECKPOINT_NOT_REACHED = "checkpoint-not-reached"
# The day on which a term ends is an estimate, and a real term can be shorter by this fraction.
_TERM_LENGTH_TOLERANCE = 1 / 6
# Students who start within this many days of each other are at the same point.
_MAX_START_SPREAD_DAYS = 14
# A term's name gives its start to within weeks.
_ESTIMATE_TOLERANCE_DAYS = 21
# An estimated start that is further ahead suggests an academic year that is named by its end.
_MAX_ESTIMATED_LEAD_DAYS = 150


@dataclass(frozen=True)
class AsOf:
    """The date of an export (`day`) and the students' current `checkpoint` or `term_code`, if the user stated it."""

    day: date
    checkpoint: str | None = None
    is_day_stated: bool = field(default=False, compare=False)
    term_code: str | None = None

    @classmethod
    def parse(cls, values: Sequence[str], today: date) -> AsOf:
        """Parse `values` (ISO dates, checkpoints or term codes); the date defaults to `today`.

        Raises `InputError` on any other value, on more than one date, or on more than one of the others.
        """
        dates, checkpoints, term_codes = set(), set(), set()
        for text in values:
            try:
                dates.add(date.fromisoformat(text.strip()))
            except ValueError:
                try:
                    checkpoints.add(parse_fixed_checkpoint(text))
                except InputError:
                    term_codes.add(_parse_term_code(text, today))
        if len(dates) > 1 or len(checkpoints | term_codes) > 1:
            raise InputError(t"Give at most one date and one checkpoint{Hint('--as-of')}; got {', '.join(values)}.")
        return cls(
            min(dates, default=today), min(checkpoints, default=None), bool(dates), min(term_codes, default=None)
        )

    @property
    def stated_time(self) -> date | str | None:
        """The time at which a rolling model scores. None stands for the latest time in the records."""
        return self.checkpoint or self.term_code or (self.day if self.is_day_stated else None)

    @property
    def day_number(self) -> int:
        return (self.day - date(1970, 1, 1)).days

    def infer_checkpoint(self, cohort: Cohort, is_listed: np.ndarray) -> AsOf:
        """Return a copy in which a missing `checkpoint` is counted from the listed students' median start date."""
        start_dates = cohort.start.dates
        if self.checkpoint or start_dates is None or np.isnan(start_dates[is_listed]).all():
            return self
        elapsed_days = self.day_number - np.nanmedian(start_dates[is_listed])
        return replace(self, checkpoint=parse_fixed_checkpoint(f"day:{int(np.clip(elapsed_days, 0, 9999))}"))


def _parse_term_code(text: str, today: date) -> str:
    # Outputs show a numeric code as "term 20021".
    code = re.sub(r"(?i)^term[: ]\s*(?=\d{5})", "", text.strip())
    if not parse_term_keys([code])[0] % 100 > 0:
        raise InputError(
            f"'{text}' is not a date such as {today}, or a checkpoint: start, day:45 or term:1. Nor is it a term code."
        ) from None
    return code


@dataclass(frozen=True, eq=False)
class CheckpointProgress:
    """`is_held_back` masks the rows that must not be scored, because they have not reached the checkpoint."""

    is_held_back: np.ndarray
    findings: list[Finding]


def require_checkpoint_reached(findings: Iterable[Finding]) -> None:
    """Raise `InputError` if `findings` say that no student has reached the checkpoint."""
    for finding in findings:
        if finding.code == CHECKPOINT_NOT_REACHED:
            raise InputError(finding)


def assess_checkpoint_progress(cohort: Cohort, is_candidate: np.ndarray, as_of: AsOf) -> CheckpointProgress:
    """Return which rows of `is_candidate` have not reached the layout's checkpoint, by start dates or by records.

    If no row has, the earliest starters are not held back, and there is a blocking finding unless `as_of` states the
    checkpoint. Raises `InputError` if it states an earlier one, or if the result depends on an ambiguous date order.
    A term code is an error too, unless the layout is rolling.
    """
    if as_of.term_code and not cohort.layout.is_rolling:
        raise InputError(
            t"The as-of time '{as_of.term_code}' is a term code, which needs a rolling model. Give a date or a "
            t"checkpoint{Hint('--as-of term:1')}."
        )
    progress = _assess_start_dates(cohort, is_candidate, as_of)
    is_early = _find_intakes_before_checkpoint(cohort, is_candidate & ~progress.is_held_back)
    if not is_early.any():
        return progress
    text = (
        t"Students held back: {Count(cohort.count_students(is_early))}. They started "
        t"later than the others, and their records end before {format_checkpoint(cohort.layout.checkpoint)}, so they "
        t"have no score."
    )
    finding = Finding("students-held-back", Severity.WARNING, text)
    return CheckpointProgress(progress.is_held_back | is_early, [*progress.findings, finding])


def _find_intakes_before_checkpoint(cohort: Cohort, is_candidate: np.ndarray) -> np.ndarray:
    """Return the mask of the candidates whose records end before a fixed checkpoint that earlier intakes reached."""
    layout, intakes = cohort.layout, cohort.intakes
    if layout.is_rolling or not cohort.records or intakes is None or not intakes.ordered:
        return np.zeros(len(cohort), bool)
    is_short = np.all([aggregator.is_truncated for aggregator in cohort.aggregators.values()], axis=0)
    # `is_truncated` takes a small intake as covered, whereas a term calendar gives each student's own last term.
    if str(layout.checkpoint).startswith("term") and isinstance(timeline := cohort.timeline, TermTimeline):
        is_short |= (timeline.last_covered_stages < cohort.snapshots.stages) & bool(timeline.seasons)
    if not (is_candidate & ~is_short).any():
        return np.zeros(len(cohort), bool)
    return is_candidate & is_short & (intakes.codes > intakes.codes[is_candidate & ~is_short].min())


def _assess_start_dates(cohort: Cohort, is_candidate: np.ndarray, as_of: AsOf) -> CheckpointProgress:
    layout = cohort.layout
    required_days, checkpoint_text = layout.convert_to_day(layout.checkpoint), format_checkpoint(layout.checkpoint)
    progress = CheckpointProgress(np.zeros(len(cohort), bool), [])
    if math.isinf(required_days) or required_days == 0:
        return progress
    if as_of.checkpoint and layout.convert_to_day(as_of.checkpoint) < required_days:
        raise InputError(
            f"Students are at {format_checkpoint(as_of.checkpoint)}, and the model is for {checkpoint_text}. "
            "Wait until then, or train a model for an earlier checkpoint."
        )
    if str(layout.checkpoint).startswith("term"):
        required_days -= _TERM_LENGTH_TOLERANCE * layout.convert_to_day("term:1")
    start_dates = _read_start_dates(cohort, as_of.day_number - required_days)
    is_estimated = start_dates is None
    if start_dates is None:
        start_dates = _estimate_start_dates(cohort, as_of)
        required_days -= _ESTIMATE_TOLERANCE_DAYS
    elapsed_days = np.where(is_candidate, as_of.day_number - start_dates, np.nan)
    if not (elapsed_days < required_days).any():
        return progress
    findings = []
    if (max_elapsed_days := np.nanmax(elapsed_days)) < required_days:
        required_days = max_elapsed_days - _MAX_START_SPREAD_DAYS
        if not (as_of.checkpoint or is_estimated):
            text = (
                t"By their start dates, no student had reached {checkpoint_text}, the model's checkpoint, on "
                t"{as_of.day}. Use a model for an earlier checkpoint, or confirm that they had"
                t"{Hint(f'--as-of {layout.checkpoint}')}."
            )
            findings.append(Finding(CHECKPOINT_NOT_REACHED, Severity.BLOCKING, text))
    is_held_back = elapsed_days < required_days
    if is_held_back.any():
        held_back_count = cohort.count_students(is_held_back) if cohort.id_columns else is_held_back.sum()
        text = (
            t"Students held back: {Count(held_back_count)}. They had not reached "
            t"{checkpoint_text} on {as_of.day}, so they have no score."
        )
        findings.append(Finding("students-held-back", Severity.WARNING, text))
    return CheckpointProgress(is_held_back, findings)


def _read_start_dates(cohort: Cohort, latest_start: float) -> np.ndarray | None:
    """Return each row's start date, or None if the files have none.

    An ambiguous date order is an error only if one of the orders puts a start after `latest_start`.
    """
    layout = cohort.layout
    names = [*layout.start[:1], *(column.name for column in layout.get_columns_by_role("intake"))]
    name = next((name for name in names if name in cohort.text_columns and layout.get_column(name).kind == "date"), "")
    if not name:
        return cohort.start.dates if cohort.records else None
    text_column = cohort.text_columns[name]
    readings = [replace(text_column, locale_format=LocaleFormat(day_first=order)).dates for order in (True, False)]
    return text_column.dates if (np.fmax(*readings) > latest_start).any() else readings[0]


def _estimate_start_dates(cohort: Cohort, as_of: AsOf) -> np.ndarray:
    """Return the typical first day of each row's intake, or NaN unless its name has a season or a month."""
    if (intakes := cohort.intakes) is None:
        return np.full(len(cohort), np.nan)
    labels = list(intakes.categories)
    days = [
        day if any(map(str.isalpha, label)) and day <= as_of.day_number + _MAX_ESTIMATED_LEAD_DAYS else np.nan
        for label, day in zip(labels, estimate_ordered_start_days(labels, cohort.intake_term_order), strict=True)
    ]
    return np.array([*days, np.nan])[intakes.codes]
