"""Plays the holder of a container or pod, and the programs in it, with no engine."""

import os
import re
import secrets
import socket
import struct
import subprocess
from pathlib import Path

import pytest

from .ingress import PROXY_ADDRESS
from .mocks import HOST, in_namespace
from .wire import Wire

HEADER = (Path(__file__).parents[3] / "base/control.h").read_text()
VERSION = int(re.search(r"CONTROL_VERSION = (\d+)", HEADER)[1])
TYPES = re.findall(r"^    CONTROL_(\w+),", HEADER[HEADER.index("enum control_type {"):], re.MULTILINE)
HOLDER_ID = 65529


def encode(version, kind, *fields):
    return bytes([version, kind]) + b"".join(struct.pack("=I", len(field)) + field
                                             for field in (*fields, b"", b"", b"", b"")[:4])


class Holder:
    def __init__(self, site, network, name, namespace, profile, id, user):
        self.site, self.network, self.user = site, network, user
        self.name, self.namespace, self.profile, self.id = name, namespace, profile, id or secrets.token_hex(6)
        self.listeners = in_namespace(network, self.listen)
        self.control = None
        self.peer_channel = []  # the proxy's end, if there is one

    def listen(self):
        datagrams = socket.socket(type=socket.SOCK_DGRAM)
        datagrams.bind((PROXY_ADDRESS, 53))
        return [socket.create_server((PROXY_ADDRESS, 9090)), datagrams]

    def send(self, kind, *fields, descriptors=()):
        message = encode(VERSION, TYPES.index(kind), *(field.encode() for field in fields))
        socket.send_fds(self.control, [message], [each.fileno() for each in descriptors])

    def answer(self):
        """None, or why the proxy refuses."""
        self.heard = b""
        while (message := self.control.recv(65536)) and TYPES[message[1]] not in ("DONE", "FAILED"):
            self.heard += message
        assert message, "the proxy hung up"
        return message[6:-12].decode() or None

    def attach(self):
        self.control = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.control.settimeout(20)
        self.site.control.chmod(0o666)  # a real holder has a capability for that
        os.seteuid(self.user)
        try:
            self.control.connect(str(self.site.control))
        finally:
            os.seteuid(0)
        try:
            if self.name is not None:  # or else it plays a launcher
                self.send("CONTAINER", self.name, self.namespace)
            self.send("ATTACH_SANDBOX", self.id, self.profile, descriptors=self.listeners + self.peer_channel)
        except BrokenPipeError:
            pass  # the refusal is still to be read
        try:
            refusal = self.answer()
        except ConnectionResetError:
            refusal = self.answer()
        if not refusal:
            self.send("STARTED", "", "sleep")
        return refusal

    def await_hang_up(self):
        while self.control.recv(65536):
            pass
        self.control.close()

    def finish(self, exit_code=""):
        self.send("FINISH", "exited", exit_code)
        assert self.answer() is None
        self.control.close()

    def begin(self, url=f"https://{HOST}/", *headers, method="GET", body=b""):
        wire = Wire(in_namespace(self.network, lambda: socket.create_connection((PROXY_ADDRESS, 9090), 20)))
        wire.send("\r\n".join([f"{method} / HTTP/1.1", "Host: host-proxy:9090", f"X-Forward-To: {url}", *headers,
                               f"Content-Length: {len(body)}", "", ""]).encode() + body)
        return wire

    def request(self, *arguments, **options):
        wire = self.begin(*arguments, **options)
        try:
            return wire.message()
        finally:
            wire.close()

    def close(self):
        for each in filter(None, [self.control, *self.listeners, *self.peer_channel]):
            each.close()


@pytest.fixture
def holders(root_site):
    """holders(name) makes one that is attached to the root site's proxy, unless `attaches` is false."""
    made = []

    def make(name="box", namespace="", profile="", id=None, user=HOLDER_ID, attaches=True):
        network = "holder-" + secrets.token_hex(4)
        subprocess.run(["ip", "netns", "add", network], check=True)
        subprocess.run(["ip", "-netns", network, "-batch", "-"], check=True, text=True,
                       input=f"link set lo up\naddress add {PROXY_ADDRESS}/32 dev lo\n")
        made.append(holder := Holder(root_site, network, name, namespace, profile, id, user))
        assert not attaches or holder.attach() is None
        return holder

    root_site.folder.chmod(0o755)
    yield make
    for holder in made:
        holder.close()
        subprocess.run(["ip", "netns", "delete", holder.network], check=True)
