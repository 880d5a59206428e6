"""The measurements of bench/kubernetes, in their order. They are here to use the tests' cluster."""

import json
import os
import signal
import statistics
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest
from support.cluster import Pod, container, eventually
from support.fleet import installed_fleet
from support.mocks import HOST
from support.site import LAB, output_of
from support.wire import reply

pytestmark = pytest.mark.kubernetes

PODS = int(os.environ.get("CREDPROXY_BENCH_PODS", 50))
STEP = 25  # pods that start together
STARTS = 20
TEAM = "measured"
GUARDED = {"runtimeClassName": "credproxy"}
PROXY, HOLDERS = "credproxy(-work)?", "netpolicy-hold"


def report(what, figure):
    text = f"{figure:,.{0 if figure >= 100 else 1}f}" if isinstance(figure, float) else figure
    print(f"\n| {what} | {text} |", end="", flush=True)


def processes(node, name):
    return [node.path(f"/proc/{pid}") for pid in output_of(node.run("pgrep", "-x", name)).split()]


def cpu_microseconds(node):
    """Of the proxy, by the clocks that clock_getcpuclockid() names, which only the node's processes can read."""
    program = "import sys, time; print(sum(time.clock_gettime_ns(~int(pid) << 3 | 2) for pid in sys.argv[1:]))"
    pids = [each.name for each in processes(node, PROXY)]
    return int(output_of(node.run("/usr/bin/python3", "-c", program, *pids))) / 1e3


def runtime_milliseconds(node):
    """The CPU time of all that containerd's shims have run and waited for: runc, the wrapper and its hooks."""
    fields = [(shim / "stat").read_text().rpartition(")")[2].split() for shim in processes(node, "containerd-shim")]
    return sum(int(each[13]) + int(each[14]) for each in fields) * 1e3 / os.sysconf("SC_CLK_TCK")


def kibibytes(node, name):
    return sum(float((each / "smaps_rollup").read_text().split("\nPss:")[1].split()[0])
               for each in processes(node, name))


def descriptors(node):
    """Of the proxy's process that has the most."""
    return max(len(os.listdir(each / "fd")) for each in processes(node, PROXY))


def records(node):
    """KiB of the node's /run, which is in memory."""
    return float(node.run("du", "-sk", "/run/netpolicy-oci").stdout.partition("\t")[0] or 0)


class VaultCalls:
    """Those of the proxies, which alone come from pods."""

    def __init__(self):
        self.seen = Counter()

    def since_last_time(self):
        entries = map(json.loads, (LAB / "vault-audit.jsonl").read_text().split("\n")[:-1])
        total = Counter(entry["request"]["path"] for entry in entries
                        if entry["type"] == "request" and entry["request"].get("remote_address", "").startswith("10."))
        new, self.seen = total - self.seen, total
        return ", ".join(f"{count} × `{path}`" for path, count in sorted(new.items())) or "none"


@pytest.fixture(scope="module")
def fleet(cluster, vault):
    profile = {"namespaces": [TEAM], "allow": [{"url": f"https://{HOST}", "secret": "leased"}]}
    with installed_fleet(cluster, {"measured": profile}) as installed:
        yield installed


@pytest.fixture(autouse=True)
def longer_alarm():
    """A full node takes longer than a test may."""
    signal.alarm(1200)


@pytest.fixture(scope="module")
def calls():
    return VaultCalls()


@pytest.fixture(scope="module")
def node(cluster):
    return cluster.nodes[0]


@pytest.fixture(scope="module")
def pool():
    """The pods of the full node."""
    return []


def use_each(pool):
    with ThreadPoolExecutor(4) as threads:
        replies = threads.map(lambda pod: output_of(pod.shell(f"curl -sSf https://{HOST}/")), pool)
        assert list(replies) == ["hello"] * PODS


def test_filling_a_node(cluster, fleet, node, calls, pool):
    report("Vault calls as two proxies start", calls.since_last_time())
    idle, files, opened, spent = kibibytes(node, PROXY), records(node), descriptors(node), cpu_microseconds(node)
    report("The proxy with no pod (MiB)", idle / 1024)
    for size in (*range(STEP, PODS, STEP), PODS):
        started = fleet.start_pool(TEAM, size, nodeName=node.name)
    pool += [Pod(cluster, pod["metadata"]["name"], TEAM) for pod in started]
    report("The proxy's CPU for a pod's start (ms)", (cpu_microseconds(node) - spent) / PODS / 1e3)
    report(f"Vault calls as {PODS} pods start", calls.since_last_time())
    report("A pod's holder (KiB)", kibibytes(node, HOLDERS) / PODS)
    report("A pod's files in `/run` (KiB)", (records(node) - files) / PODS)
    report("A waiting pod in the proxy (KiB)", (kibibytes(node, PROXY) - idle) / PODS)
    spent = cpu_microseconds(node)
    use_each(pool)
    report("The proxy's CPU for a pod's first request, with its lease (ms)",
           (cpu_microseconds(node) - spent) / PODS / 1e3)
    report("Vault calls at their first requests", calls.since_last_time())
    report("A pod with a lease and a kept connection, in the proxy (KiB)", (kibibytes(node, PROXY) - idle) / PODS)
    report("The same, in descriptors of the worker", (descriptors(node) - opened) / PODS)


def test_upgrading_and_emptying_it(fleet, calls, pool):
    fleet.upgrade()
    fleet.await_upgrade()
    use_each(pool)
    report("Vault calls for an upgrade of both proxies, and a request from each pod", calls.since_last_time())
    fleet.stop_pool(TEAM)
    eventually(lambda: not fleet.leases)
    report("Vault calls as the pods end", calls.since_last_time())


def test_start(cluster, fleet, node):
    def start(name, **spec):
        """The ms from the kubelet's request for the pod to its container's first output, and the runtime's CPU."""
        spent = runtime_milliseconds(node)
        pod = cluster.run(name, TEAM, node=node, containers=[container(script="echo; exec sleep 86400")],
                          automountServiceAccountToken=False, **spec)
        asked = next(line for line in node.log("containerd").splitlines()
                     if "RunPodSandbox for" in line and f"Name:{name}," in line).split('"')[1]
        printed = eventually(lambda: pod.logs("--timestamps").strip())
        waited = datetime.fromisoformat(printed) - datetime.fromisoformat(asked)
        return waited.total_seconds() * 1e3, runtime_milliseconds(node) - spent

    turns = [(*start(f"plain-{turn}"), *start(f"guarded-{turn}", **GUARDED)) for turn in range(STARTS)]
    plain, plain_cpu, guarded, guarded_cpu = zip(*turns)
    report("A pod's start, unguarded (ms)", statistics.median(plain))
    report("A pod's start, guarded (ms)", statistics.median(guarded))
    report("The runtime's CPU for it, unguarded (ms)", statistics.mean(plain_cpu))
    report("The runtime's CPU for it, guarded (ms)", statistics.mean(guarded_cpu))


def test_requests(cluster, fleet, node, origin):
    def send(pod, count, flags=""):
        """Returns the median round trip in µs."""
        lines = output_of(pod.shell(f"curl -sSfk {flags} -o /dev/null -w '%{{http_code}} %{{time_total}}\\n' "
                                    f"'https://{HOST}/[1-{count}]'")).splitlines()
        assert [line.split()[0] for line in lines] == ["200"] * count
        return statistics.median(float(line.split()[1]) for line in lines) * 1e6

    def cost(count, flags=""):
        before = cpu_microseconds(node)
        send(guarded, count, flags)
        return (cpu_microseconds(node) - before) / count

    origin.answer(lambda request: reply(b"x" * 1024))
    plain, guarded = cluster.run("plain", TEAM, node=node), cluster.run("guarded", TEAM, node=node, **GUARDED)
    logged = len(fleet.output(node))
    send(guarded, 1000)
    report("The audit log, for a request (bytes)", (len(fleet.output(node)) - logged) / 1000)
    report("The proxy's CPU for a request, one at a time (µs)", statistics.median(cost(3000) for _ in range(3)))
    report("The same, with a new TLS connection for each (µs)",
           statistics.median(cost(200, "--http1.1 --no-sessionid -H 'Connection: close'") for _ in range(3)))
    direct, proxied = map(statistics.median, zip(*((send(plain, 1000), send(guarded, 1000)) for _ in range(3))))
    report("A round trip, unguarded (µs)", direct)
    report("A round trip, guarded (µs)", proxied)
