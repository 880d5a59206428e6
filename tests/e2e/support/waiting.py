"""Waiting for an event, up to a deadline."""

import time


def wait_for(condition, seconds=10, interval=0.01):
    """Returns the first true result. A condition that leaves a trace or is costly can be tried at a longer interval."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition did not come true"
        time.sleep(interval)
    return result
