"""Download buttons whose content is generated on click."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import PurePath
from typing import Literal

import streamlit as st

from pages.server.download_middleware import add_owner_parameter

from .session import guard_callback

_MEDIA_TYPES = {
    ".csv": "text/csv",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    ".html": "text/html",
    ".json": "application/json",
    ".toml": "application/toml",
}


def show_download_button(
    label: str,
    generate_content: Callable[[], bytes],
    file_name: str,
    *,
    type: Literal["primary", "secondary", "tertiary"] = "secondary",
    disabled: bool = False,
    key: str | None = None,
) -> None:
    media_type = _MEDIA_TYPES.get(PurePath(file_name).suffix, "application/octet-stream")
    st.download_button(
        label,
        guard_callback(generate_content),
        file_name,
        add_owner_parameter(media_type),
        icon=":material/download:",
        on_click="ignore",
        type=type,
        disabled=disabled,
        key=key,
    )


def show_export_popover(
    description: str, files: Mapping[str, tuple[Callable[[], bytes], str]], *, disabled: bool = False
) -> None:
    """Show an Export popover with `description`. `files` maps each button's label to its generator and file name.

    A download button does not wait for a rerun, so it would miss an input that the same click commits. Opening the
    popover reruns the page with that input, and only that run creates the buttons.
    """
    popover = st.popover(
        "Export", icon=":material/download:", type="tertiary", disabled=disabled, key="export", on_change="rerun"
    )
    if popover.open:
        with popover:
            st.caption(description)
            for label, (generate_content, file_name) in files.items():
                show_download_button(label, generate_content, file_name, type="tertiary", disabled=disabled)


def show_table_export(
    generate_content: Callable[[str], bytes], stem: str, description: str, *, disabled: bool = False
) -> None:
    """Show an Export popover with `description` and a button per format.

    `generate_content` receives the file suffix.
    """
    suffixes = {"Export CSV": ".csv", "Export Excel": ".xlsx"}
    files = {label: (partial(generate_content, suffix), stem + suffix) for label, suffix in suffixes.items()}
    show_export_popover(description, files, disabled=disabled)
