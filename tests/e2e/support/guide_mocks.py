"""Mocks of the services that the guides name. Those that need a key turn away a request without the real one."""

import base64
import io
import ssl
import subprocess
import zipfile

from .billing import Vendors
from .git_server import answer_with_git
from .site import SECRET
from .wire import reply

WHEEL = "/packages/six-1.0-py3-none-any.whl"
CREDENTIALS = {
    "api.openai.com": ("Authorization", f"Bearer {SECRET}"),
    "api.anthropic.com": ("x-api-key", SECRET),
    "api.github.com": ("Authorization", f"Bearer {SECRET}"),
    "github.com": ("Authorization", "Basic " + base64.b64encode(f"x-access-token:{SECRET}".encode()).decode()),
}
PAGES = {"api.openai.com/v1/models", "api.anthropic.com/v1/messages", "api.github.com/user", "example.com/",
         "docs.python.org/3/library/"}
HOSTS = [*CREDENTIALS, "example.com", "docs.python.org", "pypi.org", "files.pythonhosted.org"]


def make_wheel():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as wheel:
        wheel.writestr("six.py", "")
        wheel.writestr("six-1.0.dist-info/RECORD", "")
        wheel.writestr("six-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: six\nVersion: 1.0\n")
        wheel.writestr("six-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
    return packed.getvalue()


class GuideMocks:
    def __init__(self, pki, folder):
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(*pki.issue("services", [f"DNS:{host}" for host in HOSTS]))
        self.repositories = folder
        self.vendors = Vendors()
        subprocess.run(["git", "init", "-q", "--bare", folder / "acme/shop.git"], check=True)

    def answer(self, request):
        host = request.header("Host")
        if host in CREDENTIALS and request.header(CREDENTIALS[host][0]) != CREDENTIALS[host][1]:
            return reply(status=401)
        if host == "github.com":
            return answer_with_git(request, self.repositories)
        location = host + request.target
        if location == "api.openai.com/v1/chat/completions":
            return b"".join(self.vendors.answer(request, None))
        if location == "pypi.org/simple/six/":
            link = f'<!doctype html><a href="https://files.pythonhosted.org{WHEEL}">six</a>'
            return reply(link.encode(), headers=["Content-Type: text/html"])
        if location == "files.pythonhosted.org" + WHEEL:
            return reply(make_wheel())
        return reply(b"{}\n") if location in PAGES else reply(status=404)
