"""The kinds of derived feature that the HLR-STACK paper describes, built from the columns that a cohort has.

The paper names the kinds but gives no formulas: totals and changes over the terms, pass rates, efficiency multiplied by
performance, and age, schedule, financial risk and macroeconomic indicators.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from ...ingestion.parsers.normalization import normalize_category
from ...ingestion.table import Table
from ..keywords import matches_keyword
from ..layout.schema import Arithmetic, ColumnSpec, Layout, Theme
from ..values.yes_no import MAX_YES_NO_SPELLINGS, find_truth_values

_TERM_NUMBER = re.compile(r"\d+(st|nd|rd|th)?", re.IGNORECASE)
_FINANCIAL_RISK_NAME = "Financial risk indicators"
_SCHEDULE_NAME = "Evening or part-time indicators"
_ECONOMIC_STRESS_NAME = "Unemployment plus inflation"


def add_hlr_stack_features(layout: Layout, tables: Sequence[Table] = ()) -> Layout:
    """Return `layout` with the paper's derived features, except those that it already has.

    `tables` supply the values of the categories that have no `codes`.
    """
    generators: tuple[Callable[[Layout], Iterator[ColumnSpec]], ...] = (
        _generate_term_column_features,
        _generate_record_features,
        partial(_generate_indicators, tables=tables),
        _generate_interactions,
    )
    for generate in generators:
        for column in generate(layout):
            is_new = all(_get_definition(existing) != _get_definition(column) for existing in layout.columns)
            has_operands = not column.is_derived or all(map(layout.find_column, column.operands))
            if is_new and has_operands and layout.find_column(column.name) is None:
                layout = layout.copy_with(columns=[*layout.columns, column])
    return layout


def _get_definition(column: ColumnSpec) -> tuple[object, ...]:
    return column.formula, column.operands, column.table, column.scope, column.span, column.relative


def _list_inputs(layout: Layout, kind: str) -> list[ColumnSpec]:
    """Return the inputs of `kind` that derive only from columns known at the checkpoint."""
    last_day = layout.convert_to_day(layout.checkpoint)
    return [
        column
        for column in layout.get_columns_by_role("input")
        if column.kind == kind
        and all(layout.convert_to_day(source.known_at or "start") <= last_day for source in layout.get_lineage(column))
    ]


def _generate_term_column_features(layout: Layout) -> Iterator[ColumnSpec]:
    """Yield the features of a table that has a column for each term."""
    numeric_columns = [
        column for column in layout.get_columns_by_role("input") if column.kind == "number" and not column.is_background
    ]
    dated_columns = [
        column
        for column in numeric_columns
        if column.known_at and layout.convert_to_day(column.known_at) <= layout.convert_to_day(layout.checkpoint)
    ]
    series: dict[str, list[ColumnSpec]] = {}
    for column in sorted(dated_columns, key=lambda column: layout.convert_to_day(column.known_at)):
        series.setdefault(_TERM_NUMBER.sub("", column.name), []).append(column)
    totals: dict[str, ColumnSpec] = {}
    for term_columns in (
        group for group in series.values() if len({column.known_at for column in group}) == len(group) > 1
    ):
        title = term_columns[0].title.rpartition(",")[0] or _TERM_NUMBER.sub("n", term_columns[0].title)
        yield (total := _create_derived_column(f"{title}, summed over terms", "sum", *term_columns))
        yield _create_derived_column(
            f"{title}, change since the term before", "difference", term_columns[-1], term_columns[-2]
        )
        totals |= {column.name: total for column in term_columns}
    grades = [column for column in dated_columns if matches_keyword(column.name, "grade") and column.formula is None]
    for rate in (column for column in numeric_columns if column.formula == "ratio"):
        passed, taken = map(layout.get_column, rate.operands)
        if passed.name in totals and taken.name in totals:
            yield _create_derived_column(
                f"{rate.title.partition(',')[0]}, over all terms", "ratio", totals[passed.name], totals[taken.name]
            )
        for grade in (column for column in grades if column.known_at == passed.known_at):
            yield _create_product(rate, grade)
            yield _create_product(passed, grade)


def _generate_record_features(layout: Layout) -> Iterator[ColumnSpec]:
    """Yield the same kinds for records, whose totals and pass rates the layout already has."""
    inputs = [column for column in _list_inputs(layout, "number") if not column.is_background]
    for spec in (spec for spec in layout.tables if spec.use == "records"):
        aggregates = [column for column in inputs if column.table == spec.name and not (column.span or column.relative)]
        totals = [column for column in aggregates if column.formula in ("total", "earned", "count")]
        for total in (column for column in totals if spec.unit == "term" and column.scope is None):
            yield total.copy_with(
                name=f"{total.name}, change since the term before",
                label=f"{total.title}, change since the term before",
                scope="change",
                direction=0,
                changeable=False,
            )
        for grade in aggregates:
            if grade.formula != "mean" or grade.scope not in (None, "latest") or not _is_grade(grade):
                continue
            totals_by_name = {column.name: column for column in totals if column.scope == grade.scope}
            rates = [column for column in inputs if column.formula == "ratio" and column.operands[0] in totals_by_name]
            # Without a pass rate, the amount of work done stands in for efficiency.
            amounts = [totals_by_name[rate.operands[0]] for rate in rates] or list(totals_by_name.values())
            yield from (_create_product(factor, grade) for factor in (*rates, *amounts))


def _is_grade(column: ColumnSpec) -> bool:
    return column.fact == "grades" or matches_keyword(column.operands[0], "grade")


def _generate_indicators(layout: Layout, tables: Sequence[Table]) -> Iterator[ColumnSpec]:
    categories = [
        column for column in _list_inputs(layout, "category") if not (column.is_background or column.programme)
    ]
    indicator_specs: tuple[tuple[str, Theme, str, str], ...] = (
        (_FINANCIAL_RISK_NAME, "finance", "financial_risk", "financial_security"),
        (_SCHEDULE_NAME, "workload", "reduced_schedule", "regular_schedule"),
    )
    for name, theme, flagged_group, opposite_group in indicator_specs:
        flags = [
            (column.name, value)
            for column in categories
            if (column.theme == "finance") == (theme == "finance")
            for value in _find_flagged_values(column, _list_values(column, tables), flagged_group, opposite_group)
        ]
        if flags:
            operands, values = zip(*flags, strict=True)
            yield ColumnSpec(name=name, theme=theme, formula="flags", operands=operands, matching_values=values)
    numbers = [column for column in _list_inputs(layout, "number") if not column.formula]
    rates = [column for column in numbers if matches_keyword(column.name, "economic_stress")]
    if len(rates) == 2:
        yield (stress := _create_derived_column(_ECONOMIC_STRESS_NAME, "sum", *rates))
        for growth in (column for column in numbers if matches_keyword(column.name, "economic_growth")):
            yield _create_derived_column(f"{stress.title}, less {growth.title}", "difference", stress, growth)


def _list_values(column: ColumnSpec, tables: Sequence[Table]) -> list[str]:
    """Return one spelling of each of the category's values, or none if there are too many for an indicator."""
    header = column.operands[0] if column.formula == "latest" else column.name
    text_column = next((table[header] for table in tables if header in table), None)
    values = list(column.codes) or ([] if text_column is None else text_column.unique_values.tolist())
    if len(values) > MAX_YES_NO_SPELLINGS:
        return []
    return sorted({normalize_category(value): value for value in values}.values())


def _find_flagged_values(column: ColumnSpec, values: list[str], flagged_group: str, opposite_group: str) -> list[str]:
    """Return the `values` that mean `flagged_group`: by the header for yes and no, and otherwise by their own text."""
    labels = {value: column.get_value_name(value) for value in values}
    if not (truth_values := find_truth_values(labels.values())):
        return [
            value
            for value, label in labels.items()
            if matches_keyword(label, opposite_group if matches_keyword(label, "negation") else flagged_group)
        ]
    is_flagged, is_opposite = (matches_keyword(column.name, group) for group in (flagged_group, opposite_group))
    if is_flagged == is_opposite:
        return []
    flagged_truth = is_flagged != matches_keyword(column.name, "negation")
    return [value for value, label in labels.items() if truth_values.get(normalize_category(label)) == flagged_truth]


def _generate_interactions(layout: Layout) -> Iterator[ColumnSpec]:
    """Yield the products of age, schedule and financial risk with the pass rate and with each other."""
    inputs = _list_inputs(layout, "number")
    by_name = {column.name: column for column in inputs}
    financial_risk, schedule, stress = map(by_name.get, (_FINANCIAL_RISK_NAME, _SCHEDULE_NAME, _ECONOMIC_STRESS_NAME))
    # Age is an input only if the analyst included it.
    age = next((column for column in inputs if not column.formula and matches_keyword(column.name, "age")), None)
    rates = [column for column in inputs if column.formula == "ratio" and column.theme == "academic"]
    overall_rates = [rate for rate in rates if layout.get_column(rate.operands[0]).formula == "sum"]
    rate = next(iter(overall_rates or rates), None)
    pairs = ((financial_risk, rate), (schedule, rate), (age, rate), (age, schedule), (financial_risk, stress))
    yield from (_create_product(first, second) for first, second in pairs if first and second)


def _create_product(first: ColumnSpec, second: ColumnSpec) -> ColumnSpec:
    return _create_derived_column(f"{first.title} × {second.title}", "product", first, second)


def _create_derived_column(name: str, formula: Arithmetic, *operands: ColumnSpec) -> ColumnSpec:
    return ColumnSpec(
        name=name,
        theme="background" if any(operand.is_background for operand in operands) else operands[0].theme,
        sensitive=any(operand.sensitive for operand in operands),
        formula=formula,
        operands=[operand.name for operand in operands],
    )
