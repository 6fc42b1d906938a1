"""Charts of a rolling model's results by stage or by as-of time."""

from collections.abc import Sequence

import plotly.graph_objects as go

from ...evaluation.rolling.results import Segment
from ...model_file.model_card import ModelCard
from ..tables.segments import format_segment_name
from .performance import plot_auc_series
from .style import GRADE_LINE_STYLE, STACK_LINE_STYLE, wrap_plotly_label


def plot_segment_aucs(card: ModelCard, segments: Sequence[Segment]) -> go.Figure:
    """Return the AUC of the model, and of sorting by grade, in each of `segments`."""
    metrics = [segment.metrics for segment in segments]
    series = [(card.evaluation.stack.name, STACK_LINE_STYLE, [item.auc if item else None for item in metrics])]
    if baseline := card.evaluation.grade_sorting:
        series.append((baseline.name, GRADE_LINE_STYLE, [item.grade_auc if item else None for item in metrics]))
    return plot_auc_series([wrap_plotly_label(format_segment_name(segment), 14) for segment in segments], series)
