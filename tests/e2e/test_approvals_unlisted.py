"""--ask: what no rule allows becomes a question, and an answer may last."""

import json
import select
import socket
import subprocess

import pytest
from support.approvals import answers, approve, deny, pending, question
from support.ingress import Client, ask, bearer
from support.mocks import HOST, OTHER, OWN_V4, PRIVATE_V4, PUBLIC_V4, in_namespace
from support.site import RULE, output_of
from support.waiting import wait_for
from support.wire import chunk, chunked_head

UNLISTED = {"unlisted": "ask"}


def serve(site, *rules, way="transparent", **settings):
    site.set_policy(*rules, approvals=UNLISTED, **settings)
    return Client(site, way)


def test_an_agent_waits_from_the_look_up_on_and_then_goes_on(site, origin, resolver):
    run = site.start("netpolicy", "run", "-c", site.policy, "--ask", "--", "curl", "-sS", "--noproxy", "*",
                     f"https://{OTHER}/a", f"https://{OTHER}/b", f"https://{OTHER}/c", stdout=subprocess.PIPE)
    asked = question(site, kind="unlisted", summary=f"GET https://{OTHER}/a")
    assert (resolver.queries, origin.connections) == ([], [])
    assert asked["answers"] == ["no", "once", "sandbox", "always"]
    approve(site)
    approve(site, "--for-sandbox", url=f"https://{OTHER}/b")
    assert (run.wait(), run.process.stdout.read()) == (0, b"hello" * 3)
    assert [request.header("Authorization") for request in origin.requests] == [None] * 3
    assert [(line["answer"], line.get("rule")) for line in answers(site)] == [
        ("once", None), ("sandbox", f"ANY https://{OTHER}")]
    assert [line.get("question") for line in site.decisions()] == [*(line["question"] for line in answers(site)), None]


def test_every_way_in_can_be_asked_about(site, way):
    wire = serve(site, way=way).send(host=OTHER)
    approve(site, url=f"https://{OTHER}/")
    assert wire.message().status == 200


def test_requests_to_one_site_are_one_question(site, origin):
    client = serve(site)
    wires = [client.send("GET", f"/{number}", host=OTHER) for number in range(40)]
    first = approve(site, requests=1, others=39)
    wait_for(lambda: origin.requests)
    question(site, others=38)
    assert [f"https://{OTHER}{request.target}" for request in origin.requests] == [first["url"]]
    approve(site, "--for-sandbox")
    assert {wire.message().status for wire in wires} == {200}
    refused = [client.send("GET", f"/{number}", host="third.example.test") for number in range(3)]
    deny(site, others=2)
    assert {wire.message().refusal for wire in refused} == {(403, "not_approved")}


def test_an_answer_for_a_sandbox_is_for_no_other_and_outlasts_an_upgrade(site):
    client = serve(site)
    wire = client.send(host=OTHER)
    approve(site, "--for-sandbox")
    assert wire.message().status == 200
    site.serve()
    assert client.get("/again", host=OTHER).status == 200
    wire = Client(site, "transparent", client.proxy).send(host=OTHER)
    deny(site)
    assert wire.message().status == 403


@pytest.mark.parametrize("flag", ["--once", "--for-sandbox", "--always"])
def test_no_answer_lends_a_credential_or_opens_the_rest_of_a_listed_site(site, origin, flag):
    client = serve(site, {**RULE, "methods": ["GET"]})
    wire = client.send("POST", "/issues")
    approve(site, flag)
    assert wire.message().status == 200 and origin.only_request.header("Authorization") is None
    assert client.get("/issues").status == 200 and origin.requests[1].header("Authorization")
    for method, path in (("DELETE", "/issues"), ("POST", "/other")):
        wire = client.send(method, path)
        deny(site, method=method)
        assert wire.message().status == 403


def test_what_is_forbidden_never_becomes_a_question(site, origin, resolver):
    site.environment["GH_TOKEN"] = "token"
    client = serve(site, RULE, {"preset": "github"}, way="header",
                   deny=[f"https://{OTHER}/private", "https://*.wild.test"])
    for host, port, path in [(OTHER, 443, "/private"), (OTHER, 80, "/private"), (OTHER, 8443, "/private/x"),
                             ("a.wild.test", 443, "/"), (PRIVATE_V4, 443, "/"), ("127.0.0.1", 80, "/"),
                             ("localhost", 80, "/"), ("api.github.com", 443, "/user/keys")]:
        assert client.request("POST", path, host=host, port=port).status == 403
    assert (answers(site), origin.connections, resolver.queries) == ([], [], [])
    wire = client.send("GET", "/public", host=OTHER)
    approve(site)
    assert wire.message().status == 200


def test_an_answer_does_not_lift_a_deny_rule_or_the_address_guard(site, origin, resolver):
    client = serve(site, deny=[f"https://{OTHER}/private"])
    wire = client.send(host=OTHER)
    approve(site, "--for-sandbox")
    assert (wire.message().status, client.get("/private", host=OTHER).status) == (200, 403)
    resolver.records["inside.example.test"] = [PRIVATE_V4]
    wire = client.send(host="inside.example.test")
    approve(site, "--always")
    assert wire.message().refusal == (403, "address_not_allowed") and len(origin.requests) == 1


def test_always_writes_the_rule_and_nothing_else(site, origin):
    text = f"""# Mine.
upstream: {{ca: {site.pki.ca}}}
audit: audit.jsonl
allow:
  - https://{HOST}  # the API
"""
    site.write("real.yaml", text, 0o640)
    site.policy.unlink()
    site.policy.symlink_to("real.yaml")
    run = site.start("netpolicy", "run", "-c", site.policy, "--ask", "--", "curl", "-sS", f"https://{OTHER}/a",
                     f"https://{OTHER}/b", stdout=subprocess.PIPE)
    assert approve(site, "--always")["always"] == f'adds "https://{OTHER}" to `allow` in {site.folder}/real.yaml'
    assert (run.wait(), run.process.stdout.read()) == (0, b"hello" * 2)
    assert site.policy.read_text() == text.replace("  - ", f'  - "https://{OTHER}"\n  - ')
    assert site.policy.is_symlink() and site.policy.stat().st_mode & 0o777 == 0o640
    assert output_of(site.shell(f"curl -sS https://{OTHER}")) == "hello"


def test_always_starts_a_policy_and_offers_the_preset(site):
    site.environment["SSL_CERT_FILE"] = str(site.pki.ca)
    command = ["--", "curl", "-sS", "https://api.openai.com"]
    run = site.start("netpolicy", "run", "--ask", *command, stdout=subprocess.PIPE)
    assert "--preset openai" in output_of(site.credproxy("approve", "--always", question(site)["id"]))
    assert run.wait() == 0
    assert (site.folder / ".config/credproxy/policy.yaml").read_text() == 'allow:\n  - "https://api.openai.com"\n'
    assert output_of(site.run("netpolicy", "run", *command)) == "hello"


def test_always_goes_to_the_askers_profile_and_loads_no_other_edit(site):
    site.set_policy(approvals=UNLISTED, profiles={"ci": {}}, listen=["127.0.0.1:9090"])
    client = Client(site, "header", site.serve(), bearer(site.create_token("--profile", "ci")))
    site.set_policy(approvals=UNLISTED, profiles={"ci": {"deny": [f"https://{OTHER}/more"]}}, listen=["127.0.0.1:9090"])
    wire = client.send(host=OTHER)
    assert approve(site, "--always")["answers"] == ["no", "once", "always"]
    assert (wire.message().status, client.get("/more", host=OTHER).status) == (200, 200)
    written = json.loads(site.policy.read_text())["profiles"]["ci"]
    assert written == {"allow": [f"https://{OTHER}"], "deny": [f"https://{OTHER}/more"]}


@pytest.mark.parametrize("rule, denied, path, is_offered", [
    (f"{OTHER}/docs", [], "/api", True),
    (f"{OTHER}/docs", [], "/", False),
    ({"url": f"{OTHER}/api/graphql", "methods": ["POST"], "graphql": {}}, [], "/api", False),
    (HOST, [f"https://{OTHER}/private"], "/api", True),
    (HOST, [f"http://{OTHER}/private"], "/api", False),
])
def test_always_is_not_offered_where_its_rule_could_lift_a_limit(site, rule, denied, path, is_offered):
    wire = serve(site, rule, deny=denied).send("GET", path, host=OTHER)
    assert ("always" in question(site)["answers"]) == is_offered
    wire.close()


def test_always_does_not_outrank_a_rule_that_came_into_the_file_meanwhile(site):
    wire = serve(site).send(host=OTHER)
    asked = question(site)
    site.set_policy({"url": "https://*.example.test", "ask": True}, approvals=UNLISTED)
    edited = site.policy.read_text()
    assert "have changed" in site.credproxy("approve", "--always", asked["id"], status=1).stderr
    assert site.policy.read_text() == edited
    wire.close()


def test_the_machines_own_public_address_is_no_question(site):
    client = serve(site, way="header")
    wire = client.send(host=PUBLIC_V4)
    approve(site)
    assert wire.message().status == 200
    assert client.get(host=OWN_V4).refusal == (403, "address_not_allowed") and len(answers(site)) == 1


def test_a_policy_that_cannot_take_the_rule_is_left_alone(site):
    client = serve(site)
    wire = client.send(host=OTHER)
    asked = question(site)
    site.write("policy.yaml", "allow: [")
    assert "cannot add the rule" in site.run("credproxy", "approve", "--proxy", site.control, "--always", asked["id"],
                                             status=1).stderr
    assert site.policy.read_text() == "allow: ["
    site.set_policy()
    assert "the last answer failed" in approve(site, answers=["no", "once", "sandbox"])["text"]
    assert wire.message().status == 200


def test_a_body_that_cannot_be_shown_is_not_approved_by_itself(site, origin):
    wire = serve(site).send("POST", "/", "Content-Type: application/grpc", "Transfer-Encoding: chunked", host=OTHER)
    assert "its body cannot be shown" in site.credproxy("approve", question(site)["id"], status=1).stderr
    approve(site, "--for-sandbox")
    wire.send(chunk(b"late") + b"0\r\n\r\n")
    assert wire.message().status == 200 and origin.only_request.body == b"late"


def test_another_protocol_is_asked_about_by_its_name(site, resolver):
    sandbox = site.sandbox("-c", site.policy, "--ask")
    with in_namespace("internet", lambda: socket.create_server(("", 2222))) as listener:
        listener.settimeout(10)
        address = ask(sandbox, OTHER)[1]
        assert address != ask(sandbox, "third.example.test")[1]
        with sandbox.connect(address, 2222) as first:
            question(site, summary=f"connect to tcp://{OTHER}:2222")
            assert resolver.queries == []
            approve(site, "--for-sandbox")
            with listener.accept()[0] as served:
                served.sendall(b"greeting")
                assert first.recv(8) == b"greeting"
        with sandbox.connect(address, 2222) as second:
            second.sendall(b"SSH-2.0-test\r\n")
            with listener.accept()[0] as served:
                assert served.recv(7) == b"SSH-2.0"


@pytest.mark.parametrize("change", ["--once", "--for-sandbox", "--always", "allow"])
def test_an_answer_or_a_grant_disturbs_no_other_sandbox(site, origin, pki, change):
    site.write("fetch", "#!/bin/sh\necho >> fetches; echo some-key\n", 0o700)
    certificate, key = pki.issue("asker", ["DNS:asker"])
    secrets = {"api": {"command": ["./fetch"]}, "certificate": {"file": str(certificate)}, "key": {"file": str(key)}}
    asker = serve(site, {**RULE, "client_certificate": {"certificate": "certificate", "key": "key"}},
                  f"https://{HOST}:2443", secrets=secrets)
    neighbour = Client(site, "header", asker.proxy)
    assert neighbour.get().status == 200
    with in_namespace("internet", lambda: socket.create_server(("", 2443))) as silent:
        silent.settimeout(10)
        dialling = neighbour.send(host=HOST, port=2443)
        half_made = silent.accept()[0]
    assert half_made.recv(65536)
    wire = asker.send(host=OTHER)
    if change == "allow":
        question(site)
        output_of(site.credproxy("allow", f"https://{OTHER}"))
    else:
        approve(site, change)
    assert (wire.message().status, neighbour.get().status) == (200, 200)
    assert (len(origin.connections), pending(site)) == (2, [])
    with half_made:
        assert not select.select([half_made], [], [], 0)[0]
    assert dialling.message().status == 502
    assert (site.folder / "fetches").read_text() == "\n"


def test_an_approved_stream_outlasts_a_reload_and_an_unapproved_one_does_not(site, origin):
    client = serve(site, f"https://{HOST}")
    wires = []
    origin.handle(lambda request, wire: wire.send(chunked_head()) or wires.append(wire))
    allowed, approved = client.send(), client.send(host=OTHER)
    approve(site)
    assert (allowed.head().status, approved.head().status) == (200, 200)
    site.set_policy("https://third.example.test", approvals=UNLISTED)
    output_of(site.credproxy("reload"))
    assert allowed.is_closed()
    wires[1].send(chunk(b"more"))
    assert approved.chunk() == b"more"
