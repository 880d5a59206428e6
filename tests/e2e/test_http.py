"""HTTP/1.1 itself: framing, reuse, streaming and limits."""

import hashlib
import os
import queue
import random
import signal
import socket
import threading
import time

import pytest
from support.ingress import Client
from support.mocks import HOST, spawn
from support.processes import await_idle, children, process_status, worker_of
from support.site import RULE
from support.waiting import wait_for
from support.wire import chunk, chunked_head, reply


def test_pipelined_requests_are_each_judged_and_answered_in_order(site, way, origin):
    site.set_policy(deny=[f"https://{HOST}/no"])
    client = Client(site, way)
    origin.answer(lambda request: reply(request.target.encode() + request.body))
    wire = client.connect()
    smuggled = client.head("GET", "/smuggled")
    wire.send(client.head("GET", "/1") + client.head("POST", "/no", f"Content-Length: {len(smuggled)}") + smuggled
              + client.head("POST", "/2", "Transfer-Encoding: chunked") + b"1;x=y\r\n+\r\n0\r\n\r\n" + b"\r\n"
              + client.head("GET", "/3", "Connection: close"))
    replies = [wire.message() for _ in range(4)]
    assert [answer.body if answer.status == 200 else 403 for answer in replies] == [b"/1", 403, b"/2+", b"/3"]
    assert wire.is_closed()
    assert len(origin.requests) == 3 and len(origin.connections) == 1


def test_any_split_of_the_bytes_gives_the_same_result(client, origin):
    origin.answer(lambda request: reply(request.body))
    text = (client.head("POST", "/", "Transfer-Encoding: chunked") + chunk(b"one") + chunk(b"two")
            + b"0\r\nA: b\r\n\r\n" + client.head("PUT", "/", "Content-Length: 5") + b"three")
    wire = client.connect()
    seeded = random.Random(1)
    for _ in range(10):
        cuts = [0, *sorted(seeded.sample(range(1, len(text)), 25)), len(text)]
        for start, end in zip(cuts, cuts[1:]):
            wire.send(text[start:end])
            await_idle(worker_of(client.proxy))
        assert [wire.message().body, wire.message().body] == [b"onetwo", b"three"]


DOUBTFUL = [
    ["Content-Length: 1", "Content-Length: 2"], ["Content-Length: 1, 1"], ["Content-Length: +1"],
    ["Content-Length: 99999999999999999999"], ["Content-Length: 1", "Transfer-Encoding: chunked"],
    ["Transfer-Encoding: gzip, chunked"], ["Transfer-Encoding: chunked", "Transfer-Encoding: chunked"],
    ["Transfer-Encoding : chunked"], ["A: b", " folded"], ["A: b\nContent-Length: 1"], ["A: b\rc"], ["A: \0"],
    ["no colon"], [": no name"], [f"Host: {HOST}"],
]


def test_doubtful_framing_gets_400_and_a_close(client, origin):
    for headers in DOUBTFUL:
        wire = client.send("POST", "/", *headers)
        assert wire.message().refusal == (400, "malformed"), headers
        assert wire.is_closed()
    assert origin.connections == []


def test_a_malformed_chunk_ends_the_request(client, origin):
    finished = []
    origin.answer(lambda request: finished.append(request) or reply())
    for body in [b"x\r\n", b"1\nA\r\n0\r\n\r\n", b"1\r\nAB\r\n0\r\n\r\n", b"f" * 20 + b"\r\n", b"0\r\n bad\r\n\r\n"]:
        wire = client.send("POST", "/", "Transfer-Encoding: chunked")
        wire.send(body)
        assert wire.message().refusal == (400, "malformed"), body
        assert wire.is_closed()
    assert finished == []


def test_limits_on_the_head(client):
    assert client.get("/" + "a" * 16000, "Big: " + "b" * 48000).status == 200
    assert client.get("/", *(f"H{n}: v" for n in range(250))).status == 200
    assert client.get("/" + "a" * 17000).refusal == (414, "too_large")
    assert client.get("/", "Big: " + "b" * 66000).refusal == (431, "too_large")
    assert client.get("/", *(f"H{n}: v" for n in range(257))).refusal == (431, "too_large")


def test_replies_without_a_body_keep_the_connection(client, origin):
    replies = iter(["HTTP/1.1 200 OK\r\nContent-Length: 50\r\n\r\n", "HTTP/1.1 204 None\r\n\r\n",
                    "HTTP/1.1 304 Same\r\nContent-Length: 50\r\n\r\n", reply(b"last")])
    origin.answer(lambda request: next(replies))
    wire = client.connect()
    wire.send(client.head("HEAD") + client.head("HEAD", "/..") + client.head() * 3)
    assert wire.head().header("Content-Length") == "50"
    assert [wire.head().status for _ in range(3)] == [403, 204, 304]
    assert wire.message().body == b"last"
    assert len(origin.connections) == 1


def test_an_http_1_0_client_gets_no_chunks(client, origin):
    origin.answer(lambda request: chunked_head().encode() + chunk(b"some") + chunk(b"thing") + b"0\r\n\r\n")
    wire = client.connect()
    wire.send(client.head(version="1.0"))
    answer = wire.message()
    assert (answer.body, answer.header("Transfer-Encoding")) == (b"something", None)


def test_a_client_that_half_closes_gets_its_reply(site, origin):
    def answer_late(request, wire):
        wire.send("HTTP/1.1 100 Continue\r\n\r\n")
        time.sleep(1.5)  # past the second of silence that ends a request whose client left in the middle of the reply
        wire.send(reply(wire.finish(request).body))

    origin.handle(answer_late)
    wire = Client(site, "header").send("POST", "/", "Expect: 100-continue", "Content-Length: 4")
    assert wire.head().status == 100
    wire.send("body")
    wire.socket.shutdown(socket.SHUT_WR)
    assert wire.message().body == b"body"


def test_each_event_arrives_before_the_next_is_sent(client, origin):
    events = queue.Queue()

    def stream(request, wire):
        wire.send(chunked_head("Content-Type: text/event-stream"))
        for event in iter(events.get, None):
            wire.send(chunk(event))
        wire.send("0\r\nDone: yes\r\n\r\n")

    origin.handle(stream)
    wire = client.send()
    wire.head()
    for event in [b"data: one\n\n", b'{"ndjson": 2}\n', b'{"bare": "three"}', b"data: four\r\n\r\n"]:
        events.put(event)
        assert wire.chunk() == event
    events.put(None)
    assert wire.chunk() == b"" and wire.fields() == [("Done", "yes")]


def test_both_bodies_stream_at_once(client, origin):
    def echo(request, wire):
        wire.send(chunked_head())
        for piece in wire.pieces(request):
            wire.send(chunk(piece))
        wire.send("0\r\n\r\n")

    origin.handle(echo)
    wire = client.send("POST", "/", "Transfer-Encoding: chunked")
    wire.head()
    for line in (b"one\n", b"two\n"):
        wire.send(chunk(line))
        assert wire.chunk() == line
    wire.send(b"0\r\n\r\n")
    assert wire.chunk() == b""


def test_a_client_that_leaves_ends_the_origins_work(client, origin):
    ended = threading.Event()

    def stream(request, wire):
        wire.send(chunked_head() + "2\r\n1\n\r\n")
        wire.is_closed()
        ended.set()

    origin.handle(stream)
    wire = client.send()
    wire.head()
    assert wire.chunk() == b"1\n" and not ended.is_set()
    wire.close()
    assert ended.wait(10)


@pytest.mark.parametrize("framing", ["sized", "chunked"])
def test_large_bodies_arrive_whole_both_ways(client, origin, framing):
    block, count = os.urandom(1 << 20), 48
    expected = hashlib.sha256(block * count).hexdigest()
    header = f"Content-Length: {len(block) * count}" if framing == "sized" else "Transfer-Encoding: chunked"

    def send_body(wire):
        for _ in range(count):
            wire.send(block if framing == "sized" else chunk(block))
        wire.send(b"" if framing == "sized" else b"0\r\n\r\n")

    def digest(wire, message):
        hasher = hashlib.sha256()
        for piece in wire.pieces(message):
            hasher.update(piece)
        return hasher.hexdigest()

    def answer(request, wire):
        wire.send(f"HTTP/1.1 200 OK\r\nReceived: {digest(wire, request)}\r\n{header}\r\n\r\n")
        send_body(wire)

    origin.handle(answer)
    wire = client.send("PUT", "/", header)
    send_body(wire)
    head = wire.head()
    assert (head.header("Received"), digest(wire, head)) == (expected, expected)


@pytest.mark.parametrize("direction", ["up", "down"])
def test_a_reader_that_stalls_stalls_the_writer(site, origin, direction):
    client = Client(site, "connect")
    total, sent = 256, []
    go_on = threading.Event()

    def flood(wire):
        for _ in range(total):
            wire.send(bytes(1 << 20))
            sent.append(None)

    def answer(request, wire):
        if direction == "down":
            wire.send(f"HTTP/1.1 200 OK\r\nContent-Length: {total << 20}\r\n\r\n")
            flood(wire)
        else:
            go_on.wait(30)
            wire.send(reply(b"%d" % sum(map(len, wire.pieces(request)))))

    def is_stalled():
        """Nothing more is written while the proxy answers ten other clients."""
        before = len(sent)
        assert [client.request("TRACE").status for _ in range(10)] == [403] * 10
        return len(sent) == before

    origin.handle(answer)
    wire = client.send("PUT", "/", f"Content-Length: {total << 20 if direction == 'up' else 0}")
    uploader = spawn(flood if direction == "up" else bool, wire)
    wait_for(lambda: sent and is_stalled())
    assert len(sent) < 64  # no more than the kernel's socket buffers
    go_on.set()
    uploader.join(30)
    if direction == "up":
        assert int(wire.message().body) == total << 20
    else:
        assert sum(map(len, wire.pieces(wire.head()))) == total << 20


def test_a_client_that_leaves_with_every_byte_is_not_audited_as_cut(site, origin):
    client = Client(site, "connect")
    origin.answer(lambda request: reply(bytes(int(request.target[1:]))))
    for size in range(130_000, 1_000_000, 9_000):
        assert len(client.get(f"/{size}").body) == size
    client.proxy.stop()
    assert [line for line in site.audit() if "error" in line] == []


def test_continue_and_other_interim_replies_pass(client, origin):
    def answer(request, wire):
        wire.send("HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 100 Continue\r\n\r\n")
        wire.send(reply(wire.finish(request).body))

    origin.handle(answer)
    wire = client.send("PUT", "/", "Expect: 100-continue", "Content-Length: 4")
    assert [wire.head().status, wire.head().status] == [103, 100]
    wire.send("body")
    assert wire.message().body == b"body"


@pytest.mark.parametrize("origin_closes", [False, True])
def test_an_early_refusal_reaches_a_client_that_is_still_sending(client, origin, origin_closes):
    def refuse(request, wire):
        wire.send(reply(b"too large", 413))
        if origin_closes:
            await_idle(worker_of(client.proxy))  # or the reset could overtake the reply
        return origin_closes or wire.finish(request)

    origin.handle(refuse)
    wire = client.send("PUT", "/", body=bytes(30 << 20))
    answer = wire.message()
    assert (answer.status, answer.body, answer.header("Connection")) == (413, b"too large", "close")


@pytest.mark.parametrize("header", ["Keep-Alive: timeout=5", "Keep-Alive: timeout=1", "Connection: close"])
def test_an_upload_goes_on_after_an_early_success(client, origin, header):
    received = queue.Queue()

    def accept(request, wire):
        wire.send(reply(b"go on", 202, [header]))
        size = 0
        while piece := wire.reader.read(min(50000, 5000000 - size)):
            size += len(piece)
            await_idle(worker_of(client.proxy))  # so that the proxy always has more than the origin has taken
        received.put(size)

    origin.handle(accept)
    wire = client.send("PUT", "/", "Content-Length: 5000000")
    assert wire.message().status == 202
    wire.send(bytes(5000000))
    assert received.get(timeout=10) == 5000000


def test_an_upload_that_is_cut_after_an_early_success_is_audited_as_cut(site, origin):
    origin.handle(lambda request, wire: wire.send(reply(status=202)) or wire.finish(request))
    wire = Client(site, "header").send("PUT", "/", "Content-Length: 1000")
    assert wire.message().status == 202
    wire.close()
    assert wait_for(lambda: site.audit()[1:])[0]["error"] == "client_gone"


def test_a_reply_that_ends_by_closing_is_reset_if_the_worker_dies(site, origin):
    origin.handle(lambda request, wire: wire.send(chunked_head() + "2\r\n1\n\r\n"))
    client = Client(site, "header")
    wire = client.connect()
    wire.send(client.head(version="1.0"))
    assert wire.head().status == 200 and wire.exactly(2) == b"1\n"
    os.kill(children(client.proxy.pid)[0], signal.SIGKILL)
    with pytest.raises(ConnectionResetError):
        wire.reader.read()


@pytest.mark.parametrize("start, error", [
    ("HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\npart\n", "origin_closed"),
    (chunked_head() + "5\r\npart\n\r\n", "origin_closed"),
    (chunked_head() + "5\r\npart\n\r\nnot a size\r\n", "origin_malformed"),
    ("HTTP/1.1 200 OK\r\n\r\npart\n", "origin_closed"),  # no close_notify follows
], ids=["sized", "chunked", "bad-chunk", "until-close"])
def test_a_cut_reply_reaches_the_client_as_cut(site, client, origin, start, error):
    origin.handle(lambda request, wire: wire.send(start) or True)
    wire = client.send()
    head = wire.head()
    assert head.status == 200
    with pytest.raises((EOFError, OSError)):
        wire.finish(head)
    assert site.audit()[-1]["error"] == error


def test_a_reply_that_ends_by_closing_in_good_order_is_whole(client, origin):
    def answer(request, wire):
        wire.send("HTTP/1.0 200 OK\n\nall of it")
        wire.socket.unwrap()

    origin.handle(answer)
    assert client.get().body == b"all of it"


def test_a_malformed_reply_gets_502(site, origin):
    client = Client(site, "header")
    for text in ["", "SSH-2.0\r\n\r\n", "HTTP/1.1 200 OK\r\nConte", "HTTP/1.1 101 Switching\r\n\r\n",
                 "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab",
                 chunked_head("Content-Length: 1"), "HTTP/1.1 200 OK\r\nBig: " + "a" * 70000]:
        origin.handle(lambda request, wire: wire.send(text) or True)
        assert client.get().refusal == (502, "origin_failed"), text[:50]


def test_bytes_after_a_reply_are_never_taken_for_the_next(site, origin):
    client = Client(site, "header")
    origin.answer(lambda request: reply(b"real") + reply(b"forged"))
    assert [client.get().body, client.get().body] == [b"real", b"real"]


def test_several_loops_serve_many_clients(site, origin):
    site.set_policy(RULE, workers=3)
    client = Client(site, "transparent")
    assert process_status(children(client.proxy.pid)[0])["Threads"] == ["4"]  # one is the sanitizer build's own
    origin.answer(lambda request: reply(request.target.encode()))
    wires = [client.connect() for _ in range(40)]
    for round_number in range(5):
        for number, wire in enumerate(wires):
            wire.send(client.head("GET", f"/{round_number}/{number}"))
        assert [wire.message().body for wire in wires] == [b"/%d/%d" % (round_number, n) for n in range(40)]
    assert len({line["id"] for line in site.decisions()}) == 200
