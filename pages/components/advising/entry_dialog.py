"""The dialog that creates or amends a contact, snooze or disagreement.

After a long disconnect or a restart, the browser gets a new server session and sends it every widget's value. The open
form's state is therefore the value of a hidden widget, and the fields' keys derive from it.
"""

import uuid
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import partial

import streamlit as st
from pydantic import TypeAdapter, ValidationError
from streamlit.delta_generator import DeltaGenerator

from core.errors import InputError
from core.outreach.contact_log import (
    CONTACT_LABELS,
    KIND_LABELS,
    ContactEntry,
    ContactMethod,
    ContactResult,
    EntryHistory,
    EntryKind,
)
from core.reports.text.referrals import format_delivery, format_recipients
from core.scoring.bands import BANDS, Band
from core.scoring.scored_student import ScoredStudent
from core.workflows.advising.contact_log import parse_entry_dates
from core.workflows.advising.referrals import log_entry_with_referrals
from core.workspace.permissions import PermissionDeniedError
from core.workspace.repositories.contact_log import list_student_entries
from core.workspace.repositories.playbooks import load_playbook
from core.workspace.repositories.referrals.advisors import list_assigned_offices
from pages.components.common.messages import display_errors, escape_markdown, rerun_with_confirmation
from pages.components.common.session import get_session

ACTION_LABELS: dict[EntryKind, str] = {"contact": "Log contact", "snooze": "Snooze", "disagreement": "Disagree"}
_STATE_KEY, _CLOSED_TOKEN_KEY = "entry-form-state", "entry-form-closed-token"
_LAST_METHOD_KEY = "entry-form-last-method"
_DATE_PLACEHOLDER = "YYYY-MM-DD, or 2 weeks"
_DEFAULT_SNOOZE = timedelta(days=14)


@dataclass(frozen=True)
class _FormState:
    """Round-trips through the browser, so it is untrusted: saving the entry checks the actor's permissions."""

    token: str
    student_key: str
    student_title: str
    student_details: str
    model_band: Band
    offices: list[str]
    initial_entry: ContactEntry
    amended_id: int | None
    version_count: int | None
    recipients_note: str = ""

    def get_key(self, field_name: str) -> str:
        return f"entry-{field_name}-{self.token}"


_STATE_ADAPTER = TypeAdapter(_FormState)


def open_entry_dialog(kind: EntryKind, student: ScoredStudent, history: EntryHistory | None = None) -> None:
    """Open the form for a new entry of `kind`, or to amend `history`. Call it from a widget callback."""
    today = date.today()
    new_entry = ContactEntry(
        kind,
        today,
        method=st.session_state.get(_LAST_METHOD_KEY, ContactMethod.EMAIL) if kind == "contact" else "",
        due_date=today + _DEFAULT_SNOOZE if kind == "snooze" else None,
    )
    assigned_offices = list_assigned_offices(get_session())
    offices = sorted({*load_playbook(get_session()).offices, *assigned_offices})
    state = _FormState(
        token=uuid.uuid4().hex,
        student_key=student.student_key,
        student_title=student.title,
        student_details=" · ".join(filter(None, (student.subtitle, student.contact))),
        model_band=student.band,
        offices=offices,
        initial_entry=history.entry if history else new_entry,
        amended_id=history.id if history else None,
        version_count=len(history.revisions) if history else None,
        recipients_note=format_recipients(offices, assigned_offices),
    )
    st.session_state[_STATE_KEY] = _STATE_ADAPTER.dump_json(state).decode()


def show_entry_dialog() -> None:
    """Render the open form, if any. Call it on every run, signed in or not, so that no error discards typed text."""
    state = _read_state()
    if state is None:
        return
    action = "Amend" if state.amended_id else ACTION_LABELS[state.initial_entry.kind]
    with _create_dialog_body(escape_markdown(f"{action}: {state.student_title}")):
        _show_form(state)


def _read_state() -> _FormState | None:
    closed_token = st.session_state.get(_CLOSED_TOKEN_KEY)
    if closed_token and closed_token in st.session_state.get(_STATE_KEY, ""):
        st.session_state[_STATE_KEY] = ""
    st.html(f"<style>.st-key-{_STATE_KEY} {{display: none}}</style>")
    serialized = st.text_input("Form state", key=_STATE_KEY, label_visibility="collapsed", autocomplete="off")
    try:
        return _STATE_ADAPTER.validate_json(serialized) if serialized else None
    except ValidationError:
        return None


def _create_dialog_body(title: str) -> DeltaGenerator:
    """Return a modal dialog's container, to be filled outside the dialog function.

    A widget created inside that function reruns only its fragment, which a new session does not know and ignores.
    """
    containers = []

    @st.dialog(title, width=680, dismissible=False)
    def create_container() -> None:
        containers.append(st.container())

    create_container()
    return containers[0]


def _show_form(state: _FormState) -> None:
    st.caption(escape_markdown(state.student_details))
    with st.form(state.get_key("form"), border=False, enter_to_submit=False):
        entry, day_text, due_date_text, referral_due_text = _show_fields(state)
        message_container = st.container()
        with message_container:
            version_count = _show_conflict(state)
        save_label = "Save" if version_count == state.version_count else "Replace that version with mine"
        with st.container(horizontal=True):
            # With the count in its key, a click on Save cannot confirm a revision that was not displayed.
            is_saved = st.form_submit_button(save_label, key=state.get_key(f"save-{version_count}"), type="primary")
            is_cancelled = st.form_submit_button("Cancel", key=state.get_key("cancel"), type="tertiary")
    if is_cancelled:
        st.session_state[_CLOSED_TOKEN_KEY] = state.token
        st.rerun()
    if is_saved:
        with message_container, display_errors():
            entry = parse_entry_dates(entry, day_text, due_date_text, date.today(), referral_due_text)
            _save_entry(state, entry, version_count)


def _save_entry(state: _FormState, entry: ContactEntry, version_count: int | None) -> None:
    referrals = log_entry_with_referrals(
        get_session(), state.student_key, entry, state.token, state.amended_id, expected_version_count=version_count
    )
    st.session_state[_CLOSED_TOKEN_KEY] = state.token
    if entry.method and not state.amended_id:
        # Advisors log contacts in batches by method, so the last method is the next default.
        st.session_state[_LAST_METHOD_KEY] = entry.method
    message = f"{KIND_LABELS[entry.kind]} {'amended' if state.amended_id else 'saved'} for {state.student_title}."
    if entry.due_date:
        message += f" {'Follow up' if entry.kind == 'contact' else 'Back'} on {entry.due_date:%d %b %Y}."
    rerun_with_confirmation(" ".join([message, *map(format_delivery, referrals)]))


def _show_fields(state: _FormState) -> tuple[ContactEntry, str, str, str]:
    """Return the entry as typed, and the text of its three date fields.

    Dates and new offices are text inputs, and the note has no `max_chars`: Streamlit's date input, select box and
    length limit silently discard invalid input, so the server could not reject it.
    """
    entry, get_key = state.initial_entry, state.get_key
    day_text, due_date_text = str(entry.day), str(entry.due_date or "")
    referral_due_text = str(entry.referral_due_date or "")
    if entry.kind == "contact":
        segmented_control = partial(st.segmented_control, format_func=CONTACT_LABELS.__getitem__)
        method = segmented_control("How", list(ContactMethod), default=entry.method, required=True, key=get_key("how"))
        result = segmented_control("Result", list(ContactResult), default=entry.result or None, key=get_key("result"))
        known_office = entry.referral if entry.referral in state.offices else None
        office = st.pills(
            "Referred to", state.offices, default=known_office, format_func=escape_markdown, key=get_key("office")
        )
        if state.recipients_note:
            st.caption(escape_markdown(state.recipients_note))
        with st.container(horizontal=True):
            other_office = st.text_input("Another office", "" if known_office else entry.referral, key=get_key("other"))
            referral_due_text = st.text_input(
                "Due by", referral_due_text, key=get_key("referral-due"), placeholder="1 week", width=110
            )
            day_text = st.text_input("Date", day_text, key=get_key("day"), placeholder="YYYY-MM-DD", width=110)
            due_date_text = st.text_input(
                "Follow up on", due_date_text, key=get_key("until"), placeholder=_DATE_PLACEHOLDER, width=200
            )
        referral = "; ".join(dict.fromkeys(filter(None, (office, other_office.strip()))))
        entry = replace(entry, method=method, result=result or "", referral=referral)
    elif entry.kind == "snooze":
        due_date_text = st.text_input(
            "Back in the queue on", due_date_text, key=get_key("until"), placeholder=_DATE_PLACEHOLDER
        )
    else:
        st.markdown(f"The model says {state.model_band}. The band that you give decides their place in the queue.")
        entry = replace(entry, band=st.segmented_control("Your band", BANDS, default=entry.band, key=get_key("band")))
    label, hint = "Why" if entry.kind == "disagreement" else "Note", "The student can ask to read this."
    with st.container(horizontal=True):
        entry = replace(entry, note=st.text_area(label, entry.note, 90, key=get_key("note"), placeholder=hint))
        if entry.kind == "contact":
            hint = "With a referral. The office reads this, and never your note."
            message = st.text_area(
                "Message to the office", entry.referral_message, 90, key=get_key("referral-message"), placeholder=hint
            )
            entry = replace(entry, referral_message=message)
    if state.amended_id:
        is_struck_out = st.checkbox("Strike out: this no longer counts", entry.is_retracted, key=get_key("struck-out"))
        entry = replace(entry, is_retracted=is_struck_out)
    return entry, day_text, due_date_text, referral_due_text


def _show_conflict(state: _FormState) -> int | None:
    """Show the amended entry's latest revision if it is newer than the form. Return the revision count displayed."""
    if state.amended_id is None:
        return None
    # Saving reports these errors.
    with suppress(InputError, PermissionDeniedError):
        for history in list_student_entries(get_session(), state.student_key):
            if history.id == state.amended_id and len(history.revisions) != state.version_count:
                latest = history.revisions[-1]
                st.warning(
                    escape_markdown(
                        f"Not saved: {latest.author} amended this entry while you were editing. It now says:"
                    )
                )
                status = " (struck out)" if latest.entry.is_retracted else ""
                st.text(f"{latest.entry.day:%d %b %Y}, {latest.entry.summary}{status}\n{latest.entry.full_text}")
                return len(history.revisions)
    return state.version_count
