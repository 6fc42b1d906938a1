"""Finds the outcomes that a model has not seen, and compares a candidate with it on them."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...dataset.cohort import Cohort, build_cohort
from ...dataset.labels.labelling import build_labels
from ...dataset.labels.training_snapshots import expand_cohort
from ...errors import InputError
from ...evaluation.statistics.bootstrap import BootstrapEvaluator, estimate_from_resamples
from ...ingestion.parsers.normalization import normalize_category
from ...ingestion.table import SourceTables
from ...model_file.model_card import Model, ModelCard
from ...workspace.database.connection import WorkspaceSession
from ...workspace.repositories.cohorts import load_sources
from ...workspace.repositories.refresh.candidates import CandidateComparison
from ...workspace.repositories.risk_lists.reader import get_holdout_list
from ...workspace.repositories.students.keys import join_text_columns
from ..scoring.value_rules import apply_value_rules
from ..training.external_validation import select_unseen_rows
from ..training.pipeline import TrainingResult


@dataclass(frozen=True, eq=False)
class NewOutcomes:
    """`rows` are the labelled snapshots of `cohort` that the model has not seen. `is_at_risk` is aligned with them."""

    cohort: Cohort
    rows: np.ndarray
    is_at_risk: np.ndarray

    def count_students(self, mask: np.ndarray | slice = slice(None)) -> int:
        return len(np.unique(self.cohort.group_ids[self.rows[mask]]))


def find_new_outcomes(
    session: WorkspaceSession, sources: SourceTables, model: Model, model_id: int
) -> NewOutcomes | None:
    """Return the labelled snapshots that `model` has not seen, or None if `sources` have no outcome."""
    card = model.card
    cohort = build_cohort(sources, apply_value_rules(card.layout, card.profiles, None))
    cohort, labels = expand_cohort(cohort, build_labels(cohort), card.seed)
    if not len(labels.labelled_rows):
        return None
    is_labelled = labels.outcomes.codes >= 0
    is_new = _find_later_rows(cohort, card)
    if is_new is None:
        is_new = _find_other_students(session, cohort, card, model_id)
    if is_new is None:
        is_new = np.zeros(len(cohort), bool)
        # The sketch cannot recognise the training rows if most of them are equal.
        if card.sketch.is_discriminating:
            matrix = model.predictor.encoder.transform(_compute_features(cohort, card))
            with suppress(InputError):
                is_new = select_unseen_rows(cohort, model, matrix, is_labelled)
    rows = np.flatnonzero(is_new & is_labelled)
    return NewOutcomes(cohort, rows, np.asarray(labels.outcomes.isin(labels.at_risk))[rows])


def _find_later_rows(cohort: Cohort, card: ModelCard) -> np.ndarray | None:
    """A model is refitted on everything up to its last tested term or intake. Return None if `cohort` lacks it."""
    evaluation, intakes = card.evaluation, cohort.intakes
    if evaluation.split == "later-time" and cohort.timeline:
        times = cohort.snapshots.times
        for time in np.unique(times).tolist():
            if cohort.timeline.format_time(time) == evaluation.test_times[-1]:
                return np.asarray(times > time)
    if evaluation.split == "later-intake" and intakes is not None and intakes.ordered:
        last_code = intakes.categories.get_indexer(pd.Index(evaluation.test_intakes[-1:]))[0]
        if last_code >= 0:
            return np.asarray(intakes.codes > last_code)
    return None


def _find_other_students(
    session: WorkspaceSession, cohort: Cohort, card: ModelCard, model_id: int
) -> np.ndarray | None:
    """Return the mask of the students with no outcome in the training cohort, or None if that is not stored."""
    holdout = get_holdout_list(session, model_id)
    if holdout is None or card.evaluation.split == "other-cohort" or not cohort.id_columns:
        return None
    try:
        training_cohort = build_cohort(load_sources(session, holdout.cohort_id), card.layout)
    except InputError:
        return None
    trained_ids = _get_ids(training_cohort)[build_labels(training_cohort).labelled_rows]
    ids = _get_ids(cohort.enrolments)[cohort.snapshots.file_rows]
    return np.asarray((ids != "") & ~pd.Index(ids).isin(trained_ids))


def _get_ids(cohort: Cohort) -> np.ndarray:
    return join_text_columns(cohort.id_columns[:1], "", len(cohort))


def _compute_features(cohort: Cohort, card: ModelCard) -> pd.DataFrame:
    return cohort.compute_values([cohort.layout.get_column(name) for name in card.feature_names])


def _build_snapshot_index(cohort: Cohort, rows: np.ndarray) -> pd.MultiIndex:
    snapshots = cohort.snapshots.take(rows)
    return pd.MultiIndex.from_arrays([snapshots.file_rows, snapshots.stages * cohort.layout.is_rolling])


def compare_candidate(training: TrainingResult, current: Model, new_outcomes: NewOutcomes) -> CandidateComparison:
    """Compare the models on the candidate's holdout rows that are among `new_outcomes`.

    The candidate is measured before its refit, which includes those rows. Raises `InputError` if there are none, or if
    the models have different outcome values.
    """
    card, cohort = training.model.card, training.plan.cohort
    class_keys, current_keys = ([*map(normalize_category, item.classes)] for item in (card, current.card))
    if sorted(class_keys) != sorted(current_keys):
        raise InputError(t"The outcome has other values than the current model predicts. Train a model on them.")
    new_index = _build_snapshot_index(new_outcomes.cohort, new_outcomes.rows)
    matches = new_index.get_indexer(_build_snapshot_index(cohort, training.holdout_rows))
    rows, current_rows = training.holdout_rows[matches >= 0], new_outcomes.rows[matches[matches >= 0]]
    if not len(rows):
        raise InputError(t"None of its held-out students is new to the current model, so they cannot be compared.")
    current_probabilities = current.predictor.predict(
        _compute_features(new_outcomes.cohort, current.card).iloc[current_rows]
    )
    times = cohort.snapshots.times[rows] if cohort.layout.is_rolling else None
    labels = training.plan.labels.outcomes.codes[rows].astype(int)
    evaluator = BootstrapEvaluator(labels, card.is_at_risk, cohort.group_ids[rows], card.seed, times)
    baseline = evaluator.evaluate(current_probabilities[:, [current_keys.index(key) for key in class_keys]])
    candidate = evaluator.evaluate(
        training.holdout_predictor.predict(training.values[list(card.feature_names)].iloc[rows])
    )
    return CandidateComparison(
        population=str(cohort.count_population(rows)),
        periods=_list_periods(training, rows),
        current=baseline.scores,
        candidate=candidate.scores,
        log_loss_gain=estimate_from_resamples(baseline.losses - candidate.losses),
        auc_gain=candidate.scores.auc and estimate_from_resamples(candidate.aucs - baseline.aucs),
        verdict=evaluator.classify_gain(baseline.losses - candidate.losses),
    )


def _list_periods(training: TrainingResult, rows: np.ndarray) -> list[str]:
    cohort, split_kind = training.plan.cohort, training.plan.split.kind
    if split_kind == "later-time" and cohort.timeline:
        return [*map(cohort.timeline.format_time, np.unique(cohort.snapshots.times[rows]).tolist())]
    if split_kind == "later-intake" and cohort.intakes is not None:
        return [*map(str, cohort.intakes[rows].remove_unused_categories().categories)]
    return []
