"""Secrets that a token endpoint or a command makes."""

import base64
import json
import socket
import threading
import time
from urllib.parse import parse_qsl

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from support.ingress import Client, value_sent
from support.mocks import HOST, OTHER, spawn
from support.processes import await_idle, children, is_running, kill_worker, worker_of
from support.service import Service
from support.site import RULE, SECRET
from support.waiting import wait_for
from support.wire import json_reply, reply


@pytest.fixture
def endpoint(origin):
    """Its tokens are minted-1, minted-2 and so on."""
    def mint(request):
        return json_reply({"access_token": f"minted-{len(service.requests)}", "expires_in": service.lifetime})

    with Service(mint, origin.tls) as service:
        service.mint, service.lifetime = mint, 3600
        yield service


@pytest.fixture(scope="module")
def rsa_key():
    key = rsa.generate_private_key(65537, 2048)
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL,
                            serialization.NoEncryption())
    return pem.decode(), key.public_key()


def use(site, secret, **settings):
    site.set_policy(RULE, f"https://{OTHER}", secrets={"api": secret, "input": {"file": "api.key"}}, **settings)


def oauth2(endpoint, **options):
    return {"oauth2": {"token_url": f"{endpoint.url}/token", "client_id": "my app",
                       **(options or {"client_secret": "input"})}}


def form(request):
    return dict(parse_qsl(request.body.decode()))


@pytest.mark.parametrize("place", ["basic", "body"])
def test_client_credentials(site, origin, endpoint, place):
    site.write("api.key", "p:ss+/word")
    use(site, oauth2(endpoint, client_secret="input", client_auth=place, scopes=["read", "write"],
                     parameters={"audience": "https://a.test/?b=c"}))
    assert value_sent(Client(site, "header"), origin) == "minted-1"
    [request] = endpoint.requests
    assert form(request) == {"grant_type": "client_credentials", "scope": "read write",
                             "audience": "https://a.test/?b=c",
                             **({"client_id": "my app", "client_secret": "p:ss+/word"} if place == "body" else {})}
    basic = "Basic " + base64.b64encode(b"my%20app:p%3Ass%2B%2Fword").decode()
    assert request.header("Authorization") == (basic if place == "basic" else None)


def test_interim_replies_of_an_endpoint_are_passed_over(site, origin, endpoint):
    interim = b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"
    endpoint.make_reply = lambda request: interim + endpoint.mint(request)
    use(site, oauth2(endpoint))
    assert value_sent(Client(site, "header"), origin) == "minted-1"


def test_dead_addresses_of_an_endpoint_do_not_use_up_its_time(site, origin, resolver, endpoint):
    """One refuses, and one has a full queue, so it never answers."""
    resolver.records["login.example.test"] = ["127.0.0.3", "127.0.0.2", "127.0.0.4"]
    with socket.create_server(("127.0.0.2", endpoint.port), backlog=0) as silent, \
            socket.create_connection(silent.getsockname()), \
            socket.create_server(("127.0.0.4", endpoint.port)) as living:
        spawn(lambda: endpoint.serve(living.accept()[0]))
        endpoint.url = f"https://login.example.test:{endpoint.port}"
        use(site, oauth2(endpoint))
        assert value_sent(Client(site, "header"), origin) == "minted-1"


def test_many_waiting_requests_cause_one_fetch(site, origin, endpoint):
    all_are_waiting = threading.Event()
    endpoint.make_reply = lambda request: all_are_waiting.wait(20) and endpoint.mint(request)
    use(site, oauth2(endpoint), workers=2)
    client = Client(site, "header")
    wires = [client.send() for _ in range(40)]
    for pid in worker_of(client.proxy), client.proxy.pid:
        await_idle(pid)
    all_are_waiting.set()
    assert [wire.message().status for wire in wires] == [200] * 40
    assert len(endpoint.requests) == 1


def test_a_token_in_use_is_renewed_ahead_and_an_idle_one_is_not(site, origin, endpoint):
    endpoint.lifetime = "3"
    use(site, oauth2(endpoint))
    client = Client(site, "header")
    assert value_sent(client, origin) == "minted-1"
    time.sleep(0.7)  # only a request well after the first eighth of its life counts as use
    assert value_sent(client, origin) == "minted-1"
    wait_for(lambda: len(endpoint.requests) == 2, 2)
    time.sleep(3)  # the whole life of the second, which a request would put to use
    assert len(endpoint.requests) == 2 and value_sent(client, origin) == "minted-3"


def test_a_401_drops_the_value_at_a_bounded_rate_and_the_old_one_stays_masked(site, origin, endpoint):
    use(site, oauth2(endpoint), workers=2)
    origin.answer(lambda request: reply(b"minted-1 minted-2", 401, ["Set-Cookie: login=1"]))
    client = Client(site, "header")
    assert value_sent(client, origin, 401) == "minted-1"
    wait_for(lambda: value_sent(client, origin, 401) == "minted-2", 2)
    answers = [client.get() for _ in range(30)]
    assert len(endpoint.requests) == 2
    assert (answers[-1].status, answers[-1].body, answers[-1].header("Set-Cookie")) == (401, b"******** ********", None)
    assert client.get(host=OTHER).header("Set-Cookie") == "login=1"


@pytest.mark.parametrize("answer, cause", [
    (json_reply({"error": "invalid_client", "error_description": f"{SECRET} is wrong"}, 401), "invalid_client"),
    (json_reply({"error": "invalid_scope"}), "invalid_scope"), (reply(b"<html>", 502), "status 502"),
    (json_reply({"access_token": "a\r\nX-Injected: 1"}), "more than one line"), (b"nonsense\r\n\r\n", "malformed"),
    (reply(b"", 302, [f"Location: https://{OTHER}/"]), "status 302"),
], ids=["refused", "error-as-200", "outage", "lines", "malformed", "redirect"])
def test_a_failure_gives_503_and_is_not_hammered(site, origin, endpoint, answer, cause):
    endpoint.make_reply = lambda request: answer
    use(site, oauth2(endpoint))
    client = Client(site, "header")
    assert [client.get().refusal for _ in range(10)] == [(503, "secret_unavailable")] * 10
    assert cause in client.proxy.log and len(endpoint.requests) <= 2 and origin.connections == []


def test_a_new_worker_masks_the_previous_value_too(site, origin, endpoint):
    use(site, oauth2(endpoint))
    origin.answer(lambda request: reply(b"minted-1", 401))
    client = Client(site, "header")
    assert [value_sent(client, origin, 401) for _ in range(2)] == ["minted-1", "minted-2"]
    kill_worker(client.proxy)
    assert client.get().body == b"********"


def test_in_an_outage_a_token_serves_until_just_before_it_expires(site, origin, endpoint):
    endpoint.lifetime = 4
    use(site, oauth2(endpoint))
    client = Client(site, "header")
    assert value_sent(client, origin) == "minted-1"
    endpoint.make_reply = lambda request: reply(status=503)
    wait_for(lambda: client.get().status == 503, 4, interval=0.05)
    assert "cannot be refreshed, and serves for" in client.proxy.log


def test_the_endpoint_is_reached_through_the_parent_proxy(site):
    with Service(lambda request: reply(status=403)) as parent:
        use(site, {"oauth2": {"token_url": f"https://{OTHER}/token", "client_id": "a", "client_secret": "input"}},
            upstream={"proxy": parent.url})
        client = Client(site, "header")
        assert client.get().status == 503 and "the parent proxy: it answered 403" in client.proxy.log
    assert parent.requests[0].line == f"CONNECT {OTHER}:443 HTTP/1.1"


def test_a_reply_as_a_form(site, origin, endpoint):
    endpoint.make_reply = lambda request: reply(b"access_token=a%2Bb&expires_in=60&scope=")
    use(site, oauth2(endpoint))
    assert value_sent(Client(site, "header"), origin) == "a+b"


def test_the_endpoints_certificate_is_verified(site, endpoint):
    use(site, oauth2(endpoint), upstream=None)
    client = Client(site, "header")
    assert client.get().status == 503 and "TLS failed" in client.proxy.log and endpoint.requests == []


def test_a_rotated_refresh_token_outlives_the_proxy(site, origin, endpoint):
    valid = [SECRET]

    def rotate(request):
        if form(request) != {"grant_type": "refresh_token", "refresh_token": valid[-1], "client_id": "my app"}:
            return json_reply({"error": "invalid_grant"}, 400)
        valid.append(f"refresh-{len(valid)}")
        return json_reply({"access_token": f"minted-{len(valid)}", "refresh_token": valid[-1]})

    endpoint.make_reply = rotate
    use(site, oauth2(endpoint, refresh_token="input"))
    client = Client(site, "header")
    assert value_sent(client, origin) == "minted-2"
    client.proxy.process.kill()
    launchers = [site.start("netpolicy", "run", "-c", site.policy, "--", "curl", "-fso/dev/null", f"https://{HOST}/")
                 for _ in range(3)]
    assert [launcher.wait() for launcher in launchers] == [0] * 3
    [record] = [path for path in (site.folder / "state/refresh-tokens").iterdir() if not path.suffix]
    assert json.loads(record.read_text()) == {"version": 1, "refresh_token": "refresh-4"}
    assert record.stat().st_mode & 0o777 == 0o600

    valid.append("after-a-new-login")
    site.write("api.key", valid[-1])
    assert site.shell(f"curl -s https://{HOST}/").stdout == "hello"


def test_a_google_service_account(site, origin, endpoint, rsa_key):
    site.write("api.key", json.dumps({"client_email": "bot@project.test", "private_key": rsa_key[0],
                                      "token_uri": f"{endpoint.url}/token"}, indent=2))
    use(site, {"google": {"key": "input", "scopes": ["a", "b"], "subject": "someone@example.test"}})
    assert value_sent(Client(site, "header"), origin) == "minted-1"
    sent = form(endpoint.requests[0])
    claims = jwt.decode(sent["assertion"], rsa_key[1], ["RS256"], audience="https://oauth2.googleapis.com/token")
    assert sent["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer"
    assert (claims["iss"], claims["scope"], claims["sub"]) == ("bot@project.test", "a b", "someone@example.test")


def test_a_github_app(site, origin, endpoint, rsa_key):
    expiry = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 3600))
    endpoint.make_reply = lambda request: json_reply({"token": "ghs_minted", "expires_at": expiry}, 201)
    use(site, {"github_app": {"app_id": 12, "installation_id": 34, "private_key": "input",
                              "api_url": f"{endpoint.url}/api/v3", "repositories": ["acme/site", "docs"],
                              "permissions": {"contents": "read"}}})
    client = Client(site, "header")
    assert client.get().status == 503 and "not an unencrypted RSA key" in client.proxy.log
    site.write("api.key", rsa_key[0])
    wait_for(lambda: client.get().status == 200, interval=0.1)
    assert origin.only_request.header("Authorization") == "Bearer ghs_minted"
    [request] = endpoint.requests
    assert request.target == "/api/v3/app/installations/34/access_tokens"
    assert request.json == {"repositories": ["site", "docs"], "permissions": {"contents": "read"}}
    assert jwt.decode(request.header("Authorization")[7:], rsa_key[1], ["RS256"])["iss"] == "12"


def test_a_command_runs_beside_the_policy_with_no_shell_and_again_after_refresh(site, origin):
    site.write("mint", '#!/bin/sh\necho >> runs; echo "$1-$(wc -l < runs)"', 0o700)
    use(site, {"command": ["./mint", "$HOME;*"], "refresh": "1s"})
    client = Client(site, "header")
    assert [value_sent(client, origin) for _ in range(3)] == ["$HOME;*-1"] * 3
    wait_for(lambda: value_sent(client, origin) == "$HOME;*-2", interval=0.1)


@pytest.mark.parametrize("command, cause", [
    (["sh", "-c", "cat api.key; cat api.key >&2; exit 3"], "exited with status 3"), (["true"], "it is empty"),
    (["sleep", "20"], "did not finish within 0.5 s"), (["absent"], "no program absent"), (["yes"], "printed more than"),
])
def test_a_command_that_fails(site, command, cause):
    use(site, {"command": command, "timeout": "500ms"})
    client = Client(site, "header")
    assert client.get().refusal == (503, "secret_unavailable") and cause in client.proxy.log
    assert len(list(filter(is_running, children(client.proxy.pid)))) == 1


@pytest.mark.parametrize("secrets, cause", [
    ({"api": {"oauth2": {"token_url": f"https://{HOST}", "client_id": "a", "client_secret": "api"}}}, "from itself"),
    ({"api": {"oauth2": {"token_url": f"http://{HOST}", "client_id": "a", "client_secret": "api"}}}, "must be https"),
    ({"api": {"command": "gh auth token"}}, "no shell"),
    ({"api": {"file": "api.key"}, "other": {"google": {"key": "api", "scopes": "a"}}}, "no rule may send it"),
])
def test_mistakes_in_the_policy(site, secrets, cause):
    site.set_policy(secrets=secrets)
    result = site.credproxy("check")
    assert result.returncode == 1 and cause in result.stderr
