"""`netpolicy start`, and how a sandbox that stays comes to its end."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from support.gvisor import flags_for, on_each_runtime
from support.mocks import HOST
from support.processes import launcher_of
from support.site import SECRET, SET_UP_FAILED, output_of
from support.waiting import wait_for


def listed(site):
    return [sandbox["id"] for sandbox in json.loads(site.run("netpolicy", "list", "--json").stdout)["sandboxes"]]


def groups_of(sandbox):
    return subprocess.run(["find", "/sys/fs/cgroup", "-name", f"*{sandbox}"], capture_output=True).stdout.split()


@on_each_runtime
def test_files_and_background_processes_last_between_commands(any_site, runtime):
    site = any_site
    box = site.stay("--name", "box", *flags_for(any_site, runtime))
    assert listed(site) == [box]
    output_of(site.exec("box", "echo kept > note; (while :; do echo noise; echo x >> /tmp/beats; sleep .01; done) &"))
    counted = "n=$(cat /tmp/beats | wc -l); until [ $(wc -l < /tmp/beats) -gt $((n + 3)) ]; do sleep .01; done"
    assert output_of(site.exec(box, f"{counted}; cat note", "--timeout", "20s")) == "kept\n"
    assert output_of(site.run("netpolicy", "kill", "box")) == f"{box}\n"
    assert listed(site) == [] and groups_of(box) == []
    assert "no running sandbox with the name or id 'box'" in site.exec("box", "true", status=SET_UP_FAILED).stderr


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_command_gets_the_credential_added(site, origin, is_shared):
    if is_shared:
        site.serve()
    box = site.stay(*(["--proxy", site.control] if is_shared else []))
    output_of(site.exec(box, f"curl -fsS https://{HOST}/"))
    assert origin.requests[-1].header("Authorization") == f"Bearer {SECRET}"
    output_of(site.run("netpolicy", "kill", box))
    wait_for(lambda: [line["status"] for line in site.audit(events=True) if "status" in line] == ["success"])
    assert [line["sandbox"] for line in site.decisions()] == [box]


def test_start_keeps_none_of_the_callers_descriptors(site):
    script = "id=$(netpolicy start -c <(cat ../policy.yaml | sed 's,\"api.key,\"~/api.key,; /audit\\|state/d') 7>&1)"
    box = output_of(site.run("bash", "-ec", f"{script}; echo $id")).strip()
    site.staying.append(box)
    assert output_of(site.exec(box, "echo in")) == "in\n"


def test_a_name_in_use_is_refused_until_its_sandbox_has_ended(site):
    site.stay("--name", "box")
    assert "the name 'box' is in use" in site.netpolicy("start", "--name", "box", status=SET_UP_FAILED).stderr
    assert "the name 'box' is in use" in site.refused_launch("--name", "box")
    output_of(site.run("netpolicy", "kill", "box"))
    site.sandbox("-c", site.policy, "--name", "box")
    assert "the name 'box' is in use" in site.netpolicy("start", "--name", "box", status=SET_UP_FAILED).stderr
    site.running.pop().stop()
    assert listed(site) == [] and listed(site) != [site.stay("--name", "box")]


def test_of_several_starts_with_one_name_one_wins(site):
    starts = [site.start("netpolicy", "start", "-c", site.policy, "--name", "box", stdout=subprocess.DEVNULL)
              for _ in range(6)]
    site.staying.append("box")
    assert sorted(start.wait() for start in starts) == [0] + [SET_UP_FAILED] * 5


def test_a_failed_start_says_why_and_leaves_nothing(site):
    result = site.netpolicy("start", "--name", "box", "--ro", "/missing", status=SET_UP_FAILED)
    assert "/missing" in result.stderr and result.stdout == "" and listed(site) == []
    site.stay("--name", "box")


@on_each_runtime
def test_it_ends_when_idle_but_not_while_a_command_runs(site, runtime):
    box = site.stay("--idle", "1s", *flags_for(site, runtime))
    assert output_of(site.exec(box, "sleep 600 & sleep 1.5; echo outlasted")) == "outlasted\n"
    wait_for(lambda: not listed(site))
    assert "idle for too long" in site.exec(box, "true", status=SET_UP_FAILED).stderr


def test_a_shared_proxys_limit_on_idleness_cannot_be_loosened(site):
    site.set_policy(sandbox={"idle": "200ms"})
    site.serve()
    refusal = site.netpolicy("start", "--proxy", site.control, "--idle", "1h", status=SET_UP_FAILED).stderr
    assert "cannot loosen sandbox.idle" in refusal
    site.stay("--proxy", site.control)
    wait_for(lambda: not listed(site))


def test_the_sandboxs_own_time_limit_ends_a_running_command(site):
    result = site.exec_json(site.stay("--timeout", "1s"), "sleep 600")
    assert result["status"] == "timeout" and "the sandbox ended while the command ran" in result["stderr"]


def test_what_is_hidden_is_said_at_the_start_and_the_copy_at_the_end(site):
    site.write("work/.env", "KEY=value\n")
    started = site.netpolicy("start", "--name", "box", "--copy", ".")
    site.staying.append("box")
    assert ".env" in started.stderr
    output_of(site.exec("box", "echo new > made"))
    ended = site.run("netpolicy", "kill", "box").stderr
    assert "netpolicy diff box" in ended and ".env" not in ended
    output_of(site.run("netpolicy", "accept", "box"))
    assert (site.work / "made").read_text() == "new\n"


@on_each_runtime
def test_last_words_that_nobody_heard_are_shown_once_by_a_later_command(site, runtime):
    box = site.stay("--name", "box", "--copy", ".", "--idle", "1s", *flags_for(site, runtime))
    launcher = launcher_of(site, box)
    output_of(site.exec("box", "echo new > made"))
    wait_for(lambda: not Path(f"/proc/{launcher}/ns/net").exists())
    assert "netpolicy diff box" in site.run("netpolicy", "list").stderr
    assert site.run("netpolicy", "list").stderr == ""


@on_each_runtime
def test_after_a_crash_the_next_command_clears_up(root_site, runtime):
    box = root_site.stay("--name", "box", "--memory", "64M", *flags_for(root_site, runtime))
    waiting = root_site.start("netpolicy", "exec", "box", "--", "sh", "-c", "echo on; sleep 600",
                              stdout=subprocess.PIPE)
    assert waiting.process.stdout.readline() == b"on\n" and groups_of(box)
    os.kill(launcher_of(root_site, box), signal.SIGKILL)
    assert waiting.wait() == 137 and "the sandbox ended unexpectedly" in waiting.log
    wait_for(lambda: not listed(root_site) and not groups_of(box))
    root_site.stay("--name", "box")


@on_each_runtime
def test_a_published_port_can_be_any_free_one(site, runtime):
    started = site.netpolicy("start", "--json", "--publish", "0:8000", *flags_for(site, runtime))
    described = json.loads(output_of(started))
    site.staying.append(described["id"])
    assert described["mounts"] == []
    assert described["working_directory"] == "/workspace" and described["name"] is None
    site.exec(described["id"], "kill -KILL -1")  # which must not take the port's relay along
    output_of(site.exec(described["id"], "echo served > page; /usr/bin/python3 -m http.server 8000 &"))
    url = f"http://127.0.0.1:{described['ports']['8000']}/page"
    wait_for(lambda: site.run("curl", "-s", url).stdout == "served\n")


@pytest.mark.parametrize("inside, suffix", [("$SSL_CERT_FILE", ""), ("/etc/ssl/certs/java/cacerts", ".java")])
def test_the_sandboxes_of_a_shared_proxy_share_one_bundle_while_it_is_right(site, inside, suffix):
    def bundle_of(box):
        script = f"curl -fsS https://{HOST}/ > /dev/null; stat -c %d:%i {inside}; test ! -w {inside}"
        return output_of(site.run("netpolicy", "exec", box, "sh", "-ec", script))

    site.serve()
    boxes = [site.stay("--proxy", site.control) for _ in range(3)]
    assert bundle_of(boxes[1]) == bundle_of(boxes[2])
    [shared] = site.folder.glob(f".local/state/netpolicy/bundle-????{suffix}")
    site.write(shared, shared.read_bytes()[::-1], 0o555)
    assert bundle_of(site.stay("--proxy", site.control)) != bundle_of(boxes[1])


def test_a_start_whose_id_cannot_be_printed_leaves_no_sandbox(site):
    result = site.run("sh", "-c", f"netpolicy start -c {site.policy} > /dev/full", status=SET_UP_FAILED)
    assert "No space left" in result.stderr and listed(site) == []


def test_it_starts_under_small_limits_that_a_run_can_do_with(site):
    site.shell("true")
    start = f"ulimit -f 4000; ulimit -m 0; netpolicy start -c {site.policy}"
    site.staying.append(box := output_of(site.run("sh", "-ec", start)).strip())
    assert output_of(site.exec(box, "echo in")) == "in\n"
