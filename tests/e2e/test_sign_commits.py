"""--sign-commits: git signs with the user's key, which stays outside and does nothing else."""

import hashlib
import os
import signal

import pytest

from support import gvisor
from support.processes import children, kill, launcher_of, process_status
from support.site import output_of
from support.ssh import EMAIL, make_key
from support.waiting import wait_for

SIGN = "--sign-commits"
COMMIT = "git init -q . && git commit -q --allow-empty -m signed"
CHECKED = f"{COMMIT} && git log --format='%G? %GK'"
SIGN_TEXT = "ssh-add -L > key.pub; echo text | ssh-keygen -q -Y sign -f key.pub -n"


@pytest.fixture
def signer(ssh_user):
    ssh_user.sign_commits()
    return ssh_user


def filter_of(site, sandbox):
    [found] = [child for child in children(launcher_of(site, sandbox))
               if process_status(child)["Name"] == ["netpolicy-ssh"]]
    return found


def test_commits_and_tags_are_signed_and_verify_outside(any_site, ssh_user):
    site, user = any_site, ssh_user
    user.sign_commits()
    output_of(site.run("git", "init", "-q"))
    script = "git commit -q --allow-empty -m signed && git tag -s -m tag v1 && git log --show-signature"
    assert "--sign-commits" in site.shell(script, "--rw", ".").stderr
    result = site.shell(script, "--rw", ".", "--name", "job", SIGN)
    assert f'Good "git" signature for {EMAIL}' in output_of(result) and result.stderr == ""
    output_of(site.run("git", "verify-commit", "HEAD"))
    output_of(site.run("git", "verify-tag", "v1"))
    commit, _ = user.signatures()
    lines = output_of(site.run("git", "cat-file", "commit", "HEAD")).splitlines(keepends=True)
    signed = "".join(line for line in lines if not line.startswith(("gpgsig", " ")))
    assert commit.items() >= {"kind": "git", "decision": "allow", "key": user.fingerprint(), "name": "job",
                              "digest": "sha512:" + hashlib.sha512(signed.encode()).hexdigest()}.items()


def test_a_signature_outlasts_accept(site, signer):
    output_of(site.run("sh", "-c", COMMIT))
    output_of(site.shell("echo new > file; git add file; git commit -qm inside", "--copy", ".", "--name", "job", SIGN))
    output_of(site.run("netpolicy", "accept", "job"))
    assert output_of(site.run("git", "log", "-1", "--format=%s %G?")) == "inside G\n"


def test_each_way_to_name_the_key_works(site, signer):
    rsa = signer.add_key("rsa", "rsa -b 2048")
    signer.configure("gpg.ssh.program", "/opt/1Password/op-ssh-sign")
    output_of(site.run("git", "config", "--global", "--unset", "gpg.ssh.allowedSignersFile"))
    site.write("saved.pub", f"\ufeff{rsa} comment \r\n")
    for name in (signer.folder / "rsa", f"key::{rsa}", f"{rsa} a comment", "~/saved.pub"):
        signer.configure("user.signingKey", name)
        assert output_of(site.shell(CHECKED, SIGN)) == f"G {signer.fingerprint('rsa')}\n"
    output_of(site.run("git", "config", "--global", "--unset", "user.signingKey"))
    signer.configure("gpg.ssh.defaultKeyCommand", "sh -c 'echo key::$(ssh-add -L | head -1)'")
    assert output_of(site.shell(CHECKED, SIGN)) == f"G {signer.fingerprint()}\n"


def test_a_repositorys_own_settings_count_but_run_nothing(site, signer):
    signer.add_key("work")
    output_of(site.run("git", "init", "-q"))
    signer.configure("user.signingKey", signer.folder / "work.pub", "--local")
    signer.configure("gpg.ssh.program", "/opt/1Password/op-ssh-sign", "--local")
    signer.configure("gpg.ssh.allowedSignersFile", site.secret_file, "--local")
    for mount in ("--copy", "--rw"):
        script = "git commit -q --allow-empty -m x && git log -1 --format=%GK && cat /etc/ssh/netpolicy/allowed*"
        result = site.shell(f"cd {site.work}; {script}", mount, site.work, SIGN, cwd="/")
        assert output_of(result) == signer.fingerprint("work") + "\n"
    for scope in ("--local", "--global"):
        output_of(site.run("git", "config", scope, "--unset", "user.signingKey"))
    signer.configure("gpg.ssh.defaultKeyCommand", f"touch {site.folder}/ran", "--local")
    assert "is not run" in site.refused_launch("--rw", ".", SIGN)
    assert not (site.folder / "ran").exists()


def test_neither_a_sandbox_nor_a_clone_chooses_the_key(site, signer):
    choose = f"config user.signingKey 'key::{signer.add_key('work')}'"
    output_of(site.run("git", "init", "-q"))
    result = site.shell(f"git {choose}; git init -q made; git -C made {choose}", "--rw", ".")
    assert "made/.git" in result.stderr and "set aside" in result.stderr
    output_of(site.run("sh", "-c", f"git init -q --bare cloned && git -C cloned {choose}"))
    for folder in (".", "cloned"):
        assert output_of(site.shell("ssh-add -L", "--ro", ".", SIGN, cwd=site.work / folder)).startswith(signer.key)


def test_the_agent_of_identity_agent_is_found(site, signer):
    del site.environment["SSH_AUTH_SOCK"]
    assert "there is no ssh-agent" in site.refused_launch(SIGN)
    site.write(".ssh/config", "Host *\n  IdentityAgent ~/keys.sock\n")
    assert output_of(site.shell(CHECKED, SIGN)).startswith("G ")


def test_what_keeps_it_from_signing_is_named(site, ssh_user):
    assert "has no SSH signing key" in site.refused_launch(SIGN)
    ssh_user.configure("user.signingKey", "3AA5C34371567BD2")
    assert "signs with GPG" in site.refused_launch(SIGN)
    ssh_user.configure("gpg.format", "ssh")
    assert "nor a .pub beside it" in site.refused_launch(SIGN)
    ssh_user.configure("user.signingKey", "key::" + make_key(site, site.folder / "elsewhere"))
    assert "add it with `ssh-add`" in site.refused_launch(SIGN)
    ssh_user.agent.stop()
    assert "cannot reach your ssh-agent" in site.refused_launch(SIGN)


def test_auto_signs_only_for_a_user_who_does_and_fails_no_launch(site, ssh_user):
    site.set_policy(sandbox={"sign_commits": "auto"})
    outcome = site.run_json("--", "sh", "-c", "echo $SSH_AUTH_SOCK")
    assert (outcome["stdout"], outcome["notices"]) == ("\n", [])
    ssh_user.sign_commits()
    assert output_of(site.shell(CHECKED)).startswith("G ")
    output_of(site.run("ssh-add", "-D"))
    [notice] = site.run_json("--", "true")["notices"]
    assert "ssh-add" in notice["message"]


def test_a_profile_does_not_inherit_signing(site, signer):
    site.set_policy(sandbox={"sign_commits": True}, profiles={"plain": {}})
    assert output_of(site.shell("echo $SSH_AUTH_SOCK")) != "\n"
    assert output_of(site.shell("echo $SSH_AUTH_SOCK", "--profile", "plain")) == "\n"


def test_nothing_else_is_signed_or_changed(site, signer):
    other = signer.add_key("other")
    assert output_of(site.shell("ssh-add -L", SIGN)) == f"{signer.key} kept outside the sandbox\n"
    assert "SSH SIGNATURE" in output_of(site.shell(f"{SIGN_TEXT} git", SIGN))
    outcome = site.run_json(SIGN, "--", "sh", "-c", f"""
        {SIGN_TEXT} file; ssh-add -T key.pub; ssh-add -d key.pub; ssh-add -D
        ssh-keygen -q -N '' -t ed25519 -f new; ssh-add new""")
    assert outcome["stdout"] == ""
    assert [refusal["reason"] for refusal in outcome["denied"]] == [
        "only signatures in the namespace git are made", "only git's signatures and logins are made",
        "a sandbox cannot add, remove or lock keys, or use the agent's extensions"]
    assert [line["decision"] for line in signer.signatures()[:6]] == ["allow"] + 5 * ["deny"]
    assert [line.rsplit(" ", 1)[0] for line in output_of(site.run("ssh-add", "-L")).splitlines()] == [signer.key, other]


def test_an_agent_that_stops_signing_is_reported_with_the_command(site, signer):
    sandbox = site.stay(SIGN)
    assert site.exec_json(sandbox, COMMIT)["exit_code"] == 0
    output_of(site.run("ssh-add", "-D"))
    assert "did not sign" in site.exec_json(sandbox, COMMIT)["denied"][0]["reason"]
    signer.agent.stop()
    assert "cannot reach your ssh-agent" in site.exec_json(sandbox, COMMIT)["denied"][0]["reason"]
    assert [line["decision"] for line in signer.signatures()] == ["allow", "allow", "deny", "deny"]


def test_no_signature_without_its_audit_line(site, signer):
    proxy = site.serve()
    sandbox = site.stay("--proxy", site.control, SIGN)
    output_of(site.exec(sandbox, COMMIT))
    os.kill(proxy.pid, signal.SIGSTOP)
    assert site.exec(sandbox, f"timeout 0.5 sh -c '{COMMIT}'").returncode == 124
    kill(proxy.pid)
    outcome = site.exec_json(sandbox, COMMIT)
    assert outcome["exit_code"] and "cannot be audited" in outcome["denied"][0]["reason"]
    site.serve()
    wait_for(lambda: site.exec(sandbox, COMMIT).returncode == 0, interval=0.1)
    assert output_of(site.exec(sandbox, "git rev-list --count HEAD")) == "2\n"
    assert len(signer.signatures()) == 2

    site.set_policy(audit="/dev/full")
    assert "the audit log cannot be written" in site.shell(COMMIT, SIGN, status=128).stderr


def test_a_shared_proxy_can_forbid_it(site, signer):
    site.set_policy(sandbox={"sign_commits": False})
    site.serve()
    assert "cannot loosen sandbox.sign_commits" in site.refused_launch("--proxy", site.control, SIGN)


def test_the_filter_is_confined_and_its_death_is_told(site, signer):
    sandbox = site.stay(SIGN)
    pid = filter_of(site, sandbox)
    status = process_status(pid)
    assert (status["Seccomp"], status["NoNewPrivs"], int(status["CapPrm"][0], 16)) == (["2"], ["1"], 0)
    output_of(site.exec(sandbox, COMMIT))
    kill(pid)
    result = site.exec(sandbox, COMMIT)
    assert result.returncode == 128 and "the ssh-agent filter died" in result.stderr


def test_clients_that_stall_or_flood_do_not_stop_it(site, signer):
    site.write("work/clients.py", f"""if True:
        import os, socket, subprocess, time
        def connect():
            client = socket.socket(socket.AF_UNIX)
            client.connect(os.environ["SSH_AUTH_SOCK"])
            return client
        stalled, huge, eager = connect(), connect(), connect()
        stalled.send(b"\\0\\0\\0\\x09\\x0d")
        huge.send(b"\\xff" * 4)
        assert huge.recv(1) == b""
        start = time.monotonic()
        for _ in range(250):
            eager.send(b"\\0\\0\\0\\1\\x0b")
            assert eager.recv(4096)[4] == 12
        assert time.monotonic() - start > 0.4
        subprocess.run("cd /tmp; {COMMIT}", shell=True, check=True)""")
    result = site.shell("python3 clients.py", "--ro", ".", SIGN, status=0)
    assert "larger than 32 KiB" in result.stderr


def test_gvisor_refuses_it_with_the_reason(site, signer):
    assert "use the native runtime" in site.refused_launch(*gvisor.flags_for(site, "gvisor"), SIGN)
