"""Who answers: the terminal, a launcher's user, and the two recipes."""

import json
import re
import shutil
import struct
import subprocess
from urllib.parse import parse_qsl

import pytest
from support.approvals import answers, approve, question
from support.docs import PROJECT
from support.ingress import Client
from support.mocks import HOST, OTHER
from support.site import RULE
from support.tmux import Tmux
from support.waiting import wait_for
from support.wire import json_reply, reply

GROUP = 1600
PROTOCOL = re.sub(r"/\*.*?\*/", "", (PROJECT / "base/control.h").read_text(), flags=re.S)
VERSION = int(re.search(r"CONTROL_VERSION = (\d+)", PROTOCOL)[1])
TYPES = re.findall(r"CONTROL_(\w+),", PROTOCOL.split("enum control_type")[1])
# Plays a launcher that sends what its terminal would never offer.
LAUNCHER = """
import socket, sys
proxy = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
proxy.connect(sys.argv[1])
tcp, udp = socket.create_server(("127.0.0.1", 0)), socket.socket(type=socket.SOCK_DGRAM)
tcp.setblocking(False), udp.setblocking(False)
socket.send_fds(proxy, [bytes.fromhex(sys.argv[2])], [tcp.fileno(), udp.fileno()])
print(proxy.recv(65536).hex(), flush=True)
for line in sys.stdin:
    proxy.send(bytes.fromhex(line))
    proxy.send(bytes.fromhex(sys.argv[3]))
    print(proxy.recv(65536).hex(), flush=True)
"""


def encode(kind, *fields):
    fields = [field.encode() for field in (*fields, "", "", "", "")[:4]]
    return bytes([VERSION, TYPES.index(kind)]) + b"".join(struct.pack("=I", len(field)) + field for field in fields)


def next_type(launcher):
    return TYPES[bytes.fromhex(launcher.stdout.readline())[1]]


def answer_on_terminal(terminal, letter):
    terminal.type(terminal.expect(rf"^ +({letter}\d\d\d) ")[1] + "\n")


def test_the_terminal_answers_a_private_proxy(site, origin):
    terminal = Tmux(site)
    try:
        terminal.type(f"netpolicy run -c {site.policy} --ask -- curl -d a=1 https://{OTHER}/x\n", r"\|\s+\"a=1\"")
        assert not origin.connections
        answer_on_terminal(terminal, "a")
        terminal.expect("hello")
    finally:
        terminal.close()
    assert json.loads(site.policy.read_text())["allow"] == [f"https://{OTHER}", RULE]
    assert [(line["answer"], line["by"], line["uid"]) for line in answers(site)] == [("always", "terminal", site.owner)]


def share_with(site, root_site, **approvals):
    root_site.folder.chmod(0o755)
    root_site.set_policy(groups=[GROUP], approvals={"unlisted": "ask", **approvals})
    site.become[-1] = f"--groups={GROUP}"
    return root_site.serve()


@pytest.mark.parametrize("by", ["operator", "launcher"])
def test_a_launchers_user_approves_only_if_the_policy_says_so(root_site, site, origin, by):
    share_with(site, root_site, by=by)
    terminal = Tmux(site)
    try:
        terminal.type(f"netpolicy run --proxy {root_site.control} -- curl https://{OTHER}\n", "refuse it")
        refused = site.run("credproxy", "approve", "--proxy", root_site.control, question(root_site)["id"], status=1)
        assert "may administer" in refused.stderr
        screen = terminal.screen()
        assert ("allow it once" in screen) == (by == "launcher") != ("only the proxy's operator" in screen)
        assert "adds " not in screen
        answer_on_terminal(terminal, "o" if by == "launcher" else "n")
        terminal.expect("hello" if by == "launcher" else "not_approved")
    finally:
        terminal.close()
    assert answers(root_site)[0]["uid"] == site.owner


def test_a_launcher_cannot_answer_for_another_sandbox(root_site, site, origin):
    client = Client(root_site, "header", share_with(site, root_site, by="launcher"))
    wire = client.send(host=OTHER)
    launcher = site.start("/usr/bin/python3", "-c", LAUNCHER, root_site.control, encode("ATTACH_SANDBOX", "mine").hex(),
                          encode("GET_STATUS").hex(), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True).process
    assert next_type(launcher) == "DONE"
    for answer in ("once", "no"):
        print(encode("ANSWER", question(root_site)["id"], answer).hex(), file=launcher.stdin, flush=True)
        assert next_type(launcher) == "FAILED"  # to the request for the status
    assert (answers(root_site), origin.connections) == ([], [])
    approve(root_site)
    assert wire.message().status == 200


def with_recipe(site, name, *arguments):
    site.own(shutil.copy(PROJECT / "examples" / name, site.folder))
    site.set_policy({**RULE, "ask": True}, approvals={"command": [f"./{name}", *arguments]})
    return Client(site, "header")


def test_the_desktop_recipe_shows_text_as_text_and_passes_the_button_on(site):
    site.environment["PATH"] = f"{site.make_folder('bin')}:{site.environment['PATH']}"
    site.write("bin/notify-send", "#!/bin/sh\nprintf '%s\\0' \"$@\" > shown; echo once\n", 0o700)
    assert with_recipe(site, "ask_on_desktop.py").request("POST", body=b"<b>\n").status == 200
    words = (site.folder / "shown").read_text().split("\0")[:-1]
    assert [word for word in words if word.startswith("--action")] == ["--action=no=Refuse", "--action=once=Allow once"]
    assert words[-1].endswith('"&lt;b&gt;\\\\n"')


@pytest.mark.parametrize("reactions, status", [({"white_check_mark": "U1", "x": "U9"}, 200),
                                               ({"white_check_mark": "U1", "x": "U2"}, 403),
                                               ({"white_check_mark": "U9"}, None)])
def test_the_chat_recipe_counts_only_its_members_reactions(site, origin, reactions, status):
    calls = []

    def slack(request):
        if request.header("Host") == HOST:
            return reply()
        assert request.header("Authorization") == "Bearer bot"
        calls.append(dict(parse_qsl(request.body.decode())))
        return json_reply({"ok": True, "ts": "1.2", "message": {
            "reactions": [{"name": name, "users": [user]} for name, user in reactions.items()]}})

    origin.answer(slack)
    site.environment.update(SLACK_BOT_TOKEN="bot", SSL_CERT_FILE=str(site.pki.ca))
    wire = with_recipe(site, "ask_in_slack.py", "C1", "U1", "U2").send("POST", body=b"<!channel>")
    if status:
        assert wire.message().status == status and answers(site)[0]["who"] in reactions.values()
    else:
        wait_for(lambda: len(calls) == 3)
        assert answers(site) == []
    assert [block["text"]["type"] for block in json.loads(calls[0]["blocks"]) if "<!" in str(block)] == ["plain_text"]
    assert (calls[0]["unfurl_links"], calls[1]["timestamp"]) == ("false", "1.2") and "<!" not in calls[0]["text"]
