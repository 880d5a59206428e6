"""Questions about held requests, as a person sees and answers them on the sandbox's terminal."""

import json
import subprocess

import pytest
from support.approvals import answers, approve, deny, pending, question
from support.gvisor import flags_for, on_each_runtime
from support.mocks import HOST, OTHER
from support.python_package import python_command
from support.site import RULE, output_of
from support.tmux import Tmux
from support.waiting import wait_for

SHELL = "env 'PS1=in''side> ' bash --norc --noediting"
ASKING = {**RULE, "ask": True}
FETCH = "curl -s -o /dev/null -w %{http_code}"


class Held:
    """A request that another command in the sandbox makes."""

    def __init__(self, site, url):
        self.site, self.url = site, url
        self.client = site.start("netpolicy", "exec", "box", "--", *FETCH.split(), url, stdin=subprocess.DEVNULL,
                                 stdout=subprocess.PIPE)

    def ids(self):
        return [asked["id"] for asked in pending(self.site) if asked["url"] == self.url]

    def is_waiting(self):
        return bool(self.ids()) and self.client.process.poll() is None

    def was_allowed(self):
        self.client.wait()
        return {b"200": True, b"403": False}[self.client.process.stdout.read()]

    def approve_elsewhere(self):
        output_of(self.site.credproxy("approve", *self.ids()))


class Desk(Tmux):
    """A terminal in front of the sandbox `box`."""

    def __init__(self, site):
        site.set_policy(ASKING)
        self.flags = ["--name", "box", "--rw", ".", "-c", str(site.policy)]
        super().__init__(site)

    def enter(self, way, command, pattern, *flags):
        if way == "exec":
            self.site.stay(*self.flags[:-2], *flags)
            self.type(f"netpolicy exec box -- {command}\n", pattern)
        else:
            self.type(f"netpolicy run {' '.join([*self.flags, *flags])} -- {command}\n", pattern)

    def request(self, path, host=HOST):
        return Held(self.site, f"https://{host}{path}")

    def code_for(self, path):
        return self.expect(rf"(?s)waits for your answer.*\.test{path}\b.*  o(\d+)  allow it once")[1]

    def answer(self, path, letter):
        self.type(f"{letter}{self.code_for(path)}\r")

    def await_return(self):
        self.await_screen(lambda screen: not screen.startswith("netpolicy: "))


@pytest.fixture
def desk(site):
    desk = Desk(site)
    yield desk
    site.run("netpolicy", "kill", "box")
    desk.close()


@pytest.fixture(params=["run", "exec"])
def way(request):
    return request.param


def record_keys(desk, way, then=":"):
    """Runs a program that keeps all of its input, and returns a reader of that. `go` makes it do `then`."""
    desk.site.write("work/record", f"""stty raw -echo; mkfifo go; : > keys; echo recording
                                       (read line < go; {then}; : > done) & exec cat >> keys""")
    desk.enter(way, "sh record", "recording")
    return lambda: (desk.site.work / "keys").read_bytes().decode()


def go(desk):
    (desk.site.work / "go").write_text("\n")


@on_each_runtime
def test_a_shell_is_as_it_was_after_an_answer(site, desk, way, runtime):
    desk.enter(way, SHELL, "inside>", *flags_for(site, runtime))
    desk.type("echo half", "inside> echo half")
    before = desk.screen("-e"), desk.modes()
    held = desk.request("/first")
    desk.code_for("/first")
    assert held.is_waiting()
    desk.answer("/first", "o")
    assert held.was_allowed()
    assert [(line["answer"], line["by"], line["uid"]) for line in answers(site)] == [("once", "terminal", site.owner)]
    desk.await_return()
    assert (desk.screen("-e"), desk.modes()) == before
    desk.type("way\r", "^halfway")


CURSES = """
import curses
def main(screen):
    curses.curs_set(0)
    curses.mousemask(curses.ALL_MOUSE_EVENTS)
    screen.timeout(50)
    keys = ""
    while True:
        screen.erase()
        screen.box()
        screen.addstr(5, 5, f"keys: {keys}.", curses.A_REVERSE)
        if (key := screen.getch()) not in (-1, curses.KEY_RESIZE):
            keys += curses.keyname(key).decode()
curses.wrapper(main)
"""


@pytest.mark.parametrize("way, command, shown, keys, result", [
    ("run", "python3 screen.py", "keys:", "\x1bOA", r"keys: KEY_UP\."),
    ("exec", "python3 screen.py", "keys:", "\x1bOA", r"keys: KEY_UP\."),
    ("run", "less screen.py", "END", "/wrapper\r", r"\Acurses.wrapper")], ids=["run", "exec", "less"])
def test_a_full_screen_program_is_repainted(site, desk, way, command, shown, keys, result):
    site.write("work/screen.py", CURSES + "\n" * 40 * (shown == "END"))
    desk.enter(way, command, "keys:|^screen.py")
    before = desk.screen(), desk.modes()
    assert "alternate_on=1" in before[1]
    held = desk.request("/first")
    desk.answer("/first", "n")
    assert not held.was_allowed()
    desk.await_screen(lambda screen: screen.split("\n")[:20] == before[0].split("\n")[:20])
    assert desk.modes() == before[1]
    desk.type(keys, result)


def test_questions_queue_and_one_that_is_answered_elsewhere_goes(desk, way):
    keys = record_keys(desk, way)
    first = desk.request("/first")
    stale = desk.code_for("/first")
    second = desk.request("/second")
    desk.expect("and 1 more")
    third = desk.request("/third")
    desk.expect("and 2 more")
    first.approve_elsewhere()
    desk.expect("closed: it was allowed once elsewhere")
    desk.type(f"o{stale}\r")
    desk.code_for("/second")
    desk.type(f"o{stale}\r", "That was no answer")
    assert second.is_waiting()
    desk.answer("/second", "n")
    desk.answer("/third", "o")
    assert [held.was_allowed() for held in (first, second, third)] == [True, False, True]
    desk.await_return()
    desk.type("mine")
    assert wait_for(keys) == "mine"


def test_a_question_goes_when_its_time_is_up(site, desk):
    site.set_policy(ASKING, approvals={"timeout": "3500ms"})
    record_keys(desk, "run")
    held = desk.request("/first")
    desk.code_for("/first")
    desk.expect("no answer came in time")
    assert not held.was_allowed()
    desk.expect("^recording")


def test_a_question_goes_with_its_client_and_with_its_proxy(site, desk):
    proxy = site.serve()
    desk.flags[:0] = ["--proxy", str(site.control)]
    record_keys(desk, "exec")
    held = desk.request("/first")
    desk.code_for("/first")
    held.client.process.kill()
    desk.expect("no longer waits")
    desk.request("/second")
    desk.code_for("/second")
    proxy.process.kill()
    desk.expect("the proxy has stopped")


def test_the_lasting_answers_work_while_more_requests_come(site, desk):
    desk.flags.append("--ask")
    record_keys(desk, "run")
    first = desk.request("/first", OTHER)
    desk.type(f"s{desk.code_for('/first')}")
    second = desk.request("/second", OTHER)
    desk.expect("behind it: 1")
    desk.type("\r")
    assert first.was_allowed() and second.was_allowed()
    third = desk.request("/third", "third.example.test")
    desk.code_for("/third")
    desk.expect("(?s)always means:.*third.example.test")
    desk.answer("/third", "a")
    assert third.was_allowed() and "third.example.test" in site.policy.read_text()


def test_only_an_offered_answer_is_taken(desk):
    record_keys(desk, "run")
    held = desk.request("/first")
    desk.answer("/first", "s")
    desk.expect("That was no answer")
    assert held.is_waiting() and "for this sandbox" not in desk.screen()


def test_what_was_being_typed_goes_to_the_program(desk):
    keys = record_keys(desk, "run")
    held = desk.request("/first")
    typed = ""
    for _ in range(200):
        desk.type("y\r")
        typed += "y\r"
        if "stopped typing" in desk.screen():
            break
    desk.type("o\ro000\r")
    code = desk.code_for("/first")
    assert keys() == typed + "o\ro000\r"
    desk.type("y\ro\ronce\r\r", "That was no answer")
    desk.paste(f"o{code}\r")
    desk.expect("A paste is no answer")
    assert held.is_waiting()
    desk.answer("/first", "o")
    assert held.was_allowed() and keys() == typed + "o\ro000\r"


def test_guessing_ends_the_asking(desk):
    record_keys(desk, "run")
    held = desk.request("/first")
    code = int(desk.code_for("/first"))
    desk.type("".join(f"o{(code + step) % 1000:03}\r" for step in (1, 2, 3, 4, 5, 0)), "too many codes", "approve")
    assert held.is_waiting()


def test_the_terminals_replies_go_to_the_program_that_asked(desk):
    keys = record_keys(desk, "run", r"for i in $(seq 300); do printf '\033[5n'; sleep 0.003; done")
    go(desk)
    wait_for(keys)
    held = desk.request("/first")
    desk.code_for("/first")
    assert desk.screen().endswith("\n>\n") and held.is_waiting()
    desk.answer("/first", "n")
    wait_for(lambda: keys() == "\x1b[0n" * 300)


def test_the_program_cannot_draw_while_a_question_is_shown(desk, way):
    record_keys(desk, way, r"printf '\033[H\033[2Jdrawn over'")
    desk.request("/first")
    desk.code_for("/first")
    page = desk.screen()
    go(desk)
    wait_for((desk.site.work / "done").exists)
    desk.type("x", "^> x")
    assert desk.screen() == page.replace("\n>\n", "\n> x\n")
    desk.type("\x15")
    desk.answer("/first", "n")
    desk.expect("drawn over")


def test_the_modes_that_a_program_left_do_not_change_the_question(desk):
    """Hidden text, line drawing, margins, insertion and no wrapping, and then a string that never ends."""
    record_keys(desk, "run", r"printf '\033[8m\033(0\033[5;6r\033[?6h\033[4h\033[?7l\033[?1000hset\033]2;open'")
    desk.request("/first")
    code = desk.code_for("/first")
    plain = desk.screen("-e").replace(code, "")
    desk.answer("/first", "n")
    desk.await_return()
    go(desk)
    modes = wait_for(lambda: "mouse_any_flag=1" in desk.modes() and desk.modes())
    desk.request("/first")
    code = desk.code_for("/first")
    assert desk.screen("-e").replace(code, "").split("From another")[0] == plain.split("From another")[0]
    desk.answer("/first", "n")
    desk.await_return()
    assert desk.modes() == modes


def test_a_long_question_has_pages_and_its_code_comes_last(desk):
    record_keys(desk, "run")
    desk.resize(8, 40)
    held = desk.request("/" + "long" * 30 + "/end")
    desk.expect("Enter shows more")
    shown = ""
    for _ in range(10):
        shown += (page := desk.screen())
        if "Enter shows more" not in page:
            break
        desk.type("\r")
        desk.await_screen(lambda screen: screen != page)
    assert shown.index("/end") < shown.index("allow it once")
    desk.type(desk.expect(r"(o\d+)  allow it once")[1] + "\r")
    assert held.was_allowed()


def test_ctrl_c_refuses_and_ctrl_z_puts_the_question_off(desk):
    desk.enter("run", "sh -c 'echo rea''dy; exec sleep 60'", "ready")
    desk.request("/first")
    desk.code_for("/first")
    desk.type("\x1a", "Stopped")
    desk.type("fg\n")
    desk.code_for("/first")
    desk.type("\x03", r"outside>\s*\Z")
    assert [line["answer"] for line in answers(desk.site)] == ["no"]
    desk.type("echo $?\n", "^130")


def test_no_answer_reaches_the_callers_shell_when_the_command_ends(desk, way):
    desk.enter(way, "sh -c 'mkfifo go; echo rea''dy; read line < go'", "ready")
    modes = desk.modes()
    desk.request("/first")
    code = desk.code_for("/first")
    go(desk)
    desk.expect("closed")
    desk.type(f"o{code}\r", r"outside>\s*\Z")
    desk.type("echo la''st\n", "^last")
    assert f"o{code}" not in desk.screen() and desk.modes() == modes


def test_a_command_that_stops_itself_does_not_take_the_question_away(desk):
    desk.enter("run", "sh -c 'mkfifo go; echo rea''dy; read line < go; : > done; kill -TSTP $$'", "ready")
    desk.request("/first")
    code = desk.code_for("/first")
    go(desk)
    wait_for((desk.site.work / "done").exists)
    desk.type("o", "^> o")
    desk.type(f"{code}\r", "Stopped")
    assert wait_for(lambda: answers(desk.site))[0]["answer"] == "once"


def test_lines_of_the_log_do_not_move_the_question(desk):
    record_keys(desk, "run")
    desk.request("/first")
    desk.code_for("/first")
    page = desk.screen().split("\n")[:28]
    output_of(desk.site.run("sh", "-c", f"seq -f 'line %g\r' 50 > {desk.modes().split('pane_tty=')[1]}"))
    desk.expect("line 50")
    assert desk.screen().split("\n")[:28] == page


@pytest.mark.parametrize("line", [
    "netpolicy run {flags} -- sh -c 'echo rea''dy; exec sleep 60' | cat",
    "netpolicy run {flags} -- sh -c 'echo rea''dy; exec sleep 60' 2> >(cat)",
    "netpolicy start {flags}; netpolicy exec box -- sh -c ': > up; exec sleep 60' < /dev/null & "
    "until [ -e up ]; do sleep 0.05; done; netpolicy exec box -- sh -c 'echo rea''dy; exec sleep 60'",
    "netpolicy run {flags} -- sh -c ': > up; exec sleep 60' & "
    "until [ -e up ]; do sleep 0.05; done; netpolicy exec box -- sh -c 'echo rea''dy; exec sleep 60'",
], ids=["piped output", "piped errors", "second exec", "run in the background"])
def test_a_terminal_that_the_sandbox_reaches_in_another_way_is_only_told(desk, line):
    desk.type(line.format(flags=" ".join(desk.flags)) + "\n", "ready")
    held = desk.request("/first")
    desk.expect("credproxy pending")
    assert "alternate_on=0" in desk.modes()
    held.approve_elsewhere()
    assert held.was_allowed()


@pytest.mark.parametrize("way", ["run", "exec"])
def test_with_no_terminal_one_line_says_what_waits_and_the_json_is_clean(site, way):
    site.set_policy(ASKING)
    start = ["run", "-c", site.policy] if way == "run" else ["exec", site.stay()]
    fetch = f"{FETCH} https://{HOST}/first?private"
    client = site.start("netpolicy", start[0], "--json", *start[1:], "--", "sh", "-c",
                        f"{fetch} & sleep 0.5; {fetch} -m 1; wait", stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    question(site, others=1)
    asked = approve(site, others=0)
    outcome = json.load(client.process.stdout)
    assert (client.wait(), outcome["stdout"][-3:]) == (0, "200")
    assert client.log == ("netpolicy: a request waits; read it in `credproxy pending`, then "
                          f"`credproxy approve {asked['id']}` or `deny`: GET https://{HOST}/first\n")


def test_a_later_command_is_told_of_a_question_that_was_asked_before_it(site, desk):
    site.stay(*desk.flags[:-2])
    output_of(site.exec("box", f"curl -s -o got https://{HOST}/first &"))
    asked = question(site)
    assert asked["id"] in site.exec("box", "true").stderr
    desk.type("netpolicy exec box -- sh -c 'until [ -s got ]; do sleep 0.05; done; cat got'\n")
    desk.answer("/first", "o")
    desk.expect("hello")


def test_a_programs_caller_is_told_and_a_model_learns_why_time_ran_out(site):
    site.set_policy(ASKING)
    program = site.start(*python_command(site, f"""
with Sandbox(config=os.environ["POLICY"]) as box:
    print(box.run("{FETCH} https://{HOST}/first").stdout, repr(box.run("sleep 9", timeout=0.1).advice))
    print(box.run("{FETCH} https://{HOST}/second", timeout=1).advice)"""), stdout=subprocess.PIPE, text=True)
    asked = deny(site, url=f"https://{HOST}/first")
    printed = program.process.stdout.read()
    assert printed.startswith("403 ''\n") and "held for a person's approval" in printed
    assert program.log.count(f"credproxy approve {asked['id']}") == 1
