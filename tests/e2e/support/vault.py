"""A real Vault, and small HTTP servers to stand beside it."""

import json
import re
import shutil
import socket
import subprocess
import urllib.request

from .mocks import spawn
from .site import LAB, wait_for
from .wire import Wire, reply

ADDRESS, TLS_ADDRESS, MUTUAL_ADDRESS = "http://127.0.0.1:8200", "https://127.0.0.1:8210", "https://127.0.0.1:8220"


def call(path, body=None, method="POST", token="root"):
    request = urllib.request.Request(f"{ADDRESS}/v1/{path}", json.dumps(body or {}).encode(),
                                     {"X-Vault-Token": token}, method=method)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=10) as answer:
        return json.loads(answer.read() or "{}")


def succeeds(function, *arguments, **options):
    try:
        function(*arguments, **options)
        return True
    except OSError:
        return False


def grant(policy, paths):
    """`paths` maps each to its capability."""
    call(f"sys/policies/acl/{policy}",
         {"policy": "\n".join(f'path "{path}" {{capabilities = ["{what}"]}}' for path, what in paths.items())})


def new_token(policy, **options):
    return call("auth/token/create", {"policies": [policy], **options})["auth"]["client_token"]


def new_approle(name, policy, **options):
    """(role id, secret id)"""
    call(f"auth/approle/role/{name}", {"token_policies": [policy], **options})
    return (call(f"auth/approle/role/{name}/role-id", method="GET")["data"]["role_id"],
            call(f"auth/approle/role/{name}/secret-id")["data"]["secret_id"])


class Vault:
    def __init__(self, pki):
        tls = 'tls_cert_file = "{}"\ntls_key_file = "{}"'.format(*pki.server)
        (LAB / "vault.hcl").write_text(
            f'listener "tcp" {{\naddress = "127.0.0.1:8210"\n{tls}\n}}\n'
            f'listener "tcp" {{\naddress = "127.0.0.1:8220"\n{tls}\ntls_client_ca_file = "{pki.ca}"\n'
            'tls_require_and_verify_client_cert = true\n}\n')
        with open(LAB / "vault.out", "w") as output:
            self.process = subprocess.Popen(
                [shutil.which("vault"), "server", "-dev", "-dev-root-token-id=root", "-dev-no-store-token",
                 f"-config={LAB / 'vault.hcl'}"], env={"HOME": str(LAB)}, stdout=output, stderr=subprocess.DEVNULL)
        self.wait_until_ready()
        call("sys/auth/approle", {"type": "approle"})
        call("sys/audit/file", {"type": "file", "options": {"file_path": str(LAB / "vault-audit.jsonl")}})

    def wait_until_ready(self):
        wait_for(lambda: succeeds(call, "secret/data/ready", {"data": {"is": "ready"}}), 50)

    def unseal(self):
        call("sys/unseal", {"key": re.search(r"Unseal Key: (\S+)", (LAB / "vault.out").read_text())[1]})
        self.wait_until_ready()

    def count(self, path):
        """How many requests it has had for the path."""
        lines = (LAB / "vault-audit.jsonl").read_text().split("\n")[:-1]
        return sum(entry["type"] == "request" and entry["request"]["path"] == path
                   for entry in map(json.loads, filter(lambda line: path in line, lines)))

    def stop(self):
        self.process.terminate()
        self.process.wait(30)


def json_reply(value, status=200):
    return reply(json.dumps(value).encode(), status, ["Content-Type: application/json"])


class Service:
    """On loopback, with TLS if it is given a context. Sends what make_reply(request) returns."""

    def __init__(self, make_reply, tls=None):
        self.make_reply = make_reply
        self.tls = tls
        self.requests = []
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        spawn(succeeds, self.accept)

    def accept(self):
        while True:
            spawn(self.serve, self.listener.accept()[0])

    def serve(self, connection):
        try:
            connection = self.tls.wrap_socket(connection, server_side=True) if self.tls else connection
            wire = Wire(connection)
            while True:
                request = wire.message()
                request.connection = connection
                self.requests.append(request)
                wire.send(self.make_reply(request))
        except (OSError, EOFError):
            connection.close()

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
