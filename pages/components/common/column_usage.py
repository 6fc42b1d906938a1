"""The columns that a model will use, those that are protected, and those that are left out."""

from collections.abc import Mapping

import streamlit as st

from core.dataset.layout.schema import Layout
from core.reports.tables.column_usage import ColumnUsage, group_columns_by_usage

from .messages import escape_markdown

_ICONS = {
    ColumnUsage.USED: ":green[:material/check_circle:]",
    ColumnUsage.PROTECTED: ":violet[:material/shield:]",
    ColumnUsage.EXCLUDED: ":gray[:material/block:]",
}
# Above this many characters, a list scrolls, so that the controls below it stay in view.
_MAX_UNSCROLLED_LENGTH = 400
_SCROLLED_HEIGHT = 230


def show_column_usage(layout: Layout, exclusion_reasons: Mapping[str, str]) -> None:
    groups = group_columns_by_usage(layout, exclusion_reasons)
    for (usage, names_by_reason), column in zip(groups.items(), st.columns((4, 2, 3)), strict=True):
        column.markdown(f"{_ICONS[usage]} **{usage} ({sum(map(len, names_by_reason.values())):,})**")
        texts = {reason: "; ".join(names) for reason, names in names_by_reason.items()}
        is_long = sum(len(reason) + len(text) for reason, text in texts.items()) > _MAX_UNSCROLLED_LENGTH
        with column.container(height=_SCROLLED_HEIGHT if is_long else "content", border=True):
            paragraphs = [
                f":small[:gray[{escape_markdown(reason)}]]  \n:small[{escape_markdown(text)}]"
                for reason, text in texts.items()
            ]
            st.markdown("\n\n".join(paragraphs) or "None")
