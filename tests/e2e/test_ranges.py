"""Ranges and stored encodings on a host with a secret: the bytes are the origin's, and the secret stays masked."""

import gzip
import random
import re

import pytest
from support.ingress import Client
from support.mocks import HOST, OTHER
from support.site import MASK, RULE, SECRET
from support.wire import chunk, reply

NOISE = random.Random(1).randbytes(20000)
FILE = SECRET.encode() + NOISE + SECRET.encode() + NOISE + SECRET.encode()
MASKED = FILE.replace(SECRET.encode(), MASK.encode())
MIDDLE = len(SECRET) + len(NOISE)
PACKED = gzip.compress(NOISE)
STORED = ['ETag: "5d41"', "Last-Modified: Thu, 01 Jan 2026 00:00:00 GMT"]


def serve_file(request, content=FILE, headers=(), most=1 << 30):
    asked = re.fullmatch(r"(?:\w+=)?(\d*)-(\d*)", request.header("x-ms-range") or request.header("Range") or "")
    if not asked:
        return reply(content, headers=headers)
    first = int(asked[1]) if asked[1] else max(0, len(content) - int(asked[2]))
    if first >= len(content):
        return reply(b"", 416, [f"Content-Range: bytes */{len(content)}"])
    part = content[first:int(asked[2]) + 1 if asked[1] and asked[2] else None][:most]
    return reply(part, 206, [f"Content-Range: bytes {first}-{first + len(part) - 1}/{len(content)}", *headers])


@pytest.fixture
def proxy(site, origin):
    site.set_policy(RULE, f"https://{OTHER}")
    origin.answer(serve_file)
    return Client(site, "header")


@pytest.mark.parametrize("method, field", [("GET", "Range"), ("POST", "Range"), ("GET", "x-ms-range")])
def test_two_ranges_do_not_read_the_secret(proxy, method, field):
    halves = [f"{field}: bytes={MIDDLE}-{MIDDLE + 19}", f"{field}: bytes={MIDDLE + 20}-{MIDDLE + len(SECRET) - 1}"]
    for host, shown in [(OTHER, SECRET), (HOST, MASK)]:
        assert b"".join(proxy.request(method, "/", half, host=host).body for half in halves) == shown.encode()


def test_any_range_is_that_part_of_the_masked_file(proxy):
    seeded = random.Random(2)
    edges = [0, 4096, MIDDLE, len(FILE) - 4096, len(FILE), len(FILE) + 4096]
    wire = proxy.connect()
    for _ in range(300):
        first, last = sorted(max(0, seeded.choice(edges) + seeded.randint(-45, 45)) for _ in range(2))
        asked = seeded.choice([f"{first}-{last}", f"{first}-", f"-{first}", f"{first}-{10 ** 25}"])
        wire.send(proxy.head("GET", "/", f"Range: bytes={asked}", host=OTHER))
        plain = wire.message()
        wire.send(proxy.head("GET", "/", f"Range: bytes={asked}"))
        masked = wire.message()
        assert (masked.status, masked.header("Content-Range")) == (plain.status, plain.header("Content-Range")), asked
        start = int(re.search(r"\d+", plain.header("Content-Range"))[0])
        assert masked.body == MASKED[start:start + len(plain.body)], asked


def test_curl_resumes_a_download_and_sees_that_it_is_whole(site, origin):
    origin.answer(serve_file)
    get = f"curl -sS -o /tmp/file https://{HOST}/"
    result = site.shell(f"{get} -r 0-{MIDDLE + 9} && {get} -C - && {get} -C - && od -An -v -tx1 /tmp/file")
    assert bytes.fromhex(result.stdout) == MASKED, result.stderr
    assert [line["status"] for line in site.audit() if "status" in line] == [206, 206, 416]


def test_several_ranges_come_as_the_one_that_spans_them(proxy):
    answer = proxy.get("/", f"Range: bytes={MIDDLE + 20}-{MIDDLE + 60}, {MIDDLE}-{MIDDLE + 19}")
    assert answer.header("Content-Range") == f"bytes {MIDDLE}-{MIDDLE + 60}/{len(FILE)}"
    assert answer.body == MASKED[MIDDLE:MIDDLE + 61]


def test_an_origin_that_sends_less_cannot_be_made_to_stop_inside_the_secret(proxy, origin):
    origin.answer(lambda request: serve_file(request, most=10000))
    first = MIDDLE + 20 - 10000 + 4096
    answer = proxy.get("/", f"Range: bytes={first}-")
    assert answer.header("Content-Range") == f"bytes {first}-{MIDDLE + 19 - 4096}/{len(FILE)}"
    assert answer.body == MASKED[first:MIDDLE + 20 - 4096]


@pytest.mark.parametrize("method, asked", [("GET", "0-19"), ("GET", "rows=0-19"), ("PUT", "bytes=0-19")])
def test_bytes_for_a_range_that_was_not_widened_are_refused(proxy, origin, method, asked):
    assert proxy.request(method, "/", f"Range: {asked}", host=OTHER).body == SECRET[:20].encode()
    assert proxy.request(method, "/", f"Range: {asked}").refusal == (502, "origin_failed")
    assert origin.requests[-1].header("Range") == asked


def test_a_part_that_was_asked_for_in_another_way_is_refused(proxy, origin):
    origin.answer(lambda request: reply(b"ab", 206, [f"Content-Range: bytes 0-1/{request.target[-1]}"]))
    assert proxy.get("/?first=2&of=9", host=OTHER).body == proxy.get("/?first=2&of=2").body == b"ab"
    assert proxy.get("/?first=2&of=9").refusal == (502, "origin_failed")


def test_ranges_of_rows_and_ignored_ranges_pass(proxy, origin):
    origin.answer(lambda request: reply(b"[1]", 206, ["Content-Range: 0-0/7"]))
    assert proxy.get("/", "Range: 0-0").body == b"[1]"
    origin.answer(lambda request: reply(FILE))
    assert proxy.get("/", "Range: bytes=5-9").body == MASKED


@pytest.mark.parametrize("length", [4105, 4106, 4107])
def test_a_body_that_disagrees_with_its_range_is_cut(proxy, origin, length):
    origin.answer(lambda request: b"HTTP/1.1 206 Mock\r\nContent-Range: bytes 0-4105/9000\r\nTransfer-Encoding: chunked"
                  b"\r\n\r\n" + chunk(bytes(length)) + chunk(b""))
    wire = proxy.send("GET", "/", "Range: bytes=0-9", "Connection: close")
    assert wire.head().header("Content-Length") == "10"
    assert len(wire.reader.read()) == (10 if length == 4106 else 9)


def test_a_checksum_of_other_bytes_is_dropped(proxy, origin):
    origin.answer(lambda request: serve_file(request, headers=["Content-MD5: x", "x-amz-checksum-crc32: y"]))
    assert len(proxy.get().headers) == 3
    assert [name for name, _ in proxy.get("/", "Range: bytes=0-9").headers] == ["Content-Range", "Content-Length"]


def assert_comes_as_stored(proxy, coding, *headers):
    whole = proxy.get("/", *headers)
    assert (whole.body, whole.header("Content-Encoding")) == (PACKED, coding)
    assert whole.header("Content-Length") == str(len(PACKED))
    assert proxy.send("HEAD", "/", *headers).head().header("Content-Length") == str(len(PACKED))
    assert proxy.get("/", "Range: bytes=9000-9999", *headers).body == PACKED[9000:10000]


@pytest.mark.parametrize("accepted", ["identity", "gzip, br"])
@pytest.mark.parametrize("coding", ["gzip", "br", "UTF-8"])
def test_a_stored_file_keeps_its_encoding(proxy, origin, coding, accepted):
    origin.answer(lambda request: serve_file(request, PACKED, [
        *STORED, f"Content-Encoding: {coding}", "Vary: Accept-Encoding"]))
    assert_comes_as_stored(proxy, coding, f"Accept-Encoding: {accepted}")


def test_s3_keeps_an_objects_encoding_and_its_errors_are_masked(site, origin):
    site.write("id", "AKIAREALKEY000000001")
    site.set_policy({**RULE, "auth": {"type": "sigv4", "access_key": "id", "service": "s3", "region": "eu-west-1"}},
                    secrets={"api": {"file": "api.key"}, "id": {"file": "id"}})
    proxy = Client(site, "header")
    origin.answer(lambda request: serve_file(request, PACKED, ["Content-Encoding: gzip"]))
    assert_comes_as_stored(proxy, "gzip", "Accept-Encoding: gzip")
    origin.answer(lambda request: reply(gzip.compress(FILE), 403, ["Content-Encoding: gzip"]))
    assert proxy.get("/", "Accept-Encoding: gzip").body == proxy.get().body == MASKED
    origin.answer(lambda request: reply(b"ab", 206, ["Content-Range: bytes 2-3/9"]))
    assert proxy.get("/?partNumber=2").body == b"ab"


def test_googles_store_is_asked_once(proxy, origin):
    origin.answer(lambda request: serve_file(
        request, PACKED, [*STORED, "Content-Encoding: gzip", "x-goog-stored-content-encoding: gzip"]))
    assert_comes_as_stored(proxy, "gzip", "Accept-Encoding: gzip")
    assert [request.header("Accept-Encoding") for request in origin.requests] == ["gzip"] * 3


@pytest.mark.parametrize("stored", [[], STORED])
def test_a_file_that_is_compressed_on_its_way_is_still_masked(proxy, origin, stored):
    def compress_if_offered(request):
        if "gzip" in request.header("Accept-Encoding"):
            return serve_file(request, gzip.compress(FILE), [*stored, "Content-Encoding: gzip"])
        return serve_file(request, FILE, stored)

    origin.answer(compress_if_offered)
    assert gzip.decompress(proxy.get("/", "Accept-Encoding: gzip", host=OTHER).body) == FILE
    assert proxy.get("/", "Accept-Encoding: gzip").body == MASKED
    assert proxy.get("/", "Accept-Encoding: gzip", "Range: bytes=10-99").body == MASKED[10:100]
