"""Where do we lose them: gateway courses, and the current students at risk by programme and reason."""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from ...scoring.summaries.results import GatewaySummary
from ..charts.overview import plot_bands_by_group
from ..suppression import HIDDEN
from ..tables import aggregates
from .content import Exhibit, Panel, View

QUESTION = "Where do we lose them?"


def build_attrition_panel(gateway: GatewaySummary, source_name: str, band_views: Sequence[View]) -> Panel:
    """Return the panel of `gateway`, which was computed from the cohort `source_name`."""
    verb, first = gateway.outcome_verb, gateway.courses[0]
    rows = [
        (
            course.name,
            f"{course.student_count:,}",
            f"{course.failed_count:,} ({course.failed_count / course.student_count:.0%})",
            _format_rate(course.leaving_rate_after_failing),
            _format_rate(course.leaving_rate_after_passing),
        )
        for course in gateway.courses
    ]
    rate_titles = (f"{verb[:1].upper()}{verb[1:]}, if they {result}" for result in ("failed or withdrew", "passed"))
    titles = ["Course", "Students", "Failed or withdrew", *rate_titles]
    note = (
        "First attempts in the first two years of study, by recent intakes whose outcome is known. These are "
        f"associations: a student who is already leaving also fails courses. Source: “{source_name}”."
    )
    exhibit = Exhibit("The courses that most students fail or withdraw from", pd.DataFrame(rows, columns=titles))
    rate_text = f"{first.failed_count / first.student_count:.0%}"
    answer = (
        f"{first.name} has the most failures and withdrawals: {first.failed_count:,} of {first.student_count:,} "
        f"students ({rate_text})."
    )
    if first.leaving_rate_after_failing and first.leaving_rate_after_passing:
        answer += (
            f" Of those, {first.leaving_rate_after_failing:.0%} {verb}, against "
            f"{first.leaving_rate_after_passing:.0%} of those who passed."
        )
    views = [View("Gateway courses", [exhibit], [note]), *band_views]
    return Panel(QUESTION, answer, rate_text, f"fail or withdraw from {first.name}", views=views)


def build_band_views(group_counts: pd.DataFrame, notes: Sequence[str], *, suppress: bool) -> list[View]:
    """Return the view of the current students by programme and by reason, or nothing if they are too few."""
    tables = {
        ("Students in each band, by programme", "Programme"): aggregates.count_by_programme,
        ("High and Medium students, by their leading reason", "Reason"): aggregates.count_by_theme,
    }
    exhibits = [
        Exhibit(title, _format_band_table(counts, header), partial(plot_bands_by_group, counts))
        for (title, header), count_students in tables.items()
        if len(counts := count_students(group_counts, suppress=suppress))
    ]
    return [View("At risk now", exhibits, notes)] if exhibits else []


def _format_band_table(counts: pd.DataFrame, header: str) -> pd.DataFrame:
    """A suppressed cell is 0 in `counts`, so no zero is printed as a count."""
    return counts.map(lambda count: f"{count:,}" if count else "").reset_index(names=header)


def _format_rate(rate: float | None) -> str:
    return HIDDEN if rate is None else f"{rate:.0%}"
