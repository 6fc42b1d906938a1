"""The aggregates that are stored with a risk list. None names or counts a group of under 10 people."""

from ...evaluation.statistics.estimates import Estimate
from ...serialization import FrozenModel


class GroupForecast(FrozenModel):
    """`retained` is the expected number of the students who will not have an at-risk outcome."""

    name: str
    student_count: int
    retained: Estimate


class HeadcountForecast(FrozenModel):
    """A breakdown is empty unless it has two groups. `is_drift_measured` is False if the drift is the default."""

    total: GroupForecast
    by_programme: tuple[GroupForecast, ...]
    by_year: tuple[GroupForecast, ...]
    is_drift_measured: bool


class RetentionChange(FrozenModel):
    """The share retained to the comparison term, in the latest intake that has reached it and in those before."""

    latest: Estimate
    earlier: Estimate
    difference: Estimate


class RetentionCurve(FrozenModel):
    """`points` has the share retained by term number. A term that would reveal a small count is omitted."""

    name: str
    student_count: int
    points: dict[int, Estimate]
    change: RetentionChange | None = None


class RetentionBreakdown(FrozenModel):
    title: str
    curves: tuple[RetentionCurve, ...]


class RetentionSummary(FrozenModel):
    """`breakdowns` starts with the intakes. `latest_intake` is the latest that has reached `comparison_term`."""

    terms_per_year: int
    comparison_term: int
    latest_intake: str
    change: RetentionChange | None
    breakdowns: tuple[RetentionBreakdown, ...]


class GatewayCourse(FrozenModel):
    """Students' first attempts. `failed_count` includes withdrawals. A rate is None if it reveals a small count."""

    name: str
    student_count: int
    failed_count: int
    leaving_rate_after_failing: float | None
    leaving_rate_after_passing: float | None


class GatewaySummary(FrozenModel):
    """`outcome_verb` says what the leaving rates count, such as "left within a year"."""

    outcome_verb: str
    courses: tuple[GatewayCourse, ...]


class ListSummary(FrozenModel):
    """A part is None if the files lack the records for it. A holdout list has no forecast."""

    forecast: HeadcountForecast | None = None
    retention: RetentionSummary | None = None
    gateway: GatewaySummary | None = None
