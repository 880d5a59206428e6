"""What a command that enters a sandbox is told of refusals, and what the audit log is told of the command."""

import pytest
from support.mocks import HOST, OTHER
from support.site import output_of
from support.waiting import wait_for

SETTLE = "; sleep 0.1"  # a refusal is reported beside the answer, not before it


def denied(site, box, script):
    return [item["request"] for item in site.exec_json(box, script + SETTLE)["denied"]]


def events(site, kind):
    return [line for line in site.audit(events=True) if line["event"] == kind]


@pytest.mark.parametrize("proxy_kind", ["private", "shared", "upgraded"])
def test_each_command_hears_of_a_refusal_that_the_log_folds(site, proxy_kind):
    old = proxy_kind != "private" and site.serve()
    box = site.stay()
    assert denied(site, box, "true") == []
    if proxy_kind == "upgraded":
        site.serve()
        assert old.wait() == 0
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


def test_allow_reaches_a_sandbox_that_stays(site, origin):
    site.serve()
    box = site.stay()
    assert output_of(site.exec(box, f"curl -sS https://{HOST}/")) == "hello"
    assert denied(site, box, f"curl -s https://{OTHER}/") == [f"dns:{OTHER}"]
    assert site.credproxy("allow", OTHER).returncode == 0
    assert denied(site, box, f"curl -s https://{OTHER}/") == [] and len(origin.requests) == 2
