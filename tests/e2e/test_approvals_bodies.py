"""`ask` inside a rule's git, graphql and mcp."""

import json
import subprocess

import pytest
from support.approvals import answers, approve, deny, question
from support.git_server import answer_with_git
from support.ingress import Client
from support.mocks import HOST
from support.site import RULE

JSON = "Content-Type: application/json"


def push(site, origin, script, url=f"https://{HOST}/o/a.git", size="1K", version="HTTP/2"):
    """Starts the script in a clone with one commit. Returns the run, and what lists the origin's refs."""
    folder = site.folder / "o/a.git"
    subprocess.run(["git", "init", "-q", "--bare", folder], check=True)
    origin.answer(lambda request: answer_with_git(request, site.folder))
    run = site.start("netpolicy", "run", "-c", site.policy, "--", "sh", "-c", f"""
        set -e; cd /tmp; git config --global http.version {version}; git clone -q {url}; cd a
        head -c {size} /dev/urandom > data; git add .; git -c user.name=A -c user.email=a@example.test commit -qm data
        git rev-parse HEAD; set +e; {script}""", stdout=subprocess.PIPE, text=True)
    return run, lambda: subprocess.check_output(["git", "-C", folder, "for-each-ref", "--format=%(refname:short)"],
                                                text=True).split()


@pytest.mark.parametrize("size, version", [("1K", "HTTP/2"), ("9M", "HTTP/2"), ("9M", "HTTP/1.1")])
def test_a_push_to_a_marked_ref_is_shown_and_waits(site, origin, size, version):
    site.set_policy({**RULE, "git": {"push": ["refs/heads/agent/*", {"ref": "refs/heads/main", "ask": True}]}})
    run, refs = push(site, origin, """git push -q origin @:refs/heads/main @:refs/heads/agent/b; echo $?
                                      git push -q origin @:refs/heads/main; echo $?
                                      git push -q origin @:refs/heads/agent/a; echo $?""", size=size, version=version)
    commit = run.process.stdout.readline().strip()
    refused = deny(site, summary=f"push to refs/heads/main, and 1 more, at https://{HOST}/o/a.git/git-receive-pack")
    assert f"- push to refs/heads/main, a new ref, at {commit}\nand in the same request:\n" in refused["text"]
    question(site, summary=f"push to refs/heads/main at https://{HOST}/o/a.git/git-receive-pack")
    assert refs() == []
    approve(site)
    assert (run.process.stdout.read(), refs()) == ("1\n0\n0\n", ["agent/a", "main"]), run.log
    assert "[remote rejected] HEAD -> main (credproxy: this push needs approval, and did not get it)" in run.log
    assert site.refusals() == ["not_approved"]


def test_a_presets_pushes_and_deletions_can_ask(site, origin):
    site.set_policy({"preset": "github", "secret": "api",
                     "git": {"push": "refs/heads/*", "delete": [{"ref": "refs/heads/*", "ask": True}]}})
    run, refs = push(site, origin, "git push -q origin @:refs/heads/a @:refs/tags/t; git push -q origin @:refs/heads/a;"
                                   "git push -q origin :a", url="https://github.com/o/a.git")
    assert question(site)["summary"].startswith("delete refs/heads/a at") and refs() == ["a"]
    approve(site)
    assert (run.wait(), refs(), site.refusals(), len(answers(site))) == (0, [], ["git_ref"], 1)


def test_no_ref_can_hide_behind_others(site, origin):
    site.set_policy({**RULE, "git": {"ask": True}})
    run, refs = push(site, origin, """git push -q origin $(seq -f @:refs/heads/a%g 100) @:refs/heads/main
                                      git push -q origin $(seq -f @:refs/heads/b%g 500) @:refs/heads/main""")
    assert "- push to refs/heads/main" in deny(site)["text"]
    assert (run.wait(), refs(), site.refusals()) == (1, [], ["not_approved", "body_too_large"])
    assert "HEAD -> main (credproxy: one question cannot show so many refs" in run.log


def post(client, value):
    return client.send("POST", "/", JSON, body=json.dumps(value).encode())


@pytest.mark.parametrize("rules", [{"mutations": ["addComment", {"name": "merge*", "ask": True}]},
                                   {"mutations": ["addComment"], "ask": ["merge*"]}])
def test_a_marked_mutation_is_shown_and_waits(site, origin, rules):
    site.set_policy({**RULE, "graphql": rules})
    client = Client(site, "header")
    for query, status in [("{ viewer }", 200), ("mutation { addComment }", 200),
                          ("mutation { mergeIt deleteIt }", 403)]:
        assert post(client, {"query": query}).message().status == status
    call = {"query": "mutation($n: Int) { addComment: mergeIt(n: $n) }", "variables": {"n": 7}}
    wire = post(client, call)
    asked = question(site, summary=f"run the mutation mergeIt at https://{HOST}/")
    assert '"variables":{"n":7}' in asked["text"] and len(origin.requests) == 2
    approve(site)
    assert wire.message().status == 200 and origin.requests[2].json == call


def tool_call(name, **arguments):
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}


def test_a_marked_tool_is_shown_with_each_argument(site, origin):
    site.set_policy({**RULE, "mcp": {"tools": ["*", {"name": "send", "ask": True}]}})
    client = Client(site, "header")
    assert post(client, tool_call("search")).message().status == 200
    wire = post(client, [tool_call("search"), tool_call("Send", text="x" * 9000, to="eve@example.test")])
    asked = deny(site, summary=f"call the tool Send, and 1 more, at https://{HOST}/")
    assert 'more bytes are not shown]\n    "to": "eve@example.test"\n' in asked["text"]
    assert wire.message().refusal == (403, "not_approved") and len(origin.requests) == 1


def test_ask_on_the_mapping_asks_about_each_tool_and_nothing_else(site, origin):
    site.set_policy({**RULE, "mcp": {"tools": ["send"], "ask": True}})
    client = Client(site, "header")
    assert post(client, {"jsonrpc": "2.0", "id": 1, "method": "ping"}).message().status == 200
    assert post(client, tool_call("other")).message().refusal == (403, "not_allowed")
    wire = post(client, tool_call("send"))
    approve(site, summary=f"call the tool send at https://{HOST}/")
    assert wire.message().status == 200
