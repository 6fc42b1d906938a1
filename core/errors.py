"""Errors that are shown to users, and helpers that format their messages."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from pydantic import ValidationError

from .findings import Message, MessageSource


class InputError(Exception):
    """Invalid user input. The message names the cause and the fix.

    Pass a template string if the message has a `Hint` or a `Cell` (see findings.py).
    """

    def __init__(self, source: MessageSource) -> None:
        self.message = Message(source)
        super().__init__(self.message)

    def detach(self) -> InputError:
        """Return a copy to keep in a session. It has no traceback, which would hold every parsed table."""
        return InputError(self.message)


class EmptyTableError(InputError):
    """A file has no data rows. The directory reader catches this to skip empty part files."""


@dataclass(frozen=True)
class Answer:
    """One way to resolve a question. `options` has keyword values for `LayoutOptions` or for reading the files.

    The reading keys are `sheet`, `encoding`, `decimal` and `day_first`. Sequences and mappings add to those of earlier
    answers. `value_option` names one more option, whose value the user supplies: one of `choices`, several of them if
    `is_multiple`, or typed text if there are none. `value_template` formats each supplied value, as in "XF={}".
    """

    label: str
    options: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    value_option: str | None = None
    choices: Sequence[str] = ()
    is_multiple: bool = False
    value_template: str = "{}"


class UnresolvedQuestionError(InputError):
    """The files allow several interpretations, and the result depends on which holds. `code` is stable kebab-case.

    The command line prints the message, whose `Hint` names the option; the dashboard offers `answers`. Raise a
    question that only affects training from labelling or feature screening, so that current students are not asked it.
    """

    def __init__(self, code: str, message: MessageSource, answers: Iterable[Answer]) -> None:
        super().__init__(message)
        self.code, self.answers = code, tuple(answers)

    def detach(self) -> UnresolvedQuestionError:
        return UnresolvedQuestionError(self.code, self.message, self.answers)

    def __reduce__(self) -> tuple[Any, ...]:
        # Worker processes pickle their exceptions, and the default passes only `args` to the constructor.
        return type(self), (self.code, self.message, self.answers)


def format_names(names: Iterable[object], limit: int = 6) -> str:
    """Return `names` quoted and joined, with those after `limit` counted: "'a', 'b' and 3 more"."""
    quoted_names = [f"'{name}'" for name in names]
    omitted_count = len(quoted_names) - limit
    return ", ".join(quoted_names[:limit]) + (f" and {omitted_count:,} more" if omitted_count > 0 else "")


def pluralize(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def format_validation_error(error: Exception) -> str:
    """Return one line on the first failure in a `ValidationError`, or the text of any other `error`."""
    if not isinstance(error, ValidationError):
        return str(error)
    details = error.errors()[0]
    location = ".".join(map(str, details["loc"]))
    # pydantic's own message for this type names the Python class.
    is_model_error = details["type"] == "model_type"
    message = "Input should be a table of keys" if is_model_error else details["msg"].removeprefix("Value error, ")
    return f"{location}: {message}" if location else message
