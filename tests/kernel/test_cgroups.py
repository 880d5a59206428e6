"""Limits on cgroup v2, by each way of getting a group, and what is left afterwards."""

import json
import shlex

import pytest
from support.loads import FORKS, SPIN
from support.waiting import wait_for

USER = "setpriv --reuid=1500 --regid=1500 --clear-groups env -C /home/operator HOME=/home/operator"
SESSION = f"{USER} XDG_RUNTIME_DIR=/run/user/1500"
SCOPE = "systemd-run --quiet --scope --collect --property Delegate=yes"
GIVEN = "/sys/fs/cgroup/given"
# As in a container: no systemd in view, and a group that belongs to the user.
ALONE = f"""unshare --mount sh -ec 'mount -t tmpfs none /run; echo $$ > {GIVEN}/cgroup.procs; exec "$@"' sh {USER}"""
DELEGATED = {"root in a scope": SCOPE, "user in a scope": f"{SESSION} {SCOPE} --user", "user without systemd": ALONE}
STARTS = {"root": "", "user": SESSION, **DELEGATED}
LEFT = "find /sys/fs/cgroup -name 'netpolicy*'; pgrep -l 'netpolicy|credproxy' || true"


@pytest.fixture(scope="module", autouse=True)
def session(machine):
    machine.output_of(f"""set -e; systemctl start user@1500
        echo +memory +pids +cpu > /sys/fs/cgroup/cgroup.subtree_control; mkdir {GIVEN}; chown -R 1500 {GIVEN}""")


@pytest.fixture(autouse=True)
def nothing_is_left(machine):
    yield
    try:
        wait_for(lambda: machine.output_of(LEFT) == "")
    except AssertionError:
        pytest.fail(f"left: {machine.output_of(LEFT)}")
    assert machine.output_of(f"cat {GIVEN}/cgroup.subtree_control").strip() == ""


def run_python(machine, start, flags, program):
    result = machine.run(f"{start} netpolicy run --json {flags} python3 -ISc {shlex.quote(program)}")
    assert result.stdout, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize("start", STARTS.values(), ids=STARTS)
def test_limits(machine, start):
    outcome = run_python(machine, start, "--memory 300M", "b'x' * (100 << 20)")
    assert outcome["status"] == "success" and outcome["memory_peak_bytes"] > 100 << 20, outcome
    assert run_python(machine, start, "--memory 64M", "b'x' * (100 << 20)")["status"] == "resource_exceeded"
    outcome = run_python(machine, start, "--pids 10", FORKS)
    assert (outcome["status"], outcome["stdout"]) == ("resource_exceeded", "9\n")
    outcome = run_python(machine, start, "--cpus 0.2", SPIN)
    assert outcome["status"] == "success" and outcome["cpu_ms"] < 0.3 * outcome["duration_ms"], outcome


@pytest.mark.parametrize("start", STARTS.values(), ids=STARTS)
def test_the_limits_are_seen(machine, start):
    script = "cd /sys/fs/cgroup; nproc; cat memory.max cpu.max; find . -mindepth 1 -type d -o -writable"
    seen = machine.output_of(f"{start} netpolicy run --memory 200M --cpus 0.5 sh -c '{script}'")
    assert seen == f"1\n{200 << 20}\n50000 100000\n"


@pytest.mark.parametrize("name", STARTS)
def test_the_defaults_use_a_group_that_is_at_hand(machine, name):
    report = machine.output_of(f"{STARTS[name]} netpolicy verify")
    means = "cgroup v2" if name in DELEGATED else "rlimit"
    assert f"4096 processes by {means}" in report and f"MiB by {means}" in report and "Landlock ABI" in report


@pytest.mark.parametrize("start", [SCOPE, f"{SESSION} {SCOPE} --user"], ids=["root", "user"])
def test_a_sandbox_stays_under_the_limits_of_its_scope(machine, start):
    outcome = run_python(machine, f"{start} --property TasksMax=30", "--pids 100", FORKS)
    assert int(outcome["stdout"]) < 30


@pytest.mark.parametrize("start", ["", SESSION], ids=["root", "user"])
def test_a_killed_launcher_leaves_nothing(machine, start):
    launch = f"exec {start} netpolicy run --memory 100M sh -c 'echo; sleep 60'"
    assert "netpolicy-" in machine.output_of(f"exec 3< <({launch}); read -u 3; {LEFT}; kill -KILL $!")


def test_a_user_with_no_session_is_told_how_to_get_a_group(machine):
    assert machine.output_of(f"{USER} netpolicy run echo ran") == "ran\n"
    result = machine.run(f"{USER} netpolicy run --memory 100M echo ran")
    assert (result.returncode, result.stdout) == (125, "") and "systemd session" in result.stderr
