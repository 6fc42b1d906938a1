"""Cuts MIDFIELD and OULAD at a past time, and labels the students enrolled then. It uses no code of the product."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

_MIDFIELD_TERMS_IN_YEAR = 10
_OULAD_KEYS = ["id_student", "code_module", "code_presentation"]


@dataclass(frozen=True)
class Export:
    cohort: Path
    joins: tuple[Path, ...]
    records: Path

    @property
    def arguments(self) -> list[object]:
        joins = [argument for path in self.joins for argument in ("--join", path)]
        return [self.cohort, *joins, "--records", self.records]


@dataclass(frozen=True, eq=False)
class Cut:
    """`truth` has a row for each row of the export's cohort: `is_enrolled`, `is_at_risk` and, optionally, `grade`."""

    name: str
    export: Export
    as_of: str | None
    truth: pd.DataFrame


@dataclass(frozen=True, eq=False)
class RollingCase:
    name: str
    training_export: Export
    training_options: tuple[str, ...]
    cuts: list[Cut]


def write_export(directory: Path, tables: dict[str, pd.DataFrame]) -> Export:
    """Write `tables`, of which the first is the cohort and the last the records, to the new `directory`."""
    directory.mkdir()
    paths = [directory / f"{name}.csv" for name in tables]
    for path, table in zip(paths, tables.values(), strict=True):
        table.to_csv(path, index=False)
    return Export(paths[0], tuple(paths[1:-1]), paths[-1])


def _read_text(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def _sample_ids(ids: pd.Series, fraction: float) -> pd.Series:
    return ids.drop_duplicates().sample(frac=fraction, random_state=0)


def cut_midfield(data_directory: Path, directory: Path, term: int, sample_fraction: float) -> RollingCase:
    """Return the case whose label is no record a year after `term`, and no degree by then."""
    students, degrees, records = (
        _read_text(data_directory / f"midfield/{name}.csv.gz") for name in ("student", "degree", "term")
    )
    record_terms, degree_terms = records["term"].astype(int), degrees["term_degree"].astype(int)
    label_term = term + _MIDFIELD_TERMS_IN_YEAR
    if not ((record_terms == term).any() and (record_terms == label_term).any()):
        raise SystemExit(f"--term needs records in that term and a year later; got {term}.")
    sampled_ids = _sample_ids(students["mcid"], sample_fraction)
    students = students[
        students["mcid"].isin(sampled_ids) & students["mcid"].isin(records["mcid"][record_terms <= term])
    ]
    ids = students["mcid"]
    tables = {
        "student": students,
        "degree": degrees[(degree_terms <= term) & degrees["mcid"].isin(ids)],
        "term": records[(record_terms <= term) & records["mcid"].isin(ids)],
    }
    current = records[record_terms == term].drop_duplicates("mcid").set_index("mcid")
    truth = pd.DataFrame(
        {
            "id": ids,
            "is_enrolled": ids.isin(current.index) & ~ids.isin(tables["degree"]["mcid"]),
            "is_at_risk": ~ids.isin(records["mcid"][record_terms == label_term])
            & ~ids.isin(degrees["mcid"][degree_terms <= label_term]),
            "grade": pd.to_numeric(ids.map(current["gpa_cumul"]), errors="coerce"),
        }
    ).reset_index(drop=True)
    export = write_export(directory / "midfield", tables)
    return RollingCase("MIDFIELD", export, ("--enrolled-after", "1"), [Cut(f"term {term}", export, None, truth)])


def cut_oulad(
    data_directory: Path, directory: Path, presentation: str, days: list[int], sample_fraction: float
) -> RollingCase:
    """Return the case that trains on the presentations before `presentation`. The label is Fail or Withdrawn."""
    students, registrations, assessments, submissions = (
        _read_text(data_directory / f"oulad/{name}.csv")
        for name in ("studentInfo", "studentRegistration", "assessments", "studentAssessment")
    )
    if presentation not in sorted(set(students["code_presentation"]))[1:]:
        raise SystemExit(f"--presentation must be one of OULAD's, other than the first; got {presentation}.")
    students = students[students["id_student"].isin(_sample_ids(students["id_student"], sample_fraction))]

    def select_tables(cohort: pd.DataFrame) -> dict[str, pd.DataFrame]:
        schedule = assessments[assessments["code_presentation"].isin(cohort["code_presentation"])]
        is_selected = submissions["id_assessment"].isin(schedule["id_assessment"])
        return {
            "studentInfo": cohort,
            "studentRegistration": cohort[_OULAD_KEYS].merge(registrations, how="left")[registrations.columns],
            "assessments": schedule,
            "studentAssessment": submissions[is_selected & submissions["id_student"].isin(cohort["id_student"])],
        }

    current = students[students["code_presentation"] == presentation].reset_index(drop=True)
    cuts = []
    for day in days:
        tables = select_tables(current.drop(columns="final_result"))
        leaving_days = tables["studentRegistration"]["date_unregistration"]
        has_left = pd.to_numeric(leaving_days, errors="coerce") <= day
        tables["studentRegistration"]["date_unregistration"] = np.where(has_left, leaving_days, "")
        records = tables["studentAssessment"]
        tables["studentAssessment"] = records[records["date_submitted"].astype(int) <= day]
        is_at_risk = current["final_result"].isin(["Fail", "Withdrawn"])
        truth = pd.DataFrame({"id": current["id_student"], "is_enrolled": ~has_left, "is_at_risk": is_at_risk})
        export = write_export(directory / f"oulad_day_{day}", tables)
        cuts.append(Cut(f"{presentation}, day {day}", export, f"day:{day}", truth))
    past_tables = select_tables(students[students["code_presentation"] < presentation])
    return RollingCase("OULAD", write_export(directory / "oulad", past_tables), (), cuts)
