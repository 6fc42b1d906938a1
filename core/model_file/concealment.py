"""Removes rare cell values from a trained model. Its scores do not change, since cells match the digests."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache

import pandas as pd

from ..dataset.cohort import Cohort
from ..dataset.concealment import compute_digest, find_common_keys
from ..dataset.layout.schema import ColumnSpec, Grade, Outcome
from ..dataset.values.grade_sources import list_grade_columns
from ..errors import InputError
from ..evaluation.monitoring.feature_profiles import FeatureProfile
from ..ingestion.parsers.grades import find_common_grade
from ..ingestion.parsers.normalization import normalize_category
from ..modeling.preprocessing.encoder import EncodedFeature, Encoder
from .model_card import Model


def conceal_rare_values(model: Model, cohort: Cohort, values: pd.DataFrame) -> Model:
    """Return `model` with a digest in place of each value that fewer than `MIN_GROUP_SIZE` students have.

    `values` holds the profiled columns for every row of `cohort`. A value that `cohort` lacks is rare too: a saved
    layout may have taken it from another file.
    """
    card, encoder, layout = model.card, model.predictor.encoder, model.card.layout

    @cache
    def get_common_keys(name: str) -> set[str]:
        if name in values and isinstance(values[name].dtype, pd.CategoricalDtype):
            return find_common_keys(values[name].array, cohort.group_ids)
        return (
            find_common_keys(cohort.text_columns[name].to_categorical(), cohort.group_ids)
            if name in cohort.text_columns
            else set()
        )

    def conceal_column(column: ColumnSpec) -> ColumnSpec:
        if column.formula == "flags":
            flagged_values = [
                _conceal_values([value], get_common_keys(layout.get_column(name).name))[0]
                for name, value in zip(column.operands, column.matching_values, strict=True)
            ]
            return column.copy_with(matching_values=flagged_values)
        if column.matching_values:
            column = column.copy_with(
                matching_values=_conceal_values(column.matching_values, _find_common_record_keys(cohort, column))
            )
        return (
            _conceal_codes(column, get_common_keys(column.name)) if column.codes or column.protected_codes else column
        )

    layout = layout.copy_with(
        columns=[conceal_column(column) for column in layout.columns],
        grades=_conceal_grades(cohort.enrolments, layout.grades),
        outcome=layout.outcome and _conceal_outcome(layout.outcome, get_common_keys(layout.outcome.column)),
        tasks=[_conceal_outcome(task, get_common_keys(task.column)) for task in layout.tasks],
    )
    profiles = {
        name: _conceal_profile(profile, get_common_keys(name)) if isinstance(profile.typical_value, str) else profile
        for name, profile in card.profiles.items()
    }
    encoder = conceal_encoder(encoder, lambda name, value: normalize_category(value) in get_common_keys(name))
    return Model(card.copy_with(layout=layout, profiles=profiles), replace(model.predictor, encoder=encoder))


def conceal_encoder(encoder: Encoder, is_public: Callable[[str, str], bool]) -> Encoder:
    """Return `encoder` with a digest in place of each category for which `is_public(input_name, value)` is false."""

    def conceal_value(name: str, value: str) -> str:
        return value if not value or is_public(name, value) else compute_digest(value)

    def conceal_feature(feature: EncodedFeature) -> EncodedFeature:
        effects = {conceal_value(feature.source_column, level): effect for level, effect in feature.effects.items()}
        return feature.copy_with(level=conceal_value(feature.source_column, feature.level), effects=effects)

    code_replacements = {
        name: {conceal_value(name, code): conceal_value(name, replacement) for code, replacement in codes.items()}
        for name, codes in encoder.code_replacements.items()
    }
    return encoder.copy_with(
        features=[conceal_feature(feature) for feature in encoder.features], code_replacements=code_replacements
    )


def _find_common_record_keys(cohort: Cohort, column: ColumnSpec) -> set[str]:
    if column.table not in cohort.records or not column.operands:
        return set()
    records = cohort.records[column.table]
    try:
        text_column = records.get_column(column.operands[-1])
    except InputError:
        # The records may lack the source of a column that the model does not use.
        return set()
    return find_common_keys(text_column.to_categorical(), cohort.enrolments.group_ids[records.cohort_rows])


def _conceal_grades(cohort: Cohort, scale: dict[str, Grade]) -> dict[str, Grade]:
    """A common code such as XF, or a number, is no one's own text and stays."""
    private_codes = [code for code in scale if code[:1].isalpha() and not find_common_grade(code)]
    common_keys: set[str] = set()
    for table, text_column in list_grade_columns(cohort) if private_codes else ():
        group_ids = cohort.group_ids[cohort.records[table].cohort_rows] if table else cohort.group_ids
        common_keys |= find_common_keys(text_column.to_categorical(), group_ids)
    keys = dict(zip(private_codes, _conceal_values(private_codes, common_keys), strict=True))
    return {keys.get(code, code): grade for code, grade in scale.items()}


def _conceal_values(values: Iterable[str], common_keys: set[str]) -> list[str]:
    return [value if normalize_category(value) in common_keys else compute_digest(value) for value in values]


def _conceal_codes(column: ColumnSpec, common_keys: set[str]) -> ColumnSpec:
    """A code's name is the analyst's text and stays, unless it only repeats a rare code."""
    codes = {}
    for code, name in column.codes.items():
        # Numeric codes are a code book, by which a layout recognises its files.
        if code.isdigit() or normalize_category(code) in common_keys:
            codes[code] = name
        elif normalize_category(name) != normalize_category(code):
            codes[compute_digest(code)] = name
    return column.copy_with(codes=codes, protected_codes=_conceal_values(column.protected_codes, common_keys))


def _conceal_outcome(outcome: Outcome, common_keys: set[str]) -> Outcome:
    # With cut points or a rule, the classes are generated labels rather than cells.
    at_risk = outcome.at_risk if outcome.cuts or outcome.table else _conceal_values(outcome.at_risk, common_keys)
    return outcome.copy_with(at_risk=at_risk, open_values=_conceal_values(outcome.open_values, common_keys))


def _conceal_profile(profile: FeatureProfile, common_keys: set[str]) -> FeatureProfile:
    typical = profile.typical_value if normalize_category(str(profile.typical_value)) in common_keys else None
    return profile.copy_with(
        known_values=_conceal_values(profile.known_values or (), common_keys), typical_value=typical
    )
