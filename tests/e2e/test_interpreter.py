"""The program that keeps a Python interpreter's variables between calls, run in a real sandbox."""
import json
import pathlib

PROGRAM = pathlib.Path(__file__).resolve().parents[2] / "clients/python/credproxy/_inside/interpreter.py"
MARKER = "7c1e-end-of-call"


def converse(site, *calls):
    """Each call is code, or code and a time-out. Returns the exit status and the replies, each with its output."""
    pairs = [call if isinstance(call, tuple) else (call, None) for call in calls]
    requests = "".join(json.dumps({"code": code, "marker": MARKER, "timeout_ms": ms}) + "\n" for code, ms in pairs)
    result = site.run("netpolicy", "exec", "--timeout", "20s", site.stay(), "--",
                      "/usr/bin/python3", "-u", "-c", PROGRAM.read_text(), input=requests)
    stdout, *rest = result.stdout.split(MARKER)
    replies = []
    for part, stderr in zip(rest, result.stderr.split(MARKER)):
        line, following = part.split("\n", 1)
        replies.append({**json.loads(line), "stdout": stdout, "stderr": stderr})
        stdout = following
    return result.returncode, replies


def test_variables_stay_and_output_belongs_to_its_call(site):
    status, replies = converse(site, "import os\nx = 6\nprint('é', end='')",
                               "os.system('echo a; echo b >&2')\nx * 7", "")
    assert status == 0
    assert [(reply["status"], reply["value"], reply["stdout"], reply["stderr"]) for reply in replies] == [
        ("success", None, "é", ""), ("success", "42", "a\n", "b\n"), ("success", None, "", "")]


def test_errors_show_only_the_code_and_keep_the_state(site):
    _, replies = converse(site, "def f():\n    return 1 / 0", "f()", "1 +", "raise SystemExit(3)",
                          "input()", "f.__name__")
    errors = [reply["error"] for reply in replies[1:-1]]
    assert [error["name"] for error in errors] == ["ZeroDivisionError", "SyntaxError", "SystemExit", "EOFError"]
    assert "return 1 / 0" in errors[0]["traceback"]
    assert not any("evaluate" in error["traceback"] for error in errors)
    assert replies[-1]["value"] == "'f'"


def test_time_out_and_signal_interrupt_and_keep_the_state(site):
    _, replies = converse(site, "import os, time", ("x = 1\ntime.sleep(10)", 200),
                          "os.kill(os.getpid(), 2)\ntime.sleep(10)", "x")
    assert [reply["status"] for reply in replies] == ["success", "timeout", "interrupted", "success"]
    assert replies[-1]["value"] == "1"


def test_forks_pickles_and_closed_streams_leave_the_exchange_whole(site):
    _, replies = converse(site, "import os, pickle, sys\nif os.fork(): os.wait()",
                          "class A: n: int\npickle.loads(pickle.dumps(A())).__class__.__annotations__",
                          "sys.stdout.close(); os.close(2)", "2")
    assert [reply["value"] for reply in replies] == [None, "{'n': <class 'int'>}", None, "2"]


def test_an_interpreter_that_dies_gives_no_reply(site):
    status, replies = converse(site, "1", "import os; os._exit(9)", "2")
    assert (status, [reply["value"] for reply in replies]) == (9, ["1"])
