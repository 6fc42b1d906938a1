"""A validation result as plain data, for the command line and the Python interface."""

from typing import Any

from ...dataset.layout_resolution.resolution import ResolvedLayout
from ...dataset.term_calendar.description import summarize_calendars
from ...findings import render_messages
from ...ingestion.table import SourceTables
from ...reports.tables.grade_scale import list_grade_rows
from .validation import validate_cohort


def summarize_validation(sources: SourceTables, resolved: ResolvedLayout) -> dict[str, Any]:
    """Return what `check --json` prints. Scheduled jobs read these keys, so they must not change."""
    result = validate_cohort(sources, resolved.layout)
    question = result.question
    layout, labels = resolved.layout, result.labels
    columns = [
        {
            "name": column.name,
            "kind": column.kind,
            "role": result.get_effective_role(column),
            "blank": result.cohort.count_missing(column),
        }
        for column in layout.columns
        if column.name in result.cohort.text_columns
    ]
    return {
        "rows": len(result.cohort),
        "students": result.cohort.count_population().student_count,
        "layout": resolved.saved_layout_name,
        "columns": columns,
        "built": [column.name for column in layout.columns if column.formula],
        "grades": list_grade_rows(result.cohort),
        "calendars": [
            {"file": calendar.file_name, "term_order": list(calendar.names), "terms": calendar.text}
            for calendar in summarize_calendars(result.cohort)
        ],
        "outcome": layout.outcome and layout.outcome.column,
        "classes": labels.outcomes.value_counts().to_dict() if labels else {},
        "at_risk": labels.at_risk if labels else [],
        "open": int(labels.unlabelled.sum()) if labels else 0,
        "trainable": result.plan is not None,
        "question": question and {"code": question.code, "message": str(question)},
        "left_out": result.exclusion_reasons or {},
        "warnings": render_messages([*resolved.notes, *result.warnings, *filter(None, [result.training_error])]),
    }
