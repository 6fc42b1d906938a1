"""Reads an experiment's outcome from a later upload, as the outcome was defined when the lottery was drawn."""

from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd

from ...dataset.cohort import Cohort, build_cohort
from ...dataset.concealment import ValueSet
from ...dataset.intakes import find_immature_intakes
from ...dataset.labels.history import label_history, list_history, mask_outcomes
from ...dataset.labels.horizons import can_derive_outcomes, derive_outcomes
from ...dataset.labels.next_term_gpa import compute_gpa_bands
from ...dataset.labels.outcomes import read_outcome
from ...dataset.layout.checkpoint import compute_term_end_day
from ...dataset.layout.schema import Layout, Outcome
from ...dataset.snapshots.state import concatenate_snapshots
from ...dataset.snapshots.term_timeline import TermTimeline
from ...ingestion.table import SourceTables
from ...serialization import FrozenModel


class OutcomeDefinition(FrozenModel):
    """The outcome of the model that scored an experiment's students. It outlives that model."""

    outcome: Outcome
    checkpoint: str | None
    classes: tuple[str, ...]

    @classmethod
    def from_layout(cls, layout: Layout, classes: tuple[str, ...], at_risk: tuple[str, ...]) -> Self:
        assert layout.outcome is not None
        return cls(outcome=layout.outcome.copy_with(at_risk=at_risk), checkpoint=layout.checkpoint, classes=classes)

    def build_cohort(self, sources: SourceTables, layout: Layout) -> Cohort | None:
        """Return the upload with this outcome in place of its own, or None if it cannot state this outcome.

        The upload's `layout` can have another horizon, or a later checkpoint that omits those who have left since.
        """
        expected, actual = self.outcome, layout.outcome
        if not expected.table:
            return build_cohort(sources, layout) if layout.find_column(expected.column) else None
        if expected.persistence and actual and actual.persistence:
            outcome = expected.copy_with(persistence=actual.persistence.copy_with(years=expected.persistence.years))
        elif expected.next_term and actual and actual.next_term:
            outcome = expected.copy_with(next_term=actual.next_term)
        elif any(table.name == expected.table for table in layout.tables):
            outcome = expected
        else:
            return None
        cohort = build_cohort(sources, layout.copy_with(outcome=outcome, checkpoint=self.checkpoint))
        return cohort if can_derive_outcomes(cohort) else None

    def read_outcomes(self, cohort: Cohort, rows: np.ndarray, stages: np.ndarray) -> np.ndarray:
        """Return 1 for an at-risk outcome, 0 for another and NaN for an unknown one, for each of `rows` of `cohort`.

        `stages` has each student's own term number on the experiment's list, from which a horizon counts. Raises
        `InputError` if the outcome cannot be read.
        """
        if self.outcome.next_term:
            return self._read_next_term(cohort, rows, stages)
        if self.outcome.persistence and cohort.layout.is_rolling:
            history = concatenate_snapshots(list_history(cohort))
            snapshot_index = pd.MultiIndex.from_arrays([history.file_rows, history.stages])
            indices = snapshot_index.get_indexer(pd.MultiIndex.from_arrays([rows, stages]))
            return self._encode(label_history(cohort, history)[0].take(indices, allow_fill=True))
        if self.outcome.persistence:
            outcomes = derive_outcomes(cohort, cohort.snapshots)
        elif (name := cohort.layout.get_column(self.outcome.column).name) in cohort.text_columns:
            outcomes = read_outcome(self.outcome, cohort.text_columns[name])
        else:
            return np.full(len(rows), np.nan)
        if cohort.intakes is not None:
            values = self._encode(outcomes)
            immature_intakes = find_immature_intakes(cohort.intakes, ~np.isnan(values), values == 1)
            outcomes = mask_outcomes(outcomes, cohort.intakes.isin(list(immature_intakes)))
        return self._encode(outcomes[rows])

    def _read_next_term(self, cohort: Cohort, rows: np.ndarray, stages: np.ndarray) -> np.ndarray:
        """No grades in a graded term is at risk, except after graduation: outreach can change who has grades."""
        assert cohort.layout.outcome is not None
        bands = compute_gpa_bands(cohort.layout.outcome, cohort, replace(cohort.snapshots.take(rows), stages=stages))
        timeline, values = cohort.timeline, self._encode(bands.next_term)
        assert isinstance(timeline, TermTimeline)
        has_graduated = timeline.graduation_days[rows] <= compute_term_end_day(stages + 1, cohort.layout.terms_per_year)
        # An enrolled student without grades may be in a course that has not reported them yet.
        has_left = timeline.has_record(rows, stages) & ~timeline.has_record(rows, stages + 1) & ~bands.is_pending
        return np.where(np.isnan(values) & has_left, ~has_graduated, values)

    def _encode(self, outcomes: pd.Categorical) -> np.ndarray:
        classes, at_risk = ValueSet(self.classes), ValueSet(self.outcome.at_risk)
        values = [float(name in at_risk) if name in classes else np.nan for name in outcomes.categories]
        return np.array([*values, np.nan])[outcomes.codes]
