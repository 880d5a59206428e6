"""Accept is whole or not at all, whatever is killed and however full the disk."""

import json
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support.copies import Copied
from support.processes import descendants, is_running
from support.waiting import wait_for

PREPARE = "mkdir old; for i in $(seq 60); do seq $i > old/$i; seq $i > kept$i; done; git add .; git commit -qm second"
WORK = "git mv old new; git commit -qm third; git tag done; for f in kept*; do echo more >> $f; done"
RESET = "git reset -q --hard start; git tag -d done; git clean -qfd"


def without_commit_ids(state):
    return [line.split(" commit")[-1] for line in state.splitlines()]


def kill_after(process, seconds, with_guardian):
    """Returns the processes that it had started."""
    time.sleep(seconds)  # the moment is what the test varies
    process.send_signal(signal.SIGSTOP)
    started = descendants(process.pid) if process.returncode is None else []
    for pid in started if with_guardian else []:
        try:
            if Path(f"/proc/{pid}/comm").read_text() == "netpolicy\n":
                os.kill(pid, signal.SIGKILL)
        except (FileNotFoundError, ProcessLookupError):
            pass
    process.kill()
    process.wait()
    return started


def test_accept_is_killed_at_random_moments(any_site):
    any_site.use_release_build()
    chance = random.Random(12)
    copied = Copied(any_site)
    copied.outside(f"{PREPARE}; git tag start")
    before = without_commit_ids(copied.state())
    copied.inside(WORK)
    started = time.monotonic()
    copied.accept()
    duration = time.monotonic() - started
    after = without_commit_ids(copied.state())
    for turn in range(16):
        if not copied.is_kept:
            copied.outside(RESET)
            copied.inside(WORK)
        accept = any_site.start("netpolicy", "accept", copied.name, stdout=subprocess.DEVNULL)
        with_guardian = turn % 2
        left = kill_after(accept.process, chance.uniform(0.2, 1) * duration, with_guardian)
        wait_for(lambda: not any(map(is_running, left)), 60)
        if not with_guardian:
            assert without_commit_ids(copied.state()) in (before, after)
        any_site.run("netpolicy", "list")
        assert without_commit_ids(copied.state()) == (before if copied.is_kept else after)
    if copied.is_kept:
        copied.accept()
    assert without_commit_ids(copied.state()) == after and copied.outside("git fsck --no-dangling") == ""


def test_an_edit_after_a_killed_accept_is_not_lost(site):
    site.use_release_build()
    copied = Copied(site)
    copied.inside("echo two > file; git commit -qam second")
    copied.outside("touch .git/refs/heads/main.lock; git config core.filesRefLockTimeout 1000")
    accept = site.start("netpolicy", "accept", copied.name)
    wait_for(lambda: copied.outside("cat file || true") == "two\n")
    kill_after(accept.process, 0, True)
    copied.outside("echo mine >> file")
    assert "is now undone" in copied.command("diff")
    assert copied.outside("cat file file.before-accept-*; ls .git/*.lock || true") == "two\nmine\none\n"


def test_the_launcher_is_killed_at_random_moments(any_site):
    any_site.use_release_build()
    chance = random.Random(12)
    copied = Copied(any_site)
    copied.outside(PREPARE)
    before = copied.state()
    started = time.monotonic()
    copied.inside("true")
    duration = time.monotonic() - started
    acknowledged = []
    for turn in range(12):
        launcher = any_site.start("netpolicy", "run", "-c", any_site.policy, "--copy", ".", "--name", copied.name,
                                  "sh", "-c", f"touch turn{turn}; echo turn{turn}; sleep 9", stdout=subprocess.PIPE)
        if turn > 8:
            acknowledged.append(launcher.process.stdout.readline().decode().strip())
        kill_after(launcher.process, chance.uniform(0, duration), False)
        acknowledged += launcher.process.communicate()[0].decode().split()
        listed = json.loads(any_site.run("netpolicy", "list", "--json").stdout)["copies"]
        assert not [copy for copy in listed if copy["name"] == copied.name and "error" in copy]
    changes = copied.changes()
    assert set(acknowledged) <= set(changes) and set(changes.values()) == {"added"} and copied.state() == before


@pytest.fixture
def small_disk(any_site):
    """It holds the checkout and the store. Yields a function that leaves only so many pages of it free."""
    if os.geteuid() != 0:
        pytest.skip("needs root")
    disk = any_site.make_folder("disk")
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "small", disk], check=True)
    store = Path("/var/lib/netpolicy") if any_site.as_root else any_site.make_folder(".local")
    store.mkdir(exist_ok=True)
    subprocess.run(["mount", "--bind", any_site.make_folder("disk/store"), store], check=True)
    any_site.work = any_site.make_folder("disk/work")

    def leave_free(pages):
        with open(disk / "filler", "wb") as filler:
            os.posix_fallocate(filler.fileno(), 0, max(1, (os.statvfs(disk).f_bfree - pages) * 4096))

    yield leave_free
    subprocess.run(["umount", "--lazy", store, disk], check=True)


def test_the_disk_fills(any_site, small_disk):
    copied = Copied(any_site)
    copied.outside(PREPARE)
    before = copied.state()
    small_disk(60)
    result = any_site.shell("true", "--copy", ".", "--name", copied.name, status=125)
    assert "No space left" in result.stderr and not copied.is_kept
    small_disk(4096)
    copied.inside(WORK)
    for pages in range(0, 400, 7):
        small_disk(pages)
        if any_site.run("netpolicy", "accept", copied.name, status=(0, 1)).returncode == 0:
            break
        small_disk(4096)
        assert copied.state() == before and copied.is_kept
    small_disk(4096)
    assert pages > 100 and copied.log()[0] == "third" and copied.read("kept1") == "1\nmore\n" and not copied.is_kept
