"""Creates a workspace risk list: scores a cohort's unlabelled students, and stores them with their records."""

from dataclasses import dataclass, replace
from datetime import date

from ...dataset.as_of import AsOf
from ...dataset.cohort import Cohort
from ...dataset.labels.labelling import Labels
from ...errors import InputError
from ...ingestion.table import SourceTables
from ...model_file.model_card import Model, ModelCard
from ...population import PopulationSize
from ...scoring.records.extraction import extract_records
from ...scoring.summaries.results import ListSummary
from ...workspace.database.connection import WorkspaceSession
from ...workspace.permissions import Permission
from ...workspace.repositories.cohorts import StoredCohort
from ...workspace.repositories.playbooks import load_playbook
from ...workspace.repositories.risk_lists.bands import refresh_bands
from ...workspace.repositories.risk_lists.summaries import store_summary
from ...workspace.repositories.risk_lists.writer import PreparedList, insert_list, prepare_list
from ..memory import release_unused_memory
from ..overview.forecast import forecast_lists
from ..overview.summaries import summarize_history
from .alert_facts import add_alert_facts
from .course_recommendations import add_course_advice
from .listed_rows import select_listed_rows
from .pipeline import score_cohort


@dataclass(frozen=True, eq=False)
class PendingRiskList:
    """Scored but not stored, so that scoring does not hold the workspace's write lock.

    It refers to no cohort, whose parsed records are larger than the list.
    """

    prepared: PreparedList
    size: PopulationSize
    summary: ListSummary
    card: ModelCard

    def save(self, session: WorkspaceSession, model_id: int, cohort: StoredCohort) -> int:
        """Store the list and return its id. Raises InputError if `cohort` has been deleted.

        `cohort` is as it was read before scoring, so a layout change in the meantime makes the list stale.
        """
        with session.transaction(Permission.EDIT_DATA):
            list_id = insert_list(session, model_id, cohort.id, self.prepared, cohort.layout_version)
            forecast = forecast_lists(session, {list_id: self.card})
            store_summary(session, list_id, self.summary.copy_with(forecast=forecast))
            refresh_bands(session, load_playbook(session).rule, model_id)
            return list_id


def create_risk_list(
    session: WorkspaceSession,
    sources: SourceTables,
    cohort: Cohort,
    labels: Labels,
    model: Model,
    model_id: int | None = None,
    as_of: AsOf | None = None,
    *,
    includes_course_advice: bool = True,
) -> PendingRiskList:
    """Score the students whose outcome is open. Raises InputError if there are none, or `sources` do not fit.

    `cohort` and `labels` come from `sources` under the cohort's own layout. `model_id` is set if `model` is stored.
    Students who had not reached the checkpoint at `as_of`, which defaults to today, are held back.
    """
    as_of = as_of or AsOf(date.today())
    is_listed = select_listed_rows(sources, cohort, labels, model.card.layout, as_of)
    risk_list = score_cohort(sources, model, is_listed, layout=cohort.layout, as_of=as_of) if is_listed.any() else None
    if risk_list is None or (model.card.layout.is_rolling and not len(risk_list.rows)):
        raise InputError(
            f"Every outcome in {sources.cohort.name} is already known, so there is nobody to list. "
            "To compare these outcomes with earlier lists, upload the file in the dashboard."
        )
    risk_list = add_alert_facts(risk_list, sources, as_of, cohort.layout)
    # `extract_records` builds its own windows.
    for aggregator in risk_list.cohort.aggregators.values():
        aggregator.clear_cache()
    release_unused_memory(sources)
    risk_list = replace(risk_list, records=extract_records(risk_list.cohort, cohort, risk_list.rows, as_of))
    release_unused_memory(sources)
    if includes_course_advice:
        risk_list = add_course_advice(session, risk_list, cohort, model_id)
    prepared = prepare_list(session, risk_list, simulated=cohort.layout.simulated)
    return PendingRiskList(
        prepared, cohort.count_population(risk_list.rows), summarize_history(cohort, labels), model.card
    )
