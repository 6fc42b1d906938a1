"""Counterfactual feature values for what-if predictions."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..dataset.concealment import is_digest
from ..dataset.features.derived import compute_derived
from ..dataset.layout.schema import ColumnSpec, Layout
from ..errors import InputError
from ..evaluation.monitoring.feature_profiles import FeatureProfile
from ..evaluation.statistics.binning import format_number
from .reasons.facts import find_credit_pairs

FeatureValue = float | str | None


@dataclass(frozen=True)
class MutableFeature:
    """A categorical feature has `choices`. A numeric one has `limits`, so that the model does not extrapolate."""

    column: ColumnSpec
    value: FeatureValue
    choices: tuple[str, ...] = ()
    limits: tuple[float, float] = (0, 0)
    is_integer: bool = False


def find_mutable_features(
    layout: Layout, profiles: Mapping[str, FeatureProfile], values: Mapping[str, FeatureValue]
) -> list[MutableFeature]:
    features = []
    for name, value in values.items():
        column, profile = layout.get_column(name), profiles[name]
        if not column.changeable or column.is_derived or column.is_background:
            continue
        if column.kind == "category" and profile.known_values:
            features.append(
                MutableFeature(
                    column, value, choices=tuple(sorted(key for key in profile.known_values if not is_digest(key)))
                )
            )
        elif column.kind == "number" and profile.value_range:
            current_values = [value] if isinstance(value, float | int) else []
            is_integer = all(number % 1 == 0 for number in (*profile.value_range, *profile.edges, *current_values))
            limits = (min([profile.value_range[0], *current_values]), max([profile.value_range[1], *current_values]))
            features.append(MutableFeature(column, value, limits=limits, is_integer=is_integer))
    return features


def apply_changes(
    layout: Layout, values: Mapping[str, FeatureValue], changes: Mapping[str, FeatureValue]
) -> pd.DataFrame:
    """Return a one-row frame of `values` with `changes` applied and the dependent derived features recomputed.

    Raises `InputError` if `changes` make the credits or courses earned exceed those attempted.
    """
    updated_values = dict(changes)
    # A layout lists a derived column after its operands.
    for column in layout.columns:
        if column.is_derived and column.name in values:
            operand_names = [layout.get_column(name).name for name in column.operands]
            if updated_values.keys() & operand_names:
                operands = [updated_values.get(name, values[name]) for name in operand_names]
                updated_values[column.name] = float(compute_derived(column, operands))
    _validate_credits(layout, values, {**values, **updated_values})
    dtypes = {name: "category" if layout.get_column(name).kind == "category" else float for name in values}
    return pd.DataFrame([{**values, **updated_values}]).astype(dtypes)


def _validate_credits(layout: Layout, values: Mapping[str, FeatureValue], updated: Mapping[str, FeatureValue]) -> None:
    columns = {name: layout.get_column(name) for name in values}
    for pair in find_credit_pairs(list(columns.values())).items():
        (earned, attempted), (stored_earned, stored_attempted) = (
            np.array([source[name] for name in pair], float) for source in (updated, values)
        )
        # A record can already have such an excess, as with transferred credits.
        if earned - attempted > np.fmax(0, stored_earned - stored_attempted):
            raise InputError(
                f"That combination is impossible: '{columns[pair[0]].title}' ({format_number(earned)}) cannot be "
                f"more than '{columns[pair[1]].title}' ({format_number(attempted)})."
            )
