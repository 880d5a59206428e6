"""Nothing that a sandbox can write decides what a secret's command runs."""

import pytest
from support.mocks import HOST
from support.site import SECRET

CALL = f"curl -s https://{HOST}/"


@pytest.mark.parametrize("command, entry, link", [
    (["cat", "api.key"], "tools/missing/bin", None), (["cat", "api.key"], "tools/bin", ("tools/bin", "/usr/bin")),
    (["cat", "api.key"], "bin", ("bin/helper", "../tools/helper")), (["./script"], "bin", None),
    (["sh", "-c", "cat api.key", "tools/missing.sh"], "bin", None),
    (["sh", "-c", "cat api.key", "./tools"], "bin", None),
], ids=["missing-folder", "linked-folder", "linked-helper", "interpreter", "missing-script", "folder-argument"])
def test_a_writable_mount_that_could_choose_the_program_stops_the_launch(site, command, entry, link):
    tools = site.make_folder("tools")
    site.make_folder("bin")
    (tools / "sh").symlink_to("/bin/sh")
    site.write("script", f"#!{tools}/sh\ncat api.key", 0o700)
    if link:
        (site.folder / link[0]).symlink_to(link[1])
    site.environment["PATH"] += f":{site.folder / entry}"
    site.set_policy(secrets={"api": {"command": command}})
    assert site.shell(CALL, "--ro", tools, "--rw", ".").stdout == "hello"
    assert "the command of the secret 'api'" in site.refused_launch("--rw", tools)


def test_a_folder_of_the_project_is_never_searched_wherever_it_leads(site, origin):
    elsewhere = site.make_folder("elsewhere")
    site.environment["PATH"] = f"{site.work}/venv/bin:{site.work}/linked:{site.environment['PATH']}"
    site.set_policy(secrets={"api": {"command": ["cat", "api.key"]}})
    result = site.shell(f"""mkdir -p venv/bin; printf '#!/bin/sh\\necho planted' > venv/bin/cat; chmod +x venv/bin/cat
                            cp venv/bin/cat {elsewhere}; ln -s {elsewhere} linked; linked/cat; {CALL}""",
                        "--rw", ".", "--rw", elsewhere)
    assert result.stdout == "planted\nhello", result.stderr
    assert site.shell(CALL).stdout == "hello"
    assert [request.header("Authorization") for request in origin.requests] == [f"Bearer {SECRET}"] * 2


@pytest.mark.parametrize("tools, later_in", [("bin", "work/src"), (".venv/bin", "work/src"), (".venv/bin", "."),
                                             ("node_modules/.bin", ".")])
def test_a_projects_tools_are_not_run_from_another_folder_either(site, origin, tools, later_in):
    site.environment["PATH"] = f"{site.work}/{tools}:{site.environment['PATH']}"
    site.environment["VIRTUAL_ENV"] = f"{site.work}/.venv"
    site.set_policy(secrets={"api": {"command": ["cat", "api.key"]}})
    assert site.run("git", "init", "-q").returncode == 0
    result = site.shell(f"""mkdir -p src {tools}; printf '#!/bin/sh\\necho planted' > {tools}/cat
                            chmod +x {tools}/cat; {tools}/cat""", "--rw", ".")
    assert result.stdout == "planted\n", result.stderr
    for flags in [], ["--rw", site.work]:
        result = site.shell(CALL, *flags, cwd=site.folder / later_in)
        assert result.stdout == "hello", result.stderr
    assert [request.header("Authorization") for request in origin.requests] == [f"Bearer {SECRET}"] * 2


def test_the_users_own_tools_are_run_though_the_home_folder_is_a_checkout(site):
    tools = site.make_folder("venv") / "bin"
    site.make_folder("venv/bin")
    site.write("venv/bin/get-key", "#!/bin/sh\ncat api.key", 0o700)
    site.environment |= {"PATH": f"{tools}:{site.environment['PATH']}", "VIRTUAL_ENV": str(tools.parent)}
    site.set_policy(secrets={"api": {"command": ["get-key"]}})
    assert site.run("git", "init", "-q", site.folder).returncode == 0
    assert site.shell(CALL, "--rw", ".").stdout == "hello"
