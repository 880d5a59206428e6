"""Finds and runs netpolicy and credproxy."""
import logging
import shutil
import subprocess

from ._cancellation import checkpoint
from ._errors import NotInstalledError, SandboxError

log = logging.getLogger("credproxy")


def program(name: str = "netpolicy") -> str:
    path = shutil.which(name)
    if path is None:
        raise NotInstalledError(f"{name} is not on the PATH: install credproxy's programs, which this package runs")
    return path


def report(messages: str) -> None:
    for line in messages.splitlines():
        log.warning("%s", line)


def call(*arguments: str, name: str = "netpolicy") -> str:
    with subprocess.Popen([program(name), *arguments], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, errors="replace") as child:
        try:
            checkpoint(child.terminate)
            output, messages = child.communicate()
        finally:
            child.terminate()
    if child.returncode != 0:
        raise SandboxError(messages.strip() or f"{name} {arguments[0]} exited with {child.returncode}")
    report(messages)
    return output.strip()
