"""`netpolicy mcp`, in plain JSON and through the official clients."""

import base64
import json
import random
import re
import socket
import subprocess

import pytest
from support.mocks import HOST
from support.site import SECRET, output_of
from support.waiting import wait_for

VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
TOOLS = ["run_command", "read_file", "write_file", "list_folder"]


class Server:
    def __init__(self, site, *flags, name=None):
        self.child = site.start("netpolicy", "mcp", *([name] if name else ["-c", site.policy, *flags]),
                                stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def write(self, line):
        self.child.process.stdin.write(line + b"\n")
        self.child.process.stdin.flush()

    def send(self, method, params=None, **members):
        self.write(json.dumps({"jsonrpc": "2.0", "method": method, "params": params or {}, **members}).encode())

    def receive(self):
        line = self.child.process.stdout.readline()
        assert line, self.child.log
        return json.loads(line)

    def ask(self, method, **params):
        self.send(method, params, id="asked")
        answer = self.receive()
        assert answer["id"] == "asked"
        return answer.get("result", answer.get("error"))

    def begin(self, id, command):
        self.send("tools/call", {"name": "run_command", "arguments": {"command": command}}, id=id)

    def call(self, tool, fails=False, **arguments):
        result = self.ask("tools/call", name=tool, arguments=arguments)
        assert result["isError"] == fails, result
        return result["content"][0].get("text", result["content"][0])

    def run(self, command, **arguments):
        return self.call("run_command", command=command, **arguments)

    def close(self):
        self.child.process.stdin.close()
        return self.child.wait()


def test_versions_are_negotiated_in_both_ways(site):
    server = Server(site)
    for asked, agreed in [("2024-11-05", "2024-11-05"), ("2025-06-18", "2025-06-18"), ("2099-01-01", "2025-11-25")]:
        assert server.ask("initialize", protocolVersion=asked)["protocolVersion"] == agreed
    server.send("notifications/initialized")
    assert server.ask("ping") == {}
    stateless = {VERSION_KEY: "2026-07-28"}
    found = server.ask("server/discover", _meta=stateless)
    assert "2026-07-28" in found["supportedVersions"] and "sandbox" in found["instructions"]
    listed = server.ask("tools/list", _meta=stateless)
    assert (listed["resultType"], listed["cacheScope"]) == ("complete", "public")
    assert [tool["name"] for tool in listed["tools"]] == TOOLS
    assert [tool["annotations"]["readOnlyHint"] for tool in listed["tools"]] == [False, True, False, True]
    refusal = server.ask("tools/list", _meta={VERSION_KEY: "2099-01-01"})
    assert refusal["code"] == -32022
    assert refusal["data"] == {"supported": found["supportedVersions"], "requested": "2099-01-01"}


def test_bad_messages_get_errors_and_the_server_goes_on(site):
    server = Server(site)
    for line, code in [(b"{", -32700), (b'"\xff"', -32700), (b"[" * 100000 + b"]" * 100000, -32600),
                       (b'{"id":1,"method":"ping"}', -32600), (b'{"jsonrpc":"2.0","id":{},"method":"ping"}', -32600),
                       (b"x" * (9 << 20), -32600), (b'{"jsonrpc":"2.0","id":1,"method":"prompts/list"}', -32601),
                       (b'{"jsonrpc":"2.0","id":1,"method":"initialize"}', -32602)]:
        server.write(line)
        assert server.receive()["error"]["code"] == code
    assert server.ask("tools/call", name="allow")["code"] == -32602
    for arguments, cause in [({}, "'command' is missing"), ({"command": ["ls"]}, "must be a string"),
                             ({"command": "a\0b"}, "no NUL"), ({"command": "x" * (128 << 10)}, "128 KiB"),
                             ({"command": "ls", "timeout_seconds": 0}, "from 1 to 3600")]:
        answer = server.call("run_command", fails=True, **arguments)
        assert cause in answer and "restart" not in answer
    assert server.run("echo well") == "well\n[exit code 0]\n"


def test_commands_get_credentials_and_refusals_say_what_to_ask_for(any_site, origin):
    any_site.environment["OF_THE_SERVER"] = "private"
    server = Server(any_site)
    assert server.run("[[ -d . ]] && pwd; cat; echo -n bad >&2; exit 3", cwd="/tmp", input="é", fails=True) == (
        "/tmp\né\n[standard error]\nbad\n[exit code 3]\n")
    server.run(f"curl -fsS https://{HOST}/")
    assert origin.requests[-1].header("Authorization") == f"Bearer {SECRET}"
    refused = server.run("curl -s https://other.test/", fails=True)
    assert all(part in refused for part in ("--allow https://other.test", "will not help", "ask the user"))
    assert "private" not in server.run("env")
    assert '"env" is not known' in server.run("env", env=["OF_THE_SERVER"], fails=True)
    assert server.close() == 0
    assert json.loads(any_site.run("netpolicy", "list", "--json").stdout)["sandboxes"] == []


def test_output_and_time_are_bounded(site):
    server = Server(site, "--max-output", "unlimited")
    answer = server.run("seq 200000")
    assert len(answer) < 17 * 1024 and answer.startswith("1\n2\n")
    assert "\n200000\n[The command wrote 1288895 bytes, and the middle was dropped" in answer
    answer = server.run("echo begun; sleep 60", timeout_seconds=1, fails=True)
    assert "begun\n[The command was ended after 1 s" in answer
    assert len(Server(site, "--max-output", "1k").run("seq 1000")) < 1300


def test_calls_run_at_once_and_a_cancelled_one_is_ended_unanswered(site):
    server = Server(site)
    server.begin(1, "echo $$ > /tmp/draft; mv /tmp/draft /tmp/pid; sleep 60")
    server.run("until [ -e /tmp/pid ]; do sleep .01; done; test -e /proc/$(cat /tmp/pid)")
    server.begin(1, "true")
    assert "still running" in server.receive()["error"]["message"]
    server.send("notifications/cancelled", {"requestId": 1})
    server.run("while test -e /proc/$(cat /tmp/pid); do sleep .01; done", timeout_seconds=9)
    assert server.close() == 0 and server.child.process.stdout.read() == b""


def test_files_are_written_listed_and_read(site):
    server = Server(site)
    assert server.call("list_folder") == "[The folder is empty.]\n"
    assert server.call("write_file", path="-a/$b\nc", content="één\ntwee\ndrie") == "Wrote 15 bytes.\n"
    assert server.call("list_folder") == 'folder "-a"\n'
    assert server.call("list_folder", path="-a") == 'file "$b\\nc" 15\n'
    assert server.call("read_file", path="-a/$b\nc") == "één\ntwee\ndrie"
    assert server.call("read_file", path="-a/$b\nc", first_line=2, line_count=1) == (
        "twee\n[The file goes on. Continue with first_line 3.]\n")
    assert "nothing to show" in server.call("read_file", path="-a/$b\nc", first_line=4)
    assert "No such file" in server.call("read_file", path="missing", fails=True)
    assert "Read-only" in server.call("write_file", path="/usr/new", content="", fails=True)
    server.run("seq 3000 | xargs touch; truncate -s 50G huge; printf 'caf\\xe9' > latin")
    assert "more entries" in server.call("list_folder") and 'file "1000" 0\n' in server.call("list_folder")
    assert re.match(r"00 00 [0\s]+\[This is a binary file", server.call("read_file", path="huge"))
    assert "not UTF-8" in server.call("read_file", path="latin")
    assert "not expanded" in server.call("write_file", path="~/x", content="", fails=True)
    server.run("test ! -e ./~", timeout_seconds=5.0)
    assert "whole number" in server.run("true", timeout_seconds=5.05, fails=True)


def test_only_a_whole_picture_is_returned_as_one(site):
    server = Server(site)
    body = b"\0" + random.Random(1).randbytes(100000)
    for kind, whole in [("png", b"\x89PNG\r\n\x1a\n" + body + b"IEND\xaeB`\x82"),
                        ("jpeg", b"\xff\xd8\xff" + body + b"\xff\xd9"), ("gif", b"GIF89a" + body + b"\0;"),
                        ("webp", b"RIFF" + (len(body) + 9).to_bytes(4, "little") + b"WEBPVP8  " + body)]:
        data = base64.b64encode(whole).decode()
        server.run("base64 -d > whole; head -c -1 whole > cut", input=data)
        assert server.call("read_file", path="whole") == {"type": "image", "mimeType": f"image/{kind}", "data": data}
        assert "does not end as it should" in server.call("read_file", path="cut")


@pytest.mark.parametrize("seed", range(3))
def test_following_the_notes_reads_a_whole_file_in_bounded_parts(site, seed):
    choose = random.Random(seed)
    lengths = [0, 9, 700, 8192, 32767, 32768]
    content = "".join(choose.choice("aé€😀") * choose.choice(lengths) + "\n" for _ in range(30))
    server = Server(site)
    server.call("write_file", path="long", content=content)
    data, position, start = content.encode(), {}, 0
    line_starts = [0, *(found.end() for found in re.finditer(b"\n", data))]
    while start < len(data):
        text, _, note = server.call("read_file", path="long", **position).partition("[The file goes on")
        position = {name: int(value) for name, value in re.findall(r"with (\w+) (\d+)", note)}
        end = position.get("first_byte", line_starts[position.get("first_line", 0) - 1])
        assert 0 < end - start <= 32768 and text.removesuffix("\n") == data[start:end].decode().removesuffix("\n")
        start = end


def test_it_answers_while_an_image_is_fetched_and_tells_of_the_failure(image_site):
    with socket.create_server(("127.0.0.1", 0)) as registry:
        registry.settimeout(20)
        flags = ["--image", f"127.0.0.1:{registry.getsockname()[1]}/slow"]
        abandoned = Server(image_site, *flags)
        with registry.accept()[0] as fetch:
            assert abandoned.close() == 0
            fetch.settimeout(10)
            wait_for(lambda: not fetch.recv(65536))
        server = Server(image_site, *flags)
        fetch = registry.accept()[0]
        server.begin(1, "true")
        assert server.ask("initialize", protocolVersion="2025-11-25")["serverInfo"]["name"] == "netpolicy"
    fetch.close()
    waited = server.receive()["result"]
    assert waited["isError"] and "/slow" in waited["content"][0]["text"]
    assert "could not be started" in server.run("true", fails=True)


def test_it_serves_a_running_sandbox_and_tells_of_its_end(site):
    box = site.stay("--name", "box")
    first = Server(site, name="box")
    first.call("write_file", path="note", content="kept")
    assert first.close() == 0 and output_of(site.exec(box, "cat note")) == "kept"
    server = Server(site, name="box")
    assert server.call("read_file", path="note") == "kept"
    output_of(site.run("netpolicy", "kill", box))
    assert "The sandbox has ended" in server.call("read_file", path="note", fails=True)


NODE_CLIENT = """
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
const client = new Client({ name: "test", version: "1" });
client.onerror = (error) => console.log(error);
await client.connect(new StdioClientTransport({ command: "netpolicy", args: ["mcp", "-c", process.argv[2]] }));
await client.ping();
console.log((await client.listTools()).tools.map((tool) => tool.name).join(" "));
const run = (command, options) => client.callTool({ name: "run_command", arguments: { command } }, undefined, options);
await client.callTool({ name: "write_file", arguments: { path: "a", content: "hello" } });
await run("sleep 60", { timeout: 200 }).catch(() => {});
console.log((await run("while grep -qs 'slee[p].60' /proc/*/cmdline; do sleep .01; done; cat a")).content[0].text);
await client.close();
"""

PYTHON_CLIENT = """
import asyncio, sys
from mcp import ClientSession, StdioServerParameters, stdio_client

async def main():
    server = StdioServerParameters(command="netpolicy", args=["mcp", "-c", sys.argv[1]])
    async with stdio_client(server) as streams, ClientSession(*streams) as client:
        await client.initialize()
        print(*(tool.name for tool in (await client.list_tools()).tools))
        await client.call_tool("write_file", {"path": "a", "content": "hello"})
        print((await client.call_tool("run_command", {"command": "cat a"})).content[0].text)

asyncio.run(main())
"""
CLIENT_OUTPUT = f"{' '.join(TOOLS)}\nhello\n[exit code 0]\n\n"


def test_the_typescript_client(site, npm_packages):
    (site.folder / "node_modules").symlink_to(npm_packages)
    assert output_of(site.run("node", site.write("client.mjs", NODE_CLIENT), site.policy)) == CLIENT_OUTPUT


def test_the_python_client(site, mcp_python):
    assert output_of(site.run(mcp_python, "-c", PYTHON_CLIENT, site.policy)) == CLIENT_OUTPUT
