#!/usr/bin/python3
"""A command for a policy's `approvals`: posts the question to Slack, and takes a reaction for the answer.

Usage: ask_in_slack.py CHANNEL-ID MEMBER-ID...

Only those members' reactions count. SLACK_BOT_TOKEN needs the scopes chat:write and reactions:read.
"""

import json
import os
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from typing import Any

ANSWERS = {"x": "no", "white_check_mark": "once"}  # a refusal comes first, and so wins
BLOCK_SIZE = 3000
POLL_SECONDS = 2
TOO_MANY_REQUESTS = 429


def call(method: str, **arguments: str) -> Any:
    request = urllib.request.Request(f"https://slack.com/api/{method}", urllib.parse.urlencode(arguments).encode(),
                                     {"Authorization": "Bearer " + os.environ["SLACK_BOT_TOKEN"]})
    while True:
        try:
            with urllib.request.urlopen(request, timeout=30) as reply:
                result = json.load(reply)
            return result if result["ok"] else sys.exit(f"{method} failed: {result['error']}")
        except urllib.error.HTTPError as error:
            if error.code != TOO_MANY_REQUESTS:
                raise
            time.sleep(int(error.headers.get("Retry-After", POLL_SECONDS)))


def post(channel: str, question: dict[str, Any]) -> str:
    """The sandbox's words go only into plain text. Slack would fetch a link to show it, and so send the request."""
    title = (f"Question {question['id']} from {question['name'] or question['sandbox']}: "
             "react with :white_check_mark: to allow it once, or :x: to refuse it")
    text = question["text"]
    parts = [{"type": "mrkdwn", "text": title},
             *({"type": "plain_text", "text": text[start:start + BLOCK_SIZE], "emoji": False}
               for start in range(0, len(text), BLOCK_SIZE))]
    blocks = json.dumps([{"type": "section", "text": part} for part in parts])
    return str(call("chat.postMessage", channel=channel, text=title, blocks=blocks, unfurl_links="false",
                    unfurl_media="false")["ts"])


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    channel, members = sys.argv[1], set(sys.argv[2:])
    question = json.load(sys.stdin)
    posted = post(channel, question)
    deadline = time.monotonic() + question["expires_in_s"]
    while time.monotonic() < deadline:
        message = call("reactions.get", channel=channel, timestamp=posted, full="true")["message"]
        given = {reaction["name"]: members & set(reaction["users"]) for reaction in message.get("reactions", [])}
        for name, answer in ANSWERS.items():
            if given.get(name):
                print(answer, "by", *sorted(given[name]))
                return
        time.sleep(POLL_SECONDS)


if __name__ == "__main__":
    main()
