"""The changelog decides the version."""

import re
import subprocess
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


@pytest.mark.parametrize("program", ["credproxy", "netpolicy"])
def test_it_is_the_changelogs_newest_release(site, program):
    newest = re.search(r"^## (\d+\.\d+\.\d+)", (CHECKOUT / "CHANGELOG.md").read_text(), re.MULTILINE)[1]
    assert site.run(program, "--version").stdout == f"{program} {newest}\n"


def configure(site, changelog):
    source = site.make_folder("source")
    for path in CHECKOUT.iterdir():
        if path.name != "CHANGELOG.md":
            (source / path.name).symlink_to(path)
    (source / "CHANGELOG.md").write_text(changelog)
    return subprocess.run(["cmake", "-S", source, "-B", site.work, "-DBUILD_TESTING=OFF", "-DCMAKE_BUILD_TYPE=Debug"],
                          capture_output=True, text=True, timeout=300)


def test_a_new_heading_changes_it(site):
    result = configure(site, "# Changelog\n\n## Unreleased\n\n## 7.10.2\n\n## 7.9.0\n")
    assert result.returncode == 0, result.stderr
    assert "CMAKE_PROJECT_VERSION:STATIC=7.10.2\n" in (site.work / "CMakeCache.txt").read_text()


def test_a_changelog_with_no_release_stops_the_build(site):
    result = configure(site, "# Changelog\n\n## Unreleased\n")
    assert result.returncode != 0 and "CHANGELOG.md has no heading" in result.stderr
