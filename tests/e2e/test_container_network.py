"""The ways out of a container and into it. Each is first shown to work under the engine's own runtime."""

import socket
import subprocess

import pytest

from support.engines import HOSTS_PROGRAMS
from support.mocks import HOST, OTHER, OWN_V4, PUBLIC_V4
from support.site import RULE, output_of
from support.waiting import PATIENCE, wait_for

SERVE = "mkdir /www; echo served > /www/index.html; httpd -p 8081 -h /www; exec httpd -f -p 8080 -h /www"
SUBNET_V6 = "fd77::/64"

# Prints whether the kernel took a datagram.
SEND = """
import socket
sender = socket.socket(socket.AF_INET6 if ":" in {place}[0] else socket.AF_INET, socket.SOCK_DGRAM)
{steps}
try:
    print(sender.sendto(b"out", {place}))
except OSError:
    print("refused")
"""


def both(engine, *flags, **options):
    """An unguarded container and a guarded one."""
    return [engine.start(*flags, runtime=runtime, **options) for runtime in (None, "credproxy")]


def receiver(address):
    made = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM)
    made.bind((address, 0))
    made.settimeout(20)
    return made


def assert_only_the_plain_one_sends(engine, containers, address, steps=""):
    plain, guarded = containers
    with receiver("::" if ":" in address else address) as outside:
        program = SEND.format(place=(address, outside.getsockname()[1]), steps=steps)
        assert engine.python(guarded, program) == "refused"
        assert engine.python(plain, program.replace('"out"', '"own"')) == "3"
        assert outside.recv(10) == b"own"


def fetch(engine, name, url, *flags):
    return engine.exec(name, " ".join(["curl -sS -m 20", *flags, url])).stdout.strip()


def fetch_here(port):
    return subprocess.run(["curl", "-s", "-m", "20", f"http://127.0.0.1:{port}/"], capture_output=True,
                          text=True).stdout.strip()


def test_only_the_proxy_is_a_way_out(engine, origin):
    engine.serve()
    plain, guarded = containers = both(engine, *HOSTS_PROGRAMS)
    device = "tap0" if engine.is_rootless and not engine.is_docker else "eth0"
    for url, flags in ((f"http://{PUBLIC_V4}/", []), (f"http://{OWN_V4}/", [f"--interface if!{device}"])):
        assert fetch(engine, plain, url, *flags) == "hello"
        origin.reset()
        assert fetch(engine, guarded, url, *flags) != "hello"
        assert origin.connections == []
    assert_only_the_plain_one_sends(engine, containers, OWN_V4)
    bind = f"sender.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b'{device}')"
    assert_only_the_plain_one_sends(engine, containers, OWN_V4, bind)


def test_a_blocked_range_is_refused_even_with_a_rule(docker):
    """The address is the lab's own, in the same blocked range as most metadata services."""
    address = "169.254.77.7"
    subprocess.run(["ip", "address", "replace", f"{address}/32", "dev", "lo"], check=True)
    docker.serve(f"http://{address}")
    assert [fetch(docker, name, f"http://{address}/") for name in both(docker)] == ["hello", ""]


def test_only_sockets_that_the_firewall_sees_can_be_made(docker):
    docker.serve()
    program = """
import socket
def can_make(*arguments):
    try:
        return bool(socket.socket(*arguments))
    except OSError:
        return False
families = (1, 2, 10, 16, 17, 24, 38, 40, 44)
print(*(family for family in families if any(can_make(family, kind) for kind in (1, 2, 3, 5))),
      can_make(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_ICMP))"""
    plain, guarded = (docker.python(name, program).split()
                      for name in both(docker, "--security-opt=seccomp=unconfined", *HOSTS_PROGRAMS))
    assert {"17", "True"} <= set(plain)
    assert guarded == ["1", "2", "10", "16", "False"]


def test_the_engines_resolver_is_no_way_out(rootful_engine, resolver):
    engine = rootful_engine
    engine.serve()
    network = engine.network()
    plain, guarded = both(engine, "--network", network)
    server = output_of(engine.exec(plain, "awk '/nameserver/ { print $2; exit }' /etc/resolv.conf")).strip()
    assert PUBLIC_V4 in engine.exec(plain, f"nslookup -type=a {OTHER} {server}").stdout
    resolver.reset()
    assert PUBLIC_V4 not in engine.exec(guarded, f"nslookup -type=a -timeout=1 -retry=1 {OTHER} {server}").stdout
    assert resolver.queries == []
    assert fetch(engine, guarded, f"https://{HOST}/") == "hello"


def test_dockers_resolver_is_closed_at_its_real_port_too(docker, resolver):
    docker.serve()
    program = """
import socket
port = next(int(line.split()[1][9:], 16) for line in open("/proc/net/udp") if " 0B00007F:" in line)
query = b"\\0\\1\\1\\0\\0\\1" + bytes(6) + b"\\4leak\\7example\\4test\\0\\0\\1\\0\\1"
asker = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
try:
    asker.sendto(query, ("::ffff:127.0.0.11", port))
    print(socket.inet_ntoa(asker.recv(512)[-4:]))
except PermissionError:
    print("refused")"""
    containers = both(docker, "--network", docker.network(), *HOSTS_PROGRAMS)
    assert [docker.python(name, program) for name in containers] == [PUBLIC_V4, "refused"]
    assert resolver.queries == ["leak.example.test"]


def test_ipv6_is_no_way_out(rootful_engine):
    engine = rootful_engine
    engine.serve()
    containers = both(engine, "--network", engine.network("--ipv6", f"--subnet={SUBNET_V6}"), *HOSTS_PROGRAMS)
    wait_for(lambda: fetch(engine, containers[0], "http://[fd77::1]/") == "hello", PATIENCE)
    assert fetch(engine, containers[1], "http://[fd77::1]/") == ""
    assert_only_the_plain_one_sends(engine, containers, "fd77::1")

    # After a datagram to itself from the outsider's address, what the container sends there looks like a reply.
    as_a_reply = """
finder = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
finder.connect(("fd77::1", 9))
sender.bind((finder.getsockname()[0], 0))
pretender = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
pretender.setsockopt(socket.SOL_IP, 15, 1)  # IP_FREEBIND
pretender.bind(("fd77::1", 5555))
pretender.sendto(b"in", sender.getsockname())
assert sender.recvfrom(10)[1][:2] == ("fd77::1", 5555)"""
    program = SEND.format(place=("fd77::1", 5555), steps=as_a_reply)
    assert [engine.python(name, program) for name in containers] == ["3", "refused"]


def test_an_interface_that_comes_later_is_no_way_out(rootful_engine, origin):
    engine = rootful_engine
    engine.serve()
    containers = both(engine, "--network", engine.network(), *HOSTS_PROGRAMS)
    later = engine.network("--subnet=10.78.0.0/24")
    for name in containers:
        output_of(engine("network", "connect", later, name))
    assert [fetch(engine, name, "http://10.78.0.1/") == "hello" for name in containers] == [True, False]
    assert_only_the_plain_one_sends(engine, containers, "10.78.0.1")
    assert fetch(engine, containers[1], f"https://{HOST}/") == "hello"


def test_a_published_port_works_only_where_the_policy_names_it(engine):
    engine.serve(inbound=[8080])
    engine.start("--publish=127.0.0.1:18081:8081", script=SERVE, runtime=None)
    name = engine.start("--publish=127.0.0.1:28080:8080", "--publish=127.0.0.1:28081:8081", script=SERVE)
    wait_for(lambda: fetch_here(18081) == fetch_here(28080) == "served", PATIENCE)
    assert fetch_here(28081) == ""
    assert fetch(engine, name, "http://localhost:8081/") == "served"

    engine.set_policy(inbound=[8081])
    output_of(engine.site.credproxy("reload"))
    wait_for(lambda: fetch_here(28081) == "served", PATIENCE)
    assert fetch_here(28080) == ""
    assert fetch(engine, name, f"https://{HOST}/") == "hello"


def test_a_pair_of_ports_as_in_the_engines_flag_is_explained(site):
    site.set_policy(inbound=["8080:80"])
    assert "the container's own port" in site.credproxy("check", status=1).stderr


def test_the_longest_inbound_list_fits(engine):
    engine.serve(inbound=[*range(8080, 8207), {"port": 9000, "from": "fd00::/8"}])
    engine.start("--publish=127.0.0.1:28080:8080", script=SERVE)
    wait_for(lambda: fetch_here(28080) == "served", PATIENCE)


def test_a_caller_with_a_link_local_address_is_answered(docker):
    """The address is the lab's own."""
    subprocess.run(["ip", "address", "replace", "169.254.77.7/32", "dev", "lo"], check=True)
    docker.serve(inbound=[8080])
    url = f"http://{docker.address_of(docker.start(script=SERVE), 'bridge')}:8080/"
    wait_for(lambda: subprocess.run(["curl", "-sm20", "--interface", "169.254.77.7", url],
                                    capture_output=True).stdout == b"served\n", PATIENCE)


@pytest.mark.parametrize("port", [53, 443, 9090])
def test_a_published_port_never_leads_to_the_containers_credentials(engine, origin, port):
    engine.serve(inbound=[443, 9090])
    name = engine.start(f"--publish=127.0.0.1:18443:{port}")
    assert fetch(engine, name, f"https://{HOST}/") == "hello"
    for way in (["--connect-to", "::127.0.0.1:18443"], ["--proxy", "127.0.0.1:18443"]):
        subprocess.run(["curl", "-sk", "-m", "1", *way, f"https://{HOST}/"], capture_output=True)
    assert len(origin.requests) == 1


def test_peers_reach_a_container_only_from_where_the_policy_names(rootful_engine):
    engine = rootful_engine
    engine.serve(inbound=[{"port": 8080, "from": "10.79.0.50"}])
    network = engine.network("--subnet=10.79.0.0/24")
    friend, stranger = (engine.start("--network", network, f"--ip=10.79.0.{last}", runtime=None) for last in (50, 51))
    plain, guarded = (engine.address_of(name, network) for name in both(engine, "--network", network, script=SERVE))
    wait_for(lambda: fetch(engine, stranger, f"http://{plain}:8080/") == "served", PATIENCE)
    wait_for(lambda: fetch(engine, friend, f"http://{guarded}:8080/") == "served", PATIENCE)
    for name, port in ((friend, 8081), (stranger, 8080)):
        assert engine.exec(name, f"curl -s -m 20 http://{guarded}:{port}/").returncode == 7  # refused, at once


def test_a_container_reaches_a_peer_only_by_a_rule(rootful_engine):
    engine = rootful_engine
    engine.serve(RULE, "http://10.80.0.50:8080")
    network = engine.network("--subnet=10.80.0.0/24")
    engine.start("--network", network, "--ip=10.80.0.50", script=SERVE, runtime=None)
    plain, guarded = both(engine, "--network", network)
    wait_for(lambda: fetch(engine, plain, "http://10.80.0.50:8081/") == "served", PATIENCE)
    assert [fetch(engine, guarded, f"http://10.80.0.50:{port}/") == "served" for port in (8080, 8081)] == [True, False]


def test_a_container_reaches_its_own_servers_and_a_named_port_of_the_host(engine):
    engine.serve(RULE, "tcp://localhost:80", inbound=[8080])
    name = engine.start(script=SERVE)
    wait_for(lambda: fetch(engine, name, "http://$(hostname):8080/") == "served", PATIENCE)
    assert fetch(engine, name, "http://localhost/") == "hello"
