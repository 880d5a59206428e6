"""A sandboxed command calls an API with a key that it never sees."""

import re

import pytest
from support.git_server import answer_with_git
from support.ingress import CALL_BY_HEADER
from support.mocks import HOST, OTHER, PUBLIC_V4
from support.site import MASK, RULE, SECRET
from support.waiting import wait_for
from support.wire import reply

CALLS = {
    "header": CALL_BY_HEADER,
    "transparent": f"curl -sS https://{HOST}/user",
    "connect": f"https_proxy=http://host-proxy:9090 curl -sS https://{HOST}/user",
}

# Everything readable but the system's read-only folders, which are large and hold nothing of the proxy's.
DUMP = """env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline /proc/self/mountinfo
          find / \\( -path /proc -o -path /usr -o -path /dev \\) -prune -o -type f -exec cat {} +"""


@pytest.mark.parametrize("via", CALLS)
@pytest.mark.parametrize("proxy", ["private", "shared"])
def test_the_call_arrives_with_the_credential(any_site, origin, proxy, via):
    origin.answer(lambda request: reply(request.header("Authorization").encode()))
    flags = ["--proxy", any_site.control] if proxy == "shared" and any_site.serve() else []
    result = any_site.shell(CALLS[via], *flags)
    assert (result.returncode, result.stdout, result.stderr) == (0, f"Bearer {MASK}", "")
    assert origin.only_request.target == "/user"
    assert origin.only_request.header("Authorization") == f"Bearer {SECRET}"
    assert origin.only_request.header("Host") == HOST
    assert origin.only_request.header("X-Forward-To") is None
    assert [line["via"] for line in any_site.decisions()] == [via]


@pytest.mark.parametrize("source", [{"file": "api.key"}, {"env": "API_KEY"}])
def test_the_secret_is_in_no_variable_file_or_process(any_site, origin, source):
    any_site.set_policy({**RULE, "placeholder": "API_KEY"}, secrets={"api": source})
    any_site.environment["API_KEY"] = SECRET
    any_site.write("work/note", "a findable marker")
    result = any_site.shell(f"{CALLS['transparent']}; {DUMP}", "--ro", any_site.work, errors="replace")
    assert origin.only_request.header("Authorization") == f"Bearer {SECRET}"
    assert "a findable marker" in result.stdout and "API_KEY=credproxy-placeholder" in result.stdout
    assert SECRET not in result.stdout and "PRIVATE KEY-----\nM" not in result.stdout


def test_nothing_else_can_be_reached(any_site, origin, pki):
    no_such_name, no_connection, http_error, tls_error = 6, 7, 22, 35  # curl's statuses
    attempts = {f"https://{OTHER}/": no_such_name, f"https://{PUBLIC_V4}/": tls_error,
                f"http://{PUBLIC_V4}/": http_error, f"https://{HOST}:8443/": tls_error, f"http://{HOST}/": http_error,
                "http://127.0.0.1/": no_connection}
    for url in attempts:
        assert any_site.run("curl", "-fsS", "--cacert", pki.ca, url).stdout == "hello"
    origin.reset()
    for url, status in attempts.items():
        assert any_site.shell(f"curl -fsSk {url}", status=status).stdout == ""
    assert origin.connections == [] and any_site.refusals() == ["not_allowed"] * 5


def test_refusals_are_listed_once_each_with_the_rule_that_would_allow_them(site):
    site.set_policy({"url": f"https://{HOST}/v1", "methods": "GET"}, deny=[f"https://{HOST}/v1/keys"])
    calls = f"""for i in 1 2; do curl -s https://{OTHER}/; curl -s 'https://{HOST}/v2/a/$(b)?q='$i; done"""
    result = site.shell(f"{calls}; curl -s -X PUT https://{HOST}/v1/x; curl -s https://{HOST}/v1/keys")
    lines = [re.sub(r"\(/\S+\)", "(PLACE)", line) for line in result.stderr.splitlines() if ": refused " in line]
    assert lines == [
        f"netpolicy: refused dns:{OTHER}: no rule allows it; to allow it: --allow https://{OTHER}",
        f"netpolicy: refused GET https://{HOST}/v2/a/$(b): no rule allows it; to allow it: --allow https://{HOST}/v2/a",
        f"netpolicy: refused PUT https://{HOST}/v1/x: to allow it, add PUT to the methods of https://{HOST}/v1 (PLACE)",
        f"netpolicy: refused GET https://{HOST}/v1/keys: the deny rule https://{HOST}/v1/keys (PLACE) forbids it",
    ]
    again = site.shell(calls, *" ".join(re.findall(r"--allow \S+", result.stderr)).split())
    assert (again.stdout, again.stderr) == ("hello" * 4, "")


def test_a_shared_proxy_advises_the_policy_and_takes_no_rules_from_flags(site):
    site.serve()
    result = site.shell(f"curl -s https://{OTHER}/", "--proxy", site.control)
    assert f"add under `allow`: https://{OTHER}" in result.stderr
    for flag in (["--allow", OTHER], ["--preset", "openai"]):
        assert "policy alone decides" in site.refused_launch("--proxy", site.control, *flag)
    other = site.run("netpolicy", "run", "-c", "/dev/null", "--proxy", site.control, "echo", "ran", status=125)
    assert other.stdout == "" and "this is another file; remove -c" in other.stderr


@pytest.mark.parametrize("preset, variable, looks, host, header, value", [
    ("openai", "OPENAI_API_KEY", "sk-proj-", "api.openai.com", "Authorization", f"Bearer {SECRET}"),
    ("anthropic", "ANTHROPIC_API_KEY", "sk-ant-api03-", "api.anthropic.com", "x-api-key", SECRET),
    ("github", "GITHUB_TOKEN", "ghp_", "api.github.com", "Authorization", f"Bearer {SECRET}"),
], ids=["openai", "anthropic", "github"])
def test_a_preset_needs_no_file(any_site, origin, pki, preset, variable, looks, host, header, value):
    command = ["netpolicy", "run", "--preset", preset, "--", "sh", "-c",
               f'echo ${variable}; curl -sS -H "Authorization: Bearer ${variable}" https://{host}/v1/x']
    result = any_site.run(*command, status=125)
    assert result.stdout == "" and variable in result.stderr

    any_site.environment.update({variable: SECRET, "SSL_CERT_FILE": str(pki.ca)})
    placeholder, body = any_site.run(*command).stdout.splitlines()
    assert placeholder.startswith(looks) and body == "hello"
    assert origin.only_request.header(header) == value
    assert placeholder not in str(origin.only_request.headers)


def test_git_clones_and_pushes_with_the_github_preset(site, origin, pki):
    repository = site.make_folder("repository.git")
    site.run("git", "init", "-q", "--bare", "-b", "main", repository)

    def http_backend(request):
        if not request.header("Authorization").startswith("Basic eC1hY2Nlc3MtdG9rZW46"):
            return reply(status=401)
        return answer_with_git(request, site.folder, site.become)

    origin.answer(http_backend)
    site.environment.update(GH_TOKEN=SECRET, SSL_CERT_FILE=str(pki.ca))
    result = site.run("netpolicy", "run", "--preset", "github", "--", "sh", "-ec", """
        git clone -q https://github.com/repository.git a; cd a; head -c 3000000 /dev/urandom > data; git add .
        git -c user.name=a -c user.email=a@example.test commit -qm data; git push -q origin HEAD:main
        git clone -q https://github.com/repository.git ../b; cmp data ../b/data""")
    assert result.returncode == 0, result.stderr
    assert any(request.header("Transfer-Encoding") for request in origin.requests)


def test_four_lines_and_the_printed_commands_make_a_first_call(site, origin, pki):
    policy = site.write("policy.yaml", "secrets:\n  api: {file: api.key}\nallow:\n"
                                       f"  - {{url: https://{HOST}/user, secret: api}}\n")
    site.environment["SSL_CERT_FILE"] = str(pki.ca)
    proxy = site.start("credproxy", "serve", "-c", policy)
    commands = wait_for(lambda: re.search(r"first call:\n\n(.*?)\n\n", proxy.log, re.DOTALL))[1]
    assert site.run("sh", "-ec", commands).stdout == "hello"
    assert origin.only_request.header("Authorization") == f"Bearer {SECRET}"
    assert origin.only_request.header("Proxy-Authorization") is None
    assert proxy.stop() == 0
    assert "/user" in (site.folder / ".local/state/credproxy/audit.jsonl").read_text()
