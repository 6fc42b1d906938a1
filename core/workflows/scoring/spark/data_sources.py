"""Spark data sources for the input and the output."""

import re
from dataclasses import dataclass, field

# Spark escapes a quote with a backslash, where spreadsheets and databases double it.
_CSV_QUOTE_OPTIONS = {"escape": '"'}
# By default Spark matches columns by index, splits quoted line breaks, and drops a row's extra cells.
_CSV_READ_OPTIONS = _CSV_QUOTE_OPTIONS | {"enforceSchema": "false", "multiLine": "true", "mode": "FAILFAST"}


@dataclass(frozen=True)
class DataSource:
    """A built-in or connector format, such as `jdbc`. Some formats take no `path`."""

    format: str
    path: str | None = None
    # Excluded from the repr, because options may contain a password.
    options: dict[str, str] = field(default_factory=dict, repr=False)
    append: bool = False

    @property
    def name(self) -> str:
        return redact_credentials(self.path or f"the {self.format} table")

    @property
    def is_csv(self) -> bool:
        return "csv" in self.format.lower()

    def get_read_options(self, encoding: str | None) -> dict[str, str]:
        """Return the format's default options, overridden by the user's `options`."""
        if self.is_csv:
            return _CSV_READ_OPTIONS | ({"encoding": encoding} if encoding else {}) | self.options
        # Without mergeSchema, Spark takes the schema from a single file.
        return ({"mergeSchema": "true"} if self.format.lower() in ("parquet", "orc") else {}) | self.options

    @property
    def write_options(self) -> dict[str, str]:
        return (_CSV_QUOTE_OPTIONS if self.is_csv else {}) | self.options


def redact_credentials(text: str) -> str:
    """Return `text` without the password and the query string, which may be a signature, of each URL."""
    return re.sub(r"(://[^/\s:@]*):[^/\s]*@", r"\1@", re.sub(r"(://[^\s?]*)\?\S*", r"\1", text))
