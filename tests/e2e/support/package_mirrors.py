"""Mocks of an apt archive, PyPI and an npm registry, each with a few packages made on the spot."""

import base64
import hashlib
import io
import json
import ssl
import subprocess
import tarfile

from .guide_mocks import WHEEL, make_wheel
from .images import member
from .wire import reply

HOSTS = ["apt.mirror.test", "pypi.org", "files.pythonhosted.org", "npm.mirror.test"]
NEWER = "99:1"

# What a service's package does: it adds a user, hands files to it, runs a step as it, and has a setuid program.
SERVICE_SCRIPT = """#!/bin/sh -e
useradd --system --user-group --home-dir /var/lib/hello hello
install -d -o hello -g hello -m 2750 /var/lib/hello
runuser -u hello -- touch /var/lib/hello/state
chown -R hello:hello /var/lib/hello
"""


def make_deb(folder, name, version, files, script=None, fields=""):
    """`files` maps a path to its content and mode."""
    top = folder / name
    control = f"Package: {name}\nVersion: {version}\nArchitecture: all\nMaintainer: Ann <ann@example.test>\n" \
              f"{fields}Description: a test\n"
    scripts = {"DEBIAN/postinst": (script, 0o755)} if script else {}
    for path, (content, mode) in {"DEBIAN/control": (control, 0o644), **scripts, **files}.items():
        (top / path).parent.mkdir(parents=True, exist_ok=True)
        (top / path).write_text(content)
        (top / path).chmod(mode)
    subprocess.run(["dpkg-deb", "--root-owner-group", "-Znone", "-b", top, f"{top}.deb"], check=True,
                   capture_output=True)
    deb = top.with_name(f"{name}.deb").read_bytes()
    return deb, f"{control}Filename: {name}.deb\nSize: {len(deb)}\nSHA256: {hashlib.sha256(deb).hexdigest()}\n"


def make_npm_package():
    description = {"name": "greet", "version": "1.0.0", "bin": {"greet": "greet.js"}}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for entry, content in (member("package/package.json", json.dumps(description)),
                               member("package/greet.js", "#!/usr/bin/env node\nconsole.log('greetings')\n")):
            archive.addfile(entry, io.BytesIO(content))
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(packed.getvalue()).digest()).decode()
    dist = {"tarball": "https://npm.mirror.test/greet.tgz", "integrity": integrity}
    index = {"name": "greet", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {**description, "dist": dist}}}
    return json.dumps(index).encode(), packed.getvalue()


def set_apt_source(site, line):
    """The only one that the operator's own apt has."""
    site.write("main.list", line + "\n")
    parts = site.make_folder("parts")
    site.environment["APT_CONFIG"] = str(site.write(
        "apt.conf", f'Dir::Etc::sourcelist "{site.folder}/main.list"; Dir::Etc::sourceparts "{parts}";'))


class PackageMirrors:
    """The archive is flat and unsigned. Its `mawk` replaces the one that every Debian image has."""

    SOURCE = "deb [trusted=yes] https://apt.mirror.test/debian /"

    def __init__(self, pki, folder):
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(*pki.issue("mirrors", [f"DNS:{host}" for host in HOSTS]))
        program = "#!/bin/sh\necho Hello, world!\n"
        debs = {"hello": make_deb(folder, "hello", "1", {"usr/bin/hello": (program, 0o4755)}, SERVICE_SCRIPT),
                "mawk": make_deb(folder, "mawk", NEWER, {"usr/bin/mawk": ("#!/bin/sh\necho upgraded\n", 0o755)},
                                 fields="Provides: awk\n")}
        index, package = make_npm_package()
        link = f'<!doctype html><a href="https://files.pythonhosted.org{WHEEL}">six</a>'
        self.pages = {"apt.mirror.test/debian/Packages": "\n".join(entry for _, entry in debs.values()).encode(),
                      **{f"apt.mirror.test/debian/{name}.deb": deb for name, (deb, _) in debs.items()},
                      "pypi.org/simple/six/": link.encode(), "files.pythonhosted.org" + WHEEL: make_wheel(),
                      "npm.mirror.test/greet": index, "npm.mirror.test/greet.tgz": package}

    def answer(self, request):
        page = self.pages.get(request.header("Host") + request.target)
        return reply(status=404) if page is None else reply(page, headers=["Content-Type: text/html"])
