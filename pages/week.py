"""The weekly contact queue, for advisors."""

from collections.abc import Sequence
from datetime import date

import streamlit as st

from core.outreach.playbook import Playbook
from core.outreach.weekly_queue import FOLLOW_UP_DUE, NEWLY_HIGH, OPEN_ALERT, RAISED_TO_HIGH, WORSENED
from core.reports.formatting import format_risk
from core.reports.text.advising import format_student_count
from core.workspace.permissions import Permission
from core.workspace.repositories.playbooks import load_playbook
from core.workspace.repositories.publications import Publication, list_current_publications
from core.workspace.repositories.weekly_queue import (
    QueueRow,
    WeeklyQueue,
    build_weekly_queue,
    count_unassigned_alerted,
    count_unassigned_high,
)
from pages.components.advising.caseload_picker import UNASSIGNED_LABEL, select_caseload
from pages.components.advising.entry_forms import show_entry_button
from pages.components.advising.student_rows import show_alerts, show_intervention, show_reasons, show_student_link
from pages.components.common.list_notices import show_list_notices
from pages.components.common.messages import escape_markdown, show_confirmation
from pages.components.common.selectors import show_publish_prompt, show_simulated_badge
from pages.components.common.session import get_session
from pages.components.common.widgets import format_band_badge
from pages.components.referrals.updates import show_referral_updates

SHOW_MORE_COUNT = 5
MAX_DAYS_WITHOUT_AGE_NOTE = 14
CASELOAD_KEY = "week-caseload"
COLUMN_WIDTHS = (17, 13, 31, 17, 14)
REASON_COLOURS = {
    FOLLOW_UP_DUE: "violet",
    NEWLY_HIGH: "red",
    WORSENED: "orange",
    OPEN_ALERT: "orange",
    RAISED_TO_HIGH: "red",
}
_MAX_DAYS_WITHOUT_YEAR = 300


def format_publication(publication: Publication, today: date, *, include_name: bool) -> str:
    age_days = (today - publication.as_of).days
    age_note = f", which is {age_days} days old" if age_days > MAX_DAYS_WITHOUT_AGE_NOTE else ""
    name = escape_markdown(publication.list_name) if include_name else "the list"
    return f"{name} of {publication.as_of:%d %B %Y}{age_note}"


def show_header(queue: WeeklyQueue, extra_capacity: int, today: date, *, include_names: bool) -> None:
    if queue.rows:
        st.title(f"{format_student_count(len(queue.rows))} to contact this week", anchor=False)
    else:
        st.title("This week is done" if queue.contacted_count else "Nobody to contact this week", anchor=False)
    lists_text = "; ".join(format_publication(item, today, include_name=include_names) for item in queue.publications)
    capacity = queue.capacity + extra_capacity
    capacity_text = f" of {capacity:,}" * (queue.contacted_count <= capacity)
    st.caption(
        f"{queue.contacted_count:,}{capacity_text} contacted since Monday. "
        f"From a caseload of {queue.caseload_size:,} on {lists_text}. "
        "Reasons are patterns in past students, not causes."
    )


def show_unassigned_warning(list_ids: Sequence[int]) -> None:
    actor = get_session().actor
    if not actor.has_permission(Permission.ADMINISTER) or actor.account_id is None:
        return
    counts = {
        "High": count_unassigned_high(get_session(), *list_ids),
        "With an instructor's alert": count_unassigned_alerted(get_session(), *list_ids),
    }
    if any(counts.values()):
        with st.container(horizontal=True, vertical_alignment="center"):
            message = " ".join(
                f"{label} and in nobody's caseload: {format_student_count(count)}."
                for label, count in counts.items()
                if count
            )
            st.warning(message, icon=":material/person_off:")
            st.button("Show them", on_click=st.session_state.__setitem__, args=(CASELOAD_KEY, UNASSIGNED_LABEL))


def format_risk_cell(row: QueueRow, *, include_name: bool) -> str:
    lines = [
        f"{format_band_badge(row.student.band)} **{format_risk(row.student.risk)}**",
        f":{REASON_COLOURS.get(row.reason, 'gray')}-badge[{row.reason}]",
    ]
    if include_name:
        lines.append(f":small[List: {escape_markdown(row.publication.list_name)}]")
    if row.item.band != row.student.band:
        lines.append(f":small[Advisor's band: {row.item.band}]")
    if row.item.last_contact:
        day = row.item.last_contact.entry.day
        year_text = f" {day.year}" * ((date.today() - day).days > _MAX_DAYS_WITHOUT_YEAR)
        lines.append(f":small[Last contact {day:%d %b}{year_text}]")
    return "  \n".join(lines)


def show_queue_row(row: QueueRow, playbook: Playbook, *, include_name: bool) -> None:
    student_column, risk_column, reasons_column, action_column, log_column = st.columns(COLUMN_WIDTHS, gap="xsmall")
    with student_column.container(gap=None):
        show_student_link(row.publication.list_id, row.student)
    risk_column.markdown(format_risk_cell(row, include_name=include_name))
    with reasons_column.container(gap=None):
        show_alerts(row.alerts)
        if row.student.reasons or row.student.notes or not row.alerts:
            show_reasons(row.student)
    with action_column.container(gap=None):
        show_intervention(row.select_intervention(playbook))
    with log_column.container(gap=None, horizontal_alignment="right"):
        show_entry_button("contact", row.student, "secondary")
        show_entry_button("snooze", row.student, "tertiary")


def show_footer(queue: WeeklyQueue, extra_capacity_key: str) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        if queue.waiting_count:
            st.button(
                f"Show {min(SHOW_MORE_COUNT, queue.waiting_count)} more",
                on_click=st.session_state.__setitem__,
                args=(extra_capacity_key, queue.compute_extra_capacity(SHOW_MORE_COUNT)),
            )
        st.caption(
            f"{queue.waiting_count:,} more students are waiting, and {queue.deferred_count:,} have "
            "stepped back after a contact or a snooze."
        )


def render_page() -> None:
    publications = list_current_publications(get_session())
    if not publications:
        show_publish_prompt("This week")
        return
    list_ids, include_names = [publication.list_id for publication in publications], len(publications) > 1
    if publications[0].simulated:
        show_simulated_badge()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        header = st.container(gap=None)
        caseload_filter = select_caseload(list_ids, CASELOAD_KEY, permission=Permission.ADVISE, default_to_actor=True)
    playbook, today = load_playbook(get_session()), date.today()
    extra_capacity_key = f"extra-capacity-{today}-{caseload_filter}"
    extra_capacity = st.session_state.get(extra_capacity_key, 0)
    queue = build_weekly_queue(get_session(), playbook, today, caseload_filter, extra_capacity)
    if queue is None:
        st.rerun()

    with header:
        show_header(queue, extra_capacity, today, include_names=include_names)
    show_confirmation()
    for publication in queue.publications:
        show_list_notices(publication.list_id, list_name=publication.list_name if include_names else "")
    if not queue.caseload_size:
        st.info("Nobody on the current list is in this caseload. An administrator can assign students under People.")
    if not caseload_filter.unassigned:
        show_unassigned_warning(list_ids)
    show_referral_updates(caseload_filter, today)
    rows = st.container(gap="xsmall")
    for row in queue.rows:
        with rows.container(border=True):
            show_queue_row(row, playbook, include_name=include_names)
    show_footer(queue, extra_capacity_key)


render_page()
