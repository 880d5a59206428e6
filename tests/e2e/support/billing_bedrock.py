"""Bedrock's Converse and InvokeModel, for Anthropic's models."""

import base64
import json
import re
from urllib.parse import unquote

from . import billing_anthropic
from .billing_streams import aws_events
from .site import SECRET
from .wire import json_reply, reply

REGION = "us-east-1"
ACCESS_KEY = "AKIABEDROCKMOCK00000"


def is_signed(request):
    """The signature covers the hash of the body as it came, so it shows that a changed body was signed anew."""
    # Every test loads this module, also on systems that have only what pytest needs.
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    names, signature = re.search(r"SignedHeaders=(.+), Signature=(\w+)", request.header("Authorization")).groups()
    copy = AWSRequest(request.method, f"https://{request.header('Host')}{request.target}", data=request.body,
                      headers={name: request.header(name) for name in names.split(";")})
    copy.context["timestamp"] = request.header("X-Amz-Date")
    signer = SigV4Auth(Credentials(ACCESS_KEY, SECRET), "bedrock", REGION)
    return (request.header("X-Amz-Content-SHA256") in (None, signer.payload(copy))
            and signature == signer.signature(signer.string_to_sign(copy, signer.canonical_request(copy)), copy))


def converse(model, name, body, is_stream):
    prompt = [body.get("system"), body["messages"]]
    call = model.answer(name, prompt, body.get("inferenceConfig", {}).get("maxTokens"),
                        writes_cache='"cachePoint"' in json.dumps(prompt))
    stop = {"stopReason": "max_tokens" if call.is_cut else "end_turn"}
    metadata = {"metrics": {"latencyMs": 1},
                "usage": {"inputTokens": call.fresh, "outputTokens": call.output,
                          "totalTokens": call.input + call.output,
                          "cacheReadInputTokenCount": call.cached, "cacheReadInputTokens": call.cached,
                          "cacheWriteInputTokenCount": call.cache_write, "cacheWriteInputTokens": call.cache_write}}
    if not is_stream:
        return [json_reply({"output": {"message": {"role": "assistant", "content": [{"text": call.text}]}},
                            **stop, **metadata})]
    return aws_events([
        ("messageStart", {"role": "assistant"}),
        *(("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": word}}) for word in call.words),
        ("contentBlockStop", {"contentBlockIndex": 0}), ("messageStop", stop), ("metadata", metadata)])


def invoke(model, name, body, is_stream):
    call = billing_anthropic.answer(model, name, body)
    if not is_stream:
        counts = {"Input": call.fresh, "Output": call.output, "Cache-Read-Input": call.cached,
                  "Cache-Write-Input": call.cache_write}
        return [reply(json.dumps(billing_anthropic.message_of(call)).encode(), headers=[
            "Content-Type: application/json",
            *(f"X-Amzn-Bedrock-{kind}-Token-Count: {count}" for kind, count in counts.items())])]
    events = [event for event in billing_anthropic.events_of(call) if event["type"] != "ping"]
    events[-1]["amazon-bedrock-invocationMetrics"] = {
        "inputTokenCount": call.fresh, "outputTokenCount": call.output, "invocationLatency": 1, "firstByteLatency": 1,
        "cacheReadInputTokenCount": call.cached, "cacheWriteInputTokenCount": call.cache_write}
    return aws_events(("chunk", {"bytes": base64.b64encode(json.dumps(event).encode()).decode(), "p": "abcdef"})
                      for event in events)


def runtime(model, request, wire, name, operation):
    if not is_signed(request):
        return [json_reply({"message": "The request signature we calculated does not match yours."}, 403)]
    serve = converse if operation.startswith("converse") else invoke
    return serve(model, unquote(name), request.json, operation.endswith("stream"))
