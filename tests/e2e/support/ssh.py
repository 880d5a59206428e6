"""A user with a real ssh-agent, and real SSH servers that have a git repository."""

import subprocess
from pathlib import Path

from . import mocks
from .site import Site, output_of
from .sockets import is_listening
from .waiting import wait_for

GIT_HOST = "git.example.test"
EMAIL = "dev@example.test"


def make_key(site, path, kind="ed25519"):
    """`kind` is as in "ecdsa -b 384". Returns the public key as "TYPE BASE64"."""
    output_of(site.run("ssh-keygen", "-q", "-N", "", "-C", "", "-f", path, "-t", *kind.split()))
    return Path(f"{path}.pub").read_text().strip()


class SshServer:
    """Lets the user `git` log in with any key in `authorized`. `repository` is bare and empty."""

    def __init__(self, site, authorized, host, port, kind, certify):
        self.site, self.host, self.port = site, host, port
        self.folder = site.make_folder(f"sshd-{port}")
        self.key = make_key(site, self.folder / "key", kind)
        self.repository = self.folder / "project.git"
        self.url = f"ssh://git@{host}:{port}{self.repository}"
        self.known_line = f"{host if port == 22 else f'[{host}]:{port}'} {self.key}\n"
        output_of(site.run("git", "init", "-q", "--bare", "-b", "main", self.repository))
        options = [f"AuthorizedKeysFile={authorized}", "StrictModes=no", "PidFile=none", "PasswordAuthentication=no",
                   "KbdInteractiveAuthentication=no", "KexAlgorithms=curve25519-sha256"]
        if certify:
            certify(self.folder / "key.pub")
            options.append(f"HostCertificate={self.folder}/key-cert.pub")
        mocks.in_namespace("internet", lambda: Path("/proc/sys/net/ipv4/ip_unprivileged_port_start").write_text("0"))
        self.process = mocks.in_namespace("internet", lambda: site.start(
            "/usr/sbin/sshd", "-De", "-f", "/dev/null", "-p", port, "-h", self.folder / "key",
            *(f"-o{option}" for option in options)))
        wait_for(lambda: is_listening(port, mocks.PUBLIC_V4) or self.process.process.poll() is not None)
        assert self.process.process.poll() is None, self.process.log

    def git(self, *arguments):
        return output_of(self.site.run("git", "-C", self.repository, *arguments))

    def logins(self):
        return self.process.log.count("Accepted publickey")


class SshUser:
    """Gives the site's user an agent that holds ~/.ssh/id_ed25519, and a name and address for git."""

    def __init__(self, site):
        self.site = site
        self.remote = Site(site.pki, False)
        self.authorized = self.remote.write("authorized_keys", "")
        # ssh takes the home folder from here, and sshd wants its user to have a name.
        users = site.write("passwd", f"dev:x:{site.owner}:{site.owner}::{site.folder}:/bin/sh\n"
                           f"git:x:{self.remote.owner}:{self.remote.owner}::{self.remote.folder}:/bin/sh\n"
                           + Path("/etc/passwd").read_text(), 0o644)
        subprocess.run(["mount", "--no-mtab", "--bind", users, "/etc/passwd"], check=True)
        self.folder = site.make_folder(".ssh")
        self.socket = site.folder / "keys.sock"
        self.agent = site.start("ssh-agent", "-D", "-a", self.socket, stdout=subprocess.DEVNULL)
        site.environment["SSH_AUTH_SOCK"] = str(self.socket)
        wait_for(lambda: site.run("ssh-add", "-l").returncode == 1)
        self.key_file = self.folder / "id_ed25519"
        self.key = self.add_key("id_ed25519")
        self.configure("user.name", "Dev")
        self.configure("user.email", EMAIL)

    def add_key(self, name, kind="ed25519"):
        """Makes ~/.ssh/NAME, adds it to the agent, and authorizes it on the servers."""
        key = make_key(self.site, self.folder / name, kind)
        output_of(self.site.run("ssh-add", "-q", self.folder / name))
        self.remote.write("authorized_keys", f"{self.authorized.read_text()}{key}\n")
        return key

    def fingerprint(self, name="id_ed25519"):
        return output_of(self.site.run("ssh-keygen", "-lf", self.folder / f"{name}.pub")).split()[1]

    def configure(self, name, value, scope="--global"):
        output_of(self.site.run("git", "config", scope, name, value))

    def sign_commits(self):
        """Has git sign every commit, and verify those signatures."""
        self.configure("gpg.format", "ssh")
        self.configure("user.signingKey", "~/.ssh/id_ed25519.pub")
        self.configure("commit.gpgSign", "true")
        self.configure("gpg.ssh.allowedSignersFile", self.site.write(".ssh/allowed_signers", f"{EMAIL} {self.key}\n"))

    def know(self, line):
        known = self.folder / "known_hosts"
        self.site.write(".ssh/known_hosts", (known.read_text() if known.exists() else "") + line)

    def serve(self, host=GIT_HOST, port=22, kind="ed25519", is_known=True, certify=None):
        """Every name has the same address, so each server needs a port of its own."""
        server = SshServer(self.remote, self.authorized, host, port, kind, certify)
        if is_known:
            self.know(server.known_line)
        return server

    def signatures(self):
        """The audit log's lines."""
        return [line for line in self.site.audit(events=True) if line["event"] == "signature"]

    def close(self):
        self.remote.close()
        subprocess.run(["umount", "--no-mtab", "--lazy", "/etc/passwd"], check=True)
