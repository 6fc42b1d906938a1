"""Simulates a whole university, term by term. No student in it is real.

Latent traits drive grades, attendance and fees. The log-odds of leaving are a sum of those traits, the term's results
and noise, with no interaction for a tree to find. Outreach has no effect on any outcome.
"""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pandas as pd

from ...dataset.simulation import format_booleans, sample_names, sigmoid
from .calendar import CURRENT_TERM, DemoCalendar
from .curriculum import MAX_TERM_COUNT, PLANNED_TERM_COUNT, PROGRAMMES, Curriculum, build_curriculum

_ENROLLED_PER_ENTRANT = 3.3
_ENROLLED_PER_ADVISOR = 330
_COURSES_TO_GRADUATE = 27
_STOP_OUT_SHARE = 0.25
# The name of each assessment, and the days from its due date to the end of the term.
_ASSESSMENTS = (("Assignment 1", 56), ("Assignment 2", 7))
# Indexed by grade points + 1, where -1 is a withdrawal.
_LETTERS = ["W", "F", "D", "C", "B", "A"]


@dataclass(frozen=True, eq=False)
class University:
    """In `terms`, `courses` and `coursework`, `student` is a row of `students`. Terms are `DemoCalendar`'s indices.

    `graduation_term` is -1 for a student without a degree. `coursework` covers the current term.
    """

    students: pd.DataFrame
    terms: pd.DataFrame
    courses: pd.DataFrame
    coursework: pd.DataFrame


def simulate_whole_university(enrolled_count: int, calendar: DemoCalendar, seed: int = 0) -> University:
    """Return every intake up to `CURRENT_TERM`, in which about `enrolled_count` students are enrolled."""
    rng = np.random.default_rng(seed)
    intake_terms = np.arange(0, CURRENT_TERM + 1, 2)
    intake_sizes = enrolled_count / _ENROLLED_PER_ENTRANT * rng.normal(1, 0.02, len(intake_terms))
    intakes = np.repeat(intake_terms, intake_sizes.astype(int))
    simulation = _Simulation(rng, intakes, build_curriculum(rng))
    term_frames, course_frames = zip(*map(simulation.simulate_term, range(CURRENT_TERM + 1)), strict=True)
    return University(
        simulation.build_students(enrolled_count),
        pd.concat(term_frames, ignore_index=True),
        pd.concat(course_frames, ignore_index=True),
        simulation.simulate_coursework(course_frames[-1], calendar),
    )


class _Simulation:
    """Each array has an item for each student. `_next_term` is that of their next enrolment, or -1."""

    def __init__(self, rng: np.random.Generator, intakes: np.ndarray, curriculum: Curriculum) -> None:
        count = len(intakes)
        self._rng, self._intakes, self._curriculum = rng, intakes, curriculum
        self._programmes = rng.choice(len(PROGRAMMES), count, p=[item.intake_share for item in PROGRAMMES])
        self._ability, self._engagement, self._strain, self._fit = rng.normal(size=(4, count))
        self._has_scholarship = rng.random(count) < sigmoid(-1.2 + 0.6 * self._ability)
        self._work_hours = (6 + 6 * self._strain + rng.normal(0, 7, count)).round().clip(0, 40)
        self._next_term, self._graduation_terms = intakes.copy(), np.full(count, -1)
        self._attended_counts, self._passed_counts = np.zeros(count, int), np.zeros(count, int)
        self._retakes = np.full(count, -1)

    def simulate_term(self, term: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Advance the students who are enrolled in `term`, and return its rows of `terms` and of `courses`."""
        rng, rows = self._rng, np.flatnonzero(self._next_term == term)
        count = len(rows)
        self._engagement[rows] = 0.9 * self._engagement[rows] + rng.normal(0, 0.44, count)
        engagement, strain = self._engagement[rows], self._strain[rows]
        courses, is_taken = self._select_courses(rows)
        points = self._sample_grades(rows, courses)
        is_graded, is_passed = is_taken & (points >= 0), is_taken & (points >= 1)
        gpa = (points * is_graded).sum(axis=1) / is_graded.sum(axis=1).clip(min=1)
        is_overdue = rng.random(count) < sigmoid(-2.6 + 1.3 * strain - self._has_scholarship[rows])
        fees = is_overdue * rng.gamma(2, 600, count).round(-1)
        attendance = 100 * sigmoid(1.6 + 0.7 * engagement + rng.normal(0, 0.5, count))
        self._attended_counts[rows] += 1
        self._passed_counts[rows] += is_passed.sum(axis=1)
        self._retakes[rows] = np.where(is_passed[:, 0], -1, courses[:, 0])
        logits = (
            -3.05
            - 0.2 * self._attended_counts[rows]
            + 0.45 * (term % 2)
            + 0.55 * (2.6 - gpa).clip(min=0)
            + 0.3 * (is_taken & ~is_passed).sum(axis=1)
            - 0.4 * engagement
            - 0.45 * self._fit[rows]
            + 0.2 * strain
            + 0.0006 * fees
            + 0.02 * self._work_hours[rows]
            + rng.normal(0, 0.06)
        )
        self._schedule_next_term(rows, term, rng.random(count) < sigmoid(logits))
        terms = {
            "student": rows,
            "term": term,
            "standing": np.where((gpa < 1.5) & is_graded.any(axis=1), "Probation", "Good"),
            "attendance": attendance.round().astype(int),
            "fees_overdue": fees.astype(int),
        }
        results = {
            "student": rows[is_taken.nonzero()[0]],
            "term": term,
            "course": pd.Categorical.from_codes(courses[is_taken], pd.Index(self._curriculum.names)),
            "credits": 4,
            "grade": pd.Categorical.from_codes(points[is_taken] + 1, pd.Index(_LETTERS)),
        }
        return pd.DataFrame(terms), pd.DataFrame(results)

    def _select_courses(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each slot's course and whether it is taken. A retake, or else paid work, displaces the last slot."""
        courses = self._curriculum.plan[self._programmes[rows], self._attended_counts[rows]]
        has_retake = self._retakes[rows] >= 0
        courses[has_retake, -1] = self._retakes[rows[has_retake]]
        is_taken = np.ones(courses.shape, bool)
        is_taken[:, -1] = has_retake | (self._rng.random(len(rows)) > sigmoid(-3 + 0.1 * self._work_hours[rows]))
        return courses, is_taken

    def _sample_grades(self, rows: np.ndarray, courses: np.ndarray) -> np.ndarray:
        """Return whole grade points for `courses`, with -1 for a withdrawal."""
        rng, engagement = self._rng, self._engagement[rows]
        means = 2.95 + 0.5 * self._ability[rows] + 0.28 * engagement + 0.1 * self._fit[rows]
        means += rng.normal(0, 0.15, len(rows)) - 0.012 * self._work_hours[rows]
        scores = means[:, None] + self._curriculum.grade_offsets[courses] + rng.normal(0, 0.6, courses.shape)
        points = np.where(scores < 1.05, 0, scores.round().clip(1, 4)).astype(int)
        withdrawal_rates = sigmoid(-1.9 - 0.8 * scores - 0.4 * engagement[:, None])
        return np.where(rng.random(courses.shape) < withdrawal_rates, -1, points)

    def _schedule_next_term(self, rows: np.ndarray, term: int, is_leaving: np.ndarray) -> None:
        rng, count = self._rng, len(rows)
        has_degree = self._passed_counts[rows] >= _COURSES_TO_GRADUATE
        has_degree &= self._attended_counts[rows] >= PLANNED_TERM_COUNT
        is_stop_out = is_leaving & (rng.random(count) < _STOP_OUT_SHARE)
        next_terms = term + 1 + is_stop_out * rng.integers(1, 3, count)
        has_ended = has_degree | (is_leaving & ~is_stop_out) | (next_terms - self._intakes[rows] >= MAX_TERM_COUNT)
        self._next_term[rows] = np.where(has_ended, -1, next_terms)
        self._graduation_terms[rows[has_degree]] = term

    def build_students(self, enrolled_count: int) -> pd.DataFrame:
        rng, count = self._rng, len(self._intakes)
        ids = pd.Series(rng.permutation(9 * count)[:count] + 20_000_000).astype(str)
        entry_scores = (68 + 9 * self._ability + rng.normal(0, 7, count)).round().clip(30, 100)
        mature_years = (rng.random(count) < 0.1) * rng.integers(5, 25, count)
        columns = {
            "student_id": ids,
            "name": sample_names(rng, count),
            "email": "s" + ids + "@example.edu",
            "advisor": self._assign_advisors(enrolled_count),
            "intake": self._intakes,
            "graduation_term": self._graduation_terms,
            "programme": np.array([item.name for item in PROGRAMMES])[self._programmes],
            "sex": rng.choice(["Female", "Male"], count),
            "age_at_entry": 17 + rng.geometric(0.55, count) + mature_years,
            "first_generation": format_booleans(rng.random(count) < sigmoid(-0.7 + 0.5 * self._strain)),
            "entry_score": pd.Series(entry_scores).mask(rng.random(count) < 0.06).astype("Int64"),
            "first_choice": format_booleans(rng.random(count) < sigmoid(1.2 + 1.5 * self._fit)),
            "scholarship": format_booleans(self._has_scholarship),
            "work_hours": pd.Series(self._work_hours).mask(rng.random(count) < 0.04).astype("Int64"),
        }
        return pd.DataFrame(columns)

    def _assign_advisors(self, enrolled_count: int) -> np.ndarray:
        """Each advisor has students of one programme."""
        shares = np.array([item.intake_share for item in PROGRAMMES])
        team_sizes = (shares * enrolled_count / _ENROLLED_PER_ADVISOR).round().clip(min=1).astype(int)
        names = pd.unique(sample_names(self._rng, 2 * int(team_sizes.sum())))
        first_indices = team_sizes.cumsum() - team_sizes
        return names[first_indices[self._programmes] + self._rng.integers(team_sizes[self._programmes])]

    def simulate_coursework(self, courses: pd.DataFrame, calendar: DemoCalendar) -> pd.DataFrame:
        """Return the assessments of the current term's `courses`. Marks and missed work follow the final grade."""
        rng, frames = self._rng, []
        courses = courses[courses["grade"] != "W"]
        count, rows = len(courses), courses["student"].to_numpy()
        points, engagement = courses["grade"].cat.codes.to_numpy() - 1.0, self._engagement[rows]
        for name, remaining_days in _ASSESSMENTS:
            due_date = np.datetime64(calendar.get_end_date(CURRENT_TERM) - timedelta(days=remaining_days))
            is_missed = rng.random(count) < sigmoid(-2.3 - 1.1 * points - 0.5 * engagement)
            is_late = rng.random(count) < sigmoid(-3 - 0.8 * engagement)
            delays = np.where(is_late, 1, -1) * rng.integers(0, 4, count)
            marks = (48 + 10.5 * points + rng.normal(0, 6, count)).round().clip(0, 100)
            columns = {
                "student": rows,
                "course": courses["course"].array,
                "assessment": name,
                "due_date": due_date,
                "submitted_date": pd.Series(due_date + delays.astype("timedelta64[D]")).mask(is_missed),
                "mark": pd.Series(marks).mask(is_missed).astype("Int64"),
            }
            frames.append(pd.DataFrame(columns))
        return pd.concat(frames, ignore_index=True)
