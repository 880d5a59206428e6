from __future__ import annotations

import json
import threading
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from . import _netpolicy
from ._errors import CommandError
from ._files import Files
from ._interpreter import Interpreter
from ._options import Options, Path, flags
from ._process import Listener, Process, Result, to_bytes
from ._session import Session

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Sandbox:
    """Starts a sandbox, which ends with its `with` block or this process unless it is kept."""

    def __init__(self, *, keep: bool = False, **options: Unpack[Options]) -> None:
        self._attach(["--new", *(["--keep"] if keep else []), *flags(options)])

    @classmethod
    def connect(cls, id_or_name: str) -> Sandbox:
        """Joins a running sandbox, which goes on when it is closed."""
        if id_or_name.startswith("-"):
            raise ValueError(f"{id_or_name!r} would be taken for a flag, so give the sandbox's id")
        sandbox = cls.__new__(cls)
        sandbox._attach([id_or_name])
        return sandbox

    def _attach(self, arguments: list[str]) -> None:
        self._session = Session(arguments)
        description = self._session.description
        self.id: str = description["id"]
        self.name: str | None = description.get("name")
        self.ports: dict[int, int] = {int(inside): host for inside, host in description["ports"].items()}
        self.files = Files(self._session)

    def __enter__(self) -> Sandbox:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def run(self, command: str | Sequence[Path], *, cwd: Path | None = None, env: Mapping[str, str] | None = None,
            input: str | bytes | None = None, timeout: float | None = None, check: bool = False,
            on_stdout: Listener = None, on_stderr: Listener = None) -> Result:
        """Runs a string with the shell, or a list as it is. Any exception on the way ends the command."""
        data = None if input is None else to_bytes(input)
        process = Process(self._session, command, cwd=cwd, env=env, timeout=timeout, has_input=data is not None)
        result = process._finish(data, on_stdout, on_stderr)
        if check and result.status != "success":
            raise CommandError(result)
        return result

    def spawn(self, command: str | Sequence[Path], *, cwd: Path | None = None, env: Mapping[str, str] | None = None,
              timeout: float | None = None) -> Process:
        """Starts a command in the background, with its input open."""
        process = Process(self._session, command, cwd=cwd, env=env, timeout=timeout, has_input=True,
                          is_background=True)
        threading.Thread(target=process._drain, name="credproxy output", daemon=True).start()
        return process

    def interpreter(self, python: str = "python3") -> Interpreter:
        return Interpreter(self._session, python)

    def port(self, inside: int) -> int:
        if inside not in self.ports:
            raise ValueError(f"port {inside} is not published: start the sandbox with publish=[{inside}]")
        return self.ports[inside]

    def url(self, inside: int) -> str:
        return f"http://127.0.0.1:{self.port(inside)}"

    def snapshot(self, image: str, *, replace: bool = False) -> str:
        """Saves the sandbox's files as an image, and returns its digest."""
        return _netpolicy.call("snapshot", *(["--replace"] if replace else []), "--", self.id, image)

    def usage(self) -> dict[str, Any] | None:
        """What its calls to models have used so far, or None if it has made none."""
        control = self._session.description.get("control")
        status = _netpolicy.call("status", "--json", f"--sandbox={self.id}", *flags({"proxy": control}),
                                 name="credproxy")
        sandboxes = json.loads(status)["proxies"][0]["sandboxes"]
        usage: dict[str, Any] | None = next(box["usage"] for box in sandboxes if box["id"] == self.id)
        return usage

    def kill(self) -> None:
        """Ends the sandbox, also a kept or joined one."""
        was_over = self._session.is_over
        self._session.close(kills=True)
        if was_over and self._session.has_sandbox():
            _netpolicy.call("kill", self.id)

    def close(self) -> None:
        self._session.close()
