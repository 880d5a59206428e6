import pytest
from qemu import Machine
from support.site import PROGRAMS


def pytest_sessionstart():
    if not (PROGRAMS / "credproxy").exists():
        pytest.exit("these tests run only in the lab; use scripts/test-kernel", 2)


@pytest.fixture(scope="session")
def machine():
    machine = Machine()
    yield machine
    machine.close()
