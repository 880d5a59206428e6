"""How a request is judged, on every way in."""

import base64
import ssl
import urllib.parse

import pytest
from support.ingress import WEB_ADDRESS, Client, dial_proxy, socks_connect
from support.mocks import HOST, OTHER
from support.site import RULE, SECRET
from support.wire import Wire, chunk

ALLOWED_PATHS = ["/orgs/blue", "/orgs/blue/", "/orgs/blue/@team%2Ftool", "/orgs/blue/a;v=2", "/orgs/blue/a//b",
                 "/orgs/blue/a%20b%2520c", "/orgs/blue/x?a=1+2&a=[3]|4&b=%zz;c&&d", "/orgs/blue/x/hooksmith",
                 "/orgs/blue/caf\xc3\xa9?", "/orgs/blue/./x.deb"]
REFUSED_PATHS = ["/", "/orgs/blueberry", "/orgs/Blue", "/orgs/blue/../red", "/orgs/blue/%2E%2e/red", "/orgs/blue/.",
                 "/orgs/blue/%2e/a", "/orgs/blue/x/./hooks", "/orgs/blue/./x/hooks", "/orgs/blue/./../red",
                 "/orgs/./blue", "/orgs/blue/.;a/x",
                 "/orgs/blue/a%2f..%2f..%2fred", "/orgs/blue/..;/red", "/orgs/blue/..\\red", "/orgs/blue/%252e%252e/r",
                 "/orgs/blue/x/hooks", "/orgs/blue/x/HOOKS/1", "/orgs/blue/x/%68ooks", "/orgs/blue/x%2Fhooks",
                 "/orgs/blue/x/hooks;a", "/orgs/blue/x//hooks", "/orgs/blue//x/hooks", "/orgs/blue/x\\hooks",
                 "/orgs/blue/x/hooks%3F", "/orgs%2Fblue"]


def test_paths_pass_byte_for_byte_or_not_at_all(site, way, origin):
    site.set_policy(f"https://{HOST}/orgs/blue/", deny=[f"https://{HOST}/orgs/blue/*/hooks"])
    client = Client(site, way)
    for path in ALLOWED_PATHS:
        assert client.get(path).status == 200, path
    for path in REFUSED_PATHS:
        assert client.get(path).refusal == (403, "not_allowed"), path
    assert client.request("POST", "/orgs/blue/./a").refusal == (403, "not_allowed")
    assert [request.target for request in origin.requests] == ALLOWED_PATHS


def test_the_most_specific_rule_chooses_the_credential(site, way, origin):
    site.write("admin.key", "admin-secret")
    site.set_policy({"url": f"https://{HOST}/admin", "secret": "admin", "methods": ["GET"]}, RULE,
                    "https://*.example.test", secrets={"api": {"file": "api.key"}, "admin": {"file": "admin.key"}})
    client = Client(site, way)
    client.get("/admin/x")
    client.request("POST", "/admin/x")
    client.get("/admin/x", host=OTHER)
    assert [request.header("Authorization") for request in origin.requests] == [
        "Bearer admin-secret", f"Bearer {SECRET}", None]
    assert client.get("/admin%2Fx").refusal == (403, "not_allowed")


def test_methods_and_their_overrides(site, way, origin):
    site.set_policy({**RULE, "methods": ["GET", "POST", "PUT", "TRACE"]})
    client = Client(site, way)
    assert client.request("POST", "/?_method=put", "X-HTTP-Method-Override: PUT").status == 200
    for request in [("DELETE", "/"), ("TRACE", "/"), ("POST", "/", "X-HTTP-Method-Override: delete"),
                    ("POST", "/", "X_HTTP_Method: DELETE"), ("POST", "/", "X-Method-Override: TRACE"),
                    ("POST", "/?a=1&%5Fmethod=DELETE"), ("POST", "/?+.method=DELETE"),
                    ("POST", "/?_method=PUT&_method=DELETE")]:
        assert client.request(*request).refusal == (403, "not_allowed"), request
    assert client.request("get").refusal == (400, "malformed")
    assert len(origin.requests) == 1


ODD_SECRET = 'p@ss/w+rd="1" &2'


@pytest.mark.parametrize("auth, expected_header, expected_query", [
    ("bearer", ("Authorization", f"Bearer {ODD_SECRET}"), "?a=1&KEY=mine&b"),
    ({"type": "header", "name": "X-Service-Key"}, ("X-Service-Key", ODD_SECRET), "?a=1&KEY=mine&b"),
    ({"type": "header", "name": "Authorization", "prefix": "token "}, ("Authorization", f"token {ODD_SECRET}"),
     "?a=1&KEY=mine&b"),
    ({"type": "basic", "user": "bot"},
     ("Authorization", "Basic " + base64.b64encode(f"bot:{ODD_SECRET}".encode()).decode()), "?a=1&KEY=mine&b"),
    ({"type": "query", "name": "key"}, None, "?a=1&b&key=" + urllib.parse.quote(ODD_SECRET, safe="")),
], ids=["bearer", "header", "prefix", "basic", "query"])
def test_the_secret_replaces_the_clients_own_credentials(site, way, origin, auth, expected_header, expected_query):
    site.write("api.key", ODD_SECRET)
    site.set_policy({**RULE, "auth": auth}, f"https://{OTHER}")
    client = Client(site, way)
    slot = expected_header[0] if expected_header else "Api-Key"
    own = ["Authorization: Bearer mine", "x-api-key: mine", "X_Api_Key: mine", "Cookie: session=mine",
           f"{slot.upper()}: mine"]
    target = "/x?access_token=mine&a=1&KEY=mine&b"
    client.request("POST", target, *own, host=OTHER, body=b"mine")
    client.request("POST", target, *own, f"Connection: {slot}", body=b"mine")

    untouched, injected = origin.requests
    assert untouched.target == target and [value for _, value in untouched.headers if "mine" in value] == [
        header.split(": ")[1] for header in own]
    assert injected.target == "/x" + expected_query and injected.body == b"mine"
    assert injected.headers == [("Host", HOST), *filter(None, [expected_header]), ("Content-Length", "4")]


def test_headers_and_trailers_cannot_change_what_was_judged(client, origin):
    wire = client.send("POST", "/", "X-Original-URL: /admin", f"X-Forwarded-Host: {OTHER}", "X-Kept: 1",
                       "Connection: X-Hop, upgrade", "X-Hop: 1", "Upgrade: h2c", "Content_Length: 0",
                       "Transfer-Encoding: chunked")
    wire.send(chunk(b"data") + b"0\r\nAuthorization: mine\r\nX-HTTP-Method-Override: DELETE\r\nDigest: d\r\n\r\n")
    assert wire.message().status == 200
    assert [name for name, _ in origin.only_request.headers] == ["Host", "X-Kept", "Authorization", "Transfer-Encoding"]
    assert origin.only_request.trailers == [("Digest", "d")]


@pytest.mark.parametrize("way", ["proxy", "connect", "transparent"])
def test_host_must_agree_with_the_connection_on_every_request(site, way, origin):
    site.set_policy(RULE, f"https://{OTHER}", f"https://{HOST}:8443")
    wire = Client(site, way).connect()
    target = f"https://{HOST}/" if way == "proxy" else "/"
    for host, status in [(HOST.upper() + ".:443", 200), (OTHER, 403), (f"{HOST}:8443", 403), (HOST, 200)]:
        wire.send(f"GET {target} HTTP/1.1\r\nHost: {host}\r\n\r\n")
        assert wire.message().status == status, host
    wire.send(f"GET https://{OTHER}/ HTTP/1.1\r\nHost: {HOST}\r\n\r\n")
    assert wire.message().refusal == (403, "host_mismatch")
    assert [request.header("Host") for request in origin.requests] == [HOST, HOST]


def test_the_server_name_must_agree_with_the_connect_target(site):
    site.set_policy(RULE, f"https://{OTHER}")
    client = Client(site, "connect")
    assert client.get(host=OTHER).status == 200
    with pytest.raises(ssl.SSLError, match="ACCESS_DENIED"):
        client.tls.wrap_socket(client.tunnel(f"{HOST}:443")[0].socket, server_hostname=OTHER)
    assert site.decisions()[-1]["reason"] == "host_mismatch"


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_resumed_session_is_judged_like_a_new_one(site, origin, version):
    client = Client(site, "transparent")
    client.tls.maximum_version = version
    first = client.send()
    assert first.message().status == 200

    def resume(name):
        return client.tls.wrap_socket(client.sandbox.connect(WEB_ADDRESS, 443), server_hostname=name,
                                      session=first.socket.session)

    wire = Wire(resume(HOST))
    assert wire.socket.session_reused
    wire.send(client.head() + client.head(host=OTHER))
    assert (wire.message().status, wire.message().status) == (200, 403)
    if version == ssl.TLSVersion.TLSv1_2:  # the session keeps its first name
        wire = Wire(resume(OTHER))
        wire.send(client.head(host=OTHER))
        assert wire.message().refusal == (403, "host_mismatch")
    else:
        with pytest.raises(ssl.SSLError, match="ACCESS_DENIED"):
            resume(OTHER)
        assert site.decisions()[-1]["url"] == f"https://{OTHER}"
    assert len(origin.requests) == 2


def test_a_refused_name_is_never_looked_up(client, resolver):
    assert client.get().status == 200
    assert set(resolver.queries) == {HOST}
    if client.way == "connect":
        wire, answer = client.tunnel(f"{OTHER}:443")
        assert wire.finish(answer).refusal == (403, "not_allowed")
    elif client.way == "socks":
        assert socks_connect(Wire(dial_proxy()), OTHER, 443) == 2
    elif client.way == "transparent":
        with pytest.raises(ssl.SSLError, match="ACCESS_DENIED"):
            client.connect(OTHER)
        assert client.get(host=OTHER, port=80).refusal == (403, "not_allowed")
    else:
        assert client.get(host=OTHER).refusal == (403, "not_allowed")
    assert set(resolver.queries) == {HOST}


def test_plain_http_is_judged_too(site, way, origin):
    site.set_policy(f"http://{HOST}/open")
    client = Client(site, way)
    assert client.get("/open", port=80).status == 200
    assert client.get("/closed", port=80).refusal == (403, "not_allowed")
    assert origin.only_request.target == "/open"


def test_a_redirect_goes_back_to_the_client(client, origin):
    origin.answer(lambda request: f"HTTP/1.1 302 Found\r\nLocation: https://{OTHER}/\r\nContent-Length: 0\r\n\r\n")
    assert client.get().header("Location") == f"https://{OTHER}/"
    assert len(origin.requests) == 1


def test_an_empty_policy_allows_nothing(site, origin):
    site.set_policy(allow=[])
    assert Client(site, "header").get().refusal == (403, "not_allowed")
    assert site.run("netpolicy", "run", "--", "curl", "-s", f"https://{HOST}/").returncode == 6
    assert origin.connections == []


@pytest.mark.parametrize("own, header, expected", [
    ("/a?b=1", f"https://{HOST}", "/a?b=1"),
    ("/a?b=1", f"https://{HOST}/", "/a?b=1"),
    ("/", f"https://{HOST}/a?b=1", "/a?b=1"),
    ("/a", f"https://{HOST}/a?b=1", "/a?b=1"),
    ("/a?b=1", f"https://{HOST}/a?b=1", "/a?b=1"),
    ("http://localhost:9090/a", f"https://{HOST}", "/a"),
    ("/other", f"https://{HOST}/a", None),
    ("/?b=1", f"https://{HOST}/a", None),
    ("/", HOST, None),
    ("/", f"https://{HOST}@{OTHER}/", None),
    ("/", f"https://{HOST}/a#b", None),
    ("/", f"https://{HOST}\r\nX-Forward-To: https://{HOST}", None),
])
def test_the_header_gives_an_origin_or_the_whole_url(site, origin, own, header, expected):
    site.serve()
    wire = Wire(dial_proxy())
    wire.send(f"GET {own} HTTP/1.1\r\nHost: localhost:9090\r\nX-Forward-To: {header}\r\n\r\n")
    assert wire.message().status == (200 if expected else 400)
    assert [request.target for request in origin.requests] == ([expected] if expected else [])
