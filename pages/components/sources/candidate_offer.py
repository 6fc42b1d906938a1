"""A candidate model, with its comparison with the current one."""

from typing import Literal

import pandas as pd
import streamlit as st

from core.reports.formatting import format_estimate, format_signed_estimate
from core.workflows.refresh.review import decide_candidate
from core.workspace.repositories.refresh.candidates import Candidate, CandidateComparison, CandidateStatus
from pages.components.common.messages import escape_markdown, render_for_screen, rerun_with_confirmation
from pages.components.common.session import get_session
from pages.components.common.widgets import show_table

_VERDICT_TEXTS = {
    "better": "It predicts better than the current model",
    "no different": "It is not measurably better or worse than the current model",
    "worse": "It predicts worse than the current model",
    "not enough to judge": "There is not enough to judge it against the current model",
}


def show_candidates(candidates: list[Candidate]) -> None:
    """Show the newest offer, and a later training that failed. `candidates` are newest first."""
    if candidates and candidates[0].status is CandidateStatus.FAILED:
        reason = render_for_screen(candidates[0].error)
        message = (
            f"New outcomes have arrived, but a candidate model was not trained. {reason} "
            "To train one yourself, use these sources on Upload and check."
        )
        st.warning(escape_markdown(message), icon=":material/model_training:")
    offer = next((item for item in candidates if item.status is CandidateStatus.OFFERED and item.model_id), None)
    if offer and offer.comparison:
        with st.container(border=True):
            _show_offer(offer, offer.comparison)


def _show_offer(candidate: Candidate, comparison: CandidateComparison) -> None:
    st.markdown(
        f"**Model {candidate.model_id} is a candidate, trained with {candidate.outcome_count:,} new outcomes.**"
    )
    periods_text = f" of {', '.join(comparison.periods)}" if comparison.periods else ""
    st.text(f"{_VERDICT_TEXTS[comparison.verdict]}, on {comparison.population}{periods_text} that neither had seen.")
    current, scores = comparison.current, comparison.candidate
    rows = [
        ("Log loss (lower is better)", current.log_loss, scores.log_loss, comparison.log_loss_gain),
        ("AUC (higher is better)", current.auc, scores.auc, comparison.auc_gain),
    ]
    frame = pd.DataFrame(
        [
            (label, format_estimate(old), format_estimate(new), format_signed_estimate(gain))
            for label, old, new, gain in rows
        ],
        columns=["Measure", "Current model", "Candidate", "Candidate's gain"],
    )
    show_table(frame, "Both models on the same students, with 95% intervals")
    st.caption(
        "The verdict is on log loss, and intervals are 95%. After this test the candidate was refitted with these "
        "outcomes too. Check it under Performance and Fairness before you adopt it."
    )
    with st.container(horizontal=True):
        button_type: Literal["primary", "secondary"] = "primary" if comparison.verdict == "better" else "secondary"
        if st.button("Adopt the candidate", f"adopt-{candidate.id}", type=button_type):
            decide_candidate(get_session(), candidate.plan_id, candidate.id, adopt=True)
            rerun_with_confirmation(f"Model {candidate.model_id} scores the list from the next run on.")
        if st.button("Keep the current model", f"decline-{candidate.id}"):
            decide_candidate(get_session(), candidate.plan_id, candidate.id, adopt=False)
            rerun_with_confirmation(
                f"The candidate is declined. It stays under Train or load, as model {candidate.model_id}."
            )
