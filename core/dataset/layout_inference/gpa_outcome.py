"""Infers the records and columns from which next term's GPA is forecast."""

from ...errors import InputError
from ...findings import Hint
from ..keywords import matches_keyword
from ..labels.next_term_gpa import DEFAULT_GPA_CUTS
from ..labels.outcomes import format_cut_labels
from ..layout.schema import Layout, NextTermGpaOutcome, Outcome, TableSpec


def _find_headers(spec: TableSpec, keyword: str) -> list[str]:
    excluded_headers = (*spec.keys, *spec.time)
    return [
        name
        for name in spec.headers
        if name not in excluded_headers and matches_keyword(name, keyword) and not matches_keyword(name, "cumulative")
    ]


def find_grade_column(spec: TableSpec) -> str | None:
    return max(_find_headers(spec, "grade"), key=lambda name: matches_keyword(name, "average"), default=None)


def find_gpa_source(layout: Layout) -> NextTermGpaOutcome | None:
    """Return the term records to forecast from, or None. A term GPA column is preferred to course grades."""
    candidates = []
    for spec in layout.tables:
        if spec.use == "records" and spec.unit == "term" and (grade_header := find_grade_column(spec)):
            credit_headers = [
                name
                for name in _find_headers(spec, "credits")
                if not matches_keyword(name, "earned") and name != grade_header
            ]
            credit_header = max(credit_headers, key=lambda name: matches_keyword(name, "attempted"), default=None)
            candidates.append(NextTermGpaOutcome(table=spec.name, grade=grade_header, credits=credit_header))
    return max(candidates, key=lambda rule: matches_keyword(rule.grade, "average"), default=None)


def create_next_term_outcome(layout: Layout) -> Outcome:
    """Return the GPA outcome with `DEFAULT_GPA_CUTS`. Raises `InputError` if `layout` has no graded term records."""
    rule = find_gpa_source(layout)
    if rule is None:
        raise InputError(
            t"To forecast next term's GPA, give records with a term and a grade or GPA on each row{Hint('--records')}."
        )
    return Outcome(
        column="Next term's GPA", cuts=DEFAULT_GPA_CUTS, at_risk=format_cut_labels(DEFAULT_GPA_CUTS)[:1], next_term=rule
    )
