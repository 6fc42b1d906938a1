"""The model card and the leadership brief: each one HTML file, with no script or external resource.

They are rendered from a `ModelCard` or an `Overview`, which contain no student data. Counts under 10 are suppressed,
and so is any rate from which one could be derived.
"""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Literal

import numpy as np

from ... import ASSETS
from ...dataset.layout.checkpoint import format_checkpoint
from ...evaluation.statistics.estimates import RecallAtKCurve
from ...model_file.model_card import ModelCard
from ...outreach.weekly_queue import QueueSettings
from ...scoring.band_rule import BandRule
from ...scoring.bands import BANDS
from ...scoring.summaries.results import RetentionCurve
from .. import suppression
from ..calibration_bins import select_bins
from ..formatting import format_proportion
from ..overview.content import Overview
from ..overview.trust_panel import describe_trust
from ..tables import aggregates, folds
from ..tables import evaluation as evaluation_tables
from ..tables import segments as segment_tables
from ..text import capacity, comparison, fairness
from ..text import evaluation as evaluation_text
from ..text import segments as segment_text

if TYPE_CHECKING:
    from jinja2 import Environment

ReportKind = Literal["card", "brief"]
_CURVE_POINT_COUNT = 11


def _sample_curve(curve: RecallAtKCurve, attribute: str = "value") -> list[tuple[float, float]]:
    """Return (fraction contacted, recall) points, at steps too coarse to reveal individual students."""
    fractions = np.linspace(0, 1, _CURVE_POINT_COUNT)
    return [
        (fraction, getattr(curve.interpolate(fraction * curve.k_values[-1]), attribute))
        for fraction in fractions.tolist()
    ]


def _find_curve_bounds(curves: Sequence[RetentionCurve]) -> tuple[int, int]:
    """Return the last term, and the lowest share as a percentage that is rounded down to a multiple of 10."""
    lowest_share = min(point.value for curve in curves for point in curve.points.values())
    return max(max(curve.points) for curve in curves), 10 * int(10 * lowest_share)


@cache
def _get_environment() -> Environment:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    loader = FileSystemLoader(ASSETS / "reports")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "format_count": suppression.format_count,
        "sample_curve": _sample_curve,
        "find_curve_bounds": _find_curve_bounds,
    }
    environment.globals |= {
        "BANDS": BANDS,
        "aggregates": aggregates,
        "can_show_rate": suppression.can_show_rate,
        "capacity_text": capacity,
        "comparison_text": comparison,
        "describe_trust": describe_trust,
        "evaluation_tables": evaluation_tables,
        "evaluation_text": evaluation_text,
        "fairness_text": fairness,
        "fold_tables": folds,
        "format_checkpoint": format_checkpoint,
        "format_proportion": format_proportion,
        "segment_tables": segment_tables,
        "segment_text": segment_text,
        "select_bins": select_bins,
        "suppression": suppression,
    }
    return environment


def render_report(
    kind: ReportKind,
    card: ModelCard,
    model_name: str,
    *,
    rule: BandRule | None = None,
    weekly_capacity: int | None = None,
) -> bytes:
    """Return the report as UTF-8 HTML. `rule` and `weekly_capacity` are those of a workspace's playbook."""
    template = _get_environment().get_template(f"{kind}.html")
    return template.render(
        card=card.redact(),
        evaluation=card.evaluation,
        bands=card.preview_bands(rule),
        weekly_capacity=weekly_capacity or QueueSettings().capacity,
        subject=model_name,
        is_simulated=card.layout.simulated,
    ).encode()


def render_overview_brief(overview: Overview) -> bytes:
    """Return the leadership brief of the current lists as UTF-8 HTML. Raises ValueError unless it is suppressed."""
    if not overview.is_suppressed:
        raise ValueError("`overview` must be loaded with `suppress=True`, because the brief is passed on.")
    template = _get_environment().get_template("overview.html")
    return template.render(overview=overview, subject="Current lists", is_simulated=overview.is_simulated).encode()
