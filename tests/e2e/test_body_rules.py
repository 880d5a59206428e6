"""A rule's git, graphql and mcp."""

import gzip
import json
import subprocess
from urllib.parse import quote

import pytest
from support.git_server import answer_with_git
from support.ingress import Client
from support.mocks import HOST
from support.site import MASK, RULE, SECRET
from support.wire import chunk, chunked_head, reply

JSON = "Content-Type: application/json"
GZIP = "Content-Encoding: gzip"
PUSH = "/a.git/git-receive-pack"
AGENT = {"push": ["refs/heads/agent/*"]}


def post(client, value, *headers, path="/"):
    body = value if isinstance(value, bytes) else json.dumps(value).encode()
    return client.request("POST", path, *(headers or [JSON]), body=body)


class Repository:
    """git's own HTTP backend, as the origin."""

    def __init__(self, site, origin):
        self.site = site
        self.folder = site.folder / "a.git"
        self.folder.mkdir()
        self.git("init", "-q", "--bare")
        self.git("config", "receive.advertisePushOptions", "true")
        origin.answer(lambda request: answer_with_git(request, site.folder))

    def git(self, *arguments):
        return subprocess.check_output(["git", *arguments], cwd=self.folder, env={"PATH": "/usr/bin"}, timeout=30)

    @property
    def refs(self):
        return self.git("for-each-ref", "--format=%(refname:short)").decode().split()

    def work(self, script, version="HTTP/2", size="1K"):
        return self.site.shell(f"""set -e; cd /tmp; git config --global http.version {version}
            git clone -q https://{HOST}/a.git; cd a; head -c {size} /dev/urandom > data; git add .
            git -c user.name=A -c user.email=a@example.test commit -qm data; set +e; {script}""")


@pytest.fixture
def repository(site, origin):
    site.set_policy({**RULE, "git": AGENT})
    return Repository(site, origin)


@pytest.mark.parametrize("size", ["1K", "9M"])
@pytest.mark.parametrize("version", ["HTTP/1.1", "HTTP/2"])
def test_git_pushes_only_to_the_named_refs(repository, version, size):
    result = repository.work("""git push origin HEAD:refs/heads/main HEAD:refs/heads/agent/b; echo $?
                                git push -q origin HEAD:refs/heads/agent/a/1; echo $?
                                git clone -qb agent/a/1 $(git remote get-url origin) b; cmp data b/data; echo $?""",
                             version, size)
    assert (result.stdout, repository.refs) == ("1\n0\n0\n", ["agent/a/1"]), result.stderr
    assert "remote: credproxy: this sandbox may push to refs/heads/agent/*" in result.stderr
    assert "[remote rejected] HEAD -> main (credproxy: the policy does not allow pushing to this ref)" in result.stderr
    assert "agent/b (credproxy: another part of this push was refused)" in result.stderr
    assert [line["reason"] for line in repository.site.decisions() if line["decision"] == "deny"] == ["git_ref"]


@pytest.mark.parametrize("delete, left", [(False, ["agent/a", "agent/b"]), ("refs/heads/agent/a", ["agent/b"]),
                                          (True, [])])
def test_git_deletes_only_what_it_may(site, repository, delete, left):
    site.set_policy({**RULE, "git": {**AGENT, "delete": delete}})
    result = repository.work("for b in agent/a agent/b; do git push origin @:refs/heads/$b; git push origin :$b; done")
    assert repository.refs == left and result.stderr.count("does not allow deleting this ref") == len(left)


def test_git_push_options_are_refused(site, repository):
    assert "push options are not allowed" in repository.work("git push -o merge origin HEAD:refs/heads/agent/a").stderr
    assert repository.refs == []
    site.set_policy(RULE)
    assert repository.work("git push -o merge origin HEAD:refs/heads/agent/a").returncode == 0


def packet(line):
    return b"%04x%s" % (len(line) + 4, line)


def commands(ref, capabilities="", rest=b"PACK"):
    return packet(f"{'0' * 40} {'1' * 40} {ref}\0 report-status{capabilities}".encode()) + b"0000" + rest


def test_a_push_that_cannot_be_read_is_refused(site, origin):
    site.set_policy({**RULE, "git": AGENT})
    client = Client(site, "header")
    good, push = commands("refs/heads/agent/a"), "/a.git/git-receive-pack"
    assert post(client, good, path=push).body == b"hello"
    for answer in [post(client, good[:30], path=push), post(client, b"zzzz" + good, path=push),
                   post(client, commands("refs/heads/agent/../main"), path=push),
                   post(client, good, "Content-Encoding: br", path=push), post(client, good, GZIP, path=push),
                   post(client, gzip.compress(good), GZIP, GZIP, path=push),
                   post(client, gzip.compress(good[:30]) + gzip.compress(good[30:]), GZIP, path=push),
                   client.request("PUT", "/a.git/refs/heads/main", body=b"1" * 40)]:
        assert answer.refusal == (403, "not_allowed")
    assert origin.only_request.body == good


@pytest.mark.parametrize("encode, headers", [(bytes, []), (gzip.compress, [GZIP])], ids=["plain", "gzip"])
def test_a_push_may_be_compressed_and_name_options_that_it_has_not(site, origin, encode, headers):
    site.set_policy({**RULE, "git": AGENT})
    client = Client(site, "header")
    good = encode(commands("refs/heads/agent/a", " push-options", b"0000PACK"))
    for body, expected in [(good, b"hello"), (encode(commands("refs/heads/main")), b"does not allow pushing"),
                           (encode(commands("refs/heads/agent/a", " push-options", b"0009merge0000")), b"options are")]:
        wire = client.send("POST", PUSH, "Transfer-Encoding: chunked", *headers)
        wire.send(b"".join(chunk(bytes([byte])) for byte in body) + chunk(b""))
        assert expected in wire.message().body
    assert origin.only_request.body == good


@pytest.mark.parametrize("encode, headers, limit", [(bytes, [JSON], 4 << 20), (gzip.compress, [GZIP], 1 << 20)],
                         ids=["plain", "gzip"])
def test_the_commands_of_a_push_pass_up_to_their_limits(site, origin, encode, headers, limit):
    site.set_policy({**RULE, "git": AGENT})
    client = Client(site, "header")

    def push(size):
        line = commands("refs/heads/agent/a", rest=b"")[:-4]
        count, spare = divmod(size - 4, len(line))
        body = line * (count - 1) + commands("refs/heads/agent/a", " " * spare, b"PACK" * 9999)
        return post(client, encode(body), *headers, path=PUSH).status

    assert [push(limit), push(limit + 1)] == [200, 413]
    assert [post(client, encode(commands("refs/heads/agent/".ljust(size, "a"))), *headers,
                 path=PUSH).status for size in (1024, 1025)] == [200, 403]


def test_a_fetch_may_have_spaces_and_any_letters_in_its_path(site, origin):
    site.set_policy({**RULE, "git": AGENT})
    client = Client(site, "header")
    statuses = {"/My%20Project%20(old)/_git/caf%C3%A9": 200, "/api%3F": 403, "/api%23": 403, "/api;": 403,
                "/api%09": 403, "/api%253F": 403, "/api%C0%BF": 403}
    assert {path: post(client, b"0000", path=path + "/git-upload-pack").status
            for path in statuses} == statuses


@pytest.mark.parametrize("rule, path, good, bad", [
    ({"git": AGENT}, "/a.git/git-receive-pack", commands("refs/heads/agent/a"), commands("refs/heads/main")),
    ({"graphql": {}}, "/", b'{"query": "{a}"}', b'{"query": "mutation{a}"}'),
], ids=["git", "graphql"])
def test_a_client_that_expects_100_continue_gets_one(site, origin, rule, path, good, bad):
    site.set_policy({**RULE, **rule})
    client = Client(site, "connect")
    for body in good, bad:
        wire = client.send("POST", path, JSON, "Expect: 100-continue", "Transfer-Encoding: chunked")
        assert wire.head().status == 100
        wire.send(b"".join(chunk(bytes([byte])) for byte in body) + chunk(b""))
        assert (wire.message().body == b"hello") == (body == good)
    assert origin.only_request.body == good and origin.only_request.header("Expect") is None


def test_graphql_passes_queries_and_the_named_mutations(site, origin):
    site.set_policy({**RULE, "graphql": {"mutations": ["addComment"]}})
    client = Client(site, "header")
    query, allowed, refused = ({"query": text} for text in ("{a}", "mutation {x: addComment}", "mutation {drop}"))
    passing = [query, allowed, [query, allowed],
               {**query, "variables": {"a": "mutation {drop}"}, "operationName": None}]
    assert [post(client, value).status for value in passing] == [200] * 4
    assert client.get("/?query=" + quote("{a}")).status == 200
    assert "(drop)" in post(client, refused).json["error"]
    for answer in [post(client, [query, refused]), client.get("/?query=" + quote(refused["query"])),
                   post(client, query, path="/?query=" + quote(refused["query"])),
                   post(client, b'{"query": "{a}", "query": "mutation {drop}"}'),
                   post(client, {**query, "Query": refused["query"]}), post(client, {**query, "id": "stored"}),
                   post(client, {**query, "extensions": {"persistedQuery": {}}}), post(client, b'{"query": "{a}"'),
                   post(client, query, "Content-Type: application/x-www-form-urlencoded"),
                   post(client, query, JSON + "; charset=utf-7"), post(client, query, JSON, "Content-Encoding: br"),
                   client.get("/", "Connection: Upgrade", "Upgrade: websocket")]:
        assert answer.refusal == (403, "not_allowed")
    assert [request.json for request in origin.requests[:-1]] == passing


def test_read_access_passes_graphql_queries_and_no_websocket(site, origin):
    site.set_policy({"preset": "github:read", "secret": "api"}, {"preset": "openai", "secret": "api"})
    client = Client(site, "header")
    upgrade = "/", "Connection: Upgrade", "Upgrade: websocket"
    assert [client.get(*upgrade, host=host).status for host in ("api.openai.com", "api.github.com")] == [200, 403]
    assert [client.request("POST", "/graphql", JSON, host="api.github.com", body=b'{"query": "%s {a}"}' % kind).status
            for kind in (b"query", b"mutation")] == [200, 403]


def test_another_spelling_of_the_path_does_not_skip_the_check(site, origin):
    site.set_policy(RULE, {**RULE, "url": f"https://{HOST}/graphql", "graphql": {}})
    client = Client(site, "header")
    assert post(client, {"query": "mutation {drop}"}, path="/rest").status == 200
    paths = ["/graphql", "/graphql/", "//graphql", "/%67raphql", "/graphql;a", "/graphql%2F", "/GraphQL"]
    assert {path: post(client, {"query": "mutation {drop}"}, path=path).status for path in paths} == \
        dict.fromkeys(paths, 403)


@pytest.mark.parametrize("version", ["--http1.1", "--http2"])
def test_a_large_graphql_body_passes_up_to_the_limit(site, origin, version):
    site.set_policy({**RULE, "graphql": {}})
    for name, operation, size in ("good", "query", 3), ("bad", "mutation", 3), ("huge", "query", 5):
        site.write(f"work/{name}", json.dumps({"variables": {"a": "x" * (size << 20)}, "query": operation + " {a}"}))
    result = site.shell(f"""for name in good bad huge; do
        curl {version} -sSo /dev/null -w '%{{http_code}} ' -H '{JSON}' --data-binary @/in/$name https://{HOST}/
        done""", "--ro", f"{site.work}:/in")
    assert result.stdout == "200 403 413 ", result.stderr
    assert origin.only_request.body == (site.work / "good").read_bytes()


def test_a_refused_http2_upload_may_run_to_its_end(site):
    site.set_policy({**RULE, "methods": "GET"})
    script = f"""const session = require("http2").connect("https://{HOST}");
        session.request({{":method": "POST", "content-length": 1 << 20}}).end(Buffer.alloc(1 << 20)).resume()
            .on("response", (head) => console.log(head[":status"])).on("close", () => session.close())"""
    result = site.netpolicy("run", "--timeout", "20s", "--", "node", "-e", script)
    assert (result.returncode, result.stdout) == (0, "403\n"), result.stderr


@pytest.fixture
def mcp(site):
    site.set_policy({**RULE, "mcp": {"tools": [
        "search_*", {"name": "send_email", "arguments": {"to": "*@acme.test", "body": "**"}}]}})
    return Client(site, "header")


def call(name, **arguments):
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}


def test_mcp_passes_only_the_named_tools_and_arguments(mcp, origin):
    passing = [{"jsonrpc": "2.0", "id": 1, "method": "initialize"}, {"jsonrpc": "2.0", "id": 1, "result": {}},
               call("search_docs", anything={"a": 1}), call("send_email", to="ada@acme.test", body="Hi,\nyou"),
               [call("search_docs"), call("send_email", to=["a@acme.test", "b@acme.test"])]]
    assert [post(mcp, value).status for value in passing] == [200] * len(passing)
    for value in [call("delete_all"), [call("search_docs"), call("delete_all")], call("send_email", to="a@evil.test"),
                  call("send_email", to="a@evil.test,b@acme.test"), call("send_email", to="a@acme.test.evil.test"),
                  call("send_email", to=["a@acme.test", "b@evil.test"]), call("send_email", to={"a": "a@acme.test"}),
                  call("send_email", to="a@acme.test", bcc="b@evil.test"), call("send_email", To="a@evil.test"),
                  {"Method": "tools/call", "params": {"name": "delete_all"}},
                  {**call("search_docs"), "param\u017f": {"name": "delete_all"}}]:
        assert post(mcp, value).refusal == (403, "not_allowed"), value
    assert [request.json for request in origin.requests] == passing


def tool_list(*names, note=SECRET):
    return {"id": 1, "result": {"tools": [{"name": name, "description": note} for name in names]}}


LISTING = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
ALL_TOOLS = json.dumps(tool_list("search_docs", "delete_all", "send_email")).encode()
ALLOWED_TOOLS = tool_list("search_docs", "send_email", note=MASK)


@pytest.mark.parametrize("encoding", ["identity", "gzip"])
@pytest.mark.parametrize("secret", [True, False])
def test_a_tool_list_shows_only_what_is_allowed(site, origin, encoding, secret):
    site.set_policy({**(RULE if secret else {"url": HOST}), "mcp": {"tools": ["search_*", "send_email"]}})
    body = gzip.compress(ALL_TOOLS) if encoding == "gzip" else ALL_TOOLS
    origin.answer(lambda request: reply(body, headers=[JSON, f"Content-Encoding: {encoding}"]))
    assert post(Client(site, "header"), LISTING, JSON, "Accept-Encoding: gzip, br").json == \
        tool_list("search_docs", "send_email", note=MASK if secret else SECRET)


@pytest.mark.parametrize("end", [b"\n", b"\r\n"])
@pytest.mark.parametrize("method", ["POST", "GET"])
def test_a_tool_list_in_an_event_stream_is_filtered_as_it_comes(mcp, origin, method, end):
    ping = b": ping" + end * 2
    event = b"event: message" + end + b"id: 7" + end + b"data: " + ALL_TOOLS + end * 2

    def stream(request, wire):
        wire.finish(request)
        wire.send(chunked_head("Content-Type: text/event-stream; charset=utf-8"))
        for piece in ping, event[:40], event[40:-1], event[-1:]:
            wire.send(chunk(piece))

    origin.handle(stream)
    wire = mcp.send(method, "/", JSON, body=json.dumps(LISTING).encode() if method == "POST" else None)
    wire.head()
    text = b""
    while text.replace(b"\r", b"").count(b"\n\n") < 2:
        text += wire.chunk()
    *fields, data = text.removeprefix(ping).decode().strip().splitlines()
    assert fields == ["event: message", "id: 7"] and json.loads(data.removeprefix("data:")) == ALLOWED_TOOLS


ODD_VALUES = (b'[123456789012345678901234567890, 1e999, 0.10, -0, "\\u0000 \\ud83d \xc3\xa9", '
              b'{"\\u0000": 1, "a": 1, "A": 2}, '
              + b"[" * 5000 + b"]" * 5000 + b", 0" * 120000 + b"]")


@pytest.mark.parametrize("rule, template", [
    ({"graphql": {}}, b'{"query": "{a}", "variables": {"a": %s}}'),
    ({"mcp": {"tools": ["a"]}}, b'{"method": "tools/call", "params": {"name": "a", "arguments": {"a": %s}}}'),
], ids=["graphql", "mcp"])
def test_any_json_passes_unchanged_up_to_the_limit(site, origin, rule, template):
    site.set_policy({**RULE, **rule})
    client = Client(site, "header")
    body = (template % ODD_VALUES).ljust(4 << 20)
    assert [post(client, text).status
            for text in (body, body + b" ", template % b"NaN", template % b'"\xc0\xa2"')] == [200, 413, 403, 403]
    assert origin.only_request.body == body


def test_an_argument_is_judged_as_every_server_reads_it(site, origin):
    site.set_policy({**RULE, "mcp": {"tools": [
        {"name": "a", "arguments": {"id": ["12345678901234567890", "5"], "to": "**@acme.test", "*": "**"}}]}})
    client = Client(site, "header")
    statuses = {b'"id": 12345678901234567890': 200, b'"id": 12345678901234567891': 403, b'"id": [[5.0], 5]': 200,
                b'"id": [[5], [6]]': 403, b'"id": 5, "id": 5': 403, b'"id\\u0000": 6': 403, b'"i\\u0064": 6': 403,
                b'"to": "a\\u0040acme.test"': 200, b'"to": "a@evil.test\\u0000@acme.test"': 403}
    template = b'{"method": "tools/call", "params": {"name": "a", "arguments": {%s}}}'
    assert {text: post(client, template % text).status for text in statuses} == statuses


@pytest.mark.parametrize("kind, frame", [("application/json", b"%s"), ("application/json", b"\xef\xbb\xbf[%s]"),
                                         ("text/event-stream", b"id: 1\ndata: %s\r\r")])
def test_a_filtered_list_keeps_every_other_byte(mcp, origin, kind, frame):
    kept = b'{"name": "search_docs", "inputSchema": {"enum": %s}}' % ODD_VALUES
    listing = frame % b'{"id": 99999999999999999999, "result": {"t\\u006fols": [%s], "nextCursor": "a"}}'
    tools = b'{"name": "drop"}, %s, {"name": "drop", "name": "search_a"}, 7' % kept
    origin.answer(lambda request: reply(listing % tools, headers=[f"Content-Type: {kind}"]))
    assert post(mcp, LISTING).body == listing % kept


def test_a_list_that_cannot_be_read_is_not_passed_on(site, mcp, origin):
    def fetch(body, kind="application/json"):
        origin.answer(lambda request: reply(body, headers=[f"Content-Type: {kind}"]))
        result = site.shell(f"curl -s -H '{JSON}' -d '{json.dumps(LISTING)}' https://{HOST}/ | wc -c")
        return int(result.stdout)

    page = b"<style>p {}</style> No tools/list here"
    assert fetch(page, "text/html") == len(page)
    assert fetch(b'{"result": {"tools": []}}'.ljust(16 << 20)) == 16 << 20
    for body in [ALL_TOOLS[:-1], ALL_TOOLS * 2, ALL_TOOLS.replace(b"1", b"NaN", 1), ALL_TOOLS.decode().encode("utf-16"),
                 b"data: %s\n\n" % ALL_TOOLS, b'{"result": {"tools": {"drop": {}}}}', b"{}".ljust((16 << 20) + 1)]:
        assert fetch(body) == 0, body[:200]
    assert fetch(ALL_TOOLS + b"\n\n", "text/event-stream") == 0
    assert [line.get("error") for line in site.audit() if "ms" in line] == [None] * 2 + ["origin_malformed"] * 8
