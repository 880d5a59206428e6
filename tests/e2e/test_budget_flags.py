"""The launcher's part in budgets: its flags, and its reports of what was used."""

import json
import subprocess

import pytest
from support.networks import applied
from support.one_model import CALL, USAGE, offer_model
from support.python_package import run_python
from support.site import output_of
from support.waiting import wait_for

SENTENCE = "netpolicy: 1 model call used 30 tokens"


@pytest.mark.parametrize("flags, status", [
    ([], "200"), (["--max-tokens", "1.5M", "--max-usd", "5"], "200"), (["--max-tokens", "5"], "402"),
    (["--max-tokens", "unlimited", "--max-usd", "0.000001"], "402")])
def test_the_flags_hold_also_after_the_proxy_restarts(site, origin, flags, status):
    offer_model(site, origin)
    proxy = site.serve()
    box = site.stay("--proxy", site.control, *flags)
    assert site.exec(box, CALL).stdout == status
    proxy.stop()
    site.serve()
    wait_for(lambda: site.status()["sandboxes"])
    assert site.exec(box, CALL).stdout == status


def test_the_policys_limit_is_tightened_and_not_loosened(site, origin):
    offer_model(site, origin, sandbox={"max_usd": 5})
    site.serve()
    assert site.shell(CALL, "--proxy", site.control).stdout == "200"
    assert site.shell(CALL, "--proxy", site.control, "--max-usd", "0.000001").stdout == "402"
    assert "--max-usd cannot loosen" in site.refused_launch("--proxy", site.control, "--max-usd", "6")


def test_wrong_flags_are_named(site):
    assert "--max-usd: " in site.refused_launch("--max-usd", "0")
    assert "--max-tokens: " in site.refused_launch("--max-tokens", "lots")
    assert "--ask cannot be used" in site.refused_launch("--ask", "--proxy", site.control)
    assert "only one of them" in site.refused_launch("--ask", "--learn", "rules.yaml")


def test_a_named_network_takes_no_budget(root_site):
    root_site.set_policy(networks=[{"netns": "sandbox"}])
    proxy = root_site.serve()
    with applied(root_site):
        output_of(root_site.shell("true", "--netns", "sandbox", "--max-usd", "unlimited"))
        assert "put `budget` on a rule" in root_site.refused_launch("--netns", "sandbox", "--max-usd", "1")
        proxy.stop()
        root_site.set_policy(networks=[{"netns": "sandbox"}], sandbox={"max_tokens": "1M"})
        root_site.serve()
        assert "put `budget` on a rule" in root_site.refused_launch("--netns", "sandbox")


def test_usage_is_reported_at_the_end(site, origin):
    offer_model(site, origin)
    assert site.run_json("true")["usage"] is None
    assert site.run_json("sh", "-c", CALL)["usage"].items() >= USAGE.items()
    said = site.shell(CALL).stderr
    assert said.startswith(SENTENCE) and said.count("\n") == 1
    box = site.stay()
    site.exec(box, CALL)
    assert SENTENCE in site.run("netpolicy", "kill", box).stderr


@pytest.mark.parametrize("is_shared", [False, True], ids=["private", "shared"])
def test_python_reads_the_usage_of_its_own_sandbox(site, origin, is_shared):
    offer_model(site, origin)
    options = {"proxy": str(site.control)} if is_shared and site.serve() else {"config": str(site.policy)}
    said = run_python(site, f"""
with Sandbox(**{options}) as idle, Sandbox(**{options}) as box:
    assert box.run({CALL!r}).stdout == "200"
    assert box.usage().items() >= {USAGE}.items() and idle.usage() is None
    async def join():
        async with AsyncSandbox.connect(box.id) as joined:
            return await joined.usage()
    assert asyncio.run(join()) == box.usage()
raises(SandboxError, box.usage).match("no running sandbox")
""").stderr
    assert SENTENCE in said


def test_the_mcp_server_ends_with_the_usage(site, origin):
    offer_model(site, origin)
    server = site.start("netpolicy", "mcp", "-c", site.policy, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call",
                      "params": {"name": "run_command", "arguments": {"command": CALL}}}),
          file=server.process.stdin, flush=True)
    assert "200" in server.process.stdout.readline()
    assert site.status()["sandboxes"][0]["usage"].items() >= USAGE.items()
    server.process.stdin.close()
    assert server.wait() == 0 and server.log.splitlines()[-1].startswith(SENTENCE)
