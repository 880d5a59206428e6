"""Heads at exactly their limits, with the most that the proxy adds to them."""

import base64
import socket

import pytest
from support import http2
from support.ingress import Client
from support.mocks import HOST, PUBLIC_V4
from support.wire import Wire, reply

FIELD_LIMIT, SIZE_LIMIT, SECRET_LIMIT = 256, 64 * 1024, 16 * 1024
AUTHS = {
    "sigv4": {"type": "sigv4", "access_key": "id", "session_token": "token", "service": "s3", "region": "eu-west-1"},
    "basic": {"type": "basic", "user": "u"},
    "query": {"type": "query", "name": "key"},
}


def largest_secrets(site):
    site.write("api.key", "+" * SECRET_LIMIT)
    site.write("token", "/" * SECRET_LIMIT)
    site.write("id", "AKIAREALKEY000000001")
    return {"api": {"file": "api.key"}, "id": {"file": "id"}, "token": {"file": "token"}}


@pytest.fixture(params=AUTHS)
def proxy(request, site):
    site.set_policy(*({"url": url, "secret": "api", "auth": AUTHS[request.param]}
                      for url in (http2.URL, f"https://{HOST}")), secrets=largest_secrets(site))
    return Client(site, "connect")


def fields(count, size):
    """SigV4 repeats such names in its signature. Written out, they take exactly `size` bytes."""
    each, rest = divmod(size, count)
    return [(f"x-amz-meta-{n:03}".ljust(each + (n < rest) - len(": v\r\n"), "n"), "v") for n in range(count)]


def size_of(pairs):
    return sum(len(f"{name}: {value}\r\n") for name, value in pairs)


def send_http2(near, port, count, size, *more):
    start = [(":method", "POST"), (":scheme", "https"), (":authority", f"{HOST}:{port}"), (":path", "/"), *more]
    stream = near.h2.get_next_available_stream_id()
    near.send_head(stream, start + fields(count - len(more), size - size_of(start)), end=True)
    return stream


def count_ours(message):
    return sum(name.startswith("x-amz-meta-") for name, _ in message.headers + message.trailers)


@pytest.mark.parametrize("more", [[], [("te", "trailers")]])
def test_the_largest_heads_pass_with_http2_on_both_sides(proxy, origin2, more):
    near = http2.connect(proxy)
    stream = send_http2(near, http2.PORT, FIELD_LIMIT, SIZE_LIMIT, *more)
    far = origin2.accept()
    request = far.next_request()
    assert count_ours(request) == FIELD_LIMIT - len(more)
    far.send_head(request.stream, [(":status", 200), *fields(FIELD_LIMIT, SIZE_LIMIT - len(":status: 200\r\n"))])
    far.send_head(request.stream, fields(FIELD_LIMIT, SIZE_LIMIT), end=True)
    assert count_ours(near.message(stream)) == 2 * FIELD_LIMIT
    for count, size in [(FIELD_LIMIT + 1, SIZE_LIMIT), (FIELD_LIMIT, SIZE_LIMIT + 1)]:
        assert near.message(send_http2(near, http2.PORT, count, size, *more)).status == 431


def test_the_largest_heads_pass_from_http2_to_http1(proxy, origin):
    origin.answer(lambda request: reply(headers=[
        f"{name}: {value}" for name, value in fields(FIELD_LIMIT - 1, SIZE_LIMIT - len(reply()))]))
    near = http2.connect(proxy, 443)
    assert count_ours(near.message(send_http2(near, 443, FIELD_LIMIT, SIZE_LIMIT))) == FIELD_LIMIT - 1
    assert count_ours(origin.only_request) == FIELD_LIMIT


def test_the_largest_head_passes_from_http1_to_http2(proxy, origin2):
    def send(count, size):
        lines = fields(count - 1, size - len(proxy.head("POST", port=http2.PORT)))
        return proxy.send("POST", "/", *(f"{name}: {value}" for name, value in lines), port=http2.PORT)

    wire = send(FIELD_LIMIT, SIZE_LIMIT)
    far = origin2.accept()
    request = far.next_request()
    far.answer(request.stream)
    assert count_ours(request) == FIELD_LIMIT - 1 and wire.message().status == 200
    assert send(FIELD_LIMIT + 1, SIZE_LIMIT).message().status == 431
    assert send(FIELD_LIMIT, SIZE_LIMIT + 1).message().status == 431


@pytest.mark.parametrize("auth", AUTHS)
def test_the_largest_head_passes_to_a_parent_that_wants_a_password_too(site, auth):
    rule = {"url": f"http://{HOST}", "secret": "api", "auth": AUTHS[auth], "addresses": PUBLIC_V4}
    parent = {"url": "http://127.0.0.1:3128", "user": "u", "secret": "token"}
    site.set_policy(rule, secrets=largest_secrets(site), upstream={"proxy": parent})
    proxy = Client(site, "proxy")
    with socket.create_server(("127.0.0.1", 3128)) as listener:
        lines = fields(FIELD_LIMIT - 1, SIZE_LIMIT - len(proxy.head(port=80)))
        wire = proxy.send("GET", "/", *(f"{name}: {value}" for name, value in lines), port=80)
        request = Wire(listener.accept()[0]).head()
    assert count_ours(request) == FIELD_LIMIT - 1 and request.header("Proxy-Authorization")
    wire.close()


@pytest.mark.parametrize("limit, make, past", [
    (16 * 1024, lambda size: ["GET", "/" + "p" * (size - 1)], 414),
    (16 * 1024, lambda size: ["GET", "/a;b//%2F%252F\\".ljust(size, "p")], 414),
    (32, lambda size: ["M" * size], 400),
    (32, lambda count: ["GET", "/", "Connection: " + ",".join(f"o{n}" for n in range(count))], 400),
    (FIELD_LIMIT, lambda count: ["GET", "/", *["X-HTTP-Method: PUT"] * (count - 1)], 431),
    (32, lambda size: ["GET", "/?_method=" + "%4d" * size], 403),
], ids=["path", "odd-path", "method", "connection-options", "overrides", "override"])
def test_each_part_of_a_head_passes_at_its_limit_and_not_past_it(site, limit, make, past):
    proxy = Client(site, "connect")
    assert [proxy.request(*make(size)).status for size in (limit, limit + 1)] == [200, past]


def test_the_longest_name_with_more_addresses_than_are_tried(site, resolver):
    name = ".".join(["a" * 63] * 3 + ["b" * 56, "test"])
    resolver.records[name] = [PUBLIC_V4, *(f"192.175.48.{n}" for n in range(100, 109))]
    site.set_policy("http://*.test")
    proxy = Client(site, "proxy")
    assert len(name) == 253 and proxy.get(host=name, port=80).status == 200
    assert proxy.get(host=name.replace(".test", "b.test"), port=80).status == 400


def test_the_longest_basic_login_carries_a_token(site):
    site.set_policy(listen=["127.0.0.1:9090"])
    token = site.create_token()
    proxy = Client(site, "header")
    logins = [base64.b64encode(f":{token}".rjust(size, "u").encode()).decode() for size in (768, 769)]
    assert [proxy.get("/", f"Proxy-Authorization: Basic {login}").status for login in logins] == [200, 407]
