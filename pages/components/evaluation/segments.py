"""A rolling model's results by stage and by as-of time."""

import streamlit as st

from core.model_file.model_card import ModelCard
from core.reports.charts.segments import plot_segment_aucs
from core.reports.tables import segments as segment_tables
from core.reports.text import segments as segment_text
from core.workspace.repositories.models import StoredModel
from pages.components.common.widgets import show_chart, show_table
from pages.components.evaluation.analysis_prompts import show_analysis_prompt


def show_stage_ranking(card: ModelCard) -> None:
    if not (rolling := card.evaluation.rolling):
        return
    with st.card("Ranking by stage", caption="With 95% intervals", height="content"):
        st.text(segment_text.describe_stage_ranking(card))
        if any(stage.metrics for stage in rolling.by_stage):
            show_chart(plot_segment_aucs(card, rolling.by_stage), "AUC at each stage")
        show_table(segment_tables.build_stage_table(card, calibration=False), "AUC and its baseline at each stage")
        st.caption(segment_text.STAGE_NOTE)


def show_stage_calibration(card: ModelCard) -> None:
    if card.evaluation.rolling:
        with st.card("Calibration by stage", caption="With 95% intervals", height="content"):
            st.text(segment_text.describe_stage_calibration(card))
            show_table(
                segment_tables.build_stage_table(card, ranking=False), "Mean risk and observed rate at each stage"
            )


def show_time_backtest(model: StoredModel, card: ModelCard) -> None:
    st.text(segment_text.describe_backtest(card))
    if segments := segment_tables.list_backtest_segments(card):
        if any(segment.metrics for segment in segments):
            show_chart(plot_segment_aucs(card, segments), "AUC at each as-of time")
        show_table(segment_tables.build_time_table(card), "AUC, mean risk and observed rate at each as-of time")
    if card.evaluation.analyses.time_backtest is None:
        show_analysis_prompt([model], "backtest", "Test earlier times")
