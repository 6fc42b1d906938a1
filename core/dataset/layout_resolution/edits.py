"""Layout edits that keep the roles, ids and outcome consistent. Options and overrides both go through these."""

from ...errors import InputError, format_names
from ..layout.checkpoint import EVERY_TERM
from ..layout.schema import Layout, Outcome, Role

# At most one column has each of these roles. The values are the roles that a displaced column gets.
_DISPLACED_ROLES: dict[str, Role] = {"intake": "ignored", "left_on": "leak", "outcome": "leak"}
EXCLUSIVE_ROLES = frozenset(_DISPLACED_ROLES)
_FORMULA_ROLES = ("input", "ignored", "leak", "protected")


def assign_role(layout: Layout, name: str, role: Role) -> Layout:
    """Return `layout` with `role` on column `name`, and with its ids, outcome and exclusive roles consistent.

    Raises `InputError` if the column is unknown, or has a formula and `role` needs a column of a file.
    """
    column = layout.get_column(name)
    if column.formula and role not in _FORMULA_ROLES:
        raise InputError(
            f"'{column.name}' is built from other columns, so its role must be one of {format_names(_FORMULA_ROLES)}."
        )
    if role == column.role:
        return layout
    if role in EXCLUSIVE_ROLES:
        for displaced in layout.get_columns_by_role(role):
            layout = layout.replace_column(displaced.name, role=_DISPLACED_ROLES[role])
    if column.role == "outcome":
        layout = layout.copy_with(outcome=None)
    if role == "id" and column.name not in layout.ids:
        layout = layout.copy_with(ids=[*layout.ids, column.name])
    # The intake can be part of a composite key, as a course's presentation is.
    elif column.role == "id" and not (role == "intake" and column.name in layout.ids[1:]):
        layout = layout.copy_with(ids=[id_name for id_name in layout.ids if id_name != column.name])
    return layout.replace_column(column.name, role=role)


def set_outcome(layout: Layout, outcome: Outcome | None) -> Layout:
    """Return `layout` with `outcome` and consistent roles. The previous outcome column becomes a leak."""
    for column in layout.get_columns_by_role("outcome"):
        layout = assign_role(layout, column.name, _DISPLACED_ROLES["outcome"])
    if outcome and not outcome.table:
        layout = assign_role(layout, outcome.column, "outcome")
    # A file of current students may come without the degree table.
    if outcome and (rule := outcome.persistence) and rule.graduated_on and layout.find_column(rule.graduated_on):
        layout = layout.replace_column(rule.graduated_on, role="leak")
    if outcome and outcome.table:
        # Without a checkpoint, the features would include the records that define the outcome.
        layout = layout.copy_with(checkpoint=layout.checkpoint or (EVERY_TERM if outcome.persistence else "term:1"))
    return layout.copy_with(outcome=outcome)
