"""One command in a sandbox, and its result."""
from __future__ import annotations

import codecs
import collections
import contextlib
import math
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from signal import NSIG
from typing import Any, Callable, Optional

from ._cancellation import holding
from ._errors import SandboxGoneError
from ._options import Path, assignments, milliseconds
from ._session import Inbox, Session

INPUT_FRAME_SIZE = 1 << 20
STREAMS = "stdout", "stderr"
Decoder = codecs.getincrementaldecoder("utf-8")
Listener = Optional[Callable[[str], object]]


@dataclass(frozen=True)
class Result:
    stdout_bytes: bytes
    stderr_bytes: bytes
    status: str
    exit_code: int
    truncated: bool
    duration_ms: float
    cpu_ms: float
    memory_peak_bytes: int
    denied: list[dict[str, Any]]
    advice: str
    messages: str
    failure: str | None

    @property
    def stdout(self) -> str:
        return self.stdout_bytes.decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self.stderr_bytes.decode(errors="replace")


ENDING_FIELDS = list(Result.__annotations__)[len(STREAMS):]


def to_bytes(data: str | bytes) -> bytes:
    if isinstance(data, str):
        return data.encode()
    return data if isinstance(data, bytes) else memoryview(data).tobytes()


class Process:
    """A running command. As a context manager, it ends the command at the end of the block."""

    def __init__(self, session: Session, command: str | Sequence[Path], *, cwd: Path | None = None,
                 env: Mapping[str, str] | None = None, timeout: float | None = None, has_input: bool = False,
                 is_background: bool = False, raw_room: float | None = None) -> None:
        """`raw_room` replaces the sandbox's limit on output."""
        words = ["sh", "-c", "--", command] if isinstance(command, str) else [os.fsdecode(word) for word in command]
        request: dict[str, Any] = {"type": "run", "command": words, "input": has_input}
        if raw_room is not None:
            request["raw"] = True
        if cwd is not None:
            request["cwd"] = os.fsdecode(cwd)
        if env or session.env:
            request["env"] = assignments({**session.env, **(env or {})})
        if timeout is not None:
            request["timeout_ms"] = milliseconds(timeout)
        for text in (*words, request.get("cwd", ""), *request.get("env", ())):
            if b"\0" in text.encode():
                raise ValueError("a command, its folder and its variables cannot hold a null byte")
        if not words:
            raise ValueError("the command is empty")
        self._session = session
        self._inbox = Inbox(math.inf if raw_room is None else raw_room)
        self._inbox.is_background = is_background
        self._id = session.open(self._inbox)
        self._has_input = has_input
        self._texts: collections.deque[tuple[str, str]] = collections.deque()
        self._kept = {stream: bytearray() for stream in STREAMS}
        self._decoders = {stream: Decoder("replace") for stream in STREAMS}
        self._writing, self._taking = threading.Lock(), threading.Lock()
        try:
            session.send({**request, "id": self._id})
        except BaseException:
            # It is not known whether the request went out, so no answer is awaited.
            with contextlib.suppress(SandboxGoneError):
                self._tell("cancel")
            raise

    def __enter__(self) -> Process:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def _tell(self, kind: str, body: bytes = b"", **fields: int) -> None:
        if self._inbox.ending is None:
            self._session.send({"type": kind, "id": self._id, **fields}, body)

    def write(self, data: str | bytes) -> None:
        """Returns once all is in the command's pipe, or the command has ended."""
        data = to_bytes(data)
        inbox = self._inbox
        with holding(self._writing):
            if not self._has_input:
                raise ValueError("the command's input has been ended")
            for start in range(0, len(data), INPUT_FRAME_SIZE):
                part = data[start:start + INPUT_FRAME_SIZE]
                self._await_taken()
                inbox.is_input_pending = True
                self._tell("input", part, size=len(part))
            self._await_taken()

    def _await_taken(self) -> None:
        self._session.wait(lambda: not self._inbox.is_input_pending or self._inbox.ending)

    def end_input(self) -> None:
        with holding(self._writing):
            self._has_input = False
            self._tell("end_input")

    def signal(self, number: int) -> None:
        if not 0 < number < NSIG:
            raise ValueError(f"there is no signal {number}")
        self._tell("signal", signal=int(number))

    def kill(self) -> None:
        """Ends all of the command's processes, also those that it left behind, and waits for that."""
        with contextlib.suppress(SandboxGoneError):
            self._tell("cancel")
            self._session.wait(lambda: self._inbox.ending)
            ending: Any = self._inbox.ending
            # The command may have ended by itself before it could be cancelled.
            if ending["serial"]:
                Process(self._session, ["netpolicy:end", str(ending["serial"])])._await(lambda: False, None)

    def _take_refusals(self) -> tuple[list[dict[str, Any]], str]:
        """`denied` and `advice` since the last call."""
        inbox = self._inbox
        inbox.refusals = None
        self._tell("refusals")
        self._session.wait(lambda: inbox.refusals or inbox.ending)
        answer: Any = inbox.refusals or inbox.ending
        return answer["denied"], answer["advice"]

    def _await(self, is_done: Callable[[], object], timeout: float | None) -> None:
        inbox = self._inbox
        if not self._session.wait(lambda: is_done() or inbox.ending or inbox.room < 0, timeout):
            raise TimeoutError("the command is still running")
        if inbox.room < 0:
            raise OverflowError("the command's output is too large")

    def _take(self, timeout: float | None = None) -> tuple[str, bytes] | None:
        """The next piece of output, which is not kept for the result, or None after the last."""
        self._await(lambda: self._inbox.output, timeout)
        return self._inbox.output.popleft() if self._inbox.output else None

    def _await_text(self) -> bool:
        """Returns false once the command has ended and all its text has been popped."""
        while not self._texts:
            self._await(lambda: self._inbox.output, None)
            with self._taking:
                has_ended = self._inbox.ending is not None
                pieces = [self._inbox.output.popleft() for _ in range(len(self._inbox.output))]
                for stream, data in pieces:
                    self._kept[stream] += data
                texts = [(stream, self._decoders[stream].decode(data)) for stream, data in pieces]
                if has_ended:
                    texts += [(stream, self._decoders[stream].decode(b"", True)) for stream in STREAMS]
                self._texts.extend(pair for pair in texts if pair[1])
            if has_ended:
                return bool(self._texts)
        return True

    def _pop_text(self) -> tuple[str, str] | None:
        with self._taking:
            return self._texts.popleft() if self._texts else None

    def stream(self) -> Iterator[tuple[str, str]]:
        """Yields ("stdout" or "stderr", text) in whole characters, until the command ends."""
        while self._await_text():
            yield from iter(self._pop_text, None)

    def _drain(self) -> None:
        """For a thread, so that a background command is not held up while nobody asks for its output."""
        with contextlib.suppress(SandboxGoneError):
            self._await(lambda: False, None)

    def wait(self, timeout: float | None = None) -> Result:
        """Raises TimeoutError if the time runs out, which leaves the command running."""
        self._await(lambda: False, timeout)
        ending: Any = self._inbox.ending
        with self._taking:
            stdout, stderr = (b"".join([self._kept[stream], *(data for name, data in self._inbox.output
                                                              if name == stream)]) for stream in STREAMS)
        result = Result(stdout, stderr, *(ending[field] for field in ENDING_FIELDS))
        if result.failure and not self._session.has_sandbox():
            raise SandboxGoneError(result.messages.strip(), result)
        return result

    def _feed(self, data: bytes) -> None:
        with contextlib.suppress(SandboxGoneError):  # The wait for the result reports it.
            self.write(data)
            self.end_input()

    def _finish(self, data: bytes | None, on_stdout: Listener = None, on_stderr: Listener = None) -> Result:
        try:
            if not (on_stdout or on_stderr):
                if data is not None:
                    self._feed(data)
                return self.wait()
            if data is not None:
                threading.Thread(target=self._feed, args=[data], daemon=True).start()
            for stream, text in self.stream():
                if listener := on_stdout if stream == "stdout" else on_stderr:
                    listener(text)
            return self.wait()
        except SandboxGoneError:
            raise
        except BaseException:
            self._abandon()
            raise

    def _abandon(self) -> None:
        self.kill()
        self._inbox.report()
