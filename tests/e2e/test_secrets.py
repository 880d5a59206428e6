"""Secrets from files and variables."""

import os

import pytest
from support.ingress import Client, value_sent
from support.mocks import OTHER
from support.site import RULE, SECRET
from support.waiting import wait_for


@pytest.mark.parametrize("form", ["{}", "{}\n", "{}\r\n", "\ufeff{}\r\n", "{}\n\n", "\n {} \t\n"])
def test_what_editors_add_is_not_part_of_the_secret(site, origin, form):
    site.write("api.key", form.format(SECRET))
    assert Client(site, "header").get().status == 200
    assert origin.only_request.header("Authorization") == f"Bearer {SECRET}"


@pytest.mark.parametrize("content, cause", [
    ("", "it is empty"), ("\ufeff\r\n", "it is empty"), (f"{SECRET}\nX-Injected: 1", "more than one line"),
    (f"{SECRET}\x1b", "control character"), (f"{SECRET}\u00a0", "outside ASCII"),
    (SECRET.encode("utf-16"), "UTF-16"), ("k" * 20000, "larger than the limit"),
    (os.unlink, "No such file"), (lambda path: path.chmod(0), "Permission denied"),
    (lambda path: os.unlink(path) or os.mkfifo(path), "not a regular file"),
], ids=["empty", "bom", "lines", "control", "nbsp", "utf-16", "huge", "missing", "unreadable", "pipe"])
def test_an_unusable_secret_gives_503_and_a_log_line(site, origin, content, cause):
    if callable(content):
        content(site.secret_file)
    else:
        site.write("api.key", content)
    client = Client(site, "header")
    answer = client.get()
    assert answer.refusal == (503, "secret_unavailable") and "api.key" not in answer.body.decode()
    line = next(line for line in client.proxy.log.splitlines() if "the secret 'api' is unavailable" in line)
    assert cause in line and "api.key" in line
    assert origin.connections == []
    assert [(line["decision"], line["reason"]) for line in site.decisions()] == [("deny", "secret_unavailable")]


def test_changes_to_the_file_take_effect_within_two_seconds(site, origin):
    client = Client(site, "header")
    assert client.get().status == 200
    site.write("api.key", "rotated")
    wait_for(lambda: value_sent(client, origin) == "rotated", 2)
    site.secret_file.unlink()
    wait_for(lambda: client.get().status == 503, 2)
    site.write("api.key", "restored")
    wait_for(lambda: client.get().status == 200)
    assert "available again" in client.proxy.log


def test_a_secret_from_a_variable(site, origin):
    site.set_policy(secrets={"api": {"env": "API_KEY"}})
    call = "curl -s -o /dev/null -w %{http_code} https://api.example.test/"
    result = site.shell(call)
    assert result.stdout == "503" and "the variable API_KEY is empty or not set" in result.stderr
    site.environment["API_KEY"] = SECRET + "\n"
    assert site.shell(call).stdout == "200"
    assert origin.only_request.header("Authorization") == f"Bearer {SECRET}"


@pytest.mark.parametrize("size, status", [(16 << 10, 200), ((16 << 10) + 1, 503)])
def test_a_secret_may_be_as_large_as_its_limit(site, size, status):
    site.write("api.key", "k" * size)
    assert Client(site, "header").get().status == status


def test_a_certificate_too_large_for_the_worker_harms_no_other_secret(site):
    site.write("large.pem", "k" * (64 << 10))
    site.set_policy(RULE, {"url": f"https://{OTHER}", "client_certificate": "large"},
                    secrets={"api": {"file": "api.key"}, "large": {"command": ["cat", "large.pem"]}})
    client = Client(site, "header")
    assert client.get(host=OTHER).status == 503 and "it is over 56 KiB" in client.proxy.log
    assert client.get().status == 200 and "cannot send" not in client.proxy.log


@pytest.mark.parametrize("field, form", [
    ("tokens.access", '{{"tokens": {{"access": "{}"}}}}'), ("KEY", "# " + "long " * 5000 + "\r\nexport KEY='{}'\r\n"),
], ids=["json", "env"])
def test_a_field_of_a_file_follows_the_file(site, origin, field, form):
    site.write("api.key", form.format(SECRET))
    site.set_policy(RULE, secrets={"api": {"file": "api.key", "field": field}})
    client = Client(site, "header")
    assert client.get().status == 200 and origin.only_request.header("Authorization") == f"Bearer {SECRET}"
    site.write("api.key", form.format("second"))
    wait_for(lambda: client.get() and origin.requests[-1].header("Authorization") == "Bearer second")
    site.write("api.key", f"{field}=${{{SECRET}}}")
    wait_for(lambda: client.get().status == 503)
    assert f"api.key: {field} on line 1 has a $" in client.proxy.log


def test_a_field_of_a_variable(site, origin):
    site.environment["KEYS"] = f'{{"other": "x", "api": "{SECRET}"}}'
    site.set_policy(RULE, secrets={"api": {"env": "KEYS", "field": "api"}})
    assert Client(site, "header").get().status == 200
    assert origin.only_request.header("Authorization") == f"Bearer {SECRET}"
