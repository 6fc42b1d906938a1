"""Checks that query text is one SELECT statement. The database's read-only transaction is the second guard."""

import re

from ...errors import InputError

_COMMENT = r"--[^\n]*|/\*.*?\*/"
_QUOTED = r"'[^']*'|\"[^\"]*\""
_BRACKETED = r"\[[^\]]*\]"
_ESCAPED_STRING = r"'(?:[^'\\]|\\.)*'"
# The patterns of each backend's comments, and of its strings and quoted identifiers.
_SYNTAX_BY_BACKEND = {
    "postgresql": (_COMMENT, rf"[eE]{_ESCAPED_STRING}|{_QUOTED}|\$(?P<tag>\w*)\$.*?\$(?P=tag)\$"),
    # MySQL executes the content of /*! */, and MariaDB that of /*M! */ too.
    "mysql": (r"(?:--(?=\s|$)|#)[^\n]*|/\*(?!M?!).*?\*/", rf"{_ESCAPED_STRING}|\"(?:[^\"\\]|\\.)*\"|`[^`]*`"),
    "sqlite": (_COMMENT, rf"{_QUOTED}|`[^`]*`|{_BRACKETED}"),
}
_DEFAULT_SYNTAX = (_COMMENT, rf"{_QUOTED}|{_BRACKETED}")
_FIRST_TOKENS = {"SELECT", "WITH", "VALUES", "TABLE", "("}
# SQL Server has no read-only transaction, and needs no semicolon between statements.
_WRITE_KEYWORDS = {"ALTER", "COMMIT", "CREATE", "DELETE", "DROP", "EXEC", "EXECUTE", "GRANT", "INSERT", "MERGE"}
_WRITE_KEYWORDS |= {"REVOKE", "TRUNCATE", "UPDATE"}


def extract_statement(source_name: str, query_text: str, backend_name: str) -> str:
    """Return `query_text` without its final semicolon and trailing comments, and otherwise as written.

    Raises `InputError` if it is empty, has several statements, or is not a SELECT.
    """
    comment, quoted = _SYNTAX_BY_BACKEND.get(backend_name, _DEFAULT_SYNTAX)
    matches = re.finditer(rf"(?P<comment>{comment})|{quoted}|[^\W\d][\w$]*|\S", query_text, re.DOTALL)
    tokens = [match for match in matches if match["comment"] is None]
    while tokens and tokens[-1][0] == ";":
        tokens.pop()
    if not tokens:
        raise InputError(f"{source_name} has no query. Write one SELECT statement.")
    words = [token[0].upper() for token in tokens]
    if ";" in words:
        line_number = query_text.count("\n", 0, tokens[words.index(";")].start()) + 1
        raise InputError(
            f"{source_name} has several statements; the first ends in line {line_number}. Keep one SELECT statement."
        )
    # SELECT INTO OUTFILE writes a file even in a read-only transaction.
    forbidden_words = {"INTO"} | (set() if backend_name in _SYNTAX_BY_BACKEND else _WRITE_KEYWORDS)
    if words[0] not in _FIRST_TOKENS or forbidden_words.intersection(words):
        raise InputError(f"{source_name} is not a read-only query. Write one SELECT statement, without INTO.")
    return query_text[: tokens[-1].end()]
