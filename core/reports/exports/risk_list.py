"""A stored risk list as a table to download."""

import pandas as pd

from ...outreach.playbook import Playbook
from ...scoring.scored_student import ScoredStudent

_REQUIRED_COLUMNS = ("rank", "student_id", "risk", "band", "reasons", "actions", "notes")


def build_risk_list_table(students: list[ScoredStudent], playbook: Playbook) -> pd.DataFrame:
    """Return a row for each student. Optional columns that are empty, such as names, are omitted."""
    attribute_names = ("rank", "student_id", "other_ids", "name", "contact", "advisor", "programme", "risk", "band")
    columns: dict[str, list[object]] = {
        name: [getattr(student, name) for student in students] for name in attribute_names
    }
    columns["reasons"] = [" | ".join(student.reasons) for student in students]
    columns["actions"] = [playbook.format_interventions(student.band, student.themes) for student in students]
    columns["notes"] = [student.notes for student in students]
    columns["outcome"] = [student.outcome for student in students]
    return pd.DataFrame({name: values for name, values in columns.items() if name in _REQUIRED_COLUMNS or any(values)})
