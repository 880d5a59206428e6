"""Runs the workloads in the lab, and prints the tables."""

import argparse
import os
import resource
import statistics
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import agent
import containers
import copies
import features
import metering
import mounts
import servers
import staying
import workloads

PROXIES: list[Callable[[], servers.Proxy]] = [
    servers.nginx, partial(servers.haproxy, "http/1.1"), partial(servers.haproxy, "h2"), servers.credproxy]


def print_row(*cells: object) -> None:
    texts = (f"{cell:,.{0 if cell >= 100 else 1}f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("| " + " | ".join(texts) + " |", flush=True)


def print_head(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|" + "---|" * len(cells))


def measure(start: Callable[[], servers.Proxy],
            workload: Callable[[servers.Proxy], workloads.Figures]) -> tuple[str, workloads.Figures]:
    proxy = start()
    try:
        return proxy.name, workload(proxy)
    finally:
        proxy.stop()
        for log in ("nginx.log", "servers.log", "audit.jsonl"):
            Path(log).write_bytes(b"")


def compare_proxies(chosen: list[Callable[[servers.Proxy], workloads.Figures]], rounds: int) -> None:
    for workload in chosen:
        samples: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for start in PROXIES * rounds:
            name, figures = measure(start, workload)
            for row, figure in figures.items():
                samples[row][name].append(figure)
        for row, by_proxy in samples.items():
            if workload is chosen[0] and row == next(iter(samples)):
                print_head("Workload", *by_proxy, "against nginx", "against the best")
            *peers, ours = (statistics.median(values) for values in by_proxy.values())
            best = min(peers[:2] if workload is workloads.small_http1 else peers)
            print_row(row, *peers, ours, f"{ours / peers[0]:.2f}×", f"{ours / best:.2f}×")


def compare_start_up() -> None:
    proxy = servers.credproxy()
    figures = workloads.start_up({
        "bubblewrap, all namespaces, no proxy": workloads.BUBBLEWRAP,
        "`netpolicy run`, with a private proxy and CA": ["netpolicy", "run", "-c", "policy.yaml", "--"],
        "`netpolicy run --proxy`": ["netpolicy", "run", "--proxy", "control.sock", "--"],
    })
    proxy.stop()
    print_head("Start to exit of `true`", "ms", "against bubblewrap")
    for name, figure in figures.items():
        print_row(name, figure, f"{figure / next(iter(figures.values())):.2f}×")


def print_ratios(title: str, parts: list[Callable[[], staying.Rows]]) -> None:
    if parts:
        print_head(title, "ms", "Beside", "ms", "Ratio")
    for what, figure, peer, theirs in (row for part in parts for row in part()):
        print_row(what, figure, peer, theirs, f"{figure / theirs:.2f}×")


def main() -> None:
    parts = [part.__name__ for part in (*workloads.COMPARED, *features.PARTS)]
    parts += ["memory", "metering", "start", "mounts", "copies", "agent", *staying.PARTS, "containers"]
    parser = argparse.ArgumentParser(prog="bench/run")
    parser.add_argument("programs", help=argparse.SUPPRESS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()

    # A sandbox mounts the tools on PATH, so those in the home folder would make the figures depend on who runs this.
    system = [folder for folder in os.get_exec_path() if not folder.startswith(os.path.expanduser("~/"))]
    os.environ["PATH"] = ":".join([options.programs, *system])
    os.chdir(os.environ["CREDPROXY_LAB"])
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    all_cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {servers.LOAD_CORE})
    servers.start_origin()
    servers.write_policy()

    compare_proxies([load for load in workloads.COMPARED if load.__name__ in options.only], options.rounds)
    if "memory" in options.only:
        figures = measure(servers.credproxy, workloads.memory)[1]
        print_head("credproxy's memory, both processes", "")
        for row in figures.items():
            print_row(*row)
    if chosen := [part for part in features.PARTS if part.__name__ in options.only]:
        print_head("Feature", "", "")
        for cells in (cells for part in chosen for cells in part()):
            print_row(*cells)
    if "metering" in options.only:
        print_head("A model call (µs)", *metering.COLUMNS)
        for figures_of_call in metering.rows(options.rounds):
            print_row(*figures_of_call)
    os.sched_setaffinity(0, all_cores)
    if "start" in options.only:
        compare_start_up()
    print_ratios("The project folder",
                 [part for part in (mounts.mounts, copies.copies, agent.agent) if part.__name__ in options.only])
    print_ratios("Staying and images", [part for name, part in staying.PARTS.items() if name in options.only])
    if "containers" in options.only:  # last, since Podman leaves its firewall rules in the lab
        print_head("Containers", "Guarded", "Beside", "", "Difference")
        for what, figure, peer, theirs in containers.rows(Path(options.programs), options.rounds):
            print_row(what, figure, peer, theirs, f"{figure - theirs:+,.1f}")


if __name__ == "__main__":
    main()
