"""The lab as a router for guests, on a bridge or a tap."""

import subprocess
from pathlib import Path

NETWORK, GATEWAY, GATEWAY_V6 = "10.77.0.0/24", "10.77.0.1", "fd77::1"
FORWARDING = ["net/ipv4/ip_forward", "net/ipv6/conf/all/forwarding"]


def ip(commands, *options):
    subprocess.run(["ip", *options, "-batch", "-"], input=commands, text=True, check=True)


def switch(settings, is_on):
    """These belong to the lab's network namespace."""
    for setting in settings:
        Path("/proc/sys", setting).write_text(str(int(is_on)))
