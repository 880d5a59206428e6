"""The proxy's search for a peer when the holder or the engine's resolver is in trouble. No engine runs here."""

import contextlib
import select
import socket
import subprocess

import pytest
from support.holders import TYPES, VERSION, encode
from support.mocks import PRIVATE_V4, dns_question, in_namespace
from support.site import RULE

DB = "http://db/"
ENGINES_RESOLVER = "127.0.0.11"
NO_ERROR, SERVFAIL, NXDOMAIN, REFUSED = 0, 2, 3, 5


class Container:
    """Its holder's sockets are all blocking ones."""

    def __init__(self, holders):
        self.holder = holders(attaches=False)
        self.channel, proxys = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.holder.peer_channel = [proxys]
        self.resolver, self.udp, self.tcp = in_namespace(self.holder.network, lambda: [
            socket.socket(type=kind) for kind in (socket.SOCK_DGRAM, socket.SOCK_DGRAM, socket.SOCK_STREAM)])
        self.resolver.bind((ENGINES_RESOLVER, 53))
        for each in (self.channel, self.resolver):
            each.settimeout(20)
        assert self.holder.attach() is None

    def take_request(self):
        return socket.socket(fileno=socket.recv_fds(self.channel, 100, 1)[1][0])

    def give_sockets(self, server=ENGINES_RESOLVER):
        with self.take_request() as asker:
            socket.send_fds(asker, [encode(VERSION, TYPES.index("DONE"), f"nameserver {server}\n".encode())],
                            [self.udp.fileno(), self.tcp.fileno()])

    def answer_query(self, code, address=None):
        query, client = self.resolver.recvfrom(512)
        record = b"\xc0\x0c\0\1\0\1\0\0\0\0\0\4" + socket.inet_aton(address) if address else b""
        header = bytes([0x81, 0x80 | code, 0, 1, 0, bool(address), 0, 0, 0, 0])
        self.resolver.sendto(query[:2] + header + dns_question(query)[2] + record, client)


@pytest.fixture
def container(root_site, holders, resolver):
    """The host has a `db` too, which is the origin."""
    resolver.records["db"] = [PRIVATE_V4]
    root_site.set_policy(RULE, {"url": DB, "addresses": ["10.0.0.0/8"]}, workers=1)
    root_site.serve("prlimit", "--nofile=512:512")
    made = Container(holders)
    yield made
    for each in (made.channel, made.resolver, made.udp, made.tcp):
        each.close()


@pytest.mark.parametrize("code", [NO_ERROR, SERVFAIL, NXDOMAIN, REFUSED])
def test_a_name_that_the_engine_denies_is_the_hosts(container, code):
    with contextlib.closing(container.holder.begin(DB)) as wire:
        container.give_sockets()
        container.answer_query(code)
        assert wire.message().status == 200


@pytest.mark.parametrize("server", ["10.81.0.53", "127.0.0.53", "::1"])
def test_a_name_is_the_hosts_if_the_engine_has_no_resolver(container, server):
    with contextlib.closing(container.holder.begin(DB)) as wire:
        container.give_sockets(server)
        assert wire.message().status == 200


@pytest.mark.parametrize("trouble", ["silent resolver", "dead resolver", "no sockets", "closed channel"])
def test_a_search_that_fails_sends_nothing_to_the_hosts_namesake(root_site, container, origin, trouble):
    if trouble == "dead resolver":
        container.resolver.close()
    if trouble == "closed channel":
        container.channel.close()
    with contextlib.closing(container.holder.begin(DB)) as wire:
        if trouble == "no sockets":
            container.take_request().close()
        elif trouble != "closed channel":
            container.give_sockets()
        assert wire.message().status == 502
    assert not origin.requests


def test_a_full_channel_holds_up_nobody_else(container, holders):
    with contextlib.suppress(BlockingIOError):
        for _ in range(100_000):
            container.holder.peer_channel[0].send(b"x", socket.MSG_DONTWAIT)
    with contextlib.closing(container.holder.begin(DB)):
        assert [holders().request().status for _ in range(2)] == [200] * 2


def test_a_peer_that_never_accepts_holds_up_nobody_else(container, holders):
    peer, network = "10.81.0.2", container.holder.network
    subprocess.run(["ip", "-netns", network, "address", "add", peer, "dev", "lo"], check=True)
    with in_namespace(network, lambda: socket.create_server((peer, 80), backlog=0)), \
            in_namespace(network, lambda: socket.create_connection((peer, 80))), \
            contextlib.closing(container.holder.begin(DB)):
        container.give_sockets()
        container.answer_query(NO_ERROR, peer)
        assert [holders().request().status for _ in range(2)] == [200] * 2


def test_a_search_is_charged_all_its_sockets(container):
    with contextlib.ExitStack() as waiting, contextlib.suppress(ConnectionError):  # the refusal may be a reset
        for searches in range(512):
            wire = waiting.enter_context(contextlib.closing(container.holder.begin(DB)))
            if container.channel not in select.select([container.channel, wire.socket], [], [], 20)[0]:
                break
            waiting.enter_context(container.take_request())
    assert 512 / 8 < searches < 512 / 4  # each may come to hold three, beside the client's
