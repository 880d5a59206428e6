"""Runs pieces of Python in one namespace. A client starts it in a sandbox as `python3 -u -c SOURCE`.

A request is one line of JSON on standard input: {"code", "marker", "timeout_ms" (optional)}. What the code and its
children print goes to the usual streams. The marker, which the client picks at random, then ends the call's part of
both. On standard output it is followed by one line of JSON:

    {"status": "success|error|timeout|interrupted", "value": null or the repr of a last expression,
     "error": null or {"name", "message", "traceback"}}

A time-out or SIGINT raises KeyboardInterrupt in the code. The client must end code that does not yield to that.

A client's own SIGINT could come too early, or hit the next call. So it withdraws a call by a newline and a request
with only that call's marker, and then sends SIGURG, which only makes this program look. That also gets an answer for
a request that was cut short or never sent.
"""
# flake8: noqa: E402
from __future__ import annotations

import sys

# The working folder is for the code's imports, and may hold a token.py or json.py that would break these.
SEARCH_PATH, sys.path = sys.path, [folder for folder in sys.path if folder]

import ast
import contextlib
import io
import json
import linecache
import os
import signal
import traceback
import types
from collections.abc import Iterator
from typing import Any

sys.path = SEARCH_PATH

CALL_PREFIX = "<call "
INTERRUPTIONS: dict[int, str] = {signal.SIGINT: "interrupted", signal.SIGALRM: "timeout"}


def evaluate(code: str, name: str, namespace: dict[str, Any]) -> str | None:
    # Lets tracebacks and `inspect` show the lines, also from later calls.
    linecache.cache[name] = (len(code), None, [line + "\n" for line in code.split("\n")], name)
    module = ast.parse(code, name)
    last = module.body[-1] if module.body else None
    expression = None
    if isinstance(last, ast.Expr):
        module.body.pop()
        expression = compile(ast.Expression(last.value), name, "eval", dont_inherit=True)
    exec(compile(module, name, "exec", dont_inherit=True), namespace)
    value = eval(expression, namespace) if expression else None
    return None if value is None else repr(value)


def describe(error: BaseException) -> dict[str, str]:
    """The traceback leaves out this program's own frames, at both ends."""
    report = traceback.TracebackException.from_exception(error)
    while report.stack and not report.stack[0].filename.startswith(CALL_PREFIX):
        del report.stack[0]
    if report.stack and report.stack[-1].name == Interpreter.interrupt.__name__ and type(error) is KeyboardInterrupt:
        del report.stack[-1]
    try:
        message = str(error)
    except Exception:
        message = "<str() failed>"
    return {"name": type(error).__name__, "message": message, "traceback": "".join(report.format())}


def system(command: Any) -> int:
    """Replaces os.system, whose wait no signal interrupts, so that a time-out would cost the variables."""
    child = os.posix_spawn("/bin/sh", ["sh", "-c", command], os.environ, setpgroup=0)
    try:
        return os.waitpid(child, 0)[1]
    except KeyboardInterrupt:
        os.killpg(child, signal.SIGKILL)
        os.waitpid(child, 0)
        raise


class Interpreter:
    def __init__(self, requests: io.BufferedReader) -> None:
        self.requests = requests
        # A real __main__, so that pickle and multiprocessing find what the code defines.
        self.module = sys.modules["__main__"] = types.ModuleType("__main__")
        self.own_id = os.getpid()
        self.calls = 0
        self.is_running = False
        self.interruption: str | None = None

    def interrupt(self, number: int, _frame: object) -> None:
        if self.is_running:
            self.interruption = INTERRUPTIONS[number]
            raise KeyboardInterrupt

    def is_withdrawn(self) -> bool:
        """Leaves the pipe non-blocking."""
        os.set_blocking(self.requests.fileno(), False)
        return self.requests.peek(1).startswith(b"\n")

    def look_for_withdrawal(self, _number: int, _frame: object) -> None:
        if self.is_running and os.getpid() == self.own_id and self.is_withdrawn():
            os.killpg(0, signal.SIGINT)

    def call(self, code: str | None, timeout_ms: float) -> dict[str, Any]:
        self.calls += 1
        self.interruption = None
        # Each time, since earlier code may have replaced the handlers.
        for number in INTERRUPTIONS:
            signal.signal(number, self.interrupt)
        signal.signal(signal.SIGURG, self.look_for_withdrawal)
        try:
            try:
                self.is_running = True
                if code is None or self.is_withdrawn():
                    self.interruption = "interrupted"
                    raise KeyboardInterrupt
                signal.setitimer(signal.ITIMER_REAL, timeout_ms / 1000)
                value = evaluate(code, f"{CALL_PREFIX}{self.calls}>", vars(self.module))
            finally:
                self.is_running = False
                signal.setitimer(signal.ITIMER_REAL, 0)
        except BaseException as error:
            self.is_running = False
            return {"status": self.interruption or "error", "value": None, "error": describe(error)}
        return {"status": self.interruption or "success", "value": value, "error": None}


def flush_streams() -> None:
    for stream in sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__:
        # The code may have closed or replaced any of them.
        with contextlib.suppress(Exception):
            if stream:
                stream.flush()


def unanswered(requests: io.BufferedReader) -> Iterator[dict[str, Any]]:
    last_marker = None
    for line in requests:
        try:
            request = json.loads(line)
        except ValueError:
            continue
        if "code" in request or request["marker"] != last_marker:
            last_marker = request["marker"]
            yield request
            os.set_blocking(requests.fileno(), True)  # Only here can no signal cut this short.


def serve() -> None:
    # Private copies, so that code which reads or redirects the standard streams leaves the exchange whole.
    requests, stdout, stderr = open(os.dup(0), "rb"), open(os.dup(1), "wb"), open(os.dup(2), "wb")
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.system = system
    interpreter = Interpreter(requests)
    for request in unanswered(requests):
        reply = interpreter.call(request.get("code"), request.get("timeout_ms") or 0)
        flush_streams()
        if os.getpid() != interpreter.own_id:
            os._exit(0 if reply["error"] is None else 1)  # A fork of the code must not answer too.
        for stream, ending in (stderr, ""), (stdout, json.dumps(reply) + "\n"):
            stream.write((request["marker"] + ending).encode())
            stream.flush()


if __name__ == "__main__":
    serve()
