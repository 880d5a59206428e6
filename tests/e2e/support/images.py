"""Images for tests, and Debian's docker-registry to serve them. conftest.py has the fixtures."""

import gzip
import hashlib
import io
import json
import os
import platform
import shutil
import socket
import subprocess
import tarfile
from pathlib import Path

import pytest

from .site import LAB, ORDINARY_ID, output_of
from .waiting import wait_for

BUILD = Path(__file__).parents[3] / "build"
ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
FIRST_SUBORDINATE_ID = 200000
IDS_FOR_GVISOR = 2
PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
OCI = "application/vnd.oci.image"


def set_subordinate_ids(count=65536, first=FIRST_SUBORDINATE_ID):
    """For the ordinary user, in the lab's /etc, until the next call. A count of 0 takes them away."""
    if os.geteuid() != 0:
        pytest.skip("needs root")
    for table in ("/etc/subuid", "/etc/subgid"):
        Path(table).write_text(f"{ORDINARY_ID}:{first}:{count}\n" if count else "")
    if "operator:" not in Path("/etc/passwd").read_text():
        with open("/etc/passwd", "a") as accounts:
            accounts.write(f"operator:x:{ORDINARY_ID}:{ORDINARY_ID}::/:/bin/sh\n")
        with open("/etc/group", "a") as groups:
            groups.write(f"operators:x:{ORDINARY_ID}:\n")


def member(name, content=b"", kind=tarfile.REGTYPE, mode=0o644, owner=0, **fields):
    """One entry of a layer. `fields` are TarInfo's, such as linkname."""
    content = content.encode() if isinstance(content, str) else content
    entry = tarfile.TarInfo(name)
    for field, value in {"type": kind, "mode": mode, "uid": owner, "gid": owner, "size": len(content),
                         **fields}.items():
        setattr(entry, field, value)
    return entry, content


def folder(name, mode=0o755, **fields):
    return member(name, kind=tarfile.DIRTYPE, mode=mode, **fields)


def link(name, target):
    return member(name, kind=tarfile.SYMTYPE, mode=0o777, linkname=target)


def layer(*members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for entry, content in members:
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def digest_of(content):
    return "sha256:" + hashlib.sha256(content).hexdigest()


def write_layout(path, *layers, architecture=ARCHITECTURE, **settings):
    """Writes an OCI layout that everyone can read, and returns its reference. `settings` are such as Env."""
    (path / "blobs/sha256").mkdir(parents=True, exist_ok=True)

    def add(kind, content):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        (path / "blobs" / digest_of(content).replace(":", "/")).write_bytes(content)
        return {"mediaType": f"{OCI}.{kind}", "digest": digest_of(content), "size": len(content)}

    config = {"architecture": architecture, "os": "linux", "config": settings,
              "rootfs": {"type": "layers", "diff_ids": [digest_of(tar) for tar in layers]},
              "history": [{"created_by": "a test"} for _ in layers]}
    manifest = {"schemaVersion": 2, "mediaType": f"{OCI}.manifest.v1+json", "config": add("config.v1+json", config),
                "layers": [add("layer.v1.tar+gzip", gzip.compress(tar, 1, mtime=0)) for tar in layers]}
    tagged = {**add("manifest.v1+json", manifest), "annotations": {"org.opencontainers.image.ref.name": "latest"}}
    (path / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
    (path / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": [tagged]}))
    return f"oci:{path}:latest"


def busybox_layer():
    """With the users root, app (1000) and nobody."""
    applets = subprocess.run(["busybox", "--list"], check=True, capture_output=True, text=True).stdout.split()
    return layer(
        folder("bin"), member("bin/busybox", Path(shutil.which("busybox")).read_bytes(), mode=0o755),
        *(link(f"bin/{applet}", "busybox") for applet in applets if applet != "busybox"),
        folder("etc"), folder("root", 0o700), folder("tmp", 0o1777), folder("home"), folder("home/app", owner=1000),
        member("etc/passwd", "root:x:0:0::/root:/bin/sh\napp:x:1000:1000::/home/app:/bin/sh\n"
                             "nobody:x:65534:65534::/:/bin/false\n"),
        member("etc/group", "root:x:0:\napp:x:1000:\nnogroup:x:65534:\n"))


def shell_less_layer():
    """Only /cat, /env, /nslookup and /wget, with no /etc."""
    return layer(member("env", Path(shutil.which("busybox")).read_bytes(), mode=0o755),
                 *(member(name, kind=tarfile.LNKTYPE, linkname="env") for name in ("cat", "nslookup", "wget")))


def host_programs(*paths):
    """Members for image_with(): these programs of the host, with their libraries."""
    listing = subprocess.run(["ldd", *paths], check=True, capture_output=True, text=True).stdout
    files = {*paths, *(word for word in listing.split() if word.startswith("/") and not word.endswith(":"))}
    folders = {str(parent) for path in files for parent in Path(path[1:]).parents[:-1]}
    return [*map(folder, sorted(folders)),
            *(member(path[1:], Path(path).read_bytes(), mode=0o755) for path in sorted(files))]


def image_with(site, *members, **settings):
    """Busybox, with these on top."""
    return write_layout(site.folder / "layout", busybox_layer(), layer(*members), **settings)


def start(site, image, *flags):
    """A sandbox that takes scripts from checkout.tell()."""
    launcher = site.start("netpolicy", "run", "-c", site.policy, "--image", image, *flags, "sh", "-c",
                          'echo ready; read -r line; eval "$line"', stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert launcher.process.stdout.readline() == b"ready\n", launcher.log
    return launcher


def writable_layer_of(launcher):
    folders = [path for name in os.listdir(f"/proc/{launcher.pid}/fd")
               if os.readlink(path := f"/proc/{launcher.pid}/fd/{name}").endswith("/writable")]
    return sorted(os.path.relpath(os.path.join(top, name), folders[0] + "/")
                  for top, inner, files in os.walk(folders[0] + "/") for name in inner + files)


def store_of(site):
    return Path("/var/lib/netpolicy/images") if site.as_root else site.folder / ".local/state/netpolicy/images"


def pull(site, reference):
    """Returns the folder of its files."""
    digest = output_of(site.run("netpolicy", "images", "pull", reference)).strip()
    return max((store_of(site) / "cache-1" / digest.removeprefix("sha256:")).glob("unpacked-*/root"),
               key=lambda root: root.parent.stat().st_mtime_ns)


def listed(site):
    return json.loads(output_of(site.run("netpolicy", "images", "--json")))


def assert_store_is_empty(site):
    assert list(store_of(site).glob("*/*")) == []


class Registry:
    """Serves HTTPS on the lab's loopback, with a certificate that skopeo trusts for it."""

    def __init__(self, pki, port, password_file=None):
        program = BUILD / "docker-registry/usr/bin/docker-registry"
        if not program.exists():
            pytest.skip("docker-registry is not unpacked")
        self.host = f"127.0.0.1:{port}"
        home = LAB / f"registry-{port}"
        home.mkdir()
        if not os.access("/etc/containers", os.W_OK):  # in an ordinary user's lab
            policy = Path("/etc/containers/policy.json").read_text()
            subprocess.run(["mount", "--no-mtab", "-t", "tmpfs", "lab", "/etc/containers"], check=True)
            Path("/etc/containers/policy.json").write_text(policy)
        trusted = Path("/etc/containers/certs.d", self.host)
        trusted.mkdir(parents=True)
        shutil.copy(pki.ca, trusted / "ca.crt")
        settings = {"version": 0.1, "storage": {"filesystem": {"rootdirectory": home}},
                    "http": {"addr": self.host, "tls": {"certificate": pki.server[0], "key": pki.server[1]}}}
        if password_file:
            settings["auth"] = {"htpasswd": {"realm": "lab", "path": password_file}}
        (home / "config.yml").write_text(json.dumps(settings, default=str))
        self.log = home / "log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen([program, "serve", home / "config.yml"], stdout=log, stderr=log)

        def is_listening():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0
        wait_for(is_listening, 30)

    def push(self, source, name, *flags):
        """Returns the image's name there."""
        subprocess.run(["skopeo", "copy", "--quiet", *flags, source, f"docker://{self.host}/{name}"], check=True,
                       timeout=120)
        return f"{self.host}/{name}"

    def stop(self):
        self.process.terminate()
        self.process.wait()
