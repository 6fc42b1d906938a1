"""The file and layout options, declared once for every command that accepts them."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ..workflows.datasets.file_options import FileOptions


def _declare_file_option(help: str, *names: str) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="Files", show_default=False)


def _declare_layout_option(help: str, metavar: str | None = "COL", *names: str) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel="Layout", show_default=False)


StringList = list[str] | None
Join = Annotated[
    list[Path] | None, _declare_file_option("A table whose columns to add, or a directory of them. Repeatable.")
]
Records = Annotated[
    list[Path] | None, _declare_file_option("A long table of terms, grades or activity, or a directory. Repeatable.")
]
Sheet = Annotated[str | None, _declare_file_option("The workbook's sheet.")]
Encoding = Annotated[str | None, _declare_file_option("A code page other than UTF-8, UTF-16 or Windows-1252.")]
Decimal = Annotated[
    Literal[".", ","] | None, _declare_file_option("The decimal mark, where the values do not show it.")
]
DayFirst = Annotated[
    bool | None, _declare_file_option("The order in dates such as 01/02/2024.", "--day-first/--month-first")
]
GradeDefinitions = Annotated[
    StringList,
    typer.Option(
        "--grade",
        help="What a grade code means: XF=F, EX=pass, HD=pass:7. Other results: fail, withdrawal, none, unknown. "
        "Repeatable.",
        metavar="CODE=MEANING",
        rich_help_panel="Layout",
        show_default=False,
    ),
]


def parse_file_options(
    join: Join = None,
    records: Records = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    day_first: DayFirst = None,
) -> FileOptions:
    return FileOptions(join or [], records or [], sheet, encoding, decimal, day_first)


def parse_layout_options(
    layout: Annotated[
        str | None, _declare_layout_option("A saved layout, or a shipped one's name.", "TOML|NAME")
    ] = None,
    outcome: Annotated[str | None, _declare_layout_option("The column to predict.")] = None,
    at_risk: Annotated[
        StringList, _declare_layout_option("An outcome that means at risk. Repeatable.", "VALUE")
    ] = None,
    still_open: Annotated[
        StringList, _declare_layout_option("An outcome that means not known yet. Repeatable.", "VALUE", "--open")
    ] = None,
    cut: Annotated[
        list[float] | None, _declare_layout_option("Cut a numeric outcome here. Repeatable.", "NUMBER")
    ] = None,
    enrolled_after: Annotated[
        int | None,
        _declare_layout_option("Derive the outcome from term records: enrolled or graduated after this long.", "YEARS"),
    ] = None,
    next_term_gpa: Annotated[
        bool,
        _declare_layout_option(
            "Derive the outcome from term records: the GPA band of the term after the checkpoint.",
            None,
            "--next-term-gpa",
        ),
    ] = False,
    graduated_on: Annotated[
        str | None, _declare_layout_option("With --enrolled-after: when each student graduated.")
    ] = None,
    institution: Annotated[
        str | None, _declare_layout_option("With --enrolled-after: whose records may end in different years.")
    ] = None,
    ids: Annotated[
        StringList, _declare_layout_option("An id column, the student's first. Repeatable.", "COL", "--id")
    ] = None,
    intake: Annotated[str | None, _declare_layout_option("The intake: the latest is held out.")] = None,
    start: Annotated[
        StringList, _declare_layout_option("The date or term from which checkpoints count. Repeatable.")
    ] = None,
    left_on: Annotated[str | None, _declare_layout_option("When a student left.")] = None,
    term_order: Annotated[
        StringList,
        _declare_layout_option("The terms that share a year, earliest first: Fall,Spring. Repeatable.", "TERMS"),
    ] = None,
    log_year: Annotated[
        int | None, _declare_layout_option("The year of the earliest record, if dates have none.", "YEAR")
    ] = None,
    category: Annotated[StringList, _declare_layout_option("Numbers that are codes. Repeatable.")] = None,
    exclude: Annotated[StringList, _declare_layout_option("Leave a column out. Repeatable.")] = None,
    include: Annotated[
        StringList, _declare_layout_option("Use a column, confirmed as known at the checkpoint. Repeatable.")
    ] = None,
    grade: GradeDefinitions = None,
    include_protected: Annotated[
        bool, _declare_layout_option("Use protected columns to score.", None, "--include-protected")
    ] = False,
    checkpoint: Annotated[
        StringList,
        _declare_layout_option(
            "every-term or every-week, the default with records; or start, term:1 or day:30. Repeatable.", "WHEN"
        ),
    ] = None,
    join: Join = None,
    records: Records = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    day_first: DayFirst = None,
) -> FileOptions:
    corrections = {
        "outcome": outcome,
        "at_risk": at_risk,
        "open": still_open,
        "cut": cut,
        "enrolled_after": enrolled_after,
        "next_term_gpa": next_term_gpa,
        "graduated_on": graduated_on,
        "institution": institution,
        "ids": ids,
        "intake": intake,
        "start": start,
        "left_on": left_on,
        "term_order": term_order,
        "log_year": log_year,
        "category": category,
        "exclude": exclude,
        "include": include,
        "grade": grade,
        "include_protected": include_protected,
    }
    overrides = {name: value for name, value in corrections.items() if value is not None}
    return FileOptions(
        join or [], records or [], sheet, encoding, decimal, day_first, layout, checkpoint or [], overrides
    )
