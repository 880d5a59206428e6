"""A new shared proxy takes the place of a running one."""

import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from support.ingress import Client, bearer, dial_proxy
from support.mocks import HOST, OTHER
from support.networks import applied
from support.processes import children, is_running
from support.site import MASK, RULE, SECRET
from support.waiting import wait_for
from support.wire import Wire, chunk, chunked_head, reply

METRICS_PORT = 9464


def use(site, *allow, **settings):
    site.set_policy(*allow, **{"drain": "30s", "workers": 2, "metrics": f"127.0.0.1:{METRICS_PORT}", **settings})


def replace(site, old, how):
    if how == "after SIGTERM":
        old.process.terminate()
    elif how == "as a service":
        old.process.send_signal(signal.SIGUSR2)
        assert old.wait() == 0
    return site.serve(flags=["--service"] * (how == "as a service"))


class Streams:
    """Replies at /stream that go on for as long as the test likes."""

    def __init__(self, origin):
        self.far_ends = []
        origin.handle(self.answer)

    def answer(self, request, wire):
        if request.target != "/stream":
            return wire.send(reply(b"hello"))
        self.far_ends.append(wire)
        wire.send(chunked_head())

    def open(self, client, host=HOST):
        near = client.send("GET", "/stream", host=host)
        assert near.head().status == 200
        return near, self.far_ends[-1]


def flows(stream):
    near, far = stream
    far.send(chunk(f"{SECRET}\n\n".encode()))
    return near.chunk() == f"{MASK}\n\n".encode()


def finish(stream):
    near, far = stream
    far.send(chunk(b""))
    assert near.chunk() == b""
    near.close()


def posting(client, is_kept_alive):
    """A client that never tries again, and that uses a connection until it is told not to."""
    wires = []

    def post():
        wire = wires.pop() if wires else client.connect()
        wire.send(client.head("POST", "/", "Content-Length: 4") + b"data")
        answer = wire.message()
        assert answer.body == b"hello"
        (wires.append if is_kept_alive and answer.header("Connection") != "close" else Wire.close)(wire)
    return post


def scrape():
    wire = Wire(dial_proxy(METRICS_PORT))
    wire.send("GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n")
    assert wire.message().status == 200
    wire.close()


@contextmanager
def load(*steps):
    done = threading.Event()
    counts = [0] * len(steps)

    def repeat(index):
        while not done.wait(0.002) and counts[index] < 20000:  # the pause sets the load
            steps[index]()
            counts[index] += 1

    def await_progress():
        before = list(counts)
        wait_for(lambda: all(now > then + 3 for now, then in zip(counts, before)) or any(run.done() for run in runs))

    with ThreadPoolExecutor(len(steps)) as pool:
        runs = [pool.submit(repeat, index) for index in range(len(steps))]
        try:
            await_progress()
            yield await_progress
        finally:
            done.set()
        for run in runs:
            run.result()


@pytest.mark.parametrize("how", ["beside", "after SIGTERM", "as a service"])
def test_no_request_fails_and_no_stream_is_cut(any_site, origin, how):
    site, streams = any_site, Streams(origin)
    use(site)
    proxy = site.serve(flags=["--service"] * (how == "as a service"))
    ways = "header", "connect", "transparent", "transparent"
    outside, tunnelled, first, second = (Client(site, way, proxy) for way in ways)
    script = f"for round in $(seq 2000); do read -t 0 && exit; curl -fsSd data https://{HOST}/{{,,,}} || exit; done"
    looping = site.start("netpolicy", "run", "--proxy", site.control, "--", "bash", "-c", script,
                         stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    held, keepers = [], []
    wait_for(lambda: origin.requests, 30)
    for _ in range(2):
        held += [streams.open(outside), streams.open(first)]
        keepers.append(site.status()["pid"])
        with load(posting(outside, True), posting(outside, False), posting(tunnelled, True), posting(first, True),
                  posting(second, False), scrape) as await_progress:
            proxy = replace(site, proxy, how)
            await_progress()
    looping.process.stdin.close()
    assert (looping.wait(), looping.log) == (0, "")
    assert site.status()["pid"] not in keepers and len(site.status()["sandboxes"]) == 2
    for stream in reversed(held):
        assert flows(stream)
        finish(stream)
    wait_for(lambda: not any(map(is_running, keepers)), 20)
    assert first.sandbox.stop() == second.sandbox.stop() == 0 and first.sandbox.log == ""
    proxy.process.send_signal(signal.SIGINT)
    assert proxy.wait() == 0 and not site.control.exists()
    assert {request.header("Authorization") for request in origin.requests} == {f"Bearer {SECRET}"}
    ended = {line["id"] for line in site.audit() if "ms" in line}
    assert [line for line in site.decisions() if line["id"] not in ended] == []
    assert len(site.decisions()) == len(origin.requests)
    assert [line["event"] for line in site.audit(events=True)] == ["start"] * 3 + ["end"] * 3


def test_an_idle_connection_is_moved_on_by_its_next_reply(site):
    use(site)
    client = Client(site, "header")
    wire = client.send()
    assert wire.message().header("Connection") is None
    site.serve()
    # Past the second for which a proxy that drains waits for any new connection.
    pytest.raises(subprocess.TimeoutExpired, client.proxy.process.wait, 1.5)
    wire.send(client.head())
    answer = wire.message()
    assert (answer.status, answer.header("Connection")) == (200, "close")
    wire.close()
    assert client.proxy.wait() == 0


def test_a_sandbox_keeps_its_name_grants_and_refusals(site, origin):
    use(site, drain="2s")
    proxy = site.serve()
    client = Client(site, "transparent", proxy)
    client.sandbox.stop()
    client.sandbox = site.sandbox("--proxy", site.control, "--name", "agent")
    assert site.credproxy("allow", f"{OTHER}/docs").returncode == 0
    stream = Streams(origin).open(client)
    early = client.send("GET", "/docs", host=OTHER)
    assert early.message().status == 200
    site.serve()
    assert [(each["name"], each["grants"]) for each in site.status()["sandboxes"]] == [("agent", [f"{OTHER}/docs"])]
    early.send(client.head("GET", "/early", host=OTHER))
    assert early.message().status == client.get("/late", host=OTHER).status == 403
    assert client.get("/docs", host=OTHER).status == 200 and flows(stream)
    client.sandbox.stop()
    assert "/early" in client.sandbox.log and "/late" in client.sandbox.log
    assert stream[0].is_closed() and proxy.wait() == 0


def test_concurrent_counts_what_is_open_in_earlier_proxies(any_site, origin):
    site, streams = any_site, Streams(origin)
    use(site, {**RULE, "concurrent": 3}, drain="1s")
    client = Client(site, "header")
    held = [streams.open(client), streams.open(client)]
    second = site.serve()
    held.append(streams.open(client))
    third = site.serve()
    assert client.get().refusal == (429, "rate_limited")
    finish(held.pop(0))
    wait_for(lambda: any("ms" in line for line in site.audit()))
    held.append(streams.open(client))
    assert client.get().status == 429

    site.run("kill", "-KILL", *children(client.proxy.pid), client.proxy.pid)
    wait_for(lambda: client.get().status == 200)
    wait_for(lambda: sum("ms" in line for line in site.audit()) == 2)
    held.append(streams.open(client))
    assert client.get().status == 429 and is_running(second.pid)
    [worker] = children(third.pid)
    site.run("kill", "-KILL", worker)
    wait_for(lambda: not is_running(worker))
    site.serve()
    held += [streams.open(client), streams.open(client)]
    assert client.get().status == 429
    for near, _ in held:
        near.close()


def test_a_network_moves_too(root_site, origin):
    use(root_site)
    old = root_site.serve()
    with applied(root_site):
        stream = Streams(origin).open(Client(root_site, "header", old))

        def call():
            result = root_site.shell(f"curl -sS https://{HOST}/", "--netns", "sandbox")
            assert (result.stdout, result.stderr) == ("hello", "")

        with load(call) as await_progress:
            root_site.serve()
            await_progress()
        assert flows(stream) and root_site.status()["sandboxes"][0]["network"]
        finish(stream)


def test_streams_outlast_drain_but_not_their_rule_or_token_or_the_service(site, origin):
    rules = [RULE, {**RULE, "url": OTHER}]
    use(site, *rules, drain="100ms", listen=None)
    first, streams = site.serve(), Streams(origin)
    tokens = [site.create_token() for _ in range(2)]
    kept, revoked = (Client(site, "header", first, bearer(token)) for token in tokens)
    lasting, of_rule, of_token = streams.open(kept), streams.open(kept, OTHER), streams.open(revoked)
    second, third = site.serve(), site.serve()
    pytest.raises(subprocess.TimeoutExpired, first.process.wait, 1)  # well past `drain`
    assert flows(lasting) and flows(of_rule) and flows(of_token)
    site.credproxy("token", "revoke", tokens[1])
    assert of_token[0].is_closed() and flows(of_rule)
    use(site, drain="100ms", listen=None)
    site.credproxy("reload")
    assert of_rule[0].is_closed() and flows(lasting)
    third.stop()
    assert lasting[0].is_closed() and first.wait() == second.wait() == 0


def test_a_successor_that_fails_harms_nothing(site):
    use(site)
    client = Client(site, "transparent")
    use(site, listen=[{"address": f"{address}:9090", "anonymous": True} for address in ("127.0.0.1", "127.0.0.2")],
        metrics="127.0.0.2:9090")
    assert "cannot listen on 127.0.0.2:9090" in site.credproxy("serve").stderr
    assert client.get().status == 200 and site.status()["pid"] == client.proxy.pid
    use(site, listen=[{"address": "127.0.0.1:9091", "anonymous": True}])
    site.serve()
    assert client.proxy.wait() == 0 and client.get().status == 200
    dial_proxy(9091).close()
    pytest.raises(ConnectionRefusedError, dial_proxy)


def test_another_user_cannot_take_over(site, root_site):
    proxy = site.serve()
    assert "another user's" in root_site.run("credproxy", "serve", "-c", site.policy).stderr
    assert site.status()["pid"] == proxy.pid


def test_a_late_successor_gets_the_sandboxes_while_the_old_one_drains(site, origin):
    use(site)
    client = Client(site, "transparent")
    stream = Streams(origin).open(client)
    client.proxy.process.terminate()
    wait_for(lambda: not site.control.exists())
    site.serve()
    assert client.get().status == 200 and flows(stream)
    finish(stream)
    assert client.proxy.wait() == 0


def test_a_service_stops_and_fails_as_its_keeper_does(site):
    service = site.serve(flags=["--service"])
    [keeper] = children(service.pid)
    assert service.stop() == 0 and not is_running(keeper)
    service = site.serve(flags=["--service"])
    site.run("kill", "-KILL", *children(service.pid))
    assert service.wait() == 1
