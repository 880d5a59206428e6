"""`--copy` of 100,000 files beside `cp -a`, and `diff` and `accept` beside `git status`."""

import os
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

ROUNDS = 5
GIT = ["git", "-c", "user.name=Ann", "-c", "user.email=ann@example.test", "-c", "gc.auto=0"]
WORK = f"for f in 0/0/*; do echo more >> $f; done; {' '.join(GIT)} commit -qam work; echo more >> 1/1/1"


def make_checkout(top: Path) -> None:
    for folder in (top / str(outer) / str(inner) for outer in range(100) for inner in range(100)):
        folder.mkdir(parents=True)
        for number in range(10):
            (folder / str(number)).write_text(f"{folder.relative_to(top)}/{number}\n" * 150)
    time.sleep(1)  # git reads again each file that is as new as its index
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "first"], ["gc", "-q"]):
        subprocess.run([*GIT, *step], cwd=top, check=True)


def copies() -> Iterator[tuple[str, float, str, float]]:
    lab = Path(os.environ["CREDPROXY_LAB"])
    top, state = lab / "large", lab / "large-state"
    make_checkout(top)
    store = state / "netpolicy/copies"
    store.mkdir(parents=True)
    if os.geteuid() == 0:  # the lab keeps root's store in memory
        subprocess.run(["mount", "--mkdir", "--bind", store, "/var/lib/netpolicy/copies"], check=True)
    samples: dict[str, list[float]] = defaultdict(list)

    def measure(what: str, *command: str) -> None:
        os.sync()
        start = time.monotonic()
        subprocess.run(command, cwd=top, env={**os.environ, "XDG_STATE_HOME": str(state)}, check=True,
                       stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        samples[what].append((time.monotonic() - start) * 1000)

    # Nothing is deleted before the copying is measured, since ext4 is slow to reuse inodes that were just freed.
    for turn in range(ROUNDS):
        measure("cp", "cp", "-a", ".", str(state / str(turn)))
        measure("copy", "netpolicy", "run", "--copy", ".", "--name", f"task{turn}", "touch", f"new{turn}")
    for turn in range(ROUNDS):
        name = f"task{turn}"
        measure("work", "netpolicy", "run", "--copy", ".", "--name", name, "sh", "-c", WORK)
        measure("refresh", "git", "status")
        measure("status", "git", "status")
        measure("diff", "netpolicy", "diff", name)
        measure("accept", "netpolicy", "accept", name)
        measure("reset", "git", "reset", "--hard", "HEAD~")
        deadline = time.monotonic() + 120
        while any(store.glob(".*")) and time.monotonic() < deadline:
            time.sleep(0.1)
    median = {what: statistics.median(values) for what, values in samples.items()}
    yield "`run --copy` of 100,000 files, start to exit", median["copy"], "`cp -a`", median["cp"]
    yield "`diff` of a commit and 12 files", median["diff"], "`git status`", median["status"]
    yield "`accept` of the same", median["accept"], "`git status`", median["status"]
