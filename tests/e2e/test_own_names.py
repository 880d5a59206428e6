"""A sandbox's own names and ports."""

import errno
import socket
from pathlib import Path

import pytest
from support.gvisor import GVISOR, prepare_for_gvisor
from support.ingress import PROXY_ADDRESS, ask
from support.mocks import HOST, PUBLIC_V4, PUBLIC_V6, dns_query
from support.networks import applied, apply, kill_holder
from support.site import RULE

PORT_SETTING = Path("/proc/sys/net/ipv4/ip_unprivileged_port_start")
PTR, TXT, AAAA, SRV = 12, 16, 28, 33
SERVE_AND_CALL = """
import socket, sys
for port in map(int, sys.argv[1:]):
    with socket.create_server(("", port)) as server:
        for name in ("app.localhost", socket.gethostname()):
            socket.create_connection((name, port)).close()
            print(server.accept()[1][0], end=" ")
socket.getaddrinfo(socket.gethostname(), 80)
socket.getfqdn("198.18.0.2")
"""


def serve_and_call(site, ports, *flags):
    result = site.netpolicy("run", "--fail-on-deny", *flags, "/usr/bin/python3", "-c", SERVE_AND_CALL, *ports)
    assert (result.returncode, result.stdout, result.stderr) == (0, "127.0.0.1 " * 2 * len(ports), "")


def test_servers_on_low_ports_are_found_by_the_sandboxs_names(any_site):
    serve_and_call(any_site, [22, 80, 443])
    assert PORT_SETTING.read_text() == "1024\n"


@pytest.mark.engine
def test_the_same_under_gvisor(any_site):
    serve_and_call(prepare_for_gvisor(any_site), [22, 80, 443], *GVISOR)


def test_a_named_network_keeps_the_listeners_port_while_its_holder_is_away(root_site):
    binding = ["/usr/bin/python3", "-c", "import socket; socket.socket(type=socket.SOCK_DGRAM).bind(('', 53))"]
    root_site.serve()
    with applied(root_site):
        serve_and_call(root_site, [80, 443], "--netns", "sandbox")
        sandbox = root_site.sandbox("--netns", "sandbox")
        kill_holder(root_site)
        result = root_site.run("ip", "netns", "exec", "sandbox", "setpriv", "--reuid=1500", *binding)
        assert "PermissionError" in result.stderr and PORT_SETTING.read_text() == "1024\n"
        apply(root_site)
        assert ask(sandbox, "host-proxy") == (0, PROXY_ADDRESS)


def test_a_server_inside_gets_nothing_that_is_meant_for_the_proxy(any_site):
    """It binds by itself, since a test that runs as root could bind any port."""
    any_site.set_policy(RULE, f"http://{HOST}", f"http://{PUBLIC_V4}", f"http://[{PUBLIC_V6}]")
    result = any_site.netpolicy("run", "/usr/bin/python3", "-c", f"""
import select, socket, subprocess
def bind(address, port, kind):
    server = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, kind)
    for option in (socket.SO_REUSEADDR, socket.SO_REUSEPORT):
        server.setsockopt(socket.SOL_SOCKET, option, 1)
    server.bind((address, port))
    return server
servers = [bind("::", port, socket.SOCK_STREAM) for port in (80, 443)]
for server in servers:
    server.listen()
errors = set()
for address in ("0.0.0.0", "127.0.0.1", "::", "::1", "198.18.0.2"):
    for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
        try:
            servers.append(bind(address, 53, kind))
        except OSError as error:
            errors.add(error.errno)
subprocess.run(["curl", "-sS", "https://{HOST}", "http://{HOST}", "http://{PUBLIC_V4}", "http://[{PUBLIC_V6}]"])
print(len(servers), errors, select.select(servers, [], [], 0)[0])""")
    assert (result.stdout, result.stderr) == ("hello" * 4 + f"2 {{{errno.EADDRINUSE}}} []\n", "")


@pytest.mark.parametrize("flags", [[], ["--host-port", "8000"], ["--learn", "learned.yaml"]])
def test_own_names_are_loopback_for_those_who_ask_dns_themselves(site, flags):
    sandbox = site.sandbox("-c", site.policy, *flags)
    for name in ("localhost", "App.LocalHost", "a.b.localhost", "sandbox"):
        assert ask(sandbox, name) == (0, "127.0.0.1"), name
    with sandbox.connect(PROXY_ADDRESS, 53, socket.SOCK_DGRAM) as connection:
        connection.send(query := dns_query("app.localhost", AAAA))
        record = connection.recv(512)[len(query):]
    assert record == b"\xc0\x0c\0\x1c\0\1\0\0\0\x3c\0\x10" + socket.inet_pton(socket.AF_INET6, "::1")
    assert ask(sandbox, "sandbox", AAAA) == ask(sandbox, "app.localhost", TXT) == (0, None)
    sandbox.stop()
    assert "refused" not in sandbox.log


def test_only_those_names_are_own_and_a_rule_comes_first(site):
    site.set_policy({"url": "http://outer.localhost", "addresses": "127.0.0.1"})
    sandbox = site.sandbox()
    assert ask(sandbox, "outer.localhost") == (0, "198.18.0.3")
    for name in ("notlocalhost", "localhost.test", "a.sandbox"):
        assert ask(sandbox, name) == (3, None), name


def test_questions_that_programs_ask_in_passing_are_no_refusals(site):
    sandbox = site.sandbox()
    assert ask(sandbox, f"_https._tcp.{HOST}", SRV) == ask(sandbox, f"_grpc_config.{HOST}", TXT) == (0, None)
    for name in ("2.0.18.198.in-addr.arpa", "2.0.0.127.in-addr.arpa", "10.48.175.192.in-addr.arpa"):
        assert ask(sandbox, name, PTR) == (3, None)
    sandbox.stop()
    assert [line["url"] for line in site.decisions()] == ["dns:10.48.175.192.in-addr.arpa"]
