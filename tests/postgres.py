"""A temporary PostgreSQL server on loopback."""

import itertools
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg
from ports import find_free_port

_INITDB = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
BIN_DIRECTORY = _INITDB and Path(_INITDB).resolve().parent


@contextmanager
def run_postgres():
    # PostgreSQL refuses to run as root.
    user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as directory:
        if user:
            shutil.chown(directory, user)

        def run_program(program, *arguments):
            command = [BIN_DIRECTORY / program, "-D", f"{directory}/data", *arguments]
            subprocess.run(command, user=user, cwd=directory, check=True, stdout=subprocess.DEVNULL)

        port, schema_counter = find_free_port(), itertools.count()
        run_program("initdb", "--username=tests", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
        options = f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off"
        run_program("pg_ctl", "-o", options, "-l", f"{directory}/log", "--wait", "start")
        server_url = f"postgresql://tests@127.0.0.1:{port}/postgres"

        def create_database():
            """Return the URL of a new schema, which acts as an empty database and is much faster to create and drop."""
            name = f"workspace{next(schema_counter)}"
            with psycopg.connect(server_url, autocommit=True) as connection:
                connection.execute(f"CREATE SCHEMA {name}")
            return f"{server_url}?options=-csearch_path={name}"

        try:
            yield create_database
        finally:
            run_program("pg_ctl", "--mode=immediate", "stop")
