"""Selects the model of a series for the students' point in their studies."""

from collections.abc import Sequence

from ...dataset.as_of import AsOf, assess_checkpoint_progress
from ...dataset.cohort import Cohort
from ...dataset.labels.labelling import build_labels
from ...dataset.layout.checkpoint import format_checkpoint
from ...dataset.layout.schema import Layout
from ...errors import InputError
from ...findings import Hint


def select_cohort_model(layouts: Sequence[Layout], cohort: Cohort, as_of: AsOf) -> int:
    """Return the index of the layout for the median student who has reached the earliest checkpoint.

    `cohort` has the earliest of `layouts`. Raises as `select_latest_model`.
    """
    if any(layout.is_rolling for layout in layouts):
        return select_latest_model(layouts, None)
    is_listed = build_labels(cohort).unlabelled
    is_listed = is_listed & ~assess_checkpoint_progress(cohort, is_listed, AsOf(as_of.day)).is_held_back
    return select_latest_model(layouts, as_of.infer_checkpoint(cohort, is_listed).checkpoint)


def select_latest_model(layouts: Sequence[Layout], checkpoint: str | None) -> int:
    """Return the index of the layout with the latest checkpoint at or before `checkpoint`.

    A single layout is selected if it has no fixed checkpoint or `checkpoint` is None. Raises `InputError` if two
    layouts share a checkpoint, one of several is rolling, or none qualifies.
    """
    if any(layout.is_rolling for layout in layouts):
        if len(layouts) > 1:
            raise InputError(
                t"A rolling model scores every stage, so give it alone{Hint('--model')}; got {len(layouts)} models."
            )
        return 0
    days = [layout.convert_to_day(layout.checkpoint) for layout in layouts]
    if len(set(days)) < len(days):
        raise InputError("Two of these models have the same checkpoint. Give one model for each.")
    if len(layouts) == 1 and (checkpoint is None or layouts[0].checkpoint is None):
        return 0
    if checkpoint is None:
        raise InputError(
            t"The files have no start dates. Specify today's point in the term, such as day:45 or "
            t"term:1{Hint('--as-of')}."
        )
    eligible_indices = [i for i, layout in enumerate(layouts) if days[i] <= layout.convert_to_day(checkpoint)]
    if not eligible_indices:
        earliest = layouts[days.index(min(days))].checkpoint
        raise InputError(
            f"Students are at {format_checkpoint(checkpoint)}, and the earliest model is for "
            f"{format_checkpoint(earliest)}. Wait until then, or train a model for an earlier checkpoint."
        )
    return max(eligible_indices, key=days.__getitem__)
