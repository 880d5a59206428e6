"""Waiting for an event, up to a deadline."""

import time

# The deadline in seconds for a step in which a real program computes. It is only there to end a hang: on cores that
# other labs and a build share, an agent's start or a package's installation takes many times as long as alone.
PATIENCE = 180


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
