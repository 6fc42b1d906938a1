"""Infers the outcome column and its at-risk values, from keywords only."""

from collections.abc import Mapping

from ...ingestion import limits
from ...ingestion.table import TextColumn
from ..keywords import matches_keyword
from ..layout.schema import ColumnSpec, Outcome
from ..outcome_values import ValueMeaning, classify_outcome_values, is_at_risk_value, is_failure


def get_outcome_values(text_column: TextColumn) -> list[str]:
    """Return the sorted unique values, or an empty list if there are too many for an outcome."""
    if len(text_column.unique_values) > 10 * limits.MAX_OUTCOME_VALUES:
        return []
    return sorted(text_column.to_categorical().categories)


def infer_outcome(columns: list[ColumnSpec], text_columns: Mapping[str, TextColumn]) -> Outcome | None:
    """Return the outcome in the one column of `columns` that best matches the outcome keywords, or None."""
    scores = {
        column.name: _score_outcome_candidate(column.name, values)
        for column in columns
        if column.role == "input"
        # A number of courses withdrawn from is a count, not an outcome.
        and not (column.kind == "number" and matches_keyword(column.name, "course_word", "item"))
        and column.name in text_columns
        and 1 <= len(values := get_outcome_values(text_columns[column.name])) <= limits.MAX_OUTCOME_VALUES
    }
    best_names = [name for name, score in scores.items() if score == max(scores.values()) and score >= 2]
    if len(best_names) != 1:
        return None
    return infer_outcome_values(best_names[0], get_outcome_values(text_columns[best_names[0]]))


def infer_outcome_values(name: str, values: list[str]) -> Outcome:
    """Return the outcome in the column `name`. Nothing is at risk unless each of its `values` is understood."""
    meanings = classify_outcome_values(name, values)
    open_values = [value for value, meaning in meanings.items() if meaning is ValueMeaning.OPEN]
    return Outcome(column=name, at_risk=infer_at_risk_values(name, values), open_values=open_values)


def is_final_status(column: ColumnSpec, text_column: TextColumn) -> bool:
    """Return whether `column` records how the studies ended, in which case it is known no earlier than the outcome."""
    if column.role != "input" or column.kind != "category" or column.known_at:
        return False
    values = get_outcome_values(text_column)
    has_final_values = all(any(matches_keyword(value, group) for value in values) for group in ("leaving", "finished"))
    return has_final_values or (
        matches_keyword(column.name, "ending")
        and not matches_keyword(column.name, "earlier_schooling", "theme_finance")
    )


def infer_final_grade_outcome(columns: list[ColumnSpec]) -> Outcome | None:
    """Return the outcome for cut points without a column: the file's last column if it is a grade, else None."""
    last_column = [column for column in columns if column.table is None and column.formula is None][-1]
    is_grade = last_column.role == "input" and last_column.kind == "number" and last_column.theme == "academic"
    return Outcome(column=last_column.name) if is_grade else None


def _score_outcome_candidate(name: str, values: list[str]) -> int:
    # Spanish "baja" means withdrawal, but in a column with "media" it means "low".
    if matches_keyword(name, "earlier_schooling", "quantity") or any(
        matches_keyword(value, "middling") for value in values
    ):
        return 0
    return (
        2 * any(map(is_at_risk_value, values))
        + 2 * matches_keyword(name, "outcome")
        + matches_keyword(name, "maybe_outcome")
    )


def infer_at_risk_values(name: str, values: list[str]) -> tuple[str, ...]:
    """Return the at-risk `values` of the column `name`, or none if any value is not understood."""
    meanings = classify_outcome_values(name, values)
    if ValueMeaning.UNKNOWN in meanings.values():
        return ()
    return tuple(value for value, meaning in meanings.items() if meaning is ValueMeaning.AT_RISK)


def infer_outcome_verb(outcome: Outcome) -> str:
    """Return the past-tense phrase for the at-risk outcome, which completes "171 of them ..."."""
    if outcome.verb:
        return outcome.verb
    if outcome.next_term:
        return f"averaged {' or '.join(outcome.at_risk)} the next term"
    if outcome.cuts:
        return f"ended {' or '.join(outcome.at_risk)}"
    for texts in (outcome.at_risk, (outcome.column,)):
        has_left = any(
            matches_keyword(value, "leaving", "ended", "cancelled", "staying")
            and not matches_keyword(value, "finished")
            for value in texts
        )
        has_failed = any(map(is_failure, texts))
        if has_left or has_failed:
            return " or ".join(["left"] * has_left + ["failed"] * has_failed)
    return "had the at-risk outcome"
