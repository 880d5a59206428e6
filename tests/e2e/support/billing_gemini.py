"""Gemini's generateContent."""

from .billing_streams import json_array, server_sent
from .wire import json_reply


def response_of(call, text, words_so_far):
    """Counts are running totals, and those that are zero are left out."""
    counts = {"promptTokenCount": call.input, "candidatesTokenCount": call.choices * words_so_far,
              "totalTokenCount": call.input + call.choices * (call.thoughts + words_so_far),
              "cachedContentTokenCount": call.cached, "thoughtsTokenCount": call.choices * call.thoughts}
    end = {"finishReason": "MAX_TOKENS" if call.is_cut else "STOP"} if words_so_far == len(call.words) else {}
    part = {"text": text} if not call.command else {
        "functionCall": {"name": "run_shell_command", "args": {"command": call.command}}}
    return {"candidates": [{"content": {"parts": [part], "role": "model"}, **end, "index": index}
                           for index in range(call.choices)],
            "usageMetadata": {**{name: count for name, count in counts.items() if count},
                              "promptTokensDetails": [{"modality": "TEXT", "tokenCount": call.input}]},
            "modelVersion": call.model, "responseId": "mock"}


def generate(model, request, wire, name, method):
    settings = request.json.get("generationConfig", {})
    call = model.answer(name, [request.json.get("systemInstruction"), request.json["contents"]],
                        settings.get("maxOutputTokens"), "functionResponse" if request.json.get("tools") else None)
    call.choices = settings.get("candidateCount", 1)
    if method == "generateContent":
        return [json_reply(response_of(call, call.text, len(call.words)))]
    events = [response_of(call, word, number) for number, word in enumerate(call.words, 1)] or [
        response_of(call, "", 0)]
    return server_sent(events, "\r\n") if "alt=sse" in request.target else json_array(events)
