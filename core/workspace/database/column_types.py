"""A text column type that both databases can store any Python string in."""

import re

from sqlalchemy import Dialect, Text, TypeDecorator

# UTF-8 cannot encode a lone surrogate, which is how Python decodes a file name in another encoding.
_SURROGATE_PATTERN = re.compile("[\ud800-\udfff]")


class StorableText(TypeDecorator[str]):
    """Replaces unstorable characters with U+FFFD, in queries as in rows. Dropping them could make two keys equal."""

    impl = Text
    cache_ok = True

    @property
    def python_type(self) -> type[str]:
        return str

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        if value is None:
            return None
        # SQLite accepts NUL, and a key that was stored with one must still match.
        if "\0" in value and dialect.name != "sqlite":
            value = value.replace("\0", "\ufffd")
        return value if value.isascii() else _SURROGATE_PATTERN.sub("\ufffd", value)
