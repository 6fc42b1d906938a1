"""Infers the features of records within a course: activity, marks among classmates, and missed or late work."""

from typing import Any

from ...ingestion.table import Table
from ..keywords import matches_keyword
from ..layout.schema import ColumnSpec, TableSpec
from .columns import infer_kind
from .feature_builder import GRADES_FACT, FeatureSpecBuilder, find_course_headers, has_large_classes
from .join_keys import find_schedule_key

_MISSED_FIELDS: dict[str, Any] = {"fact": "missed work", "direction": 1}
# A feature that classmates' submissions weight includes work of weight 0 if the class hands it in.
_UNWEIGHTED: dict[str, Any] = {"weight": None}


def add_assessment_features(builder: FeatureSpecBuilder, table: Table, schedule: Table | None) -> None:
    """Add the features of records by day, week or date, and apply their weights to the mark features in `builder`."""
    spec = builder.spec
    record_due_header = _find_due_header(spec, table, "due")
    schedule_due_header = schedule and _find_due_header(spec, schedule, "due", "day")
    due_header = record_due_header or schedule_due_header
    record_weight, schedule_weight = find_weight_header(table), schedule and find_weight_header(schedule)
    item_headers = _find_item_headers(spec, table, schedule)
    has_classes = (
        has_large_classes(table, item_headers)
        if item_headers
        else spec.unit == "week" and has_large_classes(table, list(spec.time))
    )
    if weight := record_weight or schedule_weight:
        for column in builder.columns.values():
            if column.fact in (GRADES_FACT, "failures"):
                builder.update(column, weight=weight)
    _add_activity_features(builder, is_work=bool(due_header))
    if has_classes:
        silence = builder.columns["Days since last activity"]
        builder.add_variant(f"{silence.title}, against the class", silence, relative="distance")
        builder.add("Half of the year at the start", "season", "background")
    if grades := builder.columns.get("Grade average"):
        builder.update(grades, label="Weighted mark so far" if weight else "")
        _add_mark_features(builder, grades, item_headers if has_classes else None)
    if not due_header:
        return
    # Work that was never handed in has no record, so its weight must be where its due time is.
    fields = {"weight": (record_weight if record_due_header else schedule_weight) or None, "within": item_headers}
    if not record_due_header or _has_unsubmitted_rows(spec, table):
        _add_missed_features(builder, due_header, fields, has_classes)
    elif schedule_due_header and schedule_due_header not in table:
        _add_missed_features(builder, schedule_due_header, fields | {"weight": schedule_weight or None}, has_classes)
    elif has_classes:
        # Overdue work has a row only if it was submitted after the snapshot, so a count of it would be a leak.
        count = builder.columns[f"Entries in {spec.name}"]
        builder.add_variant(f"{count.title}, against the class", count, relative="distance")
    _add_late_features(builder, due_header, fields, has_classes)


def find_weight_header(table: Table) -> str | None:
    """Return the header of the assessments' weights, unless none of them is positive."""
    columns = (column for column in table.columns.values() if matches_keyword(column.name, "weight"))
    return next((column.name for column in columns if (column.numbers > 0).any()), None)


def _add_activity_features(builder: FeatureSpecBuilder, *, is_work: bool) -> None:
    labels = (
        ("Work handed in", "Days with a submission", "Days since last submission")
        if is_work
        else ("Activities recorded", "", "")
    )
    fact = _MISSED_FIELDS["fact"] if is_work else "activity"
    # The records may as well be of absences or of warnings, so more of them is not certainly better.
    builder.add(f"Entries in {builder.spec.name}", "count", "engagement", label=labels[0], fact=fact)
    builder.add("Days with activity", "active", "engagement", label=labels[1], fact=fact)
    builder.add("Days since last activity", "silence", "engagement", label=labels[2], fact=fact)


def _add_mark_features(builder: FeatureSpecBuilder, grades: ColumnSpec, item_headers: list[str] | None) -> None:
    builder.add_variant("Latest mark", grades, formula="latest")
    builder.add_variant("Lowest mark", grades, formula="minimum")
    if item_headers is None:
        return
    for comparison, name in (
        ("percentile", "Mark percentile in class"),
        ("distance", "Mark against the class average"),
    ):
        for formula, suffix in (("mean", "average"), ("minimum", "lowest"), ("latest", "latest")):
            builder.add_variant(f"{name}, {suffix}", grades, formula=formula, relative=comparison, within=item_headers)


def _has_unsubmitted_rows(spec: TableSpec, table: Table) -> bool:
    """Return whether a row of `table` has a blank submission time, or a word such as "missing" in its column."""
    columns = (table[header] for header in spec.time)
    return any(not (column.is_filled.all() and column.unique_values.str.contains(r"\d").all()) for column in columns)


def _add_missed_features(
    builder: FeatureSpecBuilder, due_header: str, fields: dict[str, Any], has_classes: bool
) -> None:
    builder.add("Missed submissions", "missed", "engagement", due_header, **fields, **_MISSED_FIELDS)
    builder.add("Share of due work missed", "missed_share", "engagement", due_header, **fields, **_MISSED_FIELDS)
    if has_classes:
        builder.add(
            "Work behind the class", "backlog", "engagement", due_header, **fields | _UNWEIGHTED, **_MISSED_FIELDS
        )


def _add_late_features(builder: FeatureSpecBuilder, due_header: str, fields: dict[str, Any], has_classes: bool) -> None:
    late_fields = {"weight": fields["weight"], "fact": "late work", "direction": 1}
    builder.add("Late submissions", "late", "engagement", due_header, **late_fields)
    if has_classes:
        builder.add(
            "Lateness percentile in class",
            "lateness",
            "engagement",
            due_header,
            relative="percentile",
            **fields | late_fields | _UNWEIGHTED,
        )


def _find_item_headers(spec: TableSpec, table: Table, schedule: Table | None) -> list[str]:
    """Return the headers of `table` that identify an assessment, or none if it does not name them."""
    columns = [
        column
        for column in table.columns.values()
        if column.name not in (*spec.keys, *spec.time)
        and matches_keyword(column.name, "item")
        and not matches_keyword(column.name, "grade", "due", "day", "weight", "quantity")
    ]
    if schedule is not None and (key := find_schedule_key(schedule, table)):
        return [key]
    if columns:
        return [*find_course_headers(table, spec), max(columns, key=lambda column: len(column.unique_values)).name]
    due_header = _find_due_header(spec, table, "due")
    return [*find_course_headers(table, spec), due_header] if due_header else []


def _find_due_header(spec: TableSpec, table: Table, *keyword_groups: str) -> str | None:
    kind = "date" if spec.unit == "date" else "number"
    matches = [
        column
        for column in table.columns.values()
        if matches_keyword(column.name, *keyword_groups) and infer_kind(column) == kind
    ]
    candidates = [column.name for column in matches if column.name not in spec.time]
    return max(candidates, key=lambda name: matches_keyword(name, "due"), default=None)
