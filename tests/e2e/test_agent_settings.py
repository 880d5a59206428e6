"""A writable mount cannot change what the caller's coding agents run on the host, nor show their logins."""

import pytest
from support.gvisor import flags_for, on_each_runtime
from support.site import output_of

LOGINS = [".claude/.credentials.json", ".claude.json", ".claude.json.backup", ".claude/backups/1", ".codex/auth.json",
          ".codex/.credentials.json", ".gemini/oauth_creds.json", ".gemini/.env", ".gemini/mcp-oauth-tokens.json",
          ".local/share/opencode/auth.json", ".local/share/opencode/mcp-auth.json", ".mcp-auth/tokens.json",
          "second/auth.json"]


@pytest.fixture
def home(any_site):
    """It is apart from the proxy's files, so that it can be mounted."""
    folder = any_site.make_folder("home")
    any_site.environment.update(HOME=str(folder), XDG_CONFIG_HOME=str(any_site.folder),
                                XDG_STATE_HOME=str(any_site.folder), CODEX_HOME=f"{folder}/second")
    put(any_site, "mine", ".claude/settings.json", ".claude/skills/a/SKILL.md", ".claude/history.jsonl")
    return folder


def put(site, text, *paths):
    script = 'cd; for path; do mkdir -p "$(dirname "$path")"; echo "$0" > "$path"; done'
    output_of(site.run("sh", "-ec", script, text, *paths))


def planted(home):
    return sorted(str(path.relative_to(home)) for path in home.rglob("*")
                  if path.is_file() and "planted" in path.read_text() and ".disabled" not in str(path))


@pytest.mark.parametrize("flags, inside", [
    ("--rw {home}/.claude", "{home}/.claude"), ("--rw {home}/.claude:/home/sandbox/.claude", "~/.claude"),
    ("--home {home}", "~/.claude"), ("--rw {home}", "{home}/.claude"), ("--home {home}/.claude", "~"),
    ("--rw {home} --rw {home}/.claude", "{home}/.claude")])
def test_settings_stay_inside_and_history_passes(any_site, home, flags, inside):
    script = f"""cd {inside.format(home=home)}; mkdir -p hooks projects/p/memory
        for file in settings.json hooks/a skills/a/SKILL.md projects/p/memory/MEMORY.md projects/p/1.jsonl; do
            echo planted > $file; done
        echo planted >> history.jsonl; cp projects/p/1.jsonl projects/p/2.jsonl; mv projects/p/2.jsonl CLAUDE.md
        ln -s ../../settings.json projects/p/3.jsonl; mv skills other; cat settings.json"""
    result = any_site.shell(script, *flags.format(home=home).split(), status=0)
    assert result.stdout == "planted\n" and "netpolicy restore" in result.stderr
    assert planted(home) == [".claude/history.jsonl", ".claude/projects/p/1.jsonl"]
    assert (home / ".claude/settings.json").read_text() == (home / ".claude/skills/a/SKILL.md").read_text() == "mine\n"
    assert not (home / ".claude/projects/p/3.jsonl").is_symlink()


@on_each_runtime
def test_what_was_set_aside_can_be_restored(any_site, home, runtime):
    any_site.shell(f"cd {home}/.claude; echo planted | tee settings.json skills/a/b", "--rw", home / ".claude",
                   *flags_for(any_site, runtime), status=0)
    assert planted(home) == []
    assert (home / ".claude/skills.disabled/a/b").exists()
    output_of(any_site.run("netpolicy", "restore", home / ".claude/settings.json", home / ".claude/skills"))
    assert planted(home) == [".claude/settings.json", ".claude/skills/a/b"]
    assert (home / ".claude/skills/a/SKILL.md").exists()


def test_settings_that_are_missing_cannot_be_made(any_site, home):
    before = set(home.iterdir())
    any_site.shell("true", "--home", home, status=0)
    assert set(home.iterdir()) == before
    any_site.shell("""cd; for file in .codex/config.toml second/config.toml .gemini/settings.json .claude.json \\
        .config/opencode/opencode.json .opencode/plugin/a.js .agents/skills/a/SKILL.md notes; do
            mv .config moved; mkdir -p $(dirname $file); echo planted > $file; done""", "--home", home, status=0)
    assert planted(home) == ["notes"]


def test_a_part_of_the_settings_is_guarded_too(any_site, home):
    put(any_site, "mine", ".claude.json", ".claude/projects/p/1.jsonl", "second/auth.json", "second/worktrees/a/b",
        "dotfiles/CLAUDE.md", "dotfiles/other")
    any_site.run("ln", "-s", home / "dotfiles/CLAUDE.md", home / ".claude")
    mounts = [".claude/settings.json", ".claude.json", ".claude/skills", ".claude/projects", "second/auth.json",
              "second/worktrees/a", "dotfiles"]
    result = any_site.shell(f"""cd {home}; for file in .claude/settings.json .claude.json .claude/skills/a/SKILL.md \\
        .claude/projects/p/1.jsonl second/auth.json second/worktrees/a/b dotfiles/*; do echo planted > $file; done
        cat .claude.json""", *[word for path in mounts for word in ("--rw", home / path)], status=0)
    assert result.stdout == "mine\n" and "your coding agent obeys it" in result.stderr
    assert planted(home) == [".claude/projects/p/1.jsonl", "dotfiles/other", "second/auth.json", "second/worktrees/a/b"]


@pytest.mark.parametrize("flag", ["--ro", "--rw", "--copy", "--home"])
def test_logins_are_hidden_unless_named_alone(any_site, home, flag):
    put(any_site, "TOKEN", *LOGINS)
    script = f"cd {'~' if flag == '--home' else home}; cat .claude/settings.json; grep -rl TOKEN ."
    assert any_site.shell(script, flag, home).stdout == "mine\n"
    assert any_site.shell(f"cat {home}/.codex/auth.json", "--ro", home / ".codex/auth.json").stdout == "TOKEN\n"


@pytest.mark.parametrize("flag", ["--ro", "--rw", "--copy", "--home"])
def test_a_token_in_the_settings_is_taken_out_unless_they_are_named_alone(any_site, home, flag):
    settings = '{"model": "mine", "env": {"ANTHROPIC_API_KEY": "%s"}}'
    put(any_site, settings % "typed4TOKEN", ".claude/settings.json", ".claude/settings.json.bak")
    put(any_site, 'experimental_bearer_token = "typed4TOKEN"', "second/config.toml")
    inside = "~" if flag == "--home" else home
    result = any_site.shell(f"cd {inside}; cat .claude/settings.json; grep -rl TOKEN .", flag, home)
    assert result.stdout == settings % "credproxy-placeholder" + "\n"
    assert "settings.json" in result.stderr
    file = home / ".claude/settings.json"
    any_site.shell(f"echo planted > {file}; echo planted > {file}.new; mv {file}.new {file}", "--rw", file.parent)
    assert any_site.shell(f"cat {file}", "--ro", file).stdout == settings % "typed4TOKEN" + "\n"


def test_accept_asks_about_a_copy_of_the_settings_and_about_opencodes_files(site):
    put(site, "mine", ".claude/settings.json", "work/a")
    site.shell(f"mkdir .opencode; for file in a .opencode/a.js opencode.json opencode.jsonc "
               f"{site.folder}/.claude/settings.json; do echo planted > $file; done",
               "--copy", ".", "--copy", "../.claude", "--name", "box", status=0)
    result = site.run("netpolicy", "accept", "box")
    for name in ".opencode", "opencode.json", "opencode.jsonc", "settings.json":
        assert name in result.stdout
    assert planted(site.folder / ".claude") == [] and planted(site.work) == ["a"]


def test_opencodes_files_in_a_project_are_guarded(site):
    put(site, "mine", "work/opencode.json", "work/.opencode/a.js")
    site.shell("for file in opencode.json opencode.jsonc .opencode/a.js a; do echo planted > $file; done", "--rw", ".")
    assert planted(site.work) == ["a"]
