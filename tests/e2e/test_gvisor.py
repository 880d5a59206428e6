"""--runtime gvisor gives the same results."""

import http.client
import os
import signal
import socket
import subprocess
import time

import pytest
from support.checkout import MONITOR, Checkout
from support.gvisor import GVISOR, prepare_for_gvisor
from support.loads import FORKS
from support.mocks import HOST, OWN_V4
from support.processes import KILLED
from support.site import SECRET, SET_UP_FAILED
from support.terminal import SHOW_NEW_SIZE, Keyboard
from support.waiting import wait_for

pytestmark = pytest.mark.engine


@pytest.fixture
def guest(any_site):
    return prepare_for_gvisor(any_site)


def test_the_main_job(guest, origin):
    script = f"""dmesg | head -1; id -un; ls /; env; cat; curl -s https://{HOST}/x https://no.test
                 curl -m 5 -s http://{OWN_V4}/; echo > /dev/udp/{OWN_V4}/9; echo err >&2; exit 7"""
    outcome = guest.run_json(*GVISOR, "bash", "-c", script, input="typed\n")
    assert "gVisor" in outcome["stdout"] and "\nsandbox\nbin\n" in outcome["stdout"], outcome
    assert "typed\nhello" in outcome["stdout"] and SECRET not in outcome["stdout"]
    assert (outcome["exit_code"], outcome["stderr"]) == (7, "err\n")
    assert origin.only_request.header("Authorization") == f"Bearer {SECRET}"
    assert [item["request"] for item in outcome["denied"]] == [
        "dns:no.test", f"GET http://{OWN_V4}/", "1 packet of neither TCP nor DNS"]


def test_mounts_and_git(guest):
    checkout = Checkout(guest)
    checkout.outside("echo key > .env; mkdir ../ro")
    result = checkout.inside(f"cat .env; echo two > file; git commit -qam second; G=.git; {MONITOR}; "
                             "touch /ro/x /usr/x || touch /tmp/x ~/x /dev/shm/x", "--ro", "../ro:/ro", *GVISOR)
    assert "'/ro/x': Read-only file system" in result.stderr and "'/usr/x': Permission denied" in result.stderr
    assert result.stdout == "" and checkout.outside("git log -1 --format=%s; git status -s") == "second\n?? .env\n"
    assert {path.stat().st_uid for path in guest.work.rglob("*")} == {guest.owner}
    assert not checkout.runs_planted_code()


def test_both_sides_commit_at_once(guest):
    checkout = Checkout(guest)
    # The author tells them apart: two commits at once share COMMIT_EDITMSG, and one may get the other's message.
    commit = "git -c user.name=$N commit -q --allow-empty -m m && echo $N"
    launcher = guest.start("netpolicy", "run", "--rw", ".", *GVISOR, "sh", "-c",
                           f"echo; while read N; do {commit} || echo; done",
                           stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    made = launcher.process.stdout.readline()
    for turn in range(15):  # git is quicker outside, so more commits there reach further into the one inside
        print(f"in{turn}", file=launcher.process.stdin, flush=True)
        made += guest.run("sh", "-c", f"for N in $(seq -f out{turn}-%g {turn}); do {commit}; done").stdout
        made += launcher.process.stdout.readline()
    launcher.process.stdin.close()
    assert launcher.wait() == 0 and "in" in made and "out" in made, launcher.log
    assert set(made.split()) <= set(checkout.outside("git fsck; git log --format=%an").split())


def test_an_object_that_git_writes_again_gets_no_notice(guest):
    checkout = Checkout(guest)
    name = checkout.outside("git hash-object -w file").strip()
    again = checkout.inside("git hash-object -w file", *GVISOR)
    assert (again.stdout.strip(), again.stderr) == (name, "")
    path = f".git/objects/{name[:2]}/{name[2:]}"
    changed = checkout.inside(f"chmod u+w {path}; ! echo x > {path} && ! echo x 1<> {path}")
    assert "objects never change" in changed.stderr and checkout.outside(f"git cat-file -t {name}") == "blob\n"


def test_an_ignored_folder_with_a_secret_can_be_removed(guest):
    checkout = Checkout(guest)
    checkout.outside("echo dist > .gitignore; mkdir dist; echo key > dist/.env")
    assert checkout.inside("cat dist/.env; rm -r dist", *GVISOR).stdout == "" and not (guest.work / "dist").exists()


def test_a_cover_that_the_host_replaces_ends_the_sandbox(guest):
    checkout = Checkout(guest)
    checkout.outside("echo key > .env")
    launcher = checkout.start("true", *GVISOR)
    checkout.outside("sed -i s/key/new/ .env")
    assert launcher.wait() == KILLED and "under gVisor it cannot be covered again" in launcher.log


def test_limits_and_exit_codes(guest):
    assert guest.run_json(*GVISOR, "--timeout", "2s", "sleep", "20")["status"] == "timeout"
    guest.run_json(*GVISOR, "absent", status=127)
    assert guest.run_json(*GVISOR, "--pids", "10", "python3", "-c", FORKS)["stdout"] == "9\n"
    script = "cp /bin/true /tmp; ulimit -n; /tmp/true"
    assert guest.shell(script, "--noexec", "--open-files=20", *GVISOR, status=126).stdout == "20\n"
    if guest.as_root:
        outcome = guest.run_json(*GVISOR, "--memory", "150M", "python3", "-c", "b'x' * (300 << 20)", status=KILLED)
        assert outcome["status"] == "resource_exceeded"


def test_localhost_both_ways_and_signals(guest):
    script = "trap 'exit 9' TERM; curl -s localhost; python3 -m http.server -b 127.0.0.1 8000 & wait"
    launcher = guest.start("netpolicy", "run", *GVISOR, "--host-port", "80", "--publish", "8123:8000",
                           "sh", "-c", script,
                           stdout=subprocess.PIPE)
    assert launcher.process.stdout.read(5) == b"hello"

    def status():
        try:
            connection = http.client.HTTPConnection("127.0.0.1", 8123, timeout=10)
            connection.request("GET", "/")
            return connection.getresponse().status
        except OSError:
            return None

    assert wait_for(status, 30) == 200
    launcher.process.send_signal(signal.SIGTERM)
    assert launcher.wait() == 9


def test_an_interactive_shell(guest):
    keyboard = Keyboard(guest)
    keyboard.type("netpolicy run --runtime gvisor --env 'PS1=in''side> ' bash --norc --noediting\n", "inside> ")
    keyboard.type("stty size; sh -c 'echo a''b; exec sleep 20'\n", "30 100", "\nab")
    keyboard.type("\x03", "inside> ")
    keyboard.resize(40, 120)
    keyboard.type(f"{SHOW_NEW_SIZE}; exit\n", "40 120", "outside> ")
    keyboard.close()


def test_verify(guest):
    result = guest.netpolicy("verify", *GVISOR)
    assert result.returncode == 0 and "gVisor" in result.stdout, result.stdout + result.stderr


def test_what_it_cannot_enforce_stops_the_launch(site):
    site.set_policy(sandbox={"commands": ["sh"]})
    assert "cannot enforce sandbox.commands" in site.refused_launch(*GVISOR)


def test_later_commands_run_in_the_guest(guest, origin):
    sandbox = guest.stay(*GVISOR)
    outcome = guest.exec_json(sandbox, f"dmesg | head -1; id -un; cat; curl -s https://{HOST}/x; exit 7", input="in\n")
    assert "gVisor" in outcome["stdout"] and outcome["stdout"].endswith("\nsandbox\nin\nhello"), outcome
    assert outcome["exit_code"] == 7 and origin.only_request.header("Authorization") == f"Bearer {SECRET}"
    assert guest.exec(sandbox, "sleep 71 > /dev/null 2>&1 &").returncode == 0
    assert guest.exec_json(sandbox, "setsid sleep 72 & sleep 73", "--timeout", "300ms")["status"] == "timeout"
    left = guest.exec(sandbox, "cat /proc/[0-9]*/cmdline").stdout
    assert [f"sleep\0{number}" in left for number in (71, 72, 73)] == [True, False, False], left
    assert guest.exec(sandbox, "kill $(pgrep -x sleep)").returncode == 0


def test_a_command_cannot_take_the_channel_of_the_guests_init(guest):
    script = """import ctypes, os, subprocess
child = subprocess.Popen(["sleep", "9"], start_new_session=True)
for pid in child.pid, 1:
    print(ctypes.CDLL(None).ptrace(16, pid, 0, 0), os.system(f"true < /proc/{pid}/fd/0") == 0)
child.kill()"""
    result = guest.exec(guest.stay(*GVISOR), f"/usr/bin/python3 -c '{script}'", input="")
    assert result.stdout == "0 True\n-1 False\n", result


def test_a_command_cannot_write_the_sandboxs_messages(guest):
    sandbox = guest.stay(*GVISOR)
    assert guest.exec(sandbox, "for n in 1 2; do echo netpolicy: forged > /proc/1/fd/$n; done").stderr == ""
    assert guest.run("netpolicy", "kill", sandbox).stderr == ""


def test_a_later_command_joins_the_guest_of_a_run(guest):
    launcher = guest.start("netpolicy", "run", "--name", "one", *GVISOR, "sh", "-c",
                           "echo first > /dev/shm/note; echo; cat",
                           stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    launcher.process.stdout.readline()
    assert guest.exec("one", "dmesg | grep -c 'Starting gVisor'; cat /dev/shm/note").stdout == "1\nfirst\n"
    assert launcher.process.communicate("typed\n")[0] == "typed\n" and launcher.wait() == 0


def test_a_runs_input_can_be_opened_by_name_and_a_files_rest_is_left(guest):
    run = f"netpolicy run -c {guest.policy} --runtime gvisor"
    script = f"seq 2 | tee lines | {run} cat /dev/stdin; ({run} sh -c 'read x; echo in $x'; cat) < lines"
    assert guest.run("sh", "-ec", script).stdout == "1\n2\nin 1\n2\n"


@pytest.mark.parametrize("is_blocking", [True, False])
def test_the_commands_input_blocks_and_the_callers_is_left_as_it_was(site, is_blocking):
    reading, writing = os.pipe()
    os.set_blocking(reading, is_blocking)
    result = prepare_for_gvisor(site).shell("grep flags /proc/self/fdinfo/0", *GVISOR, stdin=reading)
    assert result.stdout == "flags:\t00\n" and os.get_blocking(reading) == is_blocking
    os.close(reading)
    os.close(writing)


def test_each_later_command_has_the_limits_and_its_own_figures(guest):
    sandbox = guest.stay(*GVISOR, "--pids", "10", "--open-files", "20")
    busy = guest.exec_json(sandbox, "exec /usr/bin/python3 -c 'b\"x\" * (64 << 20); sum(range(10 ** 7))'")
    light = guest.exec_json(sandbox, "ulimit -n")
    assert light["stdout"] == "20\n" and busy["cpu_ms"] > light["cpu_ms"], (busy, light)
    assert busy["memory_peak_bytes"] > 64 << 20 > light["memory_peak_bytes"], (busy, light)
    assert guest.run("netpolicy", "exec", sandbox, "/usr/bin/python3", "-c", FORKS).stdout == "9\n"


def test_a_command_that_passes_the_memory_limit_is_told_why_the_guest_ended(root_site):
    sandbox = prepare_for_gvisor(root_site).stay(*GVISOR, "--memory", "150M")
    outcome = root_site.exec_json(sandbox, "exec /usr/bin/python3 -c 'b\"x\" * (300 << 20)'", status=KILLED)
    assert outcome["status"] == "resource_exceeded" and "memory limit" in outcome["stderr"], outcome


def test_a_start_says_why_runsc_failed(root_site):
    site = prepare_for_gvisor(root_site)
    site.write("runsc", "#!/bin/sh\nprintf 'no \\033[1mplatform\\n' >&2; exit 1\n", 0o755)
    script = f"mount --bind ../runsc $(command -v runsc); netpolicy start -c {site.policy} --runtime gvisor"
    result = site.run("unshare", "--mount", "sh", "-ec", script, status=SET_UP_FAILED)
    assert "platform" in result.stderr and "gVisor ended before" in result.stderr and "\033" not in result.stderr
    assert result.stdout == "" and '"id"' not in site.run("netpolicy", "list", "--json").stdout


def test_a_run_on_a_terminal_takes_later_commands_in_its_guest(guest):
    keyboard = Keyboard(guest)
    keyboard.type("netpolicy run --name one --runtime gvisor sh -c 'echo one >/tmp/made; echo o''n; read line'\n",
                  "on\r")
    said = guest.exec("one", "cat /tmp/made; dmesg | head -1; grep -l cour[i]er /proc/*/cmdline; id -u").stdout
    assert said.startswith("one\n") and "gVisor" in said and "/proc" not in said and not said.endswith("\n0\n")
    second = Keyboard(guest)
    second.type("netpolicy exec --env PS1=in: one -- bash --norc\n", r"\n.*in:")
    second.type("cat /tmp/made; stty size; exit\r", "one\r", "30 100", "outside> ")
    second.close()
    keyboard.type("\n", "outside> ")
    keyboard.close()


def test_a_later_commands_terminal_edits_lines_and_sends_signals(guest):
    keyboard = Keyboard(guest)
    keyboard.type(f"netpolicy exec --env PS1=in: {guest.stay(*GVISOR)} -- bash --norc\n", r"\n.*in:")
    keyboard.type("sh -c 'echo o''n; exec tr a-z A-Z'\r", "on\r")
    keyboard.type("gone\x15one twé\x7fo bad \x17three\r",
                  r"\A\ngone[\b ]+one tw.+[\b ]+o bad[\b ]+three\r\nONE TWO THREE")
    keyboard.type("\x1a", "Stopped", "in:")
    keyboard.type("fg\r", "A-Z'")
    keyboard.type("again\r", "AGAIN")
    keyboard.type("\x03", "in:")
    keyboard.type("echo status $?\r", "status 130")
    keyboard.type("sh -c 'trap \"stty size; exit\" WINCH; echo o''n; while :; do sleep .05; done'\r", "on\r")
    keyboard.resize(40, 120)
    keyboard.expect("(?s)40 120.*in:")
    keyboard.type("python3 -c 'import getpass; print(getpass.getpass().upper())'\r", "Password: ")
    keyboard.type("hidden\r", r"\A\s*HIDDEN", "in:")
    keyboard.type("seq 50000; exit 5\r", "\n49999\r\n50000\r", "outside> ")
    keyboard.type("echo status $?\n", "status 5")
    keyboard.close()


def test_the_callers_socket_outlasts_the_guest(guest):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        script = "netpolicy run --runtime gvisor -- nosuch; echo after"
        assert guest.start("sh", "-c", f"exec 2>&1; {script}", stdout=theirs).wait() == 0
        theirs.close()
        said = ours.makefile().read()
    assert said.startswith("netpolicy: cannot run nosuch") and said.endswith("\nafter\n")


def test_ctrl_z_at_any_moment_of_the_start_hangs_nothing(guest):
    keyboard = Keyboard(guest)
    for step in range(12):
        keyboard.type("echo g''o; netpolicy run --runtime gvisor sh -c 'read line; echo got$line'\n", "go\r")
        time.sleep(0.06 + step * 0.01)  # the moment is the subject
        keyboard.type("\x1ait\n", "gotit|Stopped", "outside> ")
    keyboard.type("kill -KILL $(jobs -p); echo o''ver\n", "over\r")
    keyboard.close()


def test_a_signal_at_any_moment_of_the_start_ends_the_run_quietly(guest):
    for step in range(12):
        launcher = guest.start("netpolicy", "run", *GVISOR, "sleep", "30")
        time.sleep(0.06 + step * 0.01)  # the moment is the subject
        launcher.process.terminate()
        assert launcher.wait() in (-signal.SIGTERM, 128 + signal.SIGTERM) and "container" not in launcher.log
