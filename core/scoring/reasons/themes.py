"""The theme of a reason, which selects its action in the playbook."""

from typing import Literal

from ...dataset.keywords import matches_keyword
from ...dataset.layout.schema import ASSIGNMENT_MEASURES, THEME_LABELS, ColumnSpec, Theme

Standing = Literal["probation", "dismissal"]
# A column has a `Theme`. The others depend on the student's value.
ReasonTheme = Literal[Theme, "coursework", "pace", Standing]

REASON_THEME_LABELS: dict[ReasonTheme, str] = {
    **{theme: label for theme, label in THEME_LABELS.items() if theme not in ("other", "background")},
    "coursework": "Missed work",
    "pace": "Few credits",
    "probation": "Probation",
    "dismissal": "Dismissal",
    "other": THEME_LABELS["other"],
}
_STANDINGS: tuple[Standing, ...] = ("dismissal", "probation")


def find_standing(column: ColumnSpec, value: str) -> Standing | None:
    """Return the sanction that the category `value` of `column` states, if any."""
    name = column.get_value_name(value)
    if matches_keyword(name, "yes") or name == "1":
        # The header of a flag states the sanction. One from another institution is not the student's standing.
        name = "" if matches_keyword(column.title, "earlier_schooling") else column.title
    elif not matches_keyword(column.title, "standing", "sanction") and column.theme != "academic":
        return None
    if column.theme == "finance" or matches_keyword(name, "negation", "sanction_lifted"):
        return None
    return next((standing for standing in _STANDINGS if matches_keyword(name, standing)), None)


def is_course_load(column: ColumnSpec) -> bool:
    """Return whether `column` counts the credits or courses that a student took on."""
    if column.theme != "workload" or column.formula in ("withdrawn", "matching"):
        return False
    return column.formula == "count" or matches_keyword(column.title, "course_load", "attempted")


def select_category_theme(column: ColumnSpec, value: str) -> ReasonTheme:
    if standing := find_standing(column, value):
        return standing
    is_light_load = matches_keyword(column.get_value_name(value), "light_load")
    return "pace" if is_light_load and not matches_keyword(column.title, "employment") else column.theme


def select_number_theme(column: ColumnSpec, side: int, *, is_credit_count: bool = False) -> ReasonTheme:
    """Return the theme of a value below (`side` -1) or above (1) the typical one.

    `is_credit_count` marks credits earned that are few because few were attempted.
    """
    if column.formula in (*ASSIGNMENT_MEASURES, "late", "lateness") or column.fact == "missed work":
        return "coursework"
    if side < 0 and (is_credit_count or is_course_load(column)):
        return "pace"
    # The workload actions lighten the load.
    return "other" if side < 0 and column.theme == "workload" else column.theme
