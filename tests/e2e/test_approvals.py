"""`ask: true`: a request waits, unsent, for a person's answer."""

import contextlib
import hashlib
import json
import os
import signal
import subprocess

import pytest
from support import http2
from support.approvals import answers, approve, deny, pending, question
from support.ingress import Client, ask
from support.mocks import HOST, OTHER
from support.processes import await_idle, is_running, kill_worker, worker_of
from support.site import RULE, SECRET, output_of
from support.waiting import wait_for
from support.wire import SWITCH, chunk

ASKING = {**RULE, "ask": True}


@pytest.fixture
def asking(site):
    site.set_policy(ASKING)
    return Client(site, "header")


def test_a_request_is_unsent_until_it_is_approved(site, way, origin, resolver):
    site.set_policy(ASKING)
    client = Client(site, way)
    wire = client.send("POST", "/pay?to=bob", "X-Reason: rent", body=b"amount=5")
    asked = question(site)
    assert (origin.connections, resolver.queries, site.decisions()) == ([], [], [])
    assert (asked["summary"], asked["answers"]) == (f"POST https://{HOST}/pay", ["no", "once"])
    assert asked["text"].split("\n")[1:] == [
        f"rule: https://{HOST}, with the secret api", f"request: POST https://{HOST}/pay?to=bob",
        'headers: X-Reason "rent"', f"body: 8 bytes, SHA-256 {hashlib.sha256(b'amount=5').hexdigest()}",
        '    "amount=5"']
    approve(site)
    assert wire.message().body == b"hello"
    sent = origin.only_request
    assert (sent.target, sent.body, sent.header("Authorization")) == ("/pay?to=bob", b"amount=5", f"Bearer {SECRET}")
    assert site.decisions()[0]["question"] == asked["id"]
    [answer] = answers(site)
    assert (answer["question"], answer["answer"], answer["by"]) == (asked["id"], "once", "cli")
    assert answer["uid"] == site.owner
    assert "bob" not in (site.folder / "audit.jsonl").read_text()


def test_once_is_once_and_no_is_a_refusal(site, asking, origin):
    first = asking.send()
    answered = approve(site)
    assert first.message().status == 200
    second = asking.send()
    question(site)
    assert "no open question" in site.credproxy("approve", answered["id"], status=1).stderr
    deny(site)
    assert second.message().refusal == (403, "not_approved")
    assert (len(origin.requests), site.refusals(), pending(site)) == (1, ["not_approved"], [])


def test_a_rule_that_asks_takes_no_wider_answer(site, asking):
    wire = asking.send()
    for flag in ("--for-sandbox", "--always"):
        assert "asks about each request" in site.credproxy("approve", flag, question(site)["id"], status=1).stderr
    approve(site)
    assert wire.message().status == 200


def test_a_private_proxys_question_is_found_and_listed(site, origin):
    site.set_policy(ASKING)
    assert pending(site) == []
    run = site.start("netpolicy", "run", "-c", site.policy, "--name", "job", "--", "curl", "-sS", "-d", "a=1",
                     f"https://{HOST}/x", stdout=subprocess.PIPE)
    asked = question(site, name="job")
    listed = output_of(site.credproxy("pending", "--sandbox", "job"))
    assert listed.startswith(f"{asked['id']}  from job") and f"\n  POST https://{HOST}/x\n" in listed
    assert output_of(site.credproxy("approve", asked["id"])) == f"approved: POST https://{HOST}/x\n"
    assert (run.wait(), run.process.stdout.read(), origin.only_request.body) == (0, b"hello", b"a=1")


def test_no_answer_in_time_is_a_refusal(site, origin):
    site.set_policy(ASKING, approvals={"timeout": "200ms"})
    assert Client(site, "header").get().refusal == (403, "not_approved")
    assert (origin.connections, site.refusals(), answers(site)[0]["answer"]) == ([], ["unanswered"], "timeout")


def test_a_held_request_takes_no_secret_and_no_quota(site):
    site.write("fetch", "#!/bin/sh\necho >> fetches; echo key\n", 0o700)
    site.set_policy({**ASKING, "rate": "1/h", "concurrent": 1}, secrets={"api": {"command": ["./fetch"]}})
    run = site.start("netpolicy", "run", "-c", site.policy, "--", "curl", "-s", "-w", "%{http_code} ",
                     *[word for path in "abc" for word in ("-o/dev/null", f"https://{HOST}/{path}")],
                     stdout=subprocess.PIPE)
    deny(site, url=f"https://{HOST}/a")
    question(site, url=f"https://{HOST}/b")
    assert not (site.folder / "fetches").exists()
    approve(site)
    approve(site, url=f"https://{HOST}/c")
    assert run.process.stdout.read() == b"403 200 429 "
    assert (site.folder / "fetches").exists()


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def test_only_identical_requests_share_an_answer(site, origin):
    site.set_policy(ASKING, workers=2)
    client = Client(site, "header")
    start = b"x" * 5000  # so the bodies differ only where the question cuts them
    with stopped(client.proxy.pid):  # so that they reach the keeper together
        same = [client.send("POST", body=start + b"1") for _ in range(5)]
        await_idle(worker_of(client.proxy))
    merged = question(site, requests=5)
    assert "5 identical requests" in merged["text"] and "[CUT: 3" in merged["text"]
    assert f"credproxy pending --body {merged['id']}" in merged["text"]
    assert output_of(site.credproxy("pending", "--body", merged["id"])) == (start + b"1").decode()
    others = [client.send("POST", body=start + b"2"), client.send("POST", "/", "X-A: 1", body=start + b"1"),
              client.send("POST", "/?a", body=start + b"1"), client.send("PUT", body=start + b"1")]
    wait_for(lambda: len(pending(site)) == 1 + len(others))
    output_of(site.credproxy("approve", merged["id"]))
    assert [wire.message().status for wire in same] == [200] * 5
    assert [request.body for request in origin.requests] == [start + b"1"] * 5
    assert (len(pending(site)), answers(site)[0]["requests"]) == (len(others), 5)


def test_a_write_that_comes_after_the_question_is_not_sent_with_it(site, asking, origin):
    shown = asking.send("POST", body=b"pay")
    first = question(site, requests=1)
    late = [asking.send("POST", body=b"pay") for _ in range(3)]
    approve(site, id=first["id"], requests=1, others=3)
    assert shown.message().status == 200
    deny(site, requests=3)
    assert ([wire.message().status for wire in late], len(origin.requests)) == ([403] * 3, 1)


def test_the_sandboxs_text_cannot_forge_a_line(site, asking):
    forged = b"\nrule: harmless\r\x1b[2J\xe2\x80\xae" + b" " * 200 + b'"'
    wire = asking.send("POST", "/%0Arule:?x=%1b", "X-A: a\t\x9b  b", "Cookie: session=private", body=forged)
    text = question(site)["text"]
    assert all(" " <= letter <= "~" for letter in text.replace("\n", "")) and "private" not in text
    assert [line.split(" ")[0] for line in text.split("\n")] == ["POST", "rule:", "request:", "headers:", "body:", ""]
    assert '    "\\nrule: harmless\\x0d\\x1b[2J\\xe2\\x80\\xae \\x20' in text and text.endswith('\\x20\\""')
    wire.close()


def test_a_question_waits_for_the_whole_body(site, asking, origin):
    wire = asking.send("POST", "/", "Transfer-Encoding: chunked", "Expect: 100-continue")
    assert wire.head().status == 100
    wire.send(chunk(b"harmless"))
    assert pending(site) == []
    wire.send(chunk(b" or not") + b"0\r\nX-Late: unseen\r\n\r\n")
    assert '"harmless or not"' in approve(site)["text"]
    assert wire.message().status == 200
    assert (origin.only_request.body, origin.only_request.trailers) == (b"harmless or not", [])
    assert asking.request("POST", "/", f"Content-Length: {33 << 20}").refusal == (413, "too_large")


def test_a_client_that_hangs_up_withdraws_its_request(site, asking, origin):
    wires = [asking.send(), asking.send()]
    question(site, requests=2)
    wires[0].close()
    question(site, requests=1)
    wires[1].close()
    wait_for(lambda: not pending(site))
    assert (origin.connections, answers(site)[0]["answer"]) == ([], "withdrawn")


def test_a_stream_that_is_reset_is_withdrawn(site, origin):
    site.set_policy(ASKING)
    peer = http2.connect(Client(site, "connect"), 443)
    stream = peer.request(authority=HOST)
    question(site)
    peer.reset(stream, 8)  # CANCEL
    wait_for(lambda: not pending(site))
    assert (origin.connections, site.refusals()) == ([], ["client_gone"])


def test_a_held_call_reserves_nothing_of_a_budget(site, origin):
    site.set_policy({**ASKING, "meter": "openai", "budget": {"tokens": 1500}})
    client = Client(site, "header")

    def call(word):
        body = json.dumps({"model": "gpt-4o", "max_tokens": 1000, "messages": [{"role": "user", "content": word}]})
        return client.send("POST", "/v1/chat/completions", "Content-Type: application/json", body=body.encode())

    waiting = call("first")
    question(site)
    approved = call("second")
    asked = wait_for(lambda: [asked for asked in pending(site) if "second" in asked["text"]])
    output_of(site.credproxy("approve", asked[0]["id"]))
    assert approved.message().status == 200 and origin.only_request.json["max_tokens"] == 1000
    deny(site)
    assert waiting.message().status == 403


def test_a_held_stream_holds_up_no_other(site, origin):
    site.set_policy(RULE, {**ASKING, "url": f"https://{HOST}/held"})
    run = site.start("netpolicy", "run", "-c", site.policy, "--", "curl", "-sZN", "--http2", "-w", "%{num_connects}\n",
                     f"https://{HOST}/held", f"https://{HOST}/free", stdout=subprocess.PIPE)
    wait_for(lambda: origin.requests)
    approve(site)
    assert sorted(run.process.stdout.read().replace(b"hello", b"").split()) == [b"0", b"1"]
    assert [request.target for request in origin.requests] == ["/free", "/held"]


def test_a_flood_is_bounded_and_spares_other_sandboxes(site):
    site.set_policy(ASKING)
    client = Client(site, "transparent")
    wires = [client.send("GET", f"/{number}") for number in range(32)]
    wait_for(lambda: len(pending(site)) == 32)
    assert client.get("/more").refusal == (429, "rate_limited")
    neighbour = Client(site, "header", client.proxy).send()
    wait_for(lambda: len(pending(site)) == 33)
    for wire in (*wires, neighbour):
        wire.close()


def test_asking_and_hanging_up_is_bounded(site, asking):
    for batch in range(3):
        wires = [asking.send("GET", f"/{number}") for number in range(30)]
        wait_for(lambda: len(pending(site)) == 30)
        for wire in wires:
            wire.close()
        wait_for(lambda: not pending(site))
    assert asking.get().refusal == (429, "rate_limited")


def test_merged_requests_are_bounded(site, asking):
    wires = [asking.send() for _ in range(256)]
    question(site, requests=256)
    assert asking.get().refusal == (429, "rate_limited")
    deny(site)
    assert {wire.message().status for wire in wires} == {403}


def test_a_get_that_comes_after_its_question_was_shown_is_asked_about_again(site, origin):
    site.set_policy(ASKING)
    client = Client(site, "header")
    first = client.send()
    question(site)
    late = client.send()
    approve(site, requests=1, others=1)
    assert first.message().status == 200
    deny(site)
    assert late.message().status == 403 and len(origin.requests) == 1


def test_a_question_can_be_answered_while_the_policy_has_an_error(site):
    site.set_policy(ASKING)
    run = site.start("netpolicy", "run", "-c", site.policy, "--", "curl", "-fsS", f"https://{HOST}")
    question(site)
    site.write("policy.yaml", "oops: 1")
    approve(site)
    assert run.wait() == 0


def test_the_line_about_a_waiting_request_names_a_shared_proxys_socket(site):
    site.set_policy(ASKING)
    site.serve()
    run = site.start("netpolicy", "run", "--proxy", site.control, "--", "curl", "-fsS", f"https://{HOST}")
    wait_for(lambda: f"need --proxy {site.control}): GET" in run.log)
    approve(site)
    assert run.wait() == 0


def test_nobody_is_asked_about_what_no_budget_could_hold(site):
    site.set_policy({**ASKING, "meter": "openai", "budget": {"usd": 1}})
    assert Client(site, "header").request("POST", "/v1/batches", body=b"{}").status == 402 and not answers(site)


def test_a_reload_judges_held_requests_again(site, origin):
    def rules(*changes):
        return [{**ASKING, "url": f"https://{HOST}/{number}", **change} for number, change in enumerate(changes)]

    site.set_policy(*rules({}, {}, {}, {}))
    client = Client(site, "header")
    kept, freed, denied, changed = [client.send("GET", f"/{number}") for number in range(4)]
    wait_for(lambda: len(pending(site)) == 4)
    before = {asked["url"][-1]: asked["id"] for asked in pending(site)}
    site.set_policy(*rules({}, {"ask": False}, {}, {"secret": "other"}), deny=[f"https://{HOST}/2"],
                    secrets={"api": {"file": "api.key"}, "other": {"file": "api.key"}})
    output_of(site.credproxy("reload"))
    assert (freed.message().status, denied.message().refusal) == (200, (403, "not_allowed"))
    wait_for(lambda: len(pending(site)) == 2)
    after = {asked["url"][-1]: asked for asked in pending(site)}
    assert sorted(after) == ["0", "3"] and after["0"]["id"] == before["0"]
    assert after["3"]["id"] != before["3"] and "with the secret other" in after["3"]["text"]
    for asked in after.values():
        output_of(site.credproxy("approve", asked["id"]))
    assert (kept.message().status, changed.message().status) == (200, 200)


@pytest.mark.parametrize("path, header", [("/Deploy", None), ("/deploy.json", None), ("/x/..;/deploy", None),
                                          ("//deploy", None), ("/deploy", "X-HTTP-Method-Override: DELETE")])
def test_no_other_spelling_goes_round_a_question(site, origin, path, header):
    site.set_policy(RULE, {**ASKING, "url": f"https://{HOST}/deploy"})
    client = Client(site, "header")
    assert client.request("POST", "/other").status == 200
    assert client.request("POST", path, *filter(None, [header])).refusal == (403, "not_allowed")
    assert len(origin.requests) == 1


def test_a_tunnel_is_asked_about_before_it_is_dialled(site, origin):
    site.set_policy({"url": f"tcp://{OTHER}:80", "ask": True})
    sandbox = site.sandbox()
    address = ask(sandbox, OTHER)[1]
    with sandbox.connect(address, 80) as connection:
        connection.sendall(b"GET / HTTP/1.1\r\n\r\n")
        question(site, summary=f"connect to tcp://{OTHER}:80")
    wait_for(lambda: not pending(site))
    assert not origin.connections
    with sandbox.connect(address, 80) as connection:
        connection.sendall(b"GET / HTTP/1.1\r\n\r\n")
        approve(site)
        assert connection.recv(12) == b"HTTP/1.1 200"


def test_questions_end_with_their_worker_and_their_proxy(site, asking, origin):
    lost = asking.send()
    question(site)
    kill_worker(asking.proxy)
    assert lost.is_closed()
    wait_for(lambda: not pending(site))
    wire = asking.send()
    question(site)
    site.serve()
    assert wire.message().refusal == (403, "access_ended")
    assert (origin.connections, [line["answer"] for line in answers(site)]) == ([], ["stopped", "stopped"])


def test_the_sandbox_cannot_answer(site, origin):
    site.use_release_build()
    programs = site.environment["PATH"].split(":")[0]
    site.set_policy(ASKING)
    site.serve()
    sandbox = site.stay("--proxy", site.control, "--ro", programs)
    site.start("netpolicy", "exec", sandbox, "--", "curl", "-so/dev/null", f"https://{HOST}")
    identifier = question(site)["id"]
    for flags in ("", f"--proxy {site.control}"):
        tried = site.exec(sandbox, f"{programs}/credproxy approve {flags} {identifier}", status=1)
        assert "no open question has the id" in tried.stderr
    assert not origin.connections
    approve(site, id=identifier)
    wait_for(lambda: origin.requests)


def test_explain_says_what_would_be_asked(site):
    site.set_policy(ASKING, {"url": f"https://{OTHER}", "git": {"ask": ["refs/heads/main"]}},
                    approvals={"unlisted": "ask"})
    said = [output_of(site.credproxy("explain", "POST", f"https://{host}/")) for host in (HOST, OTHER, "new.test")]
    assert said[0].startswith("allowed once a person approves it\n") and "secret:    api" in said[0]
    assert said[1].startswith("allowed\n") and "approval:  needed" in said[1]
    assert said[2].startswith("allowed once a person approves it\n") and "unlisted: ask" in said[2]


def test_check_tests_for_questions_and_warns_of_slips(site):
    tests = [{"request": f"https://{HOST}/deploy", "expect": "ask", "secret": "api"}]
    site.set_policy(RULE, {**ASKING, "url": f"https://{HOST}/deploy"}, tests=tests, approvals={"command": ["true"]})
    site.credproxy("check", "--strict", status=0)
    site.set_policy(RULE, {"url": f"https://{HOST}/deploy", "ask": True}, approvals={"command": ["./absent"]},
                    tests=[{**tests[0], "expect": "allow"}])
    said = site.credproxy("check", status=1).stderr
    assert "is asked about, with the secret none" in said and "to send 'api', name it here too" in said
    assert f"there is no program {site.folder}/" in said


def test_a_websocket_is_asked_about_as_one(site, asking, origin):
    origin.handle(lambda request, wire: wire.send(SWITCH) or wire.send(wire.exactly(2)))
    wire = asking.send("GET", "/", "Upgrade: websocket", "Connection: upgrade")
    assert "which is not shown" in approve(site, summary=f"open a WebSocket to https://{HOST}/")["text"]
    assert wire.head().status == 101
    wire.send(b"\x89\0")
    assert wire.exactly(2) == b"\x89\0"


def with_command(site, script, **settings):
    site.write("approver", f"#!/bin/sh\n{script}\n", 0o700)
    site.set_policy(ASKING, approvals={"command": ["./approver"], **settings})
    return Client(site, "header")


def test_the_operators_command_gets_the_question_and_answers(site, origin):
    client = with_command(site, "cat > asked; if grep -q /good asked; then echo once; else echo no; fi")
    assert (client.get("/good").status, client.get("/bad").status) == (200, 403)
    asked = json.loads((site.folder / "asked").read_text())
    assert (asked["method"], asked["url"], origin.only_request.target) == ("GET", f"https://{HOST}/bad", "/good")
    assert [(line["answer"], line["by"], line["command"]) for line in answers(site)] == [
        (answer, "command", str(site.folder / "approver")) for answer in ("once", "no")]


@pytest.mark.parametrize("script, logged", [("true", ""), ("echo once; exit 3", "exited with status 3"),
                                            ("echo yes please", "an answer is one of"),
                                            ("echo always", "`always` is not possible")])
def test_a_command_that_gives_no_answer_leaves_the_question_open(site, origin, script, logged):
    client = with_command(site, f"touch ran; {script}")
    wire = client.send()
    wait_for(lambda: (site.folder / "ran").exists() and logged in client.proxy.log)
    assert not origin.connections
    approve(site)
    assert wire.message().status == 200


def test_the_command_ends_with_its_question(site):
    client = with_command(site, "sleep 100 & echo $! > pid; wait")
    wire = client.send()
    child = wait_for(lambda: (site.folder / "pid").exists() and (site.folder / "pid").read_text().strip())
    assert is_running(child)
    deny(site)
    assert wire.message().status == 403
    wait_for(lambda: not is_running(child))


def test_no_sandbox_may_write_the_command(site):
    site.write("work/approver", "#!/bin/sh\n", 0o700)
    assert site.shell("true", "--rw", site.work).returncode == 0
    site.set_policy(ASKING, approvals={"command": ["work/approver"]})
    assert "the command of `approvals`" in site.refused_launch("--rw", site.work)
