"""What `netpolicy agent` copies into an agent's home, and what it keeps there. A shell stands in for each agent."""

import json
import random
import re
import tomllib

import pytest
from support.agents import Developer
from support.site import SET_UP_FAILED

TOKEN = "Zq7pL2xV9mK4tR8wB3nY6cJ1"
PLAIN = "correct-horse-battery-staple"


@pytest.fixture
def user(site):
    return Developer(site).pretend_all()


def notices_of(user, name="claude"):
    outcome = json.loads(user.agent("--json", name, "true").stdout)
    return {notice["path"].removeprefix(f"{user.site.folder}/"): notice["message"] for notice in outcome["notices"]}


def test_settings_instructions_and_skills_come_and_nothing_goes_back(any_site):
    user = Developer(any_site)
    user.pretend("claude")
    hook = user.put(".claude/hooks/done.sh", "#!/bin/sh\necho hooked\n", 0o700)
    settings = json.dumps({"model": "opus", "sandbox": {"enabled": True}, "statusLine": {"command": str(hook)},
                           "permissions": {"defaultMode": "plan"}})
    user.put(".claude/settings.json", settings)
    user.put(".claude/skills/tidy/SKILL.md", "Tidy up.\n")
    user.put(".claude/projects/other/talk.jsonl", "private")
    user.put(".claude.json", json.dumps({"theme": "light", "oauthAccount": {"emailAddress": "ann@example.test"}}))

    copied = json.loads(user.read_inside("claude", "cat ~/.claude/settings.json"))
    assert (copied["model"], copied["sandbox"]["enabled"], copied["permissions"]) == (
        "opus", False, {"defaultMode": "plan"})
    assert user.read_inside("claude", copied["statusLine"]["command"] + "; cat ~/.claude/skills/*/*; ls ~/.claude") == (
        "hooked\nTidy up.\nhooks\nsettings.json\nskills\n")
    state = json.loads(user.read_inside("claude", "cat ~/.claude.json; echo planted | tee ~/.claude/*.json >&2"))
    assert state["theme"] == "light" and "oauthAccount" not in state
    assert state["projects"][str(any_site.work)]["hasTrustDialogAccepted"] is True
    assert (any_site.folder / ".claude/settings.json").read_text() == settings


def test_each_project_and_each_agent_has_a_home_of_its_own(user):
    user.read_inside("claude", "echo kept > ~/history")
    user.outside("mkdir below ../other")
    for name, folder, expected in [("claude", "work", "kept\n"), ("claude", "work/below", "kept\n"),
                                   ("claude", "other", ""), ("codex", "work", "")]:
        assert user.agent(name, "cat ~/history", cwd=user.site.folder / folder).stdout == expected


def test_the_agents_change_stays_until_the_users_file_changes_and_is_then_set_aside(user):
    user.put(".claude/CLAUDE.md", "one\n")
    gone = user.put(".claude/skills/old/SKILL.md", "old\n")
    user.read_inside("claude", "echo mine >> ~/.claude/CLAUDE.md; echo own > ~/.claude/skills/own.md")
    assert user.read_inside("claude", "cat ~/.claude/CLAUDE.md") == "one\nmine\n"
    user.put(".claude/CLAUDE.md", "two\n")
    gone.unlink()
    result = user.agent("claude", "cd ~/.claude; cat CLAUDE.md CLAUDE.md.replaced-1; ls skills")
    assert result.stdout == "two\none\nmine\nown.md\n" and "now CLAUDE.md.replaced-1" in result.stderr

    user.read_inside("claude", "echo more >> ~/.claude/CLAUDE.md; chmod 500 ~/.claude")
    user.put(".claude/CLAUDE.md", "two\n")
    assert user.read_inside("claude", "cat ~/.claude/CLAUDE.md") == "two\nmore\n"
    user.put(".claude/CLAUDE.md", "three\n")
    assert user.read_inside("claude", "cat ~/.claude/CLAUDE.md*") == "three\none\nmine\ntwo\nmore\n"


def test_what_settings_and_instructions_name_comes_too_or_the_user_is_told(user):
    memory = f".claude/projects/{re.sub('[^a-zA-Z0-9]', '-', str(user.site.work))}/memory/MEMORY.md"
    for path in (memory, ".claude/status.sh", ".claude/RTK.md", "notes/style.md", "dotfiles/stop.sh"):
        user.put(path, "echo here\n")
    user.put(".claude/CLAUDE.md", "@RTK.md\n@~/notes/style.md\n")
    user.put(".claude/settings.json", json.dumps({"statusLine": {"command": "sh ~/.claude/status.sh"},
                                                  "hooks": {"Stop": [{"command": "sh ~/dotfiles/stop.sh"}]}}))
    result = user.agent("claude", f"cd; cat {memory} .claude/status.sh .claude/RTK.md notes/* >&2; cat .claude/se*")
    assert result.stderr.count("echo here") == 4
    assert re.findall("name (.*), which the sandbox lacks; --ro (.*) shows", result.stderr) == [
        ("~/dotfiles/stop.sh", "~/dotfiles")]
    hook = json.loads(result.stdout)["hooks"]["Stop"][0]["command"]
    result = user.agent("--ro", user.site.folder / "dotfiles", "claude", hook)
    assert result.stdout == "here\n" and "lacks" not in result.stderr


def test_opencodes_files_are_filled_in_unless_they_hold_a_key(user):
    user.put("key", PLAIN)
    user.put(".config/opencode/prompts/review.txt", "Be brief.\n")
    user.put(".config/opencode/opencode.json", json.dumps(
        {"prompt": "{file:./prompts/review.txt}", "apiKey": "{file:~/key}", "odd": "{file:~/key}"}))
    assert json.loads(user.read_inside("opencode", "cat ~/.config/opencode/*.json")) == {
        "prompt": "Be brief.", "odd": "credproxy-placeholder"}


def test_codexs_profiles_come_with_its_own_sandbox_off(user):
    user.put(".codex/fast.config.toml", 'model = "small"\nsandbox_mode = "read-only"')
    profile = tomllib.loads(user.read_inside("codex", "cat ~/.codex/fast.config.toml"))
    assert (profile["model"], profile["sandbox_mode"]) == ("small", "danger-full-access")


def test_a_value_is_taken_out_once_it_is_known(user):
    user.put(".claude/CLAUDE.md", f"Log in with {PLAIN}")
    assert PLAIN in user.read_inside("claude", "cat ~/.claude/CLAUDE.md")
    user.site.environment["WIKI_TOKEN"] = PLAIN
    assert user.read_inside("claude", "cat ~/.claude/CLAUDE.md*") == "Log in with credproxy-placeholder"


@pytest.mark.parametrize("link, target", [(".claude", "victim"), (".claude/CLAUDE.md", "victim/CLAUDE.md"),
                                          (".claude/skills/a", "victim")])
def test_a_link_that_the_agent_left_in_its_home_is_not_followed(user, link, target):
    victim = user.put("victim/CLAUDE.md", "mine")
    user.put(".claude/CLAUDE.md", "one")
    skill = user.put(".claude/skills/a/CLAUDE.md", "one")
    user.read_inside("claude", f"rm -r ~/{link}; ln -s {user.site.folder / target} ~/{link}")
    user.put(".claude/CLAUDE.md", "two")
    skill.unlink()
    assert user.read_inside("claude", "cat ~/.claude/CLAUDE.md") == "two"
    assert [(path.name, path.read_text()) for path in victim.parent.iterdir()] == [("CLAUDE.md", "mine")]


def test_a_hook_that_is_made_executable_later_runs(user):
    hook = user.put(".claude/hooks/done.sh", "#!/bin/sh\necho hooked")
    assert user.read_inside("claude", "~/.claude/hooks/done.sh || echo no") == "no\n"
    hook.chmod(0o700)
    assert user.read_inside("claude", "~/.claude/hooks/done.sh") == "hooked\n"


def test_a_settings_folder_is_found_where_its_variable_says(user):
    user.put("elsewhere/AGENTS.md", "moved")
    user.put(".codex/AGENTS.md", "usual")
    assert user.read_inside("codex", "cat ~/.codex/AGENTS.md") == "usual"
    user.site.environment["CODEX_HOME"] = str(user.site.folder / "elsewhere")
    assert user.read_inside("codex", "cat ~/.codex/AGENTS.md") == "moved"


def test_credentials_are_taken_out_of_settings_and_the_rest_stays(user):
    harmless = {"MAX_THINKING_TOKENS": "8000", "ANTHROPIC_MODEL": "claude-sonnet-4-5-20250929",
                "CLAUDE_CODE_API_KEY_HELPER_TTL_MS": "3600000", "CLAUDE_CODE_SKIP_BEDROCK_AUTH": "1",
                "TOOL": "/nix/store/9x2kq7b3w8z4m1n6p5r0s7t2v4y8c3d1-tool/bin"}
    user.put(".claude/settings.json", json.dumps({
        "apiKeyHelper": "op read op://keys/claude",
        "env": {**harmless, "ANTHROPIC_AUTH_TOKEN": PLAIN, "DB_PASS": "hunter2", "DB_PASSWORD": 13572468,
                "ODD": TOKEN,
                "DATABASE_URL": "postgres://ann:hunter3@db/shop"},
        "permissions": {"allow": ["Bash(git push:*)", 'Bash(curl -H "X-Api-Key: hunter4" https://api.example.test)',
                                  "Bash(PGPASSWORD=hunter5 psql:*)", "Bash(tool --token hunter6)",
                                  "Bash(curl -u ann:hunter7 https://api.example.test)"]},
        "hooks": {"Stop": [{"command": f"curl https://hooks.example.test/{TOKEN[::-1]} -d done"}]}}))
    text = user.read_inside("claude", "cat ~/.claude/settings.json")
    assert not [secret for secret in (PLAIN, TOKEN, TOKEN[::-1], "hunter", "op read", "1357") if secret in text]
    copied = json.loads(text)
    assert harmless.items() <= copied["env"].items() and "ANTHROPIC_AUTH_TOKEN" not in copied["env"]
    assert copied["permissions"]["allow"][0] == "Bash(git push:*)" and len(copied["permissions"]["allow"]) == 5
    assert "credential" in notices_of(user)[".claude/settings.json"]


def test_credentials_are_taken_out_of_instructions_and_skills(user):
    prose = ("Set API_KEY=your-key-here, or token = read_token_v2(path).\n"
             "See commit 9f86d081884c7d659a2feaa0c55ad015.\n"
             "Use sk-xxxxxxxxxxxxxxxxxxxxxxxx with Bearer $TOKEN at postgres://user:password@host.\n")
    user.site.environment["DEPLOY_SECRET"] = PLAIN
    user.put(".claude/CLAUDE.md", prose)
    user.put(".claude/skills/a/run.py",
             f'A = "{PLAIN}"\nB = "ghp_{TOKEN}"\napi_key = "{TOKEN[::-1]}"\nDB_PASSWORD=hunter22\n'
             f"-----BEGIN OPENSSH PRIVATE KEY-----\n{'hunterQUJD' * 20}\n-----END OPENSSH PRIVATE KEY-----\n")
    user.put(".claude/skills/a/.env", "X=hunter")
    user.put(".claude/skills/a/data.bin", f"\0{PLAIN}")
    user.put(".claude/skills/a/image.png", "\0picture")
    assert user.read_inside("claude", "cat ~/.claude/CLAUDE.md") == prose
    text = user.read_inside("claude", "cd ~/.claude/skills/a; ls -A; cat *")
    assert text.startswith("image.png\nrun.py\n\0pictureA = ")
    assert not [secret for secret in (PLAIN, TOKEN, TOKEN[::-1], "hunter") if secret in text]
    assert sorted(notices_of(user)) == [f".claude/skills/a/{name}" for name in (".env", "data.bin", "run.py")]


def test_the_users_links_are_followed_but_not_a_skills_own_or_one_to_credentials(user):
    user.put("dotfiles/tidy/SKILL.md", "tidy")
    user.put("diary", "private")
    user.put(".aws/config", "private")
    user.outside("mkdir -p ~/.claude/skills; cd ~/.claude/skills; ln -s ~/dotfiles/tidy ~/.aws .; ln -s .. up;"
                 "ln -s SKILL.md tidy/near; ln -s ~/diary tidy/far; ln -s . tidy/loop")
    assert user.read_inside("claude", "cd ~/.claude/skills; find . -mindepth 1 | sort; cat tidy/near") == (
        "./tidy\n./tidy/SKILL.md\n./tidy/near\ntidy")
    assert sorted(notices_of(user)) == [f".claude/skills/{name}" for name in (".aws", "tidy/far", "tidy/loop", "up")]
    user.outside("cd ~/.claude/skills; git init -q")
    assert user.read_inside("claude", "ls ~/.claude/skills; true") == ""


@pytest.mark.parametrize("text", ['{"ui": {"theme": "a//b,}"}}', '\ufeff{\r\n"ui": {"theme": "a//b,}"}\r\n}',
                                  '// mine\n{"ui": /* "x" */ {"theme": "a//b,}", // why\n},}'])
def test_json_is_read_as_people_write_it(user, text):
    user.put(".gemini/settings.json", text)
    assert json.loads(user.read_inside("gemini", "cat ~/.gemini/settings.json"))["ui"] == {"theme": "a//b,}"}


@pytest.mark.parametrize("name, path, text, line", [
    ("claude", ".claude/settings.json", '{\n"a": 1\n"b": 2}', 3), ("claude", ".claude.json", "[" * 100, 1),
    ("codex", ".codex/config.toml", f'a = 1\nkey = "{TOKEN}\n', 2), ("codex", ".codex/config.toml", "a = 1\na = 2", 2),
    ("codex", ".codex/config.toml", f"token = {TOKEN}", 1), ("codex", ".codex/config.toml", "# a\rb = 1", 1),
    ("codex", ".codex/config.toml", "a = " + "[" * 100, 1)])
def test_damaged_settings_stop_the_launch_and_are_not_quoted(user, name, path, text, line):
    user.put(path, text)
    message = user.agent(name, "true", status=SET_UP_FAILED).stderr
    assert f"{path}:{line}: this is not " in message and TOKEN not in message


def random_toml(chance):
    def key():
        return chance.choice(["k{}", '"a b.{}"', "'é{}'", "a.b . c{}"]).format(next(numbers))

    def value(depth):
        if depth < 3 and chance.random() < 0.3:
            count = chance.randrange(4)
            if chance.random() < 0.5:
                return "{" + ", ".join(f"{key()}={value(depth + 1)}" for _ in range(count)) + " }"
            return "[ # why\n" + "".join(value(depth + 1) + ",\n" for _ in range(count)) + "]"
        return chance.choice(['""', "''", r'"a\tb\"\\ \u00e9\U0001F600 #"', r"'c:\x'", '"""\na ""b"" \\\n  c"""""',
                              "'''\n'a'\n\\n''''", "-1_000", "0x1f", "6.5e-3", "true", "inf", "1979-05-27 07:32:00Z"])

    numbers, lines = iter(range(10**6)), []
    for number in range(60):
        lines.append(chance.choice([f"[t{number}]", f"[ t{number} . 'u' ] # a", "[[list]]", "[[list]]\n[list.inner]"]))
        lines += [f"{key()} = {value(0)}" for _ in range(chance.randrange(5))]
    return "\n".join(lines).replace("\n", chance.choice(["\n", "\r\n"]))


def test_toml_means_the_same_after_it_is_copied(user):
    user.pretend("codex", settings=[{"file": f"{seed}.toml"} for seed in range(20)])
    texts = [user.put(f"{seed}.toml", random_toml(random.Random(seed))).read_bytes().decode() for seed in range(20)]
    copies = user.read_inside("codex", r"for n in $(seq 0 19); do cat ~/$n.toml; printf '\0'; done").split("\0")
    assert [*map(tomllib.loads, copies[:-1])] == [*map(tomllib.loads, texts)]
