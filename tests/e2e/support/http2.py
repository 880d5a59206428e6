"""HTTP/2 for both ends of a test, frame by frame, on the h2 library."""

import functools
import select
import socket
import ssl
from collections import defaultdict, deque

import h2.config
import h2.connection
import h2.events
import h2.settings

from .mocks import HOST, in_namespace
from .wire import Message

PORT = 4443
URL = f"https://{HOST}:{PORT}"
Setting = h2.settings.SettingCodes


class Reset(Exception):
    """Its text is the name of the error code."""


class Peer:
    """Reads only when asked to, and gives a window back only for data that the test takes."""

    def __init__(self, connection, is_client, settings=None):
        self.socket = connection
        connection.settimeout(20)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.h2 = h2.connection.H2Connection(h2.config.H2Configuration(
            is_client, header_encoding=None, validate_outbound_headers=False, normalize_outbound_headers=False,
            normalize_inbound_headers=False))
        self.h2.local_settings = h2.settings.Settings(is_client, settings or {})
        self.h2.decoder.max_header_list_size = 1 << 20
        huffman = self.h2.encoder.huffman_coder
        huffman.encode = functools.cache(huffman.encode)  # it is slow, and floods repeat their fields
        self.h2.initiate_connection()
        self.h2.increment_flow_control_window(1 << 30)
        self.events = defaultdict(deque)
        self.opened = deque()
        self.goodbye = None
        self.flush()

    def flush(self):
        self.socket.sendall(self.h2.data_to_send())

    def pump(self):
        if not (data := self.socket.recv(1 << 20)):
            raise EOFError
        for event in self.h2.receive_data(data):
            if isinstance(event, h2.events.ConnectionTerminated):
                self.goodbye = event.error_code
            elif isinstance(event, h2.events.RequestReceived):
                self.opened.append(event.stream_id)
            if getattr(event, "stream_id", 0) and not isinstance(event, h2.events.WindowUpdated):
                self.events[event.stream_id].append(event)
        self.flush()

    def event(self, stream):
        while not self.events[stream]:
            self.pump()
        event = self.events[stream].popleft()
        if isinstance(event, h2.events.StreamReset):
            raise Reset(event.error_code.name)
        return event

    def send_head(self, stream, headers, end=False):
        self.h2.send_headers(stream, [(name, str(value)) for name, value in headers], end)
        self.flush()

    def send(self, stream, data, end=False):
        data = memoryview(data)
        while data:
            while not (room := min(self.h2.local_flow_control_window(stream), 16384)):
                self.pump()
            self.h2.send_data(stream, bytes(data[:room]))
            data = data[room:]
            self.flush()
        if end:
            self.h2.end_stream(stream)
            self.flush()

    def reset(self, stream, code):
        self.h2.reset_stream(stream, code)
        self.flush()

    def request(self, method="GET", path="/", *headers, authority=f"{HOST}:{PORT}", end=True):
        stream = self.h2.get_next_available_stream_id()
        start = [(":method", method), (":scheme", "https"), (":authority", authority), (":path", path)]
        self.send_head(stream, start + list(headers), end)
        return stream

    def answer(self, stream, body=b"hello", *headers, status=200):
        self.send_head(stream, [(":status", status), *headers])
        self.send(stream, body, end=True)

    def head(self, stream):
        event = self.event(stream)
        fields = [(name.decode(), value.decode("latin-1")) for name, value in event.headers]
        start = dict(fields)
        message = Message(f"{start.get(':method', 'HTTP/2')} {start.get(':path', start.get(':status'))}", fields)
        message.stream, message.raw_headers = stream, event.headers
        return message

    def next_request(self):
        while not self.opened:
            self.pump()
        return self.head(self.opened.popleft())

    def pieces(self, message):
        while not isinstance(event := self.event(message.stream), h2.events.StreamEnded):
            if isinstance(event, h2.events.TrailersReceived):
                message.trailers = [(name.decode(), value.decode()) for name, value in event.headers]
            elif event.data:
                self.h2.acknowledge_received_data(event.flow_controlled_length, message.stream)
                self.flush()
                yield event.data

    def finish(self, message):
        message.body = b"".join(self.pieces(message))
        return message

    def message(self, stream):
        return self.finish(self.head(stream))

    def await_close(self):
        try:
            while self.socket.recv(1 << 20):
                pass
        except (ConnectionError, ssl.SSLError):
            pass


class Origin:
    """On the lab's other host. The test accepts each connection itself."""

    def __init__(self, pki):
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(*pki.server)
        self.tls.set_alpn_protocols(["h2", "http/1.1"])
        self.listener = in_namespace("internet", lambda: socket.create_server(("", PORT), backlog=512))
        self.listener.settimeout(20)

    def accept_tls(self):
        plain = self.listener.accept()[0]
        plain.settimeout(20)
        return self.tls.wrap_socket(plain, server_side=True)

    def accept(self, settings=None):
        connection = self.accept_tls()
        assert connection.selected_alpn_protocol() == "h2"
        return Peer(connection, False, settings)

    def has_waiting_connection(self):
        """Ask once the proxy has answered, since any connection for that request was made before."""
        return bool(select.select([self.listener], [], [], 0)[0])


def connect(client, port=PORT, settings=None):
    client.tls.set_alpn_protocols(["h2"])
    wire = client.connect(HOST, port)
    client.tls.set_alpn_protocols(["http/1.1"])
    wire.reader.close()
    assert wire.socket.selected_alpn_protocol() == "h2"
    return Peer(wire.socket, True, settings)


def frame(kind, flags, stream, payload=b""):
    return len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload


def envelope(message, flags=0):
    """A gRPC message."""
    return bytes([flags]) + len(message).to_bytes(4) + message
