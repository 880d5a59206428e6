"""What a sandbox under gVisor needs of the lab."""

import os
from pathlib import Path

import pytest

from .site import ORDINARY_ID

GVISOR = ("--runtime", "gvisor")
RUNTIMES = ["native", pytest.param("gvisor", marks=pytest.mark.engine)]
on_each_runtime = pytest.mark.parametrize("runtime", RUNTIMES)


def prepare_for_gvisor(site):
    """On the release build: the sanitizers' shadow memory is too much for gVisor."""
    if os.geteuid() != 0:
        pytest.skip("needs root")
    Path("/etc/subuid").write_text(f"{ORDINARY_ID}:200000:2\n")
    Path("/etc/subgid").write_text(f"{ORDINARY_ID}:200000:2\n")
    if "operator:" not in Path("/etc/passwd").read_text():
        with open("/etc/passwd", "a") as accounts:
            accounts.write(f"operator:x:{ORDINARY_ID}:{ORDINARY_ID}::/:/bin/sh\n")
    site.use_release_build()
    return site


def flags_for(site, runtime):
    if runtime == "native":
        return ()
    prepare_for_gvisor(site)
    return GVISOR
