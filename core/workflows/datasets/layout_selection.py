"""Selects the saved layout that an upload is read with."""

from collections.abc import Sequence

from ...dataset.cohort import build_cohort
from ...dataset.labels.labelling import MIN_TRAINING_STUDENTS, build_labels
from ...dataset.layout.schema import Layout
from ...dataset.layout.storage import has_matching_codes, recognise_layout
from ...dataset.layout_resolution.edits import assign_role
from ...dataset.layout_resolution.options import LayoutOptions
from ...dataset.layout_resolution.resolution import resolve_layout
from ...errors import InputError
from ...ingestion.table import SourceTables, Table

# A current export can have the outcomes of a few students who left early.
_MAX_UNLABELLED_RATIO = 4


def is_past_cohort(labelled_count: int, unlabelled_count: int) -> bool:
    """Return whether a cohort with these counts is one to train on."""
    return labelled_count >= MIN_TRAINING_STUDENTS and unlabelled_count <= _MAX_UNLABELLED_RATIO * labelled_count


def select_layout(
    sources: SourceTables, saved_layouts: Sequence[Layout], training_layouts: Sequence[Layout]
) -> Layout | None:
    """Return the saved or built-in layout that matches `sources`, or None.

    `saved_layouts` is newest first, and `training_layouts` has those that belong to past cohorts. A current export's
    layout lacks the outcome, or marks the students who stayed as open, so it is not used for a file of past students.
    """
    best_layout = _match_layout(sources.cohort, saved_layouts)
    if best_layout is None or best_layout in training_layouts or best_layout not in saved_layouts:
        return best_layout
    candidate = _match_layout(sources.cohort, training_layouts) or _reset_outcome(best_layout)
    return candidate if candidate is not best_layout and _has_past_outcomes(sources, candidate) else best_layout


def _match_layout(file: Table, saved_layouts: Sequence[Layout]) -> Layout | None:
    return recognise_layout(file, saved_layouts) or next(
        (layout for layout in saved_layouts if not layout.simulated and _covers_file(layout, file)), None
    )


def _covers_file(layout: Layout, file: Table) -> bool:
    """A current export is often the past one without the columns that are not filled yet."""
    has_ids = bool(layout.ids) and all(name in file for name in layout.ids)
    columns = (layout.find_column(text_column.name) for text_column in file.columns.values())
    return has_ids and all(column and has_matching_codes(file, column) for column in columns)


def _reset_outcome(layout: Layout) -> Layout:
    outcome = layout.outcome
    return (
        assign_role(layout, outcome.column, "input")
        if outcome and outcome.open_values and not outcome.table
        else layout
    )


def _has_past_outcomes(sources: SourceTables, layout: Layout) -> bool:
    try:
        labels = build_labels(build_cohort(sources, resolve_layout(sources, LayoutOptions(layout=layout)).layout))
    except InputError:
        return False
    class_count = (labels.outcomes.value_counts() > 0).sum()
    return class_count >= 2 and is_past_cohort(len(labels.labelled_rows), int(labels.unlabelled.sum()))
