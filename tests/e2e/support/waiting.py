"""Waiting for an event, up to a deadline."""

import time


def wait_for(condition, seconds=10, interval=0.01):
    """Returns the first true result, and fails if a try that began after the deadline gives none.

    A condition that is costly or leaves a trace can be tried at a longer interval.
    """
    deadline = time.monotonic() + seconds
    while True:
        is_late = time.monotonic() >= deadline
        if result := condition():
            return result
        assert not is_late, f"the condition did not come true within {seconds} s"
        time.sleep(interval)
