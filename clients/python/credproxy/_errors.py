from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._process import Result


class SandboxError(Exception):
    """The base of this package's errors."""


class NotInstalledError(SandboxError):
    """netpolicy is not on the PATH."""


class ProtocolError(SandboxError):
    """netpolicy and this package are of versions that do not fit."""


class StartError(SandboxError):
    """The sandbox could not be started or joined."""


class SandboxGoneError(SandboxError):
    """The sandbox has ended, or was closed. `result` has what a command printed until then."""

    def __init__(self, message: str, result: Result | None = None) -> None:
        super().__init__(message)
        self.result = result


class CommandError(SandboxError):
    """A command that was run with `check` did not succeed."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        result = self.result
        heading = f"the command ended with status {result.status} and exit code {result.exit_code}"
        parts = heading, result.stderr[-2000:], result.messages, result.advice
        return "\n".join(part.rstrip() for part in parts if part)
