"""Loads that wrk cannot make. Each prints how many units of work it saw. It may run inside a sandbox."""

import selectors
import socket
import ssl
import sys
import time
from urllib.parse import urlsplit


def request(url: str, headers: list[str]) -> tuple[socket.socket, bytes]:
    parts = urlsplit(url)
    lines = [f"GET {parts.path} HTTP/1.1", f"Host: {parts.netloc}", *headers, "", ""]
    return socket.create_connection((parts.hostname, parts.port or 443), 30), "\r\n".join(lines).encode()


def expect_success(connection: socket.socket) -> None:
    reply = connection.recv(65536)
    if not reply.startswith(b"HTTP/1.1 200"):
        raise RuntimeError(f"unexpected reply: {reply[:300]!r}")


def handshakes(url: str, count: int) -> None:
    """A full handshake for each request; wrk would resume its sessions."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname = False
    tls.verify_mode = ssl.CERT_NONE  # the client's work is not what is measured
    for _ in range(count):
        plain, text = request(url, [])
        with tls.wrap_socket(plain, server_hostname=urlsplit(url).hostname) as connection:
            connection.sendall(text)
            expect_success(connection)
    print(count)


def streams(url: str, count: int, headers: list[str]) -> None:
    """Opens the streams, says so, and counts the pieces that arrive in the next seconds."""
    selector = selectors.DefaultSelector()
    for _ in range(count):
        connection, text = request(url, headers)
        connection.sendall(text)
        selector.register(connection, selectors.EVENT_READ, connection)
        time.sleep(5 / count)  # spreads the events over the second
    for key in selector.get_map().values():
        expect_success(key.data)
    for seconds in (2, 4):  # the first drains what came while the others were opened
        pieces = 0
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            pieces += sum(bool(key.data.recv(65536)) for key, _ in selector.select(0.1))
        print(pieces, flush=True)
    sys.stdin.read()


def websocket(url: str) -> None:
    count, size = map(int, urlsplit(url).path.split("/")[1:])
    plain, text = request(url, ["Connection: Upgrade", "Upgrade: websocket"])
    with ssl.create_default_context().wrap_socket(plain, server_hostname=urlsplit(url).hostname) as connection:
        connection.sendall(text)
        reader = connection.makefile("rb")
        head = b"".join(iter(reader.readline, b"\r\n"))
        if b" 101 " not in head or sum(len(reader.read(size + 4)) for _ in range(count)) != count * (size + 4):
            raise RuntimeError(f"the messages did not all come: {head!r}")
    print(count)


def look_ups(name: str, count: int) -> None:
    print(sum(bool(socket.gethostbyname(name)) for _ in range(count)))


if __name__ == "__main__":
    if sys.argv[1] == "handshakes":
        handshakes(sys.argv[2], int(sys.argv[3]))
    elif sys.argv[1] == "websocket":
        websocket(sys.argv[2])
    elif sys.argv[1] == "look_ups":
        look_ups(sys.argv[2], int(sys.argv[3]))
    else:
        streams(sys.argv[2], int(sys.argv[3]), sys.argv[4:])
