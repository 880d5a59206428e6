"""reload, draining, status, log, allow, metrics and logrotate."""

import json
import re
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.ingress import Client, dial_proxy
from support.mocks import HOST, OTHER
from support.site import RULE, SECRET
from support.waiting import wait_for
from support.wire import SWITCH, Wire, chunk, chunked_head, reply

METRICS_PORT = 9464


def succeed(site, *command):
    result = site.credproxy(*command)
    assert result.returncode == 0, result.stderr
    return result.stdout


def page(path):
    with socket.create_connection(("127.0.0.1", METRICS_PORT), 10) as connection:
        wire = Wire(connection)
        wire.send(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n")
        return wire.message()


class Agent(Client):
    """In a sandbox with a name, on either kind of proxy."""

    def __init__(self, site, kind, name="agent"):
        self.way, self.proxy_headers = "proxy", []
        self.sandbox = site.sandbox("--name", name, *(["--proxy", site.control] if kind == "shared"
                                                      else ["-c", site.policy]))

    def connect(self, host=HOST, port=443):
        return Wire(self.sandbox.connect("198.18.0.1", 9090))


@pytest.fixture(params=["shared", "private"])
def kind(request, site):
    site.set_policy(deny=[f"https://{OTHER}/admin"])
    if request.param == "shared":
        site.serve()
    return request.param


def test_a_reload_under_load_drops_no_request(site, origin):
    site.set_policy(workers=2)
    client = Client(site, "connect")
    done = threading.Event()

    def load(is_kept_alive):
        wire = client.connect()
        for _ in range(20000):
            wire.send(client.head("POST", "/", "Content-Length: 4") + b"data")
            assert wire.message().body == b"hello"
            if done.is_set():
                return
            wire = wire if is_kept_alive else client.connect()

    with ThreadPoolExecutor(4) as pool:
        loads = pool.map(load, [True, True, True, False])
        try:
            for number in range(10):
                site.set_policy(RULE, f"n{number}.example.test", workers=2)
                assert succeed(site, "reload") == "reloaded the shared proxy\n"
                assert client.get(host=f"n{number}.example.test").status == 200
        finally:
            done.set()
        list(loads)
    posts = [request for request in origin.requests if request.method == "POST"]
    assert {(request.header("Authorization"), request.body) for request in posts} == {(f"Bearer {SECRET}", b"data")}
    assert len(posts) == sum(line["method"] == "POST" for line in site.decisions())


def test_a_bad_file_keeps_the_old_policy_and_says_why(site):
    client = Client(site, "header")
    site.write("policy.yaml", "alow: []")
    result = site.credproxy("reload")
    assert result.returncode == 1 and "unknown key 'alow'" in result.stderr
    client.proxy.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "the old policy stays in use" in client.proxy.log)
    assert "unknown key 'alow'" in site.status("--proxy", site.control)["reload_error"]
    assert client.get().status == 200
    site.set_policy(OTHER)
    client.proxy.process.send_signal(signal.SIGHUP)
    wait_for(lambda: client.get().status == 403)
    assert site.status()["reload_error"] is None


def test_a_key_that_takes_a_restart_refuses_the_whole_reload(site):
    client = Client(site, "header")
    for key, value in {"listen": [], "metrics": "127.0.0.1:9464", "control": "c", "state": "s", "workers": 2}.items():
        site.set_policy(OTHER, **{key: value})
        result = site.credproxy("reload", "--proxy", site.control)
        assert result.returncode == 1 and f"`{key}` takes a restart" in result.stderr
    assert client.get().status == 200


@pytest.mark.parametrize("what", ["stream", "websocket", "tunnel"])
def test_a_removed_rule_ends_what_is_open(site, origin, what):
    rule = f"tcp://{HOST}:80" if what == "tunnel" else RULE
    site.set_policy(rule)
    client = Client(site, "connect")
    far_ends = []

    def hold(request, wire):
        wire.send(SWITCH if what == "websocket" else chunked_head())
        far_ends.append(wire)
        far_ends.append(wire.is_closed())
        return True

    origin.handle(hold)
    near = client.send("GET", "/", *(["Connection: Upgrade", "Upgrade: websocket"] if what == "websocket" else []),
                       port=80 if what == "tunnel" else 443)
    assert near.head().status == (101 if what == "websocket" else 200)
    site.set_policy(rule, OTHER)
    succeed(site, "reload")
    piece = b"\x81\2hi" if what == "websocket" else chunk(b"event\n\n")
    far_ends[0].send(piece)
    assert near.exactly(len(piece)) == piece
    site.set_policy(OTHER)
    succeed(site, "reload")
    assert near.is_closed() and wait_for(lambda: far_ends[1:]) == [True]
    wait_for(lambda: any(line.get("error") == "rule_removed" for line in site.audit()))


def test_a_body_that_is_arriving_meets_the_new_rule(site, origin):
    def send_around_reload(mutations):
        site.set_policy({**RULE, "graphql": {"mutations": "a"}})
        succeed(site, "reload")
        wire = client.send("POST", "/", "Content-Type: application/json", "Transfer-Encoding: chunked",
                           "Expect: 100-continue")
        assert wire.head().status == 100
        wire.send(chunk(b'{"query": "muta'))
        site.set_policy({**RULE, "graphql": {"mutations": mutations}})
        succeed(site, "reload")
        wire.send(chunk(b'tion {a}"}') + chunk(b""))
        return wire.message().status

    client = Client(site, "header")
    assert [send_around_reload(["a", "b"]), send_around_reload(["b"])] == [200, 403]


def test_a_reload_reaches_a_running_sandbox(site, kind):
    agent = Agent(site, kind)
    assert (agent.get().status, agent.get(host=OTHER).status) == (200, 403)
    site.set_policy(OTHER)
    succeed(site, "reload")
    assert (agent.get().status, agent.get(host=OTHER).status) == (403, 200)


@pytest.mark.parametrize("drain", ["30s", "100ms"])
def test_sigterm_lets_open_requests_finish_for_a_time(site, origin, drain):
    site.set_policy(drain=drain, metrics=f"127.0.0.1:{METRICS_PORT}", workers=2)
    client = Client(site, "header")
    idle = client.send()
    assert idle.message().status == page("/health").status == 200
    gate = threading.Event()
    origin.answer(lambda request: gate.wait(20) and reply(b"late"))
    wire = client.send()
    wait_for(lambda: len(origin.requests) == 2)
    client.proxy.process.terminate()
    if drain == "30s":
        wait_for(lambda: page("/health").status == 503)
        wait_for(lambda: not site.control.exists())
        pytest.raises(ConnectionRefusedError, page, "/health")
        pytest.raises(ConnectionRefusedError, dial_proxy)
        gate.set()
        assert wire.message().body == b"late"
    assert client.proxy.wait() == 0 and ("still open" in client.proxy.log) == (drain == "100ms")
    gate.set()
    assert sum("ms" in line for line in site.audit()) == 2


def test_a_sandboxs_http2_request_outlasts_sigterm(site, origin):
    site.set_policy(drain="30s")
    proxy = site.serve()
    gate = threading.Event()
    origin.answer(lambda request: gate.wait(20) and reply(b"late"))
    agent = site.start("netpolicy", "run", "--proxy", site.control, "--", "curl", "-sw", " %{http_version}",
                       f"https://{HOST}/", stdout=subprocess.PIPE)
    wait_for(lambda: origin.requests)
    proxy.process.terminate()
    wait_for(lambda: not site.control.exists())
    gate.set()
    assert agent.process.communicate(timeout=20)[0] == b"late 2" and proxy.wait() == 0


def test_status_shows_sandboxes_and_secrets(site, kind):
    agent = Agent(site, kind)
    assert [agent.get(host=host).status for host in (HOST, HOST, OTHER)] == [200, 200, 403]
    status = site.status()
    assert status["private"] == (kind == "private")
    assert [(each["name"], each["allowed"], each["denied"]) for each in status["sandboxes"]] == [("agent", 2, 1)]
    assert [(each["name"], each["state"]) for each in status["secrets"]] == [("api", "available")]
    text = succeed(site, "status", "--sandbox", "agent")
    assert re.search(r" agent .* 2 +1\n", text) and SECRET not in text + str(status)
    site.secret_file.unlink()
    wait_for(lambda: agent.get().status == 503)
    assert "api.key" in succeed(site, "status")
    assert site.credproxy("status", "--sandbox", "other").returncode == 1


def test_status_shows_what_the_origin_last_said_to_a_secret(site, origin, kind):
    def said():
        [secret] = site.status()["secrets"]
        return secret["origin"]["verdict"], secret["origin"]["status"]

    agent = Agent(site, kind)
    origin.answer(lambda request: f"HTTP/1.1 {request.target[1:]} Said\r\nContent-Length: 0\r\n\r\n")
    assert said() == ("unused", None) and "not yet used" in succeed(site, "status")
    for status, verdict in (200, "accepted"), (401, "rejected"), (503, "unclear"), (302, "accepted"):
        assert agent.get(f"/{status}").status == status and said() == (verdict, status)
        assert re.search(rf" api .* {verdict} \({status}\), \d+s ago\n", succeed(site, "status"))
    agent.get("/401")
    site.set_policy(RULE, OTHER)
    succeed(site, "reload")
    assert agent.get("/200", host=OTHER).status == 200 and said() == ("rejected", 401)
    site.write("other.key", "another-value")
    site.set_policy(secrets={"api": {"file": "other.key"}})
    succeed(site, "reload")
    assert said() == ("unused", None)


def test_status_fails_with_no_proxy(site):
    result = site.credproxy("status")
    assert result.returncode == 1 and "no proxy is running" in result.stderr


def test_allow_opens_a_url_to_one_sandbox_with_no_credential(site, origin, kind):
    agent, bystander = Agent(site, kind), Agent(site, kind, "bystander")
    assert agent.get("/docs", host=OTHER).status == 403
    assert "choose one with --sandbox" in site.credproxy("allow", OTHER).stderr
    succeed(site, "allow", "--sandbox", "agent", f"{OTHER}/docs")
    assert agent.get("/docs", host=OTHER).status == 200 and origin.only_request.header("Authorization") is None
    assert agent.get("/else", host=OTHER).status == bystander.get("/docs", host=OTHER).status == 403
    assert "deny rule" in site.credproxy("allow", "--sandbox", "agent", f"{OTHER}/admin/x").stderr
    assert site.credproxy("allow", "--sandbox", "agent", "ftp://a.test").returncode == 1
    succeed(site, "reload")
    assert agent.get("/docs", host=OTHER).status == agent.get().status == 200
    assert origin.requests[-1].header("Authorization") == f"Bearer {SECRET}"
    assert f"also allowed: {OTHER}/docs\n" in succeed(site, "status")
    assert [line["rule"] for line in site.audit(events=True) if line["event"] == "grant"] == [f"{OTHER}/docs"]
    agent.sandbox.stop()
    assert Agent(site, kind).get("/docs", host=OTHER).status == 403


def test_allow_keeps_the_key_that_a_preset_found(site, origin):
    site.environment["OPENAI_API_KEY"] = SECRET
    site.set_policy({"preset": "openai"})
    agent = Client(site, "transparent")
    succeed(site, "allow", OTHER)
    assert agent.get(host=OTHER).status == agent.get("/v1/models", host="api.openai.com").status == 200
    assert origin.requests[-1].header("Authorization") == f"Bearer {SECRET}"


def test_allow_opens_new_names_and_ports_to_a_sandbox_with_no_policy(site):
    site.environment["SSL_CERT_FILE"] = str(site.pki.ca)
    urls = f"https://{HOST}:8443/ http://{OTHER}/"
    script = f"""for round in 1 2; do
        for url in {urls}; do curl -sm 5 -o /dev/null -w '%{{http_code}} ' $url; done; echo; read line; done"""
    agent = site.start("netpolicy", "run", "--", "sh", "-c", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert agent.process.stdout.readline() == b"000 000 \n"
    for url in f"{HOST}:8443", f"tcp://{OTHER}:80":
        assert site.run("credproxy", "allow", url).returncode == 0
    assert agent.process.communicate(b"\n", 20)[0] == b"200 200 \n"


def test_log_joins_a_requests_lines_and_filters(site, kind):
    agent, bystander = Agent(site, kind), Agent(site, kind, "bystander")
    agent.get("/mine"), agent.get(host=OTHER), bystander.get("/theirs")
    wait_for(lambda: sum("ms" in line for line in site.audit()) == 2)
    assert re.search(rf"allow +GET https://{HOST}/theirs +secret=api +status=200", succeed(site, "log"))
    mine = succeed(site, "log", "--sandbox", "agent")
    assert "/mine" in mine and "/theirs" not in mine
    assert re.fullmatch(rf".* DENY +GET https://{OTHER}/ +not_allowed\n", succeed(site, "log", "--denied"))
    assert list(map(json.loads, succeed(site, "log", "--json").splitlines())) == \
        list(map(json.loads, (site.folder / "audit.jsonl").read_text().splitlines()))


def test_the_logs_text_cannot_act_on_the_terminal(site):
    text = "a\x1b[2J\r\n\x9b\x7f\u202e\0"
    lines = [{"id": "1", "time": text, "sandbox": text, "decision": "deny", "url": text},
             {"event": text, text[:-1]: text}]
    site.write("audit.jsonl", "not JSON\x1b\n" + "".join(json.dumps(line) + "\n" for line in lines))
    for flags in [], ["--json"]:
        assert re.fullmatch(r"([ -~]+\n){2}", succeed(site, "log", *flags))


def test_a_long_url_does_not_hide_its_verdict(site):
    Client(site, "header").get("/" + "a" * 9000)
    wait_for(lambda: re.search(r"aaa\.\.\. +secret=api +status=200", succeed(site, "log")))


def test_logrotate_loses_no_line_and_log_follows_it(site):
    client = Client(site, "header")
    shown = site.folder / "shown"
    with shown.open("w") as output:
        site.start("credproxy", "log", "-c", site.policy, "--follow", stdout=output)
    settings = site.write("rotate.conf", f"""{site.folder}/audit.jsonl {{
        rotate 3
        postrotate
            credproxy reload -c {site.policy}
        endscript\n}}\n""")
    for number in range(3):
        client.get(f"/{number}")
        wait_for(lambda: re.search(rf"/{number} .*status=200", shown.read_text()))
        assert [line["url"] for line in site.decisions()] == [f"https://{HOST}/{number}"]
        result = site.run("logrotate", "--force", "--state", site.folder / "rotate.state", settings)
        assert result.returncode == 0, result.stderr


def test_metrics_count_with_bounded_labels_and_satisfy_promtool(site):
    client = Client(site, "header")
    pytest.raises(ConnectionRefusedError, page, "/metrics")
    client.proxy.stop()
    site.set_policy(metrics=f"127.0.0.1:{METRICS_PORT}", workers=2)
    client = Client(site, "transparent")

    def samples():
        return dict(line.split() for line in page("/metrics").body.decode().splitlines() if line[0] != "#")

    before = samples()
    assert [client.request(method).status for method in ("GET", "GET", "TRACE")] == [200, 200, 403]
    expected = {"allowed_total": "2", 'denied_total{reason="trace"}': "1", 'replies_total{status="2xx"}': "2",
                "request_duration_seconds_count": "2", "received_bytes_total": "10", "open_requests": "0",
                "sandboxes": "1", "client_connections": "0"}
    wait_for(lambda: samples()["credproxy_open_requests"] == samples()["credproxy_client_connections"] == "0")
    assert {name: samples()[f"credproxy_{name}"] for name in expected} == expected
    assert samples().keys() == before.keys()
    subprocess.run(["promtool", "check", "metrics"], input=page("/metrics").body, check=True, timeout=30)
    assert (page("/health").body, page("/").status) == (b"ok\n", 404)


def test_health_fails_while_the_audit_log_does(site):
    site.set_policy(metrics=f"127.0.0.1:{METRICS_PORT}")
    client = Client(site, "header")
    assert client.get().status == page("/health").status == 200
    site.set_policy(metrics=f"127.0.0.1:{METRICS_PORT}", audit="/dev/full")
    succeed(site, "reload")
    assert client.get().status == page("/health").status == 503
    site.set_policy(metrics=f"127.0.0.1:{METRICS_PORT}")
    succeed(site, "reload")
    wait_for(lambda: client.get().status == page("/health").status == 200)
