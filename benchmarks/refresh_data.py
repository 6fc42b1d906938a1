"""A simulated student system, whose weekly exports the refresh benchmark reads."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from core.ingestion.readers.dispatch import InputFile
from core.model_file.archive import read_model
from core.workflows.refresh.configuration import save_plan, save_source
from core.workspace.database.connection import WorkspaceSession
from core.workspace.repositories.models import add_model
from core.workspace.repositories.refresh.plans import PlanSettings
from core.workspace.repositories.refresh.sources import Source

CONNECTION_VARIABLE = "STAYCOURSE_CONNECTION_SIS"
TRAINING_OPTIONS = ("--outcome", "outcome", "--at-risk", "Fail", "--intake", "cohort")
CASELOAD_SIZE = 300
_PAST_INTAKES, _CURRENT_INTAKE = ("Fall 2021", "Fall 2022", "Fall 2023", "Fall 2024"), "Fall 2025"
_PROGRAMMES = ("Biology", "Business", "Computer Science", "Education", "Engineering", "History", "Nursing")
_SYLLABLES = ("an", "bel", "cor", "da", "el", "fin", "go", "ha", "is", "jo", "ka", "li", "mar", "no", "ra", "sen")


def make_advisor_email(index: int) -> str:
    return f"advisor{index}@example.edu"


class StudentSystem:
    """Each student gains a record for each course every week. Only a past system has outcomes."""

    def __init__(self, student_count: int, week_count: int, course_count: int, *, is_past: bool = False) -> None:
        rng = np.random.default_rng(int(is_past))
        ability, self._engagement = rng.normal(size=(2, student_count))
        ids = np.char.add("P" if is_past else "C", np.arange(1_000_000, 1_000_000 + student_count).astype(str))
        names = [
            f"{''.join(parts[:2])} {''.join(parts[2:])}".title() for parts in rng.choice(_SYLLABLES, (student_count, 5))
        ]
        self._students = pd.DataFrame(
            {
                "student_id": ids,
                "name": names,
                "email": [f"{name.replace(' ', '.').lower()}{row}@example.edu" for row, name in enumerate(names)],
                "advisor": [make_advisor_email(row // CASELOAD_SIZE) for row in range(student_count)],
                "programme": rng.choice(_PROGRAMMES, student_count),
                "cohort": rng.choice(_PAST_INTAKES, student_count) if is_past else _CURRENT_INTAKE,
                "entry_score": (70 + 6 * ability + rng.normal(0, 8, student_count)).round().astype(int),
                "commute_km": rng.gamma(2, 8, student_count).round(1),
                "scholarship": rng.choice(["Yes", "No"], student_count),
            }
        )
        if is_past:
            is_failing = ability + self._engagement + rng.normal(0, 2, student_count) < -1.5
            self._students["outcome"] = np.where(is_failing, "Fail", "Pass")
        rows, weeks, courses = np.indices((student_count, week_count, course_count)).reshape(3, -1)
        self.records = pd.DataFrame(
            {
                "student_id": pd.Categorical.from_codes(rows, ids),
                "week": weeks + 1,
                "course": pd.Categorical.from_codes(courses, [f"C{101 + index}" for index in range(course_count)]),
                "clicks": rng.poisson(np.exp(2.5 + 0.4 * self._engagement[rows])),
                "score": rng.normal(65 + 8 * ability[rows], 15).clip(0, 100).round().astype(int),
            }
        )

    def export_students(self, week: int) -> pd.DataFrame:
        """Return the students. One feature changes for everyone each week, and so does every risk."""
        noise = np.random.default_rng([week, 1]).normal(0, 6, len(self._students))
        return self._students.assign(attendance=(75 + 8 * self._engagement + noise).clip(0, 100).round(1))

    def write_files(self, directory: Path, week: int) -> list[str]:
        """Write the export of `week` as CSV files, and return the command-line arguments that name them."""
        directory.mkdir(parents=True)
        self.export_students(week).to_csv(directory / "students.csv", index=False)
        records = pa.Table.from_pandas(self.records[self.records["week"] <= week], preserve_index=False)
        pyarrow.csv.write_csv(records, directory / "activity.csv")
        return [str(directory / "students.csv"), "--records", str(directory / "activity.csv")]

    def write_database(self, path: Path, week: int) -> None:
        """Bring the SQLite database at `path` to `week`. Its `activity` view is in student order."""
        is_new = not path.exists()
        with closing(sqlite3.connect(path)) as connection, connection:
            if is_new:
                connection.execute(
                    "CREATE TABLE records (student_id TEXT, week INT, course TEXT, clicks INT, score INT)"
                )
                rows = zip(*(column.tolist() for _, column in self.records.items()), strict=True)
                connection.executemany("INSERT INTO records VALUES (?, ?, ?, ?, ?)", rows)
            self.export_students(week).to_sql("students", connection, index=False, if_exists="replace")
            connection.execute("DROP VIEW IF EXISTS activity")
            connection.execute(f"CREATE VIEW activity AS SELECT * FROM records WHERE week <= {week:d}")


def create_plan(session: WorkspaceSession, model_path: Path) -> None:
    """Save the model, the two sources and the plan that refreshes the default list from them."""
    model_id = add_model(session, "Model", read_model(InputFile.from_path(model_path)))
    students_id, activity_id = (
        save_source(session, Source(name, "sis", f"SELECT * FROM {name}")) for name in ("students", "activity")
    )
    save_plan(session, "Main", PlanSettings(model_id, students_id, record_source_ids=(activity_id,)))
