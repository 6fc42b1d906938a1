"""The database connections that the environment names. Their URLs are never stored, logged or put in a message."""

import os

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from ...errors import InputError, format_names

CONNECTION_VARIABLE_PREFIX = "STAYCOURSE_CONNECTION_"
# Streaming and timeouts depend on the driver, so these databases use the installed one whichever the URL names.
_DRIVER_BY_BACKEND = {
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "mysql": "mysql+pymysql",
    "mariadb": "mysql+pymysql",
    "sqlite": "sqlite+pysqlite",
}


def list_connection_names() -> list[str]:
    """Return the names of the configured connections, sorted and in lower case."""
    return sorted(
        variable.removeprefix(CONNECTION_VARIABLE_PREFIX).lower()
        for variable, value in os.environ.items()
        if variable.startswith(CONNECTION_VARIABLE_PREFIX) and variable.isupper() and value.strip()
    )


def get_variable_name(connection_name: str) -> str:
    """Return the environment variable that holds the URL of `connection_name`."""
    return CONNECTION_VARIABLE_PREFIX + connection_name.upper().replace("-", "_")


def get_connection_url(connection_name: str) -> URL:
    """Return the URL of `connection_name`. Raises `InputError` if its variable is unset or is not a SQLAlchemy URL."""
    if not connection_name.replace("-", "_").replace("_", "a").isalnum():
        # The name is not quoted, since it may be a URL that was pasted in its place.
        raise InputError(
            "A connection name has only letters, digits, '_' and '-'. "
            f"Put the URL in {CONNECTION_VARIABLE_PREFIX}SIS, and name the connection 'sis'."
        )
    variable = get_variable_name(connection_name)
    if not os.environ.get(variable, "").strip():
        names = list_connection_names()
        raise InputError(
            f"The connection '{connection_name}' is not configured. Set {variable} to its SQLAlchemy URL."
            + (f" The configured connections are {format_names(names)}." if names else "")
        )
    url = _parse_url(os.environ[variable].strip())
    if url is None:
        raise InputError(
            f"{variable} is not a SQLAlchemy URL. Use the form DIALECT://USER:PASSWORD@HOST:PORT/DATABASE, "
            "and percent-encode special characters in the password."
        )
    return url.set(drivername=_DRIVER_BY_BACKEND.get(url.get_backend_name(), url.drivername))


def _parse_url(text: str) -> URL | None:
    """Returns None on failure, so that the parser's error, which can quote the URL, is no exception's context."""
    try:
        return make_url(text)
    except ArgumentError, ValueError:
        return None
