"""A terminal that a test types at."""

import fcntl
import os
import pty
import re
import select
import struct
import termios

# A resize takes a moment to reach the terminal inside.
SHOW_NEW_SIZE = "for try in $(seq 1000); do stty size | grep -v ^30 && break; done"


class Keyboard:
    """The caller's own interactive shell."""

    def __init__(self, site):
        self.pid, self.master = pty.fork()
        if not self.pid:
            os.chdir(site.work)
            command = [*site.become, "bash", "--norc", "--noediting"]
            os.execvpe(command[0], command, {**site.environment, "PS1": "outside> ", "TERM": "xterm"})
        self.seen = ""
        self.resize(30, 100)
        self.expect("outside> ")

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def expect(self, pattern):
        while not (found := re.search(pattern, self.seen)):
            assert select.select([self.master], [], [], 20)[0], f"no {pattern!r} in {self.seen!r}"
            self.seen += os.read(self.master, 65536).decode(errors="replace")
        self.seen = self.seen[found.end():]

    def type(self, keys, *patterns):
        os.write(self.master, keys.encode())
        for pattern in patterns:
            self.expect(pattern)

    def close(self):
        os.close(self.master)
        os.waitpid(self.pid, 0)
