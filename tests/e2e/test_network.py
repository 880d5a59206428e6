"""What the network looks like from inside a sandbox."""

import os
import signal
import socket
import struct

import pytest
from support.ingress import PROXY_ADDRESS, PUBLIC_WEB_ADDRESS, Client, ask
from support.mocks import HOST, OTHER, PRIVATE_V4, PUBLIC_V4, PUBLIC_V6, dns_query, dns_result, in_namespace
from support.processes import children
from support.site import RULE
from support.waiting import wait_for
from support.wire import Wire


def test_dns_is_answered_from_the_policy_and_never_leaves(site, resolver):
    site.set_policy(RULE, "https://*.wild.test", deny=["https://bad.wild.test"])
    sandbox = site.sandbox()
    for server in (PROXY_ADDRESS, PUBLIC_V4, PUBLIC_V6, "127.0.0.53", "::1"):
        assert ask(sandbox, HOST.upper(), server=server) == (0, PUBLIC_WEB_ADDRESS)
    assert ask(sandbox, "host-proxy") == (0, PROXY_ADDRESS)
    assert ask(sandbox, "data.a.wild.test") == (0, PUBLIC_WEB_ADDRESS)
    assert [ask(sandbox, HOST, kind) for kind in (28, 16, 65)] == [(0, None)] * 3
    for name in (OTHER, f"data.{HOST}", "wild.test", "bad.wild.test", "a\x1b[2J\n.test"):
        assert ask(sandbox, name) == (3, None), name
    sandbox.stop()
    assert resolver.queries == []
    assert [line["url"] for line in site.decisions()][::4] == [f"dns:{OTHER}", "dns:a%1B[2J%0A.test"]
    assert "\x1b" not in sandbox.log and len(sandbox.log.splitlines()) == 6


def test_a_guard_against_ssrf_passes_public_hosts_and_still_stops_internal_ones(site, resolver):
    """As such guards do, it connects to the very address that it has checked."""
    resolver.records[OTHER] = [PRIVATE_V4]
    site.set_policy(RULE, {"url": f"https://{OTHER}", "addresses": PRIVATE_V4})
    result = site.netpolicy("run", "/usr/bin/python3", "-uc", f"""
import ipaddress, socket, subprocess
for name in ("{HOST}", "{OTHER}"):
    address = ipaddress.ip_address(socket.gethostbyname(name))
    print("", address.is_global, address.is_private, end=" ")
    for way in ([], ["-x", "socks5://host-proxy:9090"]):
        subprocess.run(["curl", "-sS", *way, "--resolve", f"{{name}}:443:{{address}}", "https://" + name])""")
    assert (result.stdout, result.stderr) == (" True False hellohello False True hellohello", "")


def test_dns_over_tcp_and_malformed_queries(site):
    sandbox = site.sandbox()
    wire = Wire(sandbox.connect(PUBLIC_V4, 53))
    queries = [dns_query(HOST), b"short", dns_query(OTHER), dns_query(HOST)[:-3], dns_query(HOST)]
    wire.send(b"".join(struct.pack(">H", len(query)) + query for query in queries))
    answers = [dns_result(wire.exactly(struct.unpack(">H", wire.exactly(2))[0])) for _ in range(4)]
    assert answers == [(0, PUBLIC_WEB_ADDRESS), (3, None), (1, None), (0, PUBLIC_WEB_ADDRESS)]


@pytest.mark.parametrize("address", [PUBLIC_V4, PRIVATE_V4, PUBLIC_V6])
def test_udp_is_refused_at_once(site, address):
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    with in_namespace("internet", lambda: socket.socket(family, socket.SOCK_DGRAM)) as server:
        server.bind((address, 443))
        server.settimeout(5)
        socket.socket(family, socket.SOCK_DGRAM).sendto(b"from the lab", (address, 443))
        assert server.recv(100) == b"from the lab"
        sandbox = site.sandbox()
        with pytest.raises(PermissionError):
            sandbox.connect(address, 443, socket.SOCK_DGRAM).send(b"from inside")
    sandbox.stop()
    assert "refused 1 packet of neither TCP nor DNS" in sandbox.log


@pytest.mark.parametrize("greeting", [b"", b"SSH-2.0-client\r\n", b"\0\0\0\x08binary"])
@pytest.mark.parametrize("address", [PUBLIC_V4, PUBLIC_V6])
def test_other_tcp_is_refused_without_a_long_wait(site, address, greeting):
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    with in_namespace("internet", lambda: socket.create_server((address, 22), family=family)) as server:
        with socket.create_connection((address, 22), 5):
            server.accept()[0].close()
        sandbox = site.sandbox()
        wire = Wire(sandbox.connect(address, 22))
        wire.send(greeting)
        assert wire.message().refusal == (400, "malformed") if greeting else wire.is_closed()
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    sandbox.stop()
    assert ":22: this is neither HTTP nor TLS" in sandbox.log


def test_a_blocked_range_is_refused_and_counted(site):
    """The address is the lab's own, in the same blocked range as most metadata services."""
    address = "169.254.77.7"
    os.system(f"ip address replace {address}/32 dev lo")
    assert site.run("curl", "-s", f"http://{address}/").stdout == "hello"
    sandbox = site.sandbox("--allow", f"http://{address}")
    with pytest.raises(ConnectionRefusedError):
        sandbox.connect(address, 80)
    sandbox.stop()
    assert "refused 1 packet to metadata or link-local addresses" in sandbox.log


@pytest.mark.parametrize("bound, dialled", [("127.0.0.1", "127.0.0.1"), ("::1", "::1"), ("0.0.0.0", "198.18.0.2")])
def test_the_sandboxs_own_servers_work(site, bound, dialled):
    sandbox = site.sandbox()
    family = socket.AF_INET6 if ":" in bound else socket.AF_INET
    server, receiver = sandbox.borrow(family), sandbox.borrow(family, socket.SOCK_DGRAM)
    server.bind((bound, 9090))
    server.listen()
    receiver.bind((bound, 9090))
    sandbox.connect(dialled, 9090).send(b"tcp")
    sandbox.connect(dialled, 9090, socket.SOCK_DGRAM).send(b"udp")
    assert server.accept()[0].recv(9) + receiver.recv(9) == b"tcpudp"
    wire = Wire(sandbox.connect(PROXY_ADDRESS, 9090))
    wire.send(f"GET https://{HOST}/ HTTP/1.0\r\n\r\n")
    assert wire.message().body == b"hello"


def test_sandboxes_cannot_reach_each_other_or_the_hosts_loopback(site):
    site.serve()
    first, second = (site.sandbox("--proxy", site.control) for _ in range(2))
    server = first.borrow()
    server.bind(("0.0.0.0", 8000))
    server.listen()
    first.connect("198.18.0.2", 8000)
    for address, port in [("198.18.0.2", 8000), ("127.0.0.1", 8000), ("127.0.0.1", 9090), ("127.0.0.1", 80)]:
        with pytest.raises(ConnectionRefusedError):
            second.connect(address, port)


def test_an_allowed_name_on_the_proxys_port_is_not_the_proxy(site):
    site.set_policy(f"http://{HOST}:9090")
    site.shell(f"curl -s http://{HOST}:9090/")
    assert [(line["via"], line["decision"]) for line in site.decisions()] == [("transparent", "allow")]


def assert_fails_closed(sandbox):
    wait_for(lambda: ask(sandbox, HOST) == (2, None))
    with pytest.raises(ConnectionError):
        sandbox.connect(PUBLIC_WEB_ADDRESS, 443).recv(1)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_sandbox_fails_closed_and_recovers_with_its_shared_proxy(site, ending):
    client = Client(site, "transparent")
    assert client.get().status == 200
    client.proxy.process.send_signal(ending)
    client.proxy.wait()
    assert_fails_closed(client.sandbox)
    site.serve()
    assert client.get().status == 200
    assert len({line["sandbox"] for line in site.decisions()}) == 1


def test_a_sandbox_fails_closed_when_its_private_proxy_dies(site):
    sandbox = site.sandbox()
    assert ask(sandbox, HOST) == (0, PUBLIC_WEB_ADDRESS)
    os.kill(children(sandbox.pid)[0], signal.SIGKILL)
    assert_fails_closed(sandbox)
    assert sandbox.stop() == 0 and "the proxy was not running" in sandbox.log


def test_the_hosts_firewall_neither_matters_nor_changes(root_site):
    """The origin is on loopback, which a host's firewall lets through."""
    root_site.set_policy({**RULE, "url": "https://127.0.0.1"})
    root_site.run("nft", "-f", "-", check=True, input="""table inet host {
        chain input { type filter hook input priority 0; policy drop; iif lo accept; }
        chain forward { type filter hook forward priority 0; policy drop; }
    }""")
    try:
        before = root_site.run("nft", "list", "ruleset").stdout
        assert root_site.shell("curl -sS host-proxy:9090 -H 'X-Forward-To: https://127.0.0.1'").stdout == "hello"
        assert root_site.run("nft", "list", "ruleset").stdout == before
    finally:
        root_site.run("nft", "delete", "table", "inet", "host", check=True)
