"""The content of the overview, as literal text and tables. A renderer escapes it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd
import plotly.graph_objects as go

from ...scoring.summaries.results import RetentionCurve

NO_VALUE = "–"


@dataclass(frozen=True)
class Metric:
    label: str
    value: str
    caption: str


@dataclass(frozen=True, eq=False)
class Exhibit:
    """One set of figures. The page draws `plot`, and the brief `curves`; without those, each shows `table`."""

    title: str
    table: pd.DataFrame | None = None
    plot: Callable[[], go.Figure] | None = None
    curves: Sequence[RetentionCurve] = ()


@dataclass(frozen=True, eq=False)
class View:
    """Exhibits that are shown side by side. The page has a tab for each view of a panel."""

    title: str
    exhibits: Sequence[Exhibit]
    notes: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Panel:
    """`answer` is the first line: without data, it says what would fill the panel. `value` is its key figure."""

    question: str
    answer: str
    value: str = NO_VALUE
    value_caption: str = "No data yet"
    details: Sequence[str] = ()
    warnings: Sequence[str] = ()
    metrics: Sequence[Metric] = ()
    views: Sequence[View] = ()
    notes: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Overview:
    """`notices` say why a list should be read with care, such as a finding that was accepted to publish it."""

    headline: str
    caption: str
    notices: Sequence[str]
    is_simulated: bool
    is_suppressed: bool
    panels: Sequence[Panel]

    @property
    def key_figures(self) -> list[Metric]:
        return [Metric(panel.question, panel.value, panel.value_caption) for panel in self.panels]
