"""One sandbox at its worst leaves the proxy, and the others, what they need."""

import contextlib
import socket
import ssl

import pytest
from support.ingress import WEB_ADDRESS, Client, bearer, dial_proxy
from support.mocks import HOST, dns_query
from support.processes import children, process_status
from support.site import RULE
from support.sockets import many_descriptors
from support.waiting import wait_for
from support.wire import chunked_head

MIB = 1 << 20
TLS_HANDSHAKE = b"\x16"


@pytest.fixture(autouse=True)
def many_files():
    with many_descriptors():
        yield


def reasons(site):
    return {line["reason"] for line in site.decisions()}


def test_idle_connections_leave_descriptors_for_another_sandbox(site):
    proxy = site.serve("prlimit", "--nofile=300")
    greedy, other = Client(site, "transparent", proxy), Client(site, "transparent", proxy)
    held = []
    for _ in range(400):
        with contextlib.suppress(ConnectionResetError):
            held.append(greedy.sandbox.connect(WEB_ADDRESS, 443))
    wait_for(lambda: "too_many_connections" in reasons(site))
    assert other.get().status == 200 and "cannot accept" not in proxy.log
    held.clear()
    wait_for(lambda: site.run("ss", "-Htn", "state", "close-wait").stdout == "")
    assert greedy.get().status == 200


def test_strangers_on_a_listen_address_do_not_keep_out_a_token(site):
    site.set_policy(listen=["127.0.0.1:9090"])
    token = site.create_token()
    client = Client(site, "header", site.serve("prlimit", "--nofile=300"), bearer(token))
    known = client.send()
    assert known.message().status == 200
    strangers = [dial_proxy() for _ in range(400)]
    assert client.get().status == 200 and strangers[0].recv(1) == b""
    known.send(client.head())
    assert known.message().status == 200


def test_readers_that_stall_hold_a_bounded_amount(site, origin):
    site.use_release_build()
    piece = b"100000\r\n" + bytes(MIB) + b"\r\n"

    def endless(request, wire):
        wire.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
        wire.send(chunked_head())
        for _ in range(8):
            wire.send(piece)

    origin.handle(endless)
    site.set_policy({"url": f"http://{HOST}"})
    client = Client(site, "header")
    wires = []
    for _ in range(300):
        wires.append(client.send(port=80))
        assert wires[-1].head().status == 200
    assert all(len(wire.chunk()) for wire in wires)
    worker, = children(client.proxy.pid)
    assert int(process_status(worker)["VmHWM"][0]) < 100 * 1024


def test_refusals_cannot_fill_the_disk(site):
    client = Client(site, "header")
    wire = client.connect()
    for number in range(600):
        wire.send(client.head("GET", f"/{number}/" + "x" * 15000, host="elsewhere.test"))
        assert wire.message().refusal == (403, "not_allowed")
    assert client.get().status == 200 and client.proxy.stop() == 0
    assert 4 * MIB - 20000 < (site.folder / "audit.jsonl").stat().st_size < 4.2 * MIB
    assert sum(line.get("repeats", 1) for line in site.audit() if line.get("decision") == "deny") == 600


def test_endless_new_names_are_slowed_for_that_sandbox_alone(site):
    site.use_release_build()
    site.set_policy(RULE, "https://*.wild.test")
    proxy = site.serve()
    greedy, other = Client(site, "transparent", proxy), Client(site, "transparent", proxy)
    greedy.tls.set_ecdh_curve("prime256v1")

    def hello(name):
        sent = ssl.MemoryBIO()
        with pytest.raises(ssl.SSLWantReadError):
            greedy.tls.wrap_bio(ssl.MemoryBIO(), sent, server_hostname=name).do_handshake()
        return sent.read()

    def is_answered(connection):
        with connection:
            return connection.recv(1) == TLS_HANDSHAKE

    # In batches, since one handshake at a time on a busy machine is slower than the allowance refills.
    answers = []
    while all(answers) and len(answers) < 10000:
        batch = [greedy.sandbox.connect(WEB_ADDRESS, 443) for _ in range(250)]
        for number, connection in enumerate(batch, len(answers)):
            connection.sendall(hello(f"n{number}.wild.test"))
        answers += map(is_answered, batch)
    assert answers.index(False) >= 1000 and "too_many_names" in reasons(site)
    other.connect("fresh.wild.test").close()


def test_a_flood_of_queries_leaves_another_sandbox_its_answers(site):
    proxy = site.serve()
    greedy, other = Client(site, "transparent", proxy), Client(site, "transparent", proxy)
    flood = greedy.sandbox.connect("198.18.0.1", 53, socket.SOCK_DGRAM)
    for number in range(20000):
        flood.send(dns_query(f"n{number}.elsewhere.test"))
        if number % 4000 == 0:
            assert other.get().status == 200
    assert "not_allowed" in reasons(site)


def test_the_stated_sizes_pass(site, origin):
    site.set_policy(RULE, *(f"https://host{n}.test/v{n}" for n in range(99999)))
    site.use_release_build()
    client = Client(site, "header")
    path = "/" + "p" * (16 * 1024 - 1)
    assert client.get(path, "X-Large: " + "v" * 47000).status == 200 and origin.only_request.target == path
    assert client.get(path + "p").refusal == (414, "too_large")
