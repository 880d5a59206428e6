"""What sandboxes make the proxy hold is counted, bounded for all together, and given back."""

import contextlib
import select
import socket

import pytest
from support import http2
from support.ingress import WEB_ADDRESS, Client
from support.mocks import HOST
from support.processes import children, process_status
from support.site import RULE
from support.sockets import many_descriptors
from support.waiting import wait_for
from support.wire import Wire, reply

MIB = 1 << 20
LARGE = "X-Large: " + "v" * 60000


@pytest.fixture(autouse=True)
def room(site):
    site.use_release_build()
    with many_descriptors():
        yield


@pytest.fixture
def silent_origin(origin2):
    """It never finishes a handshake, so requests to it stay open."""
    return {"url": http2.URL}


def mebibytes(proxy, which="VmRSS"):
    worker, = children(proxy.pid)
    return int(process_status(worker)[which][0]) / 1024


def reasons(site):
    return {line.get("error", line.get("reason")) for line in site.audit()}


def flood(client, count, start):
    held = []
    for _ in range(count):
        with contextlib.suppress(ConnectionError):
            held.append(client.sandbox.connect(WEB_ADDRESS, 80))
            held[-1].sendall(start)
    return held


def await_reading(client):
    """The loop has read what came before by the time that it has answered a few times."""
    for _ in range(5):
        assert client.get().status == 200


def unfinished_head():
    return f"GET / HTTP/1.1\r\nHost: {HOST}\r\n{LARGE}".encode()


def unfinished_block():
    field = b"\x00\x01a\x7f\x81\x7c" + b"v" * 16000
    start = b"\x82\x86\x84\x01" + bytes([len(HOST)]) + HOST.encode()
    return (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + http2.frame(4, 0, 0) + http2.frame(1, 0, 1, start)
            + http2.frame(9, 0, 1, field) * 4)


def unfinished_hello():
    return b"\x16\x03\x01\x00\x04\x01\x02\x00\x00"  # it announces 128 KiB


def test_the_heads_of_open_http1_requests_count(site, silent_origin):
    site.set_policy(RULE, silent_origin)
    client = Client(site, "header")
    wires = [client.send("GET", "/", LARGE, port=http2.PORT) for _ in range(1000)]
    await_reading(client)
    assert "over_budget" not in reasons(site)
    wires += [client.send("GET", "/", LARGE, port=http2.PORT) for _ in range(200)]
    assert wires[-1].message().refusal == (429, "over_budget")


@pytest.mark.parametrize("workers", [1, 4, 8])
@pytest.mark.parametrize("start", [unfinished_head, unfinished_block, unfinished_hello])
def test_all_sandboxes_together_stay_within_the_policys_memory(site, start, workers):
    peaks = []
    for memory in ("1G", "64M"):
        site.set_policy(RULE, f"http://{HOST}", memory=memory, workers=workers)
        proxy = site.serve()
        quiet, *greedy = (Client(site, "transparent", proxy) for _ in range(4))
        kept = quiet.send()
        assert kept.message().status == 200
        idle = mebibytes(proxy)
        held = [flood(client, 600, start()) for client in greedy]
        await_reading(quiet)
        kept.send(quiet.head())
        assert kept.message().status == 200
        peaks.append(mebibytes(proxy, "VmHWM") - idle)
        held.clear()
        proxy.stop()
    assert peaks[0] > 90 and peaks[1] < 64, peaks


@pytest.mark.parametrize("workers", [1, 4])
def test_memory_is_given_back_when_floods_have_ended(site, workers):
    site.set_policy(RULE, f"http://{HOST}", workers=workers)
    proxy = site.serve()
    quiet, *greedy = (Client(site, "transparent", proxy) for _ in range(4))
    await_reading(quiet)
    idle = mebibytes(proxy)
    held = [flood(client, 600, unfinished_block()) for client in greedy]
    newer = [Wire(quiet.sandbox.connect(WEB_ADDRESS, 443)) for _ in range(20)]  # these lie above it in the heap
    await_reading(quiet)
    assert mebibytes(proxy) > idle + 90
    for client in greedy:
        client.sandbox.stop()
    wait_for(lambda: mebibytes(proxy) < idle + 10)
    assert held and all(wire.socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) == 0 for wire in newer)


def test_a_request_whose_connection_is_evicted_is_recorded_so(site, silent_origin):
    site.set_policy(RULE, silent_origin, memory="64M")
    client = Client(site, "header")
    wires = []
    for _ in range(900):
        with contextlib.suppress(ConnectionError):
            wires.append(client.send("PUT", "/", port=http2.PORT, body=bytes(90000)))
    wait_for(lambda: "over_budget" in reasons(site))
    assert "client_gone" not in reasons(site)


def test_idle_connections_go_before_a_download_does(site, origin):
    site.set_policy(RULE, memory="64M")
    origin.answer(lambda request: reply(bytes(8 * MIB if request.target == "/large" else 1)))
    client = Client(site, "connect")
    client.tls.set_ecdh_curve("prime256v1")
    oldest = client.send()
    assert oldest.message().status == 200
    idle = []
    while not select.select([oldest.socket], [], [], 0)[0]:
        assert len(idle) < 4000
        idle.append(client.send())
        assert idle[-1].message().status == 200
    downloads = [client.send("GET", "/large") for _ in range(4)]
    assert [len(wire.message().body) for wire in downloads] == [8 * MIB] * 4
