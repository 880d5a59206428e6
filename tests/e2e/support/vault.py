"""A real Vault."""

import json
import re
import shutil
import subprocess
import urllib.request

from .site import LAB
from .waiting import wait_for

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
