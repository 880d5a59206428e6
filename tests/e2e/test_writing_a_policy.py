"""init, --learn, check and the schema."""

import json

import jsonschema
import pytest
import yaml
from support.docs import policies_in_the_docs
from support.mocks import HOST, OTHER, PRIVATE_V4
from support.site import LAB, RULE, SECRET


def check(site, text, *flags):
    site.write("work/p.yaml", text)
    return site.run("credproxy", "check", "-c", "p.yaml", *flags)


def test_init_notices_variables_and_copies_no_value(site):
    site.environment |= {"OPENAI_API_KEY": SECRET, "GITHUB_TOKEN": SECRET}
    assert "it allows, in every run that has no -c: github, openai\n" in site.run("credproxy", "init").stdout
    text = (site.folder / ".config/credproxy/policy.yaml").read_text()
    assert SECRET not in text and "GITHUB_TOKEN" in text
    assert site.run("credproxy", "check", "--strict", "--secrets").returncode == 0
    assert site.run("credproxy", "explain", "GET", "https://api.openai.com/").returncode == 0
    assert site.run("credproxy", "explain", "GET", "https://api.anthropic.com/").returncode == 1
    again = site.run("credproxy", "init", "pypi")
    assert again.returncode == 1 and "exists" in again.stderr
    assert (site.folder / ".config/credproxy/policy.yaml").read_text() == text


def test_init_takes_presets_by_name(site):
    assert "nothing is allowed" in check(site, site.run("credproxy", "init", "--print").stdout).stdout
    text = site.run("credproxy", "init", "--print", "pypi", "aws").stdout
    assert yaml.safe_load(text) == {"allow": [{"preset": "aws"}, {"preset": "pypi"}]}
    assert check(site, text, "--strict").returncode == 0
    assert "there is no preset 'pipy'" in site.run("credproxy", "init", "pipy").stderr


def test_the_run_that_was_learnt_passes_and_little_else(site, origin):
    script = f"""set -e; curl -fsS https://{HOST}/v1/items/12345; curl -fsS -d x https://{HOST}/v1/items/67890
                 curl -fsS http://{OTHER}/"""
    site.environment["SSL_CERT_FILE"] = str(site.pki.ca)
    assert f"refused dns:{HOST}" in site.run("netpolicy", "run", "--", "sh", "-c", script, status=6).stderr
    result = site.run("netpolicy", "run", "--learn", "learnt.yaml", "--", "sh", "-c", script)
    assert result.returncode == 0 and "OPEN" in result.stderr
    site.policy = site.work / "learnt.yaml"
    assert yaml.safe_load(site.policy.read_text())["allow"] == [
        {"url": f"http://{OTHER}", "methods": ["GET"]}, {"url": f"https://{HOST}/v1/items", "methods": ["GET", "POST"]}]
    assert site.shell(script).stdout == "hello" * 3
    assert site.credproxy("explain", "GET", f"https://{HOST}/v1/admin").returncode == 1


def test_odd_and_long_paths_are_learnt(site):
    paths = [f"/long{n}/{'a' * n}{'%20' * 200}" for n in range(3)] + ["/@a%2Fb", "/a//b", "/a;b/c", "/A/*"]
    script = "set -e\n" + "\n".join(f"curl -fsS 'http://n{n}.example.test{path}'" for n, path in enumerate(paths))
    assert site.shell(script, "--learn", "learnt.yaml").returncode == 0
    site.policy = site.work / "learnt.yaml"
    assert site.shell(script).stdout == "hello" * len(paths)


def test_learning_keeps_deny_rules_the_address_guard_and_credentials(site, origin, resolver):
    resolver.records["inner.example.test"] = [PRIVATE_V4]
    site.set_policy({**RULE, "url": f"https://{HOST}/v1"}, deny=[f"https://{OTHER}/admin"])
    urls = f"https://{HOST}/v1 https://{HOST}/free https://{OTHER}/admin https://inner.example.test/"
    result = site.shell(f"for url in {urls}; do curl -so /dev/null -w '%{{http_code}} ' $url; done", "--learn", "l")
    assert result.stdout == "200 200 403 403 "
    assert [request.header("Authorization") for request in origin.requests] == [f"Bearer {SECRET}", None]
    assert yaml.safe_load((site.work / "l").read_text())["allow"] == [
        {"url": f"https://{HOST}/free", "methods": ["GET"]}]


def test_learning_replaces_only_its_own_file(site):
    assert [site.shell("true", "--learn", "l").returncode for _ in range(2)] == [0, 0]
    for path, cause in (site.policy, "is the policy in use"), (site.write("work/notes", "mine"), "not written by"):
        before = path.read_text()
        assert cause in site.refused_launch("--learn", path) and path.read_text() == before


def test_check_lists_every_error_with_a_suggestion(site):
    result = check(site, """secrets: { github: { env: A } }
allow:
  - { url: a.test, metods: GET }
  - { url: b.test, secret: gihtub }
  - preset: opnai
  - { url: c.test, rate: often }
  - { url: d.test, git: { push: main } }
sandbox: { memroy: 1G }
worker: 2
""")
    expected = {3: "mean 'methods'?", 4: "mean 'github'?", 5: "mean 'openai'?", 6: "is not a rate",
                7: "refs/heads/main", 8: "mean 'memory'?", 9: "mean 'workers'?"}
    lines = result.stderr.splitlines()
    assert result.returncode == 1 and len(lines) == len(expected), result.stderr
    for line, (number, text) in zip(lines, expected.items()):
        assert line.startswith(f"credproxy: p.yaml:{number}:") and text in line


@pytest.mark.parametrize("template, sound, unsound, warning", [
    ("{allow: a.test/x/y, deny: a.test/%s}", "z", "x", "the deny rule on line 1 covers it"),
    ("allow: {url: a.test, methods: %s}", "GET", "TRACE", "never passed on"),
    ("allow: [a.test, %s]", "b.test", "a.test", "takes all its requests"),
    ("{allow: a.test, deny: %s/x}", "a.test", "b.test", "no rule allows the host b.test"),
    ("{allow: a.test, deny: {url: a.test/x, methods: [PUT, %s]}}", "DELETE", "DELTE", "did you mean 'DELETE'?"),
    ("{allow: {url: a.test, methods: BAN}, deny: {url: a.test/x, methods: %s}}", "BAN", "BNA", "not a known method"),
    ("{allow: a.test, deny: '%s://a.test/admin'}", "https", "http", "its scheme and port on a.test"),
    ("{allow: ['a.test:8443', b.test], deny: 'a.test%s/admin'}", ":8443", "", "its scheme and port"),
    ("{allow: x.a.test, deny: '%s://*.a.test/admin'}", "https", "http", "its scheme and port on *.a.test"),
    ("{allow: '*.a.test', deny: '%s://x.a.test'}", "https", "http", "its scheme and port"),
    ("{allow: '*.a.test', deny: 'tcp://x.a.test:%s'}", "443", "444", "its scheme and port"),
    ("{allow: a.test, deny: ['http://a.test/x', 'https://a.test/%s']}", "x", "y", "its scheme and port"),
    ("{allow: a.test/Repos/acme, deny: a.test/%s/*/keys}", "repos", "repo", "its path on a.test"),
    ("{allow: a.test/p/a%%2Fb, deny: a.test/%s/*/keys}", "p", "q", "its path"),
    ("{allow: {url: a.test, methods: PUT}, deny: {url: a.test/x, methods: %s}}", "PUT", "POST", "its methods"),
    ("{deny: a.test/x/z, profiles: {p: {allow: a.test/%s}}}", "", "y", "its path"),
    ("{allow: a.test, profiles: {p: {allow: %s, deny: a.test/x}}}", "a.test", "b.test", "no rule allows the host"),
    ("{secrets: {k: {env: K}}, allow: {url: a.test%s}}", ", secret: k", "", "nothing uses the secret 'k'"),
    ("{secrets: {k: {env: K}}, allow: {url: '%s.a.test', secret: k}}", "x", "*", "gets its credential"),
    ("{secrets: {k: {file: %s}}, allow: {url: a.test, secret: k}}", "600", "644", "every user can read"),
    ("{secrets: {k: {file: %s}}, allow: {url: a.test, secret: k}}", "600", "640", "the whole group can read"),
    ("allow: {preset: github, git: {push: refs/heads/a}%s}", ", access: read", "", "can move refs too"),
    ("groups: %s", "root", "no-such-group", "has no group"),
])
def test_check_warns(site, template, sound, unsound, warning):
    for mode in "600", "640", "644":
        site.write(f"work/{mode}", SECRET, int(mode, 8))
    assert check(site, template % sound, "--strict").returncode == 0
    result = check(site, template % unsound)
    assert result.returncode == 0 and ": warning: " in result.stderr and warning in result.stderr
    assert check(site, template % unsound, "--strict").returncode == 1


def test_check_fetches_secrets_only_when_asked_and_prints_none(site):
    site.set_policy(secrets={"api": {"file": "api.key"}, "lost": {"env": "UNSET"}})
    assert site.credproxy("check").returncode == 0
    result = site.credproxy("check", "--secrets")
    assert (result.returncode, result.stdout) == (1, "secret api: ok\nsecret lost: FAILED\n")
    assert "UNSET" in result.stderr


def test_check_runs_the_policys_tests(site):
    def run(*tests):
        site.set_policy({**RULE, "methods": "GET"}, profiles={"docs": {"allow": OTHER}}, tests=tests)
        return site.credproxy("check")

    assert run({"request": f"get {HOST}/x", "expect": "allow", "secret": "api"},
               {"request": f"POST https://{HOST}/", "expect": "deny"},
               {"request": OTHER, "expect": "allow", "secret": "none", "profile": "docs"}
               ).stdout.endswith("3 tests passed\n")
    result = run({"request": HOST, "expect": "deny"}, {"request": OTHER, "expect": "allow"},
                 {"request": HOST, "expect": "allow", "secret": "none"})
    assert (result.returncode, result.stdout, result.stderr.count("the test fails")) == (1, "", 3)


def test_a_file_as_people_save_it_means_the_same(site):
    text = """\ufeff---
allow:
  - &rule { url: API.GitHub.com/repos, methods: get }
  - { <<: *rule, url: "HTTPS://b.test:443/" }
sandbox: { memory: 2GB }
tests:
  - { request: GET https://api.github.com/repos/a, expect: allow }
  - { request: POST https://api.github.com/repos/a, expect: deny }
  - { request: GET http://api.github.com/repos/a, expect: deny }
  - { request: GET https://b.test/x, expect: Allow }
---
""".replace("\n", "\r\n")
    for saved in text.encode(), text.encode("utf-16-le"):
        assert check(site, saved, "--strict").stdout.endswith("4 tests passed\n")


@pytest.mark.parametrize("text, cause", [
    ("allow:\n\t- a.test\n", "indent with spaces"),
    ("allow:\n  - *.example.com\n", "must be in quotes"),
    ("allow: a.test\nallow: b.test\n", "already on line 1"),
    ("allow: a.test\n---\ndeny: b.test\n", "a second YAML document"),
    ("allow:\n  - \u201ca.test\u201d\n", "curly quotes"),
])
def test_a_slip_in_the_yaml_is_named(site, text, cause):
    result = check(site, text)
    assert result.returncode == 1 and cause in result.stderr


def test_the_schema_takes_the_examples_and_refuses_typos(site):
    schema = json.loads(site.run("credproxy", "schema").stdout)
    jsonschema.Draft7Validator.check_schema(schema)
    validator = jsonschema.Draft7Validator(schema)
    example = (LAB / "install/share/credproxy/policy.example.yaml").read_text()
    for text in example, site.policy.read_text(), site.run("credproxy", "init", "--print").stdout, \
            *policies_in_the_docs():
        validator.validate(yaml.safe_load(text))
    for text in ["alow: []", "allow: [{url: a, metods: GET}]", "deny: [{url: a, secret: b}]", "sandbox: {memroy: 1G}",
                 "secrets: {a: {fiel: b}}", "profiles: {a: {allow: {url: a, git: {psuh: b}}}}", "workers: [1]",
                 "allow: {url: a, mcp: {tools: [{nmae: b}]}}", "allow: {url: a, auth: {tpye: basic}}",
                 "listen: [{adress: a}]", "upstream: {proxy: {ulr: a}}", "vault: {adress: a}", "tests: [{reqest: a}]"]:
        assert not validator.is_valid(yaml.safe_load(text)), text
