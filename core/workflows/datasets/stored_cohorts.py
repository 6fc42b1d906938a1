"""Screens and deletes stored cohorts."""

from collections.abc import Sequence

from ...dataset.layout.schema import Layout
from ...dataset.layout_resolution.options import LayoutOptions
from ...dataset.layout_resolution.resolution import LayoutResolver
from ...errors import InputError
from ...ingestion.table import SourceTables
from ...workspace.database.connection import WorkspaceSession
from ...workspace.repositories.cohorts import StoredCohort, delete_cohort
from ...workspace.repositories.risk_lists.reader import StoredList
from .draft import CohortDraft

__all__ = ["can_delete_cohort", "delete_cohort", "resolve_training_layout", "screen_stored_cohort"]


def resolve_training_layout(sources: SourceTables, layout: Layout) -> Layout:
    """Return a stored cohort's `layout` as Upload and check reads it, so that its time is tested on `sources`.

    Raises `UnresolvedQuestionError` if the order of terms is undetermined.
    """
    return LayoutResolver(sources, LayoutOptions(layout=layout), is_reviewed=True).resolve().layout


def screen_stored_cohort(session: WorkspaceSession, cohort_id: int) -> dict[str, str]:
    """Return the reason for each column that a model would not use. Raises `InputError` if training is impossible."""
    result = CohortDraft.from_stored_cohort(session, cohort_id).validation
    if result.plan is None:
        assert result.training_error is not None
        raise InputError(result.training_error)
    return result.plan.screening.exclusion_reasons


def can_delete_cohort(cohort: StoredCohort, cohort_lists: Sequence[StoredList]) -> bool:
    """Return whether `cohort` is simulated or none of its `cohort_lists` is published."""
    return cohort.simulated or not any(risk_list.is_published for risk_list in cohort_lists)
