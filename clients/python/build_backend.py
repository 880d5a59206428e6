"""Builds the wheel and the source archive (PEP 517). As a program, it writes both to the folder that it is given."""
from __future__ import annotations

import base64
import hashlib
import io
import re
import sys
import tarfile
import zipfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
EARLIEST_ZIP_TIME = 315532800
METADATA = """\
Metadata-Version: 2.2
Name: credproxy
Version: {}
Summary: Sandboxes for AI agents, whose only way out is a proxy that adds credentials
Requires-Python: >=3.9
Classifier: Operating System :: POSIX :: Linux
Classifier: Typing :: Typed
"""
WHEEL = b"Wheel-Version: 1.0\nGenerator: credproxy\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def version() -> str:
    """A source archive has it in PKG-INFO, and a checkout in the changelog's top heading."""
    source = HERE / "PKG-INFO" if (HERE / "PKG-INFO").exists() else HERE / "../../CHANGELOG.md"
    return str(re.findall(r"^(?:Version:|##) (\d\S*)", source.read_text("utf-8"), re.M)[0])


def contents(*patterns: str) -> dict[str, bytes]:
    return {str(path.relative_to(HERE)): path.read_bytes()
            for pattern in ("credproxy/**/*.py", "credproxy/py.typed", *patterns)
            for path in sorted(HERE.glob(pattern))}


def record_line(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
    return f"{name},sha256={digest},{len(data)}\n"


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    stem = f"credproxy-{version()}"
    info, archive_name = f"{stem}.dist-info", f"{stem}-py3-none-any.whl"
    files = {**contents(), f"{info}/METADATA": METADATA.format(version()).encode(), f"{info}/WHEEL": WHEEL}
    files[f"{info}/RECORD"] = "".join([*map(record_line, files, files.values()), f"{info}/RECORD,,\n"]).encode()
    with zipfile.ZipFile(Path(wheel_directory, archive_name), "w") as archive:
        for name, data in files.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o100644 << 16
            archive.writestr(member, data, zipfile.ZIP_DEFLATED)
    return archive_name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    stem = f"credproxy-{version()}"
    files = {**contents("pyproject.toml", "build_backend.py"), "PKG-INFO": METADATA.format(version()).encode()}
    with tarfile.open(Path(sdist_directory, f"{stem}.tar.gz"), "w:gz") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(f"{stem}/{name}")
            member.size, member.mtime = len(data), EARLIEST_ZIP_TIME
            archive.addfile(member, io.BytesIO(data))
    return f"{stem}.tar.gz"


if __name__ == "__main__":
    print(build_wheel(sys.argv[1]), build_sdist(sys.argv[1]), sep="\n")
