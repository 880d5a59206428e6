"""The ways in which model APIs frame a stream. Each yields the pieces of a reply, one for each event."""

import base64
import hashlib
import json
import re
import struct
import zlib

from .wire import SWITCH, chunk, chunked_head

WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
TEXT, CLOSE, PING, PONG, FINAL = 1, 8, 9, 10, 0x80


def chunked(content_type, pieces):
    yield chunked_head(f"Content-Type: {content_type}").encode()
    yield from map(chunk, pieces)
    yield chunk(b"")


def gzipped(pieces):
    """Compresses any reply of the mocks, with a flush after each event, as the vendors' front ends do."""
    head, _, whole_body = next(pieces).partition(b"\r\n\r\n")
    yield re.sub(rb"Content-Length: \d+", b"Transfer-Encoding: chunked", head) + b"\r\nContent-Encoding: gzip\r\n\r\n"
    compressor = zlib.compressobj(wbits=31)
    for data in [whole_body] if whole_body else (piece.partition(b"\r\n")[2][:-2] for piece in pieces):
        if data:
            yield chunk(compressor.compress(data) + compressor.flush(zlib.Z_SYNC_FLUSH))
    yield chunk(compressor.flush()) + chunk(b"")


def server_sent(events, line_end="\n"):
    """An event that is a string is sent as it is."""
    def encode(event):
        if isinstance(event, str):
            return f"data: {event}{line_end * 2}".encode()
        name = f"event: {event['type']}{line_end}" if "type" in event else ""
        return name.encode() + encode(json.dumps(event))

    return chunked("text/event-stream; charset=utf-8", map(encode, events))


def json_array(events):
    pieces = [(",\r\n" if number else "[") + json.dumps(event, indent=2) for number, event in enumerate(events)]
    return chunked("application/json; charset=UTF-8", (piece.encode() for piece in [*pieces, "\n]"]))


def aws_events(events):
    """Each event is (type, payload)."""
    def with_checksum(data):
        return data + struct.pack(">I", zlib.crc32(data))

    def encode(kind, payload):
        fields = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
        headers = b"".join(bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
                           for name, value in fields.items())
        body = json.dumps(payload).encode()
        prelude = with_checksum(struct.pack(">II", 16 + len(headers) + len(body), len(headers)))
        return with_checksum(prelude + headers + body)

    return chunked("application/vnd.amazon.eventstream", (encode(*event) for event in events))


def frame(kind, payload):
    size = len(payload)
    length = bytes([size]) if size < 126 else struct.pack(">BH", 126, size) if size < 1 << 16 else \
        struct.pack(">BQ", 127, size)
    return bytes([FINAL | kind]) + length + payload


def read_frame(wire):
    first, second = wire.exactly(2)
    assert second & 0x80, "a client must mask its frames"
    size = second & 0x7f
    size = size if size < 126 else int.from_bytes(wire.exactly(2 if size == 126 else 8))
    mask = (wire.exactly(4) * (size // 4 + 1))[:size]
    return first, (int.from_bytes(wire.exactly(size)) ^ int.from_bytes(mask)).to_bytes(size)


def websocket(request, wire, events_for):
    """Answers each message with events_for(its JSON), until the client closes."""
    accept = base64.b64encode(hashlib.sha1((request.header("Sec-WebSocket-Key") + WEBSOCKET_GUID).encode()).digest())
    yield SWITCH[:-2].encode() + b"Sec-WebSocket-Accept: %s\r\n\r\n" % accept
    message = b""
    while True:
        first, payload = read_frame(wire)
        if first == FINAL | CLOSE:
            yield frame(CLOSE, payload[:2])
            return
        if first == FINAL | PING:
            yield frame(PONG, payload)
        elif first != FINAL | PONG:
            message += payload
            if first & FINAL:
                yield from (frame(TEXT, json.dumps(event).encode()) for event in events_for(json.loads(message)))
                message = b""
