"""`netpolicy exec`: one more command in a running sandbox."""

import os
import random
import signal
import socket
import subprocess

import pytest
from support.gvisor import RUNTIMES, flags_for, on_each_runtime
from support.site import CANNOT_RUN, NOT_FOUND, SECRET, SET_UP_FAILED, output_of
from support.terminal import SHOW_NEW_SIZE, Keyboard
from support.waiting import wait_for

WALLS = """grep -E '^(Uid|Gid|Groups|Cap|NoNewPrivs|Seccomp|Sig[BI])' /proc/self/status; readlink /proc/self/ns/*
cat /proc/self/cgroup /proc/self/mountinfo; grep -v resident /proc/self/limits; env | sort; umask; pwd; ls /proc/self/fd
"""
STUBBORN = "(setsid sh -c 'trap \"\" TERM; exec sleep 601' &); (sleep 602 &); echo on; sleep 603"


@pytest.fixture(params=RUNTIMES)
def box(site, request):
    return site.stay(*flags_for(site, request.param))


def sleepers(site, box):
    return sorted(site.exec(box, "ps -o args= -C sleep").stdout.split()[1::2])


def start_exec(site, box, script, **options):
    command = site.start("netpolicy", "exec", box, "--", "sh", "-c", script, stdout=subprocess.PIPE, **options)
    assert command.process.stdout.readline() == b"on\n", command.log
    return command


def test_a_second_command_in_a_run_has_the_walls_of_the_first(any_site):
    site = any_site
    site.write("work/walls", WALLS, 0o644)
    first = site.start("netpolicy", "run", "-c", site.policy, "--name", "job", "--ro", ".", "--open-files", "99",
                       "--env", "A=b", "--", "sh", "-c", "sh walls > /tmp/first; echo on; read line",
                       stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert first.process.stdout.readline() == b"on\n", first.log
    walls = output_of(site.exec("job", "sh walls"))
    assert "Seccomp:\t2" in walls and "A=b" in walls and walls == output_of(site.exec("job", "cat /tmp/first"))
    second = start_exec(site, "job", "echo on; sleep 600")
    first.process.stdin.close()
    assert second.wait() == 137 and "the sandbox ended while the command ran" in second.log


def test_the_list_of_commands_binds_every_command(site):
    assert output_of(site.exec(site.stay(), "/usr/bin/id -u")) == "1000\n"
    site.set_policy(sandbox={"commands": ["sh"]})
    box = site.stay()
    assert "Permission denied" in site.exec(box, "/usr/bin/id -u", status=CANNOT_RUN).stderr
    site.run("netpolicy", "exec", box, "--", "/usr/bin/id", status=CANNOT_RUN)


def test_a_name_that_two_runs_share_is_not_guessed_at(site):
    site.sandbox("-c", site.policy, "--name", "job")
    output_of(site.exec("job", "true"))
    site.sandbox("-c", site.policy, "--name", "job")
    assert "several sandboxes have the name 'job'" in site.exec("job", "true", status=SET_UP_FAILED).stderr


def test_the_result_as_json(site, box):
    result = site.exec_json(box, "cat; echo err >&2; exit 3", input="typed")
    assert (result["id"], result["status"], result["stdout"], result["stderr"]) == (box, "error", "typed", "err\n")
    assert result.keys() == site.run_json("true").keys() and result["memory_peak_bytes"] > 0
    assert "no running sandbox" in site.exec_json("nothing", "true", status=SET_UP_FAILED)["stderr"]


def test_folder_and_variables_are_each_commands_own(site, box):
    site.environment["PASSED"] = "on"
    output_of(site.exec(box, "mkdir sub"))
    shown = "echo $PWD $(pwd) $A $PASSED"
    assert output_of(site.exec(box, shown, "--cwd", "sub", "--env", "A=b c", "--env", "PASSED")).split() == [
        "/workspace/sub", "/workspace/sub", "b", "c", "on"]
    assert output_of(site.run("netpolicy", "exec", box, "--cwd", "/tmp", "pwd", "-P")) == "/tmp\n"
    assert output_of(site.exec(box, shown)) == "/workspace /workspace\n"
    assert "cannot enter gone: No such" in site.exec(box, "true", "--cwd", "gone", status=SET_UP_FAILED).stderr
    assert "cannot run nothing" in site.run("netpolicy", "exec", box, "nothing", status=NOT_FOUND).stderr


@pytest.mark.parametrize("holder", ["start", "exec"])
def test_a_secret_does_not_go_in(site, holder):
    site.set_policy(secrets={"api": {"env": "API_KEY"}})
    with_key = {**site.environment, "API_KEY": SECRET}
    if holder == "start":
        box = site.stay(env=with_key)
    else:
        site.serve("env", f"API_KEY={SECRET}")
        box = site.stay("--proxy", site.control)
        site.environment = with_key
    assert output_of(site.exec(box, "echo $A", "--env", "A=harmless")) == "harmless\n"
    for script, flags in [(f"echo {SECRET}", []), ("env", ["--env", f"A={SECRET}"]), ("env", ["--env", "API_KEY"])]:
        result = site.exec(box, script, *flags, status=SET_UP_FAILED)
        assert "API_KEY" in result.stderr and result.stdout == ""


def test_large_streams_pass_whole_both_ways(site, box):
    data = random.Random(1).randbytes(3_000_000).hex()
    assert output_of(site.exec(box, "cat", input=data)) == data
    site.write("work/input", data)
    output_of(site.run("sh", "-ec", f"netpolicy exec {box} cat < input > output; cmp input output"))


@pytest.mark.parametrize("source", ["printf 'a\\nb\\nc\\n' |", "printf 'a\\nb\\nc\\n' > lines; exec < lines;"])
def test_input_that_a_command_does_not_read_is_left_for_the_next_reader(site, box, source):
    script = f"{source} (netpolicy exec {box} sleep .05; netpolicy exec {box} sh -c 'read x; echo in $x'; cat)"
    assert output_of(site.run("sh", "-ec", script)) == "in a\nb\nc\n"


def test_a_process_that_stays_keeps_none_of_the_callers_streams(site, box):
    inside = "exec 5<&0; (sleep .3; echo late; timeout .3 cat <&5 > /tmp/stolen; touch /tmp/done) &"
    script = f"(sleep .4; echo private) | (netpolicy exec {box} sh -c '{inside}'; sleep .7; cat)"
    assert output_of(site.run("sh", "-ec", script)) == "private\n"
    wait_for(lambda: site.exec(box, "cat /tmp/done /tmp/stolen").returncode == 0)
    assert output_of(site.exec(box, "cat /tmp/stolen")) == ""


def test_an_endless_writer_in_the_background_does_not_hold_the_caller(site, box):
    output_of(site.run("sh", "-ec", f"netpolicy exec {box} sh -c 'yes &' > /dev/null"))
    output_of(site.exec(box, "pgrep -x yes"))


@on_each_runtime
def test_the_sandboxs_limit_on_output_binds_each_command(site, runtime):
    box = site.stay("--max-output", "1K", *flags_for(site, runtime))
    for _ in range(2):
        result = site.exec_json(box, "seq 10000")
        assert result["truncated"] and len(result["stdout"]) <= 1024 and result["stdout"].endswith("10000\n")


def test_a_limit_is_reported_to_the_command_that_hit_it(root_site):
    box = root_site.stay("--memory", "32M")
    result = root_site.exec_json(box, "exec /usr/bin/python3 -c 'b\"x\" * (1 << 28)'", status=137)
    assert result["status"] == "resource_exceeded" and "memory limit" in result["stderr"]
    assert root_site.exec_json(box, "false")["status"] == "error"


def test_a_time_out_ends_all_of_one_commands_processes_and_no_others(site, box):
    output_of(site.exec(box, "sleep 600 &"))
    result = site.exec_json(box, STUBBORN, "--timeout", "500ms")
    assert (result["status"], result["exit_code"], result["stdout"]) == ("timeout", 124, "on\n")
    assert sleepers(site, box) == ["600"]


def test_a_dead_caller_takes_its_commands_processes_along(site, box):
    output_of(site.exec(box, "sleep 600 &"))
    command = start_exec(site, box, STUBBORN)
    wait_for(lambda: sleepers(site, box) == ["600", "601", "602", "603"])
    command.process.kill()
    wait_for(lambda: sleepers(site, box) == ["600"], interval=0.2)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])
def test_a_signal_reaches_only_its_own_command(site, box, number):
    script = f"trap 'exit 7' {number.name[3:]}; echo on; while :; do sleep .02; done"
    signalled, spared = start_exec(site, box, script), start_exec(site, box, "echo on; read a", stdin=subprocess.PIPE)
    signalled.process.send_signal(number)
    assert signalled.wait() == 7
    spared.process.communicate(b"line\n")
    assert spared.wait() == 0


def test_many_run_at_once_each_with_its_own_result(site, box):
    site.use_release_build()
    script = "touch /tmp/$0; until [ -e /tmp/go ]; do sleep .1; done; echo $0; exit $0"
    commands = [site.start("netpolicy", "exec", box, "sh", "-c", script, number, stdout=subprocess.PIPE)
                for number in range(40)]
    wait_for(lambda: len(site.exec(box, "ls /tmp").stdout.split()) == 40, 30)
    output_of(site.exec(box, "touch /tmp/go"))
    assert [(command.wait(), int(command.process.stdout.read())) for command in commands] == [
        (number, number) for number in range(40)]


def test_nothing_inside_can_end_the_sandbox_by_a_signal(site, box):
    site.exec(box, "for s in TERM INT HUP QUIT ALRM SEGV STOP KILL; do kill -$s 1; done; kill -KILL -1")
    assert output_of(site.exec(box, "echo here")) == "here\n"


def test_a_second_shell_has_a_terminal_of_its_own(site, box):
    keyboard = Keyboard(site)
    keyboard.type(f"netpolicy exec --env PS1=in: {box} -- bash --norc --noediting\n", r"\n.*in:")
    keyboard.type("tty; stty size; echo $TERM\n", "/dev/pts/0", "30 100", "xterm", "in:")
    keyboard.resize(40, 90)
    keyboard.type(SHOW_NEW_SIZE + "\n", "40 90", "in:")
    keyboard.type("sh -c 'echo o''n; read line'\n", "on\r")
    keyboard.type("\x1a", "Stopped", "in:")
    keyboard.type("kill -9 %1; disown %1; exit 5\n", "outside> ")
    keyboard.type("echo status $?; stty -a\n", "status 5", " icanon")
    keyboard.close()


def test_only_the_owner_can_enter(site, root_site, box):
    address = f"\0credproxy-door/{site.owner}/{box}"
    knock = f"import socket; s = socket.socket(1, 5); s.connect({address!r}); print(s.recv(9999))"
    assert box in output_of(site.run("/usr/bin/python3", "-c", knock))
    assert "only the user who started" in output_of(root_site.run("/usr/bin/python3", "-c", knock))
    assert "only its owner can enter it" in root_site.exec(box, "true", status=SET_UP_FAILED).stderr
    assert "ConnectionRefusedError" in site.run("netpolicy", "exec", box, "/usr/bin/python3", "-c", knock).stderr
    assert "cannot open" in site.exec(box, "true < /proc/1/fd/0").stderr


def test_another_users_socket_under_our_name_is_neither_entered_nor_in_the_way(site):
    if os.geteuid() == site.owner:
        pytest.skip("needs root")
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as impostor:
        impostor.bind(f"\0credproxy-door/{site.owner}/box")
        impostor.listen()
        assert "no running sandbox" in site.exec("box", "true", status=SET_UP_FAILED).stderr
        box = site.stay("--name", "box")
        assert site.exec_json("box", "true")["id"] == box


def test_a_command_can_signal_and_inspect_what_another_left_running(site):
    box = site.stay()
    server = output_of(site.exec(box, "sleep 600 & echo $!")).strip()
    assert output_of(site.exec(box, f"readlink /proc/{server}/cwd; kill {server}")) == "/workspace\n"
    wait_for(lambda: not sleepers(site, box))


@on_each_runtime
def test_a_process_outlives_the_terminal_that_it_was_started_from(site, runtime):
    box = site.stay(*flags_for(site, runtime))
    keyboard = Keyboard(site)
    writer = "(until [ -e go ]; do sleep .02; done; seq 30000 && touch wrote) & exit 3"
    keyboard.type(f"netpolicy exec {box} sh -c '{writer}'; echo status $?\n", "status 3")
    keyboard.close()
    output_of(site.exec(box, "touch go; until [ -e wrote ]; do sleep .02; done", "--timeout", "10s"))


def test_processes_in_the_background_cannot_lock_out_new_commands(site):
    site.use_release_build()
    start = f"ulimit -Sn 80; ulimit -Hn 100; netpolicy start -c {site.policy}"
    site.staying.append(box := output_of(site.run("sh", "-ec", start)).strip())
    said = [site.exec(box, "sleep 600 & ulimit -n") for _ in range(60)]
    assert {result.stdout for result in said} == {"80\n"}
    assert not any(result.stderr for result in said[:30]) and "kept their output open" in said[-1].stderr


def test_input_is_left_for_the_next_reader_after_many_pieces_too(site, box):
    script = f"head -c 100000 /dev/zero | (netpolicy exec {box} sh -c 'head -c 9000 | wc -c; sleep .1'; wc -c)"
    assert output_of(site.run("sh", "-ec", script)) == "9000\n91000\n"
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(b"one\ntwo\n")
        assert output_of(site.exec(box, "read a; echo $a", stdin=theirs)) == "one\n"
        assert theirs.recv(99) == b"two\n"


def test_a_command_ignores_the_signals_that_its_own_caller_does(site):
    box = output_of(site.run("sh", "-c", f"trap '' INT; netpolicy start -c {site.policy}")).strip()
    site.staying.append(box)
    shown = f"netpolicy exec {box} grep SigIgn /proc/self/status"
    masks = output_of(site.run("sh", "-c", f"{shown}; nohup {shown}")).split()[1::2]
    assert [int(mask, 16) for mask in masks] == [0, 1]


def test_a_time_out_finds_a_process_that_has_set_its_own_limits(site, box):
    site.exec(box, "ulimit -m 1000000; sleep 600; echo", "--timeout", "300ms", status=124)
    assert sleepers(site, box) == []


def test_a_stalled_reader_holds_up_no_signal(site, box):
    command = start_exec(site, box, "echo on; exec yes")
    wait_for(lambda: site.exec(box, "ps -o state= -C yes; sleep .1; ps -o state= -C yes").stdout == "S\nS\n")
    assert command.stop() == 128 + signal.SIGTERM
