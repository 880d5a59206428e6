"""The lab's other host, and the real servers on it. Each turns away a request that lacks the real credential."""

import base64
import json
import subprocess
from pathlib import Path
from string import Template

from apis import Apis
from support import mocks
from support.site import SECRET, Site, output_of
from support.sockets import is_listening
from support.waiting import wait_for
from tools import SERVERS

NAMES = ["*.example.test", "api.openai.com", "api.anthropic.com", "github.com", "*.github.com",
         "*.githubusercontent.com", "github-cloud.s3.amazonaws.com",
         "pypi.org", "files.pythonhosted.org", "*.crates.io", "*.golang.org"]
BEARER = f"Bearer {SECRET}"
GIT_BASIC = "Basic " + base64.b64encode(f"x-access-token:{SECRET}".encode()).decode()
GRPC_PORT, WEBSOCKET_PORT, SSH_PORT, POSTGRES_PORT = 50051, 8765, 22, 5432


class Internet(Site):
    """The servers' operator."""

    def __init__(self, pki):
        super().__init__(pki, False)
        mocks.build_internet()
        subprocess.run(["ip", "-netns", "internet", "link", "set", "lo", "up"], check=True)
        mocks.in_namespace("internet", lambda: Path("/proc/sys/net/ipv4/ip_unprivileged_port_start").write_text("0"))
        # sshd and PostgreSQL want their user to have a name.
        users = self.write("passwd", f"git:x:{self.owner}:{self.owner}::{self.folder}:/bin/sh\n"
                           + Path("/etc/passwd").read_text(), 0o644)
        subprocess.run(["mount", "--no-mtab", "--bind", users, "/etc/passwd"], check=True)
        self.certificate, self.key = pki.issue("internet", [f"DNS:{name}" for name in NAMES])
        self.repositories = self.make_folder("repositories")
        self.web = Web(self)

    def listen(self, port, *command):
        server = mocks.in_namespace("internet", lambda: self.start(*command))
        wait_for(lambda: is_listening(port, mocks.PUBLIC_V4) or server.process.poll() is not None, 30)
        assert server.process.poll() is None, server.log

    def script(self, text):
        return output_of(self.run("sh", "-ec", text))

    def start_grpc(self):
        self.listen(GRPC_PORT, "python3", "-B", SERVERS / "grpc_server.py", GRPC_PORT, self.certificate, self.key,
                    self.secret_file)

    def start_sshd(self):
        """Returns a client's key, and the server's line for known_hosts without the name."""
        self.script("for key in host client; do ssh-keygen -q -t ed25519 -N '' -f $key; done")
        self.listen(SSH_PORT, "/usr/sbin/sshd", "-De", "-f", "/dev/null", "-p", SSH_PORT, "-h", self.work / "host",
                    "-o", f"AuthorizedKeysFile={self.work}/client.pub", "-o", "StrictModes=no", "-o", "PidFile=none")
        return (self.work / "client").read_text(), (self.work / "host.pub").read_text()

    def start_postgres(self, password):
        programs = max(Path("/usr/lib/postgresql").glob("*/bin/initdb")).parent
        self.write("work/password", password)
        self.script(f"{programs}/initdb --no-sync -U agent -A scram-sha-256 --pwfile password data\n"
                    f"echo 'host all all all scram-sha-256' > data/pg_hba.conf; install -m 600 {self.key} data/key")
        self.listen(POSTGRES_PORT, programs / "postgres", "-D", "data", "-h", "*", "-k", self.work, "-l",
                    "-c", f"ssl_cert_file={self.certificate}", "-c", "ssl_key_file=key")
        wait_for(lambda: self.run(programs / "pg_isready", "-h", self.work).returncode == 0)

    def new_repository(self, name):
        """A bare repository with one commit, in place of any of that name."""
        path = self.repositories / name
        self.script(f"""rm -rf {path} seed; git init -q -b main seed; cd seed; echo hello > README; git add .
                        git -c user.name=Seed -c user.email=seed@example.test commit -qm first
                        git clone -q --bare . {path}""")
        return path


class Web:
    """nginx, with HTTP/2. It serves published files, and passes the rest to the API mocks or the WebSocket server."""

    def __init__(self, internet):
        self.root = internet.make_folder("www")
        self.log = internet.write("access.log", "")
        self.apis = Apis(internet)
        settings = Template((SERVERS / "nginx.conf").read_text()).safe_substitute(
            FOLDER=internet.folder, CERTIFICATE=internet.certificate, KEY=internet.key, SECRET=SECRET,
            GIT_BASIC=GIT_BASIC, APIS_PORT=self.apis.port, WEBSOCKET_PORT=WEBSOCKET_PORT)
        internet.listen(WEBSOCKET_PORT, "python3", "-B", SERVERS / "websocket_server.py", WEBSOCKET_PORT)
        internet.listen(443, "nginx", "-e", "stderr", "-c", internet.write("nginx.conf", settings))

    def reset(self):
        self.log.write_text("")
        self.apis.reset()

    def publish(self, location, content):
        """The location is HOST/PATH."""
        path = self.root / location
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)

    def seen(self, field, host, prefix="/"):
        """The values of a field of nginx's log, over the requests for that host and path. There must be one."""
        def values():
            lines = map(json.loads, self.log.read_text().splitlines())
            return {line[field] for line in lines if line["host"] == host and line["target"].startswith(prefix)}

        return wait_for(values, 5)
