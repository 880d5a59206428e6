"""One short answer, as each model API streams it. To the prompt ERRAND, the model first asks to run COMMAND."""

import json

WORDS = ["Hello", " from", " the", " mock"]
ANSWER = "".join(WORDS)
ERRAND = "Run the errand"
COMMAND = "curl -fsS -o fetched https://api.example.test/hello"


def has_errand_to_run(request, result_type):
    text = json.dumps(request)
    return ERRAND in text and f'"type": "{result_type}"' not in text


def chat_events(request):
    def piece(delta, finish_reason=None):
        return {"id": "chat_1", "object": "chat.completion.chunk", "created": 1, "model": "mock",
                "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}

    return [*(piece({"role": "assistant", "content": word}) for word in WORDS), piece({}, "stop")]


def responses_events(request):
    if has_errand_to_run(request, "custom_tool_call_output"):
        middle = []
        item = {"type": "custom_tool_call", "call_id": "call_1", "name": "exec",
                "input": f"text(await tools.exec_command({json.dumps({'cmd': COMMAND})}))"}
    else:
        item = {"type": "message", "id": "msg_1", "role": "assistant",
                "content": [{"type": "output_text", "text": ANSWER}]}
        middle = [{"type": "response.output_item.added", "item": {**item, "content": []}},
                  *({"type": "response.output_text.delta", "delta": word} for word in WORDS)]
    return [
        {"type": "response.created", "response": {"id": "resp_1"}},
        *middle,
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed",
         "response": {"id": "resp_1", "usage": {"input_tokens": 1, "output_tokens": 4, "total_tokens": 5}}},
    ]


def messages_events(request):
    if has_errand_to_run(request, "tool_result"):
        block, reason = {"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {}}, "tool_use"
        deltas = [{"type": "input_json_delta", "partial_json": json.dumps({"command": COMMAND})}]
    else:
        block, reason = {"type": "text", "text": ""}, "end_turn"
        deltas = [{"type": "text_delta", "text": word} for word in WORDS]
    return [
        {"type": "message_start", "message": {
            "id": "msg_1", "type": "message", "role": "assistant", "model": "mock", "content": [],
            "stop_reason": None, "usage": {"input_tokens": 1, "output_tokens": 0}}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 4}},
        {"type": "message_stop"},
    ]
