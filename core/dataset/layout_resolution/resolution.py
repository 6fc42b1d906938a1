"""Resolves the layout of an upload from a saved layout, inference for the remaining columns, and overrides."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from pydantic import ValidationError

from ...errors import InputError, format_names, format_validation_error
from ...findings import Finding, Hint, Severity
from ...ingestion.parsers.normalization import normalize_header
from ...ingestion.table import LocaleFormat, SourceTables, Table, TextColumn
from ..cohort import build_cohort
from ..keywords import matches_keyword
from ..layout.locale_format import fill_locale_format, merge_locale_formats
from ..layout.rolling import apply_default_checkpoint, drop_unsupported_checkpoint
from ..layout.schema import ColumnSpec, Layout, TableSpec
from ..layout.storage import has_matching_codes, recognise_layout, rename_student_id
from ..layout.upgrade import get_join_time
from ..layout_inference.columns import infer_column, infer_kind
from ..layout_inference.grades import infer_grade_scale
from ..layout_inference.identifiers import rank_id_header
from ..layout_inference.join_keys import (
    derive_table_name,
)
from ..layout_inference.linked_tables import add_linked_tables, append_columns, infer_join_time
from ..layout_inference.lms_columns import find_outcome_totals, ignore_lms_columns
from ..layout_inference.outcome import infer_final_grade_outcome, infer_outcome, is_final_status
from ..layout_inference.time_columns import add_seasons
from ..linkage.degree_tables import drop_unknown_empty_joins
from ..linkage.records import require_record_rows
from ..linkage.table_matching import match_tables, require_schedules
from ..linkage.timeline import compute_group_min
from ..protection.stored_layouts import protect_inputs
from ..simulation import has_real_addresses
from ..term_calendar.inference import infer_calendars, parse_term_order
from ..term_calendar.period_inference import date_period_columns
from ..term_calendar.saved_layouts import complete_time_columns, report_time_changes
from ..value_formats import has_term_codes
from ..values.grade_scale import parse_grade_definitions, set_grades
from .options import LayoutOptions, apply_id_option, apply_options
from .override_stack import Override, Slot, apply_overrides, get_column_slot, select_active


@dataclass(frozen=True)
class ResolvedLayout:
    """`skipped` has the error of each override that does not fit the files."""

    layout: Layout
    saved_layout_name: str | None
    notes: list[Finding]
    skipped: Mapping[Override, InputError] = field(default_factory=dict)


def resolve_layout(
    sources: SourceTables, options: LayoutOptions | None = None, saved_layouts: Iterable[Layout] = ()
) -> ResolvedLayout:
    """Return the layout of `sources`, based on the saved layout that matches, if any.

    Raises `InputError` if the files do not fit.
    """
    options = options or LayoutOptions()
    return LayoutResolver(
        sources, replace(options, layout=options.layout or recognise_layout(sources.cohort, saved_layouts))
    ).resolve()


class LayoutResolver:
    """Infers the layout of `sources` once, from `options.layout` if there is one, and applies overrides to it.

    With `is_reviewed`, that layout was saved for these files, so a missing outcome or start is deliberate. With
    `is_scoring`, it is a model's, so its time is not checked against the data.
    """

    def __init__(
        self, sources: SourceTables, options: LayoutOptions, *, is_reviewed: bool = False, is_scoring: bool = False
    ) -> None:
        saved_layout = options.layout
        self._locale_format = merge_locale_formats(
            LocaleFormat(options.decimal, options.day_first),
            LocaleFormat(saved_layout.decimal, saved_layout.day_first) if saved_layout else LocaleFormat(),
        )
        self.sources = fill_locale_format(sources, self._locale_format)
        self.options, self._is_reviewed, self._is_scoring = options, is_reviewed, is_scoring
        self._inference_cache: dict[str, tuple[Layout, dict[str, TextColumn], list[Finding]]] = {}

    def resolve(self, overrides: Sequence[Override] = ()) -> ResolvedLayout:
        """Return the layout with the options and `overrides` applied. Raises `InputError` if the files do not fit."""
        try:
            layout, notes = self._cohort_layout
            for override in select_active(overrides):
                layout = override.apply_before_linking(layout)
            key = layout.model_dump_json()
            if key not in self._inference_cache:
                self._inference_cache[key] = self._infer_tables_and_outcome(layout)
            layout, text_columns, outcome_notes = self._inference_cache[key]
            layout, skipped = apply_overrides(layout, overrides, text_columns)
            active = select_active([override for override in overrides if override not in skipped])
            layout = self._infer_leaks_and_start(
                layout, text_columns, {slot for override in active for slot in override.slots}
            )
        except ValidationError as error:
            raise InputError(f"The layout is inconsistent: {format_validation_error(error)}.") from error
        saved_layout = self.options.layout
        return ResolvedLayout(
            apply_default_checkpoint(layout),
            saved_layout.name if saved_layout else None,
            [*notes, *outcome_notes, *_check_start(layout)],
            skipped,
        )

    @cached_property
    def _cohort_layout(self) -> tuple[Layout, list[Finding]]:
        saved_layout = self.options.layout
        layout, notes = (
            _adapt_layout(saved_layout, self.sources)
            if saved_layout
            else (_infer_cohort_layout(self.sources.cohort), [])
        )
        if saved_layout:
            layout, protection_notes = protect_inputs(layout, self.sources)
            notes += protection_notes
            # Removing the demo deletes simulated cohorts, so the same headers alone must not make a cohort one.
            if layout.simulated and has_real_addresses(self.sources.cohort):
                layout = layout.copy_with(simulated=False)
            layout = layout if self._is_scoring else complete_time_columns(layout, self.sources)
        layout = layout.copy_with(decimal=self._locale_format.decimal, day_first=self._locale_format.day_first)
        # The grade scale determines which features are inferred from records.
        layout = set_grades(layout, parse_grade_definitions(self.options.grade))
        return apply_id_option(layout, self.options), notes

    def _infer_tables_and_outcome(self, layout: Layout) -> tuple[Layout, dict[str, TextColumn], list[Finding]]:
        sources, options, notes = self.sources, self.options, []
        require_record_rows(sources.records, layout)
        layout = ignore_lms_columns(
            add_linked_tables(layout, drop_unknown_empty_joins(sources, layout)), sources, options.layout
        )
        cohort = build_cohort(sources, layout)
        text_columns = cohort.text_columns
        layout = layout.copy_with(grades=infer_grade_scale(cohort, options.layout))
        layout = self._infer_time(layout, text_columns)
        notes += report_time_changes(layout, options.layout) if options.layout else []
        has_outcome_option = options.outcome or options.enrolled_after or options.next_term_gpa
        if layout.outcome is None and not has_outcome_option and not self._is_unchanged(layout):
            outcome = infer_outcome(list(layout.columns), text_columns)
            if options.cut and outcome is None and (outcome := infer_final_grade_outcome(list(layout.columns))):
                notes.append(
                    Finding(
                        "outcome-assumed",
                        Severity.NOTE,
                        t"The last column, '{outcome.column}', was split at the cut points as the outcome. Name "
                        t"another{Hint('--outcome')}.",
                    )
                )
            layout = layout.copy_with(outcome=outcome)
        return apply_options(layout, options, text_columns), text_columns, notes

    def _infer_time(self, layout: Layout, text_columns: dict[str, TextColumn]) -> Layout:
        """Return `layout` with its term calendars, and with the columns that are named by period dated."""
        options = self.options
        if options.intake or options.start or options.left_on:
            time_options = LayoutOptions(intake=options.intake, start=options.start, left_on=options.left_on)
            layout = apply_options(layout, time_options, text_columns)
        layout = infer_calendars(
            layout, self.sources, options.layout, options.term_order, options.log_year, is_scoring=self._is_scoring
        )
        named_columns = [*options.include, *options.exclude, *options.category, *filter(None, [options.outcome])]
        term_orders = [parse_term_order(text) for text in options.term_order]
        return date_period_columns(
            layout, text_columns, options.layout, named_columns, term_orders, is_scoring=self._is_scoring
        )

    def _infer_leaks_and_start(
        self, layout: Layout, text_columns: dict[str, TextColumn], overridden_slots: set[Hashable]
    ) -> Layout:
        saved_layout = self.options.layout
        inferred_columns = [
            spec
            for spec in layout.columns
            if spec.name in text_columns
            and not (spec.confirmed or (saved_layout and saved_layout.find_column(spec.name)))
        ]
        outcome_totals = find_outcome_totals(layout, self.sources)
        for column in inferred_columns if layout.outcome else ():
            if get_column_slot(column.name, "role") not in overridden_slots and (
                is_final_status(column, text_columns[column.name])
                or (column.role == "input" and column.name in outcome_totals)
            ):
                layout = layout.replace_column(column.name, role="leak")
        if layout.start or Slot.START in overridden_slots or self._is_unchanged(layout):
            return layout
        return layout.copy_with(start=_infer_start_columns(layout, self.sources))

    def _is_unchanged(self, layout: Layout) -> bool:
        saved_layout = self.options.layout
        return self._is_reviewed and saved_layout is not None and layout.tables == saved_layout.tables


def _check_start(layout: Layout) -> list[Finding]:
    notes = []
    has_start_date = bool(layout.start) and layout.get_column(layout.start[0]).kind == "date"
    if not has_start_date and any(spec.unit == "date" and spec.use == "records" for spec in layout.tables):
        reference = "each intake's" if layout.get_columns_by_role("intake") else "the course's or the student's"
        notes.append(
            Finding(
                "start-date-missing",
                Severity.NOTE,
                t"No column gives a start date{Hint('--start')}, so days count from {reference} first record.",
            )
        )
    return notes


def _infer_cohort_layout(cohort_table: Table) -> Layout:
    columns = [infer_column(text_column, cohort_table) for text_column in cohort_table.columns.values()]
    # A term column is preferred to a date column as the intake, in either column order.
    if any(column.role == "intake" and column.kind != "date" for column in columns):
        columns = [
            column.copy_with(role="ignored") if column.role == "intake" and column.kind == "date" else column
            for column in columns
        ]
    columns = append_columns([], columns)
    if not any(column.role == "intake" for column in columns):
        # A single column of years or terms is the intake, whatever its header.
        term_columns = [
            column
            for column in columns
            if column.role == "ignored"
            and has_term_codes(cohort_table[column.name])
            and cohort_table[column.name].is_filled.all()
        ]
        if len(term_columns) == 1 and not matches_keyword(term_columns[0].name, "last", "earlier_schooling"):
            columns = [
                column.copy_with(role="intake", kind="category") if column is term_columns[0] else column
                for column in columns
            ]
    ids = sorted(
        (column.name for column in columns if column.role == "id"),
        key=rank_id_header,
    )
    return Layout(name=derive_table_name(cohort_table, []), columns=columns, ids=ids[:1])


def _adapt_layout(saved_layout: Layout, sources: SourceTables) -> tuple[Layout, list[Finding]]:
    """Return `saved_layout` without what `sources` lacks, and with the columns that it does not list inferred."""
    cohort_table, saved_layout = sources.cohort, _adapt_student_id(saved_layout, sources)
    tables = match_tables(saved_layout.tables, (*sources.joins, *sources.records))
    require_schedules(saved_layout, tables)
    present_columns: list[ColumnSpec] = []
    for column in saved_layout.columns:
        if column.is_derived:
            is_present = {normalize_header(name) for name in column.operands} <= {
                normalize_header(other.name) for other in present_columns
            }
        elif column.table in tables:
            is_present = column.formula is not None or (column.operands or (column.name,))[0] in tables[column.table]
        elif is_present := column.formula is None and column.name in cohort_table:
            column = column.copy_with(table=None, operands=())
            if not has_matching_codes(cohort_table, column):
                raise InputError(
                    f"{cohort_table.name}, column '{column.name}', uses other codes than the layout "
                    f"'{saved_layout.name}'. Choose the layout that was written for this form of the file."
                )
        if is_present:
            present_columns.append(column)
    present_keys = {normalize_header(column.name) for column in present_columns}
    new_columns = [
        infer_column(text_column, cohort_table)
        for key, text_column in cohort_table.columns.items()
        if key not in present_keys
    ]
    missing_names = [
        column.name
        for column in saved_layout.get_columns_by_role("input")
        if normalize_header(column.name) not in present_keys and not column.table and not column.formula
    ]
    notes = []
    if new_columns:
        new_names = format_names(column.name for column in new_columns)
        message = t"Not in the layout '{saved_layout.name}', so guessed: {new_names}."
        notes.append(Finding("columns-inferred", Severity.NOTE, message))
    if missing_names:
        message = t"In the layout '{saved_layout.name}', but not in {cohort_table.name}: {format_names(missing_names)}."
        notes.append(Finding("layout-columns-missing", Severity.WARNING, message))
    outcome = saved_layout.outcome
    has_outcome = outcome and (
        outcome.table in tables if outcome.table else normalize_header(outcome.column) in present_keys
    )
    ids = [name for name in saved_layout.ids if normalize_header(name) in present_keys]
    if not ids or ids[0] != saved_layout.ids[0]:
        # If the student id is missing, a secondary id such as the course must not replace it.
        student_ids = [column.name for column in new_columns if column.role == "id"][:1]
        ids = student_ids and student_ids + ids
    layout = saved_layout.copy_with(
        columns=append_columns(present_columns, new_columns),
        tables=[
            _adapt_table_spec(saved_layout, spec, tables[spec.name])
            for spec in saved_layout.tables
            if spec.name in tables
        ],
        ids=ids,
        start=saved_layout.start if all(normalize_header(name) in present_keys for name in saved_layout.start) else (),
        outcome=outcome if has_outcome else None,
        tasks=saved_layout.tasks if has_outcome else (),
    )
    return (layout if sources.records else drop_unsupported_checkpoint(layout)), notes


def _adapt_student_id(saved_layout: Layout, sources: SourceTables) -> Layout:
    """Rename the student id if the cohort and its linked tables have another one, as PDP's 'Study ID' files do."""
    tables = (*sources.joins, *sources.records)
    if not saved_layout.ids or any(saved_layout.ids[0] in table for table in (sources.cohort, *tables)):
        return saved_layout
    for text_column in sources.cohort.columns.values():
        if (
            any(text_column.name in table for table in tables)
            and saved_layout.find_column(text_column.name) is None
            and infer_column(text_column, sources.cohort).role == "id"
        ):
            return rename_student_id(saved_layout, text_column.name)
    return saved_layout


def _adapt_table_spec(saved_layout: Layout, spec: TableSpec, table: Table) -> TableSpec:
    if spec.use == "join" and (get_join_time(saved_layout, spec) or "") not in table:
        return spec.copy_with(time=infer_join_time(table))
    return add_seasons(spec, table) if spec.use != "join" else spec


def _infer_start_columns(layout: Layout, sources: SourceTables) -> tuple[str, ...]:
    """Return the column from which checkpoints count, if the layout has records or a leaving date."""
    if not layout.get_columns_by_role("left_on") and not any(spec.use == "records" for spec in layout.tables):
        return ()
    cohort = build_cohort(sources, layout)
    candidates = layout.get_columns_by_role("intake") + [
        column for column in layout.get_columns_by_role("ignored") if matches_keyword(column.name, "intake")
    ]
    date_names = [
        column.name
        for column in candidates
        if column.name in cohort.text_columns and infer_kind(cohort.text_columns[column.name]) == "date"
    ]
    if date_names:
        return (max(date_names, key=lambda name: matches_keyword(name, "start")),)
    for column in candidates:
        text_column = cohort.text_columns.get(column.name)
        if text_column is None or not has_term_codes(text_column):
            continue
        first_terms = [
            compute_group_min(records.cohort_rows, records.time.terms, len(cohort))
            for records in cohort.records.values()
            if records.spec.seasons
        ]
        # A year is not a valid start for term records: both must use the same codes.
        if all(np.mean((terms == text_column.terms)[~np.isnan(terms)]) > 0.5 for terms in first_terms):
            return (column.name,)
    return ()
