"""Each example in --help is run as it is printed."""

import re
import subprocess

import pytest
from support.approvals import question
from support.images import busybox_layer, write_layout
from support.mocks import HOST
from support.site import PROGRAMS, SECRET, output_of
from support.waiting import wait_for

PROGRAM_COMMANDS = {
    "credproxy": """init check explain serve status log usage prices reload allow pending approve deny token ca
                    schema""".split(),
    "netpolicy": """agent agents run start exec cp session mcp presets trust diff accept discard restore verify list
                    kill images snapshot register apply status remove""".split(),
}
TOPICS = [*PROGRAM_COMMANDS, *(f"{program} {name}" for program, names in PROGRAM_COMMANDS.items() for name in names)]
NEED_ROOT = ("netpolicy register", "netpolicy apply", "netpolicy status", "netpolicy remove")
# Root's default paths are shared by all tests, so the policy moves them into the site's folder.
POLICY = "allow: [{preset: openai}, {preset: pypi}]\naudit: ~/audit.jsonl\ncontrol: ~/control.sock\nstate: ~/state\n"


def examples_of(site, topic):
    return re.findall(r"^  # .+\n  \$ (.+)$", output_of(site.run(*topic.split(), "--help")), re.MULTILINE)


def write_policy(site):
    output_of(site.run("sh", "-ec", "mkdir -p ~/.config/credproxy; tee policy.yaml > ~/.config/credproxy/policy.yaml",
                       input=POLICY))


def start_job(site, *flags):
    job = site.start("netpolicy", "run", "--name", "job", *flags, "--", "sh", "-c", "echo ready; read line",
                     stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert job.process.stdout.readline() == b"ready\n", job.log


def keep_a_copy(site):
    output_of(site.run("netpolicy", "run", "--name", "job", "--copy", ".", "--", "sh", "-c", "date +%N > notes.txt"))


def set_a_repository_aside(site):
    output_of(site.run("sh", "-ec", "git init -q lib; mv lib/.git lib/.git.disabled"))


def install_idle_agents(site):
    output_of(site.run("sh", "-ec", "mkdir -p ~/bin; cp /bin/true ~/bin/claude; cp /bin/true ~/bin/codex"))
    site.environment.update(ANTHROPIC_API_KEY=SECRET, GH_TOKEN=SECRET,
                            PATH=f"{site.folder}/bin:{site.environment['PATH']}")


def prepare(site, line):
    """Makes what the example takes for granted."""
    command = re.findall(r"(?:credproxy|netpolicy) (\w+)", line)[-1]
    if command == "init":
        return
    write_policy(site)
    if command in ("diff", "accept", "discard"):
        keep_a_copy(site)
    elif command == "agent":
        install_idle_agents(site)
    elif command == "snapshot":
        start_job(site, "--image", write_layout(site.folder / "image", busybox_layer()))
    elif command == "restore":
        set_a_repository_aside(site)
    elif command in ("approve", "deny"):
        site.start("netpolicy", "run", "--ask", "--", "curl", "-so/dev/null", f"https://{HOST}")
    elif command in ("log", "reload", "allow", "kill", "exec", "cp") or "credproxy status" in line:
        start_job(site)


def try_example(site, line):
    """The lab has no sudo and no real hosts: a mock stands for example.com, and no other host is called."""
    line = line.removeprefix("sudo ").replace("example.com", HOST)
    line = re.sub(rf"-- curl https://(?!{HOST})\S+", "-- curl --version", line)
    if line.startswith(("credproxy approve", "credproxy deny")):
        line = line.replace("5f2c9a1e", question(site)["id"])
    if line.startswith("credproxy serve"):
        assert site.start("sh", "-c", f"exec {line}").await_serving().stop() == 0
    elif "--follow" in line:
        follower = site.start("sh", "-c", f"exec {line}", stdout=subprocess.PIPE)
        assert b"name=job" in follower.process.stdout.readline(), follower.log
    elif variable := re.match(r"(\w+)=", line):
        site.environment[variable[1]] = output_of(site.run("sh", "-ec", f'{line}; printf %s "${variable[1]}"'))
    else:
        output_of(site.run("sh", "-c", line))


@pytest.mark.parametrize("program", PROGRAM_COMMANDS)
def test_every_command_is_tried_here_and_the_manual_has_its_examples(site, program):
    assert re.findall(r"^  (\w+) ", output_of(site.run(program, "--help")), re.MULTILINE) == PROGRAM_COMMANDS[program]
    page = (PROGRAMS.parent / f"share/man/man1/{program}.1").read_text()
    page = page.replace("\\-", "-").replace("\\(aq", "'")
    for topic in TOPICS:
        if topic.startswith(program):
            assert all(f"$ {line}\\fR" in page for line in examples_of(site, topic))


@pytest.mark.parametrize("topic", TOPICS)
def test_the_examples_work(any_site, topic):
    site = any_site
    site.environment.update(OPENAI_API_KEY=SECRET, SSL_CERT_FILE=str(site.pki.ca))
    site.write("work/agent.py", "import os; print(os.environ['OPENAI_API_KEY'])\n", 0o644)
    examples = examples_of(site, topic)
    assert examples and all(topic in line for line in examples)
    assert any(line.startswith("sudo ") for line in examples) == (topic in NEED_ROOT)
    try:
        if topic == "netpolicy status" and site.as_root:
            write_policy(site)
            output_of(site.run("netpolicy", "apply"))
        for line in examples:
            if site.as_root or not line.startswith("sudo "):
                prepare(site, line)
                try_example(site, line)
            while site.running:
                site.running.pop().stop()
            wait_for(lambda: " job " not in site.run("netpolicy", "list").stdout.split("\n\n")[0])
    finally:
        site.run("netpolicy", "discard", "job")
        site.run("netpolicy", "kill", "box")
        if site.as_root and topic in NEED_ROOT:
            output_of(site.run("netpolicy", "remove"))
