"""AWS signatures, checked by botocore's signer in a mock of AWS."""

import hashlib
import json
import re
import ssl
from urllib.parse import parse_qsl, quote, unquote, urlsplit

import pytest
from botocore.auth import S3SigV4Auth, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from support.mocks import HOST
from support.site import SECRET
from support.ways import Client
from support.wire import chunk, reply

ACCESS_KEY, SESSION_TOKEN = "AKIAREALKEY000000001", "real/session+token=="
NAMES = [HOST, "*.s3.eu-west-1.amazonaws.com", "*.eu-west-1.amazonaws.com"]
ODD_KEYS = ["plain", "a b+c=d&e", "dir/ünï/100%", "a//b/", "semi;colon,(x)!*'~@:$", "back\\slash?#"]
CLIENT_SIGNATURE = ("Authorization: AWS4-HMAC-SHA256 Credential=DUMMY/20200101/eu-west-1/{}/aws4_request, "
                    "SignedHeaders=host, Signature=00")


def verify(request):
    """Gives "REGION/SERVICE" if the signature is right."""
    key, _, region, service, names, signature = re.fullmatch(
        r"AWS4-HMAC-SHA256 Credential=(\w+)/(\d+)/(.+)/(.+)/aws4_request, SignedHeaders=(.+), Signature=(\w+)",
        request.header("Authorization")).groups()
    path, _, query = request.target.partition("?")
    path = quote(unquote(path)) if service == "s3" else path
    copy = AWSRequest(request.method, f"https://{request.header('Host')}{path}", data=request.body,
                      params=parse_qsl(query, keep_blank_values=True))
    for name, value in request.headers:
        if name.lower() in names.split(";"):
            copy.headers[name] = value
        elif name.lower().startswith("x-amz-"):
            return None
    copy.context["timestamp"] = request.header("X-Amz-Date")
    signer = (S3SigV4Auth if service == "s3" else SigV4Auth)(Credentials(ACCESS_KEY, SECRET), service, region)
    expected = signer.signature(signer.string_to_sign(copy, signer.canonical_request(copy)), copy)
    return (key, signature) == (ACCESS_KEY, expected) and f"{region}/{service}"


@pytest.fixture(scope="module")
def aws_tls(pki):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*pki.issue("aws", [f"DNS:{name}" for name in NAMES]))
    return context


@pytest.fixture(autouse=True)
def objects(origin, aws_tls, monkeypatch):
    stored = {}

    def handle(request, wire):
        if request.header("Expect"):
            wire.send("HTTP/1.1 100 Continue\r\n\r\n")
        scope = verify(wire.finish(request))
        key = unquote(urlsplit(request.target).path)[1:]
        if not scope:
            wire.send(reply(b"<Error><Code>SignatureDoesNotMatch</Code></Error>", 403))
        elif not scope.endswith("/s3") or request.header("Host") == HOST:
            wire.send(reply(json.dumps({"TableNames": [scope]}).encode()))
        elif request.method == "PUT":
            stored[key] = request.body
            wire.send(reply())
        else:
            wire.send(reply(stored[key]))

    monkeypatch.setattr(origin, "tls", aws_tls)
    origin.handle(handle)
    return stored


def use(site, **auth):
    site.set_policy({"url": f"https://{HOST}", "secret": "api", "auth": {"type": "sigv4", "access_key": "id", **auth}},
                    secrets={"api": {"file": "api.key"}, "id": {"file": site.write("id", ACCESS_KEY)},
                             "session": {"file": site.write("session", SESSION_TOKEN)}})
    return Client(site, "header")


@pytest.mark.parametrize("service", ["s3", "execute-api"])
def test_paths_queries_and_headers(site, origin, service):
    client = use(site, session_token="session")
    for target in ["/", "/a%20b/%C3%BC", "/a//b/", "/a+b=c:d@e", "/?b=2&a=1&a=0&flag&a-b=", "/?k=%2f%7E+x&e==",
                   "/?expires=1&signature=2"]:
        answer = client.request("POST", target, CLIENT_SIGNATURE.format(service), "X-Amz-Date: 20200101T000000Z",
                                "X-Amz-Security-Token: dummy", "X-Amz-Meta-A:  two   words", "x-amz-meta-a: again",
                                "X-Amz-Meta-Empty:", "Content-Type: text/plain", body=b"body")
        assert answer.status == 200 and answer.json["TableNames"] == [f"eu-west-1/{service}"], target
        assert origin.requests[-1].target == target
        assert origin.requests[-1].header("X-Amz-Security-Token") == SESSION_TOKEN


def test_the_rules_region_and_service_win(site):
    client = use(site, region="us-east-2", service="sqs")
    for headers in ([], [CLIENT_SIGNATURE.format("sts")]):
        assert client.get("/", *headers).json["TableNames"] == ["us-east-2/sqs"]


@pytest.mark.parametrize("query", [
    "X-Amz-Credential=DUMMY%2F20200101%2Feu-west-1%2Fs3%2Faws4_request&X-Amz-Expires=60&X-Amz-Signature=00",
    "AWSAccessKeyId=DUMMY&Signature=00&Expires=1"])
def test_a_presigned_url_loses_its_own_signature(site, origin, query):
    client = use(site, **({} if "Credential" in query else {"region": "eu-west-1", "service": "s3"}))
    assert client.get(f"/key?{query}&versionId=1").status == 200
    assert origin.only_request.target == "/key?versionId=1"


def test_a_body_with_no_hash_is_held_and_hashed_up_to_a_limit(site, origin):
    client = use(site, region="eu-west-1", service="bedrock")
    body = bytes(range(256)) * (20 << 12)
    assert client.request("POST", "/", body=body).status == 200 and origin.only_request.body == body
    wire = client.send("POST", "/", "Transfer-Encoding: chunked")
    wire.send(chunk(b"one") + chunk(b"two") + b"0\r\n\r\n")
    assert wire.message().status == 200
    assert client.request("POST", "/", f"Content-Length: {33 << 20}").refusal == (413, "too_large")


@pytest.mark.parametrize("mode", [hashlib.sha256(b"onetwo").hexdigest(), "UNSIGNED-PAYLOAD",
                                  "STREAMING-UNSIGNED-PAYLOAD-TRAILER"])
def test_a_body_with_a_stated_hash_streams(site, origin, mode):
    def answer_early(request, wire):
        wire.send(reply(wire.exactly(3), 200 if verify(request) else 403))
        return True

    origin.handle(answer_early)
    wire = use(site, region="eu-west-1", service="s3").send("PUT", "/key", f"x-amz-content-sha256: {mode}",
                                                            "Content-Length: 6")
    wire.send("one")
    answer = wire.message()
    assert (answer.status, answer.body) == (200, b"one")


def test_what_cannot_be_signed_is_refused(site, origin):
    client = use(site)
    for headers in ([], [CLIENT_SIGNATURE.format("s3"), "x-amz-content-sha256: STREAMING-AWS4-HMAC-SHA256-PAYLOAD"]):
        answer = client.request("PUT", "/key", *headers, body=b"x")
        assert answer.refusal == (400, "malformed") and "cannot be signed" in answer.json["error"]
    assert origin.connections == []


def test_each_part_is_masked(site, origin):
    origin.answer(lambda request: reply(f"{ACCESS_KEY} {SECRET} {quote(SESSION_TOKEN, '')}".encode()))
    assert set(use(site, region="a", service="b", session_token="session").get().body) == set(b"* ")


def with_preset(site, *command):
    site.environment.update(AWS_ACCESS_KEY_ID=ACCESS_KEY, AWS_SECRET_ACCESS_KEY=SECRET, AWS_DEFAULT_REGION="eu-west-1")
    return site.netpolicy("run", "--preset", "aws", "--", *command)


def test_boto3_in_a_sandbox(site, origin, objects):
    site.environment["AWS_SESSION_TOKEN"] = SESSION_TOKEN
    result = with_preset(site, "/usr/bin/python3", "-c", f"""if True:
        import boto3, botocore.config, os
        s3 = boto3.client("s3", config=botocore.config.Config(s3={{"addressing_style": "virtual"}}))
        for key in {ODD_KEYS!r}:
            s3.put_object(Bucket="bucket", Key=key, Body=key.encode(), Metadata={{"note": "two  words"}})
            assert s3.get_object(Bucket="bucket", Key=key)["Body"].read() == key.encode()
        s3.put_object(Bucket="bucket", Key="trailer", Body=b"data", ChecksumAlgorithm="CRC32")
        print(boto3.client("dynamodb").list_tables()["TableNames"], os.environ)""")
    assert result.returncode == 0 and "eu-west-1/dynamodb" in result.stdout, result.stderr
    assert not any(real in result.stdout for real in (ACCESS_KEY, SECRET, SESSION_TOKEN))
    assert list(objects) == [*ODD_KEYS, "trailer"] and b"x-amz-checksum-crc32:" in objects["trailer"]
    assert {request.header("X-Amz-Security-Token") for request in origin.requests} == {SESSION_TOKEN}


def test_the_aws_command_in_a_sandbox(site, origin, objects):
    result = with_preset(site, "sh", "-c", "echo data | aws s3 cp - 's3://bucket/a b+c'")
    assert result.returncode == 0 and objects == {"a b+c": b"data\n"}, result.stderr
    assert origin.only_request.header("X-Amz-Security-Token") is None


def test_the_preset_leaves_out_what_hands_out_credentials(site):
    site.set_policy({"preset": "aws", "secret": "api", "auth": {"type": "sigv4", "access_key": "id"}},
                    secrets={"api": {"file": "api.key"}, "id": {"file": "id"}})
    hosts = ["sqs.eu-west-1", "sts", "sts.eu-west-1", "iam", "secretsmanager.eu-west-1", "1.s3-control.eu-west-1"]
    assert [site.credproxy("explain", "POST", f"https://{host}.amazonaws.com/").returncode
            for host in hosts] == [0, 1, 1, 1, 1, 1]


def test_keys_from_one_run_of_a_credential_process(site, origin):
    site.write("keys.json", json.dumps({"AccessKeyId": ACCESS_KEY, "SecretAccessKey": SECRET,
                                        "Expiration": "2999-01-01T00:00:00+00:00"}))
    command = {"command": ["sh", "-c", "echo >> runs; cat keys.json"]}
    site.set_policy({"url": f"https://{HOST}", "secret": "api",
                     "auth": {"type": "sigv4", "access_key": "id", "region": "a", "service": "b"}},
                    secrets={"api": {**command, "field": "SecretAccessKey"}, "id": {**command, "field": "AccessKeyId"}})
    assert Client(site, "header").get().status == 200 and (site.folder / "runs").read_text() == "\n"
