import os
import shutil
import signal
import ssl
import subprocess
from collections import Counter
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")  # before its import, so that its failed assertions show their values

from support import billing, http2, images, mocks  # noqa: E402
from support.cluster import cluster  # noqa: E402, F401
from support.engines import docker, engine, engine_of, machines, podman, rootful_engine  # noqa: E402, F401
from support.holders import holders  # noqa: E402, F401
from support.ingress import WAYS, Client  # noqa: E402
from support.mocks import HOST  # noqa: E402
from support.package_mirrors import PackageMirrors  # noqa: E402
from support.site import LAB, PROGRAMS, Site  # noqa: E402
from support.ssh import SshUser  # noqa: E402
from support.vault import Vault  # noqa: E402
from support.wire import reply  # noqa: E402

HUNG_AFTER_SECONDS = 300


def pytest_sessionstart(session):
    only_hands_out_tests = session.config.pluginmanager.has_plugin("dsession")  # xdist's controller
    if not only_hands_out_tests and not (PROGRAMS / "credproxy").exists():
        pytest.exit("these tests run only in the lab; use scripts/test", 2)
    # Under nohup or in the background these come ignored, which every program that we start would inherit.
    for number in (signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)


@pytest.hookimpl(tryfirst=True)  # before -m reads the markers
def pytest_collection_modifyitems(items):
    for item in items:
        if {"vault", "mcp_python", "npm_packages", "debian_image"} & set(item.fixturenames):
            item.add_marker("engine")
        if "machines" in item.fixturenames:
            item.add_marker("containers")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol():
    """The alarm kills this process, and so ends the lab. xdist then fails the test by name, and starts a new lab."""
    signal.alarm(HUNG_AFTER_SECONDS)
    yield
    signal.alarm(0)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"with CI=true a skip is a failure: {report.longrepr[2]}"


def pytest_terminal_summary(terminalreporter):
    for reason, count in Counter(report.longrepr[2] for report in terminalreporter.stats.get("skipped", [])).items():
        terminalreporter.write_line(f"{reason} ({count} tests)", yellow=True)


@pytest.fixture(scope="session")
def pki():
    return mocks.Pki(LAB / "pki")


@pytest.fixture(scope="session")
def servers(pki):
    mocks.build_internet()
    return mocks.Origin(pki), mocks.Resolver()


@pytest.fixture(autouse=True)
def origin(servers):
    servers[0].reset()
    return servers[0]


@pytest.fixture(autouse=True)
def resolver(servers):
    servers[1].reset()
    return servers[1]


@pytest.fixture
def origin2(pki, servers):
    """One that speaks HTTP/2, on a port of its own."""
    origin = http2.Origin(pki)
    yield origin
    origin.listener.close()


@pytest.fixture(scope="session")
def vendors_tls(pki):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    names = (HOST, "chatgpt.com", "models.opencode.ai", "npm.mirror.test", *billing.HOSTS)
    context.load_cert_chain(*pki.issue("vendors", [f"DNS:{name}" for name in names]))
    return context


@pytest.fixture
def vendors(origin, vendors_tls, monkeypatch):
    """Makes the origin the model vendors too."""
    vendors = billing.Vendors()

    def handle(request, wire):
        wire.finish(request)
        for piece in [reply(b"hello")] if request.header("Host") == HOST else vendors.answer(request, wire):
            wire.send(piece)
        return bool(request.header("Upgrade"))

    monkeypatch.setattr(origin, "tls", vendors_tls)
    origin.handle(handle)
    yield vendors
    vendors.gate.set()


@pytest.fixture(scope="session")
def vault(pki):
    if not shutil.which("vault"):
        pytest.skip("Vault is not installed")
    server = Vault(pki)
    yield server
    server.stop()


def from_conda_forge(name):
    """The folder that scripts/test installed the package in, where every user can reach it."""
    installed = Path(__file__).parents[2] / "build" / name
    if not installed.exists():
        pytest.skip(f"conda-forge's {name} is not installed")
    (LAB / name).mkdir()
    subprocess.run(["mount", "--bind", installed, LAB / name], check=True)
    return LAB / name


@pytest.fixture(scope="session")
def other_git():
    return from_conda_forge("git")


@pytest.fixture(scope="session")
def mcp_python():
    """A Python that has the official MCP client."""
    return from_conda_forge("mcp") / "bin/python3"


@pytest.fixture(scope="session")
def npm_packages():
    """A node_modules with the packages of tests/npm, where every user can reach it."""
    installed, folder = Path(__file__).parents[2] / "build/npm/node_modules", LAB / "npm/node_modules"
    folder.mkdir(parents=True)
    subprocess.run(["mount", "--bind", "-o", "ro", installed, folder], check=True)
    return folder


def open_site(pki, as_root):
    if as_root and os.geteuid() != 0:
        pytest.skip("needs root")
    site = Site(pki, as_root)
    yield site
    site.close()
    if as_root:  # root's sites all have the same store
        shutil.rmtree(images.store_of(site), ignore_errors=True)


@pytest.fixture
def site(pki):
    """An ordinary user's."""
    yield from open_site(pki, False)


@pytest.fixture
def root_site(pki):
    yield from open_site(pki, True)


@pytest.fixture(params=["user", "root"])
def any_site(request, pki):
    yield from open_site(pki, request.param == "root")


@pytest.fixture
def ssh_user(request):
    """For the test's `any_site` if it has one, and else for `site`."""
    user = SshUser(request.getfixturevalue("any_site" if "any_site" in request.fixturenames else "site"))
    yield user
    user.close()


@pytest.fixture(params=WAYS)
def way(request):
    return request.param


@pytest.fixture
def client(site, way):
    """For each way in, with the default policy."""
    return Client(site, way)


@pytest.fixture(scope="session")
def registry(pki):
    server = images.Registry(pki, 5000)
    yield server
    server.stop()


@pytest.fixture(scope="session")
def busybox_image():
    """Each of these is a reference for --image."""
    return images.write_layout(LAB / "busybox-image", images.busybox_layer(), Env=[images.PATH])


@pytest.fixture(scope="session")
def shell_less_image():
    return images.write_layout(LAB / "shell-less-image", images.shell_less_layer())


@pytest.fixture(scope="session")
def debian_image(registry):
    """With apt, curl, Python, pip, Node and npm. Each site unpacks it anew, which takes a while."""
    if not (images.BUILD / "debian-image/index.json").exists():
        pytest.skip("scripts/make-test-image has not made the Debian image")
    return registry.push(f"oci:{images.BUILD}/debian-image:latest", "debian:latest")


@pytest.fixture
def subordinate_ids():
    """Gives the ordinary user the usual 65,536 for one test."""
    images.set_subordinate_ids()
    yield
    images.set_subordinate_ids(0)


@pytest.fixture(params=["one id", "subordinate ids", "root"])
def image_site(request, pki):
    """Each way in which an image's users are mapped."""
    if request.param == "subordinate ids":
        request.getfixturevalue("subordinate_ids")
    elif os.geteuid() == 0:
        images.set_subordinate_ids(0)
    for site in open_site(pki, request.param == "root"):
        site.has_many_users = request.param != "one id"
        yield site


@pytest.fixture
def mirrors(pki, origin, monkeypatch, tmp_path):
    """Of apt, pip and npm."""
    mirrors = PackageMirrors(pki, tmp_path)
    monkeypatch.setattr(origin, "tls", mirrors.tls)
    origin.answer(mirrors.answer)
