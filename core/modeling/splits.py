"""The holdout split and cross-validation folds. A student's rows share a fold, and a side of a split by student."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

import numpy as np

from ..dataset.cohort import Cohort
from ..dataset.labels.horizons import compute_label_end_times
from ..dataset.labels.labelling import Labels
from ..errors import InputError
from ..findings import Finding, Severity

_MIN_LATER_TEST_FRACTION = 0.15
# A year with this many snapshots is a large enough test, however many years precede it.
_SUFFICIENT_TEST_SNAPSHOTS = 10_000
_RANDOM_TEST_FRACTION = 0.2
_MIN_TRAIN_CLASS_SIZE = 5
_MIN_SAMPLED_PER_CLASS = 20


@dataclass(frozen=True, eq=False)
class Split:
    """`train` and `test` are row indices into the cohort. "later-time" holds out the terms `test_times`."""

    kind: Literal["later-intake", "later-time", "random"]
    train: np.ndarray
    test: np.ndarray
    test_intakes: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    test_times: tuple[str, ...] = ()


def count_students_by_class(labels: np.ndarray, group_ids: np.ndarray, class_count: int) -> np.ndarray:
    """Return the number of students in each class. A student counts once, in the class of their last row."""
    last_rows = np.unique(group_ids[::-1], return_index=True)[1]
    return np.bincount(labels[::-1][last_rows], minlength=class_count)


def has_min_class_sizes(rows: np.ndarray, cohort: Cohort, labels: Labels) -> bool:
    class_sizes = count_students_by_class(labels.outcomes.codes[rows], cohort.group_ids[rows], len(labels.classes))
    return bool(class_sizes.min() >= _MIN_TRAIN_CLASS_SIZE)


def split_holdout(cohort: Cohort, labels: Labels, seed: int, test_share: float | None = None) -> Split:
    """Return a split that holds out the latest terms or intakes or, failing that, a random sample of students.

    `test_share` is the fraction of a random holdout set, and the fraction that whole terms or intakes should reach.
    With a horizon, every training label ends by the first test time, or a finding says that it does not. Raises
    `InputError` if a class has too few training students.
    """
    labelled_rows, class_indices, group_ids = labels.labelled_rows, labels.outcomes.codes, cohort.group_ids
    end_times = compute_label_end_times(cohort.layout, cohort.snapshots)
    if (
        end_times is not None
        and cohort.layout.is_rolling
        and (split := _split_by_time(cohort, labels, end_times, test_share))
    ):
        return split
    findings: tuple[Finding, ...] = ()
    if (intakes := cohort.intakes) is not None:
        order = intakes.codes[labelled_rows]
        train_fraction = 1 - (test_share or _MIN_LATER_TEST_FRACTION)
        first_test_intake = max(0, np.sort(order)[int(len(labelled_rows) * train_fraction)])
        if test_share and first_test_intake == order.min():
            # The earliest intake stays in the training set, so that a large share does not force a random split.
            first_test_intake = order[order > first_test_intake].min(initial=order.max())
        test = labelled_rows[order >= first_test_intake]
        train = labelled_rows[~np.isin(group_ids[labelled_rows], group_ids[test])]
        if intakes.ordered and _is_large_enough(train, cohort, labels):
            if end_times is not None:
                train, findings = _drop_overlapping_labels(train, test, end_times, cohort, labels)
            test_intakes = tuple(intakes.categories[np.unique(intakes.codes[test])])
            return Split("later-intake", train, test, test_intakes, findings)
        reason = "the earlier intakes have too few students" if intakes.ordered else "the intake order is unknown"
        findings = (
            Finding(
                "random-split",
                Severity.WARNING,
                t"The latest intake cannot be held out, as {reason}. "
                t"The test set is a random sample of students, which can overestimate performance.",
            ),
        )
    train, test = split_randomly(
        labelled_rows, class_indices[labelled_rows], group_ids[labelled_rows], seed, test_share or _RANDOM_TEST_FRACTION
    )
    if not has_min_class_sizes(train, cohort, labels):
        raise InputError(
            f"Each outcome needs at least {_MIN_TRAIN_CLASS_SIZE} distinct students in the training set. "
            "Add past intakes, or check the id column."
        )
    return Split("random", train, test, findings=findings)


def _is_large_enough(train: np.ndarray, cohort: Cohort, labels: Labels) -> bool:
    return len(train) >= len(labels.labelled_rows) / 5 and has_min_class_sizes(train, cohort, labels)


def _split_by_time(cohort: Cohort, labels: Labels, end_times: np.ndarray, test_share: float | None) -> Split | None:
    """Hold out the latest terms, or as many of them as leave enough training rows. Return None if none does."""
    assert cohort.timeline is not None
    rows = labels.labelled_rows
    times = cohort.snapshots.times[rows]
    test_size = int(np.clip(_MIN_LATER_TEST_FRACTION * len(rows), 1, _SUFFICIENT_TEST_SNAPSHOTS))
    if test_share:
        test_size = max(1, int(test_share * len(rows)))
    # Retention differs between the terms of a year, so the test has each of them if it can.
    preferred_time = min(np.sort(times)[-test_size], times.max() - cohort.layout.terms_per_year + 1)
    for first_time in np.unique(times[times >= preferred_time]):
        train, test = rows[end_times[rows] <= first_time], rows[times >= first_time]
        is_latest = first_time == times.max()
        if _is_large_enough(train, cohort, labels) and (is_latest or len(train) >= len(test)):
            names = map(cohort.timeline.format_time, np.unique(times[times >= first_time]).tolist())
            return Split("later-time", train, test, test_times=tuple(names))
    return None


def _drop_overlapping_labels(
    train: np.ndarray, test: np.ndarray, end_times: np.ndarray, cohort: Cohort, labels: Labels
) -> tuple[np.ndarray, tuple[Finding, ...]]:
    """Return the rows of `train` whose label ends by the first test time or, if too few do, all with a warning."""
    earlier_rows = train[end_times[train] <= cohort.snapshots.times[test].min()]
    if _is_large_enough(earlier_rows, cohort, labels):
        return earlier_rows, ()
    text = (
        t"The records cover too few years for every training outcome to be known before the test begins. The test has "
        t"other students than training, but overlaps it in time, which can overestimate performance."
    )
    return train, (Finding("overlapping-labels", Severity.WARNING, text),)


def _assign_stratified_groups(labels: np.ndarray, group_ids: np.ndarray, partition_count: int, seed: int) -> np.ndarray:
    """Return each row's partition index. Partitions are stratified by label, and a group's rows share one."""
    _, first_rows, group_indices = np.unique(group_ids, return_index=True, return_inverse=True)
    shuffled = np.random.default_rng(seed).permutation(len(first_rows))
    order = shuffled[np.argsort(labels[first_rows][shuffled], kind="stable")]
    return (np.argsort(order) % partition_count)[group_indices]


def split_randomly(
    rows: np.ndarray,
    labels: np.ndarray,
    group_ids: np.ndarray,
    seed: int,
    test_share: float = _RANDOM_TEST_FRACTION,
) -> tuple[np.ndarray, np.ndarray]:
    numerator, denominator = Fraction(test_share).limit_denominator(1000).as_integer_ratio()
    # Multiplying spreads the test partitions evenly, so a class smaller than `denominator` gets its share too.
    is_test = _assign_stratified_groups(labels, group_ids, denominator, seed) * numerator % denominator < numerator
    return rows[~is_test], rows[is_test]


def assign_folds(labels: np.ndarray, group_ids: np.ndarray, seed: int, fold_count: int | None = None) -> np.ndarray:
    """Return each row's fold index. The folds estimate only a few weights, so larger cohorts default to fewer."""
    return _assign_stratified_groups(labels, group_ids, fold_count or (5 if len(labels) < 1500 else 3), seed)


def subsample_rows(rows: np.ndarray, labels: np.ndarray, max_rows: int | None, seed: int) -> np.ndarray:
    """Return about `max_rows` of `rows`, sorted. A few rows of every class are always included."""
    if max_rows is None:
        return rows
    shuffled = rows[np.random.default_rng(seed).permutation(len(rows))]
    class_samples = [shuffled[labels[shuffled] == label][:_MIN_SAMPLED_PER_CLASS] for label in np.unique(labels[rows])]
    return np.unique(np.concatenate([shuffled[:max_rows], *class_samples]))
