"""The open question on an upload, and the answers given so far."""

from collections.abc import Sequence

import streamlit as st

from core.dataset.layout_resolution.answers import get_question_key
from core.errors import Answer, UnresolvedQuestionError
from core.workflows.datasets.upload_state import UploadState
from pages.components.common.messages import escape_markdown, render_for_screen
from pages.components.common.session import get_session

from .draft_state import change_history, get_widget_key, show_correction_errors


def render_question(state: UploadState) -> None:
    if question := state.question:
        _render_answers(question)
    if answers := state.applied_answers:
        st.caption(escape_markdown(f"Your answers: {'; '.join(answer.label for answer in answers)}."))


def _render_answers(question: UnresolvedQuestionError) -> None:
    # The keys differ between questions, so that a double click cannot answer the next one too.
    prefix = get_widget_key(f"answer-{hash(get_question_key(question))}")
    with st.card("A question about these files", icon=":material/help:", height="content"):
        st.markdown(escape_markdown(render_for_screen(question)))
        with st.container(horizontal=True):
            for index, answer in enumerate(question.answers):
                if answer.value_option is None:
                    st.button(escape_markdown(answer.label), f"{prefix}-{index}", on_click=_submit, args=(answer,))
        for index, answer in enumerate(question.answers):
            if answer.value_option:
                _render_value_form(answer, f"{prefix}-{index}")
        show_correction_errors("answer")


def _render_value_form(answer: Answer, key: str) -> None:
    label, value_key = escape_markdown(answer.label), f"{key}-value"

    def submit_value() -> None:
        value = st.session_state[value_key]
        _submit(answer, value if isinstance(value, list) else [value or ""])

    with st.form(key, border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        if not answer.choices:
            st.text_input(label, key=value_key, width=420)
        elif answer.is_multiple:
            st.multiselect(label, answer.choices, key=value_key, width=420)
        else:
            st.selectbox(label, answer.choices, None, key=value_key, width=420)
        st.form_submit_button("Answer", on_click=submit_value)


def _submit(answer: Answer, values: Sequence[str] = ()) -> None:
    change_history("answer", lambda state: state.with_answer(get_session(), answer, values))
