"""The Debian package, installed on a private copy of /etc, /usr and /var; and an installation from a clone."""

import ctypes
import errno
import io
import json
import os
import re
import shlex
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
from support.images import busybox_layer, host_programs, layer
from support.mocks import HOST
from support.site import LAB, MASK, RULE, SECRET, output_of
from support.waiting import wait_for
from support.wire import reply

pytestmark = pytest.mark.engine

CHECKOUT = Path(__file__).resolve().parents[2]
SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"
POLICY = "/etc/credproxy/policy.yaml"
CONTROL = "/run/credproxy/control.sock"
LOG = "/var/log/credproxy/audit.jsonl"
DOCKER_SETTINGS = "/etc/docker/daemon.json"
DROP_IN = "/etc/containers/containers.conf.d/netpolicy-packaged.conf"
CALL = ("--", "curl", "-sS", f"https://{HOST}/user")
SECCOMP_ALLOW, SECCOMP_ERRNO = 0x7FFF0000, 0x50000

# An overlay does not see the mounts below its lower folder, so dpkg's database shows through the lab's /var/lib.
COPY_SYSTEM = """
mount -t tmpfs -o mode=755 copy "$1"; cd "$1"
for folder in usr var; do
    mkdir -m 755 $folder $folder-work
    mount -t overlay -o lowerdir=/$folder,upperdir=$folder,workdir=$folder-work copy /$folder
done
cp -a /etc etc; mount --bind etc /etc
mount -t tmpfs -o mode=755 copy /run
mount -t tmpfs -o mode=755 copy /var/log
rm -rf /var/lib/credproxy
test -L /lib
echo ready; exec cat
"""


class System:
    """A mount namespace in which dpkg and adduser change nothing that outlasts the test."""

    def __init__(self, site):
        self.site = site
        site.environment["PATH"] = SYSTEM_PATH
        holder = site.start("unshare", "--mount", "sh", "-ec", COPY_SYSTEM, "sh", site.make_folder("system"),
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert holder.process.stdout.readline() == b"ready\n", holder.log
        self.enter = ["nsenter", f"--mount=/proc/{holder.pid}/ns/mnt"]
        self.root = f"/proc/{holder.pid}/root"

    def path(self, inside):
        return Path(self.root + inside)

    def attempt(self, *command, **options):
        return self.site.run(*self.enter, *command, **options)

    def run(self, *command, **options):
        return output_of(self.attempt(*command, **options))

    def add_user(self, name, *flags):
        self.run("useradd", "--create-home", "--home-dir", f"/var/{name}", *flags, name)
        return [*as_user(name), "env", f"HOME=/var/{name}"]


def as_user(name):
    return ["setpriv", f"--reuid={name}", f"--regid={name}", "--init-groups"]


class Unit:
    """Runs a unit's commands with its user, capabilities and system call filter. The lab has no systemd."""

    def __init__(self, system, name):
        self.system = system
        self.text = system.path(f"/usr/lib/systemd/system/{name}.service").read_text()
        self.calls = set(self.expand(self.words("SystemCallFilter") + ["@default"]))

    def words(self, key):
        return shlex.split(" ".join(re.findall(f"^{key}=(.*)", self.text, re.MULTILINE)))

    def expand(self, names):
        for name in names:
            if name.startswith("@"):
                lines = self.system.run("systemd-analyze", "syscall-filter", name).splitlines()[1:]
                yield from self.expand([line.strip() for line in lines if line.strip() and "#" not in line])
            else:
                yield name

    def restrict(self):
        seccomp = ctypes.CDLL("libseccomp.so.2")
        seccomp.seccomp_init.restype = ctypes.c_void_p
        rules = ctypes.c_void_p(seccomp.seccomp_init(SECCOMP_ERRNO | errno.EPERM))
        for call in self.calls:
            seccomp.seccomp_rule_add(rules, SECCOMP_ALLOW, seccomp.seccomp_syscall_resolve_name(call.encode()), 0)
        assert seccomp.seccomp_load(rules) == 0

    def command(self, key):
        kept = "".join(",+" + name.removeprefix("CAP_").lower() for name in self.words("CapabilityBoundingSet"))
        return [*as_user(*self.words("User") or ["root"]), f"--bounding-set=-all{kept}",
                "env", "-i", f"PATH={SYSTEM_PATH}", *self.words(key)]

    def run(self, key):
        return self.system.attempt(*self.command(key), preexec_fn=self.restrict)

    def start(self):
        self.system.run("install", "-d", "-o", "credproxy", "-g", "credproxy", "/run/credproxy")
        return self.system.site.start(*self.system.enter, *self.command("ExecStart"), preexec_fn=self.restrict,
                                      umask=0o077).await_serving()


def complete(system, *words):
    script = """. /usr/share/bash-completion/completions/$1; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                _credproxy "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}" """
    return system.run("bash", "-c", script, "bash", *words).split()


def check_descriptions(system):
    for program in ("credproxy", "netpolicy"):
        page = system.attempt("env", "MANWIDTH=200", "man", "--warnings", "-l", f"/usr/share/man/man1/{program}.1")
        assert page.stderr == ""
        for command in re.findall(r"^  (\w+)", system.run(program, "--help"), re.MULTILINE):
            assert set(system.run(program, command, "--help").split()[1:]) <= set(page.stdout.split())
    page = system.attempt("env", "MANWIDTH=200", "man", "--warnings", "-l", "/usr/share/man/man1/netpolicy-oci.1")
    assert page.stderr == "" and set(system.run("netpolicy-oci", "--help").split()[1:]) <= set(page.stdout.split())
    assert complete(system, "netpolicy", "register", "") == ["docker", "podman"]
    assert complete(system, "netpolicy", "register", "docker", "--u") == ["--undo"]
    assert complete(system, "credproxy", "se") == ["serve"]
    assert complete(system, "credproxy", "token", "") == ["create", "list", "revoke"]
    assert complete(system, "netpolicy", "run", "--time") == ["--timeout"]
    assert complete(system, "netpolicy", "run", "--runtime", "g") == ["gvisor"]
    assert system.path("/usr/share/credproxy/policy.schema.json").read_text() == system.run("credproxy", "schema")
    assert " /usr/bin/netpolicy " in system.path("/usr/share/credproxy/netpolicy.apparmor").read_text()
    verdict = system.attempt("systemd-analyze", "verify", "--man=no", "credproxy.service", "netpolicy.service")
    assert (verdict.returncode, verdict.stdout + verdict.stderr) == (0, "")
    system.run("systemd-analyze", "security", "--offline=yes", "--threshold=20", "credproxy.service")


def check_a_container(system, service, proxy):
    """The wrapper finds the service with no flag, and again after a restart. Returns the new proxy."""
    bundle = system.site.make_folder("bundle")
    for files in busybox_layer(), layer(*host_programs("/usr/bin/curl")):
        tarfile.open(fileobj=io.BytesIO(files)).extractall(bundle / "rootfs")
    system.run("crun", "spec", "--bundle", bundle)
    config = json.loads((bundle / "config.json").read_text())
    script = f"for round in $(seq 600); do curl -sf https://{HOST}/user && echo && read -r go; sleep 0.1; done"
    config["process"].update(terminal=False, args=["sh", "-c", script])
    config["root"]["readonly"] = False
    config["mounts"] = [mount for mount in config["mounts"] if mount["type"] != "cgroup"]
    (bundle / "config.json").write_text(json.dumps(config))
    runtime = ["netpolicy-oci", "--runtime", "crun", "--cgroup-manager", "disabled"]
    hide_cgroups = ["unshare", "--mount", "sh", "-ec", 'mount -t tmpfs lab /sys/fs/cgroup; exec "$@"', "sh"]
    container = system.site.start(*system.enter, *hide_cgroups, *runtime, "run", "--bundle", bundle, "box",
                                  stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    assert container.process.stdout.readline() == f"Bearer {MASK}\n".encode(), container.log
    assert proxy.stop() == 0
    proxy = service.start()
    container.process.stdin.write(b"\n")
    assert container.process.stdout.readline() == f"Bearer {MASK}\n".encode(), container.log
    system.run(*hide_cgroups, *runtime, "kill", "box", "KILL")
    container.wait()
    return proxy


def test_the_package_from_installation_to_purge(root_site, origin, pki):
    origin.answer(lambda request: reply((request.header("Authorization") or "no key").encode()))
    system = System(root_site)
    system.run("cpack", "--config", CHECKOUT / "build/release/CPackConfig.cmake", "-B", root_site.work, umask=0o022)
    install = ["dpkg", "--no-triggers", "--path-include=*", "--install", *root_site.work.glob("*.deb")]
    system.run(*install)
    system.run("mount", "-t", "tmpfs", "gone", CHECKOUT)
    check_descriptions(system)
    assert [path.name for path in system.path("/etc/systemd/system").glob("*/*") if path.stem in (
        "credproxy", "netpolicy")] == ["credproxy.service"]

    # As it comes, the service allows nothing.
    system.run("credproxy", "check")
    service = Unit(system, "credproxy")
    proxy = service.start()
    member = system.add_user("member", "--groups", "credproxy-users")
    outsider = system.add_user("outsider")
    launch = ["netpolicy", "run", "--proxy", CONTROL, *CALL]
    assert "refused dns:" in system.attempt(*member, *launch).stderr

    system.run("install", "-m", "640", "-g", "credproxy", root_site.secret_file, "/etc/credproxy/")
    edited = system.path(POLICY).read_text() + (
        f"secrets: {{api: {{file: api.key}}}}\nallow: [{json.dumps(RULE)}]\nupstream: {{ca: {pki.ca}}}\n")
    system.path(POLICY).write_text(edited + "mistake: 1\n")
    assert "mistake" in (refused := service.run("ExecReload")).stderr and refused.returncode == 1
    system.path(POLICY).write_text(edited)
    assert service.run("ExecReload").returncode == 0
    assert system.run(*member, *launch) == f"Bearer {MASK}"
    assert origin.only_request.header("Authorization") == f"Bearer {SECRET}"

    assert "none of the `groups`" in system.attempt(*outsider, *launch, status=125).stderr
    for command in "reload", "status":
        assert "may administer" in system.attempt(*member, "credproxy", command, "--proxy", CONTROL, status=1).stderr
        system.run("credproxy", command, "--proxy", CONTROL)
    for path in "/etc/credproxy/api.key", "/var/lib/credproxy/ca.pem", LOG:
        assert "Permission denied" in system.attempt(*member, "cat", path, status=1).stderr
        system.run("cat", path)
    # The service's policy does not get in the way of anyone's private proxy.
    assert system.run(*outsider, f"SSL_CERT_FILE={pki.ca}", "netpolicy", "run", "--allow", HOST, *CALL) == "no key"

    networks = Unit(system, "netpolicy")
    for key in ("ExecStart", "ExecReload"):
        assert (applied := networks.run(key)).returncode == 0, applied.stderr
    try:
        assert system.run("netpolicy", "run", "--netns", "sandbox", *CALL) == f"Bearer {MASK}"
    finally:
        system.run("netpolicy", "remove")

    proxy = check_a_container(system, service, proxy)

    system.run("logrotate", "--force", "/etc/logrotate.d/credproxy")
    wait_for(lambda: system.run(*member, *launch) and "/user" in system.path(LOG).read_text())
    both = system.path(LOG + ".1").read_text() + system.path(LOG).read_text()
    assert both.count('"decision":"allow"') == len(origin.requests) - 1  # the private proxy has its own log
    assert proxy.stop() == 0

    # An upgrade keeps the engines' runtimes, and a removal takes away those of the package only.
    system.run("mkdir", "-p", "/etc/docker")
    settings = '{"runtimes": {"mine": {"path": "/opt/bin/netpolicy-oci"}}}'
    system.path(DOCKER_SETTINGS).write_text(settings)
    for engine in "docker", "podman":
        system.run("netpolicy", "register", engine, "--name", "packaged", "--profile", "ci", "--yes")
    system.run(*install)
    assert "/usr/bin/netpolicy-oci" in system.path(DOCKER_SETTINGS).read_text() and system.path(DROP_IN).exists()
    assert system.path(POLICY).read_text() == edited
    assert system.run("stat", "-c", "%a %G", "/etc/credproxy") == "750 credproxy\n"
    system.run("dpkg", "--no-triggers", "--purge", "credproxy")
    for path in ("/usr/bin/credproxy", "/usr/bin/netpolicy-oci", POLICY, "/var/lib/credproxy", DROP_IN):
        assert not system.path(path).exists()
    assert system.path(DOCKER_SETTINGS).read_text() == settings
    assert system.path(LOG).exists() and not Path(POLICY).exists()


# It builds everything again, so it runs only on demand. A skip would be a failure in CI.
if os.environ.get("CREDPROXY_TEST_CLONE"):
    def test_installed_from_a_clone_it_runs_with_the_clone_gone(site, origin):
        clone, prefix = LAB / "clone", LAB / "from-clone"
        for command in (["git", "clone", "--quiet", CHECKOUT.as_uri(), clone],
                        ["cmake", "-S", clone, "-B", clone / "build", "-DBUILD_TESTING=OFF"],
                        ["cmake", "--build", clone / "build", "--parallel", str(os.cpu_count())],
                        ["cmake", "--install", clone / "build", "--prefix", prefix]):
            subprocess.run(command, check=True, timeout=900, umask=0o022)
        shutil.rmtree(clone)
        site.environment["PATH"] = f"{prefix}/bin:{SYSTEM_PATH}"
        assert site.netpolicy("run", *CALL).stdout == "hello"
        assert origin.only_request.header("Authorization") == f"Bearer {SECRET}"
