"""Reproduces the question that stopped a job. Its answers can quote cells, so they are not stored with the job."""

from contextlib import suppress
from dataclasses import replace

from pydantic import TypeAdapter

from ..dataset.cohort import build_cohort
from ..dataset.labels.labelling import build_labels
from ..errors import InputError, UnresolvedQuestionError
from ..workflows.datasets.upload_state import UploadState
from ..workflows.datasets.validation import plan_training
from ..workspace.database.connection import WorkspaceSession
from ..workspace.repositories.cohorts import get_cohort, load_sources
from ..workspace.repositories.jobs import Job
from .handlers import handle_request
from .requests import ExternalValidationRequest, JobRequest, ScoreRequest, TrainRequest


def load_question_state(session: WorkspaceSession, job: Job) -> UploadState:
    """Return the upload state of `job`'s cohort, with its question if that is still open.

    Raises `InputError` if the cohort has been deleted.
    """
    request: JobRequest = TypeAdapter(JobRequest).validate_python(job.request)
    assert isinstance(request, TrainRequest | ScoreRequest | ExternalValidationRequest)
    state = UploadState.from_stored_cohort(session, request.cohort_id)
    if state.question is None:
        with suppress(InputError):
            try:
                _validate_request(session, request)
            except UnresolvedQuestionError as question:
                return replace(state, job_question=question.detach())
    return state


def _validate_request(
    session: WorkspaceSession, request: TrainRequest | ScoreRequest | ExternalValidationRequest
) -> None:
    if not isinstance(request, TrainRequest):
        # A handler stores nothing until its callback is called.
        handle_request(session, request, lambda fraction, step: None)
        return
    layout, sources = get_cohort(session, request.cohort_id).layout, load_sources(session, request.cohort_id)
    for checkpoint in request.checkpoints or [layout.checkpoint]:
        cohort = build_cohort(sources, request.build_layout(layout, checkpoint))
        plan_training(cohort, build_labels(cohort), request.seed, test_share=request.test_share)
