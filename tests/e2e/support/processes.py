"""Processes, as /proc shows them."""

import os
import signal
import socket
from pathlib import Path

from .waiting import wait_for

KILLED = 128 + signal.SIGKILL


def children(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def process_status(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {line.split(":")[0]: line.split()[1:] for line in lines}


def descendants(pid):
    try:
        return [found for child in children(pid) for found in (child, *descendants(child))]
    except (FileNotFoundError, ProcessLookupError):
        return []


def kill(pid, number=signal.SIGKILL):
    """Returns once the process has ended."""
    os.kill(pid, number)
    wait_for(lambda: not is_running(pid))


def worker_of(proxy):
    [worker] = children(proxy.pid)
    return worker


def kill_worker(proxy):
    kill(worker_of(proxy))


def await_idle(pid):
    """Returns once every thread sleeps. A packet in the lab wakes its reader as it is sent, so all has been read."""
    wait_for(lambda: all(process_status(thread)["State"][0] == "S" for thread in os.listdir(f"/proc/{pid}/task")),
             interval=0.0002)


def launcher_of(site, sandbox):
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as door:
        door.connect(f"\0credproxy-door/{site.owner}/{sandbox}")
        return int.from_bytes(door.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 4), "little")
