"""Nearest-neighbour course recommender: finds similar student-terms and counts the courses that followed them."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from .recommendations import MIN_PEER_COUNT, CourseAdvice, CourseRecommendation

_NEIGHBOUR_COUNT = 60
# Smaller counts could identify students to an advisor, and are uninformative.
_MIN_TAKEN_COUNT = 3
_MAX_REFERENCE_SNAPSHOTS = 20_000
_MAX_RECOMMENDATIONS = 20
_BATCH_SIZE = 256
_EARLIER_TERM_WEIGHT = 0.5
# Subtracted from the cosine similarity, per standard deviation of grade average and per term of study.
_GRADE_PENALTY, _TERM_PENALTY = 0.1, 0.1
# Pseudo-counts that shrink the course and student effects towards zero.
_COURSE_PRIOR, _STUDENT_PRIOR = 8.0, 2.0


class Recommender:
    """A snapshot is one student at the end of one term. `rows` is `Transcripts.rows`."""

    def __init__(self, rows: pd.DataFrame) -> None:
        student, self._students = pd.factorize(rows["student"], sort=True)
        course, self._courses = pd.factorize(rows["course"], sort=True)
        rows = rows.assign(student=student, course=course)
        completed = rows[rows["passed"].notna()]
        by_snapshot = completed.groupby(["student", "term"])
        completed = completed.assign(snapshot=by_snapshot.ngroup())
        snapshots = by_snapshot["grade"].agg(["sum", "count"]).reset_index()
        cumulative = snapshots.groupby("student")[["sum", "count"]].cumsum()
        average = cumulative["sum"] / cumulative["count"]
        self._grade_z_score = ((average - average.mean()) / max(1e-9, average.std())).fillna(0).to_numpy(np.float32)
        tercile_edges = np.quantile(self._grade_z_score, [1 / 3, 2 / 3]) if len(snapshots) else np.empty(0)
        self._grade_tercile = np.searchsorted(tercile_edges, self._grade_z_score)
        self._term_index = snapshots.groupby("student").cumcount().to_numpy(np.float32)
        self._student_index = snapshots["student"].to_numpy()
        self._latest_snapshot = np.full(len(self._students), -1)
        np.maximum.at(self._latest_snapshot, self._student_index, np.arange(len(snapshots)))

        def build_course_matrix(index_column: str, selected_rows: pd.DataFrame, row_count: int) -> sparse.csr_array:
            entries = (np.ones(len(selected_rows), np.float32), (selected_rows[index_column], selected_rows["course"]))
            return sparse.csr_array(entries, shape=(row_count, len(self._courses)))

        passes = completed[completed["passed"] == 1]
        self._taken = build_course_matrix("snapshot", completed, len(snapshots))
        self._passed = build_course_matrix("snapshot", passes, len(snapshots))
        self._has_passed = build_course_matrix("student", passes, len(self._students))
        last_term = np.append(snapshots["term"], -np.inf)[self._latest_snapshot]
        is_planned = rows["passed"].isna() & (rows["term"] >= last_term[student])
        self._planned = build_course_matrix("student", rows[is_planned], len(self._students))
        with_next_term = np.flatnonzero(self._term_index[1:] > 0)
        # Keep the most recent snapshots, because course offerings change.
        term_order = np.argsort(snapshots["term"].to_numpy()[with_next_term], kind="stable")
        self._reference_snapshots = with_next_term[term_order[-_MAX_REFERENCE_SNAPSHOTS:]]
        tercile_indicators = sparse.csr_array(np.eye(3, dtype=np.float32)[self._grade_tercile[with_next_term]].T)
        self._peer_counts, self._peer_pass_counts = (
            (tercile_indicators @ matrix[with_next_term + 1]).toarray() for matrix in (self._taken, self._passed)
        )
        self._fit_grades(completed[completed["grade"].notna()])

    def _fit_grades(self, graded: pd.DataFrame) -> None:
        """Fit grade = mean + student effect + course effect by alternating regularized least squares."""
        student, course, grade = (graded[name].to_numpy() for name in ("student", "course", "grade"))
        self._mean_grade = float(graded["grade"].mean())
        self._grade_range = graded["grade"].min(), graded["grade"].max()
        self._student_effects, self._course_effects = np.zeros(len(self._students)), np.zeros(len(self._courses))

        def compute_shrunk_means(
            groups: np.ndarray, residuals: np.ndarray, group_count: int, prior: float
        ) -> np.ndarray:
            return np.bincount(groups, residuals, group_count) / (np.bincount(groups, minlength=group_count) + prior)

        for _ in range(10):
            residuals = grade - self._mean_grade - self._student_effects[student]
            self._course_effects = compute_shrunk_means(course, residuals, len(self._courses), _COURSE_PRIOR)
            residuals = grade - self._mean_grade - self._course_effects[course]
            self._student_effects = compute_shrunk_means(student, residuals, len(self._students), _STUDENT_PRIOR)
        self._is_graded = np.bincount(course, minlength=len(self._courses)) >= _MIN_TAKEN_COUNT

    def predict_grades(self, students: Sequence[str], courses: Sequence[str]) -> np.ndarray:
        """Return the expected grade of each (student, course) pair. An unknown student or course has no effect."""
        student_effects = np.append(self._student_effects, 0)[self._students.get_indexer(students)]
        course_effects = np.append(self._course_effects, 0)[self._courses.get_indexer(courses)]
        return (self._mean_grade + student_effects + course_effects).clip(*self._grade_range)

    def _build_course_vectors(self, snapshots: np.ndarray) -> sparse.csr_array:
        """Return unit-length, IDF-weighted vectors of the courses in each snapshot's term and the previous term."""
        previous_term = (
            sparse.diags_array(_EARLIER_TERM_WEIGHT * (self._term_index[snapshots] > 0)) @ self._taken[snapshots - 1]
        )
        idf = np.log(1 + self._taken.shape[0] / (1 + self._taken.sum(axis=0)))
        vectors = (self._taken[snapshots] + previous_term) @ sparse.diags_array(idf)
        return (sparse.diags_array(vectors.power(2).sum(axis=1) ** -0.5) @ vectors).astype(np.float32).tocsr()

    def recommend_courses(self, students: Sequence[str]) -> list[CourseAdvice | None]:
        """Return each student's advice: None without a result yet, or if too few transcripts span several terms."""
        student_indices = self._students.get_indexer(students)
        known_positions = np.flatnonzero(np.append(self._latest_snapshot, -1)[student_indices] >= 0)
        advice: list[CourseAdvice | None] = [None] * len(student_indices)
        if len(self._reference_snapshots) >= 2 * _NEIGHBOUR_COUNT:
            known_advice = self._iterate_advice(student_indices[known_positions])
            for position, student_advice in zip(known_positions, known_advice, strict=True):
                advice[position] = student_advice
        return advice

    def _iterate_advice(self, students: np.ndarray) -> Iterator[CourseAdvice]:
        reference = self._reference_snapshots
        reference_vectors = self._build_course_vectors(reference).T.tocsr()
        taken_next, passed_next = self._taken[reference + 1], self._passed[reference + 1]
        vectors = self._build_course_vectors(self._latest_snapshot[students])
        for start in range(0, len(students), _BATCH_SIZE):
            batch = students[start : start + _BATCH_SIZE]
            latest = self._latest_snapshot[batch]
            similarity = (vectors[start : start + _BATCH_SIZE] @ reference_vectors).toarray()
            similarity -= _GRADE_PENALTY * np.abs(self._grade_z_score[latest, None] - self._grade_z_score[reference])
            similarity -= _TERM_PENALTY * np.abs(self._term_index[latest, None] - self._term_index[reference])
            similarity[batch[:, None] == self._student_index[reference]] = -np.inf
            nearest = np.argpartition(-similarity, _NEIGHBOUR_COUNT, axis=1)[:, :_NEIGHBOUR_COUNT]
            entries = (np.ones(nearest.size, np.float32), nearest.ravel(), _NEIGHBOUR_COUNT * np.arange(len(batch) + 1))
            neighbours = sparse.csr_array(entries, shape=similarity.shape)
            parts = (neighbours @ taken_next, neighbours @ passed_next, self._has_passed[batch], self._planned[batch])
            for student, *course_counts in zip(batch, *(part.toarray() for part in parts), strict=True):
                yield self._build_advice(student, *course_counts)

    def _build_advice(
        self, student: int, taken: np.ndarray, passed: np.ndarray, has_passed: np.ndarray, planned: np.ndarray
    ) -> CourseAdvice:
        tercile, is_common = self._grade_tercile[self._latest_snapshot[student]], taken >= _MIN_TAKEN_COUNT
        courses = np.flatnonzero((is_common | (planned > 0)) & (has_passed == 0))
        courses = courses[np.lexsort((-self._course_effects[courses], -passed[courses]))]
        courses = courses[(np.arange(len(courses)) < _MAX_RECOMMENDATIONS) | (planned[courses] > 0)]
        grades = self._mean_grade + self._student_effects[student] + self._course_effects[courses]
        grades = grades.clip(*self._grade_range).round(2)
        peer_failures = self._peer_counts[tercile] - self._peer_pass_counts[tercile]
        has_enough_peers = self._peer_counts[tercile] >= MIN_PEER_COUNT
        recommendations = [
            CourseRecommendation(
                course=self._courses[i],
                expected_grade=grade if self._is_graded[i] else None,
                taken_count=int(taken[i] * is_common[i]),
                passed_count=int(passed[i] * is_common[i]),
                peer_count=int(self._peer_counts[tercile, i] * has_enough_peers[i]),
                peer_failure_count=int(peer_failures[i] * has_enough_peers[i]),
                is_planned=bool(planned[i]),
            )
            for i, grade in zip(courses.tolist(), grades.tolist(), strict=True)
        ]
        return CourseAdvice(neighbour_count=_NEIGHBOUR_COUNT, recommendations=recommendations)
