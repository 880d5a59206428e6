"""Lets asyncio stop a blocking call in another thread, which sees that much as the main thread sees Ctrl-C."""
from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Callable

LOCK_POLL_SECONDS = 0.05


class Cancelled(BaseException):
    pass


class Scope:
    def __init__(self) -> None:
        self.is_due = False
        self.wake: Callable[[], object] = lambda: None

    def cancel(self) -> None:
        self.is_due = True
        self.wake()


current: ContextVar[Scope | None] = ContextVar("credproxy", default=None)


def checkpoint(wake: Callable[[], object] = lambda: None) -> None:
    """Comes before each wait, with a way to end that wait. It raises only once, so that cleaning up can wait too."""
    if scope := current.get():
        scope.wake = wake
        if scope.is_due:
            scope.is_due = False
            raise Cancelled


@contextlib.contextmanager
def holding(lock: threading.Lock) -> Iterator[None]:
    while not lock.acquire(timeout=LOCK_POLL_SECONDS):
        checkpoint()
    try:
        yield
    finally:
        lock.release()
