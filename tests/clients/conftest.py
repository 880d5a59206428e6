import pytest
from internet import Internet
from support import mocks
from support.site import LAB, PROGRAMS, Site
from tools import mount_tools


def pytest_sessionstart():
    if not (PROGRAMS / "credproxy").exists():
        pytest.exit("these tests run only in the lab; use scripts/test-clients", 2)
    mount_tools()


@pytest.fixture(scope="session")
def pki():
    return mocks.Pki(LAB / "pki")


@pytest.fixture(scope="session")
def resolver():
    return mocks.Resolver()


@pytest.fixture(scope="session")
def internet(pki, resolver):
    internet = Internet(pki)
    yield internet
    internet.close()


@pytest.fixture(autouse=True)
def web(internet, resolver):
    resolver.reset()
    internet.web.reset()
    return internet.web


@pytest.fixture
def site(pki):
    """An ordinary user's."""
    site = Site(pki, False)
    yield site
    site.close()
