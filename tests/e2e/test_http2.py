"""HTTP/2 on either side: mixes, sharing, flow control and bad input."""

import hashlib
import os

import pytest
from h2.errors import ErrorCodes
from hpack import NeverIndexedHeaderTuple
from support import http2
from support.http2 import PORT, URL, Reset, Setting, frame
from support.ingress import Client, dial_proxy
from support.mocks import HOST, OTHER, PUBLIC_V4, spawn
from support.site import MASK, RULE, SECRET
from support.waiting import wait_for
from support.wire import chunk, chunked_head, reply

RULE2 = {**RULE, "url": URL}


@pytest.fixture
def proxy(site):
    site.set_policy(RULE, RULE2, f"https://{OTHER}", deny=[f"{URL}/no"])
    return Client(site, "connect")


@pytest.fixture
def pair(proxy, origin2):
    """A client and an origin that have made one exchange over HTTP/2."""
    near = http2.connect(proxy)
    stream = near.request()
    far = origin2.accept()
    far.answer(far.next_request().stream)
    assert near.message(stream).body == b"hello"
    return near, far


def errors(site):
    return [line["error"] for line in site.audit() if "error" in line]


def test_a_request_and_its_trailers_pass_with_the_credential(pair):
    near, far = pair
    stream = near.request("POST", "/a%2Fb?x=[1]", ("authorization", "Bearer mine"), ("te", "trailers"), end=False)
    near.send(stream, b"body")
    near.send_head(stream, [("checksum", "1")], end=True)
    request = far.finish(far.next_request())
    assert (request.target, request.body, request.trailers) == ("/a%2Fb?x=[1]", b"body", [("checksum", "1")])
    assert (request.header("authorization"), request.header("te")) == (f"Bearer {SECRET}", "trailers")
    assert [type(field) for field in request.raw_headers if field[0] == b"authorization"] == [NeverIndexedHeaderTuple]

    far.send_head(request.stream, [(":status", 103), ("link", "</a>")])
    far.send_head(request.stream, [(":status", 200), ("echo", SECRET)])
    far.send(request.stream, SECRET[:9].encode())
    far.send(request.stream, SECRET[9:].encode())
    far.send_head(request.stream, [("last", SECRET)], end=True)
    assert near.head(stream).status == 103
    answer = near.message(stream)
    assert (answer.header("echo"), answer.body, answer.trailers) == (MASK, MASK.encode(), [("last", MASK)])


def test_an_http_1_client_reaches_an_http_2_origin(site, way, origin2):
    site.set_policy(RULE2)
    client = Client(site, way)
    wire = client.send("PUT", "/", "Connection: x", "X: hop", "Transfer-Encoding: chunked", port=PORT)
    wire.send(chunk(b"body") + b"0\r\n\r\n" + b"".join(client.head(m, port=PORT) for m in ("GET", "HEAD", "GET")))
    far = origin2.accept()
    request = far.finish(far.next_request())
    assert (request.body, request.header("x"), request.header("authorization")) == (b"body", None, f"Bearer {SECRET}")
    far.send_head(request.stream, [(":status", 200)])
    far.send(request.stream, b"one")
    far.send_head(request.stream, [("done", "yes")], end=True)
    answer = wire.message()
    assert (answer.line, answer.body, answer.trailers) == ("HTTP/1.1 200 OK", b"one", [("done", "yes")])

    far.send_head(far.next_request().stream, [(":status", 200)], end=True)
    assert wire.head().header("Content-Length") == "0"
    far.answer(far.next_request().stream, b"", ("content-length", 50))
    assert wire.head().header("Content-Length") == "50"
    far.answer(far.next_request().stream, b"last")
    assert wire.message().body == b"last"


def test_an_http_2_client_reaches_an_http_1_origin(proxy, origin):
    origin.answer(lambda request: chunked_head("Connection: close").encode() + chunk(request.body + b"!")
                  + b"0\r\nDone: yes\r\n\r\n")
    near = http2.connect(proxy, 443)
    stream = near.request("POST", authority=HOST, end=False)
    near.send(stream, b"body", end=True)
    answer = near.message(stream)
    assert (answer.body, answer.trailers, answer.header("connection")) == (b"body!", [("done", "yes")], None)
    assert near.message(near.request("POST", authority=HOST)).body == b"!"
    assert origin.requests[1].header("Content-Length") == "0"


def test_cookies_are_joined_for_an_http_1_origin(site, origin):
    site.set_policy(f"https://{HOST}")
    near = http2.connect(Client(site, "connect"), 443)
    near.message(near.request("GET", "/", ("cookie", "a=1"), ("cookie", "b=2"), authority=HOST))
    assert origin.only_request.header("Cookie") == "a=1; b=2"


def test_each_stream_is_judged(site, pair):
    near, far = pair
    for stream, refusal in [
        (near.request(path="/no"), (403, "not_allowed")),
        (near.request(path="/x/../no"), (403, "not_allowed")),
        (near.request(authority=OTHER), (403, "host_mismatch")),
        (near.request("GET", "/", ("host", OTHER)), (400, "malformed")),
        (near.request("get"), (400, "malformed")),
        (near.request("GET", "/", *((f"h{n}", "v") for n in range(257))), (431, "too_large")),
        (near.request("GET", "/", ("a", "x" * 40000), ("b", "x" * 40000)), (431, "too_large")),
    ]:
        assert near.message(stream).refusal == refusal
    near.request("GET", "/yes", ("big", "x" * 60000))
    assert far.next_request().target == "/yes"


def test_many_clients_share_one_connection_to_the_origin(proxy, origin2):
    wires = [proxy.send(path=f"/{number}", port=PORT) for number in range(60)]
    far = origin2.accept()
    for request in reversed([far.next_request() for _ in wires]):
        far.answer(request.stream, request.target.encode())
    assert [wire.message().body for wire in wires] == [b"/%d" % number for number in range(60)]
    assert not origin2.has_waiting_connection()


def test_past_the_origins_limit_on_streams_another_connection_is_made(proxy, origin2):
    wires = [proxy.send("POST", body=b"x", port=PORT) for _ in range(6)]
    waiting = []
    for _ in range(3):
        far = origin2.accept({Setting.MAX_CONCURRENT_STREAMS: 2})
        waiting += [(far, far.next_request()) for _ in range(2)]
    for far, request in waiting:
        far.answer(request.stream)
    assert [wire.message().status for wire in wires] == [200] * 6


def test_sandboxes_share_no_connection(site, origin2):
    site.set_policy(RULE2)
    proxy = site.serve()
    open_ends = []
    for _ in range(2):
        wire = Client(site, "transparent", proxy).send(port=PORT)
        open_ends.append(far := origin2.accept())
        far.answer(far.next_request().stream)
        assert wire.message().status == 200


def test_a_slow_reader_holds_up_its_own_stream_and_no_other(pair):
    near, far = pair
    slow = near.request()
    flooded = far.next_request().stream
    far.send_head(flooded, [(":status", 200)])
    sent = 0
    for _ in range(20):  # each exchange gives the proxy a turn in which to widen the window
        room = far.h2.local_flow_control_window(flooded)
        far.send(flooded, bytes(room))
        sent += room
        quick = near.request()
        far.answer(far.next_request().stream)
        assert near.message(quick).body == b"hello"
    assert room == 0 and sent < 1 << 20

    sender = spawn(far.send, flooded, bytes(3 << 20), True)
    assert len(near.message(slow).body) == sent + (3 << 20)
    sender.join()


@pytest.mark.parametrize("version", [1, 2])
def test_large_bodies_arrive_whole_both_ways(proxy, pair, version):
    near, far = pair
    body = os.urandom(24 << 20)

    def echo():
        request = far.finish(far.next_request())
        far.answer(request.stream, request.body)

    spawn(echo)
    if version == 1:
        answer = proxy.request("PUT", body=body, port=PORT)
    else:
        near.send(stream := near.request("PUT", end=False), body, end=True)
        answer = near.message(stream)
    assert hashlib.sha256(answer.body).digest() == hashlib.sha256(body).digest()


def test_a_window_widens_for_a_reader_that_keeps_up(proxy, pair):
    far = pair[1]
    wire = proxy.send(port=PORT)
    stream = far.next_request().stream
    reader = spawn(wire.message)
    far.send_head(stream, [(":status", 200)])
    widest = 0
    for _ in range(64):
        far.send(stream, bytes(1 << 17))
        widest = max(widest, far.h2.local_flow_control_window(stream))
    far.send(stream, b"", end=True)
    reader.join()
    assert widest > 1 << 19


def test_unread_streams_are_ended_at_the_budget_and_others_go_on(site, origin):
    """It takes thousands of connections to the origin, so they are spared the cost of TLS."""
    def connect(settings=None):
        return http2.Peer(dial_proxy(), True, settings)

    def ask_for(near, size):
        return near.request("GET", f"/{size}", ("x-forward-to", f"http://{HOST}"), authority="localhost:9090")

    site.set_policy({**RULE, "url": f"http://{HOST}", "addresses": PUBLIC_V4})
    site.serve()
    origin.answer(lambda request: reply(bytes(int(request.target[1:]))))
    idle_peers = []
    while "over_budget" not in (site.folder / "audit.jsonl").read_text():
        assert len(idle_peers) < 40
        idle_peers.append(near := connect({Setting.INITIAL_WINDOW_SIZE: 0}))
        near.head(ask_for(near, 200000))  # so stream 1 has stalled for longest
        for stream in [ask_for(near, 200000) for _ in range(99)]:
            near.head(stream)
    assert len(idle_peers) > 3 and "over_budget" in errors(site)
    reader = connect()
    assert len(reader.message(ask_for(reader, 5000000)).body) == 5000000
    with pytest.raises(Reset, match="ENHANCE_YOUR_CALM"):
        idle_peers[0].event(1)


@pytest.mark.parametrize("place", ["head", "trailers"])
def test_the_fields_of_waiting_requests_count_towards_the_budget(site, proxy, origin2, place):
    """The origin never finishes its handshake. Compression makes each 60 KB cost the client 15 bytes."""
    fields = [("big", "x" * 4000)] * 15
    peers = [http2.connect(proxy) for _ in range(5)]
    for near in peers:
        for _ in range(250):
            if place == "head":
                near.request("GET", "/", *fields)
            else:
                near.send_head(near.request("POST", end=False), fields, end=True)
    wait_for(lambda: "over_budget" in [line.get("error", line.get("reason")) for line in site.audit()], interval=0.1)
    for near in peers:
        near.socket.close()
    reader = http2.connect(proxy, 443)
    wait_for(lambda: reader.message(reader.request("GET", "/", *fields, authority=HOST)).status == 200)


def test_a_client_that_cancels_cancels_the_origins_stream(site, pair):
    near, far = pair
    stream = near.request()
    request = far.next_request()
    near.reset(stream, ErrorCodes.CANCEL)
    far.event(request.stream)  # the end of the request
    with pytest.raises(Reset, match="CANCEL"):
        far.event(request.stream)
    assert errors(site) == ["client_gone"]


def test_an_early_reply_stops_the_upload_without_an_error(site, pair):
    near, far = pair
    stream = near.request("POST", end=False)
    request = far.next_request()
    far.answer(request.stream)
    far.reset(request.stream, ErrorCodes.NO_ERROR)
    assert near.message(stream).body == b"hello"
    with pytest.raises(Reset, match="NO_ERROR"):
        near.event(stream)
    assert errors(site) == []


@pytest.mark.parametrize("fault, error", [("short", "origin_malformed"), ("long", "origin_malformed"),
                                          ("reset", "origin_closed")])
def test_an_origins_fault_cuts_that_stream_alone(site, proxy, pair, fault, error):
    near, far = pair
    bystander = near.request()
    waiting = far.next_request()

    def misbehave():
        stream = far.next_request().stream
        far.send_head(stream, [(":status", 200), ("content-length", 10)])
        far.send(stream, b"part\n")
        if fault == "reset":
            far.reset(stream, ErrorCodes.INTERNAL_ERROR)
        else:
            far.send(stream, b"" if fault == "short" else b"much too long", end=True)

    stream = near.request()
    misbehave()
    pieces = near.pieces(near.head(stream))
    assert next(pieces) == b"part\n"
    with pytest.raises(Reset, match="INTERNAL_ERROR"):
        next(pieces)
    wire = proxy.send(port=PORT)
    misbehave()
    with pytest.raises((EOFError, OSError)):
        wire.message()
    far.answer(waiting.stream)
    assert near.message(bystander).body == b"hello"
    assert errors(site) == [error] * 2


def test_a_malformed_frame_from_the_origin_ends_its_connection(site, pair, origin2):
    near, far = pair
    stream = near.request("POST")
    far.next_request()
    far.socket.sendall(frame(4, 0, 0, b"odd"))
    assert near.message(stream).refusal == (502, "origin_failed")
    assert errors(site) == ["origin_malformed"]
    stream = near.request()
    far = origin2.accept()
    far.answer(far.next_request().stream)
    assert near.message(stream).status == 200


@pytest.mark.parametrize("headers", [[("Upper", "case")], [("a", "b\r\nc: d")], [("transfer-encoding", "chunked")],
                                     [("content-length", "1"), ("content-length", "2")], [("content-length", "5")],
                                     [(":path", "/again")]])
def test_a_malformed_request_ends_that_stream_alone(site, pair, headers):
    near, far = pair
    with pytest.raises(Reset, match="PROTOCOL_ERROR"):
        near.head(near.request("POST", "/bad", *headers))
    stream = near.request(path="/good")
    request = far.next_request()
    assert request.target == "/good"
    far.answer(request.stream)
    assert near.message(stream).status == 200
    assert [line["reason"] for line in site.decisions()] == ["allowed", "malformed", "allowed"]


@pytest.mark.parametrize("body", [b"sho", b"too long"])
def test_a_body_of_another_length_never_reaches_the_origin_whole(site, proxy, origin, body):
    finished = []
    origin.answer(lambda request: finished.append(request) or reply())
    near = http2.connect(proxy, 443)
    stream = near.request("POST", "/", ("content-length", 5), authority=HOST, end=False)
    wait_for(lambda: origin.requests)
    near.socket.sendall(frame(0, 1, stream, body))
    with pytest.raises(Reset, match="PROTOCOL_ERROR"):
        near.head(stream)
    assert wait_for(lambda: errors(site)) == ["malformed"] and not finished


def reset_flood(near):
    for _ in range(3000):
        near.h2.reset_stream(near.request(path="/no"))


def stream_flood(near):
    near.h2.remote_settings[Setting.MAX_CONCURRENT_STREAMS] = 1000
    near.h2.remote_settings.acknowledge()
    for _ in range(300):
        near.request("POST", end=False)


@pytest.mark.parametrize("abuse", [
    lambda near: near.socket.sendall(frame(8, 0, 0, b"x")),
    lambda near: near.socket.sendall(frame(1, 5, 99, b"\xff" * 9)),
    lambda near: near.socket.sendall(frame(1, 0, 99, b"\x82") + frame(9, 0, 99) * 100),
    lambda near: near.socket.sendall(frame(1, 0, 99, b"\x82")) or near.socket.shutdown(1),
    reset_flood,
    stream_flood,
], ids=["frame", "compression", "continuations", "half-a-head", "resets", "streams"])
def test_a_client_that_breaks_the_protocol_loses_its_connection_alone(site, proxy, pair, abuse):
    try:
        abuse(pair[0])
    except OSError:
        pass  # it was closed already
    pair[0].await_close()
    wait_for(lambda: "malformed" in [line["reason"] for line in site.decisions()])
    assert proxy.get().status == 200
    assert "starting another" not in proxy.proxy.log
