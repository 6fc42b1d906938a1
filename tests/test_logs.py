"""Server and job logs show where an exception was raised, and never its message."""

import subprocess
import sys

import pytest

from core import ROOT
from core.logs import format_redacted_traceback

SCRIPT = """
import logging, sys, threading
from sqlalchemy import create_engine, text
from core.logs import configure_logging

def query_student():
    with create_engine("sqlite://").connect() as connection:
        connection.execute(text("SELECT * FROM absent WHERE name = :name"), {"name": sys.argv[1]})

def log_as_library():
    logger = logging.getLogger("library")
    logger.propagate = False
    logger.addHandler(logging.StreamHandler())
    try:
        query_student()
    except Exception as error:
        logger.error("Failed", exc_info=error)

configure_logging()
"""


@pytest.mark.parametrize(
    "statement", ["query_student()", "threading.Thread(target=query_student).start()", "log_as_library()"]
)
def test_log_has_stack_and_error_code_but_no_student_data(statement):
    command = [sys.executable, "-c", SCRIPT + statement, "Fatima Okafor"]
    log = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stderr
    assert "in query_student" in log
    assert "sqlite3.OperationalError: SQLITE_ERROR" in log
    assert "Okafor" not in log


def test_exception_group_members_are_listed_without_messages():
    log = format_redacted_traceback(ExceptionGroup("Okafor", [KeyError("Okafor"), OSError(28, "Okafor")]))
    assert "builtins.KeyError" in log
    assert "builtins.OSError: ENOSPC" in log
    assert "Okafor" not in log
