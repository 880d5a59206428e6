"""Makes a process run out of descriptors."""

import contextlib
import itertools
import os

from .processes import is_running


@contextlib.contextmanager
def few_descriptors(site, pid, spare=0):
    """Only the process's own user may change its limits without CAP_SYS_RESOURCE."""
    def limit(*arguments):
        result = site.run("prlimit", f"--pid={pid}", *arguments)
        assert result.returncode == 0 or not is_running(pid), result.stderr
        return result.stdout.strip()

    used = set(map(int, os.listdir(f"/proc/{pid}/fd")))
    free = (number for number in itertools.count() if number not in used)
    before = limit("--nofile", "--noheadings", "--output=SOFT")
    limit(f"--nofile={next(itertools.islice(free, spare, None))}:")
    try:
        yield
    finally:
        limit(f"--nofile={before}:")
