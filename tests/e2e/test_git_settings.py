"""Git in the sandbox has the user's own harmless settings."""

import shutil

import pytest
from support.checkout import Checkout


@pytest.fixture(params=["--rw", "--copy"])
def checkout(site, request):
    return Checkout(site, request.param)


@pytest.mark.parametrize("setup", ["mkdir -p ~/.config/git; printf '*.local' > ~/.config/git/ignore",
                                   "printf '\\357\\273\\277*.local\\r\\n' > ~/mine; "
                                   "git config --global core.excludesFile '~/mine'"])
def test_the_ignore_list_holds(checkout, setup):
    checkout.outside(f"{setup}; touch main.c notes.local")
    assert checkout.inside("git add -A; git ls-files").stdout == "file\nmain.c\n"


def test_aliases_filters_and_the_like_are_there_and_the_rest_is_named(checkout):
    checkout.outside("""git config --global alias.last 'log -1 --format=%s'; git config --global pull.rebase true
        git config --global filter.up.clean 'tr a-z A-Z'; git config --global core.attributesFile ~/attributes
        echo '*.up filter=up' > ~/attributes; git config --global credential.helper 'store hunter2'
        git config --global url.https://ann:hunter2@example.test/.insteadOf x:
        git config --global core.pager absent""")
    result = checkout.inside("git last; git config pull.rebase; echo a > a.up; git add a.up; git show :a.up; "
                             "grep -r hunter2 /etc/git* || test $? = 1")
    assert result.stdout == "first\ntrue\nA\n" and "hunter2" not in result.stderr
    assert "went without core.pager credential.helper url.https://example.test/.insteadof" in result.stderr


@pytest.mark.parametrize("kind", ["openpgp", "ssh"])
def test_a_commit_that_should_be_signed_fails_and_says_why(checkout, kind):
    checkout.outside(f"git config --global commit.gpgSign true; git config --global gpg.format {kind}")
    result = checkout.inside("! git commit -q --allow-empty -m a; git commit -q --allow-empty --no-gpg-sign -m b; "
                             "git log --format=%s")
    assert result.stdout == "b\nfirst\n" and "your key is outside the sandbox" in result.stderr


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_another_build_of_git_has_them_too(checkout, other_git):
    result = checkout.inside(f"PATH={other_git}/bin:$PATH; echo '*.bin filter=lfs' > .gitattributes; echo a > a.bin; "
                             "git add .; git commit -qm a; git log -1 --format=%an; git show :a.bin", "--ro", other_git)
    assert result.stdout.startswith("Ann\nversion https://git-lfs")


def test_a_link_that_a_sandbox_could_have_made_brings_no_file_in(site):
    checkout = Checkout(site)
    checkout.outside("git config --global core.excludesFile $PWD/ignore; echo mine > ignore")
    assert checkout.inside(f"cat /etc/git/ignore; ln -sf {site.secret_file} ignore").stdout.split() == ["mine"]
    assert checkout.inside("cat /etc/git/ignore || true").stdout == ""
