"""tcp:// rules and `tls: passthrough`: connections that pass unread."""

import hashlib
import os
import socket
import ssl

import pytest
from support.ingress import WEB_ADDRESS, Client, ask, bearer, dial_proxy, socks_connect
from support.mocks import HOST, OTHER, PRIVATE_V4, PUBLIC_V4, in_namespace, spawn
from support.site import RULE
from support.sockets import make_close_reset
from support.waiting import wait_for
from support.wire import Wire

PASSTHROUGH = {"url": f"https://{HOST}", "tls": "passthrough"}


@pytest.fixture
def server(servers):
    with in_namespace("internet", lambda: socket.create_server(("", 22))) as listener:
        listener.settimeout(10)
        yield listener


def look_up(sandbox, name):
    return ask(sandbox, name)[1]


def open_tunnel(client, host, port):
    """None if it is refused."""
    if client.way == "connect":
        wire, answer = client.tunnel(f"{host}:{port}")
        return wire if answer.status == 200 else None
    if client.way == "socks":
        wire = Wire(dial_proxy())
        return wire if socks_connect(wire, host, port) == 0 else None
    address = look_up(client.sandbox, host) if host[0].isalpha() else host
    return address and Wire(client.sandbox.connect(address, port))


def is_refused(client, host, port):
    try:
        wire = open_tunnel(client, host, port)
    except ConnectionResetError:
        return True
    return not wire or wire.is_closed()


def reasons(site):
    return [line["reason"] for line in site.decisions()]


@pytest.fixture(params=["transparent", "connect", "socks"])
def way(request):
    return request.param


@pytest.mark.parametrize("host", [HOST, PUBLIC_V4])
def test_a_server_speaks_first_and_each_side_closes_by_itself(site, way, server, host):
    site.set_policy(f"tcp://{host}:22")
    near = open_tunnel(Client(site, way), host, 22)
    far = Wire(server.accept()[0])
    assert [(line["url"], line["via"]) for line in site.decisions()] == [(f"tcp://{host}:22", way)]
    far.send("SSH-2.0\r\n")
    assert near.line() == "SSH-2.0"
    data = os.urandom(20 << 20)
    spawn(lambda: near.send(data) or near.socket.shutdown(socket.SHUT_WR))
    assert hashlib.sha256(far.reader.read()).digest() == hashlib.sha256(data).digest()
    spawn(lambda: far.send(data) or far.close())
    assert hashlib.sha256(near.reader.read()).digest() == hashlib.sha256(data).digest()
    ending = wait_for(lambda: site.audit()[1:])[0]
    assert (ending["bytes_up"], ending["bytes_down"], ending.get("error")) == (len(data), len(data) + 9, None)


def test_a_reset_passes_as_a_reset(site, way, server):
    site.set_policy(f"tcp://{HOST}:22")
    near = open_tunnel(Client(site, way), HOST, 22)
    with server.accept()[0] as far:
        far.sendall(b"hi\r\n")
        assert near.line() == "hi"
        make_close_reset(far)
    with pytest.raises(ConnectionResetError):
        near.reader.read()


def test_only_the_named_host_port_and_addresses(site, way, server, resolver):
    resolver.records.update({"inner.test": [PRIVATE_V4], "listed.test": [PRIVATE_V4]})
    site.set_policy(f"tcp://{HOST}:22", f"https://{OTHER}", "tcp://inner.test:22", "tcp://a.denied.test:22",
                    {"url": "tcp://listed.test:22", "addresses": PRIVATE_V4}, deny=["tcp://*.denied.test:22"])
    client = Client(site, way)
    for host in (HOST, "listed.test"):
        near = open_tunnel(client, host, 22)
        server.accept()[0].sendall(b"hi\r\n")
        assert near.line() == "hi"
    for host, port in [(HOST, 23), (OTHER, 22), (PUBLIC_V4, 22), ("a.denied.test", 22), ("inner.test", 22)]:
        assert is_refused(client, host, port), host
    no_rule = "not_http" if way == "transparent" else "not_allowed"
    assert reasons(site) == ["allowed"] * 2 + [no_rule] * 3 + ["deny_rule", "non_public_address"]
    assert set(resolver.queries) == {HOST, "listed.test", "inner.test"}


def test_each_host_keeps_an_address_of_its_own_and_its_web_rules(site, origin):
    addresses = []
    for others in ([], [f"tcp://{OTHER}:22"]):
        site.set_policy(*others, f"tcp://{HOST}:22", RULE)
        addresses.append(look_up(sandbox := site.sandbox(), HOST))
    assert addresses[0] == addresses[1] not in (WEB_ADDRESS, look_up(sandbox, OTHER))
    assert site.shell(f"curl -sS https://{HOST}/").stdout == "hello"
    assert origin.only_request.header("Authorization")


def pinned_get(client, pki, server_name):
    tls = ssl.create_default_context(cafile=pki.ca)  # not the proxy's CA
    tls.check_hostname = bool(server_name)
    near = open_tunnel(client, HOST, 443)
    near.reader.close()
    wire = Wire(tls.wrap_socket(near.socket, server_hostname=server_name))
    wire.send(f"GET / HTTP/1.1\r\nHost: {HOST}\r\nAuthorization: mine\r\n\r\n")
    return wire.message().body


def test_a_client_that_pins_sees_the_origins_own_certificate(site, way, pki, origin):
    site.set_policy(f"https://{HOST}")
    client = Client(site, way)
    with pytest.raises(ssl.SSLCertVerificationError):
        pinned_get(client, pki, HOST)
    client.proxy.stop()

    site.set_policy(PASSTHROUGH, {**RULE, "url": "https://*.wild.test"})
    client = Client(site, way)
    assert pinned_get(client, pki, HOST) == b"hello"
    assert origin.only_request.header("Authorization") == "mine"
    assert site.decisions()[-1]["url"] == f"https://{HOST}"
    for server_name in (OTHER, "a.wild.test", None):
        with pytest.raises(OSError):
            pinned_get(client, pki, server_name)
    assert len(origin.connections) == 1
    # With no CONNECT to disagree with, the second name has a rule, and it is the client that distrusts the proxy.
    expected = ["client_tls", "not_allowed", "not_allowed"] if way == "transparent" else ["host_mismatch"] * 3
    wait_for(lambda: sorted(site.refusals()[1:]) == expected)


def test_a_deny_rule_for_the_host_refuses_the_whole_tunnel(site, pki, origin):
    site.set_policy(PASSTHROUGH, deny=["https://*.example.test/admin"])
    with pytest.raises(OSError):
        pinned_get(Client(site, "connect"), pki, HOST)
    assert reasons(site) == ["deny_rule"] and origin.connections == []
    assert site.credproxy("explain", "GET", f"https://{HOST}/").returncode == 1


def test_a_token_that_is_revoked_between_connect_and_hello_opens_no_tunnel(site, pki, origin):
    site.set_policy(PASSTHROUGH, listen=["127.0.0.1:9090"])
    token = site.create_token()
    client = Client(site, "connect", headers=bearer(token))
    near = open_tunnel(client, HOST, 443)
    assert pinned_get(client, pki, HOST) == b"hello"
    site.credproxy("token", "revoke", token)
    wait_for(lambda: not open_tunnel(client, HOST, 443))
    with pytest.raises(OSError):
        ssl.create_default_context(cafile=pki.ca).wrap_socket(near.socket, server_hostname=HOST)
    assert len(origin.connections) == 1 and set(site.refusals()) == {"token_required"}


def test_half_a_hello_is_audited_and_sends_nothing(site, origin):
    site.set_policy(PASSTHROUGH)
    near = open_tunnel(Client(site, "connect"), HOST, 443)
    near.send(b"\x16\x03\x01\x02\x00\x01")
    near.socket.shutdown(socket.SHUT_WR)
    assert near.is_closed() and reasons(site) == ["malformed"] and origin.connections == []


@pytest.mark.parametrize("rules, problem", [
    ([{**PASSTHROUGH, "secret": "api"}], "no secret, path or methods"),
    ([{**PASSTHROUGH, "methods": "GET"}], "no secret, path or methods"),
    ([{**PASSTHROUGH, "url": f"https://{HOST}/v1"}], "no secret, path or methods"),
    ([{**PASSTHROUGH, "url": f"http://{HOST}"}], "only with an https:// URL"),
    ([PASSTHROUGH, {**RULE, "url": f"https://{HOST}/v1"}], "same host and port"),
    ([RULE, f"tcp://{HOST}:443"], "same host and port"),
    ([{"url": f"tcp://{HOST}:22", "secret": "api"}], "no secret or methods"),
    ([f"tcp://{HOST}"], "a host and a port"),
    (["tcp://*.example.test:22"], "one host"),
    ([f"wss://{HOST}"], "write https://"),
    ([f"ssh://{HOST}"], "tcp://HOST:PORT"),
])
def test_a_rule_that_a_tunnel_could_not_keep_is_an_error(site, rules, problem):
    site.set_policy(*rules)
    result = site.credproxy("check")
    assert result.returncode == 1 and problem in result.stderr


def test_explain_knows_tunnels(site):
    site.set_policy(f"tcp://{HOST}:22", PASSTHROUGH)
    for url in (f"tcp://{HOST}:22", f"https://{HOST}/any"):
        assert "passed on unread" in site.credproxy("explain", "CONNECT", url).stdout
    assert site.credproxy("explain", "CONNECT", f"tcp://{HOST}:23").returncode == 1


def test_quic_is_refused_at_once(site):
    sandbox = site.sandbox()
    with sandbox.connect(WEB_ADDRESS, 443, socket.SOCK_DGRAM) as quic, pytest.raises(PermissionError):
        quic.send(b"initial")
