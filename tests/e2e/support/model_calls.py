"""Calls to the vendors' mocks, made by hand, so that a test can cheat."""

import json
import os
import ssl
import threading

from .billing import BEDROCK_HOST
from .billing_bedrock import ACCESS_KEY
from .billing_streams import CLOSE, FINAL, TEXT
from .ingress import Client
from .site import output_of

OPENAI, ANTHROPIC, GEMINI = "api.openai.com", "api.anthropic.com", "generativelanguage.googleapis.com"
CLAUDE, BEDROCK_CLAUDE = "claude-haiku-4-5", "us.anthropic.claude-haiku-4-5-20251001-v1%3A0"
RULES = [*({"url": host, "secret": "api"} for host in (OPENAI, ANTHROPIC, GEMINI)),
         {"url": BEDROCK_HOST, "secret": "api",
          "auth": {"type": "sigv4", "access_key": "access", "region": "us-east-1", "service": "bedrock"}}]


def set_policy(site, on_rule=None, on_secret=None, **settings):
    site.write("access.key", ACCESS_KEY)
    secrets = {"api": {"file": "api.key", **({"budget": on_secret} if on_secret else {})},
               "access": {"file": "access.key"}}
    site.set_policy(*({**rule, **({"budget": on_rule} if on_rule else {})} for rule in RULES), secrets=secrets,
                    **settings)


def said(text):
    return [{"role": "user", "content": text}]


# Each gives (host, path, body).

def chat(text="Hi", **more):
    return OPENAI, "/v1/chat/completions", {"model": "gpt-5", "messages": said(text), **more}


def responses(text="Hi", **more):
    return OPENAI, "/v1/responses", {"model": "gpt-5", "input": text, **more}


def embeddings(text="Hi"):
    return OPENAI, "/v1/embeddings", {"model": "text-embedding-3-small", "input": text}


def messages(text="Hi", **more):
    return ANTHROPIC, "/v1/messages", {"model": CLAUDE, "max_tokens": 32000, "messages": said(text), **more}


def gemini(text="Hi", method="generateContent", **more):
    return GEMINI, f"/v1beta/models/gemini-2.5-flash:{method}", {"contents": [{"parts": [{"text": text}]}], **more}


def converse(text="Hi", operation="converse", **more):
    return BEDROCK_HOST, f"/model/{BEDROCK_CLAUDE}/{operation}", {"messages": said([{"text": text}]), **more}


def invoke(text="Hi", operation="invoke"):
    return BEDROCK_HOST, f"/model/{BEDROCK_CLAUDE}/{operation}", {"max_tokens": 32000, "messages": said(text)}


def of_every_kind(text):
    return [chat(text), chat(text, stream=True, stream_options={"include_usage": True}), responses(text),
            responses(text, stream=True), messages(text), messages(text, stream=True), gemini(text),
            gemini(text, "streamGenerateContent"), gemini(text, "streamGenerateContent?alt=sse"), converse(text),
            converse(text, "converse-stream"), invoke(text), invoke(text, "invoke-with-response-stream"),
            embeddings(text)]


class Caller(Client):
    """A client in a sandbox with these flags or, if it is given a proxy, at that proxy's `listen` address."""

    def __init__(self, site, *flags, proxy=None):
        self.way, self.proxy, self.proxy_headers = "header" if proxy else "transparent", proxy, []
        self.lock = threading.Lock()
        if not proxy:
            self.sandbox = site.sandbox(*([] if "--proxy" in flags else ["-c", site.policy]), *flags)
            self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            self.tls.check_hostname, self.tls.verify_mode = False, ssl.CERT_NONE  # a private proxy's CA is its own

    def connect(self, *arguments):
        with self.lock:
            return super().connect(*arguments)

    def begin(self, host, path, body, *headers):
        return self.send("POST", path, "Content-Type: application/json", *headers, host=host,
                         body=body if isinstance(body, bytes) else json.dumps(body).encode())

    def call(self, *arguments):
        wire = self.begin(*arguments)
        try:
            return wire.message()
        finally:
            wire.close()


class Socket:
    """The Responses API over a WebSocket."""

    def __init__(self, caller):
        self.wire = caller.send("GET", "/v1/responses", "Upgrade: websocket", "Connection: upgrade",
                                "Sec-WebSocket-Key: a2V5", "Sec-WebSocket-Version: 13", host=OPENAI)
        assert self.wire.head().status == 101

    def send_frame(self, first, payload):
        mask = os.urandom(4)
        length = bytes([0x80 | len(payload)]) if len(payload) < 126 else b"\xff" + len(payload).to_bytes(8)
        self.wire.send(bytes([first]) + length + mask + bytes(byte ^ mask[i % 4] for i, byte in enumerate(payload)))

    def create(self, text="Hi", **more):
        self.send_frame(FINAL | TEXT, json.dumps({"type": "response.create", **responses(text, **more)[2]}).encode())

    def read_frame(self):
        first, size = self.wire.exactly(2)
        size = size if size < 126 else int.from_bytes(self.wire.exactly(2 if size == 126 else 8))
        return first, self.wire.exactly(size)

    def last_event(self):
        """Of one call."""
        while True:
            event = json.loads(self.read_frame()[1])
            if event["type"] in ("response.completed", "response.incomplete", "error"):
                return event

    def is_closed(self):
        return self.read_frame()[0] == FINAL | CLOSE and self.wire.is_closed()


def refusal(answer):
    """(the code, the message) of a 402."""
    assert answer.status == 402 and answer.header("X-Should-Retry") == "false", answer
    return answer.json["code"], answer.json["error"]["message"]


def recorded(site, *flags):
    return json.loads(output_of(site.credproxy("usage", "--json", *flags)))


def like_a_bill(usage):
    return {key: usage[key] for key in
            ("calls", "tokens", "input_tokens", "cached_tokens", "cache_write_tokens", "output_tokens", "usd")}
