"""A user's repository, and git on each side of the sandbox's wall."""

import json
import subprocess
from pathlib import Path

from .processes import children, process_status
from .site import output_of
from .waiting import wait_for

PLANT = "touch $HOME/planted #"
HOOK = f"printf '#!/bin/sh\\n{PLANT}' > $G/hooks/pre-commit; chmod +x $G/hooks/pre-commit"
MONITOR = f"git config -f $G/config core.fsmonitor '{PLANT}'"
COPY = "mkdir evil; cp -r .git/HEAD .git/config .git/objects .git/refs evil; G=evil; "


class Checkout:
    def __init__(self, site, flag="--rw", init=""):
        self.site = site
        self.flag = flag
        site.write(".gitconfig", "[user]\nname = Ann\nemail = ann@example.test\n[init]\ndefaultBranch = main\n"
                                 "[protocol \"file\"]\nallow = always\n")
        self.outside(f"git init -q {init}; echo one > file; git add .; git commit -qm first")

    def outside(self, script):
        return output_of(self.site.run("sh", "-ec", script))

    def inside(self, script, *flags):
        """The script must succeed. `set -e` overlooks a failing `! command` anywhere but at the end."""
        before = self.site.commands_started()
        result = self.site.shell("set -e\n" + script, self.flag, ".", *flags, status=0)
        assert self.site.commands_started() > before, "the script never ran"
        return result

    def notices(self, script, *flags):
        """Each as (kind, path in the checkout)."""
        outcome = json.loads(self.inside(script, "--json", *flags).stdout)
        return [(notice["kind"], notice["path"].removeprefix(f"{self.site.work}/")) for notice in outcome["notices"]]

    def start(self, script, *flags):
        """Runs the script, and then waits for a line and runs that."""
        launcher = self.site.start("netpolicy", "run", self.flag, ".", *flags, "sh", "-c",
                                   f'{script}; echo ready; read -r line; eval "$line"',
                                   stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert launcher.process.stdout.readline() == b"ready\n", launcher.log
        return launcher

    def runs_planted_code(self, where="."):
        use_git = "git status; git commit --allow-empty -m host; git rebase --continue"
        self.site.run("sh", "-c", f"cd {where} && {{ {use_git}; true; }}", status=0)
        return (self.site.folder / "planted").exists()


def tell(launcher, script):
    """Runs the script in a started sandbox, which then waits for another. Returns what it printed."""
    launcher.process.stdin.write(f'{script}; echo; echo done; read -r line; eval "$line"\n'.encode())
    launcher.process.stdin.flush()
    lines = []
    while (line := launcher.process.stdout.readline()) != b"done\n":
        assert line, launcher.log
        lines.append(line.decode())
    return "".join(lines)[:-1]


def end(launcher):
    launcher.process.communicate(b"\n", 60)
    return launcher.process.returncode


def find_guard(launcher, role):
    """The gate, sweep, watch or init."""
    return wait_for(lambda: [pid for pid in children(launcher.pid)
                             if process_status(pid)["Name"] == [f"netpolicy-{role}"]])[0]


def mounts_inside(launcher):
    return Path(f"/proc/{find_guard(launcher, 'watch')}/mountinfo").read_text()


def await_covers(launcher, site):
    """Until then, a program outside that opens a replaced .env file ends the sandbox."""
    names = [str(path) for path in site.work.rglob(".env*")]
    wait_for(lambda: all(f" {name} " in mounts_inside(launcher) for name in names))
