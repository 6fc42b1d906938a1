"""Messages and escaping. `st.text` is literal; user text that is rendered as Markdown needs `escape_markdown`."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import streamlit as st

from core.errors import InputError
from core.findings import Message
from core.workspace.permissions import PermissionDeniedError

# Streamlit converts these to links, emoji and arrows even when escaped, unless they span two text nodes.
_AUTO_FORMAT_PATTERN = re.compile(r"(:(?=\S)|@|www(?=\.)|-(?=[->])|<(?=[-=])|[>~](?==))", re.IGNORECASE)
# Renders as an empty span, which ends a text node and adds no character to copied text.
_EMPTY_DIRECTIVE = ":color[]"
_PUNCTUATION_PATTERN = re.compile(r"([!-/:-@\[-`{-~])")


def escape_markdown(text: str) -> str:
    """Return Markdown that renders as `text`, on one line."""
    segments = _AUTO_FORMAT_PATTERN.sub("\\1\n", " ".join(text.split()))
    return _PUNCTUATION_PATTERN.sub(r"\\\1", segments).replace("\n", _EMPTY_DIRECTIVE)


def render_for_screen(message: Message | Exception | str) -> str:
    """Return the text without its command-line hints."""
    source = message.message if isinstance(message, InputError) else message
    return source.render(hints=False) if isinstance(source, Message) else str(source)


def show_error(message: Message | Exception | str) -> None:
    st.error(escape_markdown(render_for_screen(message)), icon=":material/error:")


@contextmanager
def display_errors() -> Iterator[None]:
    """Catch and show an `InputError` or `PermissionDeniedError`, so that the rest of the page still renders."""
    try:
        yield
    except (InputError, PermissionDeniedError) as error:
        show_error(error)


def set_confirmation(message: str) -> None:
    """Store `message` for the next call of `show_confirmation`."""
    st.session_state["confirmation"] = message


def rerun_with_confirmation(message: str) -> None:
    """Rerun the page, which displays `message` where it calls `show_confirmation`."""
    set_confirmation(message)
    st.rerun()


def show_confirmation() -> None:
    # The placeholder always exists, so that a message does not remount later elements and reset keyboard focus.
    placeholder = st.empty()
    if message := st.session_state.pop("confirmation", None):
        placeholder.success(escape_markdown(message), icon=":material/check_circle:")


def show_notes(title: str, notes: Sequence[Message | str], *, expanded: bool = False) -> None:
    if notes:
        with st.expander(f"{title} ({len(notes)})", expanded=expanded, icon=":material/info:"):
            for note in notes:
                st.text(f"• {render_for_screen(note)}")
