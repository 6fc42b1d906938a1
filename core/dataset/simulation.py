"""A synthetic university for the demo and the tests. No student in it is real.

Latent traits (ability, engagement, financial strain, fit) drive both the records and attrition, much of which is
random, so a model can do about as well as on real first-term data and no better.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..errors import InputError
from ..ingestion import limits
from ..ingestion.table import Table

DEFAULT_STUDENT_COUNT = 6000
STUDENT_ADDRESS_SUFFIX = "@example.edu"
_YEARS = np.arange(2021, 2027)
_MAX_COURSES_PER_TERM = 6
_PROGRAMMES = {
    "Business": ("BUS", 0.0),
    "Computer Science": ("CSC", -0.35),
    "Education": ("EDU", 0.25),
    "Engineering": ("ENG", -0.45),
    "Fine Arts": ("ART", 0.2),
    "Nursing": ("NUR", 0.1),
    "Psychology": ("PSY", 0.05),
}
_GIVEN_NAMES = (
    "Aisha Alex Amara Ana Arjun Ben Camila Chen Daniel Elif Emma Fatima Felix Grace Hana Ibrahim Ines Isaac Jamal "
    "Jin José Kai Lena Liam Lucia Maya Mei Mohamed Nadia Noah Olga Omar Priya Rafael Ruth Sam Sofia Tariq Yuki Zoë"
)
_FAMILY_NAMES = (
    "Adeyemi Ali Andersen Baker Chowdhury Cohen Costa Diallo Dubois Evans Fischer García Haddad Hughes Ito Jones "
    "Kaur Khan Kim Kowalski Li Mensah Müller Nguyen Novak O'Brien Okafor Patel Petrov Rossi Santos Silva Singh "
    "Smith Tanaka Torres Walker Wang Williams Yilmaz"
)


@dataclass(frozen=True)
class SimulatedDataset:
    past: pd.DataFrame
    current: pd.DataFrame
    records: pd.DataFrame

    def to_csv_files(self) -> dict[str, bytes]:
        return {f"{name}.csv": frame.to_csv(index=False).encode() for name, frame in vars(self).items()}


def has_real_addresses(table: Table) -> bool:
    """Return whether most of `table`'s e-mail addresses are outside the reserved domain that the simulations use."""
    column = table.get("email")
    if column is None:
        return False
    addresses = pd.Series(column.to_strings()[column.is_filled], dtype=str)
    return bool(addresses.str.endswith(STUDENT_ADDRESS_SUFFIX).sum() < len(addresses) / 2)


def simulate_university(
    student_count: int = DEFAULT_STUDENT_COUNT, seed: int = 0, bias: float = 0.0
) -> SimulatedDataset:
    """Return five past intakes with known outcomes, and a current one at the end of its first term.

    `bias` raises women's log-odds of leaving for a reason that no record shows, for a fairness audit to find. Raises
    `InputError` if `student_count` is out of range.
    """
    if not 12 <= student_count <= limits.MAX_COHORT_ROWS:
        raise InputError(
            f"The number of simulated students must be from 12 to {limits.MAX_COHORT_ROWS:,}; got {student_count:,}."
        )
    rng, n = np.random.default_rng(seed), student_count
    year = _YEARS[np.arange(n) * len(_YEARS) // n]
    programme = rng.integers(len(_PROGRAMMES), size=n)
    ability, engagement, strain, fit = rng.normal(size=(4, n))
    scholarship = rng.random(n) < sigmoid(-1.2 + 0.6 * ability)
    work_hours = np.clip(np.round(6 + 6 * strain + rng.normal(0, 7, n)), 0, 40)
    fees_overdue = np.where(
        rng.random(n) < sigmoid(-2 + 1.3 * strain - scholarship), np.round(rng.gamma(2, 600, n), -1), 0
    )
    first_choice = rng.random(n) < sigmoid(1.2 + 1.5 * fit)
    grade_offset = np.array([shift for _, shift in _PROGRAMMES.values()])[programme]
    mean_grade = 2.7 + 0.55 * ability + 0.3 * engagement + 0.1 * fit - 0.012 * work_hours + grade_offset
    course_count = rng.choice([3, 4, 5, 6], n, p=[0.06, 0.24, 0.55, 0.15])
    first_term = _sample_term_grades(rng, mean_grade, engagement, course_count)
    attempted = 3 * course_count
    earned = 3 * (first_term >= 1).sum(axis=1)
    graded = (first_term >= 0).sum(axis=1)
    gpa = np.where(first_term >= 0, first_term, 0).sum(axis=1) / np.where(graded, graded, np.nan)
    logit = (
        -2.75
        + 0.75 * np.maximum(2.6 - np.nan_to_num(gpa), 0)
        + 1.0 * (1 - earned / attempted)
        - 0.6 * engagement
        - 0.5 * fit
        + 0.25 * strain
        + 1.2 * (fees_overdue > 600)
        + 0.07 * np.maximum(work_hours - 12, 0)
    )
    sex = rng.choice(["Female", "Male"], n)
    has_left = rng.random(n) < sigmoid(logit + bias * (sex == "Female"))
    ids = np.char.zfill((rng.permutation(9 * n)[:n] + 1000).astype(str), 8)
    advisors = sample_names(rng, max(len(_PROGRAMMES), n // len(_YEARS) // 150))

    def add_missing_values(values: np.ndarray, missing_rate: float) -> pd.api.extensions.ExtensionArray:
        return pd.array(np.where(rng.random(n) < missing_rate, np.nan, np.round(values)), dtype="Int64")

    cohort = pd.DataFrame(
        {
            "student_id": ids,
            "name": sample_names(rng, n),
            "email": np.char.add(np.char.add("s", ids), STUDENT_ADDRESS_SUFFIX),
            "advisor": advisors[(programme + len(_PROGRAMMES) * rng.integers(n, size=n)) % len(advisors)],
            "intake": np.char.add("Fall ", year.astype(str)),
            "programme": np.array(list(_PROGRAMMES))[programme],
            "sex": sex,
            "age_at_entry": 18 + rng.geometric(0.55, n) - 1 + (rng.random(n) < 0.07) * rng.integers(5, 25, n),
            "first_generation": format_booleans(rng.random(n) < sigmoid(-0.7 + 0.5 * strain)),
            "entry_score": add_missing_values(np.clip(68 + 9 * ability + rng.normal(0, 7, n), 30, 100), 0.06),
            "first_choice": format_booleans(first_choice),
            "scholarship": format_booleans(scholarship),
            "work_hours": add_missing_values(work_hours, 0.12),
            "commute_minutes": add_missing_values(rng.gamma(2.5, 11, n), 0.08),
            "fees_overdue": fees_overdue.astype(int),
            "term1_credits_attempted": attempted,
            "term1_credits_earned": earned,
            "term1_gpa": np.round(gpa, 2),
            "term1_attendance": add_missing_values(100 * sigmoid(1.6 + 0.7 * engagement + rng.normal(0, 0.5, n)), 0.04),
            "term1_logins_per_week": np.round(np.exp(1.7 + 0.35 * engagement + 0.1 * fit + rng.normal(0, 0.35, n)), 1),
            "outcome": np.where(has_left, "Left", "Stayed"),
        }
    )
    is_past = year < _YEARS[-1]
    terms = [
        ("Fall", 0, np.ones(n, bool), first_term),
        (
            "Spring",
            1,
            is_past & ~(has_left & (rng.random(n) < 0.4)),
            _sample_term_grades(rng, mean_grade - 0.4 * has_left, engagement, course_count),
        ),
        ("Fall", 1, is_past & ~has_left, _sample_term_grades(rng, mean_grade, engagement, course_count)),
    ]
    records = pd.concat(
        _build_term_records(
            ids, programme, np.char.add(f"{season} ", (year + year_offset).astype(str)), enrolled, grades, term_number
        )
        for term_number, (season, year_offset, enrolled, grades) in enumerate(terms, 1)
    )
    return SimulatedDataset(cohort[is_past], cohort[~is_past].drop(columns="outcome"), records)


def sigmoid(logit: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logit))


def format_booleans(mask: np.ndarray) -> np.ndarray:
    return np.where(mask, "Yes", "No")


def sample_names(rng: np.random.Generator, count: int) -> np.ndarray:
    return np.char.add(
        np.char.add(rng.choice(_GIVEN_NAMES.split(), count), " "), rng.choice(_FAMILY_NAMES.split(), count)
    )


def _sample_term_grades(
    rng: np.random.Generator, mean_grade: np.ndarray, engagement: np.ndarray, course_count: np.ndarray
) -> np.ndarray:
    """Return grade points for each student's courses: -1 for a withdrawal, NaN for a course not taken."""
    shape = (len(mean_grade), _MAX_COURSES_PER_TERM)
    points = mean_grade[:, None] + rng.normal(0, 0.8, shape)
    points = np.where(points < 1.1, 0, np.clip(np.round(points), 1, 4))
    points = np.where(rng.random(shape) < sigmoid(-3.6 - 0.7 * engagement)[:, None], -1, points)
    return np.where(np.arange(_MAX_COURSES_PER_TERM) < course_count[:, None], points, np.nan)


def _build_term_records(
    ids: np.ndarray, programme: np.ndarray, term: np.ndarray, enrolled: np.ndarray, grades: np.ndarray, term_number: int
) -> pd.DataFrame:
    student, slot = np.nonzero(enrolled[:, None] & ~np.isnan(grades))
    prefixes = np.array([f"{prefix} " for prefix, _ in _PROGRAMMES.values()])
    on_probation = (grades == 0).sum(axis=1) >= 2
    # Named, since mypy takes minutes over NumPy calls that are nested deeply.
    subjects, numbers = prefixes[programme[student]], 100 * term_number + slot + 1
    courses = np.char.add(subjects, numbers.astype(str))
    points = grades[student, slot].astype(int)
    letters = np.array(list("WFDCBA"))[points + 1]
    return pd.DataFrame(
        {
            "student_id": ids[student],
            "term": term[student],
            "term_standing": np.where(on_probation, "Probation", "Good")[student],
            "course": courses,
            "credits": 3,
            "grade": letters,
        }
    )
