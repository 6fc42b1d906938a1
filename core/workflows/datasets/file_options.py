"""Options for reading a cohort and its additional tables, shared by the command line and the Python interface.

Heavy imports are deferred until files are read, so that --help is fast.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from ...dataset.layout_resolution.resolution import ResolvedLayout
    from ...ingestion.readers.dispatch import InputFile, ReadOptions
    from ...ingestion.table import SourceTables, Table


@dataclass(frozen=True)
class FileOptions:
    joins: Sequence[Path | InputFile]
    records: Sequence[Path | InputFile]
    sheet: str | None
    encoding: str | None
    decimal: Literal[".", ","] | None
    day_first: bool | None
    layout: str | None = None
    checkpoints: list[str] = field(default_factory=list)
    corrections: dict[str, Any] = field(default_factory=dict)

    def list_input_paths(self, *files: object) -> list[Path]:
        """Return the paths among `files`, `joins` and `records`, which no output may overwrite."""
        from ...ingestion.readers.dispatch import split_sheet_name

        return [split_sheet_name(path)[0] for path in (*files, *self.joins, *self.records) if isinstance(path, Path)]

    @property
    def read_options(self) -> ReadOptions:
        from ...ingestion.readers.dispatch import ReadOptions
        from ...ingestion.table import LocaleFormat

        return ReadOptions(self.sheet, self.encoding, LocaleFormat(self.decimal, self.day_first))

    def read_sources(self, file: Path | InputFile) -> SourceTables:
        from ...ingestion.readers.directory import read_directory
        from ...ingestion.readers.dispatch import read_table
        from ...ingestion.table import SourceTables
        from ..sources.query_files import is_query_file, read_query_file

        if isinstance(file, Path) and is_query_file(file):
            return SourceTables(read_query_file(file, self.read_options), *self.read_additional_tables())
        if isinstance(file, Path) and file.is_dir():
            return SourceTables(read_directory(file.absolute(), self.read_options), *self.read_additional_tables())
        return SourceTables(read_table(_load_file(file), self.read_options), *self.read_additional_tables())

    def read_additional_tables(self) -> tuple[tuple[Table, ...], tuple[Table, ...]]:
        """Return the joined tables and the records tables. Raises `InputError` if a file or directory is unreadable."""
        from ...ingestion.limits import MAX_RECORD_ROWS
        from ...ingestion.readers.directory import read_join_directory, read_records_directory
        from ...ingestion.readers.dispatch import read_linked_tables
        from ..sources.query_files import is_query_file, read_query_file

        joins: list[Table] = []
        records: list[Table] = []
        for file in self.joins:
            if isinstance(file, Path) and file.is_dir():
                joins += read_join_directory(file.absolute(), self.read_options)
            elif isinstance(file, Path) and is_query_file(file):
                joins.append(read_query_file(file, self.read_options, allow_empty=True))
            else:
                joins += read_linked_tables([_load_file(file)], [], self.read_options)[0]
        for file in self.records:
            if isinstance(file, Path) and file.is_dir():
                records.append(read_records_directory(file.absolute(), self.read_options))
            elif isinstance(file, Path) and is_query_file(file):
                records.append(read_query_file(file, self.read_options, MAX_RECORD_ROWS, allow_empty=True))
            else:
                records += read_linked_tables([], [_load_file(file)], self.read_options)[1]
        return tuple(joins), tuple(records)

    def resolve_layouts(self, sources: SourceTables) -> list[ResolvedLayout]:
        """Return one resolved layout for each distinct checkpoint."""
        from ...dataset.layout.storage import find_layout
        from ...dataset.layout_resolution.options import LayoutOptions
        from ...dataset.layout_resolution.resolution import resolve_layout

        layout = find_layout(self.layout) if self.layout else None
        options: dict[str, Any] = {"decimal": self.decimal, "day_first": self.day_first, **self.corrections}
        return [
            resolve_layout(sources, LayoutOptions(layout=layout, checkpoint=checkpoint, **options))
            for checkpoint in dict.fromkeys(self.checkpoints) or [None]
        ]


def _load_file(file: Path | InputFile) -> InputFile:
    from ...ingestion.readers.dispatch import InputFile

    return InputFile.from_path(file) if isinstance(file, Path) else file
