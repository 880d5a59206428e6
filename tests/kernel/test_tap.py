"""The machine itself as a guest, on a tap that is guarded in the lab outside it."""

import pytest
from qemu import TAP
from support.ingress import CALL_BY_HEADER
from support.mocks import HOST, OTHER, OWN_V4, PUBLIC_V4
from support.networks import apply
from support.router import FORWARDING, GATEWAY, NETWORK, ip, switch
from support.site import SECRET, Site


@pytest.fixture
def host(machine, pki, origin):
    switch(FORWARDING, True)
    ip(f"address add {GATEWAY}/24 dev {TAP}\nlink set {TAP} up")
    ip(f"route replace {NETWORK} via {OWN_V4}", "-netns", "internet")
    machine.output_of(f"""set -e; ip address add 10.77.0.2/24 dev eth0; ip link set eth0 up
                          ip route add default via {GATEWAY}; echo nameserver {GATEWAY} > /etc/resolv.conf""")
    site = Site(pki, True)
    site.set_policy(networks=[{"interface": TAP}])
    yield site
    machine.run("ip link set eth0 down; rm /etc/resolv.conf")
    site.netpolicy("remove")
    site.close()


def test_a_virtual_machine_reaches_only_the_proxy(machine, host, origin):
    def reachable():
        return [machine.run(f"curl -fs -m 10 http://{address}/").stdout == "hello" for address in (PUBLIC_V4, GATEWAY)]

    assert reachable() == [True, True]
    origin.reset()
    apply(host)
    assert reachable() == [False, False]
    host.serve()
    assert reachable() == [False, False] and not origin.connections

    machine.output_of(f"echo '{host.credproxy('ca').stdout}' > /tmp/ca.pem")
    assert machine.output_of(f"{CALL_BY_HEADER}; curl -sS --cacert /tmp/ca.pem https://{HOST}/user") == "hellohello"
    assert machine.run(f"curl -s https://{OTHER}/").returncode == 6
    assert [request.header("Authorization") for request in origin.requests] == [f"Bearer {SECRET}"] * 2
    assert {line["sandbox"] for line in host.decisions()} == {TAP}
    host.run("nft", "flush", "ruleset")
    assert not reachable()[0]
