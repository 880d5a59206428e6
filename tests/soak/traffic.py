"""The soak's origins, and each kind of exchange with them. Every exchange has a path of its own."""

import contextlib
import hashlib
import itertools
import random
import socket
import ssl
import time

from support import http2
from support.mocks import HOST, OTHER, Origin, in_namespace, spawn
from support.site import SECRET
from support.wire import chunk, chunked_head, reply

TUNNEL_PORT = 22
SECRET_LENGTH = len(SECRET) + 6
MASKED = b"Bearer " + b"*" * SECRET_LENGTH
serials = itertools.count()


def secret_version(number):
    """Every version starts with the marker."""
    return f"{SECRET}-{number:05}"


def fresh_path(kind):
    return f"/{kind}/{next(serials)}"


class Origins:
    """They echo the credential, so that each reply tests the mask."""

    def __init__(self, pki):
        self.urls = []
        self.tunnels = []
        self.versions = set()
        self.misplaced = []
        self.http1 = Origin(pki)
        self.http1.handle(self.answer_http1)
        spawn(self.accept, http2.Origin(pki).listener, self.serve_http2)
        spawn(self.accept, in_namespace("internet", lambda: socket.create_server(("", TUNNEL_PORT))), self.serve_tunnel)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(*pki.server)
        self.tls.set_alpn_protocols(["h2"])

    @staticmethod
    def accept(listener, serve):
        listener.settimeout(None)
        while True:
            spawn(serve, listener.accept()[0])

    def note(self, authority, request):
        """Returns what to echo."""
        self.urls.append(f"https://{authority}{request.target}")
        slot = request.header("Authorization") or ""
        if repr(request).count(SECRET) != authority.startswith(HOST) or (authority == OTHER) != (not slot):
            self.misplaced.append(self.urls[-1])
        self.versions.add(slot)
        return slot.encode() + (hashlib.sha256(request.body).digest() if request.body else b"")

    def answer_http1(self, request, wire):
        self.http1.requests.clear()
        echo = self.note(request.header("Host"), wire.finish(request))
        if request.target.startswith("/stream"):
            wire.send(chunked_head("Content-Type: text/event-stream"))
            for _ in range(int(request.header("Events"))):
                wire.send(chunk(echo[:20]))
                wire.send(chunk(echo[20:] + b"\n\n"))
                time.sleep(0.05)  # a stream is to last, through reloads and new secrets
            wire.send(chunk(b""))
        else:
            wire.send(reply(echo + bytes(int(request.header("Padding") or 0))))

    def serve_http2(self, connection):
        with contextlib.suppress(OSError, EOFError), self.tls.wrap_socket(connection, server_side=True) as secured:
            peer = http2.Peer(secured, False)
            secured.settimeout(None)
            while True:
                request = peer.finish(peer.next_request())
                peer.answer(request.stream, self.note(request.header(":authority"), request))
                del peer.events[request.stream]

    def serve_tunnel(self, connection):
        self.tunnels.append(None)
        with connection:
            while data := connection.recv(1 << 16):
                connection.sendall(data)


def expect(answer, body):
    assert (answer.status, answer.body) == (200, body), f"{answer.line}: {answer.body[:300]!r}"
    assert SECRET not in repr(answer.headers)


def small_requests(client):
    with contextlib.closing(client.connect()) as wire:
        for _ in range(5):
            wire.send(client.head("GET", fresh_path("small")))
            expect(wire.message(), MASKED)


def without_credential(client):
    expect(client.get(fresh_path("plain"), host=OTHER), b"")


def refused(client):
    assert client.get(fresh_path("denied")).refusal == (403, "not_allowed")


def download(client):
    size = random.randrange(1 << 20)
    expect(client.get(fresh_path("download"), f"Padding: {size}"), MASKED + bytes(size))


def upload(client):
    body = random.randbytes(random.randrange(1, 1 << 19))
    port = random.choice([443, http2.PORT])
    expect(client.request("POST", fresh_path("upload"), body=body, port=port), MASKED + hashlib.sha256(body).digest())


def stream(client, events=5):
    expect(client.get(fresh_path("stream"), f"Events: {events}"), (MASKED + b"\n\n") * events)


def multiplexed(client):
    port = random.choice([443, http2.PORT])
    peer = http2.connect(client, port)
    with peer.socket:
        authority = HOST if port == 443 else f"{HOST}:{port}"
        for opened in [peer.request("GET", fresh_path("h2"), authority=authority) for _ in range(5)]:
            expect(peer.message(opened), MASKED)


def tunnel(client):
    wire, answer = client.tunnel(f"{HOST}:{TUNNEL_PORT}")
    assert answer.status == 200
    with contextlib.closing(wire):
        for _ in range(3):
            wire.send(data := random.randbytes(20000))
            assert wire.exactly(len(data)) == data


def exchanges_for(way):
    more = {"connect": [multiplexed, tunnel], "transparent": [multiplexed]}
    return [small_requests, without_credential, refused, download, upload, stream, *more.get(way, [])]
