"""A small HTTP server of one test's own: a token endpoint, a standby or a parent proxy."""

import contextlib
import socket

from .mocks import spawn
from .wire import Wire


class Service:
    """On loopback, with TLS if it is given a context. Sends what make_reply(request) returns."""

    def __init__(self, make_reply, tls=None):
        self.make_reply = make_reply
        self.tls = tls
        self.requests = []
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        spawn(self.accept)

    def accept(self):
        with contextlib.suppress(OSError):  # the test has closed the listener
            while True:
                spawn(self.serve, self.listener.accept()[0])

    def serve(self, connection):
        try:
            connection = self.tls.wrap_socket(connection, server_side=True) if self.tls else connection
            wire = Wire(connection)
            while True:
                request = wire.message()
                request.connection = connection
                self.requests.append(request)
                wire.send(self.make_reply(request))
        except (OSError, EOFError):
            connection.close()

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
