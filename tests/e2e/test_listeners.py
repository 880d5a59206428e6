"""Who may use a `listen` address."""

import base64
import hashlib

import pytest
from support.ingress import Client, bearer, dial_proxy
from support.mocks import HOST
from support.processes import children, is_running
from support.site import RULE
from support.waiting import wait_for
from support.wire import Wire, chunked_head


@pytest.fixture
def guarded(site):
    site.set_policy(RULE, listen=None, workers=2)
    return site


@pytest.mark.parametrize("way", ["header", "proxy", "connect"])
def test_a_token_is_needed_as_bearer_or_as_the_basic_password(guarded, origin, way):
    proxy = guarded.serve()
    token = guarded.create_token()
    basic = ["Proxy-Authorization: basic " + base64.b64encode(f"anyone:{token}".encode()).decode()]
    for headers in (bearer(token), basic):
        assert Client(guarded, way, proxy, headers).get().status == 200
    for headers in ([], bearer(token[:-1]), bearer(""), ["Proxy-Authorization: Basic !!!"]):
        client = Client(guarded, way, proxy, headers)
        answer = client.tunnel(f"{HOST}:443")[1] if way == "connect" else client.get()
        assert answer.status == 407 and answer.header("Proxy-Authenticate").startswith("Basic ")
    assert len(origin.requests) == 2 and token not in str(origin.requests) + str(guarded.audit())


def test_each_request_needs_the_token_and_a_retry_works_on_the_same_connection(guarded):
    client = Client(guarded, "header")
    token = guarded.create_token()
    wire = client.connect()
    wire.send(client.head("GET", "/", *bearer(token)) + client.head() + client.head("GET", "/../x"))
    assert [wire.message().status for _ in range(3)] == [200, 407, 407]
    connect = f"CONNECT {HOST}:443 HTTP/1.1\r\nHost: {HOST}:443\r\n"
    wire.send(f"{connect}\r\n{connect}{bearer(token)[0]}\r\n\r\n")
    assert [wire.message().status, wire.head().status] == [407, 200]


def test_curl_uses_it_as_an_ordinary_proxy(guarded):
    guarded.serve()
    ca = guarded.write("ca.pem", guarded.credproxy("ca").stdout)
    guarded.environment["https_proxy"] = f"http://agent:{guarded.create_token()}@127.0.0.1:9090"
    assert guarded.run("curl", "-sS", "--cacert", ca, f"https://{HOST}/").stdout == "hello"


def test_tokens_are_stored_as_digests_and_outlive_the_proxy(guarded):
    token = guarded.create_token()
    digest = hashlib.sha256(token.encode()).hexdigest()
    stored = guarded.folder / "state/tokens" / digest
    assert token not in stored.read_text() and stored.stat().st_mode & 0o777 == 0o600
    listing = guarded.credproxy("token", "list").stdout
    assert digest[:12] in listing and token not in listing
    for _ in range(2):
        client = Client(guarded, "header", headers=bearer(token))
        assert client.get().status == 200
        [worker] = children(client.proxy.pid)
        client.proxy.process.kill()
        client.proxy.wait()
        wait_for(lambda: not is_running(worker))
    assert guarded.decisions()[0]["sandbox"] == f"token:{digest[:12]}"


def test_more_tokens_than_fit_one_control_message(guarded):
    guarded.create_token()
    for number in range(1500):
        guarded.write("state/tokens/" + hashlib.sha256(b"%d" % number).hexdigest(),
                      f'{{"version": 1, "created": {number}, "expires": 9999999999}}')
    proxy = guarded.serve()
    assert [Client(guarded, "header", proxy, bearer(n)).get().status for n in (0, 1499, 1500)] == [200, 200, 407]


def test_the_first_stored_format_opens(guarded):
    guarded.make_folder("state")
    guarded.make_folder("state/tokens")
    guarded.write("state/tokens/" + hashlib.sha256(b"cpx_old").hexdigest(),
                  '{"version": 1, "created": 1798761600, "expires": 9999999999}\n')
    guarded.write("state/tokens/" + "0" * 64, '{"version": 1, "crea')
    client = Client(guarded, "header", headers=bearer("cpx_old"))
    assert client.get().status == 200 and "ignoring the token" in client.proxy.log


@pytest.mark.parametrize("by", ["token", "id"])
def test_revoking_takes_effect_at_once_also_on_open_streams(guarded, origin, by):
    proxy = guarded.serve()
    token, kept = guarded.create_token(), guarded.create_token()
    client = Client(guarded, "connect", proxy, bearer(token))
    tunnel = client.send()
    assert tunnel.message().status == 200
    origin.handle(lambda request, wire: wire.send(chunked_head()))
    stream = client.send()
    assert stream.head().status == 200

    name = token if by == "token" else hashlib.sha256(token.encode()).hexdigest()[:12]
    assert guarded.credproxy("token", "revoke", name).returncode == 0
    tunnel.send(client.head())
    assert tunnel.message().status == 407 and stream.is_closed()
    assert Client(guarded, "header", proxy, bearer(kept)).send().head().status == 200
    assert "no such token" in guarded.credproxy("token", "revoke", name).stderr


def test_a_token_expires(guarded):
    proxy = guarded.serve()
    client = Client(guarded, "header", proxy, bearer(guarded.create_token("--ttl", "2s")))
    assert client.get().status == 200
    wait_for(lambda: client.get().status == 407, 2, interval=0.1)
    assert client.get().refusal == (407, "token_required")
    assert len(guarded.credproxy("token", "list").stdout.splitlines()) == 1
    assert guarded.credproxy("token", "create", "--ttl", "soon").returncode == 2


def test_root_can_make_a_token_for_a_users_proxy(guarded, root_site):
    proxy = guarded.serve()
    root_site.policy = guarded.policy
    assert Client(guarded, "header", proxy, bearer(root_site.create_token())).get().status == 200


@pytest.mark.parametrize("headers, status", [
    (["Host: 127.0.0.1:9090"], 200), (["Host: localhost:9090", "Origin: http://localhost:9090"], 200),
    (["Host: rebound.example.test:9090"], 403), (["Host: localhost:9090", "Origin: https://page.example.test"], 403),
    (["Host: localhost:9090", "Origin: null"], 403),
])
def test_an_anonymous_listener_refuses_what_a_web_page_could_send(site, headers, status):
    site.serve()
    wire = Wire(dial_proxy())
    wire.send("\r\n".join(["GET / HTTP/1.1", f"X-Forward-To: https://{HOST}", *headers, "", ""]))
    assert wire.message().status == status


def test_a_request_with_no_target_is_told_how_to_give_one(site):
    site.serve()
    assert "X-Forward-To" in site.run("curl", "-s", "http://127.0.0.1:9090/").stdout
