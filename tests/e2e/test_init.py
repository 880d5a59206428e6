"""The file from which a sandbox's init runs, and what the sandbox can do to it."""

import errno
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support.processes import children
from support.site import PROGRAMS, output_of

REACH = """
import ctypes, os, subprocess
libc = ctypes.CDLL(None, use_errno=True)
def can_open(path):
    try:
        os.close(os.open(path, os.O_RDONLY))
        return True
    except PermissionError:
        return False
child = subprocess.Popen(["sleep", "60"])
for pid in (child.pid, 1):
    is_traced = libc.ptrace(0x4206, pid, None, None) == 0  # PTRACE_SEIZE
    print(is_traced, *(can_open(f"/proc/{pid}/{name}") for name in ("exe", "mem", "environ", "root", "fd/1")))
"""


def state_of(site):
    return Path("/var/lib/netpolicy") if site.as_root else site.folder / ".local/state/netpolicy"


def init_of(sandbox):
    [init] = [pid for pid in children(sandbox.pid) if Path(f"/proc/{pid}/comm").read_text() == "netpolicy-init\n"]
    return Path(f"/proc/{init}")


def has_own_copy(site):
    return ".netpolicy" in output_of(site.shell("ls -A /")).split()


@pytest.fixture
def observer():
    if os.geteuid() != 0:
        pytest.skip("needs root to look into init")


def test_sandboxes_share_one_file_and_load_no_other(any_site, observer):
    inits = [init_of(any_site.sandbox()) for _ in range(2)]
    [cached] = state_of(any_site).glob("init-*")
    for init in inits:
        assert (init / "exe").samefile(cached) and (init / "cmdline").read_bytes() == b"netpolicy\0init\0"
        inodes = {int(line.split()[4]) for line in (init / "maps").read_text().splitlines()}
        assert inodes == {0, cached.stat().st_ino}
        assert "netpolicy" not in (init / "mountinfo").read_text()


def test_the_sandbox_cannot_trace_it_or_look_through_it(any_site):
    ordinary, init = output_of(any_site.netpolicy("run", "/usr/bin/python3", "-c", REACH)).splitlines()
    assert (ordinary.split()[:5], init.split()) == (["True"] * 5, ["False"] * 6)


@pytest.mark.parametrize("is_shared", [True, False], ids=["shared", "own"])
def test_not_even_root_can_change_the_file_through_it(site, observer, is_shared):
    if not is_shared:
        site.environment["XDG_STATE_HOME"] = str(site.write("plain-file", ""))
    sandbox = site.sandbox()
    assert has_own_copy(site) != is_shared
    with pytest.raises(OSError) as refusal:
        (init_of(sandbox) / "exe").chmod(0o555)
    assert refusal.value.errno == errno.EROFS


@pytest.mark.parametrize("damage", ["byte", "empty", "mode", "pipe"])
def test_a_damaged_file_is_not_run_and_is_replaced(site, damage):
    assert not has_own_copy(site)
    [cached] = state_of(site).glob("init-*")
    program = cached.read_bytes()
    cached.unlink()
    if damage == "pipe":
        os.mkfifo(cached)
    else:
        cached.write_bytes({"byte": program[:-1] + bytes([program[-1] ^ 1]), "empty": b"", "mode": program}[damage])
    site.own(cached).chmod(0o777 if damage == "mode" else 0o555)
    assert has_own_copy(site)
    assert not has_own_copy(site) and cached.read_bytes() == program


def test_the_file_of_another_build_is_removed(site):
    assert not has_own_copy(site)
    [current] = state_of(site).glob("init-*")
    current.rename(current.with_name("init-0000"))
    assert not has_own_copy(site)
    assert list(state_of(site).glob("init-*")) == [current]


def test_a_state_folder_that_runs_no_programs(site):
    state = site.make_folder("noexec")
    site.environment["XDG_STATE_HOME"] = str(state)
    assert not has_own_copy(site)
    subprocess.run(["mount", "--bind", "-o", "noexec", state, state], check=True)
    try:
        assert has_own_copy(site) and output_of(site.shell("echo ran", "--noexec")) == "ran\n"
    finally:
        subprocess.run(["umount", state], check=True)


def test_a_user_without_a_home_folder(site):
    site.environment["HOME"] = "/nonexistent"
    assert has_own_copy(site)


def test_first_launches_at_once(site):
    launchers = [site.start("netpolicy", "run", "-c", site.policy, "true") for _ in range(6)]
    assert [launcher.wait() for launcher in launchers] == [0] * 6
    assert len(list(state_of(site).glob("init-*"))) == 1


def test_the_two_programs_are_enough(site):
    folder = site.make_folder("copied")
    for name in ("credproxy", "netpolicy"):
        shutil.copy(PROGRAMS / name, folder)
    assert output_of(site.run(folder / "netpolicy", "run", "-c", site.policy, "echo", "ran")) == "ran\n"
