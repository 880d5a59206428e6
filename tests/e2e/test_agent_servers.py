"""An agent's MCP servers: the sandbox has their settings, and the proxy has their tokens."""

import json
import tomllib

import pytest
from support.agents import Developer
from support.mocks import HOST, OTHER

TOKEN = "Zq7pL2xV9mK4tR8wB3nY6cJ1"
URL = f"https://{HOST}/mcp"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
CALL = "curl -s -o /dev/null -w %{http_code} -d {} "
EVERYTHING = "; cat ~/.claude.json ~/.codex/* ~/.gemini/*.json ~/.config/opencode/* /proc/*/environ 2> /dev/null; true"


@pytest.fixture
def user(site):
    site.environment["WIKI"] = TOKEN
    return Developer(site).pretend_all()


def run_with(user, servers, script, *flags):
    """Returns what the script printed, the servers as the agent has them, and the notices."""
    user.put(".claude.json", json.dumps({"mcpServers": servers}))
    outcome = json.loads(user.agent("--json", "--no-ask", *flags, "claude", script + "; cat ~/.claude.json >&2").stdout)
    assert TOKEN not in json.dumps(outcome)
    return outcome["stdout"], json.loads(outcome["stderr"])["mcpServers"], [n["message"] for n in outcome["notices"]]


@pytest.mark.parametrize("name, path, text", [
    ("claude", ".claude.json", json.dumps({"mcpServers": {"wiki": {"type": "http", "url": URL, "headers": BEARER}}})),
    ("claude", ".claude.json", json.dumps({"projects": {"PROJECT": {"mcpServers": {"wiki": {
        "url": "${UNSET:-%s}" % URL, "headers": {"Authorization": "Bearer ${WIKI}"}}}}}})),
    ("claude", ".claude.json", json.dumps({"mcpServers": {"wiki": {
        "command": "npx", "args": ["mcp-remote", URL, "--header", "Authorization:${AUTH}"],
        "env": {"AUTH": f"Bearer {TOKEN}"}}}})),
    ("claude", ".claude.json", json.dumps({"mcpServers": {"wiki": {
        "command": "wiki", "env": {"WIKI_URL": f"https://{HOST}", "WIKI_API_TOKEN": TOKEN}}}})),
    ("codex", ".codex/config.toml", f'[mcp_servers.wiki]\nurl = "{URL}"\nbearer_token_env_var = "WIKI"'),
    ("codex", ".codex/config.toml",
     f'mcp_servers.wiki = {{ url = "{URL}", http_headers = {{ Authorization = "Bearer {TOKEN}" }} }}'),
    ("gemini", ".gemini/settings.json",
     json.dumps({"mcpServers": {"wiki": {"httpUrl": URL, "headers": {"Authorization": "Bearer $WIKI"}}}})),
    ("opencode", ".config/opencode/opencode.jsonc",
     json.dumps({"mcp": {"wiki": {"url": URL, "headers": {"Authorization": "Bearer {file:~/wiki}"}}}})),
], ids=range(8))
def test_the_proxy_adds_a_servers_token_and_the_sandbox_never_has_it(user, origin, name, path, text):
    user.put("wiki", TOKEN + "\n")
    user.put(path, text.replace("PROJECT", str(user.site.work)))
    result = user.agent(name, CALL + URL + EVERYTHING)
    assert result.stdout.startswith("200") and HOST in result.stdout and TOKEN not in result.stdout + result.stderr
    assert origin.only_request.header("Authorization") == f"Bearer {TOKEN}"
    assert HOST in next(line for line in result.stderr.splitlines() if "with a key" in line)
    assert TOKEN not in (user.site.folder / "audit.jsonl").read_text()


def test_a_token_goes_in_its_own_header_or_query_and_only_to_its_own_url(user, origin):
    servers = {"a": {"url": URL, "headers": {"X-Api-Key": TOKEN, "X-Team": "shop"}},
               "b": {"url": f"https://{OTHER}/v1?apiKey={TOKEN}&team=shop"}}
    codes, copied, _ = run_with(user, servers, f"{CALL} {URL}; {CALL} https://{OTHER}/v1; {CALL} https://{HOST}/admin")
    assert codes == "200200403"
    assert (origin.requests[0].header("X-Api-Key"), origin.requests[1].target) == (TOKEN, f"/v1?apiKey={TOKEN}")
    assert (copied["a"]["headers"]["X-Team"], copied["b"]["url"]) == ("shop", f"https://{OTHER}/v1?team=shop")


def test_the_users_deny_rule_holds_against_a_server(user):
    assert run_with(user, {"a": {"url": URL}}, CALL + URL)[0] == "200"
    user.set_policy(deny=[URL])
    assert run_with(user, {"a": {"url": URL}}, CALL + URL)[0] != "200"


@pytest.mark.parametrize("server, why", [
    ({"url": f"https://{HOST}/s/{TOKEN}/mcp"}, "its path"), ({"url": f"https://ann:{TOKEN}@{HOST}/"}, "its URL"),
    ({"url": f"https://{OTHER}", "headers": {**BEARER, "X-Api-Key": "other-key"}}, "several credentials"),
    ({"url": f"https://{OTHER}", "headers": {"X-Api-Key": "${UNSET}"}}, "${UNSET} has no value"),
    ({"url": URL, "headers": BEARER}, "another token"), ({"url": "http://localhost:3845/mcp"}, "--host-port 3845"),
    ({"command": "docker", "env": {"GITHUB_TOKEN": TOKEN}}, "docker"), ({"url": "https://*.example.test"}, "its URL"),
    ({"url": f"https://{OTHER}", "headers": {"Api Key": TOKEN}}, "its rule")])
def test_a_server_that_cannot_work_is_left_out_with_the_reason(user, server, why):
    _, copied, notices = run_with(user, {"good": {"url": URL}, "odd": server}, "true")
    assert list(copied) == ["good"] and len(notices) == 1 and "'odd' is left out" in notices[0] and why in notices[0]


def test_a_server_on_localhost_works_with_its_host_port(user):
    server = {"url": "http://127.0.0.1/mcp"}
    assert run_with(user, {"near": server, "keyed": {**server, "headers": BEARER}}, CALL + server["url"],
                    "--host-port", "80")[:2] == ("200", {"near": server})


def hosts_with_a_key(user, server, *flags):
    user.put(".claude.json", json.dumps({"mcpServers": {"hub": {"command": "hub", **server}}}))
    return next(line for line in user.agent(*flags, "claude", "true").stderr.splitlines() if "with a key" in line)


def test_a_known_token_is_for_reading_unless_the_user_names_its_preset_and_never_displaces_their_own(user):
    server = {"env": {"GITHUB_PERSONAL_ACCESS_TOKEN": TOKEN}}
    assert "api.github.com (mcp/hub)" in hosts_with_a_key(user, server)
    delete = "curl -s -X DELETE https://api.github.com/repos/a/b"
    assert "only for reading" in user.agent("--no-ask", "claude", delete).stderr
    assert "only for reading" not in user.agent("--no-ask", "--preset", "github", "claude", delete).stderr
    user.site.environment["GH_TOKEN"] = "the-users-own"
    assert "api.github.com ($GH_TOKEN)" in hosts_with_a_key(user, server, "--preset", "github")


@pytest.mark.parametrize("server", [
    {"env": {"GITHUB_TOKEN": TOKEN, "GITHUB_HOST": "git.example.test"}},
    {"env": {"GITHUB_TOKEN": TOKEN}, "args": ["--gh-host", "git.example.test"]},
    {"env": {"GITLAB_TOKEN": TOKEN, "CI_SERVER_URL": f"https://{HOST}"}},
    {"env": {"ACME_TOKEN": TOKEN, "ACME_DOCS_URL": f"https://{OTHER}", "ACME_API_URL": f"https://{HOST}"}},
    {"env": {"MCP_ENCRYPTION_KEY": TOKEN, "MCP_SERVER_URL": f"https://{HOST}"}},
    {"env": {"ANTHROPIC_API_KEY": TOKEN, "ANTHROPIC_BASE_URL": "https://api.anthropic.com"}}])
def test_a_token_whose_host_is_in_doubt_goes_nowhere(user, server):
    assert hosts_with_a_key(user, server).split()[3:] == ["api.anthropic.com", "($ANTHROPIC_API_KEY)"]


def test_only_a_variable_that_is_plainly_harmless_is_filled_in(user):
    user.site.environment |= {"DATABASE": "app:Winter@db/app", "ODD": "Winter2024", "REGION": "us-east-1"}
    tenant = "3f9a1c7e-5b2d-8f4a-6c0e-9b1d7a3f5c8e"
    server = {"command": "sh", "args": ["-c", "X=$DATABASE ${ODD} ${REGION} ${CLAUDE_PROJECT_DIR}"],
              "env": {"TENANT_ID": tenant}}
    assert run_with(user, {"tool": server}, "true")[1]["tool"] == {
        **server, "args": ["-c", "X=credproxy-placeholder credproxy-placeholder us-east-1 ${CLAUDE_PROJECT_DIR}"]}


def test_a_token_for_an_unknown_host_becomes_a_placeholder_and_the_user_is_told(user):
    server = {"command": "tool", "args": ["--api-key", "hunter2", "--level", "3"], "env": {"ODD": "${WIKI}", "A": "b"}}
    _, copied, notices = run_with(user, {"tool": server}, "true")
    assert copied["tool"] == {"command": "tool", "args": ["--api-key", "credproxy-placeholder", "--level", "3"],
                              "env": {"ODD": "credproxy-placeholder", "A": "b"}}
    assert [("arguments" in notice, "ODD" in notice) for notice in notices] == [(True, False), (False, True)]


def test_codexs_local_servers_are_given_the_proxys_ca_and_the_mirror(user):
    user.put(".codex/config.toml", '[mcp_servers.tool]\ncommand = "tool"\nenv_vars = ["WIKI"]')
    server = tomllib.loads(user.read_inside("codex", "cat ~/.codex/config.toml"))["mcp_servers"]["tool"]
    assert server["env"] == {"WIKI": "credproxy-placeholder"}
    assert {"NODE_EXTRA_CA_CERTS", "npm_config_registry"} <= set(server["env_vars"])
