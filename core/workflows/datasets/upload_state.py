"""The state of the upload page: the files, the corrections, and the draft or the question that they lead to."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from ...dataset.layout_resolution.answers import (
    AnswerOverride,
    add_layout_options,
    create_answer_override,
    get_question_key,
    merge_options,
    select_answers,
)
from ...dataset.layout_resolution.options import LayoutOptions
from ...dataset.layout_resolution.override_stack import Override
from ...dataset.layout_resolution.resolution import LayoutResolver
from ...errors import Answer, InputError, UnresolvedQuestionError
from ...ingestion.table import SourceTables
from ...workspace.database.connection import WorkspaceSession
from ...workspace.repositories.cohorts import get_cohort, list_cohorts, load_sources
from .correction_history import CorrectionHistory, CorrectionQuestionError
from .draft import CohortDraft
from .draft_files import DraftFiles
from .layout_selection import is_past_cohort


@dataclass(frozen=True)
class UploadState:
    """`history` outlives `draft`, which is None while `error` is set or the cohort file is missing.

    `stored_draft` is that of the stored cohort that the analyst started from, if any, and `job_question` the question
    that stopped a job on it. `skipped_answers` has the error of each answer that does not fit these files.
    """

    files: DraftFiles = field(default_factory=DraftFiles)
    history: CorrectionHistory = field(default_factory=CorrectionHistory)
    draft: CohortDraft | None = None
    error: InputError | None = None
    stored_draft: CohortDraft | None = None
    job_question: UnresolvedQuestionError | None = None
    skipped_answers: Mapping[Override, InputError] = field(default_factory=dict)

    @classmethod
    def from_draft(cls, draft: CohortDraft) -> Self:
        return cls(DraftFiles.from_sources(draft.sources), draft.history, draft, stored_draft=draft)

    @classmethod
    def from_stored_cohort(cls, session: WorkspaceSession, cohort_id: int) -> Self:
        """Return the state for correcting a stored cohort. Raises `InputError` only if it has been deleted."""
        cohort, sources = get_cohort(session, cohort_id), load_sources(session, cohort_id)
        resolver = LayoutResolver(sources, LayoutOptions(layout=cohort.layout), is_reviewed=True)
        state = cls.from_draft(CohortDraft(cohort.name, resolver, cohort_id))
        return state.with_files(session, state.files)

    @property
    def question(self) -> UnresolvedQuestionError | None:
        """The next question to ask, if any."""
        if isinstance(self.error, UnresolvedQuestionError):
            return self.error
        if self.draft is None:
            return None
        answered_keys = {answer.question_key for answer in select_answers(self.history.overrides)}
        is_job_question_open = self.job_question and get_question_key(self.job_question) not in answered_keys
        return self.draft.validation.question or (self.job_question if is_job_question_open else None)

    @property
    def skipped(self) -> dict[Override, InputError]:
        """The corrections and answers that do not fit these files, with the reason."""
        return {**self.skipped_answers, **(self.draft.skipped if self.draft else {})}

    @property
    def applied_answers(self) -> list[AnswerOverride]:
        return [answer for answer in select_answers(self.history.overrides) if answer not in self.skipped]

    def with_draft(self, draft: CohortDraft) -> Self:
        return replace(self, history=draft.history, draft=draft)

    def with_correction(self, change: Callable[[CohortDraft], CohortDraft]) -> Self:
        """Apply `change` to the draft. A correction that raises a question is kept, and the question is asked.

        Raises `InputError` if the correction is invalid.
        """
        try:
            return self.with_draft(change(self.draft)) if self.draft else self
        except CorrectionQuestionError as error:
            return replace(self, history=error.history, draft=None, error=error.detach())

    def with_answer(self, session: WorkspaceSession, answer: Answer, values: Sequence[str] = ()) -> Self:
        """Answer `question`, as one step for `undo`. Raises `InputError` if `values` are invalid."""
        if (question := self.question) is None:
            return self
        override = create_answer_override(question, answer, values, self.draft.layout if self.draft else None)
        replaced = [old for old in select_answers(self.history.overrides) if old.question_key == override.question_key]
        state = self._with_history(session, self.history.append(override, remove=replaced.__contains__))
        # An error that leaves no draft may be a second fault of the files, so the answer is kept and both are shown.
        if override in state.skipped and state.draft:
            raise state.skipped[override]
        return state

    def with_term_order(self, session: WorkspaceSession, table: str, text: str) -> Self:
        """Set the order of the terms of `table` to `text`, such as "Fall, Spring", as one step for `undo`.

        Raises `InputError` if `text` does not list the table's main terms.
        """
        key = "term-order", table
        override = AnswerOverride(key, f"Term order: {text}", {"term_order": [text]}, {})
        replaced = [
            old
            for old in select_answers(self.history.overrides)
            if old.question_key == key or old.input_options == override.input_options
        ]
        state = self._with_history(session, self.history.append(override, remove=replaced.__contains__))
        if override in state.skipped:
            raise state.skipped[override]
        return state

    def undo(self, session: WorkspaceSession) -> Self:
        """Return the state before the latest correction or answer."""
        return self._with_history(session, self.history.undo())

    def without_corrections(self, session: WorkspaceSession) -> Self:
        return self._with_history(session, self.history.append(remove=lambda _: True))

    def with_files(self, session: WorkspaceSession, files: DraftFiles) -> Self:
        """Return the state for `files`, with the layout inferred again and the history applied to it."""
        state = replace(self, files=files, draft=None, error=None, skipped_answers={})
        if not files.get_files("cohort"):
            return state
        answers = _select_input_answers(self.history)
        result = state._read_files(session, answers)
        if not answers or not result._has_file_error:
            return result
        result = state._read_files(session, [])
        applied: list[AnswerOverride] = []
        skipped: dict[Override, InputError] = {}
        for answer in answers:
            candidate = state._read_files(session, [*applied, answer])
            if candidate.error and candidate._has_file_error:
                skipped[answer] = candidate.error
            else:
                result, applied = candidate, [*applied, answer]
        return result if result._has_file_error else replace(result, skipped_answers=skipped)

    @property
    def _has_file_error(self) -> bool:
        return self.error is not None and not isinstance(self.error, UnresolvedQuestionError)

    def _with_history(self, session: WorkspaceSession, history: CorrectionHistory) -> Self:
        state = replace(self, history=history)
        if self.draft is None or _select_input_answers(history) != _select_input_answers(self.history):
            return state.with_files(session, self.files)
        try:
            return state.with_draft(self.draft.with_history(history))
        except InputError as error:
            return replace(state, draft=None, error=error.detach())

    def _read_files(self, session: WorkspaceSession, answers: Sequence[AnswerOverride]) -> Self:
        answered_options = merge_options(answer.input_options for answer in answers)
        try:
            sources = self.files.read_sources(answered_options)
            options = add_layout_options(self.files.read_layout_options(), answered_options)
            return replace(self, draft=self._create_draft(session, sources, options).with_history(self.history))
        except InputError as error:
            return replace(self, error=error.detach())

    def _create_draft(self, session: WorkspaceSession, sources: SourceTables, options: LayoutOptions) -> CohortDraft:
        stored_draft = self.stored_draft
        if stored_draft and self.files.get_files("cohort")[0].is_stored:
            is_reviewed = options.layout is None
            options = replace(options, layout=options.layout or stored_draft.resolver.options.layout)
            # Risk lists were scored on the stored files, so other files make another cohort.
            cohort_id = stored_draft.cohort_id if sources == stored_draft.sources else None
            return CohortDraft(stored_draft.name, LayoutResolver(sources, options, is_reviewed=is_reviewed), cohort_id)
        cohorts = list_cohorts(session)
        training_layouts = [
            cohort.layout for cohort in cohorts if is_past_cohort(cohort.labelled_count, cohort.unlabelled_count)
        ]
        return CohortDraft.from_upload(sources, options, [cohort.layout for cohort in cohorts], training_layouts)


def _select_input_answers(history: CorrectionHistory) -> list[AnswerOverride]:
    return [answer for answer in select_answers(history.overrides) if answer.input_options]
