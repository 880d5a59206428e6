"""The link to one `netpolicy session`. Whichever thread is waiting reads for all, so a lone caller needs no other."""
from __future__ import annotations

import atexit
import collections
import contextlib
import itertools
import json
import math
import os
import select
import socket
import subprocess
import threading
import time
from typing import Any, Callable

from . import _netpolicy
from ._cancellation import checkpoint
from ._errors import ProtocolError, SandboxGoneError, StartError

PROTOCOL = 1
READ_SIZE = 1 << 16
CLOSING_SECONDS = 60
LAST_WORDS_SECONDS = 3
LINE_LIMIT = 8 << 20


class Inbox:
    """What has come for one command. Output beyond `room` is dropped, so a sandbox cannot fill our memory."""

    def __init__(self, room: float = math.inf) -> None:
        self.output: collections.deque[tuple[str, bytes]] = collections.deque()
        self.room = room
        self.is_input_pending = False
        self.is_background = False
        self.refusals: dict[str, Any] | None = None
        self.ending: dict[str, Any] | None = None

    def report(self) -> None:
        """Logs what netpolicy said of a command whose result nobody will see."""
        if self.ending:
            _netpolicy.report(self.ending["messages"])
            _netpolicy.report(self.ending["advice"])


class Session:
    def __init__(self, arguments: list[str]) -> None:
        # In a session of its own, so that Ctrl-C at the terminal is the caller's to handle.
        self._child = subprocess.Popen([_netpolicy.program(), "session", *arguments], bufsize=0, start_new_session=True,
                                       stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        assert self._child.stdin and self._child.stdout and self._child.stderr
        self._requests, self._replies, self._errors = self._child.stdin, self._child.stdout, self._child.stderr
        os.set_blocking(self._requests.fileno(), False)
        self._poll = select.poll()
        self._poll.register(self._replies, select.POLLIN)
        self._bell, self._ringing = socket.socketpair(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
        self._poll.register(self._ringing, select.POLLIN)
        self._state = threading.Condition()
        self._reader: int | None = None
        self._writing = threading.RLock()
        self._received = bytearray()
        self._unsent = bytearray()
        self._ids = itertools.count(1)
        self._inboxes: dict[int, Inbox] = {}
        self._greeting: dict[str, Any] = {}
        self.is_over = False
        self.env: dict[str, str] = {}
        open_sessions.add(self)
        self._said: collections.deque[str] = collections.deque(maxlen=50)
        self._relay = threading.Thread(target=self._relay_errors, name="credproxy messages", daemon=True)
        self._relay.start()
        try:
            self.description = self._await_greeting()
        except BaseException:
            self._child.terminate()
            self.close()
            raise

    def _say(self, messages: str) -> None:
        self._said.extend(messages.splitlines())
        _netpolicy.report(messages)

    def _relay_errors(self) -> None:
        with open(self._errors.fileno(), errors="replace", closefd=False) as lines, self._errors:
            for line in lines:
                self._say(line)

    def _await_greeting(self) -> dict[str, Any]:
        with contextlib.suppress(SandboxGoneError):
            self.wait(lambda: self._greeting)
        if self._greeting.get("type") != "ready":
            self._relay.join(CLOSING_SECONDS)
            lines = dict.fromkeys(filter(None, [*self._said, self._greeting.get("message")]))
            raise StartError("\n".join(lines) or "netpolicy ended without a word")
        if self._greeting["protocol"] != PROTOCOL:
            raise ProtocolError(f"netpolicy speaks protocol {self._greeting['protocol']} and this package {PROTOCOL}: "
                                "install both from one release")
        return dict(self._greeting["sandbox"])

    def _gone(self) -> SandboxGoneError:
        return SandboxGoneError("\n".join(["the sandbox has ended, or was closed", *self._said]))

    def has_sandbox(self) -> bool:
        """Finds out by joining it once more, which runs nothing inside."""
        try:
            Session([self.description["id"]]).close()
        except StartError as error:
            self._said.extend(str(error).splitlines())
            return False
        return True

    def open(self, inbox: Inbox) -> int:
        number = next(self._ids)
        self._inboxes[number] = inbox
        return number

    def send(self, header: dict[str, Any], body: bytes = b"") -> None:
        line = json.dumps(header).encode()
        if len(line) > LINE_LIMIT:
            raise ValueError(f"a command and its variables may take {LINE_LIMIT} bytes: send more as input or a file")
        with self._writing:
            if self.is_over or self._requests.closed:
                raise self._gone()
            # What an interrupted caller left unsent goes first, which keeps the frames whole.
            self._unsent += line + b"\n" + body
            while self._unsent:
                try:
                    # One call into C, so that no KeyboardInterrupt falls between writing bytes and noting that.
                    counts = map(os.write, [self._requests.fileno()], [self._unsent])
                    any(map(self._unsent.__delitem__, map(slice, counts)))
                except BlockingIOError:
                    self._await_room()
                except BrokenPipeError:
                    self.wait(lambda: False, CLOSING_SECONDS)
                    raise self._gone() from None

    def _await_room(self) -> None:
        poll = select.poll()
        poll.register(self._requests, select.POLLOUT)
        poll.register(self._replies, select.POLLIN)
        if self._requests.fileno() not in dict(poll.poll()):
            self.wait(lambda: False, 0)

    def _wake(self) -> None:
        with self._state, contextlib.suppress(OSError):  # A bell that is full or closed needs no ringing.
            self._state.notify_all()
            self._bell.send(b"!")

    def wait(self, is_done: Callable[[], object], timeout: float | None = None) -> bool:
        """Returns false if the time ran out first."""
        deadline = None if timeout is None else time.monotonic() + timeout
        me = threading.get_ident()
        while True:
            left = None if deadline is None else max(0, deadline - time.monotonic())
            try:
                with self._state:
                    if is_done():
                        return True
                    if self.is_over:
                        raise self._gone()
                    checkpoint(self._wake)
                    if self._reader in (None, me):  # A KeyboardInterrupt may have cut the `finally` short.
                        self._reader = me
                    else:
                        self._state.wait(left)
                if self._reader == me:
                    self._read(left)
            finally:
                if self._reader == me:
                    with self._state:
                        self._reader = None
                        self._state.notify_all()
            if left == 0:
                return bool(is_done())

    def _read(self, timeout: float | None) -> None:
        if self._deliver():
            return
        ready = dict(self._poll.poll(None if timeout is None else min(timeout, CLOSING_SECONDS) * 1000))
        if self._ringing.fileno() in ready:
            self._ringing.recv(READ_SIZE)
        if self._replies.fileno() not in ready:
            return
        before = len(self._received)
        # One call into C, as in send().
        any(map(self._received.extend, map(os.read, [self._replies.fileno()], [READ_SIZE])))
        self.is_over = len(self._received) == before
        self._deliver()

    def _deliver(self) -> bool:
        has_delivered = False
        while start := self._received.find(b"\n") + 1:
            header = json.loads(self._received[:start].decode(errors="replace"))
            end = start + header.get("size", 0)
            if len(self._received) < end:
                break
            inbox = self._inboxes.get(header.get("id"))
            if inbox and header["type"] in ("stdout", "stderr"):
                piece = header["type"], bytes(self._received[start:end])
                # No call from here to the `del`, or a KeyboardInterrupt could have the piece delivered twice.
                inbox.room -= end - start
                inbox.output += [piece] if inbox.room >= 0 else []
            else:
                self._note(header, inbox)
            del self._received[:end]
            has_delivered = True
        return has_delivered

    def _note(self, header: dict[str, Any], inbox: Inbox | None) -> None:
        kind = header["type"]
        if kind in ("ready", "failed") and not self._greeting:
            self._greeting = header
        elif kind in ("closed", "failed"):
            self._say(header.get("messages") or header.get("message") or "")
        elif inbox and kind == "ended":
            inbox.ending = header
            del self._inboxes[header["id"]]
        elif inbox and kind == "refusals":
            inbox.refusals = header
        elif inbox and kind == "taken":
            inbox.is_input_pending = False

    def _end_background(self) -> None:
        """netpolicy reports a command's refusals when it ends, which must be before the session does."""
        running = {number: inbox for number, inbox in self._inboxes.copy().items() if inbox.is_background}
        for number in running:
            self.send({"type": "cancel", "id": number})
        self.wait(lambda: all(inbox.ending for inbox in running.values()), LAST_WORDS_SECONDS)
        for inbox in running.values():
            inbox.report()

    def close(self, kills: bool = False) -> None:
        if self not in open_sessions:
            return
        with contextlib.suppress(SandboxGoneError):
            self._end_background()
            if kills:
                self.send({"type": "kill"})
        with self._writing:
            self._requests.close()
        with contextlib.suppress(SandboxGoneError):
            self.wait(lambda: False, CLOSING_SECONDS)
            self._child.kill()
            self.wait(lambda: False)
        self._child.wait()
        self._relay.join(CLOSING_SECONDS)
        self._release()

    def _release(self) -> None:
        self.is_over = True
        self._requests.close()
        self._replies.close()
        self._bell.close()
        self._ringing.close()
        open_sessions.discard(self)

    def disown(self) -> None:
        """In a fork, which must neither keep the sandbox alive nor talk over its parent."""
        self._state, self._writing, self._reader = threading.Condition(), threading.RLock(), None
        self._said.append("a fork cannot use its parent's Sandbox object: use Sandbox.connect")
        self._release()


def for_all(action: Callable[[Session], None]) -> None:
    for session in open_sessions.copy():
        action(session)


open_sessions: set[Session] = set()
atexit.register(for_all, Session.close)
os.register_at_fork(after_in_child=lambda: for_all(Session.disown))
