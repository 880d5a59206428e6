"""A real terminal emulator, with the caller's shell in it."""

import re
import time

from .site import output_of
from .waiting import PATIENCE, wait_for

MODES = ("alternate_on cursor_flag insert_flag keypad_flag keypad_cursor_flag mouse_any_flag origin_flag wrap_flag "
         "scroll_region_upper scroll_region_lower pane_tty").split()


class Tmux:
    def __init__(self, site):
        self.site = site
        self.command("-f", "/dev/null", "new-session", "-d", "-x", 100, "-y", 30,
                     "env PS1='outside> ' TERM=screen bash --norc --noediting")
        self.expect("outside>")

    def command(self, *words):
        return output_of(self.site.run("tmux", "-S", self.site.folder / "tmux.sock", *words,
                                       env={**self.site.environment, "SHELL": "/bin/sh"}))

    def screen(self, *flags):
        return self.command("capture-pane", "-p", *flags)

    def modes(self):
        return self.command("display", "-p", " ".join(f"{mode}=#{{{mode}}}" for mode in MODES))

    def await_screen(self, condition):
        try:
            return wait_for(lambda: condition(self.screen()), PATIENCE, 0.03)
        except AssertionError as error:
            raise AssertionError(f"{error}, on this screen:\n{self.screen()}") from None

    def expect(self, pattern):
        return self.await_screen(lambda screen: re.search(pattern, screen, re.M))

    def type(self, keys, *patterns):
        self.command("send-keys", "-H", *(f"{byte:x}" for byte in keys.encode()))
        for pattern in patterns:
            self.expect(pattern)

    def submit(self, text):
        """For an agent, which takes an Enter that comes right after other keys for a part of a paste."""
        self.type(text, text)
        time.sleep(0.5)
        self.type("\r")

    def paste(self, text):
        self.command("set-buffer", text, ";", "paste-buffer", "-p")

    def resize(self, rows, columns):
        self.command("resize-window", "-x", columns, "-y", rows)

    def close(self):
        self.command("kill-server")
