"""The decimal mark and date order that a layout stores for files whose values do not show them."""

from dataclasses import replace

from ...ingestion.table import LocaleFormat, SourceTables, Table


def merge_locale_formats(preferred: LocaleFormat, default: LocaleFormat) -> LocaleFormat:
    day_first = default.day_first if preferred.day_first is None else preferred.day_first
    fallback_decimal = preferred.fallback_decimal or default.fallback_decimal
    return LocaleFormat(preferred.decimal or default.decimal, day_first, fallback_decimal)


def fill_locale_format(sources: SourceTables, default: LocaleFormat) -> SourceTables:
    """Return `sources` with `default` for what each table's format leaves unknown.

    An unchanged table is the same object, so it keeps its parsed columns.
    """

    def fill_table(table: Table) -> Table:
        locale_format = merge_locale_formats(table.locale_format, default)
        return table if locale_format == table.locale_format else replace(table, locale_format=locale_format)

    return SourceTables(
        fill_table(sources.cohort), tuple(map(fill_table, sources.joins)), tuple(map(fill_table, sources.records))
    )
