"""Whatever breaks, the proxy fails closed, keeps its records and recovers.

Work that makes more allocations than CREDPROXY_TEST_ALLOCATIONS has a seeded sample of them fail, not each one.
"""

import contextlib
import itertools
import mmap
import os
import random
import re
import signal
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import http2
from support.descriptors import few_descriptors
from support.ingress import Client, bearer
from support.mocks import HOST, OTHER, PUBLIC_V4, in_namespace
from support.processes import children, is_running
from support.site import LAB, MASK, RULE, SECRET
from support.sockets import make_close_reset
from support.waiting import wait_for
from support.wire import Wire, chunk, chunked_head, reply

ALLOCATIONS = int(os.environ.get("CREDPROXY_TEST_ALLOCATIONS", 25))
CUT = (EOFError, OSError)
serials = itertools.count()


def fresh_path():
    return f"/{next(serials)}"


def echo(request):
    return reply(request.header("Authorization").encode())


def outcome(client, path=None, **options):
    """Gives "whole", "cut", or the code of the proxy's refusal. The origin must answer with `echo`."""
    try:
        answer = client.get(path or fresh_path(), **options)
    except CUT:
        return "cut"
    if answer.status != 200:
        return answer.refusal[1]
    assert answer.body.decode() == f"Bearer {MASK}"
    return "whole"


def check_all_audited(site, origin):
    allowed = {line["url"] for line in site.decisions() if line["decision"] == "allow"}
    assert origin.requests and {f"https://{HOST}{request.target}" for request in origin.requests} <= allowed
    assert {request.header("Authorization") for request in origin.requests} == {f"Bearer {SECRET}"}


def endings(site, count):
    wait_for(lambda: sum("ms" in line for line in site.audit()) == count)
    return [line for line in site.audit() if "ms" in line]


def listen(port, backlog=8):
    listener = in_namespace("internet", lambda: socket.create_server(("", port), backlog=backlog))
    listener.settimeout(20)
    return listener


# The origin and the resolver

@pytest.fixture(params=["close", "reset"])
def prepare_end(request):
    return make_close_reset if request.param == "reset" else lambda connection: None


@pytest.mark.parametrize("whole", [reply(b"hello"), chunked_head().encode() + chunk(b"hello") + b"0\r\nA: b\r\n\r\n"],
                         ids=["length", "chunks"])
def test_a_reply_cut_at_any_byte_is_never_taken_for_whole(site, origin, prepare_end, whole):
    origin.handle(lambda request, wire: prepare_end(wire.socket) or wire.send(whole[:int(request.target[1:])]) or True)
    client = Client(site, "header")
    for length in range(len(whole)):
        assert outcome(client, f"/{length}") == ("cut" if b"\r\n\r\n" in whole[:length] else "origin_failed"), length
    in_the_head = range(1, whole.index(b"\r\n\r\n") + 4)
    assert [line["error"] for line in endings(site, len(whole))] == [
        "origin_malformed" if length in in_the_head else "origin_closed" for length in range(len(whole))]
    origin.answer(echo)
    assert outcome(client) == "whole"
    check_all_audited(site, origin)


def test_an_origin_that_leaves_before_it_has_the_request(site, origin, prepare_end):
    def after_hello(connection):
        connection.recv(4096)
        return connection

    def inside_its_hello(connection):
        after_hello(connection).sendall(b"\x16\3\3\0\x7a\2\0\0")
        return connection

    def after_handshake(connection):
        return origin.tls.wrap_socket(connection, server_side=True)

    def inside_the_upload(connection):
        wire = Wire(after_handshake(connection))
        wire.head(), wire.exactly(5), wire.reader.close()
        return wire.socket

    site.set_policy({**RULE, "url": f"https://{HOST}:4000"})
    client = Client(site, "header")
    stages = [lambda connection: connection, after_hello, inside_its_hello, after_handshake, inside_the_upload]
    for stage in stages:
        with listen(4000) as listener:
            wire = client.send("POST", "/", "Content-Length: 10", port=4000)
            wire.send("12345")
            connection = stage(listener.accept()[0])
        prepare_end(connection)
        connection.close()
        assert wire.message().refusal[0] == 502
    assert all(line["error"] for line in endings(site, len(stages)))


def test_an_http_2_reply_cut_at_any_byte_is_never_taken_for_whole(site, origin2, prepare_end):
    site.set_policy({**RULE, "url": http2.URL})
    client = Client(site, "header")
    whole = http2.frame(1, 4, 1, b"\x88") + http2.frame(0, 0, 1, b"a\n") + http2.frame(0, 1, 1, b"b\n")
    for length in range(len(whole) + 1):
        wire = client.send("POST", port=http2.PORT, body=b"x")
        peer = origin2.accept()
        peer.finish(peer.next_request())
        peer.socket.sendall(whole[:length])
        if length == len(whole):
            assert wire.message().body == b"a\nb\n"
        prepare_end(peer.socket)
        peer.socket.close()
        with contextlib.suppress(*CUT):
            assert length == len(whole) or wire.message().refusal == (502, "origin_failed")
    assert ["error" in line for line in endings(site, len(whole) + 1)] == [True] * len(whole) + [False]


def test_a_stall_before_the_request_is_given_up_and_delays_nobody(site, origin, origin2):
    ports = {"connect": 4000, "handshake": 4001, "settings": http2.PORT}
    site.set_policy(RULE, *(f"https://{HOST}:{port}" for port in ports.values()))
    origin.answer(echo)
    client = Client(site, "header")
    with listen(4000, backlog=0), listen(4001), ThreadPoolExecutor() as pool:
        # With its queue full, a listener drops SYNs.
        with socket.create_connection((PUBLIC_V4, 4000)):
            wires = [client.send(port=port) for port in ports.values()]
            silent = pool.submit(origin2.accept_tls)
            assert outcome(client) == "whole"
            for wire in wires:
                wire.socket.settimeout(20)
            assert [wire.message().refusal for wire in wires] == [(504, "origin_timeout")] * 3
            silent.result().close()
    assert sum("error" in line for line in endings(site, len(ports) + 1)) == len(ports)


def test_a_stalled_reply_lasts_only_as_long_as_its_client(site, origin):
    starts = ["", "HTTP/1.1 200 OK\r\nConte", "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf\n",
              chunked_head() + "5\r\nab"]
    released = []

    def stall(request, wire):
        wire.send(starts[int(request.target[1:])])
        return released.append(wire.is_closed()) or True

    origin.handle(stall)
    client = Client(site, "header")
    wires = [client.send("GET", f"/{number}") for number in range(len(starts))]
    wait_for(lambda: len(origin.requests) == len(starts))
    origin.answer(echo)
    assert outcome(client) == "whole" and not released
    for wire in wires:
        make_close_reset(wire.socket)
        wire.close()
    wait_for(lambda: len(released) == len(starts))
    assert sum(line.get("error") == "client_gone" for line in endings(site, len(starts) + 1)) == len(starts)


@pytest.mark.parametrize("state", ["gone", "silent"])
def test_a_dead_resolver_gives_502_until_it_is_back(site, origin, resolver, state):
    settings = Path("/etc/resolv.conf")
    working = settings.read_text()
    origin.answer(echo)
    site.set_policy(RULE, "https://*.wild.test")
    with socket.socket(type=socket.SOCK_DGRAM) as silent:
        if state == "silent":
            silent.bind(("127.0.0.2", 53))
        try:
            settings.write_text("nameserver 127.0.0.2\n")
            client = Client(site, "transparent")
            assert outcome(client) == "origin_unreachable" and not origin.connections
        finally:
            settings.write_text(working)
    # A look-up stalls until the keeper has seen the file, so these do not wait for their answers.
    wait_for(lambda: client.send(host=f"n{next(serials)}.wild.test").close() or resolver.queries, interval=0.1)
    assert outcome(client) == "whole"
    assert site.audit()[1]["error"] == "dns_failed"


# Descriptors

@pytest.fixture
def watched(site, origin):
    """A site whose processes the test can look into. The sanitizers need descriptors of their own."""
    if os.geteuid() != 0:
        pytest.skip("needs root")
    site.use_release_build()
    origin.answer(echo)
    return site


def guarded_client(site):
    site.set_policy(listen=[{"address": "127.0.0.1:9090"}])
    token = site.create_token()
    return Client(site, "header", headers=bearer(token))


@pytest.mark.parametrize("spare", range(1, 4))
def test_a_worker_that_runs_out_of_descriptors_inside_a_request(watched, origin, spare):
    client = Client(watched, "connect")
    [worker] = children(client.proxy.pid)
    with few_descriptors(watched, worker, spare):
        assert outcome(client) == ("origin_unreachable" if spare == 1 else "whole")
    assert outcome(client) == "whole" and children(client.proxy.pid) == [worker]
    check_all_audited(watched, origin)


def test_a_worker_with_no_descriptors_keeps_no_policy_that_was_replaced(watched):
    client = Client(watched, "header")
    assert outcome(client) == "whole"
    watched.set_policy(f"https://{OTHER}")
    [worker] = children(client.proxy.pid)
    with few_descriptors(watched, worker):
        watched.credproxy("reload")
    assert outcome(client) == "not_allowed"


@pytest.mark.parametrize("spare", range(5))
def test_a_keeper_that_runs_out_of_descriptors(watched, origin, spare):
    client = guarded_client(watched)
    assert outcome(client) == "whole"
    with few_descriptors(watched, client.proxy.pid, spare):
        client.proxy.process.send_signal(signal.SIGHUP)
        wait_for(lambda: re.search("old policy stays|is reloaded", client.proxy.log))
        assert outcome(client) == "whole"
        if spare:
            watched.credproxy("token", "create")
            # How many descriptors a launch finds depends on when the keeper closes those of the last command.
            launch = watched.shell("echo ran", "--proxy", watched.control, status=(0, 125))
            assert launch.stdout == ("" if launch.returncode else "ran\n")
            assert ("too many open files" in launch.stderr.lower()) == bool(launch.returncode)
    wait_for(lambda: outcome(client) == "whole")
    assert watched.credproxy("reload").returncode == watched.shell("true", "--proxy", watched.control).returncode == 0
    check_all_audited(watched, origin)


def test_a_keeper_with_no_descriptors_replaces_its_worker_when_it_can(watched):
    client = Client(watched, "header")
    with few_descriptors(watched, client.proxy.pid, spare=1):
        os.kill(*children(client.proxy.pid), signal.SIGKILL)
        wait_for(lambda: "Too many open files" in client.proxy.log)
    assert outcome(client) == "whole"


# Memory

class Allocator:
    """The release build with failing_allocator.c. The worker has no environment, so LD_PRELOAD cannot do it."""
    KEEPER, WORKER = 0, 1

    def __init__(self, site):
        self.site = site
        counters = site.write("counters", bytes(16), 0o666)
        library = LAB / "release/failing_allocator.so"
        subprocess.run(["cc", "-shared", "-fPIC", "-O2", f'-DCOUNTERS="{counters}"', "-o", library,
                        Path(__file__).parent / "support/failing_allocator.c"], check=True)
        site.folder.chmod(0o755)
        with counters.open("r+b") as file:
            self.left = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")
        self.preload = site.write("ld.so.preload", f"{library}\n", 0o644)

    def serve(self):
        script = 'mount --bind "$0" /etc/ld.so.preload && exec "$@"'
        return self.site.serve("unshare", "--mount", "sh", "-c", script, self.preload)

    def turns(self, process, action):
        """Counts the allocations in the action, then runs it with each one failing, and yields after each run."""
        self.left[process] = 0
        action()
        count = -self.left[process]
        assert count > 0
        for turn in sorted(random.Random(1).sample(range(1, count + 1), min(count, ALLOCATIONS))):
            print(f"allocation {turn} of {count}")
            self.left[process] = turn
            action()
            self.left[process] = 0
            yield


@pytest.fixture
def allocator(root_site, origin):
    root_site.use_release_build()
    root_site.set_policy(RULE, deny=[f"https://{HOST}/denied"])
    origin.answer(echo)
    mount_point = Path("/etc/ld.so.preload")  # in the lab's own /etc
    mount_point.touch()
    yield Allocator(root_site)
    mount_point.unlink()
    assert "/denied" not in [request.target for request in origin.requests]
    check_all_audited(root_site, origin)


def check_recovers(client):
    with contextlib.suppress(AssertionError):
        wait_for(lambda: outcome(client) == "whole", 2)
    assert client.get().body.decode() == f"Bearer {MASK}", client.proxy.log[-1000:]
    assert outcome(client, "/denied") == "not_allowed"
    # The worker may send no signal, so its abort() ends in SIGSEGV. A crash is one that it did not announce.
    log = client.proxy.log
    assert len(re.findall(r"ended by signal (?!6;)", log)) <= log.count("out of memory\n")


@pytest.mark.parametrize("work", ["a request", "new connections", "a reload"])
def test_an_allocation_fails_in_the_worker(root_site, allocator, origin, work):
    client = Client(root_site, "header" if work == "a request" else "connect", allocator.serve())
    if work == "new connections":
        origin.handle(lambda request, wire: wire.send(echo(request).replace(b"\n", b"\nConnection: close\r\n", 1)))

    def act():
        if work == "a reload":
            root_site.credproxy("reload")
        outcome(client)

    check_recovers(client)
    for _ in allocator.turns(Allocator.WORKER, act):
        check_recovers(client)
    assert client.proxy.process.poll() is None


def test_an_allocation_fails_in_the_keeper(root_site, allocator):
    client = Client(root_site, "connect", allocator.serve())

    def act():
        root_site.credproxy("reload")
        root_site.credproxy("token", "create", "--ttl", "1s")
        root_site.shell("true", "--proxy", root_site.control, status=(0, 125))  # the keeper may fail it

    for _ in allocator.turns(Allocator.KEEPER, act):
        if root_site.credproxy("status").returncode:
            assert client.proxy.wait() == -signal.SIGABRT
            client.proxy = allocator.serve()
        check_recovers(client)


# SIGKILL

def test_processes_killed_under_load_lose_no_record_token_or_ca(site, origin):
    site.use_release_build()
    origin.answer(echo)
    outside = guarded_client(site)
    inside = Client(site, "transparent", outside.proxy)  # it trusts only the CA of now
    stored = site.credproxy("ca").stdout, site.credproxy("token", "list").stdout
    moments, done = random.Random(2), threading.Event()

    def load(client):
        for _ in range(20000):
            if done.wait(0.002):  # the pause sets the load
                break
            outcome(client)

    with ThreadPoolExecutor() as pool:
        loads = [pool.submit(load, client) for client in (outside, outside, inside)]
        try:
            for victim in ["worker", "keeper", "both"] * 3:
                [worker] = children(outside.proxy.pid)
                count = len(origin.requests) + moments.randint(1, 30)
                wait_for(lambda: len(origin.requests) >= count)
                if victim != "keeper":
                    os.kill(worker, signal.SIGKILL)
                if victim != "worker":
                    outside.proxy.process.kill()
                    outside.proxy.wait()
                wait_for(lambda: not is_running(worker))
                if victim != "worker":
                    outside.proxy = site.serve()
                wait_for(lambda: outcome(outside) == "whole")
        finally:
            done.set()
        for finished in loads:
            finished.result()
    wait_for(lambda: outcome(inside) == "whole")
    assert (site.credproxy("ca").stdout, site.credproxy("token", "list").stdout) == stored
    check_all_audited(site, origin)


def kill_at_moments(site, command, count):
    """Times the command, then kills it at seeded moments of that time. Yields what each run printed."""
    moments, duration = random.Random(3), None
    for _ in range(count):
        began = time.monotonic()
        running = site.start(*command, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL)
        if duration:
            time.sleep(moments.uniform(0, duration))  # the moment is what the test varies
            running.process.kill()
        printed = running.process.communicate(timeout=20)[0].decode()
        duration = duration or time.monotonic() - began
        yield printed


def test_a_ca_is_made_whole_or_not_at_all(site):
    site.use_release_build()
    for printed in kill_at_moments(site, ["credproxy", "ca", "-c", site.policy], 40):
        after = site.credproxy("ca")
        assert after.returncode == 0 and printed in ("", after.stdout)  # it was killed before it printed, or after
        (site.folder / "state/ca.pem").unlink()


def test_a_token_that_was_printed_works(site, origin):
    site.use_release_build()
    origin.answer(echo)
    proxy = guarded_client(site).proxy
    tokens = "".join(kill_at_moments(site, ["credproxy", "token", "-c", site.policy, "create"], 40)).split()
    proxy.process.kill()
    proxy.wait()
    proxy = site.serve()
    for token in tokens:
        assert outcome(Client(site, "header", proxy, bearer(token))) == "whole"
    assert "ignoring" not in proxy.log


def test_a_killed_launcher_leaves_no_process_and_no_unrecorded_request(site, origin):
    site.use_release_build()
    origin.answer(echo)
    before = set(children(1))
    command = ["netpolicy", "run", "-c", site.policy, "--", "sh", "-c", f"curl -s https://{HOST}/$(date +%N)/[1-20]"]
    for printed in kill_at_moments(site, command, 20):
        assert SECRET not in printed
    wait_for(lambda: not any(map(is_running, set(children(1)) - before)))
    check_all_audited(site, origin)
