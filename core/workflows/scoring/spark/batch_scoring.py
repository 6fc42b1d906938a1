"""Scores batches: the driver validates the full input once, then each executor scores its batches."""

import platform
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from pyspark import RDD, StorageLevel

from ....dataset.as_of import AsOf, require_checkpoint_reached
from ....dataset.cohort import build_cohort
from ....dataset.features.details import take_detail
from ....dataset.layout.schema import Layout
from ....dataset.linkage.joins import normalize_join_keys
from ....dataset.snapshots.description import format_as_of_time
from ....dataset.snapshots.selection import build_fixed_snapshots
from ....errors import InputError
from ....evaluation.monitoring.input_shift import require_shift_accepted
from ....findings import Count, Finding, Severity
from ....ingestion import limits
from ....ingestion.table import SourceTables, Table
from ....model_file.model_card import Model
from ....outreach.playbook import Playbook
from ....population import PopulationSize
from ....reports.exports.scores import build_score_table
from ....scoring.band_policy import compute_student_risks
from ....scoring.bands import BANDS, Band, count_by_band
from ..alert_facts import collect_alert_facts
from ..list_checks import check_scored_rows
from ..pipeline import (
    ScoringSummary,
    build_scoring_cohort,
    compute_validated_features,
    get_model_columns,
    score_rows,
    select_validated_rows,
)
from .batches import Batches
from .cohort_partition import CohortPartition, PartitionContext
from .global_statistics import (
    assess_progress,
    collect_rows,
    count_values,
    find_duplicate_ids,
    find_early_leavers,
    sample_rows,
)

# The maximum number of rows that input validation reads.
SAMPLE_ROWS = 200_000


@dataclass(frozen=True)
class SparkScoringResult:
    """`tables` has a partition for each batch, in order."""

    tables: RDD[pd.DataFrame]
    summary: ScoringSummary
    executor_count: int


@dataclass(frozen=True)
class _ValidatedBatches:
    """`batches` pairs each table with its context. `value_counts` covers the columns that executors parse."""

    layout: Layout
    batches: RDD[tuple[Table, PartitionContext]]
    value_counts: dict[str, pd.Series]
    warnings: list[Finding]
    size: PopulationSize
    as_of_time: str = ""


def score_batches(
    batches: Batches,
    model: Model,
    playbook: Playbook,
    as_of: AsOf,
    joins: tuple[Table, ...] = (),
    records: tuple[Table, ...] = (),
    accept: Collection[str] = (),
) -> SparkScoringResult:
    """Score every batch before returning, so that an `InputError` is raised before any output is written."""
    card = model.card
    if (
        joins
        or records
        or card.layout.is_rolling
        or any(column.within_intake or column.period for column in get_model_columns(card, card.layout))
    ):
        validated = _validate_full_cohort(batches, model, as_of, joins, records)
    else:
        validated = _validate_sample(batches, model, as_of)
    require_checkpoint_reached(validated.warnings)
    require_shift_accepted(validated.warnings, accept)
    broadcast = batches.tables.context.broadcast((model, validated.layout, validated.value_counts))

    def load_partition(
        table: Table, context: PartitionContext
    ) -> tuple[CohortPartition, np.ndarray, pd.DataFrame, Model]:
        model, layout, value_counts = broadcast.value
        cohort = CohortPartition.from_cohort(build_cohort(SourceTables(table), layout), context, value_counts)
        return cohort, cohort.scored_rows, cohort.compute_values(get_model_columns(model.card, cohort.layout)), model

    def predict_risks(pair: tuple[Table, PartitionContext]) -> tuple[np.ndarray, np.ndarray]:
        """Return the risks, and student keys that are comparable between partitions."""
        cohort, rows, values, model = load_partition(*pair)
        keys = np.full(len(cohort), None, object)
        for ids in cohort.id_columns[:1]:
            keys[ids.is_filled] = ids.expand_to_rows(normalize_join_keys(ids).to_numpy(object), "")[ids.is_filled]
        return model.predictor.predict(values.iloc[rows])[:, model.card.is_at_risk].sum(axis=1), keys[rows]

    policy, risks, student_keys = card.get_band_policy(playbook.rule), np.zeros(0), None
    if policy.is_ranked:
        risks, student_keys = map(np.concatenate, zip(*validated.batches.map(predict_risks).collect(), strict=True))
    bands = policy.compute_bands(risks, compute_student_risks(risks, student_keys))

    def score_partition(pair: tuple[Table, PartitionContext]) -> tuple[pd.DataFrame, dict[Band, int], tuple[str, Path]]:
        cohort, rows, values, model = load_partition(*pair)
        risk_list = score_rows(cohort, rows, values, model, lambda *_: bands, [])
        risk_list = replace(risk_list, alert_facts=cohort.context.alert_facts)
        # PySpark does not expose the executor id, but each executor has a distinct working directory.
        executor = platform.node(), Path.cwd()
        table = build_score_table(risk_list, model.card.classes, playbook)
        return table, count_by_band(risk_list.bands), executor

    results = validated.batches.map(score_partition).persist(StorageLevel.DISK_ONLY)
    batch_counts, executors = zip(*results.map(lambda result: result[1:]).collect(), strict=True)
    band_counts = {band: sum(counts[band] for counts in batch_counts) for band in BANDS}
    summary = ScoringSummary(validated.size, band_counts, validated.warnings, validated.as_of_time)
    return SparkScoringResult(results.map(lambda result: result[0]), summary, len(set(executors)))


def _validate_sample(batches: Batches, model: Model, as_of: AsOf) -> _ValidatedBatches:
    """Validate a sample. This suffices if every feature comes from the student's row alone."""
    row_indices = sample_rows(batches.metadata.row_count, SAMPLE_ROWS)
    cohort = build_scoring_cohort(SourceTables(collect_rows(batches, row_indices)), model, None)
    value_counts = count_values(batches, [name for name in model.card.profiles if name in cohort.text_columns])
    left_before_checkpoint = find_early_leavers(batches, cohort.layout)
    progress = assess_progress(batches, cohort.layout, ~left_before_checkpoint, as_of)
    context = PartitionContext(
        row_indices,
        build_fixed_snapshots(cohort.layout, left_before_checkpoint[row_indices]),
        progress.is_held_back[row_indices],
        np.zeros(len(row_indices), bool),
    )
    sample = CohortPartition.from_cohort(cohort, context, value_counts)
    values, warnings = compute_validated_features(sample, sample.scored_rows, model.card)
    id_sample = replace(sample, context=replace(context, is_duplicate=cohort.is_duplicate))
    warnings += check_scored_rows(id_sample, sample.scored_rows, values, model) + progress.findings
    id_names = [text_column.name for text_column in cohort.id_columns]
    is_duplicate = find_duplicate_ids(batches, id_names)
    row_count = student_count = batches.metadata.row_count
    if len(id_names) > 1 or is_duplicate.any():
        student_count -= int(find_duplicate_ids(batches, id_names[:1], omits_first=True).sum())
    size = PopulationSize(row_count, student_count)
    if is_duplicate.any():
        warnings.append(
            Finding(
                "duplicate-ids",
                Severity.WARNING,
                t"{Count(is_duplicate.sum())} rows share their id with another row. Their notes say so.",
            )
        )
    broadcast = batches.tables.context.broadcast((left_before_checkpoint, progress.is_held_back, is_duplicate))
    batch_size, layout = batches.batch_size, cohort.layout

    def attach_context(pair: tuple[int, Table]) -> tuple[Table, PartitionContext]:
        batch_index, table = pair
        rows = batch_index * batch_size + np.arange(len(table))
        left_before_checkpoint, is_held_back, is_duplicate = broadcast.value
        snapshots = build_fixed_snapshots(layout, left_before_checkpoint[rows])
        return table, PartitionContext(rows, snapshots, is_held_back[rows], is_duplicate[rows])

    return _ValidatedBatches(cohort.layout, batches.tables.map(attach_context), value_counts, warnings, size)


def _validate_full_cohort(
    batches: Batches, model: Model, as_of: AsOf, joins: tuple[Table, ...], records: tuple[Table, ...]
) -> _ValidatedBatches:
    """Compute the features on the driver, because record aggregates and percentiles depend on the whole intake."""
    if batches.metadata.row_count > limits.MAX_COHORT_ROWS:
        raise InputError(
            f"{batches.metadata.name} has {batches.metadata.row_count:,} rows. The limit with joins, records or "
            f"percentiles, which are computed on the driver, is {limits.MAX_COHORT_ROWS:,}. Score each institution "
            "separately."
        )
    sources = SourceTables(collect_rows(batches), joins, records)
    cohort = build_scoring_cohort(sources, model, None, as_of)
    scored_rows, values, warnings = select_validated_rows(cohort, model, None, as_of)
    alert_facts, alert_warnings = collect_alert_facts(sources, cohort, scored_rows, as_of)
    warnings += alert_warnings
    is_held_back = cohort.snapshots.is_enrolled & ~np.isin(np.arange(len(cohort)), scored_rows)
    columns, all_rows = get_model_columns(model.card, cohort.layout), np.arange(len(cohort))
    unparsable = {column.name: cohort.find_unparsable(column) for column in columns}
    details = {column.name: detail for column in columns if (detail := cohort.find_feature_detail(column, all_rows))}

    def build_context(batch_index: int) -> PartitionContext:
        rows = np.arange(batch_index * batches.batch_size, min((batch_index + 1) * batches.batch_size, len(cohort)))
        masks = {name: mask[rows] for name, mask in unparsable.items()}
        start, stop = np.searchsorted(scored_rows, (rows[0], rows[-1] + 1))
        return PartitionContext(
            rows,
            cohort.snapshots.take(rows),
            is_held_back[rows],
            cohort.is_duplicate[rows],
            values.iloc[rows].reset_index(drop=True),
            masks,
            {name: take_detail(detail, rows) for name, detail in details.items()},
            alert_facts[start:stop],
        )

    contexts = batches.tables.context.parallelize(
        [(batch_index, build_context(batch_index)) for batch_index in range(batches.batch_count)], batches.batch_count
    )
    # An integer hashes to itself, so batch k stays in partition k.
    return _ValidatedBatches(
        cohort.layout,
        batches.tables.join(contexts, batches.batch_count).values(),
        {},
        warnings,
        cohort.count_population(),
        format_as_of_time(cohort),
    )
