"""What a command that enters a sandbox is told of refusals, and what the audit log is told of the command."""

import json
import os
import signal
import subprocess

import pytest
from support.gvisor import GVISOR, prepare_for_gvisor
from support.mocks import HOST, OTHER, OWN_V4
from support.processes import kill_worker
from support.site import output_of
from support.waiting import wait_for

# Each script, and a part of the one refusal that it causes.
KINDS = {
    "curl -s https://udp.test": "dns:udp.test",
    "RES_OPTIONS=use-vc getent ahostsv4 tcp.test": "dns:tcp.test",
    f"curl -s --resolve tls.test:443:{OWN_V4} https://tls.test": "tls.test",
    f"curl -s http://{OWN_V4}/one": "/one",
    f"curl -s --http2-prior-knowledge http://{OWN_V4}/two": "/two",
    "curl -s -x host-proxy:9090 https://connect.test": "connect.test",
    "curl -s -x socks5h://host-proxy:9090 https://socks.test": "socks.test",
    f"bash -c 'cat < /dev/tcp/{OWN_V4}/22'": ":22",
}


def denied(site, box, script):
    return [item["request"] for item in site.exec_json(box, script)["denied"]]


class Bystander:
    """A command that runs beside others, and then runs its script."""

    def __init__(self, site, box, script="true"):
        self.process = site.start("netpolicy", "exec", "--json", box, "--", "sh", "-c",
                                  f"touch /tmp/waiting; read line; {script}",
                                  stdin=subprocess.PIPE, stdout=subprocess.PIPE).process
        wait_for(lambda: site.exec(box, "rm /tmp/waiting").returncode == 0)

    def denied(self):
        return [item["request"] for item in json.loads(self.process.communicate(b"\n", 20)[0])["denied"]]


def check_every_kind(site, box):
    bystander = Bystander(site, box, "curl -s https://own.test")
    for script, subject in KINDS.items():
        requests = denied(site, box, script)
        assert len(requests) == 1 and subject in requests[0], script
    assert bystander.denied() == ["dns:own.test"]


def test_each_kind_of_refusal_reaches_only_its_command(any_site):
    box = any_site.stay()
    check_every_kind(any_site, box)
    assert "refused" not in any_site.run("netpolicy", "kill", box).stderr


@pytest.mark.parametrize("change", ["restart", "upgrade", "new worker"])
def test_that_holds_when_a_shared_proxy_changes(site, change):
    old = site.serve()
    box = site.stay("--proxy", site.control)
    assert denied(site, box, "true") == []
    if change == "new worker":
        kill_worker(old)
    else:
        if change == "restart":
            old.stop()
        site.serve()
        assert old.wait() == 0
    wait_for(lambda: denied(site, box, "curl -s https://back.test") == ["dns:back.test"])
    check_every_kind(site, box)


@pytest.mark.engine
def test_that_holds_under_gvisor(site):
    guest = prepare_for_gvisor(site)
    check_every_kind(guest, guest.stay(*GVISOR))


def test_a_run_reports_its_own_and_those_of_commands_that_entered(site):
    run = site.start("netpolicy", "run", "-c", site.policy, "--name", "job", "--", "sh", "-c",
                     "echo on; read line; curl -s https://first.test; echo done; read line",
                     stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    assert run.process.stdout.readline() == b"on\n"
    bystander = Bystander(site, "job", "curl -s https://later.test")
    run.process.stdin.write(b"\n")
    assert run.process.stdout.readline() == b"done\n"
    assert bystander.denied() == ["dns:later.test"]
    run.process.stdin.write(b"\n")
    assert run.wait() == 0 and "dns:first.test" in run.log and "dns:later.test" in run.log


def test_a_refusal_in_the_background_is_shown_at_the_end(site):
    box = site.stay()
    output_of(site.exec(box, "mkfifo /tmp/go /tmp/done; (cat /tmp/go; curl -s https://left.test; : > /tmp/done) &"))
    assert denied(site, box, ": > /tmp/go; cat /tmp/done") == []
    ending = site.run("netpolicy", "kill", box).stderr
    assert "refused dns:left.test" in ending and "assumes HTTPS" in ending


def test_the_refusals_of_an_exec_that_is_killed_are_shown_at_the_end(site):
    box = site.stay()
    command = site.start("netpolicy", "exec", box, "--", "sh", "-c", "curl -s https://cut.test; echo on; sleep 20",
                         stdout=subprocess.PIPE)
    assert command.process.stdout.readline() == b"on\n"
    command.process.kill()
    command.wait()
    assert denied(site, box, "true") == []
    assert "refused dns:cut.test" in site.run("netpolicy", "kill", box).stderr


def test_a_command_is_told_that_the_shared_proxy_is_down(site):
    proxy = site.serve()
    box = site.stay("--proxy", site.control)
    assert site.exec(box, "true").stderr == ""
    proxy.stop()
    assert "the proxy was not running" in site.exec(box, f"curl -s https://{HOST}").stderr


def test_a_refusal_with_no_owner_reaches_every_running_command(site):
    box = site.stay()
    bystander = Bystander(site, box)
    assert denied(site, box, f"bash -c ': < /dev/tcp/{OWN_V4}/22'; sleep 0.3") == bystander.denied() != []


def test_an_answer_waits_for_the_launcher_but_not_for_long(site, origin):
    site.serve()
    script = f"""echo on; read line; for url in https://{HOST} https://no.test http://{OWN_V4}; do
                 curl -m 4 -so /dev/null -w '%{{exitcode}} %{{time_total}}\\n' $url; done; read line"""
    run = site.start("netpolicy", "run", "--proxy", site.control, "--name", "job", "--", "sh", "-c", script,
                     stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    assert run.process.stdout.readline() == b"on\n"
    output_of(site.exec("job", "true"))
    os.kill(run.pid, signal.SIGSTOP)
    try:
        run.process.stdin.write(b"\n")
        codes, times = zip(*(run.process.stdout.readline().split() for _ in range(3)))
    finally:
        os.kill(run.pid, signal.SIGCONT)
    assert codes == (b"0", b"6", b"0") and min(map(float, times[1:])) > 0.4
    run.process.stdin.write(b"\n")
    assert run.wait() == 0 and "dns:no.test" in run.log


def test_a_flood_of_refusals_leaves_the_sandbox_working(site, origin):
    box = site.stay()
    output_of(site.exec(box, "true"))
    flood = """import socket
s = socket.socket(type=socket.SOCK_DGRAM)
s.connect((open("/etc/resolv.conf").read().split("nameserver")[1].split()[0], 53))
for i in range(5000):
    s.send(bytes([0, 0, 1, 0, 0, 1] + [0] * 6) + b"\\5n%04d\\4test\\0\\0\\1\\0\\1" % i)
s.recv(512)"""
    assert 0 < len(denied(site, box, f"/usr/bin/python3 -c '{flood}'")) <= 100
    assert site.exec(box, f"curl -sS https://{HOST}/").stdout == "hello"


def events(site, kind):
    return [line for line in site.audit(events=True) if line["event"] == kind]


def test_each_command_hears_of_a_refusal_that_the_log_folds(site):
    box = site.stay()
    assert [denied(site, box, "curl -s https://no.test") for _ in range(3)] == [["dns:no.test"]] * 3
    assert denied(site, box, "true") == []
    wait_for(lambda: any("repeats" in line for line in site.audit()))


def test_the_audit_log_has_each_command_without_its_arguments(any_site):
    box = any_site.stay()
    assert any_site.exec_json(box, "exit 3 # private words")["exit_code"] == 3
    assert any_site.exec_json(box, "sleep 20", "--timeout", "100ms")["status"] == "timeout"
    wait_for(lambda: len(events(any_site, "exec")) == 2)
    assert [(line["sandbox"], line["command"], line["exit_code"]) for line in events(any_site, "exec")] == [
        (box, "sh", 3), (box, "sh", 124)]
    assert [line["limit"] for line in events(any_site, "limit")] == ["timeout"]
    assert len(events(any_site, "start")) == 1 and "private words" not in str(any_site.audit(events=True))
    assert "command=sh exit_code=3" in output_of(any_site.credproxy("log"))


def test_a_command_whose_caller_died_is_audited_too(site):
    command = site.start("netpolicy", "exec", site.stay(), "sh", "-c", "echo on; sleep 600", stdout=subprocess.PIPE)
    assert command.process.stdout.readline() == b"on\n"
    command.process.kill()
    wait_for(lambda: [(line["command"], line["exit_code"]) for line in events(site, "exec")] == [("sh", 143)])


def test_allow_reaches_a_sandbox_that_stays(site, origin):
    site.serve()
    box = site.stay("--proxy", site.control)
    assert output_of(site.exec(box, f"curl -sS https://{HOST}/")) == "hello"
    assert denied(site, box, f"curl -s https://{OTHER}/") == [f"dns:{OTHER}"]
    assert site.credproxy("allow", OTHER).returncode == 0
    assert denied(site, box, f"curl -s https://{OTHER}/") == [] and len(origin.requests) == 2
