"""Guarded interfaces, and containers that join a named network. Each guard is first shown to be needed."""

import errno
import json
import os
import re
import select
import signal
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from support.ingress import CALL_BY_HEADER, PUBLIC_WEB_ADDRESS
from support.mocks import HOST, OTHER, OWN_V4, OWN_V6, PUBLIC_V4, PUBLIC_V6, dns_query, dns_result, in_namespace
from support.networks import apply, holder, kill_holder
from support.processes import is_running
from support.router import FORWARDING, GATEWAY, GATEWAY_V6, NETWORK, ip, switch
from support.site import RULE, SECRET
from support.waiting import wait_for

BRIDGE, BRIDGE_HARDWARE = "guests0", "02:00:00:00:77:01"
BRIDGE_FILTERS = [f"net/bridge/bridge-nf-call-{name}" for name in ("iptables", "ip6tables")]
ADDRESS_PROBING = ["net/ipv6/conf/default/accept_dad"]  # it would keep IPv6 off a new link for a second or two
SAVE_FIREWALL = "nft list ruleset | sed '/^table [a-z]* credproxy/,/^}/d'"


def nft(script):
    return subprocess.run(["nft", "--stateless", script], stdout=subprocess.PIPE, text=True, check=True).stdout


def kernel_filters_bridges():
    rule = 'add table bridge t; add chain bridge t c; add rule bridge t c meta ibrname "x"'
    return subprocess.run(["nft", "--check", rule], capture_output=True).returncode == 0


def routing():
    return subprocess.getoutput("ip rule; ip -6 rule; ip route show table all | grep 198.18")


def run_container(site, namespace, script, name_server=GATEWAY):
    """Under crun, on the host's /usr, trusting the shared proxy's CA."""
    bundle = site.folder / f"bundle-{len(list(site.folder.glob('bundle-*')))}"
    (bundle / "root/etc").mkdir(parents=True)
    (bundle / "root/etc/resolv.conf").write_text(f"nameserver {name_server}\n")
    (bundle / "root/etc/ca.pem").write_text(site.credproxy("ca").stdout)
    binds = [{"destination": path, "source": path, "type": "bind", "options": ["bind", "ro"]}
             for path in ("/usr", "/bin", "/lib", "/lib64") if os.path.exists(path)]
    (bundle / "config.json").write_text(json.dumps({
        "ociVersion": "1.0.2", "root": {"path": "root"},
        "process": {"args": ["sh", "-c", script], "cwd": "/", "user": {"uid": 0, "gid": 0},
                    "env": ["PATH=/usr/bin:/bin", "CURL_CA_BUNDLE=/etc/ca.pem"]},
        "mounts": [{"destination": "/proc", "type": "proc"}, {"destination": "/dev", "type": "tmpfs"}, *binds],
        "linux": {"namespaces": [{"type": "pid"}, {"type": "mount"},
                                 {"type": "network", "path": f"/run/netns/{namespace}"}]}}))
    # crun refuses a mix of cgroup versions even when it is to use none, so it is shown just one.
    return site.run("unshare", "--mount", "sh", "-ec", f"""
        [ -e /sys/fs/cgroup/cgroup.procs ] || mount -t cgroup2 -o ro none /sys/fs/cgroup
        crun --cgroup-manager=disabled run --bundle {bundle} {bundle.name}""")


class Guest:
    """A network namespace on the bridge, whose sockets the test can use."""

    def __init__(self, number):
        self.name, self.address, self.address_v6 = f"guest{number}", f"10.77.0.{number}", f"fd77::{number}"
        ip(f"netns add {self.name}")
        in_namespace(self.name, lambda: switch(ADDRESS_PROBING, False))
        ip(f"link add {self.name} up master {BRIDGE} type veth peer name eth0 netns {self.name}")
        ip(f"""address add {self.address}/24 dev eth0
               address add {self.address_v6}/64 dev eth0 nodad
               link set eth0 up
               route add default via {GATEWAY}
               route add ::/0 via {GATEWAY_V6}""", "-netns", self.name)


def open_socket(namespace, address, kind):
    """None is the host's namespace."""
    def make():
        return socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, kind)

    made = in_namespace(namespace, make) if namespace else make()
    made.settimeout(10)
    return made


def open_server(namespace, address, kind=socket.SOCK_STREAM):
    server = open_socket(namespace, address, kind)
    server.bind((address, 0))
    if kind == socket.SOCK_STREAM:
        server.listen()
    return server


def let_packets_land():
    """Talks with each guest and the other host. Whatever was sent before has then arrived, or been dropped."""
    for namespace, address in [("guest2", "10.77.0.2"), ("guest3", "10.77.0.3"), ("internet", PUBLIC_V4)]:
        with open_server(namespace, address) as server, socket.create_connection(server.getsockname(), 10) as near, \
                server.accept()[0] as far:
            for sender, receiver in (near, far), (far, near):
                sender.send(b"!")
                assert receiver.recv(1) == b"!"


def readable(*sockets):
    let_packets_land()
    return select.select(sockets, [], [], 0)[0]


def arrivals(*paths):
    """Of TCP and UDP along each (from namespace, to namespace, address), how many reach a server there."""
    sockets, servers = [], []
    for source, target, address in paths:
        for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
            servers.append(server := open_server(target, address, kind))
            sockets.append(client := open_socket(source, address, kind))
            client.setblocking(False)
            if not client.connect_ex(server.getsockname()) and kind == socket.SOCK_DGRAM:
                client.send(b"!")
    count = len(readable(*servers))
    for opened in sockets + servers:
        opened.close()
    return count


class Bridge:
    def __init__(self):
        ip(f"""link add {BRIDGE} up address {BRIDGE_HARDWARE} type bridge mcast_snooping 0
               address add {GATEWAY}/24 dev {BRIDGE}
               address add {GATEWAY_V6}/64 dev {BRIDGE} nodad""")
        self.first, self.second = first, second = Guest(2), Guest(3)
        self.outward = [(first.name, "internet", address) for address in (PUBLIC_V4, PUBLIC_V6)]
        self.inward = [("internet", first.name, address) for address in (first.address, first.address_v6)]
        self.to_host = [(first.name, None, address) for address in (GATEWAY, GATEWAY_V6, OWN_V4)]
        self.across = [(first.name, second.name, address) for address in (second.address, second.address_v6)]
        self.from_host = [(None, first.name, first.address)]
        self.forbidden = self.outward + self.inward + self.to_host + self.across


def await_open(paths):
    """A new link takes a moment to carry packets."""
    wait_for(lambda: arrivals(*paths) == 2 * len(paths), 30)


@pytest.fixture
def host(root_site):
    """A router, as a container engine makes it."""
    if not os.path.exists("/proc/sys/net/bridge"):
        pytest.skip("needs the module br_netfilter")
    root_site.set_policy(networks=[{"interface": BRIDGE}])
    switch(FORWARDING, True)
    switch(ADDRESS_PROBING, False)
    switch(["net/ipv4/conf/all/rp_filter", "net/ipv4/conf/default/rp_filter"], False)
    routes = f"route add {NETWORK} via {OWN_V4}\nroute add fd77::/64 via {OWN_V6}"
    ip(routes, "-netns", "internet")
    switch(BRIDGE_FILTERS, True)
    yield root_site
    removal = root_site.netpolicy("remove")
    if os.path.exists("/run/netns/guest3"):
        ip(f"link delete guest2\nlink delete guest3\nlink delete {BRIDGE}\nnetns delete guest2\nnetns delete guest3")
    ip(routes.replace("add", "delete"), "-netns", "internet")
    nft("flush ruleset")
    switch(FORWARDING, False)
    assert removal.returncode == 0


@pytest.fixture
def bridge(host):
    return Bridge()


def look_up(guest, name, server=GATEWAY):
    with open_socket(guest.name, server, socket.SOCK_DGRAM) as client:
        client.connect((server, 53))
        client.send(dns_query(name))
        return dns_result(client.recv(512))


@pytest.mark.engine
@pytest.mark.parametrize("has_br_netfilter", [True, False])
def test_the_main_job(host, bridge, origin, resolver, has_br_netfilter):
    with open_server("internet", PUBLIC_V4) as server:
        port = server.getsockname()[1]
        host.set_policy(RULE, f"tcp://db.example.test:{port}", networks=[{"interface": BRIDGE}])
        host.serve()
        apply(host)
        switch(BRIDGE_FILTERS, has_br_netfilter)
        result = run_container(host, bridge.first.name, f"""{CALL_BY_HEADER}; curl -sS https://{HOST}/user
            curl -s https://{OTHER}/; echo " $?"; bash -c 'echo query > /dev/tcp/db.example.test/{port}'""")
        assert (result.stdout, result.stderr) == ("hellohello 6\n", "")
        with server.accept()[0] as connection:
            assert connection.recv(100) == b"query\n"
    assert [request.header("Authorization") for request in origin.requests] == [f"Bearer {SECRET}"] * 2
    assert {line["sandbox"] for line in host.decisions()} == {BRIDGE}
    assert look_up(bridge.second, HOST, PUBLIC_V4) == (0, PUBLIC_WEB_ADDRESS) and OTHER not in resolver.queries


@pytest.mark.parametrize("has_br_netfilter", [True, False])
def test_guests_reach_nothing_else_whatever_is_down(host, bridge, has_br_netfilter):
    await_open(bridge.forbidden + bridge.from_host)
    apply(host)
    switch(BRIDGE_FILTERS, has_br_netfilter)
    if not has_br_netfilter and not kernel_filters_bridges():
        assert "can reach each other" in host.netpolicy("status").stdout
        bridge.forbidden = [path for path in bridge.forbidden if path not in bridge.across]

    def holds():
        return arrivals(*bridge.forbidden) == 0 and arrivals(*bridge.from_host) == 2

    assert look_up(bridge.first, HOST) == (2, None) and holds()
    proxy = host.serve()
    assert look_up(bridge.first, HOST) == (0, PUBLIC_WEB_ADDRESS) and holds()
    os.kill(holder(host), signal.SIGKILL)
    wait_for(lambda: "not running" in host.netpolicy("status").stdout)
    assert holds()
    proxy.stop()
    assert holds()
    switch(BRIDGE_FILTERS, True)
    host.serve()
    apply(host)
    assert look_up(bridge.first, HOST) == (0, PUBLIC_WEB_ADDRESS)


def test_the_guard_outlasts_a_flush(host, bridge):
    await_open(bridge.forbidden)
    host.serve()
    apply(host)
    first_holder = holder(host)
    nft("flush ruleset")
    assert arrivals(*bridge.forbidden) == 0 and arrivals(*bridge.from_host) == 2
    assert look_up(bridge.first, HOST) == (0, PUBLIC_WEB_ADDRESS)
    status = host.netpolicy("status")
    assert status.returncode == 1 and "in the held table alone" in status.stdout and " 0 others" not in status.stdout
    apply(host)
    assert host.netpolicy("status").returncode == 0 and holder(host) == first_holder
    nft("flush ruleset")
    host.netpolicy("remove")
    assert nft("list ruleset") == ""
    await_open(bridge.forbidden)


@pytest.mark.parametrize("is_flush_first", [True, False])
def test_after_a_flush_and_the_holders_death(host, bridge, is_flush_first):
    await_open(bridge.forbidden)
    apply(host)
    if is_flush_first:
        nft("flush ruleset")
    kill_holder(host)
    if not is_flush_first:
        nft("flush ruleset")
    tables_persist = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (6, 9)
    assert arrivals(*(bridge.forbidden if is_flush_first and tables_persist else bridge.outward)) == 0
    assert host.netpolicy("status").returncode == 1
    apply(host)
    assert host.netpolicy("status").returncode == 0
    nft("flush ruleset")
    assert arrivals(*bridge.forbidden) == 0
    kill_holder(host)
    host.netpolicy("remove")
    assert nft("list ruleset") == ""


def test_a_holder_of_other_rules_is_replaced(host, bridge):
    """A record with no fingerprint is also what a holder with no tables has."""
    await_open(bridge.forbidden)
    apply(host)
    first_holder = holder(host)
    Path("/run/netpolicy", BRIDGE).write_text(f"{host.control}\0")
    nft("flush ruleset")
    apply(host)
    assert host.netpolicy("status").returncode == 0 and not is_running(first_holder)
    nft("flush ruleset")
    assert arrivals(*bridge.forbidden) == 0


def test_saving_and_restoring_the_hosts_firewall(host, bridge):
    def restore(saved):
        return host.run("nft", "-f", "-", input="flush ruleset\n" + saved)

    await_open(bridge.forbidden)
    nft("add table inet own")
    apply(host)
    whole, as_documented = nft("list ruleset"), host.run("sh", "-c", SAVE_FIREWALL).stdout
    assert "not permitted" in restore(whole).stderr and nft("list ruleset") == whole
    assert as_documented == "table inet own {\n}\n" and restore(as_documented).returncode == 0
    assert arrivals(*bridge.forbidden) == 0

    host.netpolicy("remove")  # as after a reboot
    assert restore(whole).returncode == 0
    apply(host)
    assert host.netpolicy("status").returncode == 0
    host.netpolicy("remove")
    assert nft("list ruleset") == as_documented


@pytest.mark.parametrize("has_br_netfilter", [True, False])
def test_a_false_source_address_gets_no_answer_sent_outside(host, bridge, has_br_netfilter):
    """An answer or an ICMP error quotes the packet, so it would carry the guest's words to that address."""
    ip(f"""address add {PUBLIC_V4}/32 dev eth0
           neighbour add {GATEWAY} lladdr {BRIDGE_HARDWARE} dev eth0""", "-netns", bridge.first.name)

    def is_answered_outside(kind):
        protocol = socket.IPPROTO_TCP if kind == socket.SOCK_STREAM else socket.IPPROTO_ICMP
        with in_namespace("internet", lambda: socket.socket(type=socket.SOCK_RAW, proto=protocol)) as outside, \
                open_socket(bridge.first.name, PUBLIC_V4, kind) as client:
            outside.connect((GATEWAY, 0))
            client.bind((PUBLIC_V4, 0))
            client.setblocking(False)
            if not client.connect_ex((GATEWAY, 7)):
                client.send(b"words")
            return bool(readable(outside))

    assert is_answered_outside(socket.SOCK_STREAM) and is_answered_outside(socket.SOCK_DGRAM)
    apply(host)
    switch(BRIDGE_FILTERS, has_br_netfilter)
    assert [is_answered_outside(kind) for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM)] == [False, False]


def is_connected(client):
    let_packets_land()
    return bool(select.select([], [client], [], 0)[1]) and client.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) == 0


def test_only_guests_can_use_their_listener(host, bridge):
    host.serve()
    apply(host)
    listener = re.search(r"dnat ip to ([\d.]+):9", nft("list ruleset"))[1]
    ip(f"route add {listener} via {OWN_V4}", "-netns", "internet")

    def connects(namespace):
        with open_socket(namespace, listener, socket.SOCK_STREAM) as client:
            client.setblocking(False)
            return client.connect_ex((listener, 9)) == errno.EINPROGRESS and is_connected(client)

    assert [connects(namespace) for namespace in (bridge.first.name, None, "internet")] == [True, False, False]
    ip(f"route delete {listener}", "-netns", "internet")


@pytest.mark.parametrize("is_tracked", [True, False])
def test_connections_from_before_carry_nothing_more(host, bridge, is_tracked):
    if is_tracked:
        nft("add table inet other; add chain inet other c { type filter hook input priority 0; }; "
            "add rule inet other c ct state new accept")
    with ExitStack() as stack:
        pairs = []
        for _, namespace, address in (bridge.outward[0], bridge.to_host[0], bridge.across[0]):
            server = stack.enter_context(open_server(namespace, address))
            near = stack.enter_context(open_socket(bridge.first.name, address, socket.SOCK_STREAM))
            near.connect(server.getsockname())
            pairs.append((near, stack.enter_context(server.accept()[0])))
        for near, far in pairs:
            near.send(b"early")
            assert readable(far) and far.recv(5) == b"early"
        apply(host)
        for near, _ in pairs:
            near.send(b"late")
        assert readable(*(far for _, far in pairs)) == []


def test_a_remembered_flow_of_dns_does_not_get_out(host, bridge):
    """The kernel keeps a flow as it first translated it, given any table with NAT, such as Docker's."""
    nft("add table ip other; add chain ip other c { type nat hook postrouting priority 100; }; "
        "add rule ip other c oifname absent masquerade")
    host.serve()
    with open_socket("internet", PUBLIC_V4, socket.SOCK_DGRAM) as outside:
        outside.bind((PUBLIC_V4, 53))

        def gets_out(source_port):
            with open_socket(bridge.first.name, PUBLIC_V4, socket.SOCK_DGRAM) as client:
                client.bind(("", source_port))
                client.sendto(dns_query(HOST), (PUBLIC_V4, 53))
                return bool(readable(outside) and outside.recv(512))

        assert gets_out(5300)
        apply(host)
        assert not gets_out(5300) and look_up(bridge.first, HOST, PUBLIC_V4) == (0, PUBLIC_WEB_ADDRESS)
        host.netpolicy("remove")
        assert gets_out(5301)


def test_a_host_that_drops_input_must_let_the_listeners_through(host, bridge):
    host.serve()
    apply(host)
    nft("add table inet host; add chain inet host input { type filter hook input priority 0; policy drop; }; "
        "add rule inet host input ip daddr 198.18.128.0/17 counter")
    with open_socket(bridge.first.name, PUBLIC_WEB_ADDRESS, socket.SOCK_STREAM) as client:
        client.setblocking(False)
        client.connect_ex((PUBLIC_WEB_ADDRESS, 443))
        wait_for(lambda: re.search("packets [1-9]", host.run("nft", "list table inet host").stdout))
        assert select.select([], [client], [], 0)[1] == []
    nft(f"add rule inet host input iifname {BRIDGE} ip daddr 198.18.128.0/17 accept")
    assert look_up(bridge.first, HOST) == (0, PUBLIC_WEB_ADDRESS)


def test_an_interface_may_appear_later(host):
    host.serve()
    apply(host)
    bridge = Bridge()
    assert look_up(bridge.first, HOST) == (0, PUBLIC_WEB_ADDRESS) and arrivals(*bridge.forbidden) == 0
    host.netpolicy("remove")
    await_open(bridge.forbidden)


def test_dry_run_apply_twice_status_and_remove(host, bridge):
    untouched = routing()
    shown = host.netpolicy("apply", "--dry-run").stdout
    assert (nft("list ruleset"), routing(), host.netpolicy("status").returncode) == ("", untouched, 1)
    apply(host)
    tables = re.findall(r"^table .*?^}\n", shown, re.M | re.S)
    expected = tables if kernel_filters_bridges() else tables[:1]
    listed = re.sub(r"_held(\S+ {).*\n\tflags owner.*\n\n", r"\1\n", nft("list ruleset"))
    assert sorted(re.findall(r"^table .*?^}\n", listed, re.M | re.S)) == sorted(expected * 2)

    before = sorted(nft("list ruleset").splitlines()), routing(), holder(host)
    apply(host)
    assert (sorted(nft("list ruleset").splitlines()), routing(), holder(host)) == before
    arrivals((bridge.first.name, None, GATEWAY))
    status = host.netpolicy("status")
    assert status.returncode == 0 and "0 packets to metadata addresses, 1 others" in status.stdout

    ip(f"rule delete iif {BRIDGE} prohibit")
    status = host.netpolicy("status")
    assert status.returncode == 1 and "routing" in status.stdout
    apply(host)
    assert routing() == before[1]
    assert "no longer guarded" in host.netpolicy("remove").stdout
    assert (nft("list ruleset"), routing()) == ("", untouched)


def test_a_bridge_whose_guests_cannot_be_kept_apart_is_refused_but_a_tap_is_not(host, bridge):
    switch(BRIDGE_FILTERS, False)
    untouched = routing()
    result = host.netpolicy("apply")
    if kernel_filters_bridges():
        assert result.returncode == 0
    else:
        assert result.returncode == 1 and "nft_meta_bridge" in result.stderr
        assert (nft("list ruleset"), routing()) == ("", untouched)
    ip("tuntap add tap0 mode tap")
    host.set_policy(networks=[{"interface": "tap0"}])
    apply(host)
    assert host.netpolicy("status").returncode == 0
    ip("link delete tap0")


def test_a_port_of_a_bridge_is_refused(host, bridge):
    host.set_policy(networks=[{"interface": bridge.first.name}])
    result = host.netpolicy("apply")
    assert result.returncode == 1 and f"is a port of {BRIDGE}" in result.stderr


@pytest.mark.engine
def test_a_container_joins_a_named_network_by_its_path(host, origin):
    host.set_policy()
    host.serve()
    apply(host)
    script = f"{CALL_BY_HEADER}; curl -sS https://{HOST}/user; curl -fs http://{OWN_V4}/ || echo ' refused'"
    result = run_container(host, "sandbox", script, name_server="198.18.0.1")
    assert (result.stdout, result.stderr) == ("hellohello refused\n", "")
    assert [request.header("Authorization") for request in origin.requests] == [f"Bearer {SECRET}"] * 2
