"""Logging for the server and job processes. Log ids, counts and durations, never a value from a user's file."""

import errno
import logging
import sys
import threading
import traceback
from typing import Any

_FORMAT = "%(asctime)s %(levelname)s %(name)s[%(process)d]: %(message)s"
_logger = logging.getLogger(__name__)


class _RedactedRecord(logging.LogRecord):
    """Formats its exception itself, so that no handler sees the message, which can quote cells or SQL parameters."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.exc_info and (error := self.exc_info[1]):
            self.exc_info, self.exc_text = None, format_redacted_traceback(error)


def format_redacted_traceback(error: BaseException) -> str:
    """Return the stack, class and error code of `error` and of each cause, innermost first, without their messages."""
    chain: list[BaseException] = []
    current: BaseException | None = error
    while current is not None and current not in chain:
        chain.append(current)
        current = current.__cause__ or current.__context__
    return "\n".join(map(_format_exception, reversed(chain)))


def _format_exception(error: BaseException) -> str:
    stack = "".join(traceback.format_tb(error.__traceback__))
    codes = (
        errno.errorcode.get(error.errno or 0) if isinstance(error, OSError) else None,
        error.name if isinstance(error, ImportError) else None,
        getattr(error, "sqlstate", None),
        getattr(error, "sqlite_errorname", None),
    )
    summary = ": ".join(filter(None, (f"{type(error).__module__}.{type(error).__qualname__}", *codes)))
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    return "\n".join([f"Traceback (most recent call last):\n{stack}{summary}", *map(_format_exception, members)])


def configure_logging() -> None:
    """Log to stderr, and redact every logged or uncaught exception, including those that libraries log.

    This changes the whole process, so only the server and jobs call it, and the Python interface does not.
    """
    logging.setLogRecordFactory(_RedactedRecord)
    logging.basicConfig(format=_FORMAT)
    logging.getLogger(__package__).setLevel(logging.INFO)
    sys.excepthook = lambda _type, error, _traceback: _log_uncaught_exception(error)
    threading.excepthook = lambda arguments: _log_uncaught_exception(arguments.exc_value)


def _log_uncaught_exception(error: BaseException | None) -> None:
    _logger.critical("Uncaught exception", exc_info=error)
