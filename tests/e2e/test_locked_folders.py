"""A folder that its owner may not read hides nothing from the checks of a launch."""

import os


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
