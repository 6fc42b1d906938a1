"""Samples the test set to at most one snapshot for each enrolment, so that the pooled figures count people."""

from dataclasses import dataclass

import numpy as np

from ...dataset.cohort import Cohort
from ...modeling.training.training_data import LabelledDataset
from ..statistics.bootstrap import BootstrapEvaluator
from ..statistics.ranking import rank_within_times

# Equal weights for the few longest histories too would discard most of the students.
_FULL_HISTORY_QUANTILE = 0.9


@dataclass(frozen=True, eq=False)
class HoldoutSample:
    """`indices` select the sample from `test_rows`, which index the cohort.

    `test_times` has the as-of time of each of `test_rows`. For a fixed checkpoint it is None, and all rows are sampled.
    """

    test_rows: np.ndarray
    test_times: np.ndarray | None
    indices: np.ndarray

    def __len__(self) -> int:
        return len(self.indices)

    @property
    def rows(self) -> np.ndarray:
        """The sample's indices in the cohort."""
        return self.test_rows[self.indices]

    def create_evaluator(self, test: LabelledDataset, seed: int) -> BootstrapEvaluator:
        """Return the evaluator of the sample. `test` has a row for each of `test_rows`."""
        times = None if self.test_times is None else self.test_times[self.indices]
        return BootstrapEvaluator(test.labels[self.indices], test.at_risk, test.group_ids[self.indices], seed, times)

    def rank_risk(self, test_risk: np.ndarray) -> np.ndarray:
        """Return the sample's sort keys, which compare `test_risk` within each as-of time only."""
        return rank_within_times(test_risk, self.test_times)[self.indices]


def sample_holdout(cohort: Cohort, test_rows: np.ndarray) -> HoldoutSample:
    """Return a sample of `test_rows` in the order of the file, which is the same for every model with these rows."""
    if not cohort.layout.is_rolling or not len(test_rows):
        return HoldoutSample(test_rows, None, np.arange(len(test_rows)))
    snapshots = cohort.snapshots.take(test_rows)
    return HoldoutSample(test_rows, snapshots.times, sample_snapshots(snapshots.file_rows))


def sample_snapshots(file_rows: np.ndarray) -> np.ndarray:
    """Return at most one index for each value of `file_rows`. Every index is about equally likely.

    One snapshot of every student would overweight early leavers, who have few, and so overstate the at-risk rate.
    """
    rng = np.random.default_rng(0)
    shuffled = rng.permutation(len(file_rows))
    _, first_indices, counts = np.unique(file_rows[shuffled], return_index=True, return_counts=True)
    full_count = np.quantile(np.repeat(counts, counts), _FULL_HISTORY_QUANTILE, method="lower")
    return shuffled[first_indices[rng.random(len(counts)) * full_count < counts]]
