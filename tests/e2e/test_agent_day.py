"""A day with each of the four real agents, against mock APIs, a real sshd and a real ssh-agent."""

import json
import subprocess

import pytest
from support.agents import AGENTS, NODE, Developer
from support.approvals import answers, approve, pending
from support.billing_model import ANSWER, ERRAND
from support.mocks import HOST
from support.package_mirrors import make_npm_package
from support.site import SECRET, output_of
from support.ssh import GIT_HOST
from support.tmux import Tmux
from support.waiting import PATIENCE, wait_for
from support.wire import json_reply, reply

WORK = f"""echo two > file && node -p process.execPath > node && npm install --no-audit greet && npx greet > greeted &&
curl -fsS -o fetched https://{HOST}/hello && git add -A && git commit -m Work && git push origin HEAD:refs/heads/work"""
INSTRUCTION, TOKEN = "Always spell it colour.", "Zq7pL2xV9mK4tR8wB3nY6cJ1"
WIKI = {"url": f"https://{HOST}/mcp", "headers": {"Authorization": f"Bearer {TOKEN}"}}
SERVERS = {
    "claude": (".claude.json", json.dumps({"mcpServers": {"wiki": {**WIKI, "type": "http"}}})),
    "codex": (".codex/config.toml", f'[mcp_servers.wiki]\nurl = "{WIKI["url"]}"\n'
                                    f'http_headers.Authorization = "Bearer {TOKEN}"'),
    "gemini": (".gemini/settings.json", json.dumps({"mcpServers": {"wiki": {**WIKI, "type": "http"}}})),
    "opencode": (".config/opencode/opencode.json", json.dumps({"mcp": {"wiki": {**WIKI, "type": "remote"}}})),
}
each_agent = pytest.mark.parametrize("name", AGENTS)


def serve_mcp(request):
    call = request.json if request.method == "POST" else {}
    if "id" not in call:
        return reply(status=202 if call else 405)
    results = {"initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                              "serverInfo": {"name": "wiki", "version": "1"}},
               "tools/list": {"tools": [{"name": "look_up", "inputSchema": {"type": "object"}}]}}
    outcome = {"result": results[call["method"]]} if call["method"] in results else {
        "error": {"code": -32601, "message": "Method not found"}}
    return json_reply({"jsonrpc": "2.0", "id": call["id"], **outcome})


class Day(Developer):
    def __init__(self, site, name, packages, vendors, origin):
        super().__init__(site)
        self.name, self.origin, self.model = name, origin, vendors.model
        self.program = self.install(name, packages)
        site.environment["GEMINI_MODEL"] = "gemini-2.5-flash"  # or else it asks another model which to use
        self.put(".npmrc", "registry=https://npm.mirror.test/\n")
        self.put(self.program.instructions, INSTRUCTION)
        self.put(*SERVERS[name])
        index, package = make_npm_package()
        pages = {"/greet": index, "/greet.tgz": package, "/hello": b"hello"}

        def handle(request, wire):
            wire.finish(request)
            pieces = [serve_mcp(request)] if request.target == "/mcp" else [reply(
                pages[request.target])] if request.target in pages else vendors.answer(request, wire)
            for piece in pieces:
                wire.send(piece)
            return bool(request.header("Upgrade"))

        origin.handle(handle)

    def prepare_work(self, ssh):
        ssh.sign_commits()
        self.server = ssh.serve()
        self.model.command = WORK.replace("\n", " ")
        self.outside(f"""git remote add origin {self.server.url}; echo node_modules > .gitignore
            echo '{{}}' | tee package.json > package-lock.json; git add -A; git commit -qm Begin""")

    def check_work(self):
        assert self.outside("cat file node greeted fetched").split() == [
            "two", f"{self.site.folder}/{NODE}/bin/node", "greetings", "hello"]
        assert self.outside("git log -1 --format='%s %G?'") == "Work G\n"
        assert self.server.git("rev-parse", "work") == self.outside("git rev-parse HEAD")
        assert len(answers(self.site)) == 1, self.site.audit(events=True)

        requests = self.origin.requests
        calls = [request for request in requests if request.header("Host") == self.program.host]
        assert calls and all(SECRET in str(request.headers) for request in calls)
        assert any(INSTRUCTION in call.prompt for call in self.model.calls)
        assert {each.header("Authorization") for each in requests if each.target == "/mcp"} == {f"Bearer {TOKEN}"}
        assert self.site.run("grep", "-rl", "-e", SECRET, "-e", TOKEN, self.site.folder / ".local/state").stdout == ""


@pytest.fixture
def day(site, name, npm_packages, vendors, origin, ssh_user):
    day = Day(site, name, npm_packages, vendors, origin)
    day.prepare_work(ssh_user)
    return day


@each_agent
def test_a_day_at_the_terminal(site, day, name):
    terminal = Tmux(site)
    try:
        terminal.type(f"netpolicy agent --ssh {GIT_HOST} {name}\n", day.program.ready)
        terminal.submit(ERRAND)
        terminal.type("o" + terminal.expect(rf"(?s){HOST}/hello.*  o(\d+)  allow it once")[1] + "\r", ANSWER)
        terminal.submit(day.program.leave)
        terminal.expect(r"1 commit(.|\n)*or discard\?")
        assert "refused dns" not in terminal.screen() and day.outside("cat file") == "one\n"
        terminal.type("d\r", r'^\+ +"greet"')
        terminal.type("a\r", r"Brought 1 commit(.|\n)*node_modules(.|\n)*or discard\?\s*\Z")
        terminal.type("discard\r", r"outside>\s*\Z")
    finally:
        terminal.close()
    day.check_work()


@each_agent
def test_a_day_without_a_terminal_and_its_conversation_goes_on(site, day, name):
    agent = site.start("netpolicy", "agent", "--json", "--ssh", GIT_HOST, name, *day.program.once, ERRAND,
                       stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    wait_for(lambda: agent.process.poll() is not None or pending(site), PATIENCE, 0.3)
    assert agent.process.poll() is None, agent.log
    approve(site, url=f"https://{HOST}/hello")
    outcome = json.loads(agent.process.stdout.read())
    assert (outcome["exit_code"], outcome["stdout"].strip()) == (0, ANSWER), outcome
    day.outside(f"netpolicy accept {outcome['copy']['name']}")
    day.check_work()

    day.model.calls.clear()
    assert ANSWER in output_of(day.agent(name, *day.program.again, "What did you do?"))
    assert any(ERRAND in call.prompt and "What did you do?" in call.prompt for call in day.model.calls)


@pytest.mark.parametrize("variable, host", [
    ("OPENAI_API_KEY", "api.openai.com"), ("GEMINI_API_KEY", AGENTS["gemini"].host)])
def test_opencode_uses_whichever_provider_has_a_key(site, npm_packages, vendors, origin, variable, host):
    user = Developer(site)
    site.environment[variable] = site.environment.pop(user.install("opencode", npm_packages).variable)
    user.put(".npmrc", "registry=https://npm.mirror.test/\n")
    assert ANSWER in output_of(user.agent("--no-ask", "opencode", "run", "Hello"))
    assert any(request.header("Host") == host and SECRET in str(request.headers) for request in origin.requests)
