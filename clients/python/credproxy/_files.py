"""A sandbox's files, through the commands that are built into its init."""
from __future__ import annotations

import errno
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass

from . import _netpolicy
from ._errors import CommandError
from ._options import Path
from ._process import Process, to_bytes
from ._session import Session

FIRST_STATUS_PAST_ERRNO = 120
MAX_READ = 256 << 20


@dataclass(frozen=True)
class FileInfo:
    name: str
    type: str
    size: int
    mode: int
    modified: float


class Files:
    def __init__(self, session: Session) -> None:
        self._session = session

    def _call(self, operation: str, path: Path, *arguments: str, data: bytes | None = None) -> bytes:
        command = [f"netpolicy:{operation}", path, *arguments]
        try:
            result = Process(self._session, command, has_input=data is not None, raw_room=MAX_READ)._finish(data)
        except OverflowError:
            raise OSError(errno.EFBIG, f"Larger than {MAX_READ >> 20} MiB, so use download()", path) from None
        _netpolicy.report(result.messages)
        if 0 < result.exit_code < FIRST_STATUS_PAST_ERRNO:
            raise OSError(result.exit_code, os.strerror(result.exit_code), os.fspath(path))
        if result.status != "success":
            raise CommandError(result)
        return result.stdout_bytes

    def read(self, path: Path) -> bytes:
        return self._call("read", path)

    def read_text(self, path: Path, encoding: str = "utf-8") -> str:
        return self.read(path).decode(encoding)

    def write(self, path: Path, data: str | bytes, mode: int | None = None) -> None:
        data = to_bytes(data)
        # With the size, input that is cut short by this program's death does not replace the file.
        self._call("write", path, "" if mode is None else f"{mode:o}", str(len(data)), data=data)

    def list(self, path: Path = ".") -> Sequence[FileInfo]:
        return [FileInfo(**entry) for entry in json.loads(self._call("list", path))]

    def stat(self, path: Path) -> FileInfo:
        return FileInfo(**json.loads(self._call("stat", path)))

    def exists(self, path: Path) -> bool:
        try:
            self.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return False
        return True

    def mkdir(self, path: Path) -> None:
        self._call("mkdir", path)

    def remove(self, path: Path) -> None:
        self._call("remove", path)

    def upload(self, source: Path, target: Path = "") -> None:
        _netpolicy.call("cp", self._outside(source), self._inside(target))

    def download(self, source: Path, target: Path, max_size: int | str | None = None) -> None:
        limit = [] if max_size is None else [f"--max-size={max_size}"]
        _netpolicy.call("cp", *limit, self._inside(source), self._outside(target))

    def _inside(self, path: Path) -> str:
        return f"{self._session.description['id']}:{os.fspath(path)}"

    @staticmethod
    def _outside(path: Path) -> str:
        """An absolute path cannot be taken for a flag, or for a sandbox's name and a colon."""
        if not os.fspath(path):
            raise ValueError("the path on the host is empty")
        return os.path.join(os.getcwd(), path)
