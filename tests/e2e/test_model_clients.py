"""The vendors' own SDKs and agents in a sandbox: the usage that we record is the bill that the mocks keep."""

import json
import shutil
from pathlib import Path

import pytest
from conftest import from_conda_forge
from support.billing_bedrock import ACCESS_KEY, REGION
from support.billing_model import ANSWER, ENDLESS_ERRAND, ERRAND, WORDS
from support.billing_streams import gzipped
from support.site import RULE, SECRET, output_of

pytestmark = pytest.mark.engine

PYTHON, NODE = "/opt/sdks/bin/python3 /opt/programs/model_client.py", "node /opt/programs/model_client.cjs"
# Each is (preset, command).
SDKS = {"openai": ("openai", f"{PYTHON} openai"), "anthropic": ("anthropic", f"{PYTHON} anthropic"),
        "gemini": ("gemini", f"{PYTHON} gemini"), "boto3": ("aws", f"{PYTHON} bedrock"),
        **{f"node-{name}": (name, f"{NODE} {name}") for name in ("openai", "anthropic", "gemini")}}
AGENTS = {
    "claude-code": ("claude-code", "node /opt/node_modules/@anthropic-ai/claude-code/cli-wrapper.cjs "
                                   "--dangerously-skip-permissions -p"),
    "codex": ("codex", "/opt/node_modules/.bin/codex exec --skip-git-repo-check --sandbox danger-full-access"),
}
KEYS = {"openai": "OPENAI_API_KEY", "codex": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY",
        "claude-code": "ANTHROPIC_API_KEY", "gemini": "GEMINI_API_KEY", "aws": "AWS_SECRET_ACCESS_KEY"}
AMPLE = ["--max-usd", "100", "--max-tokens", "10M"]
with_and_without_a_budget = pytest.mark.parametrize("budget", [[], AMPLE], ids=["free", "budget"])


def each(clients):
    return pytest.mark.parametrize("preset, command", clients.values(), ids=clients)


@pytest.fixture(scope="session")
def model_sdks():
    return from_conda_forge("model-sdks")


@pytest.fixture(autouse=True)
def compress_replies(vendors, monkeypatch):
    def answer(request, wire, plain=vendors.answer):
        pieces = plain(request, wire)
        return gzipped(pieces) if "gzip" in (request.header("Accept-Encoding") or "") else pieces

    monkeypatch.setattr(vendors, "answer", answer)


@pytest.fixture
def run(site, model_sdks, npm_packages):
    """Runs a command in a sandbox that has the clients, and gives what `--json` prints."""
    def run(preset, command, *flags):
        site.environment |= {KEYS[preset]: SECRET, "AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_DEFAULT_REGION": REGION}
        site.set_policy({"preset": preset}, RULE)
        return site.run_json("--ro", f"{model_sdks}:/opt/sdks", "--ro", f"{npm_packages}:/opt/node_modules",
                             "--ro", f"{site.folder / 'programs'}:/opt/programs", *flags, "--", "sh", "-c", command)

    shutil.copytree(Path(__file__).with_name("programs"), site.folder / "programs")
    return run


def answers_of(outcome):
    assert outcome["exit_code"] == 0, outcome["stdout"] + outcome["stderr"]
    return outcome["stdout"].splitlines()


def check_usage(usage, bill):
    # We may round each call up to a millionth of a dollar.
    assert {name: usage[name] for name in bill} == {**bill, "usd": pytest.approx(bill["usd"], abs=bill["calls"] / 1e6)}
    assert (usage["uncounted_calls"], usage["unpriced_calls"]) == (0, 0)


def check_against_bill(site, outcome, model):
    assert model.bill()["usd"] > 0
    check_usage(outcome["usage"], model.bill())
    report = json.loads(output_of(site.credproxy("usage", "--json")))
    check_usage(report["total"], model.bill())
    assert sorted(row["model"] for row in report["rows"]) == sorted({call.model for call in model.calls})
    for row in report["rows"]:
        check_usage(row, model.bill(row["model"]))


def refusals_of(site):
    """The reason for each that a budget made, repeats too. Agents also try hosts that they can do without."""
    return [line["reason"] for line in site.audit() if line.get("reason") in ("budget_spent", "not_metered", "no_price")
            for _ in range(line.get("repeats", 1))]


def check_one_refusal_is_shown(site, outcome):
    assert outcome["exit_code"] != 0
    assert "budget" in outcome["stdout"] + outcome["stderr"]
    assert refusals_of(site) == ["budget_spent"]


@with_and_without_a_budget
@each(SDKS)
def test_an_sdks_usage_is_its_bill(site, run, vendors, preset, command, budget):
    outcome = run(preset, command, *budget)
    assert set(answers_of(outcome)) == {ANSWER}
    assert vendors.model.bill()["cached_tokens"] > 0
    check_against_bill(site, outcome, vendors.model)
    assert refusals_of(site) == []


@each(SDKS)
def test_an_sdk_spends_its_budget_and_shows_the_refusal_without_a_retry(site, run, vendors, preset, command):
    outcome = run(preset, f"{command} spend", "--max-usd", "0.1")
    assert 0.08 <= vendors.model.bill()["usd"] <= 0.1, outcome["stderr"]
    assert any(call.is_cut for call in vendors.model.calls)
    check_against_bill(site, outcome, vendors.model)
    check_one_refusal_is_shown(site, outcome)


def test_a_budget_turns_on_usage_in_a_chat_stream(site, run, vendors, origin):
    outcome = run("openai", f"{PYTHON} openai stream_without_usage", *AMPLE)
    assert answers_of(outcome) == [ANSWER]
    assert origin.only_request.json["stream_options"] == {"include_usage": True}
    check_against_bill(site, outcome, vendors.model)


def test_with_no_budget_a_chat_stream_without_usage_is_uncounted(run, vendors, origin):
    outcome = run("openai", f"{PYTHON} openai stream_without_usage")
    assert answers_of(outcome) == [ANSWER]
    assert set(origin.only_request.json) == {"model", "messages", "stream"}
    assert (outcome["usage"]["calls"], outcome["usage"]["uncounted_calls"]) == (1, 1)


@pytest.mark.parametrize("vendor", ["openai", "anthropic"])
def test_a_call_that_is_hung_up_costs_no_less_than_its_bill(run, vendors, vendor):
    vendors.gate.clear()
    outcome = run(vendor, f"{PYTHON} {vendor} hang_up", *AMPLE)
    assert answers_of(outcome) == WORDS[:1]
    usage, bill = outcome["usage"], vendors.model.bill()
    assert (bill["calls"], usage["calls"], usage["uncounted_calls"]) == (1, 1, 1)
    assert usage["tokens"] >= bill["tokens"] and usage["usd"] >= bill["usd"]


@with_and_without_a_budget
@each(AGENTS)
def test_an_agents_usage_is_its_bill(site, run, vendors, origin, preset, command, budget):
    outcome = run(preset, f"{command} '{ERRAND}' && cat fetched", *budget)
    assert answers_of(outcome) == [ANSWER, "hello"]
    upgrades = {request.header("Upgrade") for request in origin.requests if request.target == "/v1/responses"}
    assert upgrades == ({"websocket"} if preset == "codex" else set())
    check_against_bill(site, outcome, vendors.model)
    assert refusals_of(site) == []


@each(AGENTS)
def test_an_agent_stops_at_its_budget_and_shows_the_refusal(site, run, vendors, preset, command):
    outcome = run(preset, f"{command} '{ENDLESS_ERRAND}'", "--max-tokens", "200k")
    assert len(vendors.model.calls) > 2 and vendors.model.bill()["tokens"] <= 200_000, outcome["stderr"]
    check_against_bill(site, outcome, vendors.model)
    check_one_refusal_is_shown(site, outcome)
