"""The editor of the grade scale."""

from typing import cast

import streamlit as st

from core.ingestion.parsers.grades import GradeResult
from core.reports.tables.grade_scale import RESULT_LABELS, build_grade_table
from core.workflows.datasets.draft import CohortDraft
from core.workflows.datasets.grade_corrections import correct_grade

from .column_editor import bind_grid


def render_grade_editor(draft: CohortDraft) -> None:
    table, config = build_grade_table(draft.validation.cohort), st.column_config
    if table.empty:
        st.caption("These files have no letter grades or grade codes.")
        return
    st.caption("A pass earns the course's credits. Only a grade with points counts towards an average.")
    st.data_editor(
        table,
        hide_index=True,
        disabled=("code", "cells"),
        height=min(460, 40 + 35 * len(table)),
        placeholder="",
        alt="The result and points of each grade",
        column_config={
            "code": config.TextColumn("Grade"),
            "result": config.SelectboxColumn(
                "Result",
                options=list(RESULT_LABELS),
                format_func=lambda result: RESULT_LABELS[cast(GradeResult, result)],
                required=True,
            ),
            "points": config.NumberColumn("Points", step=0.01, format="%g"),
            "cells": config.NumberColumn("Times given", format="localized"),
        },
        **bind_grid("grades", list(table["code"]), correct_grade),
    )
