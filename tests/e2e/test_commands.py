"""check, explain and the command line."""

import re

import pytest
from support.docs import policies_in_the_docs
from support.site import LAB

EXAMPLE = LAB / "install/share/credproxy/policy.example.yaml"


def explain(site, method, url, policy=EXAMPLE):
    return site.run("credproxy", "explain", "-c", policy, method, url)


def test_the_installed_example_is_valid(site):
    result = site.run("credproxy", "check", "-c", EXAMPLE)
    assert (result.returncode, result.stdout) == (0, "ok: 5 allow rules, 1 deny rule, 3 secrets\n")


def test_every_policy_in_the_docs_is_valid(site):
    """An excerpt may earn a warning, or name a file that is not here. Files are read only once all else is valid."""
    for text in policies_in_the_docs():
        result = site.run("credproxy", "check", "-c", site.write("doc.yaml", text))
        assert result.returncode == 0 or "No such file" in result.stderr, text + result.stderr


def test_check_names_the_place_and_the_cause(site):
    site.write("work/p.yaml", "allow:\n  - url: https://a.test\n    secrt: x\n")
    result = site.run("credproxy", "check", "-c", "p.yaml")
    assert result.returncode == 1 and result.stderr.startswith("credproxy: p.yaml:3:5: unknown key 'secrt'")
    assert explain(site, "GET", "https://a.test", "p.yaml").returncode == 2
    assert "there is no policy" in site.run("credproxy", "check").stderr


def test_a_policys_text_cannot_act_on_the_terminal(site):
    result = site.run("credproxy", "check", "-c", site.write("p.yaml", '"a\\e[2J\\n\\x9b": 1'))
    assert "'a\\x1b[2J\\x0a\\u009b'" in result.stderr


def test_explain_says_which_rule_decides_and_sends_nothing(site, resolver, origin):
    result = explain(site, "post", "https://api.github.com/repos/acme/site/issues")
    assert result.returncode == 0
    assert re.sub(r"\S*yaml:\d+:\d+", "PLACE)", result.stdout).splitlines() == [
        "allowed", "  rule:      https://api.github.com/repos/acme/ PLACE))", "  methods:   GET, POST",
        "  secret:    github, as Authorization: Bearer", "  rate:      100 in 60 s",
        "  addresses: public ones (judged when the name is resolved)"]
    for method, url, reason in [("DELETE", "https://api.github.com/repos/acme/site", "method_not_allowed"),
                                ("GET", "https://api.github.com/repos/acme/site/keys", "deny_rule"),
                                ("GET", "https://readthedocs.io/", "not_allowed"),
                                ("GET", "https://docs.python.org@other.test/", "malformed")]:
        result = explain(site, method, url)
        assert result.returncode == 1 and result.stdout.splitlines()[0].endswith(f"({reason})")
    assert explain(site, "https://docs.python.org", "GET").returncode == 2
    assert resolver.queries == origin.connections == []


@pytest.mark.parametrize("host", ["169.254.169.254", "168.63.129.16", "100.100.100.200", "[fd00:ec2::254]",
                                  "[::ffff:169.254.169.254]", "[64:ff9b::a9fe:a9fe]"])
def test_no_rule_can_permit_a_metadata_address(site, host):
    site.set_policy(*({"url": f"http://{name}", "addresses": ["0.0.0.0/0", "::/0"]} for name in (host, "169.254.77.7")))
    assert explain(site, "GET", "http://169.254.77.7/", site.policy).returncode == 0
    result = explain(site, "GET", f"http://{host}/", site.policy)
    assert result.returncode == 1 and "metadata_address" in result.stdout


@pytest.mark.parametrize("program", ["credproxy", "netpolicy"])
def test_every_command_has_help(site, program):
    commands = re.findall(r"^  (\w+) ", site.run(program, "--help").stdout, re.MULTILINE)
    assert len(commands) >= 4
    for command in commands:
        result = site.run(program, command, "--help")
        assert result.returncode == 0 and "-c, --config FILE" in result.stdout
    assert site.run(program, "nonsense").returncode == 2
    assert re.fullmatch(rf"{program} \d+\.\d+\.\d+\n", site.run(program, "--version").stdout)
