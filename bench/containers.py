"""What netpolicy-oci adds to a container."""

import json
import shutil
import statistics
import subprocess
from dataclasses import replace
from pathlib import Path

import engines
import servers
import workloads
from staying import Rows, make_image, run, shared_proxy, used_kibibytes

IMAGE = "bench.test/container"
DEFAULT_SOCKET = Path("/run/credproxy/control.sock")
HOSTS_PROGRAMS = ["--env=PATH=/usr/bin", "--volume=/usr:/usr:ro", "--volume=/usr/lib:/lib:ro",
                  "--volume=/usr/lib64:/lib64:ro", "--volume=/etc/services:/etc/services:ro"]
IDLE_COUNT = 100


def make_bundle(name: str, *command: str) -> str:
    """The wrapper edits config.json, so it shares no bundle with runc."""
    bundle = Path(f"bundle-{name}").absolute()
    (bundle / "rootfs/bin").mkdir(parents=True)
    shutil.copy("/bin/busybox", bundle / "rootfs/bin" / command[0])
    run(engines.UNPACKED / "usr/sbin/runc", "spec", "--bundle", bundle)
    config = json.loads((bundle / "config.json").read_text())
    config["process"].update(terminal=False, args=command)
    config["root"]["readonly"] = False
    (bundle / "config.json").write_text(json.dumps(config))
    return str(bundle)


def starts(machine: engines.Machine, wrapper: str) -> Rows:
    # Here the word `true`, which start_up() adds, is the container's id.
    times = workloads.start_up({
        name: [*machine.enter, runtime, "run", "--bundle", make_bundle(name, "true")]
        for name, runtime in (("guarded", wrapper), ("plain", "runc"))})
    yield "Start to exit of `true`, runc alone (ms)", times["guarded"], "no wrapper", times["plain"]
    for name, engine in machine.engines.items():
        times = workloads.start_up({runtime: [*engine, "run", "--rm", "--runtime", runtime, IMAGE]
                                    for runtime in ("credproxy", "with-flags", "runc")}, 50)
        yield f"The same, {name}", times["credproxy"], "no wrapper", times["runc"]
        yield f"The same, {name}, registered with flags", times["with-flags"], "no wrapper", times["runc"]


def execs(docker: list[str]) -> Rows:
    boxes = {runtime: run(*docker, "run", "--detach", "--runtime", runtime, *HOSTS_PROGRAMS, IMAGE, "sleep", "600")
             for runtime in ("credproxy", "runc")}
    times = workloads.start_up({runtime: [*docker, "exec", box] for runtime, box in boxes.items()})
    run(*docker, "rm", "--force", *boxes.values())
    yield "`docker exec` of `true` (ms)", times["credproxy"], "no wrapper", times["runc"]


def memory(machine: engines.Machine, wrapper: str) -> Rows:
    """The first ones stay until all are counted, since the kernel frees their memory slowly."""
    each, started = [], []
    for name, runtime in ("idle-plain", "runc"), ("idle-guarded", wrapper):
        bundle, before = make_bundle(name, "sleep", "600"), used_kibibytes()
        for box in (f"{name}-{number}" for number in range(IDLE_COUNT)):
            with open("servers.log", "ab") as log:  # the container would hold a pipe open
                subprocess.run([*machine.enter, runtime, "run", "--detach", "--bundle", bundle, box], check=True,
                               stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            started.append(box)
        each.append((used_kibibytes() - before) / IDLE_COUNT)
    for box in started:
        run(*machine.enter, "runc", "delete", "--force", box)
    yield f"Each of {IDLE_COUNT} idle containers, runc alone (KiB)", each[1], "no wrapper", each[0]


def requests(docker: list[str], proxy: servers.Proxy, rounds: int) -> Rows:
    ways = [replace(proxy, sandbox=[*docker, "run", "--rm", "--runtime", "credproxy", *HOSTS_PROGRAMS, IMAGE]), proxy]

    def round_trip(way: servers.Proxy) -> float:
        return workloads.median_microseconds(workloads.wrk(way, "/small", 1, 2, over_tls=True))

    def cpu(way: servers.Proxy) -> float:
        return workloads.cpu_per_request(way, "/small", 64, over_tls=True)

    for what, measure in ("A request's round trip, from Docker (µs)", round_trip), ("The proxy's CPU for it (µs)", cpu):
        ours, theirs = zip(*([measure(way) for way in ways] for _ in range(rounds)))
        yield what, statistics.median(ours), "`netpolicy run --proxy`", statistics.median(theirs)


def rows(programs: Path, rounds: int) -> Rows:
    installed = Path("/run/programs")  # root registers only programs that are root's alone
    shutil.copytree(programs, installed)
    wrapper = str(installed / "netpolicy-oci")
    DEFAULT_SOCKET.parent.mkdir(exist_ok=True)
    DEFAULT_SOCKET.symlink_to(Path("control.sock").absolute())
    with shared_proxy() as proxy, engines.running(make_image("container", 0)) as machine:
        for name in machine.engines:
            register = [*machine.enter, f"{installed}/netpolicy", "register", name.lower(), "--yes"]
            run(*register, "--proxy", DEFAULT_SOCKET)
            run(*register, "--proxy", DEFAULT_SOCKET.resolve(), "--name", "with-flags")
        yield from starts(machine, wrapper)
        yield from execs(machine.engines["Docker"])
        yield from memory(machine, wrapper)
        yield from requests(machine.engines["Docker"], proxy, rounds)
