import pytest
from qemu import Machine
from support import mocks
from support.site import LAB, PROGRAMS


def pytest_sessionstart():
    if not (PROGRAMS / "credproxy").exists():
        pytest.exit("these tests run only in the lab; use scripts/test-kernel", 2)


@pytest.fixture(scope="session")
def machine():
    machine = Machine()
    yield machine
    machine.close()


@pytest.fixture(scope="session")
def pki():
    return mocks.Pki(LAB / "pki")


@pytest.fixture(scope="session")
def servers(pki):
    mocks.build_internet()
    return mocks.Origin(pki), mocks.Resolver()


@pytest.fixture
def origin(servers):
    servers[0].reset()
    return servers[0]
