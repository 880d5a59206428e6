"""Real Docker and Podman, with and without root, each on a sealed machine that shares the lab's network."""

import json
import os
import re
import secrets
import shutil
import subprocess
from pathlib import Path

import pytest

from . import images
from .site import LAB, ORDINARY_ID, PROGRAMS, Site, output_of
from .waiting import PATIENCE, wait_for

KINDS = ("docker", "podman", "rootless-docker", "rootless-podman")
IMAGE = "localhost/tools:latest"  # busybox and curl
DEBIAN = "localhost/debian:latest"
UNPACKED = LAB / "engines"
HOSTS_PROGRAMS = ["--volume=/usr:/usr:ro", "--volume=/usr/lib:/lib:ro"]  # such as Python, for IMAGE
LAB_MACHINE = Path(__file__).parents[3] / "scripts/lab-machine"

# The device and /run are as Debian has them, and runc is where its package is found.
# The machine ends with its standard input.
MACHINE = f"""
mount --no-mtab -t tmpfs -o mode=755 lab /usr/local/sbin
ln -s {UNPACKED}/usr/sbin/runc /usr/local/sbin
mknod -m 666 /dev/shm/tun c 10 200
mount --no-mtab --bind /dev/shm/tun /dev/net/tun
mount --no-mtab -t tmpfs lab /run/containerd
mount --no-mtab -o remount,bind,nosuid,nodev,noexec /run
echo ready
read -r _
"""
PODMAN_SETTINGS = f"""[engine]
conmon_path = ["{UNPACKED}/usr/bin/conmon"]
helper_binaries_dir = ["{UNPACKED}/usr/lib/podman", "{UNPACKED}/usr/bin"]
cgroup_manager = "cgroupfs"
events_logger = "file"
runtime = "runc"
[network]
network_backend = "netavark"
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
"""


def child_of(pid):
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0])


def put_engines_in_place():
    """Where every user can reach them."""
    if os.geteuid() != 0:
        pytest.skip("needs root")
    if UNPACKED.exists():
        return
    if not (images.BUILD / "engines/usr/sbin/dockerd").exists():
        pytest.skip("scripts/install-engines has not unpacked Docker and Podman")
    UNPACKED.mkdir()
    subprocess.run(["mount", "--bind", "-o", "ro", images.BUILD / "engines", UNPACKED], check=True)
    Path("/run/containerd").mkdir(exist_ok=True)
    Path("/etc/containers/containers.conf").write_text(PODMAN_SETTINGS)
    images.write_layout(LAB / "tools-image", images.busybox_layer(),
                        images.layer(*images.host_programs("/usr/bin/curl")), Env=[images.PATH])


class Machine:
    """One engine. With `is_registered`, it knows the wrapper as the runtime `credproxy`."""

    def __init__(self, kind, is_registered=True):
        put_engines_in_place()
        self.program = kind.removeprefix("rootless-")
        self.is_rootless = self.program != kind
        self.owner = ORDINARY_ID if self.is_rootless else 0
        self.home = self.make_folder(LAB / f"home-{secrets.token_hex(2)}")
        self.runtime_folder = self.make_folder(self.home / "run") if self.is_rootless else Path("/run")
        self.control = self.runtime_folder / "credproxy/control.sock"
        self.environment = {"PATH": f"{PROGRAMS}:{UNPACKED}/usr/bin:{UNPACKED}/usr/sbin:/usr/bin:/usr/sbin",
                            "HOME": str(self.home), "DOCKER_HOST": f"unix://{self.runtime_folder}/docker.sock"}
        self.log = self.home / "log"
        self.loaded = set()
        self.process = subprocess.Popen([LAB_MACHINE, "sh", "-ec", MACHINE], stdin=subprocess.PIPE,
                                        stdout=subprocess.PIPE)
        assert self.process.stdout.readline() == b"ready\n"
        self.enter = ["nsenter", f"--target={child_of(child_of(self.process.pid))}", "--mount", "--pid", "--cgroup",
                      f"--wdns={self.home}"]
        if self.is_rootless:
            images.set_subordinate_ids()
            self.environment["XDG_RUNTIME_DIR"] = str(self.runtime_folder)
            self.environment["DOCKERD_ROOTLESS_ROOTLESSKIT_FLAGS"] = "--subid-source=static"
            self.enter += ["setpriv", f"--reuid={self.owner}", f"--regid={self.owner}", "--clear-groups"]
        if self.program == "docker":
            self.start_docker()
        if is_registered:
            self.register()

    def make_folder(self, path):
        path.mkdir(parents=True, exist_ok=True)
        os.chown(path, self.owner, self.owner)
        return path

    def register(self):
        output_of(self.call("netpolicy", "register", self.program, "--yes"))

    def start_docker(self):
        rootless = [UNPACKED / "usr/share/docker.io/contrib/dockerd-rootless.sh"]
        with self.log.open("a") as log:
            self.daemon = subprocess.Popen(
                [*self.enter, *(rootless if self.is_rootless else ["dockerd"]), "--data-root", self.home / "docker"],
                env=self.environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        wait_for(lambda: self.call("docker", "info").returncode == 0 or self.daemon.poll() is not None, PATIENCE, 0.2)
        assert self.daemon.poll() is None, self.log.read_text()

    def call(self, *command, **options):
        """Runs any command there, as the engine's user."""
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        return subprocess.run([*self.enter, *map(str, command)], capture_output=True, text=True,
                              **{"env": self.environment, "timeout": PATIENCE, **options})

    def load(self, image, layout=None):
        """`layout` is an OCI layout, for an image other than IMAGE and DEBIAN."""
        if image in self.loaded:
            return image
        layout = layout or {IMAGE: LAB / "tools-image", DEBIAN: images.BUILD / "debian-image"}[image]
        archive = LAB / f"{image.replace('/', '-').replace(':', '-')}.tar"
        if not archive.exists():
            subprocess.run(["skopeo", "copy", "--quiet", f"oci:{layout}:latest", f"docker-archive:{archive}:{image}"],
                           check=True)
        output_of(self.call(self.program, "load", "-q", "-i", archive))
        self.loaded.add(image)
        return image

    def stop(self):
        if self.program == "docker":
            self.call("pkill", "-x", "dockerd")  # the machine has only its own processes
            self.daemon.wait(PATIENCE)
        self.process.communicate(b"\n", PATIENCE)
        shutil.rmtree(self.home, ignore_errors=True)


class Engine:
    """One test's use of a machine, with a site whose shared proxy is where the wrapper looks for it."""

    def __init__(self, machine, pki):
        self.machine = machine
        self.is_docker = machine.program == "docker"
        self.is_rootless = machine.is_rootless
        self.site = Site(pki, not machine.is_rootless)
        self.set_policy()

    def set_policy(self, *allow, **settings):
        self.site.set_policy(*allow, **{"control": self.machine.control, "listen": None, **settings})

    def serve(self, *allow, **settings):
        self.set_policy(*allow, **settings)
        return self.site.serve()

    def __call__(self, *arguments, **options):
        """Such as engine("logs", name)."""
        result = self.machine.call(self.machine.program, *arguments, **options)
        assert "Sanitizer" not in result.stderr and not re.search(r"\d: runtime error:", result.stderr), result.stderr
        return result

    def run(self, script, *flags, runtime="credproxy", image=IMAGE):
        """A runtime of None is the engine's own."""
        return self("run", "--rm", *(["--runtime", runtime] if runtime else []), *flags, self.machine.load(image),
                    "sh", "-c", script)

    def start(self, *flags, script="exec sleep 3600", name=None, runtime="credproxy", image=IMAGE):
        """Starts a container that stays until the test ends, and returns its name."""
        name = name or "box-" + secrets.token_hex(3)
        output_of(self("run", "--detach", "--name", name, "--stop-signal=KILL",
                       *(["--runtime", runtime] if runtime else []), *flags, self.machine.load(image),
                       "sh", "-c", script))
        return name

    def exec(self, name, script, *flags):
        return self("exec", *flags, name, "sh", "-c", script)

    def python(self, name, program):
        """What it prints, in a container that has HOSTS_PROGRAMS."""
        return output_of(self("exec", name, "/usr/bin/python3", "-ISc", program)).strip()

    def network(self, *flags):
        name = "net-" + secrets.token_hex(3)
        output_of(self("network", "create", *flags, name))
        return name

    def inspect(self, name):
        return json.loads(output_of(self("inspect", name)))[0]

    def address_of(self, name, network):
        return self.inspect(name)["NetworkSettings"]["Networks"][network]["IPAddress"]

    def close(self):
        if containers := output_of(self("ps", "--all", "--quiet")).split():
            self("rm", "--force", "--volumes", *containers)
        self("network", "prune", "--force")
        self.site.close()


@pytest.fixture(scope="session")
def machines(servers):
    """machines(kind) starts that engine the first time."""
    started = {}
    yield lambda kind: started.get(kind) or started.setdefault(kind, Machine(kind))
    for machine in started.values():
        machine.stop()


@pytest.fixture
def engine_of(machines, pki):
    """engine_of(kind), for a test that chooses its engine."""
    made = []
    yield lambda kind: made.append(Engine(machines(kind), pki)) or made[-1]
    for engine in made:
        engine.close()


def engine_fixture(*kinds):
    @pytest.fixture(params=kinds)
    def fixture(request, engine_of):
        return engine_of(request.param)
    return fixture


engine = engine_fixture(*KINDS)
rootful_engine = engine_fixture("docker", "podman")
docker = engine_fixture("docker")
podman = engine_fixture("podman")
