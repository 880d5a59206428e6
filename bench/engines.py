"""Docker and Podman, unpacked in build/engines, and kept from changing the machine."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

UNPACKED = Path(__file__).parents[1] / "build/engines"

# They see only cgroups below ours, and the kernel's settings read-only.
SEAL = """
mount --bind -o ro /proc/sys /proc/sys
mount -t sysfs -o ro sysfs /sys
for folder in /opt /dev/shm /var/tmp; do mount -t tmpfs lab $folder; done
mount -t tmpfs lab /sys/fs/cgroup
"""
PODMAN_SETTINGS = f"""[engine]
conmon_path = ["{UNPACKED}/usr/bin/conmon"]
cgroup_manager = "cgroupfs"
events_logger = "none"
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
"""


def own_groups() -> Iterator[tuple[Path, str]]:
    """Yields our group in each hierarchy, and the command that mounts that hierarchy."""
    places = {line.split(":", 2)[1]: line.split(":", 2)[2] for line in Path("/proc/self/cgroup").read_text().split()}
    for _, top, kind, options, *_ in map(str.split, Path("/proc/mounts").read_text().splitlines()):
        for controllers, place in places.items():
            if kind == ("cgroup" if controllers else "cgroup2") and (not controllers or options.endswith(controllers)):
                yield Path(top + place), f"mkdir -p {top}; mount -t {kind} -o {controllers or 'rw'} lab {top}"


@contextmanager
def child_groups() -> Iterator[list[Path]]:
    groups = [parent / f"bench-{os.urandom(4).hex()}" for parent, _ in own_groups()]
    try:
        for group in groups:
            group.mkdir()
            for setting in ("cpuset.cpus", "cpuset.mems"):
                if (group / "tasks").exists() and (group / setting).exists():
                    (group / setting).write_text((group.parent / setting).read_text())
        yield groups
    finally:
        time.sleep(1)  # an engine's helpers end a moment after it
        for group in groups:
            for folder, _, _ in os.walk(group, topdown=False):
                os.rmdir(folder)


@contextmanager
def running(archive: Path, image: str) -> Iterator[dict[str, list[str]]]:
    """Loads the archive into both, and yields for each the words that start its command line."""
    data = Path("engines").absolute()
    Path("containers.conf").write_text(PODMAN_SETTINGS)
    variables = ["env", f"PATH={UNPACKED}/usr/bin:{UNPACKED}/usr/sbin:{os.environ['PATH']}",
                 f"CONTAINERS_CONF={Path('containers.conf').absolute()}"]
    daemon = f"exec dockerd --iptables=false --ip-masq=false --ip-forward=false --bridge=none --data-root {data}/docker"
    with child_groups() as groups, open("servers.log", "ab") as log:
        join = "".join(f"echo $$ > {group}/cgroup.procs\n" for group in groups)
        sealed = SEAL + "\n".join([*(mount for _, mount in own_groups()), daemon])
        enter = join + 'exec unshare --cgroup --mount sh -ec "$0"'
        dockerd = subprocess.Popen([*variables, "sh", "-ec", enter, sealed], stdout=log, stderr=log)
        try:
            engines = {"Docker": [*variables, "docker"],
                       "Podman": [*variables, "nsenter", "--cgroup", "--mount", "-t", str(dockerd.pid), "podman",
                                  "--root", f"{data}/podman", "--storage-driver", "overlay", "--runtime", "runc"]}
            deadline = time.monotonic() + 60
            while subprocess.run([*engines["Docker"], "info"], capture_output=True).returncode:
                if dockerd.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"dockerd did not start:\n{Path('servers.log').read_text()}")
                time.sleep(0.2)
            for engine in engines.values():
                subprocess.run([*engine, "load", "-q", "-i", archive], check=True, stdout=log)
            yield {name: [*engine, "run", "--rm", "--network", "none", image] for name, engine in engines.items()}
        finally:
            dockerd.terminate()
            dockerd.wait(60)
