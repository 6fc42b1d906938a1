"""The tiles that compare the model with simpler methods."""

from collections.abc import Sequence

import streamlit as st

from pages.components.common.messages import escape_markdown

_MIN_TILE_WIDTH = 175


def show_method_tiles(methods: Sequence[tuple[str, str, str]]) -> None:
    """Show the result of `CapacityScenario.compare_methods`."""
    grid = st.grid(len(methods), min_column_width=_MIN_TILE_WIDTH, border=True, gap="xsmall")
    for name, reached, note in methods:
        with grid.cell():
            st.metric(name, reached)
            st.caption(escape_markdown(note))
