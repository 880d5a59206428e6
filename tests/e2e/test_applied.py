"""Named networks: apply, status, remove, --netns and `ip netns exec`."""

import os
import signal
from pathlib import Path

import pytest
from support.ingress import CALL_BY_HEADER
from support.mocks import HOST, OTHER, PUBLIC_V4
from support.networks import apply, holder
from support.processes import is_running, process_status
from support.site import RULE, SECRET
from support.waiting import wait_for


@pytest.fixture
def host(root_site):
    yield root_site
    assert root_site.netpolicy("remove").returncode == 0


def inside(host, script):
    return host.run("ip", "netns", "exec", "sandbox", "sh", "-c", script)


def test_the_main_job(host, origin):
    host.serve()
    apply(host)
    result = host.run("netpolicy", "run", "--netns", "sandbox", "--", "sh", "-c",
                      f"{CALL_BY_HEADER}; curl -sS https://{HOST}/user; id -u; curl -s https://{OTHER}/")
    assert result.stdout == "hellohello1000\n" and f"refused dns:{OTHER}" in result.stderr

    ca = host.write("ca.pem", host.credproxy("ca").stdout)
    result = inside(host, f"{CALL_BY_HEADER}; curl -sS --cacert {ca} https://{HOST}/user; id -u; "
                          f"curl -fsk https://{PUBLIC_V4}/")
    assert result.stdout == "hellohello0\n"
    assert [request.header("Authorization") for request in origin.requests] == [f"Bearer {SECRET}"] * 4
    assert {line["sandbox"] for line in host.decisions()} == {"sandbox"}


def test_it_serves_a_proxy_that_an_ordinary_user_runs(host, site):
    host.policy = site.policy
    apply(host)
    site.serve()
    assert host.shell(CALL_BY_HEADER, "--netns", "sandbox").stdout == "hello"
    for command in ("apply", "status", "remove"):
        assert "needs root" in site.netpolicy(command, status=1).stderr
    assert "needs root" in site.refused_launch("--netns", "sandbox")


def test_it_fails_closed_while_the_proxy_is_down_and_recovers_alone(host, origin):
    apply(host)
    for _ in range(2):
        assert inside(host, f"curl -s https://{HOST}/").returncode == 6
        # The holder resets the connection, which curl may learn as it connects, sends or receives.
        assert inside(host, f"curl -s -m 5 http://{PUBLIC_V4}/").returncode in (7, 55, 56)
        assert "down, so nothing gets out" in host.netpolicy("status").stdout
        assert "is `credproxy serve` running?" in host.refused_launch("--netns", "sandbox")
        proxy = host.serve()
        assert inside(host, CALL_BY_HEADER).stdout == "hello"
        assert "attached" in host.netpolicy("status").stdout
        proxy.process.kill()
        proxy.wait()
    assert len(origin.requests) == 2


def test_a_dry_run_changes_nothing_and_shows_the_rules_that_the_kernel_gets(host, site):
    shown = site.netpolicy("apply", "--dry-run").stdout
    assert "would make the network sandbox" in host.netpolicy("apply", "--dry-run").stdout
    assert not Path("/run/netns/sandbox").exists() and host.netpolicy("status").returncode == 1
    apply(host)
    installed = inside(host, "nft --stateless list ruleset").stdout
    assert installed == shown[shown.index("table"):]
    for address in ("169.254.169.254", "169.254.170.2", "168.63.129.16", "100.100.100.200", "fd00:ec2::254"):
        assert f'daddr {address} counter jump refuse comment "metadata"' in installed
    assert installed.count("policy drop") == 3
    assert host.run("nft", "list", "ruleset").stdout == ""


def test_applying_again_disturbs_nothing_and_mends_what_is_broken(host, origin):
    host.serve()
    apply(host)

    def state():
        return os.stat("/run/netns/sandbox").st_ino, holder(host), inside(host, "nft -s list ruleset").stdout

    before = state()
    apply(host)
    assert state() == before and host.netpolicy("status").returncode == 0

    inside(host, "nft flush ruleset")
    assert inside(host, f"curl -s -m 5 http://{PUBLIC_V4}/").returncode == 7 and origin.connections == []
    assert host.netpolicy("status").returncode == 1
    os.kill(before[1], signal.SIGKILL)
    wait_for(lambda: "not running" in host.netpolicy("status").stdout)
    apply(host)
    assert state()[::2] == before[::2] and inside(host, CALL_BY_HEADER).stdout == "hello"


def test_a_holder_that_the_proxy_does_not_have_is_replaced(host):
    apply(host)
    os.kill(stuck := holder(host), signal.SIGSTOP)
    host.serve()
    assert "down, so nothing gets out" in host.netpolicy("status").stdout
    apply(host)
    assert not is_running(stuck) and inside(host, CALL_BY_HEADER).stdout == "hello"


def test_status_counts_refused_packets(host):
    apply(host)
    inside(host, f"curl -s http://169.254.77.7/; for i in 1 2; do bash -c 'echo > /dev/udp/{PUBLIC_V4}/9'; done")
    assert "1 packets to metadata addresses, 2 others" in host.netpolicy("status").stdout


def test_the_holder_is_small_and_unprivileged(host):
    host.environment["SOME_KEY"] = SECRET
    apply(host)
    pid = holder(host)
    status = process_status(pid)
    assert status["Uid"] == status["Gid"] == ["65529"] * 4 and status["Groups"] == []
    assert int(status["CapEff"][0], 16) == 0 and status["Seccomp"] == ["2"] and status["NoNewPrivs"] == ["1"]
    assert Path(f"/proc/{pid}/environ").read_bytes() == b""


def test_the_host_comes_to_match_the_policy_and_remove_undoes_it(host):
    host.set_policy(RULE, networks=[{"netns": "sandbox"}, {"netns": "ci"}])
    apply(host)
    host.set_policy(RULE, control="elsewhere.sock")
    apply(host)
    assert sorted(os.listdir("/run/netns")) == ["internet", "sandbox"]
    host.serve()
    assert inside(host, CALL_BY_HEADER).stdout == "hello"
    pid = holder(host)
    for _ in range(2):
        assert host.netpolicy("remove").returncode == 0
    assert os.listdir("/run/netns") == ["internet"] and not Path("/etc/netns/sandbox").exists()
    assert not is_running(pid)
    assert "not applied" in host.refused_launch("--netns", "sandbox")


def test_a_failed_apply_leaves_nothing_and_spares_a_namespace_of_others(host):
    host.set_policy(RULE, networks=[{"netns": "sandbox"}, {"netns": "internet"}])
    result = host.netpolicy("apply")
    assert result.returncode == 1 and "netpolicy did not make /run/netns/internet" in result.stderr
    assert os.listdir("/run/netns") == ["internet"]
    assert host.run("ip", "netns", "exec", "internet", "nft", "list", "ruleset").stdout == ""
