"""Facts in records by term: a fall in the grade average, and a new probation."""

from collections.abc import Iterator

import numpy as np

from ...dataset.features.record_window import RecordWindow
from ...dataset.keywords import matches_keyword
from ...dataset.layout.schema import ColumnSpec
from ...dataset.layout_inference.feature_builder import GRADES_FACT
from ..reasons.themes import find_standing
from ..records.columns import find_credit_headers
from .facts import MIN_GPA_FALL_PERCENT, AlertKind
from .record_view import RecordView, RowFact

_SCALE_MAXIMA = (1, 4, 5, 7, 10, 20, 30, 100)
# Some scales have a grade above their nominal maximum, such as 4.3.
_SCALE_TOLERANCE = 1.1


def iterate_gpa_falls(view: RecordView) -> Iterator[RowFact]:
    """Yield a fact for each student whose latest graded term is recent, and worse than their graded term before it."""
    column = view.find_column(
        lambda column: column.formula == "mean" and column.fact == GRADES_FACT and column.direction != 0
    )
    if column is None:
        return
    terms, grades = _select_main_terms(view.window), view.window.source.read_values(column).numbers
    graded = terms.filter(~np.isnan(grades[terms.indices]))
    if not len(graded.indices):
        return
    weights = _read_grade_weights(view, column)
    latest, previous = (
        part.compute_mean(grades[part.indices], weights[part.indices])
        for part in (graded.latest, graded.earlier.latest)
    )
    percents = np.round(100 * column.direction * (latest - previous) / _find_scale_max(grades[graded.indices]), 6)
    # The first grades of a term that is still running are not its average.
    course_counts = terms.compute_sum(terms.days == graded.last_days[terms.students])
    is_complete = 2 * graded.latest.record_counts >= course_counts
    noun = "GPA" if matches_keyword(column.operands[0], "average") else "Grade average"
    verb = "fell" if column.direction < 0 else "worsened"
    term_ids = _identify_latest_terms(graded)
    for index in np.flatnonzero((percents >= MIN_GPA_FALL_PERCENT) & is_complete & _is_recent(graded)):
        summary = f"{noun} {verb} from {previous[index]:.2f} to {latest[index]:.2f}"
        yield view.build_fact(
            graded.cohort_rows[index], AlertKind.GPA_FALL, f"{term_ids[index]:.0f}", summary, percents[index]
        )


def _read_grade_weights(view: RecordView, column: ColumnSpec) -> np.ndarray:
    """Return the weights of the average on the student's page: the layout's own, or else the credits attempted."""
    source = view.window.source
    is_in_layout = any(other.formula == "mean" and other.operands == column.operands for other in view.layout_columns)
    header = column.weight if is_in_layout else find_credit_headers(source)[0]
    return source.read_weights(header) if header else np.ones(len(source.days))


def _find_scale_max(grades: np.ndarray) -> float:
    top_grade = float(np.quantile(grades, 0.99, method="higher"))
    return next((maximum for maximum in _SCALE_MAXIMA if top_grade <= _SCALE_TOLERANCE * maximum), top_grade)


def iterate_new_probations(view: RecordView) -> Iterator[RowFact]:
    """Yield a fact for each student whose latest standing is a recent probation, after a term without a sanction."""
    terms = _select_main_terms(view.window)
    for column in _list_standing_columns(view):
        values = view.window.source.read_categories(column)
        standings = [find_standing(column, value) for value in values.categories]
        if "probation" not in standings:
            continue
        is_probation = np.array([*(standing == "probation" for standing in standings), False])[values.codes]
        is_sanction = np.array([*map(bool, standings), False])[values.codes]
        stated = terms.filter(values.codes[terms.indices] >= 0)
        # A blank standing in the previous term is no sanction.
        latest, previous = stated.latest, terms.filter(terms.days < stated.last_days[terms.students]).latest
        is_new = latest.has_any(is_probation[latest.indices]) & ~previous.has_any(is_sanction[previous.indices])
        term_ids = _identify_latest_terms(stated)
        for index in np.flatnonzero(is_new & _is_recent(stated)):
            row = terms.cohort_rows[index]
            yield view.build_fact(row, AlertKind.PROBATION, f"{term_ids[index]:.0f}", "Newly on probation", 0)


def _list_standing_columns(view: RecordView) -> list[ColumnSpec]:
    """Return the table's columns that may state a standing. A protected one never raises an alert."""
    records = view.records
    columns = {
        column.name: ColumnSpec(name=column.name, kind="category", operands=(column.name,))
        for column in records.table.columns.values()
        if matches_keyword(column.name, "standing", "sanction")
    }
    for column in view.layout_columns:
        if column.kind == "category":
            header = records.get_column(column.operands[0]).name
            if column.role == "protected" or column.sensitive:
                columns.pop(header, None)
            elif header in columns or column.theme == "academic":
                columns[header] = column
    return list(columns.values())


def _select_main_terms(window: RecordWindow) -> RecordWindow:
    return window.filter(~window.source.is_short_session[window.indices])


def _compute_latest_term_numbers(window: RecordWindow) -> np.ndarray:
    return np.ceil(window.last_days * window.source.layout.terms_per_year / 365)


def _is_recent(window: RecordWindow) -> np.ndarray:
    """The term before the as-of term counts too, since a term has no results until it ends."""
    return window.term_numbers - _compute_latest_term_numbers(window) <= 1


def _identify_latest_terms(window: RecordWindow) -> np.ndarray:
    """Return the calendar term of each student's latest record or, without a calendar, their own term number."""
    if window.source.records.spec.seasons:
        return window.compute_max(window.source.records.time.terms[window.indices])
    return _compute_latest_term_numbers(window)
