"""The networks of a policy, as `netpolicy apply` makes them."""

import re
from contextlib import contextmanager

from .processes import kill
from .site import output_of


def apply(host):
    result = host.netpolicy("apply")
    assert (result.returncode, result.stderr) == (0, ""), result.stderr


@contextmanager
def applied(host):
    apply(host)
    try:
        yield
    finally:
        output_of(host.netpolicy("remove"))


def holder(host):
    return int(re.search(r"holder: +process (\d+)", host.netpolicy("status").stdout)[1])


def kill_holder(host):
    kill(holder(host))
