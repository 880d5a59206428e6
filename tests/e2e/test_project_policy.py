"""A project's .netpolicy.yaml, and `netpolicy trust`."""

import json

import pytest
from support.checkout import Checkout
from support.copies import Copied
from support.mocks import HOST, OTHER
from support.site import RULE, SECRET, output_of
from support.terminal import Keyboard

NAME = ".netpolicy.yaml"
THIRD = "third.example.test"
KEYED = {"secrets": {"team": {"env": "TEAM_KEY"}}, "allow": [{"url": OTHER, "secret": "team"}]}


def write(site, policy, folder="work"):
    return site.write(f"{folder}/{NAME}", policy if isinstance(policy, str) else json.dumps(policy), 0o644)


def trust(site, policy):
    write(site, policy)
    return site.netpolicy("trust", "--yes", status=0).stdout


def reaches(site, url, *flags, **options):
    return site.shell(f"curl -fsS -o /dev/null https://{url}", *flags, **options).returncode == 0


def explain(site, method, url):
    return site.credproxy("explain", method, url).stdout


def test_it_counts_only_with_the_content_and_at_the_place_that_was_trusted(any_site, origin):
    site = any_site
    site.environment["TEAM_KEY"] = SECRET
    path = write(site, KEYED)
    outcome = site.run_json("--", "curl", "-sS", f"https://{OTHER}")
    assert outcome["denied"] and not origin.requests
    assert [(notice["kind"], notice["path"]) for notice in outcome["notices"]] == [("ignored", str(path))]

    assert "add --yes" in site.netpolicy("trust", status=1).stderr
    assert f"! send the value of $TEAM_KEY to https://{OTHER}\n" in output_of(site.netpolicy("trust", "--yes"))
    result = site.shell(f"curl -fsS https://{OTHER}; env")
    assert origin.only_request.header("Authorization") == f"Bearer {SECRET}"
    assert result.stderr == "" and SECRET not in result.stdout

    clone = site.make_folder("clone")
    write(site, KEYED, "clone")
    assert not reaches(site, OTHER, cwd=clone)
    write(site, {**KEYED, "allow": [*KEYED["allow"], THIRD]})
    assert not reaches(site, THIRD) and not reaches(site, OTHER)
    assert f"changed  {path}\n" in output_of(site.netpolicy("trust", "--list"))
    write(site, KEYED)
    assert reaches(site, OTHER)
    site.netpolicy("trust", "--withdraw", status=0)
    assert not reaches(site, OTHER)


def test_an_untrusted_file_is_not_even_parsed(site):
    write(site, "{{{ \x1b[2J")
    result = site.shell("true", status=0)
    assert result.stderr.count("\n") == 1 and f"{NAME}: ignored, since you have not trusted it" in result.stderr


@pytest.mark.parametrize("change", ["edited", "removed"])
def test_its_restrictions_outlast_a_change(site, origin, change):
    site.write("work/private", "words")
    flags = ["--ro", ".", "--allow", OTHER, "--allow", THIRD]
    assert reaches(site, f"{HOST}/admin") and reaches(site, THIRD, *flags)
    assert site.shell("cat private", *flags).stdout == "words"
    trust(site, {"allow": [OTHER, {"url": THIRD, "ask": True}], "deny": [f"{HOST}/admin"],
                 "sandbox": {"hide": ["private"], "env": {"MODE": "test"}}})
    write(site, "") if change == "edited" else (site.work / NAME).unlink()
    assert reaches(site, HOST) and reaches(site, OTHER, *flags)
    assert not reaches(site, f"{HOST}/admin") and not reaches(site, THIRD, *flags)
    result = site.shell("cat private; echo $MODE", *flags)
    assert result.stdout == "\n" and "since you trusted it, so it grants nothing" in result.stderr


def test_what_it_made_read_only_stays_so_after_a_change_but_is_not_shown(site):
    deploy = site.make_folder("work/deploy")
    site.write("work/.env", "KEY=words")
    site.shell("touch deploy/before", "--rw", ".", status=0)
    trust(site, {"sandbox": {"ro": ["deploy", ".env", "gone"]}})
    write(site, "")
    result = site.shell("touch other; cat .env; touch deploy/after", "--rw", ".", status=1)
    assert result.stdout == "" and "Read-only file system" in result.stderr and (site.work / "other").exists()
    site.shell(f"test -e {deploy}", status=1)


def test_it_is_found_up_to_the_top_of_the_checkout_and_no_new_file_takes_its_place(site, origin):
    trust(site, {"allow": [OTHER]})
    inner = site.make_folder("work/inner")
    assert not reaches(site, OTHER, cwd=inner)
    site.make_folder("work/.git")
    assert reaches(site, OTHER, cwd=inner)
    site.make_folder("work/inner/.git")
    write(site, {"allow": [THIRD]}, "work/inner")
    assert reaches(site, OTHER, cwd=inner) and not reaches(site, THIRD, cwd=inner)


def test_trust_shows_the_dangerous_grants_last_and_what_has_changed(site):
    site.set_policy(secrets={"api": {"file": "api.key"}, "spare": {"command": ["true"]}})
    old = {"secrets": {"lent": {"user": "spare"}},
           "allow": [{"preset": "github", "repos": ["acme/app"]}, {"preset": "pypi"}, {"url": OTHER, "secret": "lent"},
                     {"url": "db.test", "addresses": ["10.0.0.0/8"]}, "tcp://db.test:5432"],
           "deny": [THIRD],
           "sandbox": {"ro": ["docs", "~/data"], "rw": ["."], "env": {"A": "\x1b[2J\n\u202e"}, "pids": "unlimited"}}
    ordinary, dangerous = trust(site, old).split("READ WITH CARE")
    for text in [f"not reach https://{THIRD}", "reach pypi.org, files.pythonhosted.org (the preset pypi)",
                 f"read {site.work}/docs\n", r"A=\x1b[2J\x0a\xe2\x80\xae"]:
        assert text in ordinary
    for text in ["send your github key to", 'repos: ["acme/app"]', "10.0.0.0/8", "to tcp://db.test:5432",
                 f"send your policy's secret 'spare' to https://{OTHER}", f"read and change {site.work}\n",
                 f"read {site.folder}/data, which is outside the project", "pids: unlimited"]:
        assert text in dangerous
    write(site, {**old, "deny": [], "allow": [*old["allow"], "new.test"]})
    lines = output_of(site.netpolicy("trust", "--show")).splitlines()
    assert [line for line in lines if line.startswith(("  +", "  -"))] == [
        f"  -   not reach https://{THIRD}", "  +   reach https://new.test"]
    assert output_of(site.netpolicy("trust", "--list")).startswith("changed")


def test_what_is_trusted_is_what_was_shown_on_the_terminal(site, origin):
    write(site, {"allow": [OTHER]})
    keyboard = Keyboard(site)
    keyboard.type("netpolicy trust\n", OTHER, r"Trust it\? \[y/N\] ")
    keyboard.type("\n", "nothing was trusted", "outside> ")
    keyboard.type("netpolicy trust\n", r"\[y/N\] ")
    write(site, {"allow": [THIRD]})
    keyboard.type("y\n", "Trusted")
    keyboard.close()
    assert not reaches(site, THIRD)
    write(site, {"allow": [OTHER]})
    assert reaches(site, OTHER)


@pytest.mark.parametrize("policy, complaint", [
    ({"audit": "/dev/null"}, "unknown key 'audit' in a project's policy"),
    ({"approvals": {"command": ["./yes"]}}, "unknown key 'approvals'"),
    ({"secrets": {"a": {"command": ["./key.sh"]}}}, "a project's secret is {env"),
    ({"secrets": {"a": {"file": "~/.ssh/id_rsa"}}}, "a project's secret is {env"),
    ({"secrets": {"a": {"user": "none"}}}, "needs a secret named 'none'"),
    ({"allow": [{"url": OTHER, "secret": "api"}]}, "no secret named 'api'"),
    ({"allow": [{"url": "api.openai.com", "meter": "none"}]}, "a project cannot change how"),
    ({"sandbox": {"home": "."}}, "cannot set sandbox.home"),
    ({"sandbox": {"ro": ["bin:/usr/bin"]}}, "takes no :INSIDE"),
    ({"sandbox": {"socket": "app.sock:/run/app"}}, "takes no :INSIDE"),
    ({"sandbox": {"sign_commits": True}}, "cannot set sandbox.sign_commits"),
    ({"sandbox": {"image": "oci:image"}}, "must be in a registry"),
    ("#" * 300_000, "is over 256 KiB"),
], ids=lambda value: str(value)[:30])
def test_what_a_project_may_not_say(site, policy, complaint):
    write(site, policy)
    assert complaint in site.netpolicy("trust", "--yes", status=1).stderr
    assert output_of(site.netpolicy("trust", "--list")) == ""


def test_it_cannot_go_round_the_users_rules(site):
    project = {"secrets": {"same": {"env": "GITHUB_TOKEN"}},
               "allow": [f"{OTHER}/deploy/now", f"http://{OTHER}", f"tcp://{OTHER}:8443", f"{THIRD}/x",
                         f"http://{THIRD}", {"url": "api.github.com/repos/other/repo", "secret": "same"}, "free.test"]}
    requests = [("POST", f"https://{OTHER}/deploy/now"), ("GET", f"http://{OTHER}"), ("GET", f"tcp://{OTHER}:8443"),
                ("GET", f"https://{THIRD}/x"), ("GET", f"http://{THIRD}"),
                ("GET", "https://api.github.com/repos/other/repo"), ("GET", "https://free.test")]
    site.environment["GITHUB_TOKEN"] = SECRET
    trust(site, project)
    assert [explain(site, *request).split("\n")[0] for request in requests] == ["allowed"] * len(requests)
    site.set_policy({"url": f"{OTHER}/deploy", "ask": True}, {"preset": "github", "repos": ["acme/app"]}, deny=[THIRD])
    assert [explain(site, *request).split("\n")[0].split(":")[0] for request in requests] == [
        "allowed once a person approves it", *["refused"] * 5, "allowed"]
    for said in (site.shell("true").stderr, site.credproxy("check", status=0).stderr):
        assert f"the rule for http://{OTHER} is left out" in said and "says how its key is used" in said
    assert site.credproxy("explain", "--no-project", "GET", "https://free.test").returncode == 1


def test_its_mounts_give_way_to_the_users_and_follow_no_link(site):
    data = site.make_folder("work/data")
    trust(site, {"sandbox": {"rw": ["data"]}})
    site.shell(f"echo x > {data}/made", status=0)
    result = site.shell(f"echo y > {data}/made", "--ro", ".")
    assert (data / "made").read_text() == "x\n" and "your own mount of it decides" in result.stderr
    elsewhere = data.rename(site.folder / "elsewhere")
    data.symlink_to(elsewhere)
    assert f"a link leads from there to {elsewhere}" in site.refused_launch()


def test_a_sandbox_that_stays_keeps_it_across_a_grant_and_a_reload(site, origin):
    trust(site, {"allow": [OTHER]})
    box = site.stay()
    write(site, {"allow": ["a.wild.test"]})
    site.run("credproxy", "allow", "--sandbox", box, THIRD, status=0)
    site.run("credproxy", "reload", "--sandbox", box, status=0)
    statuses = [site.exec(box, f"curl -fsS https://{host}").returncode for host in (OTHER, THIRD, "a.wild.test")]
    assert statuses == [0, 0, 6]


def test_a_shared_proxy_ignores_it_and_says_so(site, origin):
    trust(site, {"allow": [OTHER]})
    site.serve()
    result = site.shell(f"curl -fsS https://{OTHER}", "--proxy", site.control, status=6)
    assert f"{NAME}: ignored, since on a shared proxy" in result.stderr


def test_no_sandbox_can_write_the_store_and_a_damaged_record_stops_the_launch(site):
    trust(site, {"deny": [RULE["url"]]})
    store = site.folder / ".local/state/netpolicy/trusted"
    record = store / str(site.work / NAME).lstrip("/")
    for path in (store.parent.parent, store, record.parent, record):
        assert "would let the sandbox change" in site.refused_launch("--rw", path)
    record.write_text(record.read_text().replace("trust 1", "trust 2"))
    assert "from a later release" in site.refused_launch()
    site.netpolicy("trust", "--withdraw", status=0)
    site.shell("true", status=0)


def test_a_sandboxs_change_to_it_needs_a_yes_or_is_refused(site):
    copied = Copied(site)
    copied.inside(f"echo 'allow: [a.test]' > {NAME}")
    assert "need a yes" in copied.accept() and not copied.has(NAME)
    copied.accept(NAME)
    result = site.shell(f"echo x > other; echo x >> {NAME}", "--rw", ".")
    assert result.returncode and copied.has("other") and copied.read(NAME) == "allow: [a.test]\n"


def test_one_that_appears_in_a_live_mount_is_set_aside(site):
    assert "set aside" in Checkout(site).inside(f"echo x > {NAME}").stderr
    assert not (site.work / NAME).exists()
