"""OpenAI's Chat Completions, Responses and embeddings."""

import json

from .billing_model import RATES
from .billing_streams import server_sent, websocket
from .wire import json_reply

LEAST_OUTPUT_CAP = 16  # of Responses
CHATGPT_ACCOUNT = "0a1b2c3d-0000-4000-8000-00000000acc1"


def error(message, parameter):
    return {"error": {"message": message, "type": "invalid_request_error", "param": parameter, "code": None}}


def writes_cache(body):
    return body["model"] in RATES and RATES[body["model"]].cache_write != "0"


def set_tier(call, body):
    is_priority = body.get("service_tier") == "priority"
    call.multiplier = 2 if is_priority else 1
    return "priority" if is_priority else "default"


def usage_of(call, input_name, output_name):
    return {f"{input_name}_tokens": call.input, f"{output_name}_tokens": call.output,
            "total_tokens": call.input + call.output,
            f"{input_name}_tokens_details": {"cached_tokens": call.cached, "cache_write_tokens": call.cache_write},
            f"{output_name}_tokens_details": {"reasoning_tokens": call.choices * call.thoughts}}


def chat(model, request, wire):
    body = request.json
    if "max_tokens" in body and "max_completion_tokens" in body:
        return [json_reply(error("Set only one of 'max_tokens' and 'max_completion_tokens'.", "max_tokens"), 400)]
    if body.get("stream_options") and not body.get("stream"):
        return [json_reply(error("'stream_options' is only allowed with 'stream'.", "stream_options"), 400)]
    call = model.answer(body["model"], body["messages"], body.get("max_completion_tokens", body.get("max_tokens")),
                        writes_cache=writes_cache(body))
    call.choices = body.get("n", 1)
    head = {"id": "chatcmpl-1", "created": 1, "model": call.model, "service_tier": set_tier(call, body)}
    usage, reason = usage_of(call, "prompt", "completion"), "length" if call.is_cut else "stop"
    if not body.get("stream"):
        choices = [{"index": index, "message": {"role": "assistant", "content": call.text}, "finish_reason": reason}
                   for index in range(call.choices)]
        return [json_reply({**head, "object": "chat.completion", "choices": choices, "usage": usage})]

    has_usage = (body.get("stream_options") or {}).get("include_usage")
    head |= {"object": "chat.completion.chunk", **({"usage": None} if has_usage else {})}
    deltas = [{"role": "assistant", "content": ""}, *({"content": word} for word in call.words), {}]
    events = [{**head, "choices": [{"index": index, "delta": delta, "finish_reason": None if delta else reason}]}
              for delta in deltas for index in range(call.choices)]
    return server_sent([*events, *([{**head, "choices": [], "usage": usage}] if has_usage else []), "[DONE]"])


def embeddings(model, request, wire):
    call = model.read(request.json["model"], request.json["input"])
    return [json_reply({"object": "list", "model": call.model,
                        "data": [{"object": "embedding", "index": 0, "embedding": [0.25] * 1536}],
                        "usage": {"prompt_tokens": call.input, "total_tokens": call.input}})]


def output_events(call, number):
    """(the items, the events that stream them)"""
    if call.command:
        item = {"type": "custom_tool_call", "id": f"ctc_{number}", "call_id": f"call_{number}", "name": "exec",
                "input": f"text(await tools.exec_command({json.dumps({'cmd': call.command})}))"}
        return [item], [{"type": "response.output_item.done", "output_index": 0, "item": item}]
    if not call.words:
        return [], []
    part = {"type": "output_text", "text": call.text, "annotations": []}
    item = {"type": "message", "id": f"msg_{number}", "role": "assistant", "status": "completed", "content": [part]}
    place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
    return [item], [{"type": "response.output_item.added", "output_index": 0, "item": {**item, "content": []}},
                    {"type": "response.content_part.added", **place, "part": {**part, "text": ""}},
                    *({"type": "response.output_text.delta", **place, "delta": word} for word in call.words),
                    {"type": "response.output_item.done", "output_index": 0, "item": item}]


def response_events(model, body, history):
    """`history` has the whole prompt of each earlier response, which a call that names it pays for again."""
    cap = body.get("max_output_tokens")
    if cap is not None and cap < LEAST_OUTPUT_CAP:
        return [{"type": "error", "status": 400, **error("'max_output_tokens' is too low.", "max_output_tokens")}]
    conversation = [*history.get(body.get("previous_response_id"), []), body["input"]]
    prompt = [body.get("instructions"), body.get("tools"), conversation]
    if body.get("generate") is False:  # a warm-up
        call = model.read(body["model"], prompt, writes_cache(body))
    else:
        call = model.answer(body["model"], prompt, cap, "custom_tool_call_output", writes_cache(body))
    number = len(model.calls)
    items, middle = output_events(call, number)
    begun = {"id": f"resp_{number}", "object": "response", "created_at": 1, "status": "in_progress", "output": [],
             "model": call.model, "instructions": body.get("instructions"), "tools": body.get("tools", []),
             "max_output_tokens": cap, "service_tier": "auto", "usage": None}
    history[begun["id"]] = [*conversation, items]
    ended = {**begun, "status": "incomplete" if call.is_cut else "completed", "output": items,
             "incomplete_details": {"reason": "max_output_tokens"} if call.is_cut else None,
             "service_tier": set_tier(call, body), "usage": usage_of(call, "input", "output")}
    events = [{"type": "response.created", "response": begun}, *middle,
              {"type": f"response.{ended['status']}", "response": ended}]
    return [{**event, "sequence_number": sequence} for sequence, event in enumerate(events)]


def responses(model, request, wire):
    history = {}
    if request.header("Upgrade"):
        return websocket(request, wire, lambda message: response_events(model, message, history))
    events = response_events(model, request.json, history)
    if events[0]["type"] == "error":
        return [json_reply({"error": events[0]["error"]}, 400)]
    return server_sent(events) if request.json.get("stream") else [json_reply(events[-1]["response"])]


def chatgpt_responses(model, request, wire):
    """The Responses API behind a ChatGPT login, which takes no cap."""
    history = {}

    def events_for(call):
        if "max_output_tokens" in call:
            return [{"type": "error", "status": 400, "error": {"message": "Unsupported parameter: max_output_tokens"}}]
        return response_events(model, call, history)

    return websocket(request, wire, events_for) if request.header("Upgrade") else server_sent(events_for(request.json))


def chatgpt_accounts(model, request, wire):
    return [json_reply({"accounts": [{"id": CHATGPT_ACCOUNT, "plan_type": "plus",
                                      "workspace_backend_origin": "https://chatgpt.com",
                                      "account_routing_override": "NO_CONSTRAINT"}]})]
