"""At the time limit, processes are asked to end before they are killed."""

import pytest
from support.terminal import Keyboard

# The outer shell dies at once, its child cleans up, and a third process has to be killed.
# The cleaning takes a while, so that only a grace lets it finish.
SCRIPT = """(trap '' TERM; sleep 60) &
            sh -c 'trap "sleep 0.1; echo cleaned; exit" TERM; sleep 60 & wait'; echo not reached"""


def check_grace(site, *flags):
    outcome = site.run_json(*flags, "sh", "-c", SCRIPT)
    assert (outcome["status"], outcome["exit_code"], outcome["stdout"]) == ("timeout", 124, "cleaned\n")
    assert outcome["duration_ms"] < 30000


def test_every_process_may_clean_up(any_site):
    check_grace(any_site, "--timeout", "2s")


@pytest.mark.engine
def test_under_gvisor(root_site):
    root_site.use_release_build()
    check_grace(root_site, "--timeout", "5s", "--runtime", "gvisor")


@pytest.mark.engine
def test_under_gvisor_on_a_terminal(root_site):
    root_site.use_release_build()
    root_site.write("work/job", "trap 'echo cleaned; exit' TERM; sleep 60 & wait")
    keyboard = Keyboard(root_site)
    keyboard.type("netpolicy run --runtime gvisor --timeout 5s --ro . sh job; echo code $?\n", "cleaned", "code 124")
    keyboard.close()


def test_the_grace_ends_with_the_last_process(site):
    assert site.run_json("--timeout", "100ms", "sleep", "60")["duration_ms"] < 2000
