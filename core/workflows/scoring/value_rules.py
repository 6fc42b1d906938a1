"""Derives from a model's training data how to read a scoring file's sentinels, yes/no columns and grades."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from ...dataset.concealment import ValueSet, is_digest
from ...dataset.layout.schema import ColumnSpec, Layout
from ...dataset.values.grade_scale import parse_grade_definitions, set_grades
from ...dataset.values.sentinels import find_sentinels
from ...dataset.values.yes_no import find_truth_values
from ...evaluation.monitoring.feature_profiles import FeatureProfile
from ...model_file.model_card import Model

_COMMON_SPELLINGS = ("y", "n", "yes", "no", "true", "false", "1", "0", "ja", "nein", "oui", "non", "sí", "si", "sim")


def define_grades(model: Model, definitions: Iterable[str]) -> Model:
    """Return `model` with the grades of `--grade`. Raises `InputError` for a malformed definition."""
    if not (grades := parse_grade_definitions(definitions)):
        return model
    return replace(model, card=model.card.copy_with(layout=set_grades(model.card.layout, grades)))


def apply_value_rules(layout: Layout, profiles: Mapping[str, FeatureProfile], cohort_layout: Layout | None) -> Layout:
    """Return the model's `layout` with each column's training range and yes/no spellings.

    A value is then read alike in a file of one student and of thousands. The grades that an analyst set in
    `cohort_layout` replace the model's.
    """
    if cohort_layout:
        layout = set_grades(layout, {code: grade for code, grade in cohort_layout.grades.items() if grade.confirmed})
    return layout.copy_with(
        columns=[
            _apply_profile(column, profiles[column.name]) if column.name in profiles else column
            for column in layout.columns
        ]
    )


def _apply_profile(column: ColumnSpec, profile: FeatureProfile) -> ColumnSpec:
    if column.kind == "category":
        spellings = () if column.yes_no_values else _list_yes_no_spellings(profile)
        return column.copy_with(yes_no_values=spellings) if spellings else column
    if column.formula or column.real_range or column.within_intake or profile.value_range is None:
        return column
    values = np.unique([*profile.value_range, *profile.edges, *map(float, profile.known_values or ())])
    # A model from 0.2.0 or earlier has its training file's sentinels in its profile.
    real_values = np.setdiff1d(values, find_sentinels(values, column.name))
    return column.copy_with(real_range=(real_values[0], real_values[-1])) if len(real_values) else column


def _list_yes_no_spellings(profile: FeatureProfile) -> list[str]:
    keys = [key for key in profile.known_values or () if not is_digest(key)]
    if len(keys) < len(profile.known_values or ()):
        # A rare answer is stored as a digest, which a guess confirms.
        known_values = ValueSet(profile.known_values or ())
        keys += [key for key in _COMMON_SPELLINGS if key not in keys and key in known_values]
    truth_values = find_truth_values(keys)
    if set(truth_values.values()) != {True, False}:
        return []
    is_upper_case = str(profile.typical_value).isupper()
    return [key.upper() if is_upper_case else key.capitalize() for key in keys if key in truth_values]
