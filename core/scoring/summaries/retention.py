"""Kaplan-Meier retention curves by intake, programme and protected group.

The event is a student's first main term without a record, unless they have graduated. A later return does not undo it,
because recent intakes have had less time to return and would look worse. A student is censored where the records end.
A graduate stays in the risk set until then, so the curve is the share enrolled or graduated.
"""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...errors import InputError
from ...evaluation.statistics.binning import BinnedColumn
from ...evaluation.statistics.estimates import Z_95, Estimate
from ...findings import MIN_GROUP_SIZE
from .attendance import Attendance
from .forecast import POOLED_GROUP_NAME, select_large_groups
from .results import RetentionBreakdown, RetentionChange, RetentionCurve, RetentionSummary

_MAX_GROUPS = 12
_MAX_PROTECTED_COLUMNS = 4
_PROTECTED_BIN_COUNT = 3


@dataclass(frozen=True, eq=False)
class _SurvivalData:
    """`durations` is the term of each student's event, or else their last observed term."""

    durations: np.ndarray
    has_event: np.ndarray
    terms_per_year: int

    def estimate_points(self, mask: np.ndarray) -> dict[int, Estimate]:
        """Return the curve of the students in `mask`, without the terms that would reveal a small count."""
        from statsmodels.duration.survfunc import SurvfuncRight

        durations, has_event = self.durations[mask], self.has_event[mask]
        if not (terms := _select_reportable_terms(durations, has_event, self.terms_per_year)):
            return {}
        survival, points = SurvfuncRight(durations, has_event), {}
        for term in terms:
            index = np.searchsorted(survival.surv_times, term, side="right") - 1
            value, margin = survival.surv_prob[index], Z_95 * survival.surv_prob_se[index]
            points[term] = Estimate(value=value, low=max(0, value - margin), high=min(1, value + margin))
        return points

    def compare_intakes(self, is_latest: np.ndarray, is_earlier: np.ndarray, term: int) -> RetentionChange | None:
        latest, earlier = (self.estimate_points(mask).get(term) for mask in (is_latest, is_earlier))
        if latest is None or earlier is None:
            return None
        value, margin = latest.value - earlier.value, math.hypot(latest.value - latest.low, earlier.value - earlier.low)
        difference = Estimate(value=value, low=value - margin, high=value + margin)
        return RetentionChange(latest=latest, earlier=earlier, difference=difference)


def _select_reportable_terms(durations: np.ndarray, has_event: np.ndarray, terms_per_year: int) -> list[int]:
    """Return terms of which no two differ by a small number of events. Whole years take precedence."""
    event_counts = {
        term: int((has_event & (durations <= term)).sum())
        for term in range(2, int(durations.max(initial=0)) + 1)
        if (durations - has_event >= term).sum() >= MIN_GROUP_SIZE
    }
    selected: list[int] = []
    for term in sorted(event_counts, key=lambda term: (term - 1) % terms_per_year > 0):
        steps = (abs(event_counts[term] - event_counts[other]) for other in selected)
        if event_counts[term] >= MIN_GROUP_SIZE and not any(0 < step < MIN_GROUP_SIZE for step in steps):
            selected.append(term)
    return sorted(selected)


def summarize_retention(attendance: Attendance) -> RetentionSummary | None:
    """Return the curves of the latest intakes, or None if none has enough students and terms."""
    intakes, observed_terms = attendance.intakes, attendance.observed_terms
    intake_codes = attendance.select_recent_intakes(observed_terms > 1)
    is_included = np.isin(intakes.codes, intake_codes) & (observed_terms > 1)
    first_absences = attendance.is_retained.cumprod(axis=1).sum(axis=1) + 1
    terms_per_year = attendance.cohort.layout.terms_per_year
    data = _SurvivalData(np.minimum(first_absences, observed_terms), first_absences <= observed_terms, terms_per_year)
    if not is_included.any():
        return None
    term = min(terms_per_year + 1, int(observed_terms[is_included].max()))
    latest_code = intakes.codes[is_included & (observed_terms >= term)].max()
    is_latest = is_included & (intakes.codes == latest_code)
    is_earlier = is_included & (intakes.codes < latest_code) & bool(intakes.ordered)

    def build_curves(masks: dict[str, np.ndarray]) -> list[RetentionCurve]:
        return [
            RetentionCurve(
                name=name,
                student_count=int(mask.sum()),
                points=points,
                change=data.compare_intakes(mask & is_latest, mask & is_earlier, term),
            )
            for name, mask in masks.items()
            if (points := data.estimate_points(mask))
        ]

    intake_masks = {str(intakes.categories[code]): is_included & (intakes.codes == code) for code in intake_codes}
    if not (intake_curves := build_curves(intake_masks)):
        return None
    breakdowns = [RetentionBreakdown(title="Intake", curves=intake_curves)]
    for title, names in _iterate_groupings(attendance):
        if len(curves := build_curves(_split_into_groups(names, is_included))) > 1:
            breakdowns.append(RetentionBreakdown(title=title, curves=curves))
    change = data.compare_intakes(is_latest, is_earlier, term)
    return RetentionSummary(
        terms_per_year=terms_per_year,
        comparison_term=term,
        latest_intake=str(intakes.categories[latest_code]) if is_latest.sum() >= MIN_GROUP_SIZE else "",
        change=change,
        breakdowns=breakdowns,
    )


def _iterate_groupings(attendance: Attendance) -> Iterator[tuple[str, np.ndarray]]:
    """Yield a title and each student's group: their first term's programme, then each protected column."""
    cohort, rows = attendance.cohort, attendance.rows
    # The list's model may not read these columns, so a value that cannot be parsed must not stop the scoring.
    with contextlib.suppress(InputError):
        yield "Programme", cohort.select_snapshots(attendance.timeline.select_stage(1)).programmes[rows]
    columns = [
        column
        for column in cohort.layout.columns
        if (column.role == "protected" or column.sensitive) and column.name in cohort.text_columns
    ]
    for column in columns[:_MAX_PROTECTED_COLUMNS]:
        with contextlib.suppress(InputError):
            values = cohort.compute_values([column])[column.name].iloc[rows]
            groups = BinnedColumn.from_series(column, values, _PROTECTED_BIN_COUNT)
            yield column.title, np.array(groups.names, object)[groups.codes]


def _split_into_groups(names: np.ndarray, is_included: np.ndarray) -> dict[str, np.ndarray]:
    groups = pd.Series(names).where(is_included)
    named_groups = select_large_groups(groups.value_counts(), _MAX_GROUPS)
    masks = {name: (groups == name).to_numpy() for name in named_groups}
    return masks | {POOLED_GROUP_NAME: is_included & ~groups.isin(named_groups).to_numpy()}
