"""Finds and runs netpolicy."""
import logging
import shutil
import subprocess

from ._cancellation import checkpoint
from ._errors import NotInstalledError, SandboxError

log = logging.getLogger("credproxy")


def program() -> str:
    path = shutil.which("netpolicy")
    if path is None:
        raise NotInstalledError("netpolicy is not on the PATH: install credproxy's programs, which this package runs")
    return path


def report(messages: str) -> None:
    for line in messages.splitlines():
        log.warning("%s", line)


def call(*arguments: str) -> str:
    with subprocess.Popen([program(), *arguments], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, errors="replace") as child:
        try:
            checkpoint(child.terminate)
            output, messages = child.communicate()
        finally:
            child.terminate()
    if child.returncode != 0:
        raise SandboxError(messages.strip() or f"netpolicy {arguments[0]} exited with {child.returncode}")
    report(messages)
    return output.strip()
