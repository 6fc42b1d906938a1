"""The question for an outcome whose at-risk values are not known."""

from ...errors import Answer, UnresolvedQuestionError, format_names
from ...findings import Cells, Hint
from ..cohort import Cohort
from ..layout.schema import Outcome
from ..outcome_values import ValueMeaning, classify_outcome_values
from .outcomes import read_outcome


def build_outcome_question(cohort: Cohort, outcome: Outcome, classes: list[str]) -> UnresolvedQuestionError:
    """Return the question of what is at risk and what is open. `classes` are the values frequent enough to train on."""
    values = classes if outcome.table else list(read_outcome(outcome, cohort.text_columns[outcome.column]).categories)
    meanings = classify_outcome_values(outcome.column, values)
    at_risk = [value for value, meaning in meanings.items() if meaning is ValueMeaning.AT_RISK]
    unknown = [value for value, meaning in meanings.items() if meaning is ValueMeaning.UNKNOWN]
    at_risk_answer = Answer("Outcomes at risk", value_option="at_risk", choices=values, is_multiple=True)
    if len(values) <= 2 or (len(classes) <= 2 and not at_risk):
        return UnresolvedQuestionError(
            "at-risk-unknown",
            t"Which value of '{outcome.column}' means at risk? Choose among {Cells(values, 20)}{Hint('--at-risk')}.",
            [at_risk_answer],
        )
    answers = [Answer("Still open (answer this first)", value_option="open", choices=values, is_multiple=True)]
    cause = t""
    if at_risk and unknown:
        cause = t"The meaning of {Cells(unknown, 20)} is not known. "
        names = format_names(unknown, 3)
        answers[:0] = [
            Answer(f"{names}: at risk", {"at_risk": [*at_risk, *unknown]}),
            Answer(f"{names}: not at risk", {"at_risk": at_risk}),
            Answer(f"{names}: still open", {"at_risk": at_risk, "open": unknown}),
        ]
    return UnresolvedQuestionError(
        "at-risk-unknown",
        cause + t"Which value of '{outcome.column}' means at risk? Choose all that do among "
        t"{Cells(values, 20)}{Hint('--at-risk')}, and any whose outcome is still open{Hint('--open')}. The others "
        t"count as not at risk.",
        [*answers, at_risk_answer],
    )
