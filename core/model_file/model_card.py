"""A trained model and its card: recipe, layout, bands and evaluation results."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from ..dataset.layout.schema import ColumnSpec, Layout
from ..dataset.protection.stored_layouts import find_protected_features
from ..dataset.protection.summary import ColumnSummary, is_year
from ..dataset.protection.values import MAX_LABEL_COUNT
from ..evaluation.forecast_drift import DriftMargins
from ..evaluation.monitoring.class_profiles import ClassProfile
from ..evaluation.monitoring.feature_profiles import FeatureProfile
from ..evaluation.monitoring.id_integrity import IdProfile
from ..evaluation.monitoring.overlap_sketch import CountSketch
from ..evaluation.monitoring.risk_profiles import RiskProfile
from ..evaluation.monitoring.stage_profiles import StageProfile
from ..evaluation.results import EvaluationReport
from ..findings import Finding, redact_findings
from ..ingestion import limits
from ..modeling.ensemble.predictor import Predictor
from ..modeling.training.recipes import Recipe
from ..population import PopulationSize, RowUnit, restore_population_size
from ..scoring.band_policy import BandPolicy
from ..scoring.band_rule import BandRule
from ..scoring.bands import BANDS, Bands, Capacity
from ..serialization import FrozenModel


class ModelCard(FrozenModel):
    """A model's metadata, without its fitted parameters. It is all that the pages need.

    `student_row_count` is the number of rows in the fitted parameters that are, or derive from, individual students'
    rows. `record_days` is the time span of each record table in training, if there is no checkpoint. `warnings` are
    stored redacted; those from model formats 1 and 2 are unstructured, and may quote cells.
    """

    recipe: Recipe
    seed: int
    layout: Layout
    classes: tuple[str, ...] = Field(min_length=2, max_length=limits.MAX_OUTCOME_VALUES)
    at_risk: tuple[str, ...] = Field(min_length=1)
    outcome_verb: str = Field(alias="verb")
    feature_names: tuple[str, ...] = Field(min_length=1, alias="input_names")
    profiles: dict[str, FeatureProfile]
    excluded_columns: dict[str, str] = Field(alias="left_out")
    warnings: tuple[Finding, ...]
    bands: Bands
    capacity: Capacity | None = None
    evaluation: EvaluationReport = Field(alias="evidence")
    sketch: CountSketch
    has_exact_shap: bool = Field(alias="exact_reasons")
    student_row_count: int = Field(default=0, alias="student_rows")
    record_days: dict[str, float] = Field(default_factory=dict)
    id_profile: IdProfile = Field(default_factory=IdProfile)
    class_profiles: dict[str, ClassProfile] = Field(default_factory=dict)
    stage_profiles: tuple[StageProfile, ...] = ()
    # The share of the training file's students who had no term record at all.
    unrecorded_rate: float = Field(default=0, ge=0, le=1)
    risk_profiles: tuple[RiskProfile, ...] = ()
    # None without two terms or intakes to compare, and in model formats 1 and 2.
    drift: DriftMargins | None = None
    # The result of `find_protected_names` at training, or None in model formats 1 and 2.
    protected_names: tuple[str, ...] | None = None

    @model_validator(mode="after")
    def _validate_consistency(self) -> Self:
        evaluation, feature_names, class_count = self.evaluation, set(self.feature_names), len(self.classes)
        if not feature_names <= set(self.profiles) <= set(self.layout.column_names):
            raise ValueError("input_names and profiles must name columns of the layout")
        if not set(self.class_profiles) <= set(self.profiles):
            raise ValueError("class_profiles must name profiled columns")
        if self.risk_profiles and all(profile.programme for profile in self.risk_profiles):
            raise ValueError("risk_profiles must include those of all programmes together")
        if not set(self.record_days) <= {self.layout.get_column(name).table for name in self.profiles}:
            raise ValueError("record_days names a table that no profiled column uses")
        if not set(self.at_risk) < set(self.classes) or set(self.bands.outcome_counts) != set(BANDS):
            raise ValueError("at_risk must be a proper subset of classes, and bands.records must have every band")
        referenced_names = {
            evaluation.rule_column,
            *filter(None, [evaluation.grade_column]),
            *evaluation.importance,
            *evaluation.univariate.rates,
            *evaluation.univariate.correlation_features,
        }
        referenced_names |= {proxy.input for proxy in evaluation.fairness.proxy_features}
        if evaluation.comparison and (selection := evaluation.comparison.selection):
            referenced_names |= {*selection.scores, *selection.dropped}
        has_expected_shapes = (
            np.shape(evaluation.classification.confusion) == (class_count, class_count)
            and len(evaluation.counts_by_percent.true_positives) == 101
        )
        if (
            not referenced_names <= feature_names
            or not has_expected_shapes
            or set(evaluation.calibration.bins) != set(self.classes)
        ):
            raise ValueError("evidence does not match input_names and classes")
        return self

    @property
    def feature_columns(self) -> list[ColumnSpec]:
        """The features. One that states a protected attribute is `sensitive`, even if the stored layout omits that."""
        return list(self._feature_columns)

    @cached_property
    def _feature_columns(self) -> list[ColumnSpec]:
        protected_names = self.find_protected_names() if self.protected_names is None else self.protected_names
        return [
            column.copy_with(sensitive=True) if column.name in protected_names else column
            for column in map(self.layout.get_column, self.feature_names)
        ]

    def find_protected_names(self) -> tuple[str, ...]:
        """Return the features that state a protected attribute. This can load Babel's data, which is slow."""
        summaries = {name: _summarize_profile(name, profile) for name, profile in self.profiles.items()}
        names = find_protected_features(self.layout, summaries)
        return tuple(name for name in self.feature_names if name in names)

    @property
    def value_names(self) -> list[str]:
        """The columns of a risk list's values."""
        return list(dict.fromkeys([*self.feature_names, *self.profiles]))

    @property
    def train_size(self) -> PopulationSize:
        return restore_population_size(self.evaluation.train_rows, self.evaluation.train_students, self.layout.ids)

    @property
    def test_size(self) -> PopulationSize:
        return restore_population_size(self.evaluation.test_rows, self.evaluation.test_students, self.layout.ids)

    @property
    def labelled_size(self) -> PopulationSize:
        """The training and test sets together."""
        if self.evaluation.labelled_rows is not None:
            return PopulationSize(self.evaluation.labelled_rows, self.evaluation.labelled_students)
        return self.train_size + self.test_size

    @property
    def row_unit(self) -> RowUnit:
        """What the evaluation's counts are of."""
        return self.test_size.unit

    @property
    def is_at_risk(self) -> np.ndarray:
        return np.isin(self.classes, self.at_risk)

    def preview_bands(self, rule: BandRule | None = None) -> Bands:
        """Return the bands' rules and holdout outcomes. A list's cut-offs come from `BandPolicy.compute_bands`."""
        list_size = self.capacity.list_size if self.capacity and not rule else None
        return self.get_band_policy(rule).preview_bands(list_size or self.evaluation.test_rows)

    def redact(self) -> Self:
        """Return a copy for a reader who may not see individuals."""
        return self.model_copy(update={"warnings": tuple(redact_findings(self.warnings))})

    def get_band_policy(self, rule: BandRule | None = None) -> BandPolicy:
        """Return the policy for this model's lists, given the playbook's `rule`."""
        return BandPolicy(self.bands, self.evaluation, self.capacity, rule)


def _summarize_profile(name: str, profile: FeatureProfile) -> ColumnSummary:
    years = None
    if profile.value_range and isinstance(median := profile.typical_value, float):
        low, high = profile.value_range
        years = (low, median, high) if all(map(is_year, (low, median, high))) else None
    values = profile.known_values or ()
    return ColumnSummary(name, values, len(values) or MAX_LABEL_COUNT + 1, years)


@dataclass(frozen=True, eq=False)
class Model:
    card: ModelCard
    predictor: Predictor
