"""The playbook editor, for administrators: actions, offices, messages, the band rule, alerts and the weekly queue."""

from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from core.ingestion.readers.dispatch import InputFile
from core.outreach.alerts import ALERT_KIND_LABELS, MAX_INACTIVE_DAYS, AlertRules
from core.outreach.playbook import Playbook, read_playbook, validate_playbook
from core.scoring.alerts.facts import MAX_MISSED_WORK_AGE_DAYS, MIN_GPA_FALL_PERCENT, MIN_INACTIVE_DAYS, AlertKind
from core.scoring.band_rule import BandRule
from core.scoring.bands import BANDS, Band
from core.scoring.reasons.themes import REASON_THEME_LABELS, ReasonTheme
from core.workflows.administration.playbook import save_playbook
from core.workflows.publishing.preview import preview_rule
from core.workspace.repositories.playbooks import load_playbook
from pages.components.common.downloads import show_download_button
from pages.components.common.messages import display_errors, escape_markdown, rerun_with_confirmation, show_confirmation
from pages.components.common.session import get_session
from pages.components.common.widgets import format_band_badge

RULE_LABELS = {None: "The model's own", "risk": "By risk", "percent": "Top share of the list", "count": "Top number"}
RULE_FIELDS = {
    "risk": (("High from this risk (%)", 45), ("Medium from this risk (%)", 20)),
    "percent": (("High: the top (%)", 10), ("Medium: the next (%)", 20)),
    "count": (("High: the top", 100), ("Medium: the next", 200)),
}
QUEUE_SETTING_LABELS = {
    "capacity": "Students a week for each advisor",
    "days_after_contact": "Days to step back after a contact",
    "days_after_no_reply": "Days to step back after no reply",
    "worsened_points": "Rise in risk that brings them back (points)",
}
# Each setting's label, minimum and maximum.
ALERT_SETTINGS = {
    "days_overdue": ("Overdue by at least (days)", 0, MAX_MISSED_WORK_AGE_DAYS),
    "within_days": ("Due within the last (days)", 1, MAX_MISSED_WORK_AGE_DAYS),
    "days": ("Days without activity", MIN_INACTIVE_DAYS, MAX_INACTIVE_DAYS),
    "percent_of_scale": ("Fall (% of the grade scale)", MIN_GPA_FALL_PERCENT, 100),
}
ALERT_CAPTIONS = {
    AlertKind.MISSED_WORK: "Needs records of submissions, with due dates.",
    AlertKind.INACTIVITY: "Needs an activity or attendance log. A break of the whole class raises none.",
    AlertKind.GPA_FALL: "From one term to the next. 25% is one point on a four-point scale.",
    AlertKind.PROBATION: "Needs a standing in the term records.",
}
VERSION_KEY = "playbook_version"


def show_text_field(label: str, value: str, section: str, version: int, *, multiline: bool = False) -> str:
    widget = st.text_area if multiline else st.text_input
    return widget(label, value, key=f"{section}-{label}-{version}", persist_state="session")


def edit_theme(playbook: Playbook, theme: ReasonTheme, version: int) -> dict[str, Any]:
    intervention = playbook.get_theme_entry(theme)
    with st.container(horizontal=True):
        kind = show_text_field("Kind of help", intervention.kind, theme, version)
        office = show_text_field("Office", intervention.office, theme, version)
    actions = {band: show_text_field(f"Action if {band}", intervention.actions[band], theme, version) for band in BANDS}
    message = show_text_field("Message to the student", intervention.message, theme, version, multiline=True)
    return {"kind": kind, "office": office, "actions": actions, "message": message}


def edit_message_template(playbook: Playbook, version: int) -> dict[str, str]:
    st.caption("These go around each theme's message. Any of them can hold {name}, {advisor} and {office}.")
    return {
        name: show_text_field(name.capitalize(), text, "letter", version, multiline=name == "closing")
        for name, text in playbook.message_template
    }


def edit_other_offices(playbook: Playbook, version: int) -> list[str]:
    st.caption("Advisors can refer to these and to each theme's office. Give an office an account under People.")
    text = show_text_field(
        "Other offices, one a line", "\n".join(playbook.other_offices), "offices", version, multiline=True
    )
    return [line for line in text.splitlines() if line.strip()]


def edit_band_rule(rule: BandRule | None, version: int) -> dict[str, Any] | None:
    options = list(RULE_LABELS)
    default_index = options.index(rule.by if rule else None)
    criterion = st.radio("Bands", options, default_index, RULE_LABELS.__getitem__, f"rule-{version}", horizontal=True)
    if not criterion:
        return None
    values: dict[str, Any] = {"by": criterion}
    with st.container(horizontal=True):
        for name, (label, default) in zip(("high", "medium"), RULE_FIELDS[criterion], strict=True):
            value = getattr(rule, name) if rule and rule.by == criterion else default
            values[name] = st.number_input(label, 0, value=value, width=220)
    return values


def edit_support_level(playbook: Playbook, band: Band, version: int) -> dict[str, str]:
    st.markdown(format_band_badge(band))
    support_level = playbook.bands[band]
    return {
        "name": show_text_field(f"Support if {band}", support_level.name, band, version),
        "when": show_text_field(f"When, if {band}", support_level.timing, band, version),
    }


def edit_queue_settings(playbook: Playbook, version: int) -> dict[str, int]:
    st.caption("An advisor's own capacity, set under People, comes first.")
    return {
        name: st.number_input(QUEUE_SETTING_LABELS[name], 1, value=value, width=320, key=f"{name}-{version}")
        for name, value in playbook.queue_settings
    }


def edit_alert_rules(rules: AlertRules, version: int) -> dict[str, dict[str, Any]]:
    st.caption(
        "An alert puts a student in their advisor's week whatever the band, until a contact is logged. "
        "A change applies from the next list that is published."
    )
    data = rules.model_dump()
    for (kind, values), column in zip(data.items(), st.columns(len(data), border=True), strict=True):
        label = ALERT_KIND_LABELS[AlertKind(kind)]
        values["enabled"] = column.toggle(f"**{label}**", values["enabled"], key=f"{kind}-enabled-{version}")
        column.caption(ALERT_CAPTIONS[AlertKind(kind)])
        for name in filter(values.__contains__, ALERT_SETTINGS):
            values[name] = column.number_input(
                *ALERT_SETTINGS[name], values[name], key=f"{kind}-{name}-{version}", disabled=not values["enabled"]
            )
    return data


def save_and_rerun(playbook: Playbook, message: str) -> None:
    save_playbook(get_session(), playbook)
    del st.session_state[VERSION_KEY]
    rerun_with_confirmation(message)


def show_import_and_export(playbook: Playbook, version: int) -> None:
    st.markdown("The saved playbook as TOML, for `staycourse score --playbook` or for another workspace.")
    show_download_button("Export TOML", playbook.to_toml, "playbook.toml")
    uploaded_file = st.file_uploader("Replace it from a TOML file", key=f"playbook-file-{version}", max_upload_size=1)
    if uploaded_file and st.button("Replace the playbook"):
        with display_errors():
            input_file = InputFile(uploaded_file.name, uploaded_file.getvalue())
            save_and_rerun(read_playbook(input_file), "The playbook is replaced.")


def show_save_button(data: dict[str, Any], version: int) -> Playbook | None:
    """Return the playbook that `data` describes, or None after showing why it is invalid."""
    draft = None
    with display_errors():
        draft = validate_playbook(data)
        with st.container(horizontal=True, vertical_alignment="center"):
            if st.button("Save", f"save-{version}", type="primary", icon=":material/save:"):
                save_and_rerun(draft, "The playbook is saved.")
            st.caption("Advisors see the actions and messages as soon as they are saved.")
    return draft


def show_previews(
    draft: Playbook, theme_columns: dict[ReasonTheme, DeltaGenerator], band_columns: dict[Band, DeltaGenerator]
) -> None:
    for theme, column in theme_columns.items():
        intervention = draft.get_interventions("High", [theme])[0]
        email = draft.message_template.render_email(
            intervention.message, name="Sam Lee", contact="", advisor="Alex Kim", office=intervention.office
        )
        with column, st.card("Preview", caption="For a High student with this leading reason", height="content"):
            referral = escape_markdown(f"{intervention.kind} · Refer to {intervention.office}")
            st.markdown(f"**{escape_markdown(intervention.action)}**  \n{referral}")
            st.text(f"Subject: {email.subject}\n\n{email.body}")
    for band, (student_count, outcomes_text) in preview_rule(get_session(), draft.rule).items():
        band_columns[band].markdown(
            f"**Preview: {student_count:,}** on the latest list.  \n{escape_markdown(outcomes_text)}"
        )


def render_page() -> None:
    playbook = load_playbook(get_session())
    # The version is in the widgets' keys, so that each save resets the fields to the saved values.
    version = hash(playbook.model_dump_json())
    st.title("Playbook and bands", anchor=False)
    show_confirmation()
    header = st.container()
    if st.session_state.get(VERSION_KEY, version) != version:
        header.warning("Someone else has saved the playbook. The fields now show theirs, without your unsaved changes.")
    st.session_state[VERSION_KEY] = version
    themes_tab, template_tab, offices_tab, bands_tab, alerts_tab, queue_tab, file_tab = st.tabs(
        ("Actions and messages", "Greeting", "Offices", "Bands", "Alerts", "The week", "As a file")
    )

    # The keys are those of the playbook's TOML file.
    data: dict[str, Any] = {"themes": {}, "bands": {}}
    preview_columns = {}
    for theme, tab in zip(REASON_THEME_LABELS, themes_tab.tabs(list(REASON_THEME_LABELS.values())), strict=True):
        editor_column, preview_columns[theme] = tab.columns((3, 2))
        with editor_column:
            data["themes"][theme] = edit_theme(playbook, theme, version)
    with template_tab:
        data["letter"] = edit_message_template(playbook, version)
    with offices_tab:
        data["other_offices"] = edit_other_offices(playbook, version)
    with bands_tab:
        data["rule"] = edit_band_rule(playbook.rule, version)
        st.caption("A change applies from the next list that is published. The current one keeps its bands.")
        band_columns = dict(zip(BANDS, st.columns(3, border=True), strict=True))
    for band, column in band_columns.items():
        with column:
            data["bands"][band] = edit_support_level(playbook, band, version)
    with alerts_tab:
        data["alerts"] = edit_alert_rules(playbook.alert_rules, version)
    with queue_tab:
        data["week"] = edit_queue_settings(playbook, version)
    with file_tab:
        show_import_and_export(playbook, version)
    with header:
        draft = show_save_button(data, version)
    if draft is not None:
        show_previews(draft, preview_columns, band_columns)


render_page()
