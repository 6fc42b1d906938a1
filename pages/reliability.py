"""The Reliability page: calibration of the predicted probabilities."""

import streamlit as st

from core.findings import MIN_GROUP_SIZE
from core.model_file.model_card import ModelCard
from core.reports.calibration_bins import select_bins
from core.reports.charts.reliability import plot_reliability_diagram
from core.reports.class_labels import format_class_labels
from core.reports.tables import evaluation as evaluation_tables
from core.reports.text import evaluation as evaluation_text
from core.workspace.permissions import Permission
from pages.components.common.messages import escape_markdown
from pages.components.common.selectors import require_model
from pages.components.common.session import get_session
from pages.components.common.widgets import create_chart_columns, show_chart, show_table
from pages.components.evaluation.segments import show_stage_calibration

# No class has an empty name.
RISK_OPTION = ""


def select_outcome(model_id: int, card: ModelCard) -> str | None:
    """Show the selector of a class, and return that class, or None for the risk."""
    if len(card.classes) == 2:
        return None
    # The risk is the chance of the at-risk class, if there is only one.
    has_risk_option = len(card.at_risk) > 1 and bool(select_bins(card, card.evaluation.calibration, suppress=False))
    labels = ({RISK_OPTION: "Risk"} if has_risk_option else {}) | format_class_labels(card)
    option = st.segmented_control(
        "Outcome",
        list(labels),
        default=RISK_OPTION if has_risk_option else card.at_risk[0],
        format_func=lambda name: escape_markdown(labels[name]),
        required=True,
        key=f"outcome-{model_id}",
        label_visibility="collapsed",
    )
    return None if option == RISK_OPTION else option


def render_page() -> None:
    model, card = require_model("Reliability diagrams")
    suppress = not get_session().actor.has_permission(Permission.VIEW_STUDENTS)
    st.title(escape_markdown(evaluation_text.format_calibration_headline(card, suppress=suppress)), anchor=False)
    st.caption(
        escape_markdown(
            f"Tested on {evaluation_text.describe_holdout(card)}. On the dashed line, "
            "a predicted 30% comes true for 30 in 100."
        )
    )

    diagram_column, decision_column = create_chart_columns()
    if card.evaluation.has_enough_samples:
        with diagram_column, st.card("Reliability diagram", caption="Predicted against observed, with 95% intervals"):
            outcome = select_outcome(model.id, card)
            show_chart(
                plot_reliability_diagram(card, outcome, suppress=suppress),
                "Reliability diagram before and after calibration",
            )
            if suppress:
                st.caption(f"Neighbouring bins are merged until each has {MIN_GROUP_SIZE} students on either side.")
    else:
        diagram_column.info("Add more past intakes and train again to see the diagrams.")
    with decision_column:
        with st.card("What the gate decided", height="content"):
            st.text(evaluation_text.describe_calibration_decision(card))
        if card.evaluation.has_enough_samples:
            with st.card("On the held-out students", height="content"):
                show_table(
                    evaluation_tables.build_calibration_table(card, outcome, suppress=suppress),
                    "MCE, ECE and Brier score before and after calibration",
                )
                st.caption(
                    "Lower is better. The worst gap often comes from a bin with few students, so check its count."
                )
    if card.evaluation.has_enough_samples:
        show_stage_calibration(card)


render_page()
