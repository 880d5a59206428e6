"""The command and the tools on the PATH are mounted with no flag, and nothing private comes with them."""

import os
import shutil

import pytest
from support.docs import PROJECT
from support.gvisor import flags_for, on_each_runtime
from support.site import NOT_FOUND, output_of

# `put FILE TEXT` makes a file, `script FILE LINE...` a program, and `compiled FILE` a copy of echo.
HELPERS = r"""
cd
put() { mkdir -p "$(dirname "$1")"; printf '%s\n' "$2" > "$1"; }
script() { file=$1; shift; put "$file" ''; printf '%s\n' "$@" > "$file"; chmod +x "$file"; }
compiled() { put "$1" ''; cp --remove-destination /bin/echo "$1"; }
link() { mkdir -p "$(dirname "$2")"; ln -s "$1" "$2"; }
node() { compiled $1/bin/node; put $1/etc/npmrc TOKEN; put $1/lib/node_modules/npm/npmrc TOKEN; }
package() {
    script $1/tool/cli.js '#!/bin/sh' 'cat "$(dirname "$(realpath "$0")")/'$2'"'; put $1/tool/$2 mine
    put $1/tool/.env TOKEN
}
python() {
    version=$(basename "$(realpath /usr/bin/python3)"); put $1/lib/$version/site-packages/private.py TOKEN
    mkdir $1/bin; cp /usr/bin/python3 $1/bin; ln -s /usr/lib/$version/* $1/lib/$version; put $1/pip.conf TOKEN
}
entry() {
    script $1 "#!$2" 'import re' 'import sys' 'from tool import main' "if __name__ == '__main__':" \
        "    sys.argv[0] = re.sub(r'(-script\.pyw|\.exe)?$', '', sys.argv[0])" '    sys.exit(main())'
    put $3/lib/$(basename "$(realpath /usr/bin/python3)")/site-packages/tool.py 'def main(): print("mine")'
}
for file in .ssh/id .npmrc .condarc .claude.json .claude/.credentials.json .claude/settings.json \
    .cargo/credentials.toml .local/share/keyrings/login .local/share/tool/auth.json .config/pip/pip.conf; do
    put $file TOKEN
done
script bin/personal '#!/bin/sh' 'echo TOKEN'; script .local/bin/personal '#!/bin/sh' 'echo TOKEN'
"""
# Each gives the folders for the PATH, and makes a `tool` there for which `tool mine` prints "mine".
LAYOUTS = {
    "nvm": (".nvm/versions/node/v1/bin", """
        top=.nvm/versions/node/v1; node $top; mkdir .nvm/.git; package $top/lib/node_modules node_modules/x/data
        link ../lib/node_modules/tool/cli.js $top/bin/tool"""),
    "fnm": (".local/state/fnm_multishells/1/bin", """
        top=.local/share/fnm/node-versions/v1/installation; node $top; link node $top/bin/tool
        link ~/$top .local/share/fnm/aliases/default; link ~/.local/share/fnm/aliases/default \\
            .local/state/fnm_multishells/1"""),
    "volta": (".volta/bin", """
        node .volta/tools/image/node/1; link volta-shim .volta/bin/tool
        script .volta/bin/volta-shim '#!/bin/sh' 'exec ${VOLTA_HOME:-~/.volta}/tools/image/node/1/bin/node $1'"""),
    "npm in ~/.local, hoisted": (".local/bin", """
        package .local/lib/node_modules ../tool-linux/data; put .local/etc/npmrc TOKEN
        link ../lib/node_modules/tool/cli.js .local/bin/tool"""),
    "bun": (".bun/bin", """
        compiled .bun/bin/bun; package .bun/install/global/node_modules data; put .bun/install/global/.npmrc TOKEN
        link ../install/global/node_modules/tool/cli.js .bun/bin/tool"""),
    "pnpm": (".local/share/pnpm:.local/share/pnpm/bin", """
        top=.local/share/pnpm; package $top/store/v11/links/@/tool/1/a/node_modules data; node $top/nodejs/1
        link ~/$top/store/v11/links/@/tool/1/a/node_modules/tool $top/global/v11/a/node_modules/tool
        link nodejs/1 $top/nodejs_current; link ~/$top/nodejs_current/bin/node $top/node
        put $top/global/5/.npmrc TOKEN; put $top/store/v11/files/a TOKEN
        script $top/bin/tool '#!/bin/sh' "node -n && exec $HOME/$top/global/v11/a/node_modules/tool/cli.js" """),
    "Go that is its own GOPATH": ("go/bin", """
        put go/src/fmt/data mine; script go/bin/tool '#!/bin/sh' "exec $HOME/go/pkg/tool/linux_amd64/compile"
        script go/pkg/tool/linux_amd64/compile '#!/bin/sh' "cat $HOME/go/src/fmt/data"
        put go/pkg/mod/cache/vcs/a/config TOKEN; put go/src/example.test/private/main.go TOKEN"""),
    "a JDK": ("jdk/bin", """
        put jdk/lib/modules ''; put jdk/conf/security/java.security mine; put jdk/conf/net.properties TOKEN
        put jdk/conf/management/jmxremote.password TOKEN; put jdk/jre/lib/management/jmxremote.password TOKEN
        script jdk/bin/tool '#!/bin/sh' "cat $HOME/jdk/conf/security/java.security" """),
    "another project's node_modules": ("other/node_modules/.bin", """
        package other/node_modules data; link ../tool/cli.js other/node_modules/.bin/tool
        put other/node_modules/.cache/bundler/a TOKEN"""),
    "Claude Code's installer": (".local/bin", """
        compiled .local/share/claude/versions/2; link ~/.local/share/claude/versions/2 .local/bin/tool"""),
    "Claude Code's local install": (".local/bin", """
        package .claude/local/node_modules data; rm .claude/local/node_modules/tool/.env
        script .claude/local/claude '#!/bin/sh' "exec $HOME/.claude/local/node_modules/tool/cli.js"
        link ~/.claude/local/claude .local/bin/tool"""),
    "a folder of one's own": ("scripts/bin", """
        compiled scripts/bin/tool; link tool scripts/bin/node; cp bin/personal scripts/bin
        put scripts/lib/keys TOKEN"""),
    "go install": ("go/bin", "compiled go/bin/tool; put go/src/private/main.go TOKEN"),
    "pipx": (".local/bin", """
        python .pyenv/versions/3; top=~/.local/share/pipx/venvs/tool
        .pyenv/versions/3/bin/python3 -m venv --without-pip $top; put $top/pip.conf TOKEN
        entry $top/bin/tool $top/bin/python $top; link $top/bin/tool .local/bin/tool
        put $(echo $top/lib/*/site-packages)/.env TOKEN; put $(echo $top/lib/*/site-packages)/own/.env TOKEN"""),
    "pip --user": (".local/bin", """
        entry .local/bin/tool /usr/bin/python3 .local; put $(echo .local/lib/*/site-packages)/own/.env TOKEN"""),
    "conda": ("conda/envs/a/bin:conda/condabin", """
        for top in conda conda/envs/a conda/envs/b; do
            for file in conda-meta/a.json .condarc etc/conda/activate.d/a.sh pkgs/urls.txt lib/.env \\
                lib/R/etc/Renviron.site; do
                put $top/$file TOKEN
            done
        done
        put conda/envs/a/share/data mine; script conda/condabin/conda '#!/bin/sh'; put conda/envs/b/lib/a TOKEN
        script conda/envs/a/bin/tool '#!/bin/sh' "cat $HOME/conda/envs/a/share/data" """),
    "pyenv": (".pyenv/shims", """
        python .pyenv/versions/3; rm .pyenv/versions/3/lib/*/site-packages/*; put .pyenv/version 3
        script .pyenv/libexec/pyenv-exec '#!/bin/sh' "cd $HOME/.pyenv" \\
            'versions/$(cat version)/bin/python3 -c "print(\\"mine\\")"'
        script .pyenv/shims/tool '#!/bin/sh' "exec $HOME/.pyenv/libexec/pyenv-exec" """),
    "asdf": (".asdf/shims", """
        node .asdf/installs/nodejs/1; put .tool-versions 1
        script .asdf/shims/tool '#!/bin/sh' '${ASDF_DATA_DIR:-~/.asdf}/installs/nodejs/$(cat ~/.tool-versions)'\\
'/bin/node $1'"""),
    "rustup": (".cargo/bin", """
        compiled .rustup/toolchains/stable/bin/tool; link rustup .cargo/bin/tool; compiled .cargo/bin/rustup
        link ~/.rustup/toolchains/stable/bin/tool .cargo/bin/other; put .cargo/config.toml TOKEN"""),
    "sdkman": (".sdkman/candidates/maven/current/bin", """
        top=.sdkman/candidates/maven; put $top/3/boot/data mine; put $top/3/conf/settings.xml TOKEN
        script $top/3/bin/tool '#!/bin/sh' "cat $HOME/$top/current/boot/data"; link 3 $top/current"""),
    "Linuxbrew": (".linuxbrew/bin", """
        put .linuxbrew/Cellar/x/1/data mine; link ../Cellar/x/1 .linuxbrew/opt/x; put .linuxbrew/etc/npmrc TOKEN
        script .linuxbrew/Cellar/tool/1/bin/tool '#!/bin/sh' "cat $HOME/.linuxbrew/opt/x/data"
        link ../Cellar/tool/1/bin/tool .linuxbrew/bin/tool; put .linuxbrew/var/db TOKEN; mkdir .linuxbrew/.git"""),
}


def furnish(site, folders, script):
    output_of(site.run("sh", "-ec", HELPERS + script))
    added = [str(site.folder / folder) for folder in [*folders.split(":"), "bin"]]
    site.environment["PATH"] = ":".join([*added, site.environment["PATH"]])


def tokens_in_view(site, *flags, command="true"):
    assert site.run("grep", "-rIlx", ".*TOKEN", site.folder).stdout
    return site.shell(f"{command}; grep -rIlx '.*TOKEN' {site.folder} | grep -v ^{site.work}/", *flags).stdout


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_installed_tool_runs_without_its_settings(site, layout):
    furnish(site, *LAYOUTS[layout])
    assert site.run("tool", "mine").stdout == "mine\n"
    assert site.netpolicy("run", "tool", "mine").stdout == "mine\n"
    assert tokens_in_view(site, command="tool mine") == "mine\n"


@on_each_runtime
def test_a_sandbox_that_stays_has_the_tools_and_cannot_change_them(any_site, runtime):
    furnish(any_site, *LAYOUTS["nvm"])
    box = any_site.stay(*flags_for(any_site, runtime))
    result = any_site.exec(box, 'tool; touch "$(dirname "$(command -v node)")/new"')
    assert result.stdout == "mine\n" and "Read-only file system" in result.stderr
    assert any_site.exec(box, f"grep -rlx TOKEN {any_site.folder}", status=1).stdout == ""


def test_an_installation_in_opt_is_reached_through_the_systems_links(site):
    if os.geteuid() != 0:
        pytest.skip("needs root")
    script = HELPERS + """mount -t tmpfs opt /opt; mount -t tmpfs -o mode=755 bin /usr/local/bin
        script /opt/tool/bin/tool '#!/bin/sh' 'cat /opt/tool/lib/data; ls /opt/tool'; put /opt/tool/lib/data mine
        put /opt/tool/conf/settings.xml TOKEN; link /opt/tool/bin/tool /usr/local/bin/tool
        PATH=/usr/local/bin:$PATH exec "$@" """
    site.become = ["unshare", "-m", "sh", "-ec", script, "sh", *site.become]
    assert site.shell("tool").stdout == "mine\nbin\nlib\n"


def test_an_application_in_opt_shows_only_what_everyone_may_read(any_site):
    if os.geteuid() != 0:
        pytest.skip("needs root")
    owner = any_site.work.stat().st_uid
    script = HELPERS.split("for file")[0] + f"""mount -t tmpfs opt /opt; cd /opt; umask 022
        for name in open closed part; do script $name/bin/$name '#!/bin/sh' "echo $name"; done
        for file in open/bin/setenv.sh open/lib/keys open/share/own/a closed/lib/a part/lib/a; do put $file TOKEN; done
        chmod o= open/lib/keys open/share/own closed part/lib; chown -R {owner} .
        put open/lib/a/b/key TOKEN; chmod 600 open/lib/a/b/key; cd {any_site.work}
        PATH=/opt/open/bin:/opt/closed/bin:/opt/part/bin:$PATH exec "$@" """
    any_site.become = ["unshare", "-m", "sh", "-ec", script, "sh", *any_site.become]
    assert any_site.run("grep", "-rlx", "TOKEN", "/opt").stdout.count("\n") >= 5
    assert any_site.shell("open; part; grep -rlx TOKEN /opt").stdout == "open\npart\n"


def test_an_activation_script_is_hidden_once_it_exports_something_else(site):
    furnish(site, ".virtualenvs/a/bin", "/usr/bin/python3 -m venv --without-pip .virtualenvs/a")
    activate = f". {site.folder}/.virtualenvs/a/bin/activate; echo $VIRTUAL_ENV"
    result = site.shell(activate)
    assert (result.stdout, result.stderr) == (f"{site.folder}/.virtualenvs/a\n", "")
    output_of(site.run("sh", "-ec", """cd ~/.virtualenvs/a/bin; echo '# export PATH=/a KEY=TOKEN' >> activate
        echo 'set -gx KEY TOKEN' >> activate.fish; echo 'setenv KEY TOKEN' >> activate.csh
        printf 'KEY=TOKEN\\r\\nexport\\tKEY' > postactivate"""))
    assert tokens_in_view(site) == "" and "bin/postactivate" in site.shell("true").stderr


def test_mise_gets_its_default_versions_and_no_other_settings(site):
    furnish(site, ".local/share/mise/shims", r"""
        top=.local/share/mise; script .local/bin/mise '#!/bin/sh'; link ~/.local/bin/mise $top/shims/tool
        compiled $top/installs/tool/1/tool-linux/tool; link 1 $top/installs/tool/latest; mkdir .config/mise
        printf '%s\r\n' '[env]' 'A = "TOKEN"' '[tools] # all' 'tool = "1" # TOKEN' 'b = { key = "TOKEN" }' \
            > .config/mise/config.toml""")
    result = site.shell("cat /etc/mise/config.toml; $MISE_DATA_DIR/installs/tool/latest/tool-linux/tool mine")
    assert result.stdout == '[tools]\ntool = "1"\nmine\n'


def test_settings_that_are_written_during_the_run_stay_outside(site):
    furnish(site, *LAYOUTS["nvm"])
    box = site.stay()
    site.write(".nvm/versions/node/v1/etc/npmrc", "TOKEN\n")
    assert site.exec(box, f"tool; grep -rlx TOKEN {site.folder}").stdout == "mine\n"


def test_a_hidden_file_is_reported(site):
    furnish(site, *LAYOUTS["nvm"])
    hidden = {notice["path"] for notice in site.run_json("tool")["notices"] if notice["kind"] == "hidden"}
    modules = site.folder / ".nvm/versions/node/v1/lib/node_modules"
    assert hidden == {f"{modules}/npm/npmrc", f"{modules}/tool/.env"}


def test_a_personal_script_is_mounted_only_as_the_command(site):
    furnish(site, "bin", "compiled bin/tool; script bin/hostname '#!/bin/sh' 'echo TOKEN'")
    assert site.netpolicy("run", "hostname").stdout == "TOKEN\n"
    assert site.netpolicy("run", site.folder / "bin/personal").stdout == "TOKEN\n"
    result = site.shell("tool mine; hostname", status=NOT_FOUND)
    assert result.stdout == "mine\n" and f"your hostname is {site.folder}/bin/hostname" in result.stderr
    assert tokens_in_view(site) == ""


def test_a_commands_interpreter_and_linked_package_are_mounted(site):
    furnish(site, ".npm-global/bin", """
        script elsewhere/node '#!/bin/sh' 'cat "$(dirname "$(realpath "$1")")/../lib/data"'
        script src/tool/bin/cli.js '#!/usr/bin/env -S A=b node'; put src/tool/lib/data mine
        put src/tool/package.json '{}'; put src/tool/.env TOKEN; put src/tool/notes TOKEN
        put src/tool/lib/settings/.env.local TOKEN
        link ~/src/tool .npm-global/lib/node_modules/tool; link ~/elsewhere/node .npm-global/bin/node
        link ../lib/node_modules/tool/bin/cli.js .npm-global/bin/tool
        echo 'grep -rlx TOKEN "$(dirname "$(realpath "$1")")/.."' >> elsewhere/node""")
    assert "notes" in site.run("tool").stdout
    assert site.netpolicy("run", "tool").stdout == "mine\n"


@pytest.mark.parametrize("options", ["", "--copies"])
def test_a_projects_environment_gets_its_python_without_that_ones_packages(site, options):
    furnish(site, "bin", f"python .pyenv/versions/3; .pyenv/versions/3/bin/python3 -m venv --without-pip {options} "
                         "work/.venv")
    command = ".venv/bin/python -c 'import json, sys; print(sys.base_prefix)'"
    assert tokens_in_view(site, "--copy", ".", command=command) == f"{site.folder}/.pyenv/versions/3\n"


PLANTED = {
    "a link to a key": "chmod +x .ssh/id; link ~/.ssh/id work/bin/tool",
    "a link to a personal script": "link ~/bin/personal work/bin/tool",
    "a link to a private program": "compiled private/a; echo '\nTOKEN' >> private/a; link ~/private/a work/bin/tool",
    "a link to another environment": "put private/pyvenv.cfg ''; script private/bin/tool '#!/bin/sh' 'echo TOKEN'; "
                                     "link ~/private/bin work/bin",
    "an interpreter": "script work/bin/tool \"#!$HOME/bin/personal\"",
    "an interpreter by name": "script work/bin/tool '#!/usr/bin/env personal'",
    "pyvenv.cfg": "put work/pyvenv.cfg \"home = $HOME/private/bin\"; script private/bin/python3 TOKEN; "
                  "put private/lib/a TOKEN; link ~/private/bin/python3 work/bin/python; link python work/bin/tool",
    "the mark of an installation": "mkdir work/conda-meta; put work/lib/settings/.env TOKEN; "
                                   "script work/bin/tool '#!/bin/sh'",
    "parts that are links": "put work/pyvenv.cfg ''; link ~/.local/share work/share; link ~/.claude work/lib; "
                            "script work/bin/tool '#!/bin/sh'",
}


@pytest.mark.parametrize("where", ["mounted", "not mounted", "left"])
@pytest.mark.parametrize("planted", PLANTED)
def test_a_checkout_cannot_choose_what_is_mounted(site, planted, where):
    furnish(site, "work/bin", f"git init -q work; {PLANTED[planted]}")
    flags = ["--rw", site.work] if where == "mounted" else []
    options = {"cwd": site.folder} if where == "left" else {}
    assert "TOKEN" not in site.netpolicy("run", *flags, "tool", status=(0, 126, NOT_FOUND), **options).stdout
    assert site.shell(f"grep -rlax '.*TOKEN' {site.folder}", *flags, status=(1, 2), **options).stdout == ""


def test_tools_can_be_turned_off(site):
    furnish(site, *LAYOUTS["nvm"])
    assert f"add --ro {site.folder}/.nvm" in site.netpolicy("run", "--no-tools", "tool", status=NOT_FOUND).stderr
    site.set_policy(sandbox={"tools": False})
    site.netpolicy("run", "tool", status=NOT_FOUND)


def test_an_image_gets_no_tools(site, busybox_image):
    furnish(site, *LAYOUTS["nvm"])
    script = f"ls {site.folder}/.nvm || echo none"
    assert site.shell(script).stdout == "versions\n"
    assert site.shell(script, "--image", busybox_image).stdout == "none\n"


def test_on_a_shared_proxy_either_side_can_turn_tools_off(site):
    furnish(site, *LAYOUTS["nvm"])
    for tools, flags, status in (True, [], 0), (True, ["--no-tools"], NOT_FOUND), (False, [], NOT_FOUND):
        site.set_policy(sandbox={"tools": tools})
        proxy = site.serve()
        site.run("netpolicy", "run", "--proxy", site.control, *flags, "tool", status=status)
        proxy.stop()


def test_a_tool_that_would_expose_a_secret_is_left_out(site):
    furnish(site, *LAYOUTS["nvm"])
    site.make_folder(".nvm/versions/node/v1/share")
    key = site.secret_file.rename(site.folder / ".nvm/versions/node/v1/share/api.key")
    site.set_policy(secrets={"api": {"file": str(key)}})
    result = site.shell(f"tool; cat {key}")
    assert result.stdout == "mine\n" and "not mounted with your other tools" in result.stderr


def test_the_users_own_flags_win(site):
    furnish(site, *LAYOUTS["nvm"])
    top = site.folder / ".nvm/versions/node/v1"
    assert site.shell(f"tool; touch {top}/lib/new", "--rw", top).returncode == 0
    assert site.shell(f"node mine; ls {top}/lib", "--ro", f".:{top}/lib/a").stdout == "mine\na\n"
    assert site.shell(f"node mine; ls {top}/lib/node_modules", "--hide", top / "lib/node_modules").stdout == "mine\n"
    site.shell("tool", "--hide", top, status=NOT_FOUND)


def test_pip_can_still_install_for_the_user_in_a_kept_home(site):
    furnish(site, *LAYOUTS["pip --user"])
    script = "tool; cd $(python3 -m site --user-site); touch new.py; python3 -c 'import new, tool'"
    for _ in range(2):
        assert output_of(site.shell(script, "--home", "../kept")) == "mine\n"


@pytest.mark.engine
def test_the_real_agents_and_a_real_conda_environment(site):
    modules = site.folder / ".npm-global/lib/node_modules"
    for package in "@anthropic-ai/claude-code-linux-x64", "@openai/codex", "@openai/codex-linux-x64":
        shutil.copytree(PROJECT / "build/npm/node_modules" / package, modules / package, symlinks=True)
    shutil.copytree(PROJECT / "build/git", site.folder / "conda", symlinks=True)
    site.make_folder(".npm-global/bin")
    furnish(site, ".npm-global/bin:conda/bin", """
        link ../lib/node_modules/@anthropic-ai/claude-code-linux-x64/claude .npm-global/bin/claude
        link ../lib/node_modules/@openai/codex/bin/codex.js .npm-global/bin/codex""")
    for program in "claude", "codex", "git":
        assert output_of(site.netpolicy("run", program, "--version")) == output_of(site.run(program, "--version"))
    assert site.shell(f"cmp $SSL_CERT_FILE {site.folder}/conda/ssl/cacert.pem").returncode == 0
