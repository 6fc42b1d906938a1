"""Encodes features as the matrix that all learners share. An encoder is serializable, and fitted on training rows."""

from itertools import groupby, pairwise
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field

from ...dataset.concealment import ValueSet, match_key
from ...dataset.layout.schema import ColumnSpec
from ...ingestion.parsers.grades import parse_letter_grade
from ...ingestion.parsers.normalization import normalize_category
from ...serialization import FrozenModel
from .target_encoding import cross_fit_target_encoding, exceeds_min_spread, fit_target_encoding

_MAX_ONE_HOT_LEVELS = 30
# A rarer level is uninformative, and could identify a student.
_MIN_LEVEL_COUNT = 5
_MIN_UNIQUE_VALUES_TO_BIN = 5
UNBOUNDED = 1e300

# "quartiles" is the published HLR-STACK's: median or mode imputation, and one indicator per quartile. "min-max" is
# DeepS3VM's: values scaled to [0, 1], and 0 for a missing value.
Encoding = Literal["compact", "quartiles", "min-max"]


class EncodedFeature(FrozenModel):
    """One matrix column, derived from `source_column`.

    `kind` is a scaled "value", an indicator of a missing value ("blank"), a "level" or a "bin", or a target encoding
    ("effect"). A missing value becomes `fill_value`. A value is clipped to [`low`, `high`], and a bin is (`low`,
    `high`]. `effects` maps a level to its shift in the log-odds of `target_class`; other levels get 0.
    """

    source_column: str = Field(alias="input")
    kind: Literal["value", "blank", "level", "bin", "effect"] = Field(alias="part")
    level: str = ""
    fill_value: float = Field(default=0.0, alias="fill")
    low: float = 0.0
    high: float = 1.0
    centre: float = 0.0
    scale: float = Field(default=1.0, gt=0)
    effects: dict[str, float] = Field(default_factory=dict)
    target_class: int = Field(default=0, alias="toward")


class Encoder(FrozenModel):
    """`code_replacements` maps codes that reveal a protected attribute to the most frequent unprotected code."""

    features: tuple[EncodedFeature, ...]
    code_replacements: dict[str, dict[str, str]] = Field(default_factory=dict, alias="stand_ins")

    @classmethod
    def fit(
        cls, values: pd.DataFrame, columns: list[ColumnSpec], labels: np.ndarray, encoding: Encoding = "compact"
    ) -> Self:
        features: list[EncodedFeature] = []
        code_replacements, is_compact = {}, encoding == "compact"
        for column in columns:
            series = values[column.name]
            if column.kind == "category":
                counts = np.bincount(series.array.codes.astype(int) + 1, minlength=len(series.dtype.categories) + 1)[1:]
                ranked = sorted(
                    zip((-counts).tolist(), map(normalize_category, series.dtype.categories.tolist()), strict=True)
                )
                protected = ValueSet(column.protected_codes)
                levels = [
                    level
                    for negative_count, level in ranked
                    if -negative_count >= _MIN_LEVEL_COUNT and level not in protected
                ]
                if column.protected_codes:
                    code_replacements[column.name] = dict.fromkeys(
                        sorted(map(normalize_category, column.protected_codes)), next(iter(levels), "")
                    )
                # For a binary category, one indicator is sufficient.
                if encoding != "quartiles" and len(levels) == 2 == np.count_nonzero(counts):
                    levels = levels[1:]
                effects = []
                if is_compact and len(levels) > _MAX_ONE_HOT_LEVELS:
                    effects = _fit_target_encodings(
                        column.name, *_factorize_levels(series, code_replacements.get(column.name, {})), labels
                    )
                features += effects or [
                    EncodedFeature(
                        source_column=column.name,
                        kind="level",
                        level=level,
                        fill_value=encoding == "quartiles" and index == 0,
                    )
                    for index, level in enumerate(levels[:_MAX_ONE_HOT_LEVELS])
                ]
            if column.kind != "category" or column.letter_grades:
                value = _fit_standard_scaling(column.name, convert_to_numbers(series))
                features.append(_apply_min_max_scaling(value) if encoding == "min-max" else value)
                features += _fit_quartile_bins(value, convert_to_numbers(series)) if encoding == "quartiles" else []
            if is_compact and series.isna().sum() >= _MIN_LEVEL_COUNT:
                features.append(EncodedFeature(source_column=column.name, kind="blank"))
        return cls(features=features, code_replacements=code_replacements)

    def transform(self, values: pd.DataFrame) -> np.ndarray:
        matrix = np.empty((len(values), len(self.features)), np.float32)
        offset = 0
        for name, group in groupby(self.features, key=lambda feature: feature.source_column):
            features, series = list(group), values[name]
            if isinstance(series.dtype, pd.CategoricalDtype):
                block = self._build_level_table(name, series.dtype.categories.tolist(), features)[series.array.codes]
            else:
                block = np.column_stack([_encode_numbers(feature, convert_to_numbers(series)) for feature in features])
            matrix[:, offset : offset + len(features)] = block
            offset += len(features)
        return matrix

    def transform_cross_fitted(
        self, values: pd.DataFrame, labels: np.ndarray, group_ids: np.ndarray, seed: int
    ) -> np.ndarray:
        """Return the matrix of the training rows, with cross-fitted target encodings that do not leak a row's label."""
        matrix = self.transform(values)
        for column, feature in zip(matrix.T, self.features, strict=True):
            if feature.kind == "effect":
                levels, _ = _factorize_levels(
                    values[feature.source_column], self.code_replacements.get(feature.source_column, {})
                )
                column[:] = cross_fit_target_encoding(
                    levels, labels == feature.target_class, group_ids, _MIN_LEVEL_COUNT, seed
                )
        return matrix

    def _build_level_table(self, name: str, levels: list[str], features: list[EncodedFeature]) -> np.ndarray:
        """Return one row of `features` per level, and a final row for a missing value."""
        known_keys = {key for feature in features for key in (feature.level, *feature.effects)}
        keys = np.array(
            [match_key(key, known_keys) for key in _normalize_levels(levels, self.code_replacements.get(name, {}))],
            object,
        )
        if any(feature.kind == "value" for feature in features):
            # A failing grade without an indicator of its own, such as XF, has that of F.
            is_new_fail = [
                key not in known_keys and parse_letter_grade(level) == 0
                for key, level in zip(keys, levels, strict=True)
            ]
            keys[np.array(is_new_fail, bool)] = match_key("F", known_keys)
        table = np.zeros((len(levels) + 1, len(features)), np.float32)
        for column, feature in zip(table.T, features, strict=True):
            if feature.kind == "level":
                column[:-1], column[-1] = keys == feature.level, feature.fill_value
            elif feature.kind == "effect":
                column[:-1] = [feature.effects.get(key, 0.0) for key in keys]
            elif feature.kind == "blank":
                column[-1] = 1
            else:
                column[:] = _encode_numbers(feature, np.array([*map(parse_letter_grade, levels), np.nan]))
        return table

    def encode_baseline_row(self, values: pd.DataFrame) -> np.ndarray:
        """Return the encoded row of each numeric column's median and each categorical column's mode."""
        baseline = {}
        for name, series in values.items():
            is_category = isinstance(series.dtype, pd.CategoricalDtype)
            value = series.value_counts().index[0] if is_category else series.quantile(interpolation="higher")
            baseline[name] = pd.Series([value], dtype=series.dtype)
        return self.transform(pd.DataFrame(baseline))[0].astype(float)


def _normalize_levels(levels: list[str], code_replacements: dict[str, str]) -> np.ndarray:
    return np.array(
        [code_replacements.get(match_key(level, code_replacements), normalize_category(level)) for level in levels],
        object,
    )


def _factorize_levels(series: pd.Series, code_replacements: dict[str, str]) -> tuple[np.ndarray, np.ndarray]:
    """Return each value's index into the keys (-1 if missing), and the keys."""
    keys, indices = np.unique(
        _normalize_levels(series.dtype.categories.tolist(), code_replacements), return_inverse=True
    )
    return np.append(indices, -1)[series.array.codes], keys


def _fit_target_encodings(name: str, levels: np.ndarray, keys: np.ndarray, labels: np.ndarray) -> list[EncodedFeature]:
    features = []
    # For two classes, one encoding is sufficient.
    for target_class in range(labels.max() + 1) if labels.max() > 1 else [1]:
        effects = fit_target_encoding(levels, labels == target_class, len(keys), _MIN_LEVEL_COUNT)
        if exceeds_min_spread(effects, levels):
            by_key = {key: effect for key, effect in zip(keys, effects.tolist(), strict=True) if effect}
            features.append(
                EncodedFeature(source_column=name, kind="effect", effects=by_key, target_class=target_class)
            )
    return features


def _encode_numbers(feature: EncodedFeature, numbers: np.ndarray) -> np.ndarray:
    is_missing = np.isnan(numbers)
    if feature.kind == "blank":
        return is_missing
    numbers = np.where(is_missing, feature.fill_value, numbers)
    if feature.kind == "bin":
        return (numbers > feature.low) & (numbers <= feature.high)
    return (numbers.clip(feature.low, feature.high) - feature.centre) / feature.scale


def convert_to_numbers(series: pd.Series) -> np.ndarray:
    """Return a numeric column as floats, or letter grades as grade points."""
    if not isinstance(series.dtype, pd.CategoricalDtype):
        return series.to_numpy(float)
    return np.array([*map(parse_letter_grade, series.cat.categories), np.nan])[series.array.codes]


def _fit_quartile_bins(feature: EncodedFeature, numbers: np.ndarray) -> list[EncodedFeature]:
    observed = numbers[~np.isnan(numbers)]
    if len(np.unique(observed)) < _MIN_UNIQUE_VALUES_TO_BIN:
        return []
    edges = [-UNBOUNDED, *np.unique(np.quantile(observed, [0.25, 0.5, 0.75])), UNBOUNDED]
    return [
        EncodedFeature(
            source_column=feature.source_column, kind="bin", fill_value=feature.fill_value, low=low, high=high
        )
        for low, high in pairwise(edges)
    ]


def _apply_min_max_scaling(feature: EncodedFeature) -> EncodedFeature:
    return feature.copy_with(fill_value=feature.low, centre=feature.low, scale=feature.high - feature.low or 1.0)


def _fit_standard_scaling(name: str, numbers: np.ndarray) -> EncodedFeature:
    observed = numbers[~np.isnan(numbers)]
    if not len(observed):
        return EncodedFeature(source_column=name, kind="value", high=0.0)
    # Winsorising limits the influence of one mistyped value on the linear learners.
    low, median, high = np.quantile(observed, [0.005, 0.5, 0.995])
    if low == high:
        low, high = observed.min(), observed.max()
    clipped = np.nan_to_num(numbers, nan=median).clip(low, high)
    std = clipped.std()
    return EncodedFeature(
        source_column=name,
        kind="value",
        fill_value=median,
        low=low,
        high=high,
        centre=clipped.mean(),
        scale=std if std > 1e-12 else 1.0,
    )
