"""A parent proxy: tinyproxy, and a mock for what it cannot do."""

import base64
import select
import socket

import pytest
from support.ingress import Client, dial_proxy
from support.mocks import HOST, OTHER, PRIVATE_V4, PUBLIC_V4, spawn
from support.site import RULE, SECRET
from support.sockets import is_listening
from support.waiting import wait_for
from support.wire import Wire, reply

PASSWORD = "parent-password"
BASIC = base64.b64encode(f"agent:{PASSWORD}".encode()).decode()


def set_parent(site, *rules, url="http://127.0.0.1:3128", resolve="local", **settings):
    site.write("parent.key", PASSWORD)
    site.set_policy(*rules, secrets={"api": {"file": "api.key"}, "parent": {"file": "parent.key"}}, upstream={
        "ca": site.pki.ca, "resolve": resolve, "proxy": {"url": url, "user": "agent", "secret": "parent", **settings}})
    return Client(site, "connect")


@pytest.fixture
def tinyproxy(site):
    """Gives the requests that it has seen."""
    settings = site.write("tinyproxy.conf", f"Port 3128\nListen 127.0.0.1\nBasicAuth agent {PASSWORD}\n"
                                            f'LogLevel Connect\nLogFile "{site.folder}/parent.log"\n')
    site.start("tinyproxy", "-d", "-c", settings)
    wait_for(lambda: is_listening(3128))
    return lambda: [line.split("): ")[1].rsplit(" ", 1)[0] for line in
                    (site.folder / "parent.log").read_text().splitlines() if "Request (" in line]


@pytest.fixture
def mock_parent():
    with socket.create_server(("127.0.0.1", 3128)) as listener:
        listener.settimeout(10)
        yield lambda: listener.accept()[0]


def test_https_http_and_tcp_go_through_it(site, tinyproxy, origin):
    client = set_parent(site, RULE, f"http://{HOST}", f"tcp://{OTHER}:80")
    assert [client.get().body, client.get().body, client.get("/a?b", port=80).body] == [b"hello"] * 3
    assert client.get(host=OTHER, port=80).body == b"hello"
    assert tinyproxy() == [f"CONNECT {HOST}:443", f"GET http://{HOST}/a?b", f"CONNECT {OTHER}:80"]
    assert origin.requests[0].header("Authorization") == f"Bearer {SECRET}"
    assert BASIC not in str(origin.requests)


def test_a_wrong_password_is_the_operators_problem(site, tinyproxy, origin):
    """tinyproxy answers it with 401. For plain HTTP, nothing tells that from an origin's own answer."""
    client = set_parent(site, RULE, f"http://{HOST}", user="stranger")
    tunnelled, plain = client.get(), client.get(port=80)
    assert tunnelled.refusal == (502, "origin_unreachable") and "it answered 401" in tunnelled.json["error"]
    assert plain.status == 401 and plain.header("Server").startswith("tinyproxy")
    assert tinyproxy() == [f"CONNECT {HOST}:443", f"GET http://{HOST}/"] and origin.connections == []
    client.proxy.stop()
    client = set_parent(site, RULE, f"http://{HOST}")
    assert client.get().body == client.get(port=80).body == b"hello"


def test_exceptions_go_directly(site, tinyproxy, resolver):
    resolver.records["b.wild.test"] = [PRIVATE_V4]
    client = set_parent(site, "https://*.example.test", {"url": "https://*.wild.test", "addresses": PRIVATE_V4},
                        "https://api.github.com", **{"except": [f"{OTHER}, *.github.com", "10.0.0.0/8"]})
    for host in (HOST, OTHER, "a.wild.test", "b.wild.test", "api.github.com"):
        assert client.get(host=host).status == 200
    assert tinyproxy() == [f"CONNECT {HOST}:443", "CONNECT a.wild.test:443"]


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", HOST])
def test_a_secret_for_a_service_on_loopback_never_goes_to_it(site, tinyproxy, resolver, host):
    resolver.records[HOST] = ["127.0.0.1"]
    set_parent(site, {**RULE, "url": f"http://{host}:8000", "addresses": "127.0.0.1"})
    with socket.create_server(("127.0.0.1", 8000)) as service:
        service.settimeout(10)
        near = Wire(dial_proxy())
        near.send(f"GET http://{host}:8000/ HTTP/1.1\r\nHost: {host}:8000\r\n\r\n")
        assert Wire(service.accept()[0]).head().header("Authorization") == f"Bearer {SECRET}"
    assert tinyproxy() == []


def test_the_policy_and_the_address_guard_come_first(site, tinyproxy, resolver):
    resolver.records.update({OTHER: [PRIVATE_V4], "mixed.example.test": [PUBLIC_V4, PRIVATE_V4]})
    client = set_parent(site, "https://*.example.test/yes")
    assert client.get("/no").status == 403
    for host in (OTHER, "mixed.example.test"):
        assert client.get("/yes", host=host).refusal == (403, "address_not_allowed")
    assert client.get("/yes").status == 200
    assert tinyproxy() == [f"CONNECT {HOST}:443"]


def test_when_only_the_parent_can_resolve(site, mock_parent, resolver, origin):
    plain = {**RULE, "url": f"http://{HOST}", "addresses": PRIVATE_V4}
    client = set_parent(site, RULE, plain, "http://localhost", resolve="parent")
    wire = client.send()
    parent = Wire(mock_parent())
    assert parent.head().line == f"CONNECT {HOST}:443 HTTP/1.1"
    parent.send("HTTP/1.1 200 OK\r\n\r\n")
    spawn(origin.serve, parent.socket, 443, origin.requests)
    assert wire.message().body == b"hello"
    for host in (HOST, "localhost"):
        assert client.get(host=host, port=80).refusal == (403, "address_not_allowed")
    assert resolver.queries == []


def test_a_parent_that_speaks_tls(site, mock_parent, origin):
    client = set_parent(site, RULE, url="https://127.0.0.1:3128")
    body = bytes(range(256)) * 20000
    origin.answer(lambda request: reply(body))
    wire = client.send()
    parent = Wire(origin.tls.wrap_socket(mock_parent(), server_side=True))
    assert parent.head().header("Proxy-Authorization") == f"Basic {BASIC}"
    parent.send("HTTP/1.1 200 OK\r\n\r\n")

    def relay(onward):
        """A read takes a whole TLS record, so nothing is left where select cannot see it."""
        other_end = {parent.socket: onward, onward: parent.socket}
        while ready := select.select(list(other_end), [], [], 10)[0]:
            if not (data := ready[0].recv(1 << 20)):
                return
            other_end[ready[0]].sendall(data)

    spawn(relay, socket.create_connection((PUBLIC_V4, 443)))
    assert wire.message().body == body


def test_its_password_and_its_challenge_stay_out_of_the_sandbox(site, mock_parent):
    client = set_parent(site, f"http://{HOST}")
    wire = client.send(port=80)
    parent = Wire(mock_parent())
    parent.send(reply(parent.head().header("Proxy-Authorization").encode(), 503))
    assert wire.message().body.rstrip(b"=") == b"Basic " + b"*" * len(BASIC.rstrip("="))
    wire = client.send(port=80)
    parent.head()
    parent.send(reply(status=407))
    assert wire.message().refusal == (502, "origin_unreachable")


def test_with_the_parent_down_nothing_goes_directly(site, origin):
    answer = set_parent(site, RULE).get()
    assert answer.refusal == (502, "origin_unreachable")
    assert "parent proxy" in answer.json["error"] and "refused" in answer.json["error"]
    assert origin.connections == []
