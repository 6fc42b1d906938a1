"""A student's probability of each GPA band next term."""

from collections.abc import Sequence

import streamlit as st

from core.model_file.model_card import ModelCard
from core.reports.formatting import format_risk
from core.reports.text.forecast import build_forecast
from pages.components.common.messages import escape_markdown


def show_forecast(card: ModelCard, probabilities: Sequence[float], checkpoint: str) -> None:
    """Show the forecast, or nothing if the model predicts another outcome."""
    if forecast := build_forecast(card, probabilities, checkpoint):
        with st.card(
            "Next term's GPA", icon=":material/trending_up:", caption=forecast.accuracy_note, height="content"
        ):
            st.text(forecast.headline)
            for column, (band, probability) in zip(
                st.columns(len(forecast.probabilities)), forecast.probabilities, strict=True
            ):
                column.progress(probability, escape_markdown(f"{band.capitalize()}: {format_risk(probability)}"))
