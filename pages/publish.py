"""The page on which analysts score current students, review the list and publish it."""

import math
from collections.abc import Iterable, Mapping
from datetime import date

import streamlit as st

from core.dataset.as_of import AsOf
from core.dataset.layout.checkpoint import format_checkpoint
from core.errors import format_names
from core.jobs.requests import ScoreRequest
from core.jobs.runner import start_job
from core.outreach.list_names import DEFAULT_LIST_NAME
from core.reports.text.advising import format_student_count
from core.scoring.bands import BANDS
from core.workflows.publishing.as_of import select_latest_model
from core.workflows.publishing.duplicate_lists import suggest_list_name
from core.workflows.publishing.gate import GateReport, evaluate_gate
from core.workflows.publishing.preview import PublicationPreview, get_list_name, preview_publication
from core.workflows.publishing.publish import AlreadyPublishedError, check_publishable, publish_list
from core.workflows.publishing.withdrawal import end_publication, withdraw_publication
from core.workspace.repositories.cohorts import StoredCohort, list_cohorts
from core.workspace.repositories.models import WITHDRAWN_MESSAGE, StoredModel, list_series, load_card
from core.workspace.repositories.playbooks import load_playbook
from core.workspace.repositories.publications import (
    Publication,
    get_current_publication,
    list_current_publications,
    list_publications,
    list_stale_predecessors,
)
from core.workspace.repositories.risk_lists.reader import ListStatus, StoredList, find_reusable_list, list_risk_lists
from pages.components.common.cohort_picker import select_cohort
from pages.components.common.finding_acceptance import select_accepted_codes
from pages.components.common.jobs import show_jobs, show_score_button
from pages.components.common.list_status import STALE_BADGE, format_name_suffix, warn_if_stale
from pages.components.common.messages import (
    display_errors,
    escape_markdown,
    rerun_with_confirmation,
    show_confirmation,
    show_notes,
)
from pages.components.common.selectors import require_model
from pages.components.common.session import get_session
from pages.components.common.widgets import format_band_badge, show_table

PAGE_SIZE = 10


def select_series_model(model: StoredModel) -> StoredModel | None:
    """Return the model of `model`'s series for the selected checkpoint, or None until one is selected."""
    series = list_series(get_session(), model)
    if load_card(get_session(), model.id).layout.is_rolling:
        return model
    series = [(member, card) for member, card in series if not card.layout.is_rolling]
    if len(series) == 1:
        return model
    layouts = [card.layout for _, card in series]
    checkpoint_text = st.selectbox(
        "Today's point in the term",
        [str(layout.checkpoint) for layout in layouts],
        None,
        placeholder="Choose, or type one such as day:45",
        accept_new_options=True,
        key="point-in-term",
        persist_state="session",
    )
    if checkpoint_text is None:
        st.info("This model is one of a series. The latest whose checkpoint has passed is used.")
        return None
    checkpoint = AsOf.parse([checkpoint_text], date.today()).checkpoint
    selected_model, _ = series[select_latest_model(layouts, checkpoint)]
    return selected_model


def select_list_name(risk_list: StoredList) -> str | None:
    """Return the name to publish `risk_list` under, or None until one is selected."""
    suggested_name = risk_list.list_name or suggest_list_name(get_session(), risk_list)
    published_names = (publication.list_name for publication in list_publications(get_session()))
    names = list(dict.fromkeys([DEFAULT_LIST_NAME, *published_names]))
    text = st.selectbox(
        "List name",
        names,
        names.index(suggested_name) if suggested_name else None,
        placeholder="Choose a list, or type a new name",
        help="Publishing replaces only the list of this name. Type a new name to add a list, such as a course's.",
        accept_new_options=True,
        key=f"list-name-{risk_list.id}",
        persist_state="session",
        width=310,
    )
    if text is None:
        st.info("Choose the list that this one replaces, or type a new name to publish it beside the others.")
        return None
    return get_list_name(get_session(), text)


def show_preview_summary(preview: PublicationPreview) -> None:
    st.header(preview.headline, anchor=False)
    rule_note = " The bands follow the rule in Settings." * bool(load_playbook(get_session()).rule)
    st.markdown(preview.change_summary + rule_note)
    for band, column in zip(BANDS, st.columns(3, border=True), strict=True):
        column.metric(f"{format_band_badge(band)} {preview.bands.format_rule(band)}", f"{preview.band_counts[band]:,}")


def show_preview_details(preview: PublicationPreview, report: GateReport) -> None:
    has_sign_in = get_session().actor.account_id is not None
    for warning in preview.warnings:
        st.warning(escape_markdown(warning.render(hints=False)), icon=":material/warning:")
    if preview.unmatched_advisors and has_sign_in:
        message = f"No account under People for {format_names(preview.unmatched_advisors, 20)}."
        st.warning(escape_markdown(message), icon=":material/person_off:")
    if notes := [finding for finding in report.warnings if finding not in preview.warnings]:
        show_notes("Drift and notes on the data", notes, expanded=True)
    elif not report.blocking:
        st.markdown(":material/check: No drift found: the inputs look like those of past students.")
    with st.card("The load on each advisor", height="content"):
        show_table(preview.workloads, "Students in each caseload, and how long it would take to reach every High one")
        if has_sign_in:
            count_text = format_student_count(preview.unassigned_high_count)
            st.caption(f"High and in nobody's caseload: {count_text}. Administrators see them.")


def show_as_of_time(risk_list: StoredList, cohort: StoredCohort, model: StoredModel, *, is_job_running: bool) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(escape_markdown(f"Everyone enrolled as of {risk_list.as_of_time}, each at their own stage."))
        with (
            st.popover("Change the as-of time", icon=":material/schedule:", key=f"as-of-{risk_list.id}"),
            st.form(f"as-of-form-{risk_list.id}", border=False),
        ):
            text = st.text_input(
                "As of", placeholder="The latest record", help="A date (2026-10-15), day:45, term:2 or a term code."
            ).strip()
            is_submitted = st.form_submit_button("Score again", disabled=is_job_running or bool(model.withdrawn_at))
    if is_submitted:
        with display_errors():
            AsOf.parse([text] if text else [], date.today())
            request = ScoreRequest(cohort_id=cohort.id, model_id=model.id, as_of=text or None)
            start_job(get_session(), f"Scoring {cohort.name}", request)
            st.rerun()


def show_already_published(list_id: int, cohort: StoredCohort, model: StoredModel, *, is_job_running: bool) -> None:
    st.info(f"This is already published, as list {list_id}. Upload the next export when it comes.")
    st.page_link("pages/upload.py", label="Upload and check", icon=":material/upload_file:")
    show_score_button("Score it again, to apply new bands", cohort, model, is_job_running=is_job_running)


def show_review_step(risk_list: StoredList, cohort: StoredCohort, model: StoredModel, *, is_job_running: bool) -> None:
    list_name = select_list_name(risk_list)
    if list_name is None:
        return
    current = get_current_publication(get_session(), list_name)
    if current and current.list_id == risk_list.id:
        show_already_published(risk_list.id, cohort, model, is_job_running=is_job_running)
        return
    with st.spinner("Reviewing"):
        preview = preview_publication(get_session(), risk_list.id, list_name)
    try:
        check_publishable(get_session(), preview, date.today())
    except AlreadyPublishedError as error:
        show_already_published(error.publication.list_id, cohort, model, is_job_running=is_job_running)
        return
    show_preview_summary(preview)
    review, controls = st.container(), st.container(horizontal=True, vertical_alignment="bottom")
    as_of = controls.date_input("Date of the export", max_value=date.today(), format="YYYY-MM-DD", width=180)
    with review:
        report = evaluate_gate(get_session(), preview, as_of)
        accepted_codes = select_accepted_codes(preview, report.blocking)
        show_preview_details(preview, report)
    is_blocked = any(finding.code not in accepted_codes for finding in report.blocking)
    is_submitted = controls.button(
        "Publish to advisors",
        f"publish-{risk_list.id}",
        type="primary",
        icon=":material/campaign:",
        disabled=is_blocked,
    )
    if is_blocked:
        controls.caption("Correct the export, or accept each finding above. Advisors and leadership will see it.")
    if is_submitted:
        result = publish_list(get_session(), risk_list.id, as_of, accept=accepted_codes, list_name=list_name)
        rerun_with_confirmation(f"List {result.publication.list_id} is published. Advisors see it now.")


def show_publish_form(selected_model: StoredModel, stale_lists: Iterable[StoredList], *, is_job_running: bool) -> None:
    cohorts = [cohort for cohort in list_cohorts(get_session()) if cohort.unlabelled_count]
    if not cohorts:
        st.info("Publishing needs a cohort of current students, whose outcome is still open.")
        st.page_link("pages/upload.py", label="Upload and check", icon=":material/upload_file:")
        return
    cohort = select_cohort("Cohort", cohorts, "publishing-cohort")
    model = select_series_model(selected_model)
    if model is None:
        return
    st.caption(
        escape_markdown(f"{cohort.unlabelled_size} with an open outcome, scored by model {model.id}, {model.name}.")
    )
    if risk_list := find_reusable_list(get_session(), model.id, cohort.id):
        if risk_list.as_of_time:
            show_as_of_time(risk_list, cohort, model, is_job_running=is_job_running)
        show_review_step(risk_list, cohort, model, is_job_running=is_job_running)
    elif model.withdrawn_at:
        st.warning(WITHDRAWN_MESSAGE, icon=":material/block:")
    else:
        if any(
            stale_list.cohort_id == cohort.id and stale_list.status is not ListStatus.CURRENT
            for stale_list in stale_lists
        ):
            st.info("This cohort's layout was changed, so the lists scored before that are out of date.")
        show_score_button("Score and review", cohort, model, is_job_running=is_job_running, is_primary=True)


def show_publication_summary(publication: Publication, risk_list: StoredList | None) -> None:
    is_stale = risk_list is not None and risk_list.is_stale
    time_text = (risk_list and risk_list.as_of_time) or format_checkpoint(publication.checkpoint)
    is_withdrawn, is_ended = publication.withdrawn_at is not None, publication.ended_at is not None
    badges = ":green-badge[Current]" * publication.is_current
    badges += ":gray-badge[Withdrawn]" if is_withdrawn else ":gray-badge[Ended]" * is_ended
    badges += f" {STALE_BADGE}" * is_stale + " :gray-badge[List deleted]" * (not publication.has_list)
    title = f"{publication.as_of:%d %B %Y}, list {publication.list_id}{format_name_suffix(publication.list_name)}"
    st.markdown(f"**{escape_markdown(title)}** {badges}")
    authors = f"Published by {publication.created_by}" + f", ended by {publication.ended_by}" * is_ended
    authors += f", withdrawn by {publication.withdrawn_by}" * is_withdrawn
    counts = f"{format_student_count(publication.student_count)}, {publication.band_counts['High']:,} High"
    st.caption(escape_markdown(f"{counts}, at {time_text}. {authors}."))


def show_withdraw_button(publication: Publication) -> None:
    with st.popover("Withdraw", icon=":material/undo:", key=f"ask-withdraw-{publication.id}"):
        st.text("It leaves advisors' screens and students' history. What advisors logged is kept.")
        for predecessor in list_stale_predecessors(get_session(), publication.id):
            st.text(f"List {predecessor.list_id} is out of date, so it is withdrawn too.")
        if st.button("Withdraw this list", key=f"withdraw-{publication.id}", type="primary"):
            withdraw_publication(get_session(), publication.id)
            rerun_with_confirmation(f"List {publication.list_id} is withdrawn.")


def show_end_button(publication: Publication) -> None:
    with st.popover("End", icon=":material/event_busy:", key=f"ask-end-{publication.id}"):
        st.text("It leaves advisors' queues, and no earlier list takes its place. Students' history is kept.")
        if st.button("End this list", key=f"end-{publication.id}", type="primary"):
            end_publication(get_session(), publication.id)
            rerun_with_confirmation(f"List {publication.list_id} has ended.")


def show_history(lists_by_id: Mapping[int, StoredList]) -> None:
    publications = sorted(list_publications(get_session()), key=lambda publication: not publication.is_current)
    if not publications:
        return
    st.header("Published lists", anchor=False)
    rows = st.container(gap="xsmall")
    page_count = math.ceil(len(publications) / PAGE_SIZE)
    page_number = st.pagination(page_count) if page_count > 1 else 1
    for publication in publications[(page_number - 1) * PAGE_SIZE : page_number * PAGE_SIZE]:
        with rows.container(border=True, horizontal=True, vertical_alignment="center"):
            with st.container(gap=None):
                show_publication_summary(publication, lists_by_id.get(publication.list_id))
            if publication.is_current:
                show_end_button(publication)
            if publication.withdrawn_at is None:
                show_withdraw_button(publication)


def render_page() -> None:
    model, _ = require_model("Publish")
    publications = list_current_publications(get_session())
    title = f"Advisors have {len(publications)} lists" if publications else "No list is published"
    if len(publications) == 1:
        title = f"Advisors have the list of {publications[0].as_of:%d %B %Y}"
    st.title(title, anchor=False)
    show_confirmation()
    stale_lists = {
        risk_list.id: risk_list
        for risk_list in list_risk_lists(get_session())
        if risk_list.is_stale and not risk_list.is_holdout
    }
    for publication in publications:
        if publication.list_id in stale_lists:
            warn_if_stale(stale_lists[publication.list_id])
    is_job_running = show_jobs(include_succeeded=False)
    with display_errors():
        show_publish_form(model, stale_lists.values(), is_job_running=is_job_running)
    show_history({risk_list.id: risk_list for risk_list in list_risk_lists(get_session())})


render_page()
