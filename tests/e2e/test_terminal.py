"""An interactive sandbox, typed at through a terminal."""

import termios

import pytest
from support.terminal import SHOW_NEW_SIZE, Keyboard


@pytest.fixture
def keyboard(any_site):
    keyboard = Keyboard(any_site)
    yield keyboard
    keyboard.close()


def test_a_shell_has_job_control_and_follows_the_window(keyboard):
    modes = termios.tcgetattr(keyboard.master)
    keyboard.type("netpolicy run --env 'PS1=in''side> ' bash --norc --noediting\n", "inside> ")
    keyboard.type("stty size < /dev/tty; echo a''b > /dev/stdout\n", "30 100", "ab")
    keyboard.resize(40, 120)
    keyboard.type(f"sh -c '{SHOW_NEW_SIZE}; exec sleep 20'\n", "40 120")
    keyboard.type("\x1a", "Stopped", "inside> ")
    keyboard.type("bg; kill -INT %1; wait %1; sh -c 'echo c''d; exec sleep 20'\n", "\ncd")
    keyboard.type("\x03", "inside> ")
    keyboard.type("exit 7\n", "outside> ")
    keyboard.type("echo $?\n", "\n7")
    assert termios.tcgetattr(keyboard.master) == modes


def test_ctrl_z_and_ctrl_c_reach_a_plain_command(keyboard):
    keyboard.type("netpolicy run sh -c 'echo rea''dy; read a; echo got $a; exec sleep 20'\n", "ready")
    keyboard.type("\x1a", "Stopped", "outside> ")
    keyboard.type("fg\n", "sleep 20")
    keyboard.type("word\n", "got word")
    keyboard.type("\x03", "outside> ")
    keyboard.type("echo $?\n", "\n130")


FULL_SCREEN = """
import curses
def main(screen):
    screen.timeout(100)  # a blocking read misses a resize that comes just before it
    while (key := screen.getch()) != ord("q"):
        if key >= 0:
            screen.clear()
            screen.addstr(f"{curses.keyname(key).decode()}:{screen.getmaxyx()[1]}")
print("started", flush=True)
curses.wrapper(main)
"""


def test_a_full_screen_program(any_site, keyboard):
    any_site.write("work/screen.py", FULL_SCREEN)
    keyboard.type("netpolicy run --ro . python3 screen.py\n", "started", "\x1b\\[\\?1049h")
    keyboard.type("a", "a:100")
    keyboard.resize(20, 60)
    keyboard.expect("KEY_RESIZE:60")
    keyboard.type("q", "outside> ")


def test_in_the_background_it_reads_nothing_that_is_typed(keyboard):
    keyboard.type("netpolicy run sh -c 'echo rea''dy; exec cat' &\n", "ready")
    keyboard.type("echo $((6 * 7))\n", "\n42")
    keyboard.type("kill %1; wait; echo $((7 * 7))\n", "\n49")
