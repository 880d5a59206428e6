"""No process of ours leaves its memory in a core file, and the sandbox's command still does."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from support.processes import children, kill
from support.site import SECRET

WITH_CORES = ["prlimit", "--core=100000000"]


@pytest.fixture
def crashing(any_site):
    """On the release build: the sanitizers turn core files off themselves."""
    if not Path("/proc/sys/kernel/core_pattern").read_text().startswith("core"):
        pytest.skip("this machine does not put core files in the working directory")
    any_site.use_release_build()
    any_site.environment["API_KEY"] = SECRET
    any_site.set_policy(secrets={"api": {"env": "API_KEY"}})
    any_site.run(*WITH_CORES, "sh", "-c", "kill -ABRT $$", status=-signal.SIGABRT)
    [core] = cores(any_site)
    assert SECRET.encode() in core.read_bytes()
    core.unlink()
    return any_site


def cores(site):
    return list(site.folder.rglob("core*"))


@pytest.mark.parametrize("victim", ["launcher", "keeper"])
def test_a_crash_during_a_run(crashing, victim):
    launcher = crashing.start(*WITH_CORES, "netpolicy", "run", "-c", crashing.policy, "sh", "-c", "echo; sleep 60",
                              stdout=subprocess.PIPE)
    assert launcher.process.stdout.readline() == b"\n", launcher.log
    pid = launcher.pid if victim == "launcher" else children(launcher.pid)[0]
    kill(pid, signal.SIGABRT)
    assert not cores(crashing)


@pytest.mark.parametrize("command", ["credproxy check", "credproxy serve", "netpolicy verify"])
def test_a_crash_while_the_policy_is_read(crashing, command):
    pipe = crashing.folder / "pipe"
    os.mkfifo(pipe)
    program = crashing.start(*WITH_CORES, *command.split(), "-c", crashing.own(pipe))
    with open(pipe, "w"):
        for pid in (*children(program.pid), program.pid):
            kill(pid, signal.SIGABRT)
    assert not cores(crashing)


def test_a_crash_of_a_secrets_command(crashing):
    crashing.set_policy(secrets={"api": {"command": ["sh", "-c", "touch ran; kill -ABRT $$"]}})
    crashing.run(*WITH_CORES, "netpolicy", "run", "-c", crashing.policy, "curl", "-s", "https://api.example.test/")
    assert list(crashing.folder.rglob("ran")) and not cores(crashing)


def test_the_command_dumps_core_as_the_caller_allows(crashing):
    launch = ["netpolicy", "run", "-c", crashing.policy, "--rw", ".", "sh", "-c", "kill -ABRT $$"]
    crashing.run("prlimit", "--core=0:", *launch, status=128 + signal.SIGABRT)
    assert not cores(crashing)
    crashing.run(*WITH_CORES, *launch, status=128 + signal.SIGABRT)
    [core] = cores(crashing)
    assert b"HOME=/home/sandbox" in core.read_bytes() and SECRET.encode() not in core.read_bytes()
