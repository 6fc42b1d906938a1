"""Infers the entries of the grade scale from the codes in the files."""

from ...ingestion.parsers.grades import has_grade_f
from ...ingestion.parsers.normalization import normalize_category
from ..cohort import Cohort
from ..concealment import match_key
from ..layout.schema import Grade, Layout
from ..values.grade_scale import PASS_MARK_WITHOUT_E
from ..values.grade_sources import count_grade_codes, list_grade_columns


def infer_grade_scale(cohort: Cohort, saved_layout: Layout | None) -> dict[str, Grade]:
    """Return the layout's scale, plus the recognised codes of the columns that `saved_layout` does not describe.

    A code whose meaning differs between columns is not listed, and so keeps its meaning in each.
    """
    scale = cohort.layout.grades
    listed_keys = set(map(normalize_category, scale))
    saved_tables = {spec.name for spec in saved_layout.tables} if saved_layout else set()
    columns = list_grade_columns(cohort)
    cohort_codes = [code for table, text_column in columns if table is None for code in text_column.unique_values]
    spellings: dict[str, str] = {}
    meanings: dict[str, set[Grade | None]] = {}
    for table, text_column in columns:
        is_saved = table in saved_tables if table else bool(saved_layout and saved_layout.find_column(text_column.name))
        is_e_passing = has_grade_f(text_column.unique_values if table else cohort_codes)
        for usage in count_grade_codes(text_column, scale):
            grade, key = usage.grade, normalize_category(usage.code)
            if grade and grade.points and grade.points < PASS_MARK_WITHOUT_E and not is_e_passing:
                grade = grade.copy_with(result="fail")
            spellings.setdefault(key, usage.code)
            meanings.setdefault(key, set()).add(None if is_saved else grade)
    return scale | {
        spellings[key]: grade
        for key, (grade, *other_meanings) in sorted(meanings.items())
        if grade and not other_meanings and match_key(key, listed_keys) not in listed_keys
    }
