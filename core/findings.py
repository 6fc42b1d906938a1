"""Structured diagnostics. A check defines its finding where it raises it, as a template string:

    Finding(
        "duplicate-ids",
        Severity.WARNING,
        t"{Count(row_count)} rows share an id{Private(t', first {Cell(student_id)}')}. Name another{Hint('--id')}.",
    )

`Cell`, `Cells`, `Count`, `Private` and `Hint` mark parameters; any other interpolation is shown to every reader.
A stored finding includes its literal text, so rendering it needs neither a registry nor the module that raised it.
"""

import copy
import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from functools import cache
from string.templatelib import Template, convert
from typing import Any, Literal, Self

from pydantic import TypeAdapter
from pydantic_core import CoreSchema, core_schema

# Counts of people below this are hidden from readers who may not see individuals.
MIN_GROUP_SIZE = 10
HIDDEN_COUNT = f"under {MIN_GROUP_SIZE}"
_ERASED = "an erased student"


class Severity(StrEnum):
    NOTE = "note"
    WARNING = "warning"
    BLOCKING = "blocking"


@dataclass(frozen=True)
class MessagePart:
    """Literal text or one parameter. `redacted` replaces it for readers who may not see individuals."""

    kind: Literal["literal", "value", "cell", "count", "hint", "unstructured"]
    text: str
    redacted: str | None = None

    def __str__(self) -> str:
        return f"'{self.text}'" if self.kind == "cell" else self.text


class Message:
    """Immutable text with marked parameters. A plain `str` is unstructured: it may hold a cell value anywhere."""

    def __init__(self, source: MessageSource = t"") -> None:
        self.parts = tuple(part for part in _iterate_parts(source) if part.text or part.redacted)

    def __str__(self) -> str:
        return self.render()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.to_json()})"

    def __bool__(self) -> bool:
        return bool(self.parts)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Message) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(self.parts)

    @property
    def is_structured(self) -> bool:
        return all(part.kind != "unstructured" for part in self.parts)

    def render(self, *, hints: bool = True) -> str:
        """Return the text; with `hints=False`, without the command-line options."""
        return "".join(str(part) for part in self.parts if hints or part.kind != "hint")

    def redact(self) -> Self:
        """Return a copy that holds no cell value, unstructured text or count below `MIN_GROUP_SIZE`."""
        return self._replace_parts(
            part if part.redacted is None else MessagePart("literal", part.redacted) for part in self.parts
        )

    def erase(self, identifiers: Iterable[str]) -> Self:
        """Return a copy without the cell values that equal or contain one of a student's ids, addresses or names."""
        parts = self.parts
        for identifier in sorted(filter(None, identifiers), key=len, reverse=True):
            parts = tuple(_erase_identifier(part, identifier) for part in parts)
        return self._replace_parts(parts)

    def to_json(self) -> Any:
        return {
            "parts": [part.text if part == MessagePart("literal", part.text) else asdict(part) for part in self.parts]
        }

    @classmethod
    def from_json(cls, value: Any) -> Message:
        """Parse the result of `to_json`, or a plain string stored by 0.1.0 or 0.2.0. Raises `ValueError` otherwise."""
        if isinstance(value, str):
            return Message(value)
        if not isinstance(value, dict):
            raise ValueError(f"expected a string or an object, got {type(value).__name__}")
        parts = _get_parts_adapter().validate_python(value.get("parts"))
        return Message(MessagePart("literal", part) if isinstance(part, str) else part for part in parts)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(
            lambda value: value if isinstance(value, cls) else cls.from_json(value),
            serialization=core_schema.plain_serializer_function_ser_schema(cls.to_json),
        )

    def _replace_parts(self, parts: Iterable[MessagePart]) -> Self:
        result = copy.copy(self)
        result.parts = Message(parts).parts
        return result


type MessageSource = Template | Message | str | Iterable[MessagePart]


class Finding(Message):
    """A message with a severity and a stable kebab-case `code`. Logic branches on those, never on the text."""

    def __init__(self, code: str, severity: Severity, source: MessageSource) -> None:
        super().__init__(source)
        self.code, self.severity = code, severity

    def to_json(self) -> Any:
        return {"code": self.code, "severity": self.severity.value} | super().to_json()

    @classmethod
    def from_json(cls, value: Any) -> Finding:
        message = Message.from_json(value)
        if isinstance(value, str):
            return cls("unstructured", Severity.WARNING, message)
        if not isinstance(code := value.get("code"), str):
            raise ValueError(f"a finding's code must be a string, got {code!r}")
        return cls(code, Severity(value.get("severity", "")), message)


class Cell(Message):
    """A value from a student's row, rendered in quotes."""

    def __init__(self, value: object, *, redacted: str = "a hidden value") -> None:
        super().__init__([MessagePart("cell", str(value), redacted)])


class Cells(Message):
    """Several cell values: "'a', 'b' and 3 more". Only the first `limit` are stored."""

    def __init__(self, values: Iterable[object], limit: int = 6, *, redacted: str = "hidden values") -> None:
        cells = [Cell(value) for value in values]
        remainder = t" and {len(cells) - limit:,} more" if len(cells) > limit else t""
        super().__init__(Private(t"{join_messages(', ', cells[:limit])}{remainder}", redacted=redacted))


class Count(Message):
    """A number of people, or of their rows or cells."""

    def __init__(self, count: float) -> None:
        super().__init__([MessagePart("count", f"{count:,.0f}", HIDDEN_COUNT if count < MIN_GROUP_SIZE else None)])


class Private(Message):
    """A clause that redaction replaces as a whole with `redacted`, such as an example with its row number."""

    def __init__(self, source: MessageSource, *, redacted: str = "") -> None:
        parts = Message(source).parts
        super().__init__(replace(part, redacted="" if index else redacted) for index, part in enumerate(parts))


class Hint(Message):
    """A command-line option, rendered as " (--include)" with its leading space. The dashboard omits it."""

    def __init__(self, options: str) -> None:
        super().__init__([MessagePart("hint", f" ({options})")])


def join_messages(separator: str, sources: Iterable[MessageSource]) -> Message:
    """Return `sources` as one message, with `separator` between them."""
    parts = [part for source in sources for part in (MessagePart("literal", separator), *Message(source).parts)]
    return Message(parts[1:])


def redact_findings(findings: Iterable[Finding]) -> list[Finding]:
    """Return `findings` for a reader who may not see individuals: redacted, and without the unstructured ones."""
    return [finding.redact() for finding in findings if finding.is_structured]


def render_messages(messages: Iterable[Message]) -> list[str]:
    """Return each message's full text, as the command line, `--json` and the Python interface give it."""
    return [str(message) for message in messages]


def _iterate_parts(source: MessageSource) -> Iterator[MessagePart]:
    if isinstance(source, Message):
        yield from source.parts
    elif isinstance(source, str):
        yield MessagePart("unstructured", source, "(hidden)" if source else None)
    elif isinstance(source, Template):
        for item in source:
            if isinstance(item, str):
                yield MessagePart("literal", item)
            elif isinstance(item.value, Template | Message):
                yield from _iterate_parts(item.value)
            else:
                yield MessagePart("value", format(convert(item.value, item.conversion), item.format_spec))
    else:
        yield from source


def _erase_identifier(part: MessagePart, identifier: str) -> MessagePart:
    # Some exports append ".0" to numeric ids. The boundaries keep "7" from matching "17", "7.5" or "A-7".
    value = rf"{re.escape(identifier)}(?:\.0)?"
    token = rf"(?<![\w.@-]){value}(?![\w@-]|\.\w)"
    if part.kind == "cell" and re.search(token, part.text, re.IGNORECASE):
        return replace(part, kind="literal", text=_ERASED)
    if part.kind == "unstructured":
        # Outside quotes, a bare number or word may be a count or the message's own wording.
        pattern = f"'{value}'" if identifier.isdigit() or identifier.isalpha() else f"'{value}'|{token}"
        return replace(part, text=re.sub(pattern, _ERASED, part.text, flags=re.IGNORECASE))
    return part


@cache
def _get_parts_adapter() -> TypeAdapter[list[str | MessagePart]]:
    return TypeAdapter(list[str | MessagePart])
