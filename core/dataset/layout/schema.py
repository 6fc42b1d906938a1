"""The schema of a layout, which gives the meaning of an institution's export. docs/layouts.md describes each field."""

from functools import cached_property
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, Field, model_validator

from ...errors import InputError, format_names
from ...ingestion.parsers.grades import GradeResult
from ...ingestion.parsers.normalization import normalize_category, normalize_header
from ...ingestion.parsers.term_order import TermOrder, get_term_identities
from ...serialization import FrozenModel
from ..cip_codes import format_cip_code, has_cip_header
from ..concealment import match_key
from .checkpoint import ROLLING_CHECKPOINTS, Checkpoint, ModelCheckpoint, compute_checkpoint_day

Kind = Literal["number", "category", "date", "text"]
Role = Literal[
    "id", "name", "contact", "advisor", "intake", "left_on", "outcome", "input", "protected", "leak", "ignored"
]
Theme = Literal["academic", "workload", "finance", "programme", "engagement", "other", "background"]
Arithmetic = Literal["ratio", "difference", "sum", "product"]
Measure = Literal[
    "count", "total", "mean", "latest", "trend", "below", "matching", "earned", "withdrawn",
    "missed", "late", "recent", "active", "silence", "stage",
    "minimum", "lateness", "missed_share", "backlog", "pace", "gaps", "changes", "season",
]  # fmt: skip
Scope = Literal["main", "short", "latest", "previous", "change"]
Comparison = Literal["percentile", "distance"]
# The measures that are weighted by `weight`, and whose `relative` form compares each record and not the result.
AVERAGE_MEASURES = ("mean", "latest", "trend", "minimum", "lateness")
# The measures of the work that was set, whether or not it has a record.
ASSIGNMENT_MEASURES = ("missed", "missed_share", "backlog")
# The measures that can be aggregated over a span of the records.
SPAN_MEASURES = ("count", "total", "mean", "below", "matching", "earned", "withdrawn", "late", "active")
TimeUnit = Literal["term", "week", "day", "date"]

THEME_LABELS: dict[Theme, str] = {
    "academic": "Academic progress",
    "workload": "Workload",
    "finance": "Finance",
    "programme": "Programme fit",
    "engagement": "Engagement",
    "other": "Other",
    "background": "Background",
}


class Grade(FrozenModel):
    """The meaning of a grade code. Without `points` it is in no average. `confirmed` marks the analyst's entries."""

    result: GradeResult
    points: float | None = None
    confirmed: bool = False


MIN_LOG_YEAR, MAX_LOG_YEAR = 1970, 2069


def _validate_term_order(names: tuple[str, ...]) -> tuple[str, ...]:
    identities = get_term_identities(names)
    if len(set(identities)) < len(names) or 0 in identities:
        raise ValueError(f"'term_order' must name each term once, without a year; got {format_names(names)}")
    return names


TermNames = Annotated[tuple[str, ...], AfterValidator(_validate_term_order)]


class PeriodSpec(FrozenModel):
    """Selects each student's own year or term `index` from the columns whose headers match `header`."""

    header: str = Field(pattern=r"\{\}")
    index: int = Field(ge=1)
    year_offset: int = 0
    first_month: int = Field(default=1, ge=1, le=12)
    seasons: tuple[int, ...] = ()
    term_order: TermNames = ()
    entry_season: int | None = None


class ColumnSpec(FrozenModel):
    """A column of a file or, with a `formula`, one that is built from other columns or from records.

    Features with the same `fact` state one fact, and give one reason. `direction` is 1 if a higher value can only
    raise the risk, -1 if it can only lower it, and 0 if that is unknown.
    """

    name: str = Field(min_length=1)
    label: str = ""
    kind: Kind = "number"
    role: Role = "input"
    theme: Theme = "other"
    fact: str = Field(default="", exclude_if=lambda value: not value)
    direction: Literal[-1, 0, 1] = Field(default=0, exclude_if=lambda value: not value)
    codes: dict[str, str] = Field(default_factory=dict)
    known_at: Checkpoint | None = None
    changeable: bool = False
    programme: bool = False
    confirmed: bool = False
    sensitive: bool = False
    protected_codes: tuple[str, ...] = ()
    letter_grades: bool = False
    real_range: tuple[float, float] | None = Field(default=None, alias="range", exclude_if=lambda value: not value)
    yes_no_values: tuple[str, ...] = Field(default=(), alias="yes_no", exclude_if=lambda value: not value)
    table: str | None = None
    formula: Arithmetic | Measure | Literal["period", "flags"] | None = None
    operands: tuple[str, ...] = Field(default=(), alias="of")
    threshold: float | None = Field(default=None, alias="mark")
    matching_values: tuple[str, ...] = Field(default=(), alias="among")
    matching_range: tuple[float, float] | None = Field(default=None, alias="between")
    span: tuple[Checkpoint, Checkpoint] | None = None
    scope: Scope | None = Field(default=None, exclude_if=lambda value: not value)
    weight: str | None = Field(default=None, exclude_if=lambda value: not value)
    relative: Comparison | None = Field(default=None, exclude_if=lambda value: not value)
    within: tuple[str, ...] = Field(default=(), exclude_if=lambda value: not value)
    by_family: bool = Field(default=False, exclude_if=lambda value: not value)
    within_intake: bool = False
    period: PeriodSpec | None = None

    @property
    def title(self) -> str:
        return self.label or self.name

    @property
    def is_derived(self) -> bool:
        return self.formula is not None and self.table is None

    @property
    def uses_classmates(self) -> bool:
        return self.relative is not None or self.formula == "backlog"

    @property
    def is_background(self) -> bool:
        """Whether the column is not actionable or would reveal a protected attribute, and so is never shown as a
        reason.
        """
        return self.theme == "background" or self.sensitive or bool(self.protected_codes)

    def get_value_name(self, value: str) -> str:
        name = self._code_names.get(match_key(value, self._code_names))
        return name if name is not None else format_cip_code(value) if self.has_cip_codes else value

    @property
    def has_cip_codes(self) -> bool:
        return has_cip_header((self.name, *self.operands))

    @cached_property
    def _code_names(self) -> dict[str, str]:
        return {normalize_category(code): name for code, name in self.codes.items()}

    def copy_with(self, **changes: Any) -> Self:
        if changes.get("role") == "input" and self.role == "protected":
            changes["sensitive"] = True
        return super().copy_with(**changes)


class TableSpec(FrozenModel):
    """An additional table. `keys` maps its columns to the cohort's, or a schedule's to those of its records."""

    name: str
    use: Literal["join", "records", "schedule"]
    headers: tuple[str, ...] = Field(min_length=1)
    keys: dict[str, str] = Field(min_length=1)
    time: tuple[str, ...] = ()
    unit: TimeUnit = "day"
    seasons: tuple[int, ...] = ()
    term_order: TermNames = ()
    term_codes: TermNames = Field(default=(), exclude_if=lambda value: not value)
    time_checked: bool = Field(default=False, exclude_if=lambda value: not value)
    order_confirmed: bool = False
    year_offset: int = 0
    ordered_columns: tuple[str, ...] = ()
    intake_start: tuple[int, int] | None = None
    year_column: str | None = None
    log_year: int | None = Field(default=None, ge=MIN_LOG_YEAR, le=MAX_LOG_YEAR)
    schedule: str | None = None
    row_filter: dict[str, str] = Field(default_factory=dict, exclude_if=lambda value: not value)

    @model_validator(mode="after")
    def _validate_time_column(self) -> Self:
        if self.use == "records" and not self.time:
            raise ValueError(f"records table '{self.name}' needs a time column in 'time'")
        if self.term_codes and (len(self.time) != 2 or self.seasons):
            raise ValueError(
                f"'term_codes' of '{self.name}' needs a year of study and a term in 'time', and no 'seasons'"
            )
        return self

    def get_term_order(self) -> TermOrder | None:
        return TermOrder(self.term_order, self.year_offset) if self.term_order else None


class RetentionOutcome(FrozenModel):
    """An outcome derived from term records: enrolled `years` after starting, or graduated by then."""

    table: str
    years: int = Field(default=1, ge=1, le=10)
    graduated_on: str | None = None
    institution: str | None = None


class NextTermGpaOutcome(FrozenModel):
    """An outcome from term records: the mean `grade`, weighted by `credits`, in the term after the checkpoint."""

    table: str
    grade: str
    credits: str | None = None


class Outcome(FrozenModel):
    column: str
    task: str = ""
    at_risk: tuple[str, ...] = ()
    open_values: tuple[str, ...] = Field(default=(), alias="open")
    cuts: tuple[float, ...] = ()
    persistence: RetentionOutcome | None = None
    next_term: NextTermGpaOutcome | None = None
    verb: str = ""

    @model_validator(mode="after")
    def _validate_outcome_kind(self) -> Self:
        if self.next_term and (self.persistence or not self.cuts):
            raise ValueError("an outcome with 'next_term' needs 'cuts', and cannot also have 'persistence'")
        return self

    @property
    def table(self) -> str | None:
        """The name of the records table that the outcome is derived from, or None if it is a column."""
        rule = self.persistence or self.next_term
        return rule.table if rule else None


class Layout(FrozenModel):
    display_name = "layout"

    format: Literal[1] = 1
    name: str
    simulated: bool = False
    ids: tuple[str, ...] = ()
    start: tuple[str, ...] = ()
    checkpoint: ModelCheckpoint | None = None
    terms_per_year: int = Field(default=2, ge=1, le=12)
    decimal: Literal[".", ","] | None = Field(default=None, exclude_if=lambda value: value is None)
    day_first: bool | None = Field(default=None, exclude_if=lambda value: value is None)
    outcome: Outcome | None = None
    tasks: tuple[Outcome, ...] = ()
    grades: dict[str, Grade] = Field(default_factory=dict, exclude_if=lambda value: not value)
    tables: tuple[TableSpec, ...] = ()
    columns: tuple[ColumnSpec, ...]

    @model_validator(mode="after")
    def _validate_references(self) -> Self:
        columns_by_key: dict[str, ColumnSpec] = {}
        tables = {table.name: table for table in self.tables}
        for column in self.columns:
            if normalize_header(column.name) in columns_by_key:
                raise ValueError(f"column '{column.name}' is listed twice")
            if column.table is not None and column.table not in tables:
                raise ValueError(f"column '{column.name}' names the unknown table '{column.table}'")
            if (column.formula == "period") != (column.period is not None) or (column.period and column.table):
                raise ValueError(f"'{column.name}' needs the formula 'period' and the key 'period', and no 'table'")
            if column.formula and not column.period:
                _check_formula(column, columns_by_key, tables)
            if column.span and (column.formula not in SPAN_MEASURES or column.table is None):
                raise ValueError(
                    f"'{column.name}' can have a span only with the formulas {format_names(SPAN_MEASURES, 9)}"
                )
            _check_modifiers(column)
            columns_by_key[normalize_header(column.name)] = column
        if ranked_columns := [column for column in self.columns if column.within_intake]:
            if names := [column.name for column in ranked_columns if column.kind != "number"]:
                raise ValueError(f"'within_intake' needs the kind 'number', but is set on {format_names(names)}")
            if names := [column.name for column in self.columns if column.changeable and column.kind == "number"]:
                raise ValueError(f"with 'within_intake', no number can be 'changeable'; got {format_names(names)}")
        for table in self.tables:
            if table.schedule is not None and table.schedule not in tables:
                raise ValueError(f"'{table.name}' names the unknown schedule '{table.schedule}'")
        if unknown_names := [name for name in (*self.ids, *self.start) if normalize_header(name) not in columns_by_key]:
            raise ValueError(f"'ids' and 'start' must name listed columns; got {format_names(unknown_names)}")
        for role in ("intake", "left_on"):
            if len(role_columns := self.get_columns_by_role(role)) > 1:
                raise ValueError(
                    f"the role '{role}' allows one column; got {format_names(column.name for column in role_columns)}"
                )
        return self

    def find_column(self, name: str) -> ColumnSpec | None:
        """Return the column whose normalized header equals that of `name`, or None."""
        key = normalize_header(name)
        return next((column for column in self.columns if normalize_header(column.name) == key), None)

    def get_column(self, name: str) -> ColumnSpec:
        """Return the column `name`. Raises `InputError` if there is none."""
        column = self.find_column(name)
        if column is None:
            raise InputError(f"There is no column '{name}'. The columns are {format_names(self.column_names, 40)}.")
        return column

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.columns]

    def get_columns_by_role(self, role: str) -> list[ColumnSpec]:
        return [column for column in self.columns if column.role == role]

    def get_table(self, name: str) -> TableSpec:
        return next(table for table in self.tables if table.name == name)

    def replace_column(self, name: str, /, **changes: Any) -> Self:
        """Return a copy in which the column `name` has `changes` applied."""
        target = self.get_column(name)
        return self.copy_with(
            columns=[target.copy_with(**changes) if column is target else column for column in self.columns]
        )

    @property
    def is_rolling(self) -> bool:
        return self.checkpoint in ROLLING_CHECKPOINTS

    def convert_to_day(self, checkpoint: str | None) -> float:
        return compute_checkpoint_day(checkpoint, self.terms_per_year)

    def get_lineage(self, column: ColumnSpec) -> list[ColumnSpec]:
        """Return `column` and, recursively, every column that it is derived from."""
        operands = [self.get_column(name) for name in column.operands] if column.is_derived else []
        return [column, *(source for operand in operands for source in self.get_lineage(operand))]


def _check_modifiers(column: ColumnSpec) -> None:
    keys = [key for key in ("scope", "weight", "relative", "within", "by_family") if getattr(column, key)]
    if keys and (column.table is None or column.formula in (None, "stage", "season")):
        raise ValueError(f"'{column.name}' needs a formula over records for {format_names(keys)}")
    if column.scope and column.formula in ASSIGNMENT_MEASURES:
        raise ValueError(f"'{column.name}' cannot have a 'scope' with the formula '{column.formula}'")
    if column.scope in ("latest", "previous", "change") and column.formula in ("latest", "trend", "changes", "gaps"):
        raise ValueError(f"'{column.name}' cannot have the scope '{column.scope}' with the formula '{column.formula}'")
    if column.relative and (column.kind != "number" or column.formula == "backlog"):
        raise ValueError(f"'{column.name}' needs the kind 'number' and a formula other than 'backlog' for 'relative'")


def _check_formula(column: ColumnSpec, preceding_columns: dict[str, ColumnSpec], tables: dict[str, TableSpec]) -> None:
    if column.formula == "flags":
        _check_flags(column, preceding_columns)
        return
    if (column.formula in get_args(Arithmetic)) != (column.table is None):
        raise ValueError(f"'{column.name}': ratio, difference, sum and product take columns; others take records")
    if column.table is not None:
        if tables[column.table].use != "records":
            raise ValueError(f"'{column.name}' needs a records table in 'table'; got '{column.table}'")
        if column.formula in ("pace", "gaps") and tables[column.table].unit != "term":
            raise ValueError(f"'{column.name}' needs records by term for the formula '{column.formula}'")
        if column.formula == "earned" and len(column.operands) != 2:
            raise ValueError(f"'{column.name}' needs its records' credits and result in 'of'")
        if (
            column.formula not in ("count", "active", "silence", "stage", "season", "gaps", "earned")
            and len(column.operands) != 1
        ):
            raise ValueError(f"'{column.name}' needs one column of its records in 'of'")
        if column.formula in ("matching", "earned") and not (column.matching_values or column.matching_range):
            raise ValueError(f"'{column.name}' needs values in 'among', or a range in 'between'")
        if column.kind == "category" and column.formula != "latest":
            raise ValueError(f"'{column.name}' is a number: only 'latest' can give a category")
        if column.formula == "below" and column.threshold is None:
            raise ValueError(f"'{column.name}' needs a threshold in 'mark' for the formula 'below'")
        return
    if len(column.operands) < 2 or (column.formula in ("ratio", "difference") and len(column.operands) > 2):
        raise ValueError(f"'{column.name}' needs two columns in 'of', or more for a sum or product")
    for name in column.operands:
        operand = preceding_columns.get(normalize_header(name))
        if operand is None or operand.kind not in ("number", "date"):
            raise ValueError(f"'{column.name}' needs '{name}' to be a number or date column listed before it")


def _check_flags(column: ColumnSpec, preceding_columns: dict[str, ColumnSpec]) -> None:
    if column.table is not None or not 0 < len(column.operands) == len(column.matching_values):
        raise ValueError(f"'{column.name}' needs one value in 'among' for each column in 'of', and no 'table'")
    for name in column.operands:
        operand = preceding_columns.get(normalize_header(name))
        if operand is None or operand.kind != "category":
            raise ValueError(f"'{column.name}' needs '{name}' to be a category column listed before it")
