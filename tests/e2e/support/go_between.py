"""Stands between launchers and a shared proxy, to show what they send and to send what no proxy would."""

import re
import select
import socket
import struct
import threading
from pathlib import Path

HEADER = re.sub(r"/\*.*?\*/", "", (Path(__file__).parents[3] / "base/control.h").read_text(), flags=re.S)
VERSION = int(re.search(r"CONTROL_VERSION = (\d+)", HEADER)[1])
TYPES = re.findall(r"CONTROL_(\w+),", HEADER.split("enum control_type")[1].split("CONTROL_HELLO")[0])


def encode(kind, *fields):
    fields = [field.encode() for field in (*fields, "", "", "", "")[:4]]
    return bytes([VERSION, TYPES.index(kind)]) + b"".join(struct.pack("=I", len(field)) + field for field in fields)


def decode(message):
    kind, rest, fields = TYPES[message[1]], message[2:], []
    while rest:
        end = 4 + struct.unpack_from("=I", rest)[0]
        fields.append(rest[4:end].decode(errors="replace"))
        rest = rest[end:]
    return kind, *fields


class GoBetween:
    """`heard` has the launchers' messages. `replies` maps a type to what a launcher is sent in answer to it."""

    def __init__(self, site):
        self.site, self.path, self.heard, self.replies = site, site.folder / "between.sock", [], {}
        self.listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.listener.bind(str(self.path))
        site.own(self.path)
        self.listener.listen()
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self):
        with self.listener:
            while True:
                try:
                    self.launcher = self.listener.accept()[0]
                except OSError:
                    return
                with self.launcher, socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as proxy:
                    proxy.connect(str(self.site.control))
                    while self.pass_on(proxy):
                        continue

    def pass_on(self, proxy):
        source = select.select([self.launcher, proxy], [], [])[0][0]
        try:
            message, descriptors = socket.recv_fds(source, 65536, 4)[:2]
            if source is self.launcher and message and message[0] == VERSION and message[1] < len(TYPES):
                self.heard.append(decode(message))
                for reply in self.replies.get(self.heard[-1][0], []):
                    self.send(*reply)
            if message and not (source is self.launcher and self.heard and self.heard[-1][0] in self.kept):
                socket.send_fds(proxy if source is self.launcher else self.launcher, [message], descriptors)
        except OSError:
            return False
        for descriptor in descriptors:
            socket.close(descriptor)
        return bool(message)

    kept = {"BUDGET", "ANSWER"}

    def send(self, kind, *fields):
        self.launcher.send(encode(kind, *fields))

    def hang_up(self):
        self.launcher.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
