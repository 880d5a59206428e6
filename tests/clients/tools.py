"""How a test runs a client."""

import subprocess
from pathlib import Path

from support.site import output_of

HERE = Path(__file__).resolve().parent
# The checkout may be closed to the tests' user, so the lab shows these folders in its own /run.
TOOLS, CLIENTS, SERVERS = Path("/run/tools"), Path("/run/programs"), Path("/run/servers")

WITH_PROGRAMS = ["--ro", f"{CLIENTS}:/opt/programs"]
WITH_TOOLS = [*WITH_PROGRAMS, "--ro", f"{TOOLS}:/opt/tools", "--env", "NODE_PATH=/opt/tools/node_modules",
              "--env", "PATH=/opt/tools/conda/bin:/opt/tools/node_modules/.bin:/usr/bin:/bin"]


def mount_tools():
    for source, target in ("../../build/clients", TOOLS), ("programs", CLIENTS), ("servers", SERVERS):
        target.mkdir()
        subprocess.run(["mount", "--no-mtab", "--bind", HERE / source, target], check=True)


def inside(site, script, *flags):
    """The output of a shell script in a sandbox. Every command in it must succeed, and nothing may be refused."""
    result = site.shell(f"set -e\n{script}", *flags)
    assert "netpolicy: refused" not in result.stderr, result.stdout + result.stderr
    return output_of(result)
