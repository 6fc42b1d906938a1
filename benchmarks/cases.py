"""Public and simulated benchmark cases, split once here so that every tool gets the same rows and columns."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from core.dataset.layout.storage import load_builtin_layouts
from core.dataset.layout_resolution.options import LayoutOptions
from core.dataset.layout_resolution.resolution import resolve_layout
from core.dataset.simulation import simulate_university
from core.ingestion.readers.dispatch import InputFile, read_sources
from core.ingestion.table import SourceTables
from core.workflows.datasets.validation import validate_cohort


@dataclass(frozen=True)
class Case:
    name: str
    train: pd.DataFrame
    test: pd.DataFrame
    outcome: str
    at_risk: str
    categories: list[str]


def generate_random_splits(
    name: str, students: pd.DataFrame, outcome: str, at_risk: str, categories: list[str], split_count: int
) -> Iterator[Case]:
    for seed in range(split_count):
        train, test = train_test_split(students, test_size=0.2, stratify=students[outcome], random_state=seed)
        yield Case(name, train, test, outcome, at_risk, categories)


def load_tabular_cases(data_directory: Path, uci_split_count: int) -> Iterator[Case]:
    uci = pd.read_csv(data_directory / "uci697/data.csv", sep=";").rename(columns=str.strip)
    categories = [column.name for column in load_builtin_layouts()["uci697"].columns if column.codes]
    for name, students in (("UCI, two classes", uci[uci["Target"] != "Enrolled"]), ("UCI, three classes", uci)):
        yield from generate_random_splits(name, students, "Target", "Dropout", categories, uci_split_count)

    midfield = pd.read_csv(data_directory / "midfield/first_year.csv")
    is_test = midfield["cohort"] >= 2014
    midfield = _drop_columns(midfield, r"mcid|cohort|sex|race|age_desc|us_citizen|term2_.*")
    yield Case("MIDFIELD", midfield[~is_test], midfield[is_test], "returned_fall_year2", "0", ["cip6"])

    us = pd.read_excel(data_directory / "us_attrition/Student.xlsx", engine="calamine")
    is_test = us["FIRST_TERM"] >= 200908
    us = _drop_columns(
        us, r"STUDENT IDENTIFIER|FIRST_TERM|STDNT_(AGE|GENDER|BACKGROUND)|INTERNATIONAL_STS|.*_S|SECOND_TERM.*"
    )
    yield Case(
        "US attrition", us[~is_test], us[is_test], "RETURNED_2ND_YR", "0", ["FATHER_HI_EDU_CD", "MOTHER_HI_EDU_CD"]
    )


def load_derived_cases(data_directory: Path) -> Iterator[Case]:
    """Yield raw files that StayCourse flattens into one table, with its own holdout split."""
    oulad = read_sources(
        InputFile.from_path(data_directory / "oulad/studentInfo.csv"),
        [InputFile.from_path(data_directory / f"oulad/{name}.csv") for name in ("studentRegistration", "assessments")],
        [InputFile.from_path(data_directory / "oulad/studentAssessment.csv")],
    )
    yield _flatten_sources("OULAD day 30, four classes", oulad, LayoutOptions(checkpoint="day:30"), "Withdrawn")
    day_90 = _flatten_sources("OULAD day 90, two classes", oulad, LayoutOptions(checkpoint="day:90"))
    yield day_90
    train, test = (
        _drop_columns(frame.query("code_module == 'EEE'"), "code_module") for frame in (day_90.train, day_90.test)
    )
    yield replace(day_90, name="OULAD, one module", train=train, test=test, categories=day_90.categories[1:])
    maths = read_sources(InputFile.from_path(data_directory / "uci_performance/student-mat.csv"))
    maths_case = _flatten_sources("student-mat", maths, LayoutOptions(cut=[10]))
    all_rows = pd.concat([maths_case.train, maths_case.test]).sort_index()
    yield from generate_random_splits(
        maths_case.name, all_rows, maths_case.outcome, maths_case.at_risk, maths_case.categories, 5
    )
    past = read_sources(InputFile("past.csv", simulate_university().to_csv_files()["past.csv"]))
    simulated = _flatten_sources("Simulated, 4,000", past, LayoutOptions())
    yield simulated
    yield replace(simulated, name="Simulated, 300", train=simulated.train.sample(300, random_state=0))


def _flatten_sources(name: str, sources: SourceTables, options: LayoutOptions, at_risk: str | None = None) -> Case:
    """Without `at_risk`, the outcome is binarised."""
    plan = validate_cohort(sources, resolve_layout(sources, options).layout).plan
    assert plan is not None
    dataset = plan.build_dataset()
    outcomes = np.asarray(plan.labels.outcomes) if at_risk else np.where(dataset.is_at_risk, "Left", "Stayed")
    table = dataset.values.assign(result=outcomes)
    categories = [column.name for column in dataset.columns if column.kind == "category"]
    return Case(
        name, table.iloc[plan.split.train], table.iloc[plan.split.test], "result", at_risk or "Left", categories
    )


def _drop_columns(students: pd.DataFrame, pattern: str) -> pd.DataFrame:
    return students.loc[:, ~students.columns.str.fullmatch(pattern)]
