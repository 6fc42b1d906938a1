"""The files and reading options of a draft, which outlive the upload widgets that received them."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from ...dataset.layout.locale_format import merge_locale_formats
from ...dataset.layout.schema import Layout
from ...dataset.layout.storage import load_builtin_layouts, read_layout
from ...dataset.layout_resolution.options import LayoutOptions
from ...errors import Answer, UnresolvedQuestionError
from ...ingestion import limits
from ...ingestion.parsers.numbers import DecimalMark
from ...ingestion.readers.dispatch import InputFile, ReadOptions, read_table
from ...ingestion.table import LocaleFormat, SourceTables, Table

type FileUse = Literal["cohort", "records", "join", "layout"]


@dataclass(frozen=True)
class DraftFile:
    """`content` is a parsed table if the file belongs to a stored cohort, or `is_query_result`."""

    use: FileUse
    content: InputFile | Table
    sheet: str = ""
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    is_query_result: bool = False

    @property
    def is_stored(self) -> bool:
        return isinstance(self.content, Table) and not self.is_query_result

    @property
    def is_workbook(self) -> bool:
        return isinstance(self.content, InputFile) and self.content.name.lower().endswith((".xlsx", ".xls", ".ods"))


@dataclass(frozen=True)
class DraftFiles:
    """`sheet` is the cohort file's. The other fields after `files` are the reading options for every file."""

    files: tuple[DraftFile, ...] = ()
    sheet: str = ""
    encoding: str = ""
    decimal: DecimalMark | None = None
    day_first: bool | None = None
    student_id: str = ""
    layout_name: str | None = None

    @classmethod
    def from_sources(cls, sources: SourceTables) -> Self:
        joins = (DraftFile("join", table) for table in sources.joins)
        records = (DraftFile("records", table) for table in sources.records)
        return cls((DraftFile("cohort", sources.cohort), *joins, *records))

    def get_files(self, use: FileUse) -> list[DraftFile]:
        return [file for file in self.files if file.use == use]

    def add_file(self, use: FileUse, upload: InputFile, file_id: str | None = None) -> Self:
        """Return a copy with `upload`, which replaces the cohort or layout file if `use` is one of those."""
        added_file = DraftFile(use, upload, id=file_id) if file_id else DraftFile(use, upload)
        is_single = use in ("cohort", "layout")
        other_files = (file for file in self.files if not (is_single and file.use == use))
        return replace(self, files=(*other_files, added_file))

    def add_query_result(self, use: FileUse, table: Table) -> Self:
        """Return a copy with `table`, which replaces any earlier result of its source and, as a cohort, the cohort."""
        other_files = (
            file for file in self.files if file.content.name != table.name and not file.use == use == "cohort"
        )
        return replace(self, files=(*other_files, DraftFile(use, table, is_query_result=True)))

    def remove_file(self, file_id: str) -> Self:
        return replace(self, files=tuple(file for file in self.files if file.id != file_id))

    def set_sheet(self, file_id: str, sheet: str) -> Self:
        files = (replace(file, sheet=sheet) if file.id == file_id else file for file in self.files)
        return replace(self, files=tuple(files))

    def set_options(self, **options: Any) -> Self:
        return replace(self, **options)

    def read_sources(self, answered_options: Mapping[str, Any]) -> SourceTables:
        """Parse the cohort and its further tables. Raises `InputError` for a file that cannot be read.

        `answered_options` come from answers to questions, and apply where the analyst has set no option.
        """
        files = replace(self, encoding=self.encoding or answered_options.get("encoding", ""))

        def read_tables(use: FileUse) -> tuple[Table, ...]:
            sheets = answered_options.get("sheets", {})
            return tuple(files._read_answered_sheet(file, sheets) for file in self.get_files(use))

        return SourceTables(read_tables("cohort")[0], read_tables("join"), read_tables("records"))

    def read_layout_options(self) -> LayoutOptions:
        """Return the options that apply to the layout. Raises `InputError` if a layout file is invalid."""
        ids = [self.student_id] if self.student_id else ()
        return LayoutOptions(layout=self._read_layout(), ids=ids, decimal=self.decimal, day_first=self.day_first)

    def _read_layout(self) -> Layout | None:
        for file in self.get_files("layout"):
            assert isinstance(file.content, InputFile)
            return read_layout(file.content)
        return load_builtin_layouts().get(self.layout_name or "")

    def _read_answered_sheet(self, file: DraftFile, sheets: Mapping[tuple[str, str], str]) -> Table:
        """An answer applies only if the workbook raises the question and has that sheet."""
        try:
            return self._read_table(file)
        except UnresolvedQuestionError as question:
            names = [answer.options["sheet"] for answer in question.answers if "sheet" in answer.options]
            if not names:
                raise
            key = (file.use, "" if file.use == "cohort" else file.id)
            if sheets.get(key) not in names:
                answers = (Answer(name, {"sheets": {key: name}}) for name in names)
                raise UnresolvedQuestionError(question.code, question.message, answers) from None
        if file.use == "cohort":
            return replace(self, sheet=sheets[key])._read_table(file)
        return self._read_table(replace(file, sheet=sheets[key]))

    def _read_table(self, file: DraftFile) -> Table:
        content = file.content
        if isinstance(content, Table):
            notation = merge_locale_formats(LocaleFormat(self.decimal, self.day_first), content.locale_format)
            return content if notation == content.locale_format else replace(content, locale_format=notation)
        upload = InputFile(f"{content.name}#{file.sheet}", content.data, file.sheet) if file.sheet else content
        sheet = self.sheet if file.use == "cohort" else ""
        options = ReadOptions(sheet or None, self.encoding or None, LocaleFormat(self.decimal, self.day_first))
        max_rows = limits.MAX_RECORD_ROWS if file.use == "records" else limits.MAX_COHORT_ROWS
        return read_table(upload, options, max_rows, allow_empty=file.use != "cohort")
