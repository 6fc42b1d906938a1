"""Parses an institution's own rule, such as "GPA below 2.0", and evaluates it on the holdout set."""

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd

from ...dataset.layout.schema import ColumnSpec
from ...errors import InputError, format_names
from ...ingestion.parsers.grades import parse_letter_grade
from ...ingestion.parsers.normalization import normalize_category, normalize_header
from ...modeling.preprocessing.encoder import convert_to_numbers
from ..statistics.bootstrap import BootstrapEvaluator
from ..statistics.estimates import RecallAtKCurve, Verdict

_OPERATORS = {
    "<=|≤|at most|up to|no more than": operator.le,
    ">=|≥|at least": operator.ge,
    "<|below|under|less than|lower than": operator.lt,
    ">|above|over|more than|greater than|higher than": operator.gt,
    "!=|≠|is not": operator.ne,
    "==|=|is|equals": operator.eq,
}
_OPERATOR_ALIASES = "|".join(
    rf"\b{alias}\b" if alias[0].isalpha() else alias for aliases in _OPERATORS for alias in aliases.split("|")
)
_OPERATOR_PATTERN = rf"(?:\bis\s+(?=(?:{_OPERATOR_ALIASES})))?({_OPERATOR_ALIASES})"
_AT_MOST_WORDS = ("below", "less", "lower", "under", "fewer")
_BOUND_WORDS = "|".join((*_AT_MOST_WORDS, "above", "more", "higher", "over", "greater"))
# The end of a condition such as "GPA 2.0 or below".
_BOUND_PATTERN = rf"(?:{_BOUND_WORDS})(?:\s*$|\s+(?:and|or)\s)"
_TEST_PATTERN = rf"{_OPERATOR_PATTERN}|\s(?:and|or)\s+{_BOUND_PATTERN}"
_POSTFIX_PATTERN = rf"(.+?)(?:\s*=|\s+(?:is|of|at))?\s+(\S+(?: %)?)\s+(?:and|or)\s+({_BOUND_WORDS})"
_SYNTAX_HINT = "Type a column, a test and a value, such as: GPA below 2.0. Join several with and, or."


@dataclass(frozen=True)
class RuleEvaluation:
    """`model_true_positives` is counted among the model's `flagged_count` highest risks."""

    description: str
    flagged_count: int
    true_positives: int
    recall_at_k: RecallAtKCurve
    model_true_positives: int
    verdict: Verdict


def evaluate_rule(
    expression: str,
    columns: Sequence[ColumnSpec],
    values: pd.DataFrame,
    risk: np.ndarray,
    evaluator: BootstrapEvaluator,
) -> RuleEvaluation:
    """Compare the rule `expression` with the model's `risk`. "and" binds tighter than "or"; a missing value matches no
    condition.

    Raises `InputError` if the rule is invalid, or flags all rows or none.
    """
    clauses = [
        [_evaluate_condition(condition, columns, values) for condition in _split_expression(clause, "and")]
        for clause in _split_expression(expression, "or")
    ]
    flagged = reduce(operator.or_, (reduce(operator.and_, (mask for _, mask in clause)) for clause in clauses))
    description = " or ".join(" and ".join(text for text, _ in clause) for clause in clauses)
    flagged_count = int(flagged.sum())
    if flagged_count in (0, len(flagged)):
        raise InputError(
            f"“{description}” flags {'every' if flagged_count else 'no'} held-out student. Check the value's scale."
        )
    model_recalls, rule_recalls = (
        evaluator.compute_recall_at_k(scores, np.array([flagged_count]))[:, 0]
        for scores in (risk, flagged.astype(float))
    )
    true_positives = int(evaluator.is_at_risk[flagged].sum())
    return RuleEvaluation(
        description,
        flagged_count,
        true_positives,
        evaluator.compute_recall_curve(flagged.astype(float), flagged_count),
        evaluator.count_true_positives_at_k(risk, flagged_count),
        evaluator.classify_gain(model_recalls - rule_recalls),
    )


def _split_expression(expression: str, keyword: str) -> list[str]:
    """Split `expression` at `keyword`, except where that is inside a column name or a value."""
    parts: list[str] = []
    for fragment in re.split(rf"\s+{keyword}\s+(?!\s|{_BOUND_PATTERN})", expression.strip(), flags=re.IGNORECASE):
        if parts and not all(re.search(_TEST_PATTERN, operand, re.IGNORECASE) for operand in (parts[-1], fragment)):
            parts[-1] += f" {keyword} {fragment}"
        else:
            parts.append(fragment)
    return parts


def _evaluate_condition(condition: str, columns: Sequence[ColumnSpec], values: pd.DataFrame) -> tuple[str, np.ndarray]:
    # A column name may contain an operator, as "Tuition fees up to date" does, so the last match is tried first.
    parses = [
        (condition[: match.start()], match[1].lower(), condition[match.end() :].strip(" '\"“”"))
        for match in re.finditer(_OPERATOR_PATTERN, condition, re.IGNORECASE)
    ][::-1]
    parses = [parse for parse in parses if parse[0].strip() and parse[2]]
    if postfix := re.fullmatch(_POSTFIX_PATTERN, condition.strip(), re.IGNORECASE):
        # A category can have a value such as "25 or over".
        candidates = _find_columns(postfix[1], columns)
        if not (parses and candidates) or any(item.kind != "category" or item.letter_grades for item in candidates):
            parses.insert(
                0, (postfix[1], "at most" if postfix[3].lower() in _AT_MOST_WORDS else "at least", postfix[2])
            )
    if not parses:
        raise InputError(f"'{condition}' is not a rule. {_SYNTAX_HINT}")
    name, alias, value = next((parse for parse in parses if _find_columns(parse[0], columns)), parses[0])
    if len(matches := _find_columns(name, columns)) != 1:
        problem = "could mean" if matches else "is none of the model's columns, which are"
        raise InputError(
            f"'{name.strip()}' {problem} {format_names((column.title for column in matches or columns), 40)}."
        )
    column, comparator = (
        matches[0],
        next(comparator for aliases, comparator in _OPERATORS.items() if alias in aliases.split("|")),
    )
    series, description = values[column.name], f"{column.title} {alias} {value}"
    if column.kind == "category" and comparator in (operator.eq, operator.ne):
        categories = [
            category
            for category in series.cat.categories
            if normalize_category(value)
            in (normalize_category(category), normalize_category(column.get_value_name(category)))
        ]
        if not categories:
            raise InputError(
                f"'{column.title}' is never '{value}'. "
                f"It is {format_names(map(column.get_value_name, series.cat.categories), 20)}."
            )
        return description, (comparator(series.isin(categories), True) & series.notna()).to_numpy()
    if column.kind == "category" and not column.letter_grades:
        raise InputError(f"'{column.title}' is a category. Test it with: is, is not.")
    numbers = convert_to_numbers(series)
    recorded = numbers[~np.isnan(numbers)]
    is_fraction = _is_fraction(column, recorded)
    threshold = _parse_threshold(value, column)
    # A ratio is stored as a fraction and displayed as a percentage, so "under 50" means 50%.
    if is_fraction and ("%" in value or (column.formula == "ratio" and threshold > 1)):
        description, threshold = f"{column.title} {alias} {threshold:g}%", threshold / 100
    elif column.formula == "ratio" and "%" in value:
        threshold /= 100
    # Missing values are never flagged, so the check of the whole rule would miss this.
    if len(recorded) and not recorded.min() <= threshold <= recorded.max() and comparator(recorded, threshold).all():
        raise InputError(
            f"“{description}” flags every held-out student who has a value. "
            f"The values run from {recorded.min():g} to {recorded.max():g}."
        )
    return description, comparator(numbers, threshold) & ~np.isnan(numbers)


def _is_fraction(column: ColumnSpec, recorded: np.ndarray) -> bool:
    """A few values of a ratio can exceed 1, as when a student passes more units than they enrolled in."""
    return len(recorded) > 0 and bool(np.quantile(recorded, 0.9 if column.formula == "ratio" else 1) <= 1)


def _find_columns(query: str, columns: Sequence[ColumnSpec]) -> list[ColumnSpec]:
    key = normalize_header(query)
    keys = [(column, normalize_header(column.name), normalize_header(column.title)) for column in columns]
    exact_matches = [column for column, *names in keys if key in names]
    return exact_matches or [column for column, *names in keys if key and any(key in name for name in names)]


def _parse_threshold(text: str, column: ColumnSpec) -> float:
    if column.letter_grades and not np.isnan(points := parse_letter_grade(text)):
        return points
    if not re.fullmatch(r"-?\d*[.,]?\d+ ?%?", text):
        raise InputError(f"'{text}' is not a number. {_SYNTAX_HINT}")
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text):
        raise InputError(f"The comma in '{text}' could mark decimals or thousands. Type it with a point, or without.")
    return float(text.rstrip(" %").replace(",", "."))
