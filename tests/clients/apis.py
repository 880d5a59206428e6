"""What stands behind nginx: git's own HTTP backend, and small mocks of the GitHub, OpenAI and Anthropic APIs."""

import hashlib
import json
import re
import socket
import threading

from servers.model_events import WORDS, chat_events, messages_events, responses_events
from support import mocks
from support.git_server import answer_with_git
from support.wire import Wire, chunk, chunked_head, json_reply, reply

LFS_STORES = {"upload": "github-cloud.s3.amazonaws.com", "download": "github-cloud.githubusercontent.com"}


class Apis:
    """Each handler yields the pieces of its reply."""

    def __init__(self, internet):
        self.internet = internet
        self.routes = {
            r"api\.example\.test/digest": self.digest,
            r"api\.example\.test/wait": self.wait,
            r"api\.example\.test/proceed": self.proceed,
            r"api\.openai\.com/v1/chat/completions": lambda request: self.stream(chat_events(request.json)),
            r"api\.openai\.com/v1/responses": lambda request: self.stream(responses_events(request.json)),
            r"api\.anthropic\.com/v1/messages": lambda request: self.stream(messages_events(request.json)),
            r"api\.github\.com/user": lambda request: [json_reply({"login": "octocat"})],
            r"api\.github\.com/graphql": self.graphql,
            r"github\.com/.*/info/lfs/objects/batch": self.lfs_batch,
            r"github\.com/.*/(info/refs|git-\w+-pack)": self.git,
            r"github-cloud\..*": self.lfs_object,
        }
        self.reset()
        listener = mocks.in_namespace("internet", lambda: socket.create_server(("127.0.0.1", 0)))
        self.port = listener.getsockname()[1]
        mocks.spawn(self.accept, listener)

    def reset(self):
        self.lfs_objects = {}
        self.gate = threading.Event()  # while a test keeps it shut, streams stop after their first word
        self.gate.set()

    def accept(self, listener):
        while True:
            mocks.spawn(self.serve, Wire(listener.accept()[0]))

    def serve(self, wire):
        request = wire.message()
        location = request.header("Host") + request.target.partition("?")[0]
        handler = next((handler for route, handler in self.routes.items() if re.fullmatch(route, location)), None)
        for piece in handler(request) if handler else [reply(status=404)]:
            wire.send(piece)
        wire.close()

    def digest(self, request):
        yield reply(hashlib.sha256(request.body).hexdigest().encode())

    def wait(self, request):
        self.gate.wait(20)
        yield reply()

    def proceed(self, request):
        self.gate.set()
        yield reply()

    def stream(self, events):
        yield chunked_head("Content-Type: text/event-stream")
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            yield chunk(f"{name}data: {json.dumps(event)}\n\n".encode())
            if json.dumps(WORDS[0]) in json.dumps(event) and not self.gate.wait(20):
                return
        yield chunk(b"")

    def graphql(self, request):
        pulls = {"totalCount": 1, "nodes": [{"number": 7, "title": "Mend it", "state": "OPEN"}]}
        yield json_reply({"data": {"viewer": {"login": "octocat"}, "repository": {"pullRequests": pulls}}})

    def git(self, request):
        yield answer_with_git(request, self.internet.repositories, self.internet.become)

    def lfs_batch(self, request):
        operation = request.json["operation"]
        objects = [{**wanted, "authenticated": True,
                    "actions": {operation: {"href": f"https://{LFS_STORES[operation]}/{wanted['oid']}"}}}
                   for wanted in request.json["objects"]]
        yield json_reply({"objects": objects}, content_type="application/vnd.git-lfs+json")

    def lfs_object(self, request):
        if request.method == "PUT":
            self.lfs_objects[request.target] = request.body
        yield reply(self.lfs_objects[request.target] if request.method == "GET" else b"")
