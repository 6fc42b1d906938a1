"""Starts a campaign for the students that the filter on Students matched."""

import streamlit as st

from core.errors import pluralize
from core.findings import MIN_GROUP_SIZE
from core.outreach.campaigns.lottery import compute_detectable_effect, validate_arm_sizes
from core.outreach.campaigns.message import CampaignText
from core.reports.text.experiments import describe_detectable_effect
from core.workflows.advising.campaigns import start_campaign
from core.workspace.permissions import Permission
from core.workspace.repositories.campaigns.writer import (
    RESERVATION_PERIOD,
    AudiencePreview,
    CampaignAudience,
    preview_audience,
)
from pages.components.advising.campaign_forms import DRAFT_KEY, SELECTION_KEY, CampaignDraft, show_text_fields
from pages.components.common.messages import display_errors, escape_markdown
from pages.components.common.selectors import show_simulated_badge
from pages.components.common.session import get_session

# What the previous run displayed, which is what a click on the start button confirms.
_DISPLAYED_KEY = "campaign-displayed"


def show_places(preview: AudiencePreview, token: str) -> int | None:
    """Return the number of places to fill by lottery, or None if every eligible student has one."""
    is_possible = preview.eligible_count >= 2 * MIN_GROUP_SIZE
    has_lottery = st.toggle(
        "Fewer places than students: draw a lottery",
        key=f"lottery-{token}",
        disabled=not is_possible,
        help=f"A lottery needs at least {2 * MIN_GROUP_SIZE} students.",
        persist_state="session",
    )
    if not (has_lottery and is_possible):
        st.caption("With a lottery, those without a place are a control group, which shows whether the campaign helps.")
        return None
    key = f"places-{token}-{preview.eligible_count}"
    place_count = st.number_input(
        "Places", value=preview.eligible_count // 2, step=10, key=key, width=200, persist_state="session"
    )
    with display_errors():
        validate_arm_sizes(preview.eligible_count, place_count)
        effect = compute_detectable_effect(preview.risks, place_count)
        st.info(escape_markdown(describe_detectable_effect(effect, preview.outcome_verb)), icon=":material/science:")
        st.markdown(
            f"The other {preview.eligible_count - place_count:,} are the control group. They stay in their advisors' "
            "queues and keep all usual support."
        )
        st.caption(
            "The lottery is drawn once, and cannot be changed or deleted. Both groups stay out of other campaigns "
            f"until their outcomes arrive, for at most {RESERVATION_PERIOD.days} days."
        )
    return place_count


def show_draft(draft: CampaignDraft) -> None:
    reserved_key = f"reserved-{draft.token}"
    audience = CampaignAudience(draft.list_name, draft.student_filter, st.session_state.get(reserved_key, False))
    preview = preview_audience(get_session(), audience)
    if preview.simulated:
        show_simulated_badge()
    st.title(f"A campaign for {pluralize(preview.eligible_count, 'student')}", anchor=False)
    scope = " in your caseload" if get_session().actor.is_limited_to_caseload(Permission.ADVISE) else ""
    st.caption(f"The students{scope} who match your filter, each once. Starting fixes the group, and sends nothing.")
    text_column, group_column = st.columns((3, 2), gap="medium")
    with text_column:
        text = show_text_fields(CampaignText(), draft.token)
    with group_column:
        if preview.reserved_count:
            state = "included" if audience.includes_reserved else "left out"
            st.warning(f"In a running experiment, and {state}: {pluralize(preview.reserved_count, 'student')}.")
            st.checkbox("Include them: this is usual support, which they should not miss", key=reserved_key)
        can_draw = not (audience.includes_reserved and preview.reserved_count)
        place_count = show_places(preview, draft.token) if can_draw else None
        label = "Start the campaign" if place_count is None else "Draw the lottery and start"
        is_clicked = st.button(label, type="primary", disabled=not preview.eligible_count)
        displayed_digest, displayed_count = st.session_state.get(_DISPLAYED_KEY, ("", None))
        st.session_state[_DISPLAYED_KEY] = preview.digest, place_count
        if is_clicked and displayed_count != place_count:
            st.warning("The number of places has changed. Check what it can detect, then start.")
        elif is_clicked:
            with display_errors():
                st.session_state[SELECTION_KEY] = start_campaign(
                    get_session(),
                    audience,
                    text,
                    draft.token,
                    treatment_count=place_count,
                    expected_digest=displayed_digest,
                )
                del st.session_state[DRAFT_KEY]
                st.switch_page("pages/campaigns.py")


def render_page() -> None:
    if draft := st.session_state.get(DRAFT_KEY):
        with display_errors():
            show_draft(draft)
    else:
        st.title("A new campaign", anchor=False)
        st.info("Filter the list on Students, then choose Start a campaign.")
    st.page_link("pages/students.py", label="Back to Students", icon=":material/arrow_back:")


render_page()
