"""The stored results of a rolling model's evaluation."""

from pydantic import Field

from ...serialization import FrozenModel
from ..statistics.estimates import Estimate, Verdict


class SegmentMetrics(FrozenModel):
    """The AUCs compare students at the same as-of time. `verdict` compares `auc` with `grade_auc`, if there is one."""

    auc: Estimate
    grade_auc: Estimate | None
    verdict: Verdict | None
    mean_risk: float
    observed_rate: Estimate


class Segment(FrozenModel):
    """The test snapshots of one stage or one as-of time. `metrics` is None if it has too few students to judge."""

    name: str
    student_count: int = Field(ge=0)
    metrics: SegmentMetrics | None


class RollingReport(FrozenModel):
    """`by_time` has only as-of times by which every training label had ended.

    In an external validation it is empty, and `train_snapshots` is None.
    """

    train_snapshots: int | None
    test_snapshots: int
    by_stage: tuple[Segment, ...]
    by_time: tuple[Segment, ...]
