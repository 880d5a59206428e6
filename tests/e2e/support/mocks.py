"""The lab's servers: an origin on a host of its own, and a resolver."""

import contextlib
import ctypes
import os
import socket
import ssl
import struct
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from .wire import Wire, reply

HOST = "api.example.test"
OTHER = "other.example.test"
LONG_NAME = "a" * 60 + "." + "b" * 40 + ".example.test"
NAMES = [HOST, "*.example.test", "*.wild.test", LONG_NAME, "api.openai.com", "api.anthropic.com", "github.com",
         "*.github.com", "generativelanguage.googleapis.com", "gitlab.com", "huggingface.co", "slack.com"]
# The guard counts these as public. They are AS112's, which exist to soak up stray traffic.
PUBLIC_V4, OWN_V4 = "192.175.48.10", "192.175.48.20"
PUBLIC_V6, OWN_V6 = "2620:4f:8000::10", "2620:4f:8000::20"
PRIVATE_V4 = "10.9.0.10"
NAME_SERVER = "127.0.5.3"  # as scripts/lab has it
CLONE_NEWNET = 0x40000000


def build_internet():
    subprocess.run(["ip", "-batch", "-"], check=True, text=True, input=f"""
        netns add internet
        link add lab0 type veth peer name lab0 netns internet
        address add {OWN_V4}/24 dev lab0
        address add 10.9.0.20/24 dev lab0
        address add {OWN_V6}/64 dev lab0 nodad
        link set lab0 up""")
    subprocess.run(["ip", "-netns", "internet", "-batch", "-"], check=True, text=True, input=f"""
        address add {PUBLIC_V4}/24 dev lab0
        address add {PRIVATE_V4}/24 dev lab0
        address add {PUBLIC_V6}/64 dev lab0 nodad
        link set lab0 up""")


def in_namespace(name, function):
    """Calls the function on a thread in that network namespace. Sockets that it makes stay there."""
    def enter_and_call():
        with open(f"/run/netns/{name}") as namespace:
            if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), CLONE_NEWNET):
                raise OSError(ctypes.get_errno(), "setns")
        return function()

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(enter_and_call).result()


class Pki:
    def __init__(self, folder):
        folder.mkdir(mode=0o755)
        self.folder = folder
        self.ca = self.issue("ca")[0]
        addresses = (PUBLIC_V4, PUBLIC_V6, PRIVATE_V4, "127.0.0.1")
        self.server = self.issue("server", [f"DNS:{name}" for name in NAMES] + [f"IP:{ip}" for ip in addresses])

    def issue(self, name, alternative_names=None):
        paths = self.folder / f"{name}.pem", self.folder / f"{name}.key"
        leaf = alternative_names and [
            "-CA", self.ca, "-CAkey", self.folder / "ca.key", "-addext", "basicConstraints=CA:FALSE",
            "-addext", "subjectAltName=" + ",".join(alternative_names)]
        authority = ["-addext", "keyUsage=critical,keyCertSign"]  # Python demands it from 3.13
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                        "-subj", f"/CN={name}", "-out", paths[0], "-keyout", paths[1], *(leaf or authority)],
                       check=True, capture_output=True)
        for path in paths:
            os.chmod(path, 0o644)
        return paths


def spawn(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


class Origin:
    """TLS on 443 and 8443, and plain on 80, on every address of both the lab and its other host."""

    def __init__(self, pki):
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(*pki.server)
        self.reset()
        for port in (80, 443, 8443):
            def listen():
                return socket.create_server(("::", port), family=socket.AF_INET6, dualstack_ipv6=True, backlog=512)

            spawn(self.accept, listen(), port)
            spawn(self.accept, in_namespace("internet", listen), port)

    def reset(self):
        self.requests = []
        self.connections = []
        self.handler = self.answering(lambda request: reply(b"hello"))

    @staticmethod
    def answering(make_reply):
        return lambda request, wire: wire.send(make_reply(wire.finish(request)))

    def answer(self, make_reply):
        """Reads each request whole, and sends what make_reply(request) returns."""
        self.handler = self.answering(make_reply)

    def handle(self, handler):
        """handler(request, wire) gets each request as soon as its head is read, and returns True to close."""
        self.handler = handler

    @property
    def only_request(self):
        assert len(self.requests) == 1
        return self.requests[0]

    def accept(self, listener, port):
        while True:
            connection = listener.accept()[0]
            self.connections.append(connection.getsockname()[0].removeprefix("::ffff:"))
            spawn(self.serve, connection, port, self.requests)

    def serve(self, connection, port, requests):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        wire = None
        try:
            wire = Wire(connection if port == 80 else self.tls.wrap_socket(connection, server_side=True))
            while True:
                requests.append(request := wire.head())
                if self.handler(request, wire):
                    break
        except (OSError, EOFError, ValueError):
            pass  # many tests have the proxy hang up
        (wire or connection).close()


class Resolver:
    """Every name has the public IPv4 address, unless `records` says otherwise."""

    def __init__(self, address=NAME_SERVER):
        self.reset()
        family, kind, _, _, place = socket.getaddrinfo(address, 53, type=socket.SOCK_DGRAM)[0]
        self.socket = socket.socket(family, kind)
        self.socket.bind(place)
        self.thread = spawn(self.serve)

    def reset(self):
        self.records = {}
        self.queries = []
        self.time_to_live = 0
        self.delay = lambda name, kind: 0  # in seconds

    def close(self):
        with contextlib.suppress(OSError):  # it wakes the reader, though there is no connection
            self.socket.shutdown(socket.SHUT_RD)
        self.thread.join()
        self.socket.close()

    def serve(self):
        while (received := self.socket.recvfrom(2000))[0]:
            answer = self.answer(received[0])
            if delay := self.delay(*dns_question(received[0])[:2]):
                spawn(self.send_late, delay, answer, received[1])
            else:
                self.socket.sendto(answer, received[1])

    def send_late(self, delay, answer, client):
        time.sleep(delay)  # the test is about the resolver's time-outs
        with contextlib.suppress(OSError):  # closed by now
            self.socket.sendto(answer, client)

    def answer(self, packet):
        name, kind, question = dns_question(packet)
        self.queries.append(name)
        addresses = self.records.get(name, [PUBLIC_V4])
        family = socket.AF_INET if kind == 1 else socket.AF_INET6
        found = [socket.inet_pton(family, text) for text in addresses if (":" in text) == (kind != 1)]
        header = struct.pack(">5H", 0x8180 if addresses else 0x8183, 1, len(found), 0, 0)
        answers = (b"\xc0\x0c" + struct.pack(">HHIH", kind, 1, self.time_to_live, len(data)) + data for data in found)
        return packet[:2] + header + question + b"".join(answers)


def dns_question(packet):
    """(the name, the type, its bytes)"""
    labels, at = [], 12
    while packet[at]:
        labels.append(packet[at + 1:at + 1 + packet[at]].decode())
        at += packet[at] + 1
    return ".".join(labels), packet[at + 2], packet[12:at + 5]


def dns_query(name, kind=1):
    labels = b"".join(bytes([len(label)]) + label for label in name.encode("latin-1").split(b"."))
    return struct.pack(">6H", 0x1234, 0x0100, 1, 0, 0, 0) + labels + struct.pack(">BHH", 0, kind, 1)


def dns_result(answer):
    """(rcode, the address or None)"""
    assert answer[:2] == b"\x12\x34"
    return answer[3] & 15, socket.inet_ntoa(answer[-4:]) if answer[7] else None
