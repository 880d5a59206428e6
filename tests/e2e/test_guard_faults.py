"""Git on both sides at once, the death of each process, and a full disk lose nothing."""

import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support.checkout import MONITOR, Checkout, end, find_guard
from support.processes import KILLED, children, is_running, process_status
from support.site import SECRET
from support.waiting import wait_for

ROLES = ("gate", "sweep", "watch")
PLANTED = f"git clone -q . sub; G=sub/.git; {MONITOR}"
# Each side works on files and branches of its own, and prints "BRANCH FILE" for each commit that git acknowledged.
# With no sandbox too, a commit can drop what the other side adds or commits meanwhile, and a stash can be lost beside
# another or a gc. So those steps take turns.
STEPS = [
    *["echo $N > $N; flock file sh -c \"git add $N && git commit -qm $N\" && echo main $N >&3"] * 4,
    "git -C $W checkout -q $S && echo $N > $W/$N && git -C $W add $N && git -C $W commit -qm $N && echo $S $N >&3",
    "git -C $W rebase -q main || git -C $W rebase --abort",
    "echo $N > $W/$N && flock file git -C $W stash -qu -m $N && echo stash $N >&3",
    "git worktree add -q --detach $W-$N && git worktree remove $W-$N",
    "git fetch -q . main:refs/remotes/$S/$N",
    "git branch $N && git branch -qD $N",
    "git config branch.$N.description $N && echo setting $N >&3",
    "flock file git gc -q",
    "git pack-refs --all",
    "git status",
]


def random_work(seed, side, count):
    chooser = random.Random(seed)
    steps = (f"N={side}{number}; {chooser.choice(STEPS)}" for number in range(count))
    return f"S={side}; W=../trees/$S; exec 3>&1 > /dev/null 2>&1\n" + "\n".join(steps) + "\ntrue"


def check_acknowledged(checkout, lines):
    found = checkout.outside("""git fsck --no-dangling; git stash list --format='stash %s' | sed 's/On .*: //'
        git config --get-regexp description | sed 's/[^ ]*/setting/'
        for branch in $(git branch --format='%(refname:short)'); do
            git ls-tree --name-only $branch | sed "s/^/$branch /"; done""")
    assert sorted(set(lines) - set(found.splitlines())) == []


@pytest.mark.parametrize("seed", range(int(os.environ.get("CREDPROXY_TEST_SEEDS", 2))))
def test_random_work_on_both_sides_at_once_is_all_kept(any_site, seed):
    checkout = Checkout(any_site)
    checkout.outside("git worktree add -q ../trees/in; git worktree add -q ../trees/out")
    inside = any_site.start("netpolicy", "run", "--rw", ".", "--rw", "../trees", "sh", "-c",
                            "echo; " + random_work(seed, "in", 120), stdout=subprocess.PIPE)
    assert inside.process.stdout.readline() == b"\n", inside.log
    theirs = checkout.outside("set +e; " + random_work(seed + 1000, "out", 160)).splitlines()
    ours = inside.process.communicate(timeout=60)[0].decode().splitlines()
    assert inside.process.returncode == 0 and len(ours) > 20 and len(theirs) > 20, inside.log
    check_acknowledged(checkout, ours + theirs)


@pytest.mark.parametrize("victim", [*ROLES, "init", "launcher", "all"])
def test_a_process_that_is_killed_at_a_random_moment_loses_nothing(site, victim):
    checkout = Checkout(site)
    checkout.outside("echo key > .env; git worktree add -q ../trees/in")
    chooser = random.Random(victim)
    for turn in range(3):
        work = random_work(turn, "in", 500).replace("N=in", f"N={turn}in")
        launcher = site.start("netpolicy", "run", "--rw", ".", "--rw", "../trees", "sh", "-c",
                              f"{PLANTED}; echo; {work}", stdout=subprocess.PIPE)
        assert launcher.process.stdout.readline() == b"\n", launcher.log
        processes = children(launcher.pid)
        time.sleep(chooser.uniform(0.05, 0.4))  # the moment is what the test varies
        victims = {"launcher": [launcher.pid], "all": [find_guard(launcher, "sweep"), launcher.pid, *processes]}
        if victim == "all":
            os.kill(launcher.pid, signal.SIGSTOP)
        for pid in victims.get(victim) or [find_guard(launcher, victim)]:
            if is_running(pid):
                os.kill(pid, signal.SIGKILL)
        acknowledged = launcher.process.communicate(timeout=60)[0].decode().splitlines()
        wait_for(lambda: not any(map(is_running, processes)))
        if victim in ROLES:
            assert launcher.process.returncode == KILLED and "the sandbox was ended, because the" in launcher.log
        if victim in ("gate", "all"):
            checkout.outside("find .git -name '*.lock' -delete")
        # What git leaves when it is killed, with or without a sandbox.
        checkout.outside("rm -rf .git/worktrees/in-* .git/worktrees/in/rebase-*; git -C ../trees/in checkout -qf in")
        log = launcher.log + (checkout.inside("true").stderr if victim == "all" else "")
        assert "netpolicy restore" in log and not checkout.runs_planted_code("sub")
        check_acknowledged(checkout, acknowledged)
        checkout.outside("git commit -q --allow-empty -m host; rm -rf sub")
    checkout.inside("true")
    assert not list((site.folder / ".local/state/netpolicy/runs").iterdir())


def test_a_full_disk_loses_nothing(site):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "small", site.work], check=True)
    site.own(site.work)
    checkout = Checkout(site)
    checkout.outside("git config a.b kept")
    result = site.shell(f"""{PLANTED}; mkdir .vscode; echo 1 > .vscode/a; cat /dev/zero > filler
        for n in $(seq 40); do truncate -s -4096 filler; echo $n > $n
            git config branch.$n.description $n && echo setting $n; git add $n && git commit -qm $n && echo main $n
            [ $((n % 8)) != 0 ] || truncate -s -100K filler; done; cat /dev/zero >> filler; true""", "--rw", ".")
    assert result.returncode == 0 and "No space left" in result.stderr and "main" in result.stdout
    checkout.outside("rm filler; test ! -e .vscode; test -z \"$(find .git -name '*.lock')\"; git config a.b")
    check_acknowledged(checkout, result.stdout.splitlines())
    assert not checkout.runs_planted_code("sub")


def test_the_guards_hold_no_secret_and_are_confined(any_site):
    any_site.environment["API_KEY"] = SECRET
    checkout = Checkout(any_site)
    checkout.outside("echo key > .env")
    launcher = checkout.start("true")
    assert SECRET.encode() in Path(f"/proc/{launcher.pid}/environ").read_bytes()
    for role in ROLES:
        pid = find_guard(launcher, role)
        status = process_status(pid)
        assert (status["Seccomp"], status["NoNewPrivs"]) == (["2"], ["1"])
        assert role == "watch" or int(status["CapPrm"][0], 16) == 0
        assert os.geteuid() != 0 or Path(f"/proc/{pid}/environ").read_bytes() == b""
    assert end(launcher) == 0
