"""A request is sent again when the origin certainly has not acted on it, and only then."""

import os
import queue
import signal
import socket
import subprocess
from contextlib import contextmanager

import pytest
from h2.errors import ErrorCodes
from support.http2 import PORT, URL, frame
from support.ingress import Client
from support.mocks import spawn
from support.processes import children, process_status
from support.site import RULE, SECRET
from support.waiting import wait_for
from support.wire import Wire, reply

BODY = os.urandom(40000)


@pytest.fixture
def client(site):
    site.set_policy(RULE, {**RULE, "url": URL})
    return Client(site, "header")


def warm_up(client, origin2):
    wire = client.send(port=PORT)
    far = origin2.accept()
    far.answer(far.next_request().stream)
    assert wire.message().status == 200
    return wire, far


def post(client, wire, port):
    wire.send(client.head("POST", "/", f"Content-Length: {len(BODY)}", port=port) + BODY)


def answer_post(far):
    request = far.finish(far.next_request())
    assert (request.body, request.header("authorization")) == (BODY, f"Bearer {SECRET}")
    far.answer(request.stream)


@contextmanager
def held_up(prefix, end):
    nft = [*prefix.split(), "nft"]
    subprocess.run([*nft, "add table inet hold; add chain inet hold in { type filter hook input priority 0; }; "
                    f"add rule inet hold in tcp {end} 443 drop"], check=True)
    try:
        yield
    finally:
        subprocess.run([*nft, "delete table inet hold"], check=True)


def sockets(state):
    return subprocess.check_output(["ss", "-Htn", "state", state, "dport", "=", "443"], text=True).splitlines()


@pytest.mark.parametrize("method, headers, expected", [
    ("GET", [], (200, 3)), ("POST", [], (502, 2)), ("DELETE", [], (502, 2)),
    ("GET", ["X-HTTP-Method-Override: DELETE"], (502, 2))])
def test_after_the_origin_has_read_it_only_a_request_that_changes_nothing(client, origin, method, headers, expected):
    origin.handle(lambda request, wire: len(origin.requests) == 2 or wire.send(reply()))
    client.get()
    assert (client.request(method, "/", *headers).status, len(origin.requests)) == expected
    assert origin.requests[-1].header("Authorization") == f"Bearer {SECRET}"


def test_a_post_that_crosses_the_origins_close(client, origin):
    """Packets are held up both ways, so that the proxy sends on a connection that it takes for open."""
    ends = queue.Queue()
    origin.handle(lambda request, wire: wire.finish(request) and wire.send(reply(request.body)) or ends.put(wire))
    wire = client.send()
    assert wire.message().status == 200
    with held_up("ip netns exec internet", "dport"):
        with held_up("", "sport"):
            socket.socket.shutdown(ends.get().socket, socket.SHUT_RDWR)
            post(client, wire, 443)
            wait_for(lambda: any(int(line.split()[1]) for line in sockets("established")))
        wait_for(lambda: sockets("syn-sent"))
    assert wire.message().body == BODY
    assert [request.method for request in origin.requests] == ["GET", "POST"]


def test_a_post_on_a_connection_whose_close_is_still_unread(client, origin2):
    wire, far = warm_up(client, origin2)
    worker = children(client.proxy.pid)[0]
    os.kill(worker, signal.SIGSTOP)
    wait_for(lambda: process_status(worker)["State"][0] == "T")
    post(client, wire, PORT)
    far.socket.close()
    os.kill(worker, signal.SIGCONT)
    answer_post(origin2.accept())
    assert wire.message().status == 200


def test_a_stream_that_a_goaway_leaves_out(site, client, origin2):
    wire, far = warm_up(client, origin2)
    kept_wire = client.send("POST", port=PORT)
    kept = far.next_request().stream
    post(client, wire, PORT)
    far.finish(far.next_request())
    far.socket.sendall(frame(7, 0, 0, kept.to_bytes(4) + bytes(4)))
    answer_post(origin2.accept())
    far.answer(kept)
    assert (wire.message().status, kept_wire.message().status) == (200, 200)
    far.await_close()
    assert len(site.decisions()) == 3


def test_a_refused_stream_a_bounded_number_of_times(client, origin2):
    wire, far = warm_up(client, origin2)
    post(client, wire, PORT)
    far.reset(far.next_request().stream, ErrorCodes.REFUSED_STREAM)
    answer_post(far)
    assert wire.message().status == 200

    post(client, wire, PORT)
    for attempt in range(5):
        far = origin2.accept() if attempt == 4 else far
        far.reset(far.next_request().stream, ErrorCodes.REFUSED_STREAM)
    assert wire.message().refusal == (502, "origin_failed")


def test_a_refused_stream_while_downloads_have_the_widest_windows(client, origin2):
    wire, far = warm_up(client, origin2)
    downloads = []
    for _ in range(9):
        downloads.append(download := client.send(port=PORT))
        stream = far.next_request().stream
        far.send_head(stream, [(":status", 200), ("content-length", 1 << 30)])
        download.head()
        reader = spawn(download.exactly, 3 << 20)
        far.send(stream, b"\n" * (3 << 20))
        reader.join()
    post(client, wire, PORT)
    far.reset(far.next_request().stream, ErrorCodes.REFUSED_STREAM)
    answer_post(far)
    assert wire.message().status == 200


def test_a_request_for_which_the_origin_demands_http_1(client, origin2):
    wire, far = warm_up(client, origin2)
    post(client, wire, PORT)
    far.reset(far.next_request().stream, ErrorCodes.HTTP_1_1_REQUIRED)
    older = Wire(origin2.accept_tls())
    assert older.message().body == BODY
    older.send(reply())
    assert wire.message().status == 200


@pytest.mark.parametrize("ending", ["reset", "close", "goaway"])
def test_never_a_post_that_the_origin_may_have_acted_on(client, origin2, ending):
    wire, far = warm_up(client, origin2)
    post(client, wire, PORT)
    stream = far.finish(far.next_request()).stream
    if ending == "reset":
        far.reset(stream, ErrorCodes.INTERNAL_ERROR)
    else:
        far.socket.sendall(frame(7, 0, 0, stream.to_bytes(4) + bytes(4)) if ending == "goaway" else b"")
        far.socket.close()
    assert wire.message().refusal == (502, "origin_failed")
    assert not origin2.has_waiting_connection()


def test_never_a_body_too_large_to_keep(client, origin2):
    wire, far = warm_up(client, origin2)
    wire.send(client.head("POST", "/", "Content-Length: 1100000", port=PORT) + bytes(1100000))
    far.reset(far.finish(far.next_request()).stream, ErrorCodes.REFUSED_STREAM)
    assert wire.message().refusal == (502, "origin_failed")
