"""The layout options of the command line and the Python interface."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...errors import InputError, format_names, pluralize
from ...findings import Cells, Hint
from ...ingestion.parsers.normalization import normalize_category
from ...ingestion.parsers.numbers import DecimalMark
from ...ingestion.table import TextColumn
from ..keywords import is_graduation_header, matches_keyword
from ..labels.outcomes import LEFT, STAYED, format_cut_labels
from ..layout.checkpoint import parse_checkpoint
from ..layout.schema import ColumnSpec, Layout, Outcome, RetentionOutcome
from ..layout_inference.gpa_outcome import create_next_term_outcome
from ..layout_inference.outcome import get_outcome_values, infer_at_risk_values, infer_outcome_values
from ..values.grade_scale import parse_grade_definitions, set_grades
from .edits import assign_role, set_outcome


@dataclass(frozen=True, kw_only=True)
class LayoutOptions:
    """Described in docs/command-line.md. A field at its default changes nothing."""

    layout: Layout | None = None
    outcome: str | None = None
    at_risk: Sequence[str] = ()
    open: Sequence[str] = ()
    cut: Sequence[float] = ()
    enrolled_after: int | None = None
    next_term_gpa: bool = False
    graduated_on: str | None = None
    institution: str | None = None
    ids: Sequence[str] = ()
    intake: str | None = None
    start: Sequence[str] = ()
    left_on: str | None = None
    category: Sequence[str] = ()
    exclude: Sequence[str] = ()
    include: Sequence[str] = ()
    grade: Sequence[str] = ()
    include_protected: bool = False
    checkpoint: str | None = None
    term_order: Sequence[str] = ()
    log_year: int | None = None
    decimal: DecimalMark | None = None
    day_first: bool | None = None


def apply_id_option(layout: Layout, options: LayoutOptions) -> Layout:
    """Return `layout` with `options.ids`.

    These apply before the other options, since linked tables are joined on them.
    """
    if not options.ids:
        return layout
    ids = [layout.get_column(name).name for name in options.ids]
    for name in ids:
        if name == ids[0] or (layout.get_column(name).role != "intake" and name not in layout.ids):
            layout = assign_role(layout, name, "id")
    return layout.copy_with(ids=ids)


def apply_options(layout: Layout, options: LayoutOptions, text_columns: Mapping[str, TextColumn]) -> Layout:
    """Return `layout` with every option but `ids` applied. Raises `InputError` if one does not fit the columns."""
    layout = set_grades(layout, parse_grade_definitions(options.grade))
    if options.intake:
        layout = assign_role(layout, options.intake, "intake")
    if options.left_on:
        layout = assign_role(layout, options.left_on, "left_on")
    for name in options.category:
        layout = layout.replace_column(name, kind="category")
    if options.include_protected:
        layout = layout.copy_with(columns=[_remove_protection(column) for column in layout.columns])
    if options.checkpoint:
        layout = layout.copy_with(checkpoint=parse_checkpoint(options.checkpoint))
    for name in options.include:
        column = _remove_protection(layout.get_column(name))
        kind = "category" if column.kind == "text" else column.kind
        layout = layout.replace_column(
            name, **dict(column.copy_with(role="input", kind=kind, confirmed=True, known_at=None))
        )
    for name in options.exclude:
        # A feature derived from an excluded column would reintroduce it.
        excluded = layout.get_column(name)
        for column in layout.columns:
            if column.name == excluded.name or (
                column.role == "input" and excluded.name in (source.name for source in layout.get_lineage(column))
            ):
                layout = layout.replace_column(column.name, role="ignored")
    if options.start:
        layout = layout.copy_with(start=[layout.get_column(name).name for name in options.start])
    return set_outcome(layout, resolve_outcome(layout, options, text_columns))


def _remove_protection(column: ColumnSpec) -> ColumnSpec:
    if column.protected_codes:
        column = column.copy_with(protected_codes=(), sensitive=True)
    return column.copy_with(role="input") if column.role == "protected" else column


def resolve_outcome(layout: Layout, options: LayoutOptions, text_columns: Mapping[str, TextColumn]) -> Outcome | None:
    """Return the layout's outcome as `options` change it. Raises `InputError` if they do not fit the columns."""
    if options.next_term_gpa and (options.outcome or options.enrolled_after):
        raise InputError("Next term's GPA cannot be combined with another outcome. Choose one.")
    if options.enrolled_after:
        rule = _build_retention_outcome(layout, options, options.enrolled_after)
        return Outcome(
            column=f"Enrolled after {pluralize(rule.years, 'year')}",
            at_risk=[LEFT],
            persistence=rule,
            verb="left",
        )
    outcome = layout.outcome
    if options.outcome and not (outcome and outcome.next_term and options.outcome == outcome.column):
        outcome = Outcome(column=layout.get_column(options.outcome).name)
    outcome = create_next_term_outcome(layout) if options.next_term_gpa else outcome
    if not (options.outcome or options.cut or options.at_risk or options.open):
        return outcome
    if outcome is None:
        raise InputError(t"No outcome column was found for these values. Name it{Hint('--outcome')}.")
    if not outcome.table and outcome.column not in text_columns:
        raise InputError(f"'{outcome.column}' is built from other columns, so it cannot be the outcome.")
    if options.cut:
        outcome = outcome.copy_with(cuts=options.cut, at_risk=format_cut_labels(tuple(options.cut))[:1], verb="")
    if outcome.persistence:
        values = [LEFT, STAYED]
    else:
        values = format_cut_labels(outcome.cuts) if outcome.cuts else get_outcome_values(text_columns[outcome.column])
    value_keys = set(map(normalize_category, values))
    option_values = [*options.at_risk, *(() if outcome.cuts else options.open)]
    unknown_values = [value for value in option_values if values and normalize_category(value) not in value_keys]
    if unknown_values:
        raise InputError(
            t"'{outcome.column}' has no value {Cells(unknown_values)}. Its values are {Cells(values, 20)}."
        )
    if conflicting_values := set(map(normalize_category, options.at_risk)) & set(map(normalize_category, options.open)):
        raise InputError(f"{format_names(conflicting_values)} cannot be both at risk and open. Choose one.")
    if options.outcome and not (options.at_risk or options.open or outcome.at_risk):
        return infer_outcome_values(outcome.column, values)
    # The question of what is at risk omits the values that are open already, so its answer adds to them.
    inherited = () if options.open and outcome.at_risk else outcome.open_values
    open_values = {normalize_category(value): value for value in (*inherited, *options.open)}
    known_values = [value for value in values if normalize_category(value) not in open_values]
    at_risk = options.at_risk or outcome.at_risk or infer_at_risk_values(outcome.column, known_values)
    unlabelled_values = [
        value
        for key, value in open_values.items()
        if value in options.open or key not in map(normalize_category, at_risk)
    ]
    return outcome.copy_with(
        at_risk=at_risk, open_values=unlabelled_values, task="", verb="" if options.at_risk else outcome.verb
    )


def _build_retention_outcome(layout: Layout, options: LayoutOptions, years: int) -> RetentionOutcome:
    term_specs = [spec for spec in layout.tables if spec.use == "records" and spec.unit == "term"]
    term_spec = max(term_specs, key=lambda spec: bool(spec.seasons), default=None)
    if term_spec is None:
        raise InputError(t"To derive who returned, give term records with terms such as Fall 2019{Hint('--records')}.")
    source_names = [column.name for column in layout.columns if column.formula is None]
    graduated_on = options.graduated_on or next(filter(is_graduation_header, source_names), None)
    institution = options.institution or next(
        (name for name in source_names if matches_keyword(name, "institution")), None
    )
    return RetentionOutcome(
        table=term_spec.name,
        years=years,
        graduated_on=graduated_on and layout.get_column(graduated_on).name,
        institution=institution and layout.get_column(institution).name,
    )
