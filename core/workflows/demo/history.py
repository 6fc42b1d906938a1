"""The demo's second stage: the current list's contacts and course advice, the earlier lists and the experiment."""

from dataclasses import dataclass, replace
from datetime import date

from ...dataset.as_of import AsOf
from ...dataset.cohort import build_cohort
from ...dataset.labels.labelling import Labels, build_labels
from ...ingestion.table import SourceTables
from ...modeling.training.cross_validation import ProgressCallback
from ...scoring.courses.recommender import Recommender
from ...scoring.courses.transcripts import read_transcripts
from ...scoring.summaries.results import ListSummary
from ...workspace.database.connection import WorkspaceSession
from ...workspace.permissions import Permission
from ...workspace.repositories.campaigns.experiments import store_experiment_results
from ...workspace.repositories.cohorts import StoredCohort, get_cohort, load_sources
from ...workspace.repositories.models import load_model
from ...workspace.repositories.outcome_counts import count_outcomes, store_outcome_counts
from ...workspace.repositories.publications import Publication, list_publications
from ...workspace.repositories.risk_lists.reader import get_list
from ...workspace.repositories.risk_lists.writer import prepare_list
from ...workspace.repositories.simulated_data import delete_simulated_publication, store_course_advice
from ..scoring.alert_facts import add_alert_facts
from ..scoring.pipeline import score_cohort
from ..scoring.risk_lists import PendingRiskList
from .activity import simulate_contacts, simulate_experiment
from .calendar import CURRENT_TERM, DemoCalendar
from .current_list import publish_term_list
from .exports import FIRST_LIST_TERM

# The latest term whose outcomes, a year on, are known.
_EXPERIMENT_TERM = CURRENT_TERM - 2


@dataclass(frozen=True, eq=False)
class PendingHistory:
    """`list_ids` has a stored but unpublished list for each earlier term."""

    calendar: DemoCalendar
    publication_id: int
    list_ids: dict[int, int]
    cohort: StoredCohort
    sources: SourceTables
    labels: Labels

    def save(self, session: WorkspaceSession) -> None:
        """Publish the earlier lists in date order and then the current one again, unless it has been replaced."""
        with session.transaction(Permission.EDIT_DATA) as connection:
            if (current := _find_demo_publication(session, self.publication_id)) is None:
                return
            delete_simulated_publication(connection, current.id)
            for term, list_id in self.list_ids.items():
                publication = publish_term_list(session, list_id, self.calendar.get_list_date(term))
                if term == _EXPERIMENT_TERM:
                    simulate_experiment(session, publication)
                elif term > _EXPERIMENT_TERM:
                    simulate_contacts(session, publication, is_current=False)
            cohort = self.cohort
            counts = count_outcomes(session, self.sources, cohort.layout, self.labels, cohort.created_at)
            store_outcome_counts(connection, cohort.id, counts)
            store_experiment_results(connection, cohort.id, cohort.layout, lambda: self.sources)
            publish_term_list(session, current.list_id, current.as_of)


def _find_demo_publication(session: WorkspaceSession, publication_id: int) -> Publication | None:
    """Return the publication, or None unless it is current, the only one, and of a list that is not stale."""
    publications = [item for item in list_publications(session) if not (item.simulated and item.withdrawn_at)]
    if [(item.id, item.is_current) for item in publications] != [(publication_id, True)]:
        return None
    return None if get_list(session, publications[0].list_id).is_stale else publications[0]


def create_history(
    session: WorkspaceSession, list_id: int, publication_id: int, today: date, progress: ProgressCallback
) -> PendingHistory:
    """Log the contacts of the demo's list `list_id`, and score each earlier term. `today` is the first stage's date.

    Each list is stored when it is ready, so that the write lock is held briefly while the demo is in use. Raises
    `InputError` if the list has been deleted.
    """
    stored_list, calendar = get_list(session, list_id), DemoCalendar(today)
    progress(0.05, "Logging the advisors' contacts")
    with session.transaction(Permission.EDIT_DATA):
        if publication := _find_demo_publication(session, publication_id):
            simulate_contacts(session, publication, is_current=True)
    stored_cohort, model = get_cohort(session, stored_list.cohort_id), load_model(session, stored_list.model_id)
    sources = load_sources(session, stored_cohort.id)
    cohort = build_cohort(sources, stored_cohort.layout)
    # Coursework is exported for the current term only.
    term_sources = replace(sources, records=tuple(table for table in sources.records if "term" in table))
    list_ids = {}
    for index, term in enumerate(range(FIRST_LIST_TERM, CURRENT_TERM)):
        progress(0.1 + 0.15 * index, f"Scoring {calendar.format_term(term)}")
        as_of = AsOf(calendar.get_list_date(term), term_code=calendar.format_term(term))
        risk_list = add_alert_facts(score_cohort(term_sources, model, as_of=as_of), term_sources, as_of)
        prepared = prepare_list(session, risk_list, simulated=stored_cohort.simulated)
        pending_list = PendingRiskList(prepared, cohort.count_population(risk_list.rows), ListSummary(), model.card)
        list_ids[term] = pending_list.save(session, stored_list.model_id, stored_cohort)
    progress(0.6, "Finding courses for next term")
    if transcripts := read_transcripts(cohort):
        rows = cohort.snapshots.is_enrolled.nonzero()[0]
        advice = Recommender(transcripts.rows).recommend_courses(transcripts.students[rows].tolist())
        with session.transaction(Permission.EDIT_DATA) as connection:
            store_course_advice(connection, list_id, dict(zip(rows.tolist(), advice, strict=True)))
    return PendingHistory(calendar, publication_id, list_ids, stored_cohort, sources, build_labels(cohort))
