"""WebSockets, and no other upgrade."""

import asyncio
import socket
import threading

import pytest
import websockets
from support.http2 import PORT, URL
from support.ingress import Client
from support.mocks import HOST, in_namespace, spawn
from support.site import MASK, RULE, SECRET
from support.waiting import wait_for
from support.wire import SWITCH, Wire, reply

UPGRADE = ("Connection: keep-alive, Upgrade", "Upgrade: websocket")
CLIENT = """
import asyncio, sys, websockets
async def talk():
    async with websockets.connect(sys.argv[1], max_size=None) as socket:
        print(await socket.recv())
        for message in ("word", b"\\0" * 3000000, ["frag", "ments"]):
            await socket.send(message)
            assert await socket.recv() == ("".join(message) if isinstance(message, list) else message)
        await (await socket.ping())
    print(socket.close_code)
asyncio.run(talk())
"""


def frame(first_byte, payload):
    return bytes([first_byte, len(payload)]) + payload


@pytest.fixture
def far_end(site, way, origin2):
    """(the client's wire, the origin's) after a handshake with an origin that offers HTTP/2."""
    site.set_policy({**RULE, "url": URL})
    near = Client(site, way).send("GET", "/", *UPGRADE, "Sec-WebSocket-Extensions: permessage-deflate", port=PORT)
    far = Wire(origin2.accept_tls())
    request = far.head()
    assert (request.header("Authorization"), request.header("Upgrade")) == (f"Bearer {SECRET}", "websocket")
    assert request.header("Sec-WebSocket-Extensions") is None
    far.send(SWITCH.encode() + frame(0x81, b"first"))
    answer = near.head()
    assert (answer.status, answer.header("Upgrade"), answer.header("Connection")) == (101, "websocket", "Upgrade")
    assert near.exactly(7) == frame(0x81, b"first")
    return near, far


def test_a_real_client_and_server_talk(site, origin2):
    async def echo(connection):
        await connection.send(list(connection.request_headers["Authorization"]))  # one fragment for each letter
        async for message in connection:
            await connection.send(message)

    async def serve():
        async with websockets.serve(echo, sock=origin2.listener, ssl=origin2.tls, max_size=None):
            await asyncio.to_thread(done.wait)

    done = threading.Event()
    server = spawn(in_namespace, "internet", lambda: asyncio.run(serve()))
    site.set_policy({**RULE, "url": URL})
    result = site.netpolicy("run", "--", "/usr/bin/python3", "-c", CLIENT, f"wss://{HOST}:{PORT}/")
    done.set()
    server.join()
    assert result.stdout == f"Bearer {MASK}\n1000\n", result.stderr
    assert site.audit()[-1]["status"] == 101


@pytest.mark.parametrize("closer", ["client", "origin"])
def test_a_half_close_passes_and_the_other_way_stays_open(site, far_end, closer):
    first, second = far_end if closer == "client" else reversed(far_end)
    first.send(frame(0x81, b"bye"))
    socket.socket.shutdown(first.socket, socket.SHUT_WR)
    assert second.reader.read() == frame(0x81, b"bye")
    second.send(frame(0x81, b"still here"))
    assert first.exactly(12) == frame(0x81, b"still here")
    second.close()
    assert "error" not in wait_for(lambda: site.audit()[1:])[0]


def test_a_secret_is_masked_in_any_frame(far_end):
    near, far = far_end
    secret = SECRET.encode()
    far.send(frame(0x01, b" " + secret[:9]) + frame(0x89, secret) + frame(0x80, secret[9:]) + frame(0x82, secret))
    expected = frame(0x01, b" ") + b"".join(frame(kind, MASK.encode()) for kind in (0x89, 0x80, 0x82))
    assert near.exactly(len(expected)) == expected


@pytest.mark.parametrize("way", ["header"])
@pytest.mark.parametrize("bad", [frame(0xc1, b"compressed"), b"\x81\x81abcde", frame(0x80, b"stray"), b"\x89\x7e"])
def test_a_frame_that_cannot_be_searched_cuts_the_connection(site, far_end, bad):
    far_end[1].send(bad)
    with pytest.raises(ConnectionResetError):
        far_end[0].reader.read()
    assert site.audit()[-1]["error"] == "origin_malformed"


def test_after_a_declined_handshake_requests_are_still_judged(site, origin):
    site.set_policy(deny=[f"https://{HOST}/no"])
    client = Client(site, "connect")
    origin.answer(lambda request: reply(status=426))
    wire = client.send("GET", "/", *UPGRADE)
    wire.send(client.head("GET", "/no"))
    assert [wire.message().status, wire.message().status] == [426, 403]
    assert origin.only_request.target == "/"


def test_other_upgrades_never_happen(client, origin):
    for method, headers in [("GET", ["Upgrade: SPDY/3.1"]), ("GET", ["Upgrade: websocket, tcp"]), ("POST", UPGRADE)]:
        assert client.request(method, "/", *headers).refusal == (403, "not_allowed")
    assert origin.connections == []
    for offer in ("h2c", "TLS/1.2"):
        assert client.get("/", "Connection: Upgrade", f"Upgrade: {offer}").status == 200
        assert origin.requests[-1].header("Upgrade") is None
    origin.handle(lambda request, wire: wire.send(SWITCH.replace("websocket", "h2c")))
    assert client.get("/", *UPGRADE).refusal == (502, "origin_failed")
