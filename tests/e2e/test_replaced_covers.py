"""The host replaces or removes something that is covered, while the sandbox runs."""

import os
import signal
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.checkout import PLANT, Checkout, await_covers, end, find_guard, mounts_inside, tell
from support.processes import KILLED, await_idle, children
from support.waiting import wait_for

SAVES = {
    "rename": "echo new-key > draft; mv draft $F",
    "sed": "sed -i s/key/new-key/ $F",
    "backup": "mv $F $F~; echo new-key > $F",
    "remove": "rm $F; echo new-key > $F",
    "swap file": "echo new-key > $F.swp",
    "folder": "rm -r app; mkdir app; echo new-key > $F",
}


@contextmanager
def watcher_stopped(launcher):
    """So that the time without a cover is long enough to use."""
    watcher = find_guard(launcher, "watch")
    os.kill(watcher, signal.SIGSTOP)
    wait_for(lambda: ") T " in Path(f"/proc/{watcher}/stat").read_text())
    yield
    os.kill(watcher, signal.SIGCONT)


@pytest.mark.parametrize("flag", ["--ro", "--rw"])
@pytest.mark.parametrize("save", SAVES)
def test_a_secret_is_covered_again(any_site, flag, save):
    checkout = Checkout(any_site, flag)
    checkout.outside("mkdir app; echo key > app/.env")
    launcher = checkout.start("true")
    for _ in range(2):
        checkout.outside(f"F=app/.env; {SAVES[save]}")
        await_covers(launcher, any_site)
        assert tell(launcher, "cat app/.env*") == ""
    assert end(launcher) == 0 and "new-key" in checkout.outside("cat app/.env*")
    assert checkout.inside("cat app/.env*").stdout == ""


@pytest.mark.parametrize("flag, use", [("--ro", "cat .env"), ("--rw", "cat .env"), ("--rw", "mv .env mine")])
def test_a_sandbox_that_reaches_it_in_between_is_ended(site, flag, use):
    checkout = Checkout(site, flag)
    checkout.outside("echo key > .env")
    launcher = checkout.start("true")
    with watcher_stopped(launcher):
        checkout.outside("sed -i s/key/new-key/ .env")
        assert tell(launcher, f"{use}; cat mine") == "new-key\n"
    assert launcher.wait() == KILLED and ".env: the sandbox was ended, because this was replaced" in launcher.log


def test_it_is_found_out_even_if_the_sandbox_floods_the_events_or_ends_at_once(site):
    checkout = Checkout(site)
    checkout.outside("echo key > .env")
    flood = "python3 -c 'for _ in range(20000): open(\"file\").close()'"
    for before in (flood, "true"):
        launcher = checkout.start("true")
        with watcher_stopped(launcher):
            tell(launcher, before)
            checkout.outside("sed -i s/key/new-key/ .env")
            init = find_guard(launcher, "init")
            launcher.process.stdin.write(b"cat .env > /dev/null\n")
            launcher.process.stdin.flush()
            wait_for(lambda: init not in children(launcher.pid))
        assert launcher.wait() == 1 and "this was replaced outside" in launcher.log


def test_a_secret_whose_folder_the_sandbox_moved_stays_covered(site):
    checkout = Checkout(site)
    checkout.outside("mkdir app; echo key > app/.env")
    launcher = checkout.start("mv app web")
    checkout.outside("sed -i s/key/new-key/ web/.env")
    await_covers(launcher, site)
    assert tell(launcher, "cat web/.env") == "" and end(launcher) == 0
    assert checkout.inside("cat web/.env").stdout == ""


@pytest.mark.parametrize("name", [".mcp.json", "settings"])
def test_a_read_only_file_is_read_only_again(site, name):
    checkout = Checkout(site)
    checkout.outside(f"echo '#old' > {name}; git config include.path ../settings")
    launcher = checkout.start("true")
    checkout.outside(f"sed -i s/old/new/ {name}")
    wait_for(lambda: f"/{name} " in mounts_inside(launcher))
    assert tell(launcher, f"echo x >> {name}; cat {name}") == "#new\n"
    assert end(launcher) == 0 and checkout.outside(f"cat {name}") == "#new\n"


def test_git_outside_can_switch_what_git_obeys(site):
    checkout = Checkout(site)
    checkout.outside("""git branch none; mkdir hooks; echo true | tee hooks/pre-commit check > .mcp.json
        git add .; git commit -qm one; git checkout -qb other; echo : | tee hooks/pre-commit check > .mcp.json
        git commit -qam two; git config core.hooksPath hooks; git config core.fsmonitor 'sh check'
        echo wt > .git/info/exclude; git worktree add -q wt main""")
    launcher = checkout.start("true")
    checkout.outside("git worktree remove wt")
    for branch in ("main", "none", "other"):
        checkout.outside(f"git checkout -q {branch} 2> /dev/null")
    wait_for(lambda: all(f"work/{name} " in mounts_inside(launcher) for name in ("hooks", "check", ".mcp.json")))
    assert tell(launcher, "echo x >> check; echo x >> hooks/pre-commit; cat check hooks/*") == ":\n:\n"
    assert end(launcher) == 0 and checkout.outside("git status -s 2> /dev/null") == ""


@pytest.mark.parametrize("removal", ["rm git/settings", "mv git/settings away", "rm -r git", "mv git away"])
def test_the_sandbox_is_ended_if_it_puts_its_own_where_the_host_removed_one(site, removal):
    checkout = Checkout(site)
    checkout.outside("mkdir git; touch git/settings; git config include.path ../git/settings")
    launcher = checkout.start("true")
    checkout.outside(removal)
    await_idle(find_guard(launcher, "watch"))
    time.sleep(0.4)  # a file that is back within 250 ms counts as saved by an editor
    tell(launcher, f"mkdir -p git; git config -f git/settings core.fsmonitor '{PLANT}'")
    assert launcher.wait() == KILLED and "settings: the sandbox was ended, because git obeys this" in launcher.log
    assert (site.work / "git/settings.disabled").exists() and not checkout.runs_planted_code()


def test_a_committed_env_file_that_gains_a_key_is_covered_or_named(site):
    checkout = Checkout(site, "--ro")
    checkout.outside("echo A=1 > .env; git add .env; git commit -qm env")
    launchers = [checkout.start("true"), checkout.start("true", "--rw", f"{site.work}:/writable")]
    checkout.outside("echo KEY=mine >> .env")
    assert tell(launchers[0], "cat .env") == "A=1\n" and [end(launcher) for launcher in launchers] == [0, 0]
    assert ".env: changed while the sandbox ran and could read it" in launchers[1].log


def test_the_users_copy_of_a_secret_is_not_taken_for_the_sandboxs(site):
    checkout = Checkout(site)
    checkout.outside("echo key > .env")
    launcher = checkout.start("true")
    checkout.outside("cp .env .env.bak")
    assert end(launcher) == 0 and checkout.inside("cat .env.bak").stdout == ""


def test_the_guards_are_idle_while_nothing_happens(site):
    checkout = Checkout(site)
    checkout.outside("echo key > .env")
    launcher = checkout.start("git status > /dev/null")

    def turns():
        guards = [find_guard(launcher, role) for role in ("gate", "sweep", "watch")]
        return [Path(f"/proc/{pid}/schedstat").read_text() for pid in guards]

    def is_idle():
        before = turns()
        time.sleep(0.3)  # longer than any timer of theirs, which would wake them
        return turns() == before

    wait_for(is_idle)
    assert end(launcher) == 0
