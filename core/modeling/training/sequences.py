"""Sequence features: one ordinary feature per record aggregate and time step (a term or a window of days)."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ...dataset.layout.checkpoint import compute_checkpoint_day
from ...dataset.layout.schema import SPAN_MEASURES, ColumnSpec, Layout, TableSpec
from ...dataset.layout_inference.gpa_outcome import find_grade_column
from ..preprocessing.encoder import EncodedFeature

_MAX_TERMS = 12
_MAX_WINDOWS = 6
_MIN_WINDOW_DAYS = 14


def add_sequence_features(layout: Layout) -> Layout:
    """Return `layout` with each record aggregate repeated for every time step up to the checkpoint."""
    spans, step_columns = _compute_spans(layout), []
    for spec in layout.tables if spans else ():
        if spec.use != "records" or (spec.unit == "term") != spans[0][1].startswith("term"):
            continue
        aggregates = [
            column
            for column in layout.get_columns_by_role("input")
            if column.table == spec.name
            and column.formula in SPAN_MEASURES
            and not (column.span or column.scope or column.relative)
        ]
        # A single time step would duplicate the totals.
        for column in [*(aggregates if len(spans) > 1 else ()), *_build_missing_grade_average(layout, spec)]:
            for span in spans:
                suffix = f", {_format_span(span)}"
                if layout.find_column(column.name + suffix) is None:
                    label = column.label and column.label + suffix
                    step_columns.append(
                        column.copy_with(name=column.name + suffix, label=label, span=span, changeable=False)
                    )
    # Feature selection keeps the first of two correlated features, so the time steps come first.
    return layout.copy_with(columns=[*step_columns, *layout.columns])


def _compute_spans(layout: Layout) -> list[tuple[str, str]]:
    unit, _, count = (layout.checkpoint or "start").partition(":")
    if unit == "start":
        return []
    last = int(count)
    if unit == "term":
        ends = list(range(max(0, last - _MAX_TERMS), last + 1))
    else:
        ends = np.linspace(0, last, min(_MAX_WINDOWS, max(1, last // _MIN_WINDOW_DAYS)) + 1, dtype=int).tolist()
    return list(pairwise(f"{unit}:{end}" if end else "start" for end in ends))


def _format_span(span: tuple[str, str]) -> str:
    unit, _, last = span[1].partition(":")
    return f"term {last}" if unit == "term" else f"days {int(span[0].partition(':')[2] or 0) + 1} to {last}"


def _build_missing_grade_average(layout: Layout, spec: TableSpec) -> list[ColumnSpec]:
    """Return a grade average column, unless `layout` has one or excludes any feature derived from the grades."""
    grades = find_grade_column(spec) if spec.unit == "term" else None
    derived_columns = [column for column in layout.columns if column.table == spec.name and grades in column.operands]
    if grades is None or any(column.formula == "mean" or column.role != "input" for column in derived_columns):
        return []
    return [
        ColumnSpec(
            name=f"Grade average in {spec.name}",
            label="Grade average",
            theme="academic",
            table=spec.name,
            formula="mean",
            operands=[grades],
        )
    ]


def build_step_indices(features: Sequence[EncodedFeature], columns: Sequence[ColumnSpec]) -> np.ndarray | None:
    """Return each time step's column indices (aggregates, then static features), or None for under two steps.

    An aggregate has the same position in every time step, with -1 where it has no encoded feature.
    """
    spans = sorted(
        {column.span for column in columns if column.span}, key=lambda span: compute_checkpoint_day(span[1], 2)
    )
    if len(spans) < 2:
        return None
    by_name = {column.name: column for column in columns}
    aggregates: dict[object, list[int]] = {}
    static = []
    for index, feature in enumerate(features):
        column = by_name[feature.source_column]
        if column.span is None:
            static.append([index] * len(spans))
        else:
            key = (
                column.table,
                column.formula,
                column.operands,
                column.threshold,
                column.matching_values,
                column.matching_range,
                feature.kind,
            )
            aggregates.setdefault(key, [-1] * len(spans))[spans.index(column.span)] = index
    return np.array([*aggregates.values(), *static]).T
