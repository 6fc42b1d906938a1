"""A recipe's additions to a layout, and its requirements on the data."""

from collections.abc import Callable, Sequence
from functools import partial

from ...dataset.cohort import Cohort
from ...dataset.features.hlr_stack_features import add_hlr_stack_features
from ...dataset.features.percentile_ranks import enable_percentile_ranks
from ...dataset.labels.labelling import Labels
from ...dataset.layout.checkpoint import EVERY_TERM, format_checkpoint
from ...dataset.layout.rolling import add_stage_feature, apply_default_checkpoint
from ...dataset.layout.schema import Layout
from ...dataset.layout_inference.gpa_outcome import create_next_term_outcome, find_gpa_source
from ...dataset.layout_resolution.edits import set_outcome
from ...errors import InputError
from ...findings import Finding, Hint, Severity
from ...ingestion.readers.moodle_log import LEARNING_PURPOSE, PURPOSE_HEADER
from ...ingestion.table import Table
from ...modeling.splits import count_students_by_class
from ...modeling.training.recipes import Recipe
from ...modeling.training.sequences import add_sequence_features
from ...modeling.training.training_data import LabelledDataset
from ...population import PopulationSize

MIN_UNLABELLED_ROWS = 20


def extend_layout(recipe: Recipe, layout: Layout, tables: Sequence[Table] = ()) -> Layout:
    """Return `layout` with the recipe's derived features, some of which depend on the values in `tables`.

    A forecasting recipe's outcome defaults to next term's GPA, and the checkpoint of records to a rolling one. Raises
    `InputError` if the recipe needs a fixed checkpoint.
    """
    if recipe.forecasts and layout.outcome is None and find_gpa_source(layout):
        layout = set_outcome(layout, create_next_term_outcome(layout))
    layout = add_stage_feature(apply_default_checkpoint(layout))
    if recipe.sequences and layout.is_rolling:
        example = "term:2" if layout.checkpoint == EVERY_TERM else "day:60"
        raise InputError(
            t"The recipe '{recipe.name}' reads sequences of one length, so it needs a fixed checkpoint"
            t"{Hint(f'--checkpoint {example}')}, such as {format_checkpoint(example)}; got {layout.checkpoint}."
        )
    extensions: tuple[tuple[bool, Callable[[Layout], Layout]], ...] = (
        (recipe.learning_events_only, _filter_learning_events),
        (recipe.hlr_stack_features, partial(add_hlr_stack_features, tables=tables)),
        (recipe.sequences, add_sequence_features),
        (recipe.within_intake, enable_percentile_ranks),
    )
    for is_enabled, extend in extensions:
        layout = extend(layout) if is_enabled else layout
    return layout


def _filter_learning_events(layout: Layout) -> Layout:
    specs = [
        spec.copy_with(row_filter={PURPOSE_HEADER: LEARNING_PURPOSE} | spec.row_filter)
        if spec.use == "records" and PURPOSE_HEADER in spec.headers
        else spec
        for spec in layout.tables
    ]
    return layout.copy_with(tables=specs)


def require_outcome(recipe: Recipe, cohort: Cohort) -> None:
    if recipe.forecasts and cohort.layout.outcome is None:
        raise InputError(
            t"The recipe '{recipe.name}' needs records with a term and a grade or GPA on each row{Hint('--records')}, "
            t"or a column of {cohort.file.name} to predict{Hint('--outcome, and --cut for a GPA')}."
        )


def require_sample_sizes(recipe: Recipe, train: LabelledDataset, labels: Labels, train_size: PopulationSize) -> None:
    prefix = f"The recipe '{recipe.name}' needs"
    counts = count_students_by_class(train.labels, train.group_ids, len(labels.classes))
    if counts.min() < recipe.min_class_size:
        raise InputError(
            f"{prefix} at least {recipe.min_class_size} training students with each outcome, and "
            f"'{labels.classes[counts.argmin()]}' has {counts.min()}. Add past intakes, or use the default recipe."
        )
    if recipe.max_students and train_size.row_count > recipe.max_students:
        raise InputError(
            f"{prefix} at most {recipe.max_students:,} training {train_size.unit}s, and there are "
            f"{train_size.row_count:,}. Give it one course's students, or use the default recipe."
        )
    if train.unlabelled is not None and len(train.unlabelled) < MIN_UNLABELLED_ROWS:
        raise InputError(
            t"{prefix} at least {MIN_UNLABELLED_ROWS} students whose outcome is still open, and there are "
            t"{len(train.unlabelled)}. Add current students with a blank outcome, or mark a value as "
            t"open{Hint('--open')}."
        )


def list_recipe_warnings(recipe: Recipe, train: LabelledDataset) -> list[Finding]:
    if recipe.sequences and len({column.span for column in train.columns if column.span}) < 2:
        return [
            Finding(
                "single-step-sequence",
                Severity.WARNING,
                t"The network reads each student as a single step. To read a sequence, it needs "
                t"records{Hint('--records')} and a checkpoint after two terms or four weeks of "
                t"them{Hint('--checkpoint term:2')}.",
            )
        ]
    return []
