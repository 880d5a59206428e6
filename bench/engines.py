"""Docker and Podman, unpacked in build/engines, on the sealed machine of scripts/lab-machine."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
UNPACKED = CHECKOUT / "build/engines"

# runc is where a package would put it. The machine ends with dockerd, which ends with its standard input.
MACHINE = f"""
mount --no-mtab -t tmpfs -o mode=755 lab /usr/local/sbin
ln -s {UNPACKED}/usr/sbin/runc /usr/local/sbin
dockerd --iptables=false --ip-masq=false --data-root "$1" &
read -r _ || kill $!
wait
"""
PODMAN_SETTINGS = f"""[engine]
conmon_path = ["{UNPACKED}/usr/bin/conmon"]
helper_binaries_dir = ["{UNPACKED}/usr/lib/podman"]
cgroup_manager = "cgroupfs"
events_logger = "none"
runtime = "runc"
[network]
network_backend = "netavark"
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
"""


@dataclass
class Machine:
    enter: list[str]  # the words that run a command there
    engines: dict[str, list[str]]  # and those that start each engine's command line


def child_of(pid: int) -> int:
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0])


@contextmanager
def running(archive: Path) -> Iterator[Machine]:
    """Both engines have the archive's image."""
    data = Path("engines").absolute()
    Path("/etc/containers/containers.conf").write_text(PODMAN_SETTINGS)
    variables = ["env", f"PATH={UNPACKED}/usr/bin:{UNPACKED}/usr/sbin:{os.environ['PATH']}"]
    docker = [*variables, "docker", "--host", "unix:///run/docker.sock"]
    command = [*variables, f"{CHECKOUT}/scripts/lab-machine", "sh", "-ec", MACHINE, "sh", f"{data}/docker"]
    with open("servers.log", "ab") as log, subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log,
                                                            stderr=log) as machine:
        deadline = time.monotonic() + 60
        while subprocess.run([*docker, "info"], capture_output=True).returncode:
            if machine.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"dockerd did not start:\n{Path('servers.log').read_text()}")
            time.sleep(0.2)
        enter = [*variables, "nsenter", f"--target={child_of(child_of(machine.pid))}", "--mount", "--pid", "--cgroup"]
        engines = {"Docker": docker,
                   "Podman": [*enter, "podman", "--root", f"{data}/podman", "--storage-driver", "overlay"]}
        for engine in engines.values():
            subprocess.run([*engine, "load", "-q", "-i", archive], check=True, stdout=log)
        yield Machine(enter, engines)
