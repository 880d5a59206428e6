"""What stands behind nginx: git's own HTTP backend, a small mock of GitHub's API, and the model vendors' mocks."""

import contextlib
import hashlib
import re
import socket

from support import mocks
from support.billing import Vendors
from support.git_server import answer_with_git
from support.wire import Wire, json_reply, reply

LFS_STORES = {"upload": "github-cloud.s3.amazonaws.com", "download": "github-cloud.githubusercontent.com"}


class Apis:
    """Each handler yields the pieces of its reply."""

    def __init__(self, internet):
        self.internet = internet
        self.routes = {
            r"api\.example\.test/digest": self.digest,
            r"api\.example\.test/wait": self.wait,
            r"api\.example\.test/proceed": self.proceed,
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
        self.vendors = Vendors()
        self.gate = self.vendors.gate

    def accept(self, listener):
        while True:
            mocks.spawn(self.serve, Wire(listener.accept()[0]))

    def serve(self, wire):
        request = wire.message()
        location = request.header("Host") + request.target.partition("?")[0]
        handler = next((handler for route, handler in self.routes.items() if re.fullmatch(route, location)), None)
        with contextlib.suppress(EOFError):  # an agent may drop its WebSocket without closing it
            for piece in handler(request) if handler else self.vendors.answer(request, wire):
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
