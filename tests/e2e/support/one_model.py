"""A metered origin at which every call costs the same."""

from .mocks import HOST
from .site import RULE
from .wire import json_reply

# It prints the reply's status.
CALL = (f"curl -s -o /dev/null -w '%{{http_code}}' https://{HOST}/v1/chat/completions "
        """--json '{"model": "gpt-5", "messages": [{"role": "user", "content": "Say something short."}]}'""")
USAGE = {"calls": 1, "tokens": 30, "input_tokens": 20, "output_tokens": 10, "usd": 0.000125}


def offer_model(site, origin, **settings):
    site.set_policy({**RULE, "meter": "openai"}, **settings)
    origin.answer(lambda _: json_reply({"model": "gpt-5", "usage": {"prompt_tokens": 20, "completion_tokens": 10}}))
