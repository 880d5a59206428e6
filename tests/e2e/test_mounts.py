"""What of the host a sandbox sees."""

import contextlib
import os
import re
import subprocess

import pytest
from support.ingress import WEB_ADDRESS
from support.mocks import HOST
from support.processes import KILLED
from support.site import RULE
from support.waiting import wait_for


def test_the_system_is_read_only_and_the_rest_is_private_and_empty(any_site):
    any_site.write("work/file", "")
    result = any_site.shell(f"""pwd; find /tmp /run /home/sandbox /workspace /dev/shm -mindepth 1
        for path in /tmp /run ~ /workspace /dev/shm /var/tmp; do touch $path/x || echo cannot write $path; done
        for path in / /usr /etc /dev /etc/ssl/certs; do touch $path/x 2> /dev/null && echo wrote $path; done
        for path in /root /etc/shadow /etc/ssl/private /sys/class /sys/fs /opt {any_site.work}; do
            [ -e $path ] && echo sees $path; done
        awk '$2 == "/usr" {{ print substr($4, 1, 2) }}' /proc/mounts""")
    assert (result.stdout, result.stderr) == ("/workspace\nro\n", "")
    assert any_site.shell("ls -A /tmp ~").stdout == "/home/sandbox:\n\n/tmp:\n"


def test_ordinary_programs_find_what_they_need(site):
    result = site.netpolicy("run", "/usr/bin/python3", "-c", """
import multiprocessing, os, pty, socket, sqlite3, getpass
pty.openpty()
with multiprocessing.Pool(2) as pool:
    print(pool.map(abs, [-1]), getpass.getuser(), socket.gethostbyname(socket.gethostname()), len(os.urandom(3)))
print(socket.getaddrinfo("api.example.test", "https", socket.AF_INET, flags=socket.AI_ADDRCONFIG)[0][4][1])""")
    assert result.stdout == "[1] sandbox 127.0.0.1 3\n443\n"


def test_a_writable_mount_is_the_working_directory_and_its_files_are_the_owners(any_site):
    any_site.make_folder("work/sub")
    any_site.write("work/sub/private", "text")
    result = any_site.shell("pwd; cat private; echo new > made", "--rw", "..", cwd=any_site.work / "sub")
    assert result.stdout == f"{any_site.work}/sub\ntext"
    assert (any_site.work / "sub/made").stat().st_uid == any_site.owner


def test_files_that_roots_sandbox_makes_belong_to_the_folders_owner(root_site, site):
    assert root_site.shell("touch /data/made", "--rw", f"{site.work}:/data").returncode == 0
    assert (site.work / "made").stat().st_uid == site.owner != 0


SETUID_ATTEMPTS = """
import contextlib
import os
def attempt(action):
    try:
        action()
    except PermissionError:
        pass
for name, bit in (("u", 0o4000), ("g", 0o2000)):
    os.close(os.open(name, os.O_CREAT, 0o755))
    attempt(lambda: os.chmod(name, bit | 0o755))
    attempt(lambda: os.open(name + "-open", os.O_CREAT, bit | 0o755))
    attempt(lambda: os.mknod(name + "-mknod", 0o100755 | bit))
    descriptor = os.open(name + "-fchmod", os.O_CREAT, 0o755)
    attempt(lambda: os.fchmod(descriptor, bit | 0o755))
"""


def test_roots_sandbox_cannot_leave_a_setuid_file(root_site):
    def marked(folder):
        return [path.name for path in folder.iterdir() if path.stat().st_mode & 0o6000]

    outside = root_site.make_folder("outside")
    root_site.run("/usr/bin/python3", "-c", SETUID_ATTEMPTS, cwd=outside)
    assert len(marked(outside)) == 8
    assert root_site.netpolicy("run", "--rw", ".", "/usr/bin/python3", "-c", SETUID_ATTEMPTS).returncode == 0
    assert marked(root_site.work) == [] and len(os.listdir(root_site.work)) == 4


def test_read_only_mounts_places_inside_and_nesting(any_site):
    any_site.make_folder("work/fixed")
    any_site.make_folder("data")
    any_site.write("data/note", "one ")
    any_site.write("single", "two")
    any_site.set_policy(RULE, sandbox={"ro": ["data:/data"]})
    result = any_site.shell("cat /data/note ~/single; for path in /data/x fixed/x ~/single x; do"
                            " touch $path 2> /dev/null && echo \" wrote $path\"; done; pwd",
                            "--ro", "fixed:/project/fixed", "--rw", ".:/project",
                            "--ro", "../single:/home/sandbox/single")
    assert result.stdout == "one two wrote x\n/project\n"


def test_a_link_in_a_mount_does_not_lead_to_the_host(any_site):
    (any_site.work / "link").symlink_to(any_site.secret_file)
    assert any_site.run("cat", "link").returncode == 0
    assert "No such file" in any_site.shell("cat link ../api.key", "--rw", ".").stderr


def test_a_sandbox_cannot_choose_what_the_next_launch_mounts(any_site):
    any_site.make_folder("work/data")
    any_site.make_folder("work/inner")
    private = any_site.make_folder("private")
    flags = ["--rw", ".:/project", "--ro", "data:/data"]
    assert any_site.shell("rmdir data; ln -s inner data", *flags).returncode == 0
    assert any_site.shell(f"rm data; ln -s {private} data", *flags).returncode == 0
    assert f"leads out to {private}" in any_site.refused_launch(*flags)


def assert_refused(site, flag, path, what):
    assert what in site.refused_launch(flag, path)


@pytest.mark.parametrize("settings, what", [
    ({"secrets": {"api": {"file": "work/deep/not-there-yet"}}}, "the secret 'api'"),
    ({"audit": "work/audit.jsonl"}, "the audit log"),
    ({"state": "work/state"}, "the proxy's state"),
    ({"control": "work/control.sock"}, "the control socket"),
    ({"secrets": {"api": {"vault": "a/b", "field": "c"}}, "vault": {"token_file": "work/token"}}, "the Vault token"),
], ids=["secret", "audit", "state", "control", "vault-token"])
@pytest.mark.parametrize("proxy", ["private", "shared"])
def test_a_mount_that_holds_one_of_the_proxys_files_stops_the_launch(site, settings, what, proxy):
    assert site.shell("echo ran", "--ro", ".").stdout == "ran\n"
    site.set_policy(RULE, **settings)
    flags = []
    if proxy == "shared":
        site.serve()
        flags = ["--proxy", site.folder / settings.get("control", "control.sock")]
    result = site.run("netpolicy", "run", *(flags or ["-c", site.policy]), "--ro", ".", "echo", "ran", status=125)
    assert result.stdout == "" and what in result.stderr


@pytest.mark.parametrize("secret, flag, verb", [({"file": "work/new.key"}, "--ro", "reach"),
                                                ({"command": ["work/get-key"]}, "--rw", "change")])
@pytest.mark.parametrize("change", ["private reload", "reload", "upgrade", "restart"])
def test_a_new_policy_ends_the_sandboxes_whose_mounts_it_would_refuse(site, change, secret, flag, verb):
    proxy = None if change == "private reload" else site.serve()
    flags = ["--proxy", site.control] if proxy else ["-c", site.policy]
    exposed = site.sandbox(*flags, flag, ".")
    others = [site.sandbox(*flags, "--rw", site.make_folder("elsewhere")),
              site.sandbox(*flags, "--copy", site.work)]

    def change_to(**secrets):
        nonlocal proxy
        site.set_policy(secrets={"api": {"file": "api.key"}, **secrets})
        if change == "restart":
            proxy.stop()
        if change.endswith("reload"):
            assert site.credproxy("reload").returncode == 0
        else:
            proxy = site.serve()

    def is_served(sandbox):
        with contextlib.suppress(ConnectionError), sandbox.connect(WEB_ADDRESS, 80) as connection:
            connection.send(f"GET / HTTP/1.1\r\nHost: {HOST}\r\n\r\n".encode())
            return connection.recv(5) == b"HTTP/"

    change_to(harmless={"command": ["cat", "api.key"]})
    wait_for(lambda: all(map(is_served, [exposed, *others])))
    change_to(new=secret)
    assert exposed.wait() == KILLED
    assert f"the sandbox was ended, because mounting {site.work} would let the sandbox {verb}" in exposed.log
    wait_for(lambda: all(map(is_served, others)))
    assert [sandbox.stop() for sandbox in others] == [0, 0]
    assert [line["limit"] for line in site.audit(events=True) if line["event"] == "limit"] == ["mounts"]


def test_a_copy_is_ended_only_for_a_secret_that_is_older_than_it(any_site):
    site = any_site
    older = site.sandbox("-c", site.policy, "--copy", ".")
    site.write("work/new.key", "key")
    newer = site.sandbox("-c", site.policy, "--copy", ".")
    site.set_policy(secrets={"api": {"file": "work/new.key"}})
    assert site.credproxy("reload").returncode == 0
    assert newer.wait() == KILLED and "the secret 'api'" in newer.log
    assert older.stop() == 0


def test_a_sandbox_that_a_reload_cuts_off_is_checked_too(site):
    site.set_policy(profiles={"brief": {}})
    site.serve()
    sandbox = site.sandbox("--proxy", site.control, "--profile", "brief", "--ro", ".")
    site.set_policy(secrets={"api": {"file": "work/new.key"}})
    assert site.credproxy("reload").returncode == 0
    assert sandbox.wait() == KILLED and "the secret 'api'" in sandbox.log


def test_no_disguise_gets_a_secret_mounted(any_site):
    assert_refused(any_site, "--ro", "..", "the secret 'api'")
    assert_refused(any_site, "--ro", any_site.policy, "the policy")
    assert_refused(any_site, "--ro", "/:/host", "would let the sandbox reach")
    (any_site.work / "soft").symlink_to(any_site.folder)
    assert_refused(any_site, "--ro", "soft:/data", "the secret 'api'")
    os.link(any_site.secret_file, any_site.work / "hard")
    assert_refused(any_site, "--ro", "hard", "the secret 'api'")
    any_site.credproxy("token", "create")
    assert_refused(any_site, "--ro", "../state/tokens", "the proxy's state")

    alias = any_site.make_folder("work/alias")
    subprocess.run(["mount", "--no-mtab", "--bind", any_site.folder, alias], check=True)
    try:
        assert_refused(any_site, "--ro", alias, "the secret 'api'")
        assert_refused(any_site, "--ro", ".", "the secret 'api'")
    finally:
        subprocess.run(["umount", "--no-mtab", alias], check=True)


def test_a_hard_link_to_a_secret_in_a_mounted_folder_stops_the_launch(site):
    site.make_folder("work/deep")
    os.link(site.secret_file, site.folder / "harmless")
    assert site.shell("echo ran", "--ro", ".").stdout == "ran\n"
    os.link(site.secret_file, site.work / "deep/hard")
    assert_refused(site, "--ro", ".", "the secret 'api'")


def test_a_sandbox_cannot_change_what_the_proxy_will_read(site, pki):
    (site.work / "link").symlink_to(site.secret_file)
    site.set_policy(RULE, secrets={"api": {"file": "work/link"}})
    assert_refused(site, "--rw", ".", "the secret 'api'")

    site.set_policy(RULE, upstream={"ca": site.write("work/ca.pem", pki.ca.read_text())})
    assert site.shell("echo ran", "--ro", ".").stdout == "ran\n"
    assert_refused(site, "--rw", ".", "change upstream.ca")
    assert_refused(site, "--rw", site.make_folder(".config"), "change the default policy")

    site.set_policy(RULE)
    assert site.shell("echo ran", "--rw", ".").stdout == "ran\n"
    site.environment["SSL_CERT_FILE"] = str(site.work / "ca.pem")
    assert_refused(site, "--rw", ".", "change the roots in SSL_CERT_FILE")


FETCH_BY_LIBCURL = f"""
import ctypes, sys
curl = ctypes.CDLL(sys.argv[1] + "/lib/libcurl.so")
curl.curl_easy_init.restype = ctypes.c_void_p
handle = ctypes.c_void_p(curl.curl_easy_init())
curl.curl_easy_setopt(handle, 10002, b"https://{HOST}/")  # CURLOPT_URL
sys.exit(curl.curl_easy_perform(handle))
"""


def test_condas_libcurl_trusts_the_proxy(any_site, other_git):
    prefix = re.search(rb"(/[!-~]+)/ssl/cacert.pem", (other_git / "lib/libcurl.so").read_bytes())[1].decode()
    fetch = ["--ro", f"{other_git}:{prefix}", "--", "/usr/bin/python3", "-ISc", FETCH_BY_LIBCURL, prefix]
    assert any_site.netpolicy("run", *fetch).stdout == "hello"
    theirs = any_site.write("theirs.pem", (other_git / "ssl/cacert.pem").read_bytes())
    untrusted = any_site.netpolicy("run", "--rw", f"{theirs}:{prefix}/ssl/cacert.pem", *fetch)
    assert untrusted.returncode == 60  # CURLE_PEER_FAILED_VERIFICATION


def test_the_remedy_for_a_writable_conda_prefix(site, other_git):
    prefix = re.search(rb"(/[!-~]+)/ssl/cacert.pem", (other_git / "lib/libcurl.so").read_bytes())[1].decode()
    site.run("sh", "-ec", f"mkdir conda-meta lib ssl; cp {other_git}/ssl/cacert.pem ssl")
    flags = ["--rw", f".:{prefix}", "--ro", f"{other_git}/lib:{prefix}/lib"]
    fetch = [*flags, "--", "/usr/bin/python3", "-ISc", FETCH_BY_LIBCURL, prefix]
    assert site.netpolicy("run", *fetch).returncode == 60
    assert site.shell(f'ln -sf "$SSL_CERT_FILE" {prefix}/ssl/cacert.pem', *flags).returncode == 0
    assert site.netpolicy("run", *fetch).stdout == "hello"
    assert (site.work / "ssl/cacert.pem").samefile("/etc/ssl/certs/ca-certificates.crt")


def test_only_a_read_only_conda_prefix_gets_the_bundle(site):
    site.run("sh", "-c", "for p in . envs/a deep/b; do mkdir -p $p/conda-meta $p/ssl; echo > $p/ssl/cacert.pem; done")
    site.environment["PATH"] += f":{site.work}/deep/b/bin"
    script = "for p in . envs/a deep/b; do cmp -s $p/ssl/cacert.pem $SSL_CERT_FILE; echo $?; done; rm -r *"
    assert site.shell(script, "--ro", ".").stdout.split() == ["0"] * 3
    assert site.shell(script, "--rw", ".").stdout.split() == ["1"] * 3 and not list(site.work.iterdir())
