"""The launcher's part in budgets: its flags, and its report of what was used."""

import json

import pytest
from support.go_between import GoBetween
from support.networks import applied
from support.site import output_of
from support.waiting import wait_for

USAGE = {"calls": 2, "tokens": 30, "usd": 0.25}


@pytest.fixture
def between(site):
    site.serve()
    between = GoBetween(site)
    yield between
    between.close()


def greetings(between):
    return [message[:3] if message[0] == "BUDGET" else message[0] for message in between.heard
            if message[0] in ("BUDGET", "ATTACH_SANDBOX")]


@pytest.mark.parametrize("flags, sent", [
    ([], []),
    (["--max-tokens", "1.5M"], [("BUDGET", "1500000", "0")]),
    (["--max-tokens", "unlimited", "--max-usd", "0.25"], [("BUDGET", str(2**64 - 1), "250000000")])])
def test_the_flags_go_before_every_attachment(site, between, flags, sent):
    site.stay("--proxy", between.path, *flags)
    assert greetings(between) == [*sent, "ATTACH_SANDBOX"]
    between.hang_up()
    wait_for(lambda: greetings(between) == [*sent, "ATTACH_SANDBOX"] * 2)


def test_the_policys_limit_is_not_sent_back_or_loosened(site):
    site.set_policy(sandbox={"max_usd": 5})
    site.serve()
    between = GoBetween(site)
    output_of(site.shell("true", "--proxy", between.path))
    assert greetings(between) == ["ATTACH_SANDBOX"]
    assert "--max-usd cannot loosen" in site.refused_launch("--proxy", between.path, "--max-usd", "6")
    between.close()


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


def test_usage_is_reported_at_the_end(site, between):
    assert site.run_json("--proxy", between.path, "true")["usage"] is None
    between.replies["FINISH"] = [("USAGE", json.dumps(USAGE), "used 30 tokens\x1b[2J")]
    assert site.run_json("--proxy", between.path, "true")["usage"] == USAGE
    said = site.shell("true", "--proxy", between.path).stderr
    assert said.startswith("netpolicy: used 30 tokens") and said.count("\n") == 1 and "\x1b" not in said
    assert "used 30 tokens" in site.run("netpolicy", "kill", site.stay("--proxy", between.path)).stderr


@pytest.mark.parametrize("stray", ["", "[]", '{"calls": ', '{}, "status": "error"', "{\n}"])
def test_a_stray_usage_leaves_the_json_valid(site, between, stray):
    between.replies["FINISH"] = [("USAGE", stray, "used")]
    outcome = site.run_json("--proxy", between.path, "true")
    assert (outcome["usage"], outcome["status"]) == (None, "success")
