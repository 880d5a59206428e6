"""Budgets hold, whatever the client does."""

import fcntl
import json
import os
import signal
import ssl
import struct
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from socket import SO_LINGER, SOL_SOCKET

import pytest
from support import http2
from support.approvals import approve, question
from support.billing_model import RIDDLE, WORDS
from support.billing_streams import FINAL, PING, PONG, TEXT, websocket
from support.ingress import Client
from support.mocks import HOST
from support.model_calls import (ANTHROPIC, GEMINI, OPENAI, Caller, Socket, chat, converse, gemini, like_a_bill,
                                 messages, of_every_kind, recorded, refusal, responses, said, set_policy)
from support.processes import children
from support.site import RULE, SECRET, output_of
from support.waiting import wait_for
from support.wire import json_reply


def settled(site):
    wait_for(lambda: not recorded(site)["total"]["uncounted_calls"])
    return recorded(site)["total"]


def usage_events(site):
    return [line for line in site.audit(events=True) if line["event"] == "usage"]


def begin_stream(caller, call):
    wire = caller.begin(*call)
    assert wire.head().status == 200
    return wire


def test_every_api_is_cut_to_what_is_left(site, vendors):
    set_policy(site)
    for number, call in enumerate(of_every_kind(RIDDLE)[:-1]):
        if not number:
            assert Caller(site).call(*call).status == 200 and vendors.model.calls.pop().output > 3000
        caller = Caller(site, "--max-tokens", "1000", "--name", f"job{number}")
        assert caller.call(*call).status == 200, call
        assert refusal(caller.call(*call))[0] == "budget_spent"
        caller.sandbox.stop()
        [billed] = vendors.model.calls
        assert 800 < billed.input + billed.output <= 1000
        assert like_a_bill(recorded(site, "--sandbox", f"job{number}")["total"]) == vendors.model.bill()
        assert "the budget cut short the output of 1" in caller.sandbox.log
        assert "the sandbox is limited to 1,000" in caller.sandbox.log
        vendors.model.calls.clear()
    assert not list((site.folder / "state/ledger/budgets").iterdir())


@pytest.mark.parametrize("measure, limit", [("tokens", 100_000), ("usd", 0.7)])
def test_a_hundred_at_once_over_several_workers_and_proxies_stay_within_the_limit(site, vendors, measure, limit):
    set_policy(site, on_secret={measure: limit}, workers=2)
    callers = [Caller(site, proxy=site.serve()), Caller(site, "--proxy", site.control), Caller(site), Caller(site)]
    calls = [chat(RIDDLE, max_completion_tokens=4000, stream=True), responses(RIDDLE), messages(RIDDLE, stream=True),
             chat(RIDDLE, n=2), chat(RIDDLE)]
    with ThreadPoolExecutor(100) as pool:
        statuses = Counter(pool.map(lambda number: callers[number % 4].call(*calls[number % 5]).status, range(100)))
    bill = vendors.model.bill()
    assert set(statuses) == {200, 402} and 0.95 * limit < bill[measure] <= limit
    assert like_a_bill(settled(site)) == bill


def test_a_call_waits_for_those_in_flight_and_one_that_leaves_meanwhile_is_not_sent(site, origin, vendors):
    set_policy(site)
    caller, call = Caller(site, "--max-tokens", "1500"), chat(max_tokens=1000, stream=True)
    vendors.gate.clear()
    first = begin_stream(caller, call)
    caller.begin(*call).close()
    waiting = caller.begin(*call)
    wait_for(lambda: site.refusals())
    assert len(origin.requests) == 1
    vendors.gate.set()
    assert waiting.message().status == 200 and origin.requests[1].json["max_tokens"] == 1000
    first.close()
    assert len(origin.requests) == 2


def test_a_call_that_is_hung_up_costs_its_whole_reservation(site, vendors):
    set_policy(site)
    caller = Caller(site, "--max-tokens", "2500")
    vendors.gate.clear()
    for count, call in enumerate([chat(max_tokens=1000, stream=True), messages(stream=True)], 1):
        begin_stream(caller, call).close()
        wait_for(lambda: len(usage_events(site)) == count)
    assert [line["counted"] for line in usage_events(site)] == [False, False]
    assert vendors.model.bill()["tokens"] <= recorded(site)["total"]["tokens"] == 2500
    assert ": 0 left" in refusal(caller.call(*chat()))[1]


def test_a_call_that_the_origin_turns_down_is_free_and_one_that_may_have_run_is_not(site, origin):
    set_policy(site)
    caller = Caller(site, "--max-tokens", "2000")
    for status in 400, 429, 500, 529, 504:
        origin.answer(lambda request: json_reply({"error": {}}, status))
        assert caller.call(*chat()).status == status
    assert refusal(caller.call(*chat()))[0] == "budget_spent"


def test_a_400_from_azure_costs_its_input(site, pki, origin, monkeypatch):
    host, tls = "acme.openai.azure.com", ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*pki.issue("azure", [f"DNS:{host}"]))
    monkeypatch.setattr(origin, "tls", tls)
    origin.answer(lambda request: json_reply({"error": {"code": "content_filter"}}, 400))
    site.set_policy({"url": host, "secret": "api"})
    caller = Caller(site, "--max-tokens", "1500")
    call = host, "/openai/deployments/mine/chat/completions?api-version=1", chat("a" * 1000)[2]
    assert [caller.call(*call).status for _ in range(2)] == [400, 402]
    assert recorded(site)["rows"][0]["model"] == "mine"


def test_over_http2_a_call_is_capped_and_counted_and_a_reset_costs_its_reservation(site, origin2):
    site.set_policy({**RULE, "url": http2.URL, "meter": "openai", "budget": {"tokens": 1000}})
    near = http2.connect(Client(site, "connect"))

    def begin():
        stream = near.request("POST", "/v1/chat/completions", end=False)
        near.send(stream, json.dumps(chat(max_tokens=5000)[2]).encode(), end=True)
        return stream

    first, far = begin(), origin2.accept()
    request = far.finish(far.next_request())
    assert request.json["max_tokens"] < 1000 and int(request.header("Content-Length")) == len(request.body)
    far.answer(request.stream, b'{"usage": {"prompt_tokens": 70, "completion_tokens": 30}}')
    assert near.message(first).status == 200 and settled(site)["tokens"] == 100
    second = begin()
    far.next_request()
    near.reset(second, 8)
    assert refusal(near.message(begin()))[0] == "budget_spent" and recorded(site)["total"]["tokens"] == 1000


def test_usage_is_turned_on_in_a_stream_and_only_who_asked_sees_it(site, origin, vendors):
    set_policy(site)
    caller = Caller(site, "--max-usd", "5")
    for options in None, {}, {"include_usage": False}, {"include_usage": True}:
        lines = caller.call(*chat(stream=True, stream_options=options)).body.split(b"\n")
        events = [json.loads(line[5:]) for line in lines if line.startswith(b"data: {")]
        assert origin.requests[-1].json["stream_options"] == {"include_usage": True} and b"data: [DONE]" in lines
        assert "".join(event["choices"][0]["delta"].get("content", "") for event in events if event["choices"]) == \
            "".join(WORDS)
        assert sum(not event["choices"] for event in events) == (options == {"include_usage": True})
    assert like_a_bill(settled(site)) == vendors.model.bill()


def raw_chat(members):
    return *chat()[:2], b'{"model": "gpt-5", "messages": [], ' + members + b"}"


UNMETERED = [
    ("batch", OPENAI, "/v1/batches", {}),
    ("batch", ANTHROPIC, "/v1/messages/batches", {}),
    ("batch", GEMINI, "/v1beta/models/gemini-2.5-flash:batchGenerateContent", {}),
    ("how this path is billed", OPENAI, "/v1/images/generations", {}),
    ("how this path is billed", OPENAI, "/v1/chat/completions/", chat()[2]),
    ("how this path is billed", OPENAI, "/v1/chat/completions%3F/v1/files", chat()[2]),
    ("only /chat/completions", OPENAI, "/v1/completions", {"prompt": ["a", "b"]}),
    ("`background`", *responses(background=True)),
    ("image_generation is billed apart", *responses(tools=[{"type": "image_generation"}])),
    ("its query", *gemini(method="generateContent?fields=candidates")),
    ("Content-Encoding", *chat(), "Content-Encoding: gzip"),
    ("`max_tokens` is repeated", *raw_chat(b'"max_tokens": 1, "max\\u005ftokens": 99999')),
    ("usual spelling", *raw_chat(b'"MAX_TOKENS": 1')),
    ("usual spelling", *converse(inference_config={"maxTokens": 1})),
    ("`model` is repeated", *raw_chat(b'"model": "gpt-5-pro"')),
    ("not a whole number", *raw_chat(b'"max_tokens": 1e9')),
    ("not a whole number", *chat(n="100")),
    ("not true or false", *chat(stream="yes")),
    ("not a JSON object", *raw_chat(b'"n": 1}{"n": 100')),
    ("nested too deeply", *raw_chat(b'"deep": ' + b"[" * 100_000)),
]


def test_what_cannot_be_metered_is_refused_only_under_a_budget(site, origin, vendors):
    origin.answer(lambda request: json_reply({}))
    set_policy(site)
    free, limited = Caller(site), Caller(site, "--max-tokens", "1M")
    for why, host, *call in UNMETERED:
        origin.requests.clear()
        assert free.call(host, *call).status == 200
        code, message = refusal(limited.call(host, *call))
        assert code == "not_metered" and why in message and len(origin.requests) == 1
    upgrade = "Upgrade: websocket", "Connection: upgrade"
    assert refusal(limited.get("/v1/realtime", *upgrade, host=OPENAI))[0] == "not_metered"
    assert limited.get("/v1/models?limit=1", host=OPENAI).status == 200
    assert limited.call(ANTHROPIC, "/v1/messages/count_tokens", messages()[2]).status == 200


def test_a_sandboxs_budget_is_not_escaped_by_a_tunnel_or_a_rule_with_no_meter(site, origin):
    script = f"curl -sS --cacert /ca.pem https://{OPENAI}/v1/models"
    site.set_policy({"url": OPENAI, "tls": "passthrough"}, RULE)
    assert output_of(site.shell(script, "--ro", f"{site.pki.ca}:/ca.pem")) == "hello"
    result = site.shell(script, "--ro", f"{site.pki.ca}:/ca.pem", "--max-usd", "1")
    assert result.stdout == "" and "cannot read a tunnel" in result.stderr
    caller = Caller(site, "--max-usd", "1")
    for path in "/v1/chat/completions", "/v1/Chat/%63ompletions/", "/openai/responses?api-version=1":
        assert "needs `meter`" in refusal(caller.call(HOST, path, chat()[2]))[1]
    assert caller.call(HOST, "/v1/orders", {}).status == 200
    site.set_policy({**RULE, "meter": "none"})
    caller = Caller(site, "--max-tokens", "10")
    assert caller.call(HOST, *chat()[1:]).status == 200
    caller.sandbox.stop()
    assert "no call to a model was counted" in caller.sandbox.log
    site.set_policy(HOST)
    assert refusal(Caller(site, "--max-tokens", "10").call(HOST, *chat()[1:]))[0] == "budget_spent"


def test_a_keys_budget_holds_under_every_name_and_its_balance_is_shown(site, vendors):
    site.environment["OPENAI_API_KEY"] = SECRET
    site.set_policy({"preset": "openai"}, secrets={"key": {"env": "OPENAI_API_KEY",
                                                           "budget": {"tokens": 500, "per": "monthly"}}})
    caller = Caller(site, "--max-usd", "2")
    assert caller.call(*chat(RIDDLE)).status == 200
    assert "it starts afresh in" in refusal(caller.call(*chat(RIDDLE)))[1]
    assert settled(site) and recorded(site)["budgets"][0]["spent"]["tokens"] == vendors.model.bill()["tokens"]
    assert "budget: $2.00" in output_of(site.credproxy("status"))
    explained = output_of(site.credproxy("explain", "POST", f"https://{OPENAI}/v1/batches"))
    assert "so any budget refuses it" in explained and "500 tokens a month" in explained


def test_under_a_limit_in_money_a_model_needs_a_price(site, vendors):
    set_policy(site)
    assert Caller(site, "--max-tokens", "1M").call(*chat(model="gpt-next")).status == 200
    caller = Caller(site, "--max-usd", "1")
    code, message = refusal(caller.call(*chat(model="gpt-next")))
    assert code == "no_price" and "(gpt-next)" in message
    assert "in the tier turbo" in refusal(caller.call(*chat(service_tier="turbo")))[1]


def test_the_dearest_treatment_is_reserved(site, vendors):
    set_policy(site)
    cached = [{"type": "text", "text": RIDDLE * 50, "cache_control": {"type": "ephemeral", "ttl": "1h"}}]
    for call in chat(RIDDLE, service_tier="priority", n=3), messages(messages=said(cached)):
        vendors.model.calls.clear()
        assert Caller(site, "--max-usd", "0.01").call(*call, "x-amzn-bedrock-service-tier: default").status == 200
        assert 0.008 < vendors.model.bill()["usd"] <= 0.01


def test_input_by_reference_takes_all_that_is_left_unless_the_proxy_has_counted_it(site, origin, vendors):
    set_policy(site)
    caller = Caller(site, "--max-tokens", "50k")
    known = caller.call(*responses()).json["id"]
    vendors.gate.clear()
    streams = [begin_stream(caller, responses(previous_response_id=known, stream=True, max_output_tokens=100))]
    assert recorded(site)["total"]["tokens"] < 1000
    unknown = caller.begin(*responses(previous_response_id="resp_x", max_output_tokens=100))
    assert caller.get("/v1/models", host=OPENAI).status == 404 and len(vendors.model.calls) == 2
    vendors.gate.set()
    assert unknown.message().status == 200 and streams[0].chunk()


def test_a_small_budget_does_not_shrink_what_a_shared_one_reserves(site, origin, vendors):
    set_policy(site, on_secret={"tokens": 100_000})
    vendors.gate.clear()
    stream = begin_stream(Caller(site, "--max-tokens", "1000"), responses(conversation="conv_1", stream=True))
    stream.close()
    assert "the secret 'api' is limited to 100,000 tokens: 0 left" in refusal(Caller(site).call(*chat()))[1]


def test_a_call_that_ends_while_the_ledger_is_locked_is_settled_later(site, vendors):
    set_policy(site)
    caller = Caller(site, "--max-tokens", "2000")
    vendors.gate.clear()
    stream = begin_stream(caller, chat(stream=True))
    ledger = os.open(site.folder / "state/ledger", os.O_RDONLY)
    fcntl.flock(ledger, fcntl.LOCK_EX)
    vendors.gate.set()
    wait_for(lambda: "keeps" in caller.sandbox.log)
    os.close(ledger)
    assert caller.call(*chat()).status == 200 and like_a_bill(settled(site)) == vendors.model.bill()
    stream.close()


def test_a_cache_with_the_longer_lifetime_is_charged_as_one_when_the_reply_does_not_say(site, origin):
    set_policy(site)
    origin.answer(lambda request: json_reply({"usage": {"prompt_tokens": 1000, "completion_tokens": 0,
                                                        "prompt_tokens_details": {"cache_write_tokens": 1000}}}))
    for name, ttl, usd in ("short", "30m", 0.0025), ("long", "12h", 0.005):
        caller = Caller(site, "--max-usd", "1", "--name", name)
        assert caller.call(*chat(model="gpt-6.2-sol", prompt_cache_options={"ttl": ttl})).status == 200
        assert settled(site) and recorded(site, "--sandbox", name)["total"]["usd"] == usd


@pytest.mark.parametrize("victim", ["worker", "keeper"])
def test_a_kill_forgets_nothing(site, vendors, victim):
    set_policy(site, on_secret={"tokens": 5000})
    caller = Caller(site, proxy=site.serve())
    assert caller.call(*chat(RIDDLE)).status == 200
    vendors.gate.clear()
    stream = begin_stream(caller, chat(stream=True))
    os.kill(caller.proxy.pid if victim == "keeper" else children(caller.proxy.pid)[0], signal.SIGKILL)
    assert ": 0 left" in refusal(Caller(site).call(*chat()))[1]
    assert vendors.model.bill()["tokens"] <= recorded(site)["total"]["tokens"] == 5000
    stream.close()


def test_a_rules_budget_is_each_sandboxs_own_and_a_period_starts_afresh(site, vendors):
    set_policy(site, on_rule={"tokens": 500})
    site.serve()
    for _ in range(2):
        caller = Caller(site, "--proxy", site.control)
        assert [caller.call(*chat(RIDDLE)).status for _ in range(2)] == [200, 402]
    set_policy(site, on_rule={"tokens": 1000})
    assert site.credproxy("reload").returncode == 0
    assert [caller.call(*chat(RIDDLE)).status for _ in range(2)] == [200, 402]

    set_policy(site, on_secret={"tokens": 500, "per": "2s"})
    assert site.credproxy("reload").returncode == 0
    for _ in range(2):
        time.sleep(2 - time.time() % 2)  # the clock is what is tested
        assert caller.call(*chat(RIDDLE)).status == 200
        assert "the secret 'api' is limited to 500 tokens in each 2 s" in refusal(caller.call(*chat(RIDDLE)))[1]


def test_on_a_shared_proxy_a_flag_only_lowers_the_policys_budget_and_outlasts_an_upgrade(site, vendors):
    set_policy(site, sandbox={"max_tokens": 600})
    assert Caller(site, "--max-tokens", "2000").call(*chat(RIDDLE)).json["usage"]["total_tokens"] > 1500
    old = site.serve()
    callers = [Caller(site, "--proxy", site.control, *flags) for flags in ([], ["--max-tokens", "400"])]
    assert "cannot loosen" in site.refused_launch("--proxy", site.control, "--max-tokens", "2000")
    assert callers[0].call(*chat(RIDDLE)).json["usage"]["total_tokens"] <= 600
    assert callers[1].call(*chat(RIDDLE)).json["usage"]["total_tokens"] <= 400
    site.serve()
    old.wait()
    assert [refusal(caller.call(*chat()))[1].split(" limited to ")[1][:3] for caller in callers] == ["600", "400"]


def test_a_ledger_that_cannot_be_used_lets_no_call_out(site, origin, vendors):
    site.environment["KEY"] = "a-value"
    site.set_policy({"url": OPENAI, "secret": "api"}, secrets={"api": {"env": "KEY", "budget": {"tokens": 1000}}})
    for folder in "state", "state/ledger", "state/ledger/budgets":
        site.make_folder(folder)
    account = "state/ledger/budgets/3191008121fcd014fa61eea5cc11527e525bf3b213401f869c5202e078b1dfe4"

    def call_with(version):
        periods = 0, 3_600_000, 86_400_000, 604_800_000, 2**64 - 1
        tallies = b"".join(struct.pack("<4Q", period, 0, 990, 0) for period in periods)
        site.write(account, struct.pack("<16s2Q480s", b"credproxy budget", version, 5, tallies))
        caller = Caller(site)
        return caller.call(*chat()), caller.sandbox.log

    assert ": 10 left" in refusal(call_with(1)[0])[1]  # the first format still opens
    answer, log = call_with(2)
    assert answer.refusal == (503, "ledger_unavailable") and not origin.requests


def test_the_first_format_of_the_usage_record_still_opens(site):
    for folder in "state", "state/ledger", "state/ledger/usage":
        site.make_folder(folder)
    record = struct.pack("<16s2Q72s72s72s136s10Q48x", b"credproxy usage ", 1, 20_000, b"sbx", b"job", b"api", b"gpt-5",
                         3, 1, 1, 0, 0, 70, 20, 10, 30, 1_500_000_000)
    site.write("state/ledger/usage/any", record)
    assert recorded(site)["rows"] == [{
        "day": "2024-10-04", "sandbox": "sbx", "name": "job", "secret": "api", "model": "gpt-5", "calls": 3,
        "uncounted_calls": 1, "reserved_calls": 1, "capped_calls": 0, "unpriced_calls": 0, "tokens": 100,
        "input_tokens": 70, "cached_tokens": 20, "cache_write_tokens": 10, "output_tokens": 30, "usd": 1.5}]


def test_each_message_on_a_websocket_is_a_call(site, vendors):
    set_policy(site)
    caller = Caller(site, "--max-tokens", "8000")
    socket = Socket(caller)
    socket.create(max_output_tokens=1)
    assert socket.last_event()["status"] == 400
    message = json.dumps({"type": "response.create", **responses(RIDDLE)[2]}).encode()
    socket.send_frame(TEXT, message[:9])
    socket.send_frame(FINAL | PING, b"ping")
    assert socket.read_frame() == (FINAL | PONG, b"ping")
    socket.send_frame(FINAL, message[9:])
    for _ in range(5):
        socket.create(RIDDLE)
    assert [socket.last_event()["type"] for _ in range(3)] == ["response.completed"] * 2 + ["response.incomplete"]
    error = socket.last_event()
    assert (error["status"], error["error"]["code"]) == (400, "budget_spent") and socket.is_closed()
    assert like_a_bill(settled(site)) == vendors.model.bill() and 7800 < vendors.model.bill()["tokens"] <= 8000


def test_a_websocket_cannot_hide_a_call_or_outlive_a_new_budget(site, origin, vendors):
    set_policy(site)
    caller = Caller(site, proxy=site.serve())
    earlier = Socket(caller)
    set_policy(site, on_secret={"tokens": 3000})
    assert site.credproxy("reload").returncode == 0
    assert earlier.wire.is_closed()
    for first, payload in (FINAL | TEXT, b'{"type": "response.append"}'), (FINAL | 0x40 | TEXT, b"compressed"):
        socket = Socket(caller)
        socket.send_frame(first, payload)
        assert socket.last_event()["error"]["code"] == "not_metered" and socket.is_closed()
    assert not vendors.model.calls

    vendors.gate.clear()
    socket = Socket(caller)
    socket.create()
    socket.read_frame()
    socket.wire.socket.setsockopt(SOL_SOCKET, SO_LINGER, struct.pack("ii", 1, 0))
    socket.wire.close()
    assert ": 0 left" in refusal(caller.call(*chat()))[1]


def test_streams_on_one_websocket_get_their_own_counts(site, origin):
    held = []

    def answer_in_reverse(message):
        held.insert(0, {"type": "response.completed", "stream_id": message["stream_id"],
                        "response": {"usage": {"input_tokens": len(message["input"]), "output_tokens": 1}}})
        return held if len(held) == 2 else []

    origin.handle(lambda request, wire: [wire.send(piece) for piece in websocket(request, wire, answer_in_reverse)])
    set_policy(site)
    socket = Socket(Caller(site, "--max-usd", "5"))
    socket.create("a" * 10, stream_id="a")
    socket.create("b" * 20, stream_id="b", model="gpt-5-mini")
    assert [socket.last_event()["stream_id"] for _ in range(2)] == ["b", "a"] and settled(site)
    assert {row["model"]: row["input_tokens"] for row in recorded(site)["rows"]} == {"gpt-5": 10, "gpt-5-mini": 20}


def test_a_call_is_shown_approved_capped_and_recorded_for_root_too(any_site, vendors):
    any_site.set_policy({"url": OPENAI, "secret": "api", "ask": True})
    any_site.serve()
    for flags in [], ["--proxy", any_site.control]:
        caller = Caller(any_site, *flags, "--max-tokens", "500")
        wire = caller.begin(*chat(RIDDLE))
        shown = output_of(any_site.credproxy("pending", "--body", question(any_site)["id"]))
        assert json.loads(shown) == chat(RIDDLE)[2]
        approve(any_site)
        answer = wire.message().json
        assert answer["choices"][0]["finish_reason"] == "length" and answer["usage"]["total_tokens"] <= 500
    assert like_a_bill(settled(any_site)) == vendors.model.bill()
