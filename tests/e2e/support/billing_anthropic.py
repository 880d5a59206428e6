"""Anthropic's Messages, which Bedrock serves too."""

import json

from .billing_streams import server_sent
from .wire import json_reply


def answer(model, name, body):
    prompt = [body.get("system"), body.get("tools"), body["messages"]]
    text = json.dumps(prompt)
    call = model.answer(name, prompt, body["max_tokens"], "tool_result" if body.get("tools") else None,
                        writes_cache='"cache_control"' in text)
    call.tool = "bash" if any(tool.get("name") == "bash" for tool in body.get("tools", [])) else "Bash"
    call.is_kept_an_hour = '"ttl": "1h"' in text
    return call


def message_of(call):
    an_hour = call.cache_write * call.is_kept_an_hour
    if call.command:
        block = {"type": "tool_use", "id": f"toolu_{id(call)}", "name": call.tool,
                 "input": {"command": call.command, "description": "The errand"}}
    else:
        block = {"type": "text", "text": call.text}
    return {"id": f"msg_{id(call)}", "type": "message", "role": "assistant", "model": call.model, "content": [block],
            "stop_reason": "max_tokens" if call.is_cut else "tool_use" if call.command else "end_turn",
            "usage": {"input_tokens": call.fresh, "cache_creation_input_tokens": call.cache_write,
                      "cache_read_input_tokens": call.cached,
                      "cache_creation": {"ephemeral_5m_input_tokens": call.cache_write - an_hour,
                                         "ephemeral_1h_input_tokens": an_hour},
                      "output_tokens": call.output, "service_tier": "standard", "inference_geo": "global"}}


def events_of(call):
    message = message_of(call)
    block, usage = message["content"][0], message["usage"]
    if call.command:
        empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
    else:
        empty, deltas = {"text": ""}, [{"type": "text_delta", "text": word} for word in call.words]
    return [
        {"type": "message_start",
         "message": {**message, "content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": {**block, **empty}},
        {"type": "ping"},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"], "stop_sequence": None},
         "usage": {name: count for name, count in usage.items() if name.endswith("_tokens")}},
        {"type": "message_stop"},
    ]


def messages(model, request, wire):
    body = request.json
    least_cap = body.get("thinking", {}).get("budget_tokens", 0) + 1
    if body.get("max_tokens", 0) < least_cap:
        error = {"type": "invalid_request_error", "message": f"`max_tokens` must be at least {least_cap}."}
        return [json_reply({"type": "error", "error": error}, 400)]
    call = answer(model, body["model"], body)
    return server_sent(events_of(call)) if body.get("stream") else [json_reply(message_of(call))]


def count_tokens(model, request, wire):
    """It is free."""
    return [json_reply({"input_tokens": len(request.body) // 4})]
