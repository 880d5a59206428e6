"""HTTP/1.1 by hand, for both ends of a test."""

import json
from dataclasses import dataclass, field

SWITCH = "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: upgrade\r\n\r\n"


@dataclass
class Message:
    line: str
    headers: list
    body: bytes = b""
    trailers: list = field(default_factory=list)

    def all(self, name):
        return [value for key, value in self.headers if key.lower() == name.lower()]

    def header(self, name):
        values = self.all(name)
        assert len(values) <= 1, f"{name} is repeated"
        return values[0] if values else None

    @property
    def status(self):
        return int(self.line.split()[1])

    @property
    def method(self):
        return self.line.split()[0]

    @property
    def target(self):
        return self.line.split()[1]

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def refusal(self):
        """(status, code) of the proxy's own reply."""
        assert self.header("Proxy-Status").startswith("credproxy; error=")
        assert set(self.json) == {"error", "code", "id"}
        return self.status, self.json["code"]


class Wire:
    def __init__(self, connection):
        self.socket = connection
        self.reader = connection.makefile("rb")

    def send(self, data):
        self.socket.sendall(data.encode("latin-1") if isinstance(data, str) else data)

    def close(self):
        self.reader.close()
        self.socket.close()

    def line(self):
        line = self.reader.readline()
        if not line.endswith(b"\r\n"):
            raise EOFError(line)
        return line[:-2].decode("latin-1")

    def exactly(self, count):
        data = self.reader.read(count)
        if len(data) < count:
            raise EOFError(data[-200:])
        return data

    def fields(self):
        return [tuple(part.strip() for part in line.split(":", 1)) for line in iter(self.line, "")]

    def head(self):
        return Message(self.line(), self.fields())

    def chunk(self):
        size = int(self.line(), 16)
        return self.exactly(size + 2)[:-2] if size else b""

    def pieces(self, message):
        if message.header("Transfer-Encoding"):
            yield from iter(self.chunk, b"")
            message.trailers = self.fields()
        elif message.header("Content-Length"):
            left = int(message.header("Content-Length"))
            while left:
                piece = self.exactly(min(left, 1 << 20))
                left -= len(piece)
                yield piece
        elif message.line.startswith("HTTP/") and message.status >= 200 and message.status not in (204, 304):
            yield self.reader.read()

    def finish(self, message):
        message.body = b"".join(self.pieces(message))
        return message

    def message(self):
        return self.finish(self.head())

    def is_closed(self):
        try:
            return self.reader.read(1) == b""
        except ConnectionError:
            return True


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def reply(body=b"", status=200, headers=()):
    lines = [f"HTTP/1.1 {status} Mock", *headers, f"Content-Length: {len(body)}", "", ""]
    return "\r\n".join(lines).encode("latin-1") + body


def json_reply(value, status=200, content_type="application/json"):
    return reply(json.dumps(value).encode(), status, [f"Content-Type: {content_type}"])


def chunked_head(*headers):
    return "\r\n".join(["HTTP/1.1 200 Mock", *headers, "Transfer-Encoding: chunked", "", ""])
