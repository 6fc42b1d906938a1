"""Describes a Spark failure. Branches on error conditions and class names, since messages change between releases."""

import re
from collections.abc import Iterator
from typing import Any

from py4j.protocol import Py4JError, Py4JJavaError
from pyspark.errors import PySparkException

from ....errors import InputError

_CONDITION_MESSAGES = {
    "JAVA_GATEWAY_EXITED": (
        "Spark did not start. It needs Java 17 or later: check `java -version`, JAVA_HOME and the lines above."
    ),
    "MALFORMED_RECORD_IN_PARSING": (
        "A row has more or fewer cells than the header, or is malformed. Put text with separators in quotes."
    ),
}
_CONDITION_MESSAGES["MALFORMED_CSV_RECORD"] = _CONDITION_MESSAGES["MALFORMED_RECORD_IN_PARSING"]
# A Python worker's exception reaches the driver only as a traceback, which ends with "class name: message".
_PYTHON_EXCEPTION_LINE = re.compile(r"^([\w.]+): (.*)", re.MULTILINE)
# Enough frames to get past Spark's exception factories to the class that raised.
_STACK_FRAME_COUNT = 4


def describe_failure(error: Py4JError | PySparkException) -> str:
    """Return the cause and the fix. The JVM must still be running. The result may quote a URL with a password."""
    if isinstance(error, PySparkException):
        condition = error.getCondition()
        if condition == "PATH_ALREADY_EXISTS":
            path = (error.getMessageParameters() or {})["outputPath"]
            return f"{path} exists, and is never replaced. Choose another name, or add to it (--append)."
        if message := _CONDITION_MESSAGES.get(condition or ""):
            return message
    causes = list(_iterate_java_causes(error))
    for cause in causes:
        if message := _describe_java_exception(cause):
            return message
    details = (causes[0].getMessage() or causes[0].toString()) if causes else str(error)
    return f"Spark could not finish: {details.strip().partition('\n')[0]}"


def _iterate_java_causes(error: BaseException) -> Iterator[Any]:
    # PySpark raises its own exception classes while handling Py4J's.
    original = error if isinstance(error, Py4JJavaError) else error.__context__
    cause = original.java_exception if isinstance(original, Py4JJavaError) else None
    while cause is not None:
        yield cause
        cause = cause.getCause()


def _describe_java_exception(exception: Any) -> str | None:
    if exception.getClass().getName() == "org.apache.spark.api.python.PythonException":
        return _describe_python_traceback(exception.getMessage())
    if "getCondition" in dir(exception) and (message := _CONDITION_MESSAGES.get(exception.getCondition())):
        return message
    frames = exception.getStackTrace()
    origins = {frames[index].getClassName() for index in range(min(len(frames), _STACK_FRAME_COUNT))}
    if "org.apache.spark.sql.catalyst.csv.CSVHeaderChecker" in origins:
        return "The CSV files differ in their headers. Give each the same columns, in the same order."
    if "java.lang.ProcessBuilder" in origins:
        return _describe_missing_installation(exception.getMessage())
    return None


def _describe_python_traceback(traceback: str) -> str | None:
    if not (matches := _PYTHON_EXCEPTION_LINE.findall(traceback)):
        return None
    class_name, message = matches[-1]
    if class_name.rpartition(".")[0] == InputError.__module__:
        return message
    if class_name == ModuleNotFoundError.__name__:
        return _describe_missing_installation(message)
    return f"Spark could not finish: {class_name}: {message}"


def _describe_missing_installation(details: str) -> str:
    return (
        f"Spark's executors cannot run StayCourse ({details}). "
        "Install it on each, and set PYSPARK_PYTHON to that Python."
    )
