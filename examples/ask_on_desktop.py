#!/usr/bin/python3
"""A command for a policy's `approvals`: asks in a desktop notification, with a button for each answer.

It needs a notify-send that has --action. Dismissing the notification leaves the question open.
"""

import html
import json
import os
import sys

LABELS = {"no": "Refuse", "once": "Allow once", "sandbox": "Allow for this sandbox"}


def main() -> None:
    question = json.load(sys.stdin)
    buttons = [f"--action={answer}={LABELS[answer]}" for answer in question["answers"] if answer in LABELS]
    title = f"Question {question['id']} from {question['name'] or question['sandbox']}"
    # The desktop reads markup in the body, and notify-send reads backslash escapes.
    body = html.escape(question["text"], quote=False).replace("\\", "\\\\")
    # notify-send prints the name of the button that was pressed, which is the answer.
    os.execvp("notify-send", ["notify-send", "--app-name=credproxy", "--urgency=critical", *buttons, "--", title, body])


if __name__ == "__main__":
    main()
