"""What is particular to these two ways in. The suites that take `way` cover the rest."""

import socket

import pytest
from support.ingress import Client, dial_proxy, socks_connect
from support.mocks import HOST, OTHER
from support.site import RULE, SECRET
from support.waiting import wait_for
from support.wire import Wire, reply


@pytest.fixture
def token(site):
    site.set_policy(RULE, f"https://{OTHER}", listen=["127.0.0.1:9090"])
    return site.create_token()


@pytest.mark.parametrize("slot", ["Authorization: Bearer {}", "Authorization: token {}", "x-api-key: {}",
                                  "X-Service-Key: {}", "?a=b&key={}"])
def test_a_token_is_taken_as_the_api_key_and_goes_no_further(site, token, origin, slot):
    client = Client(site, "base_url")

    def get(key, host):
        filled = slot.format(key)
        return client.get("/" + filled, host=host) if slot[0] == "?" else client.get("/", filled, host=host)

    assert get(token[:-1] + "x", HOST).refusal == (407, "token_required")
    assert [get(token, host).status for host in (HOST, OTHER)] == [200, 200]
    assert origin.requests[0].header("Authorization") == f"Bearer {SECRET}"
    assert "cpx_" not in str(origin.requests) + str(site.audit())


def test_the_first_segment_names_the_origin(site, origin):
    site.set_policy(RULE, f"http://{OTHER}", f"https://{HOST}:8443")
    paths = [f"{HOST}", f"{HOST}?q", f"{HOST}:8443/a/", f"{OTHER}/b"]
    result = site.shell("; ".join(f"curl -fsS http://host-proxy:9090/{path}" for path in paths))
    assert result.stdout == "hello" * 4
    assert [line["url"] for line in site.decisions()] == [
        f"https://{HOST}/", f"https://{HOST}/?", f"https://{HOST}:8443/a/", f"http://{OTHER}/b"]
    assert "start the path with the host" in site.shell("curl -s http://host-proxy:9090/v1/models").stdout


def test_a_redirect_to_the_same_origin_stays_below_the_base_url(site, origin):
    client = Client(site, "base_url")
    for sent, expected in [("/a?b", f"/{HOST}/a?b"), (f"https://{HOST}/a", f"/{HOST}/a"), ("a", "a"),
                           (f"https://{OTHER}/a", f"https://{OTHER}/a"), (f"//{OTHER}/a", f"//{OTHER}/a")]:
        origin.answer(lambda request: reply(status=302, headers=[f"Location: {sent}"]))
        assert client.get().header("Location") == expected


@pytest.mark.parametrize("sign", ["Sec-Fetch-Site: cross-site", "Referer: https://page.test/",
                                  "User-Agent: Mozilla/5.0"])
def test_a_web_page_cannot_use_a_base_url_on_an_anonymous_address(site, sign):
    client = Client(site, "base_url")
    assert client.get("/", "Sec-Fetch-Mode: cors").status == 200  # as Node's fetch sends
    assert client.get("/", sign).refusal == (403, "foreign_origin")


@pytest.mark.parametrize("scheme", ["socks5h", "socks5"])
def test_curl_uses_socks_in_a_sandbox(site, origin, scheme):
    assert site.shell(f"curl -sS -x {scheme}://host-proxy:9090 https://{HOST}/").stdout == "hello"
    assert origin.only_request.header("Authorization") == f"Bearer {SECRET}"
    assert [line["via"] for line in site.decisions()] == ["socks"]


def test_socks_takes_the_token_as_its_password(site, token, resolver):
    site.serve()
    answers = [socks_connect(Wire(dial_proxy()), host, 443, password)
               for host, password in [(HOST, token), (HOST, None), (HOST, "wrong"), ("else.test", token)]]
    assert answers == [0, None, None, 2] and resolver.queries == []
    ca = site.write("ca.pem", site.credproxy("ca").stdout)
    proxy = f"socks5h://agent:{token}@127.0.0.1:9090"
    assert site.run("curl", "-sS", "--cacert", ca, "-x", proxy, f"https://{HOST}/").stdout == "hello"
    assert site.decisions()[-1]["sandbox"].startswith("token:")


@pytest.mark.parametrize("request_bytes, answer", [
    (b"\5\2\0\1\0\0\0\0\0\1", b"\5\7"), (b"\5\3\0\1\0\0\0\0\0\1", b"\5\7"), (b"\5\1\0\x09", b"\5\x08"),
    (b"\5\1\0\3\3a\0b\1\1", b"\5\1"), (b"\5\1\0\3\x20half", b""),
], ids=["bind", "udp", "type", "name", "half"])
def test_any_other_socks_request_ends_with_an_audit_line(site, request_bytes, answer):
    site.serve()
    wire = Wire(dial_proxy())
    wire.send(b"\5\1\0" + request_bytes)
    wire.socket.shutdown(socket.SHUT_WR)
    assert wire.reader.read()[:4] == b"\5\0" + answer
    assert [(line["via"], line["reason"]) for line in wait_for(site.decisions)] == [("socks", "malformed")]
