"""What `netpolicy agent` adds to an agent's own start, on a project of 5,000 files. The agent is `true`."""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from copies import GIT

ROUNDS = 21


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def furnish(home: Path, project: Path) -> None:
    """A user who has worked with Claude Code for a year."""
    for number in range(5000):
        write(project / f"{number // 250}/{number // 10}/{number}", f"line {number}\n" * 150)
    for name in ("package-lock.json", "uv.lock"):
        write(project / name, "")
    for number in range(500):
        write(home / f".claude/skills/{number // 5}/{number}.md", "Read the tests, and then the code.\n" * 150)
    servers = {name: {"url": f"https://{name}.example.test/mcp", "headers": {"Authorization": f"Bearer {name * 20}"}}
               for name in "abc"}
    history = {f"/projects/{number}": {"history": ["a prompt of some length"] * 200} for number in range(200)}
    write(home / ".claude.json", json.dumps({"mcpServers": servers, "projects": history}))
    write(home / ".claude/settings.json", json.dumps({"permissions": {"allow": ["Bash(git status:*)"] * 200}}))
    write(home / ".npmrc", "registry=https://npm.example.test/\n")
    write(home / ".config/credproxy/agents/claude.yaml", "{like: claude, command: 'true'}")
    time.sleep(1)  # git reads again each file that is as new as its index
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "first"], ["gc", "-q"]):
        subprocess.run([*GIT, *step], cwd=project, check=True)


def agent() -> Iterator[tuple[str, float, str, float]]:
    home = Path(os.environ["CREDPROXY_LAB"]) / "developer"
    project = home / "project"
    furnish(home, project)
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "ANTHROPIC_API_KEY": "made-up"}

    def measure(command: str) -> float:
        start = time.monotonic()
        subprocess.run(["netpolicy", *command.split()], cwd=project, env=environment, check=True,
                       stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        return (time.monotonic() - start) * 1000

    first = measure("agent --rw claude")
    commands = ["agent --rw claude", "run --rw . true", "agent claude", "run --copy . true"]
    rounds = [[measure(command) for command in commands] for _ in range(ROUNDS)]
    live, plain_live, copied, plain_copied = (statistics.median(each[i] for each in rounds) for i in range(4))
    yield "`agent --rw`, start to exit", live, "`run --rw .`", plain_live
    yield "The same, the first time in a project", first, "`run --rw .`", plain_live
    yield "`agent`, with its copy", copied, "`run --copy .`", plain_copied
