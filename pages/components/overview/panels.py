"""Draws the overview's panels."""

from collections.abc import Sequence

import streamlit as st

from core.reports.overview.content import Metric, Panel, View
from pages.components.common.messages import escape_markdown
from pages.components.common.widgets import show_chart

_MIN_METRIC_WIDTH = 160
_MIN_EXHIBIT_WIDTH = 420


def show_panel(panel: Panel) -> None:
    with st.container(border=True):
        st.header(panel.question, anchor=False)
        st.markdown(f"**{escape_markdown(panel.answer)}**")
        if panel.metrics:
            show_metrics(panel.metrics)
        for detail in panel.details:
            st.markdown(escape_markdown(detail))
        for warning in panel.warnings:
            st.warning(escape_markdown(warning))
        if len(panel.views) > 1:
            titles = [escape_markdown(view.title) for view in panel.views]
            # Lazy, so that only the open tab's charts are built.
            for view, tab in zip(panel.views, st.tabs(titles, key=panel.question, on_change="rerun"), strict=True):
                if tab.open:
                    with tab:
                        _show_view(view)
        elif panel.views:
            _show_view(panel.views[0])
        _show_notes(panel.notes)


def show_metrics(metrics: Sequence[Metric], *, has_border: bool = False) -> None:
    grid = st.grid(len(metrics), min_column_width=_MIN_METRIC_WIDTH, border=has_border, gap="xsmall")
    for metric in metrics:
        with grid.container(gap=None):
            st.metric(metric.label, escape_markdown(metric.value))
            st.caption(escape_markdown(metric.caption))


def _show_view(view: View) -> None:
    grid = st.grid(len(view.exhibits), min_column_width=_MIN_EXHIBIT_WIDTH, gap="medium")
    for exhibit in view.exhibits:
        with grid.container(gap="xsmall"):
            st.caption(escape_markdown(exhibit.title))
            if exhibit.plot:
                show_chart(exhibit.plot(), exhibit.title)
            elif exhibit.table is not None:
                table = exhibit.table.map(escape_markdown).rename(columns=escape_markdown)
                st.table(table, border="horizontal", hide_index=True, alt=exhibit.title)
    _show_notes(view.notes)


def _show_notes(notes: Sequence[str]) -> None:
    if notes:
        st.caption(escape_markdown(" ".join(notes)))
