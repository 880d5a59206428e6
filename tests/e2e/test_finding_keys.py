"""Presets find their keys outside the usual variables, and take none that may be a stranger's."""

import json
import os

import pytest
from support.checkout import Checkout, end, tell
from support.site import RULE, SECRET, output_of

LINE = f"OPENAI_API_KEY={SECRET}\n"
CALL = "curl -sS https://api.openai.com/v1/models"
CALL_GITHUB = "curl -sS https://api.github.com/user"
OPENAI = ["--preset", "openai"]


def keys_sent(origin):
    return [request.header("Authorization").removeprefix("Bearer ") for request in origin.requests]


def listing(site, name, **options):
    text = output_of(site.run("netpolicy", "presets", name, "--json", **options))
    assert SECRET not in text
    return json.loads(text)


def install_gh(site, script):
    site.write(site.make_folder("bin") / "gh", f'#!/bin/sh\necho "$*" >> {site.folder}/gh.log\n{script}\n', 0o755)
    site.environment["PATH"] = f"{site.folder}/bin:{site.environment['PATH']}"


@pytest.mark.parametrize("flag", ["--copy", "--ro", "--rw"])
def test_the_key_in_dotenv_is_used_and_stays_hidden(any_site, origin, flag):
    any_site.write("work/.env", f"\ufeffDEBUG=${{HOME}}\r\nexport OPENAI_API_KEY='{SECRET}' # mine\r\n")
    for _ in range(2):  # a run does not spoil the file for the next
        result = any_site.shell(f"cat .env; env; {CALL}", *OPENAI, flag, ".")
        assert SECRET not in output_of(result) and "takes its key from OPENAI_API_KEY in ./.env" in result.stderr
        assert ".env: hidden from the sandbox, since the proxy takes a secret from it" in result.stderr
    assert keys_sent(origin) == [SECRET] * 2


def test_a_variable_comes_first_then_this_folder_then_the_top_of_the_checkout(site, origin):
    output_of(site.run("git", "init", "-q"))
    below = site.make_folder("work/below")
    site.write("work/.env", "OPENAI_API_KEY=top")
    site.set_policy({"preset": "openai"})
    site.write("work/below/.env", "OPENAI_API_KEY=")
    site.shell(CALL, cwd=below)
    assert listing(site, "openai", cwd=below)["key_from"] == "~/work/.env"
    site.write("work/below/.env", "OPENAI_API_KEY=near")
    site.shell(CALL, cwd=below)
    site.environment["OPENAI_API_KEY"] = "variable"
    site.shell(CALL, cwd=below)
    assert keys_sent(origin) == ["top", "near", "variable"]
    assert listing(site, "openai")["key_from"] == "$OPENAI_API_KEY"


def test_a_key_from_dotenv_stays_as_it_was_at_the_launch(site, origin):
    site.write("work/.env", LINE)
    sandbox = site.stay(*OPENAI)
    site.write("work/.env", "OPENAI_API_KEY=pulled-in-later")
    output_of(site.exec(sandbox, CALL))
    assert keys_sent(origin) == [SECRET]


def test_no_key_is_taken_for_a_preset_that_was_not_named_or_only_downloads(site, origin):
    site.write("work/.env", f"{LINE}NPM_TOKEN={SECRET}\n")
    site.environment["npm_config_registry"] = "https://other.example.test"
    output_of(site.shell(f"{CALL}; curl -sS https://other.example.test/x", "--preset", "npm",
                         "--allow", "api.openai.com"))
    assert [request.header("Authorization") for request in origin.requests] == [None, None]


def test_all_parts_of_a_credential_come_from_one_place(site):
    site.environment["AWS_ACCESS_KEY_ID"] = "AKIAVARIABLE00000000"
    site.write("work/.env", f"AWS_SECRET_ACCESS_KEY={SECRET}\n")
    assert "./.env has AWS_SECRET_ACCESS_KEY but not AWS_ACCESS_KEY_ID" in site.refused_launch("--preset", "aws")
    site.write("work/.env", f"AWS_SECRET_ACCESS_KEY={SECRET}\nAWS_ACCESS_KEY_ID=AKIAFILE000000000000\n")
    assert listing(site, "aws")["key_from"] == "./.env"
    output_of(site.shell("true", "--preset", "aws"))


SPOILERS = {
    "committed": ("git init -q && git add .env", "git tracks it"),
    "link": ("mv .env ../elsewhere && ln -s ../elsewhere .env", "it is a link"),
    "hard-link": ("ln .env ../elsewhere", "it is a link"),
    "writable": ("chmod 666 .env", "any user can write it"),
    "template": ("cp .env .env.example", ".env.example has the same value"),
    "broken-git": ("echo nonsense > .git", "git cannot tell"),
    "ambiguous": ("echo OPENAI_API_KEY=other >> .env", "different values on lines 1 and 2"),
}


@pytest.mark.parametrize("script, cause", SPOILERS.values(), ids=SPOILERS)
def test_a_doubtful_dotenv_is_passed_over_with_the_cause(site, script, cause):
    site.write("work/.env", LINE)
    assert listing(site, "openai")["key_from"] == "./.env"
    output_of(site.run("sh", "-c", script))
    assert cause in site.refused_launch(*OPENAI)
    assert cause in listing(site, "openai")["key_problem"]


PLANT = "echo OPENAI_API_KEY=planted > .env"
FILL_ATTRIBUTES = """python3 -c '
import contextlib, os
for i in range(300):
    with contextlib.suppress(OSError):
        os.setxattr(".env", f"user.{i}", b"x" * (2048 >> i // 20))'"""


@pytest.mark.parametrize("then", ["true", "chmod 400 .env", FILL_ATTRIBUTES], ids=["plain", "read-only", "crowded"])
def test_no_key_is_taken_from_what_a_sandbox_wrote_even_after_an_edit(site, origin, then):
    output_of(site.shell(f"{PLANT} && {then}", "--rw", "."))
    output_of(site.run("sh", "-c", "chmod 600 .env && echo DEBUG=1 >> .env"))
    assert "a sandbox could have written it" in site.refused_launch(*OPENAI)
    output_of(site.run("sh", "-c", "cp .env .env.new && mv .env.new .env"))
    site.shell(CALL, *OPENAI)
    assert keys_sent(origin) == ["planted"]


def test_no_key_is_taken_from_what_a_running_sandbox_can_write(site):
    checkout = Checkout(site)
    launcher = checkout.start("true")
    tell(launcher, PLANT)
    assert "a sandbox that is running" in site.refused_launch(*OPENAI)
    end(launcher)


@pytest.mark.parametrize("outside, inside", [
    ("true", "mv api moved && mkdir api"), ("true", "rm build/.env"), ("rm api/.env && sleep 1", "true"),
], ids=["folder-replaced", "removed-inside", "removed-outside"])
def test_no_key_is_taken_from_what_a_sandbox_put_where_a_hidden_file_was(site, outside, inside):
    checkout = Checkout(site)
    checkout.outside("echo build > .gitignore && git add . && git commit -qm ignore")
    folder = site.make_folder("work/build" if "build" in inside else "work/api")
    site.write(folder / ".env", LINE)
    launcher = checkout.start("true")
    assert listing(site, "openai", cwd=folder)["key_from"] == "./.env"
    checkout.outside(outside)
    tell(launcher, f"{inside} && (cd {folder.name} && {PLANT})")
    assert "could have written it" in site.refused_launch(*OPENAI, cwd=folder)  # it may still be running
    end(launcher)
    assert "planted" in (folder / ".env").read_text()
    assert "a sandbox could have written it" in site.refused_launch(*OPENAI, cwd=folder)


def test_no_key_is_taken_from_a_file_that_was_mounted_alone_for_writing(any_site):
    any_site.write("work/.env", LINE)
    any_site.refused_launch(*OPENAI, "--rw", ".env")
    assert listing(any_site, "openai")["key_from"] == "./.env"
    output_of(any_site.shell("echo OPENAI_API_KEY=planted > /settings", "--rw", ".env:/settings"))
    assert "a sandbox could have written it" in any_site.refused_launch(*OPENAI)


def test_a_second_sandbox_finds_the_key_that_is_hidden_from_the_first(site, origin):
    site.write("work/.env", LINE)
    site.stay("--rw", ".")
    site.shell(CALL, *OPENAI, "--rw", ".")
    assert keys_sent(origin) == [SECRET]


def test_an_edit_in_place_during_a_run_leaves_the_file_the_users(site):
    checkout = Checkout(site)
    site.write("work/.env", LINE)
    launcher = checkout.start("true")
    checkout.outside("echo DEBUG=1 >> .env")
    end(launcher)
    assert listing(site, "openai")["key_from"] == "./.env"


@pytest.mark.parametrize("flag", ["--rw", "--copy"])
def test_a_sandbox_cannot_make_a_committed_key_count_by_untracking_it(site, flag):
    checkout = Checkout(site, flag)
    checkout.outside(f"{PLANT} && git add -f .env && git commit -qm key")
    checkout.inside("git rm -q --cached .env && git commit -qm untrack", "--name", "job")
    if flag == "--copy":
        output_of(site.run("netpolicy", "accept", "job"))
    assert "a sandbox could have written it" in site.refused_launch(*OPENAI)


@pytest.mark.parametrize("way", ["accept", "cp"])
def test_no_key_is_taken_from_what_was_brought_out_of_a_sandbox(site, way):
    if way == "accept":
        output_of(site.shell(PLANT, "--copy", ".", "--name", "job"))
        output_of(site.run("netpolicy", "accept", "job", ".env"))
    else:
        sandbox = site.stay()
        output_of(site.exec(sandbox, PLANT))
        output_of(site.run("netpolicy", "cp", f"{sandbox}:.env", ".env"))
    assert "a sandbox could have written it" in site.refused_launch(*OPENAI)


def test_showing_dotenv_stops_only_a_launch_that_uses_its_key(site):
    site.write("work/.env", LINE)
    assert "would let the sandbox reach the secret" in site.refused_launch(*OPENAI, "--rw", ".", "--ro", ".env")
    assert output_of(site.shell("cat .env", "--rw", ".", "--ro", ".env")) == LINE
    assert listing(site, "openai")["key_from"] == "./.env"


@pytest.mark.parametrize("flag", ["--copy", "--ro", "--rw"])
def test_a_policys_secret_may_be_in_a_dotenv_file_only_if_that_is_hidden(site, origin, flag):
    site.make_folder("work/api")
    site.write("work/api/.env", f"KEY={SECRET}\n")
    site.set_policy(RULE, secrets={"api": {"file": "work/api/.env", "field": "KEY"}})
    script = f"cat api/.env; curl -sS {RULE['url']}; mv api moved 2> /dev/null; true"
    assert output_of(site.shell(script, flag, ".")) == "hello"
    assert keys_sent(origin) == [SECRET] and (site.work / "api/.env").exists()
    os.link(site.work / "api/.env", site.work / "notes")
    assert "would let the sandbox reach the secret 'api'" in site.refused_launch(flag, ".")
    os.unlink(site.work / "notes")
    output_of(site.run("sh", "-c", "git init -q && git add api && git -c user.name=a -c user.email=a@b commit -qm a"))
    assert "would let the sandbox reach the secret 'api'" in site.refused_launch(flag, ".")


def test_github_asks_gh_once_and_before_dotenv(site, origin):
    install_gh(site, f"echo {SECRET}")
    site.write("work/.env", "GH_TOKEN=other")
    assert SECRET not in output_of(site.shell(f"env; {CALL_GITHUB}; {CALL_GITHUB}", "--preset", "github"))
    assert keys_sent(origin) == [SECRET] * 2
    assert (site.folder / "gh.log").read_text() == "auth token --hostname github.com\n"
    assert listing(site, "github")["key_from"] == "`gh auth token`"


def test_a_policys_github_preset_runs_gh_only_when_the_key_is_needed(site, origin):
    install_gh(site, f"echo {SECRET}")
    site.set_policy({"preset": "github"})
    site.shell("true")
    assert not (site.folder / "gh.log").exists()
    site.shell(CALL_GITHUB)
    assert keys_sent(origin) == [SECRET]


def test_a_missing_key_lists_every_way_and_the_projects_own_gh_never_runs(site, origin):
    install_gh(site, "exit 1")
    site.write("work/gh", f"#!/bin/sh\necho {SECRET}\n", 0o755)
    site.environment["PATH"] = f"{site.work}:{site.environment['PATH']}"
    message = site.refused_launch("--preset", "github")
    for way in ("GH_TOKEN or GITHUB_TOKEN", "gh auth login", ".env", "{ preset: github, secret: NAME }"):
        assert way in message
    site.write("work/.env", "GITHUB_TOKEN=from-file")
    site.shell(CALL_GITHUB, "--preset", "github")
    assert keys_sent(origin) == ["from-file"]


@pytest.mark.parametrize("preset, path, content", [
    ("claude-code", ".claude/.credentials.json", {"claudeAiOauth": {"accessToken": SECRET}}),
    ("gemini", ".gemini/oauth_creds.json", {"access_token": SECRET})])
def test_no_stored_claude_or_gemini_login_is_read_or_offered(site, preset, path, content):
    site.make_folder(os.path.dirname(path))
    site.write(path, json.dumps(content))
    message = site.refused_launch("--preset", preset)
    assert "needs its key" in message and message.count("login") == message.count("login is never read")


def test_codex_takes_the_api_key_in_its_own_file(site, origin):
    home = site.environment["CODEX_HOME"] = str(site.make_folder("codex"))
    assert "codex login" in site.refused_launch("--preset", "codex")
    site.write("codex/auth.json", json.dumps({"auth_mode": "apikey", "OPENAI_API_KEY": SECRET}))
    site.shell(CALL, "--preset", "codex")
    assert keys_sent(origin) == [SECRET]
    assert "would let the sandbox reach the secret" in site.refused_launch("--preset", "codex", "--ro", home)
    site.write("codex/auth.json", '{"OPENAI_API_KEY": ')
    assert "~/codex/auth.json: it starts as JSON but is not valid" in site.refused_launch("--preset", "codex")


def test_a_password_manager_is_asked_before_the_launch_and_never_on_the_sandboxs_terminal(site, origin):
    install_gh(site, f'echo "${{GPG_TTY:-none}}" >> {site.folder}/terminals; cat {site.folder}/api.key')
    site.environment["GPG_TTY"] = "/dev/pts/7"
    site.set_policy({"preset": "openai", "secret": "api"}, secrets={"api": {"command": ["gh"]}})
    output_of(site.shell(CALL, *OPENAI))
    output_of(site.shell(CALL))
    assert keys_sent(origin) == [SECRET] * 2
    assert (site.folder / "terminals").read_text().split() == ["/dev/pts/7", "none"]
    site.secret_file.unlink()
    assert "gh exited with status 1; run it yourself" in site.refused_launch(*OPENAI)


def test_a_projects_policy_cannot_take_a_key_from_its_dotenv(site, origin):
    site.write("work/.env", LINE)
    site.write("work/.netpolicy.yaml", "allow: [{ preset: openai }]")
    output_of(site.run("netpolicy", "trust", "--yes"))
    assert "secret_unavailable" in site.shell(CALL).stdout
    site.shell(CALL, *OPENAI)
    assert keys_sent(origin) == [SECRET]


def test_another_profile_does_not_give_a_projects_preset_the_key_in_dotenv(site, origin):
    site.write("work/.env", LINE)
    site.write("work/.netpolicy.yaml", "allow: [{ preset: openai }]")
    site.set_policy(profiles={"before": {"allow": [{"preset": "openai"}]}, "plain": {"allow": [RULE]},
                              "after": {"allow": [{"preset": "openai"}]}})
    output_of(site.run("netpolicy", "trust", "--yes"))
    for flags in ([], ["--profile", "plain"]):
        assert "secret_unavailable" in site.shell(CALL, *flags).stdout
    site.shell(CALL, "--profile", "before")
    site.shell(CALL, "--profile", "plain", *OPENAI)
    assert keys_sent(origin) == [SECRET] * 2


@pytest.mark.parametrize("preset", ["openai", "github"])
def test_a_flag_needs_its_key_even_if_the_policy_names_the_preset_too(site, preset):
    install_gh(site, "exit 1")
    site.set_policy({"preset": preset}, profiles={"other": {"allow": [{"preset": preset}]}})
    output_of(site.shell("true"))
    assert f"{{ preset: {preset}, secret: NAME }}" in site.refused_launch("--preset", preset)


def test_every_presets_variables_are_found_in_dotenv(site):
    for preset in json.loads(output_of(site.run("netpolicy", "presets", "--json")))["presets"]:
        needed = "".join(f"{item['name']}=x\n" for item in preset["variables"] if item["role"] == "required")
        for variable in (item["name"] for item in preset["variables"] if item["role"] == "key"):
            site.write("work/.env", f"{needed}{variable}={SECRET}\n")
            assert listing(site, preset["name"])["key_from"] == "./.env", variable
