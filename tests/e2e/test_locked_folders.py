"""A folder that its owner may not read, or that is too deep to read, hides no hard link to a secret."""

import os
import signal
import subprocess


def test_a_hard_link_to_a_secret_in_a_locked_folder_stops_the_launch(site):
    site.make_folder("work/locked")
    locked = site.work / "locked"
    locked.chmod(0)
    assert site.shell("chmod 700 locked && echo ran", "--rw", ".").stdout == "ran\n"
    os.link(site.secret_file, locked / "hard")
    locked.chmod(0)
    result = site.shell("chmod 700 locked && cat locked/hard", "--rw", ".", status=125)
    assert result.stdout == "" and "the secret 'api'" in result.stderr, result.stderr
    assert locked.stat().st_mode & 0o777 == 0


def test_a_new_secret_with_hard_links_ends_a_sandbox_whose_mount_cannot_be_searched(site):
    def reload_with_linked_secret(name):
        secret = site.secret_file.with_name(name)
        os.link(site.secret_file, secret)
        site.set_policy(secrets={"api": {"file": str(secret)}})
        assert site.credproxy("reload").returncode == 0

    (site.work / "one-file").touch()
    site.serve()
    exposed, other = (site.sandbox("--proxy", site.control, "--ro", path) for path in (".", "one-file"))
    reload_with_linked_secret("first.key")
    assert site.shell("echo ran", "--proxy", site.control, "--ro", ".").stdout == "ran\n"

    subprocess.run(["mkdir", "-p", "/".join(["d" * 200] * 22)], cwd=site.work, check=True)
    reload_with_linked_secret("second.key")
    assert exposed.wait() == 128 + signal.SIGKILL
    assert f"has other hard links, and {site.work} is too deep" in exposed.log
    assert other.stop() == 0
