"""Small widgets that several pages share."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from core.scoring.bands import Band

from .messages import display_errors
from .session import guard_callback

if TYPE_CHECKING:
    import pandas as pd
    import plotly.graph_objects as go

_BAND_COLOURS = {"High": "red", "Medium": "orange", "Low": "blue"}
BAND_ICONS = {
    "High": ":material/keyboard_double_arrow_up:",
    "Medium": ":material/drag_handle:",
    "Low": ":material/keyboard_arrow_down:",
}
_MAX_ROWS_WITHOUT_SCROLLING = 30
_MIN_CHART_WIDTH = 400


def format_band_badge(band: Band) -> str:
    """Return the badge for `band` as Markdown."""
    return f":{_BAND_COLOURS[band]}-badge[{BAND_ICONS[band]} {band}]"


def show_chart(figure: go.Figure, alt: str) -> None:
    st.plotly_chart(figure, config={"displayModeBar": False}, alt=alt, key=alt)


def create_chart_columns() -> tuple[DeltaGenerator, DeltaGenerator]:
    """Return two columns, which stack if the window is too narrow for a chart's labels in each."""
    grid = st.grid(2, min_column_width=_MIN_CHART_WIDTH)
    return grid.cell(), grid.cell()


def show_table(frame: pd.DataFrame, alt: str) -> None:
    # By default Streamlit shows ten rows, with little indication that there are more.
    st.dataframe(
        frame, hide_index=True, height="content" if len(frame) <= _MAX_ROWS_WITHOUT_SCROLLING else "auto", alt=alt
    )


def prefill_widget(key: str, value: object) -> str:
    """Set a widget's initial `value` and return its `key`.

    Streamlit lets a widget be cleared only if its default is None.
    """
    st.session_state.setdefault(key, value)
    return key


def show_delete_button(key: str, consequence: str, on_delete: Callable[[], None]) -> None:
    # An error that leaves a callback would stop the page from being drawn.
    delete = display_errors()(guard_callback(on_delete))
    with st.popover("Delete", icon=":material/delete:", key=f"ask-{key}"):
        st.text(consequence)
        st.button("Delete for good", key=f"delete-{key}", type="primary", on_click=delete)
