"""An operator who answers questions."""

import json

from .site import output_of
from .waiting import wait_for


def pending(site, *flags):
    return json.loads(output_of(site.credproxy("pending", "--json", *flags)))


def question(site, **wanted):
    """Waits until there is just one, and it has these values."""
    def find():
        found = pending(site)
        return len(found) == 1 and wanted.items() <= found[0].items() and found[0]

    return wait_for(find, 20)


def approve(site, *flags, **wanted):
    asked = question(site, **wanted)
    output_of(site.credproxy("approve", *flags, asked["id"]))
    return asked


def deny(site, **wanted):
    asked = question(site, **wanted)
    output_of(site.credproxy("deny", asked["id"]))
    return asked


def answers(site):
    """The audit log's lines on how questions ended."""
    return [line for line in site.audit(events=True) if line["event"] == "answer"]
