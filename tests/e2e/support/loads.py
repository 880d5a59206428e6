"""Small, bounded Python programs that run into a sandbox's limits."""

FORKS = """
import os, signal, sys
for count in range(50):
    try:
        if not os.fork():
            signal.alarm(20)
            signal.pause()
    except OSError:
        print(count)
        sys.exit(1)
print(50)
"""
SPIN = "import time\nend = time.time() + 1\nwhile time.time() < end: pass"
