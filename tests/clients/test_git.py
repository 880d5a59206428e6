"""git, git-lfs and gh."""

import pytest
from apis import LFS_STORES
from internet import BEARER, GIT_BASIC
from support.site import SECRET
from tools import inside

REMOTE = "https://github.com/acme/site.git"
GITHUB = "--preset", "github"


@pytest.fixture(autouse=True)
def caller(site):
    site.environment["GH_TOKEN"] = SECRET
    site.write(".gitconfig", "[user]\nname = Ada Caller\nemail = ada@example.test\n")


@pytest.fixture(autouse=True)
def repository(internet):
    return internet.new_repository("acme/site.git")


def round_trip(remote, size):
    """Clones twice, pushes from one clone and fetches into the other."""
    return f"""git clone -q {remote} a; git clone -q {remote} b
               head -c {size} /dev/urandom > a/data; git -C a add .; git -C a commit -qm data; git -C a push -q
               git -C b fetch -q; git -C b merge -q; cmp a/data b/data"""


def last_commit(internet, repository):
    return internet.script(f"git -C {repository} log -1 --format='%s by %an <%ae>'").strip()


@pytest.mark.parametrize("version", ["HTTP/1.1", "HTTP/2"])
def test_git_clones_pushes_and_fetches_over_https(site, internet, web, repository, version):
    inside(site, f"git config --global http.version {version}\n" + round_trip(REMOTE, "48M"), *GITHUB)
    assert last_commit(internet, repository) == "data by Ada Caller <ada@example.test>"
    assert web.seen("credential", "github.com") == {GIT_BASIC}


@pytest.mark.parametrize("remote", ["git@github.com:acme/site.git", "ssh://git@github.com/acme/site.git"])
def test_an_ssh_remote_goes_over_https_under_the_preset(site, web, remote):
    inside(site, round_trip(remote, "1K"), *GITHUB)
    assert web.seen("credential", "github.com") == {GIT_BASIC}


def test_git_clones_pushes_and_fetches_over_ssh(site, internet, repository):
    client_key, host_key = internet.start_sshd()
    keys = site.make_folder("keys")
    site.write("keys/id_ed25519", client_key)
    site.write("keys/known_hosts", f"git.example.test {host_key}")
    site.set_policy("tcp://git.example.test:22")
    inside(site, round_trip(f"git@git.example.test:{repository}", "48M"), "--ro", f"{keys}:/home/sandbox/.ssh")
    assert last_commit(internet, repository).startswith("data by")


def test_read_access_allows_a_clone_and_no_push(site, internet, repository):
    result = site.shell(f"git clone -q {REMOTE} .; cat README; git commit -qm more --allow-empty && git push",
                        "--preset", "github:read")
    assert result.stdout == "hello\n" and "error: 403" in result.stderr
    assert last_commit(internet, repository).startswith("first by")


def test_a_list_of_repositories_keeps_git_from_the_others(site, internet):
    internet.new_repository("acme/other.git")
    clone_other = "git clone -q https://github.com/acme/other.git; cat other/README"
    assert inside(site, clone_other, *GITHUB) == "hello\n"
    site.set_policy({"preset": "github", "access": "read", "repos": ["acme/site"]})
    assert inside(site, f"git clone -q {REMOTE}; cat site/README") == "hello\n"
    assert "error: 403" in site.shell(clone_other).stderr


def test_lfs_objects_go_up_and_come_down(site, web):
    inside(site, f"""git lfs install; git clone -q {REMOTE} a; cd a; git lfs track data
                     head -c 5M /dev/urandom > data; git add .; git commit -qm data; git push -q
                     git clone -q {REMOTE} ../b; cmp data ../b/data""", *GITHUB)
    assert [len(content) for content in web.apis.lfs_objects.values()] == [5 << 20]
    assert web.seen("credential", "github.com") == {GIT_BASIC}
    assert all(web.seen("credential", store) == {""} for store in LFS_STORES.values())


def test_gh_calls_the_rest_and_graphql_apis(site, web):
    output = inside(site, """gh api user --jq .login
                             gh api graphql -f query='{viewer{login}}' --jq .data.viewer.login""", *GITHUB)
    assert output == "octocat\noctocat\n"
    assert web.seen("credential", "api.github.com") == {BEARER}


def test_gh_lists_pull_requests_under_read_access_and_changes_nothing(site):
    assert inside(site, "gh pr list -R acme/site", "--preset", "github:read").startswith("7\tMend it\t")
    mutate = "gh api graphql -f query='mutation {closePullRequest(input: {}) {clientMutationId}}'"
    inside(site, mutate, *GITHUB)
    result = site.shell(mutate, "--preset", "github:read")
    assert result.returncode == 1 and "does not allow this mutation (closePullRequest)" in result.stdout


def test_a_preset_takes_git_rules(site, internet, repository):
    site.set_policy({"preset": "github", "access": "read", "git": {"push": "refs/heads/agent/*"}})
    result = site.shell(f"""git clone -q {REMOTE} .; git commit -qm more --allow-empty
                            git push -q origin HEAD:agent/a; git push -q""")
    assert "[remote rejected] main -> main" in result.stderr
    assert internet.script(f"git -C {repository} branch --format='%(refname:short) %(subject)'") == \
        "agent/a more\nmain first\n"
