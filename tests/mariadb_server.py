"""A temporary MariaDB server on loopback."""

import itertools
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager

import pymysql
from ports import find_free_port

SERVER_PROGRAM = shutil.which("mariadbd") or shutil.which("mariadbd", path="/usr/sbin")
_STARTUP_TIMEOUT_SECONDS = 120


@contextmanager
def run_mariadb():
    """Yield a function that creates an empty database and returns its URL."""
    with tempfile.TemporaryDirectory() as directory:
        options = ["--no-defaults", f"--datadir={directory}/data", "--innodb-log-file-size=8M"]
        options += ["--user=root"] if os.geteuid() == 0 else []
        subprocess.run(
            ["mariadb-install-db", *options, "--auth-root-authentication-method=normal", "--skip-test-db"],
            check=True,
            capture_output=True,
        )
        port, database_counter = find_free_port(), itertools.count()
        options += [f"--port={port}", "--bind-address=127.0.0.1", f"--socket={directory}/socket"]
        options += ["--innodb-flush-log-at-trx-commit=0", "--character-set-server=utf8mb4"]
        server = subprocess.Popen([SERVER_PROGRAM, *options], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

        def create_database():
            name = f"source{next(database_counter)}"
            with _connect_when_ready(server, port) as connection:
                connection.cursor().execute(f"CREATE DATABASE {name}")
            return f"mariadb+pymysql://root@127.0.0.1:{port}/{name}"

        try:
            yield create_database
        finally:
            server.kill()
            server.wait()


def _connect_when_ready(server, port):
    deadline = time.monotonic() + _STARTUP_TIMEOUT_SECONDS
    while True:
        try:
            return pymysql.connect(host="127.0.0.1", port=port, user="root")
        except pymysql.OperationalError:
            if server.poll() is not None or time.monotonic() > deadline:
                raise
            time.sleep(0.1)
