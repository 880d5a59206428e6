"""An origin that echoes the secret."""

import base64
import gzip
import json
import queue
import re
import urllib.parse
import zlib

import pytest
from support.ingress import Client
from support.mocks import HOST, OTHER
from support.processes import await_idle, kill_worker, worker_of
from support.site import MASK, RULE, SECRET
from support.waiting import wait_for
from support.wire import chunk, chunked_head, reply

TEXT = f"before {SECRET} between x{SECRET}{SECRET}".encode()
MASKED = TEXT.replace(SECRET.encode(), MASK.encode())


def test_every_part_of_a_reply_is_masked(site, way, origin):
    site.set_policy(RULE, f"https://{OTHER}")
    client = Client(site, way)
    origin.answer(lambda request: (
        f"HTTP/1.1 103 Hints\r\nLink: {SECRET}\r\n\r\nHTTP/1.1 401 Bad {SECRET}\r\nLocation: /?k={SECRET}\r\n"
        f"{SECRET}: name\r\nTransfer-Encoding: chunked\r\n\r\n").encode() + chunk(TEXT)
        + f"0\r\nEcho: {SECRET}\r\n\r\n".encode())
    for host, shown in [(OTHER, SECRET), (HOST, MASK)]:
        wire = client.send(host=host)
        interim, final = wire.head(), wire.message()
        assert interim.header("Link") == shown and final.line == f"HTTP/1.1 401 Bad {shown}"
        assert final.headers[:2] == [("Location", f"/?k={shown}"), (shown, "name")]
        assert final.body == TEXT.replace(SECRET.encode(), shown.encode()) and final.trailers == [("Echo", shown)]


@pytest.mark.parametrize("framing", ["sized", "chunked"])
def test_a_secret_that_trickles_in_is_masked(client, origin, framing):
    def trickle(request, wire):
        wire.send(chunked_head() if framing == "chunked" else reply(TEXT)[:-len(TEXT)])
        for byte in TEXT:
            wire.send(chunk(bytes([byte])) if framing == "chunked" else bytes([byte]))
            await_idle(worker_of(client.proxy))
        wire.send("0\r\n\r\n" if framing == "chunked" else "")

    origin.handle(trickle)
    assert client.get().body == MASKED


@pytest.mark.parametrize("auth, left", [("bearer", "Bearer "), ({"type": "basic", "user": "u"}, "Basic "),
                                        ({"type": "query", "name": "key"}, "/?key")])
def test_each_form_that_was_sent_is_masked(site, origin, auth, left):
    secret = 'odd/"secret" +>>>???='
    site.write("api.key", secret)
    site.set_policy({**RULE, "auth": auth})
    forms = [secret, urllib.parse.quote(secret, safe=""), json.dumps(secret)[1:-1],
             json.dumps(secret)[1:-1].replace("/", "\\/"), urllib.parse.quote(secret),
             re.sub("%..", lambda escape: escape[0].lower(), urllib.parse.quote(secret, safe="")),
             json.dumps(secret)[1:-1].replace(">", "\\u003e").replace("=", "\\u003d"),
             re.sub('["+>]', lambda found: f"\\u{ord(found[0]):04X}", secret)]
    if "basic" in str(auth):
        forms.append(base64.b64encode(f"u:{secret}".encode()).decode().rstrip("="))
    origin.answer(lambda request: reply(
        "\n".join([*forms, request.header("Authorization") or request.target]).encode()))
    *masked, echoed = Client(site, "header").get().body.decode().split("\n")
    assert masked == ["*" * len(form) for form in forms]
    assert echoed.replace("*", "").rstrip("=") == left


@pytest.mark.parametrize("coding, encode", [
    ("gzip", gzip.compress), ("deflate", zlib.compress),
    ("GZip", lambda text: gzip.compress(text[:20]) + gzip.compress(text[20:])),
], ids=["gzip", "deflate", "two-members"])
def test_a_compressed_reply_is_decoded_and_masked(client, origin, coding, encode):
    filler = bytes(3 << 20)
    origin.answer(lambda request: reply(encode(TEXT + filler + TEXT), headers=[f"Content-Encoding: {coding}"]))
    answer = client.get("/", "Accept-Encoding: br, zstd, gzip;q=0.5")
    assert origin.only_request.header("Accept-Encoding") == "gzip"
    assert answer.header("Content-Encoding") is None and answer.body == MASKED + filler + MASKED


def test_compressed_events_are_not_held_back(site, origin):
    events = queue.Queue()

    def stream(request, wire):
        compressor = zlib.compressobj(wbits=31)
        wire.send(chunked_head("Content-Encoding: gzip"))
        for event in iter(events.get, None):
            wire.send(chunk(compressor.compress(event) + compressor.flush(zlib.Z_SYNC_FLUSH)))

    origin.handle(stream)
    wire = Client(site, "header").send()
    wire.head()
    for event in (b"data: 1\n\n", b"data: 2\n\n"):
        events.put(event)
        assert wire.chunk() == event
    events.put(None)


def test_an_encoding_that_cannot_be_searched_gets_502(site, origin):
    site.set_policy(RULE, f"https://{OTHER}")
    client = Client(site, "header")
    for status, headers in [(200, ["Content-Encoding: br"]), (200, ["Content-Encoding: gzip, gzip"]),
                            (200, ["Content-Encoding: gzip", "Content-Encoding: br"]),
                            (200, ["Content-Encoding: br", "Connection: Content-Encoding"]),
                            (206, ["Content-Encoding: gzip"])]:
        origin.answer(lambda request: reply(b"opaque", status, headers))
        assert client.get("/", "Accept-Encoding: br", host=OTHER).body == b"opaque"
        assert client.get("/", "Accept-Encoding: br, gzip;q=0").refusal == (502, "origin_failed")
    assert [request.header("Accept-Encoding") for request in origin.requests[:2]] == ["br", "identity"]


@pytest.mark.parametrize("body", [gzip.compress(TEXT)[:-4], TEXT], ids=["truncated", "not-gzip"])
def test_a_damaged_compressed_reply_is_cut(site, origin, body):
    origin.answer(lambda request: reply(body, headers=["Content-Encoding: gzip"]))
    received = Client(site, "header").send().reader.read()
    assert received.startswith(b"HTTP/1.1 200") and not received.endswith(b"0\r\n\r\n")
    assert SECRET.encode() not in received


def test_a_cut_in_the_middle_of_the_secret_shows_none_of_it(site, origin):
    origin.handle(lambda request, wire: wire.send(chunked_head().encode() + chunk(b"key " + SECRET[:-1].encode())) or 1)
    assert Client(site, "header").send().reader.read().endswith(b"\r\n\r\n4\r\nkey \r\n")


def test_a_rule_without_the_secret_cannot_read_it_back(site, origin):
    site.set_policy({"url": f"https://{HOST}/write", "secret": "api"}, f"https://{HOST}/log", workers=2)
    client = Client(site, "header")
    origin.answer(lambda request: reply(origin.requests[0].header("Authorization").encode()))
    client.get("/write")
    for _ in range(10):
        assert client.get("/log").body == f"Bearer {MASK}".encode()


def test_a_reply_in_flight_is_masked_after_a_rotation(site, origin):
    client = Client(site, "header")
    go_on = queue.Queue()
    origin.answer(lambda request: reply(go_on.get() if request.target == "/slow" else b""))
    slow = client.send("GET", "/slow")
    wait_for(lambda: origin.requests)
    site.write("api.key", "the-next-secret")
    wait_for(lambda: client.get() and "next" in origin.requests[-1].header("Authorization"))
    go_on.put(f"{SECRET} the-next-secret".encode())
    assert slow.message().body == f"{MASK} {'*' * 15}".encode()


def test_trailers_are_masked_with_a_secret_that_came_after_the_body(site, origin):
    client = Client(site, "header")
    go_on = queue.Queue()

    def answer(request, wire):
        wire.send(chunked_head() + "2\r\n1\n\r\n")
        wire.send(f"0\r\nEcho: {go_on.get() if request.target == '/slow' else ''}\r\n\r\n")

    origin.handle(answer)
    slow = client.send("GET", "/slow")
    assert slow.head().status == 200 and slow.chunk() == b"1\n"
    site.write("api.key", "the-next-secret")
    wait_for(lambda: client.get() and "next" in origin.requests[-1].header("Authorization"))
    go_on.put("the-next-secret")
    assert slow.chunk() == b"" and slow.fields() == [("Echo", "*" * 15)]


def test_the_last_two_values_stay_masked_also_in_a_new_worker(site, origin):
    site.set_policy({"url": f"https://{HOST}/write", "secret": "api"}, f"https://{HOST}/log")
    client = Client(site, "header")
    origin.answer(lambda request: reply(f"{SECRET} the-next-secret".encode()))
    assert client.get("/write").body == f"{MASK} the-next-secret".encode()
    site.write("api.key", "the-next-secret")
    wait_for(lambda: client.get("/write").body == f"{MASK} {'*' * 15}".encode())
    kill_worker(client.proxy)
    assert client.get("/log").body == f"{MASK} {'*' * 15}".encode()


def test_head_does_not_reveal_a_compressed_size(site, origin):
    site.set_policy(RULE, f"https://{OTHER}")
    client = Client(site, "header")
    origin.answer(lambda request: "HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: 70\r\n\r\n")
    assert client.send("HEAD", host=OTHER).head().header("Content-Length") == "70"
    assert client.send("HEAD").head().headers == []


def test_an_origin_cannot_pose_as_the_proxy(site, origin):
    origin.answer(lambda request: reply(status=403, headers=["Proxy-Status: cdn", "Proxy-Status: credproxy; error=x"]))
    assert Client(site, "header").get().all("Proxy-Status") == ["cdn"]


def test_a_cookie_set_in_answer_to_the_credential_stays_outside(site, origin):
    site.set_policy(RULE, f"https://{OTHER}")
    client = Client(site, "header")
    origin.answer(lambda request: reply(headers=["Set-Cookie: a=1", "Set-Cookie: b=2"]))
    assert client.get(host=OTHER).all("Set-Cookie") == ["a=1", "b=2"]
    assert client.get().all("Set-Cookie") == []


@pytest.mark.parametrize("preset, variable, url, field", [
    ("github", "GH_TOKEN", "https://api.github.com/repos/a/b", "temp_clone_token"),
    ("gitlab", "GITLAB_TOKEN", "https://gitlab.com/api/v4/projects/1", "runners_token"),
    ("gitlab", "GITLAB_TOKEN", "https://gitlab.com/api/v4/projects/1/work_items/2", "create_note_email"),
])
def test_a_token_in_a_services_ordinary_reply_is_masked_but_not_in_a_file(site, origin, preset, variable, url, field):
    site.environment[variable] = SECRET
    body = json.dumps({"name": field, field: "abc"}).encode()
    origin.answer(lambda request: reply(body, headers=["Content-Disposition: inline"] * ("raw" in request.target)))
    shown = site.shell(f"curl -s {url}; echo; curl -s {url}/raw", "--preset", preset).stdout.splitlines()
    assert [json.loads(line) for line in shown] == [{"name": field, field: value} for value in ("***", "abc")]
