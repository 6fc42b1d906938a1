"""Helpers for tests that read from an institution's database."""

import socket
import threading
from contextlib import contextmanager, suppress

import sqlalchemy as sa


@contextmanager
def begin_transaction(url):
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        yield connection


def execute_statements(url, *statements):
    with begin_transaction(url) as connection:
        for statement in statements:
            connection.exec_driver_sql(statement, execution_options={"no_parameters": True})


@contextmanager
def run_faulty_proxy(url, byte_limit, *, stall=False):
    """Yield the URL of a loopback proxy to `url` that closes, or stalls, after `byte_limit` bytes from the server."""
    url, is_stopped = sa.make_url(url), threading.Event()

    def copy_bytes(source, target, remaining_bytes):
        with suppress(OSError):
            while remaining_bytes > 0 and (data := source.recv(min(remaining_bytes, 65536))):
                target.sendall(data)
                remaining_bytes -= len(data)

    def serve(listener):
        with listener.accept()[0] as client, socket.create_connection((url.host, url.port)) as server:
            threading.Thread(target=copy_bytes, args=(client, server, 2**40), daemon=True).start()
            copy_bytes(server, client, byte_limit)
            if stall:
                is_stopped.wait()
            for endpoint in (client, server):
                with suppress(OSError):
                    endpoint.shutdown(socket.SHUT_RDWR)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=serve, args=(listener,), daemon=True)
        thread.start()
        try:
            yield url.set(port=listener.getsockname()[1]).render_as_string(hide_password=False)
        finally:
            is_stopped.set()
            thread.join(30)
