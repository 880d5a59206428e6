"""Mocks of the model vendors' APIs, which keep their own bill."""

import json
import re
import threading

from . import billing_anthropic, billing_bedrock, billing_gemini, billing_openai
from .billing_model import WORDS, Model
from .wire import reply

BEDROCK_HOST = f"bedrock-runtime.{billing_bedrock.REGION}.amazonaws.com"
HOSTS = ["api.openai.com", "api.anthropic.com", "generativelanguage.googleapis.com", BEDROCK_HOST]
# Each is called with the model, the request, its wire and the pattern's groups, and gives the pieces of its reply.
ROUTES = {
    r"api\.openai\.com/v1/chat/completions": billing_openai.chat,
    r"api\.openai\.com/v1/responses": billing_openai.responses,
    r"api\.openai\.com/v1/embeddings": billing_openai.embeddings,
    r"chatgpt\.com/backend-api/codex/responses": billing_openai.chatgpt_responses,
    r"chatgpt\.com/backend-api/wham/accounts/check": billing_openai.chatgpt_accounts,
    r"api\.anthropic\.com/v1/messages": billing_anthropic.messages,
    r"api\.anthropic\.com/v1/messages/count_tokens": billing_anthropic.count_tokens,
    r"generativelanguage\.googleapis\.com/v1(?:beta)?/models/(.+):(generateContent|streamGenerateContent)":
        billing_gemini.generate,
    re.escape(BEDROCK_HOST) + r"/model/(.+)/(converse|converse-stream|invoke|invoke-with-response-stream)":
        billing_bedrock.runtime,
}


class Vendors:
    def __init__(self):
        self.model = Model()
        self.gate = threading.Event()  # while a test keeps it shut, streams stop after their first word
        self.gate.set()

    def answer(self, request, wire):
        """Yields the pieces of the reply to a request that has been read whole."""
        location = request.header("Host") + request.target.partition("?")[0]
        for pattern, serve in ROUTES.items():
            if match := re.fullmatch(pattern, location):
                for piece in serve(self.model, request, wire, *match.groups()):
                    yield piece
                    if isinstance(piece, bytes) and json.dumps(WORDS[0]).encode() in piece and not self.gate.wait(20):
                        raise TimeoutError("the gate stayed shut")
                return
        yield reply(status=404)
