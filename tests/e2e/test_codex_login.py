"""Codex is logged in inside a sandbox, whichever kind of key the user has, and holds none of it."""

import base64
import json
import time

import pytest
from support.billing_model import ANSWER
from support.billing_openai import CHATGPT_ACCOUNT
from support.gvisor import flags_for, on_each_runtime
from support.site import SECRET, output_of
from support.tmux import Tmux
from support.waiting import wait_for

PRESET = ["--preset", "codex"]
CODEX = "/opt/node_modules/.bin/codex"
BACKEND = "https://chatgpt.com/backend-api"
TELEMETRY = {"https://ab.chatgpt.com", f"{BACKEND}/codex/analytics-events/events"}
ASK_MODELS = f"curl -sS -o /dev/null -w %{{http_code}} {BACKEND}/codex/models"
SHOW_MODE = "grep -o '\"auth_mode\": \"[A-Za-z]*' ~/.codex/auth.json | cut -d'\"' -f4"


def log_in(site, kind, seconds_left=3600):
    """Returns the key that the origin must get."""
    (site.folder / ".codex").is_dir() or site.make_folder(".codex")
    site.environment.pop("OPENAI_API_KEY", None)
    if kind == "variable":
        site.environment["OPENAI_API_KEY"] = SECRET
        return SECRET
    claims = base64.urlsafe_b64encode(json.dumps({"exp": int(time.time()) + seconds_left}).encode()).decode()
    token = f"e30.{claims.rstrip('=')}.{SECRET}"
    # A ChatGPT login may have an API key beside it, which would be billed apart.
    site.write(".codex/auth.json", json.dumps({"auth_mode": kind, "OPENAI_API_KEY": SECRET, "tokens": {
        "id_token": f"{SECRET}-id", "access_token": token, "refresh_token": f"{SECRET}-refresh",
        "account_id": CHATGPT_ACCOUNT}}, indent=2))
    return token if kind == "chatgpt" else SECRET


def test_a_login_is_read_afresh_and_an_expired_one_says_what_to_do(site, vendors, origin):
    log_in(site, "chatgpt", seconds_left=-1)
    assert "expired; run `codex` outside the sandbox once" in site.refused_launch(*PRESET)
    first = log_in(site, "chatgpt")
    sandbox = site.stay(*PRESET)
    assert SECRET not in output_of(site.exec(sandbox, f"env; cat ~/.codex/auth.json; {ASK_MODELS}"))
    assert origin.only_request.header("Authorization") == f"Bearer {first}"
    log_in(site, "chatgpt", seconds_left=-1)
    wait_for(lambda: site.exec(sandbox, ASK_MODELS).stdout == "503")
    second = log_in(site, "chatgpt", seconds_left=7200)
    wait_for(lambda: site.exec(sandbox, ASK_MODELS).stdout != "503")
    assert origin.requests[-1].header("Authorization") == f"Bearer {second}"


def test_a_login_reaches_only_what_codex_needs(site, vendors, origin):
    log_in(site, "chatgpt")
    others = [f"{BACKEND}/conversations", f"{BACKEND}/wham/environments", f"{BACKEND}/codex/realtime/calls",
              "https://chatgpt.com/api/auth/session", "https://auth.openai.com/oauth/token", "https://api.openai.com"]
    site.shell(f"{ASK_MODELS}; curl -s {' '.join(others)}", *PRESET)
    assert origin.only_request.target == "/backend-api/codex/models"


def test_an_api_key_goes_to_chatgpt_only_for_the_list_of_models(site, vendors, origin):
    key = log_in(site, "apikey")
    site.shell(f"{ASK_MODELS}; curl -s {BACKEND}/codex/responses {BACKEND}/wham/usage", *PRESET)
    assert origin.only_request.header("Authorization") == f"Bearer {key}"
    assert origin.only_request.target.endswith("/models")


def test_an_accounts_id_stays_text(site):
    log_in(site, "chatgpt")
    site.write(".codex/auth.json", (site.folder / ".codex/auth.json").read_text().replace(CHATGPT_ACCOUNT, 'a\\"b'))
    assert "'tokens.account_id' is not an account's id" in site.refused_launch(*PRESET)


def test_sandboxes_that_share_a_home_each_have_their_own_placeholder(any_site):
    site, flags = any_site, [*PRESET, "--home", any_site.folder / "kept"]
    log_in(site, "chatgpt")
    first = site.stay(*flags)
    log_in(site, "variable")
    assert output_of(site.shell(SHOW_MODE, *flags)) == "apikey\n"
    assert output_of(site.exec(first, SHOW_MODE)) == "chatgptAuthTokens\n"
    assert output_of(site.shell("test ! -e ~/.codex/auth.json && echo none", *flags[2:])) == "none\n"


def test_a_file_that_the_home_has_already_is_covered_and_kept(any_site):
    log_in(any_site, "variable")
    home = any_site.make_folder("kept")
    any_site.make_folder("kept/.codex")
    own = any_site.write("kept/.codex/auth.json", "mine")
    result = any_site.shell(SHOW_MODE, *PRESET, "--home", home)
    assert output_of(result) == "apikey\n" and f"{own}: the sandbox saw a placeholder" in result.stderr
    assert own.read_text() == "mine"


@pytest.mark.parametrize("script, name", [
    ("rm -r ~/.codex && ln -s $PWD ~/.codex", ".codex"),
    ("ln -sf /etc/passwd ~/.codex/auth.json", ".codex/auth.json"),
    ("rm ~/.codex/auth.json && mkdir ~/.codex/auth.json", ".codex/auth.json"),
], ids=["linked-folder", "linked-file", "folder"])
def test_what_a_sandbox_leaves_in_its_home_cannot_lead_the_link_elsewhere(site, script, name):
    log_in(site, "variable")
    flags = [*PRESET, "--home", site.folder / "kept", "--rw", "."]
    output_of(site.shell(script, *flags))
    assert f"remove {site.folder}/kept/{name}," in site.refused_launch(*flags)
    assert not (site.work / "auth.json").is_symlink()


@pytest.mark.parametrize("flag, inside", [("--rw", "/home/sandbox/.codex"), ("--ro", "/home/sandbox")])
def test_no_link_is_left_in_another_mount(site, flag, inside):
    log_in(site, "variable")
    output_of(site.shell("true", *PRESET, flag, f"{site.make_folder('own')}:{inside}"))
    assert not list((site.folder / "own").rglob("auth.json")) and not (site.folder / "own/auth.json").is_symlink()


@on_each_runtime
@pytest.mark.parametrize("has_image", [False, True], ids=["system", "image"])
def test_the_placeholder_is_there_on_every_kind_of_root(site, runtime, busybox_image, subordinate_ids, has_image):
    log_in(site, "chatgpt")
    flags = [*PRESET, *flags_for(site, runtime), *(["--image", busybox_image] if has_image else [])]
    for home in ([], ["--home", site.folder / "kept"]):
        assert output_of(site.shell(SHOW_MODE, *flags, *home)) == "chatgptAuthTokens\n"
    site.write("kept/.codex/auth.json", "mine")
    assert output_of(site.shell(SHOW_MODE, *flags, *home)) == "chatgptAuthTokens\n"


def test_a_shared_proxy_gives_its_operators_login(site, vendors, origin):
    token = log_in(site, "chatgpt")
    site.set_policy({"preset": "codex"})
    site.serve()
    assert output_of(site.shell(f"{SHOW_MODE}; {ASK_MODELS}", "--proxy", site.control)).startswith("chatgptAuthTokens")
    assert origin.only_request.header("Authorization") == f"Bearer {token}"


def check_calls(origin, kind, key):
    host, account = ("chatgpt.com", CHATGPT_ACCOUNT) if kind == "chatgpt" else ("api.openai.com", None)
    assert {(call.header("Authorization"), call.header("ChatGPT-Account-Id")) for call in origin.requests
            if call.header("Host") == host and call.target.endswith("/responses")} == {(f"Bearer {key}", account)}


@pytest.mark.engine
@pytest.mark.parametrize("budget", [[], ["--max-tokens", "10M"]], ids=["free", "budget"])
def test_codex_exec_is_metered_with_a_login(site, vendors, origin, npm_packages, budget):
    key = log_in(site, "chatgpt")
    outcome = site.run_json(*PRESET, *budget, "--ro", f"{npm_packages}:/opt/node_modules", "--", CODEX, "exec",
                            "--skip-git-repo-check", "--sandbox", "danger-full-access", "hello")
    assert outcome["stdout"].strip() == ANSWER, outcome["stderr"]
    assert outcome["usage"]["tokens"] == vendors.model.bill()["tokens"] > 0
    check_calls(origin, "chatgpt", key)
    assert {refusal["allow"] for refusal in outcome["denied"]} <= TELEMETRY


@pytest.mark.engine
@pytest.mark.parametrize("kinds, flags", [
    (["variable"], ""), (["chatgpt"], ""), (["apikey", "chatgpt"], "--home ~/kept"),
], ids=["variable", "chatgpt", "kept-home"])
def test_interactive_codex_shows_no_login_screen(site, vendors, origin, npm_packages, kinds, flags):
    site.make_folder("kept")
    site.make_folder("kept/.codex")
    site.write("kept/.codex/config.toml", 'cli_auth_credentials_store = "keyring"\n')
    tmux = Tmux(site)
    try:
        for kind in kinds:  # each earlier one goes on running
            key = log_in(site, kind)
            tmux.command("new-window", f"env OPENAI_API_KEY={site.environment.get('OPENAI_API_KEY', '')} "
                                       "TERM=screen bash --norc --noediting")
            tmux.type(f"netpolicy run -c {site.policy} --preset codex {flags} --ro {npm_packages}:/opt/node_modules "
                      f"-- {CODEX} --sandbox danger-full-access hello\n", ANSWER)
            check_calls(origin, kind, key)
    finally:
        tmux.close()
