"""The model vendors' own SDKs and agents, against mocks of their APIs."""

import subprocess
from collections import namedtuple

import pytest
from internet import BEARER
from support.billing_model import ANSWER, ERRAND, WORDS
from support.mocks import HOST
from support.site import SECRET, output_of
from tools import CLIENTS, TOOLS, WITH_TOOLS, inside

Sdk = namedtuple("Sdk", "name host base_path credential")
SDKS = [Sdk("openai", "api.openai.com", "/v1", BEARER), Sdk("anthropic", "api.anthropic.com", "", SECRET)]


@pytest.fixture(params=SDKS, ids=lambda sdk: sdk.name)
def sdk(request, site):
    site.environment[f"{request.param.name.upper()}_API_KEY"] = SECRET
    site.set_policy({"preset": request.param.name}, listen=[{"address": "127.0.0.1:9090"}])
    return request.param


def test_an_sdk_gets_each_word_before_the_next_is_sent(site, web, sdk):
    web.apis.gate.clear()
    client = site.start("netpolicy", "run", "-c", site.policy, *WITH_TOOLS, "--", "timeout", "40", "node",
                        f"/opt/programs/{sdk.name}.cjs", stdout=subprocess.PIPE, text=True)
    assert client.process.stdout.readline() == f"{WORDS[0]}\n", client.log
    web.apis.gate.set()
    assert client.process.stdout.read().splitlines() == WORDS[1:], client.log
    assert client.wait() == 0
    assert web.seen("credential", sdk.host) == {sdk.credential}


def test_an_sdk_streams_by_base_url_in_a_sandbox(site, web, sdk):
    base_url = f"{sdk.name.upper()}_BASE_URL=http://host-proxy:9090/{sdk.host}{sdk.base_path}"
    assert inside(site, f"node /opt/programs/{sdk.name}.cjs", *WITH_TOOLS, "--env", base_url).splitlines() == WORDS
    assert web.seen("credential", sdk.host) == {sdk.credential}


def test_an_sdk_outside_a_sandbox_uses_a_token_as_its_key(site, web, sdk):
    def run_with(key):
        return site.run(TOOLS / "conda/bin/node", CLIENTS / f"{sdk.name}.cjs", env={
            "PATH": "/usr/bin", "NODE_PATH": TOOLS / "node_modules", f"{sdk.name.upper()}_API_KEY": key,
            f"{sdk.name.upper()}_BASE_URL": f"http://127.0.0.1:9090/{sdk.host}{sdk.base_path}"})

    site.serve()
    assert output_of(run_with(site.create_token())).splitlines() == WORDS
    assert web.seen("credential", sdk.host) == {sdk.credential}
    assert run_with("not-a-token").returncode == 1
    assert site.decisions()[-1]["reason"] == "token_required"


def run_errand(site, web, preset, command):
    """The agent must ask the model, run the command that it names, and print its answer."""
    web.publish(f"{HOST}/hello", "hello")
    # Agents also try hosts that they can do without, so refusals are no failure here.
    result = site.shell(f"git init -q && {command} '{ERRAND}' && cat fetched", "--preset", preset, *WITH_TOOLS)
    assert output_of(result) == f"{ANSWER}\nhello"
    assert web.seen("credential", HOST) == {BEARER}


@pytest.mark.parametrize("variable, credential", [("ANTHROPIC_API_KEY", SECRET), ("CLAUDE_CODE_OAUTH_TOKEN", BEARER)],
                         ids=["key", "oauth"])
def test_claude_code_runs_a_command_for_the_model(site, web, variable, credential):
    site.environment[variable] = SECRET
    run_errand(site, web, "claude-code", "claude --dangerously-skip-permissions -p")
    assert web.seen("credential", "api.anthropic.com", "/v1/messages") == {credential}


@pytest.mark.parametrize("variable", ["CODEX_API_KEY", "OPENAI_API_KEY"])
def test_codex_runs_a_command_for_the_model_over_a_websocket(site, web, variable):
    site.environment[variable] = SECRET
    run_errand(site, web, "codex", "codex exec --sandbox danger-full-access")
    assert web.seen("credential", "api.openai.com", "/v1/responses") == {BEARER}
    assert web.seen("status", "api.openai.com", "/v1/responses") == {101}
