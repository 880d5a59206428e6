"""Limits, the JSON result, names, and what is left afterwards. Every load is small and bounded."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from support.loads import FORKS, SPIN
from support.mocks import HOST
from support.processes import KILLED, children, is_running
from support.waiting import wait_for


def limits_hit(site):
    return [line["limit"] for line in site.audit(events=True) if line["event"] == "limit"]


def cgroups_of(sandbox_id):
    """Other labs' groups come and go meanwhile, which os.walk allows."""
    return [Path(path) for path, _, _ in os.walk("/sys/fs/cgroup") if path.endswith(f"/netpolicy-{sandbox_id}")]


def test_the_json_result(any_site):
    script = f"cat; printf '\\377\\355\\240\\200 \\303\\251\\0\\33\"' >&2; " \
             f"curl -s https://{HOST} https://no.test; exit 3"
    outcome = any_site.run_json("--name", "job", "sh", "-c", script, input="in\n")
    assert outcome.pop("memory_peak_bytes") > 1 << 20 and outcome.pop("duration_ms") > 0 and outcome.pop("cpu_ms") > 0
    sandbox = outcome.pop("id")
    assert outcome == {"status": "error", "exit_code": 3, "stdout": "in\nhello", "truncated": False,
                       "stderr": "\ufffd" * 4 + ' \u00e9\0\33"', "notices": [], "copy": None, "usage": None,
                       "denied": [{"request": "dns:no.test", "reason": "no rule allows it",
                                   "allow": "https://no.test"}]}
    start, end = ({key: value for key, value in line.items() if key != "time"} for line in any_site.audit(events=True))
    assert start == {"event": "start", "sandbox": sandbox, "name": "job", "command": "sh", "uid": any_site.owner}
    assert end == {"event": "end", "sandbox": sandbox, "name": "job", "status": "error", "exit_code": 3}
    assert not cgroups_of(sandbox)


def test_a_failed_set_up_is_json_too(site):
    outcome = site.run_json("--ro", "absent", "true", status=125)
    assert (outcome["status"], outcome["exit_code"]) == ("error", 125) and "cannot mount" in outcome["stderr"]


def test_timeout(any_site):
    assert any_site.run_json("--timeout", "20s", "sh", "-c", "exit 124")["status"] == "error"
    outcome = any_site.run_json("--timeout", "300ms", "sh", "-c", "trap '' TERM; echo early; kill -STOP $$")
    assert (outcome["status"], outcome["exit_code"], outcome["stdout"]) == ("timeout", 124, "early\n")
    assert limits_hit(any_site) == ["timeout"]


def test_memory(root_site):
    program = ["python3", "-c", "b'x' * (100 << 20)"]
    outcome = root_site.run_json("--memory", "300MB", *program)
    assert outcome["status"] == "success" and outcome["memory_peak_bytes"] > 100 << 20
    assert root_site.run_json("--memory", "64m", *program, status=KILLED)["status"] == "resource_exceeded"
    assert limits_hit(root_site) == ["memory"]


def test_cpus(root_site):
    """The kernel's own count of throttling tells the limit from a busy machine."""
    def spin(cpus):
        script = 'python3 -c "$0" && cat /sys/fs/cgroup/cpu.stat /sys/fs/cgroup/cpu/cpu.stat | grep nr_throttled'
        outcome = root_site.run_json("--cpus", cpus, "sh", "-c", script, SPIN, status=0)
        return int(outcome["stdout"].split()[1]), outcome["cpu_ms"]

    assert spin("2")[0] == 0
    times_throttled, cpu_ms = spin("0.1")
    assert times_throttled > 0 and cpu_ms < 350


def test_lscpu(any_site):
    assert any_site.shell("lscpu -p=cpu,core").stdout == any_site.run("lscpu", "-p=cpu,core").stdout != ""


def test_only_its_own_cgroup_is_shown_and_it_cannot_be_changed(root_site):
    root_site.sandbox("--memory=300M", "--cpus=1")
    script = """cd /sys/fs/cgroup; cat memory.max memory/memory.limit_in_bytes; find /sys -writable -o -name 'netpol*'
                awk '$5 ~ "^/sys" && $6 !~ "^ro"' /proc/self/mountinfo"""
    assert root_site.shell(script, "--memory=200M", "--cpus=1", umask=0o077).stdout == f"{200 << 20}\n"


def test_pids(any_site):
    assert any_site.run_json("python3", "-c", FORKS)["stdout"] == "50\n"
    outcome = any_site.run_json("--pids", "10", "python3", "-c", FORKS)
    assert outcome["stdout"] == "9\n"
    assert not any_site.as_root or (outcome["status"], limits_hit(any_site)) == ("resource_exceeded", ["pids"])


@pytest.mark.parametrize("flag", ["--memory=1G", "--cpus=1"])
def test_a_limit_that_cannot_be_enforced_stops_the_launch(site, flag):
    hidden = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs none /sys/fs/cgroup; exec "$@"', "sh"]
    assert site.run(*hidden, "netpolicy", "run", "echo", "ran").stdout == "ran\n"
    result = site.run(*hidden, "netpolicy", "run", flag, "echo", "ran", status=125)
    assert result.stdout == "" and "needs a cgroup" in result.stderr


def test_with_no_flags_processes_memory_and_tmp_are_bounded(any_site):
    sandbox = any_site.sandbox()
    command = children(children(sandbox.pid)[1])[0]
    groups = Path(f"/proc/{command}/cgroup").read_text()
    limits = dict((line[:26].strip(), line[26:].split()[0]) for line in Path(f"/proc/{command}/limits").open())
    assert "netpolicy-" in groups or (limits["Max processes"], limits["Max data size"].isdigit()) == ("4097", True)
    total = int(Path("/proc/meminfo").read_text().split()[1])
    assert int(any_site.shell("df --output=size /tmp").stdout.split()[1]) == pytest.approx(total / 8, 0.01)


def test_open_files_and_tmp_size(site):
    site.set_policy(sandbox={"open_files": 20, "tmp_size": "1 MiB"})
    result = site.shell("ulimit -Hn; head -c 500k /dev/zero > /tmp/a && echo fits; head -c 600k /dev/zero > /tmp/b")
    assert result.stdout == "20\nfits\n" and "No space left" in result.stderr


@pytest.mark.parametrize("limit, end_size", [(1001, 500), (3 << 20, 1 << 20)])
def test_max_output_keeps_the_start_and_the_end(site, limit, end_size):
    text = "".join(f"{number}\n" for number in range(1, 900001))
    mark = "\n[netpolicy: output was dropped here]\n"
    for size in (limit, limit + 1, len(text)):
        script = f"seq 900000 | head -c {size}; echo short >&2"
        kept = text[:size] if size == limit else text[:limit - end_size] + mark + text[:size][len(mark) - end_size:]
        outcome = site.run_json("--max-output", limit, "sh", "-c", script)
        assert outcome["stdout"] == kept and (outcome["stderr"], outcome["truncated"]) == ("short\n", size > limit)
        result = site.shell(script, "--max-output", limit)
        assert result.stdout == kept and ("the middle of the output was dropped" in result.stderr) == (size > limit)
    assert limits_hit(site) == ["max_output"] * 4


@pytest.mark.parametrize("limit", [9, 200, 202, 204, 206])
def test_max_output_cuts_between_characters(site, limit):
    script = "for i in $(seq 99); do printf '\\360\\237'; printf '\\231\\202'; done"
    kept = site.run_json("--max-output", limit, "sh", "-c", script)["stdout"]
    assert set(kept.replace("\n[netpolicy: output was dropped here]\n", "")) == {"\U0001f642"}
    assert limit - 4 < len(kept.encode()) <= limit


def test_a_tiny_max_output_has_no_mark(site):
    assert site.shell("printf 0123456789abcdef", "--max-output", "10").stdout == "01234bcdef"


def test_flags_override_a_private_policy_and_only_tighten_a_shared_one(site):
    site.set_policy(sandbox={"open_files": 20})
    site.serve()
    assert site.shell("ulimit -n", "--open-files", "30").stdout == "30\n"
    assert site.shell("ulimit -n", "--open-files", "10", "--proxy", site.control).stdout == "10\n"
    assert "cannot loosen" in site.refused_launch("--open-files", "unlimited", "--proxy", site.control)


@pytest.mark.parametrize("flag", ["--memory=lots", "--memory=512", "--cpus=0", "--pids=-1", "--timeout=0",
                                  "--runtime=vm"])
def test_a_limit_that_makes_no_sense(site, flag):
    assert f"'{flag.split('=')[1]}' is not" in site.refused_launch(flag)


def test_fail_on_deny(site):
    assert site.shell(f"curl -s https://{HOST}", "--fail-on-deny").returncode == 0
    assert site.shell("curl -s https://no.test; true").returncode == 0
    assert site.shell("curl -s https://no.test; true", "--fail-on-deny").returncode == 123


def start_named(site, name):
    launcher = site.start("netpolicy", "run", "-c", site.policy, "--json", "--name", name, "sleep", "30",
                          stdout=subprocess.PIPE)
    wait_for(lambda: (site.folder / "audit.jsonl").exists() and any(
        line.get("name") == name for line in site.audit(events=True)))
    return launcher


def test_kill(any_site):
    first, second = start_named(any_site, "first"), start_named(any_site, "second")
    assert "first" in any_site.run("netpolicy", "list").stdout
    killed = any_site.run("netpolicy", "kill", "first").stdout.strip()
    outcome = json.loads(first.process.stdout.read())
    assert (outcome["id"], outcome["exit_code"]) == (killed, 137) and second.process.poll() is None
    assert any_site.run("netpolicy", "kill", "first").returncode == 1


def test_another_user_cannot_kill_it(root_site, site):
    start_named(root_site, "theirs")
    assert "you have no running sandbox" in site.run("netpolicy", "kill", "theirs", status=1).stderr
    assert root_site.run("netpolicy", "kill", "theirs").returncode == 0


def test_a_killed_launcher_leaves_nothing_after_the_next_run(root_site):
    launcher = start_named(root_site, "job")
    sandbox = root_site.audit(events=True)[0]["sandbox"]
    processes = children(launcher.pid)
    groups = cgroups_of(sandbox)
    assert groups
    launcher.process.kill()
    wait_for(lambda: not any(map(is_running, processes)))
    assert root_site.audit(events=True)[-1]["status"] == "lost"
    assert sandbox not in Path("/proc/net/unix").read_text()
    launcher.wait()
    wait_for(lambda: not root_site.run("grep", "-rhs", "--include=cgroup.procs", "", *groups).stdout)
    root_site.shell("true")
    assert not cgroups_of(sandbox)
