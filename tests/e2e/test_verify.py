"""`netpolicy verify`."""

from support.networks import applied

BOUNDARIES = ["kernel", "files", "network", "credentials", "lifetime"]


def verdicts(result):
    return {line.split()[1]: line for line in result.stdout.splitlines()}


def test_every_boundary_holds(any_site, resolver):
    any_site.set_policy(sandbox={"commands": ["sh"], "pids": 100})
    result = any_site.netpolicy("verify", "--rw", ".")
    lines = verdicts(result)
    assert result.returncode == 0 and list(lines) == BOUNDARIES, result.stdout + result.stderr
    assert all(line.startswith("ok") for line in lines.values())
    assert "Landlock ABI" in lines["files"] and "rules read back" in lines["network"]
    assert ("100 processes by cgroup" if any_site.as_root else "100 processes by") in lines["lifetime"]
    assert not resolver.queries


def test_it_leaves_no_copy_behind(site):
    assert site.netpolicy("verify", "--copy", ".").returncode == 0
    assert not list((site.folder / ".local/state/netpolicy/copies").iterdir())


def test_each_probe_fails_without_its_guard(root_site, site):
    result = root_site.run("netpolicy", "verify-bare")
    assert result.returncode == 1 and all(line.startswith("FAIL") for line in verdicts(result).values())
    for fault in ["has capabilities", "gain privilege", "user namespaces", "io_uring", "keyrings", "not mounted",
                  "can be written", "socket in a mount", "TCP server", "UDP server", "abstract socket", "variables",
                  ".env file", "processes are in view", "outlived"]:
        assert fault in result.stdout


def test_it_names_the_cure_for_what_the_host_lacks(site):
    result = site.run("unshare", "-r", "sh", "-c", "echo 0 > /proc/sys/user/max_user_namespaces; netpolicy verify")
    assert result.returncode == 1 and "user.max_user_namespaces" in result.stderr


def test_it_notices_missing_rules_in_a_named_network(root_site):
    root_site.serve()
    with applied(root_site):
        assert root_site.netpolicy("verify", "--netns", "sandbox").returncode == 0
        root_site.run("ip", "netns", "exec", "sandbox", "nft", "flush", "ruleset")
        assert "0 rules in place of" in verdicts(root_site.netpolicy("verify", "--netns", "sandbox"))["network"]
