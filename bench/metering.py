"""The cost of a model call: unmetered, metered and under a budget, beside LiteLLM's proxy."""

import json
import socket
import statistics
import subprocess
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import model_calls
import servers
from servers import HOST, KEY, MODEL_PORT, ORIGIN_ADDRESS, Proxy
from workloads import cpu_per_unit

FOLDER = Path(__file__).parent
LITELLM = [f"{FOLDER}/../build/litellm/bin/python3", f"{FOLDER}/litellm_proxy.py"]
CLIENT = ["/usr/bin/python3", "-B", model_calls.__file__]
ORIGIN = f"https://{HOST}:{MODEL_PORT}"
SETTINGS = {"Unmetered": "meter: none", "Metered": "meter: openai",
            "Under a budget": "meter: openai, budget: {usd: 100000, tokens: 10000M}"}
COLUMNS = [*SETTINGS, "LiteLLM", "Metered, against unmetered", "LiteLLM, against a budget"]
LITELLM_CALLS = 5


class Load(NamedTuple):
    name: str
    size: int
    events: int
    pace: str
    calls: int

    @property
    def base_url(self) -> str:
        return f"{ORIGIN}/{self.pace}/{self.events}/v1"

    @property
    def body(self) -> str:
        return f"files/chat-{self.size}"


LOADS = [Load("400 kB, 500 events one by one", 400_000, 500, "paced", 40),
         Load("400 kB, 500 events together", 400_000, 500, "together", 200),
         Load("1 kB, 10 events together", 1000, 10, "together", 1000)]


def tool(number: int) -> object:
    arguments = {name: {"type": kind, "description": f"The `{name}` to use. Leave it out for \"all\"."}
                 for name, kind in (("path", "string"), ("offset", "integer"), ("limit", "integer"))}
    return {"type": "function", "function": {
        "name": f"read_{number}", "description": "Reads a file.\n\n" + "- Give a whole path, not `../x`.\n" * number,
        "parameters": {"type": "object", "properties": arguments, "required": ["path"], "additionalProperties": False}}}


def chat_body(size: int) -> bytes:
    """An agent's conversation: it reads pieces of this folder's code, with their quotes and line ends."""
    code = "".join(path.read_text() for path in sorted(FOLDER.glob("*.py")))
    messages: list[object] = [
        {"role": "system", "content": "You are a coding agent. Read the code before you change it.\n" * (size // 2000)},
        {"role": "user", "content": "Warum läuft das so langsam? 遅い理由を調べてください 🙂"}]
    request = {"model": "gpt-5", "messages": messages, "tools": [tool(number) for number in range(1 + size // 16000)],
               "stream": True, "stream_options": {"include_usage": True}}
    while (left := size - len(body := json.dumps(request, ensure_ascii=False, separators=(",", ":")).encode())) > 0:
        turn = len(messages)
        start = turn * 997 % (len(code) - 4000)
        function = {"name": "read_0", "arguments": json.dumps({"path": f"src/part_{turn}.py", "offset": start})}
        messages += [{"role": "assistant", "content": "That isn’t it — I’ll read the next part.",
                      "tool_calls": [{"id": f"call_{turn}", "type": "function", "function": function}]},
                     {"role": "tool", "tool_call_id": f"call_{turn}",
                      "content": code[start:start + min(left // 2, 200 + turn * 613 % 3800)]}]
    return body


def cost_of(proxy: Proxy, load: Load, calls: int, command: Callable[[int], list[str]]) -> float:
    def work(count: int) -> int:
        client = subprocess.run(command(count), capture_output=True, text=True)
        if client.returncode or int(client.stdout) < count * load.events:
            raise RuntimeError(f"{count} calls through {proxy.name} lost events: {client.stdout}{client.stderr}")
        return count

    try:
        work(2)
        return cpu_per_unit(proxy, lambda: work(calls))
    finally:
        proxy.stop()


def through_credproxy(load: Load, setting: str) -> float:
    servers.write_policy(extra_rule=f"{{url: '{ORIGIN}', secret: api, addresses: {ORIGIN_ADDRESS}, {setting}}}")
    Path("audit.jsonl").write_bytes(b"")
    proxy = servers.credproxy()
    cost = cost_of(proxy, load, load.calls, lambda count: [
        *proxy.sandbox, *CLIENT, f"{load.base_url}/chat/completions", f"/{load.body}", str(count)])
    lines = map(json.loads, Path("audit.jsonl").read_text().splitlines())
    counted = sum(line.get("event") == "usage" and line["output_tokens"] == load.events for line in lines)
    if counted != (0 if setting == SETTINGS["Unmetered"] else load.calls + 2):
        raise RuntimeError(f"with `{setting}`, {counted} calls were counted")
    return cost


def through_litellm(load: Load) -> float:
    """Without a database, it prices each call but keeps no budget for a key."""
    Path("litellm.yaml").write_text(json.dumps({
        "model_list": [{"model_name": "gpt-5",
                        "litellm_params": {"model": "openai/gpt-5", "api_base": load.base_url, "api_key": KEY}}],
        "general_settings": {"master_key": "sk-bench"}}))
    process = servers.start(["env", "LITELLM_LOCAL_MODEL_COST_MAP=True", "SSL_CERT_FILE=server.pem", *LITELLM,
                             "--config", "litellm.yaml", "--host", "127.0.0.1", "--port", "4000",
                             "--telemetry", "False"], servers.PROXY_CORE, ("127.0.0.1", 4000), seconds=120)
    proxy = Proxy("LiteLLM", process, "http://127.0.0.1:4000", "")
    return cost_of(proxy, load, max(LITELLM_CALLS, load.calls // 20), lambda count: [
        *CLIENT, f"{proxy.plain_url}/v1/chat/completions", load.body, str(count), "Authorization: Bearer sk-bench"])


def rows(rounds: int) -> Iterator[tuple[object, ...]]:
    listener = socket.create_server((ORIGIN_ADDRESS, MODEL_PORT))
    threading.Thread(target=model_calls.serve, args=(listener, KEY), daemon=True).start()
    for load in LOADS:
        Path(load.body).write_bytes(chat_body(load.size))
        samples = [[*(through_credproxy(load, setting) for setting in SETTINGS.values()), through_litellm(load)]
                   for _ in range(rounds)]
        plain, metered, limited, theirs = (float(statistics.median(column)) for column in zip(*samples))
        yield load.name, plain, metered, limited, theirs, f"{metered / plain:.2f}×", f"{theirs / limited:.0f}×"
    servers.write_policy()
