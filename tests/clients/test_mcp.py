"""The official MCP SDK, at both ends."""

import json
import shlex

import pytest
from support.mocks import HOST
from support.site import RULE, output_of
from tools import SERVERS, TOOLS, WITH_TOOLS

PORT = 3001
CALLS = [{"name": "send_email", "arguments": {"to": "ada@evil.test"}}, {"name": "delete_all"},
         {"name": "send_email", "arguments": {"to": "ada@acme.test"}}, {"name": "search"}]


@pytest.fixture(scope="module", autouse=True)
def server(internet):
    internet.listen(PORT, "env", f"NODE_PATH={TOOLS}/node_modules", TOOLS / "conda/bin/node",
                    SERVERS / "mcp_server.cjs", PORT, internet.certificate, internet.key, internet.secret_file)


@pytest.mark.parametrize("path", ["json", "events"])
def test_the_sdk_sees_and_calls_only_the_allowed_tools(site, path):
    url = f"https://{HOST}:{PORT}/{path}"

    def run(**limits):
        site.set_policy({**RULE, "url": url, **limits})
        script = f"node /opt/programs/mcp.cjs {url} {shlex.quote(json.dumps(CALLS))}"
        return output_of(site.shell(script, *WITH_TOOLS)).splitlines()

    assert run() == ["search delete_all send_email", *(f"ran {call['name']}" for call in CALLS)]
    listed, by_argument, by_name, *allowed = run(
        mcp={"tools": ["search", {"name": "send_email", "arguments": {"to": "*@acme.test"}}]})
    assert (listed, allowed) == ("search send_email", ["ran send_email", "ran search"])
    assert "(send_email, by its argument to)" in by_argument and "this tool call (delete_all)" in by_name
