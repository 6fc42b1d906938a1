"""Adds course advice to a risk list, where the cohort has course records."""

from dataclasses import replace

from ...dataset.cohort import Cohort, build_cohort
from ...scoring.courses.transcripts import Transcripts, read_transcripts
from ...scoring.risk_list import RiskList
from ...workspace.database.connection import WorkspaceSession
from ...workspace.repositories.cohorts import get_cohort, load_sources
from ...workspace.repositories.risk_lists.reader import get_holdout_list


def add_course_advice(
    session: WorkspaceSession, risk_list: RiskList, cohort: Cohort, model_id: int | None = None
) -> RiskList:
    """Return `risk_list` with course advice, or unchanged if `cohort` has no course records.

    `cohort` uses its own layout, which may include records that the model does not read. Current records rarely include
    a next term, so the training records of model `model_id` are used too.
    """
    transcripts = read_transcripts(cohort)
    if transcripts is None:
        return risk_list
    from ...scoring.courses.recommender import Recommender

    if training_transcripts := _load_training_transcripts(session, model_id, simulated=cohort.layout.simulated):
        transcripts = transcripts.merge_students(training_transcripts)
    return replace(
        risk_list,
        courses=Recommender(transcripts.rows).recommend_courses(transcripts.students[risk_list.rows].tolist()),
    )


def _load_training_transcripts(
    session: WorkspaceSession, model_id: int | None, *, simulated: bool
) -> Transcripts | None:
    holdout_list = None if model_id is None else get_holdout_list(session, model_id)
    if holdout_list is None or holdout_list.simulated != simulated:
        return None
    layout = get_cohort(session, holdout_list.cohort_id).layout
    return (
        read_transcripts(build_cohort(load_sources(session, holdout_list.cohort_id), layout)) if layout.tables else None
    )
