"""With no budget, usage is recorded and nothing else happens."""

import gzip
import json
import urllib.request

import pytest
from support.billing_model import WORDS
from support.mocks import HOST
from support.model_calls import (OPENAI, Caller, Socket, chat, like_a_bill, messages, of_every_kind, recorded,
                                 responses, set_policy)
from support.site import RULE, SECRET, output_of
from support.waiting import wait_for
from support.wire import json_reply, reply

PROMPT = 'A private prompt, with "usage": {"prompt_tokens": 1, "input_tokens": 1} in it'
USAGE = {"prompt_tokens": 70, "completion_tokens": 30}


def await_calls(site, count):
    wait_for(lambda: recorded(site)["total"]["calls"] == count)
    return recorded(site)


def test_every_api_is_counted_as_its_vendor_bills_it(site, origin, vendors):
    set_policy(site, metrics="127.0.0.1:9191", workers=2)
    site.serve()
    caller = Caller(site, "--proxy", site.control, "--name", "job")
    calls = of_every_kind(PROMPT)
    assert {caller.call(*call).status for call in calls} == {200}
    assert [request.body for request in origin.requests] == [json.dumps(call[2]).encode() for call in calls]
    socket = Socket(caller)
    for _ in range(2):
        socket.create(PROMPT)
        assert socket.last_event()["type"] == "response.completed"

    usage, bill = await_calls(site, len(calls) + 2), vendors.model.bill()
    assert like_a_bill(usage["total"]) == bill and bill["cached_tokens"] and not usage["total"]["uncounted_calls"]
    assert {row["model"]: like_a_bill(row) for row in usage["rows"]} == {
        call.model: vendors.model.bill(call.model) for call in vendors.model.calls}
    assert {(row["name"], row["secret"]) for row in usage["rows"]} == {("job", "api")}
    assert site.status()["sandboxes"][0]["usage"] == usage["total"]
    assert f"model calls: {bill['calls']}, for {bill['tokens']:,} tokens" in output_of(site.credproxy("status"))
    events = [line for line in site.audit(events=True) if line["event"] == "usage"]
    assert sum(line["output_tokens"] for line in events) == bill["output_tokens"]
    assert {line["request"] for line in events} == {line["id"] for line in site.decisions()}
    with urllib.request.urlopen("http://127.0.0.1:9191/metrics") as page:
        metrics = dict(line.split() for line in page.read().decode().splitlines() if line[0] != "#")
    assert int(metrics["credproxy_model_input_tokens_total"]) == bill["input_tokens"]
    assert float(metrics["credproxy_model_usd_total"]) == bill["usd"]

    table = output_of(site.credproxy("usage", "--sandbox", "job", "--days", "1")).splitlines()
    assert table[0].split()[2:5] == ["SANDBOX", "SECRET", "MODEL"] and len(table) == len(usage["rows"]) + 2
    assert recorded(site, "--sandbox", "other")["rows"] == []
    caller.sandbox.stop()
    assert f"{bill['calls']} model calls used {bill['tokens']:,} tokens" in caller.sandbox.log
    stored = b"".join(path.read_bytes() for path in [site.folder / "audit.jsonl", *(site.folder / "state").rglob("*")]
                      if path.is_file())
    assert b"gpt-5" in stored and b"private prompt" not in stored and WORDS[0].encode() not in stored


def test_no_event_waits_for_the_next(site, vendors):
    set_policy(site)
    for flags in [], ["--max-tokens", "1M"]:
        caller = Caller(site, *flags)
        for call in chat(stream=True), responses(stream=True), messages(stream=True):
            vendors.gate.clear()
            wire, seen = caller.begin(*call), b""
            pieces = wire.pieces(wire.head())
            while WORDS[0].encode() not in seen or not seen.endswith(b"\n\n"):
                seen += next(pieces)
            vendors.gate.set()
            assert WORDS[-1].encode() in b"".join(pieces)


def test_a_stream_that_asks_for_no_usage_is_left_alone_and_shown_as_uncounted(site, origin, vendors):
    set_policy(site)
    caller = Caller(site)
    assert caller.call(*chat(stream=True)).status == 200 and "stream_options" not in origin.only_request.json
    [row] = await_calls(site, 1)["rows"]
    assert (row["model"], row["uncounted_calls"], row["tokens"]) == ("gpt-5", 1, 0)
    assert caller.call(OPENAI, "/v1/batches", {}).status == 404 and len(origin.requests) == 2


def test_a_call_is_recorded_when_its_launcher_is_killed(site, vendors):
    set_policy(site)
    caller = Caller(site, "--name", "job")
    vendors.gate.clear()
    wire = caller.begin(*messages(stream=True))
    assert wire.head().status == 200 and wire.chunk()
    caller.sandbox.process.kill()
    [row] = await_calls(site, 1)["rows"]
    assert (row["name"], row["uncounted_calls"], row["input_tokens"]) == ("job", 1, vendors.model.calls[0].input)


@pytest.mark.parametrize("answer", [
    json_reply({"usage": USAGE, "model": "local", "choices": [{"message": {"usage": {"prompt_tokens": 1}}}],
                "metadata": {"usage": {"prompt_tokens": 2}}, "usage.prompt_tokens": 3}),
    reply(gzip.compress(json.dumps({"model": "local", "usage": USAGE}).encode()), headers=["Content-Encoding: gzip"]),
    reply(b': ping\r\n\r\ndata:{"model":"local",'
          b'"usage":{"prompt_tokens":70,"completion_tokens":5,"total_tokens":100}}'),
], ids=["look-alikes", "gzip", "loose-events"])
def test_a_compatible_server_is_metered_once_its_rule_says_so(site, origin, answer):
    origin.answer(lambda request: answer)
    call = HOST, *chat()[1:], "Accept-Encoding: gzip"
    assert Caller(site).call(*call).status == 200 and recorded(site)["rows"] == []
    site.set_policy({**RULE, "meter": "openai"})
    assert Caller(site).call(*call).status == 200
    [row] = await_calls(site, 1)["rows"]
    assert (row["model"], row["input_tokens"], row["output_tokens"], row["unpriced_calls"]) == ("local", 70, 30, 1)


def test_a_models_name_stays_text_and_shows_no_secret(site, origin):
    site.set_policy({**RULE, "meter": "openai"})
    origin.answer(lambda request: json_reply({"model": f"\x1b[2J\n{SECRET}", "usage": USAGE}))
    assert Caller(site).call(HOST, *chat()[1:]).status == 200
    assert await_calls(site, 1)["rows"][0]["model"] == "?[2J?" + "*" * len(SECRET)


def test_prices_can_be_extended_or_replaced(site, vendors):
    def cost():
        caller, before = Caller(site), recorded(site)["total"]
        assert caller.call(*messages()).status == 200
        return round(await_calls(site, before["calls"] + 1)["total"]["usd"] - before["usd"], 9)

    set_policy(site, prices="prices.yaml")
    site.write("prices.yaml", output_of(site.credproxy("prices")))
    assert cost() == vendors.model.bill()["usd"]
    site.write("prices.yaml", "models:\n  other: { input: 1, output: 1 }\n")
    assert cost() == float(vendors.model.calls[-1].usd)
    site.write("prices.yaml", "models:\n  claude-*: { input: 0, output: 1000 }\n")
    assert cost() == vendors.model.calls[-1].output / 1000
    site.write("prices.yaml", "built_in: false\n")
    assert cost() == 0 and recorded(site)["total"]["unpriced_calls"] == 1
    site.write("prices.yaml", "models:\n  other: { input: 1 }\n")
    assert "prices.yaml:2:" in site.credproxy("check", status=1).stderr
