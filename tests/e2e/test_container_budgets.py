"""Each container has its own budget, quotas and leases, and cannot renew the first two by a restart."""

import json
import os
import time

import pytest
from support.billing_model import RIDDLE
from support.model_calls import chat, recorded, refusal, set_policy
from support.site import RULE, output_of

DAY = 24 * 3600
BUDGETS = {"sandbox": {"sandbox": {"max_tokens": 1000}}, "rule": {"on_rule": {"tokens": 1000}}}


def call(holder):
    host, path, body = chat(RIDDLE)
    return holder.request(f"https://{host}{path}", "Content-Type: application/json", method="POST",
                          body=json.dumps(body).encode())


def spend_all(holder):
    assert call(holder).status == 200
    assert is_spent(holder)


def is_spent(holder):
    answer = call(holder)
    return answer.status != 200 and refusal(answer)[0] == "budget_spent"


def ledger_files(site):
    return set((site.folder / "state/ledger").glob("*/*"))


@pytest.mark.parametrize("kind", BUDGETS)
def test_no_restart_renews_a_containers_budget(root_site, holders, vendors, kind):
    set_policy(root_site, **BUDGETS[kind])
    proxy = root_site.serve()
    holder = holders()
    spend_all(holder)
    holder.finish()
    assert holder.attach() is None and is_spent(holder)
    proxy.stop()
    holder.await_hang_up()
    root_site.serve()
    assert holder.attach() is None and is_spent(holder)
    spend_all(holders())
    assert len(vendors.model.calls) == 2


def test_a_sandbox_with_a_stopped_containers_id_does_not_touch_its_budget(root_site, holders, vendors):
    set_policy(root_site, **BUDGETS["sandbox"])
    root_site.serve()
    holder = holders()
    spend_all(holder)
    holder.finish()
    namesake = holders(None, id=holder.id, user=0)
    spend_all(namesake)
    namesake.finish("0")
    assert holder.attach() is None and is_spent(holder)


def test_the_ledger_forgets_only_containers_that_are_long_gone(root_site, holders, vendors):
    set_policy(root_site, **BUDGETS["sandbox"], **BUDGETS["rule"])
    proxy = root_site.serve()
    files = {}
    for name, days in [("running", 36), ("recent", 34), ("gone", 36)]:
        before = ledger_files(root_site)
        spend_all(holder := holders(name))
        files[name] = holder, ledger_files(root_site) - before, days
    proxy.stop()
    for _, own, days in files.values():
        assert len(own) == 4
        for path in own:
            os.utime(path, (time.time() - days * DAY,) * 2)
    root_site.serve()
    running = files["running"][0]
    running.await_hang_up()
    assert running.attach() is None
    holders().finish()
    assert ledger_files(root_site) == files["running"][1] | files["recent"][1]
    assert is_spent(running)


@pytest.mark.parametrize("end", ["it exits", "the power fails"])
def test_a_short_run_between_two_sweeps_counts_as_a_run(root_site, holders, vendors, end):
    def make_old():
        for path in ledger_files(root_site):
            os.utime(path, (time.time() - 36 * DAY,) * 2)

    set_policy(root_site, **BUDGETS["sandbox"])
    proxy = root_site.serve()
    spend_all(nightly := holders())
    nightly.finish()  # this is the hour's sweep
    make_old()
    assert nightly.attach() is None
    if end == "it exits":
        make_old()
        nightly.finish()
        proxy.stop()
    else:
        proxy.process.kill()
        proxy.wait()
        nightly.control.close()
    root_site.serve()
    holders().finish()
    assert nightly.attach() is None and is_spent(nightly)


def test_commands_know_a_pod_by_its_namespace_and_name(root_site, holders, vendors):
    set_policy(root_site, namespaces=["team-a"])
    root_site.serve()
    name = "team-a/" + "p" * 100
    assert call(holders(name[7:], "team-a")).status == 200 and call(holders("other")).status == 200
    assert name in output_of(root_site.credproxy("status", "--sandbox", name))
    assert recorded(root_site, "--sandbox", name)["total"]["calls"] == 1
    lines = output_of(root_site.credproxy("log", "--sandbox", name)).splitlines()
    assert sorted(line.split()[2:4] for line in lines) == [[name, kind] for kind in ("allow", "start", "usage")]
    [usage] = [line for line in root_site.audit(events=True) if line["event"] == "usage" and "pod" in line]
    assert (usage["namespace"], usage["pod"]) == ("team-a", name[7:])


def test_each_container_has_its_own_rate_and_keeps_it_over_a_restart(root_site, holders):
    root_site.set_policy({**RULE, "rate": "1/h"})
    root_site.serve()
    first = holders()
    assert [first.request().status, first.request().status, holders().request().status] == [200, 429, 200]
    first.finish()
    assert first.attach() is None and first.request().status == 429
