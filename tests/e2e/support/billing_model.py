"""The model behind the vendors' mocks, and the bill that it keeps. It knows nothing of the proxy's prices or counts."""

import json
import re
import threading
from collections import namedtuple
from dataclasses import dataclass, field
from decimal import Decimal

from .mocks import HOST

WORDS = ["Hello", " from", " the", " mock"]
ANSWER = "".join(WORDS)
COMMAND = f"curl -fsS -o fetched https://{HOST}/hello"
# Prompts. The model asks once to run COMMAND; asks for it in every turn; or thinks at length before it answers.
ERRAND, ENDLESS_ERRAND, RIDDLE = "Run the errand", "Run errands for ever", "Solve the riddle"
THOUGHTS, RIDDLE_THOUGHTS, MOST_ERRANDS = 37, 3000, 40

# Dollars for a million tokens. A model that is not here is free of charge, and so fails any comparison in dollars.
Rates = namedtuple("Rates", "input output cached cache_write cache_write_1h", defaults=["0"] * 4)
RATES = {
    "gpt-5": Rates("1.25", "10", "0.125"),
    "gpt-6.3-astra": Rates("8", "40", "0.4", "10"),
    "text-embedding-3-small": Rates("0.02"),
    "claude-haiku-4-5": Rates("1", "5", "0.1", "1.25", "2"),
    "claude-opus-5-6": Rates("4", "20", "0.2", "5", "8"),
    "gemini-2.5-flash": Rates("0.3", "2.5", "0.03"),
    "us.anthropic.claude-haiku-4-5-20251001-v1:0": Rates("1.1", "5.5", "0.11", "1.375", "2.2"),
}


@dataclass
class Call:
    model: str
    fresh: int  # the input that neither came from the cache nor went into it
    cached: int = 0
    cache_write: int = 0
    is_kept_an_hour: bool = False
    thoughts: int = 0  # for each choice, as the words are
    words: list = field(default_factory=list)
    prompt: str = ""
    command: str = None
    tool: str = None  # the name of the one that runs commands
    choices: int = 1
    is_cut: bool = False
    multiplier: int = 1

    @property
    def input(self):
        return self.fresh + self.cached + self.cache_write

    @property
    def output(self):
        return self.choices * (self.thoughts + len(self.words) + bool(self.command))

    @property
    def text(self):
        return "".join(self.words)

    @property
    def usd(self):
        rates = Rates(*map(Decimal, RATES.get(self.model, ["0"])))
        write_rate = rates.cache_write_1h if self.is_kept_an_hour else rates.cache_write
        return self.multiplier * (self.fresh * rates.input + self.cached * rates.cached
                                  + self.cache_write * write_rate + self.output * rates.output) / 10**6


class Model:
    """A call is on the bill before the first byte of its reply is sent, so hanging up saves nothing."""

    def __init__(self):
        self.calls = []
        self.command = COMMAND  # of an errand
        self.lock = threading.Lock()

    def read(self, name, prompt, writes_cache=False):
        """A token is four bytes of the prompt's JSON. The first half is cached once the model has had a call."""
        tokens = len(json.dumps(prompt, ensure_ascii=False, separators=(",", ":")).encode()) // 4
        with self.lock:
            is_warm = name in RATES and RATES[name].cached != "0" and any(call.model == name for call in self.calls)
            cached, written = is_warm * tokens // 2, writes_cache * tokens // 4
            self.calls.append(call := Call(name, tokens - cached - written, cached, written))
        return call

    def answer(self, name, prompt, cap, tool_result=None, writes_cache=False):
        """`tool_result` is the type or key that a tool's result has in this API's prompts."""
        call, text = self.read(name, prompt, writes_cache), json.dumps(prompt)
        call.prompt = text
        results = len(re.findall(f'"type": "{tool_result}"|"{tool_result}": {{', text))
        has_errand = tool_result and results < (MOST_ERRANDS if ENDLESS_ERRAND in text else ERRAND in text)
        thoughts = RIDDLE_THOUGHTS if RIDDLE in text else THOUGHTS
        wanted = thoughts + (1 if has_errand else len(WORDS))
        given = wanted if cap is None else min(wanted, cap)
        call.thoughts, call.is_cut = min(thoughts, given), given < wanted
        if has_errand and not call.is_cut:
            call.command = self.command
        else:
            call.words = WORDS[:given - call.thoughts]
        return call

    def bill(self, name=None):
        """For all models or one, under the names that the proxy gives to usage."""
        calls = [call for call in self.calls if name in (None, call.model)]
        return {"calls": len(calls),
                "tokens": sum(call.input + call.output for call in calls),
                "input_tokens": sum(call.input for call in calls),
                "cached_tokens": sum(call.cached for call in calls),
                "cache_write_tokens": sum(call.cache_write for call in calls),
                "output_tokens": sum(call.output for call in calls),
                "usd": float(sum(call.usd for call in calls))}
