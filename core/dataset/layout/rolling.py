"""The default checkpoint of a layout with records, and the feature that a rolling checkpoint adds."""

from .checkpoint import EVERY_TERM, EVERY_WEEK
from .schema import ColumnSpec, Layout


def list_rolling_checkpoints(layout: Layout) -> list[str]:
    """Return the rolling checkpoints that the records of `layout` support, the default first."""
    is_by_term = {spec.unit == "term" for spec in layout.tables if spec.use == "records"}
    return [EVERY_TERM] * (True in is_by_term) + [EVERY_WEEK] * (False in is_by_term)


def apply_default_checkpoint(layout: Layout) -> Layout:
    """Return `layout` with a rolling checkpoint, if it has an outcome and records but no checkpoint.

    Without one, the features would include records from after a student left.
    """
    checkpoints = list_rolling_checkpoints(layout)
    if layout.checkpoint is not None or layout.outcome is None or not checkpoints:
        return layout
    return layout.copy_with(checkpoint=checkpoints[0])


def drop_unsupported_checkpoint(layout: Layout) -> Layout:
    """Return `layout` without its checkpoint, if that is rolling and the records for it are missing."""
    is_unsupported = layout.is_rolling and layout.checkpoint not in list_rolling_checkpoints(layout)
    return layout.copy_with(checkpoint=None) if is_unsupported else layout


def add_stage_feature(layout: Layout) -> Layout:
    """Return `layout` with the student's own term or week as a background feature, if its checkpoint is rolling."""
    is_by_term = layout.checkpoint == EVERY_TERM
    specs = [spec for spec in layout.tables if spec.use == "records" and (spec.unit == "term") == is_by_term]
    if not layout.is_rolling or not specs or any(column.formula == "stage" for column in layout.columns):
        return layout
    name = "Term of study" if is_by_term else "Week of study"
    if layout.find_column(name):
        name = f"{name} ({layout.checkpoint})"
    column = ColumnSpec(name=name, theme="background", table=specs[0].name, formula="stage")
    return layout.copy_with(columns=[*layout.columns, column])
