"""The sandbox itself: identity, environment, streams, signals and lifetime."""

import os
import pty
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from support.processes import children, descendants, is_running, process_status
from support.site import LAB, PROGRAMS, RULE, SECRET, output_of
from support.waiting import wait_for


def test_streams_arguments_and_exit_status_pass_through(any_site):
    result = any_site.netpolicy("run", "sh", "-c", 'cat; echo "$@"; echo err >&2; exit 7',
                                "sh", "-c", "a  b", input="in\n")
    assert (result.returncode, result.stdout, result.stderr) == (7, "in\n-c a  b\n", "err\n")
    any_site.shell("kill -SEGV $$", status=128 + signal.SIGSEGV)
    assert any_site.shell("yes | head -1").stderr == ""
    assert any_site.run("sh", "-c", "netpolicy run sh -c 'echo text > /dev/stdout' | cat").stdout == "text\n"


def test_files_as_streams_work_and_cannot_be_reopened(any_site):
    any_site.write("work/in", "one\ntwo\n")
    any_site.write("work/log", "earlier\n")
    script = "read line; echo $line; echo err > /dev/stderr; echo out > /dev/stdout; chmod 777 /dev/stdin"
    command = f"{{{{ {{}} sh -c '{script} 2> /dev/null'; cat; }}}} < in >> log 2>&1"
    any_site.run("sh", "-c", command.format("netpolicy run"))
    assert (any_site.work / "log").read_text() == "earlier\none\nerr\nout\ntwo\n"
    assert (any_site.work / "in").stat().st_mode & 0o777 == 0o600
    any_site.run("sh", "-c", command.format(""))
    assert "earlier" not in (any_site.work / "log").read_text()
    assert (any_site.work / "in").stat().st_mode & 0o777 == 0o777

    data = os.urandom(5_000_000)
    any_site.write("work/in", data)
    assert any_site.run("sh", "-c", "netpolicy run cat < in > out").returncode == 0
    assert (any_site.work / "out").read_bytes() == data


def test_output_that_cannot_be_written_is_a_failure(site):
    site.write("work/out", "")
    result = site.run("sh", "-c", "netpolicy run echo text 1< out")
    assert result.returncode == 1 and "cannot write the command's output" in result.stderr


def test_the_exit_status_survives_a_closed_standard_error(site):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*site.become, "netpolicy", "run", "sh", "-c", "curl -s https://a.test/; exit 5"]
    assert subprocess.run(command, env=site.environment, stderr=writer).returncode == 5


def test_the_policy_may_come_from_a_pipe(site):
    assert site.run("bash", "-c", "netpolicy run -c <(echo 'sandbox: {env: {A: b}}') printenv A").stdout == "b\n"


def test_a_command_that_cannot_run(any_site):
    result = any_site.netpolicy("run", "--", "no-such-command", status=127)
    assert "cannot run no-such-command" in result.stderr
    any_site.netpolicy("run", "--", "/etc/passwd", status=126)


def test_every_namespace_is_its_own(any_site):
    names = ["user", "mnt", "pid", "ipc", "uts", "net", "cgroup"]
    inside = any_site.shell("cd /proc/self/ns; readlink " + " ".join(names)).stdout.split()
    assert len(inside) == len(names) and not {os.readlink(f"/proc/self/ns/{name}") for name in names} & set(inside)
    assert any_site.shell("hostname; id -un; echo /proc/[0-9]*").stdout == "sandbox\nsandbox\n/proc/1 /proc/2\n"


def test_it_has_no_privilege_and_is_never_the_hosts_root(any_site):
    sandbox = any_site.sandbox()
    init = children(sandbox.pid)[1]
    for pid in (init, *children(init)):
        status = process_status(pid)
        assert status["Uid"] == [str(65531 if any_site.as_root else any_site.owner)] * 4
        assert [int(status[f"Cap{kind}"][0], 16) for kind in ("Inh", "Prm", "Eff", "Bnd", "Amb")] == [0] * 5
        assert status["NoNewPrivs"] == ["1"]
        assert not any_site.as_root or (status["Gid"], status["Groups"]) == (["65531"] * 4, [])


def test_the_environment_is_made_from_nothing(any_site):
    any_site.environment.update(LEAK="1", PASSED="a b", TERM="vt100", https_proxy="http://elsewhere")
    any_site.set_policy({**RULE, "placeholder": ["GH_TOKEN", "OWN=dummy"]}, sandbox={"env": {"A": "1", "B": "1"}})
    output = any_site.netpolicy("run", "--env", "PASSED", "--env", "B=x=y", "--env", "UNSET", "env").stdout
    variables = dict(line.split("=", 1) for line in output.splitlines())
    assert variables.pop("GH_TOKEN").startswith("ghp_") and "/usr/bin" in variables.pop("PATH")
    assert {name: value for name, value in variables.items() if "/etc/ssl/certs/" not in value} == {
        "HOME": "/home/sandbox", "USER": "sandbox", "LOGNAME": "sandbox", "PWD": "/workspace", "TERM": "vt100",
        "PASSED": "a b", "A": "1", "B": "x=y", "OWN": "dummy", "GIT_CONFIG_SYSTEM": "/etc/gitconfig"}


@pytest.mark.parametrize("flag, cause", [
    ("API_KEY", "API_KEY is a secret's variable"), ("API_KEY=x", "API_KEY is a secret's variable"),
    (f"RENAMED=Bearer {SECRET}", "RENAMED would carry the value of API_KEY"),
    ("GH_TOKEN", "GH_TOKEN is a secret's variable"), ("not a name", "--env takes NAME or NAME=VALUE"),
], ids=["passed", "set", "renamed", "placeholder", "invalid"])
def test_a_secrets_variable_cannot_be_passed_in(site, flag, cause):
    site.set_policy({**RULE, "placeholder": "GH_TOKEN"}, secrets={"api": {"env": "API_KEY"}})
    site.environment.update(API_KEY=SECRET, GH_TOKEN="the real one")
    assert site.shell("echo $OTHER", "--env", "OTHER=ran").stdout == "ran\n"
    assert cause in site.refused_launch("--env", flag)


def test_a_secret_that_the_callers_shell_expanded_stops_the_launch(site):
    site.environment["OPENAI_API_KEY"] = SECRET + "\n"
    assert site.run("netpolicy", "run", "echo", f"Bearer {SECRET}").returncode == 0
    result = site.run("netpolicy", "run", "--preset", "openai", "echo", f"Bearer {SECRET}", status=125)
    assert result.stdout == "" and "the value of OPENAI_API_KEY" in result.stderr


def test_no_other_descriptor_is_inherited(any_site):
    with open(any_site.secret_file) as secret:
        listing = "ls /proc/$$/fd; true"
        assert str(secret.fileno()) in any_site.run("sh", "-c", listing, pass_fds=[secret.fileno()]).stdout.split()
        assert any_site.shell(listing, pass_fds=[secret.fileno()]).stdout.split() == ["0", "1", "2"]
    folder = os.open(any_site.folder, os.O_RDONLY)
    assert "a standard stream is a folder" in any_site.refused_launch(stdin=folder)
    os.close(folder)


PROBE = """
import ctypes, fcntl, os, platform, socket, termios
libc = ctypes.CDLL(None, use_errno=True)
def error(result):
    return ctypes.get_errno() if result < 0 else 0
print(error(libc.syscall({"x86_64": 250, "aarch64": 219}[platform.machine()], 0, -3, 0)),  # keyctl
      error(libc.syscall(425, 1, None)),  # io_uring_setup
      error(libc.ioctl(0, termios.TIOCSTI, b"x")),
      error(libc.unshare(0x10000000)))
"""


def test_system_calls_that_lead_out_are_refused(any_site):
    outside = any_site.run("/usr/bin/python3", "-c", PROBE).stdout.split()
    inside = any_site.netpolicy("run", "/usr/bin/python3", "-c", PROBE).stdout.split()
    assert inside == ["38", "38", "1", "1"]
    assert all(before != after for before, after in zip(outside[2:], inside[2:])) and outside[:2] != inside[:2]


def start_waiting(site, script):
    launcher = site.start("netpolicy", "run", "-c", site.policy, "sh", "-c", f"{script}; echo ready; sleep 60 & wait",
                          stdout=subprocess.PIPE)
    assert launcher.process.stdout.readline() == b"ready\n"
    return launcher


@pytest.mark.parametrize("name", ["TERM", "INT", "HUP", "USR1", "WINCH"])
def test_signals_reach_the_command(any_site, name):
    launcher = start_waiting(any_site, f"trap 'exit 42' {name}")
    launcher.process.send_signal(getattr(signal, "SIG" + name))
    assert launcher.wait() == 42


def test_an_interrupt_that_ends_the_command_ends_the_launcher_likewise(site):
    launcher = start_waiting(site, "true")
    launcher.process.send_signal(signal.SIGINT)
    assert launcher.wait() == -signal.SIGINT
    site.shell("exit 130", status=130)


def test_stopping_the_launcher_stops_the_sandbox(any_site):
    launcher = start_waiting(any_site, "true")
    shell = children(children(launcher.pid)[1])[0]
    for sent, state in [(signal.SIGTSTP, "T"), (signal.SIGCONT, "S")]:
        launcher.process.send_signal(sent)
        wait_for(lambda: process_status(shell)["State"][0] == process_status(launcher.pid)["State"][0] == state)


def test_ctrl_c_on_a_terminal_reaches_the_command_and_spares_the_proxy(site):
    terminal, device = pty.openpty()
    script = "trap 'curl -s https://api.example.test/; exit 3' INT; echo ready; read line; echo got $line; read line"
    launcher = site.start("setsid", "--ctty", "netpolicy", "run", "-c", site.policy, "sh", "-c", script,
                          stdin=device, stdout=device)
    for expected, typed in [(b"ready", b"text\n"), (b"got text", b"\x03"), (b"hello", b"")]:
        seen = b""
        while expected not in seen:
            seen += os.read(terminal, 100)
        os.write(terminal, typed)
    assert launcher.wait() == 3


def test_signalling_its_group_does_not_reach_the_caller(site):
    command = "trap 'echo hit' USR2; {} sh -c 'trap \"\" USR2; kill -USR2 0 && echo sent'; echo done"
    assert site.run("setsid", "sh", "-c", command.format("")).stdout == "sent\nhit\ndone\n"
    assert site.run("setsid", "sh", "-c", command.format("netpolicy run")).stdout == "sent\ndone\n"


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_no_process_outlives_the_launcher(any_site, ending):
    launcher = start_waiting(any_site, "setsid sleep 60 & true")
    wait_for(lambda: len(descendants(launcher.pid)) >= 5)
    processes = descendants(launcher.pid)
    launcher.process.send_signal(ending)
    launcher.wait()
    wait_for(lambda: not any(map(is_running, processes)), 0 if ending == signal.SIGTERM else 10)


def test_a_failed_step_of_set_up_runs_nothing(any_site):
    alone = any_site.make_folder("alone")
    shutil.copy(PROGRAMS / "netpolicy", alone)
    bad_policy = any_site.write("bad.yaml", "alow: []\n")
    bad_ca = any_site.write("bad-ca.yaml", "upstream: {ca: api.key}\n")
    for command, cause in [
        (["netpolicy", "run", "-c", bad_policy], "bad.yaml:1:1: unknown key 'alow'"),
        (["netpolicy", "run", "-c", "absent.yaml"], "cannot read absent.yaml"),
        (["netpolicy", "run", "-c", bad_ca], "has no PEM certificate"),
        (["netpolicy", "run", "--allow", "ftp://x"], "--allow ftp://x: a URL must start with"),
        (["netpolicy", "run", "--preset", "nobody"], "is not one of anthropic, apt"),
        (["netpolicy", "run", "--proxy", any_site.control], "is `credproxy serve` running?"),
        (["netpolicy", "run", "--ro", "absent"], "cannot mount 'absent'"),
        (["netpolicy", "run", "--ro", ".:/usr/new"], "there is no place for"),
        (["netpolicy", "run", "--ro", ".:/data:ro"], "remove the :ro"),
        (["netpolicy", "run", "--ro", ".:/etc/ssl"], "would cover the sandbox's own trust bundle"),
        (["netpolicy", "run", "--rw", PROGRAMS], "would let the sandbox change netpolicy itself"),
        (["netpolicy", "run", "--no-such-flag"], "there is no flag --no-such-flag"),
        ([alone / "netpolicy", "run"], "cannot start"),
    ]:
        result = any_site.run(*command, "--", "echo", "ran", status=125)
        assert result.stdout == "" and cause in result.stderr, command


@pytest.mark.parametrize("kind", ["user", "net"])
def test_without_namespaces_nothing_runs(site, kind):
    """The limit is that of a new user namespace, not the machine's."""
    script = f"echo $0 > /proc/sys/user/max_{kind}_namespaces; netpolicy run -c {site.policy} echo ran"
    assert site.run("unshare", "--map-root-user", "sh", "-c", script, "5").stdout == "ran\n"
    result = site.run("unshare", "--map-root-user", "sh", "-c", script, "0", status=125)
    assert result.stdout == "" and "cannot make namespaces" in result.stderr


def test_a_policy_in_the_working_directory_is_not_used(site):
    site.write("work/policy.yaml", "not: [valid")
    assert site.run("netpolicy", "run", "echo", "ran").stdout == "ran\n"
    site.make_folder(".config")
    site.make_folder(".config/credproxy")
    site.write(".config/credproxy/policy.yaml", "sandbox: {env: {FROM: default}}")
    assert site.run("netpolicy", "run", "printenv", "FROM").stdout == "default\n"
    assert not Path(site.work / "audit.jsonl").exists()


def test_netpolicy_loads_no_libcrypto(site):
    """It would add a millisecond to every launch, and to every `exec`."""
    libraries = {name: output_of(site.run("ldd", LAB / "release/bin" / name)) for name in ("credproxy", "netpolicy")}
    assert "libcrypto" in libraries["credproxy"] and "libcrypto" not in libraries["netpolicy"]
