"""What each preset allows, and what it sets up inside."""

import base64
import json
import re

import pytest
from support.mocks import HOST, OTHER, PRIVATE_V4
from support.site import SECRET
from support.wire import reply

GIT = "https://github.com/acme/site.git"


def verdicts(site, *requests):
    """For each request, None if it is refused, else the name of its secret."""
    outputs = (site.credproxy("explain", *request.split()) for request in requests)
    return [re.search(r"secret: +([^,\n]+)", result.stdout)[1] if result.returncode == 0 else None
            for result in outputs if result.returncode in (0, 1) or pytest.fail(result.stderr)]


@pytest.mark.parametrize("preset, variable, looks, url, header, value", [
    ("gemini", "GEMINI_API_KEY", r"AIza.{35}", "generativelanguage.googleapis.com/?key=$KEY", "x-goog-api-key", "{}"),
    ("gemini", "GEMINI_API_KEY", r"AIza.{35}", "generativelanguage.googleapis.com/v1beta/openai/chat/completions",
     "Authorization", "Bearer {}"),
    ("gitlab", "GITLAB_TOKEN", r"glpat-.{20}", "gitlab.com/api/v4?private_token=$KEY", "Authorization", "Bearer {}"),
    ("huggingface", "HF_TOKEN", r"hf_.{34}", "huggingface.co/api/whoami-v2", "Authorization", "Bearer {}"),
    ("slack", "SLACK_BOT_TOKEN", r"xoxb-.+", "slack.com/api/chat.delete?token=$KEY", "Authorization", "Bearer {}"),
    ("claude-code", "ANTHROPIC_API_KEY", r"sk-ant-api03-.{95}", "api.anthropic.com/v1", "x-api-key", "{}"),
    ("claude-code", "CLAUDE_CODE_OAUTH_TOKEN", r"sk-ant-oat01-.+", "api.anthropic.com", "Authorization", "Bearer {}"),
    ("codex", "OPENAI_API_KEY", r"sk-proj-.+", "api.openai.com/v1/responses", "Authorization", "Bearer {}"),
])
def test_the_usual_variable_fills_the_services_slot(site, origin, preset, variable, looks, url, header, value):
    site.environment[variable] = SECRET
    result = site.shell(f'KEY=${variable}; echo $KEY; curl -sS -H "{header}: $KEY" "https://{url}"', "--preset", preset)
    placeholder, body = result.stdout.splitlines()
    assert re.fullmatch(looks, placeholder) and body == "hello"
    assert origin.only_request.header(header) == value.format(SECRET)
    assert placeholder not in str(origin.only_request)


@pytest.mark.parametrize("preset, reads, writes", [
    ("github", ["GET https://api.github.com/user", f"POST {GIT}/git-upload-pack", f"POST {GIT}/info/lfs/objects/batch"],
     ["POST https://api.github.com/gists", f"POST {GIT}/git-receive-pack",
      "PUT https://github-cloud.s3.amazonaws.com/x"]),
    ("gitlab", ["GET https://gitlab.com/api/v4/user", "POST https://gitlab.com/a/b/c.git/git-upload-pack"],
     ["POST https://gitlab.com/api/v4/projects", "POST https://gitlab.com/a/b/c.git/git-receive-pack"]),
    ("huggingface", ["GET https://cas-bridge.xethub.hf.co/x", "POST https://huggingface.co/a/b/git-upload-pack"],
     ["POST https://huggingface.co/api/models/a/b/commit/main", "POST https://huggingface.co/a/b/git-receive-pack"]),
    ("slack", ["POST https://slack.com/api/conversations.history"], ["GET https://slack.com/api/chat.postMessage"]),
    ("openai", ["GET https://api.openai.com/v1/models"], ["DELETE https://api.openai.com/v1/files/x"]),
])
def test_read_access_keeps_only_what_reads(site, preset, reads, writes):
    site.set_policy({"preset": preset, "secret": "api"})
    assert all(verdicts(site, *reads, *writes))
    site.set_policy({"preset": preset, "secret": "api", "access": "read"})
    assert all(verdicts(site, *reads)) and not any(verdicts(site, *writes))


def test_a_withheld_path_says_why_and_how_to_lift_it(site, origin):
    site.environment["GH_TOKEN"] = SECRET
    url = "https://api.github.com/repos/acme/site/keys"
    refused = site.shell(f"curl -s -d x {url}", "--preset", "github", "--allow", "https://api.github.com/repos")
    assert "hand out a credential" in refused.stdout and "unless an allow rule names it" in refused.stdout
    assert origin.connections == [] and site.decisions()[0]["reason"] == "withheld"
    assert site.shell(f"curl -s -d x {url}", "--preset", "github", "--allow", url).stdout == "hello"
    assert origin.only_request.header("Authorization") == f"Bearer {SECRET}"
    site.set_policy({"preset": "github"})
    explained = site.credproxy("explain", "POST", url).stdout
    assert "(withheld)" in explained and "repos/*/*/keys" in explained and "to lift:" in explained


@pytest.mark.parametrize("preset, url, ordinary, withheld, field", [
    ("github", "https://api.github.com/graphql", "mutation { addComment(input: {}) { clientMutationId } }",
     "mutation { a: inviteEnterpriseAdmin(input: {}) { clientMutationId } }", "inviteEnterpriseAdmin"),
    ("gitlab:read", "https://gitlab.com/api/graphql", "query($token: String) { search(token: $token) { id } }",
     "{ project { ...f } } fragment f on Project { ciVariables { nodes { value } } }", "ciVariables"),
    ("gitlab:read", "https://gitlab.com/api/graphql", "{ issue { title } }", "{ issue { createNoteEmail } }",
     "createNoteEmail"),
    ("github", "https://api.github.com/graphql", "mutation { ...f } fragment f on Mutation { addStar { id } }",
     "mutation { ... on Mutation { grantMigratorRole { success } } }", "grantMigratorRole"),
])
def test_graphql_fields_are_withheld_until_listed(site, origin, preset, url, ordinary, withheld, field):
    def ask(query):
        return site.shell(f"""curl -s --json '{json.dumps({"query": query})}' {url}
                              curl -sG --data-urlencode 'query={query}' {url}""").stdout

    site.set_policy({"preset": preset, "secret": "api"})
    assert ask(ordinary) == "hello" * 2 and ask(withheld).count(f"under `fields` ({field})") == 2
    site.set_policy({"preset": preset, "secret": "api", "graphql": {"mutations": "*", "fields": field}})
    assert ask(withheld) == "hello" * 2 and len(origin.requests) == 4


def test_a_registrys_tokens_are_withheld(site):
    site.write(".npmrc", f"registry=https://{HOST}\n@a:registry=https://{OTHER}/artifactory/api/npm/all\n")
    site.set_policy({"preset": "npm"})
    assert verdicts(site, f"GET https://{HOST}/auth/1.0.0", f"GET https://{OTHER}/artifactory/api/npm/all/auth",
                    f"GET https://{HOST}/-/npm/v1/tokens",
                    f"GET https://{OTHER}/artifactory/api/npm/all/auth/a") == ["none", "none", None, None]


def test_the_flag_takes_an_access_too(site):
    site.environment["GH_TOKEN"] = SECRET
    script = "for m in GET POST; do curl -so /dev/null -w '%{http_code} ' -X $m https://api.github.com/gists; done"
    assert site.shell(script, "--preset", "github:read").stdout == "200 403 "
    assert "'all' is not one of read, write" in site.refused_launch("--preset", "github:all")


def test_repos_narrow_github(site):
    site.set_policy({"preset": "github", "secret": "api", "repos": ["acme/site", "team/*"]})
    assert verdicts(site, "POST https://api.github.com/repos/acme/site/issues", f"POST {GIT}/git-receive-pack",
                    "GET https://github.com/acme/site/info/refs", "POST https://github.com/team/x.git/git-receive-pack",
                    "GET https://codeload.github.com/acme/site/zip/main") == ["api"] * 4 + ["none"]
    assert not any(verdicts(site, "GET https://api.github.com/repos/acme/site2", "POST https://api.github.com/graphql",
                            "GET https://api.github.com/user/repos", "GET https://github.com/acme/other.git/info/refs",
                            "POST https://github.com/acme/other/git-upload-pack"))
    site.set_policy({"preset": "github", "access": "read"}, {"preset": "github", "repos": "acme/site"})
    assert [bool(verdict) for verdict in verdicts(
        site, "GET https://api.github.com/user", f"POST {GIT}/git-receive-pack",
        "POST https://github.com/acme/other/git-receive-pack")] == [True, True, False]


def test_presets_for_downloading_allow_no_publishing(site):
    site.set_policy(*({"preset": name} for name in ("pypi", "crates", "go", "huggingface")))
    assert verdicts(site, "GET https://pypi.org/simple/x/", "GET https://static.crates.io/crates/x",
                    "GET https://sum.golang.org/lookup/x", "GET https://huggingface.co/a/b") == ["none"] * 4
    assert not any(verdicts(site, "POST https://upload.pypi.org/legacy/", "POST https://pypi.org/legacy/",
                            "PUT https://crates.io/api/v1/crates/new", "PUT https://storage.googleapis.com/bucket/x",
                            "POST https://huggingface.co/api/repos/create"))


@pytest.mark.parametrize("rule, problem", [
    ({"preset": "openai", "repos": "a/b"}, "has no `repos`"), ({"preset": "github", "repos": []}, "repos is empty"),
    ({"preset": "github", "repos": "site"}, "not OWNER/NAME"), ({"preset": "pypi", "secret": "api"}, "no `secret`"),
    ({"url": HOST, "access": "read"}, "narrow a `preset`"), ({"url": HOST, "buckets": "b"}, "only with `preset: aws`"),
    ({"preset": "openai", "buckets": "b"}, "has no `accounts`"), ({"preset": "aws", "buckets": "b-*"}, "no *"),
    ({"preset": "aws", "accounts": "1234"}, "12 digits"), ({"url": HOST, "graphql": {"fields": "a"}}, "withholds none"),
])
def test_a_key_that_would_narrow_nothing_is_an_error(site, rule, problem):
    site.set_policy(rule)
    assert problem in site.credproxy("check", status=1).stderr


def test_git_has_the_callers_name_and_nothing_else_of_their_settings(site):
    site.write("identity", '[user]\nname = "Zoë \\"Z\\" O\'Neil; #1"\n')
    site.write(".gitconfig", "[include]\npath = identity\n[user]\nemail = z@example.test\n[http]\nextraHeader = key\n")
    result = site.shell("git init -q; git commit -qm a --allow-empty; git log --format='%an <%ae>'; git config -l")
    assert result.stdout.startswith("Zoë \"Z\" O'Neil; #1 <z@example.test>\n") and "extraheader" not in result.stdout


def test_ssh_remotes_go_over_https_unless_ssh_is_allowed(site):
    site.environment["GH_TOKEN"] = SECRET
    remotes = ["git@github.com:acme/site.git", "ssh://git@github.com/acme/site.git"]
    script = "; ".join(f"git ls-remote --get-url {remote}" for remote in remotes)
    assert site.shell(script, "--preset", "github").stdout.split() == [GIT, GIT]
    assert site.shell(script, "--preset", "github", "--allow", "tcp://github.com:22").stdout.split() == remotes


def test_npm_uses_the_callers_registries_and_tokens(site, origin, resolver):
    site.set_policy({"preset": "npm"})
    resolver.records[OTHER] = [PRIVATE_V4]
    basic = base64.b64encode(b"user:password").decode()
    site.environment["TEAM_TOKEN"] = "team-token-value"
    site.write(".npmrc", "\r\n".join([
        f"\ufeffregistry = https://{HOST}/npm/ ; the mirror", f"//{HOST}/:_authToken={SECRET}",
        f'@acme:registry="https://{OTHER}"', f"//{OTHER}/:_authToken=${{TEAM_TOKEN}}",
        "@old:registry=https://a.wild.test/", f"//a.wild.test/:_auth={basic}", "#@no:registry=https://b.wild.test"]))
    result = site.shell(f"""curl -s https://{HOST}/npm/@a%2fb https://{OTHER}/x https://a.wild.test/x
        curl -s -X PUT https://{HOST}/npm/x; curl -s https://b.wild.test/x; cat $npm_config_globalconfig; env""")
    assert [request.header("Authorization") for request in origin.requests] == [
        f"Bearer {SECRET}", "Bearer team-token-value", f"Basic {basic}"]
    assert f"@acme:registry=https://{OTHER}/" in result.stdout and f"registry=https://{HOST}/npm/" in result.stdout
    assert not any(value in result.stdout for value in (SECRET, "team-token-value", basic))


def test_only_the_last_registry_of_a_scope_is_allowed(site):
    site.write(".npmrc", f"registry=https://{HOST}\n@a:registry=https://old.test\n@a:registry=https://new.test\n")
    site.set_policy({"preset": "npm"})
    assert verdicts(site, "GET https://old.test/x", "GET https://new.test/x") == [None, "none"]


def test_a_variable_within_a_registry_is_an_error(site):
    site.write(".npmrc", f"registry=https://{HOST}/${{TEAM}}/\n")
    site.set_policy({"preset": "npm"})
    assert "`registry`, a ${VARIABLE} must be the whole value" in site.credproxy("check", status=1).stderr


def test_one_of_several_mirrors_gets_a_secret_from_a_rule_of_its_own(site):
    site.write(".npmrc", f"registry=https://{HOST}\n@a:registry=https://{OTHER}\n")
    site.set_policy({"preset": "npm", "secret": "api"})
    assert "a rule of its own, above this one" in site.credproxy("check", status=1).stderr
    site.set_policy({"url": HOST, "methods": ["GET", "HEAD"], "secret": "api"}, {"preset": "npm"})
    assert verdicts(site, f"GET https://{HOST}/x", f"GET https://{OTHER}/x") == ["api", "none"]


def test_a_tool_is_asked_for_its_default_but_never_one_from_the_checkout(site, origin):
    for folder, host in ((site.make_folder("tools"), HOST), (site.work, OTHER)):
        site.write(f"{folder.name}/npm", f"#!/bin/sh\necho https://{host}/\n", 0o755)
        site.environment["PATH"] = f"{folder}:{site.environment['PATH']}"
    site.set_policy({"preset": "npm"})
    assert verdicts(site, f"GET https://{HOST}/x", f"GET https://{OTHER}/x") == ["none", None]


def test_a_mirror_on_localhost_is_reached_from_inside(site):
    site.write(".npmrc", "registry=http://localhost/\n")
    script = "curl -s $npm_config_registry; curl -s -X PUT $npm_config_registry"
    assert re.fullmatch(r'hello\{"error".*\n', site.shell(script, "--preset", "npm").stdout)


def test_apt_uses_the_callers_sources(site):
    parts = site.make_folder("parts")
    site.write("main.list", f"deb [arch=amd64] http://me:password@{HOST}/debian/ stable main\n# deb http://old.test a")
    site.write("parts/a.sources", f"Types: deb\nURIs: mirror+file://{site.folder}/mirrors\n\n"
                                  "Enabled: no\nURIs: https://off.test\n")
    site.write("mirrors", f"https://{OTHER}/debian\n")
    site.environment["APT_CONFIG"] = str(site.write(
        "apt.conf", f'Dir::Etc::sourcelist "{site.folder}/main.list"; Dir::Etc::sourceparts "{parts}";'))
    site.set_policy({"preset": "apt"})
    assert verdicts(site, f"GET http://{HOST}/debian/pool/x", f"GET https://{OTHER}/debian/x", f"GET http://{HOST}/x",
                    "GET http://old.test/x", "GET https://off.test/x") == ["none", "none", None, None, None]
    inside = site.shell("cat /etc/apt/sources.list").stdout
    assert inside == f"deb [arch=amd64] http://{HOST}/debian stable main\n"


def test_conda_uses_the_callers_channels(site):
    site.write(".condarc", f"channel_alias: https://{HOST}/conda\nchannels: [team, https://{OTHER}/t/tk-1/private]\n")
    site.set_policy({"preset": "conda"})
    assert verdicts(site, f"GET https://{HOST}/conda/team/noarch/x", f"GET https://{OTHER}/private/x",
                    f"GET https://{HOST}/conda/else/x", f"POST https://{HOST}/conda/team") == ["none"] * 2 + [None] * 2
    inside = site.shell("cat /etc/conda/.condarc").stdout
    assert f"https://{OTHER}/private" in inside and "tk-1" not in inside


def test_a_rule_of_ones_own_beside_a_preset_still_masks_the_services_tokens(site, origin):
    url = "https://api.github.com/repos/acme/site"
    origin.answer(lambda request: reply(b'{"temp_clone_token": "abc"}'))
    site.set_policy({"url": url, "secret": "api"})
    assert json.loads(site.shell(f"curl -s {url}").stdout) == {"temp_clone_token": "abc"}
    site.set_policy({"url": url, "secret": "api"}, {"preset": "github", "secret": "api", "repos": "acme/site"})
    assert json.loads(site.shell(f"curl -s {url}").stdout) == {"temp_clone_token": "***"}
    assert origin.requests[-1].header("Authorization") == f"Bearer {SECRET}"
