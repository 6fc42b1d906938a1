"""Selects each student's reasons: one for each of the facts that raise their risk most."""

from dataclasses import dataclass

import numpy as np

from ...dataset.cohort import Cohort
from ..reason_codes import MAX_REASONS, MIN_REASON_CONTRIBUTION
from .candidates import Priority, ReasonContext, compute_priorities
from .facts import group_by_fact
from .themes import ReasonTheme
from .wording import describe_reasons

# A contribution is a difference of probabilities, so a step of this size outranks any sum of them.
_RANK_STEP = 100.0


@dataclass(frozen=True, eq=False)
class Reasons:
    """Each student's reasons, and their distinct themes in the same order."""

    texts: list[list[str]]
    themes: list[tuple[ReasonTheme, ...]]


def build_reasons(context: ReasonContext, contributions: np.ndarray, cohort: Cohort, rows: np.ndarray) -> Reasons:
    """Return the reasons of `rows` of `cohort`. `contributions` has the shape (rows, features)."""
    selected = _select_features(context, contributions, cohort.snapshots.days[rows])
    texts, themes = (np.full(selected.shape, "", object) for _ in range(2))
    for feature_index in np.unique(selected[selected >= 0]).tolist():
        indices, ranks = np.nonzero(selected == feature_index)
        column = context.features[feature_index]
        texts[indices, ranks], themes[indices, ranks] = describe_reasons(
            context, column, indices, cohort, rows[indices]
        )
    is_entry = [*map(context.is_entry_attribute, context.features)]
    if any(column.theme == "academic" and not is_entry[index] for index, column in enumerate(context.features)):
        # A weak entry record calls for tutoring only if the student's own results do.
        themes[(themes == "academic") & np.array([*is_entry, False])[selected]] = ""
    if context.credit_pairs:
        # With high grades, credits that were not earned were dropped or are incomplete: tutoring does not help.
        is_credit = np.array([*(column.name in context.credit_pairs for column in context.features), False])
        themes[(themes == "academic") & is_credit[selected] & context.find_high_grades()[:, None]] = "pace"
    text_lists = [[*filter(None, row)] for row in texts.tolist()]
    return Reasons(
        text_lists,
        [_list_themes(row) if reasons else () for reasons, row in zip(text_lists, themes.tolist(), strict=True)],
    )


def _list_themes(themes: list[ReasonTheme]) -> tuple[ReasonTheme, ...]:
    if "dismissal" in themes:
        # The other actions assume that the student may continue.
        return ("dismissal",)
    distinct = dict.fromkeys(filter(None, themes))
    if "pace" in distinct and "workload" in distinct:
        del distinct[max(("pace", "workload"), key=themes.index)]
    return tuple(distinct) or ("other",)


def _select_features(context: ReasonContext, contributions: np.ndarray, as_of_days: np.ndarray) -> np.ndarray:
    """Return the index of the feature that each reason quotes, with the shape (rows, reasons), padded with -1."""
    groups = group_by_fact(context.features, list(context.columns.values()))
    scores = np.full((len(contributions), len(groups)), -np.inf)
    quoted = np.zeros(scores.shape, int)
    for group_index, indices in enumerate(groups):
        columns = [context.features[index] for index in indices]
        priorities = np.column_stack([compute_priorities(context, column) for column in columns])
        is_carried_over = np.column_stack([context.find_carried_over(column, as_of_days) for column in columns])
        priorities[is_carried_over] = Priority.NONE
        is_recorded = context.values[[column.name for column in columns]].notna().to_numpy()
        member_contributions = np.where(is_recorded, contributions[:, indices], 0)
        totals, top_priorities = member_contributions.sum(axis=1), priorities.max(axis=1)
        quoted[:, group_index] = np.take(indices, np.argmax(priorities * _RANK_STEP + member_contributions, axis=1))
        is_standing = top_priorities >= Priority.PROBATION
        is_reason = is_standing | ((top_priorities > Priority.NONE) & (totals >= MIN_REASON_CONTRIBUTION))
        # What a student did comes before the programme and the entry record, which they share with many.
        is_context = all(
            column.programme or column.by_family or context.is_entry_attribute(column) for column in columns
        )
        tiers = np.where(is_standing, top_priorities, -1 if is_context else 0)
        scores[is_reason, group_index] = (tiers * _RANK_STEP + totals)[is_reason]
    order = np.argsort(-scores, axis=1, kind="stable")[:, :MAX_REASONS]
    is_reason = np.isfinite(np.take_along_axis(scores, order, axis=1))
    return np.where(is_reason, np.take_along_axis(quoted, order, axis=1), -1)
