"""`netpolicy agent` around its program: the project, what it says, and how it ends. A shell stands in for the agent."""

import json
import re
import subprocess

import pytest
from support.agents import Developer
from support.approvals import approve
from support.mocks import HOST
from support.site import SET_UP_FAILED, output_of
from support.tmux import Tmux

OFFER = r"or discard\?\s*\Z"


@pytest.fixture
def user(site):
    user = Developer(site)
    user.pretend("claude")
    return user


@pytest.fixture
def terminal(user):
    terminal = Tmux(user.site)
    yield terminal
    terminal.close()


def kept_copies(user):
    return [copy["name"] for copy in json.loads(user.outside("netpolicy list --json"))["copies"]]


def test_it_works_on_a_copy_of_the_whole_checkout_from_where_it_was_started(user):
    user.outside("mkdir below")
    outcome = json.loads(user.agent("--json", "claude", "pwd; echo two > ../file; git commit -qam second",
                                    cwd=user.site.work / "below").stdout)
    assert outcome["stdout"] == f"{user.site.work}/below\n" and user.outside("cat file") == "one\n"
    user.outside(f"netpolicy accept {outcome['copy']['name']}")
    assert user.outside("git log -1 --format=%s; cat file") == "second\ntwo\n"


@pytest.mark.parametrize("flags", [["--rw"], ["--rw", "."], ["--rw", "--no-ask"], ["--name", "claude", "--rw"]])
def test_rw_works_on_the_project_itself(user, flags):
    assert "~/work itself" in user.agent(*flags, "claude", "echo two > file", status=0).stderr
    assert user.outside("cat file") == "two\n" and kept_copies(user) == []


def test_three_at_once_each_have_a_copy(user):
    script = "echo $0 > $0; touch ~/$0; until [ -e ~/a -a -e ~/b -a -e ~/c ]; do sleep 0.02; done; ls"
    agents = [user.site.start("netpolicy", "agent", "--timeout", "20s", "claude", script, name, stdout=subprocess.PIPE,
                              stdin=subprocess.DEVNULL) for name in "abc"]
    assert [agent.process.stdout.read() for agent in agents] == [b"a\nfile\n", b"b\nfile\n", b"c\nfile\n"]
    assert [agent.wait() for agent in agents] == [0, 0, 0]
    for name in kept_copies(user):
        user.outside(f"netpolicy accept {name}")
    assert user.outside("cat a b c") == "a\nb\nc\n"


def test_the_command_that_it_prints_goes_on_in_the_copy(user):
    command = user.agent("claude", "echo two > file").stderr.splitlines()[-1]
    assert user.outside(command.replace("--continue", "'cat file'")) == "two\n"
    result = user.agent("claude", "cat file")
    assert result.stdout == "one\n" and f"the work that you kept is in {command.split()[3]}," in result.stderr


def test_it_says_what_the_agent_can_reach(user):
    user.set_policy({"url": f"https://{HOST}/docs"})
    user.put("data/set")
    lines = user.agent("--ro", user.site.folder / "data", "--preset", "pypi", "--max-usd", "5", "claude",
                       "true").stderr.splitlines()
    assert lines[0] == "netpolicy: claude can reach these, and you are asked about other hosts"
    rows = dict(re.split("  +", line.strip(), 1) for line in lines if line.startswith("  "))
    assert re.fullmatch(r"a copy of ~/work \(claude-[0-9a-f]{4}\), its own home", rows["writes"])
    assert "~/data" in rows["reads"] and rows["with a key"] == "api.anthropic.com ($ANTHROPIC_API_KEY)"
    assert rows["spends up to"].startswith("$5") and HOST in rows["with no key"] and "pypi" in rows["with no key"]


def test_it_asks_about_a_host_but_not_about_telemetry(user):
    script = f"curl -s https://statsig.anthropic.com; curl -s https://a.ingest.us.sentry.io; curl -s https://{HOST}"
    agent = user.site.start("netpolicy", "agent", "claude", script, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL)
    approve(user.site, url=f"https://{HOST}/")
    assert (agent.process.stdout.read(), agent.wait()) == (b"hello", 0)
    assert [line for line in agent.log.splitlines() if "refused" in line] == [
        "netpolicy: refused telemetry to statsig.anthropic.com, *.ingest.us.sentry.io"]
    assert f"--allow https://{HOST}" in user.agent("--no-ask", "claude", f"curl https://{HOST}").stderr


def test_lock_files_bring_their_download_presets(user, mirrors):
    fetch = "curl -s -o /dev/null -w %{http_code} https://pypi.org/simple/six/"
    assert user.agent("--no-ask", "claude", fetch).stdout == "000"
    user.outside("touch uv.lock")
    assert user.agent("--no-ask", "claude", fetch).stdout == "200"


def test_it_ends_by_offering_the_diff_and_takes_nothing_that_was_typed_before(user, terminal):
    terminal.type(r"netpolicy agent claude 'echo two > file; printf \"\33[8m\33]0;\"; read line'".replace('\\"', '"')
                  + "\n", "with a key")
    terminal.type("\r", "1 file changed", OFFER)
    assert "\33[8m" not in terminal.screen("-e")
    terminal.type("yes\rd\r")
    terminal.type("d\r", r"^\+two", OFFER)
    assert user.outside("cat file") == "one\n"
    terminal.type("a\r", r"outside>\s*\Z")
    assert user.outside("cat file") == "two\n" and kept_copies(user) == []


@pytest.mark.parametrize("keys, copies", [("k\r", 1), ("\x04", 1), ("\x03", 1), ("discard\r", 0)])
def test_only_the_word_discard_drops_the_work(user, terminal, keys, copies):
    terminal.type("netpolicy agent claude 'echo two > file'\n", OFFER)
    terminal.type(keys, r"outside>\s*\Z")
    assert user.outside("cat file") == "one\n" and len(kept_copies(user)) == copies


def test_on_a_shared_proxy_its_policy_alone_decides(user):
    user.set_policy(f"https://{HOST}", control=user.site.control)
    user.site.serve()
    result = user.agent("--proxy", user.site.control, "claude", f"curl -s https://{HOST}; echo $ANTHROPIC_API_KEY")
    assert result.stdout == "hello\n" and HOST in result.stderr and "anthropic" not in result.stderr


def test_the_user_can_add_an_agent(user, origin):
    user.put(".config/credproxy/agents/mine.yaml", f"about: My own\ncommand: [mine, --first]\nallow: https://{HOST}\n"
             "env: {MOOD: good}\ncopy: ~/.mine/notes")
    user.put(".mine/notes", "noted\n")
    program = user.put("bin/mine", f'#!/bin/sh\necho "$@" $MOOD; cat ~/.mine/notes; curl -s https://{HOST}', 0o700)
    user.site.environment["PATH"] += f":{program.parent}"
    assert user.read_inside("mine", "second") == "--first second good\nnoted\nhello"
    listing = user.outside("netpolicy agents")
    assert re.search("mine +My own\n  program  ~/bin/mine\n  file     .*\n  home     ~/", listing)
    assert "hasCompletedOnboarding" not in user.outside("netpolicy agents codex")


def test_no_sandbox_can_write_the_users_agents_or_another_home(user):
    user.read_inside("claude", "true")
    for folder in (".config/credproxy/agents", ".local/state/netpolicy/homes"):
        assert "would let the sandbox change" in user.site.refused_launch("--rw", user.site.folder / folder)


@pytest.mark.parametrize("text, message", [
    ("comand: x", "odd.yaml:1"), ("about: x", "needs a `command`"), ("like: nobody", "built-in agent"),
    ("command: x\ncopy: ../../etc", "below the home folder"), ("command: x\nsettings: [{keep: a}]", "needs a `file`")])
def test_a_wrong_data_file_is_named_with_the_cause(user, text, message):
    user.put(".config/credproxy/agents/odd.yaml", text)
    assert message in user.agent("odd", status=SET_UP_FAILED).stderr


def test_what_cannot_start_says_why(user):
    def refusal(*arguments, **options):
        return user.agent(*arguments, status=SET_UP_FAILED, **options).stderr

    assert "did you mean 'claude'" in refusal("claud")
    assert "start the agent in a project" in refusal("claude", "true", cwd=user.site.folder)
    assert "--home cannot" in refusal("--home", user.site.folder, "claude")
    assert "gemini is not on your PATH" in refusal("gemini")
    user.pretend("opencode")
    del user.site.environment["ANTHROPIC_API_KEY"]
    assert re.search("(?s)ANTHROPIC_API_KEY.*setup-token.*env.*`secrets`.*claude has no key", refusal("claude"))
    user.site.policy.unlink()
    assert re.search("ANTHROPIC_API_KEY.*OPENAI_API_KEY.*GEMINI_API_KEY", refusal("opencode"))
    assert kept_copies(user) == [] and output_of(user.site.run("netpolicy", "agents"))


def test_on_an_image_its_home_is_roots(user, busybox_image):
    hook = user.put(".claude/hooks/done.sh", "echo hooked", 0o700)
    user.put(".claude/settings.json", json.dumps({"statusLine": {"command": str(hook)}}))
    script = "grep -o /root.*sh ~/.claude/settings.json | sh; touch ~/mark; chmod 4755 ~/mark; stat -c %a ~/mark"
    assert user.read_inside("claude", script, "--image", busybox_image) == "hooked\n755\n"
