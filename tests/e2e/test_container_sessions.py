"""What the proxy does for containers and pods: their profiles, their names, and their ends."""

import socket

import pytest
from support.approvals import approve
from support.holders import HOLDER_ID
from support.mocks import HOST, OTHER
from support.package_mirrors import set_apt_source
from support.site import ORDINARY_ID, RULE, output_of
from support.waiting import wait_for

ELSEWHERE = f"https://{OTHER}/"
LONGEST = "p" * 253


def bind(site, narrow=("team-a",), wide=("team-b",), **settings):
    site.set_policy(**settings, profiles={"narrow": {"allow": [RULE], "namespaces": narrow},
                                          "wide": {"allow": [RULE, ELSEWHERE], "namespaces": wide}})


def everything(site):
    return site.audit() + site.audit(events=True)


def test_only_its_namespace_chooses_a_pods_profile(root_site, holders):
    bind(root_site)
    root_site.serve()
    assert holders("web", "team-b", profile="narrow").request(ELSEWHERE).status == 200
    pod = holders("web", "team-a", profile="wide")
    assert (pod.request().status, pod.request(ELSEWHERE).status) == (200, 403)
    assert "add `namespaces: [default]`" in holders("web", "default", profile="wide", attaches=False).attach()


def test_who_may_attach_a_container_or_a_pod(root_site, holders):
    bind(root_site, groups=[str(0)])  # the test keeps its group when it becomes another user
    root_site.serve()
    for user in (0, HOLDER_ID):
        holders("web", "team-a", user=user)
        holders(profile="wide", user=user)
    holders(user=ORDINARY_ID)
    assert "none of the `groups`" in holders(profile="wide", user=ORDINARY_ID, attaches=False).attach()
    assert "only root may start a pod" in holders("web", "team-a", user=ORDINARY_ID, attaches=False).attach()


@pytest.mark.parametrize("name, namespace", [(LONGEST + "p", ""), ("team-b/web", ""), ('a"\nb', ""),
                                             ("", "team-a"), ("web", "team-b/x"), ("web", "n" * 64)])
def test_a_bad_name_is_refused_and_nothing_is_attached(root_site, holders, name, namespace):
    bind(root_site)
    root_site.serve()
    assert "name has at most" in holders(name, namespace, user=0, attaches=False).attach()
    assert root_site.status()["sandboxes"] == []


def test_a_reload_rebinds_and_unbinds_running_pods(root_site, holders, origin):
    bind(root_site, wide=["moved", "dropped", "kept"])
    proxy = root_site.serve()
    moved, dropped, kept = (holders("web", namespace) for namespace in ("moved", "dropped", "kept"))
    assert [pod.request(ELSEWHERE).status for pod in (moved, dropped, kept)] == [200] * 3
    bind(root_site, narrow=["moved"], wide=["kept"])
    output_of(root_site.credproxy("reload"))
    assert [sandbox["name"] for sandbox in root_site.status()["sandboxes"]] == ["kept/web"]
    moved.await_hang_up()
    assert moved.attach() is None
    assert (moved.request().status, moved.request(ELSEWHERE).status) == (200, 403)
    dropped.await_hang_up()
    assert "gives the namespace 'dropped' no profile" in dropped.attach()
    assert "dropped/web loses its network" in proxy.log
    assert kept.request(ELSEWHERE).status == 200


@pytest.mark.parametrize("namespace, names", [("", {"container": LONGEST}),
                                              ("team-a", {"namespace": "team-a", "pod": LONGEST})])
def test_every_line_has_the_names_also_after_a_takeover(root_site, holders, namespace, names):
    bind(root_site)
    old = root_site.serve()
    holder = holders(LONGEST, namespace)
    assert (holder.request().status, holder.request(ELSEWHERE).status) == (200, 403)
    root_site.serve()
    assert old.wait() == 0
    assert [holder.request(ELSEWHERE).status for _ in range(3)] == [403] * 3
    output_of(root_site.credproxy("allow", ELSEWHERE))
    assert holder.request(ELSEWHERE).status == 200
    assert root_site.status()["sandboxes"][0].items() >= names.items()
    holder.finish()
    assert [line["event"] for line in root_site.audit(events=True)] == ["start", "grant", "end"]
    assert root_site.audit(events=True)[-1]["status"] == "exited"
    assert len(root_site.audit()) >= 6
    for line in everything(root_site):
        assert {key: line[key] for key in ("name", "container", "namespace", "pod") if key in line} == names


def test_other_callers_lines_have_no_such_names(root_site, holders):
    root_site.serve()
    holders()
    assert output_of(root_site.shell(f"curl -sS https://{HOST}/", "--proxy", root_site.control)) == "hello"
    assert [line.get("event") for line in everything(root_site) if "container" in line] == ["start"]


def test_a_container_with_no_name_goes_by_its_id(root_site, holders):
    root_site.serve()
    holder = holders("")
    assert holder.request().status == 200
    assert root_site.decisions()[0]["container"] == holder.id


def test_a_dead_holder_ends_the_sandbox_and_its_open_requests(root_site, holders, origin):
    root_site.serve()
    holder = holders()
    origin.handle(lambda request, wire: wire.line())
    wire = holder.begin()
    wait_for(lambda: origin.requests)
    holder.control.close()
    wait_for(lambda: len(root_site.audit()) == 2)
    assert (root_site.audit()[1]["error"], root_site.audit()[1]["container"]) == ("client_gone", "box")
    assert root_site.audit(events=True)[-1].items() >= {"event": "end", "status": "lost", "container": "box"}.items()
    assert root_site.status()["sandboxes"] == []
    wire.close()


def test_a_pods_question_names_it(root_site, holders):
    root_site.set_policy({**RULE, "ask": True}, namespaces=["team-a"])
    root_site.serve()
    wire = holders("web", "team-a").begin()
    wait_for(lambda: "from team-a/web" in output_of(root_site.credproxy("pending", "--sandbox", "team-a/web")))
    approve(root_site, namespace="team-a", pod="web")
    assert wire.message().status == 200
    assert [(line["event"], line["pod"]) for line in root_site.audit(events=True)] == [
        ("start", "web"), ("question", "web"), ("answer", "web")]


@pytest.mark.parametrize("namespace", ["", "team-a"])
def test_the_preset_apt_suits_a_containers_image_and_widens_nothing_else(root_site, holders, namespace):
    archive = "http://archive.ubuntu.com/ubuntu/x"
    set_apt_source(root_site, source := f"deb https://{HOST}/debian stable main")
    root_site.set_policy({"preset": "apt"}, namespaces=[namespace] if namespace else None)
    root_site.serve()
    holder, plain = holders("box", namespace), holders(None, user=0)
    for _ in range(2):
        assert {each.request(f"https://{HOST}/debian/x").status for each in (holder, plain)} == {200}
        assert (holder.request(archive).status, plain.request(archive).status) == (200, 403)
        for each in (holder, plain):  # a grant gives each a profile of its own
            output_of(root_site.credproxy("allow", "--sandbox", each.id, ELSEWHERE))
    for each in (holder, plain):
        each.send("GET_SPEC")
        assert each.answer() is None
    assert source.encode() in plain.heard and source.encode() not in holder.heard
    assert "profile" not in output_of(root_site.credproxy("check"))


def test_a_node_needs_no_apt_sources_of_its_own(root_site, holders):
    set_apt_source(root_site, "")
    root_site.set_policy({"preset": "apt"}, namespaces=["team-a"])
    root_site.serve()
    assert holders("web", "team-a").request("http://archive.ubuntu.com/ubuntu/x").status == 200


def test_a_release_that_knows_no_containers_is_handed_none(root_site, holders):
    def ask_to_succeed():
        successor = holders(None, attaches=False)
        successor.control = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        successor.control.settimeout(20)
        successor.control.connect(str(root_site.control))
        successor.send("SUCCEED", str(root_site.policy), "budgets")
        return successor

    root_site.serve()
    holder = holders()
    assert "serves the container box" in ask_to_succeed().answer()
    assert holder.request().status == 200
    holder.finish()
    wait_for(lambda: root_site.status()["sandboxes"] == [])
    successor = ask_to_succeed()
    assert successor.answer() is None
    late, plain = holders(), holders(None, user=0)
    successor.send("RETIRE")
    assert successor.answer() is None
    assert plain.id.encode() in successor.heard and late.id.encode() not in successor.heard


def test_a_full_node_fits_and_moves_to_a_successor_with_no_more_metrics(root_site, holders):
    def series():
        page = output_of(root_site.run("curl", "-sS", "http://127.0.0.1:9464/metrics"))
        return dict(line.rsplit(" ", 1) for line in page.splitlines() if line[0] != "#")

    bind(root_site, workers=8, metrics="127.0.0.1:9464")
    limits = ["prlimit", "--nofile=1024:8192"]
    old = root_site.serve(*limits)
    before = series()
    pods = [holders(f"pod-{number}", "team-a") for number in range(250)]
    root_site.serve(*limits)
    assert old.wait() == 0
    assert {pod.request().status for pod in pods} == {200}
    assert [line["pod"] for line in root_site.decisions()] == [pod.name for pod in pods]
    assert series().keys() == before.keys() and series()["credproxy_sandboxes"] == "250"
