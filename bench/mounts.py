"""Git through the gate beside git with no sandbox, and the start of a sandbox with a mount."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import workloads
from copies import GIT, make_checkout

Row = tuple[str, float, str, float]

# Run on each side in turn. It prints the median milliseconds of each command.
TIMER = """
import json, statistics, subprocess, sys, time
medians = {}
for name, command in json.loads(sys.argv[1]).items():
    samples = []
    while len(samples) < 5 or (len(samples) < 41 and sum(samples) < 1000):
        start = time.perf_counter()
        subprocess.run(command, shell=True, check=True, stdout=subprocess.DEVNULL)
        samples.append((time.perf_counter() - start) * 1000)
    medians[name] = statistics.median(samples)
print(json.dumps(medians))
"""
COMMANDS = {
    "`git status`": "git status",
    "`git add` and `git commit`": f"date +%N > changed; git add changed; {' '.join(GIT)} commit -qm more",
    "`git log -p` of a folder": "git log -p -20 first -- 1 docs",
    "Two switches of branch": "git checkout -q first; git checkout -q -",
}


def time_git(top: Path, *prefix: str) -> dict[str, float]:
    output = subprocess.check_output([*prefix, "/usr/bin/python3", "-c", TIMER, json.dumps(COMMANDS)], cwd=top)
    medians: dict[str, float] = json.loads(output)
    return medians


def measure(top: Path, size: str) -> Iterator[Row]:
    subprocess.run(["git", "tag", "first"], cwd=top, check=True)
    subprocess.run(["git", "config", "advice.detachedHead", "false"], cwd=top, check=True)
    turns = [(time_git(top, "netpolicy", "run", "--rw", "."), time_git(top)) for _ in range(3)]
    for name in COMMANDS:
        inside, outside = (sorted(turn[side][name] for turn in turns)[1] for side in (0, 1))
        yield f"{name} through the gate, {size}", inside, "outside", outside
    os.chdir(top)
    starts = workloads.start_up({flag: ["netpolicy", "run", *flag.split(), "--"] for flag in ("", "--ro .", "--rw .")})
    for flag in ("--ro .", "--rw ."):
        yield f"`run {flag}`, start to exit, {size}", starts[flag], "no mount", starts[""]


def mounts() -> Iterator[Row]:
    lab = Path(os.environ["CREDPROXY_LAB"])
    shutil.copytree(Path(__file__).parents[1] / ".git", lab / "own/.git")
    subprocess.run(["git", "reset", "-q", "--hard"], cwd=lab / "own", check=True)
    yield from measure(lab / "own", "this project")
    make_checkout(lab / "many")
    yield from measure(lab / "many", "100,000 files")
    os.chdir(lab)
