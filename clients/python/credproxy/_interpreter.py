"""The client of _inside/interpreter.py."""
from __future__ import annotations

import contextlib
import json
import pathlib
import secrets
import signal
import threading
import time
from dataclasses import dataclass, field, replace
from typing import Any

from ._cancellation import Cancelled, holding
from ._errors import SandboxError, SandboxGoneError
from ._options import milliseconds
from ._process import STREAMS, Process
from ._session import Session

PROGRAM = pathlib.Path(__file__).parent / "_inside/interpreter.py"
GRACE_SECONDS = 2
CANNOT_RUN = 126, 127
MAX_OUTPUT = 64 << 20


@dataclass(frozen=True)
class Evaluation:
    status: str
    stdout: str
    stderr: str
    value: str | None
    error: dict[str, str] | None
    denied: list[dict[str, Any]] = field(default_factory=list)
    advice: str = ""


class Interpreter:
    """A Python inside the sandbox. After a call with the status "died", the next starts a new one."""

    def __init__(self, session: Session, python: str) -> None:
        self._session = session
        self._command = [python, "-u", "-c", PROGRAM.read_text("utf-8")]
        self._process: Process | None = None
        self._output = {stream: bytearray() for stream in STREAMS}
        self._turn = threading.Lock()
        self._has_answered = False
        self._untold_death: Evaluation | None = None

    def __enter__(self) -> Interpreter:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def run(self, code: str, timeout: float | None = None) -> Evaluation:
        marker = secrets.token_hex(16)
        request = {"code": code, "marker": marker, "timeout_ms": None if timeout is None else milliseconds(timeout)}
        with holding(self._turn):
            death, self._untold_death = self._untold_death, None
            if death:
                return death
            if self._process is None:
                self._process = Process(self._session, self._command, has_input=True, is_background=True,
                                        raw_room=MAX_OUTPUT)
            process, had_variables = self._process, self._has_answered
            try:
                process.write(json.dumps(request) + "\n")
                patience = None if timeout is None else timeout + GRACE_SECONDS
                evaluation = self._collect(process, marker.encode(), patience)
            except (KeyboardInterrupt, Cancelled):
                evaluation = self._interrupt(process, marker)
                self._untold_death = evaluation if evaluation.status == "died" and had_variables else None
                raise
            denied, advice = process._take_refusals()
            return replace(evaluation, denied=denied, advice=advice)

    def _interrupt(self, process: Process, marker: str) -> Evaluation:
        def withdraw() -> None:
            with contextlib.suppress(SandboxGoneError):
                process.write("\n" + json.dumps({"marker": marker}) + "\n")
                process.signal(signal.SIGURG)

        # In a thread, since an interpreter that is stuck may not read.
        writer = threading.Thread(target=withdraw, daemon=True)
        writer.start()
        evaluation = self._collect(process, marker.encode(), GRACE_SECONDS)
        writer.join(GRACE_SECONDS)
        return self._died("the interpreter stopped reading") if writer.is_alive() else evaluation

    def _collect(self, process: Process, marker: bytes, timeout: float | None) -> Evaluation:
        deadline = None if timeout is None else time.monotonic() + timeout
        stdout, stderr = self._output.values()
        places = {stream: output.find(marker) for stream, output in self._output.items()}
        try:
            while min(places.values()) < 0 or (end := stdout.find(b"\n", places["stdout"])) < 0:
                if deadline is not None and time.monotonic() > deadline:
                    raise TimeoutError
                piece = process._take(None if deadline is None else max(0, deadline - time.monotonic()))
                if piece is None:
                    result = process.wait()
                    if not self._has_answered and result.exit_code in CANNOT_RUN:
                        self.close()
                        raise SandboxError(f"the sandbox cannot run {self._command[0]}: use an image that has it, "
                                           f"or name another\n{stderr.decode(errors='replace')}".rstrip())
                    return self._died(result.failure or f"the interpreter exited with {result.exit_code}")
                stream, data = piece
                self._output[stream] += data
                if places[stream] < 0:
                    places[stream] = self._output[stream].find(marker, -len(data) - len(marker))
            reply = json.loads(stdout[places["stdout"] + len(marker):end])
            texts = [self._output[stream][:places[stream]].decode(errors="replace") for stream in STREAMS]
            evaluation = Evaluation(reply["status"], texts[0], texts[1], reply["value"], reply["error"])
        except TimeoutError:
            return self._died("the code did not stop when it was interrupted")
        except OverflowError:
            return self._died(f"the code printed more than {MAX_OUTPUT >> 20} MiB")
        except (ValueError, KeyError, TypeError):
            return self._died("the interpreter's answer was garbled")
        del stdout[:end + 1], stderr[:places["stderr"] + len(marker)]
        process._inbox.room = MAX_OUTPUT
        self._has_answered = True
        return evaluation

    def _died(self, cause: str) -> Evaluation:
        stdout, stderr = (output.decode(errors="replace") for output in self._output.values())
        self.close()
        error = {"name": "InterpreterDied", "message": f"{cause}, and its variables are lost", "traceback": ""}
        return Evaluation("died", stdout, stderr, None, error)

    def close(self) -> None:
        process, self._process = self._process, None
        self._output = {stream: bytearray() for stream in STREAMS}
        self._has_answered = False
        if process:
            process._abandon()
