"""A name runs the caller's program, or says what to mount; never another program of that name."""

import re
import shlex

import pytest

MINE = "#!/bin/sh\necho mine\n"
# Each makes a `hostname` that prints "mine", and gives the folder for the PATH.
LAYOUTS = {
    "an unmounted installation": ("mkdir -p ~/nvm/v1/bin; cp ~/mine ~/nvm/v1/bin/hostname", "~/nvm/v1/bin"),
    "a large folder": ("mkdir ~/many; cd ~/many; touch $(seq 300); cp ~/mine hostname", "~/many"),
    "a link in ~/.local/bin": ("mkdir -p ~/.local/bin ~/tool/bin; cp ~/mine ~/tool/bin; "
                               "ln -s ~/tool/bin/mine ~/.local/bin/hostname", "~/.local/bin"),
    "shims": ("mkdir -p ~/env/shims; cp ~/mine ~/env/v1; printf '#!/bin/sh\\nexec %s/$PYENV_VERSION' ~/env > "
              "~/env/shims/hostname; chmod +x ~/env/shims/hostname", "~/env/shims"),
    "a link out of the mount": ("mkdir -p venv/bin ~/tool; cp ~/mine ~/tool; ln -s ~/tool/mine venv/bin/first; "
                                "ln -s first venv/bin/hostname", "~/work/venv/bin"),
    "an interpreter": ("mkdir -p bin ~/tool; cp ~/mine ~/tool; echo \\#!$HOME/tool/mine > bin/hostname; "
                       "chmod +x bin/hostname", "bin"),
    "an awkward name": ("mkdir ~/\"it's \\$x\"; cp ~/mine \"$(echo ~/it*)/hostname\"", "~/it's $x"),
}
COMMANDS = {"directly": ["hostname"], "by a shell": ["sh", "-c", "hostname"], "by env": ["./script"]}


def lay_out(site, name):
    script, folder = LAYOUTS[name]
    site.write("mine", MINE, 0o755)
    site.write("work/script", "#!/usr/bin/env -S sh -c hostname\n", 0o755)
    assert site.run("sh", "-ec", script).returncode == 0
    site.environment["PATH"] = f"{folder.replace('~', str(site.folder))}:{site.environment['PATH']}"
    site.environment["PYENV_VERSION"] = "v1"
    assert site.run("hostname").stdout == "mine\n"


@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_following_the_advice_leads_to_the_callers_program(any_site, layout, command):
    lay_out(any_site, layout)
    flags = ["--no-tools", "--ro", "."]
    while (result := any_site.netpolicy("run", *flags, "--", *command, status=(0, 127))).returncode:
        assert result.stdout == "" and len(flags) < 7, result.stderr
        flags += shlex.split(re.search("add (--ro .*), or run /usr/bin/hostname", result.stderr)[1])
    assert result.stdout == "mine\n" and len(flags) > 3


def test_the_systems_program_can_be_asked_for(site):
    lay_out(site, "an unmounted installation")
    assert site.shell("/usr/bin/hostname").stdout == "sandbox\n"
    assert site.shell("hostname", "--env", "PATH=/usr/bin").stdout == "sandbox\n"
    site.shell("hostname", "--env", "PATH", status=127)


def test_a_path_that_is_set_is_guarded_too(site):
    lay_out(site, "a link out of the mount")
    flags = ["--ro", ".:/project", "--env", "PATH=/project/venv/bin::/usr/bin:"]
    site.shell("hostname", *flags, status=127)
    result = site.shell("hostname; echo $PATH", *flags, "--ro", "../tool")
    assert result.stdout == "mine\n/project/venv/bin::/usr/bin:\n"


def test_the_callers_order_is_kept(site):
    site.make_folder("work/bin")
    site.write("work/bin/hostname", MINE, 0o755)
    site.environment["PATH"] += f":{site.work}/bin:/usr/lib/git-core"
    result = site.shell("hostname; command -v git-daemon", "--ro", ".")
    assert result.stdout == "sandbox\n/usr/lib/git-core/git-daemon\n"


def test_what_the_caller_cannot_run_either_is_passed_over(site):
    site.run("sh", "-c", "mkdir bin ~/bin; ln -s /absent bin/hostname; touch ~/bin/hostname; "
                         "echo true > ~/bin/only-mine; chmod +x ~/bin/only-mine")
    site.environment["PATH"] = f"{site.work}/bin:{site.folder}/bin:{site.environment['PATH']}"
    assert site.shell("hostname; command -v only-mine", "--ro", ".", status=127).stdout == "sandbox\n"


def test_an_environment_can_be_made_anew_inside(site):
    lay_out(site, "a link out of the mount")
    assert site.shell("ln -sf /usr/bin/hostname venv/bin; hostname", "--rw", ".").stdout == "sandbox\n"


def test_an_allowed_command_that_is_not_mounted_stops_the_launch(site):
    lay_out(site, "an unmounted installation")
    site.set_policy(sandbox={"commands": ["hostname"]})
    result = site.netpolicy("run", "--no-tools", "hostname", status=125)
    assert f"add --ro {site.folder}/nvm/v1" in result.stderr


def test_everyday_tools_that_conda_brings_give_way_to_the_systems(site):
    site.write("mine", MINE, 0o755)
    site.run("sh", "-ec", "mkdir -p ~/conda/bin; for name in sh env ls git curl gzip; do "
                          "cp ~/mine ~/conda/bin/$name; done")
    site.environment["PATH"] = f"{site.folder}/conda/bin:{site.environment['PATH']}"
    result = site.shell("env ls -d /; git --version; curl -V; tar czf /tmp/x -T /dev/null && exit 127", status=127)
    assert result.stderr == "" and re.match("/\ngit version .*\ncurl ", result.stdout)
    assert site.netpolicy("run", "--ro", "../conda", "curl").stdout == "mine\n"


def test_the_advice_leaves_out_what_is_copied(site):
    lay_out(site, "a link out of the mount")
    result = site.netpolicy("run", "--copy", ".", "hostname", status=127)
    assert set(re.findall(r"--ro ([^ ,\n]+)", result.stderr)) == {f"{site.folder}/tool"}
