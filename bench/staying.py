"""Sandboxes that stay, and images. A part yields (what, figure, the peer, its figure)."""

import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import engines
import servers
import workloads

Rows = Iterator[tuple[str, float, str, float]]

SHARED = ["--proxy", "control.sock"]
IDLE_COUNT = 1000


def run(*command: str | Path) -> str:
    return subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True).strip()


def medians(works: dict[str, Callable[[], object]], rounds: int, between: Callable[[], object]) -> dict[str, float]:
    """In ms, taken in turns."""
    samples: dict[str, list[float]] = {name: [] for name in works}
    for _ in range(rounds):
        for name, work in works.items():
            before = time.perf_counter()
            work()
            samples[name].append((time.perf_counter() - before) * 1000)
            between()
    return {name: statistics.median(times) for name, times in samples.items()}


@contextmanager
def shared_proxy() -> Iterator[servers.Proxy]:
    proxy = servers.credproxy(",".join(map(str, os.sched_getaffinity(0))))
    try:
        yield proxy
    finally:
        proxy.stop()


@contextmanager
def sandbox(*flags: str) -> Iterator[str]:
    name = run("netpolicy", "start", *flags)
    try:
        yield name
    finally:
        run("netpolicy", "kill", name)


def start() -> Rows:
    started: list[str] = []

    def end() -> None:
        while started:
            run("netpolicy", "kill", started.pop())
        time.sleep(0.03)

    def start_with(*flags: str) -> None:
        started.append(run("netpolicy", "start", *flags))

    with shared_proxy():
        times = medians({"bubblewrap": partial(run, *workloads.BUBBLEWRAP, "true"),
                         "`start`, with a private proxy": partial(start_with, "-c", "policy.yaml"),
                         "`start --proxy`": partial(start_with, *SHARED),
                         "`start --proxy --runtime gvisor`": partial(start_with, *SHARED, "--runtime", "gvisor")},
                        40, end)
    bubblewrap = times.pop("bubblewrap")
    yield from ((what, figure, "bubblewrap", bubblewrap) for what, figure in times.items())


def execute() -> Rows:
    with shared_proxy(), sandbox(*SHARED) as native, sandbox(*SHARED, "--runtime", "gvisor") as guest:
        times = workloads.start_up({"bubblewrap": workloads.BUBBLEWRAP,
                                    "`exec` of `true`": ["netpolicy", "exec", native],
                                    "The same under gVisor": ["netpolicy", "exec", guest]})
        bubblewrap = times.pop("bubblewrap")
        yield from ((what, figure, "bubblewrap", bubblewrap) for what, figure in times.items())


def python_package() -> Rows:
    sys.path.append(str(Path(__file__).resolve().parents[1] / "clients/python"))
    from credproxy import Pool, Sandbox

    def spawn() -> None:
        os.waitpid(os.posix_spawn("/usr/bin/true", ["true"], os.environ), 0)

    with shared_proxy(), Sandbox(proxy="control.sock") as box:
        times = medians({"peer": spawn, "run": partial(box.run, ["true"])}, 1000, lambda: None)
        yield "Python's `box.run` of `true`", times["run"], "fork and exec", times["peer"]
        taken: list[Sandbox] = []
        with Pool(1, proxy="control.sock") as pool:
            def rest() -> None:
                taken.pop().close()
                time.sleep(0.5)

            cold = partial(Sandbox, proxy="control.sock", runtime="gvisor")
            times = medians({"take": lambda: taken.append(pool.take()), "start": lambda: taken.append(cold())}, 9, rest)
        yield "Python's `pool.take`, under gVisor", times["take"], "a new sandbox", times["start"]


def copy() -> Rows:
    memory = Path("/run/copied")  # the sandbox's folders are in memory too
    (memory / "many").mkdir(parents=True)
    (memory / "small").write_bytes(os.urandom(1024))
    (memory / "large").write_bytes(os.urandom(1 << 20) * 512)
    for number in range(10000):
        (memory / f"many/{number % 100}").mkdir(exist_ok=True)
        (memory / f"many/{number % 100}/{number}").write_bytes(os.urandom(3000))
    with shared_proxy(), sandbox(*SHARED) as box:
        for name, what in (("small", "1 KiB"), ("large", "512 MiB"), ("many", "10,000 files")):
            def clear() -> None:
                run("rm", "-rf", memory / "copy")
                run("netpolicy", "exec", box, "rm", "-rf", "copy")

            run("netpolicy", "cp", memory / name, f"{box}:kept-{name}")
            times = medians({"peer": partial(run, "cp", "-a", memory / name, memory / "copy"),
                             "in": partial(run, "netpolicy", "cp", memory / name, f"{box}:copy"),
                             "out": partial(run, "netpolicy", "cp", f"{box}:kept-{name}", memory / "copy")}, 7, clear)
            for way in ("in", "out"):
                yield f"`cp` {way}, {what}", times[way], "`cp -a`", times["peer"]
    shutil.rmtree(memory)


def make_image(name: str, file_count: int) -> Path:
    """From busybox, with this many more files of 20 kB."""
    files, archive = Path(f"{name}-files"), Path(f"{name}.tar").absolute()
    (files / "bin").mkdir(parents=True)
    shutil.copy("/bin/busybox", files / "bin/true")
    for number in range(file_count):
        (files / f"{number % 200}").mkdir(exist_ok=True)
        (files / f"{number % 200}/{number}").write_bytes(os.urandom(20) * 1000)
    run("umoci", "init", "--layout", name)
    run("umoci", "new", "--image", f"{name}:latest")
    run("umoci", "insert", "--image", f"{name}:latest", files, "/")
    run("umoci", "config", "--image", f"{name}:latest", "--config.env", "PATH=/bin")
    run("skopeo", "copy", "-q", f"oci:{name}:latest", f"docker-archive:{archive}:bench.test/{name}:latest")
    return archive


def images() -> Rows:
    plain = ["netpolicy", "run", "-c", "policy.yaml"]
    small, large = make_image("small", 0), make_image("large", 20000)
    ours = {what: [*plain, "--image", f"docker-archive:{archive}"]
            for what, archive in (("`run --image`, cached, of 2 MB", small), ("The same of 400 MB", large))}
    for command in ours.values():
        run(*command, "true")
    with engines.running(small) as machine:
        peers = {name: [*engine, "run", "--rm", "--network", "none", "bench.test/small"]
                 for name, engine in machine.engines.items()}
        times = workloads.start_up({"a plain `run`": plain, **ours, **peers}, 30)
    for what in ours:
        yield what, times[what], "a plain `run`", times["a plain `run`"]
    first = next(iter(ours))
    yield from ((first, times[first], peer, times[peer]) for peer in peers)


def used_kibibytes() -> int:
    """It counts the kernel's caches of names and inodes, since those hold the sandboxes' own folders too."""
    time.sleep(3)
    fields = dict(re.findall(r"(\w+):\s+(\d+)", Path("/proc/meminfo").read_text()))
    return sum(int(fields[name]) for name in ("AnonPages", "Shmem", "Slab", "PageTables", "VmallocUsed", "Percpu"))


def idle() -> Rows:
    with shared_proxy():
        def start_another() -> float:
            return workloads.start_up({"": ["netpolicy", "run", *SHARED]}, 30)[""]

        alone = start_another()
        before = used_kibibytes()
        boxes = [run("netpolicy", "start", *SHARED) for _ in range(IDLE_COUNT)]
        for box in boxes:
            run("netpolicy", "exec", box, "true")
        yield f"Each of {IDLE_COUNT:,} idle sandboxes (KiB)", (used_kibibytes() - before) / IDLE_COUNT, "1 MiB", 1024.0
        yield "`run --proxy` beside them", start_another(), "alone", alone
        for box in boxes:
            run("netpolicy", "kill", box)


def node_package() -> Rows:
    built = Path(__file__).parents[1] / "build/node/clients/node"
    subprocess.run(["node_modules/.bin/tsc", "--noCheck", "--project", "test"], cwd=built, check=True)
    ours, bare = map(float, run("node", built / "built-tests/speed.js", "policy.yaml").split())
    yield 'Node\'s `run(["true"])`', ours, "a bare fork and exec", bare


PARTS = {"stay": start, "exec": execute, "python": python_package, "node": node_package,
         "cp": copy, "images": images, "idle": idle}
