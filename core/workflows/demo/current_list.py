"""The demo's first stage: trains the model, and publishes the current list with its staff and alerts."""

from dataclasses import dataclass
from datetime import date

from ...dataset.as_of import AsOf
from ...dataset.cohort import build_cohort
from ...dataset.labels.labelling import Labels, build_labels
from ...dataset.layout.schema import Layout
from ...ingestion.table import SourceTables
from ...modeling.training.cross_validation import ProgressCallback
from ...modeling.training.recipes import get_recipe
from ...scoring.risk_list import RiskList
from ...workspace.database.connection import WorkspaceSession
from ...workspace.permissions import Permission
from ...workspace.repositories.cohorts import add_cohort, get_cohort
from ...workspace.repositories.models import add_model
from ...workspace.repositories.publications import (
    Publication,
    list_current_publications,
    list_publications,
    read_primary_rows,
)
from ...workspace.repositories.risk_lists.capacity import inherit_capacity
from ...workspace.repositories.risk_lists.writer import add_list
from ...workspace.repositories.simulated_data import backdate_publication
from ..publishing.publish import publish_list
from ..scoring.risk_lists import PendingRiskList, create_risk_list
from ..training.pipeline import TrainingResult, train_model
from .activity import simulate_instructor_alerts
from .calendar import CURRENT_TERM, DemoCalendar
from .exports import export_current_records, export_training_sample
from .staff import INSTRUCTOR_PROGRAMME, add_staff
from .university import simulate_whole_university

_NAME = "Simulated university"
# Limits the time that training takes.
_MAX_TRAINING_STUDENTS = 3000


@dataclass(frozen=True, eq=False)
class _Export:
    sources: SourceTables
    layout: Layout
    labels: Labels


@dataclass(frozen=True)
class SavedDemo:
    """`publication_id` is set if the workspace can take the demo's history."""

    model_id: int
    list_id: int
    publication_id: int | None


@dataclass(frozen=True, eq=False)
class PendingDemo:
    """Computed but not stored. `first_advisor` has students of the instructor's course."""

    calendar: DemoCalendar
    past: _Export
    current: _Export
    training: TrainingResult
    holdout: RiskList
    pending_list: PendingRiskList
    first_advisor: str

    def save(self, session: WorkspaceSession) -> SavedDemo:
        """Store the demo, and publish its list unless another is current.

        It gets staff only if no real list was ever published, so that no simulated account has a real student.
        """
        with session.transaction(Permission.EDIT_DATA):
            model_id, list_id = self._store_lists(session)
            if list_current_publications(session):
                return SavedDemo(model_id, list_id, None)
            has_history = any(not (item.simulated and item.withdrawn_at) for item in list_publications(session))
            publication = publish_term_list(session, list_id, self.calendar.get_list_date(CURRENT_TERM))
            if has_history:
                return SavedDemo(model_id, list_id, None)
            add_staff(session, list_id, self.first_advisor)
            rows = read_primary_rows(session, list_id).sort_values("risk", ascending=False)
            simulate_instructor_alerts(session, publication, rows["student_key"].tolist())
            return SavedDemo(model_id, list_id, publication.id)

    def _store_lists(self, session: WorkspaceSession) -> tuple[int, int]:
        past, current, model = self.past, self.current, self.training.model
        past_id = add_cohort(
            session, f"{_NAME}, training sample", past.sources, past.layout, past.labels, model.card.excluded_columns
        )
        current_id = add_cohort(session, _NAME, current.sources, current.layout, current.labels)
        model_id = add_model(session, _NAME, model, None, self.training.seconds)
        add_list(session, model_id, past_id, self.holdout, self.training.holdout_outcomes)
        inherit_capacity(session, model_id)
        return model_id, self.pending_list.save(session, model_id, get_cohort(session, current_id))


def create_demo(session: WorkspaceSession, enrolled_count: int, today: date, progress: ProgressCallback) -> PendingDemo:
    """Simulate a university of about `enrolled_count` students, train on its past, and score its current term."""
    calendar = DemoCalendar(today)
    progress(0.05, "Simulating the students")
    university = simulate_whole_university(enrolled_count, calendar)
    past_sources, past_layout = export_training_sample(
        university, calendar, min(enrolled_count, _MAX_TRAINING_STUDENTS)
    )
    training = train_model(
        past_sources, past_layout, get_recipe(), 0, lambda fraction, step: progress(0.1 + 0.5 * fraction, step)
    )
    progress(0.6, "Working out each student's reasons")
    sources, layout = export_current_records(university, calendar)
    cohort = build_cohort(sources, layout)
    labels, students = build_labels(cohort), university.students
    # Course advice takes as long as training, so it is added with the history.
    pending_list = create_risk_list(
        session, sources, cohort, labels, training.model, as_of=AsOf(today), includes_course_advice=False
    )
    return PendingDemo(
        calendar,
        _Export(past_sources, past_layout, training.file_labels),
        _Export(sources, layout, labels),
        training,
        training.score_holdout(),
        pending_list,
        students.loc[students["programme"] == INSTRUCTOR_PROGRAMME, "advisor"].min(),
    )


def publish_term_list(session: WorkspaceSession, list_id: int, day: date) -> Publication:
    """Publish the simulated list `list_id` as if on `day`. Raises as `publish_list`."""
    with session.transaction(Permission.EDIT_DATA) as connection:
        publication = publish_list(session, list_id, day).publication
        backdate_publication(connection, publication.id, day)
        return publication
