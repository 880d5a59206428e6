"""`netpolicy presets`."""

import json
from pathlib import Path

import pytest
from support.site import SECRET, output_of

TOP = Path(__file__).parents[2]
NAMES = sorted(path.stem for path in (TOP / "conf/presets").glob("*.yaml"))


def presets(site, *arguments, **variables):
    shown = output_of(site.run("netpolicy", "presets", *arguments, env={**site.environment, **variables}))
    assert SECRET not in shown
    return shown


def test_the_table_says_which_keys_are_set_and_never_their_values(any_site):
    variables = {"GITHUB_TOKEN": SECRET, "AWS_SECRET_ACCESS_KEY": SECRET, "OPENAI_API_KEY": ""}
    rows = {line.split()[0]: " ".join(line.split()[1:])
            for line in presets(any_site, **variables).split("\n\n")[0].splitlines()[1:]}
    assert list(rows) == NAMES
    assert rows["github"] == "GitHub's API, git and downloads yes GH_TOKEN or GITHUB_TOKEN"
    assert rows["openai"] == "OpenAI's API no OPENAI_API_KEY"
    assert rows["aws"].endswith(" no AWS_SECRET_ACCESS_KEY and AWS_ACCESS_KEY_ID")
    assert rows["pypi"] == "Downloads from PyPI - -"

    listed = json.loads(presets(any_site, "--json", AWS_ACCESS_KEY_ID=SECRET, **variables))["presets"]
    assert [preset["name"] for preset in listed] == NAMES
    assert [preset["name"] for preset in listed if preset["key_set"]] == ["aws", "github"]
    assert listed[NAMES.index("github")]["variables"] == [{"name": "GH_TOKEN", "role": "key", "set": False},
                                                          {"name": "GITHUB_TOKEN", "role": "key", "set": True}]


def test_one_preset_is_shown_whole_whatever_the_policy_says(any_site):
    broken = any_site.write("broken.yaml", "allow: [")
    shown = " ".join(presets(any_site, "-c", broken, "GitHub", GH_TOKEN=SECRET).split())
    for part in ("GH_TOKEN set GITHUB_TOKEN not set", "Hosts: api.github.com, uploads.github.com,",
                 "any method https://api.github.com (with the key)", "GET,HEAD https://codeload.github.com GET",
                 "POST,PUT,PATCH https://api.github.com/user/keys", "tempCloneToken", "--preset github:read",
                 "- { preset: github, repos: [acme/site, team/*] }", "netpolicy run --preset github -- COMMAND"):
        assert part in shown


@pytest.mark.parametrize("name", NAMES)
def test_what_is_shown_is_what_the_proxy_does(site, name):
    site.environment["npm_config_registry"] = "https://mirror.test/api/npm"
    site.environment["HF_TOKEN"] = SECRET
    preset = json.loads(presets(site, name, "--json"))
    text = presets(site, name)
    assert preset["rules"] and all(rule["url"] in text for rule in preset["rules"] + preset["withheld"])
    if preset["mirrors_of"] in ("apt", "conda"):  # their mirrors depend on the machine
        assert preset["hosts"] == ["{mirror}"]
        return

    def requests(rules, expectation):
        for rule in rules:
            url = rule["url"].replace("*", "x").replace("{mirror}", site.environment["npm_config_registry"])
            url = url.replace("{each}", (preset["each"] or [""])[-1])
            for method in rule["methods"] or ["PUT"]:
                secret = {"secret": f"preset:{name}" if rule["adds_key"] else "none"} if "adds_key" in rule else {}
                yield {"request": f"{method} {url}", "expect": expectation, **secret}

    site.set_policy({"preset": name}, secrets=None,
                    tests=[*requests(preset["rules"], "allow"), *requests(preset["withheld"], "deny")])
    assert "passed" in output_of(site.credproxy("check"))
    for rule in preset["narrowing"]:
        output_of(site.run("credproxy", "check", "-c", site.write("narrow.yaml", f"allow:\n  - {rule}\n")))


def test_an_unknown_name_gets_a_suggestion(any_site):
    result = any_site.run("netpolicy", "presets", "githbu")
    assert (result.returncode, result.stdout) == (2, "") and "did you mean 'github'?" in result.stderr
    result = any_site.run("netpolicy", "presets", "\x1b[2J" + "x" * 100000, "--json")
    assert (result.returncode, result.stdout) == (2, "") and "\x1b" not in result.stderr


def test_the_shell_completes_the_command_and_the_names(site):
    script = (TOP / "packaging/completion.bash").read_text() + """
        COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _credproxy "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}" """

    def complete(*words):
        return output_of(site.run("bash", "-c", script, "bash", *words)).split()

    assert complete("netpolicy", "pre") == ["presets"]
    assert all(word[0] not in "#$" for word in complete("netpolicy", ""))
    assert complete("netpolicy", "presets", "") == NAMES
    assert complete("netpolicy", "presets", "--j") == ["--json"]
    assert complete("netpolicy", "run", "--preset", "git") == ["github", "gitlab"]
    assert complete("credproxy", "init", "git") == ["github", "gitlab"]
    assert complete("credproxy", "init", "-c", "") == []
