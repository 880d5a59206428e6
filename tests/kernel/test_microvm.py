"""A microVM on a tap that is guarded before it boots."""

import re
import statistics
import time

import pytest
from microvm import MicroVM
from qemu import accelerator
from support.mocks import HOST, OTHER, OWN_V4, PUBLIC_V4
from support.networks import applied
from support.router import FORWARDING, GATEWAY, NETWORK, ip, switch
from support.site import SECRET, Site
from support.wire import reply

TAP = "micro0"
BOOTS = 5
CALL = f'echo "call=$(curl -sS --cacert /ca.pem https://{HOST}/user)"\n'
DIRECT = "".join(f'echo "direct=$(curl -fs -m 10 http://{address}/)"\n' for address in (PUBLIC_V4, GATEWAY))
UNLISTED = f'curl -s https://{OTHER}/; echo "unlisted=$?"\n'


@pytest.fixture
def host(pki, origin):
    switch(FORWARDING, True)
    ip(f"tuntap add {TAP} mode tap\naddress add {GATEWAY}/24 dev {TAP}\nlink set {TAP} up")
    ip(f"route replace {NETWORK} via {OWN_V4}", "-netns", "internet")
    site = Site(pki, True)
    site.set_policy(networks=[{"interface": TAP}])
    yield site
    site.close()
    ip(f"link delete {TAP}")


def results(console):
    return re.findall(r"^(?:call|direct|unlisted)=.*", console, re.MULTILINE)


def test_a_microvm_reaches_only_the_proxy_from_its_first_packet(host, origin, capsys):
    guest = MicroVM(TAP)
    guest.prepare(DIRECT)
    assert results(console := guest.boot()) == ["direct=hello"] * 2, console

    origin.reset()
    arrivals, waits = [], []
    origin.answer(lambda request: arrivals.append(time.monotonic()) or reply(b"hello"))
    host.serve()
    with applied(host):
        guest.prepare(CALL + DIRECT + UNLISTED, host.credproxy("ca").stdout)
        for _ in range(BOOTS):
            start = time.monotonic()
            assert results(console := guest.boot()) == ["call=hello", "direct=", "direct=", "unlisted=6"], console
            waits.append(arrivals[-1] - start)
    assert [request.header("Authorization") for request in origin.requests] == [f"Bearer {SECRET}"] * BOOTS
    assert {line["sandbox"] for line in host.decisions()} == {TAP}
    with capsys.disabled():
        print(f"\nFrom qemu's start to the first request at the origin, with {accelerator()}: "
              f"{statistics.median(waits):.2f} s, the median of {BOOTS} ({min(waits):.2f} to {max(waits):.2f})")
