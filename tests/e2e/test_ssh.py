"""--ssh: logins to one host, by the user's ssh-agent."""

import pytest

from support import images, mocks
from support.site import output_of
from support.ssh import GIT_HOST, make_key
from support.waiting import wait_for

LOGIN = f"ssh git@{GIT_HOST} echo in"
TRUSTING = "ssh -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o LogLevel=error"
SSH = ("--ssh", GIT_HOST)
SSH_FAILED = 255


def whys(site, script, *flags):
    return [refusal["reason"] for refusal in site.run_json(*flags, "--", "sh", "-c", f"! {script}", status=0)["denied"]]


def test_a_signed_commit_is_pushed(any_site, ssh_user):
    site, user = any_site, ssh_user
    user.sign_commits()
    server = user.serve()
    result = site.shell(f"git init -q -b main . && git commit -q --allow-empty -m pushed && "
                        f"git push -q git@{GIT_HOST}:{server.repository} main", *SSH, "--sign-commits")
    assert (result.returncode, result.stderr) == (0, "")
    assert "gpgsig" in server.git("cat-file", "commit", "main")
    assert user.signatures()[1].items() >= {"kind": "login", "decision": "allow", "key": user.fingerprint(),
                                            "host": f"{GIT_HOST}:22", "user": "git"}.items()


def test_git_signs_and_pushes_on_an_image(any_site, ssh_user):
    ssh_user.sign_commits()
    server = ssh_user.serve()
    programs = images.host_programs("/usr/bin/git", "/usr/bin/ssh", "/usr/bin/ssh-keygen")
    image = images.image_with(any_site, *programs, Env=["PATH=/bin:/usr/bin"])
    script = f"git init -q -b main . && git commit -q --allow-empty -m x && git push -q {server.url} main"
    output_of(any_site.shell(script, "--image", image, *SSH, "--sign-commits"))
    assert "gpgsig" in server.git("cat-file", "commit", "main")


def test_another_server_gets_no_login(site, ssh_user):
    ssh_user.serve()
    other = ssh_user.serve(mocks.OTHER, 2222)
    script = f"{TRUSTING} -p 2222 git@{mocks.OTHER} true"
    output_of(site.shell(script, "--ssh", f"{mocks.OTHER}:2222"))
    [why] = whys(site, script, *SSH, "--allow", f"tcp://{mocks.OTHER}:2222")
    assert "not one that your known_hosts has" in why and other.logins() == 1
    assert ssh_user.signatures()[-1]["decision"] == "deny"


def test_each_flag_gives_only_its_own_signatures(site, ssh_user):
    ssh_user.sign_commits()
    server = ssh_user.serve()
    assert whys(site, f"{TRUSTING} git@{GIT_HOST} true", "--sign-commits", "--allow", f"tcp://{GIT_HOST}:22") == [
        "that needs --ssh HOST"]
    assert server.logins() == 0
    commit = 'git -c gpg.format=ssh -c user.signingKey="key::$(ssh-add -L)" commit -q --allow-empty -m x'
    assert whys(site, f"(git init -q . && {commit})", *SSH) == ["that needs --sign-commits"]


def test_a_named_user_is_the_only_one(site, ssh_user):
    ssh_user.serve()
    assert output_of(site.shell(f"ssh {GIT_HOST} echo in", "--ssh", f"git@{GIT_HOST}")) == "in\n"
    assert whys(site, LOGIN, "--ssh", f"deploy@{GIT_HOST}") == ["--ssh names another user"]


def test_a_forwarded_agent_signs_nothing(site, ssh_user):
    ssh_user.sign_commits()
    ssh_user.serve()
    onward = f"ssh -A git@{GIT_HOST} 'ssh-add -L > key.pub; echo text | ssh-keygen -Y sign -f key.pub -n git'"
    output_of(site.run("sh", "-c", onward))
    assert whys(site, onward, *SSH, "--sign-commits") == ["it came through a forwarded agent"]


@pytest.mark.parametrize("kind", ["rsa -b 2048", "ecdsa -b 256", "ecdsa -b 384", "ecdsa -b 521"])
def test_each_kind_of_host_key_is_verified(site, ssh_user, kind):
    ssh_user.serve(kind=kind)
    unbound = f"ssh -o PubkeyAuthentication=unbound git@{GIT_HOST} echo in"
    assert output_of(site.shell(f"{LOGIN}; {unbound}", *SSH)) == "in\nin\n"


def test_aliases_hashed_names_and_identities_are_as_outside(site, ssh_user, resolver):
    resolver.records[GIT_HOST] = [mocks.PRIVATE_V4]
    ssh_user.add_key("work")
    server = ssh_user.serve(port=2222)
    ssh_user.know(f"unrelated.example.test {ssh_user.key}\n")
    output_of(site.run("ssh-keygen", "-H", "-f", ssh_user.folder / "known_hosts"))
    site.write(".ssh/config", f"Host Forge\r\n HostName {GIT_HOST}\r\n Port 2222\r\n User git\r\n"
                              " IdentityFile ~/.ssh/work\r\n IdentitiesOnly yes\r\n")
    script = "ssh Forge echo in; ssh-add -L | wc -l; cat /etc/ssh/netpolicy/known_hosts"
    assert output_of(site.shell(script, "--ssh", "Forge")) == f"in\n1\n{server.known_line}"
    assert ssh_user.signatures()[0]["key"] == ssh_user.fingerprint("work")


def test_a_key_that_is_tied_to_hosts_stays_tied(site, ssh_user):
    ssh_user.serve()
    ssh_user.serve(mocks.OTHER, 2222)
    output_of(site.run("ssh-add", "-h", GIT_HOST, ssh_user.key_file))
    assert output_of(site.shell(LOGIN, *SSH)) == "in\n"
    assert "did not sign" in whys(site, f"ssh git@{mocks.OTHER} true", "--ssh", f"{mocks.OTHER}:2222")[0]


@pytest.mark.parametrize("options, is_good", [
    (["-h", "-n", GIT_HOST], True), (["-h", "-n", mocks.OTHER], False),
    (["-h", "-n", GIT_HOST, "-V", "-2d:-1d"], False)])
def test_a_hosts_certificate_must_be_for_it_and_valid(site, ssh_user, options, is_good):
    remote = ssh_user.remote
    ssh_user.know(f"@cert-authority *.example.test {make_key(remote, remote.folder / 'ca')}\n")
    server = ssh_user.serve(is_known=False, certify=lambda key: output_of(
        remote.run("ssh-keygen", "-q", "-s", remote.folder / "ca", "-I", "host", *options, key)))
    trusting = f"{TRUSTING} -o GlobalKnownHostsFile=/dev/null -o HostKeyAlgorithms=ssh-ed25519-cert-v01@openssh.com"
    if is_good:
        assert output_of(site.shell(LOGIN, *SSH)) == "in\n"
        ssh_user.know(f"@revoked * {server.key}\n")
    assert "not one that your known_hosts has" in whys(site, f"{trusting} git@{GIT_HOST} true", *SSH)[0]


def test_what_keeps_it_from_logging_in_is_named(site, ssh_user):
    assert f"connect once outside the sandbox, with `ssh -p 22 {GIT_HOST}`" in site.refused_launch(*SSH)
    for target in ("-oProxyCommand=true", f"ssh://{GIT_HOST}", f"git@{GIT_HOST}:acme/site.git", "a b@host"):
        assert "[USER@]HOST[:PORT]" in site.refused_launch(f"--ssh={target}")
    ssh_user.know(f"{GIT_HOST} {ssh_user.key}\n")
    output_of(site.shell("true", *SSH))
    output_of(site.run("ssh-add", "-D"))
    assert "add one with `ssh-add`" in site.refused_launch(*SSH)
    ssh_user.know(f"@revoked * {ssh_user.key}\n")
    assert "that is not revoked" in site.refused_launch(*SSH)


def test_a_login_may_not_go_round_the_policy(site, ssh_user):
    site.environment["GH_TOKEN"] = "ghp_test"
    ssh_user.know(f"github.com,ssh.github.com {ssh_user.key}\n")
    flags = ("--ssh", "github.com")
    output_of(site.shell("true", *flags, "--preset", "github"))
    assert "would go round the limits" in site.refused_launch(*flags, "--preset", "github:read")
    assert "would go round the limits" in site.refused_launch("--ssh", "ssh.github.com:443", "--preset", "github:read")
    for rule, cause in [({"preset": "github", "repos": ["acme/site"]}, "the limits"),
                        ({"preset": "github", "git": {"push": "refs/heads/a"}}, "the `git` rules"),
                        ({"url": "https://github.com/acme", "git": {"push": "refs/heads/a"}}, "the `git` rules")]:
        site.set_policy(rule)
        assert f"would go round {cause}" in site.refused_launch(*flags)
    site.set_policy(rule, sandbox={"ssh": "github.com"})
    assert "would go round" in site.credproxy("check", status=1).stderr
    for denied in ("tcp://github.com:22", "https://github.com/acme/secret"):
        site.set_policy(deny=[denied])
        assert f"the deny rule {denied}" in site.refused_launch(*flags)


def test_a_trusted_project_can_name_a_host_that_the_user_does_not_limit(site, ssh_user):
    server = ssh_user.serve()
    project = f"{{allow: [a.test], sandbox: {{ssh: git@{GIT_HOST}}}}}"
    site.write("work/.netpolicy.yaml", project)
    site.shell(LOGIN, status=SSH_FAILED)
    [grant] = [line for line in output_of(site.netpolicy("trust", "--yes")).splitlines() if GIT_HOST in line]
    assert f"! log in to git@{GIT_HOST} with your SSH keys" in grant
    assert output_of(site.shell(LOGIN)) == "in\n"
    site.write("work/.netpolicy.yaml", project + "\n")
    site.shell(LOGIN, status=SSH_FAILED)
    site.write("work/.netpolicy.yaml", project)
    for rules, denied in [([{"url": GIT_HOST, "ask": True}], []), ([], [f"{GIT_HOST}/secret"])]:
        site.set_policy(*rules, deny=denied)
        assert f"tcp://{GIT_HOST}:22 is left out" in site.shell(LOGIN, status=SSH_FAILED).stderr
    assert server.logins() == 1


def test_a_refused_connection_leads_to_the_flag(site):
    for flags in ([], ["--allow", GIT_HOST]):
        assert "--ssh HOST" in site.shell(LOGIN, *flags, status=SSH_FAILED).stderr
    sandbox = site.stay("--ask")
    site.start("netpolicy", "exec", sandbox, "--", *LOGIN.split())
    wait_for(lambda: "--ssh HOST" in output_of(site.run("credproxy", "pending")))


def test_settings_are_read_once_and_a_path_may_have_spaces(site, ssh_user):
    server = ssh_user.serve(is_known=False)
    known = site.write(".ssh/my known hosts", server.known_line)
    site.write(".ssh/config", f'UserKnownHostsFile /missing "{known}" /absent\n'
                              f'Match exec "echo ran >> {site.folder}/runs"\n')
    assert output_of(site.shell(LOGIN, *SSH)) == "in\n"
    assert (site.folder / "runs").read_text() == "ran\n"


def test_a_shared_proxys_policy_decides_each_login(site, ssh_user):
    ssh_user.serve()
    site.serve()
    shared = ("--proxy", site.control)
    assert f"add `tcp://{GIT_HOST}:22` under `allow`" in site.refused_launch(*shared, *SSH)
    site.set_policy(sandbox={"ssh": [f"git@{GIT_HOST}"]})
    output_of(site.credproxy("reload"))
    sandbox = site.stay(*shared)
    assert output_of(site.exec(sandbox, LOGIN)) == "in\n"
    site.set_policy(f"tcp://{GIT_HOST}:22", {"url": f"https://{GIT_HOST}", "git": {"push": "refs/heads/a"}})
    output_of(site.credproxy("reload"))
    assert "would go round" in site.exec_json(sandbox, LOGIN, status=SSH_FAILED)["denied"][0]["reason"]
