"""Sandboxes that are started before they are needed."""
from __future__ import annotations

import collections
import threading
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING

from ._cancellation import checkpoint
from ._errors import SandboxError, SandboxGoneError, StartError
from ._netpolicy import log
from ._options import Options, assignments
from ._sandbox import Sandbox

if TYPE_CHECKING:
    from typing_extensions import Unpack

CHECK_SECONDS = 5
NOT_FOR_POOLS = "copy", "ro", "rw", "home", "env", "name", "learn", "keep"


class Pool:
    """Keeps `size` unused sandboxes ready, under gVisor unless `runtime` says otherwise."""

    def __init__(self, size: int = 2, **options: Unpack[Options]) -> None:
        if size < 1:
            raise ValueError("a pool's size must be at least 1")
        for option in NOT_FOR_POOLS:
            if options.get(option):
                raise ValueError(f"a pool's sandboxes are alike and hold nothing of yours, so it has no {option!r}: "
                                 "give files and variables to take()")
        self._size = size
        self._options = options
        self._options["runtime"] = options.get("runtime") or "gvisor"
        self._state = threading.Condition()
        self._warm = collections.deque([self._start()])
        self._taken: list[Sandbox] = []
        self._failure: Exception | None = None
        self._is_closed = False
        self._keeper = threading.Thread(target=self._keep, name="credproxy pool", daemon=True)
        self._keeper.start()

    def __enter__(self) -> Pool:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def ready(self) -> int:
        return len(self._warm)

    def _start(self) -> Sandbox:
        sandbox = Sandbox(**self._options)
        if mounts := sandbox._session.description["mounts"]:
            sandbox.close()
            raise StartError(f"the policy mounts {', '.join(mounts)}, and a pool's sandboxes hold no files of yours: "
                             "give the pool a `config` without mounts")
        return sandbox

    def _wake(self) -> None:
        with self._state:
            self._state.notify_all()

    def _has_work(self) -> bool:
        """After a failure, the next try waits for the next check or take()."""
        return self._is_closed or (len(self._warm) < self._size and not self._failure)

    def _keep(self) -> None:
        next_check = time.monotonic() + CHECK_SECONDS
        while True:
            with self._state:
                self._state.wait_for(self._has_work, next_check - time.monotonic())
                if self._is_closed:
                    return
            try:
                if time.monotonic() >= next_check:
                    next_check = time.monotonic() + CHECK_SECONDS
                    self._drop_dead()
                if len(self._warm) < self._size:
                    self._warm.append(self._start())
                    self._failure = None
            except (SandboxError, OSError) as error:
                log.warning("the pool cannot start a sandbox: %s", error)
                self._failure = error
            self._wake()

    def _drop_dead(self) -> None:
        for sandbox in self._warm.copy():
            if not sandbox._session.has_sandbox():
                with self._state:
                    if sandbox not in self._warm:
                        continue
                    self._warm.remove(sandbox)
                sandbox.close()

    def _next(self, deadline: float | None) -> Sandbox:
        with self._state:
            # A failure from before this call may have passed, so only a new one is raised.
            self._failure = None
            self._state.notify_all()
            while True:
                checkpoint(self._wake)
                if self._is_closed:
                    raise SandboxError("the pool is closed")
                if self._warm:
                    self._taken = [taken for taken in self._taken if not taken._session.is_over] + [self._warm[0]]
                    self._state.notify_all()  # The keeper has work once this lock is free.
                    return self._warm.popleft()
                if self._failure:
                    raise StartError(str(self._failure)) from self._failure
                if not self._state.wait(None if deadline is None else deadline - time.monotonic()):
                    raise TimeoutError("no sandbox was ready in time")

    def take(self, *, files: Mapping[str, str | bytes] | None = None, env: Mapping[str, str] | None = None,
             timeout: float | None = None) -> Sandbox:
        """Returns a sandbox that nobody has used, with these files and variables. Closing it destroys it."""
        assignments(env or {})
        deadline = None if timeout is None else time.monotonic() + timeout
        while True:
            sandbox = self._next(deadline)
            try:
                if self._prepare(sandbox, files or {}):
                    sandbox._session.env = dict(env or {})
                    return sandbox
            except BaseException:
                sandbox.close()
                raise
            sandbox.close()

    @staticmethod
    def _prepare(sandbox: Sandbox, files: Mapping[str, str | bytes]) -> bool:
        """Returns false if the sandbox died while it waited."""
        try:
            sandbox.files.stat("/")
        except SandboxGoneError:
            return False
        for path, data in files.items():
            sandbox.files.write(path, data)
        return True

    def close(self) -> None:
        """Ends all of its sandboxes, also those that were taken."""
        with self._state:
            self._is_closed = True
            self._state.notify_all()
        self._keeper.join()
        for sandbox in [*self._warm, *self._taken]:
            sandbox.close()
        self._warm.clear()
