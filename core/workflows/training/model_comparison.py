"""Compares stored holdout predictions with each other, or with an institution's own rule."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...errors import InputError
from ...evaluation.comparison.custom_rule import RuleEvaluation, evaluate_rule
from ...evaluation.comparison.significance import PairwiseDifference, compute_pairwise_differences
from ...evaluation.predictions import Predictions
from ...evaluation.statistics.bootstrap import BootstrapEvaluator
from ...evaluation.statistics.ranking import rank_within_times
from ...model_file.model_card import ModelCard
from ...workspace.database.connection import WorkspaceSession
from ...workspace.database.query_cache import get_or_compute
from ...workspace.permissions import Permission
from ...workspace.repositories.models import load_card
from ...workspace.repositories.risk_lists.holdout import read_holdout_predictions, read_holdout_values
from ...workspace.repositories.risk_lists.reader import get_holdout_list


def _require_holdout_list_id(session: WorkspaceSession, model_id: int) -> int:
    if holdout := get_holdout_list(session, model_id):
        return holdout.id
    raise InputError(
        f"Model {model_id}'s held-out students are not here. Test it on a cohort with known outcomes first."
    )


def _create_evaluator(card: ModelCard, predictions: Predictions) -> BootstrapEvaluator:
    labels = pd.Index(card.classes).get_indexer(predictions.outcomes)
    return BootstrapEvaluator(labels, card.is_at_risk, pd.factorize(predictions.student_ids)[0], seed=0)


def compare_models(session: WorkspaceSession, model_ids: Sequence[int]) -> list[PairwiseDifference]:
    """Return the pairwise differences. Raises `InputError` unless the models share their classes and holdout set."""
    cards = [load_card(session, model_id) for model_id in model_ids]
    list_ids = [_require_holdout_list_id(session, model_id) for model_id in model_ids]
    cache_key = ("differences", *(card.evaluation.analyses.resampled is None for card in cards))
    return get_or_compute(
        session,
        Permission.VIEW_STUDENTS,
        list_ids,
        cache_key,
        lambda _: _compare_predictions(
            model_ids, cards, [read_holdout_predictions(session, list_id) for list_id in list_ids]
        ),
    )


def _compare_predictions(
    model_ids: Sequence[int], cards: list[ModelCard], holdouts: list[Predictions]
) -> list[PairwiseDifference]:
    for model_id, card, holdout in zip(model_ids[1:], cards[1:], holdouts[1:], strict=True):
        subject = f"Models {model_ids[0]} and {model_id}"
        if (card.classes, card.at_risk) != (cards[0].classes, cards[0].at_risk):
            raise InputError(f"{subject} predict different outcomes, so they cannot be compared.")
        if not all(
            np.array_equal(getattr(holdout, name), getattr(holdouts[0], name))
            for name in ("student_ids", "other_ids", "outcomes")
        ):
            raise InputError(
                f"{subject} were tested on different students, so they cannot be compared. Train both on one cohort "
                "with the same seed and checkpoint, or test both on one new cohort."
            )
    split_losses = [card.evaluation.analyses.resampled for card in cards]
    return compute_pairwise_differences(
        _create_evaluator(cards[0], holdouts[0]), [holdout.probabilities for holdout in holdouts], split_losses
    )


def compare_with_rule(session: WorkspaceSession, model_id: int, expression: str) -> RuleEvaluation:
    """Return the rule `expression` evaluated on the model's holdout set. Raises `InputError` if it is invalid."""
    card, list_id = load_card(session, model_id), _require_holdout_list_id(session, model_id)
    return get_or_compute(
        session,
        Permission.VIEW_STUDENTS,
        [list_id],
        ("rule", expression),
        lambda _: _evaluate_stored_rule(session, card, list_id, expression),
    )


def _evaluate_stored_rule(session: WorkspaceSession, card: ModelCard, list_id: int, expression: str) -> RuleEvaluation:
    values, predictions = read_holdout_values(session, list_id, card)
    evaluator, columns = (
        _create_evaluator(card, predictions),
        [card.layout.get_column(name) for name in card.value_names],
    )
    ranks = rank_within_times(evaluator.compute_risk(predictions.probabilities), _get_stages(card, values))
    return evaluate_rule(expression, columns, values, ranks, evaluator)


def _get_stages(card: ModelCard, values: pd.DataFrame) -> np.ndarray | None:
    """A stored list has no as-of times. The stage stands in for them, unless each tested term has every stage."""
    if not card.layout.is_rolling or card.evaluation.split == "later-time":
        return None
    names = [column.name for column in card.feature_columns if column.formula == "stage"]
    return values[names[0]].fillna(0).to_numpy() if names else None
