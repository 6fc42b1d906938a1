"""Validates a cohort against a model and scores it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pandas as pd

from ...dataset.as_of import AsOf, assess_checkpoint_progress, require_checkpoint_reached
from ...dataset.cohort import Cohort, build_cohort
from ...dataset.layout.corrections import PERSONAL_ROLES
from ...dataset.layout.display_names import apply_display_names, find_display_names
from ...dataset.layout.locale_format import fill_locale_format
from ...dataset.layout.schema import ColumnSpec, Layout
from ...dataset.layout_inference.columns import infer_column
from ...dataset.snapshots.description import format_as_of_time
from ...dataset.values.checks import require_known_grades, require_record_numbers
from ...errors import InputError
from ...evaluation.monitoring.expected_changes import drop_expected_findings
from ...evaluation.monitoring.input_shift import require_shift_accepted
from ...evaluation.monitoring.input_validation import (
    require_columns,
    require_record_days,
    require_records_cover,
    validate_features,
)
from ...evaluation.monitoring.stage_profiles import match_profiles
from ...findings import Finding, Hint, Severity
from ...ingestion.table import LocaleFormat, SourceTables
from ...model_file.model_card import Model, ModelCard
from ...modeling.explanation.explainer import Explainer
from ...outreach.playbook import Playbook
from ...population import PopulationSize
from ...reports.exports.scores import build_score_table
from ...scoring.band_policy import compute_student_risks
from ...scoring.band_rule import BandRule
from ...scoring.bands import Band, Bands, count_by_band
from ...scoring.risk_list import RiskList, build_risk_list
from .alert_facts import add_alert_facts
from .list_checks import check_scored_rows
from .value_rules import apply_value_rules


@dataclass(frozen=True)
class ScoringSummary:
    """The counts and warnings of a `staycourse score` run, on either engine. `as_of_time` is a rolling model's."""

    size: PopulationSize
    band_counts: dict[Band, int]
    warnings: list[Finding]
    as_of_time: str = ""

    @classmethod
    def from_risk_list(cls, risk_list: RiskList) -> ScoringSummary:
        cohort = risk_list.cohort
        band_counts = count_by_band(risk_list.bands)
        return cls(cohort.count_population(), band_counts, risk_list.warnings, format_as_of_time(cohort))


def score_to_table(
    sources: SourceTables, model: Model, playbook: Playbook, as_of: AsOf | None = None, accept: Collection[str] = ()
) -> tuple[pd.DataFrame, ScoringSummary]:
    """Return the table of `staycourse score` as of `as_of`: by default today, or the latest time in the records.

    Raises `InputError` if `sources` are incompatible with `model`, no student has reached its checkpoint, or
    important features have shifted and `accept` lacks that finding's code.
    """
    as_of = as_of or AsOf(date.today())
    risk_list = score_cohort(sources, model, rule=playbook.rule, as_of=as_of)
    require_checkpoint_reached(risk_list.warnings)
    require_shift_accepted(risk_list.warnings, accept)
    risk_list = add_alert_facts(risk_list, sources, as_of)
    return build_score_table(risk_list, model.card.classes, playbook), ScoringSummary.from_risk_list(risk_list)


def score_cohort(
    sources: SourceTables,
    model: Model,
    row_mask: np.ndarray | None = None,
    *,
    layout: Layout | None = None,
    rule: BandRule | None = None,
    as_of: AsOf | None = None,
) -> RiskList:
    """Score the students who are enrolled at the checkpoint or, for a rolling model, at `as_of`.

    `row_mask` restricts the rows. `layout` is the cohort's layout, which identifies students and advisors and can
    override labels and code names.
    `rule` overrides the model's bands. With `as_of`, students who had not reached the checkpoint are held back.
    Raises `InputError` if `sources` are incompatible with `model`.
    """
    display_names = find_display_names(model.card.layout, layout) if layout else {}
    if display_names:
        model = replace(model, card=model.card.copy_with(layout=apply_display_names(model.card.layout, display_names)))
    cohort = build_scoring_cohort(sources, model, layout, as_of)
    rows, values, warnings = select_validated_rows(cohort, model, row_mask, as_of)
    risk_list = score_rows(cohort, rows, values, model, model.card.get_band_policy(rule).compute_bands, warnings)
    return replace(risk_list, display_names=display_names)


def select_validated_rows(
    cohort: Cohort, model: Model, row_mask: np.ndarray | None, as_of: AsOf | None
) -> tuple[np.ndarray, pd.DataFrame, list[Finding]]:
    """Return the rows to score, every row's feature values, and the warnings. Raises as `score_cohort`."""
    require_columns(cohort, get_model_columns(model.card, cohort.layout))
    is_enrolled = cohort.snapshots.is_enrolled
    if cohort.layout.is_rolling and not is_enrolled.any():
        raise InputError(
            t"No student in {cohort.file.name} is enrolled at the as-of time{Hint('--as-of')}, so there is nobody to "
            t"score. Choose another time, or export the current students."
        )
    is_candidate = is_enrolled if row_mask is None else is_enrolled & row_mask
    progress = as_of and assess_checkpoint_progress(cohort, is_candidate, as_of)
    rows = np.flatnonzero(is_candidate & ~progress.is_held_back if progress else is_candidate)
    values, warnings = compute_validated_features(cohort, rows, model.card)
    warnings += check_scored_rows(cohort, rows, values, model) + (progress.findings if progress else [])
    return rows, values, warnings


def get_model_columns(card: ModelCard, layout: Layout) -> list[ColumnSpec]:
    """Return the columns that the model reads, as the scoring cohort's `layout` defines them."""
    columns_by_name = {column.name: column for column in layout.columns}
    return [columns_by_name[name] for name in card.profiles]


def compute_validated_features(cohort: Cohort, rows: np.ndarray, card: ModelCard) -> tuple[pd.DataFrame, list[Finding]]:
    """Return every row's feature values and the warnings. Raises `InputError` if `rows` do not match the model."""
    columns = get_model_columns(card, cohort.layout)
    require_columns(cohort, columns)
    require_records_cover(cohort, rows)
    require_record_days(cohort, rows, card.record_days)
    require_known_grades(cohort, columns, rows)
    require_record_numbers(cohort, columns, rows)
    values = cohort.compute_values(columns)
    profiles = match_profiles(card.profiles, card.stage_profiles, cohort.snapshots.stages[rows])
    warnings = cohort.collect_findings() + validate_features(cohort, values, rows, profiles, card.evaluation.importance)
    warnings = drop_expected_findings(warnings, cohort, rows)
    if card.layout.ids and not cohort.id_columns and card.layout.ids[0] not in cohort.file:
        warnings.append(
            Finding(
                "id-column-missing",
                Severity.WARNING,
                t"{cohort.file.name} has no column '{card.layout.ids[0]}', so row numbers are used as ids.",
            )
        )
    return values, warnings


def score_rows(
    cohort: Cohort,
    rows: np.ndarray,
    values: pd.DataFrame,
    model: Model,
    compute_bands: Callable[[np.ndarray, np.ndarray], Bands],
    warnings: list[Finding],
) -> RiskList:
    """Return the risk list of `rows`. Spark calls this per batch, so only `compute_bands` may compare students."""
    card = model.card
    explainer = Explainer(model.predictor, list(card.feature_names), card.is_at_risk)
    explanation = explainer.explain(model.predictor.encoder.transform(values.iloc[rows]))
    student_codes = None if cohort.student_codes is None else cohort.student_codes[rows]
    return build_risk_list(
        cohort,
        rows,
        values,
        explanation,
        features=card.feature_columns,
        profiles=card.profiles,
        correlations=card.evaluation.univariate.risk_correlations,
        bands=compute_bands(explanation.risk, compute_student_risks(explanation.risk, student_codes)),
        warnings=warnings,
    )


def build_scoring_cohort(
    sources: SourceTables, model: Model, cohort_layout: Layout | None, as_of: AsOf | None = None
) -> Cohort:
    """Return the cohort under the model's layout, plus any personal columns, such as ids, that only this file has."""
    if cohort_layout:
        sources = fill_locale_format(sources, LocaleFormat(cohort_layout.decimal, cohort_layout.day_first))
    layout = model.card.layout if cohort_layout is None else _merge_personal_columns(cohort_layout, model)
    layout = apply_value_rules(layout, model.card.profiles, cohort_layout)
    unknown_columns = [column for column in sources.cohort.columns.values() if layout.find_column(column.name) is None]
    inferred_columns = [infer_column(text_column, sources.cohort) for text_column in unknown_columns]
    personal_columns = [column for column in inferred_columns if column.role in PERSONAL_ROLES]
    ids = layout.ids or [column.name for column in personal_columns if column.role == "id"][:1]
    layout = layout.copy_with(columns=[*layout.columns, *personal_columns], ids=ids)
    return build_cohort(sources, layout, as_of.stated_time if as_of else None)


def _merge_personal_columns(cohort_layout: Layout, model: Model) -> Layout:
    """Take the id, name, contact and advisor roles from `cohort_layout`, except for columns that the model reads."""
    layout = model.card.layout
    for column in (column for column in cohort_layout.columns if column.table is None and column.formula is None):
        model_column = layout.find_column(column.name)
        role = column.role if column.role in PERSONAL_ROLES else "ignored"
        if model_column is None:
            layout = layout.copy_with(columns=[*layout.columns, column.copy_with(role=role, programme=False)])
        elif model_column.name not in model.card.profiles and {model_column.role, column.role} & set(PERSONAL_ROLES):
            layout = layout.replace_column(model_column.name, role=role)
    # The first id must be the cohort's, which keys the students table. Inference omits the rest of a composite key.
    ids = tuple(layout.get_column(name).name for name in cohort_layout.ids if layout.find_column(name))
    return layout if ids and ids == layout.ids[:1] else layout.copy_with(ids=ids)
