"""Which apt archives a sandbox on an image may reach."""

import re

import pytest
from support.mocks import HOST
from support.package_mirrors import set_apt_source
from support.site import output_of

FETCH = "busybox wget -qO- http://archive.ubuntu.com/ubuntu/x"


@pytest.fixture
def own_mirror(site):
    set_apt_source(site, f"deb https://{HOST}/debian stable main")


def test_the_apt_preset_opens_public_archives_only_for_an_image(site, own_mirror, busybox_image):
    script = FETCH + "; cat /etc/apt/sources.list; ls /etc/apt/trusted.gpg.d"
    assert site.shell(script, "--preset", "apt").stdout.startswith(f"deb https://{HOST}")
    assert site.shell(script, "--preset", "apt", "--image", busybox_image).stdout == "hello"
    assert "includes these presets:\n  ubuntu\n" in output_of(site.run("netpolicy", "presets", "apt"))


@pytest.mark.parametrize("options", [{}, {"secret": "api", "addresses": ["10.0.0.0/8"]}], ids=["plain", "secret"])
def test_public_archives_get_nothing_that_is_meant_for_a_mirror(site, own_mirror, busybox_image, options):
    site.set_policy({"preset": "apt", **options}, sandbox={"image": busybox_image})
    own = output_of(site.credproxy("explain", "GET", f"https://{HOST}/debian/x"))
    assert "10.0.0.0/8" in own and ("secret:    api" in own) == bool(options)
    for url in "https://security.ubuntu.com/ubuntu/x", "http://archive.ubuntu.com/ubuntu/x":
        public = output_of(site.credproxy("explain", "GET", url))
        assert "secret:    none" in public and "addresses: public ones (" in public
        site.credproxy("explain", "POST", url, status=1)


def test_the_advice_of_a_shared_proxy_opens_the_archive(site, own_mirror, busybox_image):
    site.set_policy({"preset": "apt"})
    proxy = site.serve()
    refused = site.shell(FETCH, "--proxy", site.control, "--image", busybox_image, status=1)
    advised = re.search(r"add under `allow`: \{preset: (\w+)\}", refused.stderr)[1]
    proxy.stop()
    site.set_policy({"preset": "apt"}, {"preset": advised})
    site.serve()
    assert output_of(site.shell(FETCH, "--proxy", site.control, "--image", busybox_image)) == "hello"
